"""The text of the results that the reports show, from a run itself or from --docs, in bounded memory."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from ..core import Answer, Evaluation, Json, Run, Voice
from ..read.documents import for_run, read
from ..read.texts import LONG, ROOM, SHORT, cut
from . import selection

_STATE: dict[int, Json] = {}
_OPENING = 64  # characters in a cell of report.md
_PAGE_DOCS = 20_000  # more would not fit into the page


class PageTexts(NamedTuple):
    """What --docs gave for the explorer."""

    documents: Mapping[str, Mapping[str, str]]  # by run and id
    queries: int  # how many of the explorer's they serve
    openings_only: Container[tuple[str, str]]  # run and query of the answers that hold report.md's short texts

    def of(self, run: Run, query_id: str) -> list[str]:
        """The text of each top result, or "": the run's own if it has one."""
        answer, known = run.answer(query_id), self.documents.get(run.name, {})
        own = () if (run.name, query_id) in self.openings_only else answer.texts
        return [text or known.get(doc, "") for doc, text in zip(answer.top, chain(own, repeat("")))]


def _by_file(evaluation: Evaluation, names: Iterable[str]) -> list[list[str]]:
    """The runs that have --docs, with those together that share it."""
    sharing: dict[int, list[str]] = {}
    for name in names:
        if (given := for_run(evaluation.reader, name)) is not None:
            sharing.setdefault(id(given), []).append(name)
    return list(sharing.values())


def _read(evaluation: Evaluation, name: str, docs: set[str], limit: int) -> dict[str, str]:
    reader = evaluation.reader
    if not docs and evaluation.labels.targets:  # the file was read for matching
        return {}
    found = read(reader, for_run(reader, name), docs, limit=limit)
    reader.finish()
    return {doc: cut(document.titled(), limit) for doc, document in found.items()}


def _wanted_by_page(evaluation: Evaluation) -> tuple[dict[str, set[str]], int, int]:
    """The documents to read for each run, how many queries they serve, and the characters to keep of each."""
    chosen = selection.for_explorer(evaluation)
    files = [] if evaluation.labels.targets else _by_file(evaluation, chosen.runs)
    sets, served = [set[str]() for _ in files], 0
    while served < len(chosen.query_ids) and sum(map(len, sets)) < _PAGE_DOCS:
        query_id, served = chosen.query_ids[served], served + 1
        for names, docs in zip(files, sets):
            docs.update(selection.listed_labels(evaluation.labels.queries[query_id]))
            docs.update(*(evaluation.runs[name].answer(query_id).top[: chosen.depth] for name in names))
    limit = min(LONG, 2 * ROOM // max(1, sum(map(len, sets))))
    return {name: docs for names, docs in zip(files, sets) for name in names}, served, max(limit, SHORT)


def _load(evaluation: Evaluation, query_ids: Sequence[str], page: bool) -> None:
    """Read each --docs once: for these queries of the runs in detail, and with `page` for the explorer too.

    Only the former are put into the answers or warned of, so that the page changes no other report.
    """
    state, found = _STATE.setdefault(id(evaluation), {}), dict[str, dict[str, str]]()
    wanted, served, limit = _wanted_by_page(evaluation) if page else ({}, 0, SHORT)
    for names in _by_file(evaluation, dict.fromkeys([*(evaluation.shown if query_ids or not page else ()), *wanted])):
        lists = [
            (evaluation.runs[name], query_id) for name in names if name in evaluation.shown for query_id in query_ids
        ]
        lists = [(run, q) for run, q in lists if run.answer(q).top and not run.answer(q).texts]
        docs, more = {doc for run, q in lists for doc in run.answer(q).top}, wanted.get(names[0], set())
        texts = _read(evaluation, names[0], docs | more, limit)
        found.update(dict.fromkeys(names, {doc: texts[doc] for doc in more & texts.keys()}))
        for run, query_id in lists:
            answer = run.answers[query_id]
            run.answers[query_id] = answer._replace(texts=[cut(texts.get(doc, ""), SHORT) for doc in answer.top])
            state.setdefault("openings_only", set()).add((run.name, query_id))
        if lacking := sorted(docs - texts.keys()):
            template = "--docs has no text for {n} of the {total} results that are shown, such as {example}"
            evaluation.warn("docs_unmatched", template, n=len(lacking), total=len(docs), example=lacking[0])
    if page:
        state["page_texts"] = PageTexts(found, served, state.get("openings_only", set()))


def for_page(evaluation: Evaluation) -> PageTexts:
    """Unless --output-html announced the page, this reads --docs again."""
    if "page_texts" not in _STATE.setdefault(id(evaluation), {}):
        _load(evaluation, (), page=True)
    texts: PageTexts = _STATE.setdefault(id(evaluation), {})["page_texts"]
    return texts


def _opening(say: Voice, answer: Answer, rank: int) -> str:
    """A result's id with its title or first words. A chunk without an id has only those."""
    doc, text = answer.top[rank - 1], answer.texts[rank - 1] if rank <= len(answer.texts) else ""
    words = cut(" ".join(text[: 4 * _OPENING].split()), _OPENING if say.room > 2 else _OPENING // 2)
    if not words or doc.startswith("text:"):
        return say.show(words or doc, "80")
    return say("{name:80} {words}", name=doc, words=words)


def extend(evaluation: Evaluation) -> None:
    _STATE.pop(id(evaluation), None)
    once_only = any(isinstance(docs, Iterator) for docs in evaluation.options.docs.values())  # to_html may follow
    _load(evaluation, selection.in_detail(evaluation), page="output_html" in evaluation.options.outputs or once_only)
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
