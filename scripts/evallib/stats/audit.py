"""Audit a model's labels: a person grades a random sample, which corrects the delta between two runs.

The target is the mean delta of DCG@k, over the DCG of k top grades. Unlike nDCG it is a weighted sum of the gains,
so a sample of them estimates it with an honest interval. Gains run from 0 to 1.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from . import ALPHA
from .sampling import Sample, holm, t_critical

FEWEST = 50  # labels

Pair = tuple[str, str]  # a query and a document
Labels = Mapping[str, Mapping[str, float]]
Tops = Mapping[str, Sequence[str]]


class Draw(NamedTuple):
    queries: list[str]
    weights: dict[Pair, float]  # what a gain of 1 adds to the delta, for each pair that the runs rank differently
    model: dict[Pair, float]  # the model's gain for each of those
    sample: dict[Pair, float]  # the pairs to grade, sorted, each with the chance that it had of being drawn


class Estimate(NamedTuple):
    model_delta: float
    delta: float
    ci95: list[float]  # for these queries
    ci95_population: list[float] | None  # for queries like these; None with a single query or group
    verdict: str  # by ci95_population
    model_verdict: str


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _seed(labels: Labels, lists: list[list[list[str]]], k: int, size: int) -> str:
    """A digest of the inputs. It takes only the order of the gains, so that a sheet serves any scale of gain."""
    levels = {gain: n for n, gain in enumerate(sorted({gain for gains in labels.values() for gain in gains.values()}))}
    graded = [(query, sorted((doc, levels[gain]) for doc, gain in labels[query].items())) for query in sorted(labels)]
    return _digest(graded, sorted(lists), k, size)


def draw(labels: Labels, baseline: Tops, candidate: Tops, k: int, budget: int) -> Draw:
    """Choose up to `budget` pairs from the queries of `labels`, favouring those that move the delta most.

    Priority sampling gives exactly that many, with chances that are simple to state. The size is in the seed,
    so that part of a sheet is not a smaller draw.
    """
    if budget < 3:
        raise ValueError("the interval needs a budget of 3 or more")
    queries = sorted(labels)
    lists = [[list(run.get(query, ())[:k]) for query in queries] for run in (baseline, candidate)]
    discounts = [1 / math.log2(rank + 1) for rank in range(1, k + 1)]
    scale = len(queries) * math.fsum(discounts)
    weights = {}
    for query, old, new in zip(queries, *lists):
        before, after = dict(zip(old, discounts)), dict(zip(new, discounts))
        for doc in sorted({*old, *new}):
            if change := after.get(doc, 0.0) - before.get(doc, 0.0):
                weights[query, doc] = change / scale
    model = {(query, doc): labels[query].get(doc, 0.0) for query, doc in weights}
    if len(weights) <= budget:
        return Draw(queries, weights, model, dict.fromkeys(weights, 1.0))
    seed = _seed(labels, lists, k, budget)
    keys = sorted(((int(_digest(seed, pair), 16) + 1) / 2**256 / abs(weight), pair) for pair, weight in weights.items())
    threshold = keys[budget][0]
    drawn = sorted(pair for _, pair in keys[:budget])
    return Draw(queries, weights, model, {pair: min(1.0, abs(weights[pair]) * threshold) for pair in drawn})


def _fit(model: Sequence[float], person: Sequence[float]) -> tuple[float, float]:
    """The least-squares intercept and slope. A slope held within 0 to 1 lets a poor model do little harm."""
    if not model:
        return 0.0, 0.0
    x, y, slope = fmean(model), fmean(person), 0.0
    if len(set(model)) > 1:
        slope = fmean((f - x) * (gain - y) for f, gain in zip(model, person)) / fmean((f - x) ** 2 for f in model)
        slope = min(1.0, max(0.0, slope))
    return y - slope * x, slope


def estimate(drawn: Draw, person: Mapping[Pair, float], groups: Mapping[str, Hashable] | None = None) -> Estimate:
    """The delta as the person would have judged it: the model's fitted gains, plus their sampled errors.

    `person` has a gain for every pair of the sample. A query that `groups` does not name stands alone.
    """
    queries, weights, model, sample = drawn
    intercept, slope = _fit([model[pair] for pair in sample], [person[pair] for pair in sample])
    fitted = {pair: intercept + slope * gain for pair, gain in model.items()}
    errors = {pair: weights[pair] * (person[pair] - fitted[pair]) / chance for pair, chance in sample.items()}
    parts: dict[str, list[float]] = {query: [] for query in queries}
    for pair, weight in weights.items():
        parts[pair[0]] += [weight * fitted[pair], errors.get(pair, 0.0)]
    shares = [math.fsum(part) for part in parts.values()]
    delta, margin, size = math.fsum(shares), 0.0, len(sample)
    if size < len(weights):
        seen = math.fsum((1 - chance) * errors[pair] ** 2 for pair, chance in sample.items()) * size / (size - 2)
        # One more full-sized error, since a sample may hold none of a good model's rare mistakes.
        unseen = fmean((1 - chance) * (weights[pair] / chance) ** 2 for pair, chance in sample.items())
        margin = t_critical(ALPHA, size - 2) * math.sqrt(seen + unseen)
    units = [("group", groups[query]) if groups and query in groups else query for query in queries]
    model_shares = dict.fromkeys(queries, 0.0)
    for pair, weight in weights.items():
        model_shares[pair[0]] += weight * model[pair]
    [test], [model_test] = (
        holm([Sample(units).test([share * len(queries) for share in each])]) for each in (shares, model_shares.values())
    )
    model_delta = math.fsum(weight * model[pair] for pair, weight in weights.items())
    return Estimate(model_delta, delta, [delta - margin, delta + margin], test.ci95, test.verdict, model_test.verdict)
