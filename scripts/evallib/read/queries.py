"""What the labels and --queries say of each query as a whole: its question, its tags, its weight, and --where."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..core import InputError, Json, Labels, Options, Query, Source, as_text, is_number, show
from .labels import LabelFile
from .mapping import Doubt, column, find_key
from .names import fold
from .text import squeeze
from .values import COMMAS, as_number, listed, numbers, parsed, pieces

LENGTH = "query_length"
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # with the kana
_WORD = rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]+(?:[-'’./][^\W{_IDEOGRAPHS}]+)*"
_HEAVIEST = 1e100


def length_of(text: str) -> int:
    """In words, where a Chinese or Japanese character is one, as word processors count: "iPhone 15 怎么退款?" has 6."""
    return len(re.findall(_WORD, text))


def gist(text: str) -> str:
    """A question without what typing it again might change."""
    return re.sub(r"[\W_]+", "", squeeze(text))


def is_other_question(query_id: str, one: str, other: str) -> bool:
    return one != other and not {one, other} & {"", query_id} and gist(one) != gist(other)


def filled(query: Query, details: Mapping[str, Any]) -> Query:
    """The query, with any question, category or group that it lacks taken from the details."""
    lacking = (
        key for key in ("query", "category", "group") if not getattr(query, key) and details.get(key) is not None
    )
    found: Json = {key: as_text(details[key]).strip() for key in lacking}
    return query._replace(**found)


def _listed_ids(labels: Labels, listing: LabelFile) -> dict[str, str]:
    """For each labelled query that --queries has, by its id or its question, its id there."""
    theirs = listing.labels.queries
    by_text = {query.query: query_id for query_id, query in theirs.items()}
    found = {q: q if q in theirs else by_text.get(query.query or q) for q, query in labels.queries.items()}
    return {query_id: theirs for query_id, theirs in found.items() if theirs}


def described(labels: Labels, listing: LabelFile) -> Labels:
    """The labels with the questions, categories and groups of --queries."""
    queries, file = dict(labels.queries), listing.labels.origin.path or "--queries"
    matched = _listed_ids(labels, listing)
    if queries and not matched:
        ours, theirs = (show(next(iter(each))) for each in (queries, listing.labels.queries))
        offers = (listing.reading.stated.offer("query_id", key) for key in listing.reading.unread)
        raise Doubt(f"{file}: no query in common: it has {theirs}, and the others {ours}", offers, "use the same ids")
    for query_id, theirs in matched.items():
        other = listing.labels.queries[theirs]
        if is_other_question(query_id, queries[query_id].query, other.query):
            cause = f"query {show(query_id)} is {show(other.query)} here, and {show(queries[query_id].query)} elsewhere"
            raise InputError(f"{file}: {cause}. Fix: use the same ids for the same questions.")
        queries[query_id] = filled(queries[query_id], other._asdict())
    return labels._replace(queries=queries)


class _Cell(NamedTuple):
    value: Any
    line: int
    file: LabelFile
    source: Source


class Facets:
    """The values of any key for each query, from the labels' file and else from --queries."""

    def __init__(self, labels: Labels, files: Sequence[LabelFile]) -> None:
        self.labels = labels
        self.files = files

    def _rows(self, key: str) -> dict[str, list[_Cell]]:
        """For each query with a value under the key, that value on each of its rows."""
        found: dict[str, list[_Cell]] = {}
        for file in self.files:
            rows: dict[str, list[_Cell]] = {}
            if file.keys and (spelled := find_key(key, file.columns)):
                for query_id, line, value in zip(file.query_ids, file.lines, column(file.columns, spelled)):
                    if value is not None and value == value and value != "":
                        rows.setdefault(query_id, []).append(_Cell(value, line, file, file.keys.source))
            ids = _listed_ids(self.labels, file)
            found = {**{query_id: rows[theirs] for query_id, theirs in ids.items() if theirs in rows}, **found}
        return found

    def tags(self, key: str, flag: str) -> dict[str, list[str]]:
        """The tags of each query that has any. A key that no query has is refused."""
        queries = self.labels.queries
        tags = {q: sorted({tag for cell in cells for tag in _tags(cell.value)}) for q, cells in self._rows(key).items()}
        if fold(key) in ("category", "group"):
            tags = {q: [getattr(query, fold(key))] for q, query in queries.items()}
        elif fold(key) == fold(LENGTH) and not tags:
            ids_are_questions = 2 * sum(" " in q or length_of(q) > 3 > q.count("-") for q in queries) > len(queries)
            texts = {q: query.query or (q if ids_are_questions else "") for q, query in queries.items()}
            tags = {q: [str(length_of(text))] for q, text in texts.items() if text}
        else:
            tags = _split(key, tags)
        if not (tags := {query_id: own for query_id, own in tags.items() if any(own)}):
            keys = dict.fromkeys([*(each for file in self.files for each in file.reading.unread), "category", LENGTH])
            some = ", ".join(map(show, list(keys)[:30]))
            fix = f"use one key that has values, such as {some}, or add it with --queries"
            raise InputError(f"{flag}: no query has a value under {show(key)}. Fix: {fix}.")
        return tags

    def weights(self, options: Options, of_all: bool) -> dict[str, float]:
        """Every query that is in a mean needs a weight."""
        key, rows = options.weight, self._rows(options.weight)
        counted = [q for q, query in self.labels.queries.items() if of_all or options.scale.scores(query.ideal)]
        if lacking := [query_id for query_id in counted if query_id not in rows]:
            cause = f"{len(lacking)} of {len(counted)} queries have no {show(key)}, such as {show(lacking[0])}"
            fix = "give every query one, in the labels or in --queries; 0 leaves it out"
            raise InputError(f"--weight: {cause}. Fix: {fix}.")
        read = iter(_numbers([row for query_id in counted for row in rows[query_id]], f"weight {show(key)}"))
        by_query = {query_id: [next(read) for _ in rows[query_id]] for query_id in counted}
        differ = any(len(set(values)) > 1 for values in by_query.values())
        weights = {q: _total(rows[q][-1], q, values, differ) for q, values in by_query.items()}
        if weights and not any(weights.values()):
            raise InputError(f"--weight: every {show(key)} is 0. Fix: give some query a weight above 0.")
        return {query_id: as_number(weight) for query_id, weight in weights.items()}


def _numbers(cells: Sequence[_Cell], what: str) -> list[float]:
    """They are read together, since only a whole column shows its decimal mark."""
    if not cells:
        return []
    odd = next((cell for cell in cells if not is_number(as_number(cell.value))), cells[0])
    return numbers(odd.source, odd.line, what, [cell.value for cell in cells], ".,")


def _total(last: _Cell, query_id: str, values: Sequence[float], differ: bool) -> float:
    """The rows of a query's labels repeat its weight. Those of a log each count, and add up."""
    refuse, are_labels = partial(last.source.refuse, last.line), last.file.labels.labelled
    if not all(0 <= value <= _HEAVIEST for value in values):
        refuse(f"the weight of query {show(query_id)} is negative or too large", "use a number from 0 up")
    if are_labels and len(set(values)) > 1:
        refuse(f"query {show(query_id)} has another weight above", "give each query one weight")
    if not are_labels and len(values) > 1 and not differ:
        cause = f"{show(query_id)} is repeated with the same weight, which could be each row's own or their total"
        refuse(cause, "keep one row for each question, with its total")
    return values[0] if are_labels else math.fsum(values)


def _tags(value: Any) -> Iterable[str]:
    """2 and 2.0 are one tag, and "none" is a tag like any other."""
    items = listed(value) if type(parsed(value)) is list else value if type(value) is tuple else [value]
    return (as_text(as_number(item) if is_number(item) else item).strip() for item in items if item is not None)


def _split(key: str, tags: dict[str, list[str]]) -> dict[str, list[str]]:
    """Take "refund; billing" for two tags under a key named so, or if one of them also stands alone."""
    parts = {tag: pieces(tag, COMMAS) for own in tags.values() for tag in own}
    joined = [each for tag, each in parts.items() if len(each) > 1 and not re.fullmatch(r"-?\d+(,\d+)+", tag)]
    if fold(key) in ("tags", "标签") or any(part in parts for each in joined for part in each):
        return {query_id: sorted({part for tag in own for part in parts[tag]}) for query_id, own in tags.items()}
    return tags


def chosen(labels: Labels, files: Sequence[LabelFile], where: Sequence[tuple[str, str]]) -> Labels:
    """The labels of the queries that have every value of --where."""
    kept = set(labels.queries)
    for key, value in where:
        tags = Facets(labels, files).tags(key, "--where")
        kept &= {q for q, own in tags.items() if value.strip().casefold() in map(str.casefold, own)}
        if not kept:
            values = ", ".join(map(show, sorted(set().union(*tags.values()))[:12]))
            raise InputError(
                f"--where: no query is left with {show(f'{key}={value}')}. Fix: use a value among {values}."
            )
    return labels._replace(
        queries={query_id: query for query_id, query in labels.queries.items() if query_id in kept},
        forbidden={query_id: rules for query_id, rules in labels.forbidden.items() if query_id in kept},
        left_out={query_id: query for query_id, query in labels.queries.items() if query_id not in kept},
    )
