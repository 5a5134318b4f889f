"""What the reports say when the labels are targets: the signs that a run names its places otherwise, and the losses."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ..core import Block, Evaluation, Finding, Json, Labels, Message, Run, Voice
from ..match.places import as_path
from ..match.roots import root_between
from ..match.targets import Matching, Shift, fingerprint, places_of
from .losses import explained


def _loose(path: str) -> str:
    return as_path(path.strip().casefold())


def _twins(labelled: Collection[str], seen: Collection[str]) -> Iterator[tuple[str, str]]:
    """A run's source and a label's that differ only in case, separators, or the folders before one of them."""

    def tails(path: str) -> Iterable[str]:
        folders = _loose(path).split("/")
        return ("/".join(folders[at:]) for at in range(len(folders)))

    ours = {_loose(name): name for name in sorted(seen) if name not in labelled}
    theirs = {_loose(name): name for name in sorted(labelled) if name not in seen}
    yield from ((name, theirs[tail]) for name in ours.values() for tail in tails(name) if tail in theirs)
    yield from ((ours[tail], name) for name in theirs.values() for tail in tails(name) if tail in ours)


def _check_sources(labels: Labels, run: Run, matching: Matching, root: str) -> Iterator[Message]:
    names = (name for query in labels.queries.values() for name in query.grades)
    labelled = {place.source for name in names for place in places_of(labels, name)} - {""}
    marks = [mark for query_id in labels.queries if (match := run.answer(query_id).cover) for mark in match.marks]
    twin = next(_twins(labelled, matching.sources), None)
    is_met = any(mark.state != "other_source" and places_of(labels, mark.target)[0].source for mark in marks)
    none_agrees = labelled and matching.sources and labelled.isdisjoint(matching.sources) and not is_met
    if none_agrees and twin and not root and (offered := root_between(*twin)):
        template = (
            "{name}: no source agrees: the run has {ours}, the labels {theirs}. "
            "If these are one file, pass --source-root {root:4096}"
        )
        yield Message(
            "source_mismatch", template, {"name": run.name, "ours": twin[0], "theirs": twin[1], "root": offered}
        )
    elif none_agrees:
        ours, theirs = twin or (min(matching.sources), min(labelled))
        template = "{name}: no source agrees, so those labels cannot match: the run has {ours}, the labels {theirs}"
        yield Message("source_mismatch", template, {"name": run.name, "ours": ours, "theirs": theirs})
    elif moved := list(_moved(labels, run)):
        template = (
            "{name}: {n} {n:passage counts|passages count} as missed, though the text came back from another file. "
            "If {theirs} is now {ours}, rename it in the labels"
        )
        ours, theirs = moved[0]
        yield Message("other_source", template, {"name": run.name, "n": len(moved), "ours": ours, "theirs": theirs})
    elif twin:
        template = "{name}: the run has {ours} where the labels have {theirs}, and they count as two files"
        yield Message("source_mismatch", template, {"name": run.name, "ours": twin[0], "theirs": twin[1]})


def _moved(labels: Labels, run: Run) -> Iterator[tuple[str, str]]:
    """For each passage that only another file returned: that file, and the label's."""
    for query_id in labels.queries:
        match = run.answer(query_id).cover
        for name in match.names if match else ():
            if match and match.fate(name) == "other_source" and (mark := match.astray(name)):
                yield mark.source, next(place.source for place in places_of(labels, name) if place.source)


def _is_telling(shift: Shift) -> bool:
    """By chance, a neighbouring page is found sooner about as often as later."""
    if shift.sooner == shift.targets:
        return shift.targets > 0
    return shift.sooner >= 2 * shift.later and shift.sooner - shift.later >= max(2, shift.targets / 5)


def _check_places(run: Run, matching: Matching, page_offset: int) -> Iterator[Message]:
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
    if shift := max(filter(_is_telling, matching.shifts), key=lambda each: each.sooner - each.later, default=None):
        template = (
            "{name}: the pages may be off by one: {sooner} of {n} {n:target|targets} would be met sooner "
            "with --page-offset {offset}. Some labels, and some PDF loaders, count from 0"
        )
        values = {"sooner": shift.sooner, "n": shift.targets, "offset": page_offset + shift.offset}
        yield Message("page_offset", template, {"name": run.name, **values})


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
            warnings += _check_sources(labels, run, run.matching, evaluation.options.source_root)
            warnings += _check_places(run, run.matching, evaluation.options.page_offset)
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
