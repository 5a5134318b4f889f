"""The table of metrics: the core's, and further ones.

The first examples have labels {a: 1, b: 1, n: 0} and results [x, a, n, b].
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from .. import core
from ..core import Labels, Metric, Options, Ranking

if TYPE_CHECKING:  # every command reads this table, and only passages need that module
    from .cover import Cover

_PERSISTENCE = 0.8
_TOP_GRADE = 4


def _bpref(ranking: Ranking, _: int) -> float:
    """How seldom a judged miss stands above a relevant result, in the whole list: (1 + 0) / 2."""
    relevant = ranking.relevant()
    most, misses, credits = min(relevant, len(ranking.ideal) - relevant), 0, []
    for _, grade in ranking.judged:
        if ranking.scale.relevant(grade):
            credits.append(1 - min(misses, relevant) / most if misses else 1.0)
        else:
            misses += 1
    return math.fsum(credits) / relevant


def _rprec(ranking: Ranking, _: int) -> float:
    """The precision at as many results as there are relevant documents: 1/2."""
    relevant = ranking.relevant()
    return len(ranking.ranks(relevant)) / relevant


def _err(ranking: Ranking, k: int) -> float:
    """The expected 1 / rank at which a reader stops, doing so with chance (2^grade - 1) / 16: 1/32 + 15/16 * 1/64.

    A wider scale is shrunk to 0..4 first.
    """
    reading, total = 1.0, 0.0
    for rank, grade in ranking.judged:
        if rank <= k:
            stops = (2 ** (grade * _TOP_GRADE / (ranking.scale.max_grade or _TOP_GRADE)) - 1) / 2**_TOP_GRADE
            reading, total = reading * (1 - stops), total + reading * stops / rank
    return total


def _rbp(ranking: Ranking, k: int) -> float:
    """The relevant share of what is seen by a reader who goes on with chance 0.8: 0.2 * (0.8 + 0.8^3)."""
    return (1 - _PERSISTENCE) * math.fsum(_PERSISTENCE ** (rank - 1) for rank in ranking.ranks(k))


def _judged_ndcg(ranking: Ranking, k: int) -> float:
    """nDCG once the unjudged results are taken out of the whole list: that of [a, n, b]."""
    closed_up = enumerate((grade for _, grade in ranking.judged), 1)
    return ranking.dcg(closed_up, k) / ranking.dcg(enumerate(ranking.ideal[:k], 1), k)


def _all_found(ranking: Ranking, k: int) -> float:
    """Whether everything relevant is in the top k, as a question in several steps needs: 0 at k = 3, and 1 at k = 4."""
    return float(len(ranking.ranks(k)) == ranking.relevant())


# ---- Targets. The examples have the passages "abcdefghij" and "xyz", and the one result "abcdefghij klmno". ----


def _of_targets(measure: Callable[[Ranking, int], float], takes_places: bool, ranking: Ranking, k: int) -> float:
    """A metric of documents, for targets. Those that a run without pages cannot tell apart count as one.

    With `takes_places`, targets met at one rank take the next free places, so that no list beats the ideal one.
    """
    if ranking.cover and (merged := ranking.cover.merged):
        judged = sorted([each for each in merged if each[0]], key=lambda each: (each[0], -each[1]))
        ranking = ranking._replace(judged=judged, ideal=sorted([grade for _, grade in merged], reverse=True))
    if takes_places and len(dict(ranking.judged)) < len(ranking.judged):
        placed: list[tuple[int, float]] = []
        for rank, grade in ranking.judged:
            placed.append((max(rank, placed[-1][0] + 1 if placed else 1), grade))
        ranking = ranking._replace(judged=placed)
    return measure(ranking, k)


def _covering_share(ranking: Ranking, k: int) -> float:
    """The share of the k slots that meet a relevant target, or cover any of one."""
    return len(ranking.cover.serving(k)) / k if ranking.cover else 0.0


def _text_recall(found: Cover, k: int) -> float:
    """The share of the passages' characters that are covered: 10/13."""
    covered, _, _ = found.top(k)
    return covered / found.total


def _text_precision(found: Cover, k: int) -> float:
    """The share of the results' characters that cover something new: 10/15."""
    _, useful, returned = found.top(k)
    return useful / (returned or 1)


def _text_iou(found: Cover, k: int) -> float:
    """Those characters over all that are in either: 10 / (15 + 13 - 10)."""
    covered, useful, returned = found.top(k)
    return useful / (returned + found.total - covered)


def _of_cover(measure: Callable[[Cover, int], float]) -> Callable[[Ranking, int], float]:
    return lambda ranking, k: measure(ranking.cover.cover, k) if ranking.cover and ranking.cover.cover.total else 0.0


def _of_context(ranking: Ranking, characters: int) -> float:
    """Text recall within the first characters of the list, however many results they are."""
    if not (ranking.cover and ranking.cover.cover.total):
        return 0.0
    found: Cover = ranking.cover.cover
    size: int = ranking.cover.sizes.index(characters)
    return found.within[size] / found.total


METRICS = [
    *core.METRICS,
    Metric("bpref", "bpref", _bpref, cutoff="", usual=False, labels="ids", deep=True),
    Metric("rprec", "R-Precision", _rprec, cutoff="", usual=False, deep=True),
    Metric("err", "ERR", _err, usual=False),
    Metric("rbp", "RBP", _rbp, usual=False),
    Metric("judged_ndcg", "Judged-nDCG", _judged_ndcg, usual=False, labels="ids", deep=True),
    Metric("all_found", "All-Found", _all_found, usual=False),
    Metric("text_recall", "Text-Recall", _of_cover(_text_recall), labels="text"),
    Metric("text_precision", "Text-Precision", _of_cover(_text_precision), labels="text"),
    Metric("text_iou", "Text-IoU", _of_cover(_text_iou), labels="text"),
    Metric("context_recall", "Context-Recall", _of_context, cutoff="characters", labels="text", deep=True),
]


def named(name: str) -> Metric | None:
    return next((metric for metric in METRICS if metric.name == name), None)


def _for_targets(metric: Metric) -> Metric:
    if metric.name == "precision":
        return metric._replace(measure=_covering_share)
    if metric.labels == "text":
        return metric
    takes_places = metric.name not in ("recall", "mrr", "hit", "all_found")
    return metric._replace(measure=partial(_of_targets, metric.measure, takes_places))


def chosen(options: Options, labels: Labels) -> list[Metric]:
    """The rows that these flags and labels call for."""
    metrics = [metric for metric in METRICS if metric.usual and not metric.labels]
    metrics += [metric for metric in map(named, options.metrics) if metric and not metric.usual]
    if not labels.targets:
        return metrics
    if labels.targets.quoted:
        metrics += [metric for metric in METRICS if metric.usual and metric.labels == "text"]
    return list(map(_for_targets, metrics))


def refusals(options: Options, labels: Labels) -> Iterator[str]:
    """The metrics that these labels cannot serve."""
    asked = list(filter(None, map(named, [*options.metrics, options.lead.partition("@")[0]])))
    quoted = labels.targets and labels.targets.quoted
    if not quoted and (options.context_chars or any(metric.labels == "text" for metric in asked)):
        fix = "give every label a passage, and pass --match passages if they have ids or pages too"
        yield f"--context-chars and the text metrics need labels that quote text. Fix: {fix}."
    if labels.targets and (names := dict.fromkeys(metric.name for metric in asked if metric.labels == "ids")):
        kind = "passages" if quoted else "pages, lines or groups"
        yield f"with {kind} no result is unjudged. Fix: leave out {' and '.join(names)}."
