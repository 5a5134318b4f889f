"""Runs without labels: how much changed, and where. Nothing here says which run is better."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ..core import Block, Evaluation, Json, Voice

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


def _outcome(say: Voice, evaluation: Evaluation) -> Iterator[list[str]]:
    yield [say("**There are no labels**, so this shows what changed, not which run is better.")]
    for name, comparison in evaluation.data["comparisons"].items():
        template = (
            "The top {k} of {name} and {baseline} differ for {n} of {total} queries. "
            "Mean overlap: Jaccard {jaccard:.4f}, RBO {rbo:.4f}."
        )
        overlap, total = comparison["overlap"], len(evaluation.labels.queries)
        values = {"k": evaluation.options.k[0], "n": len(overlap["most_changed"]), "total": total, **overlap}
        yield [say(template, name=name, baseline=evaluation.baseline, **values)]
    yield [say("Next: label.py queue, with these runs, writes the sheet whose grades will score them.")]


def _most_changed(say: Voice, evaluation: Evaluation) -> Iterator[str | Block]:
    for name in evaluation.shown[1:]:
        changed, names = evaluation.data["comparisons"][name]["overlap"]["most_changed"], (evaluation.baseline, name)
        if changed:
            yield Block("h2", say("Most changed: {name} against {baseline}", name=name, baseline=names[0]))
        for row in changed[: say.room]:
            lists = [
                evaluation.parts["results"](say, evaluation.runs[each].answer(row["query_id"]))[:10] for each in names
            ]
            rows = [[str(rank), *cells] for rank, cells in enumerate(zip_longest(*lists, fillvalue=""), 1)]
            yield Block("h3", say.query(row["query_id"], evaluation.labels.queries[row["query_id"]]))
            yield say("Jaccard {jaccard:.4f}, RBO {rbo:.4f}.", **row)
            yield Block("table", [[say("Rank"), *(say.show(each, "40") for each in names)], *rows], (1, 2))
        yield from say.hidden(len(changed), say.room)


def _limits(say: Voice) -> list[str]:
    return [
        say("Jaccard is the share of the two top-k lists' documents that are in both. RBO (p = 0.9) also counts "
            "their order, the top most. Both are 1 for equal lists, and a failed or missing query is an empty list."),
    ]  # fmt: skip


def extend(evaluation: Evaluation) -> None:
    """Take the labels' part out of the reports, and put the overlap in."""
    data, coverage = evaluation.data, evaluation.parts["coverage"]
    data["qrels"].update(fingerprint=None, no_positive_queries=[])
    for name, run in data["runs"].items():
        run["coverage"].update(false_answers=None, empty_queries=None)
        if name != evaluation.baseline:
            data["comparisons"][name] = {"baseline": evaluation.baseline, "overlap": _overlap(evaluation, name)}
    evaluation.parts.update(outcome=_outcome, findings=_most_changed, limits=_limits)
    evaluation.parts.update(setup=lambda *_: (), scores=lambda *_: ())
    evaluation.parts["coverage"] = lambda say, _: [row[:-1] for row in coverage(say, evaluation)]
