"""--metrics: further measures. The examples have labels {a: 1, b: 1, n: 0} and results [x, a, n, b]."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..contract import Ranking

_PERSISTENCE = 0.8
_TOP_GRADE = 4


def _bpref(ranking: Ranking, _: int) -> float:
    """How seldom a judged miss stands above a relevant result, in the whole list: (1 + 0) / 2."""
    relevant: int = ranking.relevant()
    most, misses, credits = min(relevant, len(ranking.ideal) - relevant), 0, []
    for _, grade in ranking.judged:
        if ranking.scale.relevant(grade):
            credits.append(1 - min(misses, relevant) / most if misses else 1.0)
        else:
            misses += 1
    return math.fsum(credits) / relevant


def _rprec(ranking: Ranking, _: int) -> float:
    """The precision at as many results as there are relevant documents: 1/2."""
    relevant: int = ranking.relevant()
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
    return float(ranking.dcg(closed_up, k) / ranking.dcg(enumerate(ranking.ideal[:k], 1), k))


# As evaluate.py's own rows: title, function, and own cutoffs.
METRICS: dict[str, tuple[str, Callable[[Ranking, int], float], Sequence[int]]] = {
    "bpref": ("bpref", _bpref, (0,)),
    "rprec": ("R-Precision", _rprec, (0,)),
    "err": ("ERR", _err, ()),
    "rbp": ("RBP", _rbp, ()),
    "judged_ndcg": ("Judged-nDCG", _judged_ndcg, ()),
}
