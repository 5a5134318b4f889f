"""One query in the explorer: each run's list, and where each label stands in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..analyses import selection
from ..analyses.losses import astray_words
from ..analyses.queries import Explorer
from ..analyses.slices import Slice, slices_of
from ..core import Answer, Evaluation, Json, Voice
from ..match.targets import Mark, Places, highlighted, places_of
from ..read.texts import cut

_LABEL = 1000  # characters of a query, and of a label that is text


class Ranked(NamedTuple):
    """A run's list. assets/pages/report.js reads these fields in this order, and those of Row."""

    score: float | None
    top: list[int]  # places in the row's `docs`
    marks: str  # how each of those is judged, with | between them
    found: list[int]  # the rank of each of the row's labels, at any depth, or 0
    more: Json  # what few lists have to tell; `Standings._more` has the keys


class Row(NamedTuple):
    query_id: str
    text: str
    category: str
    slices: list[int]  # of --by
    weight: float | None
    docs: list[str]  # the names of its results and labels
    twins: list[int]  # for each of `docs`, the first that is the same result; empty if each is its own
    labels: list[tuple[int, float]]  # places in `docs`, with their grades
    unlisted: int  # further labels above grade 0
    lists: list[Ranked]  # by run
    texts: list[int]  # for each of `docs`, its place among the page's texts


class Entry(NamedTuple):
    row: Row
    texts: list[str]  # of the row's docs, whole


class _Doc(NamedTuple):
    name: str
    text: str
    repeat: int = 0  # two chunks of one page may differ in nothing else. A label that is no result has -1


def _numbered(pairs: Iterable[tuple[str, str]]) -> list[_Doc]:
    seen = Counter[tuple[str, str]]()
    docs = []
    for pair in pairs:
        docs.append(_Doc(*pair, seen[pair]))
        seen[pair] += 1
    return docs


def cause_words(say: Voice, source: Explorer) -> dict[str, str]:
    return {**source.wording.causes(say), "label_gap": say("the drop may not be real")}


def _causes(regression: Json) -> list[str]:
    """Unjudged results are named only where they could undo the drop, as in report.md."""
    return [cause for cause in regression["causes"] if cause != "label_gap" or regression.get("may_not_be_real")]


def _target(say: Voice, places: Places) -> str:
    return cut(say(" or ").join(place.text if place.is_quote else place.name for place in places), _LABEL)


def _near(say: Voice, answer: Answer, label: str) -> tuple[str, int, str] | None:
    """For a label that the list does not meet: how near it came, at which rank, and where that result is from."""
    if not answer.cover:
        return None
    if ranks := answer.cover.ranks(label):
        return say("cut"), ranks[0], ""
    mark = answer.cover.astray(label)
    return mark and (astray_words(say)[mark.state], mark.rank, cut(mark.source, _LABEL))


def matches(evaluation: Evaluation, answer: Answer, texts: Sequence[str], limit: int) -> dict[int, Any]:
    """By place in the list, the ranges of a result's text that cover a passage, within its first characters."""
    marks: dict[int, list[Mark]] = {}
    for mark in answer.cover.marks if answer.cover else ():
        if mark.span and mark.rank <= len(texts):
            marks.setdefault(mark.rank - 1, []).append(mark)
    return {at: highlighted(cut(texts[at], limit).removesuffix("…"), found) for at, found in marks.items()}


class Standings:
    def __init__(self, say: Voice, evaluation: Evaluation, source: Explorer, chosen: selection.Selection) -> None:
        self._say = say
        self._evaluation = evaluation
        self._wording = source.wording
        self._known = source.excerpts.for_page()
        self._reach = chosen.reach
        self._runs = [evaluation.runs[name] for name in chosen.runs]
        comparisons = {name: evaluation.data["comparisons"][name] for name in chosen.runs[1:]}
        codes = list(cause_words(say, source))
        self._causes = {
            (name, each["query_id"]): [codes.index(cause) for cause in _causes(each)]
            for name, comparison in comparisons.items()
            for each in comparison.get("regressions", ())
        }
        # Two chunkings give one id to other texts.
        overlaps = (comparison.get("overlap", {}) for comparison in comparisons.values())
        self._by_text = bool(evaluation.labels.targets) or any(each.get("by") == "text" for each in overlaps)
        self.slices: list[Slice] = [part for part in slices_of(evaluation) if part.key != "category"]
        self._slices_of: dict[str, list[int]] = {}
        for place, part in enumerate(self.slices):
            for query_id in part.query_ids:
                self._slices_of.setdefault(query_id, []).append(place)

    def _results(self, query_id: str) -> list[list[_Doc]]:
        """Each run's. A run without texts borrows those of the others."""
        lists = []
        for run in self._runs:
            docs = selection.listed(self._evaluation, run.answer(query_id))
            lists.append(list(zip(docs, self._known.of(run, query_id, docs))))
        lent = {} if self._by_text else {doc: text for pairs in reversed(lists) for doc, text in pairs if text}
        return [_numbered((doc, text or lent.get(doc, "")) for doc, text in pairs) for pairs in lists]

    def _label(self, name: str, results: Sequence[Sequence[_Doc]]) -> _Doc:
        if self._evaluation.labels.targets:
            return _Doc(_target(self._say, places_of(self._evaluation.labels, name)), "", -1)
        texts = [doc.text for docs in results for doc in docs if doc.name == name]
        texts += [documents.get(name, "") for documents in self._known.documents.values()]
        return _Doc(name, next(filter(None, texts), ""))

    def _identity(self, doc: _Doc) -> Hashable:
        return " ".join(doc.text.split()) if self._by_text and doc.text else (doc.name, doc.repeat)

    def _below(self, answer: Answer, shown: Sequence[_Doc], firsts: Mapping[Hashable, int]) -> Json:
        """The ranks of the row's other results in the rest of a list; and how far down it is known, if not all is."""
        by_text = self._by_text and any(doc.text for doc in shown)
        names = selection.kept(answer)[: self._reach]
        texts = answer.texts if by_text else [""] * len(names)
        docs = _numbered(zip(names, texts))
        ranks = {self._identity(doc): rank for rank, doc in reversed(list(enumerate(docs, 1)))}
        if not self._evaluation.labels.targets:
            ranks.update({(doc, 0): rank for rank, _, doc in answer.judged})
        known = max(len(docs), len(shown))
        return {
            "ranks": sorted((firsts[doc], rank) for doc, rank in ranks.items() if rank > len(shown) and doc in firsts),
            "known": known if known < answer.length else 0,
        }

    def _more(self, name: str, query_id: str, unmet: Mapping[int, str]) -> Json:
        run = self._evaluation.runs[name]
        answer = run.answer(query_id)
        return {
            "causes": self._causes.get((name, query_id)),
            "error": cut(answer.error, 300),
            "missing": query_id not in run.answers,
            "end": selection.context_end(self._evaluation, answer),
            "forbidden": {rank: cut(rule, _LABEL) for rank, rule in answer.forbidden},
            "near": {place: near for place, label in unmet.items() if (near := _near(self._say, answer, label))},
        }

    def entry(self, query_id: str) -> Entry:
        evaluation = self._evaluation
        query = evaluation.labels.queries[query_id]
        results = self._results(query_id)
        labels = {name: self._label(name, results) for name in selection.listed_labels(query)}
        docs = list(dict.fromkeys([*(doc for shown in results for doc in shown), *labels.values()]))
        places = {doc: place for place, doc in enumerate(docs)}
        firsts = {self._identity(doc): places[doc] for doc in reversed(docs)}

        lists = []
        for run, shown in zip(self._runs, results):
            answer = run.answer(query_id)
            (score,) = evaluation.values(run.name, evaluation.lead, [query_id])
            marks = self._wording.marks(self._say, query, answer._replace(top=[doc.name for doc in shown]))
            ranks = {name: rank for rank, _, name in answer.judged}
            unmet = {place: name for place, name in enumerate(labels) if name not in ranks}
            more = {**self._below(answer, shown, firsts), **self._more(run.name, query_id, unmet)}
            ranked = Ranked(
                score and round(score, 9),
                [places[doc] for doc in shown],
                "|".join(marks).replace("**", ""),
                [ranks.get(name, 0) for name in labels],
                {key: value for key, value in more.items() if value},
            )
            lists.append(ranked)

        row = Row(
            query_id,
            "" if query.query == query_id else cut(query.query, _LABEL),
            query.category,
            self._slices_of.get(query_id, []),
            (evaluation.weights or {}).get(query_id),
            [doc.name for doc in docs],
            [firsts[self._identity(doc)] for doc in docs] if len(firsts) < len(docs) else [],
            [(places[doc], query.grades[name]) for name, doc in labels.items()],
            sum(map(bool, query.grades.values())) - len(labels),
            lists,
            [],
        )
        return Entry(row, [doc.text for doc in docs])
