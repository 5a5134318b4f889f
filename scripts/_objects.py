"""JSON and JSONL in any layout: where in the file the records are."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

from _contract import Batch, Json, Record, Source, plain_batch
from _fields import head_of
from _keys import RECORD_KEYS, candidates, listing
from _records import nested_records, object_records

_GAP = re.compile(r"\s*([,:\]}]?)\s*")


def _members(source: Source, text: str, start: int) -> Iterator[tuple[int, Any, Any, int]]:
    """The line, key, value and position of each member of the object or array at `start`.

    Parsing member by member gives each its line, and never holds a whole large run as objects.
    """
    closer = "}" if text[start] == "{" else "]"
    line, counted, at = 1, 0, start + 1

    def step(allowed: Container[str]) -> str:
        nonlocal at
        gap = _GAP.match(text, at)
        assert gap  # the pattern matches the empty string
        if gap[1] not in allowed:
            found = (
                source.show(text[gap.start(1) : gap.start(1) + 20])
                if gap.start(1) < len(text)
                else "the end of the file"
            )
            fix = "check the commas and brackets, and that the file is complete"
            source.refuse(text.count("\n", 0, gap.start(1)) + 1, f"not valid JSON: did not expect {found}", fix)
        at = gap.end()
        return gap[1]

    mark = step(("", closer))
    while mark != closer:
        line, counted, key = line + text.count("\n", counted, at), at, None
        try:
            if closer == "}":
                key, at = source.scan(text, at)
                step((":",) if isinstance(key, str) else ())
            begin = at
            value, at = source.scan(text, at)
        except source.json_errors as error:
            source.refuse_json(getattr(error, "lineno", line), error)
        yield line, key, value, begin
        mark = step((",", closer))
    if at < len(text) and not text[:start].strip():
        step(())


def _is_json_lines(source: Source) -> bool:
    lines = [line.strip() for _, line in head_of(source)[:2]]
    return len(lines) == 2 and lines[0][0] == "{" and lines[0][-1] not in "[{,:" and lines[1][0] not in '",]}'


def _json_records(source: Source) -> Iterator[Record]:
    if _is_json_lines(source):
        source.format = "JSONL"
        return object_records(source, source.json_lines())
    source.format = "JSON"
    text = source.text()
    start = len(text) - len(text.lstrip())
    if text[start] == "{":
        sample = list(islice(_members(source, text, start), 30))
        lists = [member for member in sample if _holds_records(source, member[2])]
        if len(lists) > 1:
            cause = f"the records could be under any of {listing(source, [key for _, key, _, _ in lists])}"
            source.refuse(lists[1][0], cause, "keep one list, or write the file as that list alone")
        if lists:
            source.tally("only the list under {example} was read", lists[0][1])
            start = lists[0][3]
        elif _is_record(source, {key: value for _, key, value, _ in sample}):
            members = list(_members(source, text, start))
            if len({key for _, key, _, _ in members}) < len(members):
                source.refuse(members[0][0], "a key is repeated in one JSON object", "keep one of them")
            return object_records(source, [(members[0][0], {key: value for _, key, value, _ in members})])
        else:
            source.format = "nested JSON"
            return nested_records(source, _members(source, text, start))
    return object_records(source, ((line, value) for line, _, value, _ in _members(source, text, start)))


def _is_record(source: Source, value: Json) -> bool:
    """Whether an object names a query by a key of its own, rather than map many ids to their data."""
    keys = [key for key, inner in value.items() if not isinstance(inner, (dict, list))]
    natives = ("doc_id",) if source.kind == "docs" else ("query_id", "query")
    return any(candidates(source, keys, native, False) for native in natives)


def _holds_records(source: Source, value: object) -> bool:
    """Whether a value is a list like {"cases": [...]} has, rather than one query's results."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict) and _is_record(source, value[0])):
        return False
    return any(candidates(source, list(value[0]), native, False) for native in RECORD_KEYS[source.kind][1:3])


def batches(source: Source) -> list[Batch]:
    return plain_batch(_json_records(source))
