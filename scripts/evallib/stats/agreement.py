"""How far two graders agree on the items that both graded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple


class Agreement(NamedTuple):
    items: int
    equal: int
    kappa: float | None  # None if both gave one and the same grade throughout, as chance then explains everything

    @property
    def share(self) -> float:
        return self.equal / self.items


def agreement(first: Sequence[Hashable], second: Sequence[Hashable]) -> Agreement:
    """The equal grades, and Cohen's kappa: the agreement beyond chance, over the most that there could be.

    By chance, two graders agree on a grade as often as the product of the shares in which they give it. For
    1 1 0 0 and 1 0 0 0 that is 2/4 * 1/4 + 2/4 * 3/4 = 1/2. They agree on 3/4, so kappa is (3/4 - 1/2) / (1 - 1/2).
    """
    items = len(first)
    if not items or items != len(second):
        raise ValueError("agreement needs two grades for each of one or more items")
    equal = sum(one == other for one, other in zip(first, second))

    # Both shares are scaled by items squared, which keeps them whole numbers up to the one division.
    second_counts = Counter(second)
    by_chance = sum(count * second_counts[grade] for grade, count in Counter(first).items())
    room = items * items - by_chance
    kappa = (equal * items - by_chance) / room if room else None
    return Agreement(items, equal, kappa)
