"""--headroom: whether a run loses in finding or in ranking, and so whether a reranker or a larger k would help."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ..core import Block, Evaluation, Finding, Heading, Json, Run, Table, Voice, discount

_STEPS = (1, 2, 5, 10)
_NOTHING = 0.005


def _at_depth(evaluation: Evaluation, run: Run, depth: int) -> Json:
    k, scale = evaluation.options.k[0], evaluation.options.scale

    def best_dcg(grades: Sequence[float]) -> float:
        best = sorted(grades, reverse=True)[:k]
        return math.fsum(scale.worth(grade) * discount(rank) for rank, grade in enumerate(best, 1))

    recalls, reranked = [], []
    for query_id in evaluation.scored:
        ideal = evaluation.labels.queries[query_id].ideal
        found = [grade for rank, grade, _ in run.answer(query_id).judged if rank <= depth]
        recalls.append(sum(map(scale.relevant, found)) / sum(map(scale.relevant, ideal)))
        reranked.append(best_dcg(found) / best_dcg(ideal))
    scored = evaluation.scored
    return {"recall": evaluation.mean(recalls, scored), "reranked_ndcg": evaluation.mean(reranked, scored)}


def _by_depth(evaluation: Evaluation, run: Run) -> Json:
    k = evaluation.options.k[0]
    longest = max(k, evaluation.coverage(run.name)["depth"])
    return {str(k * step): _at_depth(evaluation, run, k * step) for step in _STEPS if k * step <= longest}


def _answer(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    k, run = evaluation.options.k[0], evaluation.data["runs"][name]
    metric, now = evaluation.columns[f"ndcg@{k}"].title, run["mean"][f"ndcg@{k}"]
    depth, deepest = list(run["headroom"].items())[-1]
    best = deepest["reranked_ndcg"]
    if 1 - now < _NOTHING:
        yield say("{name} has nothing left to gain in {metric}.", name=name, metric=metric)
        return
    template = (
        "**A reranker could add up to {gain:.4f}**: put in perfect order, the top {depth} of {name} would lift "
        "{metric} from {now:.4f} to {best:.4f}. A real reranker gets part of that."
    )
    yield say(template, gain=best - now, depth=int(depth), name=name, metric=metric, now=now, best=best)
    if 1 - best >= _NOTHING:
        yield say(
            "The last {rest:.4f}, up to 1, needs documents that are not in that top {depth}.",
            rest=1 - best,
            depth=int(depth),
        )
    if int(depth) > k:
        template = "A larger k lifts Recall from {low:.4f} at {k} to {high:.4f} at {depth}."
        yield say(template, low=run["headroom"][str(k)]["recall"], k=k, high=deepest["recall"], depth=int(depth))
    else:
        yield say("Its lists end before rank {n}; collect deeper ones to see what lies below.", n=2 * k)


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    if not evaluation.scored:
        return
    yield Block("decision", say.paragraph(_answer(say, evaluation, evaluation.ranked[0])))
    rows = [[say("Run"), say("Depth"), "Recall", say("nDCG@{k} if perfectly reranked", k=evaluation.options.k[0])]]
    for name in evaluation.shown:
        for depth, row in evaluation.data["runs"][name]["headroom"].items():
            rows.append([say.show(name, "40"), depth, f"{row['recall']:.4f}", f"{row['reranked_ndcg']:.4f}"])
    yield Block("means", Heading(say("Headroom")))
    yield Block("means", Table(rows))


def analyse(evaluation: Evaluation) -> Finding:
    runs = {name: {"headroom": _by_depth(evaluation, run)} for name, run in evaluation.runs.items()}
    return Finding({"runs": runs}, blocks=lambda say: _blocks(say, evaluation))
