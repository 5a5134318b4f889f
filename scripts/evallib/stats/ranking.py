"""The best of many runs: which could be the best, and what the winner will gain. Numbers in, numbers out.

`runs` holds each run's per-query values, higher being better, in the order of `groups` and `weights`.
"""

from __future__ import annotations

import math
import random
from collections.abc import Hashable, Sequence
from itertools import compress
from operator import sub

from . import ALPHA, MIN_UNITS
from .sampling import Sample

_SPLITS = 25
_TIE = 1e-9


def tied_with_best(
    runs: Sequence[Sequence[float]], groups: Sequence[Hashable], weights: Sequence[float] | None = None
) -> list[bool]:
    """For each run, whether it could be the truly best one, which is marked at least 95% of the time.

    This is Gupta's subset selection. A run is out when the winner beats it in a one-sided paired t-test. Any of
    its rivals could have won by luck, so they share the 5% (Bonferroni); copies of a run are one rival. Resampling
    every pair would use the runs' correlation, but takes quadratic time and narrows the set very little.
    """
    sample = Sample(groups, weights, cautious=True)
    totals = [tuple(sample.totals(run)) for run in runs]
    rivals = len(set(totals)) - 1
    if sample.units < MIN_UNITS or rivals < 1:
        return [True] * len(runs)
    winner = runs[first_best([math.fsum(total) for total in totals])]
    tests = [sample.test(list(map(sub, winner, run))) for run in runs]
    return [test.p is None or test.p / 2 >= ALPHA / rivals for test in tests]


def held_out_delta(
    runs: Sequence[Sequence[float]], groups: Sequence[Hashable], weights: Sequence[float] | None = None
) -> float | None:
    """The winner's gain over the first run on queries that did not choose it; None with under six units.

    Each half of the units picks a winner, which is scored on the other half, over several seeded splits. Larger
    choosing parts are less pessimistic but noisier, and leaving out one query at a time is worse than no correction.
    The first run competes too, so the result can be negative. It is never above the winner's plain gain.
    """
    sample = Sample(groups, weights)
    if sample.units < MIN_UNITS:
        return None
    gains = [sample.totals(list(map(sub, run, runs[0]))) for run in runs]
    wholes = [math.fsum(gain) for gain in gains]
    generator = random.Random(0)
    held_out = []
    for _ in range(_SPLITS):
        keys = [generator.random() for _ in range(sample.units)]  # unlike shuffle, the same on every Python
        median = sorted(keys)[sample.units // 2]
        chosen = [key < median for key in keys]
        one = [math.fsum(compress(gain, chosen)) for gain in gains]
        other = list(map(sub, wholes, one))
        held_out += [one[first_best(other)], other[first_best(one)]]
    return math.fsum(held_out) / (_SPLITS * sample.queries)


def first_best(sums: Sequence[float]) -> int:
    """The place of the highest sum, or of the first that only rounding sets apart from it."""
    bar = max(sums) - _TIE
    return next(place for place, total in enumerate(sums) if total >= bar)
