"""A gap in the baseline must not hide a drop: compare again on what the baseline really answered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core import TIE, Block, Evaluation, Finding, Run, Voice


def to_depth(evaluation: Evaluation, run: Run, query_ids: Sequence[str], key: str, depth: int | None) -> list[float]:
    """One column for these queries, as if the lists ended at this depth, if there is one."""
    column, queries = evaluation.columns[key], evaluation.labels.queries
    pairs = [(queries[query_id], run.answer(query_id)) for query_id in query_ids]
    if depth is None or 0 < column.k <= depth or column.metric.cutoff == "characters":
        return [evaluation.score(query, answer)[key] or 0.0 for query, answer in pairs]
    column = column._replace(k=min(column.k, depth))
    values = []
    for query, answer in pairs:
        cut = answer._replace(judged=[found for found in answer.judged if found[0] <= depth])
        values.append(evaluation.measure(query, cut, column))
    return values


class Ground(NamedTuple):
    """The scored queries that the baseline answered, and its depth if the candidate's lists go deeper."""

    evaluation: Evaluation
    name: str  # of the candidate
    query_ids: list[str]
    depth: int | None

    def values(self, name: str, key: str) -> list[float]:
        return to_depth(self.evaluation, self.evaluation.runs[name], self.query_ids, key, self.depth)

    def deltas(self, key: str) -> list[float]:
        pairs = zip(self.values(self.evaluation.baseline, key), self.values(self.name, key))
        return [new - old for old, new in pairs]

    def delta(self, key: str) -> float | None:
        return self.evaluation.mean(self.deltas(key), self.query_ids)


def common_ground(evaluation: Evaluation, name: str, empty_is_answer: bool = True) -> Ground | None:
    """None if the baseline has no gap. An empty list may be the engine's true answer, or come from a broken index."""
    old, new = evaluation.coverage(evaluation.baseline), evaluation.coverage(name)
    gaps = {*old["missing_queries"], *old["failed_queries"], *(() if empty_is_answer else old["empty_queries"])}
    query_ids = [query_id for query_id in evaluation.scored if query_id not in gaps]
    reach = max(
        column.k or new["depth"] for column in evaluation.columns.values() if column.metric.cutoff != "characters"
    )
    depth = old["depth"] if 0 < old["depth"] < min(new["depth"], reach) else None
    if depth is None and len(query_ids) == len(evaluation.scored):
        return None
    return Ground(evaluation, name, query_ids, depth)


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    name, baseline = evaluation.focus, evaluation.baseline
    ground = common_ground(evaluation, name, empty_is_answer=False)
    delta = ground and ground.delta(evaluation.lead)
    if ground is None or delta is None or delta > TIE or evaluation.lead_mean(name) <= evaluation.lead_mean(baseline):
        return
    if ground.depth:
        template = (
            "**That gain comes from gaps in {baseline}**, whose lists end at rank {depth}. To that depth, on the {n} "
            "{n:query|queries} that it has results for, the delta of {name} is {delta:+.4f}."
        )
    else:
        template = (
            "**That gain comes from queries for which {baseline} has no results**. "
            "On the other {n}, the delta of {name} is {delta:+.4f}."
        )
    values = {"depth": ground.depth, "n": len(ground.query_ids), "delta": delta}
    yield Block("decision", say(template, name=name, baseline=baseline, **values))


def analyse(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: _blocks(say, evaluation))
