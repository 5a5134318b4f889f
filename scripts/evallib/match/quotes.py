"""Where quotes stand in the documents, word for word: whole, or cut up among chunks."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from .corpus import Block, folded

MANY = 3  # places
_WIDTHS = (16, 8, 4)
_FEW = 32  # quotes, over the width: so few are quicker to look for one by one
_EDGE = 8  # bytes by which a chunk's start or end is looked up
_HEADING = re.compile(r"\n+|: |：")  # what may end a heading that a splitter has put before a chunk
_LONGEST_HEADING = 200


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
        self._parts: dict[Quote, dict[str, set[tuple[int, int]]]] = {quote: {} for quote in quotes}  # by source
        self._starts: dict[bytes, list[tuple[Quote, int]]] = {}  # for a chunk's first bytes: where they are in a quote
        self._ends: dict[bytes, list[tuple[Quote, int]]] = {}
        for quote in quotes:
            form = quote.form
            for at in range(1, len(form)):
                self._starts.setdefault(form[at : at + _EDGE], []).append((quote, at))
                self._ends.setdefault(form[max(at - _EDGE, 0) : at], []).append((quote, at))

    def visit(self, block: Block) -> None:
        for index, text in enumerate(block.texts):
            form = block.form(index)
            headings = [text[: end.end()] for end in _HEADING.finditer(text, 0, _LONGEST_HEADING)]
            for skipped in {0, *(len(folded(heading)) for heading in headings[:3])}:
                for quote, part in self._touching(form[skipped:]):
                    self._parts[quote].setdefault(block.documents[index].source, set()).add(part)

    def _touching(self, chunk: bytes) -> Iterator[tuple[Quote, tuple[int, int]]]:
        for size in range(1, min(_EDGE, len(chunk)) + 1):
            for quote, at in self._ends.get(chunk[-size:], ()):
                if chunk.endswith(quote.form[:at]):
                    yield quote, (0, at)
                elif quote.form.endswith(chunk, 0, at):
                    yield quote, (at - len(chunk), at)
            for quote, at in self._starts.get(chunk[:size], ()):
                if chunk.startswith(quote.form[at:]):
                    yield quote, (at, len(quote.form))

    def found(self) -> Iterator[tuple[Quote, str]]:
        """Each quote whose parts leave no gap, with the source that they share."""
        for quote, by_source in self._parts.items():
            for source, parts in by_source.items():
                if _cover_all(quote.form, parts):
                    yield quote, source


def _cover_all(form: bytes, parts: Iterable[tuple[int, int]]) -> bool:
    reached = 0
    for start, end in sorted(parts):
        # A splitter may drop the mark that it splits at.
        if start > reached and not (reached and re.fullmatch(r"\W", form[reached:start].decode(errors="replace"))):
            return False
        reached = max(reached, end)
    return reached == len(form)
