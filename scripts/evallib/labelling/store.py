"""The labels that a merge adds to: those of --qrels, and what the output holds already."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping

from ..core import InputError, Json, Labels, Options, Origin, Query, fingerprint, show
from ..match.reader import FullReader
from ..read import grades, queries, sheets
from .inputs import read_labels
from .task import Pair, spelled

_DETAILS = ("query", "category", "group")


def _stored(path: str, options: Options, records: dict[str, Json]) -> Labels:
    """What an earlier merge wrote. No reading flag applies to it, and no other kind of file is taken."""
    reader = FullReader(Options(scale=options.scale))
    labels = reader.labels(path, records)
    with open(path, "rb") as file:
        is_native = labels.origin.format == "native JSONL" and file.read(2) != b"\x1f\x8b"
        file.seek(0)
        if is_native and file.read(1) == b"{":
            reader.finish()
    if reader.problems or not is_native or labels.targets:
        fix = "to add to it, give it as --qrels and choose a new --output"
        raise InputError(f"{path} is not overwritten: it is not plain native labels. Fix: {fix}.")
    return labels


class Store:
    """Writing it loses nothing that either file held."""

    def __init__(self, reader: FullReader, qrels: str | None, output: str, on_conflict: str) -> None:
        self._reader = reader
        self._qrels = qrels
        self._output = output
        self._records: dict[str, Json] = {}  # with all their keys, in the order of the files
        self._given = read_labels(reader, qrels, self._records)
        reader.finish()
        self.queries = dict(self._given.queries)
        self.doubts: list[str] = []
        if os.path.isfile(output) and os.path.getsize(output):
            self._add_stored(on_conflict)
        if any(type(grades.as_number(word)) is not str for word in reader.options.grades):
            self.doubts.append(f"{output} holds the grades that --grades gave; read it without that flag")

    def _add_stored(self, on_conflict: str) -> None:
        """The output's grade always stands. It may be a grader's correction, which --qrels would undo."""
        records: dict[str, Json] = {}
        differing = []
        for query_id, stored in _stored(self._output, self._reader.options, records).queries.items():
            given = self.queries.get(query_id, stored)
            if given.query and stored.query and not sheets.could_be(stored.query, given.query):
                cause = f"query {show(query_id)} is {show(stored.query)} here, and {show(given.query)} in {self._qrels}"
                raise InputError(f"{self._output}: {cause}. Fix: leave out --qrels, or choose a new --output.")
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
        for query_id, record in records.items():
            self._records[query_id] = {**self._records.get(query_id, {}), **record}

    def complete(self) -> Origin:
        """Once the sheets are read: report their problems, and add what --queries says of their queries."""
        labels, _ = self._reader.runs(self._given._replace(queries=self.queries), {})
        self.queries.update(labels.queries)
        return labels.origin

    def add(self, new: Mapping[Pair, float]) -> None:
        for (query_id, doc), grade in new.items():
            self.queries[query_id].grades[doc] = grade

    def _record(self, query_id: str, query: Query) -> Json:
        record = {**self._records.get(query_id, {}), "query_id": query_id}
        for key in _DETAILS:
            if getattr(query, key) and record.get(key) in (None, ""):
                record[key] = getattr(query, key)
        return {**record, "relevance": query.grades}

    def lines(self) -> Iterator[str]:
        """The labels' records in their own order, and then the new queries."""
        for query_id in {**self._records, **self.queries}:
            yield json.dumps(self._record(query_id, self.queries[query_id]), ensure_ascii=False) + "\n"

    def version(self) -> str:
        return fingerprint(self._given._replace(queries=self.queries))
