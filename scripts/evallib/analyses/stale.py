"""With --docs: the labels that no retriever can meet, because their file is gone or their quote is not in it."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Evaluation, Finding, Message
from ..match.check import FAILING, Check, Flaw, Label, labels_in
from ..match.corpus import Corpus
from ..match.targets import places_of
from ..read.documents import for_run, is_large, is_lasting

_LISTED = 1000


def _doubted(evaluation: Evaluation) -> list[Label]:
    """What some run returned is there. But a quote may be met in part, and so be wrong all the same."""
    labels = evaluation.labels
    met = {
        (query_id, place)
        for run in evaluation.runs.values()
        for query_id, answer in run.answers.items()
        for _, _, name in answer.judged
        if len(places := places_of(labels, name)) == 1
        for place in places
        if not place.text or (answer.cover and answer.cover.ranks(name, ["whole"]))
    }
    return [label for label in labels_in(labels) if label.role == "relevant" and label[:2] not in met]


def _flaws(evaluation: Evaluation) -> list[Flaw]:
    """Where runs have their own documents, a label is at fault only if all of them say so."""
    sources = {id(given): given for name in evaluation.runs if (given := for_run(evaluation.reader, name)) is not None}
    doubted = _doubted(evaluation)
    if not doubted:
        return []
    # Ids alone are not worth another pass through a large corpus; label.py check makes one.
    if any(map(is_large, sources.values())) and not any(label.place.text for label in doubted):
        return []
    inputs = [evaluation.labels.origin, *(run.origin for run in evaluation.runs.values())]
    flaws: list[Flaw] | None = None
    for given in filter(is_lasting, sources.values()):
        check = Check(doubted, Corpus(evaluation.reader, given, inputs))
        found = [flaw for flaw in check.flaws() if flaw.code in FAILING]
        agreed = {flaw[:3] for flaw in (found if flaws is None else flaws)}
        flaws = [flaw for flaw in found if flaw[:3] in agreed]
        if not flaws:
            break
    return flaws or []


def _warnings(flaws: list[Flaw]) -> Iterator[Message]:
    for code in FAILING:
        if own := [flaw for flaw in flaws if flaw.code == code]:
            first = next((flaw for flaw in own if flaw.nearest), own[0])
            nearest = first.source if first.nearest and first.nearest in first.value and first.source else first.nearest
            example: object = first.value
            if nearest:
                example = Message(
                    "", "{value:100} (nearest: {nearest:100})", {"value": first.value, "nearest": nearest}
                )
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
    flaws = _flaws(evaluation)
    if not flaws:
        return Finding()
    return Finding({"qrels": {"findings": [flaw.as_json() for flaw in flaws[:_LISTED]]}}, list(_warnings(flaws)))
