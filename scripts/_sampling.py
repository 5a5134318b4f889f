"""The queries are a sample: paired tests, intervals and Holm's correction. Numbers in, numbers out."""

from __future__ import annotations

import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple

_ALPHA = 0.05
_POWER = 0.8
_MIN_UNITS = 6  # five sign flips cannot give a two-sided p under 2/32
_EXACT_UNITS = 24
_DRAWS = 20_000
_NOISE = 1e-12


class Test(NamedTuple):
    p: float | None
    p_adjusted: float | None
    ci95: list[float] | None
    detectable: float | None  # the true delta that would be found with 80% power
    differing: int  # how many units (groups, or queries that stand alone) have a delta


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


def t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t is further from 0 than `t`."""
    return _beta(freedom / (freedom + t * t), t * t / (freedom + t * t), freedom / 2, 0.5)


@lru_cache(maxsize=64)
def t_critical(tails: float, freedom: int) -> float:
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
    if len(values) <= _EXACT_UNITS:  # count the upper tail from two halves, and double it
        left, right = _signed_sums(values[::2]), sorted(_signed_sums(values[1::2]))
        return 2 * sum(len(right) - bisect_left(right, bar - total) for total in left) / (1 << len(values))
    generator = random.Random(0)
    draws = [0.0] * _DRAWS
    for start in range(0, len(values), 8):  # one random byte flips eight signs, through a table of their sums
        table = (_signed_sums(values[start : start + 8]) * 128)[:256]
        draws = list(map(add, draws, map(table.__getitem__, generator.randbytes(_DRAWS))))
    return (1 + sum(abs(draw) >= bar for draw in draws)) / (1 + _DRAWS)  # the observed signs count, so p > 0


def _test(deltas: Sequence[float], groups: Sequence[Hashable], permutation: bool, family: int) -> Test:
    """Test one mean delta. With every query in its own group, CR1 is exactly the paired t-test."""
    if not deltas:
        return Test(None, None, None, None, 0)
    totals: dict[Hashable, float] = dict.fromkeys(groups, 0.0)
    for group, delta in zip(groups, deltas):
        totals[group] += delta
    freedom = len(totals) - 1
    differing = sum(abs(total) > _NOISE for total in totals.values())
    if not freedom:
        return Test(1.0, None, None, None, differing)
    mean = math.fsum(deltas) / len(deltas)
    squares = math.fsum((totals[group] - size * mean) ** 2 for group, size in Counter(groups).items())
    error = math.sqrt(squares * len(totals) / freedom) / len(deltas)
    steady = error <= _NOISE  # t would be 0/0 or infinite
    p = _sign_flip(list(totals.values())) if permutation or steady else t_tails(mean / error, freedom)
    if differing < _MIN_UNITS <= len(totals) and p < _ALPHA:  # t takes the many zeros for evidence
        p = _sign_flip(list(totals.values()))
    margin = t_critical(_ALPHA, freedom) * error
    detectable = (t_critical(_ALPHA / family, freedom) + t_critical(2 * (1 - _POWER), freedom)) * error
    return Test(p, None, [mean - margin, mean + margin], None if steady else detectable, differing)


def test_family(candidates: Sequence[Sequence[float]], groups: Sequence[Hashable], permutation: bool) -> list[Test]:
    """Test each candidate's per-query deltas, with Holm's correction across the candidates."""
    tests = [_test(deltas, groups, permutation, len(candidates)) for deltas in candidates]
    highest = 0.0
    for done, (p, place) in enumerate(sorted((test.p, n) for n, test in enumerate(tests) if test.p is not None)):
        highest = max(highest, min(1.0, (len(tests) - done) * p))
        tests[place] = tests[place]._replace(p_adjusted=highest)
    return tests


def verdict(delta: float, test: Test, units: int) -> str:
    if units < _MIN_UNITS or test.p_adjusted is None:
        return "too_few_queries"
    if test.p_adjusted >= _ALPHA:
        return "inconclusive"
    return "better" if delta > 0 else "worse"


def uneven(sizes: Sequence[int]) -> bool:
    """Whether the groups are worth under three quarters of as many equal ones (Kish's effective size)."""
    return sum(sizes) ** 2 < 0.75 * len(sizes) * sum(size * size for size in sizes)
