"""The rules that hold one run to a floor or a ceiling."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

from ..core import TIE, Own, Voice, show
from .stored import Case, Outcome, Stored, listed

_TIMEOUT = re.compile(
    r"time.?(d.?)?out|time limit|deadline|no (answer|reply)|slow|hang|cancel|abort|\b(408|504|524)\b|超时|逾時|超時",
    re.IGNORECASE,
)


def _with_ids(say: Voice, counts: str, query_ids: Sequence[str]) -> str:
    return say("{name}: {message}", name=counts, message=listed(say, query_ids)) if query_ids else counts


def floor(case: Case) -> Outcome:
    say, run, limit = case.say, case.run, case.limit
    run.require_places()
    values, mean = run.values(case.metric), run.part.at("mean", case.metric).number()
    if reworded := run.side(case.metric).gaps.get("other_question"):
        run.part.refuse(f"answers other questions than the labels have, as for {show(reworded[0])}", "collect it again")
    if mean >= limit - TIE:
        return Outcome(True, limit > 0, [Own(f"{mean:.4f}")])
    stale = run.report.at("qrels").get("stale_labels", {}).names()
    margins = [(values[query_id] - limit) * run.weight(query_id) for query_id in values.keys() - stale]
    if stale and math.fsum(margins) >= -TIE:
        cause = f"is under the floor only by {len(stale)} queries with a label that is no longer in --docs"
        run.part.refuse(f"{cause}, such as {show(stale[0])}", "mend those labels, which label.py check lists")
    lowest = sorted((query_id for query_id, value in values.items() if value < limit), key=lambda q: (values[q], q))
    return Outcome(False, True, [Own(f"{mean:.4f}"), say("lowest: {names}", names=listed(say, lowest, values, ".4f"))])


def latency(case: Case) -> Outcome:
    """The slowest queries are the likeliest to have no latency, so one that has none counts as too slow.

    That spares a query that is missing or failed at once, which is for another rule to count, while most have a time.
    """
    say, run = case.say, case.run
    p95, samples = (run.part.at("latency_ms", key).number() for key in ("p95", "samples"))
    clauses = [say("{p95:g} ms over {n:.0f} samples", p95=p95, n=samples)]
    times = {row.name: row.at("latency_ms") for row in run.part.at("per_query").parts()}
    untimed = [query_id for query_id in run.rows if times[query_id].value is None]
    if not untimed:
        return Outcome(p95 <= case.limit, True, clauses)
    slow = len(untimed)
    if slow < samples:
        errors = {query_id: str(run.rows[query_id].get("error", "").value) for query_id in run.unanswered}
        slow = sum(query_id not in errors or bool(_TIMEOUT.search(errors[query_id])) for query_id in untimed)
    template = "{n} of {total} queries have no latency, and {slow} of those count as too slow"
    clauses.append(_with_ids(say, say(template, n=len(untimed), total=len(times), slow=slow), untimed))
    in_time = sum(time.value is not None and time.number() <= case.limit for time in times.values())
    return Outcome(100 * in_time >= 95 * (samples + slow), True, clauses)


def unanswered(case: Case) -> Outcome:
    run = case.run
    missing, failed = (len(run.counted(key)) for key in ("missing_queries", "failed_queries"))
    counts = case.say("{missing} missing, {failed} failed", missing=missing, failed=failed)
    clauses = [_with_ids(case.say, counts, run.unanswered)]
    return Outcome(missing + failed <= case.limit, len(run.rows) > case.limit, clauses)


def _counted(case: Case, counts: str, found: Sequence[str], among: Collection[str]) -> Outcome:
    """Only the queries that a run answered have tested the count."""
    say, holds = case.say, len(found) <= case.limit
    untested = list(filter(set(among).__contains__, case.run.unanswered))
    clauses = [_with_ids(say, counts, found)]
    if holds and untested:
        remark = say("{n} more failed or are missing, and are not counted", n=len(untested))
        clauses.append(_with_ids(say, remark, untested))
    return Outcome(holds, len(among) - len(untested) > case.limit, clauses)


def _by_answer(run: Stored, has_one: bool) -> list[str]:
    """The queries that have a relevant label, or those that have none."""
    if run.coverage.of_type(dict).get("false_answers", ()) is None:
        run.part.refuse("was evaluated without labels", "add labels, or drop the rule")
    unscored = set(run.report.at("qrels", "no_positive_queries").texts())
    return [query_id for query_id in run.rows if (query_id not in unscored) == has_one]


def empty(case: Case) -> Outcome:
    scored, gaps = _by_answer(case.run, has_one=True), set(case.run.unanswered)
    found = [query_id for query_id in scored if query_id not in gaps and not case.run.has_results(query_id)]
    return _counted(case, case.say("{n} of the scored queries got no result", n=len(found)), found, scored)


def false_answers(case: Case) -> Outcome:
    unanswerable = _by_answer(case.run, has_one=False)
    found = list(filter(case.run.has_results, unanswerable))
    return _counted(case, case.say("{n} without a relevant label got results", n=len(found)), found, unanswerable)


def forbidden(case: Case) -> Outcome:
    """A forbidden result counts whatever its query weighs."""
    run = case.run
    part = run.coverage.get("forbidden_queries")
    if part.value is None:
        part.refuse("is absent: the labels forbid nothing", "list such results under forbidden, or drop the rule")
    found = part.texts()
    # Since version 2.0, such a run is refused when it is read.
    for warning in run.report.get("warnings", []).items() if len(found) <= case.limit else ():
        if warning.at("code").value == "forbidden_unseen" and run.name in warning.get("runs", []).texts():
            run.part.refuse("has results that do not say where they are from", "collect it with their ids or sources")
    among = run.report.at("qrels").get("forbidding_queries", list(run.rows)).texts()
    return _counted(case, case.say("{n} of the queries got a forbidden result", n=len(found)), found, among)
