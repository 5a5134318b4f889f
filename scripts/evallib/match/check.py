"""Labels against the documents: does each name a file that is there, and quote words that stand in it?"""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core import Labels
from ..read.documents import Document
from ..read.places import Place, Result, Span, as_path, place_in, spans_of
from ..read.target_names import places_of
from ..read.text import Passage
from .corpus import Block, Corpus
from .nearest import ALIKE, Near, nearest_names, nearest_texts
from .patterns import forbids
from .quotes import MANY, Search

FAILING = ("unknown_document", "misquoted", "unknown_lines")  # no retriever can meet such a label

_MOST_FILES = 200_000  # whose names are kept
_MOST_NEAREST = 2000  # names, and quotes, for which the nearest true one is looked for
_MAY_HOLD_TEXT = re.compile(r"(?i)\.(pdf|docx?|pptx?|xlsx?|od[tps]|wps|rtf|epub|txt|md|html?|csv)$")


class Label(NamedTuple):
    query_id: str
    place: Place
    role: str  # relevant, irrelevant or forbidden
    name: str = ""  # in the query's grades


class Flaw(NamedTuple):
    code: str
    query_id: str | None
    value: str  # what the label says
    nearest: str | None = None  # the true value that is most like it
    source: str | None = None  # the file that holds that


def labels_in(labels: Labels) -> Iterator[Label]:
    """Yield each place that the labels point to, even as a member of a group."""
    for query_id, query in labels.queries.items():
        for name, grade in query.grades.items():
            for place in places_of(labels, name):
                yield Label(query_id, place, "relevant" if grade else "irrelevant", name)
        for place in labels.forbidden.get(query_id, ()):
            yield Label(query_id, place, "forbidden")


def spellings(place: Place) -> list[str]:
    """The names that a place's file may have: its source, or the file of an id such as a.py:40-55 or a.md#usage."""
    if not place.is_id:
        return [place.source]
    return [place.source, place_in(place.source).source, place.source.partition("#")[0]]


def quotable(labels: Labels, returned: Iterable[str] = ()) -> Callable[[Near], bool]:
    """A text may be shown if a label or a result names its file, and no label forbids it. Others may hold secrets."""
    named = {*returned, *(file for label in labels_in(labels) if label.name for file in spellings(label.place))}
    rules = {rule for own in labels.forbidden.values() for rule in own}
    return lambda near: (
        bool({near.file, near.id} & named) and not any(forbids(rule, Result(near.id, near.file)) for rule in rules)
    )


class Check:
    """Goes through the documents once, and again only for the quotes that were not found whole."""

    def __init__(
        self,
        labels: Sequence[Label],
        corpus: Corpus,
        may_show: Callable[[Near], bool],
        *also: Callable[[Block], object],
    ) -> None:
        self.corpus = corpus
        self.documents = 0
        self.files: dict[str, str] = {}  # the file of each id, in order
        self.present: set[str] = set()  # the labels' names that some document has
        self._may_show = may_show
        self._wanted = {name for label in labels for name in spellings(label.place)} - {""}
        self._has_sources = False
        self._last_lines: dict[str, int] = {}
        self._pages: dict[str, set[Span]] = defaultdict(set)
        self.search = Search(Passage(label.place.text, label.place.source) for label in labels)
        corpus.each(self._visit, self.search.visit, *also, keep=bool(self.search.files))
        self.files.update(zip(corpus.others, corpus.others))
        self.present.update(corpus.others)
        if not corpus.is_folder:
            self.search.join_chunks(corpus)

        unknown = dict.fromkeys(label.place.source for label in labels if self._is_unknown(label.place))
        names = [*self.files.values(), *self.files] if self.lists_all else []
        self.true_names = nearest_names(list(unknown)[:_MOST_NEAREST], names)
        missing = [each for each, files in self.search.files.items() if not files and each not in self.search.elsewhere]
        self.true_texts = nearest_texts(corpus, missing[:_MOST_NEAREST], self.present)

    def _visit(self, block: Block) -> None:
        room = max(_MOST_FILES - self.documents, 0)
        self.files.update((doc, block.file(index)) for index, doc in enumerate(block.ids[:room]))
        self.documents += len(block.ids)
        for index, (doc, document) in enumerate(zip(block.ids, block.documents)):
            if document.source:
                self._has_sources = True
            if doc in self._wanted or document.source in self._wanted or "#" in doc:
                self._note(block.names(index) & self._wanted, document)

    def _note(self, names: Iterable[str], document: Document) -> None:
        for name in names:
            self.present.add(name)
            if self.corpus.is_folder:
                self._last_lines[name] = document.text.removesuffix("\n").count("\n") + 1
            with contextlib.suppress(ValueError):
                self._pages[name].update(spans_of(document.pages))

    @property
    def lists_all(self) -> bool:
        """Whether `files` is complete."""
        return self.documents <= _MOST_FILES

    def _is_unknown(self, place: Place) -> bool:
        return bool(place.source) and self.present.isdisjoint(spellings(place))

    def flaws(self, label: Label) -> Iterator[Flaw]:
        query_id, place, role, _ = label
        passage = Passage(place.text, place.source)
        near = self.true_texts.get(passage, Near())
        other = self.search.elsewhere.get(passage)
        is_unknown = self._is_unknown(place)
        # Chunks that name no file cannot show that a label's file is gone.
        if is_unknown and (place.is_id or self._has_sources or self.present or self.true_names):
            if not (role == "forbidden" and self._is_folder(as_path(place.source))):
                meant = other or (near.file if near.likeness >= ALIKE else self.true_names.get(place.source))
                yield Flaw(
                    "unknown_document" if role == "relevant" else f"unknown_{role}", query_id, place.source, meant
                )
        elif is_unknown and not place.text:
            yield Flaw("unchecked_document", query_id, place.source)
        if role != "relevant":
            return
        # An id that no document has may spell a file's lines or pages.
        spelled = place_in(place.source) if place.is_id and place.source not in self.present else place
        yield from self._out_of_range(query_id, spelled._replace(text=""))

        files = self.search.files.get(passage)
        if files and len(files) >= MANY:
            yield Flaw("common_quote", query_id, place.text, ", ".join(dict.fromkeys(files)))
        elif files or files is None or (other and is_unknown):
            return
        elif self._may_be_unread(place) and (place.source or near.likeness < ALIKE):
            yield Flaw("unchecked_quote", query_id, place.text, source=place.source or None)
        elif other:
            yield Flaw("misquoted", query_id, place.name, place.text, other)
        else:
            text = near.text if self._may_show(near) else None
            yield Flaw("misquoted", query_id, place.text, text or None, near.file or None)

    def _is_folder(self, path: str) -> bool:
        return path.endswith("/") and (not self.lists_all or any(file.startswith(path) for file in self.files.values()))

    def _out_of_range(self, query_id: str, place: Place) -> Iterator[Flaw]:
        file = place.source
        last = self._last_lines.get(file)
        if last and place.lines and place.lines[0] > last:
            yield Flaw("unknown_lines", query_id, place.name, Place(file, lines=(1, last)).name, file)
        if gaps := [
            (max(own[0] - end, start - own[1]), own) for start, end in place.pages for own in self._pages[file]
        ]:
            distance, closest = min(gaps)
            if distance > 0:
                yield Flaw("unknown_page", query_id, place.name, Place(file, (closest,)).name, file)

    def _may_be_unread(self, place: Place) -> bool:
        """Whether a quote may stand in a file that is not text, such as a PDF."""
        if place.source:
            return place.source in self.corpus.others
        return any(map(_MAY_HOLD_TEXT.search, self.corpus.others))
