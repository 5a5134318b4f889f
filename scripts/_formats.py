"""Which format an input has. Each format is a row of one table, and its reader is imported when it is needed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

from _contract import Batch, Record, Source, plain_batch
from _fields import head_of, named_fields, use_field

_NATIVE: dict[str, tuple[str, type, tuple[str, ...]]] = {  # for each kind: its main key, that key's type, the others
    "labels": ("relevance", dict, ("query", "category", "group")),
    "run": ("doc_ids", list, ("query", "category", "latency_ms", "filter", "error")),
    "queries": ("query", str, ("category", "group")),
}


def _is_native(source: Source) -> bool:
    text = head_of(source)[0][1].strip()
    if source.kind in _NATIVE and '"query_id"' in text and not source.state.get("foreign"):
        key, shape, _ = _NATIVE[source.kind]
        with contextlib.suppress(*source.json_errors):
            first, end = source.scan(text)
            return end == len(text) and type(first) is dict and "query_id" in first and type(first.get(key)) is shape
    return False


def _native_records(source: Source) -> Iterator[Record]:
    """A file is native only if all its records are, so that the order of its lines changes nothing."""
    key, shape, others = _NATIVE[source.kind]
    fields = [pair for pair in named_fields(source).items() if pair[0] in ("query_id", key, *others)]
    for line, record in source.json_lines():
        if type(record) is dict:
            if fields:
                found = {native: theirs for native, theirs in fields if theirs in record}
                record.update({native: record[theirs] for native, theirs in found.items()})
                for pair in found.items():
                    use_field(source, *pair)
            if type(record.get(key)) is not shape and type(record.get(key)) in (dict, list):
                source.state["foreign"] = True
                source.start_over()
        yield line, record, None


def _is_json(source: Source) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*($|[\[\]{"]))', head_of(source)[0][1]))


def _sibling(module: str, function: str) -> Callable[[Source], Any]:
    return lambda source: getattr(import_module(module), function)(source)


# Name, detect, read. The first that detects an input reads it, and may give the format a more exact name.
_FORMATS: list[tuple[str, Callable[[Source], object], Callable[[Source], Iterable[Batch]]]] = [
    ("Python data", lambda source: not source.is_file, _sibling("_memory", "batches")),
    ("native JSONL", _is_native, lambda source: plain_batch(_native_records(source))),
    ("JSON", _is_json, _sibling("_objects", "batches")),
    ("CSV", _sibling("_tables", "find_header"), _sibling("_tables", "batches")),
    ("TSV", lambda source: source.kind in ("queries", "docs"), _sibling("_columns", "text_batches")),
    ("TREC run", lambda source: True, _sibling("_columns", "batches")),
]


def batches(source: Source) -> Iterable[Batch]:
    """The input's records, under native keys. evaluate.py checks them."""
    source.format, _, read = next(row for row in _FORMATS if row[1](source))
    return read(source)
