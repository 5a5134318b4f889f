"""Tables with a header, as people and programs save them: CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Container, Iterable, Iterator

from _columns import COMMENT_NOTE, TITLE_NOTE, blocks_from, is_comment, is_numeral, layout_of, tokens_of
from _contract import Batch, Json, Source, plain_batch
from _fields import head_of, named_fields
from _keys import PAIR_KEYS, RECORD_KEYS, candidates, fold, match_keys, names_of
from _records import NULLS, row_batches

_NUMERIC = ("grade", "rank", "score", "distance", "latency_ms")
_NOT_MEASURED = ("nan", "na", "<na>", "none")  # as pandas writes it


def find_header(source: Source) -> tuple[int, str] | None:
    """The line and the separator of the header: the first line with the most known column names."""
    pairs = source.kind in PAIR_KEYS
    natives = (PAIR_KEYS if pairs else RECORD_KEYS)[source.kind]
    known = {name for native in natives for tier in names_of(native, False) for name in tier}
    known.update(map(fold, named_fields(source).values()))
    best, header = 0, None
    for number, line in head_of(source):
        for separator in ",\t;|":
            cells = line[:10_000].split(separator)
            names = len(known.intersection(map(fold, cells)))
            comment = pairs and line.startswith("#") and layout_of(head_of(source)[-1][1], source.kind)
            # One known name makes a header only in a line that cannot be data.
            if names == 1 and (any(map(str.isdigit, line[:10_000])) or (separator == "\t" and not pairs)):
                continue
            if len(cells) > 1 and names > best and not comment:
                best, header = names, (number, separator)
    if best == 1 and any(layout_of(line, source.kind) for _, line in head_of(source)) and header and header[1] != "\t":
        return None  # a title above columns
    return header or (_spaced_header(source) if pairs else None)


def _spaced_header(source: Source) -> tuple[int, str] | None:
    """A header with spaces between its names, unless the columns are where they would be without one."""
    for (number, line), (_, below) in zip(head_of(source), head_of(source)[1:]):
        names = tokens_of(line)
        found = {n: keys[0] for n in PAIR_KEYS[source.kind] if (keys := candidates(source, names, n, True))}
        places = {native: names.index(key) for native, key in found.items()}
        if len(names) != len(tokens_of(below)) or any(map(is_numeral, names[:1] + names[2:])) or is_comment(line):
            continue
        if len(found) > 1 or found.keys() & _NUMERIC:
            layout = layout_of(below, source.kind, strict=False)
            usual = {"query_id": 0, "query": 0, "doc_id": layout.doc, layout.by: layout.value} if layout else {}
            if layout and layout.by == "score":
                usual["rank"] = 3
            if not layout or any(usual.get(native) != at for native, at in places.items() if at < layout.width):
                return number, " "
    return None


def _table_rows(source: Source, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the rows that hold data, each as wide as the header."""
    csv.field_size_limit(source.max_line)
    lines = (line + "\n" for text in blocks_from(source, start) for line in text[:-1].split("\n"))
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    number = start
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if not header:
                header = cells
                yield number, header
            elif cells == header:
                source.tally("skipped {n} repeated {n:header|headers}")
            elif any(cells[len(header) :]):
                cause = f"the row has {len(cells)} cells and the header {len(header)}"
                source.problem(number, cause, f"put double quotes around any cell that holds {source.show(separator)}")
            elif not "".join(cells).strip("-+:" if separator == "|" else ""):
                pass  # an empty row, or a rule that an SQL client drew
            elif len(cells) > 1:
                yield number, cells + [""] * (len(header) - len(cells))
            elif re.fullmatch(r"#.*|\(\d+ rows?\)", cells[0]):
                source.tally(COMMENT_NOTE)
            else:
                source.problem(number, f"the row has only the cell {source.show(cells[0])}", "complete or remove it")
            number = start + reader.line_num
    except csv.Error as error:
        source.refuse(
            number, f"the row cannot be split ({error})", "close every quoted cell, and double the quotes inside it"
        )


class _NumberColumn:
    """Turns decimal commas into points, and stops where a mark could separate thousands instead."""

    def __init__(self, source: Source, native: str, separator: str) -> None:
        self.source = source
        self.marks: dict[str, int] = {}
        self.doubt: tuple[int, str] | None = None
        self.settled = False
        # Semicolons imply decimal commas, so a point in a rank separates thousands. Elsewhere a comma may.
        self.doubtful_mark = "," if separator != ";" else "." if native == "rank" else ""

    def read(self, line: int, cell: str) -> str:
        mark = "," if "," in cell else "."
        if mark not in cell:
            return cell
        self.marks.setdefault(mark, line)
        if len(self.marks) > 1:
            cause = f"{self.source.show(cell)} has another decimal mark than line {min(self.marks.values())}"
            self.source.refuse(line, cause, "use one decimal mark, and no thousands separators")
        if mark == self.doubtful_mark and not self.settled:
            self.settled = not re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)  # 0,5 shows what 1,234 means
            self.doubt = None if self.settled else self.doubt or (line, cell)
        return cell.replace(",", ".")

    def finish(self) -> None:
        if self.doubt:
            cause = f"{self.source.show(self.doubt[1])} could have a decimal mark or a thousands separator"
            self.source.problem(self.doubt[0], cause, "save the numbers with a decimal point and without separators")


def table_objects(source: Source, start: int, separator: str) -> tuple[Iterator[tuple[int, Json]], Container[str]]:
    """The rows under native keys, with None for an empty cell; and which keys the table has."""
    source.format = "TSV" if separator == "\t" else "CSV"
    above = [(number, line) for number, line in head_of(source) if number < start and line.strip(separator + " ")]
    for _, line in above:
        source.tally(TITLE_NOTE, line)
    rows = _table_rows(source, start, separator)
    _, header = next(rows, (start, [""]))
    columns = {n: header.index(key) for n, key in match_keys(source, start, header, source.kind in PAIR_KEYS).items()}
    for number, line in above:
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
        held = {native: cells[column].strip() for native, column in columns.items() if column < len(cells)}
        needed = [native for native in columns if native in ("query_id", "doc_id", *_NUMERIC[:-1])]
        sound = all(is_numeral(held.get(n, "")) if n in _NUMERIC else held.get(n) for n in needed)
        if sound and len(needed) > 1 and len(cells) <= len(header) and not is_comment(line):
            source.refuse(
                number, f"a row of data stands above the header on line {start}", "move the header to the top"
            )
    numbers = {native: _NumberColumn(source, native, separator) for native in columns if native in _NUMERIC}

    def objects() -> Iterator[tuple[int, Json]]:
        for line, cells in rows:
            row: Json = {native: cells[column] for native, column in columns.items()}
            for native, cell in row.items():
                absent = cell in NULLS and (not cell or native not in ("query_id", "doc_id", "query"))
                if absent or (native == "latency_ms" and cell.casefold() in _NOT_MEASURED):
                    row[native] = None
                elif native in numbers:
                    row[native] = numbers[native].read(line, cell)
            yield line, row
        for column in numbers.values():
            column.finish()

    return objects(), columns


def batches(source: Source) -> Iterable[Batch]:
    header = find_header(source)
    assert header  # it was detected
    rows, natives = table_objects(source, *header)
    if source.kind in PAIR_KEYS:
        return row_batches(source, rows, natives)
    return plain_batch((line, row, None) for line, row in rows)
