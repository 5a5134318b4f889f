"""--weight: what the weights do to the means."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from statistics import fmean

from ..core import TIE, Block, Evaluation, Finding, Json, Message, Voice
from ..stats.sampling import heavy_queries


def _shares(evaluation: Evaluation, name: str) -> Json:
    """How much of the weight got better, stayed the same and got worse, by the lead metric."""
    signs = [(delta > TIE) - (delta < -TIE) for delta in evaluation.deltas(name, evaluation.lead)]
    outcomes = {"better": 1, "same": 0, "worse": -1}
    return {word: evaluation.mean(map(sign.__eq__, signs), evaluation.scored) for word, sign in outcomes.items()}


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    """That equal weights would give another delta is a doubt only if its sign is another."""
    key, name = evaluation.options.weight, evaluation.focus
    if not evaluation.comparisons or not evaluation.scored:
        yield Block("method", say("Queries are weighted by {key}.", key=key))
        return
    comparison = evaluation.comparisons[name]
    template = (
        "By {key}, {name} is better on {better:.1%} of the weight, worse on {worse:.1%} and the same on {same:.1%}."
    )
    yield Block("decision", say(template, key=key, name=name, **comparison["weight_shares"]))
    delta = fmean(evaluation.deltas(name, evaluation.lead))
    is_reversed = round(delta, 4) * round(comparison["delta"][evaluation.lead], 4) < 0
    template = "Queries are weighted by {key}. Counted equally, the delta of {name} would be {delta:+.4f}."
    yield Block("doubt" if is_reversed else "method", say(template, key=key, name=name, delta=delta))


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
    shares = {name: {"weight_shares": _shares(evaluation, name)} for name in evaluation.comparisons}
    return Finding(
        {"qrels": {"weights": version}, "comparisons": shares}, warnings, lambda say: _blocks(say, evaluation)
    )
