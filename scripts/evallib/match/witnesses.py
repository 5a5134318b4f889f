"""What --docs says of the passages that some result holds only a part of.

The documents stream past once. Each passage has a few anchors, and only a document with one of them is looked at.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..read.text import Passage, normalise
from .claims import Claim, Quote, Witnesses, adjoins, claims_on, in_copy, in_document, quote_of
from .corpus import Block
from .cover import WITNESSES
from .headings import Openings
from .listings import Listings
from .quotes import Finder, anchor_length

# These are in bytes of UTF-8.
_SHORTEST_ANCHOR = 15
_STRIDE = 64  # between two anchors of a passage
_AROUND = 256  # read on either side of a passage in a document
_LONGEST_CHUNK = 2**15

_HITS = 100  # of one anchor. Such a stock phrase shows nothing new after that, and the passage has other anchors


class Testimony(NamedTuple):
    """What the documents say of one run."""

    witnesses: Mapping[Passage, Witnesses] = {}
    openings: Sequence[Openings] = ()  # theirs, if they are its chunks


class Inquiry:
    """Shown every block of the documents, it collects their claims on the passages."""

    def __init__(self, passages: Collection[Passage], runs: Collection[Listings]) -> None:
        self._quotes: dict[Passage, Quote] = {passage: quote_of(passage.text) for passage in passages}
        self._forms = {passage: quote.text.encode(errors="replace") for passage, quote in self._quotes.items()}
        self._anchors: dict[bytes, list[tuple[Passage, int]]] = defaultdict(list)  # with where it starts in each
        for passage, form in self._forms.items():
            length = anchor_length(max(len(form) // 2, _SHORTEST_ANCHOR))
            last = len(form) - length
            for start in [*range(0, last, _STRIDE), last] if last >= 0 else ():
                self._anchors[form[start : start + length]].append((passage, start))
        self._finder = Finder(self._anchors)
        self._hits: Counter[bytes] = Counter()
        self._as_chunks: dict[Passage, list[Claim]] = defaultdict(list)
        self._holders: dict[Passage, list[Claim]] = defaultdict(list)
        self._copies: dict[Passage, list[Claim]] = defaultdict(list)
        self._openings = Openings()
        self._unseen = {checksum for run in runs for checksum in run.sample}
        self._files = {source for run in runs for source in run.sources}
        self._shared_files: set[str] = set()

    def visit(self, block: Block) -> None:
        self._unseen.difference_update(hash(document.text) for document in block.documents)
        self._shared_files |= self._files.intersection(map(block.file, range(len(block.ids))))
        self._openings.add(document.text for document in block.documents)
        asked: set[tuple[int, Passage]] = set()
        held: set[tuple[int, Passage]] = set()
        for at, length, passage, offset in self._found(block):
            index, start = block.index_at(at), at - offset
            is_whole = start >= 0 and block.data.startswith(self._forms[passage], start)
            if not is_whole and len(self._copies[passage]) < WITNESSES:
                self._copies[passage] += self._as_copy(block, passage, at, offset, offset + length)
            if passage.source and block.documents[index].source and passage.source not in block.names(index):
                continue
            if is_whole and (start, passage) not in held and len(self._holders[passage]) < WITNESSES:
                held.add((start, passage))
                self._holders[passage].append(self._as_holder(block, index, passage, start))
            room = 2 * WITNESSES if is_whole else WITNESSES  # a stock phrase must not crowd out the passage itself
            if (index, passage) not in asked and len(self._as_chunks[passage]) < room:
                asked.add((index, passage))
                self._as_chunks[passage] += self._as_chunk(block, index, passage)

    def _found(self, block: Block) -> Iterator[tuple[int, int, Passage, int]]:
        """Yield where the block has an anchor, its length, its passage, and where it starts in that."""
        for at, anchor in self._finder.found(block):
            for passage, offset in self._anchors[anchor]:
                yield at, len(anchor), passage, offset
            self._hits[anchor] += 1
            if self._hits[anchor] == _HITS:
                self._finder.wanted.remove(anchor)

    def _as_holder(self, block: Block, index: int, passage: Passage, at: int) -> Claim:
        before, after = _around(block, at, at + len(self._forms[passage]), _AROUND)
        doc = block.ids[index]
        is_file = doc == block.documents[index].source or doc in self._files
        claim = in_document(self._quotes[passage], _decoded(before), _decoded(after), is_file)
        return claim._replace(source=block.file(index))

    def _as_copy(self, block: Block, passage: Passage, at: int, start: int, end: int) -> Iterator[Claim]:
        """A document that breaks off in the passage is no copy: it may be a part of the passage's own."""
        form = self._forms[passage]
        before, after = _around(block, at, at + end - start, max(len(form), _AROUND))
        if not start and _part_ways(after, form[end:]):
            yield in_copy(_decoded(before), None)
        if end == len(form) and _part_ways(before[::-1], form[:start][::-1]):
            yield in_copy(None, _decoded(after))

    def _as_chunk(self, block: Block, index: int, passage: Passage) -> list[Claim]:
        if block.starts[index + 1] - block.starts[index] > _LONGEST_CHUNK:
            return []
        _, text, source, *_ = block.documents[index]
        quote = self._quotes[passage]
        neighbours = [block.documents[at].text if 0 <= at < len(block.ids) else "" for at in (index - 1, index + 1)]
        return [
            claim._replace(adjoins=adjoins(quote, claim.part, *neighbours))
            for claim in claims_on(quote, normalise(text), text, source)
        ]

    def testimony(self, run: Listings) -> Testimony:
        """If most of a run's texts are among the documents, those are its chunks, and show how it was split."""
        are_chunks = 2 * len(run.sample & self._unseen) < len(run.sample)
        same_names = not self._shared_files.isdisjoint(run.sources)

        def named(claims: list[Claim]) -> list[Claim]:
            return claims if same_names else [claim._replace(source="") for claim in claims]

        witnesses = {
            passage: Witnesses(chunks=named(self._as_chunks[passage]))
            if are_chunks and self._as_chunks[passage]
            else Witnesses(documents=named(self._holders[passage]), copies=self._copies[passage])
            for passage in self._quotes
        }
        return Testimony(witnesses, [self._openings] if are_chunks else [])


def _around(block: Block, start: int, end: int, reach: int) -> tuple[bytes, bytes]:
    """What a document has on either side of those bytes of the block."""
    index = block.index_at(start)
    first, stop = block.starts[index], block.starts[index + 1] - 1
    return block.data[max(first, start - reach) : start], block.data[end : min(stop, end + reach)]


def _part_ways(one: bytes, other: bytes) -> bool:
    return not (one.startswith(other) or other.startswith(one))


def _decoded(data: bytes) -> str:
    return data.decode(errors="ignore")  # the far end may be half a character
