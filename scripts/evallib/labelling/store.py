"""The labels that a merge adds to: those of --qrels, and what the output holds already."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping

from ..core import InputError, Json, Labels, Options, Origin, Query, show
from ..match.targets import fingerprint, with_targets
from ..read import grades, queries, sheets
from . import targets
from .ballots import bears_out
from .inputs import read_labels, refuse_passages
from .losses import WatchfulReader
from .task import Pair, spelled

_DETAILS = ("query", "category", "group")


def _not_overwritten(path: str, cause: str) -> InputError:
    fix = "to add to it, give it as --qrels and choose a new --output"
    return InputError(f"{path} is not overwritten: {cause}. Fix: {fix}.")


def _is_native(line: bytes) -> bool:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not (isinstance(record, dict) and "query_id" in record):
        return False
    return isinstance(record.get("relevance"), dict) or isinstance(record.get("targets"), list)


def _stored(reader: WatchfulReader, path: str, records: dict[str, Json]) -> Labels:
    """What an earlier merge wrote. No other kind of file is taken, since it would be rewritten in our own form."""
    labels = reader.labels(path, records)
    with open(path, "rb") as file:
        verdicts = (_is_native(line) for line in file if line.strip())
        if not next(verdicts, False):
            raise _not_overwritten(path, "it is not plain native labels")
        reader.finish()
        if not all(verdicts):
            raise _not_overwritten(path, "not all its lines are plain native labels")
    refuse_passages(reader, labels, path)
    return labels


class Store:
    """Writing it loses nothing that the output held, and names what it cannot carry over from --qrels."""

    def __init__(self, reader: WatchfulReader, qrels: str | None, output: str, on_conflict: str) -> None:
        self._reader = reader
        self._qrels = qrels
        self._output = output
        self._records: dict[str, Json] = {}  # with all their keys, in the order of the files
        self.labels = read_labels(reader, qrels, self._records)
        reader.finish()
        self.queries = self.labels.queries
        self._items = targets.items_of(self._records, self.labels, reader.options)
        self.doubts: list[str] = []
        if lost := reader.lost(list(map(self._record, self._records))):
            examples = ", ".join(f"{show(key)} (such as {show(value)})" for key, value in lost.items())
            self.doubts.append(f"{output} has no place for {examples}; keep {qrels}, which holds that")
        if os.path.isfile(output) and os.path.getsize(output):
            self._add_stored(on_conflict)
        if any(type(grades.as_number(word)) is not str for word in reader.options.grades):
            self.doubts.append(f"{output} holds the grades that --grades gave; read it without that flag")

    def _add_stored(self, on_conflict: str) -> None:
        """The output's grade always stands. It may be a grader's correction, which --qrels would undo."""
        records: dict[str, Json] = {}
        options = self._reader.options
        reader = WatchfulReader(Options(scale=options.scale, page_offset=options.page_offset))  # nothing is renamed
        labels = _stored(reader, self._output, records)
        differing = []
        for query_id, stored in labels.queries.items():
            given = self.queries.get(query_id, stored)
            if given.query and stored.query and not sheets.could_be(stored.query, given.query):
                self._weigh_other_question(query_id, stored, given)
            differing += [
                f"{spelled((query_id, doc))} has the grade {grade} here and {given.grades[doc]} in {self._qrels}"
                for doc, grade in stored.grades.items()
                if given.grades.get(doc, grade) != grade
            ]
            both = stored._replace(grades={**given.grades, **stored.grades})
            self.queries[query_id] = queries.filled(both, given._asdict())
        if differing and on_conflict == "stop":
            fix = "leave out --qrels, or pass --on-conflict keep; the output's grade stands either way"
            raise InputError(f"{self._output}: conflict: {differing[0]}. Fix: {fix}.")
        if differing:
            self.doubts.append(f"{self._output} keeps {len(differing)} grades of its own: {differing[0]}")
        self._add_records(labels, records)
        if lost := reader.lost(list(map(self._record, records))):
            raise _not_overwritten(self._output, f"it would lose the key {show(next(iter(lost)))}")

    def _weigh_other_question(self, query_id: str, stored: Query, given: Query) -> None:
        cause = f"query {show(query_id)} is {show(stored.query)} here, and {show(given.query)} in {self._qrels}"
        if not bears_out(stored.grades, given.grades):
            raise InputError(f"{self._output}: {cause}. Fix: leave out --qrels, or choose a new --output.")
        self.doubts.append(f"{self._output}: {cause}; taken for one question, since their labels agree")

    def _add_records(self, labels: Labels, records: Mapping[str, Json]) -> None:
        """Add the output's other keys, its targets, and what it forbids."""
        for query_id, record in records.items():
            given = self._records.get(query_id, {})
            self._records[query_id] = {**given, **record}
            forbidden = targets.listed(record.get("forbidden"))
            if query_id in self.labels.forbidden:
                more = [item for item in targets.listed(given.get("forbidden")) if item not in forbidden]
                self._records[query_id]["forbidden"] = forbidden + more
        for query_id, items in targets.items_of(records, labels, self._reader.options).items():
            self._items[query_id] = {**self._items.get(query_id, {}), **items}

        places = {
            query_id: [*self.labels.forbidden.get(query_id, ()), *labels.forbidden.get(query_id, ())]
            for query_id in {**self.labels.forbidden, **labels.forbidden}
        }
        self.labels = self.labels._replace(forbidden=places)
        if labels.targets:
            known = self.labels.targets.places if self.labels.targets else {}
            self.labels = with_targets(self.labels, {**known, **labels.targets.places})

    def complete(self) -> Origin:
        """Once the sheets are read: report their problems, and add what --queries says of their queries."""
        labels, _ = self._reader.runs(self.labels, {})
        self.queries.update(labels.queries)
        return labels.origin

    def add(self, new: Mapping[Pair, float]) -> None:
        places = {doc: targets.place_named(self.labels, doc) for _, doc in new}
        clashes = []
        for (query_id, doc), grade in new.items():
            self.queries[query_id].grades[doc] = grade
            result = targets.as_result(places[doc])._replace(id=doc)
            if grade and any(place.forbids(result) for place in self.labels.forbidden.get(query_id, ())):
                clashes.append(spelled((query_id, doc)))
        if clashes:
            cause = f"the labels forbid {len(clashes)} of the results that got a grade above 0, such as {clashes[0]}"
            self.doubts.append(f"{cause}; both are kept")
        if self.labels.targets:
            known = {doc: (place,) for doc, place in places.items()}
            self.labels = with_targets(self.labels, {**known, **self.labels.targets.places})

    def _record(self, query_id: str) -> Json:
        query = self.queries[query_id]
        record = {**self._records.get(query_id, {}), "query_id": query_id}
        if record.get("forbidden") is None:  # a reader may give the key to every record
            record.pop("forbidden", None)
        for key in _DETAILS:
            if getattr(query, key) and record.get(key) in (None, ""):
                record[key] = getattr(query, key)
        if not (self.labels.targets or self._items):
            return {**record, "relevance": query.grades}

        items = self._items.get(query_id, {})
        offset = self._reader.options.page_offset
        record.pop("relevance", None)
        record["targets"] = [
            targets.with_grade(items.get(name) or targets.item_for(self.labels, name, offset), grade)
            for name, grade in query.grades.items()
        ]
        return record

    def lines(self) -> Iterator[str]:
        """The labels' records in their own order, and then the new queries."""
        for query_id in {**self._records, **self.queries}:
            yield json.dumps(self._record(query_id), ensure_ascii=False) + "\n"

    def version(self) -> str:
        return fingerprint(self.labels)
