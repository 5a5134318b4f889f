"""Which format an input has. Each format is a row of one table, and its reader is imported when it is needed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

from ..core import JSON_ERRORS, Batch, Record, plain_batch, scan_json
from .source import Input, head_of, hold, named_fields, note_weight, pasted, start_over, use_field

_NATIVE: dict[str, tuple[str, type, tuple[str, ...]]] = {  # for each kind: its main key, that key's type, the others
    "labels": ("relevance", dict, ("query", "category", "group")),
    "run": ("doc_ids", list, ("query", "category", "latency_ms", "filter", "error")),
    "queries": ("query", str, ("category", "group")),
}


def _is_native(source: Input) -> bool:
    text = head_of(source)[0][1].strip()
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


def _native_records(source: Input) -> Iterator[Record]:
    """A file is native only if all its records are, so that the order of its lines changes nothing."""
    key, shape, others = _NATIVE[source.kind]
    fields = [pair for pair in named_fields(source).items() if pair[0] in ("query_id", key, *others)]
    for line, record in source.json_lines():
        if type(record) is dict:
            note_weight(source, record)
            if fields:
                found = {native: theirs for native, theirs in fields if theirs in record}
                record.update({native: record[theirs] for native, theirs in found.items()})
                for pair in found.items():
                    use_field(source, *pair)
            if type(record.get(key)) is not shape and type(record.get(key)) in (dict, list):
                source.foreign = True
                start_over(source)
        yield line, record, None


def _is_json(source: Input) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*($|[\[\]{"]))', head_of(source)[0][1]))


def _is_wrapped_json(source: Input) -> bool:
    lines = [line.strip() for _, line in head_of(source)]
    below = next((line for line in lines if not line.startswith(("```", "//", "/*", "#"))), "")
    return bool(re.match(r'[\[{]\s*($|[{"])', below))


def _refuse_wrapped_json(source: Input) -> Iterable[Batch]:
    cause = "a comment or a Markdown fence stands above the JSON"
    source.refuse(head_of(source)[0][0], cause, "remove it, and any such line below")


def _is_yaml(source: Input) -> bool:
    lines = [line for _, line in head_of(source) if not re.match(r"\s*(#|---)", line)]
    keyed = sum(bool(re.match(r"\s*(- +)?[\w-]+:( |$)", line)) for line in lines)
    nested = sum(bool(re.match(r"\s+\S|- ", line)) for line in lines)
    return keyed > 1 and 3 * keyed >= len(lines) and 2 * nested >= len(lines) and "\t" not in "".join(lines)


def _refuse_yaml(source: Input) -> Iterable[Batch]:
    script = (
        'import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1], encoding="utf-8")), default=str))'
    )
    fix = f"convert it to JSON, as with PyYAML: python3 -c {pasted(script)} {pasted(source.path)} > converted.json"
    source.refuse(head_of(source)[0][0], "this is YAML, which Python's standard library cannot read", fix)


def _sibling(module: str, function: str) -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(module, __package__), function)(*arguments)


# Name, detect, read. The first that detects an input reads it, and may give the format a more exact name.
_FORMATS: list[tuple[str, Callable[[Input], object], Callable[[Input], Iterable[Batch]]]] = [
    ("Python data", lambda source: not source.is_file, _sibling(".memory", "batches")),
    ("native JSONL", _is_native, lambda source: plain_batch(_native_records(source))),
    ("JSON", _is_json, _sibling(".objects", "batches")),
    ("JSON", _is_wrapped_json, _refuse_wrapped_json),
    ("YAML", _is_yaml, _refuse_yaml),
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
    if source.part and source.format not in ("JSON", "CSV"):
        source.refuse(0, "only JSON and tables have parts", "leave out what follows the #")
    return read(source)
