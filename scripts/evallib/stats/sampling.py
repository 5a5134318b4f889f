"""The queries are a sample: paired tests, intervals and Holm's correction. Numbers in, numbers out."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, compress
from operator import add, mul
from typing import NamedTuple

from . import ALPHA, MIN_UNITS

_POWER = 0.8
ENOUGH_GROUPS = 20  # .ci/check_simulation.py measures how often an interval misses, on both sides of it
EXACT_UNITS = 24  # that differ, up to which all their signs are tried
_DRAWS = 20_000
_NOISE = 1e-12
_TARGETS = (0.01, 0.02, 0.05)


class Test(NamedTuple):
    """A unit is a group of queries, or a query that stands alone."""

    units: int  # without those of weight 0
    differing: int = 0  # the units that have a delta
    p: float | None = None
    ci95: list[float] | None = None
    detectable: float | None = None  # the true delta that would be found with 80% power
    p_adjusted: float | None = None

    @property
    def verdict(self) -> str:
        if self.units < MIN_UNITS or self.p_adjusted is None or not self.ci95:
            return "too_few_queries"
        if self.p_adjusted >= ALPHA:
            return "inconclusive"
        return "better" if sum(self.ci95) > 0 else "worse"

    def is_confirmed_by(self, again: Test) -> bool:
        """Whether another test gives the same verdict, once it is corrected as much as this one."""
        correction = (self.p_adjusted or 1) / self.p if self.p else 1
        return again._replace(p_adjusted=again.p and again.p * correction).verdict == self.verdict


def _beta(x: float, rest: float, a: float, b: float) -> float:
    """The regularized incomplete beta function, by its continued fraction; `rest` is 1 - x, unrounded."""
    if x <= 0:
        return 0.0
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only below this point
        return 1 - _beta(rest, x, b, a)
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log(rest)) / a
    value, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 10_000):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        lower = 1 / ((1 + term * lower) or 1e-300)
        upper = (1 + term / upper) or 1e-300
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    return front / value


def t_tails(t: float, freedom: float) -> float:
    """The chance that Student's t is further from 0 than `t`."""
    return _beta(freedom / (freedom + t * t), t * t / (freedom + t * t), freedom / 2, 0.5)


@lru_cache(maxsize=2**12)
def t_critical(tails: float, freedom: float) -> float:
    low, high = 0.0, 1e6
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if t_tails(middle, freedom) > tails else (low, middle)
    return high


def _signed_sums(values: Sequence[float]) -> list[float]:
    sums = [0.0]
    for value in values:
        sums = [total + signed for signed in (value, -value) for total in sums]
    return sums


def _sign_flip(totals: Sequence[float]) -> float:
    """The share of sign assignments whose sum is at least as far from 0 as the observed one."""
    values = [abs(total) for total in totals if abs(total) > _NOISE]  # a zero has no sign to flip
    bar = abs(math.fsum(totals)) - 1e-9
    if bar <= 0:
        return 1.0
    if len(values) <= EXACT_UNITS:  # count the upper tail from two halves, and double it
        left, right = _signed_sums(values[::2]), sorted(_signed_sums(values[1::2]))
        return 2 * sum(len(right) - bisect_left(right, bar - total) for total in left) / (1 << len(values))
    import random

    generator = random.Random(0)
    draws = [0.0] * _DRAWS
    for start in range(0, len(values), 8):  # one random byte flips eight signs, through a table of their sums
        table = (_signed_sums(values[start : start + 8]) * 128)[:256]
        draws = list(map(add, draws, map(table.__getitem__, generator.randbytes(_DRAWS))))
    return (1 + sum(abs(draw) >= bar for draw in draws)) / (1 + _DRAWS)  # the observed signs count, so p > 0


def _detectable(error: float, freedom: float, family: int) -> float:
    return (t_critical(ALPHA / family, freedom) + t_critical(2 * (1 - _POWER), freedom)) * error


class Sample:
    """The queries as independent units: groups, or queries that stand alone. One of weight 0 is left out.

    Unequal weights and very uneven groups get the cautious errors of `_errors`. `cautious` asks for them with any
    unequal groups.
    """

    def __init__(
        self, groups: Sequence[Hashable], weights: Sequence[float] | None = None, cautious: bool = False
    ) -> None:
        self._counts = [weight > 0 for weight in weights] if weights else [True] * len(groups)
        positive = list(compress(weights or (), self._counts))
        self._weights: list[float] = []  # none if all are equal
        if len(set(positive)) > 1:
            mean = math.fsum(weight / len(positive) for weight in positive)
            self._weights = [weight / mean for weight in positive]  # a mean of 1 keeps the tolerances in scale
        places: dict[Hashable, int] = {}
        self.places = [places.setdefault(group, len(places)) for group in compress(groups, self._counts)]
        self.queries, self.units = len(self.places), len(places)
        self.sizes = self.totals([1.0] * len(groups))
        self._cautious = bool(self._weights) or (cautious and len(set(self.sizes)) > 1)
        self._is_uneven = too_uneven(self.sizes)

    def _weighted(self, values: Iterable[float]) -> list[float]:
        values = compress(values, self._counts)
        return list(map(mul, values, self._weights) if self._weights else values)

    def totals(self, values: Iterable[float]) -> list[float]:
        """Each unit's weighted sum of the queries' values."""
        if self.units == self.queries:
            return self._weighted(values)
        totals = [0.0] * self.units
        for place, value in zip(self.places, self._weighted(values)):
            totals[place] += value
        return totals

    def mean(self, values: Iterable[float]) -> float:
        return math.fsum(self.totals(values)) / self.queries

    def _errors(self, totals: Sequence[float], mean: float) -> list[tuple[float, float]]:
        """The standard errors of the mean, each with its degrees of freedom. The least favourable one counts.

        Without weights there is one, CR1, which is the paired t-test when every query stands alone. With weights,
        neither usual error will do by itself. One that takes each unit's own residual (CR2) is too small when
        the heavy units happen to agree, as skewed deltas mostly do. One that pools all units is too small when
        the heavy ones vary more than the rest.
        """
        squares = [(total - size * mean) ** 2 for total, size in zip(totals, self.sizes)]
        freedom = self.units - 1
        if not (self._cautious or self._is_uneven):
            return [(math.sqrt(math.fsum(squares) * self.units / freedom) / self.queries, freedom)]
        shares = [size / self.queries for size in self.sizes]
        own = math.fsum(square / max(1 - share, _NOISE) for square, share in zip(squares, shares)) / self.queries**2
        squared_shares = math.fsum(share**2 for share in shares)
        satterthwaite = squared_shares**2 / math.fsum(share**4 for share in shares)
        means = [total / size for total, size in zip(totals, self.sizes)]
        centre = math.fsum(means) / self.units
        pooled = squared_shares * math.fsum((value - centre) ** 2 for value in means) / freedom
        return [(math.sqrt(own), min(satterthwaite, freedom)), (math.sqrt(pooled), freedom)]

    def test(self, deltas: Sequence[float], permutation: bool = False, family: int = 1) -> Test:
        """Test one mean delta, as one of `family` candidates."""
        totals = self.totals(deltas)
        differing = _differing(totals)
        if self.units < 2:
            return Test(self.units, differing, 1.0 if self.units else None)
        mean = math.fsum(self._weighted(deltas)) / self.queries
        errors = self._errors(totals, mean)
        by_t = [t_tails(mean / error, freedom) for error, freedom in errors if error > _NOISE]  # else t is infinite
        p = max(by_t) if by_t and not permutation else _sign_flip(totals)
        if self._cautious:  # flipping assumes symmetry, and a few heavy units do not average a skew away
            p = max([p, *by_t])
        if differing < MIN_UNITS <= self.units and p < ALPHA:  # t takes the many zeros for evidence
            p = _sign_flip(totals)
        margin = max(t_critical(ALPHA, freedom) * error for error, freedom in errors)
        detectable = max(_detectable(*each, family) for each in errors) if by_t else None
        return Test(self.units, differing, p, [mean - margin, mean + margin], detectable)

    def queries_needed(self, deltas: Sequence[float], family: int) -> dict[str, int] | None:
        """For true deltas of 0.01, 0.02 and 0.05, how many queries like these, in all, give 80% power.

        This is `detectable` solved for the size, among `family` candidates. It is None when the deltas show no spread
        to go by, and when a few queries hold most of the weight, since more light ones would not help.
        """
        totals = self.totals(deltas)
        differing = _differing(totals)
        if differing < MIN_UNITS or heavy_queries(self._weights):
            return None
        fewest = math.ceil(MIN_UNITS * self.units / differing)  # there is no verdict until six units differ

        def needed(delta: float, error: float, freedom: float) -> int:
            def asked(units: int) -> int:
                """The units that the critical values of so many call for. It falls as they grow."""
                grown = max(1.0, (freedom + 1) * units / self.units - 1)
                grown = float(f"{grown:.2g}") if grown > 100 else grown  # t hardly moves there, and is slow to find
                return max(fewest, math.ceil(self.units * (_detectable(error, grown, family) / delta) ** 2))

            units = asked(asked(fewest))  # once overshoots, so twice lands just short
            while asked(units) > units:
                units += 1
            return math.ceil(units * self.queries / self.units)

        errors = [each for each in self._errors(totals, self.mean(deltas)) if each[0] > _NOISE]
        return {str(delta): max(needed(delta, *each) for each in errors) for delta in _TARGETS} if errors else None


def _differing(totals: Sequence[float]) -> int:
    return sum(abs(total) > _NOISE for total in totals)


def holm(tests: Sequence[Test], least: int = 1) -> list[Test]:
    """With adjusted p. A test of under `least` units gets none, and costs the others nothing."""
    family = sorted((test.p or 0.0, place) for place, test in enumerate(tests) if test.units >= least)
    adjusted = list(tests)
    highest = 0.0
    for done, (p, place) in enumerate(family):
        highest = max(highest, min(1.0, (len(family) - done) * p))
        adjusted[place] = tests[place]._replace(p_adjusted=highest)
    return adjusted


def too_uneven(sizes: Sequence[float]) -> bool:
    """Whether groups are worth so few equal ones (Kish's effective size) that the usual error is too small."""
    return sum(sizes) ** 2 < min(0.75 * len(sizes), ENOUGH_GROUPS) * sum(size * size for size in sizes)


def heavy_queries(weights: Sequence[float]) -> int | None:
    """How many queries hold half of the weight, if they are few: at most a fifth of all, and at most 100."""
    running = list(accumulate(sorted(weights, reverse=True)))
    if not running or not running[-1]:
        return None
    count = bisect_left(running, running[-1] * (0.5 - _NOISE)) + 1
    return count if count <= min(len(running) / 5, 100) else None
