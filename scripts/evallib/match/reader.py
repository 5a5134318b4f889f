"""The Reader that every command uses: any format, and labels that are targets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .. import core
from ..core import Batch, Json, Labels, Options, Run, Source
from ..read.reader import FormatReader
from ..read.source import Input
from . import measures, passages


class FullReader(FormatReader):
    def __init__(self, options: Options, questions_will_do: bool = False) -> None:
        super().__init__(options, questions_will_do)
        self._progress: dict[str, passages.Progress] = {}  # by run

    def batches(self, source: Source) -> Iterable[Batch]:
        assert isinstance(source, Input)  # new_source made it
        found = super().batches(source)
        if source.kind == "run" and source.labels.targets:
            self._progress[source.name] = passages.Progress({}, set())
            return passages.matched(source, found, self._progress[source.name])
        return found

    def labels(self, given: Any, keep: dict[str, Json] | None = None, name: str = "") -> Labels:
        """This also refuses the flags that these labels cannot serve."""
        labels = super().labels(given, keep, name)
        if self.facts.passages:
            labels = labels._replace(targets=passages.Targets(self.facts.passages))
        if not self.problems:
            self.problems += measures.refusals(self.options, labels)
            self.problems += core.refusals(self.options, labels)
        if self.options.audit and (labels.targets or not labels.labelled):
            self.problems.append("--audit corrects a model's grades of documents. Fix: give those as --qrels.")
        return labels

    def complete(self, labels: Labels, runs: list[Run]) -> tuple[Labels, list[Run]]:
        labels, runs = super().complete(labels, runs)
        if labels.targets and runs:
            runs = passages.complete(self, labels, runs, self._progress)
        return labels, runs
