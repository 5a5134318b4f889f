"""--weight: each query's weight, from the labels or from --queries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core import Batch, Labels, Reader, Record, show
from .grades import as_number
from .keys import fold
from .source import Facts, Input

_HEAVIEST = 1e100


def collected(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of labels or of --queries, whose weights go into the Facts."""
    wanted, found = source.options.weight, dict[str, float]()
    source.facts.weights[source.kind] = found

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            key = (
                next((key for key in (wanted, *record) if key in record and fold(key) == fold(wanted)), None)
                if type(record) is dict
                else None
            )
            if key and (weight := as_number(record[key])) is not None:
                if type(weight) not in (int, float) or not 0 <= weight <= _HEAVIEST:
                    source.problem(line, f"the weight {show(key)} is {show(weight)}", "use a number from 0 up")
                elif found.setdefault(str(record.get("query_id")), weight) != weight:
                    source.problem(line, "this query has another weight above", "give each query one weight")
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
