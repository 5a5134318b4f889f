"""The documents as a few long texts, in the form in which quotes are compared."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, compress, count, product
from typing import Any

from ..core import Options, Origin, is_ours
from ..read import documents
from ..read.documents import Document
from ..read.records import file_of, path_of
from ..read.text import normalise

_BLOCK = 2**20  # characters
_KEPT = 2**25  # characters; a corpus of this size is read only once
_PIECES = 2**10  # that are cut in one call
_STRIDE = 2**11  # characters between the places where a document's two forms are lined up
_STEP = 2**7  # characters in which a place between those is approached


def folded(text: str) -> bytes:
    return normalise(text).encode(errors="replace")


class Block:
    """Some whole documents, folded and joined by a byte that no text holds."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.documents: list[Document] = []
        self._strides: dict[int, list[int]] = {}

    @cached_property
    def data(self) -> bytes:
        """It is made on first use, since plain ids do not need it."""
        return b"\xff".join(map(folded, map(self.text, range(len(self.ids)))))

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(len(form) + 1 for form in self.data.split(b"\xff"))]

    def text(self, index: int) -> str:
        title, text, *_ = self.documents[index]
        return f"{title}\n{text}" if title else text

    def names(self, index: int) -> set[str]:
        """What a label may call a document: its id, its source, or the file of an id such as faq.md#3."""
        return {self.ids[index], self.ids[index].partition("#")[0], self.documents[index].source}

    def file(self, index: int) -> str:
        return self.documents[index].source or self.ids[index].partition("#")[0] or self.ids[index]

    def index_at(self, at: int) -> int:
        """Which document holds that byte."""
        return bisect_right(self.starts, at) - 1

    def form(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.starts[index + 1] - 1]

    def around(self, index: int, start: int, stop: int) -> str:
        """Return a part of a document's own text that holds whatever it has of those bytes."""
        text = self.text(index)
        if index not in self._strides:
            sizes = (len(folded(text[at : at + _STRIDE])) for at in range(0, len(text), _STRIDE))
            self._strides[index] = list(accumulate(sizes, initial=self.starts[index]))
        stride = max(bisect_right(self._strides[index], start) - 1, 0)
        reached = self._strides[index][stride]
        first = last = stride * _STRIDE
        while reached <= stop and last < len(text):
            if reached <= start:
                first = last
            reached += len(folded(text[last : last + _STEP]))
            last += _STEP
        return text[first:last]

    def pieces(self, width: int, wanted: Container[bytes], shift: int = 0) -> Iterator[tuple[int, bytes]]:
        """The wanted ones of the pieces of that width, each after its place."""
        for start in range(shift, len(self.data), width * _PIECES):
            size = min(_PIECES, (len(self.data) - start) // width)
            pieces = _cutter(width, size).unpack_from(self.data, start)
            yield from compress(zip(count(start, width), pieces), map(wanted.__contains__, pieces))


@lru_cache(maxsize=8)
def _cutter(width: int, size: int) -> struct.Struct:
    return struct.Struct(f"{width}s" * size)


class Corpus:
    """One --docs, which can be gone through any number of times. A large one is then read again.

    A folder may hold the labels and our reports too. They are left out, since every misquote stands in them.
    """

    def __init__(self, options: Options, given: Any, inputs: Iterable[Origin] = ()) -> None:
        self.options = options
        self.given = given
        self._own = [file_of(origin.path) for origin in inputs if origin.path]
        self.is_folder = documents.is_folder(given)
        self.others: list[str] = []  # a folder's files that are not text
        self.size = 0  # characters
        self._kept: list[Block] | None = None

    def each(self, *visits: Callable[[Block], object], keep: bool = True) -> None:
        """Show every block to each visitor. With `keep`, a corpus that is not large stays in memory for next time."""
        if self._kept is not None:
            for block, visit in product(self._kept, visits):
                visit(block)
            return
        kept: list[Block] | None = [] if keep else None
        for block in self._blocks():
            for visit in visits:
                visit(block)
            kept = [*kept, block] if kept is not None and self.size <= _KEPT else None
        self._kept = kept

    def _blocks(self) -> Iterator[Block]:
        block = Block()
        self.size = full = 0
        for doc, document in self._files() if self.is_folder else documents.each(self.options, self.given):
            block.ids.append(doc)
            block.documents.append(document)
            self.size += len(document.text) + 100  # an empty document takes room too
            if self.size > full + _BLOCK:
                yield block
                block, full = Block(), self.size
        yield block

    def _files(self) -> documents.Named:
        own = {documents.id_in(self.given, path) for path in self._own}
        texts = set()
        for doc, document in documents.each(self.options, self.given):
            texts.add(doc)
            if doc not in own and not is_ours(document.text):
                yield doc, document
        self.others = [name for name in documents.files_in(path_of(self.given)) if name not in texts]
