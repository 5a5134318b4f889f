"""Columns without a header, as TREC and MS MARCO have them. Each query's lines become one native record.

Such runs are the largest inputs, so a block of lines is split in one call, and a column is a slice of its cells.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ..core import Json, Source, show
from .order import LONG, Order, Stretch, grouped
from .values import is_numeral

TITLE_NOTE = "skipped {n} title {n:line|lines}: {example}"
COMMENT_NOTE = "skipped {n} comment {n:line|lines}"

Lines = Sequence[tuple[int, str]]


class Layout(NamedTuple):
    """Where the columns are. The query is always the first."""

    name: str
    columns: str
    doc: int
    value: int  # the grade, the score, or the rank if there is no score
    width: int


_TREC_RUN = Layout("TREC run", "query Q0 document rank score tag", 2, 4, 6)
_TREC_QRELS = Layout("TREC qrels", "query 0 document grade", 2, 3, 4)
_RANKS = Layout("MS MARCO run", "query document rank", 1, 2, 3)
_GRADES = Layout("three-column labels", "query document grade", 1, 2, 3)
_LAYOUTS = {"run": (_TREC_RUN, _RANKS), "labels": (_TREC_QRELS, _GRADES)}
_TOKEN = re.compile(r"[^ \t]+")  # a wide space such as U+3000 may be part of an id


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _tabbed(line: str) -> list[str]:
    """The cells of a line that tabs alone cut into three columns, whose ids may then hold spaces."""
    cells = [cell.strip(" ") for cell in line.strip(" \t").split("\t")]
    return cells if len(cells) == 3 and all(cells) and is_numeral(cells[2]) else []


def layout_of(line: str, kind: str) -> Layout | None:
    """The layout that a line fits, which may be one for the other kind of input."""
    cells = _TOKEN.findall(line[:10_000])
    is_trec = len(cells) > 3 and cells[1].upper() in ("0", "Q0")
    if not is_trec and (_tabbed(line) or (len(cells) == 3 and is_numeral(cells[2]))):
        return _LAYOUTS[kind][1]
    if len(cells) < 4 or not is_numeral(cells[3]) or not (is_trec or is_numeral(cells[1]) or len(cells) in (4, 6)):
        return None
    has_score = len(cells) > 4 and is_numeral(cells[4])
    if has_score and (kind == "run" or (len(cells) > 5 and not is_numeral(cells[5]))):
        return _TREC_RUN._replace(width=min(len(cells), 6))
    return _TREC_QRELS


def is_damaged_row(line: str, good: str) -> bool:
    """Whether a line above the first good row is built as that is, apart from digits. A title is not."""
    cells, good_cells = (re.sub(r"\d+", "0", each).split() for each in (line, good))
    is_alike = cells[0] == good_cells[0] or (len(good_cells) > 3 and cells[1:2] == good_cells[1:2] and "0" in line)
    return is_alike or ("\t" in good and any(map(is_numeral, line.split("\t")[1:])))


def find_layout(source: Source, head: Lines, kind: str) -> tuple[Layout, int]:
    """The layout of most of the first lines, and the line on which the data starts."""
    own = _LAYOUTS[kind]
    fits = [layout_of(line, kind) for _, line in head]
    if own[1] in fits:  # "size 0 dress" is then one query, and no start of a TREC line
        fits = [own[1] if _tabbed(line) else fit for fit, (_, line) in zip(fits, head)]
    if not any(fits):
        cause = f"not a known format for a {kind} file; the line is {show(head[0][1])}"
        fix = f"use JSON, the columns '{own[0].columns}' or '{own[1].columns}', or a table with a header"
        source.refuse(head[0][0], cause, fix)
    votes = Counter(filter(None, fits))
    layout = max(votes, key=lambda fit: (votes[fit], fit.width))
    # A title may have a row's width, but hardly the second column that a row below it has.
    seconds = [line.split()[1:2] if fit == layout else None for fit, (_, line) in zip(fits, head)]
    first = fits.index(layout)
    if layout.width > 3 and seconds.count(seconds[first]) == 1 and seconds[-1] in (["0"], ["Q0"]):
        first = seconds.index(seconds[-1])
    if layout.name not in (own[0].name, own[1].name):
        cause = f"this {kind} file has the columns of {layout.name} ({layout.columns})"
        source.refuse(
            head[first][0], cause, f"check that --qrels and --run are not swapped; it needs '{own[0].columns}'"
        )
    for number, line in head[:first]:
        if is_damaged_row(line, head[first][1]):
            return layout, number  # to be refused with its cause
        source.tally(TITLE_NOTE, line)
    return layout, head[first][0]


def _line_by_line(source: Source, first: int, text: str, layout: Layout, start: int) -> tuple[list[int], list[str]]:
    """The same as `_blocks` gives, for a block with a title, comments, empty lines or extra columns."""
    cells: list[str] = []
    lines = []
    for number, line in enumerate(text.split("\n"), first):
        row = (layout.width == 3 and _tabbed(line)) or _TOKEN.findall(line)
        if is_comment(line):
            source.tally(COMMENT_NOTE)
        elif number < start or not line.strip():
            continue
        elif len(row) < layout.width or len(row) > layout.width == 3:
            source.problem(number, f"the line has {len(row)} columns, not {layout.width}", f"write '{layout.columns}'")
        elif len(row) > layout.width and (is_numeral(row[layout.value - layout.width]) or not is_numeral(row[3])):
            cause = f"the line has an extra column, so the id {show(row[2])} may go on after a space"
            source.problem(number, cause, "remove the extra column, or use a table with a header")
        else:
            cells += row[: layout.width]
            lines.append(number)
    return lines, cells


def _blocks(source: Source, layout: Layout, start: int) -> Iterator[tuple[Sequence[int], list[str]]]:
    """The cells of many rows at a time, after the line of each row."""
    width = layout.width
    for lines, text in source.blocks():
        # A column that is the same in every row shows that none is short or long: TREC's second, or else one of ours.
        if width > 3:
            cells = text.split()
            same = cells[1::width]
        else:
            cells = text.replace("\n", " \0 ").split()
            same = cells[3::4]
            del cells[3::4]
        is_regular = len(cells) == len(lines) * width and same.count(same[-1]) == len(lines)
        if not is_regular or lines[0] < start or ("#" in text and re.search(r"(?m)^\s*#", text)):
            yield _line_by_line(source, lines[0], text, layout, start)
        else:
            yield lines, cells


def label_blocks(source: Source, layout: Layout, start: int) -> Iterator[tuple[Sequence[Any], ...]]:
    """For each block of rows: their lines, queries, documents and grades."""
    width = layout.width
    for lines, cells in _blocks(source, layout, start):
        yield lines, cells[::width], cells[layout.doc :: width], cells[layout.value :: width]


def _stretches(source: Source, layout: Layout, start: int) -> Iterator[Stretch]:
    """The neighbouring lines of one query: their documents, their values, and their ranks if the values are scores."""
    width = layout.width
    for lines, cells in _blocks(source, layout, start):
        docs, values = cells[layout.doc :: width], cells[layout.value :: width]
        ranks = cells[3::width] if layout.value == 4 else []
        at = 0
        for query, rows in groupby(cells[::width]):
            end = at + len(list(rows))
            yield query, lines[at], docs[at:end], values[at:end], ranks[at:end]
            at = end


def _start_again(ranks: list[str]) -> bool:
    """Whether the top rank comes again further down. A list that ends at the rank of its length needs no search."""
    if ranks[-1] == str(len(ranks) - (ranks[0] == "0")):
        return False
    return ranks[0] in ("0", "1") and ranks[0] in ranks[2:] and ranks[0] != ranks[1]


def run_records(source: Source, layout: Layout, start: int, order: Order) -> Iterator[tuple[int, Json]]:
    """A TREC run goes by its scores, as in trec_eval."""
    wants_scores = order.options.wants_scores
    for query, line, docs, values, ranks in grouped(source, _stretches(source, layout, start), order.is_scattered):
        if _start_again(ranks or values):
            cause = f"the ranks of query {show(query)} start again, as if the file held several runs"
            source.refuse(line, cause, "keep each run in a file of its own")
        record = {"query_id": query, "doc_ids": docs}
        if not ranks:
            order.by_rank(line, query, values, docs)
        elif wants_scores:
            record["scores"] = order.by_score(line, query, values, docs, ranks=ranks)
        elif len(docs) < LONG or not order.by_numerals(query, values, docs, ranks):
            order.by_score(line, query, values, docs, ranks=ranks)
        yield line, record


def text_records(source: Source, head: Lines, kind: str) -> Iterator[tuple[int, Json]]:
    """An id, a tab and the text, as in TREC topics and MS MARCO's collection."""
    keys = ("doc_id", "text") if kind == "docs" else ("query_id", "query")
    start, good = next(((number, line) for number, line in head if "\t" in line.strip()), (0, ""))
    for number, line in source.lines():
        cells = [cell.strip() for cell in line.strip(" ").split("\t")]
        if len(cells[0]) > 2 and all(re.fullmatch('".*"', cell) for cell in cells):  # saved with every cell quoted
            cells = [cell[1:-1].replace('""', '"') for cell in cells]
        if number < start and not is_damaged_row(line, good):
            source.tally(TITLE_NOTE, line)
        elif len(cells) < 2 or (kind == "queries" and any(cells[2:])):
            cause = "the line has no tab" if len(cells) < 2 else "the line has more than two columns"
            source.problem(number, cause, f"write an id, a tab and the text, or add a header with {' and '.join(keys)}")
        else:
            yield number, {keys[0]: cells[0], keys[1]: " ".join(cells[1:])}
