"""What --docs says of the passages that some result holds only a part of.

The documents stream past once. Each passage has a few anchors, and only a document with one of them is looked at.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ..read.text import Passage, normalise
from .claims import Claim, Quote, adjoins, claims_on, in_document, quote_of
from .corpus import Block
from .cover import WITNESSES, Witnesses
from .quotes import file_of, names_of
from .results import Gathered

# These are in bytes of UTF-8.
_WIDTH = 8
_ANCHOR = 2 * _WIDTH - 1  # so long a stretch holds a whole piece of a Block, wherever its cuts fall
_STRIDE = 64  # between two anchors of a passage
_AROUND = 256  # read on either side of a passage in a document
_LONGEST_CHUNK = 2**15


class _Anchor(NamedTuple):
    passage: Passage
    start: int  # in the passage
    shift: int  # of the piece by which it is looked up


class _Holder(NamedTuple):
    """A document that has the whole passage."""

    doc: str
    is_file: bool  # whether it says so itself, by having its id for its source
    open: Claim  # if it is a part of something
    closed: Claim  # if it is a whole file


class Inquiry:
    """Shown every block of the documents, it collects their claims on the passages."""

    def __init__(self, passages: Collection[Passage], runs: Collection[Gathered]) -> None:
        self._quotes: dict[Passage, Quote] = {passage: quote_of(passage.text) for passage in passages}
        self._forms = {passage: quote.text.encode(errors="replace") for passage, quote in self._quotes.items()}
        self._anchors: dict[bytes, list[_Anchor]] = {}
        for passage, form in self._forms.items():
            last = len(form) - _ANCHOR
            for start in [*range(0, last, _STRIDE), last] if last >= 0 else ():
                for shift in range(_WIDTH):
                    piece = form[start + shift : start + shift + _WIDTH]
                    self._anchors.setdefault(piece, []).append(_Anchor(passage, start, shift))
        self._as_chunks: dict[Passage, list[Claim]] = {passage: [] for passage in passages}
        self._holders: dict[Passage, list[_Holder]] = {passage: [] for passage in passages}
        self._unseen = {checksum for run in runs for checksum in run.sample}
        self._files = {source for run in runs for source in run.sources}
        self._shared_files: set[str] = set()

    def visit(self, block: Block) -> None:
        self._unseen.difference_update(hash(document.text) for document in block.documents)
        self._shared_files |= self._files.intersection(file_of(block, index) for index in range(len(block.ids)))
        asked: set[tuple[int, Passage]] = set()
        for at, anchor in self._anchored(block):
            passage, form = anchor.passage, self._forms[anchor.passage]
            index = block.index_at(at)
            if passage.source and block.documents[index].source and passage.source not in names_of(block, index):
                continue
            if not anchor.start and len(self._holders[passage]) < WITNESSES and block.data.startswith(form, at):
                self._holders[passage].append(self._holder(block, index, passage, at))
            if (index, passage) not in asked and len(self._as_chunks[passage]) < WITNESSES:
                asked.add((index, passage))
                self._as_chunks[passage] += self._chunk_claims(block, index, passage)

    def _anchored(self, block: Block) -> Iterator[tuple[int, _Anchor]]:
        """Each anchor that the block has, after its place there."""
        for at, piece in block.pieces(_WIDTH, self._anchors):
            for anchor in self._anchors[piece]:
                words = self._forms[anchor.passage][anchor.start : anchor.start + _ANCHOR]
                if at >= anchor.shift and block.data.startswith(words, at - anchor.shift):
                    yield at - anchor.shift, anchor

    def _holder(self, block: Block, index: int, passage: Passage, at: int) -> _Holder:
        end = at + len(self._forms[passage])
        before = block.data[max(block.starts[index], at - _AROUND) : at].decode(errors="ignore")
        after = block.data[end : min(block.starts[index + 1] - 1, end + _AROUND)].decode(errors="ignore")
        claims = (in_document(self._quotes[passage], before, after, is_whole) for is_whole in (False, True))
        doc = block.ids[index]
        is_file = doc == block.documents[index].source
        return _Holder(doc, is_file, *(claim._replace(source=file_of(block, index)) for claim in claims))

    def _chunk_claims(self, block: Block, index: int, passage: Passage) -> list[Claim]:
        if block.starts[index + 1] - block.starts[index] > _LONGEST_CHUNK:
            return []
        _, text, source, *_ = block.documents[index]
        quote = self._quotes[passage]
        neighbours = [block.documents[at].text if 0 <= at < len(block.ids) else "" for at in (index - 1, index + 1)]
        return [
            claim._replace(source=source, adjoins=adjoins(quote, claim.part, *neighbours))
            for claim in claims_on(quote, normalise(text), text)
        ]

    def witnesses(self, run: Gathered) -> Mapping[Passage, Witnesses]:
        """If most of a run's texts are among the documents, those are its chunks, and show how it was split."""
        are_chunks = 2 * len(run.sample & self._unseen) < len(run.sample)
        same_names = not self._shared_files.isdisjoint(run.sources)

        def named(claim: Claim) -> Claim:
            return claim if same_names else claim._replace(source="")

        found = {}
        for passage, holders in self._holders.items():
            documents = [each.closed if each.is_file or each.doc in run.sources else each.open for each in holders]
            if are_chunks and self._as_chunks[passage]:
                found[passage] = Witnesses(chunks=list(map(named, self._as_chunks[passage])))
            else:
                found[passage] = Witnesses(documents=list(map(named, documents)))
        return found
