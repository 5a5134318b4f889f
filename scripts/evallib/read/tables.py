"""Tables with a header, as people and programs save them: CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice

from ..core import MAX_LINE, Batch, Json, plain_batch, show
from .columns import COMMENT_NOTE, TITLE_NOTE, blocks_from, is_comment, is_numeral, layout_of, tokens_of
from .key_rule import is_familiar, names_query, plan
from .keys import PAIR_KEYS, RECORD_KEYS, candidates, fold, match_keys, names_of
from .records import NULLS, object_records, one_run, row_records, sample_size, with_paths
from .source import Input, head_of, named_fields

_NUMERIC = ("grade", "rank", "score", "distance", "latency_ms")
_NOT_MEASURED = ("nan", "na", "<na>", "none")  # as pandas writes it


def find_header(source: Input) -> tuple[int, str] | None:
    """The line and the separator of the header: the first line with the most known column names.

    The search ends at a line that is plainly a header, since a document's text below it may hold such names too.
    """
    pairs = source.kind in PAIR_KEYS
    natives = (PAIR_KEYS if pairs else RECORD_KEYS)[source.kind]
    known = {name for native in natives for tier in names_of(native, False) for name in tier}
    known.update(map(fold, named_fields(source).values()))
    best, header, plain = 0, None, False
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
                plain = names > 1 and len(cells) > 1 + pairs and all(len(cell.split()) < 3 for cell in cells)
        if plain:
            break
    if best == 1 and any(layout_of(line, source.kind) for _, line in head_of(source)) and header and header[1] != "\t":
        return None  # a title above columns
    return header or (_spaced_header(source) if pairs else None) or _header_by_rule(source)


def _header_by_rule(source: Input) -> tuple[int, str] | None:
    """A header with none of the listed names, in a file that could be nothing else."""
    head, separators = head_of(source), ",\t;|" if source.kind in PAIR_KEYS else ",;|"
    if source.kind == "docs" or any(layout_of(line, source.kind) for _, line in head):
        return None
    for (number, line), separator in ((row, separator) for row in head[:5] for separator in separators):
        cells = line[:10_000].split(separator)
        if (
            len(cells) > 1
            and any(map(is_familiar, cells))
            and all(len(cell.split()) < 4 and not is_numeral(cell.strip()) for cell in cells)
        ):
            return number, separator
    return None


def _spaced_header(source: Input) -> tuple[int, str] | None:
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


def _table_rows(source: Input, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the rows that hold data, each as wide as the header."""
    csv.field_size_limit(MAX_LINE)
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
                source.problem(number, cause, f"put double quotes around any cell that holds {show(separator)}")
            elif not "".join(cells).strip("-+:" if separator == "|" else ""):
                pass  # an empty row, or a rule that an SQL client drew
            elif len(cells) > 1:
                yield number, cells + [""] * (len(header) - len(cells))
            elif re.fullmatch(r"#.*|\(\d+ rows?\)", cells[0]):
                source.tally(COMMENT_NOTE)
            elif source.kind != "run" and fold(header[0]) in names_of("query", True)[0]:  # a question without labels
                yield number, cells + [""] * (len(header) - 1)
            else:
                source.problem(number, f"the row has only the cell {show(cells[0])}", "complete or remove it")
            number = start + reader.line_num
    except csv.Error as error:
        source.refuse(
            number, f"the row cannot be split ({error})", "close every quoted cell, and double the quotes inside it"
        )


class _NumberColumn:
    """Turns decimal commas into points, and stops where a mark could separate thousands instead."""

    def __init__(self, source: Input, native: str, separator: str) -> None:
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
            cause = f"{show(cell)} has another decimal mark than line {min(self.marks.values())}"
            self.source.refuse(line, cause, "use one decimal mark, and no thousands separators")
        if mark == self.doubtful_mark and not self.settled:
            self.settled = not re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)  # 0,5 shows what 1,234 means
            self.doubt = None if self.settled else self.doubt or (line, cell)
        return cell.replace(",", ".")

    def finish(self) -> None:
        if self.doubt:
            cause = f"{show(self.doubt[1])} could have a decimal mark or a thousands separator"
            self.source.problem(self.doubt[0], cause, "save the numbers with a decimal point and without separators")


def _opened(source: Input, start: int, separator: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header, and the rows below it."""
    source.format = "TSV" if separator == "\t" else "CSV"
    for _, line in _above(source, start, separator):
        source.tally(TITLE_NOTE, line)
    rows = _table_rows(source, start, separator)
    return next(rows, (start, [""]))[1], rows


def _above(source: Input, start: int, separator: str) -> list[tuple[int, str]]:
    return [(number, line) for number, line in head_of(source) if number < start and line.strip(separator + " ")]


def _refuse_data_above(source: Input, start: int, separator: str, width: int, columns: dict[str, int]) -> None:
    for number, line in _above(source, start, separator):
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
        held = {native: cells[column].strip() for native, column in columns.items() if column < len(cells)}
        needed = [native for native in columns if native in ("query_id", "doc_id", "any", *_NUMERIC[:-1])]
        sound = all(is_numeral(held.get(n, "")) if n in _NUMERIC else held.get(n) for n in needed)
        if sound and len(needed) > 1 and len(cells) <= width and not is_comment(line):
            source.refuse(
                number, f"a row of data stands above the header on line {start}", "move the header to the top"
            )


def _native_rows(
    source: Input, start: int, separator: str, header: list[str], rows: Iterable[tuple[int, list[str]]]
) -> tuple[Iterator[tuple[int, Json]], Container[str]]:
    """The rows under native keys, and else under their own, with None for an empty cell; and those keys."""
    columns = {n: header.index(key) for n, key in match_keys(source, start, header, source.kind in PAIR_KEYS).items()}
    _refuse_data_above(source, start, separator, len(header), columns)
    unused = [(key, column) for column, key in enumerate(header) if column not in columns.values()]
    natives = (*columns, *_NUMERIC, *RECORD_KEYS[source.kind], *PAIR_KEYS.get(source.kind, ()))
    columns.update({key: column for key, column in unused if key not in natives})
    weight = source.options.weight if source.kind != "run" else ""
    columns.update((weight, column) for column, key in enumerate(header) if weight and fold(key) == fold(weight))
    numbers = {key: _NumberColumn(source, key, separator) for key in columns if key in (*_NUMERIC, weight)}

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


def pair_rows(source: Input, start: int, separator: str) -> Iterator[tuple[int, Json]]:
    """The rows of a table that is known to hold pairs, as a label sheet does."""
    return _native_rows(source, start, separator, *_opened(source, start, separator))[0]


def batches(source: Input) -> Iterable[Batch]:
    start, separator = find_header(source) or (1, ",")
    header, rows = _opened(source, start, separator)
    sample = list(islice(rows, sample_size(source)))
    rows = chain(sample, rows)
    records = [with_paths(source, dict(zip(header, cells))) for _, cells in sample]
    pairs = plan(source, start, records or [dict.fromkeys(header)])
    if source.kind in PAIR_KEYS and not pairs:
        _refuse_data_above(source, start, separator, len(header), {"query_id": 0, "any": len(header) - 1})
        return plain_batch(
            object_records(source, ((n, dict(zip(header, (c or None for c in cells)))) for n, cells in rows))
        )
    objects, natives = _native_rows(source, start, separator, header, rows)
    if pairs:
        return plain_batch(row_records(source, one_run(source, objects, header), natives))
    return plain_batch((line, row, None) for line, row in objects)


def log_batches(source: Input) -> Iterable[Batch]:
    """A question on each line, maybe as a table of one column."""

    def questions() -> Iterator[tuple[int, Json]]:
        for place, (number, line) in enumerate(source.lines()):
            text = line.strip()
            text = text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', text) else text
            if place or not (names_query(text) and is_familiar(text)):
                yield number, {"query": text}

    return plain_batch(object_records(source, questions()))
