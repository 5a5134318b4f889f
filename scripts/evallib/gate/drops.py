"""The rules that hold a run against an earlier one. Each names a figure, and `_decide` holds it to the limit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from ..analyses.comparable import reasons_in_words
from ..analyses.paired import Paired, Reasons, Values, far_less_judged, not_comparable
from ..analyses.passages import UNEVEN
from ..core import TIE, InputError, Scale, Voice, as_plain, is_number, show
from ..read.reports import Part
from ..stats import MIN_UNITS, sampling
from .stored import Case, Outcome, Stored, listed, reasons_in

_COLLECT_AGAIN = "collect the baseline again, with today's questions, documents and depth"
_START_AGAIN = "set --since to a later night whose search was sound; if that is tonight, pass --start-history once"
_STEPS = {
    "stale_label": "mend those labels, which label.py check lists",
    "whole_files": "collect the runs with their pages and lines, or go by files with --match ids",
}


def _decide(
    limit: float,
    baseline: str,
    step: str,
    *,
    on_all: float,  # what the rule holds to its limit, such as the mean delta
    comparable: float | None,  # the same on the comparable queries; None if no query is
    to_depth: float | None,  # the same, with both runs cut to the baseline's depth
    worst: float | None,  # what a run that finds nothing would get on the comparable queries
    share: float,  # of the queries that are comparable
    reasons: Reasons,  # why the others are not
) -> tuple[bool, bool]:
    """Whether a drop rule holds, and whether it could have failed. The comparable queries alone can fail it."""

    def breaks(figure: float | None) -> bool:
        return figure is not None and figure < -limit - TIE

    if breaks(comparable):
        return False, True
    why = as_plain(reasons_in_words(Voice("en"), reasons))
    if share < 0.5 - TIE:
        remedy = _STEPS.get(max(reasons, key=lambda reason: len(reasons[reason]), default=""), step)
        raise InputError(f"under half of the queries can be compared with {baseline}: {why}. Fix: {remedy}.")
    if breaks(on_all):
        remedy = next((_STEPS[reason] for reason in _STEPS if reason in reasons), step)
        cause = f"against {baseline} it holds on the comparable queries, but not on all ({on_all:+.4f})"
        raise InputError(f"{cause}: {why}. Fix: {remedy}.")
    if breaks(to_depth):
        cause = f"{baseline} is too shallow: with both runs cut to its depth, the rule breaks ({to_depth:+.4f})"
        raise InputError(f"{cause}. Fix: {step}.")
    if not worst:  # the baseline scores 0, so even the worst candidate could not fall
        raise InputError(
            f"{baseline} has no hit, so no drop can show. Fix: see that its ids match the labels, or {step}."
        )
    return True, breaks(worst)


class _Pair:
    """A run and its baseline, from one report or from two."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.run = run = case.run
        if case.previous:
            self.comparison = run.part._replace(value={})
            self.baseline = Stored(case.previous, run.name)
            self.title = case.say("the previous {name:60}", name=run.name)
        else:
            self.comparison = run.report.at("comparisons").get(run.name, {})
            if not self.comparison.value:
                run.part.refuse("has nothing to compare with", "evaluate a baseline before it, or pass --previous")
            self.baseline = Stored(run.report, self.comparison.at("baseline").of_type(str))
            self.title = case.say.show(self.baseline.name, "60")
        if self.comparison.get("same_file").value:
            run.part.refuse("is the same file as its baseline, so no drop can show", "give each run its own file")
        if not self.baseline.part.get("by_files").value:
            run.require_places()
        self.paired = self._paired()
        self.deltas = self.paired.deltas(case.metric, self.paired.comparable)

    def _paired(self) -> Paired:
        metric, report = self.case.metric, self.run.report
        old, new = self.baseline.side(metric), self.run.side(metric)
        before, after = old.values(metric), new.values(metric)
        if before.keys() != after.keys():
            self.baseline.part.refuse("scores other queries than today's run", "evaluate both with today's labels")
        if (stored := self.comparison.get("not_comparable")).value is not None:
            reasons = reasons_in(stored)
        else:  # a report does not say which labels a run met, so a query's fall is put down to its stale label
            stale = report.at("qrels").get("stale_labels", {}).names()
            reasons = not_comparable(old, new, [q for q in stale if after.get(q, 0) < before.get(q, 0) - TIE])
        scale = Scale(str(report.at("settings", "gain").value), report.at("settings", "min_grade").number())
        return Paired(old, new, reasons, {query_id: self.run.weight(query_id) for query_id in after}, scale)

    def outcome(self, figure: Callable[[Values], float], clause: str, fallen: Values) -> Outcome:
        paired, metric = self.paired, self.case.metric
        holds, could_fail = _decide(
            self.case.limit,
            f"the baseline {show(self.baseline.name)}",
            _COLLECT_AGAIN,
            comparable=figure(self.deltas) if self.deltas else None,
            to_depth=figure(paired.fair_deltas(metric)) if self.deltas else None,
            worst=figure(paired.worst_deltas(metric)) if self.deltas else None,
            on_all=figure(paired.deltas(metric, paired.weights)),
            share=paired.share,
            reasons=paired.reasons,
        )
        return Outcome(holds, could_fail, [clause, *self._remarks(holds, fallen)])

    def _remarks(self, holds: bool, deltas: Values) -> Iterator[str]:
        say, paired = self.case.say, self.paired
        delta = paired.mean(self.deltas)
        if paired.reasons:
            yield reasons_in_words(say, paired.reasons)
            yield say("on the other {n}, the delta is {delta:+.4f}", n=len(self.deltas), delta=delta)
        if holds and paired.is_shallow(self.case.metric):
            yield say("the lists of {name} end at a depth of {depth:g}", name=self.title, depth=paired.old.depth)
        new, old = (run.part.get("context_chars").value for run in (self.run, self.baseline))
        if holds and is_number(new) and is_number(old) and new > UNEVEN * old and "context" not in self.case.metric:
            template = "larger chunks win by size, {new:.0f} characters against {old:.0f}; context_recall would be fair"
            yield say(template, new=new, old=old)
        runs = [(self.run, say.show(self.run.name, "60")), (self.baseline, self.title)]
        (loser, low), (winner, high) = runs if delta < 0 else runs[::-1]
        counts = [{key: run.coverage.at(key).number() for key in ("returned", "unjudged")} for run in (loser, winner)]
        if not holds and self.comparison.get("drop_rests_on_unjudged").value:
            yield say("the labels cover the results of {name}, and the drop rests on unjudged ones", name=self.title)
        elif abs(delta) > TIE and far_less_judged(*counts):
            yield say("on these labels only: {loser} is far less judged than {winner}", loser=low, winner=high)
        if fallen := sorted((q for q in deltas if deltas[q] < -TIE), key=lambda q: (deltas[q], q)):
            yield say("fell most: {names}", names=listed(say, fallen, deltas))


def mean_drop(case: Case) -> Outcome:
    pair = _Pair(case)
    before, after = (run.part.at("mean", case.metric).number() for run in (pair.baseline, case.run))
    template = "{after:.4f} against {before:.4f} for {name} ({delta:+.4f})"
    clause = case.say(template, after=after, before=before, name=pair.title, delta=after - before)
    return pair.outcome(pair.paired.mean, clause, pair.deltas)


def _worst_part(case: Case, part_of: Callable[[str], str], template: str) -> Outcome:
    """The mean drop, in each part of the queries."""
    pair = _Pair(case)

    def means(deltas: Values) -> dict[str, float]:
        parts: dict[str, dict[str, float]] = {}
        for query_id, delta in deltas.items():
            parts.setdefault(part_of(query_id), {})[query_id] = delta
        return {name: pair.paired.mean(members) for name, members in parts.items()}

    changes = means(pair.deltas)
    ranked = sorted(sorted(changes), key=changes.__getitem__)
    over = [name for name in ranked if changes[name] < -case.limit - TIE]
    worst = dict.fromkeys(over or ranked[:1])
    text = case.say(template, n=len(over), total=len(ranked), name=pair.title, names=listed(case.say, worst, changes))
    fallen = {query_id: delta for query_id, delta in pair.deltas.items() if part_of(query_id) in worst}
    return pair.outcome(lambda deltas: min(means(deltas).values()), text, fallen)


def category_drop(case: Case) -> Outcome:
    if not case.run.part.at("categories").names():
        case.run.part.at("categories").refuse("has no scored category", "give the queries a category, or drop the rule")
    template = "{n} of {total} categories over the limit against {name}; worst: {names}"
    return _worst_part(case, case.run.category, template)


def query_drop(case: Case) -> Outcome:
    template = "{n} of {total} queries over the limit against {name}"
    return _worst_part(case, str, template)


def non_inferior(case: Case) -> Outcome:
    pair, run = _Pair(case), case.run
    if "evidence" not in pair.comparison.names():
        pair.comparison.refuse("has no interval", "write the report with --significance")

    def interval(deltas: Values) -> list[float]:
        groups: list[Hashable] = [str(run.rows[q].get("group", "").value) or place for place, q in enumerate(deltas)]
        test = sampling.Sample(groups, list(map(run.weight, deltas))).test(list(deltas.values()))
        if test.units < MIN_UNITS or not test.ci95:
            fix = _COLLECT_AGAIN if len(deltas) < len(pair.paired.weights) else "label at least six queries or groups"
            pair.comparison.refuse("rests on too few queries for an interval", fix)
        if sampling.too_uneven(list(Counter(groups).values())):
            cause = f"has groups so uneven that they are worth under {sampling.ENOUGH_GROUPS} equal ones"
            pair.comparison.refuse(cause, "add queries of other groups, or use --max-drop")
        return test.ci95

    deltas = pair.deltas or pair.paired.deltas(case.metric, pair.paired.weights)
    low, high = interval(deltas)
    template = "{delta:+.4f} against {name}, 95% interval {low:+.4f} to {high:+.4f}"
    clause = case.say(template, delta=pair.paired.mean(deltas), name=pair.title, low=low, high=high)
    return pair.outcome(lambda deltas: interval(deltas)[0], clause, {})


def first_night(report: Part, name: str, start_history: bool) -> Part | None:
    """A run's drift, or None if its line starts today. A history that may have lost its start is refused."""
    if "history" not in report.names():
        report.refuse("has no history", "write the report with --history FOLDER")
    history = report.at("history", name)
    drift = history.at("drift")
    if cause := history.get("unreadable_start").value:
        fix = "mend that file, or set --since to a later night"
        raise InputError(f"the first night of {show(name)} cannot be read: {cause}. Fix: {fix}.")
    if drift.value is None and not (start_history or history.get("started").value):
        held = ", ".join(map(show, history.get("instead", []).texts()[:5])) or "nothing"
        fix = "restore or rename it, or correct --history or --since; to begin anew, pass --start-history once"
        raise InputError(f"the history has no earlier run of {show(name)} to judge by; it holds {held}. Fix: {fix}.")
    if drift.value is not None and (lost := drift.get("lost_queries").value):
        fix = "restore them, or add --ignore-unknown-queries if they were removed on purpose"
        raise InputError(f"the labels lack {lost} of the queries of {show(name)}'s first night. Fix: {fix}.")
    return None if drift.value is None else drift


def drift(case: Case) -> Outcome:
    say, run, metric = case.say, case.run, case.metric
    mean = run.part.at("mean", metric).number()
    if not (found := first_night(run.report, run.name, case.start_history)):
        if not mean:
            run.part.refuse("has no hit, so no later drop could show", "mend the search before you start a history")
        return Outcome(True, case.limit < mean, [say("there is no earlier run, so this one is the start")])

    def figure(part: Part) -> float | None:
        return None if part.at(metric).value is None else part.at(metric).number()

    # A report from before version 2.0 has only `by_metric`, and perhaps `to_first_depth`.
    by_metric, shallow = found.at("by_metric"), found.get("to_first_depth", {})
    delta, since, reasons = figure(by_metric), str(found.at("since").value), reasons_in(found.get("not_comparable", {}))
    holds, could_fail = _decide(
        case.limit,
        f"the first night {show(since)}",
        _START_AGAIN,
        on_all=found.get("on_all_queries", by_metric.value).at(metric).number(),
        comparable=delta,
        to_depth=figure(shallow.get("by_metric", by_metric.value)),
        worst=figure(found.get("worst_possible", {metric: -1})),
        share=found.get("comparable_share", 1).number(),
        reasons=reasons,
    )
    template = "{delta:+.4f} since {file:60}, over {n:.0f} {n:query|queries}"
    clauses = [say(template, delta=delta, file=since, n=found.at("queries").number())]
    if reasons:
        clauses.append(reasons_in_words(say, reasons))
    if not holds and found.get("less_judged").value == "today":
        template = "on these labels only: {loser} is far less judged than {winner}"
        clauses.append(say(template, loser=run.name, winner=since))
    if broken := [str(row.at("query_id").value) for row in run.report.at("history", run.name, "broken").items()]:
        clauses.append(say("worse than then: {names}", names=listed(say, broken)))
    return Outcome(holds, could_fail, clauses)
