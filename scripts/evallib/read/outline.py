"""The quick reader for deep TREC runs.

With a thousand results a query, most of the time goes into making an object of every cell, though
only the top and the labelled documents count. So a deep list is checked in bulk, as bytes, and
only its outline is kept. Nothing here reports a problem: a list with any doubt, or whose scores
rise anywhere, is read as rows like the rest.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import compress, count

from .rows import counts_up, falls_of, untied
from .source import Input, labelled

DEEP = range(7_000, 250_000)  # characters in one query's lines; outside this, an outline saves nothing
_FIRST_CELL = re.compile(r"\S{0,200}\s?")
_DIGITS = b"0123456789"
_WHOLE_PART = re.compile(rb"(?P<sign>-?)\d{1,6}\.")
_HEAD = 8  # bytes of a score that hold its sign, its whole part and its point

_Found = tuple[dict[str, int], int, bool]  # the ranks that matter, the length, and whether ties reach a cutoff


def _list_end(text: str, start: int, usual: int) -> int:
    """Where the lines of the query at `start` end. Lists are much alike, so it looks first at the usual length."""
    query = _FIRST_CELL.match(text, start)
    assert query  # the pattern matches the empty string
    end = start
    reach = usual + 500
    while text.startswith(query[0], end):
        last_line = text.rfind("\n" + query[0], end, end + reach) + 1 or end
        end = text.index("\n", last_line) + 1
        reach *= 2
    return end


def recut(blocks: Iterable[str]) -> Iterator[str]:
    """The same lines, cut so that those of a deep list stand together and alone."""
    held = ""  # a list that may go on in the next block
    usual = 0
    for block in blocks:
        text = held + block
        held = ""
        start = 0
        while start < len(text):
            end = _list_end(text, start, usual)
            if end == len(text) and end - start < DEEP.stop:
                held = text[start:]
                break
            usual = end - start
            if usual not in DEEP:
                end = len(text)
            yield text[start:end]
            start = end
    if held:
        yield held


def read(source: Input, cells: list[str], space: str, text: str) -> _Found | None:
    """The outline of one query's lines, of which the first has these cells; None unless they are wholly regular."""
    # Every line must repeat the first one's text before the document and after the score.
    opening = f"{cells[0]}{space}{cells[1]}{space}"
    ending = f"{space}{space.join(cells[5:])}\n"
    last_line = text.rfind("\n", 0, -1) + 1
    if not (text.endswith(ending) and text.startswith(opening, last_line)):
        return None
    columns = _columns(text[len(opening) : -len(ending)], ending + opening, space.encode())
    return columns and _outline(source, cells[0], *columns)


def _places(keys: list[bytes], wanted: Collection[bytes]) -> list[int]:
    if len(wanted) < 4:  # a few searches cost less than one pass
        return sorted(map(keys.index, wanted))
    return list(compress(count(), map(wanted.__contains__, keys)))


def _outline(source: Input, query: str, keys: list[bytes], scores: list[bytes]) -> _Found | None:
    options = source.options
    size = len(keys)
    known = set(keys)
    if len(known) < size or b"" in known:
        return None
    judged = {_utf8(doc): doc for doc in labelled(source, query) or () if "\0" not in doc}
    found = {key: doc for key, doc in judged.items() if key in known}
    places = _places(keys, found)
    falls = _falls_near(scores, max(options.k), places) if options.order == "score" else b"\1" * size
    ranks: dict[str, int] = {}
    end = 0
    for place in [min(options.k[0], size) - 1, *places]:
        if place < end:
            continue
        # From the top, or else from the first document that this one ties with, to the last such.
        start = falls.rindex(1, 0, place) + 1 if end else 0
        end = falls.index(1, place) + 1
        if start and end == start + 1:
            ranks[found[keys[place]]] = end
        else:
            docs = b"\n".join(keys[start:end]).decode("utf-8", "surrogatepass").split("\n")
            ranks.update(zip(untied(docs, falls[start:end]), count(start + 1)))
    ties_reach_a_cutoff = 0 in falls[: max(options.k)]
    return ranks, size, ties_reach_a_cutoff


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=8)
def _padder(width: int, rows: int) -> struct.Struct:
    """Packs that many byte strings into a table, each cut or padded to the width."""
    return struct.Struct(f"{width}s" * rows)


def _columns(body: str, joint: str, space: bytes) -> tuple[list[bytes], list[bytes]] | None:
    """The ids and scores of "document rank score" rows between joints, without turning each score into a number."""
    rows = _utf8(body).rsplit(_utf8(joint))  # in a long text, split prepares a costlier search for every row
    marked = (b"\f" + space).join(rows) + b"\f"  # shows where the rows end, and float takes it for a space
    cells = marked.split(space)
    if len(cells) != 3 * len(rows) or b"\n" in marked:
        return None
    scores = cells[2::3]
    ranks = b" ".join(cells[1::3]).decode("latin-1")
    if not (counts_up(ranks, len(rows)) and _never_rise(scores)):
        return None
    return cells[::3], scores


def _never_rise(scores: list[bytes]) -> bool:
    """Whether the scores are marked decimals like 10.5, 9.75, -0.125, and in such an order.

    Among those with the same sign and the point in the same place, text order is number order.
    """
    heads = _padder(_HEAD, len(scores)).pack(*scores)
    start = 0
    while start < len(scores):
        whole = _WHOLE_PART.match(scores[start])
        if not whole:
            return False
        sign = whole["sign"]
        # Down two columns of the table: how many scores have their point here, and this sign?
        points = heads[_HEAD * start + whole.end() - 1 :: _HEAD]
        firsts = heads[_HEAD * start :: _HEAD]
        others = max(len(points.lstrip(b".")), len(firsts.lstrip(sign or _DIGITS)))
        size = len(points) - others
        alike = scores[start : start + size]
        if b"".join(alike).translate(None, _DIGITS) != (sign + b".\f") * size:
            return False
        if sorted(alike, reverse=not sign) != alike:
            return False
        if start and float(alike[0]) > float(scores[start - 1]):
            return False
        start += size
    return True


def _falls_near(scores: list[bytes], depth: int, places: Iterable[int]) -> bytes:
    """falls_of for scores that never rise, with the ties marked only down to `depth` and around the places."""
    falls = bytearray(falls_of(list(map(float, scores[:depth]))).ljust(len(scores), b"\1"))
    end = 0
    for place in sorted([min(depth, len(scores)) - 1, *places]):
        if place >= end:
            score = float(scores[place])
            start, end = place, place + 1
            while start and float(scores[start - 1]) == score:
                start -= 1
            while end < len(scores) and float(scores[end]) == score:
                end += 1
            falls[start : end - 1] = bytes(end - 1 - start)
    return bytes(falls)
