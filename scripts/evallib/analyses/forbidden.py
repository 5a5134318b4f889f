"""Did a result come back that must not?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..core import Block, Evaluation, Finding, Json, Run, Voice, unanswered
from ..read.target_names import fingerprint


def _breaches(run: Run, query_id: str) -> list[Json]:
    answer = run.answer(query_id)
    return [{"rank": rank, "doc_id": answer.top[rank - 1], "rule": rule} for rank, rule in answer.forbidden]


def _sentences(say: Voice, evaluation: Evaluation, name: str, query_ids: Sequence[str]) -> Iterator[str]:
    template = "**{name} returns a forbidden result** in its top {k} for {n} {n:query|queries}: {ids:40}."
    yield say(template, name=name, k=evaluation.k, n=len(query_ids), ids=list(query_ids))
    first = _breaches(evaluation.runs[name], query_ids[0])[0]
    yield say("For {query_id:40}, it has {doc_id:80} at rank {rank}.", query_id=query_ids[0], **first)


def _blocks(say: Voice, evaluation: Evaluation, found: Mapping[str, Sequence[str]]) -> Iterator[Block]:
    guilty = [name for name in evaluation.ranked if found[name]]
    for name in guilty[:3]:
        yield Block("decision", say.paragraph(_sentences(say, evaluation, name, found[name])))
    if guilty[3:]:
        yield Block("decision", say("Forbidden results also come from {names:40}.", names=guilty[3:]))
    if guilty:
        return
    watched = evaluation.labels.forbidden.keys()
    unseen = watched & {q for name in evaluation.runs for q in unanswered(evaluation.coverage(name))}
    template = "No forbidden result is in a top {k}, for the {n} {n:query that names|queries that name} any."
    sentences = [say(template, k=evaluation.k, n=len(watched))]
    if unseen:
        sentences.append(say("But {n} of them went unanswered in some run.", n=len(unseen)))
    yield Block("decision", say.paragraph(sentences))


def analyse(evaluation: Evaluation) -> Finding:
    labels = evaluation.labels
    found = {name: [q for q in labels.queries if run.answer(q).forbidden] for name, run in evaluation.runs.items()}
    forbidding = list(filter(labels.forbidden.__contains__, labels.queries))
    runs = {
        name: {
            "coverage": {"forbidden_queries": found[name]},
            "per_query": {query_id: {"forbidden": _breaches(run, query_id)} for query_id in found[name]},
        }
        for name, run in evaluation.runs.items()
    }
    data = {"qrels": {"fingerprint": fingerprint(labels), "forbidding_queries": forbidding}, "runs": runs}
    return Finding(data, blocks=lambda say: _blocks(say, evaluation, found))
