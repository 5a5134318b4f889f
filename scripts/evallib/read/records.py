"""Objects with the user's keys, from JSON, a table or Python, become native records."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice, product
from typing import Any

from ..core import Json, Record, is_error, show
from . import tags, weights
from .cells import is_coded, parsed
from .key_rule import kinds_of, names_query, plan
from .keys import DETAILS, PAIR_KEYS, candidates, fold, match_keys, names_of
from .lists import expected, passages, results
from .rows import number, pair_batches, stretches_of, witness
from .source import Input, given_fields, hold, named_fields, pasted, split_part, start_over

Numbered = Iterable[tuple[int, Any]]
RUN_COLUMNS = ("run", "runid", "runname", "system")
NULLS = ("", "NULL", "null", "\\N")  # as SQL clients write an absent value


def _pair_rows(
    source: Input, rows: Iterable[tuple[int, Json]], by: str, details: dict[str, Json]
) -> Iterator[tuple[str, int, str, Any, Any]]:
    """The rows that name a pair. What any row says of its query as a whole goes into `details`."""
    for line, row in rows:
        if row.get("query_id") is None and source.format in ("CSV", "TSV"):
            source.problem(line, "the query_id is missing or empty", "fill it in on every row, and merge no cells")
            continue
        query = source.identifier(line, "query_id", row.get("query_id"))
        if not query:
            continue
        _note_details(source, line, row, details.setdefault(query, {"line": line}), query)
        tags.note(source, query, row)
        doc, value = row.get("doc_id"), row.get(by)
        if value is None and by == "grade":
            template = "{n} {n:row has|rows have} no grade and {n:stays|stay} unjudged, such as line {example}"
            source.tally(template, line, "empty_grades")
        elif value is None and (doc is None or doc in NULLS):
            source.tally("{n} {n:row names|rows name} no document, for a query without results")
        elif doc := source.identifier(line, "doc_id", doc):
            yield query, line, doc, value, witness(row) if by == "rank" else ""


def _note_details(source: Input, line: int, row: Json, known: Json, query: str) -> None:
    weight = source.options.weight if source.kind == "labels" else None
    for key in (*DETAILS[source.kind], weight) if weight else DETAILS[source.kind]:
        value = row.get(key)
        if value is None or (key == "error" and not is_error(value)):
            continue
        if key == "latency_ms":
            value = number(source, line, key, value)
        if known.setdefault(key, value) != value:
            cause = f"the {key} of {show(query)} is {show(value)} here, {show(known[key])} above"
            source.problem(line, cause, "give one value for each query, on any or all of its rows")


def row_records(source: Input, rows: Iterable[tuple[int, Json]], natives: Container[str]) -> Iterator[Record]:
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
            start_over(source)


def sample_size(source: Input) -> int:
    """How many records the keys are found from. A run's may be long."""
    return 1000 if source.kind == "labels" else 20


def one_run(source: Input, rows: Numbered, keys: Iterable[str]) -> Iterator[tuple[int, Json]]:
    """Rows of pairs may hold several runs, named in a column. FILE#NAME chooses one."""
    column = next((key for key in keys if fold(key) in RUN_COLUMNS), None) if source.kind == "run" else None
    part, names, owners = source.part, dict[str, None](), dict[str, str]()
    if part and not column:
        source.refuse(0, f"the file has no part {show(part)}", "leave out what follows the #")
    mixed = 0
    for line, row in rows:
        if column:
            name, query = str(row.get(column)), str(row.get("query_id"))
            names[name] = None
            mixed = mixed or (line if not part and owners.setdefault(query, name) != name else 0)
            if mixed or (part and name != part):
                continue
        yield line, row
    if mixed or (part and part not in names):
        parts = ", ".join(pasted(f"{split_part(source.path)[0]}#{name}") for name in list(names)[:8])
        source.refuse(mixed, f"the column {show(column)} names several runs", f"choose one of {parts}")


def _dig(value: Any, path: str) -> Any:
    """What an object holds under a.b, where a key may have a dot itself."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if path == key or (path.startswith(key + ".") and (inner := _dig(inner, path[len(key) + 1 :])) is not None):
            return inner
    return None


def _joined_ids(template: str, record: Json) -> list[str] | None:
    """The ids that {page}/{section} stands for; None if the record lacks those keys."""
    pieces = re.split(r"\{(.+?)\}", template)
    if not all(key in record for key in pieces[1::2]):
        return None
    values = [parsed(record[piece]) if place % 2 else piece for place, piece in enumerate(pieces)]
    choices = [value if isinstance(value, list) else [] if value is None else [value] for value in values]
    return ["".join(map(str, choice)) for choice in islice(product(*choices), 10_000)]


def _gathered(keys: list[str], record: Json) -> list[Any] | None:
    """The documents under all of a+b+c; None if the record has none of those keys."""
    values = [parsed(record[key]) for key in keys if key in record]
    found = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each for each in found if each is not None] if values else None


def with_paths(source: Input, record: Json) -> Json:
    """The record, with a key for what --field or FILE#PART puts together or digs out."""
    more = {}
    for path in filter(None, [source.part, *given_fields(source).values()]):
        if path not in record:
            joined = _joined_ids(path, record) if "{" in path else _gathered(path.split("+"), record)
            more[path] = _dig(record, path) if joined is None else joined
    return {**record, **{path: value for path, value in more.items() if value is not None}} if more else record


def _with_question(record: Json) -> Json:
    """The same with a question that stands one level down, as in {"inputs": {"question": ...}}."""
    inner = (item for value in record.values() if type(value) is dict for item in islice(value.items(), 10))
    found = {key: text for key, text in inner if type(text) is str and fold(key) in names_of("query", True)[0]}
    return {**found, **record} if len(found) == 1 else record


def _objects(source: Input, values: Numbered) -> Iterator[tuple[int, Json]]:
    paths = source.part or given_fields(source)
    nested = None  # whether questions stand one level down, as the first record shows
    for line, value in values:
        if type(value) is str and (source.kind == "queries" or source.facts.questions_will_do):
            value = {"query": value}
        if not isinstance(value, dict):
            fix = 'write one JSON object a record; from pandas, use to_json(orient="records")'
            source.problem(line, f"the record is {show(value)}, not an object", fix)
            continue
        if nested is None:
            own = [key for key in value if type(value[key]) is str and names_query(key)]
            nested = source.kind != "docs" and not own and _with_question(value) is not value
        value = _with_question(value) if nested else value
        yield line, with_paths(source, value) if paths else value


def object_records(source: Input, values: Numbered) -> Iterator[Record]:
    """Objects that each stand for a query, or each for a pair."""
    objects = _objects(source, values)
    sample = list(islice(objects, sample_size(source)))
    if not sample:
        return
    line, first = sample[0]
    pairs = plan(source, line, [record for _, record in sample])
    rows = _renamed(source, chain(sample, objects), pairs)
    if source.chunk_rows:
        yield from _chunk_records(source, chain(sample, objects), source.chunk_rows)
    elif pairs:
        yield from row_records(source, one_run(source, rows, first), match_keys(source, line, list(first), pairs))
    elif source.kind == "labels":
        yield from _label_records(source, weights.one_for_each(source, rows, source.log))
    elif source.kind == "run":
        yield from ((line, _run_record(source, line, row), None) for line, row in rows)
    else:
        yield from ((line, row, None) for line, row in rows)


def _chunk_records(source: Input, objects: Numbered, text: str) -> Iterator[Record]:
    """A row for each chunk, with its text under that key. Chunks need no id, so their places serve to order them."""
    chunks: list[Json] = []

    def rows() -> Iterator[tuple[int, Json]]:
        for line, row in objects:
            chunks.append({"texts": row.get(text), "sources": row.get("source"), "doc_ids": row.get("doc_id")})
            yield line, {**row, "doc_id": f"{10**12 - len(chunks)}"}  # a tie keeps the file's order

    hold(source)
    source.found["doc_id"] = "doc_id"
    first = {**source.sample[0], "doc_id": ""}
    natives = match_keys(source, 1, list(first), True)
    for line, record, _ in row_records(source, one_run(source, _renamed(source, rows(), True), first), natives):
        ordered = [chunks[10**12 - int(doc) - 1] for doc in record.pop("doc_ids")]
        lists = {key: [chunk[key] for chunk in ordered] for key in ("texts", "sources", "doc_ids")}
        yield line, {**record, **{key: items for key, items in lists.items() if key == "texts" or any(items)}}, None


def _renamed(source: Input, objects: Numbered, pairs: bool) -> Iterator[tuple[int, Json]]:
    """Each object under native keys, with its other keys as they were."""
    plans: dict[tuple[str, ...], dict[str, str]] = {}
    for line, value in objects:
        keys = tuple(value)
        if keys not in plans:
            plans[keys] = match_keys(source, line, keys, pairs)
            if source.kind == "labels" and not pairs:
                _check_unanswerable(source, line, value, plans[keys])
        matched = plans[keys]
        others = {key: inner for key, inner in value.items() if key not in matched and key not in matched.values()}
        yield line, {**{native: value[key] for native, key in matched.items()}, **others}


def _check_unanswerable(source: Input, line: int, record: Json, matched: Json) -> None:
    """A record without the labels' key has no answer, unless it keeps its labels under another."""
    main = "passages" if source.quoted else "relevance"
    if main in matched or source.log or "targets" in source.found:
        return
    usual = {key for other in source.sample if candidates(source, list(other), main, False) for key in other}
    for key in sorted(record.keys() - usual):
        kinds, value = kinds_of(key), parsed(record[key])
        says_labels = kinds & {"wanted", "document", "quote"} and not kinds & {"other", "answer"}
        if says_labels and value and (isinstance(value, list) or (type(value) is str and is_coded(value))):
            cause = f"this record has {show(key)} where the others have their {main}"
            source.problem(line, cause, "give all records the same key, or give this one an empty list too")


def _run_record(source: Input, line: int, row: Json) -> Json:
    if source.format in ("CSV", "TSV") and (cell := row.get("latency_ms")) is not None:
        row["latency_ms"] = None if parsed(cell) is None else number(source, line, "latency_ms", cell.replace(",", "."))
    if not row.keys() & {"doc_ids", "texts", "sources"} and is_error(row.get("error")):
        return {**row, "doc_ids": []}
    record = {**row, **results(source, line, row)}
    if "doc_ids" not in record and not source.labels.targets:
        if not source.reader.problems:  # labels that were refused may be passages
            fix = "add doc_ids, or pass --match passages if the labels quote text too"
            source.refuse(line, "the results have only texts, and the labels name documents by id", fix)
        record["doc_ids"] = []
    return record


def _label_records(source: Input, rows: Numbered) -> Iterator[Record]:
    """A record for each query. Rows that each name one document or passage add up, and an exact copy is dropped."""
    main = "passages" if source.quoted else "relevance"
    key, records = named_fields(source).get(main, main), dict[object, tuple[int, Json, bool]]()
    native = any("query_id" in row and type(row.get("relevance")) is dict for row in source.sample)
    for line, row in rows:
        if "targets" in source.found:
            records[line, len(records)] = line, row, False
            continue
        value = None if source.log else row.get(main)
        if value is None and native and key == main == "relevance":
            yield line, row, None  # to be refused, as in a file that is wholly native
            continue
        read = passages if main == "passages" else expected
        grades, single = read(source, line, row, value, key), not isinstance(parsed(value), (list, dict))
        query_id = row.get("query_id")
        name = str(query_id) if type(query_id) in (str, int) else line
        if name not in records:
            records[name] = line, {**row, "relevance": grades}, single
        elif (
            single
            and records[name][2]
            and (query_id == row.get("query") or row.get("query") == records[name][1].get("query"))
        ):
            records[name][1]["relevance"].update(grades)
        elif query_id == row.get("query") and grades == records[name][1]["relevance"]:
            source.tally("skipped {n} repeated {n:question|questions} with the same labels")
        else:
            records[line, len(records)] = line, {**row, "relevance": grades}, single
    yield from ((line, record, None) for line, record, _ in records.values())


def holds_record(source: Input, value: object) -> bool:
    """Whether an object has keys of its own for a query or its documents, rather than documents for keys."""
    if not isinstance(value, dict) or source.kind not in PAIR_KEYS:
        return False
    keys = list(islice(value, 50))
    texts = [key for key in keys if type(value[key]) is str and fold(key) != "text" and len(value) > 1]
    lists = [
        key for key in keys if isinstance(value[key], list) and "unknown" not in kinds_of(key) and not key.isdigit()
    ]
    pair = all(candidates(source, keys, native, True) for native in ("query_id", "doc_id"))
    said = any(kinds_of(key) & {"wanted", "document", "returned"} for key in lists)
    return pair or said or bool(candidates(source, texts, "query", False)) or any(map(names_query, texts))


def keyed_records(source: Input, members: Iterable[tuple[int, Any, Any, int]]) -> Iterator[Record]:
    """An object whose keys are the queries, or for --docs the documents."""
    members = iter(members)
    first = list(islice(members, 1))
    if first and holds_record(source, first[0][2]):
        named = candidates(source, list(first[0][2]), "query_id", False)
        records = (
            (line, {"query_id": key, **v} if type(v) is dict and not named else v)
            for line, key, v, _ in chain(first, members)
        )
        yield from object_records(source, records)
        return
    for line, key, value, _ in chain(first, members):
        if source.kind not in PAIR_KEYS:
            name, text = ("doc_id", "text") if source.kind == "docs" else ("query_id", "query")
            yield line, {**(value if isinstance(value, dict) else {text: value}), name: key}, None
        elif source.kind == "run" and isinstance(value, (dict, list)):
            yield line, {"query_id": key, **results(source, line, {"query_id": key, "doc_ids": value})}, None
        elif source.kind == "labels" and source.options.match == "passages":
            source.quoted = True
            yield (
                line,
                {"query_id": key, "relevance": passages(source, line, {"query_id": key}, value, "")},
                None,
            )
        elif source.kind == "labels" and (
            value is None or isinstance(value, (dict, list)) or (type(value) is str and is_coded(value))
        ):
            yield (
                line,
                {"query_id": key, "relevance": expected(source, line, {"query_id": key}, value, "")},
                None,
            )
        else:
            fix = 'write {"query": {"document": number}} or {"query": ["document"]}'
            source.problem(line, f"the key {show(key)} holds {show(value)}, not documents", fix)
