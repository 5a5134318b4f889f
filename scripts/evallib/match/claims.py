"""Whether a chunk that shares words with a passage was really cut from it.

A chunk that holds a whole passage needs no proof. One that starts with a passage's last words may be its other half,
or may only share a stock phrase, a table row or a line of code. So each such claim is weighed against its witnesses:
the other results, and the documents, that touch the same passage.
"""

from __future__ import annotations

import enum
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..read.text import MARKS, normalise, with_marks
from . import headings
from .align import Part, align, floor_of, size

# These are in bytes of UTF-8.
_TELLING = 16  # a shorter part needs a witness: chunks end in "Moreover, the" by chance
_TELLING_WIDE = 12  # the same for Chinese, where that is four characters
_AGREEING = 8  # so much equal text beside a passage shows that two chunks are from one place

_CONTEXT = 16  # letters and digits kept on either side of a passage
_REACH = 4 * _CONTEXT  # characters in which they are looked for
_NO_LETTER = re.compile(r"\W+")  # left out there, since a loader may drop Markdown's marks from a document
_EDGE = "|"  # stands there for the start or the end of a whole document
_RARE = 1 / 10  # overlaps for each clean cut, up to which a splitter is taken to make none
_SEAM = 2  # characters that a splitter may drop between two chunks


class Quote(NamedTuple):
    """A passage, ready to be looked for."""

    raw: str
    text: str  # normalised
    floor: int
    literal: str  # for a keyword such as A* or __init__, the form with its marks, which must match too


def quote_of(raw: str) -> Quote:
    text = normalise(raw)
    if size(text) >= _TELLING:
        return Quote(raw, text, floor_of(text), "")
    marked = with_marks(raw)
    for wrapper in ("**", "`"):
        if text and marked.startswith(wrapper) and marked.endswith(wrapper):
            marked = marked.removeprefix(wrapper).removesuffix(wrapper)
    is_keyword = any(mark in marked for mark in MARKS)
    text = text or marked or raw.strip()
    if not text:
        raise ValueError("a passage has no text")
    return Quote(raw, text, floor_of(text), marked if is_keyword else "")


class Claim(NamedTuple):
    """A way in which a chunk could cover some of a passage."""

    part: Part
    whole: bool
    telling: bool  # whether it is long enough to count without a witness
    before: str | None = None  # the chunk's text before the passage, nearest first, if the part begins the passage
    after: str | None = None  # its text after the passage, if the part ends it
    suspect: bool = False  # it looks like another sentence, row or section with the same end
    source: str = ""  # the chunk's file, if that is known by the name that the run has for it
    heading: frozenset[str] = frozenset()  # the forms of heading that it takes the chunk to have
    adjoins: bool = False  # a neighbour of the chunk in --docs has the words that it lacks


class Verdict(enum.Enum):
    CHECKED = enum.auto()
    UNCHECKED = enum.auto()  # it counts, though nothing bears it out
    REJECTED = enum.auto()


class Splitter(NamedTuple):
    """What a run shows of how its chunks were made."""

    headings: frozenset[str] = frozenset()
    overlaps: bool = False


class Witnesses(NamedTuple):
    """The claims on one passage, but for the one that is weighed."""

    chunks: Sequence[Claim] = ()  # from the same splitter
    documents: Sequence[Claim] = ()  # which hold the passage
    copies: Sequence[Claim] = ()  # other places in those, which have only its start or its end


# ---- Making claims ----


def claims_on(quote: Quote, chunk: str, raw: str, source: str, seen: bytearray | None = None) -> list[Claim]:
    """The ways in which a normalised chunk could cover a passage, longest first.

    `seen` marks what earlier results claim, so that a chunk that fits at several places takes a new one.
    """
    if quote.literal:
        before, found, _ = with_marks(raw).partition(quote.literal)
        return [Claim(Part(len(quote.text), len(normalise(before)), 0), True, True, source=source)] if found else []
    parts, later = align(quote.text, chunk, quote.floor)
    # A heading bears only on a part behind it, and on the text before a passage's start.
    ends = headings.ends(raw) if later or any(part.in_chunk for part in parts) else {}
    claims = []
    shortest = quote.floor
    if parts:
        part = _best(parts, seen)
        suspect = not part.in_chunk and _opens_a_sentence(quote, raw, part)
        claims.append(_claim(quote, chunk, source, part, ends, suspect))
        shortest = max(shortest, part.length + 1)
    for end, heading in ends.items():
        if behind := [part for part in later if part.in_chunk <= end <= part.in_chunk + part.length - shortest]:
            part = _best(behind, seen, end)
            alike = chunk[part.in_chunk : end]
            body = Part(part.length - len(alike), end, part.in_passage + len(alike))
            suspect = heading.is_like(alike) or _opens_a_sentence(quote, raw[heading.stop :], body)
            forms = heading.forms | {headings.MARKED} if _is_mid_sentence(quote, body.in_passage) else heading.forms
            claims.append(_claim(quote, chunk, source, body, ends, suspect)._replace(heading=forms))
    return sorted(claims, key=lambda claim: -claim.part.length)


def _best(parts: Sequence[Part], seen: bytearray | None, body: int | None = None) -> Part:
    """A chunk comes from one place: take the longest part and, of equals, one that is not covered yet."""

    def merit(part: Part) -> tuple[int, int]:
        length = part.length if body is None else part.in_chunk + part.length - body
        # Three probes, since counting at every place would be quadratic.
        probes = (part.end - length, part.end - 1 - length // 2, part.end - 1)
        return length, -sum(seen[at] for at in probes) if seen else 0

    return max(parts, key=merit) if len(parts) > 1 else parts[0]


def _claim(quote: Quote, chunk: str, source: str, part: Part, heading_ends: Iterable[int], suspect: bool) -> Claim:
    length, start, in_passage = part
    end = start + length
    before = after = None
    if in_passage == 0:
        # What may be a heading says nothing of the place.
        first = max(0, start - _REACH, *[at for at in heading_ends if at <= start])
        before = _context(chunk[first:start][::-1])
    if in_passage + length == len(quote.text):
        after = _context(chunk[end : end + _REACH])
    whole = length == len(quote.text)
    return Claim(part, whole, whole or _is_telling(chunk[start:end]), before, after, suspect, source)


def _is_telling(shared: str) -> bool:
    opening = shared[:_TELLING]
    return size(opening) >= (_TELLING_WIDE if size(opening) >= 2 * len(opening) else _TELLING)


def _context(text: str) -> str:
    return _NO_LETTER.sub("", text)[:_CONTEXT]


def in_document(quote: Quote, before: str, after: str, is_whole: bool) -> Claim:
    """The claim of a document that has the passage between these normalised texts. A whole one ends where they do."""
    sides = [
        _context(side[:_REACH]) + (_EDGE if is_whole and len(side) <= _CONTEXT else "")
        for side in (before[::-1], after)
    ]
    return Claim(Part(len(quote.text), len(before), 0), whole=True, telling=True, before=sides[0], after=sides[1])


def in_copy(before: str | None, after: str | None) -> Claim:
    """The claim of a document that has only a passage's start, after one text, or only its end, before the other."""
    before = None if before is None else _context(before[::-1][:_REACH])
    after = None if after is None else _context(after[:_REACH])
    return Claim(Part(0, 0, 0), whole=False, telling=False, before=before, after=after)


def adjoins(quote: Quote, part: Part, previous: str, following: str) -> bool:
    """Whether the raw chunk before or after one with this part goes on with the passage, however few words are left."""
    text, floor = quote.text, quote.floor
    if lacking := text[: part.in_passage][-floor:]:
        chunk = normalise(previous)
        if chunk.endswith(lacking) or lacking + text[part.in_passage :][:floor] in chunk:
            return True
    if lacking := text[part.end :][:floor]:
        chunk = normalise(following)
        starts = (0, *headings.ends(following))
        return any(chunk.startswith(lacking, at) for at in starts) or text[: part.end][-floor:] + lacking in chunk
    return False


def _opens_a_sentence(quote: Quote, raw: str, part: Part) -> bool:
    """Whether a text that starts with the part has a capital where the passage goes on in mid-sentence."""
    words = "".join(raw[: headings.ROOM].split(maxsplit=_CONTEXT))[: min(part.length, _CONTEXT)]
    if not (words and part.in_passage):
        return False
    lowered = words[0].lower() + words[1:]
    if lowered == words:
        return False
    passage = "".join(quote.raw.split())
    return passage != passage.lower() and words not in passage and lowered in passage


def _is_mid_sentence(quote: Quote, at: int) -> bool:
    previous = quote.text[at - 1]
    line_starts = accumulate(len(normalise(line)) for line in quote.raw.splitlines())
    return (previous.isalnum() or previous in ",、") and at not in line_starts


# ---- Weighing them ----


def _sides(claim: Claim, witness: Claim) -> Iterator[tuple[str, str]]:
    """The texts that both have on the same side of the passage."""
    for ours, theirs in ((claim.before, witness.before), (claim.after, witness.after)):
        if ours is not None and theirs is not None:
            yield ours, theirs


def _agrees(claim: Claim, witness: Claim) -> bool:
    return any(size(os.path.commonprefix(side)) >= _AGREEING for side in _sides(claim, witness))


def _differs(claim: Claim, witness: Claim) -> bool:
    if claim.source and witness.source and claim.source != witness.source:
        return True
    return any(not ours.startswith(theirs[: len(ours)]) for ours, theirs in _sides(claim, witness))


def _shared(first: Claim, second: Claim) -> int | None:
    """If the second chunk takes up the passage where the first breaks off, the characters that both have."""
    if first.whole or second.whole or first.part.in_passage >= second.part.in_passage:
        return None
    shared = first.part.end - second.part.in_passage
    return max(shared, 0) if -_SEAM <= shared < second.part.length else None


def _follows(claim: Claim, witnesses: Sequence[Claim]) -> list[int]:
    """For each chunk that leads into this one and is beyond chance, the characters that both have."""
    return [shared for each in witnesses if each.telling and (shared := _shared(each, claim)) is not None]


def _seams(claim: Claim, witnesses: Sequence[Claim]) -> list[int]:
    """The same for the chunks that lead into it or on from it, if either of the two is beyond chance."""
    telling = [each for each in witnesses if claim.telling or each.telling]
    return [shared for each in telling for shared in (_shared(each, claim), _shared(claim, each)) if shared is not None]


def _has_instead(witness: Claim, claim: Claim) -> bool:
    """Whether a chunk that is surely from the passage has all of this claim's part, and more."""
    ours, theirs = claim.part, witness.part
    is_around = theirs.in_passage <= ours.in_passage and ours.end <= theirs.end and ours.length < theirs.length
    return is_around and (witness.whole or witness.adjoins)


def _has_form(claim: Claim, splitter: Splitter) -> bool:
    """Whether it looks like a chunk of this splitter's."""
    return not claim.suspect and (not claim.heading or not claim.heading.isdisjoint(splitter.headings))


def weigh(claim: Claim, witnesses: Witnesses, splitter: Splitter) -> Verdict:
    """The verdict on a claim to a part of a passage."""
    chunks, documents, copies = witnesses
    if documents and claim.telling and not claim.suspect:
        is_here = any(_agrees(claim, document) for document in documents)
        is_elsewhere = any(_agrees(claim, copy) for copy in copies)
        if is_here != is_elsewhere:
            return Verdict.CHECKED if is_here else Verdict.REJECTED
    if not _has_form(claim, splitter) and not (claim.telling and 0 in _follows(claim, chunks)):
        return Verdict.REJECTED
    chunks = [witness for witness in chunks if _has_form(witness, splitter)]
    longer = [witness for witness in (*chunks, *documents) if witness.part.length > claim.part.length]
    if any(_agrees(claim, witness) for witness in longer):
        return Verdict.CHECKED
    seams = _seams(claim, chunks)
    if 0 in seams:
        return Verdict.CHECKED
    holders = [witness for witness in longer if witness.whole]
    rivals = holders or [witness for witness in longer if any(_sides(claim, witness))]
    if rivals and all(_differs(claim, witness) for witness in rivals):
        return Verdict.REJECTED
    if not splitter.overlaps and any(_has_instead(witness, claim) for witness in chunks):
        return Verdict.REJECTED  # No text is in two chunks.
    if splitter.overlaps and seams and not holders:
        return Verdict.CHECKED
    if not claim.telling:
        return Verdict.REJECTED
    if holders and not (claim.before or claim.after):
        return Verdict.CHECKED
    itself = (
        each for each in chunks if (each.part, each.before, each.after) == (claim.part, claim.before, claim.after)
    )
    return Verdict.CHECKED if any(each.adjoins for each in itself) else Verdict.UNCHECKED


def splitter_of(passages: Iterable[Sequence[Claim]], openings: Sequence[headings.Openings]) -> Splitter:
    """What a run shows, given the claims of its chunks on each passage, and how they open.

    Headings that never repeat, such as a sentence of context, show in chunks that take up a passage behind one.
    """
    behind: Counter[str] = Counter()
    claimed: set[str] = set()
    bare = overlapping = abutting = 0
    for claims in passages:
        for claim in claims:
            claimed |= claim.heading
            if claim.whole or claim.suspect or not claim.telling:
                continue
            seams = _follows(claim, claims)
            abutting += 0 in seams
            if not claim.heading:
                bare += bool(seams)
                overlapping += any(seams) or any(_agrees(claim, witness) for witness in claims if witness.whole)
            elif seams:
                behind.update(claim.heading)
    shown = {form for form, count in behind.items() if count > max(1, bare)}
    shown |= {form for form in claimed - shown if any(each.show(form) for each in openings)}
    # A document may repeat a sentence, so a few overlaps among many clean cuts show nothing.
    return Splitter(frozenset(shown), overlapping > _RARE * abutting)
