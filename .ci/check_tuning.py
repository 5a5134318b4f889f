"""What --fuse and --choose-threshold promise, on real runs: choose on some queries, and score on the others.

usage: check_tuning.py DATA_FOLDER
"""

from __future__ import annotations

import math
import random
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from common import evaluate, require
from evallib.stats import fusion, threshold
from tuning_data import Collection, load

SUBSET = 50
TRIALS = 400
K = 10

Values = Sequence[Sequence[float]]  # by setting, then by query


class Trial(NamedTuple):
    """Three figures for one gain."""

    shown: float
    held_out: float
    seen: float


def ndcg(ranks: Mapping[str, int], grades: Mapping[str, float]) -> float:
    ideal = sorted(grades.values(), reverse=True)[:K]
    gain = sum((2 ** grades[doc] - 1) / math.log2(rank + 1) for doc, rank in ranks.items() if rank <= K)
    return gain / sum((2**grade - 1) / math.log2(rank + 1) for rank, grade in enumerate(ideal, 1))


def score(collection: Collection, settings: Sequence[fusion.Setting]) -> Values:
    rows = []
    for query, grades in collection.grades.items():
        relevant = {doc for doc, grade in grades.items() if grade}
        rows.append([ndcg(ranks, grades) for ranks in fusion.ranks(collection.lists[query], settings, relevant)])
    return list(zip(*rows))


def among(values: Values, queries: Sequence[int]) -> Values:
    return [[row[query] for query in queries] for row in values]


def with_error(samples: Sequence[float]) -> str:
    return f"{fmean(samples):+.4f} (standard error {stdev(samples) / math.sqrt(len(samples)):.4f})"


def check_report(name: str, collection: Collection, values: Values, advice: str) -> None:
    """The command gives the figures that the trials below are about."""
    found = evaluate([*collection.flags(), "--fuse", "a,b"])["fusion"]
    errors = [abs(row["mean"] - fmean(expected)) for row, expected in zip(found["settings"], values)]
    require(len(errors) == len(values) and max(errors) < 1e-9, f"{name}: the report has other means")
    means = {key: round(found[key]["mean"], 4) for key in ("best_single", "plain", "best", "held_out")}
    print(f"{name}: {means}, advice {found['advice']}")
    require(found["advice"] == advice, f"the advice should be {advice}")


def check_held_out(name: str, settings: Sequence[fusion.Setting], values: Values) -> None:
    """The gain is over the single run that is best on all queries, and over the one that the subset would pick."""
    generator = random.Random(0)
    queries = range(len(values[0]))
    truly_best = fusion.tune(settings, values, queries).best_single
    trials: dict[str, list[Trial]] = {"the better run": [], "the run that the subset picks": []}
    for _ in range(TRIALS):
        order = generator.sample(queries, len(queries))
        tuning = fusion.tune(settings, among(values, order[:SUBSET]), range(SUBSET))
        assert tuning.held_out
        gains = tuning.held_out.mean - tuning.means[truly_best], tuning.held_out.over_chosen_single.delta
        for rows, single, held_out in zip(trials.values(), (truly_best, tuning.best_single), gains):
            seen = fmean(values[tuning.best][query] - values[single][query] for query in order[SUBSET:])
            rows.append(Trial(tuning.means[tuning.best] - tuning.means[single], held_out, seen))
    for rival, rows in trials.items():
        mean = Trial(*map(fmean, zip(*rows)))
        errors = [trial.held_out - trial.seen for trial in rows]
        print(
            f"{name}, {SUBSET} queries, over {rival}: the best setting shows {mean.shown:+.4f}, held out "
            f"{mean.held_out:+.4f}, the other queries see {mean.seen:+.4f}; off by {with_error(errors)}"
        )
        require(abs(fmean(errors)) <= 0.005, "the held-out gain is off by more than 0.005")


def check_noise(name: str, collection: Collection, settings: Sequence[fusion.Setting]) -> None:
    """The noise is the first run's own documents in a random order, which is harder to dismiss than strangers."""
    generator = random.Random(0)
    queries = range(len(collection.lists))
    draws = []  # scoring is slow, so each trial takes each of its queries from one of a few draws
    for _ in range(600 // len(queries)):
        lists = {}
        for query, (real, _other) in collection.lists.items():
            lists[query] = [real, real._replace(docs=generator.sample(real.docs, len(real.docs)))]
        draws.append(list(zip(*score(collection._replace(lists=lists), settings))))
    advice: Counter[str] = Counter()
    for _ in range(TRIALS):
        rows = [generator.choice(draws)[query] for query in generator.sample(queries, min(SUBSET, len(queries)))]
        advice[fusion.tune(settings, list(zip(*rows)), range(len(rows))).advice] += 1
    print(f"{name}, with noise for a second run: {dict(advice)}")
    require(advice["single"] >= 0.95 * TRIALS, "noise was fused in more than 5% of the trials")


def check_threshold(name: str, collection: Collection, run: int) -> None:
    hits = []
    for query, grades in collection.grades.items():
        docs, scores = collection.lists[query][run]
        hits += [value for doc, value in zip(docs[:K], scores) if grades.get(doc)][:1]
    generator = random.Random(0)
    known = min(SUBSET, len(hits) * 2 // 3)
    for share in (0.05, 0.1, 0.2):
        lost = []
        for _ in range(2000):
            generator.shuffle(hits)
            cut = threshold.choose(hits[:known], share, threshold.AT_LEAST)
            assert cut is not None
            lost.append(fmean(value < cut for value in hits[known:]))
        print(f"{name}, run {run + 1}, a cut for {share:.0%} from {known} hits loses {with_error(lost)} of the others")
        require(fmean(lost) <= share + 2 * stdev(lost) / math.sqrt(len(lost)), "the cut lost more than its share")


def main(data: Path) -> None:
    for name, advice in (("scifact", "tuned"), ("dl19", "single"), ("cranfield", "single")):
        collection = load(data, name)
        with_scores = name != "cranfield"
        settings = fusion.grid(2, with_scores)
        values = score(collection, settings)
        check_report(name, collection, values, advice)
        if len(collection.grades) > 2 * SUBSET:
            check_held_out(name, settings, values)
        check_noise(name, collection, settings)
        for run in range(2 * with_scores):
            check_threshold(name, collection, run)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
