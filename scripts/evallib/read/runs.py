"""A run in any shape becomes native records, one for each query, best result first."""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..core import Json, Options, Records
from . import columns
from .mapping import Known, Reading, Stated
from .names import NATIVE_RUN
from .order import Order
from .records import file_of, records_of, source_of

if TYPE_CHECKING:
    from .run_records import RunRecords


def _is_native(record: Json) -> bool:
    lead = record.get("doc_ids") or record.get("texts") or record.get("sources") or [""]
    return record.keys() <= NATIVE_RUN and "query_id" in record and type(lead) is list and type(lead[0]) in (str, int)


class RunFile:
    """One pass over a run. Its `source`, `format` and `reading` are complete once `records` has ended."""

    def __init__(self, given: Any, name: str, options: Options, known: Known, is_scattered: bool = False) -> None:
        self.source = source_of(given, name, options)
        self.known = known
        self._found = records_of(self.source, given, "run", known.queries)
        self.order = Order(self.source, options, is_scattered, self._found.thousands)
        self.format = self._found.format
        self.reading = Reading(Stated.of(options.field, "run", name, file_of(given)))
        self.keys: set[str] = set()  # of its first records
        self.key = "doc_ids"  # that holds the results

    @cached_property
    def _other(self) -> RunRecords:
        from .run_records import RunRecords  # TREC and native runs need none of that

        return RunRecords(self.order, self.reading, self.known)

    def records(self) -> Records:
        if self._found.layout:
            return columns.run_records(self.source, *self._found.layout, self.order)
        items, part = iter(self._found.items), self._found.part
        if not (first := next(items, None)):
            return items
        self.keys = set(first[1])
        items = chain([first], items)
        if self.format == "JSONL" and self.keys >= {"query_id", "doc_ids"}:
            self.format = "native JSONL"
        if _is_native(first[1]) and not (part or self.reading.stated.fields) and self._found.format == "JSONL":
            return ((at, each if _is_native(each) else self._other.native(at, each)) for at, each in items)
        records = self._other.all(items, part)
        self.key, self.keys = self._other.run.key, self._other.keys
        return records
