"""Which format an input has. Each format is a row of one table, and its reader is imported when it is needed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any, NoReturn

from ..core import JSON_ERRORS, Batch, Json, Record, plain_batch, scan_json
from . import comments
from .keys import RECORD_KEYS, fold
from .source import Input, head_of, hold, named_fields, note_weight, start_over, use_field

_NATIVE: dict[str, tuple[str, type, tuple[str, ...]]] = {  # for each kind: its main key, that key's type, the others
    "labels": ("relevance", dict, ("query", "category", "group")),
    "run": ("doc_ids", list, ("query", "category", "latency_ms", "filter", "error")),
    "queries": ("query", str, ("category", "group")),
}


def _is_native(source: Input) -> bool:
    text = comments.opening(source)[0]
    options = source.options
    if source.kind == "labels":
        other = bool(options.grades) or options.match == "passages" or "passages" in named_fields(source)
    else:
        other = source.kind == "run" and bool(source.labels.targets)
    if source.kind in _NATIVE and '"query_id"' in text and not (other or source.foreign or source.part):
        key, shape, _ = _NATIVE[source.kind]
        with contextlib.suppress(*JSON_ERRORS):
            first, end = scan_json(text)
            return end == len(text) and type(first) is dict and "query_id" in first and type(first.get(key)) is shape
    return False


def _read_as_foreign(source: Input) -> NoReturn:
    source.foreign = True
    start_over(source)


def _apply_fields(source: Input, record: Json, fields: Mapping[str, str]) -> None:
    """Fill in what --field names. A key that needs more than another name is left to the reader of any JSONL."""
    key, _, others = _NATIVE[source.kind]
    offered = _sibling(".paths", "with_paths")(source, record)
    values = {**{fold(name): value for name, value in offered.items()}, **offered}
    for native, theirs in fields.items():
        name = theirs if theirs in values else fold(theirs)
        if name in values:
            if native not in ("query_id", key, *others):
                _read_as_foreign(source)
            record[native] = values[name]
            use_field(source, native, theirs)


def _native_records(source: Input) -> Iterator[Record]:
    """A file is native only if all its records are, so that the order of its lines changes nothing."""
    key, shape, _ = _NATIVE[source.kind]
    fields = {native: theirs for native, theirs in named_fields(source).items() if native in RECORD_KEYS[source.kind]}
    for line, record in comments.json_lines(source):
        if type(record) is dict:
            note_weight(source, record)
            if fields:
                _apply_fields(source, record, fields)
            if type(record.get(key)) is not shape and type(record.get(key)) in (dict, list):
                _read_as_foreign(source)
        yield line, record, None


def _sibling(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(module, __package__), function)(*arguments)


# Name, detect, read. The first that detects an input reads it, and may give the format a more exact name.
_FORMATS: list[tuple[str, Callable[[Input], object], Callable[[Input], Iterable[Batch]]]] = [
    ("Python data", lambda source: not source.is_file, _sibling(".memory", "batches")),
    ("native JSONL", _is_native, lambda source: plain_batch(_native_records(source))),
    ("YAML", _sibling(".yaml_text", "is_yaml"), _sibling(".yaml_text", "batches")),
    ("JSON", _sibling(".json_text", "is_json"), _sibling(".json_text", "batches")),
    ("Markdown table", _sibling(".markdown", "find_table"), _sibling(".markdown", "batches")),
    ("CSV", _sibling(".tables", "find_header"), _sibling(".tables", "batches")),
    ("a list of questions", _sibling(".columns", "is_log"), _sibling(".tables", "log_batches")),
    ("TSV", lambda source: source.kind in ("queries", "docs"), _sibling(".columns", "text_batches")),
    ("TREC run", lambda source: True, _sibling(".columns", "batches")),
]


def line_key(source: Input) -> Callable[[bytes], object] | None:
    """If a run can be read from any query on, what is the same on all the lines of one query."""
    number, line = head_of(source)[0]
    whole = source.whole or source.part or source.labels.targets
    if whole or number > 1 or '"texts"' in line or source.options.field or source.options.ignore_identical_ids:
        return None
    name = next(name for name, detect, _ in _FORMATS if detect(source))
    if name == "TREC run" and _sibling(".columns", "starts_with_data")(source):
        return lambda line: line.split(None, 1)[:1]
    return bytes if name == "native JSONL" else None


def batches(source: Input) -> Iterable[Batch]:
    """The input's records, under native keys. evaluate.py checks them."""
    if source.kind == "queries":
        hold(source)
    source.format, _, read = next(row for row in _FORMATS if row[1](source))
    if source.part and source.format not in ("JSON", "YAML", "CSV", "Markdown table"):
        source.refuse(0, "only JSON, YAML and tables have parts", "leave out what follows the #")
    return read(source)
