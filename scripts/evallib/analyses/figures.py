"""What an analysis can put in a Block for the page to draw, where the block stands. The other reports skip it.

Every text is a Voice's: `say(...)` for our words, and `say.show(name)` for the user's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

Point = tuple[float, float]


class Delta(NamedTuple):
    label: str
    value: float
    interval: Sequence[float] | None = None
    faint: bool = False  # for one that must not look like a finding


class Forest(NamedTuple):
    """Deltas on one axis around 0, a row for each."""

    title: str
    note: str
    rows: Sequence[Delta]


class Line(NamedTuple):
    name: str
    points: Sequence[Point]  # in the order in which they are joined


class Mark(NamedTuple):
    """The point to look at, such as the best setting."""

    label: str
    x: float
    y: float


class Curves(NamedTuple):
    """Up to six lines, with a legend of their names."""

    title: str
    note: str
    x_title: str
    y_title: str
    lines: Sequence[Line]
    mark: Mark | None = None
    x_names: Sequence[str] = ()  # if there are any, each x is a place in this list, from 0
    from_zero: bool = False  # else the y axis spans only the values
    by_rank: bool = False  # whether x counts from 1, so that a long axis is logarithmic
