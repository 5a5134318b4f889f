"""Labels against the documents: does each name a file that is there, and quote words that stand in it?"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core import Json, Labels
from .corpus import Block, Corpus, folded
from .nearest import ALIKE, nearest_names, nearest_texts
from .places import Place, Span, as_path, place_in, span_of
from .quotes import MANY, Quote, Seams, Search, file_of, names_of
from .targets import places_of

FAILING = ("unknown_document", "misquoted", "unknown_lines")  # no retriever can meet such a label

_MOST_FILES = 200_000  # whose names are kept
_MOST_NEAREST = 2000  # names, and quotes, for which the nearest true one is looked for
_MAY_HOLD_TEXT = re.compile(r"(?i)\.(pdf|docx?|pptx?|xlsx?|od[tps]|wps|rtf|epub|txt|md|html?|csv)$")


class Label(NamedTuple):
    query_id: str
    place: Place
    role: str  # relevant, irrelevant or forbidden


class Flaw(NamedTuple):
    code: str
    query_id: str | None
    value: str  # what the label says
    nearest: str | None = None  # the true value that is most like it
    source: str | None = None  # the file that holds that

    def as_json(self) -> Json:
        return dict(self._asdict())


def labels_in(labels: Labels) -> Iterator[Label]:
    """Each place that the labels point to, even as a member of a group."""
    for query_id, query in labels.queries.items():
        for name, grade in query.grades.items():
            for place in places_of(labels, name):
                yield Label(query_id, place, "relevant" if grade else "irrelevant")
        for place in labels.forbidden.get(query_id, ()):
            yield Label(query_id, place, "forbidden")


def spellings(place: Place) -> list[str]:
    """The names that a place's file may have: its source, or the file of an id such as a.py:40-55 or a.md#usage."""
    if not place.is_id:
        return [place.source]
    return [place.source, place_in(place.source).source, place.source.partition("#")[0]]


class _Census:
    """Shown every block, it knows which of the labels' files are there, and how far their lines and pages go."""

    def __init__(self, labels: Sequence[Label], is_folder: bool) -> None:
        self.wanted = {name for label in labels for name in spellings(label.place)} - {""}
        self.is_folder = is_folder
        self.present: set[str] = set()
        self.files: dict[str, None] = {}  # in order
        self.ids: dict[str, str] = {}  # the file of each id that is not a file's name
        self.documents = 0
        self.has_sources = is_folder
        self.lines: dict[str, int] = {}
        self.pages: dict[str, set[Span]] = {}

    def visit(self, block: Block) -> None:
        for index, document in enumerate(block.documents):
            self.documents += 1
            self.has_sources = self.has_sources or bool(document.source)
            if self.documents <= _MOST_FILES:
                file = file_of(block, index)
                self.files[file] = None
                if file != block.ids[index]:
                    self.ids[block.ids[index]] = file
            for name in names_of(block, index) & self.wanted:
                self.present.add(name)
                if self.is_folder:
                    self.lines[name] = document.text.removesuffix("\n").count("\n") + 1
                with contextlib.suppress(ValueError):
                    span = span_of(document.pages)
                    self.pages.setdefault(name, set()).add(span)


class Check:
    """Goes through the documents once, and again only for the quotes that were not found whole."""

    def __init__(self, labels: Iterable[Label], corpus: Corpus, also: Callable[[Block], object] | None = None) -> None:
        self.labels = list(labels)
        self.corpus = corpus
        self._census = census = _Census(self.labels, corpus.is_folder)
        self._quotes = {label.place: Quote(folded(label.place.text), label.place.source) for label in self.labels}
        self._search = Search(self._quotes.values())

        def visit(block: Block) -> None:
            census.visit(block)
            self._search.visit(block)
            if also:
                also(block)

        corpus.each(visit)
        census.files.update(dict.fromkeys(corpus.others))
        census.present.update(census.wanted.intersection(corpus.others))
        unknown = dict.fromkeys(each.place.source for each in self.labels if self._is_unknown(each.place))
        self._true_names = nearest_names(list(unknown)[:_MOST_NEAREST], [*census.files, *census.ids])
        # Chunks that name no file cannot show that a label's file is gone.
        self._knows_files = census.has_sources or bool(census.present or self._true_names)
        self._join_chunks()
        missing = {
            self._wider(quote): place.text[:20_000]
            for place, quote in self._quotes.items()
            if self._is_missing(quote) and quote not in self._search.elsewhere
        }
        self._true_texts = nearest_texts(corpus, dict(list(missing.items())[:_MOST_NEAREST]))

    @property
    def documents(self) -> int:
        return self._census.documents

    def unasked(self) -> list[str]:
        """The files that no relevant label points to, even once it is mended. Of a huge corpus, none."""
        asked = set(self._true_names.values())
        for _, place, role in self.labels:
            if role == "relevant":
                asked.update(spellings(place))
        asked.update([self._census.ids[name] for name in asked & self._census.ids.keys()])
        asked.update(self._search.elsewhere.values(), *self._search.places.values())
        asked.update(near.file for near in self._true_texts.values())
        return [file for file in self._census.files if file not in asked] if self.documents <= _MOST_FILES else []

    def _is_unknown(self, place: Place) -> bool:
        return bool(place.source) and self._census.present.isdisjoint(spellings(place))

    def _is_missing(self, quote: Quote) -> bool:
        return bool(quote.form) and not self._search.places[quote]

    def _wider(self, quote: Quote) -> Quote:
        """A quote whose file is not there may be in any."""
        return quote if quote.source in self._census.present else Quote(quote.form)

    def _join_chunks(self) -> None:
        search = self._search
        missing = [quote for quote in search.places if self._is_missing(quote)]
        if missing and not self.corpus.is_folder and self._census.documents > 1:
            seams = Seams(missing)
            self.corpus.each(seams.visit)
            for quote, source in seams.found():
                if not quote.source or source == quote.source or (not source and quote not in search.elsewhere):
                    search.places[quote].append(source)
                else:
                    search.elsewhere.setdefault(quote, source)

    def flaws(self) -> Iterator[Flaw]:
        for label in self.labels:
            place = label.place
            if not self._is_unknown(place):
                yield from self._of_lines(label)
                yield from self._of_pages(label)
            elif self._knows_files or place.is_id:
                yield from self._of_name(label)
            elif not place.text:
                yield Flaw("unchecked_document", label.query_id, place.source)
            if self._quotes[place].form:
                yield from self._of_quote(label)

    def _of_name(self, label: Label) -> Iterator[Flaw]:
        query_id, place, role = label
        if role == "forbidden" and place.source.endswith(("/", "\\")):
            folder = as_path(place.source)
            if self.documents > _MOST_FILES or any(file.startswith(folder) for file in self._census.files):
                return
        quote = self._quotes[place]
        near = self._true_texts.get(self._wider(quote))
        by_text = self._search.elsewhere.get(quote) or (near.file if near and near.likeness >= ALIKE else None)
        code = "unknown_document" if role == "relevant" else f"unknown_{role}"
        yield Flaw(code, query_id, place.source, by_text or self._true_names.get(place.source))

    def _meant(self, place: Place) -> Place:
        """An id that no document has may spell a file's lines or pages."""
        return place_in(place.source) if place.is_id and place.source not in self._census.present else place

    def _of_lines(self, label: Label) -> Iterator[Flaw]:
        place = self._meant(label.place)
        last = self._census.lines.get(place.source)
        if label.role == "relevant" and last and place.lines and place.lines[0] > last:
            nearest = Place(place.source, lines=(1, last)).name
            yield Flaw("unknown_lines", label.query_id, place._replace(text="").name, nearest, place.source)

    def _of_pages(self, label: Label) -> Iterator[Flaw]:
        place = self._meant(label.place)
        spans = sorted(self._census.pages.get(place.source, ()))
        if label.role == "relevant" and spans and place.pages:

            def distance(span: Span) -> int:
                return min(max(span[0] - last, first - span[1], 0) for first, last in place.pages)

            closest = min(spans, key=distance)
            if distance(closest):
                nearest = Place(place.source, (closest,)).name
                yield Flaw("unknown_page", label.query_id, place._replace(text="").name, nearest, place.source)

    def _of_quote(self, label: Label) -> Iterator[Flaw]:
        query_id, place, role = label
        quote = self._quotes[place]
        files = self._search.places[quote]
        other = self._search.elsewhere.get(quote)
        near = self._true_texts.get(self._wider(quote))
        if role != "relevant":
            return
        if len(files) >= MANY:
            yield Flaw("common_quote", query_id, place.text, ", ".join(dict.fromkeys(files)))
        elif files or (other and self._is_unknown(place)):
            return
        elif self._may_be_unread(place) and not (near and near.likeness >= ALIKE and not place.source):
            yield Flaw("unchecked_quote", query_id, place.text, source=place.source or None)
        elif other:
            yield Flaw("misquoted", query_id, place.name, place.text, other)
        else:
            yield Flaw("misquoted", query_id, place.text, near.text if near else None, near.file if near else None)

    def _may_be_unread(self, place: Place) -> bool:
        """Whether a quote may stand in a file that is not text, such as a PDF."""
        if place.source:
            return place.source in self.corpus.others
        return any(map(_MAY_HOLD_TEXT.search, self.corpus.others))
