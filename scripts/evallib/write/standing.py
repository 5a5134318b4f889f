"""One query in the explorer: each run's list, and where each label stands in it.

Everything is judged and put into words here. assets/pages/report.js reads the fields of these tuples in their order.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from ..analyses import selection
from ..analyses.losses import astray_words
from ..analyses.queries import Explorer
from ..core import MAX_RESULTS, TIE, Answer, Evaluation, Query, Run
from ..match.cover import down_to, share_of
from ..match.targets import highlighted
from ..read.target_names import places_of
from ..read.texts import LONG, cut
from .links import PageVoice
from .markup import size_of, unmarked

_NAME = 1000  # characters of a query, and of a label that is text
_OPENING, _MATCHED = 200, 8000  # characters of a text once room is short, and of one that covers a passage
_GRADED = ("ndcg", "judged_ndcg", "err")  # the metrics that count any grade above 0, whatever --min-grade says


class Notes(NamedTuple):
    """What is said of a result."""

    badge: str
    style: str  # of the badge
    forbidden: str  # why it is, if it is
    is_counted: bool  # by the lead metric
    end: str  # the sentence under the last result that is counted
    pieces: tuple[tuple[int, bool, bool], ...]  # of its text: where each ends, if it is marked, and if it is counted


class Result(NamedTuple):
    name: str
    identity: int  # the same wherever this result stands, though two chunkings give it two names
    text: int  # this and `notes` are places in the page's pool
    notes: int


class Standing(NamedTuple):
    """A label in one list."""

    share: float  # how much of it the lead metric counts, from 0 to 1
    words: tuple[str, ...]  # where it is, and then any remarks


class Ranked(NamedTuple):
    score: float | None
    results: list[int]  # places in the row's `results`
    standings: list[int]  # for each of the row's labels, a place in the pool
    below: list[tuple[int, int]]  # the identity and rank of other lists' results that this one has further down
    known: int  # how far down this list was searched for them, or 0 if to its end
    trouble: str


class Row(NamedTuple):
    query_id: str
    text: str
    weight: float | None
    sets: Sequence[int]  # places among the page's sets of queries
    results: list[Result]
    labels: list[tuple[str, float, int]]  # name, grade and text
    unlisted: int  # further labels above grade 0
    lists: list[Ranked]  # by run


class Pool:
    """The values that many rows repeat, each held once."""

    def __init__(self) -> None:
        self.places: dict[Hashable, int] = {}
        self.size = 0  # in bytes

    def add(self, value: Hashable) -> int:
        if value not in self.places:
            self.places[value] = len(self.places)
            self.size += size_of(value)
        return self.places[value]

    def fitted(self, text: str, room: float, is_matched: bool = False) -> str:
        """A text stays whole while half of the room is free. Then it keeps its opening, unless it covers a passage."""
        whole = cut(text, _MATCHED if is_matched else LONG)
        if whole in self.places or self.size < (room if is_matched else room / 2):
            return whole
        return cut(text, _OPENING) if self.size < room else ""


def _pieces(text: str, marked: Sequence[tuple[int, int]], counted: int) -> tuple[tuple[int, bool, bool], ...]:
    """Ten characters with (2, 5) marked and four counted are split at 2, 4, 5 and 10. A plain text has no pieces."""
    if not marked and counted >= len(text):
        return ()
    ends = sorted({len(text), min(counted, len(text)), *chain(*marked)} - {0})
    return tuple((end, any(start < end <= stop for start, stop in marked), end <= counted) for end in ends)


def _ranks(keys: Iterable[str]) -> dict[tuple[str, int], int]:
    """Two chunks of one page may differ in nothing, so each key is paired with how often it has come."""
    ranks: dict[tuple[str, int], int] = {}
    seen: dict[str, int] = {}
    for rank, key in enumerate(keys, 1):
        seen[key] = seen.get(key, 0) + 1
        ranks[key, seen[key]] = rank
    return ranks


def _tied(scores: Sequence[float | None]) -> list[float | None]:
    """Scores that the report takes for a tie become equal, so that the script needs no tolerance of its own."""
    return [score and round(next(tie for tie in scores if tie and abs(tie - score) <= TIE), 12) for score in scores]


class Standings:
    def __init__(self, say: PageVoice, evaluation: Evaluation, source: Explorer, reach: int) -> None:
        self.pool = Pool()
        self._say = say
        self._evaluation = evaluation
        self._lead = evaluation.columns[evaluation.lead]
        self._wording = source.wording
        self._known = source.excerpts.for_page()
        self._documents = dict(ChainMap(*map(dict, self._known.documents.values())))  # of any run
        self._reach = reach
        self._words = cache(lambda template, **values: unmarked(say(template, **values)))
        self._notes = cache(lambda mark, *rest: self.pool.add(Notes(*self._badge(mark), *rest)))  # few differ
        # Two chunkings give one id to other texts.
        overlaps = (comparison.get("overlap", {}) for comparison in evaluation.data["comparisons"].values())
        self._by_text = bool(evaluation.labels.targets) or any(each.get("by") == "text" for each in overlaps)

    def _counts(self, grade: float) -> bool:
        return grade > 0 if self._lead.metric.name in _GRADED else self._evaluation.options.scale.relevant(grade)

    def _last_counted(self, query: Query, answer: Answer) -> int:
        scale = self._evaluation.options.scale
        if not scale.scores(query.ideal):
            return MAX_RESULTS
        if self._lead.metric.name == "rprec":
            return sum(map(scale.relevant, query.ideal))
        return selection.counted(self._evaluation, answer)

    def _share(self, query: Query, answer: Answer, label: str, rank: int) -> float:
        metric, k = self._lead
        match = answer.cover
        if metric.labels != "text":
            return float(self._counts(query.grades[label]) and 0 < rank <= self._last_counted(query, answer))
        if not (match and match.cover.total and label in match.names):
            return 0.0
        found = match.cover
        limit = found.reach[match.sizes.index(k)] if metric.cutoff == "characters" else down_to(found.returned, k)
        return share_of(found, match.names.index(label), limit)

    def _standing(self, query: Query, answer: Answer, label: str, rank: int) -> Standing:
        """Where a list has a label, at any depth, or else how near it came."""
        say, match, share = self._words, answer.cover, self._share(query, answer, label, rank)
        if rank:
            words = [say("rank {rank}", rank=rank)]
        elif match and (ranks := match.ranks(label)):
            words = [say("cut"), say("rank {rank}", rank=ranks[0])]
        elif match and (mark := match.astray(label)):
            words = [astray_words(self._say)[mark.state], say("rank {rank}", rank=mark.rank), cut(mark.source, _NAME)]
        else:
            words = [say("not found")]
        if 0 < share < 1:
            words.append(say("{n}% counted", n=max(1, int(100 * share))))
        elif rank and not share:
            words.append(say("not counted"))
        return Standing(share, tuple(words))

    def _badge(self, mark: str) -> tuple[str, str]:
        """For one of Wording.marks: a grade, which is bold above 0; a question mark; or a word."""
        say = self._words
        if not self._evaluation.labels.labelled:
            return "", ""
        if mark == "?":
            return say("Unjudged"), "unjudged"
        if mark != "0" and not mark.startswith("**"):
            return mark, "partial"
        grade = mark.strip("*")
        return say("Grade {grade}", grade=grade), "relevant" if self._counts(float(grade)) else ""

    def _results(
        self, query: Query, answer: Answer, shown: Sequence[tuple[str, str]], identities: Iterable[int], room: float
    ) -> Iterable[Result]:
        say, metric = self._words, self._lead.title
        marks = self._wording.marks(self._say, query, answer.with_top([name for name, _ in shown]))
        last, context_end = self._last_counted(query, answer), selection.context_end(self._evaluation, answer)
        rules = dict(answer.forbidden)
        for rank, ((name, text), identity, mark) in enumerate(zip(shown, identities, marks), 1):
            matches = [each for each in answer.cover.marks if each.rank == rank and each.span] if answer.cover else []
            is_hidden = rank in rules or rank in answer.forbidden_kept
            text = "" if is_hidden else self.pool.fitted(text, room, bool(matches))
            counted, end = len(text), ""
            if context_end and rank == last:
                counted = context_end[1]
                end = say("{metric} ends {n:,} characters into this result.", metric=metric, n=counted)
            elif rank == last < answer.length:
                end = say("{metric} counts down to here.", metric=metric)
            forbidden = say("The labels forbid {name}.", name=rules[rank]) if rank in rules else ""
            pieces = _pieces(text, highlighted(text.removesuffix("…"), matches) if matches else (), counted)
            name = "" if text and name.startswith("text:") else name
            yield Result(name, identity, self.pool.add(text), self._notes(mark, forbidden, rank <= last, end, pieces))

    def _keys(self, answer: Answer, shown: Sequence[tuple[str, str]]) -> Sequence[str]:
        """What tells a list's results from one another, as far down as that is known."""
        if self._by_text and any(text for _, text in shown):
            return [" ".join(text.split()) or name for name, text in shown]
        return selection.kept(answer)[: max(self._reach, len(shown))]

    def _label(self, name: str, grade: float, text: str, room: float) -> tuple[str, float, int]:
        """A target is named by its quote or its place, and has no other text."""
        say, labels = self._words, self._evaluation.labels
        if labels.targets:
            names = (place.text if place.is_quote else place.name for place in places_of(labels, name))
            name = cut(say(" or ").join(names), _NAME)
        return name, grade, self.pool.add(self.pool.fitted(text, room))

    def _trouble(self, run: Run, query_id: str) -> str:
        say, answer = self._words, run.answer(query_id)
        if query_id not in run.answers:
            return say("the run lacks the query")
        if answer.error:
            return say("Error: {error}.", error=answer.error)
        return "" if answer.length else say("No results.")

    def row(self, query_id: str, sets: Sequence[int], room: float) -> Row:
        """Texts are added to the pool until it has `room` bytes."""
        evaluation, runs = self._evaluation, self._say.runs.values()
        query, answers = evaluation.labels.queries[query_id], [run.answer(query_id) for run in runs]
        listed = [selection.listed(evaluation, answer) for answer in answers]
        lists = [list(zip(names, self._known.of(run, query_id, names))) for run, names in zip(runs, listed)]
        own = {name: text for shown in reversed(lists) for name, text in shown if text}

        def borrowed(name: str) -> str:
            """Where an id means one text, the labels and any run that lacks it take it from the others."""
            return "" if self._by_text else own.get(name) or self._documents.get(name, "")

        ranks = [_ranks(self._keys(answer, shown)) for answer, shown in zip(answers, lists)]
        in_sight = dict.fromkeys(key for keys, shown in zip(ranks, lists) for key in list(keys)[: len(shown)])
        identities = {key: place for place, key in enumerate(in_sight)}
        labels = selection.listed_labels(query)

        results: dict[Result, int] = {}
        ranked: list[Ranked] = []
        scores = _tied([evaluation.score(query, answer)[evaluation.lead] for answer in answers])
        for run, answer, score, shown, keys in zip(runs, answers, scores, lists, ranks):
            shown = [(name, text or borrowed(name)) for name, text in shown]
            found = self._results(query, answer, shown, map(identities.__getitem__, keys), room)
            met = {label: rank for rank, _, label in answer.judged}
            # A label's rank is known at any depth, and that of another result only as far as the keys go.
            deep = {**{(label, 1): rank for label, rank in met.items() if not self._by_text}, **keys}
            ranked.append(
                Ranked(
                    score,
                    [results.setdefault(result, len(results)) for result in found],
                    [self.pool.add(self._standing(query, answer, label, met.get(label, 0))) for label in labels],
                    [(identities[key], rank) for key, rank in deep.items() if rank > len(shown) and key in identities],
                    len(keys) if len(keys) < answer.length else 0,
                    self._trouble(run, query_id),
                )
            )
        return Row(
            query_id,
            "" if query.query == query_id else cut(query.query, _NAME),
            (evaluation.weights or {}).get(query_id),
            sets,
            list(results),
            [self._label(label, query.grades[label], borrowed(label), room) for label in labels],
            sum(map(bool, query.grades.values())) - len(labels),
            ranked,
        )
