#!/usr/bin/env python3
"""Pass or fail a report.json in CI.

Every rule is judged before any line is printed, so that a rule that cannot be judged (exit 2) never
hides behind others that passed. `main` is public.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib.read.reader import FormatReader
from evallib.read.source import Input, whole_text
from evallib.write.catalogue import in_language
from evaluate import TIE, InputError, code_span, show

__all__ = ["main"]

_BEYOND_CHANCE = 20  # queries; a baseline that misses every label in so many is broken, not weak
_Outcome = tuple[bool, str]  # whether a rule passed, and its line


class _Part(NamedTuple):
    """A value in a report. It knows its place, so that an absent or odd figure is refused by name."""

    file: str
    keys: tuple[str, ...]
    value: Any
    say: Callable[..., str]  # in the language of the lines

    def refuse(self, cause: str, fix: str = "write the report again with evaluate.py") -> NoReturn:
        raise InputError(f"{self.file}: {'.'.join(self.keys) or 'the report'} {cause}. Fix: {fix}.")

    def of_type(self, shape: type) -> Any:
        if not isinstance(self.value, shape):
            self.refuse(f"is {show(self.value)}, not what a report has there")
        return self.value

    def names(self) -> list[str]:
        return list(self.of_type(dict))

    def at(self, key: str, *deeper: str) -> _Part:
        if key not in self.of_type(dict):
            found = ", ".join(map(show, self.names()[:12])) or "nothing"
            self.refuse(f"has no {show(key)}, only {found}", "name one of those, or write the report again with it")
        inner = self.get(key)
        return inner.at(*deeper) if deeper else inner

    def get(self, key: str) -> _Part:
        """A key that a report has only when a flag asked for it."""
        return self._replace(keys=(*self.keys, key), value=self.of_type(dict).get(key))

    def number(self) -> float:
        if self.value is None:
            self.refuse("is null: nothing was measured", "add relevant labels or latencies, or drop the rule")
        if not evaluate.is_number(self.value):
            self.refuse(f"is {show(self.value)}, not a number")
        return float(self.value)

    @property
    def name(self) -> str:
        return self.keys[-1]


def _read(path: str, say: Callable[..., str]) -> _Part:
    def use(source: Input) -> Any:
        try:
            return evaluate.parse_json(whole_text(source))
        except evaluate.JSON_ERRORS as error:
            source.refuse(getattr(error, "lineno", 0), *evaluate.json_trouble(error))

    reader = FormatReader(evaluate.Options())
    found, _ = reader.read(path, "report", use)
    reader.finish()
    report = _Part(path, (), found, say)
    if not 1 <= report.at("schema_version").number() <= evaluate.SCHEMA_VERSION:
        report.at("schema_version").refuse("is of another release", "update retrieval-eval")
    return report


def _require_comparable(report: _Part, previous: _Part) -> None:
    for what, section, key in [
        ("labels", "qrels", "fingerprint"),
        ("gain", "settings", "gain"),
        ("threshold", "settings", "min_grade"),
        ("scale", "settings", "max_grade"),
        ("weights", "qrels", "weights"),
    ]:
        new, old = (each.at(section).get(key) for each in (report, previous))
        if new.value != old.value:
            cause = f"is {show(old.value)} against {show(new.value)} in {report.file}: the reports differ in {what}"
            old.refuse(cause, "evaluate the accepted runs again with today's labels and settings")


def _listed(run: _Part, items: Sequence[tuple[float | None, str]], spec: str = "+.4f") -> str:
    """The first few names, each with its figure if it has one, and a count of the rest."""
    shown = [code_span(name, 60) + ("" if figure is None else f" {figure:{spec}}") for figure, name in items[:5]]
    names = run.say(", ").join(shown)
    return run.say("{shown} and {n} more", shown=names, n=len(items) - 5) if len(items) > 5 else names


def _query_values(run: _Part, metric: str, category: str | None = None) -> dict[str, float]:
    rows = run.at("per_query")
    return {
        row.name: row.at(metric).number()
        for row in map(rows.at, rows.names())
        if row.at(metric).value is not None and category in (None, row.value.get("category", evaluate.NO_CATEGORY))
    }


def _fell_most(old: _Part, new: _Part, metric: str, category: str | None = None) -> str:
    before, after = _query_values(old, metric), _query_values(new, metric, category)
    changes = sorted((after[query] - before[query], query) for query in after.keys() & before.keys())
    fallen = [(change, query) for change, query in changes if change < -TIE]
    return new.say("; fell most: {names}", names=_listed(new, fallen)) if fallen else ""


def _title(run: _Part, report_file: str) -> str:
    name = code_span(run.name, 60)
    return name if run.file == report_file else run.say("the previous {name}", name=name)


def _label_caveat(old: _Part, new: _Part, delta: float) -> str:
    loser, winner = (new, old) if delta < 0 else (old, new)
    coverages = [{key: run.at("coverage", key).number() for key in ("returned", "unjudged")} for run in (loser, winner)]
    if abs(delta) <= TIE or not evaluate.far_less_judged(*coverages):
        return ""
    template = "; on these labels only: {loser} is far less judged than {winner}"
    return new.say(template, loser=_title(loser, new.file), winner=_title(winner, new.file))


def _matches_nothing(run: _Part, metric: str) -> bool:
    unjudged, returned = (run.at("coverage", key).number() for key in ("unjudged", "returned"))
    return unjudged == returned and not run.at("mean", metric).number()


def _baseline_gaps(old: _Part, new: _Part, metric: str) -> str:
    """Name the baseline's unanswered queries, which make a drop look smaller. With no others, no drop can show."""
    scored = _query_values(old, metric)
    gaps = [
        str(query) for key in ("failed_queries", "missing_queries") for query in old.at("coverage", key).of_type(list)
    ]
    answered = scored.keys() - gaps
    if not any(old.at("per_query", query, "top").of_type(list) for query in answered):
        old.refuse("has no result for any scored query, so no drop can show", "collect that run again")
    if _matches_nothing(old, metric) and (len(answered) >= _BEYOND_CHANCE or _matches_nothing(new, metric)):
        old.refuse("has no judged result, so no drop can show", "check that its ids match the labels")
    ids = _listed(old, [(None, query) for query in gaps])
    template = "; {name} failed or lacks {n} of the queries: {ids}"
    return new.say(template, name=_title(old, new.file), n=len(gaps), ids=ids) if gaps else ""


def _drop(old: _Part, new: _Part, metric: str, limit: float) -> _Outcome:
    before, after = (run.at("mean", metric).number() for run in (old, new))
    template = "{after:.4f} against {before:.4f} for {name} ({delta:+.4f})"
    line = new.say(template, after=after, before=before, name=_title(old, new.file), delta=after - before)
    line += _baseline_gaps(old, new, metric) + _label_caveat(old, new, after - before) + _fell_most(old, new, metric)
    return before - after <= limit + TIE, f"max-drop {metric}={limit:g}: {line}"


def _category_drop(old: _Part, new: _Part, metric: str, limit: float) -> _Outcome:
    changes = []
    for name in dict.fromkeys(new.at("categories").names() + old.at("categories").names()):
        before, after = (run.at("categories", name) for run in (old, new))
        if before.at("scored_queries").number() != after.at("scored_queries").number():
            before.refuse(
                "holds other queries than it does now", "evaluate the accepted runs again with today's categories"
            )
        if after.at("mean", metric).value is not None:  # questions with no answer, or no weight, have no mean to hold
            changes.append((after.at("mean", metric).number() - before.at("mean", metric).number(), name))
    if not changes:
        new.at("categories").refuse("has no scored category", "give the queries a category, or drop the rule")
    changes.sort()
    over = [(change, name) for change, name in changes if -change > limit + TIE]
    template = "{n} of {total} categories over the limit against {name}; worst: {names}"
    worst = _listed(new, over or changes[:1])
    line = new.say(template, n=len(over), total=len(changes), name=_title(old, new.file), names=worst)
    line += (
        _baseline_gaps(old, new, metric)
        + _label_caveat(old, new, changes[0][0])
        + _fell_most(old, new, metric, changes[0][1])
    )
    return not over, f"max-category-drop {metric}={limit:g}: {line}"


def _query_drop(old: _Part, new: _Part, metric: str, limit: float) -> _Outcome:
    new.at("mean", metric).number()
    before, after = _query_values(old, metric), _query_values(new, metric)
    over = sum(before[query] - after[query] > limit + TIE for query in after.keys() & before.keys())
    template = "{n} of {total} queries over the limit against {name}"
    line = new.say(template, n=over, total=len(after), name=_title(old, new.file))
    line += _baseline_gaps(old, new, metric) + _fell_most(old, new, metric)
    return not over, f"max-query-drop {metric}={limit:g}: {line}"


def _non_inferior(comparisons: _Part, old: _Part, new: _Part, metric: str, limit: float) -> _Outcome:
    comparison, gaps = comparisons.at(new.name), _baseline_gaps(old, new, metric)
    if "evidence" not in comparison.names():
        comparison.refuse("has no interval", "write the report with --significance")
    if comparison.at("evidence", "verdict").value == "too_few_queries":
        comparison.refuse("rests on too few queries for an interval", "label at least six queries or groups")
    ends = comparison.at("evidence", "tests", metric, "ci95")
    low, high = (ends._replace(value=end).number() for end in (ends.of_type(list) + [None] * 2)[:2])
    delta = comparison.at("delta", metric).number()
    template = "{delta:+.4f} against {name}, 95% interval {low:+.4f} to {high:+.4f}"
    line = new.say(template, delta=delta, name=_title(old, new.file), low=low, high=high)
    return low > -limit - TIE, f"non-inferior {metric}={limit:g}: {line}{gaps}{_label_caveat(old, new, delta)}"


def _counted(run: _Part, limit: int, unanswerable: bool) -> _Outcome:
    """Worked out from the rows, which every release has written."""
    rows, lacking = run.at("per_query"), set(map(str, run.at("coverage", "missing_queries").of_type(list)))
    if run.at("coverage").value.get("false_answers", ()) is None:
        run.refuse("was evaluated without labels", "add labels, or drop the rule")
    metric = next(iter(run.at("mean").names()), "ndcg")
    found = [
        (None, row.name)
        for row in map(rows.at, rows.names())
        if (row.at(metric).value is None) == bool(row.at("top").of_type(list)) == unanswerable
        and not ("error" in row.value or row.name in lacking)
    ]
    if unanswerable:
        line = f"max-false-answers {limit}: " + run.say("{n} without a relevant label got results", n=len(found))
    else:
        line = f"max-empty {limit}: " + run.say("{n} of the scored queries got no result", n=len(found))
    return len(found) <= limit, line + (f": {_listed(run, found)}" if found else "")


def _floor(run: _Part, metric: str, limit: float) -> _Outcome:
    value = run.at("mean", metric).number()
    passed, line = value >= limit - TIE, f"min {metric}={limit:g}: {value:.4f}"
    if not passed:
        lowest = sorted((score, query) for query, score in _query_values(run, metric).items() if score < limit)
        line += run.say("; lowest: {names}", names=_listed(run, lowest, ".4f"))
    return passed, line


def _latency(run: _Part, limit: float) -> _Outcome:
    p95, samples = (run.at("latency_ms", key).number() for key in ("p95", "samples"))
    return p95 <= limit, f"max-p95 {limit:g}: " + run.say("{p95:g} ms over {n:.0f} samples", p95=p95, n=samples)


def _unanswered(run: _Part, limit: int) -> _Outcome:
    missing, failed = (run.at("coverage", key).of_type(list) for key in ("missing_queries", "failed_queries"))
    ids = _listed(run, [(None, str(query)) for query in missing + failed])
    counts = run.say("{missing} missing, {failed} failed", missing=len(missing), failed=len(failed))
    line = f"max-unanswered {limit}: {counts}{': ' + ids if ids else ''}"
    return len(missing) + len(failed) <= limit, line


def _outcomes(report: _Part, previous: _Part | None, args: argparse.Namespace) -> Iterator[tuple[str, _Outcome]]:
    runs, comparisons = report.at("runs"), report.at("comparisons")
    chosen = args.run or runs.names()
    held = args.run or comparisons.names() or chosen  # the candidates, or the only run
    judges: dict[str, Callable[..., _Outcome]] = {
        "max_drop": _drop,
        "max_category_drop": _category_drop,
        "max_query_drop": _query_drop,
        "non_inferior": partial(_non_inferior, comparisons),
    }
    drops = [(judge, rule) for flag, judge in judges.items() for rule in getattr(args, flag)]
    for judge, rule in drops:
        for run in map(runs.at, chosen if previous else held):
            if not previous and run.name not in comparisons.names():
                run.refuse("has nothing to compare with", "evaluate a baseline before it, or pass --previous OLD.json")
            old = (
                previous.at("runs", run.name)
                if previous
                else runs.at(comparisons.at(run.name, "baseline").of_type(str))
            )
            yield run.name, judge(old, run, *rule)
    for run in map(runs.at, held):
        yield from ((run.name, _floor(run, *rule)) for rule in args.min)
        yield from ((run.name, _latency(run, limit)) for limit in args.max_p95)
        yield from ((run.name, _unanswered(run, limit)) for limit in args.max_unanswered)
        yield from ((run.name, _counted(run, limit, False)) for limit in args.max_empty)
        yield from ((run.name, _counted(run, limit, True)) for limit in args.max_false_answers)


def _judge(args: argparse.Namespace) -> int:
    if not any(
        rules for flag, rules in vars(args).items() if flag not in ("report", "previous", "run", "lang", "flags")
    ):
        raise InputError("no rule to judge by. Fix: pass one, such as --max-drop ndcg@10=0.01.")
    if args.non_inferior and args.previous:
        fix = "evaluate the accepted run as the baseline, with --significance"
        raise InputError(f"--non-inferior needs both runs in one report, not --previous. Fix: {fix}.")
    say = in_language(evaluate.settings(evaluate.flags_of(args), []).lang)
    report, previous = _read(args.report, say), None if args.previous is None else _read(args.previous, say)
    if previous:
        _require_comparable(report, previous)
        if evaluate.same_file(args.report, args.previous):
            evaluate.warn("--previous is the report itself, so no drop can show")
    outcomes = list(_outcomes(report, previous, args))
    if not outcomes:
        report.at("runs").refuse("is empty")
    lines = [f"- {'PASS' if passed else 'FAIL'} {code_span(name, 60)} {line}" for name, (passed, line) in outcomes]
    evaluate.emit("\n".join(lines), sys.stdout)
    return 0 if all(passed for _, (passed, _) in outcomes) else 1


def _amount(text: str, most: float = sys.float_info.max) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= most:
            return float(text)
    raise argparse.ArgumentTypeError(f"{show(text)} is not a number from 0 {'to 1' if most == 1 else 'up'}")


def _metric_rule(text: str) -> tuple[str, float]:
    metric, equals, limit = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{show(text)} is not METRIC@K=NUMBER, such as ndcg@10=0.01")
    return metric.strip().lower(), _amount(limit, most=1)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = evaluate.new_parser(
        "Hold a report.json to rules, and print one Markdown line for each rule and run. Rules repeat.",
        "gate.py report.json --max-drop ndcg@10=0.01 --min hit@10=0.9 --max-unanswered 0",
        "0 every rule passed, 1 a rule failed, 2 it cannot be judged",
    )
    parser.add_argument("report", metavar="REPORT.json")
    parser.add_argument(
        "--previous", metavar="OLD.json", help="measure drops against each run's namesake in this report"
    )
    flags: list[tuple[str, Callable[[str], object], str, str]] = [
        ("--max-drop", _metric_rule, "METRIC=X", "the mean may be at most X below the baseline's"),
        ("--max-category-drop", _metric_rule, "METRIC=X", "the same, in every category"),
        ("--max-query-drop", _metric_rule, "METRIC=X", "the same, for every query"),
        (
            "--non-inferior",
            _metric_rule,
            "METRIC=X",
            "the delta's 95%% interval must lie above -X; needs --significance",
        ),
        ("--min", _metric_rule, "METRIC=X", "the mean must be at least X"),
        ("--max-p95", _amount, "MS", "a ceiling on the p95 latency"),
        ("--max-unanswered", evaluate.whole_number(0, 10**9), "N", "at most N missing and failed queries together"),
        ("--max-empty", evaluate.whole_number(0, 10**9), "N", "at most N scored queries answered with no result"),
        (
            "--max-false-answers",
            evaluate.whole_number(0, 10**9),
            "N",
            "at most N without a relevant label that got results",
        ),
        ("--run", evaluate.from_argv, "NAME", "judge only the named runs"),
    ]
    for flag, parse, metavar, text in flags:
        parser.add_argument(flag, type=parse, action="append", default=[], metavar=metavar, help=text)
    evaluate.add_flags(parser, [flag for flag in evaluate.all_flags() if flag.name == "lang"])
    return evaluate.run_command(parser, argv, _judge)


if __name__ == "__main__":
    sys.exit(main())
