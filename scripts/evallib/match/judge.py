"""The one judge: a run's native records become Results, and each list an Answer.

Plain ids are judged at once. Targets wait for the whole run, so those lists go to listings.py.
"""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from .. import core
from ..core import MAX_RESULTS, Answer, Json, Labels, Options, Query, Source, is_error, is_number, show
from ..read import texts as shown
from ..read.documents import Document
from ..read.mapping import Doubt, Field
from ..read.places import Place, Result, Span, place_in, relative, spans_of
from ..read.target_names import needs, places_of
from .patterns import broken_rule, contained

_LISTS = ("doc_ids", "sources", "texts", "pages", "lines")
_NOT_JUST_IDS = frozenset(_LISTS[1:])
_NO_PAGE = ((-1, -1),)  # a page without a number, such as "iv", which no label can name


class RetryByFiles(Exception):
    """The labels name this run's sources, so it must be judged again, with each result known by its file."""


class Judge:
    """Holds the lists of one run against the labels. `documents` describe the results that have only an id."""

    def __init__(
        self,
        source: Source,
        labels: Labels,
        options: Options,
        labelled: Container[str],
        documents: Mapping[str, Document] | None,
        by_files: bool,
    ) -> None:
        self.source = source
        self.labels = labels
        self.options = options
        self.labelled = labelled  # every id and file that the labels name
        self.documents = documents
        self.by_files = by_files or options.match == "ids"
        self.needs = needs(labels)  # the keys of a run that they use
        self._needs_places = not self.needs.isdisjoint(("pages", "lines"))
        changes_ids = options.source_root or options.ignore_identical_ids or options.match
        self._ids_will_do = not (self.needs or changes_ids or options.wants_scores)
        self._deduping = options._replace(dedupe=True)  # the runner drops repeats, so what it saved may have some
        self._room = shown.ROOM

        self.made_results = False  # whether any list needed more than its ids
        self.listings = None
        if labels.targets:
            from .listings import Listings  # plain ids need none of the matching behind it

            self.listings = Listings(labels, options)

    def answer(self, line: int, query_id: str, record: Json, query: Query) -> Answer:
        if self._ids_will_do and _NOT_JUST_IDS.isdisjoint(record):
            options = self._deduping if "asked" in record else self.options
            return core.answer_in(self.source, options, line, query_id, record, query)
        if is_error(record.get("error")):
            return core.with_details(self.source, line, record, core.NO_ANSWER)
        self.made_results = True
        results, scores = self._results(line, query_id, record)
        places = [place for name in query.grades for place in places_of(self.labels, name)] if self.listings else []
        results = self._located(results, places)
        kept = self._without_repeats(line, query_id, record, results)
        if repeats := len(results) - len(kept):
            results, scores = [results[at] for at in kept], [scores[at] for at in kept]
        if self.listings:
            has_texts = "texts" in record or self.documents is not None
            if results and not has_texts and any(place.is_quote for place in places):
                cause = f"{self.source.place(line)}: the labels quote text, and these results have none"
                fix = "name their key with --field texts=KEY or text=KEY, or pass --docs FILE with their ids and texts"
                raise Doubt(cause, [("--match", "ids")], fix)
            self.listings.add(query_id, results, places, has_texts)
        answer = self._answer_of(query, results, scores, repeats)
        if query_id in self.labels.forbidden:
            answer = self._with_forbidden(line, query_id, query, answer, results)
        return core.with_details(self.source, line, record, answer)

    # -- From a record to its Results --

    def _columns(self, line: int, record: Json) -> Json:
        """The record's lists. One that the labels do not use may have another length, and is then left out."""
        refuse = partial(self.source.refuse, line)
        given = {key: record[key] for key in (*_LISTS, "scores") if record.get(key) is not None}
        lead = next(iter(given), "scores")
        if lead == "scores":
            refuse("doc_ids is missing", "list the document ids, best first, or write [] for no results")
        lists = {}
        for key, values in given.items():
            if type(values) is list and len(values) == len(given[lead]):
                lists[key] = values
            elif key == lead or key in self.needs or (key == "scores" and self.options.wants_scores):
                if type(values) is not list:
                    refuse(f"{key} is {show(values)}, not a list", "give one item for each result, best first")
                cause = f"there are {len(given[lead])} {lead} and {len(values)} {key}"
                refuse(cause, "give one for each result, with null where there is none")
        if len(lists[lead]) > MAX_RESULTS:
            refuse(f"the list is over the limit of {MAX_RESULTS:,} results", "cut it nearer to k")
        return lists

    def _ids(self, line: int, what: str, values: list[Any], may_lack: bool) -> list[str]:
        if set(map(type, values)) != {str} or not (may_lack or all(values)):
            values = [
                "" if may_lack and each in (None, "") else self.source.identifier(line, what, each) for each in values
            ]
        root = self.options.source_root
        return [relative(name, root) for name in values] if root else values

    def _pages(self, line: int, value: Any) -> tuple[Span, ...]:
        try:
            return spans_of(value)
        except ValueError:
            if type(value) is not str:
                self._refuse_if_needed(line, "pages", value)
            return _NO_PAGE

    def _lines(self, line: int, value: Any) -> Span | None:
        try:
            return next(iter(spans_of(value)), None)
        except ValueError:
            self._refuse_if_needed(line, "lines", value)
            return None

    def _refuse_if_needed(self, line: int, key: str, value: Any) -> None:
        if key in self.needs:
            cause = f"a result's {key} cannot be read: {value!r:.60}"
            self.source.refuse(line, cause, "give a number, [first, last], or null")

    def _results(self, line: int, query_id: str, record: Json) -> tuple[list[Result], Sequence[Any]]:
        lists = self._columns(line, record)
        size = len(next(iter(lists.values())))
        ids = sources = texts = [""] * size
        if "doc_ids" in lists:
            ids = self._ids(line, "a document id", lists["doc_ids"], len(lists.keys() - {"scores"}) > 1)
        if "sources" in lists:
            sources = self._ids(line, "a source", lists["sources"], True)
        if "texts" in lists:
            texts = [text if type(text) is str else "" for text in lists["texts"]]
        pages: Iterable[tuple[Span, ...]] = repeat(())
        lines: Iterable[Span | None] = repeat(None)
        if self._needs_places or self.listings or not (self.labels.labelled or any(ids)):
            if "pages" in lists:
                pages = [self._pages(line, each) for each in lists["pages"]]
            if "lines" in lists:
                lines = [self._lines(line, each) for each in lists["lines"]]
        rows = zip(ids, sources, texts, pages, lines, repeat(()))
        results = list(map(tuple.__new__, repeat(Result), rows))  # twice as quick as calling Result
        scores = lists.get("scores") or [None] * size
        if self.options.wants_scores and (odd := [each for each in scores if each is not None and not is_number(each)]):
            self.source.refuse(line, f"a score is {show(odd[0])}", "use a finite number, or null if there is none")
        if self.options.ignore_identical_ids and query_id in ids:
            self.source.tally("dropped {n} {n:result|results} whose id is the query's", n=ids.count(query_id))
            results, scores = (
                [each for each, doc in zip(values, ids) if doc != query_id] for values in (results, scores)
            )
        if self.documents is not None:
            results = [self._described(line, result, "texts" in lists) for result in results]
        return results, scores

    def _described(self, line: int, result: Result, has_text: bool) -> Result:
        assert self.documents is not None
        document = self.documents.get(result.id)
        if not document:
            if self.labels.targets and self.labels.targets.must_have_texts and not has_text:
                fix = "give the chunks that this run was made from, with --docs NAME=FILE"
                self.source.refuse(line, f"--docs has no text for {show(result.id)}", fix)
            return result
        lines = result.lines or self._lines(line, document.lines)
        pages = result.pages or self._pages(line, document.pages)
        text = result.text if has_text or not self.labels.targets else document.text
        return Result(result.id, result.source or document.source, text, pages, lines)

    def _located(self, results: list[Result], places: Sequence[Place]) -> list[Result]:
        """The results, with the lines or the page that their ids spell, and the labels that they contain."""
        if self._needs_places or self.options.match == "ids":
            results = [_with_place_of_id(result) for result in results]
        if self._needs_places and any(place.pages and not place.source for place in places):
            results = list(map(_with_page_of_number, results))
        if self.options.match == "contains":
            names = [place.source for place in places if place.source]
            results = [result._replace(contains=contained(names, result)) for result in results]
        return results

    def _names_of(self, results: Sequence[Result]) -> list[str]:
        """What each result is known by."""
        if not self.labels.targets or self.options.match == "ids":
            return list(map(self._name_as_document, results))
        by_text = "texts" in self.needs
        return [
            shown.name_of(each.text)
            if by_text and each.text and not (each.id or each.pages or each.lines)
            else each.name
            for each in results
        ]

    def _name_as_document(self, result: Result) -> str:
        """Plain labels are met by a result's id, or else by its source."""
        if result.id in self.labelled:
            return result.id
        if result.source in self.labelled:
            if result.id and not self.by_files:
                raise RetryByFiles
            return result.source
        if name := (result.source or result.id) if self.by_files else (result.id or result.source):
            return name
        if not (self.labels.targets or self.source.problems) and any(q.grades for q in self.labels.queries.values()):
            cause = f"{self.source.path}: a result has no id or source, and the labels name documents"
            raise Doubt(cause, [("--match", "passages")], "give each result its id")
        return shown.name_of(result.text) if result.text else result.name

    def _without_repeats(self, line: int, query_id: str, record: Json, results: Sequence[Result]) -> Sequence[int]:
        """The indices of the results that count. Chunks may share an id where the labels can tell them apart."""
        by_ids = self.options.match == "ids"
        may_be_chunks = self.labels.targets or by_ids
        are_chunks = any(each.pages or each.lines or (may_be_chunks and (each.source or each.text)) for each in results)
        keys: Sequence[object]
        if self.options.dedupe and not ("texts" in self.needs and are_chunks):
            keys = (
                [each._replace(text="") for each in results] if are_chunks and not by_ids else self._names_of(results)
            )
        elif are_chunks:
            return range(len(results))
        else:
            keys = [(each.id, each.source) if each.id else index for index, each in enumerate(results)]
        first: dict[object, int] = {}
        for index, key in enumerate(keys):
            first.setdefault(key, index)
        if len(first) < len(keys) and not (self.options.dedupe or "asked" in record):
            core.report_repeat(self.source, line, query_id, [result.id for result in results if result.id])
        return list(first.values())

    # -- What is kept of them --

    def _answer_of(self, query: Query, results: Sequence[Result], scores: Sequence[Any], repeats: int) -> Answer:
        """With targets nothing is judged yet, and no result is unjudged."""
        k, depth = self.options.k[0], self.options.kept_depth
        details: Json = {"length": len(results), "repeats": repeats, "texts": self._shown(results)}
        if self.options.wants_scores and any(score is not None for score in scores):
            details["scores"] = scores[:depth]
        if self.listings:
            details.update(files=[sys.intern(each.source or each.id) for each in results[: 10 * k]], unjudged=0)
            results, query = results[: max(k, depth)], core.NO_LABELS
        return core.answer_of(self._names_of(results), query, self.options)._replace(**details)

    def _shown(self, results: Sequence[Result]) -> Sequence[str]:
        """The first texts: nearly whole while there is room, and then their opening words."""
        texts = [result.text for result in results]
        if not any(texts):
            return []
        texts = texts[: shown.shown_depth(self.options, texts)]
        if self._room <= 0:
            return shown.Packed([shown.cut(text, shown.SHORT) for text in texts])
        kept = [shown.cut(text, shown.LONG) for text in texts]
        self._room -= sum(map(len, kept))
        return kept

    def _with_forbidden(
        self, line: int, query_id: str, query: Query, answer: Answer, results: Sequence[Result]
    ) -> Answer:
        root = self.options.source_root
        rules = self.labels.forbidden[query_id]
        rooted = {rule._replace(source=relative(rule.source, root) or "*" * bool(rule.source)): rule for rule in rules}
        wanted = [place for name, grade in query.grades.items() if grade for place in places_of(self.labels, name)]
        shown_to, kept_to = len(answer.top), len(answer.kept)
        found = []
        for rank, result in enumerate(results[: max(shown_to, kept_to)], 1):
            is_placed = all(result.id or result.source if rule.source else result.pages for rule in rules)
            if rank <= shown_to and not is_placed:
                cause = f"result {rank} does not say where it is from, so it could be a forbidden one"
                offer = Field("ignore", "forbidden").offer
                raise Doubt(f"{self.source.place(line)}: {cause}", [offer], "give each result its source")
            if rule := broken_rule(list(rooted), wanted, result):
                found.append((rank, rooted[rule].name))
        top = [(rank, rule) for rank, rule in found if rank <= shown_to]
        return answer._replace(forbidden=top, forbidden_kept=[rank for rank, _ in found if rank <= kept_to])


def _with_page_of_number(result: Result) -> Result:
    """In a search of one book, a bare number is a page."""
    is_page = result.id.isdecimal() and len(result.id) < 10 and not (result.source or result.pages)
    return Result("", "", result.text, spans_of(result.id)) if is_page else result


def _with_place_of_id(result: Result) -> Result:
    place = place_in(result.id)
    if place.is_id:
        return result
    return result._replace(
        source=result.source or place.source, pages=result.pages or place.pages, lines=result.lines or place.lines
    )
