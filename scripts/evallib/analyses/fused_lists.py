"""The runs that --fuse is given: whether their results can be merged, and what each fusion of them scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, starmap

from ..core import NO_ANSWER, Answer, Evaluation, Json, Query, Run, refuse_all, show
from ..match.targets import MEETING, Mark
from ..stats import fusion
from ..stats.fusion import Ranked, Setting
from . import scores


class Lists:
    """The runs to fuse, query by query. Results of two runs are the same result if they have the same name."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.runs = [evaluation.runs[name] for name in evaluation.options.fuse]
        self.window = max(fusion.WINDOW, *evaluation.options.k)
        self._lead = evaluation.columns[evaluation.lead]

    def of(self, query_id: str) -> list[Ranked]:
        answers = (run.answer(query_id) for run in self.runs)
        return [Ranked(answer.kept[: self.window], scores.first(answer, self.window)) for answer in answers]

    def top(self, query_id: str, setting: Setting) -> set[str]:
        return set(fusion.fuse(self.of(query_id), setting).docs[: self.evaluation.k])

    def values(self, query_id: str, settings: Sequence[Setting]) -> Iterator[float]:
        """The query's lead metric under each setting. Only the ranks of the results that bear on it are worked out."""
        query, lists = self.evaluation.labels.queries[query_id], self.of(query_id)
        answers = [run.answer(query_id) for run in self.runs]
        match = next((answer.cover for answer in answers if answer.cover), None)

        @cache  # neighbouring settings mostly agree
        def by_ids(*ranks: tuple[str, int]) -> float:
            judged = [(rank, query.grades[doc], doc) for doc, rank in ranks]
            return self.evaluation.measure(query, NO_ANSWER._replace(judged=judged), self._lead)

        if match is None:
            wanted = {doc for doc, grade in query.grades.items() if grade or self._lead.metric.deep}
            yield from (by_ids(*ranks.items()) for ranks in fusion.ranks(lists, settings, wanted))
            return
        by_run = list(map(_marks, answers))
        for setting, ranks in zip(settings, fusion.ranks(lists, settings, set().union(*by_run))):
            marks = tuple(  # each result takes what it met in its own list to its new rank, so no text is matched again
                mark._replace(rank=rank)
                for name, rank in ranks.items()
                for place in setting.used
                for mark in by_run[place].get(name, ())
            )
            answer = NO_ANSWER._replace(judged=_judged(query, marks), cover=match._replace(marks=marks))
            yield self.evaluation.measure(query, answer, self._lead)

    def judging(self, setting: Setting) -> Json:
        """The fused run's results in the top k and how many have no label, as its coverage would count them."""
        returned = unjudged = 0
        for query_id, query in self.evaluation.labels.queries.items():
            top = self.top(query_id, setting)
            returned += len(top)
            unjudged += len(top.difference(query.grades))
        return {"returned": returned, "unjudged": unjudged}

    def has_forbidden(self, query_id: str, setting: Setting) -> bool:
        """A fusion can lift into the top k what each run alone leaves below it."""
        answers = [self.runs[place].answer(query_id) for place in setting.used]
        names = {answer.kept[rank - 1] for answer in answers for rank in answer.forbidden_kept}
        return bool(names and names & self.top(query_id, setting))

    def check(self) -> None:
        """Refuse runs in which a name does not stand for one result."""
        refuse_all(list(filter(None, [*map(_repeated, self.runs), *map(_unplaced, self.runs)])))
        refuse_all(list(filter(None, starmap(_unlike, combinations(self.runs, 2)))))


def _marks(answer: Answer) -> Mapping[str, Sequence[Mark]]:
    """By the name of each kept result that counts toward a target, its marks."""
    marks: dict[str, list[Mark]] = {}
    for mark in answer.cover.marks if answer.cover else ():
        if mark.state in MEETING and mark.rank <= len(answer.kept):
            marks.setdefault(answer.kept[mark.rank - 1], []).append(mark)
    return marks


def _judged(query: Query, marks: Sequence[Mark]) -> list[tuple[int, float, str]]:
    """A result meets a target alone, or by covering half of a passage together with the results above it."""
    met: dict[str, int] = {}
    covered: dict[tuple[str, int], set[int]] = defaultdict(set)
    for mark in marks:
        if mark.state == "whole":
            met.setdefault(mark.target, mark.rank)
        elif mark.piece:
            passage, length, start, end = mark.piece
            covered[mark.target, passage].update(range(start, end))
            if 2 * len(covered[mark.target, passage]) >= length:
                met.setdefault(mark.target, mark.rank)
    judged = [(rank, query.grades[target], target) for target, rank in met.items()]
    return sorted(judged, key=lambda each: (each[0], -each[1]))


# ---- Each of these gives a problem, or "" ----


def _repeated(run: Run) -> str:
    """Chunks that have no ids of their own are named by their file and page, and so can share a name."""
    for query_id, answer in run.answers.items():
        if len(set(answer.kept)) < len(answer.kept):
            name = next(name for name in answer.kept if answer.kept.count(name) > 1)
            cause = f"--fuse must tell results apart, and query {show(query_id)} has {show(name)} more than once"
            fix = "give each chunk an id of its own; or, to fuse whole files or pages, pass --dedupe"
            return f"{run.origin.file}: {cause}. Fix: {fix}."
    return ""


def _unplaced(run: Run) -> str:
    matching = run.matching
    if matching and (matching.by_files or any(answer.cover and answer.cover.merged for answer in run.answers.values())):
        lacks = " and ".join(matching.lacks)
        fix = f"collect it with its {lacks}, or go by whole files with --match ids"
        return f"{run.origin.file}: --fuse needs the {lacks} that the labels name, and this run has none. Fix: {fix}."
    return ""


def _unlike(first: Run, second: Run) -> str:
    """Two chunkings give one id to different texts, which shows where only one of them holds a target."""
    for query_id in first.answers if first.matching else ():
        answers = first.answer(query_id), second.answer(query_id)
        held = [
            {(name, mark.target) for name, marks in _marks(answer).items() for mark in marks if mark.state == "whole"}
            for answer in answers
        ]
        shared = set(answers[0].kept).intersection(answers[1].kept)
        if names := sorted(name for name, _ in held[0] ^ held[1] if name in shared):
            cause = (
                f"--fuse takes {show(names[0])} for one result, but for query {show(query_id)} "
                "it meets a label in one of these runs and not in the other"
            )
            fix = "fuse searches of the same chunks, each chunk with an id of its own and the same text, file and page"
            return f"{first.origin.file}, {second.origin.file}: {cause}. Fix: {fix}."
    return ""
