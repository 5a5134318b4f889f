"""--weight: each query's weight, from the labels or from --queries."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..core import Batch, Json, Labels, Reader, Record, is_number, show
from .grades import as_number
from .keys import fold
from .source import Facts, Input

_HEAVIEST = 1e100


def _key_of(source: Input, record: object) -> str | None:
    """A record's own spelling of the key that --weight names."""
    wanted = source.options.weight
    if not isinstance(record, dict):
        return None
    return wanted if wanted in record else next((key for key in record if fold(key) == fold(wanted)), None)


def _weight_of(source: Input, line: int, record: Any) -> float | None:
    key = _key_of(source, record)
    weight: float | None = as_number(record[key]) if key else None
    if weight is not None and not (is_number(weight) and 0 <= weight <= _HEAVIEST):
        source.refuse(line, f"the weight {show(key)} is {show(weight)}", "use a number from 0 up")
    return weight


def _refuse_another(source: Input, line: int, query_id: str) -> None:
    source.problem(line, f"query {show(query_id)} has another weight above", "give each query one weight")


def _total(source: Input, repeats: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """A log has a row for each day or source, and they add up. If no rows differ, each may hold the total already."""
    if any(len(set(weights)) > 1 for weights in repeats.values()):
        source.tally("added up the weights of {n} repeated {n:question|questions}", n=len(repeats))
        return {query_id: math.fsum(weights) for query_id, weights in repeats.items()}
    if repeats:
        template = (
            "{n} {n:question is|questions are} repeated with the same weight, which counts once, such as {example}. "
            "If each row has its own count, add them up"
        )
        source.tally(template, next(iter(repeats)), "repeated_weight", len(repeats))
    return {}


def one_for_each(source: Input, rows: Iterable[tuple[int, Json]], is_log: bool) -> Iterable[tuple[int, Json]]:
    """The rows, before those of one query are merged: each with the weight of its whole query."""
    if not source.options.weight:
        return rows
    rows = list(rows)
    found: dict[str, list[float]] = {}
    for line, row in rows:
        if (weight := _weight_of(source, line, row)) is not None:
            query_id = str(row.get("query_id"))
            found.setdefault(query_id, []).append(weight)
            if weight != found[query_id][0] and not is_log:
                _refuse_another(source, line, query_id)
    totals = _total(source, {q: own for q, own in found.items() if len(own) > 1}) if is_log else {}
    for _, row in rows:
        query_id = str(row.get("query_id"))
        if own := found.get(query_id):
            row[_key_of(source, row) or source.options.weight] = totals.get(query_id, own[0])
    return rows


def collected(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of labels or of --queries, whose weights go into the Facts."""
    found = source.facts.weights[source.kind] = dict[str, float]()

    def records(given: Iterable[Record]) -> Iterator[Record]:
        if source.kind == "queries":
            given = list(given)
            one_for_each(source, [(line, each) for line, each, _ in given if type(each) is dict], is_log=True)
        for line, record, rows in given:
            weight = _weight_of(source, line, record)
            if weight is not None and found.setdefault(str(record.get("query_id")), weight) != weight:
                _refuse_another(source, line, str(record.get("query_id")))
            yield line, record, rows

    return (Batch(batch.query_ids, batch.values, False, records(batch.records)) for batch in batches)


def settled(reader: Reader, facts: Facts, labels: Labels) -> dict[str, float]:
    """Every query that is in a mean needs a weight."""
    found = facts.weights
    known, key = {**found.get("queries", {}), **found.get("labels", {})}, reader.options.weight
    everyone = not labels.labelled
    counted = {q: query for q, query in labels.queries.items() if everyone or reader.options.scale.scores(query.ideal)}
    weights = {q: known.get(q, known.get(query.query)) for q, query in counted.items()}
    if lacking := [query_id for query_id, weight in weights.items() if weight is None]:
        fix = "give every query one, in the labels or in --queries; 0 leaves a query out"
        cause = f"{len(lacking)} of {len(weights)} queries have no {key!r}, such as {lacking[0]!r:.80}"
        reader.problems.append(f"--weight: {cause}. Fix: {fix}.")
    elif weights and not any(weights.values()):
        reader.problems.append(f"--weight: every {key!r} is 0. Fix: give some query a weight above 0.")
    return {query_id: 0 if weight is None else weight for query_id, weight in weights.items()}
