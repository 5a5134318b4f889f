"""Which query a run's record is about, and what other inputs say of the labelled queries."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ..core import Batch, Json, Labels, Message, Query, Reader, Record, Run, about, show
from .keys import candidates
from .leftovers import account_for_failure
from .source import Facts, Input, pasted
from .text import squeeze
from .texts import keep

_DETAILS = ("query", "category", "group")
_OTHER_QUESTION_NOTE = (
    "{n} {n:id stands|ids stand} for two questions: {example[0]} is {example[1]:60} here, and {example[2]:60} "
    "in an earlier input. Check that the ids were not numbered anew"
)


def details_of(source: Input, line: int, record: Json, keys: Sequence[str] = _DETAILS) -> Json:
    details = {}
    for key in keys:
        if type(value := record.get(key)) in (str, int):
            details[key] = str(value).strip()
        elif value is not None:
            source.problem(line, f"{key} is {show(value)}", "give it as text, or leave it out")
    return details


def filled(query: Query, details: Mapping[str, Any]) -> Query:
    """The query, with whatever it lacks taken from the details."""
    return query._replace(**{key: value for key, value in details.items() if getattr(query, key) in ("", None)})


def _squeezed(text: object) -> str:
    return " ".join(text.split()) if type(text) is str else ""


class _Join:
    """Finds a labelled query by its text, for a record whose id the labels lack."""

    def __init__(self, source: Input) -> None:
        self.source, self.queries = source, source.labels.queries
        self.by_text: dict[str, list[str]] | None = None

    def find(self, line: int, query_id: str, text: str) -> str:
        source = self.source
        if self.by_text is None:
            self.by_text = {}
            for known, query in self.queries.items():
                self.by_text.setdefault(_squeezed(query.query or known), []).append(known)
        found = self.by_text.get(_squeezed(query_id))
        if not found and text:
            found = self.by_text.get(text)
            # Where unknown queries are expected, two ids of their own are two queries.
            expected = source.options.ignore_unknown_queries or source.adopt
            found = None if found and expected and _squeezed(found[0]) != text else found
        if not found:
            return query_id
        if len(found) > 1:
            cause = f"the labels have this question twice, as {show(found[0])} and {show(found[1])}"
            source.refuse(line, cause, "give the run those ids, or merge the two in the labels")
        source.tally("{n} {n:query was|queries were} matched to the labels by text")
        return found[0]


def gist(text: str) -> str:
    """A question without what typing it again might change."""
    return re.sub(r"[\W_]+", "", squeeze(text))


class _Questions:
    """Holds a run's questions against the labels' of the same ids, which may have been numbered anew."""

    def __init__(self, source: Input) -> None:
        self.source = source
        self.agreeing: set[str] = set()
        self.others: list[tuple[int, str, str]] = []  # the line, the id and the run's question

    def add(self, line: int, query_id: str, text: str) -> None:
        labelled = self.source.labels.queries[query_id].query
        if text in (labelled, query_id) or labelled in ("", query_id) or gist(text) == gist(labelled):
            self.agreeing.add(query_id)
        elif text.strip():
            self.others.append((line, query_id, text))

    def finish(self) -> None:
        """A run may hold its questions as it rewrote them, but not under each other's ids."""
        queries = self.source.labels.queries if self.others else {}
        owners = {gist(query.query): query_id for query_id, query in queries.items() if query_id not in self.agreeing}
        for line, query_id, text in self.others:
            labelled = queries[query_id].query
            if owner := gist(text) and owners.get(gist(text)):
                cause = (
                    f"query {show(query_id)} is {show(text)} here and {show(labelled)} in the labels, "
                    f"which have this question as {show(owner)}"
                )
                by_text = pasted(f"{self.source.name}:query_id={self.key()}")
                self.source.refuse(
                    line, cause, f"give the run the labels' ids, or match by text with --field {by_text}"
                )
            self.source.tally(_OTHER_QUESTION_NOTE, [query_id, text, labelled], "other_question")

    def key(self) -> str:
        """The run's own name for its questions."""
        keys = list(self.source.sample[0]) if self.source.sample else list(self.source.given.values())
        return next(iter(candidates(self.source, keys, "query", False)), "query")


def _without_itself(source: Input, query_id: str, record: Json) -> None:
    docs = record.get("doc_ids")
    if type(docs) is list and len(kept := [n for n, doc in enumerate(docs) if str(doc) != query_id]) < len(docs):
        source.tally("dropped {n} {n:result|results} whose id is the query's", n=len(docs) - len(kept))
        for key in ("doc_ids", "texts", "sources", "pages", "lines", "scores"):
            if type(record.get(key)) is list and len(record[key]) == len(docs):
                record[key] = [record[key][n] for n in kept]


def _keep_texts(source: Input, query_id: str, record: Json) -> None:
    """Texts beside ids are only shown, so odd ones are no fault."""
    docs, texts = record.get("doc_ids"), record["texts"]
    if type(docs) is list and type(texts) is list and len(docs) == len(texts):
        kept = keep(source, [text if type(text) is str else "" for text in texts])
        own = source.facts.texts.setdefault(source.name, {})
        own[query_id] = dict(reversed(list(zip(map(str, docs), kept))))


def joined(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A run's batches, with the labels' query ids. What it says of its queries is put aside for `described`."""
    queries, join, adopt = source.labels.queries, _Join(source), source.adopt
    drop_itself = source.options.ignore_identical_ids
    details = source.facts.details[source.name] = dict[str, Json]()
    has_text = any(query.query for query in islice(queries.values(), 1000))
    source.joins_by_text = has_text
    questions = _Questions(source)

    def renamed(records: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in records:
            if type(record) is dict and type(query_id := record.get("query_id")) in (str, int):
                if drop_itself:
                    _without_itself(source, str(query_id), record)
                known = (query_id := str(query_id)) in queries
                if known and type(record.get("query")) is str:
                    questions.add(line, query_id, record["query"])
                elif not known and query_id:
                    query_id = record["query_id"] = join.find(line, query_id, _squeezed(record.get("query")))
                if len(record) > 2 and not (record.get("doc_ids") or record.get("texts") or record.get("sources")):
                    account_for_failure(source, record)
                if "texts" in record and not source.labels.targets:
                    _keep_texts(source, query_id, record)
                if rows and len(record) > 2:
                    details[query_id] = details_of(source, line, record)
                elif not known and type(record.get("query")) is str:
                    details[query_id] = details_of(source, line, record, ["query"])
            yield line, record, rows

    for query_ids, values, outlined, records in batches:
        singly = drop_itself or (adopt and has_text and not all(map(queries.__contains__, query_ids)))
        yield Batch(() if singly else query_ids, values, outlined, renamed(records))
    questions.finish()
    if source.counting:
        from .rows import check_direction

        check_direction(source)


def _with(labels: Labels, details: Mapping[str, Json]) -> Labels:
    queries = labels.queries
    changed = {query_id: filled(queries[query_id], more) for query_id, more in details.items() if query_id in queries}
    return labels._replace(queries={**queries, **changed}) if changed else labels


def _listed(source: Input, batches: Iterable[Batch]) -> dict[str, Json]:
    listed: dict[str, Json] = {}
    lines: dict[str, int] = {}
    for line, record, _ in (record for batch in batches for record in batch.records):
        if type(record) is not dict:
            source.problem(line, f"the record is {show(record)}, not an object", "write one JSON object a query")
        elif query_id := source.identifier(line, "query_id", record.get("query_id")):
            if lines.setdefault(query_id, line) != line and query_id != record.get("query"):
                cause = f"query {show(query_id)} is repeated (first on line {lines[query_id]})"
                source.problem(line, cause, "keep one record for each query")
            listed.setdefault(query_id, details_of(source, line, record))
    if not listed and not source.problems:
        source.refuse(1, "the input holds no queries", "check the step that wrote it")
    source.tally("{example} describes {n} of the queries", n=0)
    return listed


def _matched(labels: Labels, listed: Mapping[str, Json]) -> dict[str, Json]:
    """The listed details under the labels' ids, which may be their questions."""
    by_text = {details.get("query"): details for details in listed.values()}
    found = ((q, listed.get(q) or by_text.get(query.query or q)) for q, query in labels.queries.items())
    return {query_id: details for query_id, details in found if details is not None}


def with_listed(reader: Reader, facts: Facts, labels: Labels) -> Labels:
    """The labels with what --queries says, which the runs may need to find their queries."""
    listed, origin = reader.read(reader.options.queries, "queries", lambda s: _listed(s, reader.batches(s)))
    facts.listed = listed or {}, origin
    return _with(labels, _matched(labels, listed or {}))


def _disagreement(name: str, labels: Labels, details: Mapping[str, Json]) -> list[Message]:
    """A warning if an input has other questions under the same ids."""
    others = [
        [query_id, text, known]
        for query_id, more in details.items()
        if query_id in labels.queries and (text := more.get("query")) and (known := labels.queries[query_id].query)
        if text != known and query_id not in (text, known) and gist(text) != gist(known)
    ]
    if not others:
        return []
    return about(name, [Message("other_question", _OTHER_QUESTION_NOTE, {"n": len(others), "example": others[0]})])


def described(facts: Facts, labels: Labels, runs: Sequence[Run]) -> Labels:
    """The same once all queries are known, and then with what the runs say."""
    messages = list(labels.origin.messages)
    if facts.listed:
        listed, origin = facts.listed
        matched, (*others, count) = _matched(labels, listed), origin.messages
        count = count._replace(code="" if matched else "queries_unmatched")
        count.values.update(n=len(matched), example=origin.file)
        messages += [*others, count, *_disagreement(origin.file, labels, matched)]
        labels = _with(labels, matched)
    for run in runs:
        if not any(message.code == "other_question" for message in run.origin.messages):
            messages += _disagreement(run.name, labels, facts.details[run.name])
        labels = _with(labels, facts.details[run.name])
    return labels._replace(origin=labels.origin._replace(messages=messages))
