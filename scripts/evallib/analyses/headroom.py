"""--headroom: whether a run loses in finding or in ranking, and so whether a reranker or a larger k would help."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Block, Evaluation, Finding, Heading, Json, Ranking, Run, Table, Voice

_STEPS = (1, 2, 5, 10)
_NOTHING = 0.005


def _at_depth(evaluation: Evaluation, run: Run, depth: int) -> Json:
    k, scored = evaluation.k, evaluation.scored
    recalls, reranked = [], []
    for query_id in scored:
        found = sorted((grade for rank, grade, _ in run.answer(query_id).judged if rank <= depth), reverse=True)
        best = Ranking(list(enumerate(found, 1)), evaluation.labels.queries[query_id].ideal, evaluation.options.scale)
        recalls.append(len(best.ranks(len(found))) / best.relevant())
        reranked.append(best.dcg(best.judged, k) / best.dcg(enumerate(best.ideal, 1), k))
    return {"recall": evaluation.mean(recalls, scored), "reranked_ndcg": evaluation.mean(reranked, scored)}


def _by_depth(evaluation: Evaluation, run: Run) -> Json:
    """At k, 2k, 5k and 10k, or as far as the longest list goes."""
    k = evaluation.k
    longest = max([k, *(answer.length for answer in run.answers.values())])
    depths = sorted({min(k * step, longest) for step in _STEPS})
    return {str(depth): _at_depth(evaluation, run, depth) for depth in depths}


def _answer(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    k, run = evaluation.k, evaluation.data["runs"][name]
    metric, now = evaluation.columns[f"ndcg@{k}"].title, run["mean"][f"ndcg@{k}"]
    depth = max(map(int, run["headroom"]))
    low, (high, best) = run["headroom"][str(k)]["recall"], run["headroom"][str(depth)].values()
    if 1 - now < _NOTHING:
        yield say("{name} has nothing left to gain in {metric}.", name=name, metric=metric)
        return
    if best - now < _NOTHING:
        template = "**A reranker would not help**: no order of the top {depth} of {name} lifts {metric} noticeably."
    else:
        template = (
            "**A reranker could add up to {gain:.4f}**: put in perfect order, the top {depth} of {name} would lift "
            "{metric} from {now:.4f} to {best:.4f}. A real reranker gets part of that."
        )
    yield say(template, gain=best - now, depth=depth, name=name, metric=metric, now=now, best=best)
    if 1 - best >= _NOTHING:
        template = "The last {rest:.4f}, up to 1, needs documents that are not in that top {depth}."
        yield say(template, rest=1 - best, depth=depth)
    if high - low >= _NOTHING:
        template = "A larger k lifts Recall from {low:.4f} at {k} to {high:.4f} at {depth}."
        yield say(template, low=low, k=k, high=high, depth=depth)
    if depth < 2 * k:
        yield say("Its lists end before rank {n}; collect deeper ones to see what lies below.", n=2 * k)


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    if not evaluation.scored:
        return
    yield Block("decision", say.paragraph(_answer(say, evaluation, evaluation.ranked[0])))
    rows = [[say("Run"), say("Depth"), "Recall", say("nDCG@{k} if perfectly reranked", k=evaluation.k)]]
    for name in evaluation.shown:
        for depth, row in evaluation.data["runs"][name]["headroom"].items():
            rows.append([say.show(name, "40"), depth, f"{row['recall']:.4f}", f"{row['reranked_ndcg']:.4f}"])
    yield Block("means", Heading(say("Headroom")))
    yield Block("means", Table(rows))


def analyse(evaluation: Evaluation) -> Finding:
    runs = {name: {"headroom": _by_depth(evaluation, run)} for name, run in evaluation.runs.items()}
    return Finding({"runs": runs}, blocks=lambda say: _blocks(say, evaluation))
