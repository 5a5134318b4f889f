"""With --docs: the labels that no retriever can meet, because their file is gone or their quote is not in it."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Answer, Evaluation, Finding, Message
from ..match.check import FAILING, Check, Flaw, Label, labels_in, quotable
from ..match.corpus import Corpus
from ..read.documents import for_run
from ..read.target_names import places_of
from .excerpts import Shelf, WithShelves

_LISTED = 1000


def _met(answer: Answer) -> set[str]:
    """The labels that a list shows to be there. A quote may be met in part, and be wrong all the same."""
    return {name for _, _, name in answer.judged if not answer.cover or answer.cover.ranks(name, ["whole"])}


def _failing(evaluation: Evaluation) -> tuple[dict[Label, list[Flaw]], dict[int, Shelf]]:
    """Where runs have their own documents, a label is at fault only if all of them say so."""
    labels, runs = evaluation.labels, evaluation.runs.values()
    # A label that every run met explains no loss, so it is not worth a pass through the documents.
    met = {query_id: set.intersection(*(_met(run.answer(query_id)) for run in runs)) for query_id in labels.queries}
    failing: dict[Label, list[Flaw]] = {
        label: []
        for label in labels_in(labels)
        if label.role == "relevant"
        and (label.name not in met[label.query_id] or len(places_of(labels, label.name)) > 1)
    }
    returned = (name for run in runs for answer in run.answers.values() for name in (*answer.top, *answer.files))
    may_show = quotable(labels, returned if labels.targets else ())
    inputs = [labels.origin, *(run.origin for run in runs)]
    sources = {id(given): given for run in runs if (given := for_run(evaluation.options, run.name)) is not None}
    shelves = {}
    for key, given in sources.items():
        if failing:
            corpus, also = Corpus(evaluation.options, given, inputs), []
            if not corpus.is_folder:  # a folder's files can be read one by one
                shelves[key] = Shelf(evaluation)
                also.append(shelves[key].visit)
            check = Check(list(failing), corpus, may_show, *also)
            found = ((label, [flaw for flaw in check.flaws(label) if flaw.code in FAILING]) for label in failing)
            failing = {label: flaws for label, flaws in found if flaws}
    return {label: flaws for label, flaws in failing.items() if flaws}, shelves


def _warnings(flaws: list[Flaw]) -> Iterator[Message]:
    for code in FAILING:
        if own := [flaw for flaw in flaws if flaw.code == code]:
            first = next((flaw for flaw in own if flaw.nearest), own[0])
            is_new = first.nearest and first.nearest not in first.value
            example: object = first.value
            if nearest := first.nearest if is_new else first.source or first.nearest:
                example = Message("", "{value:100} (nearest: {nearest:100})", {"value": example, "nearest": nearest})
            if code == "misquoted":
                template = (
                    "{n} {n:quote does|quotes do} not stand in --docs word for word, such as {example}. "
                    "label.py check lists them"
                )
            else:
                template = (
                    "{n} {n:label points|labels point} to what --docs lacks, such as {example}. If it holds all the "
                    "documents, no run can find {n:it|them}; label.py check lists them"
                )
            yield Message(code, template, {"n": len(own), "example": example})


def analyse(evaluation: Evaluation) -> Finding:
    failing, shelves = _failing(evaluation)
    stale: dict[str, list[str]] = {}
    for label in failing:
        members = places_of(evaluation.labels, label.name)
        if label.place == members[0] and all(label._replace(place=place) in failing for place in members):
            stale.setdefault(label.query_id, []).append(label.name)
    flaws = list(dict.fromkeys(flaw for own in failing.values() for flaw in own))
    data = {"findings": [flaw._asdict() for flaw in flaws[:_LISTED]], "stale_labels": stale}
    finding = WithShelves({"qrels": data} if failing else {}, list(_warnings(flaws)))
    finding.shelves = shelves
    return finding
