"""The labels that a merge adds to: those of --qrels, and what the output holds already."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping

from ..core import JSON_ERRORS, InputError, Json, Labels, Options, Query, show
from ..match.inputs import Request
from ..read import sheets
from ..read.labels import LabelFile
from ..read.target_names import with_places
from ..read.values import listed
from . import targets
from .inputs import Inputs
from .task import Pair, spelled

_DETAILS = ("query", "category", "group")


def _records_of(file: LabelFile) -> tuple[dict[str, Json], list[str]]:
    """Each query's record under native keys, with the keys that were not read; and those that it has no place for."""
    roles = file.keys.roles if file.keys else {}
    carried = [key for key in file.reading.unread if key in file.columns and "." not in key]
    native = {role: roles[role] for role in ("targets", "forbidden") if roles.get(role) in file.columns}
    records: dict[str, Json] = {query_id: {} for query_id in file.query_ids}
    lost = {key for key in file.reading.unread if key not in file.columns and "targets" not in roles}
    for query_id, record in zip(file.query_ids, file.records):
        kept = {key: value for key, value in record.items() if key in carried or roles.get(key) == key}
        kept.update((role, record[key]) for role, key in native.items() if record.get(key))
        lost.update(key for key in carried if key in kept and records[query_id].get(key, kept[key]) != kept[key])
        records[query_id] = {**kept, **records[query_id]}
    spent = lost | {"grade", "doc_id", "pages", "lines"}.difference(carried)
    records = {q: {key: value for key, value in each.items() if key not in spent} for q, each in records.items()}
    return records, sorted(lost)


def _not_overwritten(path: str, cause: str) -> InputError:
    fix = "to add to it, give it as --qrels and choose a new --output"
    return InputError(f"{path} is not overwritten: {cause}. Fix: {fix}.")


def _is_native(line: bytes) -> bool:
    try:
        record = json.loads(line)
    except JSON_ERRORS:
        return False
    if not (isinstance(record, dict) and "query_id" in record):
        return False
    return isinstance(record.get("relevance"), dict) or isinstance(record.get("targets"), list)


class Store:
    """Writing it loses nothing that the output held, and names what it cannot carry over from --qrels."""

    def __init__(self, inputs: Inputs, output: str) -> None:
        self._offset = inputs.options.page_offset
        self.labels = inputs.labels
        self.queries = self.labels.queries
        self._records, lost = _records_of(inputs.file)  # in the order of the files
        self._items = targets.items_of(self._records, self.labels, self._offset)
        self.set_aside: dict[Pair, float] = {}  # the grades of --qrels where the output has others
        self.warnings: list[str] = []
        qrels = self.labels.origin.path
        if lost:
            self.warnings.append(
                f"{output} has no place for {', '.join(map(show, lost))}; keep {qrels}, which holds that"
            )
        if os.path.isfile(output) and os.path.getsize(output):
            self._add_output(output, qrels, Options(scale=inputs.options.scale, page_offset=self._offset))

    def _add_output(self, path: str, qrels: str, options: Options) -> None:
        """Add what an earlier merge wrote. No other kind of file is taken, since it would be rewritten in our form."""
        with contextlib.suppress(OSError), open(path, "rb") as lines:  # the reader reports a file that it cannot open
            for number, line in enumerate(lines, 1):
                if line.strip() and not _is_native(line):
                    raise _not_overwritten(path, f"line {number} is not a record of plain native labels")
        written = Inputs(options, Request(path))
        records, lost = _records_of(written.file)
        if lost:
            raise _not_overwritten(path, f"it would lose the key {show(lost[0])}")
        for query_id, stored in written.labels.queries.items():
            given = self.queries.get(query_id, stored)
            if given.query and stored.query and not sheets.could_be(stored.query, given.query):
                cause = f"query {show(query_id)} is {show(stored.query)} here, and {show(given.query)} in {qrels}"
                fix = "if it was only reworded, word it alike in both; if not, choose a new --output"
                raise InputError(f"{path}: {cause}. Fix: {fix}.")
            for doc, grade in given.grades.items():
                if stored.grades.get(doc, grade) != grade:
                    self.set_aside[query_id, doc] = grade
            details = {key: getattr(stored, key) or getattr(given, key) for key in _DETAILS}
            self.queries[query_id] = Query({**given.grades, **stored.grades}, **details)
        self._add_records(written.labels, records)

    def _add_records(self, labels: Labels, records: Mapping[str, Json]) -> None:
        """Add the output's other keys, its targets, and what it forbids."""
        for query_id, record in records.items():
            given = self._records.get(query_id, {})
            self._records[query_id] = {**given, **record}
            if query_id in self.labels.forbidden:
                own = listed(record.get("forbidden"))
                more = [item for item in listed(given.get("forbidden")) if item not in own]
                self._records[query_id]["forbidden"] = own + more
        for query_id, items in targets.items_of(records, labels, self._offset).items():
            self._items.setdefault(query_id, {}).update(items)

        forbidden = dict(self.labels.forbidden)
        for query_id, places in labels.forbidden.items():
            forbidden[query_id] = [*forbidden.get(query_id, ()), *places]
        self.labels = self.labels._replace(forbidden=forbidden)
        if labels.targets:
            known = self.labels.targets.places if self.labels.targets else {}
            self.labels = with_places(self.labels, {**known, **labels.targets.places})

    def add(self, new: Mapping[Pair, float]) -> None:
        clashes = []
        for (query_id, doc), grade in new.items():
            self.queries[query_id].grades[doc] = grade
            if grade and targets.is_forbidden(self.labels, query_id, doc):
                clashes.append(spelled((query_id, doc)))
        if clashes:
            cause = f"the labels forbid {len(clashes)} of the results that got a grade above 0, such as {clashes[0]}"
            self.warnings.append(f"{cause}; both are kept")
        if self.labels.targets:
            known = {doc: (targets.place_named(self.labels, doc),) for _, doc in new}
            self.labels = with_places(self.labels, {**known, **self.labels.targets.places})

    def _record(self, query_id: str) -> Json:
        query = self.queries[query_id]
        record = {**self._records.get(query_id, {}), "query_id": query_id}
        for key in _DETAILS:
            if getattr(query, key) and record.get(key) in (None, ""):
                record[key] = getattr(query, key)
        if not (self.labels.targets or self._items):
            return {**record, "relevance": query.grades}

        items = self._items.get(query_id, {})
        record.pop("relevance", None)
        record["targets"] = [
            targets.with_grade(items.get(name) or targets.item_for(self.labels, name, self._offset), grade)
            for name, grade in query.grades.items()
        ]
        return record

    def lines(self) -> Iterator[str]:
        """The labels' records in their own order, and then the new queries."""
        for query_id in {**self._records, **self.queries}:
            yield json.dumps(self._record(query_id), ensure_ascii=False) + "\n"
