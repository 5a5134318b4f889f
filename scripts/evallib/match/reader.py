"""The Reader that every command uses: any format, and labels that are targets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .. import core
from ..core import Answers, Batch, Json, Labels, Options, Run, Source, check_answers
from ..read.reader import FormatReader
from ..read.source import Input
from . import measures, meeting, passages, roots
from .labels import Collected, graded, settled, with_places_of_ids
from .places import place_in
from .results import Gathered, gathering
from .targets import needs, plain_ids


class FullReader(FormatReader):
    def __init__(self, options: Options, questions_will_do: bool = False) -> None:
        super().__init__(options, questions_will_do)
        self._collected = Collected()
        self._gathered: dict[str, Gathered] = {}  # by run, if the labels ask for more than its ids
        self._ids_settled = False  # whether earlier runs have shown what ids such as a.py:40-55 mean

    def native(self, source: Input) -> Iterable[Batch]:
        found = super().native(source)
        if source.kind in ("run", "docs") and self.options.source_root:
            return roots.within(self.options.source_root, found)
        if source.kind != "labels":
            return found
        self._collected = Collected()
        return graded(source, found, self._collected)

    def batches(self, source: Source) -> Iterable[Batch]:
        assert isinstance(source, Input)  # new_source made it
        found = super().batches(source)
        if source.kind == "run" and source.name in self._gathered:
            return gathering(source, found, self._gathered[source.name])
        return found

    def answers(self, source: Source) -> Answers:
        keys = needs(source.labels)
        if not keys and self.options.match != "ids":
            return check_answers(source) if self.options.source_root else super().answers(source)
        by_files = self.options.match == "ids" and not self._collected.plain
        self._gathered[source.name] = Gathered(source.labels, self.options, keys, by_files)
        return check_answers(source)  # a worker could not hand back what it gathers

    def labels(self, given: Any, keep: dict[str, Json] | None = None, name: str = "") -> Labels:
        """This also refuses the flags that these labels cannot serve."""
        self._collected = Collected()
        labels = super().labels(given, keep, name)
        labels = settled(labels, self._collected, self.options, self.problems)
        if not self.problems:
            self.problems += self._refusals(labels)
        return labels

    def _refusals(self, labels: Labels) -> Iterator[str]:
        yield from measures.refusals(self.options, labels)
        yield from core.refusals(self.options, labels)
        if self.options.audit and (labels.targets or not labels.labelled):
            yield "--audit corrects a model's grades of documents. Fix: give those as --qrels."

    def complete(self, labels: Labels, runs: list[Run]) -> tuple[Labels, list[Run]]:
        labels, runs = super().complete(labels, runs)
        gathered = {run.name: self._gathered.pop(run.name) for run in runs if run.name in self._gathered}
        if not gathered:
            return labels, runs
        testimony = passages.consult_docs(self, runs, gathered)
        runs = [_with_doubts(run, gathered[run.name]) for run in runs]
        if not self._ids_settled and _mean_places(labels, gathered.values()):
            labels = with_places_of_ids(labels, self.options)
            self.problems += self._refusals(labels)
        self._ids_settled = True
        if not labels.targets:
            return labels, [meeting.by_ids(run, gathered[run.name]) for run in runs]
        self.problems += [problem for run in runs for problem in _unscorable(labels, run, gathered[run.name])]
        return labels, [meeting.by_targets(labels, run, gathered[run.name], testimony[run.name]) for run in runs]


def _with_doubts(run: Run, gathered: Gathered) -> Run:
    return run._replace(origin=run.origin._replace(messages=[*run.origin.messages, *gathered.doubts]))


def _mean_places(labels: Labels, runs: Iterable[Gathered]) -> bool:
    """Whether ids such as a.py:40-55 match nothing as they stand, though results come from their files."""
    ranges = {doc: place.source for doc in plain_ids(labels) if not (place := place_in(doc)).is_id}
    near = [result for run in runs for listing in run.listings.values() for _, result in listing.near] if ranges else []
    if any(result.id in ranges for result in near):
        return False
    return not set(ranges.values()).isdisjoint(result.source or result.id for result in near)


def _unscorable(labels: Labels, run: Run, gathered: Gathered) -> Iterator[str]:
    """A run that could meet nothing is refused, since its 0 would pass for a score."""
    assert labels.targets
    if labels.targets.must_have_texts and gathered.empty and "texts" not in gathered.has:
        yield f"{run.origin.file}:1: result 1 has no text, nor has any other. Fix: give every result its text."
    if "results" in gathered.has and "pages" not in gathered.has:
        places = (place for each in labels.targets.places.values() for place in each)
        if any(place.pages and not place.source and not (place.text and "texts" in gathered.has) for place in places):
            fix = 'give each record "pages", or name their key with --field pages=KEY'
            yield f"{run.origin.file}: the labels name pages of no file, and these results have no pages. Fix: {fix}."
