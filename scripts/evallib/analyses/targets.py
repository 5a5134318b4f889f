"""What the reports say when the labels are targets: the limits of a run's places, and the losses."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Block, Evaluation, Finding, Json, Labels, Message, Run, Voice
from ..match.targets import Matching
from ..read.target_names import fingerprint, places_of
from .losses import explained


def _check_sources(labels: Labels, run: Run) -> Iterator[Message]:
    if moved := list(_moved(labels, run)):
        template = (
            "{name}: {n} {n:passage counts|passages count} as missed, though the text came back from another file. "
            "If {theirs} is now {ours}, rename it in the labels"
        )
        ours, theirs = moved[0]
        yield Message("other_source", template, {"name": run.name, "n": len(moved), "ours": ours, "theirs": theirs})


def _moved(labels: Labels, run: Run) -> Iterator[tuple[str, str]]:
    """For each passage that only another file returned: that file, and the label's."""
    for query_id in labels.queries:
        match = run.answer(query_id).cover
        for name in match.names if match else ():
            if (mark := match.astray(name)) and mark.state == "other_source" and not match.ranks(name):
                yield mark.source, next(place.source for place in places_of(labels, name) if place.source)


def _check_places(run: Run, matching: Matching) -> Iterator[Message]:
    if matching.by_files:
        template = (
            "{name}: the results have no {keys}, so any part of the right file counts, which flatters this run. "
            "Give each result its own, or pass --match ids to go by files in every run"
        )
        yield Message("by_files", template, {"name": run.name, "keys": list(matching.lacks)})
    if matching.unplaced:
        template = (
            "{name}: for {n} {n:target|targets}, a result from the right file has no page or lines, "
            "and counts as a miss"
        )
        yield Message("unplaced_results", template, {"name": run.name, "n": matching.unplaced})


def _blocks(say: Voice) -> Iterator[Block]:
    if not say.in_terminal:
        template = (
            "The labels are targets: files, pages, lines, passages, or groups of which any one will do. Each is met "
            "at the first rank that satisfies it, and counts once. Every other result counts as not relevant."
        )
        yield Block("method", say(template))


def analyse(evaluation: Evaluation) -> Finding:
    labels = evaluation.labels
    assert labels.targets
    warnings: list[Message] = []
    runs: Json = {}
    for name, run in evaluation.runs.items():
        if run.matching:
            warnings += _check_sources(labels, run)
            warnings += _check_places(run, run.matching)
        if not labels.targets.quoted:
            runs[name] = {"by_files": bool(run.matching and run.matching.by_files)}
    data = {
        "qrels": {"fingerprint": fingerprint(labels)},
        "runs": runs,
        "comparisons": {
            name: {"regressions": [explained(evaluation, name, each) for each in comparison["regressions"]]}
            for name, comparison in evaluation.data["comparisons"].items()
        },
    }
    return Finding(data, warnings) if labels.targets.quoted else Finding(data, warnings, _blocks)
