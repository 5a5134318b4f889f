"""The quick reader for deep TREC runs.

With a thousand results a query, most of the time goes into making an object of every cell, though
only the top and the labelled documents count. So a deep list is checked in bulk, as bytes, and
only its outline is kept. Nothing here reports a problem: a list with any doubt, or whose scores
rise anywhere, is read as rows like the rest.
"""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import compress, count
from operator import itemgetter
from typing import NamedTuple

from ..contract import Source
from .rows import counts_up, falls_of, untied
from .source import labelled

DEEP = range(7_000, 250_000)  # characters in one query's lines; outside this, an outline saves nothing
_FIRST_CELL = re.compile(r"\S{0,200}\s?")


_Found = tuple[dict[str, int], int, bool]  # the ranks that matter, the length, and whether ties reach a cutoff
# A list's documents as keys that are quick to make; an id's key; the ids of some keys, one on each
# line; and the list's falls, as from _falls_near.
_Keyed = tuple[
    Sequence[bytes], Callable[[str], bytes], Callable[[Sequence[bytes]], bytes], Callable[[int, list[int]], bytes]
]


def recut(blocks: Iterable[str]) -> Iterator[str]:
    """The same lines, cut so that those of a deep list stand together and alone."""
    held, usual = "", 0
    for block in blocks:
        text, start, held = held + block, 0, ""
        while start < len(text):
            query = _FIRST_CELL.match(text, start)
            assert query  # the pattern matches the empty string
            end, reach = start, usual + 500  # lists are much alike, so look where the last one ended
            while text.startswith(query[0], end):
                end = text.index("\n", text.rfind("\n" + query[0], end, end + reach) + 1 or end) + 1
                reach *= 2
            if end == len(text) and end - start < DEEP.stop:
                held = text[start:]
                break
            usual, end = end - start, end if end - start in DEEP else len(text)
            yield text[start:end]
            start = end
    if held:
        yield held


def read(source: Source, cells: list[str], space: str, text: str, misses: Counter[object]) -> _Found | None:
    """The outline of one query's lines, of which the first has these cells; None unless they are wholly regular."""
    # Every line must repeat the first one's text before the document and after the score.
    opening, ending = f"{cells[0]}{space}{cells[1]}{space}", f"{space}{space.join(cells[5:])}\n"
    for way in (_keyed_by_table, _keyed_by_cells) if text.endswith(ending) else ():
        misses[way] += 1
        if misses[way] < 4 or misses[way] % 50 == 0:  # a way that keeps failing is tried only now and then
            keyed = way(text[len(opening) : -len(ending)], ending + opening, space.encode())
            if outline := keyed and _outline(source, cells[0], keyed):
                misses[way] = 0
                return outline
    return None


def _outline(source: Source, query: str, keyed: _Keyed) -> _Found | None:
    keys, key_of, ids_of, falls_near = keyed
    size, known = len(keys), set(keys)
    if len(known) < size or key_of("") in known:
        return None
    found = {key: doc for doc in labelled(source, query) or () if (key := key_of(doc)) in known and "\0" not in doc}
    places = sorted(map(keys.index, found) if len(found) < 4 else compress(count(), map(found.__contains__, keys)))
    falls = falls_near(max(source.options.k), places) if source.options.order == "score" else b"\1" * size
    ranks: dict[str, int] = {}
    end = 0
    for place in [min(source.options.k[0], size) - 1, *places]:
        if place < end:
            continue
        # From the top, or else from the first document that this one ties with, to the last such.
        start, end = end and falls.rindex(1, 0, place) + 1, falls.index(1, place) + 1
        if start and end == start + 1:
            ranks[found[keys[place]]] = end
        else:
            docs = ids_of(keys[start:end]).decode("utf-8", "surrogatepass").split("\n")
            ranks.update(zip(untied(docs, falls[start:end]), count(start + 1)))
    return ranks, size, 0 in falls[: max(source.options.k)]


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=8)
def _padder(width: int, rows: int) -> struct.Struct:
    """Packs that many byte strings into a table, each cut or padded to the width."""
    return struct.Struct(f"{width}s" * rows)


# ---- Scores with any number of decimals --------------------------------------------------------

_DIGITS = b"0123456789"
_WHOLE_PART = re.compile(rb"(?P<sign>-?)\d{1,6}\.")


def _keyed_by_cells(body: str, joint: str, space: bytes) -> _Keyed | None:
    """Read "document rank score" rows between joints, without turning each score into a number."""
    rows = _utf8(body).rsplit(_utf8(joint))  # in a long text, split prepares a costlier search for every row
    marked = (b"\f" + space).join(rows) + b"\f"  # shows where the rows end, and float takes it for a space
    cells = marked.split(space)
    if len(cells) != 3 * len(rows) or b"\n" in marked:
        return None
    scores = cells[2::3]
    if not (counts_up(b" ".join(cells[1::3]).decode("latin-1"), len(rows)) and _never_rise(scores)):
        return None
    return cells[::3], _utf8, b"\n".join, partial(_falls_near, scores)


def _never_rise(scores: list[bytes]) -> bool:
    """Whether the scores are marked decimals like 10.5, 9.75, -0.125, and in such an order.

    Among those with the same sign and the point in the same place, text order is number order.
    """
    heads, start = _padder(8, len(scores)).pack(*scores), 0
    while start < len(scores):
        whole = _WHOLE_PART.match(scores[start])
        if not whole:
            return False
        points, firsts = heads[8 * start + whole.end() - 1 :: 8], heads[8 * start :: 8]
        size = len(points) - max(len(points.lstrip(b".")), len(firsts.lstrip(whole["sign"] or _DIGITS)))
        alike = scores[start : start + size]
        if b"".join(alike).translate(None, _DIGITS) != (whole["sign"] + b".\f") * size:
            return False
        if sorted(alike, reverse=not whole["sign"]) != alike or (start and float(alike[0]) > float(scores[start - 1])):
            return False
        start += size
    return True


def _falls_near(scores: list[bytes], depth: int, places: Iterable[int]) -> bytes:
    """falls_of for scores that never rise, with the ties marked only down to `depth` and around the places."""
    falls = bytearray(falls_of(list(map(float, scores[:depth]))).ljust(len(scores), b"\1"))
    end = 0
    for place in sorted([min(depth, len(scores)) - 1, *places]):
        if place >= end:
            start, end, score = place, place + 1, float(scores[place])
            while start and float(scores[start - 1]) == score:
                start -= 1
            while end < len(scores) and float(scores[end]) == score:
                end += 1
            falls[start : end - 1] = bytes(end - 1 - start)
    return bytes(falls)


# ---- Scores with a fixed number of decimals ----------------------------------------------------
#
# Here ranks and scores need no objects at all. Each row is reversed, which puts its cells of known
# width first, and padded:
#
#     q1 Q0 d307 9 10.25 tag          52.01 9 703d....
#     q1 Q0 d8 10 9.75 tag     ->     57.9 01 8d......
#
# One slice of that table takes a character from every row, to be checked for all rows at once.

_MAX_ROW = 400  # bytes; one very long id must not widen every row
_RANK_ROOM = 6  # the digits of the deepest rank within DEEP, and a space
_SCORE_SPREAD = 3  # how many digits more than another a score may have
# Down to the units digit. With _SCORE_SPREAD that makes 15 digits, so different scores are different doubles.
_DECIMALS = re.compile(rb"(\d{1,11}\.)?\d")


def _keyed_by_table(body: str, joint: str, space: bytes) -> _Keyed | None:
    """Read "document rank score" rows between joints. A key is an id that is reversed and padded."""
    data = bytearray(body, "utf-8", "surrogatepass")
    data.reverse()  # twice as quick as a slice
    padded = _table(bytes(data).rsplit(_utf8(joint)[::-1]))
    scored = padded and _cut_scores(*padded, space)
    if not (padded and scored):
        return None
    (_, width), (table, falls, cut) = padded, scored
    room = width - cut - _RANK_ROOM
    keys = _documents(table, width, room, space) if room > 0 else None
    if not keys:
        return None
    return (
        keys,
        lambda doc: _utf8(doc)[::-1].ljust(room, b"\0"),
        lambda some: b"\n".join(some[::-1]).translate(None, b"\0")[::-1],
        lambda *_: falls,
    )


def _table(rows: list[bytes]) -> tuple[bytes, int] | None:
    """The rows, last first, padded so that every id fits the room that _keyed_by_table allows; and their width."""
    rows.reverse()
    spare = _RANK_ROOM + _SCORE_SPREAD - 2  # a row has a digit of its rank and the space already
    for sample in (rows[::64], rows):  # measure every row only if the sample's width is too small
        width = max(map(len, sample)) + spare + 1
        if width <= _MAX_ROW:
            table = _padder(width, len(rows)).pack(*rows)
            if table[width - spare :: width] == bytes(len(rows)):
                return table, width
    return None


def _cut_scores(table: bytes, width: int, space: bytes) -> tuple[bytearray, bytes, int] | None:
    """Shift scores like 10.25, 10.00, 9.75 off the rows. Gives the new table, the falls and the longest shift.

    Each row then ends with the score of the next, in the place of some of its padding.
    """
    rows = size = len(table) // width
    units = _DECIMALS.match(table)
    if not units:
        return None
    cut = units.end()
    columns = [table[at::width] for at in range(cut)]
    if cut > 1 and columns.pop(-2) != b"." * size:
        return None
    pieces: list[bytes | memoryview] = []
    while rows and cut <= units.end() + _SCORE_SPREAD:  # a further digit, which only the first rows have
        column = table[cut : rows * width : width].rstrip(space)
        cut += 1
        if len(column) < rows:
            pieces[:0] = memoryview(table)[len(column) * width + cut : rows * width], bytes(cut)
        if rows := len(column):
            columns.append(column.ljust(size, b"0"))
    falls = not rows and b"".join(columns).isdigit() and _column_falls(reversed(columns), size)
    return (bytearray().join(pieces), falls, cut) if falls else None


@lru_cache(maxsize=8)
def _top_bits(size: int) -> int:
    return int.from_bytes(b"\x80" * size, "little")


def _column_falls(columns: Iterable[bytes], size: int) -> bytes | None:
    """falls_of for numerals given as columns of digits, the most significant first; or None if they rise.

    A column is one large integer with a byte for each row. Each byte of `drop` is 128 plus the digit
    minus the next row's, so none borrows from a neighbour, and its top bit tells which is larger.
    """
    tied = top_bits = _top_bits(size)
    twice = top_bits << 1
    for column in columns:
        digits = int.from_bytes(column, "little")
        drop = top_bits + digits - (digits >> 8)
        if tied & drop != tied:
            return None
        tied &= twice - drop
    return ((tied ^ top_bits) >> 7).to_bytes(size, "little")


class _RankPlan(NamedTuple):
    """How to read a table whose rows start with ranks that count up. Most lists of a run share one."""

    columns: Callable[[bytearray], tuple[bytearray, ...]]
    expected: tuple[bytes, ...]
    gaps: list[tuple[slice, bytes]]  # the spaces after the scores and the ranks, with padding to overwrite them
    documents: struct.Struct


@lru_cache(maxsize=8)
def _rank_plan(size: int, width: int, room: int, first: int, space: bytes) -> _RankPlan:
    columns, expected, gaps = [], [], [(slice(width - 1, None, width), bytes(size))]
    layout, start, digits = "", 0, 0
    while start < size:  # the ranks with one digit, then two, and so on
        digits += 1
        end = min(size, 10**digits - first)
        ranks = _numerals(start + first, 10**digits)[: digits * (end - start)]
        columns += [slice(start * width + at, end * width, width) for at in range(digits + 1)]
        expected += [*(ranks[at::digits] for at in reversed(range(digits))), space * (end - start)]
        gaps.append((columns[-1], bytes(end - start)))
        layout += f"{digits + 1}x{room}s{width - room - digits - 1}x" * (end - start)
        start = end
    return _RankPlan(itemgetter(*columns), tuple(expected), gaps, struct.Struct(layout))


@cache
def _numerals(start: int, end: int) -> bytes:
    return "".join(map(str, range(start, end))).encode()


def _documents(table: bytearray, width: int, room: int, space: bytes) -> tuple[bytes, ...] | None:
    """Each row's id in `room` bytes, if the row has just that after a rank that counts from 0 or 1."""
    plan = _rank_plan(len(table) // width, width, room, int(table[:1] != b"0"), space)
    if plan.columns(table) != plan.expected:
        return None
    for gap, padding in plan.gaps:
        table[gap] = padding
    return None if space in table or b"\n" in table else plan.documents.unpack(table)
