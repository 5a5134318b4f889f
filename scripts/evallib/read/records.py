"""Objects with the user's keys, from JSON, a table or Python, become native records."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ..core import Json, Record, is_error, show
from . import tags, texts, weights
from .cells import is_coded, parsed
from .key_rule import plan
from .keys import DETAILS, PAIR_KEYS, candidates, fold, match_keys, names_of
from .lists import Label, forbidden_of, labels_of, native_labels, note_placeholders
from .mixed import one_run
from .names import kinds_of, names_query
from .paths import with_paths
from .results import lists_of, results
from .rows import number, pair_batches, read_grades, stretches_of, witness
from .samples import id_keys
from .source import Echo, Input, Layout, given_fields, hold, is_same_input, start_over

Numbered = Iterable[tuple[int, Any]]
_KEYED_SAMPLE = 30
_PLACE = "doc_id"  # of a row that is a chunk, whose own id is put aside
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


def _with_question(record: Json) -> Json:
    """The same with a question that stands one level down, as in {"inputs": {"question": ...}}."""
    inner = (item for value in record.values() if type(value) is dict for item in islice(value.items(), 10))
    found = {key: text for key, text in inner if type(text) is str and fold(key) in names_of("query", True)[0]}
    return {**found, **record} if len(found) == 1 else record


def _with_expected(source: Input, record: Json) -> Json:
    """The same with what {"expected": {"files": [...], "answer": ...}} wraps, under keys such as expected.files."""
    for key, value in record.items():
        if type(value) is dict and "wanted" in kinds_of(key) and key not in given_fields(source).values():
            known = [name for name in islice(value, 20) if kinds_of(name) - {"any"} and "unknown" not in kinds_of(name)]
            if not id_keys(value) and any(isinstance(value[name], list) and name.isidentifier() for name in known):
                others = {name: inner for name, inner in record.items() if name != key}
                return {**others, **{f"{key}.{name}": inner for name, inner in value.items()}}
    return record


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
        value = with_paths(source, value) if paths else value
        yield line, _with_expected(source, value) if source.kind == "labels" else value


def object_records(source: Input, values: Numbered) -> Iterator[Record]:
    """Objects that each stand for a query, or each for a pair."""
    objects = _objects(source, values)
    sample = list(islice(objects, sample_size(source)))
    if not sample:
        return
    line, first = sample[0]
    pairs = plan(source, line, [record for _, record in sample])
    if source.kind == "labels" and not pairs and (rest := list(objects)):  # all are kept anyway, so all are heard
        sample += rest
        pairs = plan(source, line, [record for _, record in sample])
    objects = chain(sample, objects)
    if source.chunk_rows:
        yield from _chunk_records(source, objects)
    elif pairs:
        rows = one_run(source, _renamed(source, objects, pairs), first)
        yield from row_records(source, rows, match_keys(source, line, list(first), pairs))
    elif source.kind == "labels":
        yield from _label_records(source, list(objects))
    elif source.kind == "run":
        yield from ((line, _run_record(source, line, row), None) for line, row in _renamed(source, objects, pairs))
    else:
        yield from ((line, row, None) for line, row in _renamed(source, objects, pairs))


def _chunk_records(source: Input, objects: Numbered) -> Iterator[Record]:
    """A row for each chunk. Chunks need no id, so their places serve to order them."""
    chunks: list[Json] = []
    keys = list(source.sample[0])
    of_queries = [key for native in ("query_id", *DETAILS["run"]) for key in candidates(source, keys, native, False)]
    doc = next(iter(candidates(source, keys, "doc_id", True)), None)
    text = source.found.get("text")

    def rows() -> Iterator[tuple[int, Json]]:
        for line, row in objects:
            chunk = {key: value for key, value in row.items() if key not in (*of_queries, doc, text)}
            chunks.append({**({"text": row.get(text) or ""} if text else {}), **chunk})
            if doc:
                chunks[-1]["doc_id"] = row.get(doc)
            yield line, {**row, _PLACE: f"{10**12 - len(chunks)}"}  # a tie keeps the file's order

    hold(source)
    source.found["doc_id"] = _PLACE
    others = [key for key in keys if key not in (doc, _PLACE)]
    natives = match_keys(source, 1, [*others, _PLACE], True)
    for line, record, _ in row_records(source, one_run(source, _renamed(source, rows(), True), others), natives):
        ordered = [chunks[10**12 - int(place) - 1] for place in record.pop("doc_ids")]
        yield line, {**record, **(lists_of(source, line, ordered, False) if ordered else {"doc_ids": []})}, None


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
    main, layout = "passages" if source.quoted else "relevance", source.layout
    if main in matched or source.log or "targets" in source.found:
        return
    usual = {key for other in source.sample if layout.main in other for key in other}
    for key in sorted(record.keys() - usual - {*layout.same, *layout.groups, *layout.alternates}):
        kinds, value = kinds_of(key), parsed(record[key])
        says_labels = kinds & {"wanted", "document", "quote"} and not kinds & {"other", "answer", "against"}
        if says_labels and value and (isinstance(value, list) or (type(value) is str and is_coded(value))):
            cause = f"this record has {show(key)} where the others have their {main}"
            fix = "give all records the same key, or give this one an empty list too"
            if not source.ignores(key):
                source.problem(line, cause, fix)


def _run_record(source: Input, line: int, row: Json) -> Json:
    if source.format in ("CSV", "TSV") and (cell := row.get("latency_ms")) is not None:
        row["latency_ms"] = None if parsed(cell) is None else number(source, line, "latency_ms", cell.replace(",", "."))
    if not row.keys() & {"doc_ids", "texts", "sources", "pages"} and is_error(row.get("error")):
        return {**row, "doc_ids": []}
    record = {**row, **results(source, line, row)}
    if "doc_ids" not in record and not source.labels.targets:
        if not source.labels.labelled and type(record.get("texts")) is list:  # runs are compared by their texts
            return {**record, "doc_ids": [texts.name_of(str(text)) for text in record["texts"]]}
        if not source.reader.problems:  # labels that were refused may be passages
            fix = "add doc_ids, or pass --match passages if the labels quote text too"
            source.refuse(line, "the results have only texts, and the labels name documents by id", fix)
        record["doc_ids"] = []
    return record


class _Gathered:
    """The labels of one query, from one record or from several rows."""

    def __init__(self, line: int, row: Json, is_row: bool) -> None:
        self.line = line
        self.row = row
        self.is_row = is_row  # it names one document or passage, so more rows may follow
        self.labels: list[Label] = []
        self.forbidden: list[Json] = []

    def record(self, source: Input) -> Record:
        """The row's other keys stay, for --by and for label.py to write back."""
        spent = {"targets", "forbidden", *source.layout.beside()} - set(source.options.by)
        row = {key: value for key, value in self.row.items() if key not in spent}
        row.update(native_labels(source, self.line, row.get("query_id"), self.labels))
        return self.line, {**row, "forbidden": self.forbidden} if self.forbidden else row, None


def _label_records(source: Input, objects: list[tuple[int, Json]]) -> Iterator[Record]:
    """A record for each query. Rows that each name one document or passage add up, and an exact copy is dropped."""
    main = source.layout.main
    rows = weights.one_for_each(source, _renamed(source, objects, False), source.log)
    queries: dict[object, _Gathered] = {}
    is_native = any("query_id" in row and type(row.get("relevance")) is dict for row in source.sample)
    for (line, value), (_, row) in zip(objects, rows):
        if "targets" in source.found:
            forbidden = [value[key] for key in source.layout.forbidden if key in value]
            yield line, {**row, "forbidden": forbidden[0]} if forbidden else row, None
            continue
        if is_native and main == "relevance" and value.get(main) is None:
            yield line, row, None  # to be refused, as in a file that is wholly native
            continue
        labels = labels_of(source, line, value) if main else []
        query_id = row.get("query_id")
        is_row = not isinstance(parsed(value.get(main)), (list, dict))
        new = _Gathered(line, row, is_row)
        query = queries.setdefault(str(query_id) if type(query_id) in (str, int) else (line, len(queries)), new)
        if query is not new:
            is_same = query_id == row.get("query") or row.get("query") in (None, query.row.get("query"))
            if is_row and query.is_row and is_same:
                _note_details(source, line, row if not source.log else {}, _filled(query.row), str(query_id))
            elif query_id == row.get("query") and labels == query.labels:
                source.tally("skipped {n} repeated {n:question|questions} with the same labels")
                continue
            else:
                query = queries[line, len(queries)] = new  # the core refuses the repeat
        query.labels += labels
        query.forbidden += forbidden_of(source, line, value)
    records = [query.record(source) for query in queries.values()]
    lists = [list(record["relevance"]) for _, record, _ in records]
    if not is_native:
        note_placeholders(source, [docs[0] for docs in lists if len(docs) == 1], list(chain.from_iterable(lists)))
    yield from records


def _filled(row: Json) -> Json:
    """The same row without its empty cells, which a later row may fill."""
    for key in [key for key, value in row.items() if value is None]:
        del row[key]
    return row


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
    first = list(islice(members, _KEYED_SAMPLE))
    members = chain(first, members)
    if first and holds_record(source, first[0][2]):
        is_named = candidates(source, list(first[0][2]), "query_id", False)
        records = (
            (line, {"query_id": key, **value} if type(value) is dict and not is_named else value)
            for line, key, value, _ in members
        )
        yield from object_records(source, records)
    elif source.kind == "labels":
        yield from _keyed_labels(source, members, {key: value for _, key, value, _ in first})
    elif source.kind == "run":
        _check_echo(source, {key: value for _, key, value, _ in first})
        for line, key, value, _ in members:
            if isinstance(value, (dict, list)):
                yield line, {"query_id": key, **results(source, line, {"query_id": key, "doc_ids": value})}, None
            else:
                _not_documents(source, line, key, value)
    else:
        name, text = ("doc_id", "text") if source.kind == "docs" else ("query_id", "query")
        for line, key, value, _ in members:
            yield line, {**(value if isinstance(value, dict) else {text: value}), name: key}, None


def _keyed_labels(source: Input, members: Iterable[tuple[int, Any, Any, int]], sample: Json) -> Iterator[Record]:
    source.quoted = source.options.match == "passages"
    main = "passages" if source.quoted else "relevance"
    if any(isinstance(item, dict) for value in sample.values() if isinstance(value, list) for item in value):
        yield from object_records(source, ((line, {"query_id": key, main: value}) for line, key, value, _ in members))
    else:
        source.layout = Layout(main)
        for line, key, value, _ in members:
            if type(value) is dict and not source.quoted:
                yield line, {"query_id": key, main: read_grades(source, list(value), list(value.values()))}, None
            elif source.quoted or value is None or isinstance(value, list) or (type(value) is str and is_coded(value)):
                labels = labels_of(source, line, {main: value})
                yield line, {"query_id": key, **native_labels(source, line, key, labels)}, None
            else:
                _not_documents(source, line, key, value)
    source.facts.echo = Echo(source.path, source.above, records=[sample])


def _check_echo(source: Input, sample: Json) -> None:
    echo = source.facts.echo
    if echo and not echo.key and is_same_input(source, echo.path) and echo.above == source.above:
        cause = "these are the labels, so this would score the labels against themselves"
        source.refuse(0, cause, "give the results of a search as the run")
    if echo and not echo.key and len(sample) > 1 and echo.records == [sample]:
        source.tally("the results are just what the labels list; check that this is a run", code="same_as_labels")


def _not_documents(source: Input, line: int, key: str, value: Any) -> None:
    fix = 'write {"query": {"document": number}} or {"query": ["document"]}'
    source.problem(line, f"the key {show(key)} holds {show(value)}, not documents", fix)
