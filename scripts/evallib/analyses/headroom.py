"""--headroom: whether a run loses in finding or in ranking, and so whether a reranker or a larger k would help."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ..core import Block, Evaluation, Json, Run, Voice

_STEPS = (1, 2, 5, 10)
_NOTHING = 0.005


def _by_depth(evaluation: Evaluation, run: Run) -> Json:
    k, scale, scored = evaluation.options.k[0], evaluation.options.scale, evaluation.scored
    discounts = [1 / math.log2(rank + 1) for rank in range(1, k + 1)]

    def best_dcg(grades: Sequence[float]) -> float:
        return math.fsum(scale.worth(grade) * each for grade, each in zip(sorted(grades, reverse=True), discounts))

    longest = max([k, *(answer.length for answer in run.answers.values())])
    ideals, table = [evaluation.labels.queries[query_id].ideal for query_id in scored], {}
    for depth in (k * step for step in _STEPS if k * step <= longest):
        found = [[grade for rank, grade, _ in run.answer(query_id).judged if rank <= depth] for query_id in scored]
        recalls = (sum(map(scale.relevant, got)) / sum(map(scale.relevant, ideal)) for got, ideal in zip(found, ideals))
        reranked = (best_dcg(got) / best_dcg(ideal) for got, ideal in zip(found, ideals))
        table[str(depth)] = {
            "recall": evaluation.mean(recalls, scored),
            "reranked_ndcg": evaluation.mean(reranked, scored),
        }
    return table


def _diagnosis(say: Voice, evaluation: Evaluation, name: str) -> str:
    run, key = evaluation.data["runs"][name], f"ndcg@{evaluation.options.k[0]}"
    depth, deepest = list(run["headroom"].items())[-1]
    ranking, finding = deepest["reranked_ndcg"] - run["mean"][key], 1 - deepest["reranked_ndcg"]
    if ranking + finding < _NOTHING:
        template = "{name} has nothing left to gain in {metric}."
    elif ranking >= finding:
        template = (
            "{name} loses mostly in **ranking**: a perfect reranker of its top {depth} would add {ranking:.4f} to "
            "{metric}, and only {finding:.4f} needs documents from beyond that depth."
        )
    else:
        template = (
            "{name} loses mostly in **finding**: a perfect reranker of its top {depth} would add only {ranking:.4f} to "
            "{metric}, and {finding:.4f} needs documents from beyond that depth."
        )
    metric = evaluation.columns[key].title
    return say(template, name=name, depth=int(depth), ranking=ranking, finding=finding, metric=metric)


def _section(say: Voice, evaluation: Evaluation) -> Iterator[str | Block]:
    k, runs = evaluation.options.k[0], {name: evaluation.data["runs"][name]["headroom"] for name in evaluation.shown}
    table = [[say("Run"), say("Depth"), "Recall", say("nDCG@{k} if perfectly reranked", k=k)]]
    for name, depths in runs.items():
        table += [[say.show(name, "40"), depth, *(f"{v:.4f}" for v in row.values())] for depth, row in depths.items()]
    yield Block("h2", say("Headroom"))
    yield Block("table", table)
    if shallow := [name for name, depths in runs.items() if len(depths) == 1]:
        yield say(
            "The lists of {names} end before rank {n}; collect deeper ones to see what lies below.",
            names=shallow,
            n=2 * k,
        )
    yield from (_diagnosis(say, evaluation, name) for name in runs)


def extend(evaluation: Evaluation) -> None:
    for name, run in evaluation.runs.items():
        evaluation.data["runs"][name]["headroom"] = _by_depth(evaluation, run)
    if evaluation.scored:
        scores = evaluation.parts["scores"]
        evaluation.sections.append(_section)
        evaluation.parts["scores"] = lambda say, _: [*scores(say, evaluation), list(_section(say, evaluation))[1:]]
