"""The labels are incomplete: what grading the unjudged results could do to an nDCG delta.

It gives the range of the delta over all gradings, labels that would reverse it, and what one more
label is worth. Numbers in, numbers out.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

_NOISE = 1e-12
_CHANCE = 0.25  # the guess that an unjudged result reaches a grade; 0.1 to 0.3 order the queue about as well

Level = tuple[int, float, int]  # a grade, its step in gain, and how many labels reach it, at most k


class Ladder(NamedTuple):
    gains: tuple[float, ...]  # by grade
    discounts: tuple[float, ...]  # by rank, down to k


@lru_cache(maxsize=2**8)  # most queries share a few patterns of labels
def _levels(ladder: Ladder, *counts: int) -> tuple[list[Level], list[float], list[float]]:
    """What follows from how many labels have each grade.

    That is the levels, from the top grade down; and for each n, the sum of the first n discounts, and the ideal DCG
    with n more labels of the top grade. Levels that the same labels reach have one best count, so they are merged.
    """
    gains, k = ladder.gains, len(ladder.discounts)
    levels: list[Level] = []
    for grade in range(len(gains) - 1, 0, -1):
        top, step, labelled = grade, gains[grade] - gains[grade - 1], min(k, sum(counts[grade:]))
        if levels and levels[-1][2] == labelled:
            top, above, _ = levels.pop()
            step += above
        levels.append((top, step, labelled))
    reach = [0.0, *accumulate(ladder.discounts + (0.0,) * 2 * k)]
    return levels, reach, [sum(step * reach[labelled + n] for _, step, labelled in levels) for n in range(2 * k + 1)]


class Pool:
    """One query's two top-k lists, and what grades for their unjudged documents could do to its delta.

    A document weighs its discount in the candidate less that in the baseline, so that
    delta = sum(weight * gain) / ideal DCG. An extreme grading gives the higher grades to the larger
    weights, which makes it a chain of counts: how many documents reach grade 1, grade 2 and so on.
    Numerator and ideal DCG are both sums over those levels.
    """

    __slots__ = ("ideals", "known", "levels", "reach", "top_gain", "unjudged")

    def __init__(
        self, grades: Mapping[str, float], old: Sequence[str], new: Sequence[str], ladder: Ladder, share: float = 1
    ) -> None:
        """`share` is the query's weight, where their mean is 1."""
        gains, discounts = ladder
        weights = dict(zip(new, discounts))
        for doc, discount in zip(old, discounts):
            weights[doc] = weights.get(doc, 0.0) - discount
        weights = weights if share == 1 else {doc: weight * share for doc, weight in weights.items()}
        self.top_gain = gains[-1]
        self.known = math.fsum([weights.pop(doc) * gains[int(grades[doc])] for doc in weights.keys() & grades.keys()])
        self.unjudged = sorted([(weight, doc) for doc, weight in weights.items()])
        self.levels, self.reach, self.ideals = _levels(ladder, *map(list(grades.values()).count, range(len(gains))))

    def _ordered(self, sign: int) -> list[tuple[float, str]]:
        return self.unjudged[::-1] if sign > 0 else self.unjudged

    def extreme(self, sign: int, cap: int | None = None) -> tuple[float, list[int]]:
        """The highest sign * delta that at most `cap` new relevant labels can give, and its chain.

        Dinkelbach's method: maximise numerator - ratio * ideal for a guessed ratio, take the ratio of that chain as
        the next guess, and stop when it no longer rises. Below 0, a larger ideal DCG only helps, so every new label
        gets the top grade. From 0 up, each level is maximised by itself: a lower one has more labels above the new
        ones, so it always takes at least as many.
        """
        sums = [0.0, *accumulate([sign * weight for weight, _ in self._ordered(sign)[:cap]])]
        known, reach = sign * self.known, self.reach
        ratio, best = known / self.ideals[0], [0] * len(self.levels)
        rising = sums[: sums.index(max(sums)) + 1]  # further labels lower the numerator
        while True:
            if ratio < 0:
                table = [self.top_gain * total - ratio * ideal for total, ideal in zip(sums, self.ideals)]
                chain = [table.index(max(table))] * len(best)
            else:
                chain, size = [], 0
                for _, _, labelled in self.levels:
                    table = [total - ratio * ideal for total, ideal in zip(rising, reach[labelled:])]
                    size = table.index(max(table[size:]), size)
                    chain.append(size)
            numerator, ideal = known, 0.0
            for (_, step, labelled), size in zip(self.levels, chain):
                numerator += step * sums[size]
                ideal += step * reach[labelled + size]
            if numerator / ideal <= ratio + 1e-15:
                return ratio, best
            ratio, best = numerator / ideal, chain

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
        reach = self.reach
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
    pools: Sequence[Pool], sign: int, extremes: Sequence[tuple[float, list[int]]], margin: float
) -> list[tuple[int, str, int]]:
    """Few labels that lift the sum of sign * delta above `margin`: the largest step first, across queries."""
    reached = [sign * pool.known / pool.ideals[0] for pool in pools]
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


def label_doubt(pools: Sequence[Pool], tie: float) -> tuple[list[float] | None, list[tuple[int, str, int]] | None]:
    """The lowest and highest mean delta, and (query, document, grade) labels that would flip its sign."""
    if not pools:
        return None, None
    extremes = {sign: [pool.extreme(sign) for pool in pools] for sign in (-1, 1)}
    furthest = {sign: math.fsum(value for value, _ in found) / len(pools) for sign, found in extremes.items()}
    delta = math.fsum(pool.known / pool.ideals[0] for pool in pools) / len(pools)
    against = -1 if delta > 0 else 1
    reversible = abs(delta) > tie and furthest[against] > tie
    reversal = _reversal(pools, against, extremes[against], tie * len(pools)) if reversible else None
    return [0.0 - furthest[-1], furthest[1]], reversal
