"""Objects with the user's keys, from JSON, a table or Python, become native records."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from _columns import is_numeral
from _contract import Batch, Json, Record, Source, plain_batch
from _keys import DETAILS, PAIR_KEYS, RECORD_KEYS, candidates, match_keys
from _rows import number, pair_batches, ranked, read_grades, stretches_of

NULLS = ("", "NULL", "null", "\\N")  # as SQL clients write an absent value


def _pair_rows(
    source: Source, rows: Iterable[tuple[int, Json]], by: str, details: dict[str, Json]
) -> Iterator[tuple[str, int, str, Any, Any]]:
    """The rows that name a pair. What any row says of its query as a whole goes into `details`."""
    for line, row in rows:
        query = source.identifier(line, "query_id", row.get("query_id"))
        if not query:
            continue
        _note_details(source, line, row, details.setdefault(query, {"line": line}), query)
        doc, value = row.get("doc_id"), row.get(by)
        if value is None and by == "grade":
            template = "{n} {n:row has|rows have} no grade and {n:stays|stay} unjudged, such as line {example}"
            source.tally(template, line, "empty_grades")
        elif value is None and (doc is None or doc in NULLS):
            source.tally("{n} {n:row names|rows name} no document, for a query without results")
        elif doc := source.identifier(line, "doc_id", doc):
            yield query, line, doc, value, _witness(row) if by == "rank" else ""


def _witness(row: Json) -> float | None:
    """The score that stands beside a rank, higher being better, if there is one."""
    for key, sign in (("witness_score", 1), ("witness_distance", -1)):
        if is_numeral(cell := str(row.get(key))):
            return sign * float(cell.replace(",", "."))
    return None


def _note_details(source: Source, line: int, row: Json, known: Json, query: str) -> None:
    for key in DETAILS[source.kind]:
        value = row.get(key)
        if value is None or (key == "error" and not source.is_error(value)):
            continue
        if key == "latency_ms":
            value = number(source, line, key, value)
        if known.setdefault(key, value) != value:
            cause = f"the {key} of {source.show(query)} is {source.show(value)} here, {source.show(known[key])} above"
            source.problem(line, cause, "give one value for each query, on any or all of its rows")


def _row_records(source: Source, rows: Iterable[tuple[int, Json]], natives: Container[str]) -> Iterator[Record]:
    """Records from rows with native keys, one row for each query and document."""
    by = next((native for native in ("grade", "rank", "score", "distance") if native in natives), "file")
    if source.kind == "run" and source.options.order == "score":
        source.tally("ordered by {example}", by)
    details: dict[str, Json] = {}
    done: dict[str, int] = {}
    batches = pair_batches(source, stretches_of(_pair_rows(source, rows, by, details)), by)
    for line, record, pairs in chain.from_iterable(batch.records for batch in batches):
        query = record["query_id"]
        record.update(item for item in details[query].items() if item[0] != "line")
        done[query] = len(details[query])
        if query[0] == "'" or any(doc[0] == "'" for doc in record.get("relevance", ())):
            template = "ids start with an apostrophe in {n} {n:query|queries}; a label sheet needs label.py merge"
            source.tally(template, code="guarded_ids")
        yield line, record, pairs
    for query, known in details.items():
        if query not in done:
            empty: Json = {"relevance": {}} if by == "grade" else {"doc_ids": []}
            yield known.pop("line"), {"query_id": query, **empty, **known}, ([], [])
        elif done[query] < len(known):  # a later row without a document had more to say
            source.start_over()


def row_batches(source: Source, rows: Iterable[tuple[int, Json]], natives: Container[str]) -> list[Batch]:
    return plain_batch(_row_records(source, rows, natives))


def _native_list(source: Source, line: int, query: object, value: object) -> Record:
    """One query's labels or results, from a list of ids or from an object of numbers."""
    if source.kind == "labels":
        rows = None
        if isinstance(value, list):
            docs = list(filter(None, [source.identifier(line, "a document id", doc) for doc in value]))
            value, rows = dict.fromkeys(docs, 1), (docs, [line] * len(docs))
        elif isinstance(value, dict):
            value = read_grades(source, [line] * len(value), list(value), list(value.values()))
        return line, {"query_id": query, "relevance": value}, rows
    if isinstance(value, dict):
        value = ranked(source, (str(query), [line] * len(value), list(value), list(value.values()), []), "score")
    return line, {"query_id": query, "doc_ids": value}, None


def nested_records(source: Source, members: Iterable[tuple[int, Any, Any, int]]) -> Iterator[Record]:
    for line, key, value, _ in members:
        if source.kind not in PAIR_KEYS:
            name, text = ("doc_id", "text") if source.kind == "docs" else ("query_id", "query")
            yield line, {**(value if isinstance(value, dict) else {text: value}), name: key}, None
        elif isinstance(value, (dict, list)):
            yield _native_list(source, line, key, value)
        else:
            fix = 'write {"query": {"document": number}} or {"query": ["document"]}, or pass --field query_id=KEY'
            source.problem(line, f"the key {source.show(key)} holds {source.show(value)}, not documents", fix)


def object_records(source: Source, values: Iterable[tuple[int, Any]]) -> Iterator[Record]:
    """JSON objects that each stand for a query, or, if the first has one document, for a pair."""

    def only_objects() -> Iterator[tuple[int, Json]]:
        for line, value in values:
            if isinstance(value, dict):
                yield line, value
            else:
                source.problem(
                    line, f"the record is {source.show(value)}, not an object", "write one JSON object a record"
                )

    objects = only_objects()
    for line, first in objects:
        scalars = [key for key, value in first.items() if not isinstance(value, (dict, list))]
        pairs = source.kind in PAIR_KEYS and _is_pair(source, scalars, [key for key in first if key not in scalars])
        rows = _renamed(source, chain([(line, first)], objects), pairs)
        if pairs:
            yield from _row_records(source, rows, match_keys(source, line, list(first), pairs))
            return
        for line, row in rows:
            if source.kind in PAIR_KEYS:
                _, record, docs = _native_list(source, line, row["query_id"], row[RECORD_KEYS[source.kind][1]])
                yield line, {**row, **record}, docs
            else:
                yield line, row, None


def _is_pair(source: Source, scalars: Sequence[str], containers: Sequence[str]) -> bool:
    if candidates(source, containers, RECORD_KEYS[source.kind][1], False):
        return False
    return any(candidates(source, scalars, native, True) for native in PAIR_KEYS[source.kind][1:3])


def _renamed(source: Source, objects: Iterable[tuple[int, Json]], pairs: bool) -> Iterator[tuple[int, Json]]:
    """Each object under native keys, with its other keys as they were."""
    plans: dict[tuple[str, ...], dict[str, str]] = {}
    for line, value in objects:
        keys = tuple(value)
        if keys not in plans:
            plans[keys] = match_keys(source, line, keys, pairs)
        plan = plans[keys]
        others = {key: inner for key, inner in value.items() if key not in plan and key not in plan.values()}
        yield line, {**{native: value[key] for native, key in plan.items()}, **others}
