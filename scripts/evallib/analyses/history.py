"""--history: how far each run has drifted from its first night, which queries broke and when, and which only flap.

Every earlier run is scored under today's labels, so a change of labels never breaks the line.
"""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple

from ..core import (
    TIE,
    Block,
    Bullets,
    Evaluation,
    Finding,
    Heading,
    InputError,
    Json,
    Labels,
    Link,
    Message,
    Options,
    Origin,
    Run,
    Voice,
    about,
    depth_of,
    far_less_judged,
    from_argv,
    same_file,
)
from ..match.reader import FullReader
from ..read.history import earlier_runs, quick_answers, visible
from ..read.progress import Progress
from ..stats import sampling
from .evidence import between, units
from .figures import Curves, Line
from .gaps import to_depth

_BEYOND_CHANCE = 20  # queries; a run that misses every label in so many is broken, not weak
_BROKEN_SHOWN = 3


def refusals(options: Options, labels: Labels) -> Iterator[str]:
    if not labels.labelled:
        yield "--history scores earlier runs under today's labels. Fix: add them, or leave the flag out."
    elif os.path.exists(options.history) and not os.path.isdir(options.history):
        yield f"--history: {options.history} is no folder. Fix: give the folder that has a folder for each run."


class _Night(NamedTuple):
    """What is kept of a run. The lists follow the scored queries."""

    file: str
    values: Sequence[float | None]  # by the lead metric; None where the query failed or is missing
    returned: Sequence[int]  # how many results are in the top
    unjudged: Sequence[int]  # and how many of those have no label

    def places(self) -> list[int]:
        """Those of the queries that it answered."""
        return [place for place, value in enumerate(self.values) if value is not None]

    def judging(self, places: Sequence[int]) -> Json:
        return {key: sum(map(getattr(self, key).__getitem__, places)) for key in ("returned", "unjudged")}


def _night(evaluation: Evaluation, run: Run, query_ids: Sequence[str]) -> _Night:
    queries, lead = evaluation.labels.queries, evaluation.lead
    answers = list(map(run.answer, query_ids))
    values = [
        evaluation.score(queries[query_id], answer)[lead] if query_id in run.answers and not answer.error else None
        for query_id, answer in zip(query_ids, answers)
    ]
    return _Night(run.origin.file, values, [len(a.top) for a in answers], [a.unjudged for a in answers])


def _read(evaluation: Evaluation, name: str, path: str) -> Run:
    """Under the flags that shape a run, and none of those that add to the labels."""
    options = evaluation.options._replace(
        ignore_unknown_queries=True, weight="", by=(), queries=None, kept_depth=0, wants_scores=False
    )
    answers = quick_answers(path, evaluation.labels, options)
    if answers:
        return Run(name, Origin(from_argv(os.path.basename(path)), "native JSONL", [], path), answers)
    _, (run,) = FullReader(options).runs(evaluation.labels, {name: path})
    return run


def _by_files(run: Run) -> bool:
    return bool(run.matching and run.matching.by_files)


class _Past:
    """One run's earlier nights, but for those that say nothing of its quality."""

    def __init__(self, evaluation: Evaluation, name: str) -> None:
        self.evaluation = evaluation
        self.run = evaluation.runs[name]
        self.query_ids = [q for q in evaluation.scored if not evaluation.weights or evaluation.weights[q]]
        self.today = _night(evaluation, self.run, self.query_ids)
        self.nights: list[_Night] = []
        self.first: Run | None = None  # the only one that is kept whole
        self.unreadable: dict[str, str] = {}  # the cause, by file
        self.outages: list[str] = []
        self._asked: set[str] = set()

    def _runs(self, paths: Sequence[str]) -> Iterator[Run]:
        with Progress() as progress:
            for path in paths:
                if progress.due():
                    progress.show(f"reading {path}")
                try:
                    run = _read(self.evaluation, self.run.name, path)
                    if _by_files(run) != _by_files(self.run):
                        raise InputError("only one of it and today's run has pages or lines")
                except InputError as error:
                    cause = str(error).partition("\n")[0].partition(". Fix: ")[0]
                    self.unreadable[from_argv(os.path.basename(path))] = cause.removeprefix(path).lstrip(": ")
                else:
                    yield run

    def _is_outage(self, run: Run, night: _Night, following: Run) -> bool:
        """Labels grow, so a night is held to the queries that had been asked by then; the first, by the next one."""
        self._asked.update(run.answers, () if self._asked else following.answers)
        answered = night.places()
        if 2 * len(answered) < len(self._asked.intersection(self.query_ids)) or not answered:
            return True
        with_results, today = (sum(bool(each.returned[place]) for place in answered) for each in (night, self.today))
        if 2 * with_results < today:
            return True
        then, now = night.judging(answered), self.today.judging(answered)
        matches_nothing = then["unjudged"] == then["returned"] and not any(night.values)
        return matches_nothing and len(answered) >= _BEYOND_CHANCE and now["unjudged"] < now["returned"]

    def _is_today(self, path: str) -> bool:
        """The file itself, or the runner's copy. Two collections may have equal results, but never equal times."""
        today = self.run.origin.path
        is_timed = any(answer.latency for answer in self.run.answers.values())
        is_copy = is_timed and os.path.isfile(today) and os.path.isfile(path) and filecmp.cmp(path, today, False)
        return is_copy or same_file(path, today)

    def read(self, paths: Sequence[str]) -> None:
        earlier = [path for path in paths[:-1] if not same_file(path, self.run.origin.path)]
        runs = self._runs([*earlier, *filterfalse(self._is_today, paths[-1:])])
        following = next(runs, self.run)
        while following is not self.run:
            run, following = following, next(runs, self.run)
            night = _night(self.evaluation, run, self.query_ids)
            if self._is_outage(run, night, following):
                self.outages.append(night.file)
            else:
                self.nights.append(night)
                self.first = self.first or run

    def _ids(self, places: Sequence[int]) -> list[str]:
        return [self.query_ids[place] for place in places]

    def points(self) -> Json:
        """Over the queries that all answered. An outage today has no say in which those are, and scores 0."""
        nights = [*self.nights, self.today]
        is_outage = 2 * len(self.today.places()) < len(self.query_ids)
        columns = zip(*(night.values for night in (self.nights if is_outage and self.nights else nights)))
        places = [place for place, values in enumerate(columns) if None not in values]
        query_ids = self._ids(places)
        means = [self.evaluation.mean((night.values[place] or 0 for place in places), query_ids) for night in nights]
        points = [{"file": night.file, "mean": mean} for night, mean in zip(nights, means)]
        return {"points": points, "point_queries": len(places)}

    def _deltas(self, first: Run, query_ids: Sequence[str], key: str, depth: int | None = None) -> list[float]:
        new, old = (to_depth(self.evaluation, run, query_ids, key, depth) for run in (self.run, first))
        return [after - before for after, before in zip(new, old)]

    def _by_metric(self, first: Run, query_ids: Sequence[str], depth: int | None = None) -> Json:
        mean = self.evaluation.mean
        return {key: mean(self._deltas(first, query_ids, key, depth), query_ids) for key in self.evaluation.columns}

    def drift(self) -> Json | None:
        """Over the queries that the first night answered. One that fails today scores 0."""
        if self.first is None:
            return None
        evaluation = self.evaluation
        query_ids = self._ids(self.nights[0].places())
        by_metric = self._by_metric(self.first, query_ids)
        test = sampling.Sample(*units(evaluation, query_ids)).test(self._deltas(self.first, query_ids, evaluation.lead))
        drift = {
            "delta": by_metric[evaluation.lead],
            "queries": len(query_ids),
            "ci95": test.ci95,
            "since": self.first.origin.file,
            "by_metric": by_metric,
        }
        depth = depth_of(self.first.answers.values())
        if 0 < depth < min(evaluation.coverage(self.run.name)["depth"], max(evaluation.options.k)):
            drift["to_first_depth"] = {"depth": depth, "by_metric": self._by_metric(self.first, query_ids, depth)}
        return drift

    def queries(self) -> Json:
        """A night on which a query failed neither ends nor starts a stretch."""
        broken: list[Json] = []
        flapping = []
        for place in self.nights[0].places() if self.nights else ():
            start, now = (night.values[place] or 0 for night in (self.nights[0], self.today))
            line = [(night.values[place], night.file) for night in self.nights]
            states = [
                (value < start - TIE, file) for value, file in [*line, (now, self.today.file)] if value is not None
            ]
            stretches = [next(stretch) for _, stretch in groupby(states, itemgetter(0))]
            is_worse, since = stretches[-1]
            if is_worse:
                broken.append({"query_id": self.query_ids[place], "since": since, "delta": now - start})
            if sum(not is_worse for is_worse, _ in stretches[1:]) >= 2:
                flapping.append(self.query_ids[place])
        return {"broken": sorted(broken, key=lambda row: row["delta"]), "flapping": flapping}

    def as_json(self) -> Json:
        left_out = {"left_out": self.outages, "unreadable": list(self.unreadable)}
        return {**self.points(), "drift": self.drift(), **self.queries(), **left_out}

    def _uneven_judging(self) -> Iterator[Message]:
        """Labels that were made for one night's results favour that night."""
        more, less = [], []
        for night in self.nights:
            places = [place for place in night.places() if self.today.values[place] is not None]
            then, now = night.judging(places), self.today.judging(places)
            if far_less_judged(now, then):
                more.append(night.file)
            elif far_less_judged(then, now):
                less.append(night.file)
        if more:
            template = (
                "{n} earlier {n:run is|runs are} judged far more than today's, so a fall may come from the labels; "
                "label today's results: {files:60}"
            )
            yield Message("history_uneven_judging", template, {"n": len(more), "files": more[:3]})
        if less:
            template = (
                "{n} earlier {n:run is|runs are} judged far less than today's, which can hide a fall; "
                "label the results of the first one too: {files:60}"
            )
            yield Message("history_uneven_judging", template, {"n": len(less), "files": less[:3]})

    def warnings(self) -> Iterator[Message]:
        if self.unreadable:
            template = (
                "{n} {n:file|files} of the history cannot be read and {n:is|are} left out: {files:60}. First: {cause}"
            )
            files, cause = list(self.unreadable), next(iter(self.unreadable.values()))
            yield Message("history_unreadable", template, {"n": len(files), "files": files, "cause": cause})
        if self.outages:
            template = (
                "{n} earlier {n:run is|runs are} left out of the history, for answering under half of the queries "
                "or matching no label: {files:60}"
            )
            yield Message("history_left_out", template, {"n": len(self.outages), "files": self.outages})
        if not self.evaluation.labels.targets:
            yield from self._uneven_judging()


def _absent(evaluation: Evaluation, histories: Mapping[str, Json]) -> Iterator[Message]:
    """A history that is lost or misnamed looks like a first night, on which every gate passes."""
    folder, since = evaluation.options.history, evaluation.options.since
    held = visible(folder)
    starting = [name for name, past in histories.items() if not any(map(past.get, ("drift", "left_out", "unreadable")))]
    cut_off = [name for name in starting if len(earlier_runs(folder, name, since)) < len(earlier_runs(folder, name))]
    new = [name for name in starting if name not in cut_off]
    baseline = evaluation.baseline
    if baseline in new and baseline not in held and len(evaluation.runs) > 1:
        new.remove(baseline)  # a saved one has no history
    values = {"folder": from_argv(folder), "since": since}
    if cut_off:
        template = "every earlier run of {names:60} comes before --since {since}"
        yield Message("history_empty", template, {**values, "names": cut_off})
    if new and (found := sorted(set(held).difference(evaluation.runs))):
        template = "the history {folder} has no earlier run of {names:60}; it holds {found:60}"
        yield Message("history_empty", template, {**values, "names": new, "found": list(map(from_argv, found))})
    if not os.path.exists(folder):
        yield Message("history_empty", "the history {folder} does not exist yet", values)


# ---- Words ---------------------------------------------------------------------------------------


def _drift_sentences(say: Voice, evaluation: Evaluation, name: str, history: Json) -> Iterator[str]:
    drift = history["drift"]
    delta, interval = drift["delta"], drift["ci95"]
    if abs(delta) <= TIE:
        template = "**{name} has not drifted** since {since:60}: {metric} is the same over {n} {n:query|queries}."
    elif delta < 0:
        template = "**{name} has fallen since {since:60}**: {metric} {delta:+.4f} over {n} {n:query|queries}."
    else:
        template = "**{name} has risen since {since:60}**: {metric} {delta:+.4f} over {n} {n:query|queries}."
    metric = evaluation.columns[evaluation.lead].title
    yield say(template, name=name, since=drift["since"], metric=metric, delta=delta, n=drift["queries"])
    if abs(delta) > TIE and interval:
        is_clear = drift["queries"] >= sampling.MIN_UNITS and (interval[1] < 0 or interval[0] > 0)
        template = "The 95% interval is {ends}." if is_clear else "That may be chance (95% interval {ends})."
        yield say(template, ends=between(say, interval))
    if shallow := drift.get("to_first_depth"):
        template = "The first lists end at rank {depth}; to that depth it is {delta:+.4f}."
        yield say(template, depth=shallow["depth"], delta=shallow["by_metric"][evaluation.lead])
    if history["broken"]:
        yield say("{n} {n:query is|queries are} worse than then.", n=len(history["broken"]))


def _course(say: Voice, evaluation: Evaluation, history: Json) -> Iterator[str]:
    """The line of the plot, in words."""
    points = history["points"]
    if history["point_queries"]:
        template = "Over {nights} runs and the {n} {n:query|queries} that all answered: {first:.4f} to {last:.4f}."
        means = [point["mean"] for point in points]
        yield say(template, nights=len(points), n=history["point_queries"], first=means[0], last=means[-1])
        steps = {point["file"]: point["mean"] - before for before, point in zip(means, points[1:])}
        worst = min(steps, key=steps.__getitem__)
        if len(steps) > 1 and steps[worst] < -TIE:
            yield say("The largest fall, {delta:+.4f}, came with {file:60}.", delta=steps[worst], file=worst)
    if (newer := len(evaluation.scored) - history["drift"]["queries"]) and not evaluation.weights:
        template = "The drift leaves out {n} {n:query|queries} that the first run lacks; --since starts it later."
        yield say(template, n=newer)


def _query_blocks(say: Voice, evaluation: Evaluation, name: str, history: Json) -> Iterator[Block]:
    flapping = set(history["flapping"])
    broken = [row for row in history["broken"] if row["query_id"] not in flapping]
    shown = broken[: say.room if say.on_page else _BROKEN_SHOWN]
    lines = []
    for row in shown:
        query = say.query(row["query_id"], evaluation.labels.queries[row["query_id"]])
        lines.append(say("{query} {delta:+.4f}, worse since {since:60}.", query=query, **row))
    if lines:
        yield Block("detail", Bullets(lines, [Link(row["query_id"], name) for row in shown]))
        yield from say.hidden("detail", len(broken), len(shown))
    if flapping:
        template = "{n} {n:query only flaps|queries only flap}, falling and coming back: {ids:40}."
        yield Block("detail", say(template, n=len(flapping), ids=history["flapping"]))


def _plot(say: Voice, evaluation: Evaluation, name: str, history: Json) -> Curves:
    metric = evaluation.columns[evaluation.lead].title
    line = Line(say.show(name, "60"), [(place, point["mean"]) for place, point in enumerate(history["points"])])
    files = [say.show(point["file"], "60") for point in history["points"]]
    note = say("Every run is scored under today's labels; the last is today's.")
    return Curves(say("{metric} over time", metric=metric), note, say("Night"), metric, [line], x_names=files)


def _blocks(say: Voice, evaluation: Evaluation, histories: Mapping[str, Json]) -> Iterator[Block]:
    names = [name for name, history in histories.items() if history["drift"]]
    names.sort(key=lambda name: histories[name]["drift"]["delta"])
    if not names:
        yield Block("decision", say("The history has no earlier run to compare with, so this one is the start."))
    shown = names[: say.room if say.on_page else 2]
    for name in shown:
        history = histories[name]
        yield Block("decision", say.paragraph(_drift_sentences(say, evaluation, name, history)))
        yield Block("detail", Heading(say("History of {name:60}", name=name)))
        yield Block("detail", say.paragraph(_course(say, evaluation, history)))
        if say.on_page and history["point_queries"]:
            yield Block("detail", _plot(say, evaluation, name, history))
        yield from _query_blocks(say, evaluation, name, history)
    yield from say.hidden("decision", len(names), len(shown))


def analyse(evaluation: Evaluation) -> Finding:
    options = evaluation.options
    histories = {}
    warnings: list[Message] = []
    for name in evaluation.runs:
        past = _Past(evaluation, name)
        past.read(earlier_runs(options.history, name, options.since))
        histories[name] = past.as_json()
        warnings += about(name, past.warnings())
    warnings = [*_absent(evaluation, histories), *warnings]
    return Finding({"history": histories}, warnings, lambda say: _blocks(say, evaluation, histories))
