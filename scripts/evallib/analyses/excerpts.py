"""The text of the results that the reports show, from a run itself or from --docs, in bounded memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, NamedTuple

from ..core import Evaluation, Finding, Message, Run, Voice, Wording
from ..read.documents import Document, each, for_run
from ..read.places import Span, place_in
from ..read.texts import LONG, ROOM, SHORT, cut
from . import selection

if TYPE_CHECKING:
    from ..match.corpus import Block

_PAGE_DOCS = 20_000  # more would not fit into the page
_SHELVED = 100_000  # ids
_OPENING = 60  # characters of a result's text in report.md, or half as many wide ones
_FIRST_WIDE = "\u2e80"


class Texts(NamedTuple):
    documents: Mapping[str, Mapping[str, str]]  # what --docs gave, by run and id
    queries: int  # how many of the explorer's they serve
    forbidden: set[str]  # results that are shown by their ids alone, under any query

    def of(self, run: Run, query_id: str, docs: Sequence[str]) -> list[str]:
        """The text of each of a list's first results, or "": the run's own if it has one."""
        answer, known = run.answer(query_id), self.documents.get(run.name, {})
        return [
            "" if doc in self.forbidden or rank in answer.forbidden_kept else text or known.get(doc, "")
            for rank, (doc, text) in enumerate(zip(docs, chain(answer.texts, repeat(""))), 1)
        ]


class TextWording(Wording):
    def __init__(self, texts: Texts) -> None:
        self._texts = texts

    def results(self, say: Voice, run: Run, query_id: str) -> list[str]:
        """Each top result's id, with its title or first words. A chunk without an id has only those."""
        top = run.answer(query_id).top
        cells = []
        for doc, text in zip(top, self._texts.of(run, query_id, top)):
            words = " ".join(cut(text, SHORT).split())
            words = cut(words, _OPENING if max(words, default="") < _FIRST_WIDE else _OPENING // 2)
            if words and not doc.startswith("text:"):
                cells.append(say("{name:60} {words}", name=doc, words=words))
            else:
                cells.append(say.show(words or doc, "80"))
        return cells


class Shelf:
    """The documents that a report could show, put aside in a pass through --docs that is made anyway.

    Which of them it does show is known only later. Of too many, it keeps none, and --docs is read again.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        answers = (answer for run in evaluation.runs.values() for answer in run.answers.values())
        labels = (query.grades for query in evaluation.labels.queries.values())
        lists = chain((selection.listed(evaluation, answer) for answer in answers), labels)
        self.ids = set(islice(chain.from_iterable(lists), _SHELVED))
        self.documents: list[tuple[str, Document]] = []
        self._room = 2 * ROOM

    def visit(self, block: Block) -> None:
        kept = [(doc, document) for doc, document in zip(block.ids, block.documents) if doc in self.ids]
        self.documents += kept
        self._room -= sum(len(document.text) for _, document in kept)
        if self._room < 0:
            self.ids, self.documents = set(), []


class WithShelves(Finding):
    """The finding of an analysis that has gone through --docs."""

    shelves: Mapping[int, Shelf]  # by the identity of each --docs


def _documents(evaluation: Evaluation, given: object, wanted: Collection[str]) -> Iterable[tuple[str, Document]]:
    for finding in evaluation.findings:
        shelf = finding.shelves.get(id(given)) if isinstance(finding, WithShelves) else None
        if shelf and shelf.ids.issuperset(wanted):
            return (named for named in shelf.documents if named[0] in wanted)
    return each(evaluation.options, given, wanted)


def _read(evaluation: Evaluation, given: object, names: Iterable[str], limit: int) -> dict[str, str]:
    """The text of each of these results. That of a.py:40-55 is those lines of a.py."""
    wanted: dict[str, list[tuple[str, Span | None]]] = defaultdict(list)
    for name in names:
        wanted[name].append((name, None))
        if (place := place_in(name)).lines:
            wanted[place.source].append((name, place.lines))
    found: dict[str, str] = {}
    if wanted or not evaluation.labels.targets:  # for targets, matching has already found the file sound
        for doc, document in _documents(evaluation, given, wanted):
            for name, lines in wanted[doc]:
                text = "\n".join(document.text.split("\n")[lines[0] - 1 : lines[1]]) if lines else document.titled()
                found.setdefault(name, cut(text, limit))
    return found


def _without_text(evaluation: Evaluation, name: str, query_id: str) -> list[str]:
    answer = evaluation.runs[name].answer(query_id)
    return [doc for doc, text in zip(selection.listed(evaluation, answer), chain(answer.texts, repeat(""))) if not text]


def _load(evaluation: Evaluation, in_report: Sequence[str], for_page: bool) -> Texts:
    """Read each --docs once: for the queries in report.md, and for as many of the explorer's as the page can hold."""
    names, query_ids = selection.for_explorer(evaluation)[:2] if for_page else (evaluation.shown, in_report)
    answers = (run.answer(query_id) for run in evaluation.runs.values() for query_id in evaluation.labels.forbidden)
    forbidden = {answer.top[rank - 1] for answer in answers for rank, _ in answer.forbidden}
    given = {name: docs for name in names if (docs := for_run(evaluation.options, name)) is not None}
    wanted = {id(docs): set[str]() for docs in given.values()}  # runs may share their documents
    served = 0
    for query_id in query_ids:
        if served >= len(in_report) and sum(map(len, wanted.values())) >= _PAGE_DOCS:
            break
        served += 1
        for name, docs in given.items():
            wanted[id(docs)].update(_without_text(evaluation, name, query_id))
            if for_page and not evaluation.labels.targets:
                wanted[id(docs)].update(selection.listed_labels(evaluation.labels.queries[query_id]))
    limit = max(SHORT, min(LONG, 2 * ROOM // max(1, sum(map(len, wanted.values())))))
    distinct = {id(docs): docs for docs in given.values()}
    found = {key: _read(evaluation, docs, wanted[key] - forbidden, limit) for key, docs in distinct.items()}
    return Texts({name: found[id(docs)] for name, docs in given.items()}, served, forbidden)


class Excerpts:
    """The texts for report.md, and with them the explorer's if a page is announced or --docs can be read only once."""

    def __init__(self, evaluation: Evaluation) -> None:
        options = evaluation.options
        self._evaluation = evaluation
        self._in_report = selection.in_detail(evaluation) if options.docs else []
        self._has_page = "output_html" in options.outputs or any(isinstance(d, Iterator) for d in options.docs.values())
        self.texts = _load(evaluation, self._in_report, self._has_page)

    def warnings(self) -> Iterator[Message]:
        """Of report.md's results alone, so that the page changes no other report."""
        shown, lacking = set[str](), set[str]()
        for name in self.texts.documents.keys() & self._evaluation.shown:
            answers = map(self._evaluation.runs[name].answer, self._in_report)
            docs = {doc for answer in answers if not answer.texts for doc in answer.top[: selection.DEPTH]}
            shown |= docs
            lacking |= docs.difference(self.texts.documents[name], self.texts.forbidden)
        if lacking:
            template = "--docs has no text for {n} of the {total} results that are shown, such as {example}"
            yield Message("docs_unmatched", template, {"n": len(lacking), "total": len(shown), "example": min(lacking)})

    def for_page(self) -> Texts:
        """Unless --output-html announced the page, this reads --docs again."""
        if not self._has_page:
            self.texts, self._has_page = _load(self._evaluation, self._in_report, for_page=True), True
        return self.texts
