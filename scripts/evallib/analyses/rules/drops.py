"""The rules that hold a run against an earlier one.

A gap in the baseline scores 0, which makes any candidate look better. So each rule must hold twice: on the means, and
on what the baseline really answered, which is its queries, to its depth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping

from ...core import METRICS, TIE, Voice, far_less_judged, show
from ...stats import sampling
from .stored import Outcome, Stored, listed

_BEYOND_CHANCE = 20  # queries; a baseline that misses every label in so many is broken, not weak
Deltas = Mapping[str, float]  # by query


def _matches_nothing(run: Stored, metric: str) -> bool:
    unjudged, returned = (run.part.at("coverage", key).number() for key in ("unjudged", "returned"))
    return unjudged == returned and not run.part.at("mean", metric).number()


class Pair:
    """A run and its baseline, by one metric."""

    def __init__(self, say: Voice, old: Stored, new: Stored, metric: str) -> None:
        self.say = say
        self.old = old
        self.new = new
        self.metric = metric
        self.before = old.part.at("mean", metric).number()
        self.after = new.part.at("mean", metric).number()
        self.deltas = self._deltas(metric, new.values(metric))
        gaps = set(old.unanswered)
        answered = [query_id for query_id in self.deltas if query_id not in gaps]
        with_results = list(filter(old.has_results, answered))
        if not with_results:
            old.part.refuse("has no result for any scored query, so no drop can show", "collect that run again")
        if _matches_nothing(old, metric) and (len(answered) >= _BEYOND_CHANCE or _matches_nothing(new, metric)):
            old.part.refuse("has no judged result, so no drop can show", "check that its ids match the labels")
        if new.part.get("by_files").value and not old.part.get("by_files").value:
            cause = "is scored by whole files and its baseline by pages or lines, which would hide a drop"
            new.part.refuse(cause, "collect it with its pages and lines, or score both by files with --match ids")
        self.empty = [query_id for query_id in answered if not old.has_results(query_id)]
        # Full-text search truly finds nothing for some queries. For most of them, that is a broken index.
        self.ground = set(with_results if len(self.empty) > len(with_results) else answered)

    def _deltas(self, metric: str, after: Mapping[str, float]) -> dict[str, float]:
        before = self.old.values(metric)
        return {query_id: value - before[query_id] for query_id, value in after.items() if query_id in before}

    def on_ground(self, deltas: Deltas) -> dict[str, float]:
        return {query_id: delta for query_id, delta in deltas.items() if query_id in self.ground}

    def _is_shallow(self) -> bool:
        name, _, k = self.metric.partition("@")
        reach = int(k) if k.isdecimal() else math.inf
        return name != "context_recall" and self.old.depth < min(self.new.depth, reach)

    def refuse_if_shallow(self, holds: Callable[[Deltas], bool]) -> None:
        """A rule that passes only by ranks which the baseline lacks has not been judged."""
        if not self._is_shallow():
            return
        metric = self.metric
        if metric.partition("@")[0] not in [row.name for row in METRICS]:
            metric = f"ndcg@{max(self.new.cutoffs)}"  # it stands in for the metrics that cannot be cut
            if metric not in self.old.part.at("mean").names():
                metric = f"ndcg@{self.old.cutoffs[0]}"
        whole, cut = self.new.values(metric), self.new.values_to_depth(metric, self.old.depth)
        cut.update((query_id, whole[query_id]) for query_id in self.old.at_their_best(metric) if query_id in whole)
        deltas = self.on_ground(self._deltas(metric, cut))
        if not holds(deltas):
            cause = (
                f"has a depth of only {self.old.depth:g}, which hides a drop: cut to that depth, "
                f"{show(self.new.name)} breaks the rule ({metric} {self.new.mean(deltas):+.4f})"
            )
            self.old.part.refuse(cause, "collect that run again to the full depth, or set --k to its depth")

    def gaps(self, passed: bool) -> Iterator[str]:
        say, name = self.say, self.old.title(self.say)
        if gaps := self.old.unanswered:
            yield say("{name} failed or lacks {n} of the queries: {ids}", name=name, n=len(gaps), ids=listed(say, gaps))
        if self.empty:
            template = "{name} has an empty list for {n} of the scored queries: {ids}"
            yield say(template, name=name, n=len(self.empty), ids=listed(say, self.empty))
        left_out = {*self.old.unanswered, *self.empty}
        rest = {query_id: delta for query_id, delta in self.deltas.items() if query_id not in left_out}
        if len(rest) < len(self.deltas):
            yield say("on the other {n}, the delta is {delta:+.4f}", n=len(rest), delta=self.new.mean(rest))
        if passed and self._is_shallow():
            yield say("the lists of {name} end at a depth of {depth:g}", name=name, depth=self.old.depth)

    def label_doubt(self, delta: float) -> Iterator[str]:
        loser, winner = (self.new, self.old) if delta < 0 else (self.old, self.new)
        keys = ("returned", "unjudged")
        coverages = [{key: run.part.at("coverage", key).number() for key in keys} for run in (loser, winner)]
        if abs(delta) > TIE and far_less_judged(*coverages) and not self._is_settled():
            template = "on these labels only: {loser} is far less judged than {winner}"
            yield self.say(template, loser=loser.title(self.say), winner=winner.title(self.say))

    def _is_settled(self) -> bool:
        """Whether the report shows that no grading of the unjudged results could reverse the delta."""
        if self.old.is_previous or self.metric != f"ndcg@{self.new.cutoffs[0]}":
            return False
        evidence = self.new.report.at("comparisons", self.new.name).get("evidence", {})
        low, high = evidence.get("label_range", [0, 0]).pair()
        return low > TIE or high < -TIE

    def fell_most(self, deltas: Deltas) -> Iterator[str]:
        fallen = sorted((query_id for query_id, delta in deltas.items() if delta < -TIE), key=lambda q: (deltas[q], q))
        if fallen:
            yield self.say("fell most: {names}", names=listed(self.say, fallen, deltas))


def mean_drop(pair: Pair, limit: float) -> Outcome:
    def holds(deltas: Deltas) -> bool:
        return pair.new.mean(deltas) >= -limit - TIE

    delta = pair.after - pair.before
    passed = delta >= -limit - TIE and (len(pair.ground) == len(pair.deltas) or holds(pair.on_ground(pair.deltas)))
    if passed:
        pair.refuse_if_shallow(holds)
    template = "{after:.4f} against {before:.4f} for {name} ({delta:+.4f})"
    figures = pair.say(template, after=pair.after, before=pair.before, name=pair.old.title(pair.say), delta=delta)
    return Outcome(passed, [figures, *pair.gaps(passed), *pair.label_doubt(delta), *pair.fell_most(pair.deltas)])


def _by_category(run: Stored, deltas: Deltas) -> dict[str, dict[str, float]]:
    members: dict[str, dict[str, float]] = {}
    for query_id, delta in deltas.items():
        members.setdefault(run.category(query_id), {})[query_id] = delta
    return members


def require_categories(run: Stored, metric: str) -> None:
    categories = run.part.at("categories")
    if all(categories.at(name, "mean", metric).value is None for name in categories.names()):
        categories.refuse("has no scored category", "give the queries a category, or drop the rule")


def category_drop(pair: Pair, limit: float) -> Outcome:
    say, old, new = pair.say, pair.old, pair.new

    def means(deltas: Deltas) -> dict[str, float]:
        return {name: new.mean(members) for name, members in _by_category(new, deltas).items()}

    categories = new.part.at("categories")
    for query_id in pair.deltas:
        if old.category(query_id) != new.category(query_id):
            fix = "evaluate the accepted runs again with today's categories"
            old.part.at("categories").get(old.category(query_id)).refuse("holds other queries than it does now", fix)
    changes = {}
    for name in categories.names():
        if categories.at(name, "mean", pair.metric).value is not None:  # with no answer, or no weight, it has no mean
            before, after = (run.part.at("categories", name, "mean", pair.metric).number() for run in (old, new))
            changes[name] = after - before
    if len(pair.ground) < len(pair.deltas):
        on_ground = means(pair.on_ground(pair.deltas))
        changes = {name: min(change, on_ground.get(name, change)) for name, change in changes.items()}
    ranked = sorted(changes, key=lambda name: (changes[name], name))
    over = [name for name in ranked if changes[name] < -limit - TIE]
    if not over:
        pair.refuse_if_shallow(lambda deltas: min(means(deltas).values()) >= -limit - TIE)
    template = "{n} of {total} categories over the limit against {name}; worst: {names}"
    worst = listed(say, over or ranked[:1], changes)
    figures = say(template, n=len(over), total=len(changes), name=old.title(say), names=worst)
    fallen = pair.fell_most(_by_category(new, pair.deltas).get(ranked[0], {}))
    return Outcome(not over, [figures, *pair.gaps(not over), *pair.label_doubt(changes[ranked[0]]), *fallen])


def query_drop(pair: Pair, limit: float) -> Outcome:
    def over(deltas: Deltas) -> int:
        return sum(delta < -limit - TIE for delta in deltas.values())

    n = over(pair.deltas)
    if not n:
        pair.refuse_if_shallow(lambda deltas: not over(deltas))
    template = "{n} of {total} queries over the limit against {name}"
    figures = pair.say(template, n=n, total=len(pair.deltas), name=pair.old.title(pair.say))
    return Outcome(not n, [figures, *pair.gaps(not n), *pair.fell_most(pair.deltas)])


def _lowest_likely(run: Stored, deltas: Deltas) -> float | None:
    """The lower end of the 95% interval of the mean delta; None for too few queries."""
    groups = [str(run.rows[query_id].get("group", "").value) or place for place, query_id in enumerate(deltas)]
    test = sampling.Sample(groups, list(map(run.weight, deltas))).test(list(deltas.values()))
    return test.ci95[0] if test.ci95 and test.units >= sampling.MIN_UNITS else None


def non_inferior(pair: Pair, limit: float) -> Outcome:
    def holds(deltas: Deltas) -> bool:
        low = _lowest_likely(pair.new, deltas)
        return low is not None and low > -limit - TIE

    say = pair.say
    comparison = pair.new.report.at("comparisons", pair.new.name)
    if "evidence" not in comparison.names():
        comparison.refuse("has no interval", "write the report with --significance")
    ground = pair.on_ground(pair.deltas)
    if comparison.at("evidence", "verdict").value == "too_few_queries":
        if gaps := len(pair.deltas) - len(ground):
            cause = f"rests on too few queries for an interval, since the baseline has no results for {gaps} queries"
            comparison.refuse(cause, "collect that run again")
        comparison.refuse("rests on too few queries for an interval", "label at least six queries or groups")
    low, high = comparison.at("evidence", "tests", pair.metric, "ci95").pair()
    delta = comparison.at("delta", pair.metric).number()
    template = "{delta:+.4f} against {name}, 95% interval {low:+.4f} to {high:+.4f}"
    passed = low > -limit - TIE
    clauses = [say(template, delta=delta, name=pair.old.title(say), low=low, high=high), *pair.gaps(passed)]
    if passed and len(ground) < len(pair.deltas) and not holds(ground):
        passed = False
        template = "on what the baseline answered, the interval starts at {low:+.4f}"
        clauses.append(say(template, low=_lowest_likely(pair.new, ground)))
    if passed:
        pair.refuse_if_shallow(holds)
    return Outcome(passed, [*clauses, *pair.label_doubt(delta)])


def drift(say: Voice, run: Stored, metric: str, limit: float) -> Outcome:
    """Against the first point of the run's history."""
    run.part.at("mean", metric).number()
    if "history" not in run.report.names():
        run.report.refuse("has no history", "write the report with --history FOLDER")
    history = run.report.at("history", run.name)
    if history.at("drift").value is None:
        if files := history.at("unreadable").texts():
            history.refuse(f"has no earlier run that can be read, only such as {show(files[0])}", "mend or remove it")
        return Outcome(True, [say("there is no earlier run, so this one is the start")])
    found = history.at("drift")
    delta = found.at("by_metric", metric).number()
    template = "{delta:+.4f} since {file:60}, over {n:.0f} {n:query|queries}"
    clauses = [say(template, delta=delta, file=str(found.at("since").value), n=found.at("queries").number())]
    if shallow := found.get("to_first_depth").value and found.at("to_first_depth"):
        cut = shallow.at("by_metric", metric).number()
        template = "the first lists end at a depth of {depth:g}, and to that depth it is {delta:+.4f}"
        clauses.append(say(template, depth=shallow.at("depth").number(), delta=cut))
        delta = min(delta, cut)
    if broken := [str(row.at("query_id").value) for row in history.at("broken").items()]:
        clauses.append(say("worse than then: {names}", names=listed(say, broken)))
    return Outcome(delta >= -limit - TIE, clauses)
