"""The plots that every page has, each only if there is data for it. Analyses add their own as blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import accumulate

from ..analyses.figures import Curves, Delta, Forest, Line, Point
from ..core import Evaluation, Voice
from ..match.cover import down_to
from .drawing import SHAPES, curves, forest, sorted_bars

_ROWS = 15  # of deltas
_SORTED_PLOTS = 3
_DEEPEST = 1000


def _named(evaluation: Evaluation) -> list[str]:
    """The runs that get a shape of their own."""
    return list(evaluation.runs) if len(evaluation.runs) <= len(SHAPES) else evaluation.shown[: len(SHAPES)]


# ---- Deltas and their intervals ----------------------------------------------------------------


def _audit(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    for comparison in evaluation.data["comparisons"].values():
        if audit := comparison.get("audit"):
            rows = [
                Delta(say("By the model"), audit["model_delta"], None),
                Delta(say("These queries"), audit["delta"], audit["ci95"]),
                Delta(say("Queries like them"), audit["delta"], audit["ci95_population"]),
            ]
            title = say("Audit: the delta of DCG@{k}", k=evaluation.k)
            yield forest(say, Forest(title, say("The lower two are by a person's grades, with 95% intervals."), rows))


def _deltas(say: Voice, evaluation: Evaluation) -> str:
    """A row for each candidate; a lone one has a row for each metric, the lead first."""
    comparisons, lead, baseline = evaluation.data["comparisons"], evaluation.lead, evaluation.baseline

    def row(label: str, name: str, key: str) -> Delta:
        test = comparisons[name].get("evidence", {}).get("tests", {}).get(key, {})
        return Delta(label, comparisons[name]["delta"][key], test.get("ci95"))

    if len(comparisons) == 1:
        (name,) = comparisons
        title = say("{name} against {baseline}", name=name, baseline=baseline)
        rows = [row(evaluation.columns[key].title, name, key) for key in dict.fromkeys([lead, *evaluation.columns])]
    else:
        title = say("{metric} against {baseline}", metric=evaluation.columns[lead].title, baseline=baseline)
        rows = [row(say.link(say.show(name), name), name, lead) for name in evaluation.ranked if name != baseline]
    if any(each.interval for each in rows):
        notes = [say("Each delta with its 95% interval, which is for that comparison alone.")]
    elif evaluation.options.significance:
        notes = [say("There are too few queries for intervals.")]
    else:
        notes = [say("These deltas may be chance; --significance adds their intervals.")]
    notes += [str(block.content) for block in say.hidden("detail", len(rows), _ROWS)]
    return forest(say, Forest(title, say.paragraph(notes), rows[:_ROWS]))


# ---- A value for each query --------------------------------------------------------------------


def _scores_by_query(say: Voice, evaluation: Evaluation) -> str:
    metric = evaluation.lead_title
    values = evaluation.values(evaluation.baseline, evaluation.lead)
    note = say("Queries that score 0: {n} of {total}.", n=values.count(0), total=len(values))
    titles = Curves(say("{metric} by query", metric=metric), note, say("Queries, sorted"), metric, [])
    return sorted_bars(titles, values, signed=False)


def _changes_by_query(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    candidates = [name for name in evaluation.ranked if name in evaluation.shown[1:]]
    for name in candidates[:_SORTED_PLOTS]:
        comparison = evaluation.data["comparisons"][name]
        title, across = say("Change by query: {name}", name=name), say("Queries, sorted")
        if "overlap" in comparison:
            changes = [1 - row["rbo"] for row in comparison["overlap"]["most_changed"]]
            changes += [0] * (len(evaluation.labels.queries) - len(changes))
            template = "0 is the same list as in {baseline}, and 1 has nothing in common."
            note = say(template, baseline=evaluation.baseline)
            yield sorted_bars(Curves(title, note, across, "1 − RBO", []), changes, signed=False)
        elif evaluation.scored:
            note = say("Against {baseline}: {wins} better, {ties} the same, {losses} worse.", **comparison)
            titles = Curves(title, note, across, f"Δ {evaluation.lead_title}", [])
            yield sorted_bars(titles, evaluation.deltas(name, evaluation.lead), signed=True)


# ---- Recall, and what it costs -----------------------------------------------------------------


def recall_by_depth(evaluation: Evaluation, name: str) -> list[float]:
    """The mean recall at each rank from 1, as far as the run's lists go."""
    run, scale, weights = evaluation.runs[name], evaluation.options.scale, evaluation.weights
    deepest = min(_DEEPEST, max((run.answer(query_id).length for query_id in evaluation.scored), default=0))
    gains, total = [0.0] * deepest, math.fsum(weights.values()) if weights else len(evaluation.scored)
    for query_id in evaluation.scored:
        relevant = sum(map(scale.relevant, evaluation.labels.queries[query_id].ideal))
        for rank, grade, _ in run.answer(query_id).judged:
            if rank <= deepest and scale.relevant(grade):
                gains[rank - 1] += (weights[query_id] if weights else 1) / total / relevant
    return list(accumulate(gains))


def recall_by_context(evaluation: Evaluation, name: str) -> list[Point]:
    """At some depths, the mean of the characters returned and that of the text recall."""
    scored, points = evaluation.scored, []
    covers = [match and match.cover for match in (evaluation.runs[name].answer(q).cover for q in scored)]
    deepest = max((len(cover.raw) for cover in covers if cover), default=0)
    for depth in sorted({math.ceil(deepest * (n / 40) ** 2) for n in range(1, 41)} - {0}):
        size = evaluation.mean((down_to(each.raw, depth) if each else 0 for each in covers), scored)
        recall = evaluation.mean((down_to(each.covered, depth) / each.total if each else 0 for each in covers), scored)
        points.append((size or 0.0, recall or 0.0))
    return points


def _by_depth(say: Voice, evaluation: Evaluation) -> str:
    lines = [Line(say.show(name), list(enumerate(recall_by_depth(evaluation, name), 1))) for name in _named(evaluation)]
    note = say("A curve that still rises at its end would gain from a deeper list.")
    figure = Curves(say("Recall by depth"), note, say("Depth"), "Recall", lines, from_zero=True, by_rank=True)
    return curves(figure) if any(len(line.points) > 1 for line in lines) else ""


def _by_context(say: Voice, evaluation: Evaluation) -> str:
    lines = [Line(say.show(name), recall_by_context(evaluation, name)) for name in _named(evaluation)]
    note = say("Each point is one depth. At the same size of context, the higher curve finds more.")
    across = say("Mean characters returned")
    return curves(Curves(say("Recall by context"), note, across, "Text-Recall", lines, from_zero=True))


def _by_latency(say: Voice, evaluation: Evaluation) -> str:
    spots = []
    for name in dict.fromkeys([*_named(evaluation), *evaluation.ranked]):
        p95 = evaluation.data["runs"][name]["latency_ms"]["p95"]
        spots.append(Line(say.show(name), [] if p95 is None else [(p95, evaluation.lead_mean(name))]))
    titles = say("Quality against latency"), say("Up and to the left is better."), say("p95 (ms)")
    figure = Curves(*titles, evaluation.lead_title, spots, from_zero=True)
    return curves(figure, x_from_zero=True) if sum(len(spot.points) for spot in spots) > 1 else ""


def leading(say: Voice, evaluation: Evaluation) -> str:
    """What stands beside the decision."""
    if not evaluation.scored:
        return ""
    plot = _deltas if len(evaluation.runs) > 1 else _scores_by_query
    return "".join(_audit(say, evaluation)) + plot(say, evaluation)


def further(say: Voice, evaluation: Evaluation) -> str:
    changes = "".join(_changes_by_query(say, evaluation))
    if not evaluation.scored:
        return changes
    has_text = any(column.metric.name == "text_recall" for column in evaluation.columns.values())
    recall = _by_context if has_text else _by_depth
    return changes + recall(say, evaluation) + _by_latency(say, evaluation)
