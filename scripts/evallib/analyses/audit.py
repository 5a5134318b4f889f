"""Audit a model's labels: a person grades a random sample, which corrects the delta between two runs.

The target is the mean delta of DCG@k, over the DCG of k top grades. Unlike nDCG it is a weighted sum of the gains,
so a sample of them estimates it with an honest interval. Gains run from 0 to 1.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ..core import Evaluation, Json, Options, Run, Voice
from ..read import sheets
from ..read.source import Input
from ..stats.sampling import ALPHA, t_critical, test_family, verdict
from .evidence import verdict_word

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
        test_family([[share * len(queries) for share in each]], units, permutation=False)
        for each in (shares, model_shares.values())
    )
    model_delta = math.fsum(weight * model[pair] for pair, weight in weights.items())
    verdicts = verdict(delta, test, test.units), verdict(model_delta, model_test, test.units)
    return Estimate(model_delta, delta, [delta - margin, delta + margin], test.ci95, *verdicts)


# ---- From labels and runs to the report --------------------------------------------------------


def top_grade(queries: Mapping[str, Any], options: Options) -> float:
    """The grade whose gain is 1: the top of a stated scale, or else the highest that the model gave."""
    top: float = options.scale.max_grade or max([1, *(query.ideal[0] for query in queries.values() if query.ideal)])
    return top


def draw_for(queries: Mapping[str, Any], runs: Sequence[Run], options: Options, budget: int, top: float) -> Draw:
    worth = options.scale.worth
    gains = {q: {doc: worth(grade) / worth(top) for doc, grade in query.grades.items()} for q, query in queries.items()}
    baseline, candidate = ({query_id: answer.top for query_id, answer in run.answers.items()} for run in runs)
    return draw(gains, baseline, candidate, options.k[0], budget)


def _graded(source: Input, queries: Mapping[str, Any]) -> dict[Pair, tuple[int, float]]:
    """Each row's line and grade."""
    rows: dict[Pair, tuple[int, float]] = {}
    for line, row in sheets.rows_of(source):
        query_id = sheets.id_of(source, line, row, "query_id", queries)
        pair = (
            query_id,
            sheets.id_of(source, line, row, "doc_id", queries[query_id].grades if query_id in queries else ()),
        )
        if row["grade"] is None:
            source.problem(line, "the grade is blank, and a sample with gaps is not random", "grade every row")
        elif (grade := sheets.grade_of(source, line, row["grade"])) is not None and rows.setdefault(
            pair, (line, grade)
        )[1] != grade:
            source.problem(line, f"this pair has another grade on line {rows[pair][0]}", "keep one of the rows")
    return rows


def _audited(source: Input, evaluation: Evaluation) -> Json | None:
    """Draw the sample again, and estimate if the sheet is just that."""
    queries, options = evaluation.labels.queries, evaluation.options
    rows = _graded(source, queries)
    if source.problems:
        return None
    top = max([top_grade(queries, options), *(grade for _, grade in rows.values())])
    drawn = draw_for(queries, list(evaluation.runs.values()), options, max(len(rows), FEWEST), top)
    fix = "use a sheet from label.py audit, not from queue, with the labels, runs and k that it was drawn from"
    if strangers := [line for pair, (line, _) in rows.items() if pair not in drawn.weights]:
        source.refuse(strangers[0], f"the two runs do not rank this pair differently in their top {options.k[0]}", fix)
    if rows.keys() != drawn.sample.keys():
        cause = f"these {len(rows)} rows are not the random sample of these labels and runs, or rows were removed"
        source.refuse(0, cause, fix)
    person = {pair: options.scale.worth(grade) / options.scale.worth(top) for pair, (_, grade) in rows.items()}
    found = estimate(drawn, person, {query_id: query.group for query_id, query in queries.items() if query.group})
    same = [queries[query_id].grades.get(doc, 0) == grade for (query_id, doc), (_, grade) in rows.items()]
    return {**found._asdict(), "agreement": fmean(same) if same else None, "labels": len(rows), "top_grade": top}


def _sentences(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    ((name, comparison),) = evaluation.data["comparisons"].items()
    audit, decided = comparison["audit"], ("better", "worse")
    ours, theirs = audit["verdict"], audit["model_verdict"]
    if ours == "too_few_queries":
        template = "**Audit: too few queries** for a verdict on {name}."
    elif ours == theirs == "inconclusive":
        template = "**Audit: still inconclusive** for {name}, by a person's grades as by the model's."
    elif ours == theirs:
        template = "**Audit: the model's verdict stands**: by a person's grades too, {name} comes out {word}."
    elif theirs not in decided:
        template = "**Audit: the model's labels could not decide**, but by a person's grades {name} is {word}."
    elif ours in decided:
        template = "**Audit: the model's verdict is reversed**: by a person's grades {name} is {word}."
    else:
        template = "**Audit: the model's verdict is not confirmed**: by a person's grades, {name} comes out {word}."
    yield say(template, name=name, word=verdict_word(say, ours))
    template = (
        "From {labels} sampled grades, the delta of DCG@{k} (not nDCG) is {delta:+.4f}, against the model's "
        "{model_delta:+.4f}; the two gave the same grade to {agreement:.0%} of the sample."
    )
    yield say(template, **audit, k=evaluation.options.k[0])
    template = (
        "The 95% interval is {own[0]:+.4f} to {own[1]:+.4f} for these queries, and {like[0]:+.4f} to {like[1]:+.4f} "
        "for queries like them, which gives the verdict."
    )
    yield say(template, own=audit["ci95"], like=audit["ci95_population"] or [None, None])
    if audit["ci95"][0] < audit["ci95"][1]:
        yield say("Even 200 grades leave about ±0.05.")


def extend(evaluation: Evaluation) -> None:
    reader, outcome = evaluation.reader, evaluation.parts["outcome"]
    audit, _ = reader.read(evaluation.options.audit, "labels", lambda source: _audited(source, evaluation))
    reader.finish()
    evaluation.data["comparisons"][evaluation.shown[1]]["audit"] = audit
    evaluation.parts["outcome"] = lambda say, _: [list(_sentences(say, evaluation)), *outcome(say, evaluation)]
