"""A run that has a row for each result: each query's rows together, and the best first."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, count
from operator import eq, gt, le, neg
from typing import Any

from ..core import MAX_RESULTS, Options, Source, show
from .mapping import Doubt, Offer
from .values import numbers

Stretch = tuple[str, int, list[Any], list[Any], list[Any]]  # a query, its first line, and three columns of its rows

_TIES = re.compile(b"\1+")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_WHOLE_PART = re.compile(rb" 0{1,7}[. ]")
LONG = 40  # results, from which it pays to treat a list as one text
_CHANCE_STEPS = 3  # so many values may each be above the last by chance


class Scattered(Exception):
    """A query's rows are not all together, so the file must be read again, and held whole."""


def grouped(source: Source, stretches: Iterable[Stretch], is_scattered: bool) -> Iterator[Stretch]:
    """Each query's stretches as one."""
    if is_scattered and callable(source.opener):  # Python data is in memory already
        source.check_size()
    held: dict[str, Stretch] = {}
    done: set[str] = set()
    for stretch in stretches:
        query = stretch[0]
        if query in held:
            for whole, more in zip(held[query][2:], stretch[2:]):
                whole += more
            if len(held[query][2]) > MAX_RESULTS:
                cause = f"query {show(query)} is over the limit of {MAX_RESULTS:,} rows"
                source.refuse(held[query][1], cause, "cut its list nearer to k")
            continue
        if query in done:
            raise Scattered
        if held and not is_scattered:
            finished, group = held.popitem()
            done.add(finished)
            yield group
        held[query] = stretch
    yield from held.values()


@lru_cache(maxsize=2**6)
def _counting(size: int) -> list[str]:
    return list(map(str, range(1, size + 1)))


def _compare_as_texts(scores: list[str]) -> bool:
    """Whether these numerals do: all have one shape, such as 00.000, or differ only in decimals that end in no 0.

    A program spells one double in one way, so two such numerals are never the same double.
    """
    text = f" {' '.join(scores)} "
    shapes, size = text.encode().translate(_ZEROS), len(scores)
    first, whole = shapes[: shapes.index(b" ", 1)], _WHOLE_PART.match(shapes)
    if not whole or first.translate(None, b"0") not in (b" ", b" ."):
        return False
    if shapes == first * size + b" ":
        return True
    has_one_point_each = shapes.translate(None, b"0") == b" ." * size + b" "
    return has_one_point_each and shapes.count(whole[0]) == size and "0 " not in text


def _ties_among(scores: list[str]) -> list[range] | None:
    """Where these scores tie; None unless they plainly fall. float() would take a third of the time of a whole run.

    Most numerals compare as texts do, so there is more to check only where the text does not fall, as from 10.0 to 9.9.
    """
    stops = list(compress(count(1), map(le, scores, scores[1:])))
    ties: list[range] = []
    for start, end in zip([0, *stops], [*stops, len(scores)]):
        if not _compare_as_texts(scores[start:end]):
            return None
        if start and scores[start - 1] == scores[start]:
            ties.append(range(ties.pop().start if ties and ties[-1].stop == start else start - 1, start + 1))
        elif start and float(scores[start - 1]) <= float(scores[start]):
            return None
    return ties


class Order:
    """Puts the lists of one run in order, in place, and counts what would show that its numbers were misread."""

    def __init__(self, source: Source, options: Options, is_scattered: bool = False, thousands: str = ",") -> None:
        self.source = source
        self.options = options
        self.is_scattered = is_scattered
        self.counts: defaultdict[str, int] = defaultdict(int)
        self.thousands = thousands  # the marks that could separate thousands in this file
        self.offers: list[Offer] = []  # beside --order, if its numbers seem to mean something else
        self._deepest = max(options.k)

    def _arrange(self, query: str, merits: list[float], docs: list[Any], *others: list[Any]) -> bool:
        """Sort as trec_eval does: the highest merit first, and ties by id, descending. Say whether any merit rose."""
        rises = merits != sorted(merits, reverse=True)
        if self.options.order == "file":
            return rises
        ties = [] if rises else _TIES.finditer(bytes(map(eq, merits, merits[1:])))
        stretches = [range(tie.start(), tie.end() + 1) for tie in ties]
        self._sort(query, [range(len(docs))] if rises else stretches, merits, docs, *others)
        return rises

    def _sort(
        self, query: str, stretches: Iterable[range], merits: list[Any], docs: list[Any], *others: list[Any]
    ) -> None:
        for each in stretches:
            order = sorted(each, key=lambda at: (merits[at], docs[at]), reverse=True)
            for values in (merits, docs, *others):
                values[each.start : each.stop] = [values[at] for at in order]
        top = merits[: self._deepest + 1]
        if len(set(top)) < len(top):
            template = (
                "{n} {n:query has|queries have} ties that reach the top k, such as {example}; "
                "they are ordered by document id, descending (--order file keeps the file's order)"
            )
            self.source.tally(template, query, "score_ties")

    def by_numerals(self, query: str, scores: list[str], docs: list[Any], ranks: Sequence[str]) -> bool:
        """Order a long list that already falls, without turning its scores into numbers. False for any other."""
        ties = _ties_among(scores) if ranks[0] in ("0", "1") else None
        if ties is None:
            return False
        self.counts["best first"] += scores[0] != scores[-1]
        if self.options.order != "file":
            self._sort(query, ties, scores, docs)
        return True

    def by_score(
        self, line: int, query: str, values: list[Any], docs: list[Any], *others: list[Any], ranks: Sequence[Any] = ()
    ) -> list[float]:
        """Order by scores, and return them in that order. TREC's `ranks` order nothing, but may contradict them."""
        scores = numbers(self.source, line, "score", values, self.thousands)
        is_falling = all(map(gt, scores, scores[1:]))
        written = scores if is_falling else scores.copy()
        rises = not is_falling and self._arrange(query, scores, docs, *others)
        if not rises and (not ranks or ranks[0] in ("0", "1")):
            self.counts["best first"] += scores[0] != scores[-1]
        elif ranks:
            self._compare(query, numbers(self.source, line, "rank", ranks, ","), written)
        else:
            self._count_rising(written)
        return scores

    def _count_rising(self, scores: list[float]) -> None:
        ordered = sorted(scores)
        self.counts["unordered"] += 1
        self.counts["worst first"] += scores == ordered
        self.counts["steps"] += len(scores) - 1
        self.counts["numbered"] += ordered[0] in (0, 1) and ordered == [ordered[0] + n for n in range(len(scores))]

    def _compare(self, query: str, ranks: list[float], scores: list[float]) -> None:
        by_rank = [-negated for _, negated in sorted(zip(ranks, map(neg, scores)))]
        if by_rank == sorted(scores, reverse=True):
            self.counts["best first"] += by_rank[0] != by_rank[-1]
            return
        self.counts["contradicting"] += 1
        self.counts["reversed"] += by_rank == sorted(scores)
        self.source.tally("ranks and scores give two orders in {n} {n:query|queries}, such as {example}", query)

    def by_rank(
        self,
        line: int,
        query: str,
        values: list[Any],
        docs: list[Any],
        *others: list[Any],
        scores: Sequence[float] = (),
    ) -> None:
        """Order by ranks. `scores` order nothing, but may contradict them."""
        self.counts["ranked"] += 1
        if not scores and values == _counting(len(values)):
            self.counts["from the top"] += 1
            return
        ranks = numbers(self.source, line, "rank", values, ".,")
        if fractions := [rank for rank in ranks if not rank.is_integer()]:
            fix = "if the column holds scores, name it score in a header (query_id, doc_id, score)"
            self.source.refuse(line, f"the rank is {show(fractions[0])}, not a whole number", fix)
        self.counts["from the top"] += min(ranks) <= 1
        self.counts["falling with gaps"] += max(ranks) > len(ranks) > 1 and all(map(gt, ranks, ranks[1:]))
        if scores:
            self._compare(query, ranks, list(scores))
        self._arrange(query, list(map(neg, ranks)), docs, *others)

    def finish(self) -> None:
        """Refuse a run whose numbers seem to mean something else, unless --order has settled that."""
        counts = self.counts
        if "order" in self.options.given:
            return
        disordered = 0 if counts["best first"] else counts["unordered"] + counts["contradicting"]
        is_long = counts["steps"] > _CHANCE_STEPS
        causes = {
            "no list has the rank 0 or 1, so these may be scores, or a later page of results": counts["ranked"]
            and not counts["from the top"],
            "the ranks fall, with gaps, in most lists, as scores would": 2 * counts["falling with gaps"]
            > counts["ranked"],
            "in every list the ranks are the reverse of the scores, which may be distances": 0
            < disordered
            == counts["reversed"],
            "each list's scores are 1, 2, 3 and so on, like ranks": 0 < disordered == counts["numbered"],
            "every list is stored worst first, so its scores may mean the opposite": is_long
            and 0 < disordered == counts["worst first"],
        }
        for cause in filter(causes.__getitem__, causes):
            raise Doubt(f"{self.source.path}: {cause}", [*self.offers, ("--order", "file"), ("--order", "score")])
