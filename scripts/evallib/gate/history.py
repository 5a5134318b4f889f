"""--history: how far each run has drifted from its first night, which queries broke and when, and which only flap.

Every earlier run is scored under today's labels, so a change of labels never breaks the line.
"""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse, groupby
from typing import NamedTuple

from ..analyses.comparable import as_baseline, paired
from ..analyses.evidence import units
from ..analyses.paired import Paired, Values, far_less_judged
from ..core import (
    TIE,
    Evaluation,
    Finding,
    InputError,
    Json,
    Labels,
    Message,
    Options,
    Run,
    about,
    from_argv,
    same_file,
)
from ..match.inputs import read_run
from ..read.history import earlier_runs, visible
from ..read.progress import Progress
from ..read.reports import Part
from ..stats import sampling
from .course import Course, blocks
from .table import require_a_start


def refusals(options: Options, labels: Labels) -> Iterator[str]:
    if not labels.labelled:
        yield "--history scores earlier runs under today's labels. Fix: add them, or leave the flag out."
    elif os.path.exists(options.history) and not os.path.isdir(options.history):
        yield f"--history: {options.history} is no folder. Fix: give the folder that has a folder for each run."


class _Night(NamedTuple):
    file: str
    values: Values  # by the lead metric, for the scored queries in which it has no gap


def _read(evaluation: Evaluation, today: Run, path: str) -> Run:
    """Under the flags that shape a run, and none of those that add to the labels."""
    options = evaluation.options._replace(
        ignore_unknown_queries=True, weight="", by=(), queries=None, kept_depth=0, wants_scores=False
    )
    run = read_run(options, evaluation.labels, today.name, path)
    if run.matching and today.matching and run.matching.by_files != today.matching.by_files:
        raise InputError("only one of it and today's run has pages or lines")
    return run


def _is_copy(path: str, today: Run) -> bool:
    """Whether it is a copy of today's run. Two collections may have equal results, but seldom equal times."""
    is_timed = any(answer.latency for answer in today.answers.values())
    both_exist = os.path.isfile(today.origin.path) and os.path.isfile(path)
    return is_timed and both_exist and filecmp.cmp(path, today.origin.path, shallow=False)


def _query_course(line: Sequence[float]) -> tuple[int, bool]:
    """From a query's value on each night: the night since which it is broken, or 0; and whether it only flaps.

    It broke on the night on which it lost everything, or else on that of its largest fall, since it was last as good
    as at the start. It only flaps if it came back twice, and is not down further or for longer than it was then.
    """
    start, now = line[0], line[-1]
    stretches = groupby(range(len(line)), lambda night: line[night] < start - TIE)
    dips = [list(nights) for is_worse, nights in stretches if is_worse]
    last = dips.pop() if now < start - TIE else []
    is_usual = any(len(dip) >= len(last) for dip in dips) and any(line[n] <= now for dip in dips for n in dip)
    falls = [n for n in reversed(last) if line[n - 1] > line[n]]
    since = max(falls, key=lambda n: (now == line[n] == 0, round(line[n - 1] - line[n], 9)), default=0)
    return since, len(dips) >= 2 and is_usual


class _Line:
    """One run's earlier nights, but for those that say nothing of its quality."""

    def __init__(self, evaluation: Evaluation, name: str) -> None:
        self.evaluation = evaluation
        self.run = evaluation.runs[name]
        self.query_ids = [q for q in evaluation.scored if not evaluation.weights or evaluation.weights[q]]
        self.today = self._night(self.run, ("missing", "failed"))
        self.nights: list[_Night] = []
        self.first: Run | None = None  # the only one that is kept whole
        self.unreadable: dict[str, str] = {}  # the cause, by file
        self.unreadable_start = ""  # the cause for the first of those, if no night came before it
        self.outages: list[str] = []
        paths = earlier_runs(evaluation.options.history, name, evaluation.options.since)
        with Progress() as progress:
            for path in paths:
                if progress.due():
                    progress.show(f"reading {path}")
                may_be_copy = path == paths[-1] and name not in evaluation.options.fresh
                if not (same_file(path, self.run.origin.path) or (may_be_copy and _is_copy(path, self.run))):
                    self._add(path)

    def _night(self, run: Run, reasons: Sequence[str] = ()) -> _Night:
        """Without the queries that have a gap for one of these reasons, or else for any."""
        evaluation, queries = self.evaluation, self.evaluation.labels.queries
        gaps = as_baseline(evaluation, run)["gaps"]
        left_out = {query_id for reason in reasons or gaps for query_id in gaps.get(reason, ())}
        query_ids = filterfalse(left_out.__contains__, self.query_ids)
        values = {q: evaluation.score(queries[q], run.answer(q))[evaluation.lead] or 0.0 for q in query_ids}
        return _Night(run.origin.file, values)

    def _is_outage(self, run: Run, night: _Night) -> bool:
        """Most of its queries failed or came back empty, unlike today's; or it has under half of the first night's."""
        asked = list(filter(run.answers.__contains__, self.query_ids))
        failed = len([q for q in asked if run.answers[q].error])
        then, now = (
            len([q for q in asked if q in each.answers and each.answers[q].length]) for each in (run, self.run)
        )
        is_short = bool(self.nights) and 2 * len(night.values) < len(self.nights[0].values)
        return 2 * failed > len(asked) or 2 * then < now or is_short

    def _add(self, path: str) -> None:
        file = from_argv(os.path.basename(path))
        try:
            run = _read(self.evaluation, self.run, path)
        except InputError as error:
            cause = str(error).partition("\n")[0].partition(". Fix: ")[0].replace(path, file)
            self.unreadable[file] = cause if cause.startswith(file) else f"{file}: {cause}"
            self.unreadable_start = self.unreadable_start or ("" if self.first else self.unreadable[file])
            return
        if self._is_outage(run, night := self._night(run)):
            self.outages.append(file)
        else:
            self.nights.append(night)
            self.first = self.first or run

    def _points(self) -> Json:
        """Over the queries that all answered. An outage today has no say in which those are, and scores 0."""
        nights = [*self.nights, self.today]
        deciding = self.nights if self.nights and 2 * len(self.today.values) < len(self.query_ids) else nights
        query_ids = [q for q in self.query_ids if all(q in night.values for night in deciding)]
        means = [self.evaluation.mean((night.values.get(q, 0) for q in query_ids), query_ids) for night in nights]
        points = [{"file": night.file, "mean": mean} for night, mean in zip(nights, means)]
        return {"points": points, "point_queries": len(query_ids)}

    def _drift(self, first: Run, pair: Paired) -> Json:
        """Over the comparable queries. One that fails today scores 0."""
        evaluation = self.evaluation

        def by_metric(deltas_of: Callable[[str], Values]) -> Json:
            return {key: pair.mean(deltas) if (deltas := deltas_of(key)) else None for key in evaluation.columns}

        deltas = pair.deltas(evaluation.lead, pair.comparable)
        drift = {
            "delta": pair.mean(deltas) if deltas else None,
            "queries": len(deltas),
            "ci95": sampling.Sample(*units(evaluation, pair.comparable)).test(list(deltas.values())).ci95,
            "since": first.origin.file,
            "by_metric": by_metric(lambda key: pair.deltas(key, pair.comparable)),
            "on_all_queries": by_metric(lambda key: pair.deltas(key, pair.weights)),
            "worst_possible": by_metric(pair.worst_deltas),
            "not_comparable": pair.reasons,
            "comparable_share": pair.share,
        }
        if deltas and any(map(pair.is_shallow, evaluation.columns)):
            drift["to_first_depth"] = {"depth": pair.old.depth, "by_metric": by_metric(pair.fair_deltas)}
        if first.ignored and not evaluation.options.ignore_unknown_queries:
            drift["lost_queries"] = first.ignored
        then, now = (_judging(run, pair.comparable) for run in (first, self.run))
        if far_less_judged(now, then):
            drift["less_judged"] = "today"
        elif far_less_judged(then, now):
            drift["less_judged"] = "first"
        return drift

    def _queries(self, query_ids: Sequence[str]) -> Json:
        """A night on which a query failed neither ends nor starts a stretch."""
        broken: list[Json] = []
        flapping = []
        for query_id in query_ids:
            nights = [*(night for night in self.nights if query_id in night.values), self.today]
            line = [night.values.get(query_id, 0) for night in nights]
            since, only_flaps = _query_course(line)
            if since:
                broken.append({"query_id": query_id, "since": nights[since].file, "delta": line[-1] - line[0]})
            if only_flaps:
                flapping.append(query_id)
        return {"broken": sorted(broken, key=lambda row: row["delta"]), "flapping": flapping}

    def _means(self, pair: Paired) -> Iterator[tuple[str, float]]:
        """Each night's over the drift's queries. One that failed keeps its last value, but scores 0 today."""
        values = dict.fromkeys(pair.comparable, 0.0)
        for night in [*self.nights, self.today] if values else ():
            values = {q: night.values.get(q, 0 if night is self.today else last) for q, last in values.items()}
            yield night.file, pair.mean(values)

    def _absence(self) -> Json:
        """What the history holds in place of this run's line, unless it is a saved baseline, which needs none."""
        options, name = self.evaluation.options, self.run.name
        own = [f"{name}/{os.path.basename(path)}" for path in earlier_runs(options.history, name)]
        is_saved_baseline = name == self.evaluation.baseline and name not in options.live
        if is_saved_baseline and len(self.evaluation.runs) > 1 and not own:
            return {}
        others = sorted(set(visible(options.history)).difference(self.evaluation.runs))
        return {"instead": list(map(from_argv, [*own[-3:], *others])), "started": "start_history" in options.given}

    def course(self) -> Course:
        left_out: Json = {"left_out": self.outages, "unreadable": list(self.unreadable)}
        if self.unreadable_start:
            left_out["unreadable_start"] = self.unreadable_start
        if self.first is None or not self.query_ids:
            return Course({**self._points(), "drift": None, **self._queries(()), **left_out, **self._absence()})
        pair = paired(self.evaluation, self.run.name, self.first)
        data = {**self._points(), "drift": self._drift(self.first, pair), **self._queries(pair.comparable), **left_out}
        first = self.first._replace(name=f"{self.run.name} @ {self.first.origin.file}")
        return Course(data, first, list(self._means(pair)))

    def warnings(self, data: Json) -> Iterator[Message]:
        if "instead" in data and not data["started"]:
            template = "the history has no earlier run of it to compare with; it holds {found:60}"
            yield Message("history_empty", template, {"found": data["instead"] or Message("", "nothing", {})})
        if self.unreadable:
            template = (
                "{n} {n:file|files} of the history cannot be read and {n:is|are} left out: {files:60}. First: {cause}"
            )
            files, cause = list(self.unreadable), next(iter(self.unreadable.values()))
            yield Message("history_unreadable", template, {"n": len(files), "files": files, "cause": cause})
        if self.outages:
            template = "{n} earlier {n:run is|runs are} left out, for answering under half of the queries: {files:60}"
            yield Message("history_left_out", template, {"n": len(self.outages), "files": self.outages})
        if side := (data["drift"] or {}).get("less_judged"):  # labels that were made for one night favour that night
            template = "the first night is judged far less than today's, which can hide a fall; label its results too"
            if side == "today":
                template = "the first night is judged far more than today's, so a fall may come from the labels"
            yield Message("history_uneven_judging", template, {})


def _judging(run: Run, query_ids: Sequence[str]) -> Json:
    answers = list(map(run.answer, query_ids))
    return {"returned": sum(len(each.top) for each in answers), "unjudged": sum(each.unjudged for each in answers)}


def analyse(evaluation: Evaluation) -> Finding:
    courses: dict[str, Course] = {}
    warnings: list[Message] = []
    for name in evaluation.runs:
        line = _Line(evaluation, name)
        courses[name] = line.course()
        warnings += about(name, line.warnings(courses[name].data))
    data = {"history": {name: course.data for name, course in courses.items()}}
    if "start_history" in evaluation.options.given:
        require_a_start(Part("the history", (), data))
    return Finding(data, warnings, lambda say: blocks(say, evaluation, courses))
