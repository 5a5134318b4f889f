"""Put the queries to one retriever, and turn its replies into native records."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ..core import MAX_RESULTS, InputError, Json, Labels, Run, shorten, show
from .replies import Declined, read_reply
from .retrievers import Function, Misread, Retriever, Unusable, describe

# Where in the list of queries a retriever is tried until it first answers. Neighbours often fail for one reason.
_TRIALS = (0, 1, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 3 / 8, 5 / 8, 7 / 8, 1 / 16)
_RESTARTS = 3  # trials that may end in a hang or a crash, since those are slow


class Settings(NamedTuple):
    depth: int
    warmup: int
    id_field: str | None
    texts: bool = False  # keep each result's text and source, for labels that name passages
    text_field: str | None = None
    bare_ids: bool = False  # allowed despite an id field, which may be meant for another retriever


def query_texts(labels: Labels, path: str, order: Iterable[str]) -> dict[str, str]:
    if silent := [query_id for query_id, query in labels.queries.items() if not query.query]:
        cause = f"no query text for {len(silent)} of the cases, such as {show(silent[0])}"
        fix = "add a query to each case, or pass --queries FILE or --field query=KEY"
        raise InputError(f"{path}: {cause}. Fix: {fix}.")
    return {query_id: labels.queries[query_id].query for query_id in order}


def _ask(retriever: Retriever, query_id: str, query: str, settings: Settings) -> Json:
    """One query's native record. Whatever the retriever does, short of Ctrl-C, is only this query's failure."""
    started_cold = retriever.cold
    try:
        reply, seconds = retriever.ask(query_id, query, settings.depth)
        limit = settings.depth if settings.texts else MAX_RESULTS
        fields = settings.id_field, settings.text_field
        ids, texts, sources = read_reply(reply, *fields, settings.texts, limit, settings.bare_ids)
    except (KeyboardInterrupt, Unusable, Misread):
        raise
    except BaseException as error:
        if not isinstance(error, Declined):
            retriever.lost_step()
        empty = "texts" if settings.texts else "doc_ids"
        return {"query_id": query_id, empty: [], "error": shorten(describe(error), 2000)}
    record: Json = {"query_id": query_id}
    docs = ids if settings.texts else list(dict.fromkeys(ids))
    if settings.texts:
        record["texts"] = texts
    if sources:
        record["sources"] = sources
    if docs or not texts:
        record["doc_ids"] = docs[: settings.depth]
    if not (started_cold and settings.warmup):  # a failed warm-up leaves the start-up inside this time
        record["latency_ms"] = round(seconds * 1000, 4)
    if len(docs) < len(ids):
        record["repeats_removed"] = len(ids) - len(docs)
    return record


def collect(
    retriever: Retriever, queries: Mapping[str, str], settings: Settings, trials: Sequence[str] = ()
) -> Generator[Json, None, None]:
    """Ask in order, with a warm-up before the first query and after every restart.

    The `trials` go first for as long as nothing is answered. A query whose answer was misread comes a second time.
    """
    proven = None  # the last query that was answered
    untried = deque(trials)
    waiting = deque(queries)
    done: set[str] = set()
    try:
        while waiting:
            query_id = (untried if untried and proven is None else waiting).popleft()
            if query_id in done:
                continue
            try:
                warm = query_id if proven is None else proven
                for _ in range(settings.warmup if retriever.cold else 0):
                    _ask(retriever, warm, queries[warm], settings)
                record = _ask(retriever, query_id, queries[query_id], settings)
            except Misread as misread:
                retriever.lost_step()
                again = [asked for asked in (*misread.query_ids, query_id) if asked in queries]
                done.difference_update(again)
                waiting.extendleft(reversed(again))
                continue
            done.add(query_id)
            if "error" not in record:
                proven = query_id
            yield record
    finally:
        retriever.close()


def _never_answers(name: str, queries: str, error: str, fix: str) -> str:
    return f"retriever {show(name)} failed on all {queries}: {' '.join(error.split())}. Fix: {fix}, and run again."


@contextlib.contextmanager
def working(
    name: str, retriever: Retriever, queries: Mapping[str, str], settings: Settings, control: Mapping[str, str]
) -> Iterator[Iterator[Json]]:
    """The records, once the retriever has shown that it can answer. If it fails a few trials, it is refused.

    `control` may hold a query that it answered before --resume. Those that are left may be just the ones it cannot.
    """
    order = list(queries)
    trials = list(dict.fromkeys(order[round(place * (len(order) - 1))] for place in _TRIALS))
    with contextlib.closing(collect(retriever, queries, settings, trials)) as records:
        first = []
        restarts = 0
        for record in records:
            first.append(record)
            restarts += retriever.cold
            if "error" not in record or len(first) == len(trials) or restarts == _RESTARTS:
                break
        works = "error" not in first[-1]
        if control and not works:
            works = "error" not in list(collect(retriever, control, settings))[-1]
        if not works:
            which = "queries" if len(first) == len(order) else "queries that were tried"
            raise Unusable(_never_answers(name, f"{len(first)} {which}", first[0]["error"], retriever.fix))
        yield chain(first, records)


def require_an_answer(run: Run) -> None:
    errors = [answer.error for answer in run.answers.values()]
    if all(errors):
        raise InputError(_never_answers(run.name, f"{len(errors)} queries", errors[0], Function.fix))
