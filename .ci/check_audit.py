"""Whether an audit of a model's labels recovers NIST's delta on TREC DL 2021, and how many labels it saves.

usage: check_audit.py DATA_FOLDER

The saving is against a person who grades random whole queries until the t interval is as narrow. That person is
charged only for the pairs that the runs rank differently, and is credited for using up the finite set of queries.
"""

from __future__ import annotations

import gzip
import math
import random
import sys
from itertools import combinations
from pathlib import Path
from statistics import fmean, median, stdev
from typing import NamedTuple

from common import require
from evallib.stats.audit import Labels, Tops, draw, estimate
from evallib.stats.sampling import t_critical

K = 10
PAIRS = 500
MODELS = ("gpt4o", "haiku", "llama8b")


class Trial(NamedTuple):
    held: bool
    half_width: float
    saving: float


def rows(path: Path) -> list[list[str]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [line.split() for line in lines]


def read_labels(path: Path) -> Labels:
    labels: dict[str, dict[str, float]] = {}
    for query, _, doc, grade in rows(path):
        labels.setdefault(query, {})[doc] = (2 ** int(grade) - 1) / 7
    return labels


def read_run(path: Path) -> Tops:
    run: dict[str, list[str]] = {}
    for query, _, doc, *_ in sorted(rows(path), key=lambda row: int(row[3])):
        run.setdefault(query, []).append(doc)
    return run


def dcg(labels: Labels, run: Tops, query: str) -> float:
    discounts = [1 / math.log2(rank + 1) for rank in range(1, K + 1)]
    return sum(labels[query].get(doc, 0) * discount for doc, discount in zip(run.get(query, ()), discounts)) / sum(
        discounts
    )


def share_of_queries(deltas: list[float], half_width: float, critical: dict[int, float]) -> float:
    """The share of the queries that must be graded whole for an interval this narrow."""
    spread, total = stdev(deltas), len(deltas)
    return min(n for n, t in critical.items() if t * spread * math.sqrt(1 / n - 1 / total) <= half_width) / total


def trials(human: Labels, model: Labels, pairs: list[tuple[Tops, Tops]], budget: int) -> list[Trial]:
    critical = {queries: t_critical(0.05, queries - 1) for queries in range(2, len(human) + 1)}
    done = []
    for old, new in pairs:
        drawn = draw({query: model.get(query, {}) for query in human}, old, new, K, budget)
        if len(drawn.weights) <= budget:  # exact, so it would flatter the figures
            continue
        low, high = estimate(drawn, {(query, doc): human[query].get(doc, 0) for query, doc in drawn.sample}).ci95
        deltas = [dcg(human, new, query) - dcg(human, old, query) for query in human]
        whole = share_of_queries(deltas, (high - low) / 2, critical) * len(drawn.weights)
        done.append(Trial(low <= fmean(deltas) <= high, (high - low) / 2, whole / budget))
    return done


def main(folder: Path) -> None:
    human = read_labels(folder / "human.qrels.gz")
    models = {name: read_labels(folder / f"{name}.qrels.gz") for name in MODELS}
    runs = [read_run(path) for path in sorted((folder / "runs").glob("*.run.gz"))]
    pairs = random.Random(0).sample(list(combinations(runs, 2)), PAIRS)
    print("labels  model     pairs   held  median half-width  whole queries need")
    for budget in (100, 200):
        savings = {}
        for name, model in {**models, "no model": {}}.items():
            done = trials(human, model, pairs, budget)
            held, savings[name] = fmean(trial.held for trial in done), median(trial.saving for trial in done)
            width = median(trial.half_width for trial in done)
            print(f"{budget:6}  {name:8}  {len(done):5}  {held:5.1%}  {width:17.3f}  {savings[name]:17.2f}x")
            require(held >= 0.93, f"with {name} and {budget} labels, the interval held {held:.1%} of the time")
        require(savings["gpt4o"] >= 1.8, f"at {budget} labels, whole queries need only {savings['gpt4o']:.2f}x")
        alone = (1 - 1 / savings["no model"]) / (1 - 1 / savings["gpt4o"])
        print(f"the sampling alone saves {alone:.0%} of the labels that are saved with gpt4o")


if __name__ == "__main__":
    require(len(sys.argv) == 2, "usage: check_audit.py DATA_FOLDER")
    main(Path(sys.argv[1], "dl21"))
