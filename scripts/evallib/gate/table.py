"""The table of rules, their flags, and which runs each one judges."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ..core import (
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
    option,
    pairs_of,
    show,
    texts_of,
    whole_number,
)
from ..read.reports import Part, read_report
from . import drops, limits
from .previous import require_comparable
from .stored import Case, Outcome, Stored

Limits = list[tuple[str, float]]  # each with its metric, or with "" if the rule has none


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
    judge: Callable[[Case], Outcome]
    needs: str  # in order to be able to fail, and so to be judged


_BELOW_THE_SCORE = "a limit below the baseline's score, as an amount such as 0.01 and not as a percentage"

# fmt: off
RULES = [
    Rule("max_drop", "METRIC=X", "the mean may be at most X below the baseline's", drops.mean_drop, _BELOW_THE_SCORE),
    Rule("max_category_drop", "METRIC=X", "the same, in every category", drops.category_drop, _BELOW_THE_SCORE),
    Rule("max_query_drop", "METRIC=X", "the same, for every query", drops.query_drop, _BELOW_THE_SCORE),
    Rule("non_inferior", "METRIC=X", "the delta's 95%% interval must lie above -X", drops.non_inferior,
         _BELOW_THE_SCORE),
    Rule("max_drift", "METRIC=X", "at most X below the first run of --history", drops.drift, _BELOW_THE_SCORE),
    Rule("min", "METRIC=X", "the mean must be at least X", limits.floor, "a floor above 0"),
    Rule("max_p95", "MS", "a ceiling on the p95 latency", limits.latency, "a latency"),
    Rule("max_unanswered", "N", "at most N missing and failed queries together", limits.unanswered,
         "a limit below the number of queries"),
    Rule("max_empty", "N", "at most N scored queries answered with no result", limits.empty,
         "answers to more scored queries than its limit"),
    Rule("max_false_answers", "N", "at most N with no relevant label that got results", limits.false_answers,
         "answers to more queries without a relevant label than its limit"),
    Rule("max_forbidden", "N", "at most N queries with a forbidden result in the top k", limits.forbidden,
         "answers to more queries that forbid a result than its limit"),
]
# fmt: on
AGAINST_BASELINE = ("max_drop", "max_category_drop", "max_query_drop", "non_inferior")
_CHECKS = {"METRIC=X": _by_metric, "MS": _amounts, "N": _counts}

FLAGS = [
    Flag("previous", "inputs", "FILE", "an older report.json: hold each run against its namesake there", os.fspath),
    Flag("run", "inputs", "NAME", "judge only the named runs", texts_of, repeats=True),
    *(Flag(rule.name, "rules", rule.form, rule.help, _CHECKS[rule.form], repeats=True) for rule in RULES),
]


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
                fix = f"collect it with eval_runner.py, give it with --run, or name one of {', '.join(runs)}"
                raise InputError(f"the gate judges the run {show(name)}, which is not here. Fix: {fix}.")
        for name, flag in (("non_inferior", "significance"), ("max_drift", "history")):
            if name in self.limits and flag not in given:
                raise InputError(f"{option(name)} needs {option(flag)}. Fix: add it, or drop the rule.")
        if not (paired := [name for name in AGAINST_BASELINE if name in self.limits]):
            return
        if self.previous:
            for name in self.runs or runs:
                self.previous.at("runs", name)
        elif len(runs) == 1 or given.get("baseline", next(iter(runs), None)) in self.runs:
            fix = "give a baseline before it, or use max_drift with a history"
            raise InputError(f"{option(paired[0])} has nothing to compare the baseline with. Fix: {fix}.")

    def refusals(self, labels: Labels, columns: Collection[str]) -> Iterator[str]:
        for name, found in self.limits.items():
            if not labels.labelled and name not in ("max_p95", "max_unanswered"):
                yield f"{option(name)} needs labels. Fix: add them, or drop the rule."
            elif name == "max_forbidden" and not labels.forbidden:
                yield f"{option(name)}: the labels forbid nothing. Fix: list such results under forbidden."
            elif unknown := [metric for metric, _ in found if metric and metric not in columns]:
                fix = f"add its cutoff to --k, or use one of {', '.join(columns)}"
                yield f"{option(name)}: the report will have no {show(unknown[0])}. Fix: {fix}."

    def check_history(self, report: Json) -> None:
        """Refuse a history that max_drift cannot go by, before a night is paid for or added to it."""
        part = Part("the history", (), report)
        for name in self._judged_runs("max_drift", part) if "max_drift" in self.limits else ():
            drops.first_night(part, name, start_history=False)

    # -- Judging --

    def _judged_runs(self, rule: str, report: Part) -> list[str]:
        """The candidates, or the only run; and the baseline too, where it is live or has a past of its own."""
        everyone, candidates = report.at("runs").names(), report.at("comparisons").names()
        if self.runs or self.previous or not candidates:
            return self.runs or everyone
        if rule == "max_drift":
            history = report.get("history", {})
            return [name for name in everyone if name in candidates or _has_a_line(history.get(name, {}))]
        if rule == "max_unanswered":
            return [run.name for run in report.at("runs").parts() if run.name in candidates or run.get("live").value]
        return [name for name in everyone if name in candidates]

    def judge(self, report: Part, lang: str, start_history: bool = False) -> Judgement:
        """Every rule is judged before any line is given, so that one that cannot be never hides behind the others."""
        if self.previous:
            require_comparable(report, self.previous)
        say, passed, lines, problems = Voice(lang), True, [], []
        cases = [(rule, *limit) for rule in RULES for limit in self.limits.get(rule.name, ())]
        for rule, metric, limit in cases:
            asked = f"{option(rule.name)[2:]} " + (f"{metric}={limit:g}" if metric else f"{limit:.10g}")
            for name in self._judged_runs(rule.name, report) or report.at("runs").refuse("is empty of runs to judge"):
                try:
                    outcome = rule.judge(Case(say, Stored(report, name), metric, limit, self.previous, start_history))
                except InputError as error:
                    problems.append(f"--{asked} cannot be judged: {error}")
                    continue
                if outcome.holds and not outcome.could_fail:
                    fix = f"give it {rule.needs}, or drop the rule"
                    problems.append(f"--{asked} could not have failed for {show(name)}. Fix: {fix}.")
                passed &= outcome.holds
                head = f"{'PASS' if outcome.holds else 'FAIL'} {say.show(name, '60')} {asked}"
                lines.append(as_markdown(Own(f"- {head}: {say('; ').join(outcome.clauses)}")))
        if problems:
            failures = [f"besides, {line[2:]}" for line in lines if line.startswith("- FAIL")]
            raise InputError("\n".join([*dict.fromkeys(problems), *failures]))
        return Judgement(passed, lines)

    def judge_fresh(self, report: Json, options: Options) -> Judgement:
        return self.judge(Part(options.outputs.get("output_json", "the report"), (), report), options.lang)


def _has_a_line(history: Part) -> bool:
    """Whether a run has a history, or should have one. Only a saved baseline need not."""
    return bool(history.get("drift").value) or "instead" in history.names()


def require_a_start(report: Part) -> None:
    """Refuse a needless --start-history: left in a nightly job, it would let a lost history pass."""
    if not any("instead" in history.names() for history in report.get("history", {}).parts()):
        raise InputError("--start-history has nothing to start: every run has its history. Fix: leave the flag out.")
