"""--weight: what the weights do to the means."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator

from ..core import TIE, Block, Evaluation, Finding, Message, Voice
from ..stats.sampling import heavy_queries


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    """That equal weights would give another delta is a doubt only if its sign is another."""
    key, name = evaluation.options.weight, evaluation.focus
    if len(evaluation.runs) == 1 or not evaluation.scored:
        yield Block("method", say("Queries are weighted by {key}.", key=key))
        return
    delta = math.fsum(evaluation.deltas(name, evaluation.lead)) / len(evaluation.scored)
    weighted = evaluation.lead_mean(name) - evaluation.lead_mean(evaluation.baseline)
    template = "Queries are weighted by {key}. Counted equally, the delta of {name} would be {delta:+.4f}."
    yield Block("doubt" if delta * weighted < -TIE else "method", say(template, key=key, name=name, delta=delta))


def analyse(evaluation: Evaluation) -> Finding:
    weights = evaluation.weights or {}
    version = hashlib.sha256(json.dumps(weights, sort_keys=True).encode()).hexdigest()[:16]
    heavy = heavy_queries(list(weights.values()))
    if not heavy and len(weights) > 2 and 2 * max(weights.values()) > sum(weights.values()):
        heavy = 1
    warnings = []
    if heavy:
        template = "{n} of {total} queries {n:holds|hold} half of the weight, so the means rest mostly on {n:it|them}"
        warnings.append(Message("concentrated_weights", template, {"n": heavy, "total": len(weights)}))
    return Finding({"qrels": {"weights": version}}, warnings, lambda say: _blocks(say, evaluation))
