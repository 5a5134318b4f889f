"""JSON and JSONL in any layout: where in the file the records are."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, NoReturn

from ..core import JSON_ERRORS, Batch, Json, Record, json_trouble, plain_batch, scan_json, show
from .keys import PAIR_KEYS, RECORD_KEYS, candidates, fold, listing
from .names import is_familiar, kinds_of, names_query
from .records import holds_record, keyed_records, object_records
from .source import Input, head_of, pasted, split_part, whole_text

_SAMPLE = 30
_DEEPEST = 4  # levels of keys above the data
_GAP = re.compile(r"\s*([,:\]}]?)\s*")


def _members(source: Input, text: str, start: int) -> Iterator[tuple[int, Any, Any, int]]:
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
            found = show(text[gap.start(1) : gap.start(1) + 20]) if gap.start(1) < len(text) else "the end of the file"
            fix = "check the commas and brackets, and that the file is complete"
            source.refuse(text.count("\n", 0, gap.start(1)) + 1, f"not valid JSON: did not expect {found}", fix)
        at = gap.end()
        return gap[1]

    mark = step(("", closer))
    while mark != closer:
        line, counted, key = line + text.count("\n", counted, at), at, None
        try:
            if closer == "}":
                key, at = scan_json(text, at)
                step((":",) if isinstance(key, str) else ())
            begin = at
            value, at = scan_json(text, at)
        except JSON_ERRORS as error:
            source.refuse(getattr(error, "lineno", line), *json_trouble(error))
        yield line, key, value, begin
        mark = step((",", closer))
    if at < len(text) and not text[:start].strip():
        step(())


def _is_json_lines(source: Input) -> bool:
    lines = [line.strip() for _, line in head_of(source)[:2]]
    return len(lines) == 2 and lines[0][0] == "{" and lines[0][-1] not in "[{,:" and lines[1][0] not in '",]}'


def _is_record(source: Input, value: Json) -> bool:
    """Whether an object names a query by a key of its own, rather than map many ids to their data."""
    keys = [key for key, inner in value.items() if not isinstance(inner, (dict, list))]
    natives = ("doc_id",) if source.kind == "docs" else ("query_id", "query")
    return any(candidates(source, keys, native, False) for native in natives)


def _holds_records(source: Input, value: object) -> bool:
    """Whether a value is a list like {"cases": [...]} has, rather than one query's results."""
    if not (isinstance(value, list) and value and isinstance(first := value[0], dict)):
        return False
    if source.kind in PAIR_KEYS:
        main = candidates(source, list(first), RECORD_KEYS[source.kind][1], False)
        listed = any(not isinstance(first[key], (int, float)) for key in main)
        return holds_record(source, first) or (_is_record(source, first) and listed)
    named = any(candidates(source, list(first), native, False) for native in RECORD_KEYS[source.kind][1:3])
    return (named and _is_record(source, first)) or (source.kind == "queries" and any(map(names_query, first)))


def _is_one_query(value: object) -> bool:
    """Whether a value could be one query's documents: a list, or an object of numbers."""
    return isinstance(value, list) or (isinstance(value, dict) and not _has_containers(value))


def _has_containers(value: Json) -> bool:
    return any(isinstance(inner, (dict, list)) for inner in islice(value.values(), _SAMPLE))


def _is_keyed(source: Input, value: object) -> bool:
    """Whether an object maps queries to their documents, or to records."""
    inner = list(islice(value.values(), _SAMPLE)) if isinstance(value, dict) else []
    if source.kind not in PAIR_KEYS:
        return bool(inner) and all(type(each) is str for each in inner)
    fits = all(each is None or holds_record(source, each) or _is_one_query(each) for each in inner)
    return any(inner) and fits and not any(_holds_records(source, each) for each in inner)


def _parts(source: Input, view: Json, above: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    """Where an object holds data: its lists of records, or else its maps from queries."""
    found = [(*above, key) for key, value in view.items() if _holds_records(source, value)]
    for key, value in () if found else view.items():
        if _is_keyed(source, value):
            found.append((*above, key))
        elif isinstance(value, dict) and len(above) < _DEEPEST:
            found += _parts(source, dict(islice(value.items(), _SAMPLE)), (*above, key))
    return found


def _likeliest(source: Input, view: Json, parts: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Of several parts, those that are plainly this kind of input."""

    def fits(part: tuple[str, ...]) -> bool:
        kinds, value = kinds_of(part[-1]), view
        for key in part:
            value = value[key]
        if source.kind == "run":
            return "wanted" not in kinds and (
                isinstance(value, list) or not source.labels.queries.keys().isdisjoint(value)
            )
        if source.kind == "labels":
            return "wanted" in kinds and isinstance(value, dict)
        return "query" in kinds if source.kind == "queries" else "document" in kinds or fold(part[-1]) == "corpus"

    return list(filter(fits, parts)) or parts


def _refuse_parts(source: Input, line: int, cause: str, above: str, parts: list[tuple[str, ...]]) -> NoReturn:
    names = [f"{split_part(source.path)[0]}#{above}{'.'.join(part)}" for part in parts[:8]]
    source.refuse(line, cause, f"name the part: {' or '.join(map(pasted, names))}" if names else "correct the part")


def _transposed(source: Input, view: Json) -> list[Json] | None:
    """The rows of a table that is stored by column, as pandas and Hugging Face's datasets do."""
    if view.keys() >= {"columns", "data"} and all(isinstance(row, list) for row in view["data"] or [None]):
        return [dict(zip(map(str, view["columns"]), row)) for row in view["data"]]
    columns = list(view.values())
    if len(columns) < 2 or not all(
        isinstance(column, (list, dict)) and len(column) == len(columns[0]) for column in columns
    ):
        return None
    numbered = all(type(c) is dict and c.keys() == columns[0].keys() for c in columns if type(columns[0]) is dict)
    listed = all(type(column) is type(columns[0]) for column in columns)
    asks = [
        key for key in view if candidates(source, [key], "query_id", True) or (names_query(key) and is_familiar(key))
    ]
    tells = [key for key in view if key not in asks and kinds_of(key) & {"wanted", "document", "returned", "text"}]
    tells += candidates(source, list(view), "doc_id", True) if source.kind in PAIR_KEYS else []
    if not (listed and numbered and len(asks) in (1, 2) and tells) or any(fold(key) == "queries" for key in asks):
        return None
    places = columns[0] if type(columns[0]) is dict else range(len(columns[0]))
    return [{key: column[place] for key, column in view.items()} for place in places]


def _with_questions(records: Iterator[Record], view: Json) -> Iterator[Record]:
    """Labels may stand beside a map from their ids to the questions."""
    maps = [value for key, value in view.items() if names_query(key) and isinstance(value, dict)]
    for line, record, rows in records:
        if maps and type(text := maps[0].get(record.get("query_id"))) is str:
            record.setdefault("query", text)
        yield line, record, rows


def _records_at(source: Input, text: str, start: int, above: str = "") -> Iterator[Record]:
    """The records of the JSON value at `start`, which stands under the keys `above`."""
    source.above = above
    if text[start] == "[":
        return object_records(source, ((line, value) for line, _, value, _ in _members(source, text, start)))
    line = text.count("\n", 0, start) + 1
    if text[start] != "{":
        source.refuse(line, "this part holds no records", "name a part that is a list or an object")
    wanted = source.part
    members = _members(source, text, start)
    for _, key, _, at in members if wanted else ():
        if wanted == key or wanted.startswith(key + "."):
            source.part = wanted[len(key) + 1 :]
            return _records_at(source, text, at, f"{above}{key}.")
    sample = list(islice(_members(source, text, start), _SAMPLE))
    view, main = {key: value for _, key, value, _ in sample}, RECORD_KEYS[source.kind][1]
    if not wanted and len(sample) < _SAMPLE and (rows := _transposed(source, view)):
        return object_records(source, ((line, row) for row in rows))
    lists: list[tuple[str, ...]] = [(key,) for key, value in view.items() if _holds_records(source, value)]
    lists = [] if type(view.get("query_id")) in (str, int) else lists
    single = _is_record(source, view) or holds_record(source, view)
    whole = single and (
        "query_id" in view or any(_is_one_query(view[key]) for key in candidates(source, list(view), main, False))
    )
    flat = all(map(_is_one_query, view.values())) or _is_keyed(source, view)
    if source.kind not in PAIR_KEYS:
        whole, flat = single, not any(names_query(key) or fold(key) == "corpus" for key in view)
    parts = lists or ([] if whole or flat else _parts(source, view))
    parts = parts if len(parts) == 1 else _likeliest(source, view, parts)
    if wanted and not lists and not single:
        _refuse_parts(source, line, f"the file has no part {show(above + wanted)}", above, parts)
    if len(parts) > 1:
        cause = f"the records could be under any of {listing(source, ['.'.join(part) for part in parts])}"
        _refuse_parts(source, line, cause, above, parts)
    if parts:
        template = "only the list under {example} was read" if lists else "only the part under {example} was read"
        source.tally(template, ".".join(parts[0]))
        for key in parts[0]:
            start = next(at for _, name, _, at in _members(source, text, start) if name == key)
        records = _records_at(source, text, start, f"{above}{'.'.join(parts[0])}.")
        return _with_questions(records, view) if source.kind == "labels" else records
    if single:
        every = list(_members(source, text, start))
        if len({key for _, key, _, _ in every}) < len(every):
            source.refuse(every[0][0], "a key is repeated in one JSON object", "keep one of them")
        return object_records(source, [(every[0][0], {key: value for _, key, value, _ in every})])
    if source.format == "JSON":
        source.format = "nested JSON"
    return keyed_records(source, _members(source, text, start))


def records_in(source: Input, text: str) -> Iterator[Record]:
    """The records of a text that is one JSON value."""
    source.part = split_part(source.path)[1]  # as it was, if this is a second start
    return _records_at(source, text, len(text) - len(text.lstrip()))


def batches(source: Input) -> list[Batch]:
    if _is_json_lines(source):
        source.format = "JSONL"
        return plain_batch(object_records(source, source.json_lines()))
    return plain_batch(records_in(source, whole_text(source)))
