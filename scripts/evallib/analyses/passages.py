"""What the reports say when the labels are passages: context sizes, doubts, and which passage was lost."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator

from ..core import Answer, Block, Evaluation, Finding, Json, Message, Query, Run, Table, Voice, Wording
from ..match.cover import Cover
from ..match.passages import depth_of, down_to, passages_of
from ..read.text import squeeze

_UNEVEN = 1.25
_CAUSES = {"absent": "missed_recall", "lower": "ranking_change", "cut": "chunk_boundary"}


def _fingerprint(evaluation: Evaluation) -> str:
    """Stored reports are compared by it, so its recipe must never change."""
    known = passages_of(evaluation.labels)
    labels = {
        query_id: sorted([squeeze(known[name].text), known[name].source, grade] for name, grade in query.grades.items())
        for query_id, query in evaluation.labels.queries.items()
    }
    return hashlib.sha256(json.dumps(["passages", labels], sort_keys=True).encode()).hexdigest()[:16]


def _raw(answer: Answer) -> tuple[int, ...]:
    return answer.cover.cover.raw if answer.cover else ()


def _check_run(evaluation: Evaluation, run: Run, labelled: set[str]) -> Iterator[Message]:
    seen = run.matching.sources - {""} if run.matching else set()
    if labelled and seen and labelled.isdisjoint(seen):
        template = "{name}: no source agrees, so those passages cannot match: the run has {ours}, the labels {theirs}"
        yield Message("source_mismatch", template, {"name": run.name, "ours": min(seen), "theirs": min(labelled)})
    if budget := max(evaluation.options.context_chars, default=0):
        lengths = [raw[-1] for query_id in evaluation.scored if (raw := _raw(run.answer(query_id)))]
        if short := sum(length < budget for length in lengths):
            template = (
                "{name}: {n} {n:list is|lists are} too short to fill {budget} characters, which holds "
                "Context-Recall down; ask for more results (eval_runner.py --depth)"
            )
            yield Message("short_context", template, {"name": run.name, "n": short, "budget": budget})


def _check_context(evaluation: Evaluation, by_run: dict[str, float | None]) -> Iterator[Message]:
    sizes = {name: size for name, size in by_run.items() if size}
    if sizes and max(sizes.values()) > _UNEVEN * min(sizes.values()):
        large, small = (choose(sizes, key=sizes.__getitem__) for choose in (max, min))
        template = (
            "At equal k, larger chunks win by size: the top {k} holds {most:.0f} characters in {large} and "
            "{least:.0f} in {small}. Go by Context-Recall, which --context-chars sets"
        )
        values = {"large": large, "small": small, "most": sizes[large], "least": sizes[small]}
        yield Message("uneven_context", template, {"k": evaluation.options.k[0], **values})


def _unfound(evaluation: Evaluation) -> list[Json]:
    unfound = []
    for query_id, query in evaluation.labels.queries.items():
        found = {name for run in evaluation.runs.values() for _, _, name in run.answer(query_id).judged}
        unfound += [
            {"query_id": query_id, "passage": name}
            for name in sorted(query.grades.keys() - found)
            if query.grades[name]
        ]
    return unfound


def _touched(found: Cover, index: int) -> list[int]:
    return [rank for rank, indices in found.touching if index in indices]


def _fates(old: Cover, new: Cover | None, depths: tuple[int, int], partly: bool) -> Iterator[tuple[int, int, str]]:
    """The index and old rank of each passage that the new list serves worse, and how: absent, lower or cut.

    With `partly`, it is enough that the old list touched the passage and the new one does not hold it whole.
    """
    for index, found in enumerate(old.found):
        before = min(_touched(old, index), default=0) if partly else found
        if not 0 < before <= depths[0]:
            continue
        after, touched = ((new.whole if partly else new.found)[index], _touched(new, index)) if new else (0, [])
        if not touched:
            yield index, before, "absent"
        elif not after:
            yield index, before, "cut"
        elif after > depths[1] or (after > before and not partly):
            yield index, before, "cut" if touched[0] < after and touched[0] <= min(before, depths[1]) else "lower"


def _explain(evaluation: Evaluation, name: str, regression: Json) -> Json:
    """The regression, with causes and a loss in the place of those that were worked out for documents."""
    regression = dict(regression)
    query_id, lead, k = regression["query_id"], evaluation.lead, evaluation.columns[evaluation.lead].k
    earlier, match = (evaluation.runs[each].answer(query_id).cover for each in (evaluation.baseline, name))
    assert earlier  # a query that got worse had results
    names, old = earlier.names, earlier.cover
    new, depths = match.cover if match else None, (k, k)
    if lead.startswith("context_recall"):  # the result that the context ends in counts for the baseline alone
        depths = depth_of(old, k - 1) + 1, depth_of(new, k) if new else 0
    fates = list(_fates(old, new, depths, False))
    if lead.startswith(("text_", "context_")):  # a lower rank within the depth costs these nothing
        fates = [fate for fate in fates if not (new and 0 < new.found[fate[0]] <= depths[1])]
    fates = fates or list(_fates(old, new, depths, True))
    states, grades = {state for _, _, state in fates if new}, evaluation.labels.queries[query_id].grades
    kept = [cause for cause in regression["causes"] if cause in ("failed_query", "missing_query", "filter_change")]
    regression["causes"] = [*(cause for state, cause in _CAUSES.items() if state in states), *kept] or ["less_text"]
    regression["lost"] = None
    for index, before, state in sorted(fates, key=lambda f: (-grades[names[f[0]]], f[2] != "absent", f[1]))[:1]:
        after = (new and new.found[index]) or None
        lost = {"doc_id": names[index], "grade": grades[names[index]], "baseline_rank": before, "candidate_rank": after}
        regression["lost"] = {**lost, "passage": passages_of(evaluation.labels)[names[index]].text, "state": state}
    return regression


def _loss(say: Voice, lost: Json, old: Answer, new: Answer, k: int) -> Iterator[str]:
    before, after = lost["baseline_rank"], lost["candidate_rank"]
    if lost["state"] == "absent":
        template = "The passage {passage} was at rank {baseline_rank} and is now absent."
    elif lost["state"] == "cut":
        template = "The passage {passage} was at rank {baseline_rank} and is now cut by a chunk boundary."
    elif after > before:
        template = "The passage {passage} was at rank {baseline_rank} and is now lower, at rank {candidate_rank}."
    else:
        template = (
            "The passage {passage} is at rank {candidate_rank}, but lower in the text: the context ends before it does."
        )
    yield say(template, **lost)


def _marks(say: Voice, query: Query, answer: Answer) -> list[str]:
    """The best grade that each result finds, or whether it covers only a part, or a passage found before."""
    best = {rank: grade for rank, grade, _ in reversed(answer.judged)}
    touching = dict(answer.cover.cover.touching) if answer.cover else {}
    ranks = range(1, len(answer.top) + 1)
    return [f"**{best[rank]:g}**" if rank in best else say("part") if rank in touching else "0" for rank in ranks]


def _causes(say: Voice) -> dict[str, str]:
    return {
        "missed_recall": say("a passage is no longer returned"),
        "ranking_change": say("a passage moved down"),
        "chunk_boundary": say("a chunk boundary cuts a passage"),
        "less_text": say("the passages make up less of what is returned"),
    }


class PassageWording(Wording):
    def causes(self, say: Voice) -> dict[str, str]:
        return {**super().causes(say), **_causes(say)}

    def loss(self, say: Voice, lost: Json, old: Answer, new: Answer, k: int) -> Iterator[str]:
        return _loss(say, lost, old, new, k)

    def marks(self, say: Voice, query: Query, answer: Answer) -> list[str]:
        return _marks(say, query, answer)


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    rows = [[say("Run"), say("Characters in top {k}", k=evaluation.options.k[0])]]
    for name in evaluation.shown:
        rows.append([say.show(name, "60"), say.show(evaluation.data["runs"][name]["context_chars"], ".0f")])
    yield Block("means", Table(rows))
    if not say.in_terminal:
        template = (
            "The labels are passages. One is found at the first rank where the results so far cover half of it. "
            "Other text counts as not relevant, though it may answer the question too."
        )
        yield Block("method", say(template))


def analyse(evaluation: Evaluation) -> Finding:
    k, scored = evaluation.options.k[0], evaluation.scored
    labelled = {passage.source for passage in passages_of(evaluation.labels).values()} - {""}
    sizes, warnings = {}, list[Message]()
    for name, run in evaluation.runs.items():
        sizes[name] = evaluation.mean((down_to(_raw(run.answer(query_id)), k) for query_id in scored), scored)
        warnings += _check_run(evaluation, run, labelled)
    warnings += _check_context(evaluation, sizes)
    if unfound := _unfound(evaluation):
        template = "No run found {n} {n:passage|passages}; check that they are quoted word for word: {texts:60}"
        texts = [each["passage"] for each in unfound]
        warnings.append(Message("unfound_passages", template, {"n": len(unfound), "texts": texts}))
    data = {
        "settings": {"match": "passages", "context_chars": list(evaluation.options.context_chars)},
        "qrels": {"fingerprint": _fingerprint(evaluation), "unfound_passages": unfound},
        "runs": {name: {"context_chars": size} for name, size in sizes.items()},
        "comparisons": {
            name: {"regressions": [_explain(evaluation, name, each) for each in comparison["regressions"]]}
            for name, comparison in evaluation.data["comparisons"].items()
        },
    }
    return Finding(data, warnings, lambda say: _blocks(say, evaluation))
