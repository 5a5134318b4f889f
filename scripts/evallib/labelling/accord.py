"""How far the graders agree, in figures and in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from ..core import Voice
from ..stats.agreement import Agreement, agreement
from .disputes import Vote, latest
from .task import Pair

_FEW = 20  # pairs; with fewer, one grade moves kappa by a tenth or so
_MOST_COUPLES = 10
_MOST_EXAMPLES = 5
# By the kappa, as it is printed, above which each holds. These are the customary bands.
_BAND_TEMPLATES = {
    0.8: "They agree very well.",
    0.6: "They agree well.",
    0.4: "They agree moderately: talk over some pairs where they differ.",
    0.2: "They agree weakly: settle what each grade means before grading more.",
    -2: "They agree little better than chance, or worse: settle what each grade means, and grade again.",
}

Votes = Mapping[Pair, Sequence[Vote]]


def _by_couple(votes: Votes) -> dict[tuple[str, str], Agreement]:
    """For every two graders who have graded a pair in common.

    Only a pair's first grades count. Whoever settles a dispute sees just the hard pairs, and would seem careless.
    """
    both: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for cast in votes.values():
        first = min(vote.answers.stage for vote in cast)
        grades = {vote.grader: vote.grade for vote in cast if vote.answers.stage == first}
        for one, other in combinations(sorted(grades), 2):
            both.setdefault((one, other), []).append((grades[one], grades[other]))
    return {couple: agreement(*zip(*both[couple])) for couple in sorted(both)}


def _in_words(say: Voice, found: Agreement) -> str:
    if found.kappa is None:
        return say("Both gave one grade throughout, so this cannot be told from chance.")
    words = say(next(template for least, template in _BAND_TEMPLATES.items() if round(found.kappa, 2) > least))
    if found.items < _FEW:
        return say.paragraph([words, say("So few pairs give only a rough idea.")])
    return words


def _widest_differences(say: Voice, votes: Votes) -> Iterator[str]:
    def width(pair: Pair) -> float:
        grades = [vote.grade for vote in votes[pair]]
        return max(grades) - min(grades)

    widest = sorted(filter(width, votes), key=width, reverse=True)[:_MOST_EXAMPLES]
    if widest:
        yield say("The widest differences:")
    for query_id, doc in widest:
        grades = [say("{name}: {message}", name=vote.grader, message=vote.grade) for vote in votes[query_id, doc]]
        yield say("- query {query}, document {doc} ({grades})", query=query_id, doc=doc, grades=grades)


def lines(say: Voice, votes: Votes) -> Iterator[str]:
    """Nothing for one grader. Of many, those who agree least come first."""
    shared = {pair: cast for pair, cast in votes.items() if len(cast) > 1}
    couples = _by_couple(shared)
    if not couples and len({vote.grader for cast in votes.values() for vote in cast if not vote.answers.stage}) > 1:
        yield say("No pair has grades from two graders, so their agreement is not known.")
    order = sorted(couples, key=lambda couple: 2 if (kappa := couples[couple].kappa) is None else kappa)
    for one, other in order[:_MOST_COUPLES]:
        found = couples[one, other]
        template = (
            "{one} and {other} gave the same grade to {equal} of {n} {n:pair|pairs} ({share:.0%}); "
            "Cohen's kappa is {kappa:.2f}."
        )
        figures = {"equal": found.equal, "n": found.items, "share": found.share, "kappa": found.kappa}
        yield say.paragraph([say(template, one=one, other=other, **figures), _in_words(say, found)])
    if len(order) > _MOST_COUPLES:
        yield say("The other {n} comparisons of two graders are no worse.", n=len(order) - _MOST_COUPLES)
    yield from _widest_differences(say, {pair: latest(cast) for pair, cast in shared.items()})
