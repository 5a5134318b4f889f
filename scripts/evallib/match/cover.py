"""Which text of a query's passages its results cover, whatever the chunking. Text in, numbers out.

It takes two steps, since a run is streamed. `survey` reads one list's texts and keeps only their claims on the
passages. Once the whole run has shown how its chunks were made, `judged` weighs the claims and `cover` adds them up.
Lengths and offsets count normalised characters unless they are called raw.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count, groupby
from operator import attrgetter
from typing import NamedTuple

from ..read.text import Passage, normalise
from .align import Part, touching
from .claims import Claim, Splitter, Verdict, Witnesses, claims_on, quote_of, weigh

WITNESSES = 50  # for one passage. More add nothing, and every claim is held against each


class Touch(NamedTuple):
    """A result that shares words with a passage."""

    rank: int
    passage: int  # its index
    claims: Sequence[Claim]


class Survey(NamedTuple):
    """What is kept of one list's texts."""

    lengths: tuple[int, ...]  # of the passages
    touches: Sequence[Touch]  # by rank
    elsewhere: Mapping[int, tuple[int, str]]  # by passage: the first rank and source that hold it, but in another file
    returned: Sequence[int]  # as in Cover
    raw: Sequence[int]
    reach: tuple[int, ...]  # for each budget of raw characters, the normalised ones that lie within it

    def claims(self) -> list[list[Claim]]:
        """By passage, those of the first results that touch it."""
        found: list[list[Claim]] = [[] for _ in self.lengths]
        for touch in self.touches:
            if len(found[touch.passage]) < WITNESSES:
                found[touch.passage] += touch.claims
        return found


class Ruling(NamedTuple):
    """The claim that was believed of a result, or else its longest."""

    rank: int
    passage: int
    claim: Claim
    verdict: Verdict


class Cover(NamedTuple):
    """What one query's results cover. Ranks start at 1, and running totals hold rank r at index r - 1.

    text recall = covered / total, text precision = useful / returned, and
    text IoU = useful / (returned + total - covered). `useful` differs from `covered` only where
    passages overlap: one character of a result then serves several, and precision would pass 1.
    """

    total: int  # characters of the passages
    # By passage.
    found: tuple[int, ...]  # the first rank at which the results so far cover half of it, or 0
    counts: tuple[int, ...]  # its characters that the whole list covers
    lengths: tuple[int, ...]
    # Running totals by rank.
    covered: Sequence[int]  # characters of the passages
    useful: Sequence[int]  # characters of the results that covered something new
    returned: Sequence[int]  # characters of the results
    raw: Sequence[int]  # the same, as given
    # By budget: characters of the passages that so many raw characters of the list cover.
    within: tuple[int, ...]
    reach: tuple[int, ...]  # as in Survey
    # Each range of the results' texts, taken as one, that covers something new: (passage, start, end).
    pieces: tuple[tuple[int, int, int], ...]

    def __hash__(self) -> int:
        """Scores are cached by their Cover, and its arrays have no hash."""
        return hash(self.pieces)

    def top(self, k: int) -> tuple[int, int, int]:
        """The covered, useful and returned characters of the first k results."""
        last = min(k, len(self.raw)) - 1
        return (self.covered[last], self.useful[last], self.returned[last]) if last >= 0 else (0, 0, 0)


def _running(sizes: Iterable[int]) -> Sequence[int]:
    """Running totals. Each list keeps four such, and an array takes a third of the room of a tuple."""
    return array("q", list(accumulate(sizes)))


def down_to(totals: Sequence[int], k: int) -> int:
    """A running total at rank k, or at the end of a shorter list."""
    return totals[min(k, len(totals)) - 1] if totals and k else 0


def share_of(found: Cover, passage: int, limit: int) -> float:
    """The share of a passage that the list's first `limit` characters cover."""
    ranges = [(start, end) for column, start, end in found.pieces if column == passage]
    return _length(ranges, limit) / found.lengths[passage]


def depth_of(found: Cover, characters: int) -> int:
    """How many results lie wholly within that many characters."""
    return bisect_right(found.raw, characters)


def survey(
    passages: Sequence[Passage], texts: Sequence[str], sources: Sequence[str], budgets: Sequence[int] = ()
) -> Survey:
    """Read one query's ranked results. `sources` goes with `texts`; a passage without text is a ValueError."""
    chunks = list(map(normalise, texts))
    lengths = []
    touches = []
    elsewhere: dict[int, tuple[int, str]] = {}
    for index, passage in enumerate(passages):
        quote = quote_of(passage.text)
        seen = bytearray(len(quote.text))
        lengths.append(len(seen))
        for at in range(len(chunks)) if quote.literal else touching(quote.text, chunks, quote.floor):
            source = sources[at]
            claims = claims_on(quote, chunks[at], texts[at], source, seen)
            if claims and (not source or passage.source in ("", source)):
                touches.append(Touch(at + 1, index, claims))
                _mark(seen, claims[0].part)
            elif claims and claims[0].whole:
                elsewhere.setdefault(index, (at + 1, source))
    returned = _running(map(len, chunks))
    raw = _running(map(len, texts))
    reach = []
    for budget in budgets:
        fitting = bisect_right(raw, budget)
        rest = texts[fitting][: budget - down_to(raw, fitting)] if fitting < len(texts) else ""
        reach.append(down_to(returned, fitting) + len(normalise(rest)))
    return Survey(tuple(lengths), sorted(touches), elsewhere, returned, raw, tuple(reach))


def _mark(seen: bytearray, part: Part) -> None:
    seen[part.in_passage : part.end] = b"\1" * part.length


def judged(found: Survey, splitter: Splitter, witnesses: Sequence[Witnesses | None] = ()) -> Iterator[Ruling]:
    """A ruling on each touch. `witnesses` are those of --docs, and go with the passages."""
    in_list = found.claims()
    for rank, index, claims in found.touches:
        if claims[0].whole:
            yield Ruling(rank, index, claims[0], Verdict.CHECKED)
            continue
        chunks, documents, copies = (witnesses and witnesses[index]) or Witnesses()
        others = Witnesses([claim for claim in (*in_list[index], *chunks) if claim not in claims], documents, copies)
        for claim in claims:
            if (verdict := weigh(claim, others, splitter)) is not Verdict.REJECTED:
                yield Ruling(rank, index, claim, verdict)
                break
        else:
            yield Ruling(rank, index, claims[0], Verdict.REJECTED)


def cover(found: Survey, believed: Iterable[Ruling], chosen: Sequence[int]) -> Cover:
    """Add up what these rulings, in the order of their ranks, cover of the passages with the chosen indices."""
    columns = dict(zip(chosen, count()))
    lengths = [found.lengths[index] for index in chosen]
    seen = list(map(bytearray, lengths))
    found_at = [0] * len(chosen)
    counts = [0] * len(chosen)
    pieces = []
    covered = [0] * len(found.raw)
    useful = [0] * len(found.raw)
    for rank, rulings in groupby(believed, attrgetter("rank")):
        fresh = []
        offset = down_to(found.returned, rank - 1)
        for _, index, claim, _ in rulings:
            if (column := columns.get(index)) is None:
                continue
            length, in_chunk, in_passage = claim.part
            shift = offset + in_chunk - in_passage
            for start, end in _gaps(seen[column], in_passage, in_passage + length):
                pieces.append((column, start + shift, end + shift))
                fresh.append((start + shift, end + shift))
                counts[column] += end - start
                covered[rank - 1] += end - start
            _mark(seen[column], claim.part)
            if not found_at[column] and 2 * counts[column] >= lengths[column]:
                found_at[column] = rank
        useful[rank - 1] = _length(_union(fresh), found.returned[rank - 1])
    ranges = [piece[1:] for piece in pieces]
    totals = _running(covered)
    return Cover(
        total=sum(lengths),
        found=tuple(found_at),
        counts=tuple(counts),
        lengths=tuple(lengths),
        covered=totals,
        useful=totals if useful == covered else _running(useful),
        returned=found.returned,
        raw=found.raw,
        # The whole chunk is matched and then cut, so that no floor applies at the cut.
        within=tuple([_length(ranges, reach) for reach in found.reach]),
        reach=found.reach,
        pieces=tuple(pieces),
    )


def _length(ranges: Iterable[tuple[int, int]], limit: int) -> int:
    """The characters of these ranges that lie before the limit."""
    return sum([min(end, limit) - start for start, end in ranges if start < limit])


def _gaps(seen: bytearray, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The ranges between start and end that are not covered yet."""
    while (start := seen.find(0, start, end)) >= 0:
        stop = seen.find(1, start, end)
        if stop < 0:
            stop = end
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


def _raw_length(text: str, count: int) -> int:
    """The fewest raw characters that give `count` normalised ones; one more than the text has if none do.

    NFKC joins and splits characters, so they cannot be mapped one at a time.
    """
    low, high = 0, len(text) + 1
    while low < high:
        middle = (low + high) // 2
        if len(normalise(text[:middle])) < count:
            low = middle + 1
        else:
            high = middle
    return low


def raw_ranges(text: str, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The ranges of a text that these ranges of its normalised form come from, in order and apart."""
    ranges = []
    for first, stop in spans:
        start = _raw_length(text, first + 1) - 1
        # Stop short of the next character rather than after the last, which would leave its accent out.
        before_next = text[: _raw_length(text, stop + 1) - 1].rstrip()
        end = min(len(text), max(len(before_next), _raw_length(text, stop)))
        if start < end:
            ranges.append((start, end))
    return _union(ranges)
