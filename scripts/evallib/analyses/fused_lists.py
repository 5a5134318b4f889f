"""The runs that --fuse is given: whether their results can be merged, and what each fusion of them scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations

from ..core import NO_ANSWER, Answer, Evaluation, InputError, Json, Query, Run, show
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

    def top(self, query_id: str, setting: Setting) -> Sequence[str]:
        return fusion.fuse(self.of(query_id), setting).docs[: self.evaluation.options.k[0]]

    def values(self, query_id: str, settings: Sequence[Setting]) -> list[float]:
        """The query's lead metric under each setting."""
        by_labels = self._by_targets if self.evaluation.labels.targets else self._by_ids
        return by_labels(query_id, settings)

    def _by_ids(self, query_id: str, settings: Sequence[Setting]) -> list[float]:
        query = self.evaluation.labels.queries[query_id]
        grades = query.grades
        wanted = grades.keys() if self._lead.metric.deep else set(filter(grades.get, grades))

        @cache  # neighbouring settings mostly agree
        def measure(*ranks: tuple[str, int]) -> float:
            judged = [(rank, grades[doc], doc) for doc, rank in ranks]
            return self.evaluation.measure(query, NO_ANSWER._replace(judged=judged), self._lead)

        return [measure(*ranks.items()) for ranks in fusion.ranks(self.of(query_id), settings, wanted)]

    def _by_targets(self, query_id: str, settings: Sequence[Setting]) -> list[float]:
        """Each result takes what it met in its own list to its new rank, so no text is matched again."""
        query = self.evaluation.labels.queries[query_id]
        answers = [run.answer(query_id) for run in self.runs]
        by_run = list(map(_marks, answers))
        match = next((answer.cover for answer in answers if answer.cover), None)
        if match is None:
            return self._by_ids(query_id, settings)  # no run answered
        values = []
        for setting, ranks in zip(settings, fusion.ranks(self.of(query_id), settings, set().union(*by_run))):
            marks = tuple(
                mark._replace(rank=rank)
                for name, rank in ranks.items()
                for place in setting.used
                for mark in by_run[place].get(name, ())
            )
            answer = NO_ANSWER._replace(judged=_judged(query, marks), cover=match._replace(marks=marks))
            values.append(self.evaluation.measure(query, answer, self._lead))
        return values

    def judging(self, setting: Setting) -> Json:
        """The fused run's results in the top k and how many have no label, as its coverage would count them."""
        returned = unjudged = 0
        for query_id, query in self.evaluation.labels.queries.items():
            top = self.top(query_id, setting)
            returned += len(top)
            unjudged += len(set(top).difference(query.grades))
        return {"returned": returned, "unjudged": unjudged}

    def forbidden_queries(self, setting: Setting) -> list[str]:
        """A fusion can lift into the top k what each run alone leaves below it."""
        labels = self.evaluation.labels
        found = []
        for query_id in filter(labels.forbidden.__contains__, labels.queries):
            answers = [self.runs[place].answer(query_id) for place in setting.used]
            names = {answer.kept[rank - 1] for answer in answers for rank in answer.forbidden_kept}
            if names.intersection(self.top(query_id, setting)):
                found.append(query_id)
        return found

    def check(self) -> None:
        """Refuse runs in which a name does not stand for one result."""
        problems = [*map(_repeated, self.runs), *map(_unplaced, self.runs)]
        if not any(problems):
            problems = [_unlike(*pair) for pair in combinations(self.runs, 2)]
        if any(problems):
            raise InputError("\n".join(filter(None, problems)))


def _marks(answer: Answer) -> Mapping[str, Sequence[Mark]]:
    """By the name of each kept result that counts toward a target, its marks."""
    marks: dict[str, list[Mark]] = {}
    for mark in answer.cover.marks if answer.cover else ():
        if mark.state in MEETING and mark.rank <= len(answer.kept):
            marks.setdefault(answer.kept[mark.rank - 1], []).append(mark)
    return marks


def _meeting(marks: Sequence[Mark]) -> Iterator[Mark]:
    """Those that meet their target: alone, or by covering half of a passage together with the ones above."""
    covered: dict[tuple[str, int], set[int]] = {}
    for mark in marks:
        if mark.state == "whole":
            yield mark
        elif mark.piece:
            passage, length, start, end = mark.piece
            characters = covered.setdefault((mark.target, passage), set())
            characters.update(range(start, end))
            if 2 * len(characters) >= length:
                yield mark


def _judged(query: Query, marks: Sequence[Mark]) -> list[tuple[int, float, str]]:
    met: dict[str, int] = {}
    for mark in _meeting(marks):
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
