"""Runs without labels: how much changed, and where. Nothing here says which run is better."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ..core import DETAILED, Block, Evaluation, Finding, Heading, Json, Link, Table, Voice, Wording

_PERSISTENCE = 0.9


def jaccard(old: Sequence[str], new: Sequence[str]) -> float:
    """The share of the documents in either list that are in both."""
    return len({*old} & {*new}) / len({*old, *new}) if old or new else 1.0


def rbo(old: Sequence[str], new: Sequence[str]) -> float:
    """Rank-biased overlap, extrapolated: the agreement at each depth, weighted toward the top. Equal lists give 1.

    [a, b] and [b, a] agree 0 at depth 1 and wholly from depth 2, which gives 0.9. Past the end of the
    shorter list, its unseen results are taken to agree as often as its seen ones did.
    """
    short, long = sorted((old, new), key=len)
    if not short or short == long:
        return float(short == long)
    seen: set[str] = set()
    shared, total, rate, agreement = 0, 0.0, 0.0, 0.0
    for depth, pair in enumerate(zip_longest(long, short), 1):
        for doc in filter(None, pair):
            shared += doc in seen
            seen.add(doc)
        rate = shared / depth if depth <= len(short) else rate
        agreement = (shared + rate * max(0, depth - len(short))) / depth
        total += (1 - _PERSISTENCE) * _PERSISTENCE ** (depth - 1) * agreement
    return total + _PERSISTENCE ** len(long) * agreement


def _overlap(evaluation: Evaluation, name: str) -> Json:
    queries, runs = list(evaluation.labels.queries), [evaluation.runs[each] for each in (evaluation.baseline, name)]
    tops = ([run.answer(query_id).top for run in runs] for query_id in queries)
    rows: list[Json] = [{"query_id": q, "jaccard": jaccard(*pair), "rbo": rbo(*pair)} for q, pair in zip(queries, tops)]
    changed = sorted((row for row in rows if row["rbo"] < 1), key=lambda row: (row["rbo"], row["jaccard"]))
    means = {key: evaluation.mean((row[key] for row in rows), queries) for key in ("jaccard", "rbo")}
    return {**means, "most_changed": changed}


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    yield Block("decision", say("**There are no labels**, so this shows what changed, not which run is better."))
    comparisons, k = evaluation.data["comparisons"], evaluation.options.k[0]
    names = list(comparisons)[: None if say.on_page else say.room]
    rows = [[say("Run"), say("Queries whose top {k} differs from {baseline:40}", k=k, baseline=evaluation.baseline)]]
    rows[0] += ["Jaccard", "RBO"]
    for name in names:
        overlap = comparisons[name]["overlap"]
        changed = f"{len(overlap['most_changed'])}/{len(evaluation.labels.queries)}"
        rows.append([say.show(name, "60"), changed, *(say.show(overlap[key], ".4f") for key in ("jaccard", "rbo"))])
    if names:
        yield Block("decision", Table(rows))
    yield from say.hidden("decision", len(comparisons), len(names))
    yield Block(
        "decision", say("Next: label.py queue, with these runs, writes the sheet whose grades will score them.")
    )
    template = (
        "Jaccard is the share of the two top-k lists' documents that are in both. RBO (p = 0.9) also counts "
        "their order, the top most. Both are 1 for equal lists, and a failed or missing query is an empty list."
    )
    yield Block("method", say(template))


def most_changed(say: Voice, evaluation: Evaluation, wording: Wording) -> Iterator[Block]:
    for name in evaluation.shown[1:] if say.on_page else evaluation.shown[1:2]:
        changed = evaluation.data["comparisons"][name]["overlap"]["most_changed"]
        runs = [evaluation.runs[evaluation.baseline], evaluation.runs[name]]
        most = DETAILED if say.on_page else 3
        if changed:
            title = say("Most changed: {name} against {baseline}", name=name, baseline=evaluation.baseline)
            yield Block("detail", Heading(title))
        for row in changed[:most]:
            query_id = row["query_id"]
            lists = [wording.results(say, run, query_id)[:10] for run in runs]
            rows = [[say("Rank"), *(say.show(run.name, "60") for run in runs)]]
            rows += [[str(rank), *cells] for rank, cells in enumerate(zip_longest(*lists, fillvalue=""), 1)]
            title = say.query(query_id, evaluation.labels.queries[query_id])
            yield Block("detail", Heading(title, 3, Link(query_id, name)))
            yield Block("detail", say("Jaccard {jaccard:.4f}, RBO {rbo:.4f}.", **row))
            yield Block("detail", Table(rows, (1, 2), folded=True))
        yield from say.hidden("detail", len(changed), most)


def analyse(evaluation: Evaluation) -> Finding:
    comparisons = {name: {"overlap": _overlap(evaluation, name)} for name in evaluation.data["comparisons"]}
    return Finding({"comparisons": comparisons}, blocks=lambda say: _blocks(say, evaluation))
