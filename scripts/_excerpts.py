"""The text of the results that the reports show, from a run itself or from --docs, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import _documents
from _contract import Answer, Evaluation, Json, Source, Voice

_ROOM = 6_000_000  # characters that one run may keep of long texts
LONG, _SHORT = 2000, 120
_OPENING = 64  # characters in a cell of report.md
_SHOWN = 10  # queries that report.md gives in detail, for each run


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def keep(source: Source, texts: Sequence[str]) -> list[str]:
    """The first texts of a list: nearly whole while there is room, and then their opening words."""
    spent = source.state.get("kept", 0)
    limit = LONG if spent < _ROOM else _SHORT
    kept = [_cut(text, limit) for text in texts[: source.options.k[0]]]
    source.state["kept"] = spent + sum(map(len, kept))
    return kept


def load(evaluation: Evaluation, wanted: Mapping[str, Iterable[str]], limit: int = LONG) -> None:
    """Give these queries of these runs their texts from --docs. Runs that share a file read it once."""
    reader, sharing = evaluation.reader, dict[int, list[str]]()
    for name in wanted:
        if (given := _documents.for_run(reader, name)) is not None:
            sharing.setdefault(id(given), []).append(name)
    for names in sharing.values():
        lists = [(evaluation.runs[name], query_id) for name in names for query_id in wanted[name]]
        lists = [
            (run, query_id) for run, query_id in lists if run.answer(query_id).top and not run.answer(query_id).texts
        ]
        docs = {doc for run, query_id in lists for doc in run.answer(query_id).top}
        if not docs and reader.state.get("passages"):  # the file was read for matching
            continue
        found = _documents.read(reader, _documents.for_run(reader, names[0]), docs, limit=limit)
        reader.finish()
        texts = {doc: _cut(document.titled(), limit) for doc, document in found.items()}
        for run, query_id in lists:
            answer = run.answers[query_id]
            run.answers[query_id] = answer._replace(texts=[texts.get(doc, "") for doc in answer.top])
        if lacking := sorted(docs - texts.keys()):
            template = "--docs has no text for {n} of the {total} results that are shown, such as {example}"
            evaluation.warn("docs_unmatched", template, n=len(lacking), total=len(docs), example=lacking[0])


def _in_detail(evaluation: Evaluation) -> list[str]:
    """The queries whose results report.md can show."""
    if len(evaluation.runs) == 1:
        values = dict(zip(evaluation.scored, evaluation.values(evaluation.baseline, evaluation.lead)))
        return sorted(values, key=values.__getitem__)[:_SHOWN]
    comparisons = (evaluation.data["comparisons"][name] for name in evaluation.shown[1:])
    lists = (each["overlap"]["most_changed"] if "overlap" in each else each["regressions"] for each in comparisons)
    return [row["query_id"] for rows in lists for row in rows[:_SHOWN]]


def _opening(say: Voice, answer: Answer, rank: int) -> str:
    """A result's id with its title or first words. A chunk without an id has only those."""
    doc, text = answer.top[rank - 1], answer.texts[rank - 1] if rank <= len(answer.texts) else ""
    words = _cut(" ".join(text[: 4 * _OPENING].split()), _OPENING if say.room > 2 else _OPENING // 2)
    if not words or doc.startswith("text:"):
        return say.show(words or doc, "80")
    return say("{name:80} {words}", name=doc, words=words)


def extend(evaluation: Evaluation) -> None:
    for name, own in evaluation.reader.state.get("texts", {}).items():
        answers = evaluation.runs[name].answers
        answers.update(
            {q: answers[q]._replace(texts=[own[q].get(doc, "") for doc in answers[q].top]) for q in own if q in answers}
        )
    load(evaluation, dict.fromkeys(evaluation.shown, _in_detail(evaluation)), _SHORT)
    usual = evaluation.parts["loss"]

    def loss(say: Voice, lost: Json, old: Answer, new: Answer, k: int) -> Iterator[str]:
        yield from usual(say, lost, old, new, k)
        rank = lost["baseline_rank"]
        if rank <= min(len(old.texts), len(new.texts)):
            template = "Rank {rank} was {old}, and is now {new}."
            yield say(template, rank=rank, old=_opening(say, old, rank), new=_opening(say, new, rank))

    def results(say: Voice, answer: Answer) -> list[str]:
        return [_opening(say, answer, rank) for rank in range(1, min(len(answer.top), 2 * say.room + 10) + 1)]

    evaluation.parts.update(loss=loss, results=results)
