"""--weight: let each query count by its traffic, or by any other number that it has."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from statistics import fmean

from ..core import Evaluation, Voice
from ..stats.sampling import heavy_queries


def _unweighted(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    template = "Queries are weighted by {key}. Counted equally, the delta would be {delta:+.4f}."
    yield say(template, key=evaluation.options.weight, delta=fmean(evaluation.deltas(name, evaluation.lead)))


def extend(evaluation: Evaluation) -> None:
    weights, key, setup = evaluation.weights or {}, evaluation.options.weight, evaluation.parts["setup"]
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
