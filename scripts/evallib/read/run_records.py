"""The records of a run under other keys become native ones. Each holds a query's list, or else they are rows."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, islice

from ..core import Json, Records, show
from .mapping import Columns, Doubt, Known, Mapping, Reading, columns_of, find_key
from .names import NATIVE_RUN, RESULT, ROW, RUN, has_name
from .order import Order
from .results import LISTS, flattened
from .rows import Rows
from .run_keys import RunKeys, lead_of, record_roles
from .values import numbers, parsed, pieces, separators_in

_SAMPLE = 200  # records in which keys are looked for
_NO_NAME_OF_RUN = {
    role: listed for role, listed in {**RUN, **ROW}.items() if role not in ("source", "category", "group")
}


class RunRecords:
    def __init__(self, order: Order, reading: Reading, known: Known) -> None:
        self.run = RunKeys(order, reading, known)
        self.keys: set[str] = set()  # of the first records
        self._mappings: dict[object, Mapping] = {}

    def all(self, items: Iterator[tuple[int, Json]], part: str) -> Records:
        """FILE#PART names the key of each record's list, or else a value that the wanted records have."""
        sample = list(islice(items, _SAMPLE))
        flats = [flattened(record) for _, record in sample]
        columns = columns_of(flats, 0)
        if part and not find_key(part, columns):
            return self.all(self._with_value(chain(sample, items), part), "")
        self.keys = set(columns)
        self.run.find_query_id(columns)
        if self.run.find_list(columns, flats, part):
            return ((line, self.native(line, record)) for line, record in chain(sample, items))
        rows = Rows(self.run, [record for _, record in sample])
        return ((line, self._with_latency(line, record)) for line, record in rows.records(chain(sample, items)))

    def _with_value(self, items: Records, part: str) -> Iterator[tuple[int, Json]]:
        run = self.run
        holders: dict[str, None] = {}
        for line, record in items:
            keys = [
                key
                for key, value in record.items()
                if key and str(value) == part and not has_name(key, _NO_NAME_OF_RUN)
            ]
            holders.update(dict.fromkeys(keys := run.given.without_ignored(keys)))
            if len(holders) > 1:
                cause = f"{run.source.place(line)}: {show(part)} stands under {' and '.join(map(show, holders))}"
                raise Doubt(cause, (run.given.offer("ignore", key) for key in holders))
            if keys:
                yield line, record
        if not holders:
            run.source.refuse(0, f"no record has {show(part)} as a key or a value", "correct what follows the #")

    def _with_latency(self, line: int, record: Json) -> Json:
        """A table has it as text."""
        if type(record.get("latency_ms")) is str:
            cell = parsed(record["latency_ms"])
            record["latency_ms"] = (
                cell and numbers(self.run.source, line, "latency_ms", [cell], self.run.order.thousands)[0]
            )
        return record

    def _mapping(self, flat: Json, columns: Columns) -> Mapping:
        shape = tuple(flat)
        if shape not in self._mappings:
            keys = self.run.keys_of(columns)
            keys.take(**record_roles(flat, keys.stated))
            parallel = [key for key in flat if type(flat[key]) is list and has_name(key, RESULT)]
            self._mappings[shape] = keys.mapping(*parallel, *NATIVE_RUN)
            self.run.reading.add(self._mappings[shape], flat, RUN)
        return self._mappings[shape]

    def native(self, line: int, record: Json) -> Json:
        """A record that holds a query's whole list, under native keys."""
        flat = flattened(record)
        columns = {key: [value] for key, value in flat.items()}
        mapping = self._mapping(flat, columns)
        native = {role: each[0] for role, each in mapping.values(columns).items()}
        native.update((key, record[key]) for key in ("asked", "repeats_removed") if key in record)
        query = str(self._with_latency(line, native).setdefault("query_id", native.get("query")))
        role = lead_of(native)
        if not role:
            return {**native, "doc_ids": []} if record.get(self.run.key, "") is None else native
        lead, items = mapping.keys[role], parsed(native.pop(role))
        if type(items) is dict and items:
            docs = list(items)
            return {
                **native,
                "scores": self.run.order.by_score(line, query, list(items.values()), docs),
                "doc_ids": docs,
            }
        if type(items) is str:
            separators = separators_in([items], self.run.known.ids)
            items = pieces(items, separators)
            cells = {key: parsed(flat[key]) for key in LISTS.values() if key in flat}  # those beside it are split alike
            flat.update((key, pieces(cell, separators)) for key, cell in cells.items() if type(cell) is str)
        if type(items) is not list or not items:
            return {**native, "doc_ids": items or []}
        results = self.run.lists.columns({**flat, lead: items}, lead, role)
        lists = self.run.lists.read(results, self.run.order, line, query) or {"doc_ids": items}
        # A native list of another length than the results is passed on, for the judge to refuse if it is needed.
        uneven = {key: flat[key] for key in LISTS.values() if type(flat.get(key)) is list and key != lead}
        return {**native, **uneven, **lists, "columns": results}
