"""Whether a run's scores can be used, and which way they run. A key's name does not tell, so the lists must."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..core import Answer, Message, Run
from ..stats.threshold import directions

_FLAT = 3  # results; two often tie by chance


class Survey(NamedTuple):
    """What the first scores of a run's lists are like."""

    present: bool  # whether there are any
    keep: str = ""  # which side of a cut is the better; "" if no list has two different scores
    fault: Message | None = None  # why they cannot be used


def first(answer: Answer, depth: int) -> list[float]:
    """The scores of a list's first results. After a survey without a fault, none is missing."""
    return [score for score in answer.scores[:depth] if score is not None]


def _turn(scores: Sequence[float]) -> int:
    """The rank of the first result that goes against the direction of those above it."""
    steps = [(rank, way) for rank, pair in enumerate(zip(scores, scores[1:]), 2) for way in directions(pair)]
    return next(rank for rank, way in steps if way != steps[0][1])


def survey(run: Run, depth: int) -> Survey:
    if all(score is None for answer in run.answers.values() for score in answer.scores):
        return Survey(present=False)
    examples: dict[str, str] = {}  # a query for each direction
    for query_id, answer in run.answers.items():
        scores = first(answer, depth)
        ways = directions(scores)
        if len(scores) < min(depth, answer.length):
            return Survey(True, fault=Message("", "query {query} has a result without a score", {"query": query_id}))
        if len(ways) > 1:
            template = "the scores of query {query} are out of order at rank {rank}"
            return Survey(True, fault=Message("", template, {"query": query_id, "rank": _turn(scores)}))
        for way in ways:
            examples.setdefault(way, query_id)
    if len(examples) > 1:
        template = "the scores run one way for query {ids[0]} and the other way for query {ids[1]}"
        return Survey(True, fault=Message("", template, {"ids": list(examples.values())}))
    return Survey(True, next(iter(examples), ""))


def flat_lists(run: Run, depth: int) -> Iterator[Message]:
    """Some engines give a list nothing but zeros, which say nothing of its results."""
    lists = ((query_id, first(answer, depth)) for query_id, answer in run.answers.items())
    if flat := [query_id for query_id, scores in lists if len(scores) >= _FLAT and not directions(scores)]:
        template = (
            "{name}: in {n} {n:list|lists}, such as that of query {query}, every result has the same score. "
            "Check that the engine gives real scores before you rely on them"
        )
        yield Message("flat_scores", template, {"name": run.name, "n": len(flat), "query": flat[0]})
