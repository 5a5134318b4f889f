"""The core's Reader, taught every format and the flags that add to the labels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..core import Answers, Batch, Json, Labels, Message, Options, Reader, Run, Source
from . import formats, grades, leftovers, queries, tags, weights, workers
from .source import Facts, Input


class FormatReader(Reader):
    def __init__(self, options: Options, questions_will_do: bool = False) -> None:
        super().__init__(options)
        self.facts = Facts()
        self.facts.questions_will_do = questions_will_do

    def new_source(self, given: Any, kind: str, name: str) -> Input:
        return Input(self, self.facts, given, kind, name)

    def native(self, source: Input) -> Iterable[Batch]:
        """The input's records under native keys, before anything else is done with them."""
        found = formats.batches(source)
        if source.kind == "labels" and source.format == "native JSONL":
            return leftovers.watched(source, found)
        return found

    def batches(self, source: Source) -> Iterable[Batch]:
        assert isinstance(source, Input)  # new_source made it
        found = self.native(source)
        if source.kind in ("labels", "queries") and self.options.weight:
            found = weights.collected(source, found)
        if source.kind in ("labels", "queries") and self.options.by:
            found = tags.collected(source, found)
        if source.kind == "labels":
            return grades.on_scale(source, found)
        if source.kind == "run":
            return queries.joined(source, found)
        return found

    def answers(self, source: Source) -> Answers:
        assert isinstance(source, Input)
        answers = workers.answers(source)
        if source.is_file and source.format == "native JSONL":
            leftovers.account_for_native_run(source)
        return answers

    def labels(self, given: Any, keep: dict[str, Json] | None = None, name: str = "") -> Labels:
        labels = super().labels(given, keep, name)
        if self.facts.unlabelled:
            labels = labels._replace(labelled=False)
        if self.options.queries is not None:
            labels = queries.with_listed(self, self.facts, labels)
        return labels._replace(tags=tags.settled(self, self.facts, labels, all_read=False))

    def run(self, name: str, given: Any, labels: Labels, adopt: bool = False) -> Run | None:
        run = super().run(name, given, labels, adopt)
        for query_id, texts in self.facts.texts.pop(name, {}).items():
            if run and (answer := run.answers.get(query_id)):
                docs = [*answer.top, *answer.kept[len(answer.top) : len(texts)]]
                run.answers[query_id] = answer._replace(texts=[texts.get(doc, "") for doc in docs])
        return run

    def complete(self, labels: Labels, runs: list[Run]) -> tuple[Labels, list[Run]]:
        labels = queries.described(self.facts, labels, runs)
        labels = labels._replace(tags=tags.settled(self, self.facts, labels))
        if self.options.weight:
            labels = labels._replace(weights=weights.settled(self, self.facts, labels))
        return labels, runs

    def unused_fields(self) -> list[str]:
        return [str(field) for field in self.options.field if field not in self.facts.fields_used]

    def leftovers(self) -> list[Message]:
        if unused := self.unused_fields():
            return [
                *self.warnings,
                Message("unused_field", "no file has the key in --field {fields}", {"fields": unused}),
            ]
        return self.warnings
