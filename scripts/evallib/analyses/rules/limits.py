"""The rules that hold one run to a floor or a ceiling."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...core import TIE, Own, Voice
from .stored import Outcome, Stored, listed

_TIMEOUT = re.compile(
    r"time.?(d.?)?out|time limit|deadline|no (answer|reply)|slow|hang|cancel|abort|\b(408|504|524)\b|超时|逾時|超時",
    re.IGNORECASE,
)


def _with_ids(say: Voice, counts: str, query_ids: Sequence[str]) -> str:
    return say("{name}: {message}", name=counts, message=listed(say, query_ids)) if query_ids else counts


def floor(say: Voice, run: Stored, metric: str, limit: float) -> Outcome:
    mean = run.part.at("mean", metric).number()
    if mean >= limit - TIE:
        return Outcome(True, [Own(f"{mean:.4f}")])
    values = run.values(metric)
    lowest = sorted((query_id for query_id, value in values.items() if value < limit), key=lambda q: (values[q], q))
    return Outcome(False, [Own(f"{mean:.4f}"), say("lowest: {names}", names=listed(say, lowest, values, ".4f"))])


def latency(say: Voice, run: Stored, _: str, limit: float) -> Outcome:
    """The slowest queries are the likeliest to have no latency, so one that has none counts as too slow.

    That spares a query that is missing or failed at once, which is for another rule to count, while most have a time.
    """
    p95, samples = (run.part.at("latency_ms", key).number() for key in ("p95", "samples"))
    clauses = [say("{p95:g} ms over {n:.0f} samples", p95=p95, n=samples)]
    rows = run.part.at("per_query")
    times = {query_id: rows.at(query_id, "latency_ms") for query_id in rows.names()}
    untimed = [query_id for query_id in run.rows if times[query_id].value is None]
    if not untimed:
        return Outcome(p95 <= limit, clauses)
    slow = len(untimed)
    if slow < samples:
        errors = {query_id: str(run.rows[query_id].get("error", "").value) for query_id in run.unanswered}
        slow = sum(query_id not in errors or bool(_TIMEOUT.search(errors[query_id])) for query_id in untimed)
    template = "{n} of {total} queries have no latency, and {slow} of those count as too slow"
    clauses.append(_with_ids(say, say(template, n=len(untimed), total=len(times), slow=slow), untimed))
    in_time = sum(time.value is not None and time.number() <= limit for time in times.values())
    return Outcome(100 * in_time >= 95 * (samples + slow), clauses)


def unanswered(say: Voice, run: Stored, _: str, limit: float) -> Outcome:
    missing, failed = (
        [query_id for query_id in run.part.at("coverage", key).texts() if query_id in run.rows]
        for key in ("missing_queries", "failed_queries")
    )
    counts = say("{missing} missing, {failed} failed", missing=len(missing), failed=len(failed))
    return Outcome(len(missing) + len(failed) <= limit, [_with_ids(say, counts, missing + failed)])


def _counted(say: Voice, run: Stored, counts: str, found: Sequence[str], among: Sequence[str], limit: float) -> Outcome:
    """A run cannot break a count with a query that it did not answer. That must not pass in silence."""
    if len(run.unanswered) == len(run.rows):
        run.part.refuse("answered no query, so there is nothing to count", "collect that run again")
    clauses = [_with_ids(say, counts, found)]
    if len(found) <= limit and (unseen := list(filter(set(among).__contains__, run.unanswered))):
        clauses.append(
            _with_ids(say, say("{n} more failed or are missing, and are not counted", n=len(unseen)), unseen)
        )
    if not among:
        clauses.append(say("the labels have no such query, so this rule cannot fail"))
    return Outcome(len(found) <= limit, clauses)


def _by_answer(run: Stored, has_one: bool) -> list[str]:
    """The queries that have a relevant label, or those that have none."""
    if run.part.at("coverage").of_type(dict).get("false_answers", ()) is None:
        run.part.refuse("was evaluated without labels", "add labels, or drop the rule")
    scored = run.values(next(iter(run.part.at("mean").names()), "ndcg"))
    return [query_id for query_id in run.rows if (query_id in scored) == has_one]


def empty(say: Voice, run: Stored, _: str, limit: float) -> Outcome:
    scored, gaps = _by_answer(run, has_one=True), set(run.unanswered)
    found = [query_id for query_id in scored if query_id not in gaps and not run.has_results(query_id)]
    counts = say("{n} of the scored queries got no result", n=len(found))
    return _counted(say, run, counts, found, scored, limit)


def false_answers(say: Voice, run: Stored, _: str, limit: float) -> Outcome:
    unanswerable = _by_answer(run, has_one=False)
    found = list(filter(run.has_results, unanswerable))
    counts = say("{n} without a relevant label got results", n=len(found))
    return _counted(say, run, counts, found, unanswerable, limit)


def forbidden(say: Voice, run: Stored, _: str, limit: float) -> Outcome:
    """A forbidden result counts whatever its query weighs."""
    part = run.part.at("coverage").get("forbidden_queries")
    if part.value is None:
        part.refuse("is absent: the labels forbid nothing", "list such results under forbidden, or drop the rule")
    found = part.texts()
    counts = say("{n} of the queries got a forbidden result", n=len(found))
    passed, clauses = _counted(say, run, counts, found, list(run.rows), limit)
    if not passed:
        return Outcome(False, clauses)
    for warning in run.warnings():
        if run.name not in warning.runs:
            continue
        if warning.code == "forbidden_unseen":
            run.part.refuse("has results that do not say where they are from", "collect it with their ids or sources")
        if warning.code == "nearly_forbidden":
            clauses = [*clauses, warning.repeated(say)]
    return Outcome(True, clauses)
