"""Fuse ranked lists, and tell which setting will hold on new queries. Numbers in, numbers out.

`grid` lists the settings. `fuse` makes one fused list, and `ranks` finds a few documents under every setting, which is
all that a metric needs. `tune` takes each setting's score on each query, and gives the advice.
"""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress, product
from operator import add, sub
from statistics import fmean
from typing import NamedTuple

from . import ALPHA, MIN_UNITS
from .sampling import Sample

WINDOW = 100  # results of each list that are fused, unless k is more
CONSTANTS = (1, 5, 20, 60)
USUAL_CONSTANT = 60
FOLDS = 5
SPLITS = 25
_STEPS = 10  # weights are tenths
_TIE = 1e-9
# In floats, 0.1 + 0.2 is not 0.3, and rounding would decide between documents that tie. So rrf adds whole numbers,
# which are exact within the usual window.
_DENOMINATOR = math.lcm(*range(1, USUAL_CONSTANT + WINDOW + 1))


class Ranked(NamedTuple):
    """One run's results for one query, best first. The scores may rise or fall along the list."""

    docs: Sequence[str]
    scores: Sequence[float] = ()


class Setting(NamedTuple):
    """A way to fuse. Run i weighs shares[i] / sum(shares); whole numbers keep rounding from breaking a tie."""

    method: str  # rrf or minmax
    shares: tuple[int, ...]
    constant: int | None = None  # of rrf

    @property
    def weights(self) -> list[float]:
        return [share / sum(self.shares) for share in self.shares]

    @property
    def used(self) -> list[int]:
        """The places of the runs that count."""
        return [place for place, share in enumerate(self.shares) if share]

    @property
    def is_single(self) -> bool:
        return len(self.used) == 1

    @property
    def is_even(self) -> bool:
        return len(set(self.shares)) == 1

    @property
    def is_plain(self) -> bool:
        """Whether it is what engines do by default."""
        return self.constant == USUAL_CONSTANT and self.is_even


def grid(runs: int, with_scores: bool) -> list[Setting]:
    """Every setting to try, by method and then by weight. Three runs get equal weights too, which are no tenths."""
    mixes = [shares for shares in product(range(_STEPS + 1), repeat=runs) if sum(shares) == _STEPS]
    settings = [Setting("rrf", shares, constant) for constant in CONSTANTS for shares in mixes]
    if _STEPS % runs:
        settings.append(Setting("rrf", (1,) * runs, USUAL_CONSTANT))
    if with_scores:
        settings += [Setting("minmax", shares) for shares in mixes]
    return settings


# ---- Fusing one query's lists ----


@lru_cache(maxsize=16)
def _reciprocals(constant: int, depth: int) -> list[int]:
    """1 / (constant + rank) at each rank, in units of 1 / _DENOMINATOR."""
    return [_DENOMINATOR // (constant + rank) for rank in range(1, depth + 1)]


def _scaled(scores: Sequence[float]) -> list[float]:
    """1 for the first score and 0 for the last, whichever way they run: distances 2, 3, 6 give 1, 0.75, 0."""
    if not scores or scores[0] == scores[-1]:
        return [1.0] * len(scores)
    span = scores[0] - scores[-1]
    if abs(span) == math.inf:
        return _scaled([score / 2 for score in scores])
    return [abs((score - scores[-1]) / span) for score in scores]


def _points(lists: Sequence[Ranked], constant: int | None) -> tuple[list[dict[str, float]], int]:
    """What each list gives each of its documents before it is weighted, and the points that make a score of 1."""
    if constant is None:
        return [dict(zip(ranked.docs, _scaled(ranked.scores))) for ranked in lists], 1
    numerators = _reciprocals(constant, max(len(ranked.docs) for ranked in lists))
    return [dict(zip(ranked.docs, numerators)) for ranked in lists], _DENOMINATOR


class _Pool:
    """Documents, and the points that each list gives them, ready to be weighted in many ways."""

    def __init__(self, docs: Collection[str], points: Sequence[dict[str, float]]) -> None:
        self._docs = sorted(docs, reverse=True)  # a stable sort then leaves ties as trec_eval does
        self._columns = [[given.get(doc, 0) for doc in self._docs] for given in points]

    def totals(self, shares: Sequence[int]) -> dict[str, float]:
        first, *others = ([share * points for points in column] for share, column in zip(shares, self._columns))
        for weighted in others:
            first = list(map(add, first, weighted))
        return dict(zip(self._docs, first))


def _best_first(totals: dict[str, float]) -> list[str]:
    return sorted(totals, key=totals.__getitem__, reverse=True)


def fuse(lists: Sequence[Ranked], setting: Setting) -> Ranked:
    """The fused list. A run of weight 0 adds no document, and a run that stands alone keeps its order.

    Under rrf with equal weights and constant 1, [a, b] and [b, c] give b 1/6 + 1/4, a 1/4 and c 1/6.
    """
    points, one = _points(lists, setting.constant)
    docs = {doc for place in setting.used for doc in lists[place].docs}
    totals = _Pool(docs, points).totals(setting.shares)
    order = lists[setting.used[0]].docs if setting.is_single else _best_first(totals)
    whole = one * sum(setting.shares)
    return Ranked(order, [totals[doc] / whole for doc in order])


def _contenders(points: Sequence[dict[str, float]], wanted: Collection[str]) -> set[str]:
    """The documents that could stand above a wanted one. The rest are below all of those in every list."""
    docs: set[str] = set()
    for given in points:
        least = min(given.get(doc, 0) for doc in wanted)
        docs.update(doc for doc, value in given.items() if value >= least)
    return docs


def ranks(lists: Sequence[Ranked], settings: Sequence[Setting], wanted: Collection[str]) -> Iterator[dict[str, int]]:
    """For each setting, the rank that `fuse` would give each wanted document, in order of rank."""
    found = {doc for ranked in lists for doc in ranked.docs if doc in wanted}
    if not found:
        yield from ({} for _ in settings)
        return
    pools: dict[tuple[int | None, tuple[int, ...]], _Pool] = {}
    for setting in settings:
        used = setting.used
        if len(used) == 1:
            order = lists[used[0]].docs
        else:
            key = setting.constant, tuple(used)
            if key not in pools:
                points, _ = _points(lists, setting.constant)
                pools[key] = _Pool(_contenders([points[place] for place in used], found), points)
            order = _best_first(pools[key].totals(setting.shares))
        yield {doc: rank for rank, doc in enumerate(order, 1) if doc in found}


# ---- Choosing a setting ----


class Gain(NamedTuple):
    """A difference of means over the same queries."""

    delta: float
    ci95: list[float]
    clear: bool  # whether it is above 0 by more than chance


class HeldOut(NamedTuple):
    """What choosing a setting is worth on queries that had no say in the choice."""

    mean: float
    over_best_single: Gain  # cautious: that run was picked on these very queries, which flatters it too
    over_chosen_single: Gain  # over the single run that the other folds chose, which is what new queries will see
    over_plain: Gain
    plain_over_best_single: Gain  # nobody chose the plain setting, so every query is held out from it


class Tuning(NamedTuple):
    """Settings are named by their place in the grid."""

    means: list[float]
    best: int
    best_single: int
    plain: int
    held_out: HeldOut | None  # None with under six queries or groups

    @property
    def advice(self) -> str:
        """The simplest choice that is not clearly beaten."""
        held = self.held_out
        if held is None or not (held.over_best_single.clear or held.plain_over_best_single.clear):
            return "single"
        # A plain setting that trails the beaten single run is beaten too, however noisy its own interval is.
        if held.over_plain.clear or held.plain_over_best_single.delta <= 0:
            return "tuned"
        return "plain"

    @property
    def advised(self) -> int:
        return {"single": self.best_single, "plain": self.plain, "tuned": self.best}[self.advice]


def _complexity(setting: Setting) -> tuple[bool, bool, int, int, int]:
    """Of settings that score alike, the one that asks least of the user wins."""
    unevenness = max(setting.shares) - min(setting.shares)
    return not setting.is_single, not setting.is_plain, len(setting.used), -(setting.constant or 0), unevenness


def _first_best(sums: Mapping[int, float], places: Sequence[int]) -> int:
    bar = max(sums[place] for place in places) - _TIE
    return next(place for place in places if sums[place] >= bar)


def _by_preference(settings: Sequence[Setting], places: Iterable[int]) -> list[int]:
    return sorted(places, key=lambda place: _complexity(settings[place]))


def best_of(settings: Sequence[Setting], means: Sequence[float], places: Iterable[int]) -> int:
    """The place, among these, of the setting with the highest mean; of several, the simplest."""
    return _first_best(dict(enumerate(means)), _by_preference(settings, places))


def _folds(units: int, generator: random.Random) -> list[list[int]]:
    keys = [generator.random() for _ in range(units)]  # unlike shuffle, the same on every Python
    shuffled = sorted(range(units), key=keys.__getitem__)
    return [shuffled[fold::FOLDS] for fold in range(FOLDS)]


def _choices(totals: Sequence[Sequence[float]], preferred: Sequence[int]) -> list[list[int]]:
    """For each unit, the setting that the other folds chose in each split. `totals` is by setting, then by unit."""
    units = len(totals[0])
    wholes = {place: math.fsum(totals[place]) for place in preferred}
    choices: list[list[int]] = [[] for _ in range(units)]
    generator = random.Random(0)
    for _ in range(SPLITS):
        for fold in _folds(units, generator):
            rest = {place: whole - math.fsum(map(totals[place].__getitem__, fold)) for place, whole in wholes.items()}
            choice = _first_best(rest, preferred)
            for unit in fold:
                choices[unit].append(choice)
    return choices


def _unseen(values: Sequence[Sequence[float]], groups: Sequence[Hashable], choices: list[list[int]]) -> list[float]:
    """Each query's mean score under the settings that were chosen without its group."""
    by_group = dict(zip(dict.fromkeys(groups), choices))
    return [fmean(values[choice][query] for choice in by_group[group]) for query, group in enumerate(groups)]


def _gain(sample: Sample, new: Sequence[float], old: Sequence[float]) -> Gain:
    deltas = list(map(sub, new, old))
    delta = math.fsum(sample.totals(deltas)) / sample.queries
    test = sample.test(deltas)
    assert test.ci95 is not None and test.p is not None  # there are at least six units
    return Gain(delta, test.ci95, clear=test.ci95[0] > 0 and test.p < ALPHA)


def tune(
    settings: Sequence[Setting],
    values: Sequence[Sequence[float]],
    groups: Sequence[Hashable],
    weights: Sequence[float] | None = None,
) -> Tuning:
    """Choose among the settings. `values` has a row for each, with its score on each query; higher is better.

    The best mean flatters its setting, which won partly by luck. So each query is also scored by the setting that
    the other folds chose. A group stays in one fold, since a query's paraphrase would give its answer away.
    """
    if weights is not None:
        counted = [weight > 0 for weight in weights]
        values = [list(compress(row, counted)) for row in values]
        groups = list(compress(groups, counted))
        weights = list(compress(weights, counted))
    sample = Sample(groups, weights, cautious=True)
    totals = [sample.totals(row) for row in values]
    means = [math.fsum(row) / sample.queries for row in totals]

    preferred = _by_preference(settings, range(len(settings)))
    singles = [place for place in preferred if settings[place].is_single]
    best = best_of(settings, means, preferred)
    single = best_of(settings, means, singles)
    plain = next(place for place in preferred if settings[place].is_plain)
    if sample.units < MIN_UNITS:
        return Tuning(means, best, single, plain, None)

    unseen = _unseen(values, groups, _choices(totals, preferred))
    unseen_single = _unseen(values, groups, _choices(totals, singles))
    held_out = HeldOut(
        mean=math.fsum(sample.totals(unseen)) / sample.queries,
        over_best_single=_gain(sample, unseen, values[single]),
        over_chosen_single=_gain(sample, unseen, unseen_single),
        over_plain=_gain(sample, unseen, values[plain]),
        plain_over_best_single=_gain(sample, values[plain], values[single]),
    )
    return Tuning(means, best, single, plain, held_out)
