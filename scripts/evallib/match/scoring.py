"""One run, from its file to its Answers: which query each record is about, and the judge on each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .. import core
from ..core import Answer, Json, Labels, Options, Origin, Query, as_text, show
from ..read import documents
from ..read.documents import Document
from ..read.mapping import Doubt, Field, Known
from ..read.order import Scattered
from ..read.places import relative
from ..read.progress import Progress
from ..read.queries import is_other_question
from ..read.records import origin_of, path_of
from ..read.runs import RunFile
from ..read.target_names import needs
from .judge import Judge, RetryByFiles

_DETAILS = frozenset({"query", "category", "group"})


class Task(NamedTuple):
    """What a run is held against."""

    labels: Labels
    options: Options
    known: Known
    adopts: bool = False  # a query that the labels lack is one that has no label yet
    limit: int | None = None  # of queries, in a trial


class Scored(NamedTuple):
    """A run, or a part of one, once each of its lists is judged."""

    answers: dict[str, Answer]
    unknown: dict[str, int]  # the line of each query that was skipped
    details: dict[str, Json]  # what it says of its queries
    origin: Origin
    file: RunFile
    judge: Judge


class _Queries:
    """Finds the labelled query that a record is about: by its id, or else by its question."""

    def __init__(self, file: RunFile, task: Task) -> None:
        self.file = file
        self.task = task
        self.queries = task.labels.queries
        self.details: dict[str, Json] = {}
        self._by_text: dict[str, list[str]] = {}

    def _by_question(self, line: int, query_id: str, text: str) -> str:
        if not self._by_text:
            for known, query in {**self.queries, **self.task.labels.left_out}.items():
                self._by_text.setdefault(" ".join((query.query or known).split()), []).append(known)
        found = self._by_text.get(" ".join(query_id.split()))
        if not found and text:
            found = self._by_text.get(" ".join(text.split()))
            if (
                found
                and (self.task.options.ignore_unknown_queries or self.task.adopts)
                and found[0].split() != text.split()
            ):
                return query_id  # where unknown queries are expected, two ids of their own are two queries
        if found and len(found) > 1:
            cause = (
                f"{self.file.source.path}: the labels have one question twice, as {show(found[0])} and {show(found[1])}"
            )
            key = Field("query_id", self.task.known.question, "labels")
            raise Doubt(cause, [key.offer] if key.key else [], "give the run those ids")
        if found:
            self.file.source.tally("{n} {n:query was|queries were} matched to the labels by text")
        return found[0] if found else query_id

    def _refuse_other_question(self, line: int, query_id: str, text: str, query: Query) -> None:
        source, stated = self.file.source, self.file.reading.stated
        cause = f"query {show(query_id)} is {show(text)} here and {show(query.query)} in the labels"
        key = self.file.reading.pins.get("query", "query")
        offers = [stated.offer("query_id", key), stated.offer("ignore", key)]
        raise Doubt(f"{source.place(line)}: {cause}", offers, "give the run the labels' ids")

    def records(self) -> Iterator[tuple[int, Json]]:
        """The run's records under the labels' query ids, but for those that --where leaves out."""
        queries, left_out = self.queries, self.task.labels.left_out
        with Progress() as progress:
            for count, (line, record) in enumerate(self.file.records()):
                query_id = record.get("query_id")
                if type(query_id) is not str or query_id not in queries or not _DETAILS.isdisjoint(record):
                    query_id = self.file.source.identifier(line, "query_id", query_id)
                    text = as_text(record.get("query") or "").strip()
                    if query_id not in queries and query_id not in left_out:
                        query_id = self._by_question(line, query_id, text)
                    elif query_id in queries and is_other_question(query_id, text, queries[query_id].query):
                        self._refuse_other_question(line, query_id, text, queries[query_id])
                    if not query_id or query_id in left_out:
                        continue
                    if not _DETAILS.isdisjoint(record):
                        self.details[query_id] = {key: record.get(key) for key in _DETAILS}
                    record = {**record, "query_id": query_id}
                yield line, record
                if count == self.task.limit:
                    return
                if not count % 64 and progress.due():
                    progress.show(f"reading {self.file.source.path}: {count:,} queries")


def _lacks_descriptions(record: Json, keys: Iterable[str]) -> bool:
    has = {key for key in ("texts", "sources", "pages", "lines") if record.get(key)}
    return (
        type(record.get("doc_ids")) is list
        and bool(record["doc_ids"])
        and (not has or ("texts" in keys and "texts" not in has))
    )


def _documents(given: Any, name: str, task: Task, is_scattered: bool) -> dict[str, Document] | None:
    """What --docs says of the run's results that have only an id, if the labels ask for more."""
    options, keys = task.options, needs(task.labels)
    docs = documents.for_run(options, name)
    if docs is None or not (keys or options.match == "ids"):
        return None
    records = (record for _, record in RunFile(given, name, options, task.known, is_scattered).records())
    ids = (doc for record in records if _lacks_descriptions(record, keys) for doc in record["doc_ids"])
    wanted = {relative(as_text(doc), options.source_root) for doc in ids}
    found = documents.read(options, docs, wanted, once=True) if wanted else None
    if found == {} and "texts" in keys:
        cause = f"{path_of(docs) or '--docs'} has none of the results of {name}, such as {show(min(wanted))}"
        offers = (Field("doc_id", key, "docs").offer for key in documents.checked(options, docs).unread)
        raise Doubt(cause, offers, "give the chunks that this run was made from, with --docs NAME=FILE")
    return found


def score(given: Any, name: str, task: Task) -> Scored:
    """Judge each list. The run is read again if it turns out to need another way of reading."""
    is_scattered = by_files = False
    while True:
        try:
            file = RunFile(given, name, task.options, task.known, is_scattered)
            described = _documents(given, name, task, is_scattered)
            judge = Judge(file.source, task.labels, task.options, task.known.ids, described, by_files)
            queries = _Queries(file, task)
            answers, unknown = core.answers_in(
                file.source, queries.records(), task.labels, task.options, judge.answer, task.adopts
            )
        except Scattered:
            is_scattered = True
        except RetryByFiles:
            by_files = True
        else:
            origin = origin_of(file.source, given, file.format, file.reading)
            return Scored(answers, unknown, queries.details, origin, file, judge)
