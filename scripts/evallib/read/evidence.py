"""What the runs and --docs hold, by which a key of the labels shows its role."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat, zip_longest
from typing import Any, NamedTuple

from ..core import Json, Options, as_text, same_file
from . import documents
from .mapping import Known
from .order import Scattered
from .places import Span, overlap, relative, spans_of
from .records import file_of
from .runs import RunFile
from .text import normalise

_QUERIES = 1000  # of each run that are looked at
_RESULTS = 100_000  # of all runs together
_TEXTS = 20  # of each list
_OTHERS = 5  # queries whose results show what chance gives

Texts = Iterable[Collection[str]]  # for each record of the labels, the texts under one key


class Hit(NamedTuple):
    """A result, with its values as the run has them."""

    id: Any
    source: Any
    text: Any
    pages: Any
    lines: Any


class Seen(NamedTuple):
    """What the runs returned for one query."""

    names: set[str]  # ids and sources
    records: list[Json]

    def hits(self, depth: int | None = None) -> Iterator[Hit]:
        for record in self.records:
            lists = (_list(record, key)[:depth] for key in ("doc_ids", "sources", "texts", "pages", "lines"))
            yield from map(Hit._make, zip_longest(*lists))

    def beside_results(self, key: str) -> Iterator[tuple[str, Any]]:
        """The id of each result that came as an object or a row with this key, and its value there."""
        for record in self.records:
            pairs = zip(_list(record, "doc_ids"), record.get("columns", {}).get(key, ()))
            yield from ((as_text(doc), value) for doc, value in pairs if value is not None)


class Count(NamedTuple):
    """Of the queries with a value under some key: how many have it in their own results, and in another query's."""

    own: int
    other: float  # on average
    total: int

    def shows(self, share: float = 1 / 2) -> bool:
        """Whether so many have it in their own, and twice as many as in another's."""
        return self.own >= max(1, share * self.total, 2 * self.other)

    @property
    def is_telling(self) -> bool:
        """Whether `own` is two standard deviations above chance. Small numbers are often among any results' pages."""
        variance = self.other * (1 - self.other / (self.total or 1)) + 1 / 4  # a single query tells nothing
        return self.own > self.other + 2 * math.sqrt(variance)


class Evidence:
    """The first lists of the runs. Nothing is read before it is asked for."""

    def __init__(self, runs: dict[str, Any], options: Options, known: Known) -> None:
        self.runs = runs
        self.options = options
        self.known = known
        self._lists: set[str] = set()

    def _sample(self, name: str) -> Iterator[Json]:
        room = _RESULTS / len(self.runs)
        run = RunFile(self.runs[name], name, self.options, self.known)
        with contextlib.suppress(Scattered):  # the queries so far will do
            for place, (_, record) in enumerate(run.records()):
                self._lists.add(run.key)
                room -= len(_list(record, "doc_ids"))
                yield record
                if place == _QUERIES or room < 0:
                    return

    @cached_property
    def seen(self) -> dict[str, Seen]:
        """By the runs' query ids, and by their questions."""
        seen: dict[str, Seen] = {}
        for record in chain.from_iterable(map(self._sample, self.runs)):
            query_id = as_text(record.get("query_id")).strip()
            own = seen.setdefault(query_id, Seen(set(), []))
            seen.setdefault(as_text(record.get("query") or "").strip() or query_id, own)
            own.records.append(record)
            names = map(as_text, chain(_list(record, "doc_ids"), _list(record, "sources")))
            own.names.update(map(relative, names, repeat(root)) if (root := self.options.source_root) else names)
        return seen

    @property
    def is_empty(self) -> bool:
        """Whether there are neither results nor documents to tell by."""
        return not (self.options.docs or any(any(each.hits(1)) for each in self.seen.values()))

    @property
    def lists(self) -> set[str]:
        """The keys that hold the runs' results. One file may hold both the labels and a run."""
        return self._lists if self.seen else set()

    def lists_in(self, path: str) -> set[str]:
        """The same, if a run is in this very file."""
        files = (file_of(given) for given in self.runs.values())
        return self.lists if any(file and same_file(file, file_of(path)) for file in files) else set()

    @cached_property
    def returned(self) -> set[str]:
        return set().union(*(each.names for each in self.seen.values()))

    def held(self, names: Iterable[str]) -> set[str]:
        """Those of the names that the runs or --docs hold as ids or sources."""
        wanted = set(names)
        in_docs = documents.names(self.options) if wanted - self.returned else ()
        return wanted.intersection(chain(self.returned, in_docs))

    @cached_property
    def _texts_by_id(self) -> dict[str, str]:
        hits = (hit for each in self.seen.values() for hit in each.hits(_TEXTS)) if self.options.docs else ()
        wanted = {as_text(hit.id) for hit in hits if hit.text is None}
        found = (documents.read(self.options, given, wanted) for given in self.options.docs.values() if wanted)
        return {doc: document.text for each in found for doc, document in each.items()}

    def texts_of(self, hits: Iterable[Hit]) -> set[str]:
        """Their texts, as quotes are looked for in them."""
        texts = (self._texts_by_id.get(as_text(hit.id)) if hit.text is None else hit.text for hit in hits)
        return {normalise(text) for text in texts if type(text) is str}


def _list(record: Json, key: str) -> list[Any]:
    value = record.get(key)
    return value if type(value) is list else []


class Returned:
    """What the runs returned for the query of each record of the labels. `asking` has its id, its question, or both."""

    def __init__(self, evidence: Evidence, *asking: Sequence[Any]) -> None:
        self._evidence = evidence
        found = ((evidence.seen.get(as_text(each).strip()) for each in row) for row in zip(*asking))
        self.seen = [next(filter(None, each), None) for each in found]

    def as_ids(self, values: Texts) -> Count:
        """How often a record has the id or the source of a result."""
        return count(values, [each and each.names for each in self.seen])

    @cached_property
    def _texts(self) -> list[set[str] | None]:
        texts = {id(each): self._evidence.texts_of(each.hits(_TEXTS)) for each in self.seen if each}
        return [texts.get(id(each)) or None for each in self.seen]

    def as_quotes(self, values: Texts) -> Count:
        return count_quotes(values, self._texts)

    def from_files(self, files: Texts) -> list[list[Hit]]:
        """For each record, the results that come from its files."""
        root = self._evidence.options.source_root
        return [
            [hit for hit in seen.hits(_TEXTS) if relative(as_text(hit.source or hit.id), root) in own] if seen else []
            for seen, own in zip(self.seen, files)
        ]


def _has_any(row: Iterable[str], names: set[str], _: object) -> bool:
    return not names.isdisjoint(row)


def count(values: Iterable[Any], holders: Sequence[Any], finds: Callable[[Any, Any, Any], bool] = _has_any) -> Count:
    """Hold each record's values against its own results, and against a few others'. One without any is left out."""
    rows = [(row, holder) for row, holder in zip(values, holders) if row and holder is not None]
    own = sum(finds(row, ours, ()) for row, ours in rows)
    steps = {len(rows) * step // (_OTHERS + 1) for step in range(1, _OTHERS + 1)} - {0}
    pairs = (pair for step in steps for pair in zip(rows, rows[step:] + rows[:step]))
    other = sum(finds(row, theirs, ours) for (row, ours), (_, theirs) in pairs if theirs is not ours)
    return Count(own, other / (len(steps) or 1), len(rows))


def count_quotes(values: Texts, texts: Sequence[set[str] | None], in_doubt: bool = False) -> Count:
    """The same for words in their texts.

    In a small corpus every query gets the same texts, so another's results hold the quote too. With `in_doubt` such a
    shared text does not count for the other query, unless most records have that very quote, as they may a tag.
    """
    quotes = [{normalise(text) for text in row if not text.isdecimal()} - {""} for row in values]
    uses, half = Counter(chain.from_iterable(quotes)), sum(map(bool, quotes)) / 2
    common = {quote for quote in uses if not in_doubt or uses[quote] > half}

    def is_quoted(row: Iterable[str], texts: set[str], but: Container[str]) -> bool:
        return any(quote in text for quote in row for text in texts if text not in but or quote in common)

    return count(quotes, texts, is_quoted)


def count_spans(values: Texts, results: Iterable[Iterable[Any]]) -> Count:
    """The same for numbers among their pages or lines."""
    holders = [_spans(each) or None for each in results]
    return count(map(_spans, values), holders, lambda row, spans, _: overlap(row, spans))


def _spans(values: Iterable[Any]) -> list[Span]:
    spans: list[Span] = []
    for value in values:
        with contextlib.suppress(ValueError):
            spans += spans_of(value)
    return spans
