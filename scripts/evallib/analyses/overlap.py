"""Runs without labels: how much changed, and where. Nothing here says which run is better."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from operator import itemgetter

from ..core import DETAILED, Block, Evaluation, Finding, Heading, Json, Message, Run, Table, Voice, Wording
from ..read import documents
from ..read.texts import LONG, SHORT, cut

_PERSISTENCE = 0.9
_MEASURES = ("jaccard", "rbo", "recall")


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


def _texts(evaluation: Evaluation) -> dict[str, dict[str, str]]:
    """By run and id, the texts of the top results. One --docs for all runs is not read: it gives an id one text."""
    options, runs = evaluation.options, evaluation.runs
    has_own_docs = len({id(documents.for_run(options, name)) for name in runs}) > 1
    texts: dict[str, dict[str, str]] = {name: {} for name in runs}
    for name, run in runs.items():
        own = [(doc, text) for answer in run.answers.values() for doc, text in zip(answer.top, answer.texts) if text]
        if len({(doc, cut(text, SHORT)) for doc, text in own}) == len(dict(own)):  # else they are snippets
            texts[name].update(own)
        if has_own_docs and (given := documents.for_run(options, name)) is not None:
            wanted = {doc for answer in run.answers.values() for doc in answer.top}.difference(texts[name])
            for doc, document in documents.each(options, given, wanted):
                texts[name].setdefault(doc, cut(document.text, LONG))
    return texts


def _cut_alike(*pair: Mapping[str, str]) -> list[dict[str, str]]:
    """Two runs' texts. Of a large run, only the opening words are kept."""
    is_large = any(len(text) <= SHORT and text.endswith("…") for texts in pair for text in texts.values())
    limit = SHORT if is_large else LONG
    return [{doc: " ".join(cut(text, limit).split()) for doc, text in texts.items()} for texts in pair]


def _overlap(evaluation: Evaluation, runs: Sequence[Run], texts: Sequence[Mapping[str, str]]) -> Json:
    """The measures of two runs. With `texts`, each result stands for its text and not for its id."""
    rows: list[Json] = []
    recalls = {}
    for query_id in evaluation.labels.queries:
        old, new = tops = [run.answer(query_id).top for run in runs]
        if texts:
            old, new = (list(dict.fromkeys(map(known.get, top, top))) for known, top in zip(texts, tops))
        rows.append({"query_id": query_id, "jaccard": jaccard(old, new), "rbo": rbo(old, new)})
        if old:
            recalls[query_id] = len({*old} & {*new}) / len(old)
    return {
        **{
            key: evaluation.mean(map(itemgetter(key), rows), list(evaluation.labels.queries))
            for key in ("jaccard", "rbo")
        },
        "recall": evaluation.mean(recalls.values(), list(recalls)),
        "by": "text" if texts else "id",
        "most_changed": sorted((row for row in rows if row["rbo"] < 1), key=itemgetter("rbo", "jaccard")),
    }


def _other_texts(names: list[str], clashing: Sequence[str], by_text: bool) -> Message:
    if by_text:
        template = (
            "{names[0]} and {names[1]} have other texts under {n} of the same ids, such as {example}, as two chunkings "
            "do. So results count as equal only if their texts are"
        )
    else:
        template = (
            "{names[0]} and {names[1]} have other texts under {n} of the same ids, such as {example}. "
            "Those results still count as equal"
        )
    return Message("other_texts", template, {"names": names, "n": len(clashing), "example": min(clashing)})


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    yield Block("decision", say("**There are no labels**, so this shows what changed, not which run is better."))
    comparisons, k = evaluation.comparisons, evaluation.k
    names = list(comparisons)[: None if say.on_page else say.room]
    rows = [[say("Run"), say("Queries whose top {k} differs from {baseline:40}", k=k, baseline=evaluation.baseline)]]
    rows[0] += ["Jaccard", "RBO", say("Share of the baseline kept")]
    for name in names:
        overlap = comparisons[name]["overlap"]
        changed = f"{len(overlap['most_changed'])}/{len(evaluation.labels.queries)}"
        rows.append([say.show(name, "60"), changed, *(say.show(overlap[key], ".4f") for key in _MEASURES)])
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
    if any(comparisons[name]["overlap"]["by"] == "id" for name in names):
        template = (
            "Results are compared by id. Two chunkings give one id to different texts, so give each its own "
            "--docs NAME=FILE, and they are compared by text."
        )
        yield Block("method", say(template))


def most_changed(say: Voice, evaluation: Evaluation, wording: Wording) -> Iterator[Block]:
    for name in evaluation.shown[1:] if say.on_page else evaluation.shown[1:2]:
        changed = evaluation.comparisons[name]["overlap"]["most_changed"]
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
            yield Block("detail", Heading(say.link(title, name, [query_id]), 3))
            yield Block("detail", say("Jaccard {jaccard:.4f}, RBO {rbo:.4f}.", **row))
            yield Block("detail", Table(rows, (1, 2), folded=True))
        yield from say.hidden("detail", len(changed), most)


def analyse(evaluation: Evaluation) -> Finding:
    baseline, *candidates = evaluation.runs.values()
    texts = _texts(evaluation) if candidates else {}
    comparisons, warnings = {}, []
    for run in candidates:
        old, new = pair = _cut_alike(texts[baseline.name], texts[run.name])
        shared = old.keys() & new.keys()
        clashing = [doc for doc in shared if old[doc] != new[doc]]
        by_text = all(pair) and 2 * len(clashing) >= len(shared)  # two chunkings give one id to other texts
        comparisons[run.name] = {"overlap": _overlap(evaluation, [baseline, run], pair if by_text else ())}
        if clashing:
            warnings.append(_other_texts([baseline.name, run.name], clashing, by_text))
    return Finding({"comparisons": comparisons}, warnings, lambda say: _blocks(say, evaluation))
