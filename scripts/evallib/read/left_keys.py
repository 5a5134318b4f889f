"""The keys of a golden set that got no role. Each is refused if the data shows that it could change the labels.

Such a key may stand in a record, or in the objects of its labels. Either way it has some values for each record.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

from ..core import as_text, show
from . import names
from .evidence import Hit, count, count_quotes, count_spans
from .label_keys import HOLDERS, LabelKeys, is_chunk
from .mapping import Doubt, Field, Keys, Offer, with_samples
from .names import has_name, is_against, rank_of
from .targets import beside
from .text import normalise
from .values import has_containers, is_container, leaves, parsed, word_of

_SOME = 1 / 4  # of the queries; even a poor run finds so many of the labels in a file that it returns
_SENTENCE = 30  # bytes
_SAMPLE = 100  # records
_MOST_GRADES = 5
_SHORT = 24  # characters of a grade's word
_FLAGS = (["0", "1"], ["false", "true"])


def _words_of_grades(query_ids: Sequence[str], values: Iterable[list[Any]]) -> list[str]:
    """The words of a key that has a few short values which differ within a query, or only 0 and 1; else none."""
    by_query: dict[str, set[str]] = defaultdict(set)
    for query_id, row in zip(query_ids, values):
        if has_containers(row):
            return []
        by_query[query_id].update(word_of(each) for each in row if parsed(each) is not None)
    words = sorted(set().union(*by_query.values()))
    differ = any(len(each) > 1 for each in by_query.values()) and len(words) <= _MOST_GRADES
    return words if (differ and max(map(len, words)) <= _SHORT) or words in _FLAGS else []


def _suffix(hit: Hit) -> tuple[str, str] | None:
    """What a result's id adds to its source, and the mark between the two: "usage" and "#" in a.md#usage."""
    doc, source = as_text(hit.id), as_text(hit.source)
    match = doc.startswith(source) and re.fullmatch(r"(\W+|_)(.+)", doc[len(source) :])
    return (match[2], match[1]) if match else None


class LeftKeys:
    """`items` are each record's labels. `indices` has, by its id(), the place of each object's values in `inner`."""

    def __init__(
        self, keys: LabelKeys, query_ids: list[str], items: list[list[Any]], inner: Keys, indices: dict[int, int]
    ) -> None:
        self.keys = keys
        self.query_ids = query_ids
        self.items = items
        self.inner = inner
        self.indices = indices
        self.roles = {**keys.roles, **inner.roles}

    def refuse(self) -> None:
        """Raise the first doubt, whose offers lead to the next. What the user has stated is not questioned."""
        keys = self.keys
        is_chosen = keys.options.match == "passages" or self.inner.is_stated("doc_id", "source")
        rules = [self._grades, self._parts_of_ids]
        if not is_chosen:
            rules[:0] = [self._in_objects] if keys.is_stated(*HOLDERS) else [self._in_records, self._in_objects]
        for rule in rules:
            for doubt in rule():
                raise doubt

    def _doubt(self, key: str, could_be: str, *offers: Offer) -> Doubt:
        keys = self.keys
        cause = f"{with_samples({**self.inner.columns, **keys.columns}, [key])} could be {could_be}"
        cause = f"{keys.source.path}: {cause}, beside the labels under {show(keys.key)}"
        return Doubt(cause, [*offers, Field("ignore", key).offer])

    def _within(self, key: str) -> list[list[Any]]:
        """For each record, what the objects of its labels hold under a key."""
        values, indices = self.inner[key], self.indices
        return [[values[indices[id(item)]] for item in items if id(item) in indices] for items in self.items]

    def _beside(self, key: str) -> list[list[Any]]:
        """For each record, what a key holds for each of its labels; nothing, unless it always has one for each."""
        found = []
        for labels, value, items in zip(self.keys[self.keys.key], map(parsed, self.keys[key]), self.items):
            describes_query = is_container(parsed(labels)) and not is_container(value)
            found.append([] if describes_query else beside(value, items))
            if items and not found[-1] and value not in (None, [], {}):
                return []
        return found

    # -- Other labels, or narrower ones --

    def _meets_ids(self, values: Iterable[Iterable[str]]) -> bool:
        """Whether any of these is among its query's results. A number may be so by chance."""
        return bool(self.keys.returned.as_ids([text for text in row if not text.isdecimal()] for row in values).own)

    @cached_property
    def _own(self) -> list[set[str]]:
        """The ids or files of each record's labels."""
        named_by = self.inner.roles.get("doc_id") or self.inner.roles.get("source")
        return list(map(set, map(leaves, self._within(named_by)) if named_by else self.keys.ids(self.keys.key)))

    @cached_property
    def _from_labelled_files(self) -> list[list[Hit]]:
        return self.keys.returned.from_files(self._own)

    def _in_records(self) -> Iterator[Doubt]:
        """A key that holds other ids of this query's results, or that picks out a part of the labelled file."""
        keys = self.keys
        if not (others := keys.candidates()):
            return
        is_file = keys.is_by_data and rank_of(keys.key, names.LABELS["doc_id"]) is not None
        own = keys.ids(keys.key)
        for key in others:
            values = [set(theirs).difference(ours) for theirs, ours in zip(keys.ids(key), own)]
            is_ranked_lower = has_name(key, names.LABELS) and not is_file
            if is_ranked_lower or not any(values) or key in keys.evidence.lists:
                continue
            both = keys.stated.offer("relevance", f"{keys.key}+{key}")
            if all(ours is None and type(theirs) is list for ours, theirs in zip(keys[keys.key], keys[key]) if theirs):
                yield self._doubt(key, "the labels of the records that have none", both)
            if self._meets_ids(values):
                offers = *keys.as_labels([key]), both, *keys.offers([key], "alternates")
                yield self._doubt(key, "the labels, or a tier of them", *offers)
            if keys.returned.as_ids(values).shows():
                yield self._doubt(key, "the labels", *keys.as_labels([key], ["relevance"]))
            yield from self._narrowing(key, keys.texts(key), "relevance", keys.key)
            if is_file and count_quotes(keys.texts(key), self._texts, in_doubt=True).shows():
                yield self._doubt(key, "the labels, as passages", *keys.as_labels([key], ["passages"]))

    def _in_objects(self) -> Iterator[Doubt]:
        """The same within the labels' objects. What stands there is about the label, so any sign of it will do."""
        keys, roles = self.keys, self.inner.roles
        named_by = roles.get("doc_id") or roles.get("source")
        for key in self.inner.left() if named_by and "relevance" in keys.roles else ():
            values = [list(leaves(row)) for row in self._within(key)]
            if not is_against(key) and self._meets_ids(map(set.difference, map(set, values), self._own)):
                offers = keys.offers([key], "doc_id", "alternates")
                yield self._doubt(key, "the labels' ids, or stand-ins for them", *offers)
            yield from self._narrowing(key, values, "doc_id", str(named_by))
            if roles.keys() - {"grade"} == {"source"} and not keys.options.match and self._has_quotes(values):
                offer = keys.stated.offer("passages", keys.key) + keys.stated.offer("text", key)
                any_of = [(*offer, "--any-of")] if max(map(len, values)) > 1 else []
                yield self._doubt(key, "the labels, as passages", offer, *any_of)

    def _narrowing(self, key: str, values: list[list[str]], role: str, file: str) -> Iterator[Doubt]:
        """A key that tells apart the results from a labelled file, by the end of their ids or by their pages or lines.

        The key `file`, which has that `role`, holds the file's name.
        """
        keys, near = self.keys, self._from_labelled_files
        suffixes = [dict(filter(None, map(_suffix, hits))) for hits in near]
        marks = {suffix: mark for each in suffixes for suffix, mark in each.items()}
        found = [text for row in values for text in row if text in marks]
        met = count(values, [set(each) or None for each in suffixes])
        is_word = not all(map(str.isdecimal, found)) and (met.own or key in self.inner.columns)
        if is_word or (met.shows(_SOME) and met.is_telling):
            yield self._doubt(key, "part of the id", keys.stated.offer(role, f"{{{file}}}{marks[found[0]]}{{{key}}}"))
        if self.roles.keys().isdisjoint(names.SPANS) and not is_chunk(file):
            for unit, patterns in names.NEAR_SPANS.items():
                met = count_spans(values, (map(attrgetter(unit), hits) for hits in near))
                is_named = met.total and rank_of(key, patterns) is not None
                if is_named or (met.is_telling and met.own >= _SOME * met.total):
                    yield self._doubt(key, f"their {unit}", *keys.offers([key], unit))

    @cached_property
    def _texts(self) -> list[set[str] | None]:
        return [self.keys.evidence.texts_of(hits) or None for hits in self._from_labelled_files]

    def _has_quotes(self, values: list[list[str]]) -> bool:
        """A sentence is no chance, even in another query's results, which may be all that a poor run has of it."""
        sentences = (
            normalise(text)
            for row in values[:_SAMPLE]
            for text in row
            if len(text.encode(errors="replace")) > _SENTENCE
        )
        everything = "\n".join(set().union(*filter(None, self._texts)))
        is_found = any(each and each in everything for each in sentences)
        return is_found or count_quotes(values, self._texts, in_doubt=True).shows(0)

    # -- A grade, or a part of the id --

    def _grades(self) -> Iterator[Doubt]:
        keys, read = self.keys, self.roles.get("grade")
        if read and (rank_of(read, names.BESIDE["grade"]) != 1 or keys.stated.key("grade", [read])):
            return  # only a mere `score` leaves room for doubt
        if any(type(item) is tuple for items in self.items for item in items):  # a map has its grades
            return
        outer = [
            key for key in keys.left() if key not in keys.facets and rank_of(key, names.LABELS["passages"]) is None
        ]
        columns = {**{key: self._beside(key) for key in outer}, **{key: self._within(key) for key in self.inner.left()}}
        for key, values in columns.items():
            if rank_of(key, names.ROW["rank"]) is not None and any(values):
                yield self._doubt(key, "the ranks of a run, which is no labels")
            if words := _words_of_grades(self.query_ids, values):
                is_map = key in outer and dict in map(type, map(parsed, keys[key]))
                offers = keys.offers([key], "relevance" if is_map else "grade")
                if words in _FLAGS:  # such a key may mark the wrong documents
                    flipped = (*offers[0], "--grades", f"{words[0]}=1,{words[1]}=0")
                    offers = [flipped] if is_against(key) else [*offers, flipped]
                yield self._doubt(key, "the grade", *offers)
        if not read and rank_of(keys.key, "doc_ids results ranking") is not None and not keys.is_stated("relevance"):
            cause = f"{keys.source.path}: this looks like a run, since it has {show(keys.key)} and no grades"
            yield Doubt(cause, keys.offers([keys.key], "relevance"), "check that --qrels and --run are not swapped")

    def _parts_of_ids(self) -> Iterator[Doubt]:
        """A key beside the document in both the labels and the run, whose two values differ for one document."""
        roles = self.inner.roles
        if "doc_id" not in roles or self.inner.is_stated("doc_id"):
            return
        for key in [*self.inner.left(), *filter(None, [roles.get("source")])]:
            for seen, docs, values in zip(self.keys.returned.seen, self._within(roles["doc_id"]), self._within(key)):
                labelled = {
                    (as_text(doc), as_text(each)) for doc, each in zip(docs, values) if type(each) in (str, int)
                }
                known = dict(labelled)
                for doc, theirs in seen.beside_results(key) if seen else ():
                    if doc in known and (doc, as_text(theirs)) not in labelled:
                        joined = Field("doc_id", f"{{{key}}}#{{{roles['doc_id']}}}").offer
                        yield self._doubt(
                            key, f"part of the id, since the run has {show(theirs)} for {show(doc)}", joined
                        )
