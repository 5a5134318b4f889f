"""The ways in which a chunk can lie against a passage. Both are normalised.

A chunk may hold the passage, end in it, start in it, or lie inside it. The time is linear in their lengths, however
repetitive they are.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

FLOOR = 8  # characters
WIDE_FLOOR = 3  # the same for a script such as Chinese, in which a character says as much as three letters


class Part(NamedTuple):
    """Text that a chunk and a passage share, and where it starts in each."""

    length: int
    in_chunk: int
    in_passage: int

    @property
    def end(self) -> int:
        """Where it ends in the passage."""
        return self.in_passage + self.length


def size(text: str) -> int:
    """Bytes of UTF-8, which measure how unlikely a match is by chance more evenly than characters do."""
    return len(text.encode(errors="replace"))


def floor_of(passage: str) -> int:
    """The length of the shortest part that is looked for."""
    return WIDE_FLOOR if size(passage) >= 2 * len(passage) else FLOOR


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


def _openings(pattern: str, text: str, floor: int) -> Iterator[tuple[int, int]]:
    """Each (offset, length) at which the text has the pattern's start, from the floor up or whole.

    This is the Z algorithm, visiting only the places where the first few characters agree. Searching
    for the whole pattern would be simpler, but `str.find` can take quadratic time for a long one.
    """
    anchor = pattern[:floor]
    if (first := text.find(anchor)) < 0:
        return
    if pattern.startswith(text[first:]) and text.find(anchor, first + 1) < 0:  # the usual case of a cut
        yield first, len(text) - first
        return
    joined = f"{pattern} {text}"  # neither has a space, so no match runs across it
    text_start = len(pattern) + 1
    lengths: dict[int, int] = {}
    left = right = 0  # joined[left:right] is the match that reaches furthest
    at = 0
    while (at := joined.find(anchor, at + 1)) > 0:
        length = lengths.get(at - left, right - at)
        if length >= right - at:
            length = _extend(joined, at, max(right - at, len(anchor)))
            left, right = at, at + length
        if at < text_start:
            lengths[at] = length
        else:
            yield at - text_start, length


def _endings(pattern: str, text: str, floor: int) -> Iterator[tuple[int, int]]:
    """The same for the pattern's end."""
    if pattern[-floor:] in text:
        for at, length in _openings(pattern[::-1], text[::-1], floor):
            yield len(text) - at - length, length


def touching(passage: str, chunks: Iterable[str], floor: int) -> list[int]:
    """The indices of the chunks that may have a part. A part ends where the passage does, or where its chunk does."""
    end = passage[-floor:]
    return [at for at, chunk in enumerate(chunks) if end in chunk or chunk[-floor:] in passage]


def align(passage: str, chunk: str, floor: int) -> tuple[list[Part], list[Part]]:
    """The parts that leave no other text of the chunk against the passage, and those that leave its opening so.

    The latter are the chunk's own start only if that opening is a heading.
    """
    if (first := chunk.find(passage[:floor])) >= 0 and chunk.startswith(passage, first):  # the usual case of holding it
        return [Part(len(passage), first, 0)], []
    parts = []
    for at, length in _openings(passage, chunk, floor):
        if length == len(passage):  # holds it
            return [Part(length, at, 0)], []
        if at + length == len(chunk):  # ends in it
            parts.append(Part(length, at, 0))
    if min(len(passage), len(chunk)) < floor:
        return parts, []
    starts_in = [Part(length, at, len(passage) - length) for at, length in _endings(passage, chunk, floor)]
    tail = chunk[-len(passage) :]
    inside = [Part(length, len(chunk) - length, at) for at, length in _endings(tail, passage, floor)]
    later = []
    for part in starts_in + inside[::-1]:
        if not part.in_chunk:
            parts.append(part)
        elif part.in_passage:
            later.append(part)
    return parts, later
