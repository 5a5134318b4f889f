"""The text of the results that the reports show, from a run itself or from --docs, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from ..core import Evaluation, Message, Run
from ..read.documents import for_run, read
from ..read.texts import LONG, ROOM, SHORT, cut
from . import selection

_PAGE_DOCS = 20_000  # more would not fit into the page


class PageTexts(NamedTuple):
    """What --docs gave for the explorer."""

    documents: Mapping[str, Mapping[str, str]]  # by run and id
    queries: int  # how many of the explorer's they serve

    def of(self, run: Run, query_id: str, docs: Sequence[str]) -> list[str]:
        """The text of each of a list's first results, or "": the run's own if it has one."""
        answer, known = run.answer(query_id), self.documents.get(run.name, {})
        return [text or known.get(doc, "") for doc, text in zip(docs, chain(answer.texts, repeat("")))]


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
            docs.update(*(selection.listed(evaluation, evaluation.runs[name].answer(query_id)) for name in names))
    limit = min(LONG, 2 * ROOM // max(1, sum(map(len, sets))))
    return {name: docs for names, docs in zip(files, sets) for name in names}, served, max(limit, SHORT)


class Excerpts:
    """Reads each --docs once: for the queries that report.md can show, and for the explorer if a page is announced.

    Only the former are warned of, so that the page changes no other report.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._openings: dict[tuple[str, str], list[str]] = {}  # by run and query
        self.warnings: list[Message] = []
        options = evaluation.options
        once_only = any(isinstance(docs, Iterator) for docs in options.docs.values())  # to_html may follow
        page = "output_html" in options.outputs or once_only
        found = self._load(selection.in_detail(evaluation) if options.docs else (), page)
        self._page = found if page else None

    def _load(self, query_ids: Sequence[str], page: bool) -> PageTexts:
        evaluation = self._evaluation
        found: dict[str, dict[str, str]] = {}
        wanted, served, limit = _wanted_by_page(evaluation) if page else ({}, 0, SHORT)
        shown = evaluation.shown if query_ids or not page else []
        for names in _by_file(evaluation, dict.fromkeys([*shown, *wanted])):
            answers = {(name, q): evaluation.runs[name].answer(q) for name in names if name in shown for q in query_ids}
            tops = {place: answer.top for place, answer in answers.items() if not answer.texts}
            docs, more = set(chain.from_iterable(tops.values())), wanted.get(names[0], set())
            texts = _read(evaluation, names[0], docs | more, limit)
            found.update(dict.fromkeys(names, {doc: texts[doc] for doc in more & texts.keys()}))
            for place, top in tops.items():
                self._openings[place] = [cut(texts.get(doc, ""), SHORT) for doc in top]
            if lacking := sorted(docs - texts.keys()):
                template = "--docs has no text for {n} of the {total} results that are shown, such as {example}"
                values = {"n": len(lacking), "total": len(docs), "example": lacking[0]}
                self.warnings.append(Message("docs_unmatched", template, values))
        return PageTexts(found, served)

    def openings(self, name: str, query_id: str) -> Sequence[str]:
        """At least the first words of a run's top results."""
        return self._evaluation.runs[name].answer(query_id).texts or self._openings.get((name, query_id), ())

    def for_page(self) -> PageTexts:
        """Unless --output-html announced the page, this reads --docs again."""
        self._page = self._page or self._load((), page=True)
        return self._page
