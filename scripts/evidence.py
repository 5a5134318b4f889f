"""How far a difference can be trusted: numbers in, numbers out.

There are two doubts, and they stay apart.

- The queries are a sample: paired tests, intervals and Holm's correction (_test_family, _verdict).
- The labels are incomplete: the range of the nDCG delta over all gradings of the unjudged results,
  labels that would reverse it, and what one more label is worth (_Pool, _label_doubt).

Everything here is internal to the bundle.
"""

from __future__ import annotations

import heapq
import math
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from operator import add
from typing import NamedTuple

__all__: list[str] = []

_ALPHA = 0.05
_POWER = 0.8
_MIN_UNITS = 6  # five sign flips cannot give a two-sided p under 2/32
_EXACT_UNITS = 24
_DRAWS = 20_000
_NOISE = 1e-12
_CHANCE = 0.25  # the guess that an unjudged result reaches a grade; 0.1 to 0.3 order the queue about as well

# ---- The queries are a sample ------------------------------------------------------------------


class _Test(NamedTuple):
    p: float | None
    p_adjusted: float | None
    ci95: list[float] | None
    detectable: float | None  # the true delta that would be found with 80% power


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


def _t_tails(t: float, freedom: int) -> float:
    """The chance that Student's t is further from 0 than `t`."""
    return _beta(freedom / (freedom + t * t), t * t / (freedom + t * t), freedom / 2, 0.5)


@lru_cache(maxsize=64)
def _t_critical(tails: float, freedom: int) -> float:
    low, high = 0.0, 1e6
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_tails(middle, freedom) > tails else (low, middle)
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


def _test(deltas: Sequence[float], groups: Sequence[Hashable], permutation: bool, family: int) -> _Test:
    """Test one mean delta. With every query in its own group, CR1 is exactly the paired t-test."""
    if not deltas:
        return _Test(None, None, None, None)
    totals: dict[Hashable, float] = dict.fromkeys(groups, 0.0)
    for group, delta in zip(groups, deltas):
        totals[group] += delta
    freedom = len(totals) - 1
    if not freedom:
        return _Test(1.0, None, None, None)
    mean = math.fsum(deltas) / len(deltas)
    squares = math.fsum((totals[group] - size * mean) ** 2 for group, size in Counter(groups).items())
    error = math.sqrt(squares * len(totals) / freedom) / len(deltas)
    steady = error <= _NOISE  # t would be 0/0 or infinite
    p = _sign_flip(list(totals.values())) if permutation or steady else _t_tails(mean / error, freedom)
    margin = _t_critical(_ALPHA, freedom) * error
    detectable = (_t_critical(_ALPHA / family, freedom) + _t_critical(2 * (1 - _POWER), freedom)) * error
    return _Test(p, None, [mean - margin, mean + margin], None if steady else detectable)


def _test_family(candidates: Sequence[Sequence[float]], groups: Sequence[Hashable], permutation: bool) -> list[_Test]:
    """Test each candidate's per-query deltas, with Holm's correction across the candidates."""
    tests = [_test(deltas, groups, permutation, len(candidates)) for deltas in candidates]
    highest = 0.0
    for done, (p, place) in enumerate(sorted((test.p, n) for n, test in enumerate(tests) if test.p is not None)):
        highest = max(highest, min(1.0, (len(tests) - done) * p))
        tests[place] = tests[place]._replace(p_adjusted=highest)
    return tests


def _verdict(delta: float, test: _Test, units: int) -> str:
    if units < _MIN_UNITS or test.p_adjusted is None:
        return "too_few_queries"
    if test.p_adjusted >= _ALPHA:
        return "inconclusive"
    return "better" if delta > 0 else "worse"


def _uneven(sizes: Sequence[int]) -> bool:
    """Whether the groups are worth under three quarters of as many equal ones (Kish's effective size)."""
    return sum(sizes) ** 2 < 0.75 * len(sizes) * sum(size * size for size in sizes)


# ---- The labels are incomplete -----------------------------------------------------------------


class _Scale:
    """What all the pools of one comparison share: gains by grade, and discounts by rank."""

    def __init__(self, gains: Sequence[int], discounts: Sequence[float]) -> None:
        self.gains, self.discounts = gains, discounts
        # reach[n] is the sum of the first n discounts, and stops growing at k.
        self.reach = [0.0, *accumulate(discounts)]
        self.reach += [self.reach[-1]] * (2 * len(discounts))


class _Pool:
    """One query's two top-k lists, and what grades for their unjudged documents could do to its delta.

    A document weighs its discount in the candidate less that in the baseline, so that
    delta = sum(weight * gain) / ideal DCG. An extreme grading gives the higher grades to the larger
    weights, which makes it a chain of counts: how many documents reach grade 1, grade 2 and so on.
    Numerator and ideal DCG are both sums over those levels.
    """

    __slots__ = ("known", "levels", "scale", "unjudged")

    def __init__(
        self, grades: Mapping[str, int], baseline: Sequence[str], candidate: Sequence[str], scale: _Scale
    ) -> None:
        weights = dict(zip(candidate, scale.discounts))
        for doc, discount in zip(baseline, scale.discounts):
            weights[doc] = weights.get(doc, 0.0) - discount
        gains = scale.gains
        self.scale = scale
        self.known = math.fsum([weights.pop(doc) * gains[grades[doc]] for doc in weights.keys() & grades.keys()])
        self.unjudged = sorted([(weight, doc) for doc, weight in weights.items()])
        # From the top grade down: (grade, its step in gain, the labels that reach it, at most k).
        # Neighbouring levels that the same labels reach have one best count, so they are merged.
        self.levels: list[tuple[int, int, int]] = []
        values, labelled = list(grades.values()), 0
        for grade in range(len(gains) - 1, 0, -1):
            labelled = min(len(scale.discounts), labelled + values.count(grade))
            top, step = grade, gains[grade] - gains[grade - 1]
            if self.levels and self.levels[-1][2] == labelled:
                top, above, _ = self.levels.pop()
                step += above
            self.levels.append((top, step, labelled))

    def ideal(self) -> float:
        return sum([step * self.scale.reach[labelled] for _, step, labelled in self.levels])

    def _ordered(self, sign: int) -> list[tuple[float, str]]:
        return self.unjudged[::-1] if sign > 0 else self.unjudged

    def extreme(self, sign: int, cap: int | None = None) -> tuple[float, list[int]]:
        """The highest sign * delta that at most `cap` new relevant labels can give, and its chain.

        Dinkelbach's method: maximise numerator - ratio * ideal for a guessed ratio, take the ratio
        of that chain as the next guess, and stop when it no longer rises.
        """
        sums = [0.0, *accumulate([sign * weight for weight, _ in self._ordered(sign)[:cap]])]
        reach, known = self.scale.reach, sign * self.known
        ratio, best = known / self.ideal(), [0] * len(self.levels)
        while True:
            chain = self._best_chain(sums, ratio)
            numerator, ideal = known, 0.0
            for (_, step, labelled), size in zip(self.levels, chain):
                numerator += step * sums[size]
                ideal += step * reach[labelled + size]
            if numerator / ideal <= ratio + 1e-15:
                return ratio, best
            ratio, best = numerator / ideal, chain

    def _best_chain(self, sums: Sequence[float], ratio: float) -> list[int]:
        """A dynamic program over the levels; a lower level counts at least the documents of a higher one."""
        tables: list[list[float]] = []
        for _, step, labelled in self.levels:
            reach = self.scale.reach[labelled : labelled + len(sums)]
            table = [step * (total - ratio * ideal) for total, ideal in zip(sums, reach)]
            tables.append(list(map(add, table, accumulate(tables[-1], max))) if tables else table)
        chain, size = [], len(sums) - 1
        for table in reversed(tables):
            size = table.index(max(table[: size + 1]))
            chain.append(size)
        return chain[::-1]

    def labels(self, sign: int, chain: Sequence[int]) -> Iterator[tuple[str, int]]:
        """The new relevant labels that a chain stands for."""
        ordered = self._ordered(sign)
        for (grade, _, _), start, end in zip(self.levels, [0, *chain], chain):
            yield from ((doc, grade) for _, doc in ordered[start:end])

    def worth(self) -> dict[str, float]:
        """How much a label for each unjudged document is expected to shrink the range, to first order.

        At each end of the range, a document either does or does not reach each level. Learning
        that it is otherwise takes away what that choice adds to the ratio.
        """
        reach = self.scale.reach
        worth = {doc: 0.0 for _, doc in self.unjudged}
        for sign in (-1, 1):
            ratio, chain = self.extreme(sign)
            ends = [(step, size, labelled + size) for (_, step, labelled), size in zip(self.levels, chain)]
            ideal = sum(step * reach[end] for step, _, end in ends)
            for place, (weight, doc) in enumerate(self._ordered(sign)):
                for step, size, end in ends:
                    if place < size:
                        loss = (1 - _CHANCE) * (sign * weight - ratio * (reach[end] - reach[end - 1]))
                    else:
                        loss = _CHANCE * (ratio * (reach[end + 1] - reach[end]) - sign * weight)
                    worth[doc] += step * loss / ideal
        return worth


def _reversal(
    pools: Sequence[_Pool], sign: int, extremes: Sequence[tuple[float, list[int]]], margin: float
) -> list[tuple[int, str, int]]:
    """Few labels that lift the sum of sign * delta above `margin`: the largest step first, across queries."""
    reached = [sign * pool.known / pool.ideal() for pool in pools]
    total = math.fsum(reached)
    chains: dict[int, list[int]] = {}
    heap: list[tuple[float, int, float, list[int]]] = []

    def offer(query: int, used: int) -> None:
        if extremes[query][0] > reached[query]:
            value, chain = pools[query].extreme(sign, used + 1 + used // 16)  # longer strides keep a large k quick
            if value <= reached[query] + _NOISE:  # one label does nothing, though several would
                value, chain = extremes[query]
            heapq.heappush(heap, ((reached[query] - value) / max(1, chain[-1] - used), query, value, chain))

    for query in range(len(pools)):
        offer(query, 0)
    while heap and total <= margin:
        _, query, value, chains[query] = heapq.heappop(heap)
        total += value - reached[query]
        reached[query] = value
        offer(query, chains[query][-1])
    return [(query, *label) for query, chain in chains.items() for label in pools[query].labels(sign, chain)]


def _label_doubt(pools: Sequence[_Pool], tie: float) -> tuple[list[float] | None, list[tuple[int, str, int]] | None]:
    """The lowest and highest mean delta, and (query, document, grade) labels that would flip its sign."""
    if not pools:
        return None, None
    extremes = {sign: [pool.extreme(sign) for pool in pools] for sign in (-1, 1)}
    furthest = {sign: math.fsum(value for value, _ in found) / len(pools) for sign, found in extremes.items()}
    delta = math.fsum(pool.known / pool.ideal() for pool in pools) / len(pools)
    against = -1 if delta > 0 else 1
    reversible = abs(delta) > tie and furthest[against] > tie
    reversal = _reversal(pools, against, extremes[against], tie * len(pools)) if reversible else None
    return [0.0 - furthest[-1], furthest[1]], reversal
