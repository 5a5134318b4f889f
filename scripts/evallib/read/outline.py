"""The quick reader for deep TREC runs.

With a thousand results a query, most of the time goes into making an object of every cell, though
only the top and the labelled documents count. So a deep list is checked in bulk, as bytes, and
only its outline is kept. Nothing here reports a problem: a list with any doubt, or whose scores
rise anywhere, is read as rows like the rest.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress, count

from .rows import counts_up, falls_of, untied
from .source import Input, labelled

DEEP = range(7_000, 250_000)  # characters in one query's lines; outside this, an outline saves nothing
_FIRST_CELL = re.compile(r"\S{0,200}\s?")


_Found = tuple[dict[str, int], int, bool]  # the ranks that matter, the length, and whether ties reach a cutoff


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


def _outline(source: Input, query: str, keys: list[bytes], scores: list[bytes]) -> _Found | None:
    size, known = len(keys), set(keys)
    if len(known) < size or b"" in known:
        return None
    found = {key: doc for doc in labelled(source, query) or () if (key := _utf8(doc)) in known and "\0" not in doc}
    places = sorted(map(keys.index, found) if len(found) < 4 else compress(count(), map(found.__contains__, keys)))
    falls = _falls_near(scores, max(source.options.k), places) if source.options.order == "score" else b"\1" * size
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
            docs = b"\n".join(keys[start:end]).decode("utf-8", "surrogatepass").split("\n")
            ranks.update(zip(untied(docs, falls[start:end]), count(start + 1)))
    return ranks, size, 0 in falls[: max(source.options.k)]


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=8)
def _padder(width: int, rows: int) -> struct.Struct:
    """Packs that many byte strings into a table, each cut or padded to the width."""
    return struct.Struct(f"{width}s" * rows)


_DIGITS = b"0123456789"
_WHOLE_PART = re.compile(rb"(?P<sign>-?)\d{1,6}\.")


def _columns(body: str, joint: str, space: bytes) -> tuple[list[bytes], list[bytes]] | None:
    """The ids and scores of "document rank score" rows between joints, without turning each score into a number."""
    rows = _utf8(body).rsplit(_utf8(joint))  # in a long text, split prepares a costlier search for every row
    marked = (b"\f" + space).join(rows) + b"\f"  # shows where the rows end, and float takes it for a space
    cells = marked.split(space)
    if len(cells) != 3 * len(rows) or b"\n" in marked:
        return None
    scores = cells[2::3]
    if not (counts_up(b" ".join(cells[1::3]).decode("latin-1"), len(rows)) and _never_rise(scores)):
        return None
    return cells[::3], scores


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
