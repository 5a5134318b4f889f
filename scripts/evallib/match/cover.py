"""Which text of a query's passages its results cover, whatever the chunking. Text in, numbers out.

A chunk covers a passage that it holds, and the part of one that it lies inside, starts in or ends in.
A heading may stand before the chunk. Lengths and offsets count normalised characters unless they are
called raw. The time is linear in the lengths of a chunk and a passage, however repetitive they are.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..read.text import Passage as Passage
from ..read.text import normalise as normalise

_FLOOR = 8  # the shortest part that counts: shorter ones match by chance, and 16 misses too much Chinese
_HEADING = 500  # raw characters: room for a path of titles, or for a few sentences of context
_LINE_BREAK = re.compile(r"[\n\r]")
_MARK = re.compile(r"[:：|\]】>]| [-–—] ")  # what ends a heading on the chunk's own line
_MARKED_FLOOR = 16  # such marks are common in plain text too, so it takes more to believe them


class Cover(NamedTuple):
    """What one query's results cover. Ranks start at 1, and running totals hold rank r at index r - 1.

    text recall = covered / total, text precision = useful / returned, and
    text IoU = useful / (returned + total - covered). `useful` differs from `covered` only where
    passages overlap: one character of a result then serves several, and precision would pass 1.
    """

    # By passage.
    found: tuple[int, ...]  # the first rank at which the results so far cover half of it, or 0
    whole: tuple[int, ...]  # the first rank of a result that holds all of it, or 0
    counts: tuple[int, ...]  # its characters that the whole list covers
    lengths: tuple[int, ...]
    # For each result that covers any of a passage, even a part seen before: (rank, indices of the passages).
    touching: tuple[tuple[int, tuple[int, ...]], ...]
    # Running totals by rank.
    covered: tuple[int, ...]  # characters of the passages
    useful: tuple[int, ...]  # characters of the results that covered something new
    returned: tuple[int, ...]  # characters of the results
    raw: tuple[int, ...]  # the same, as given
    # By budget: characters of the passages that so many raw characters of the list cover.
    within: tuple[int, ...]

    @property
    def total(self) -> int:
        return sum(self.lengths)


class _Part(NamedTuple):
    """Text that a chunk and a passage share, and where it starts in each."""

    length: int
    in_chunk: int
    in_passage: int


def _extend(text: str, at: int, length: int) -> int:
    """How far text[at:] agrees with the start of the text, given that it does for `length` characters."""
    step = 1
    while text.startswith(text[length : length + step], at + length):
        length += step
        step *= 2
    while step := step // 2:
        if text.startswith(text[length : length + step], at + length):
            length += step
    return length


def _openings(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Each (offset, length) at which the text has the pattern's start, from the floor up or whole.

    This is the Z algorithm, visiting only the places where the first few characters agree. Searching
    for the whole pattern would be simpler, but `str.find` can take quadratic time for a long one.
    """
    anchor, skip = pattern[:_FLOOR], len(pattern) + 1
    if anchor not in text:
        return
    joined = f"{pattern} {text}"  # neither has a space, so no match runs across it
    lengths: dict[int, int] = {}
    left = right = at = 0  # joined[left:right] is the match that reaches furthest
    while (at := joined.find(anchor, at + 1)) > 0:
        length = lengths.get(at - left, right - at)
        if length >= right - at:
            length = _extend(joined, at, max(right - at, len(anchor)))
            left, right = at, at + length
        if at < skip:
            lengths[at] = length
        else:
            yield at - skip, length


def _endings(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """The same for the pattern's end."""
    if pattern[-_FLOOR:] in text:
        for at, length in _openings(pattern[::-1], text[::-1]):
            yield len(text) - at - length, length


def _offsets(boundary: re.Pattern[str], raw: str) -> list[int]:
    """Where a heading could end in the normalised chunk."""
    ends = [match.end() for match in boundary.finditer(raw, 0, _HEADING)]
    return list(accumulate(len(normalise(raw[start:end])) for start, end in zip([0, *ends], ends)))


def _next(offsets: Sequence[int], start: int, default: int) -> int:
    index = bisect_left(offsets, start)
    return offsets[index] if index < len(offsets) else default


def _after_heading(parts: Sequence[_Part], passage: str, chunk: str, raw: str) -> Iterator[_Part]:
    """Of parts in mid-chunk, those that can be the chunk's own start, behind a heading.

    A heading must end in a line break or a mark. Length alone is no proof: a near copy with another
    name at its start shares all the rest of a passage.
    """
    breaks = _offsets(_LINE_BREAK, raw)
    marks = [] if passage[:_FLOOR] in chunk else _offsets(_MARK, raw)  # a near copy often opens alike
    for length, at, place in parts:
        end = at + length
        # The heading's end may agree with the passage by chance, so the part begins at the next boundary.
        start = _next(breaks, at, end)
        marked = _next(marks, at, end)
        if marked < start and end - marked >= _MARKED_FLOOR and start - at >= _FLOOR:
            start = marked
        if end - start >= _FLOOR:
            yield _Part(end - start, start, place + start - at)


def _parts(passage: str, chunk: str, raw: str) -> list[_Part]:
    """Each way in which the chunk can lie against the passage."""
    parts = []
    for at, length in _openings(passage, chunk):
        if length == len(passage):  # holds it
            return [_Part(length, at, 0)]
        if at + length == len(chunk):  # ends in it
            parts.append(_Part(length, at, 0))
    if min(len(passage), len(chunk)) < _FLOOR:
        return parts
    starts_in = [_Part(length, at, len(passage) - length) for at, length in _endings(passage, chunk)]
    inside = [_Part(length, len(chunk) - length, place) for place, length in _endings(chunk, passage)]
    shared = starts_in + inside[::-1]
    parts += [part for part in shared if not part.in_chunk]
    if later := [part for part in shared if part.in_chunk and part.in_passage]:
        parts += _after_heading(later, passage, chunk, raw)
    return parts


def _best(parts: Sequence[_Part], seen: bytearray) -> _Part:
    """A chunk comes from one place: take the longest part and, of equals, one that is not covered yet."""

    def merit(part: _Part) -> tuple[int, int]:
        length, _, start = part
        # Three probes, since counting at every place would be quadratic.
        return length, -(seen[start] + seen[start + length // 2] + seen[start + length - 1])

    return max(parts, key=merit)


def _gaps(seen: bytearray, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The ranges between start and end that are not covered yet."""
    while (start := seen.find(0, start, end)) >= 0:
        stop = seen.find(1, start, end)
        stop = end if stop < 0 else stop
        yield start, stop
        start = stop


def _union(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            start, before = merged.pop()
            end = max(end, before)
        merged.append((start, end))
    return merged


def _normalised(passages: Sequence[Passage]) -> list[Passage]:
    ready = [Passage(normalise(text), source) for text, source in passages]
    if not all(text for text, _ in ready):
        raise ValueError("a passage has no text")
    return ready


def _candidates(passages: Sequence[Passage], chunk: str, raw: str, source: str) -> Iterator[tuple[int, list[_Part]]]:
    """The index of each normalised passage that the chunk touches, and the parts that it may cover."""
    for index, (text, origin) in enumerate(passages):
        if origin and source and origin != source:
            continue
        # Every match has one of these three ends. Most pairs have none, and stop here.
        near = text[:_FLOOR] in chunk or text[-_FLOOR:] in chunk or chunk[-_FLOOR:] in text
        if near and (parts := _parts(text, chunk, raw)):
            yield index, parts


def cover(
    passages: Sequence[Passage], texts: Sequence[str], sources: Sequence[str], budgets: Sequence[int] = ()
) -> Cover:
    """Match one query's ranked results. `sources` goes with `texts`; a passage without text is a ValueError."""
    passages = _normalised(passages)
    chunks = list(map(normalise, texts))
    raw = tuple(accumulate(map(len, texts)))
    seen = [bytearray(len(text)) for text, _ in passages]
    found, whole, counts = ([0] * len(passages) for _ in range(3))
    covered, useful, within = [0] * len(texts), [0] * len(texts), [0] * len(budgets)
    touching = []
    for row, (chunk, text) in enumerate(zip(chunks, texts)):
        touched, fresh = [], []  # fresh: the ranges of the chunk that cover something new
        for index, parts in _candidates(passages, chunk, text, sources[row]):
            marks = seen[index]
            length, at, place = _best(parts, marks)
            for start, end in _gaps(marks, place, place + length):
                fresh.append((start - place + at, end - place + at))
                counts[index] += end - start
            marks[place : place + length] = b"\1" * length
            if not found[index] and 2 * counts[index] >= len(marks):
                found[index] = row + 1
            if not whole[index] and length == len(marks):
                whole[index] = row + 1
            touched.append(index)
        if not touched:
            continue
        touching.append((row + 1, tuple(touched)))
        covered[row] = sum(end - start for start, end in fresh)
        useful[row] = sum(end - start for start, end in _union(fresh))
        for column, budget in enumerate(budgets):
            # The whole chunk is matched and then cut, so that the floor does not apply at the cut.
            room = budget - (raw[row] - len(text))
            if room > 0:
                cut = len(chunk) if room >= len(text) else len(normalise(text[:room]))
                within[column] += sum(min(end, cut) - start for start, end in fresh if start < cut)
    return Cover(
        found=tuple(found),
        whole=tuple(whole),
        counts=tuple(counts),
        lengths=tuple(map(len, seen)),
        touching=tuple(touching),
        covered=tuple(accumulate(covered)),
        useful=tuple(accumulate(useful)),
        returned=tuple(accumulate(map(len, chunks))),
        raw=raw,
        within=tuple(within),
    )


def _raw_length(text: str, count: int) -> int:
    """The fewest raw characters that give `count` normalised ones; one more than the text has if none do.

    NFKC joins and splits characters, so they cannot be mapped one at a time.
    """
    low, high = 0, len(text) + 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if len(normalise(text[:middle])) < count else (low, middle)
    return low


def highlights(passages: Sequence[Passage], text: str, source: str = "") -> list[tuple[int, int]]:
    """The raw (start, end) ranges of one chunk that cover any passage, in order and apart."""
    ranges = []
    for _, parts in _candidates(_normalised(passages), normalise(text), text, source):
        length, at, _ = max(parts, key=lambda part: part.length)
        # Stop short of the next character rather than after the last, which would leave its accent out.
        before_next = text[: _raw_length(text, at + length + 1) - 1].rstrip()
        ranges.append((_raw_length(text, at + 1) - 1, max(len(before_next), _raw_length(text, at + length))))
    return _union(ranges)
