"""Tables with a header, as people and programs save them: CSV, TSV and Markdown. A row becomes a record of texts."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..core import MAX_LINE, Json, Source, show
from .columns import COMMENT_NOTE, TITLE_NOTE, Lines, is_comment, layout_of
from .names import QUERY, count_listed, fold, has_name
from .values import is_numeral

_NULLS = {"", "NULL", "null", "\\N"}  # as SQL clients write an absent value
_RULE = r"\|?(?: *:?-+:? *\|)+(?: *:?-+:?)?"
_CODE = r"`([^`]+)`"
_LINK = r"\[([^\[\]]+)\]\(([^()\s]+)\)"
_SEARCHED = 2000  # lines in which the first Markdown table must start


class Header(NamedTuple):
    line: int
    separator: str


def _record(source: Source, line: int, header: Sequence[str], cells: Sequence[str], fix: str) -> Json:
    record: Json = dict(zip(header, cells))
    if len(record) == len(cells) and _NULLS.isdisjoint(cells):
        return record
    if any(cells[len(header) :]):
        source.problem(line, f"the row has {len(cells)} cells and the header {len(header)}", fix)
    record = {name: None if cell in _NULLS else cell for name, cell in zip(header, cells)}
    for name, cell in zip(header, cells) if len(record) < len(header) else ():
        if (None if cell in _NULLS else cell) != record[name] and count_listed([name]):
            cause = f"several columns are named {show(name)}, and they differ in this row"
            source.refuse(line, cause, "give each column its own name, or put the values in one cell")
    return record


# ---- CSV and TSV ----


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [] if '"' in line else line.split()  # with quotes it is rather a row of another table
    return [cell.strip() for cell in next(csv.reader([line[:10_000].replace("\0", "")], delimiter=separator))]


def find_header(head: Lines, kind: str) -> Header | None:
    """The first line with two known column names, or else with one, or else the first that looks like a header."""
    has_columns = kind in ("labels", "run") and any(layout_of(line, kind) for _, line in head)
    found: dict[int, Header] = {}  # by the number of listed names
    used = ""
    for (number, line), (_, below) in zip(head, [*head[1:], (0, "")]):
        for separator in ",\t;| ":
            cells = _cells(line, separator)
            listed = min(2, count_listed(cells[:100]))
            fits = len(cells) == len(_cells(below, separator)) and not is_comment(line)
            if sum(map(bool, cells)) < 2 or (listed < 2 and any(map(is_numeral, cells))):
                continue
            if listed == 2 and (fits or (separator != " " and not has_columns)):
                return found.get(1, Header(number, " ")) if separator == " " else Header(number, separator)
            is_sure = not has_columns and kind in ("labels", "run") and max(map(len, cells)) < 40
            is_first = separator not in used  # else nothing sets it apart from the rows above
            if separator != " " and fits and (listed or is_sure and is_first):
                found.setdefault(listed, Header(number, separator))
            used += separator * fits
    return found.get(1) or found.get(0)


def _skip_title(source: Source, head: Lines, header: Header, width: int) -> None:
    for number, line in head:
        cells = list(filter(None, _cells(line, header.separator)))
        if number < header.line and len(cells) >= width > 2 and any(map(is_numeral, cells)):
            source.refuse(number, f"a row of data stands above the header on line {header.line}", "move the header up")
        if number < header.line and cells:
            source.tally(TITLE_NOTE, line)


def _is_again(cells: list[str], header: list[str]) -> bool:
    """Where files were joined, each may start with a byte-order mark."""
    return [cells[0].lstrip("\ufeff").strip('"'), *cells[1:]] == header


def rows(source: Source, head: Lines, found: Header) -> Iterator[tuple[int, Json]]:
    csv.field_size_limit(MAX_LINE)
    number, separator = found
    lines: Iterable[str] = chain.from_iterable(io.StringIO(block) for _, block in source.blocks())
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(islice(lines, number - 1, None), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    fix = f"put double quotes around any cell that holds {show(separator)}"
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if not header:
                header = cells
                _skip_title(source, head, found, len(header))
            elif not "".join(cells).strip("-+:") or (cells[-1] == header[-1] and _is_again(cells, header)):
                pass  # an empty row, a rule that an SQL client drew, or the header of a second file
            elif len(cells) == 1 and re.fullmatch(r"#.*|```|\(\d+ rows?\)", cells[0]):
                source.tally(COMMENT_NOTE)
            elif len(cells) == 1 and not has_name(header[0], {"query": QUERY["query"]}):
                source.problem(
                    number,
                    f"the row has only the cell {show(cells[0])}",
                    "complete or remove it; or if the file is no table, convert it to JSONL",
                )
            else:
                yield number, _record(source, number, header, cells, fix)
            number = found.line + reader.line_num
    except csv.Error as error:
        fix = "close every quoted cell, and double the quotes inside it"
        source.refuse(number, f"the row cannot be split ({error})", fix)


# ---- Markdown ----


class _Line(NamedTuple):
    number: int
    text: str
    is_header: bool


def _markdown_lines(source: Source) -> Iterator[_Line]:
    """The lines outside HTML comments. A header is one with a rule, |---|---|, below it."""
    above = None
    is_hidden = False
    for number, line in chain(source.lines(), [(0, "")]):
        text = line.strip()
        is_hidden = bool(number) and (is_hidden or text.startswith("<!--"))
        if is_hidden:
            is_hidden = "-->" not in text
            continue
        is_rule = bool(re.fullmatch(_RULE, text[:2000]))
        if above:
            yield _Line(*above, is_rule and "|" in above[1])
        above = None if is_rule else (number, text)


def _markdown_cells(text: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", re.sub(r"^\||(?<!\\)\|$", "", text))
    return [re.sub(r"^(\*\*?)([^*]+)\1$", r"\2", cell.strip()).replace("\\|", "|") for cell in cells]


def _linked(link: re.Match[str]) -> str:
    """A link's text if that is a file's name, and else its address."""
    return link[1] if re.fullmatch(r"\S+\.[A-Za-z]\w{1,4}`?", link[1]) else link[2].removeprefix("./")


def _unmarked(name: str, cell: str) -> str:
    """A cell without Markdown's marks. A question keeps those inside it, as a run would have it."""
    if has_name(name, QUERY):
        return cell[1:-1] if re.fullmatch(_CODE, cell) else cell
    pieces = re.split(_CODE, re.sub(_LINK, _linked, re.sub(r"(?i)<br ?/?>", "\n", cell)))
    between, spans = pieces[::2], pieces[1::2]
    if len(spans) > 1 and not "".join(between).strip(" \n,;，；、"):
        return json.dumps(spans, ensure_ascii=False)
    pieces[::2] = [re.sub(r"\\([_*])", r"\1", text) for text in between]
    return "".join(pieces).strip()


def _names(line: str) -> list[str]:
    return [name.strip("`") for name in _markdown_cells(line)]


def find_markdown(source: Source, header: Header | None) -> list[str]:
    """The columns of the first table with the most listed names; none if the tables lie in a CSV file's cells."""
    lines = list(islice(_markdown_lines(source), _SEARCHED))
    tables = [line for line in lines if line.is_header]
    if not tables or (
        header and header.separator != "|" and sum(line.text.count('"') for line in lines[: lines.index(tables[0])]) % 2
    ):
        return []
    return max((_names(line.text) for line in tables), key=count_listed)


def _shared(source: Source, number: int, header: Iterable[str], main: Iterable[str]) -> list[str]:
    """A table's columns as the main table spells them; none if the table is about something else."""
    spelled = {fold(name): name for name in main}
    own = {fold(name): name for name in header}
    if own.keys().isdisjoint(spelled):
        source.tally("skipped {n} {n:table|tables} with other columns, such as the one on line {example}", number)
        return []
    if not own.keys() >= spelled.keys():
        lacking = next(name for folded, name in spelled.items() if folded not in own)
        source.refuse(number, f"this table lacks the column {show(lacking)} of another", "add it, or remove the table")
    return [spelled.get(fold(name), name) for name in header]


def markdown_rows(source: Source, main: list[str]) -> Iterator[tuple[int, Json]]:
    """The rows of every table that has the main one's columns. The text around them is skipped."""
    header: list[str] = []
    is_barred = True  # the rows of the current table start with a bar
    follows = 0  # the line that would follow its last row
    for number, text, is_header in _markdown_lines(source):
        cells = _markdown_cells(text)
        if is_header:
            header = _shared(source, number, _names(text), main)
            is_barred = text.startswith("|")
            follows = number + 2
        elif text.startswith("|") or (
            len(cells) > 1 and (number == follows or (not is_barred and len(cells) == len(header)))
        ):
            follows = number + 1
            if header and any(cells):
                cells[: len(header)] = map(_unmarked, header, cells)
                yield number, _record(source, number, header, cells, 'write a "|" inside a cell as \\|')
