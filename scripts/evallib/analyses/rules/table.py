"""The table of rules, their flags, and which runs each one judges."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ...core import (
    Flag,
    InputError,
    Json,
    Judgement,
    Labels,
    Options,
    Own,
    Voice,
    as_markdown,
    checked,
    in_folder,
    option,
    pairs_of,
    show,
    texts_of,
    whole_number,
)
from ...read.reports import Part, read_report
from . import drops, limits
from .previous import require_comparable
from .stored import Outcome, Stored

Limits = list[tuple[str, float]]  # each with its metric, or with "" if the rule has none

# Warnings that a rule's line puts in its own words, or that cannot change its outcome.
_NOT_REPEATED = {
    "failed_queries", "missing_queries", "uneven_judging", "short_lists", "repeats_removed", "unknown_queries",
    "needs_labels", "nothing_to_compare", "pooled_labels",
}  # fmt: skip
_MOST_WARNINGS = 5


def _amount(text: str, most: float = sys.float_info.max) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= most:
            return float(text)
    raise ValueError(f"{show(text)} is not a number from 0 {'to 1' if most == 1 else 'up'}")


def _by_metric(value: Any) -> Limits:
    found = []
    for metric, limit in pairs_of(value):
        if not limit:
            raise ValueError(f"{show(metric)} is not METRIC@K=NUMBER, such as ndcg@10=0.01")
        found.append((metric.strip().lower(), _amount(limit, most=1)))
    return found


def _amounts(value: Any) -> Limits:
    return [("", _amount(text)) for text in texts_of(value)]


def _counts(value: Any) -> Limits:
    return [("", whole_number(0, 10**9)(text)) for text in texts_of(value)]


class Rule(NamedTuple):
    name: str
    form: str
    help: str
    of_pair: Callable[[drops.Pair, float], Outcome] | None = None  # one of these two judges it
    of_run: Callable[[Voice, Stored, str, float], Outcome] | None = None


RULES = [
    Rule("max_drop", "METRIC=X", "the mean may be at most X below the baseline's", drops.mean_drop),
    Rule("max_category_drop", "METRIC=X", "the same, in every category", drops.category_drop),
    Rule("max_query_drop", "METRIC=X", "the same, for every query", drops.query_drop),
    Rule("non_inferior", "METRIC=X", "the delta's 95%% interval must lie above -X", drops.non_inferior),
    Rule("max_drift", "METRIC=X", "at most X below the first run of --history", of_run=drops.drift),
    Rule("min", "METRIC=X", "the mean must be at least X", of_run=limits.floor),
    Rule("max_p95", "MS", "a ceiling on the p95 latency", of_run=limits.latency),
    Rule("max_unanswered", "N", "at most N missing and failed queries together", of_run=limits.unanswered),
    Rule("max_empty", "N", "at most N scored queries answered with no result", of_run=limits.empty),
    Rule("max_false_answers", "N", "at most N with no relevant label that got results", of_run=limits.false_answers),
    Rule("max_forbidden", "N", "at most N queries with a forbidden result in the top k", of_run=limits.forbidden),
]
_CHECKS = {"METRIC=X": _by_metric, "MS": _amounts, "N": _counts}

FLAGS = [
    Flag("previous", "inputs", "OLD.json", "hold each run against its namesake there", os.fspath, rebase=in_folder),
    Flag("run", "inputs", "NAME", "judge only the named runs", texts_of, repeats=True),
    *(Flag(rule.name, "rules", rule.form, rule.help, _CHECKS[rule.form], repeats=True) for rule in RULES),
]


def _bearing(say: Voice, rule: Rule, runs: Sequence[Stored], said: set[str]) -> Iterator[str]:
    """The reports' warnings about these runs or about the labels, each of them once."""
    found = []
    for run in runs:
        for warning in run.warnings():
            code, message, concerned = warning
            is_of_history = code.startswith("history_")
            if code in _NOT_REPEATED or message in said or (is_of_history and rule.name != "max_drift"):
                continue
            is_ours = run.name in concerned if run is runs[0] else concerned == [run.name]
            if is_ours or not (concerned or run.is_previous):
                said.add(message)
                found.append(warning.repeated(say))
    yield from found[:_MOST_WARNINGS]
    if len(found) > _MOST_WARNINGS:
        yield say("it has {n} more {n:warning|warnings}", n=len(found) - _MOST_WARNINGS)


class Gate:
    """The rules to judge by, checked."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        given = checked(FLAGS, values)
        self.limits: dict[str, Limits] = {rule.name: given[rule.name] for rule in RULES if given.get(rule.name)}
        self.runs: list[str] = given.get("run", [])
        self.previous_path: str | None = given.get("previous")
        if not self.limits:
            raise InputError("no rule to judge by. Fix: pass one, such as --max-drop ndcg@10=0.01.")
        if "non_inferior" in self.limits and self.previous_path is not None:
            fix = "evaluate the accepted run as the baseline, with --significance"
            raise InputError(f"--non-inferior needs both runs in one report, not --previous. Fix: {fix}.")
        self.previous = None if self.previous_path is None else read_report(self.previous_path)

    # -- Before any run is read, or paid for --

    def check_flags(self, given: Json, runs: Collection[str]) -> None:
        for name in self.runs:
            if name not in runs:
                raise InputError(f"the gate names the run {show(name)}. Fix: use one of {', '.join(runs)}.")
        for name, flag in (("non_inferior", "significance"), ("max_drift", "history")):
            if name in self.limits and flag not in given:
                raise InputError(f"{option(name)} needs {option(flag)}. Fix: add it, or drop the rule.")
        if not (paired := [rule.name for rule in RULES if rule.of_pair and rule.name in self.limits]):
            return
        if self.previous:
            for name in self.runs or runs:
                self.previous.at("runs", name)
        elif len(runs) == 1 or next(iter(runs), None) in self.runs:
            fix = "give a baseline before it, or use max_drift with a history"
            raise InputError(f"{option(paired[0])} has nothing to compare the first run with. Fix: {fix}.")

    def refusals(self, labels: Labels, columns: Collection[str]) -> Iterator[str]:
        for name, found in self.limits.items():
            if not labels.labelled and name not in ("max_p95", "max_unanswered"):
                yield f"{option(name)} needs labels. Fix: add them, or drop the rule."
            elif name == "max_forbidden" and not labels.forbidden:
                yield f"{option(name)}: the labels forbid nothing. Fix: list such results under forbidden."
            elif unknown := [metric for metric, _ in found if metric and metric not in columns]:
                fix = f"add its cutoff to --k, or use one of {', '.join(columns)}"
                yield f"{option(name)}: the report will have no {show(unknown[0])}. Fix: {fix}."

    # -- Judging --

    def _judged_runs(self, rule: Rule, report: Part) -> list[str]:
        """The candidates, or the only run; and the baseline too, where it has a past of its own."""
        everyone, candidates = report.at("runs").names(), report.at("comparisons").names()
        if self.runs or self.previous or not candidates:
            return self.runs or everyone
        if rule.name == "max_drift":
            history = report.get("history", {})
            return [name for name in everyone if name in candidates or history.get(name, {}).get("drift").value]
        return candidates

    def _baseline(self, run: Stored) -> Stored:
        if self.previous:
            return Stored(self.previous, run.name, is_previous=True)
        comparisons = run.report.at("comparisons")
        if run.name not in comparisons.names():
            run.part.refuse("has nothing to compare with", "evaluate a baseline before it, or pass --previous OLD.json")
        return Stored(run.report, comparisons.at(run.name, "baseline").of_type(str))

    def _outcomes(self, say: Voice, report: Part) -> Iterator[tuple[bool, str]]:
        said: set[str] = set()
        for rule in RULES:
            for metric, limit in self.limits.get(rule.name, ()):
                for name in self._judged_runs(rule, report):
                    runs = [Stored(report, name)]
                    if rule.name == "max_category_drop":
                        drops.require_categories(runs[0], metric)
                    if rule.of_pair:
                        runs.append(self._baseline(runs[0]))
                        passed, clauses = rule.of_pair(drops.Pair(say, runs[1], runs[0], metric), limit)
                    elif rule.of_run:
                        passed, clauses = rule.of_run(say, runs[0], metric, limit)
                    if metric:
                        clauses = [*clauses, *_bearing(say, rule, runs, said)]
                    asked = f"{metric}={limit:g}" if metric else f"{limit:.10g}"
                    head = f"{'PASS' if passed else 'FAIL'} {say.show(name, '60')} {option(rule.name)[2:]} {asked}"
                    yield passed, as_markdown(Own(f"- {head}: {say('; ').join(clauses)}"))

    def judge(self, report: Part, lang: str) -> Judgement:
        """Every rule is judged before any line is given, so that one that cannot be never hides behind the others."""
        if self.previous:
            require_comparable(report, self.previous)
        outcomes = list(self._outcomes(Voice(lang), report))
        if not outcomes:
            report.at("runs").refuse("is empty")
        return Judgement(all(passed for passed, _ in outcomes), [line for _, line in outcomes])

    def judge_fresh(self, report: Json, options: Options) -> Judgement:
        return self.judge(Part(options.outputs.get("output_json", "the report"), (), report), options.lang)
