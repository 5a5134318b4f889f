"""Which parts of a sample moved, and which differ from the whole, when many parts are looked at."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import truediv

from . import ALPHA, MIN_UNITS
from .sampling import EXACT_UNITS, Sample, Test, t_tails


def test(part: Sample, values: Sequence[float], permutation: bool) -> Test:
    """Whether the part's mean is 0.

    A correction for many parts asks for small p, and there t is too bold when few queries differ: six losses of 1
    among ten queries give 0.005 by t, though one in 32 such sixes agree by chance. So the signs must confirm it.
    """
    found = part.test(values, permutation)
    if found.p is not None and found.p < ALPHA and found.differing <= EXACT_UNITS:
        return found._replace(p=max(found.p, part.test(values, permutation=True).p or 0))
    return found


class Whole:
    """All the queries, to hold a part against."""

    def __init__(self, sample: Sample, values: Sequence[float]) -> None:
        means = list(map(truediv, sample.totals(values), sample.sizes))
        self._mean = sample.mean(values)
        self._misses = [(each.count(0), len(each)) for each in (means, values)]
        self._freedom = max(1, sample.units - 1)
        self._variance = math.fsum((mean - self._mean) ** 2 for mean in means) / self._freedom

    def p_dead(self, part: Sample) -> float:
        """The chance that a part drawn at random scores 0 throughout: 6 of 16 misses in 45 give 0.001.

        A part may hold whole groups or single queries of them, so the likelier of those two draws counts.
        """
        draws = range(part.units)
        return max(math.prod(max(0, misses - n) / (total - n) for n in draws) for misses, total in self._misses)

    def p_apart(self, part: Sample, values: Sequence[float]) -> float:
        """The chance that a part drawn at random is as far from the whole's mean.

        Scores are skewed. The part's own spread is then too small on the short side, where its values bunch, and the
        whole's on the long side, so the less favourable of the two counts.
        """
        if part.units < MIN_UNITS or self._variance < 1e-24:
            return 1.0
        gaps = [value - self._mean for value in values]
        error = math.sqrt(self._variance) * math.hypot(*part.sizes) / part.queries
        by_whole = t_tails(part.mean(gaps) / error, self._freedom)
        return by_whole if by_whole >= ALPHA else max(by_whole, part.test(gaps).p or 0)
