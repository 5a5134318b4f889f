"""Which keys of a run hold its results."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NoReturn

from ..core import Json, is_number, show
from . import leftovers
from .cells import is_name, parsed
from .grades import as_number
from .keys import offer
from .names import is_plural, kinds_of, says_output, span_end, words_of
from .planner import Planner
from .samples import (
    SOME_DOCUMENT,
    Columns,
    are_lists,
    as_ids,
    as_results,
    best_of,
    items_of,
    mostly,
    names_in,
    resemble,
    text_key,
)
from .source import is_same_input
from .spans import SPANS, is_span, span_keys

_ORDERS = ("rank", "score", "distance")


class RunPlanner(Planner):
    def plan(self) -> bool:
        """Whether each record is one pair."""
        self.source.chunk_rows = False
        pairs = self.find_results()
        if pairs:
            self.check_rows()
        elif not self.source.chunk_rows:
            self.check_lists()
        return pairs

    def find_results(self) -> bool:
        source, by_place = self.source, self.source.labels.targets
        if self.find_part("doc_ids"):
            return False
        in_cells = [key for key in self.known("doc_ids") if are_lists(self.values(key))]
        listed = self.known("doc_ids", keys=self.lists) or in_cells or self.named("doc_ids")
        doc = self.known("doc_id", True, self.scalars)
        ordered = any(self.known(native, True, self.scalars) for native in _ORDERS)
        if by_place and not listed and (ordered or source.options.order == "file") and self.find_chunks(doc, ordered):
            return False
        if not listed and doc and (ordered or source.options.order == "file"):
            return True
        if (listed and not by_place) or (by_place and "sources" in self.keys and not listed):
            return False
        columns = self.free_columns()
        lists: Columns = {key: values for key, values in columns.items() if are_lists(values) or is_plural(key)}
        if by_place:
            lists = self.without_spans(lists)
        if by_place and not self.known("texts"):
            self.take("texts", best_of({key: as_results(key, lists[key], True) for key in lists if key not in listed}))
        if listed or (by_place and self.known("texts") and (by_place.quoted or self.has_objects("texts"))):
            return False
        self.find_query_id()
        lists = {key: values for key, values in lists.items() if not (by_place and key in self.known("texts"))}
        if best := best_of({key: as_results(key, values, False) for key, values in lists.items()}):
            self.take("doc_ids", best)
            return False
        if self.known("doc_ids") or self.known("texts") or (by_place and self.known("pages")):
            return False
        single = [key for key in columns if key not in lists and as_ids(key, columns[key]) == SOME_DOCUMENT]
        self.take("doc_id", [] if doc else single)
        for native in () if ordered else _ORDERS:
            self.take(native, [key for key in self.scalars if native in words_of(key)])
        if not (doc or single) and (texts := [key for key in lists if as_results(key, lists[key], True)]):
            is_known = by_place or source.reader.problems or source.options.match == "passages"
            fix = f"pass {self.offers('texts', texts)}{'' if is_known else ', with --match passages'}"
            self.refuse("the results may be texts without ids", fix)
        said = [key for key in self.lists if _says_labels(key)]
        if said and not (doc or single or lists):
            fix = "check that --qrels and --run are not swapped, or add the results as doc_ids"
            self.refuse(f"this looks like labels: it has {show(said[0])} and no results", fix)
        return bool(doc or single or ordered or not (lists or self.known("error")))

    def has_objects(self, native: str) -> bool:
        values = self.values(self.known(native)[0])
        return any(type(item) is dict for value in values if isinstance(value, list) for item in value)

    def free_columns(self) -> Columns:
        """The keys that do not hold labels. One file may hold both labels and results."""
        echo = self.source.facts.echo
        labels = echo.key if echo and is_same_input(self.source, echo.path) else None
        columns = self.columns()
        return {key: columns[key] for key in columns if key != labels and not _says_labels(key)}

    def find_chunks(self, doc: list[str], ordered: bool) -> bool:
        """Whether each row is a chunk, with its text, its page or its lines."""
        texts = self.named("text") or [key for key in self.scalars if text_key({key: ""})]
        spans = any(span_keys(self.source, self.scalars, native) for native in SPANS)
        if len(texts) == 1 and ordered:
            self.found["text"] = texts[0]
        self.source.chunk_rows = "text" in self.found or spans
        return self.source.chunk_rows

    def without_spans(self, lists: Columns) -> Columns:
        """Lists of pages or lines stand beside the results."""
        for native in SPANS:
            fitting = [key for key in lists if span_end(key, native) and any(map(is_span, items_of(lists[key])))]
            keys = span_keys(self.source, fitting, native)
            if len(keys) == 1 and not self.known(native):
                self.found[native] = keys[0]
        return {key: values for key, values in lists.items() if not any(key in self.known(n) for n in SPANS)}

    # ---- What the guess leaves over ----

    def check_rows(self) -> None:
        for key in self.known("doc_id", True)[:1]:
            for record in self.source.sample:
                leftovers.check_home(self.source, self.line, record, key)
        native = next((native for native in _ORDERS if self.known(native, True)), "")
        if not native or self.source.options.order == "file":
            return
        key = self.known(native, True)[0]
        if native == "score" and not self.named("score") and self.is_echo(key, True):
            self.refuse_echo(key, [])
        for rows in () if self.named(native) else self.by_query():
            if all(is_number(as_number(row.get(key))) for row in rows):
                rows.sort(key=lambda row: as_number(row[key]), reverse=native == "score")
                leftovers.account_for_order(self.source, rows, key)

    def check_lists(self) -> None:
        for key in self.known("doc_ids")[:1] or self.known("texts")[:1]:
            for record in self.source.sample:
                leftovers.account_for_ranks(self.source, record, key)
            ids = names_in(self.values(key))
            used = {each for native in ("doc_ids", "texts", "sources", *SPANS) for each in self.known(native)}
            columns = {other: values for other, values in self.free_columns().items() if other not in used}
            lists = [other for other, values in columns.items() if are_lists(values) and not _says_other(other)]
            lists = [other for other in lists if mostly(is_name, names_in(columns[other]))]
            is_named = key in (self.source.part, *self.named("doc_ids"), *self.named("texts"))
            echo = self.source.facts.echo
            if self.is_echo(key) and (not is_named or (echo and is_same_input(self.source, echo.path))):
                self.refuse_echo(key, [] if is_named else lists)
            for other in () if is_named else lists:
                is_rival = says_output(other) or (
                    key in self.found.values() and as_results(other, columns[other], False)
                )
                if (is_rival or resemble(names_in(columns[other]), ids)) and self.differs(key, other):
                    leftovers.unused(self.source, other, columns[other], offer(self.source, "doc_ids", other), key)

    def differs(self, key: str, other: str) -> bool:
        return any(names_in([record.get(key)]) != names_in([record.get(other)]) for record in self.source.sample)

    def is_echo(self, key: str, are_pairs: bool = False) -> bool:
        """Whether the labels came from this key of this file, or of a copy in which at most half has changed."""
        echo = self.source.facts.echo
        if not echo or echo.key != key:
            return False
        if is_same_input(self.source, echo.path) and echo.above == self.source.above:
            return True
        sample = self.source.sample
        records = {_spelled(record) for record in echo.records[:1000]}
        if 2 * sum(_spelled(record) in records for record in sample) > len(sample):
            return True
        asked = next(iter(self.known("query_id") or self.known("query")), "")
        labels = {(str(record.get(asked)), *names_in([parsed(record.get(key))])) for record in echo.records[:1000]}
        lists = [(str(record.get(asked)), *names_in([parsed(record.get(key))])) for record in sample]
        return not are_pairs and labels.issuperset(lists)

    def refuse_echo(self, key: str, others: Sequence[str]) -> NoReturn:
        fix = "give the results of a search as the run"
        if flags := self.offers("doc_ids", others):
            fix = f"name the key of the results: {flags}"
        self.refuse(f"{show(key)} is the key of the labels, so this would score the labels against themselves", fix)


def _says_labels(key: str) -> bool:
    return "wanted" in kinds_of(key) and not says_output(key)


def _says_other(key: str) -> bool:
    return bool(kinds_of(key) & {"against", "also", "any", "other", "query", "answer", "keyword", "part"})


def _spelled(record: Json) -> str:
    return json.dumps({key: parsed(value) for key, value in record.items() if value not in (None, "")}, sort_keys=True)
