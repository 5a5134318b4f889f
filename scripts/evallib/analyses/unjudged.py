"""The labels are incomplete: could grading the unjudged results reverse a delta of nDCG?"""

from __future__ import annotations

import math

from ..core import TIE, Evaluation, Finding, Json, Labels, Options, discount, judging
from ..stats import label_range


def ladder(labels: Labels, options: Options) -> label_range.Ladder:
    """The gain of each grade up to the highest in the labels, and the discount of each rank up to k."""
    highest = max([1, *(query.ideal[0] for query in labels.queries.values() if query.ideal)])
    grades = range(5 if options.scale.max_grade else int(highest) + 1)
    return label_range.Ladder(list(map(options.scale.worth, grades)), list(map(discount, range(1, options.k[0] + 1))))


def label_doubt(evaluation: Evaluation, name: str) -> Json:
    """The range of a candidate's delta, and labels that would reverse it. It is exact only for whole grades of ids."""
    if evaluation.options.scale.max_grade or evaluation.labels.targets:
        return {"label_range": None, "reversal": None}
    old, new, scored = evaluation.runs[evaluation.baseline], evaluation.runs[name], evaluation.scored
    scale = ladder(evaluation.labels, evaluation.options)
    weights = [evaluation.weights[query_id] if evaluation.weights else 1.0 for query_id in scored]
    total = math.fsum(weights)
    pools = []
    for query_id, weight in zip(scored, weights):
        grades, share = evaluation.labels.queries[query_id].grades, weight * len(scored) / total
        pools.append(label_range.Pool(grades, old.answer(query_id).top, new.answer(query_id).top, scale, share))
    bounds, reversal = label_range.label_doubt(pools, TIE)
    flips = [{"query_id": scored[place], "doc_id": doc, "grade": grade} for place, doc, grade in reversal or ()]
    return {"label_range": bounds, "reversal": flips or None}


def analyse(evaluation: Evaluation) -> Finding:
    """The core's doubts, less those that the exact range lays to rest."""

    def is_settled(name: str) -> bool:
        if evaluation.lead != f"ndcg@{evaluation.options.k[0]}" or not evaluation.scored:
            return False
        doubt = evaluation.data["comparisons"][name].get("evidence") or label_doubt(evaluation, name)
        low, high = doubt["label_range"] or (0, 0)
        return bool(low > TIE or high < -TIE)

    return judging(evaluation, is_settled)
