"""Put the queries to one retriever, and turn its replies into native records."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from ..core import InputError, Json, Labels, Run, shorten, show
from ..match.asked import asked_for
from ..read.labels import LabelFile
from ..read.mapping import Doubt
from .errors import Declined
from .replies import BORNE_OUT, Replies, Wanted
from .retrievers import Function, Misread, Retriever, Unusable, describe

# Where in the list of queries a retriever is tried until it first answers. Neighbours often fail for one reason.
_TRIALS = (0, 1, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 3 / 8, 5 / 8, 7 / 8, 1 / 16)
_RESTARTS = 3  # trials that may end in a hang or a crash, since those are slow
_TELLING = 10  # replies that show that another key holds the labelled ids; of few queries, half will do


class Settings(NamedTuple):
    labels: Labels
    wanted: Wanted
    depth: int
    warmup: int = 0
    must_have_scores: bool = False


def query_texts(labels: Labels, file: LabelFile) -> dict[str, str]:
    """The questions to ask, in the order of their file."""
    if silent := [query_id for query_id, query in labels.queries.items() if not query.query]:
        cause = f"no query text for {len(silent)} of the cases, such as {show(silent[0])}"
        texts = [key for key in file.reading.unread if str in map(type, file.columns.get(key, ()))]
        offers = (file.reading.stated.offer("query", key) for key in texts)
        raise Doubt(
            f"{labels.origin.path or 'cases'}: {cause}", offers, "add a query to each case, or pass --queries FILE"
        )
    return {query_id: labels.queries[query_id].query for query_id in file.query_ids if query_id in labels.queries}


def _kept(lists: Json, settings: Settings) -> Json:
    """A record's lists, to its depth. A document keeps only its first place, unless labels tell its chunks apart."""
    if not lists:
        return {"texts": [], "doc_ids": []} if settings.wanted.must_have_texts else {"doc_ids": []}
    size = len(next(iter(lists.values())))
    docs = lists["doc_ids"] if "doc_ids" in lists and settings.wanted.are_chunks.isdisjoint(lists) else range(size)
    places = sorted(dict(zip(reversed(docs), reversed(range(size)))).values())
    kept = {key: [values[at] for at in places[: settings.depth]] for key, values in lists.items()}
    return {**kept, "repeats_removed": size - len(places)} if len(places) < size else kept


def _never_answers(name: str, queries: str, error: str, fix: str) -> str:
    cause, _, advice = error.rpartition("; ")
    if cause and re.search(r"--([a-z]+-)?field", advice):  # the retriever works, and a flag tells how to read it
        error, fix = cause, advice
    return f"retriever {show(name)} failed on all {queries}: {' '.join(error.split())}. Fix: {fix}, and run again."


class Asker:
    def __init__(self, name: str, retriever: Retriever, settings: Settings) -> None:
        self.name = name
        self.retriever = retriever
        self.settings = settings
        self._replies = Replies(settings.wanted)
        self._awaits_scores = settings.must_have_scores  # until a reply has results
        self._doubts_ids = settings.wanted.doubts_ids  # until one meets a label
        self._misses: set[str] = set()  # the queries whose results have labelled ids only under another key

    def _ask(self, query_id: str, query: str) -> Json:
        """One query's native record. Whatever the retriever does, short of Ctrl-C, is only this query's failure."""
        retriever, settings, wanted = self.retriever, self.settings, self.settings.wanted
        started_cold = retriever.cold
        asked = asked_for(settings.labels, query_id, settings.depth)
        try:
            answer, seconds = retriever.ask(query_id, query, settings.depth)
            if lists := self._replies.read(answer):
                self._check_scores(lists)
                if self._doubts_ids:
                    self._check_ids(query_id, lists)
        except (KeyboardInterrupt, Unusable, Misread):
            raise
        except BaseException as error:
            if not isinstance(error, Declined):
                retriever.lost_step()
            empty = "texts" if wanted.must_have_texts else "doc_ids"
            return {"query_id": query_id, empty: [], "error": shorten(describe(error), 2000), "asked": asked}
        record = {"query_id": query_id, **_kept(lists, settings)}
        if not (started_cold and settings.warmup):  # a failed warm-up leaves the start-up inside this time
            record["latency_ms"] = round(seconds * 1000, 4)
        return {**record, "asked": asked}

    def _check_scores(self, lists: Json) -> None:
        """The first results show whether this retriever gives scores."""
        if self._awaits_scores and "scores" not in lists:
            cause = f"--choose-threshold needs scores, and a result has the keys {list(self._replies.columns)!r:.400}"
            fix = "return (result, score) pairs, or name the score with --score-field"
            raise Unusable(f"retriever {show(self.name)}: {cause}. Fix: {fix}.")
        self._awaits_scores = False

    def _check_ids(self, query_id: str, lists: Json) -> None:
        """Stop if the labels name what stands under another key. That key is not saved, so no later step could tell."""
        if any(
            name in self.settings.wanted.labelled for name in chain(lists.get("doc_ids", ()), lists.get("sources", ()))
        ):
            self._doubts_ids = False
        elif key := self._replies.key_to_labels():
            self._misses.add(query_id)
            if len(self._misses) >= min(_TELLING, len(self.settings.labels.queries) / 2):
                cause = f"no id so far meets a label, but {BORNE_OUT} {key}"
                fix = f"pass --id-field {key}; or, if the ids are right, name their key with that flag"
                raise Unusable(f"retriever {show(self.name)}: {cause}. Fix: {fix}.")

    def collect(self, queries: Mapping[str, str], trials: Sequence[str] = ()) -> Iterator[Json]:
        """Ask in order, with a warm-up before the first query and after every restart.

        The `trials` go first for as long as nothing is answered. A query whose answer was misread comes a second time.
        """
        proven = ""  # the last query that was answered
        untried, waiting = deque(trials), deque(queries)
        done: set[str] = set()
        while waiting:
            query_id = (untried if untried and not proven else waiting).popleft()
            if query_id in done:
                continue
            try:
                warm = proven or query_id
                for _ in range(self.settings.warmup if self.retriever.cold else 0):
                    self._ask(warm, queries[warm])
                record = self._ask(query_id, queries[query_id])
            except Misread as misread:
                self.retriever.lost_step()
                again = [asked for asked in (*misread.args, query_id) if asked in queries]
                done.difference_update(again)
                waiting.extendleft(reversed(again))
                continue
            done.add(query_id)
            if "error" not in record:
                proven = query_id
            yield record

    def start(self, queries: Mapping[str, str], control: Mapping[str, str]) -> Iterator[Json]:
        """The records, once the retriever has shown that it can answer. If it fails a few trials, it is refused.

        `control` may hold a query that it answered before --resume. Those that are left may be just the ones it cannot.
        """
        order = list(queries)
        trials = list(dict.fromkeys(order[round(place * (len(order) - 1))] for place in _TRIALS))
        records = self.collect(queries, trials)
        first, restarts = [], 0
        for record in islice(records, len(trials)):
            first.append(record)
            restarts += self.retriever.cold
            if "error" not in record or restarts == _RESTARTS:
                break
        if all("error" in record for record in chain(first, self.collect(control))):
            which = f"{len(first)} queries" + ("" if len(first) == len(order) else " that were tried")
            likeliest = max((record["error"] for record in first), key=lambda error: BORNE_OUT in error)
            raise Unusable(_never_answers(self.name, which, likeliest, self.retriever.fix))
        return chain(first, records)


def require_an_answer(run: Run) -> None:
    errors = [answer.error for answer in run.answers.values()]
    if all(errors):
        raise InputError(_never_answers(run.name, f"{len(errors)} queries", errors[0], Function.fix))
