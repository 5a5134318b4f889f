"""Tables with a header, as people and programs save them: CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..core import MAX_LINE, Batch, Json, plain_batch, show
from .columns import TITLE_NOTE, blocks_from, is_comment, is_numeral, layout_of, tokens_of
from .comments import COMMENT_NOTE
from .key_rule import plan
from .keys import PAIR_KEYS, RECORD_KEYS, candidates, fold, match_keys, names_of
from .mixed import one_run
from .names import is_familiar, kinds_of, names_query
from .paths import with_paths
from .records import NULLS, object_records, row_records, sample_size
from .source import Input, head_of, named_fields

_NUMERIC = ("grade", "rank", "score", "distance", "latency_ms")
_NOT_MEASURED = ("nan", "na", "<na>", "none")  # as pandas writes it
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class Table(NamedTuple):
    start: int  # the header's line
    separator: str
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]  # each as wide as the header
    above: list[tuple[int, str]]  # the lines that were taken for its title


def known_names(source: Input) -> set[str]:
    """The folded names that a column of this input can have."""
    natives = PAIR_KEYS.get(source.kind) or RECORD_KEYS[source.kind]
    listed = {name for native in natives for tier in names_of(native, False) for name in tier}
    return listed | set(map(fold, named_fields(source).values()))


def matters(source: Input, name: str) -> bool:
    """Whether a column of this name could be read."""
    return fold(name) in known_names(source) or bool(kinds_of(name) & {"wanted", "returned", "document", "quote"})


def find_header(source: Input) -> tuple[int, str] | None:
    """The line and the separator of the header: the first line with the most known column names.

    A document's text may hold such names too. So the search ends at a line that is plainly a header, or at a cell
    that goes on over several lines.
    """
    pairs = source.kind in PAIR_KEYS
    known = known_names(source)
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
        if plain or (header and number > header[0] and line.count('"') % 2 and f'{header[1]}"' in line):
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
            elif re.fullmatch(r"#.*|```|\(\d+ rows?\)", cells[0]):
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
        self.is_large = native in ("weight", "latency_ms")  # these are often in the thousands
        # Semicolons imply decimal commas, so a point in a rank separates thousands. Elsewhere a comma may.
        self.doubtful_marks = "," if separator != ";" else {"rank": ".", "weight": ".,"}.get(native, "")
        self.marks: dict[str, int] = {}  # with the line where each first stands
        self.doubt: tuple[int, str] | None = None
        self.padded: tuple[int, str] | None = None  # such as 1.200, which beside 300 is hardly 1.2
        self.has_whole = False
        self.has_fraction = False  # 0,5 shows what 1,234 means

    def read(self, line: int, cell: str) -> str:
        mark = "," if "," in cell else "."
        if mark not in cell:
            self.has_whole = self.has_whole or cell.isdecimal()
            return cell
        if re.fullmatch(r"[-+]?\d+([.,]\d+){2,}", cell):
            self.source.refuse(line, f"{show(cell)} has a thousands separator", "save the numbers without one")
        self.marks.setdefault(mark, line)
        if len(self.marks) > 1:
            cause = f"{show(cell)} has another decimal mark than line {min(self.marks.values())}"
            self.source.refuse(line, cause, "use one decimal mark, and no thousands separators")
        if self.has_fraction or not _GROUPED.fullmatch(cell):
            self.has_fraction = True
        elif mark in self.doubtful_marks:
            self.doubt = self.doubt or (line, cell)
        elif self.is_large and cell.endswith("0"):
            self.padded = self.padded or (line, cell)
        return cell.replace(",", ".")

    def finish(self) -> None:
        doubt = self.doubt or (self.padded if self.has_whole else None)
        if doubt and not self.has_fraction:
            cause = f"{show(doubt[1])} could have a decimal mark or a thousands separator"
            fix = "save the numbers without thousands separators, and fractions with more or fewer than three decimals"
            self.source.problem(doubt[0], cause, fix)


def _opened(source: Input, start: int, separator: str) -> Table:
    source.format = "TSV" if separator == "\t" else "CSV"
    above = [(number, line) for number, line in head_of(source) if number < start and line.strip(separator + " ")]
    for _, line in above:
        source.tally(TITLE_NOTE, line)
    rows = _table_rows(source, start, separator)
    return Table(start, separator, next(rows, (start, [""]))[1], rows, above)


def _refuse_data_above(source: Input, table: Table, columns: dict[str, int]) -> None:
    for number, line in table.above:
        cells = next(csv.reader([line[:10_000]], delimiter=table.separator, skipinitialspace=True))
        held = {native: cells[column].strip() for native, column in columns.items() if column < len(cells)}
        needed = [native for native in columns if native in ("query_id", "doc_id", "any", *_NUMERIC[:-1])]
        sound = all(is_numeral(held.get(n, "")) if n in _NUMERIC else held.get(n) for n in needed)
        if sound and len(needed) > 1 and len(cells) <= len(table.header) and not is_comment(line):
            cause = f"a row of data stands above the header on line {table.start}"
            source.refuse(number, cause, "move the header to the top")


def _weight_columns(source: Input, header: list[str]) -> list[int]:
    weight = source.options.weight if source.kind != "run" else ""
    return [column for column, key in enumerate(header) if weight and fold(key) == fold(weight)]


def _native_rows(source: Input, table: Table) -> tuple[Iterator[tuple[int, Json]], Container[str]]:
    """The rows under native keys, and else under their own, with None for an empty cell; and those keys."""
    header = table.header
    matched = match_keys(source, table.start, header, source.kind in PAIR_KEYS)
    columns = {native: header.index(key) for native, key in matched.items()}
    _refuse_data_above(source, table, columns)
    unused = [(key, column) for column, key in enumerate(header) if column not in columns.values()]
    natives = (*columns, *_NUMERIC, *RECORD_KEYS[source.kind], *PAIR_KEYS.get(source.kind, ()))
    columns.update({key: column for key, column in unused if key not in natives})
    columns.update((source.options.weight, column) for column in _weight_columns(source, header))
    numbers = {key: _NumberColumn(source, key, table.separator) for key in columns if key in _NUMERIC}

    def objects() -> Iterator[tuple[int, Json]]:
        for line, cells in table.rows:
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


def _with_plain_weights(source: Input, table: Table) -> Iterator[tuple[int, list[str]]]:
    """The rows, with a decimal point in the column that --weight names."""
    places = _weight_columns(source, table.header)
    weights = _NumberColumn(source, "weight", table.separator)
    for line, cells in table.rows:
        for place in places:
            cells[place] = weights.read(line, cells[place])
        yield line, cells
    weights.finish()


def _with_one_value_a_name(source: Input, table: Table) -> Iterator[tuple[int, list[str]]]:
    """The rows. Columns that share a name which matters must agree, since only one of them is read."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(table.header):
        if matters(source, name):
            places.setdefault(name, []).append(place)
    shared = {name: columns for name, columns in places.items() if len(columns) > 1}
    for line, cells in table.rows:
        for name, columns in shared.items():
            if len({cells[place] for place in columns}) > 1:
                cause = f"{len(columns)} columns are named {show(name)}, and they differ in this row"
                source.refuse(line, cause, "give each column its own name, or put the values in one cell")
        yield line, cells


def pair_rows(source: Input, start: int, separator: str) -> Iterator[tuple[int, Json]]:
    """The rows of a table that is known to hold pairs, as a label sheet does."""
    return _native_rows(source, _opened(source, start, separator))[0]


def from_rows(source: Input, table: Table) -> Iterable[Batch]:
    header = table.header
    if len(set(header)) < len(header):
        table = table._replace(rows=_with_one_value_a_name(source, table))
    if _weight_columns(source, header):
        table = table._replace(rows=_with_plain_weights(source, table))
    sample = list(islice(table.rows, sample_size(source)))
    table = table._replace(rows=chain(sample, table.rows))
    records = [with_paths(source, dict(zip(header, cells))) for _, cells in sample]
    pairs = plan(source, table.start, records or [dict.fromkeys(header)])
    if source.kind in PAIR_KEYS and not pairs:
        _refuse_data_above(source, table, {"query_id": 0, "any": len(header) - 1})
        filled = ((line, dict(zip(header, (cell or None for cell in cells)))) for line, cells in table.rows)
        return plain_batch(object_records(source, filled))
    objects, natives = _native_rows(source, table)
    if pairs:
        return plain_batch(row_records(source, one_run(source, objects, header), natives))
    return plain_batch((line, row, None) for line, row in objects)


def batches(source: Input) -> Iterable[Batch]:
    return from_rows(source, _opened(source, *(find_header(source) or (1, ","))))


def log_batches(source: Input) -> Iterable[Batch]:
    """A question on each line, maybe as a table of one column."""

    def questions() -> Iterator[tuple[int, Json]]:
        for place, (number, line) in enumerate(source.lines()):
            text = line.strip()
            text = text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', text) else text
            if place or not (names_query(text) and is_familiar(text)):
                yield number, {"query": text}

    return plain_batch(object_records(source, questions()))
