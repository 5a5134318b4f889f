"""Where quotes stand in the documents, word for word: whole, or cut up among chunks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .corpus import Block, folded

MANY = 3  # places
_WIDTHS = (16, 8, 4)
_FEW = 32  # quotes, over the width: so few are quicker to look for one by one
_EDGE = 12  # bytes by which a chunk's start or end is looked up
_HEADING = re.compile(r"\n+|: |：")  # what may end a heading that a splitter has put before a chunk
_LONGEST_HEADING = 200

Part = tuple[int, int]  # of a quote: where it starts and ends


class Quote(NamedTuple):
    form: bytes  # folded
    source: str = ""


def names_of(block: Block, index: int) -> set[str]:
    """What a label may call a document: its id, its source, or the file of an id such as faq.md#3."""
    doc = block.ids[index]
    return {doc, doc.partition("#")[0], block.documents[index].source} - {""}


def file_of(block: Block, index: int) -> str:
    return block.documents[index].source or block.ids[index].partition("#")[0] or block.ids[index]


class Search:
    """Shown every block, it finds each quote's files: a few of those that its source allows, and one other."""

    def __init__(self, quotes: Iterable[Quote]) -> None:
        self.places: dict[Quote, list[str]] = {quote: [] for quote in quotes if quote.form}
        self.elsewhere: dict[Quote, str] = {}
        self._by_form: dict[bytes, list[Quote]] = {}
        for quote in self.places:
            self._by_form.setdefault(quote.form, []).append(quote)
        self._short: list[bytes] = []
        self._pieces: dict[int, dict[bytes, list[tuple[bytes, int]]]] = {}  # by width: the forms, with its offset
        by_width: dict[int, list[bytes]] = {}
        for form in self._by_form:
            width = next((width for width in _WIDTHS if len(form) >= 2 * width - 1), 0)
            by_width.setdefault(width, []).append(form)
        for width, forms in by_width.items():
            if len(forms) * width <= _FEW:
                self._short += forms
            else:
                self._pieces[width] = _pieces_of(forms, width)

    def visit(self, block: Block) -> None:
        data = block.data
        for width, pieces in self._pieces.items():
            for at, piece in block.pieces(width, pieces):
                for form, offset in pieces[piece]:
                    if at >= offset and data.startswith(form, at - offset):
                        self._note(block, form, at - offset)
        for form in list(self._short):
            at = data.find(form)
            while at >= 0 and self._note(block, form, at):
                index = block.index_at(at)
                is_wanted = any(_allows(quote, block, index) and self._lacks(quote) for quote in self._by_form[form])
                at = data.find(form, at + len(form) if is_wanted else block.starts[index + 1])
            if at >= 0:
                self._short.remove(form)

    def _lacks(self, quote: Quote) -> bool:
        return len(self.places[quote]) < MANY

    def _note(self, block: Block, form: bytes, at: int) -> bool:
        """Keep a place, and say whether more are wanted."""
        index = block.index_at(at)
        file = file_of(block, index)
        for quote in self._by_form[form]:
            if not _allows(quote, block, index):
                self.elsewhere.setdefault(quote, file)
            elif self._lacks(quote):
                self.places[quote].append(file)
        return any(map(self._lacks, self._by_form[form]))


def _allows(quote: Quote, block: Block, index: int) -> bool:
    return not quote.source or quote.source in names_of(block, index)


def _pieces_of(forms: Iterable[bytes], width: int) -> dict[bytes, list[tuple[bytes, int]]]:
    """For each way that the cuts can fall, one piece of each form: one that no other form has, if possible."""
    pieces: dict[bytes, list[tuple[bytes, int]]] = {}
    for form in forms:
        for shift in range(width):
            offsets = range(shift, len(form) - width + 1, width)
            offset = next((at for at in offsets if form[at : at + width] not in pieces), shift)
            pieces.setdefault(form[offset : offset + width], []).append((form, offset))
    return pieces


class Seams:
    """Shown every block, it finds the quotes that start at the end of one chunk and go on in others.

    The chunks may come in any order, overlap, and have a heading each. If they name their files, one file must hold
    all the parts.
    """

    def __init__(self, quotes: Collection[Quote]) -> None:
        self._parts: dict[Quote, dict[str, set[Part]]] = {quote: {} for quote in quotes}  # by source
        self._edges: dict[bytes, list[tuple[Quote, int]]] = {}  # each stretch of that length, with where it starts
        self._longest = max(len(quote.form) for quote in quotes)
        self._seen: set[int] = set()
        # A shorter part fits too many quotes to try them all. For each, these keep only the sources that have it.
        self._heads: dict[bytes, set[str]] = {}  # a quote's first bytes, at the end of a chunk
        self._tails: dict[bytes, set[str]] = {}
        self._small: dict[str, set[bytes]] = {}  # by source, whole chunks
        for quote in quotes:
            form = quote.form
            for at in range(len(form) - _EDGE + 1):
                self._edges.setdefault(form[at : at + _EDGE], []).append((quote, at))
            for size in range(1, min(_EDGE, len(form))):
                self._heads[form[:size]] = set()
                self._tails[form[-size:]] = set()

    def visit(self, block: Block) -> None:
        for index, text in enumerate(block.texts):
            form = block.form(index)
            headings = [text[: end.end()] for end in _HEADING.finditer(text, 0, _LONGEST_HEADING)]
            for skipped in {0, *(len(folded(heading)) for heading in headings[:3])}:
                self._note_long(form[skipped:], block.documents[index].source)
                self._note_short(form[skipped:], block.documents[index].source)

    def _note_long(self, chunk: bytes, source: str) -> None:
        ending, starting = self._edges.get(chunk[-_EDGE:], ()), self._edges.get(chunk[:_EDGE], ())
        parts = []
        if ending and self._is_new("end", source, chunk[-self._longest :]):
            for quote, at in ending:
                head = quote.form[: at + _EDGE]
                if chunk.endswith(head) or head.endswith(chunk):
                    parts.append((quote, (max(len(head) - len(chunk), 0), len(head))))
        if starting and self._is_new("start", source, chunk[: self._longest]):
            parts += [(quote, (at, len(quote.form))) for quote, at in starting if chunk.startswith(quote.form[at:])]
        for quote, part in parts:
            self._parts[quote].setdefault(source, set()).add(part)

    def _is_new(self, *edge: object) -> bool:
        """Chunks of a table, or of copies, may all begin and end alike."""
        known = len(self._seen)
        self._seen.add(hash(edge))
        return len(self._seen) > known

    def _note_short(self, chunk: bytes, source: str) -> None:
        for size in range(1, _EDGE):
            if chunk[-size:] in self._heads:
                self._heads[chunk[-size:]].add(source)
            if chunk[:size] in self._tails:
                self._tails[chunk[:size]].add(source)
        if 0 < len(chunk) < _EDGE:
            self._small.setdefault(source, set()).add(chunk)

    def _short_parts(self, form: bytes, source: str) -> Iterator[Part]:
        small = self._small.get(source, ())
        for size in range(1, min(_EDGE, len(form))):
            if source in self._heads[form[:size]]:
                yield 0, size
            if source in self._tails[form[-size:]]:
                yield len(form) - size, len(form)
            if small:
                yield from ((at, at + size) for at in range(len(form) - size) if form[at : at + size] in small)

    def found(self) -> Iterator[tuple[Quote, str]]:
        """Each quote whose parts leave no gap, with the source that they share."""
        for quote, by_source in self._parts.items():
            form = quote.form
            sources = set(by_source)
            for size in range(max(len(form) // 3, 1), min(_EDGE, len(form))):  # a short quote may have no long part
                sources.update(self._heads[form[:size]], self._tails[form[-size:]])
            for source in sorted(sources):
                if _cover_all(form, [*by_source.get(source, ()), *self._short_parts(form, source)]):
                    yield quote, source


def _cover_all(form: bytes, parts: Iterable[Part]) -> bool:
    reached = 0
    for start, end in sorted(parts):
        # A splitter may drop the mark that it splits at.
        if start > reached and not (reached and re.fullmatch(r"\W", form[reached:start].decode(errors="replace"))):
            return False
        reached = max(reached, end)
    return reached == len(form)
