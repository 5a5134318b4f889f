"""Fuse ranked lists, and tell which setting will hold on new queries. Numbers in, numbers out.

`grid` lists the settings. `fuse` makes one fused list, and `ranks` finds a few documents under every setting, which is
all that a metric needs. `tune` takes each setting's score on each query, and gives the advice.
"""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, product
from operator import sub
from statistics import fmean
from typing import NamedTuple

from . import ALPHA, MIN_UNITS
from .ranking import first_best
from .sampling import Sample

WINDOW = 100  # results of each list that are fused, unless k is more
CONSTANTS = (1, 5, 20, 60)
USUAL_CONSTANT = 60
FOLDS = 5
SPLITS = 25
_STEPS = 10  # weights are tenths
# In floats, 0.1 + 0.2 is not 0.3, and rounding would decide between documents that tie. So rrf adds whole numbers,
# which are exact within the usual window.
_DENOMINATOR = math.lcm(*range(1, USUAL_CONSTANT + WINDOW + 1))

Points = dict[str, float]  # by document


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


def _scaled(scores: Sequence[float]) -> list[float]:
    """1 for the first score and 0 for the last, whichever way they run: distances 2, 3, 6 give 1, 0.75, 0."""
    if not scores or scores[0] == scores[-1]:
        return [1.0] * len(scores)
    span = scores[0] - scores[-1]
    if abs(span) == math.inf:
        return _scaled([score / 2 for score in scores])
    return [abs((score - scores[-1]) / span) for score in scores]


def _points(lists: Sequence[Ranked], constant: int | None) -> list[Points]:
    """What each list gives its documents before it is weighted. Under rrf, that is in units of 1 / _DENOMINATOR."""
    if constant is None:
        return [dict(zip(docs, _scaled(scores))) for docs, scores in lists]
    return [{doc: _DENOMINATOR // (constant + rank) for rank, doc in enumerate(docs, 1)} for docs, _ in lists]


def _fused(points: Sequence[Points], setting: Setting) -> tuple[list[str], Points]:
    """The documents in order, and their weighted points. Ties go to the greater id, as in trec_eval."""
    totals: Points = {}
    for place in setting.used:
        share = setting.shares[place]
        for doc, value in points[place].items():
            totals[doc] = totals.get(doc, 0) + share * value
    if setting.is_single:
        return list(totals), totals
    return sorted(sorted(totals, reverse=True), key=totals.__getitem__, reverse=True), totals


def fuse(lists: Sequence[Ranked], setting: Setting) -> Ranked:
    """The fused list. A run of weight 0 adds no document, and a run that stands alone keeps its order.

    Under rrf with equal weights and constant 1, [a, b] and [b, c] give b 1/6 + 1/4, a 1/4 and c 1/6.
    """
    order, totals = _fused(_points(lists, setting.constant), setting)
    whole = sum(setting.shares) * (_DENOMINATOR if setting.constant else 1)
    return Ranked(order, [totals[doc] / whole for doc in order])


def ranks(lists: Sequence[Ranked], settings: Sequence[Setting], wanted: Collection[str]) -> Iterator[dict[str, int]]:
    """For each setting, the rank that `fuse` would give each wanted document, in order of rank."""
    found = {doc for ranked in lists for doc in ranked.docs if doc in wanted}

    @cache
    def contenders(constant: int | None) -> list[Points]:
        """Without the documents that are below all the wanted ones in every list."""
        points = _points(lists, constant)
        bars = [min(given.get(doc, 0) for doc in found) for given in points]
        docs = {doc for given, bar in zip(points, bars) for doc, value in given.items() if value >= bar}
        return [{doc: value for doc, value in given.items() if doc in docs} for given in points]

    for setting in settings:
        order = _fused(contenders(setting.constant), setting)[0] if found else []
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


def _simplest_first(settings: Sequence[Setting], places: Iterable[int]) -> list[int]:
    """Of settings that score alike, the one that asks least of the user wins."""

    def complexity(place: int) -> tuple[float, ...]:
        _, shares, constant = setting = settings[place]
        return (
            not setting.is_single,
            not setting.is_plain,
            len(setting.used),
            -(constant or 0),
            max(shares) - min(shares),
        )

    return sorted(places, key=complexity)


def best_of(settings: Sequence[Setting], means: Sequence[float], places: Iterable[int]) -> int:
    """The place, among these, of the setting with the highest mean; of several, the simplest."""
    ordered = _simplest_first(settings, places)
    return ordered[first_best([means[place] for place in ordered])]


def _held_out(sample: Sample, rows: Sequence[Sequence[float]]) -> list[float]:
    """Each query's value in the row that is best on the other folds, as a mean over the splits."""
    totals = list(map(sample.totals, rows))
    wholes = list(map(math.fsum, totals))
    chosen: list[list[Sequence[float]]] = [[] for _ in range(sample.units)]
    generator = random.Random(0)
    for _ in range(SPLITS):
        units = sorted(
            range(sample.units), key=lambda _: generator.random()
        )  # unlike shuffle, the same on every Python
        for fold in (units[start::FOLDS] for start in range(FOLDS)):
            best = first_best([whole - math.fsum(map(row.__getitem__, fold)) for whole, row in zip(wholes, totals)])
            for unit in fold:
                chosen[unit].append(rows[best])
    return [fmean(row[query] for row in chosen[unit]) for query, unit in enumerate(sample.places)]


def _gain(sample: Sample, new: Sequence[float], old: Sequence[float]) -> Gain:
    deltas = list(map(sub, new, old))
    test = sample.test(deltas)
    assert test.ci95 and test.p is not None  # there are at least six units
    return Gain(sample.mean(deltas), test.ci95, clear=test.ci95[0] > 0 and test.p < ALPHA)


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
    if weights:  # a query of weight 0 is in no fold
        values = [list(compress(row, weights)) for row in values]
        groups, weights = list(compress(groups, weights)), list(filter(None, weights))
    sample = Sample(groups, weights, cautious=True)
    means = list(map(sample.mean, values))
    every = _simplest_first(settings, range(len(settings)))
    singles = [place for place in every if settings[place].is_single]
    best, single = best_of(settings, means, every), best_of(settings, means, singles)
    plain = next(place for place in every if settings[place].is_plain)
    if sample.units < MIN_UNITS:
        return Tuning(means, best, single, plain, None)

    tuned, chosen_single = (_held_out(sample, [values[place] for place in places]) for places in (every, singles))
    held_out = HeldOut(
        mean=sample.mean(tuned),
        over_best_single=_gain(sample, tuned, values[single]),
        over_chosen_single=_gain(sample, tuned, chosen_single),
        over_plain=_gain(sample, tuned, values[plain]),
        plain_over_best_single=_gain(sample, values[plain], values[single]),
    )
    return Tuning(means, best, single, plain, held_out)
