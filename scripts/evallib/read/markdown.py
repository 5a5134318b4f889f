"""Tables in a Markdown file. The text around them is skipped, and tables with the same columns are one."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..core import Batch, show
from . import tables
from .keys import fold
from .names import is_familiar, names_query
from .source import Input, head_of

_SEARCHED = 2000  # lines in which the first table must start
_RULE = re.compile(r"\|?(?: *:?-+:? *\|)+(?: *:?-+:?)?")
_BAR = re.compile(r"(?<!\\)\|")
_CODE = re.compile(r"`([^`]+)`")
_LINK = re.compile(r"\[([^\[\]]+)\]\(([^()\s]+)\)")
_BREAK = re.compile(r"(?i)<br ?/?>")
_EMPHASIS = re.compile(r"(\*\*?)([^*]+)\1")


class _Line(NamedTuple):
    number: int
    text: str
    is_header: bool


def _uncommented(source: Input) -> Iterator[tuple[int, str]]:
    """The lines, but for those of an HTML comment."""
    is_hidden = False
    for number, line in source.lines():
        text = line.strip()
        is_hidden = is_hidden or text.startswith("<!--")
        if not is_hidden:
            yield number, text
        is_hidden = is_hidden and "-->" not in text


def _lines(source: Input) -> Iterator[_Line]:
    """A header is a line with bars that has a rule, |---|---|, below it."""
    above = None
    for number, text in chain(_uncommented(source), [(0, "")]):
        is_rule = "-" in text and bool(_RULE.fullmatch(text[:10_000]))
        if above:
            yield _Line(*above, is_rule and "|" in above[1])
        above = None if is_rule else (number, text)


def _cells(text: str) -> list[str]:
    cells = [cell.strip().replace("\\|", "|") for cell in _BAR.split(text)]
    if text.startswith("|") and len(cells) > 1 and not cells[-1]:
        cells.pop()
    return cells[text.startswith("|") :]


def _linked(link: re.Match[str]) -> str:
    """A link's text if that is a file's name, and else its address."""
    return link[1] if re.fullmatch(r"\S+\.[A-Za-z]\w{1,4}`?", link[1]) else link[2].removeprefix("./")


def _plain(cell: str, is_question: bool) -> str:
    """A cell without Markdown's marks. A question keeps those inside it, as a run would have it."""
    if emphasised := _EMPHASIS.fullmatch(cell):
        cell = emphasised[2]
    if is_question:
        return cell[1:-1] if _CODE.fullmatch(cell) else cell
    pieces = _CODE.split(_LINK.sub(_linked, _BREAK.sub("\n", cell)))
    between, spans = pieces[::2], pieces[1::2]
    if len(spans) > 1 and not "".join(between).strip(" \n,;，；、"):
        return json.dumps(spans, ensure_ascii=False)
    pieces[::2] = [re.sub(r"\\([_*])", r"\1", text) for text in between]
    return "".join(pieces).strip()


def _merit(source: Input, header: str) -> int:
    """How many of a header's names speak of this kind of input."""
    known = tables.known_names(source)
    return sum(fold(cell) in known or is_familiar(cell) for cell in _cells(header))


def find_table(source: Input) -> _Line | None:
    """The header of the table to read: the first of those with the most telling names."""
    head = [line for _, line in head_of(source)]
    if not any(line.lstrip().startswith(("#", "<")) or "|" in line for line in head) and not source.path.endswith(
        ".md"
    ):
        return None
    lines = list(islice(_lines(source), _SEARCHED))
    header = max((line for line in lines if line.is_header), key=lambda line: _merit(source, line.text), default=None)
    if not header or not _merit(source, header.text):
        return None
    # A cell of a CSV file may hold a table too.
    quotes = sum(line.text.count('"') for line in lines if line.number < header.number)
    outer = tables.find_header(source) if quotes % 2 else None
    return None if outer and outer[0] < header.number else header


def _rows(source: Input, first: _Line) -> Iterator[tuple[int, list[str]]]:
    """The rows of every table that has the first one's columns, in whichever order."""
    names = [fold(name) for name in _cells(first.text)]
    questions = [names_query(name) for name in _cells(first.text)]
    order: list[int] = []  # where the current table has each column; empty in one that is skipped
    is_barred = True  # its rows start with a bar
    follows = 0  # the line that would follow its last row
    for number, text, is_header in _lines(source):
        cells = _cells(text)
        if is_header:
            own = list(map(fold, cells))
            order = [*range(len(own))] if own == names else []
            if not order and sorted(own) == sorted({*names}):
                order = list(map(own.index, names))
            if not order:
                _note_skipped(source, number, text)
            is_barred = text.startswith("|")
            follows = number + 2
        elif not order:
            continue
        elif (
            text.startswith("|")
            or (len(cells) > 1 and number == follows)
            or (not is_barred and len(cells) == len(order))
        ):
            follows = number + 1
            if any(cells[len(order) :]):
                cause = f"the row has {len(cells)} cells and the header {len(order)}"
                source.problem(number, cause, f"write a {show('|')} inside a cell as \\|")
            elif any(cells):
                cells += [""] * (len(order) - len(cells))
                yield number, [_plain(cells[place], is_question) for place, is_question in zip(order, questions)]


def _note_skipped(source: Input, number: int, header: str) -> None:
    template = "skipped {n} {n:table|tables} with other columns, such as the one on line {example}"
    note = source.tally(template, number)
    if _merit(source, header) and not source.messages[template].code:  # it may hold records too
        note["example"] = number
        source.messages[template] = source.messages[template]._replace(code="skipped_table")


def batches(source: Input) -> Iterable[Batch]:
    first = find_table(source)
    assert first  # it was detected
    source.format = "CSV"
    header = [_plain(name, False) for name in _cells(first.text)]
    return tables.from_rows(source, tables.Table(first.number, "|", header, _rows(source, first), []))
