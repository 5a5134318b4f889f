"""--weight: let each query count by its traffic, or by any other number that it has."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator
from statistics import fmean

from ..contract import Batch, Evaluation, Labels, Reader, Record, Source, Voice
from ..read.grades import as_number
from ..read.keys import fold
from ..stats.sampling import heavy_queries

_HEAVIEST = 1e100


def collected(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of labels or of --queries, whose weights go into the reader's state."""
    wanted, found = source.options.extra["weight"], dict[str, float]()
    source.reader.state.setdefault("listed_weights", {})[source.kind] = found

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            key = (
                next((key for key in (wanted, *record) if key in record and fold(key) == fold(wanted)), None)
                if type(record) is dict
                else None
            )
            if key and (weight := as_number(record[key])) is not None:
                if type(weight) not in (int, float) or not 0 <= weight <= _HEAVIEST:
                    source.problem(
                        line, f"the weight {source.show(key)} is {source.show(weight)}", "use a number from 0 up"
                    )
                elif found.setdefault(str(record.get("query_id")), weight) != weight:
                    source.problem(line, "this query has another weight above", "give each query one weight")
            yield line, record, rows

    return (Batch(batch.query_ids, batch.values, False, records(batch.records)) for batch in batches)


def settle(reader: Reader, labels: Labels) -> None:
    """Every query that is in a mean needs a weight."""
    found = reader.state.get("listed_weights", {})
    known, key = {**found.get("queries", {}), **found.get("labels", {})}, reader.options.extra["weight"]
    everyone = reader.state.get("unlabelled")
    counted = {q: query for q, query in labels.queries.items() if everyone or reader.options.scale.scores(query.ideal)}
    weights = reader.state["weights"] = {q: known.get(q, known.get(query.query)) for q, query in counted.items()}
    if lacking := [query_id for query_id, weight in weights.items() if weight is None]:
        fix = "give every query one, in the labels or in --queries; 0 leaves a query out"
        cause = f"{len(lacking)} of {len(weights)} queries have no {key!r}, such as {lacking[0]!r:.80}"
        reader.problems.append(f"--weight: {cause}. Fix: {fix}.")
    elif weights and not any(weights.values()):
        reader.problems.append(f"--weight: every {key!r} is 0. Fix: give some query a weight above 0.")


def _unweighted(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    template = "Queries are weighted by {key}. Counted equally, the delta would be {delta:+.4f}."
    yield say(template, key=evaluation.options.extra["weight"], delta=fmean(evaluation.deltas(name, evaluation.lead)))


def extend(evaluation: Evaluation) -> None:
    weights, key, setup = evaluation.weights or {}, evaluation.options.extra["weight"], evaluation.parts["setup"]
    evaluation.data["qrels"]["weights"] = hashlib.sha256(json.dumps(weights, sort_keys=True).encode()).hexdigest()[:16]
    heaviest = max(weights.values(), default=0)
    if heavy := heavy_queries(list(weights.values())) or (len(weights) > 2 and 2 * heaviest > sum(weights.values())):
        template = "{n} of {total} queries {n:holds|hold} half of the weight, so the means rest mostly on {n:it|them}"
        evaluation.warn("concentrated_weights", template, n=int(heavy), total=len(weights))
    if len(evaluation.runs) > 1 and evaluation.scored:
        evaluation.remarks.append(_unweighted)
    else:
        evaluation.parts["setup"] = lambda say, _: [
            *setup(say, evaluation),
            say("Queries are weighted by {key}.", key=key),
        ]
