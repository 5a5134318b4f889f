"""Seeded simulations of what the statistics promise, on per-query scores drawn from TREC DL 2021.

usage: check_simulation.py DATA_FOLDER
"""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from common import evaluate, require
from evallib.stats import ALPHA
from evallib.stats.ranking import held_out_delta, tied_with_best
from evallib.stats.sampling import Sample, too_uneven

Runs = Sequence[Sequence[float]]


def sampled(generator: random.Random, runs: Runs, queries: int) -> Runs:
    """New queries like the real ones, whose means are therefore the truth."""
    places = generator.choices(range(len(runs[0])), k=queries)
    return [[run[place] for place in places] for run in runs]


def levelled(runs: Runs) -> Runs:
    means = map(fmean, runs)
    return [[value - mean for value in run] for run, mean in zip(runs, means)]


def check_best(generator: random.Random, runs: Runs) -> None:
    for title, equal in (("as they are", False), ("made equal", True)):
        held, plain, held_out = [], [], []
        for _ in range(600):
            chosen = generator.sample(runs, 20)
            truth = levelled(chosen) if equal else chosen
            best = 1 if equal else max(range(20), key=lambda place: fmean(truth[place]))
            sample = sampled(generator, truth, 50)
            held.append(tied_with_best(sample, range(50))[best])
            plain.append(max(map(fmean, sample)) - fmean(sample[0]))
            held_out.append(held_out_delta(sample, range(50)) or 0.0)
        print(f"20 runs {title}: the tied set holds the best {fmean(held):.1%} of the time")
        require(fmean(held) >= 0.93, "the tied set misses the best too often")
        if equal:
            print(f"  the winner's gain is {fmean(plain):+.4f} on its own queries, and {fmean(held_out):+.4f} held out")
            require(abs(fmean(held_out)) < 0.005, "the held-out gain of equal runs is not near 0")


def check_weights(generator: random.Random, runs: Runs) -> None:
    for queries in (30, 100, 500):
        weights, false = [1 / rank for rank in range(1, queries + 1)], []
        for _ in range(2000):
            old, new = sampled(generator, levelled(generator.sample(runs, 2)), queries)
            test = Sample(range(queries), weights).test([b - a for a, b in zip(old, new)])
            false.append((test.p or 0) < ALPHA)
        print(f"Zipf weights on {queries} queries: {fmean(false):.1%} false verdicts")
        require(fmean(false) <= 0.06, "too many false verdicts")


def check_groups(generator: random.Random, runs: Runs) -> None:
    """An interval should lie above a true delta of 0 in 2.5% of samples. Half of a delta is shared by its group."""
    for large, small in ((52, 7), (52, 20), (52, 40), (52, 60), (20, 30), (52, 100)):
        sizes = [large, *[4] * small]
        groups = [group for group, size in enumerate(sizes) for _ in range(size)]
        sample, above = Sample(groups), []
        for _ in range(4000):
            old, new = levelled(generator.sample(runs, 2))
            deltas = [b - a for a, b in zip(old, new)]
            shared = generator.choices(deltas, k=len(sizes))
            ends = sample.test([shared[group] + generator.choice(deltas) for group in groups]).ci95
            above.append(bool(ends and ends[0] > 0))
        worth = sum(sizes) ** 2 / sum(size * size for size in sizes)
        print(f"{len(sizes)} groups worth {worth:.0f} equal ones: {fmean(above):.1%} of the intervals are too high")
        require(too_uneven(sizes) or fmean(above) <= 0.045, "an interval that the gate believes misses too often")


def main(folder: Path) -> None:
    named = [f"--run={path}" for path in sorted((folder / "runs").iterdir())]
    report = evaluate([f"--qrels={folder / 'human.qrels.gz'}", *named])
    runs = [[row["ndcg@10"] for row in run["per_query"].values()] for run in report["runs"].values()]
    check_best(random.Random(0), runs)
    check_weights(random.Random(0), runs)
    check_groups(random.Random(0), runs)


if __name__ == "__main__":
    main(Path(sys.argv[1], "dl21"))
