"""A run beside its baseline, query by query. The verdict, the slices, the gate and the drift all compare through this.

A gap in the baseline scores 0, which flatters any candidate, and a label that has gone stale blames one. So every
comparison is made twice: on all scored queries, and on the comparable ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..core import METRICS, TIE, Json, Ranking, Scale

Values = Mapping[str, float]  # by query
Reasons = Mapping[str, Sequence[str]]  # for each reason why a query is not comparable, those queries

_MEASURES = {metric.name: metric.measure for metric in METRICS}
_OF_EITHER_RUN = ("other_question", "whole_files")  # a candidate's other gaps are its own fault, and score 0


def judged_share(coverage: Json) -> float | None:
    return 1 - coverage["unjudged"] / coverage["returned"] if coverage["returned"] else None


def far_less_judged(coverage: Json, other: Json) -> bool:
    """20 points less; or 10 points and half as much, which is what shows on sparse labels."""
    share, other_share = judged_share(coverage), judged_share(other)
    if share is None or other_share is None:
        return False
    return other_share - share >= (0.1 if share <= other_share / 2 else 0.2) - TIE


class Side(NamedTuple):
    """One run, of an evaluation or of a stored report."""

    values: Callable[[str], Values]  # by a metric, for the scored queries
    found: Callable[[str], Sequence[tuple[int, float]]]  # for a query, the rank and grade of each relevant result
    depth: float
    gaps: Reasons
    questions: Mapping[str, str]  # digests of those that the runner asked


def not_comparable(old: Side, new: Side, stale: Iterable[str]) -> dict[str, list[str]]:
    """Each query has its first reason. The `stale` ones have a failing label that only the baseline met."""
    reworded = [query_id for query_id, asked in old.questions.items() if new.questions.get(query_id, asked) != asked]
    of_candidate = [(reason, new.gaps.get(reason, ())) for reason in _OF_EITHER_RUN]
    first: dict[str, str] = {}
    for reason, query_ids in [*old.gaps.items(), *of_candidate, ("other_question", reworded), ("stale_label", stale)]:
        first.update({query_id: reason for query_id in query_ids if query_id not in first})
    reasons: dict[str, list[str]] = {}
    for query_id, reason in first.items():
        reasons.setdefault(reason, []).append(query_id)
    return reasons


class Paired:
    def __init__(self, old: Side, new: Side, reasons: Reasons, weights: Values, scale: Scale) -> None:
        """`weights` has every scored query that counts."""
        self.old = old
        self.new = new
        self.reasons = reasons
        self.weights = weights
        self.scale = scale
        left_out = set().union(*reasons.values())
        self.comparable = [query_id for query_id in weights if query_id not in left_out]

    @property
    def share(self) -> float:
        """That of the comparable queries, by their number or by their weight, whichever is less."""
        weight = math.fsum(map(self.weights.__getitem__, self.comparable)) / math.fsum(self.weights.values())
        return min(weight, len(self.comparable) / len(self.weights))

    def mean(self, values: Values) -> float:
        total = math.fsum(map(self.weights.__getitem__, values))
        return math.fsum(value * self.weights[query_id] for query_id, value in values.items()) / total

    def deltas(self, metric: str, query_ids: Iterable[str]) -> dict[str, float]:
        before, after = self.old.values(metric), self.new.values(metric)
        return {query_id: after[query_id] - before[query_id] for query_id in query_ids}

    def worst_deltas(self, metric: str) -> dict[str, float]:
        """Those of a candidate that finds nothing, on the comparable queries."""
        before = self.old.values(metric)
        return {query_id: -before[query_id] for query_id in self.comparable}

    def is_shallow(self, metric: str) -> bool:
        """Whether the metric reads ranks that the candidate has, and the baseline was not saved to."""
        name, _, k = metric.partition("@")
        return name != "context_recall" and 0 < self.old.depth < min(self.new.depth, float(k or "inf"))

    def fair_deltas(self, metric: str) -> dict[str, float]:
        """On the comparable queries, with both runs cut to the baseline's depth."""
        deltas = self.deltas(metric, self.comparable)
        if not self.is_shallow(metric):
            return deltas
        before, after = self.old.values(metric), self.new.values(metric)
        if all(before[query_id] > 1 - TIE for query_id in deltas):  # deeper lists could not have scored higher
            return deltas
        return {
            query_id: self._cut(after[query_id], self.new.found(query_id), metric)
            - self._cut(before[query_id], self.old.found(query_id), metric)
            for query_id in deltas
        }

    def _cut(self, value: float, found: Sequence[tuple[int, float]], metric: str) -> float:
        """What a value would be if its list ended at the baseline's depth.

        A metric of the core is a sum over the results that were found, divided by something that depends on the
        labels alone. A report lacks the labels, but they cancel out of the share that is left after the cut. For the
        further metrics, the share of nDCG stands in.
        """
        name, _, k = metric.partition("@")
        measure = _MEASURES.get(name, _MEASURES["ndcg"])
        kept = [(rank, grade) for rank, grade in found if rank <= self.old.depth]
        if not value or len(kept) == len(found):
            return value
        ideal = sorted((grade for _, grade in found), reverse=True)
        left, whole = (measure(Ranking(ranks, ideal, self.scale), int(k or found[-1][0])) for ranks in (kept, found))
        return value * left / whole if whole else value
