"""The labels are incomplete: could grading the unjudged results reverse a delta of nDCG?"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import repeat
from operator import sub
from typing import TYPE_CHECKING

from ..core import (
    TIE,
    Answer,
    Block,
    Evaluation,
    Finding,
    Json,
    Labels,
    Message,
    Options,
    Query,
    discount,
)
from .paired import far_less_judged, judged_share

if TYPE_CHECKING:
    from ..stats.label_range import Ladder

_DRAWS = 2000  # of a query's unjudged grades, over all the queries


def ladder(labels: Labels, options: Options) -> Ladder:
    """The gain of each grade up to the highest in the labels, and the discount of each rank up to k."""
    from ..stats.label_range import Ladder

    highest = max([1, *(query.ideal[0] for query in labels.queries.values() if query.ideal)])
    grades = range(5 if options.scale.max_grade else int(highest) + 1)
    return Ladder(tuple(map(options.scale.worth, grades)), tuple(map(discount, range(1, options.k[0] + 1))))


def _pairs(evaluation: Evaluation, old: str, new: str) -> Iterator[tuple[Query, Answer, Answer, float]]:
    """Each scored query, with the answers of two runs and its weight."""
    scored, weights = evaluation.scored, evaluation.weights
    queries = map(evaluation.labels.queries.__getitem__, scored)
    return zip(
        queries,
        evaluation.answers(old),
        evaluation.answers(new),
        map(weights.__getitem__, scored) if weights else repeat(1),
    )


def label_doubt(evaluation: Evaluation, name: str) -> Json:
    """The range of a candidate's delta, and labels that would reverse it. It is exact only for whole grades of ids."""
    from ..stats import label_range

    if evaluation.options.scale.max_grade or evaluation.labels.targets:
        return {"label_range": None, "reversal": None}
    pairs, scale = list(_pairs(evaluation, evaluation.baseline, name)), ladder(evaluation.labels, evaluation.options)
    total = math.fsum(weight for *_, weight in pairs)
    pools = [
        label_range.Pool(query.grades, old.top, new.top, scale, weight * len(pairs) / total)
        for query, old, new, weight in pairs
    ]
    bounds, reversal = label_range.label_doubt(pools, TIE)
    flips = [{"query_id": evaluation.scored[n], "doc_id": doc, "grade": grade} for n, doc, grade in reversal or ()]
    return {"label_range": bounds, "reversal": flips or None}


def _delta_with(evaluation: Evaluation, query: Query, old: Answer, new: Answer, more: Mapping[str, float]) -> float:
    """A query's delta in the lead metric, if these unjudged results had these grades."""
    query = query._replace(ideal=tuple(sorted([*query.ideal, *more.values()], reverse=True)))

    def measure(answer: Answer) -> float:
        added = [(rank, more[doc], doc) for rank, doc in enumerate(answer.top, 1) if doc in more]
        regraded = answer._replace(judged=sorted([*answer.judged, *added]))
        return evaluation.measure(query, regraded, evaluation.columns[evaluation.lead])

    return measure(new) - measure(old)


def _deltas_if_judged(evaluation: Evaluation, name: str) -> Iterator[float]:
    """Each query's delta to expect, if unjudged results got grades drawn from those of the judged top results."""
    import random

    pairs = list(_pairs(evaluation, evaluation.baseline, name))
    known = [
        grade for _, *answers, _ in pairs for each in answers for rank, grade, _ in each.judged if rank <= evaluation.k
    ]
    generator, draws = random.Random(0), max(1, _DRAWS // len(pairs))
    for query, old, new, _ in pairs:
        unjudged = sorted({*old.top, *new.top}.difference(query.grades))
        gradings = (dict(zip(unjudged, generator.choices(known, k=len(unjudged)))) for _ in range(draws))
        yield sum(_delta_with(evaluation, query, old, new, grades) for grades in gradings) / draws


def _rests_on_unjudged(evaluation: Evaluation, name: str) -> bool:
    """Labels that were made for the baseline's results count all that is new as wrong. Does that explain a drop?"""
    old, new = evaluation.coverage(evaluation.baseline), evaluation.coverage(name)
    is_pool = 10 * old["unjudged"] <= old["returned"] > 0 and new["unjudged"] > old["unjudged"]
    has_fallen = evaluation.lead_delta(name) < -TIE
    if not (is_pool and has_fallen and any(0 in query.ideal for query in evaluation.labels.queries.values())):
        return False
    from ..stats import ALPHA, sampling

    now, expected = evaluation.deltas(name, evaluation.lead), list(_deltas_if_judged(evaluation, name))
    was_clear, is_clear = ((sampling.Sample(range(len(now))).test(each).p or 0) < ALPHA for each in (now, expected))
    return (evaluation.mean(expected, evaluation.scored) or 0) >= -TIE or (was_clear and not is_clear)


def _labels_could_reverse(evaluation: Evaluation, winner: str, loser: str) -> bool:
    """Whether the loser would lead if the unjudged results that it alone has were as good as any that is labelled."""
    total = math.fsum(evaluation.weights.values()) if evaluation.weights else len(evaluation.scored)
    gap = (evaluation.lead_mean(winner) - evaluation.lead_mean(loser)) * total
    leads = map(sub, evaluation.values(winner, evaluation.lead), evaluation.values(loser, evaluation.lead))
    for (query, behind, ahead, weight), lead in zip(_pairs(evaluation, loser, winner), leads):
        if alone := set(behind.top).difference(ahead.top, query.grades):
            gap -= weight * (lead - _delta_with(evaluation, query, behind, ahead, dict.fromkeys(alone, query.ideal[0])))
            if gap < -TIE:
                return True
    return False


def _uneven_judging(evaluation: Evaluation, low: str, high: str) -> Message:
    if evaluation.lead_mean(low) > evaluation.lead_mean(high) + TIE:
        advice = Message("", "{low} scores higher even so", {"low": low})
    else:
        advice = Message("", "Label more before you decide", {})
    template = (
        "The comparison favours {side} {high}: {high_share:.0%} of its top results are judged, "
        "against {low_share:.0%} for {low}, and an unjudged result scores 0. {advice}"
    )
    values = {
        "side": Message("", "the baseline", {}) if high == evaluation.baseline else Message("", "the candidate", {}),
        "low": low,
        "high": high,
        "low_share": judged_share(evaluation.coverage(low)),
        "high_share": judged_share(evaluation.coverage(high)),
        "advice": advice,
    }
    return Message("uneven_judging", template, values)


def _is_settled(evaluation: Evaluation, name: str) -> bool:
    """Whether no grading of the unjudged results could reverse a candidate's delta."""
    if evaluation.lead != f"ndcg@{evaluation.k}" or not evaluation.scored:
        return False
    doubt = evaluation.comparisons[name].get("evidence") or label_doubt(evaluation, name)
    low, high = doubt["label_range"] or (0, 0)
    return bool(low > TIE or high < -TIE)


def _doubts(evaluation: Evaluation) -> Iterator[Message]:
    """What unjudged results do to the order of the best two runs."""
    if not (evaluation.comparisons and evaluation.scored) or evaluation.labels.targets:
        return
    winner, second = evaluation.ranked[:2]
    if far_less_judged(evaluation.coverage(second), evaluation.coverage(winner)):
        if evaluation.baseline not in (winner, second):  # else a warning says it
            template = "The labels favour {winner} over {second}, whose results are far less judged."
            yield Message("", template, {"winner": winner, "second": second})
    elif _labels_could_reverse(evaluation, winner, second):
        coverage = evaluation.coverage(second)
        template = (
            "{share:.0%} of the top results of {second} have no label and count as not relevant, "
            "so more labels could put it ahead of {winner}."
        )
        share = max(0.01, coverage["unjudged"] / coverage["returned"])
        yield Message("", template, {"share": share, "second": second, "winner": winner})


def analyse(evaluation: Evaluation) -> Finding:
    names, baseline = evaluation.comparisons, evaluation.baseline
    doubted = {name: {"drop_rests_on_unjudged": True} for name in names if _rests_on_unjudged(evaluation, name)}
    warnings = [
        _uneven_judging(evaluation, low, high)
        for name in names
        for low, high in ((name, baseline), (baseline, name))
        if far_less_judged(evaluation.coverage(low), evaluation.coverage(high)) and not _is_settled(evaluation, name)
    ]
    doubts = list(_doubts(evaluation))
    return Finding({"comparisons": doubted}, warnings, lambda say: [Block("doubt", say.show(each)) for each in doubts])
