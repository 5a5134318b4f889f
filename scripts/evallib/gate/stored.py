"""One run of a report as the rules see it, and what a rule answers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from ..analyses.paired import Reasons, Side
from ..core import NO_CATEGORY, Own, Voice
from ..read.reports import Part

_NAMED = 5  # queries or categories in a line
_HIGHEST_GRADE = 1000  # whose exponential gain is still a number


def listed(say: Voice, names: Iterable[str], figures: Mapping[str, float] | None = None, spec: str = "+.4f") -> str:
    """The first few names, each with its figure if there are any, and a count of the rest."""
    names = list(names)
    shown = [say.show(name, "60") + (f" {say.show(figures[name], spec)}" if figures else "") for name in names[:_NAMED]]
    text = Own(say(", ").join(shown))
    return say("{shown} and {n} more", shown=text, n=len(names) - _NAMED) if len(names) > _NAMED else text


def reasons_in(part: Part) -> Reasons:
    return {reason.name: reason.texts() for reason in part.parts()}


class Stored:
    def __init__(self, report: Part, name: str) -> None:
        self.report = report
        self.name = name
        self.part = report.at("runs", name)
        self.coverage = self.part.at("coverage")

    @cached_property
    def rows(self) -> dict[str, Part]:
        """Each query's, but for those that a weight of 0 leaves out."""
        return {row.name: row for row in self.part.at("per_query").parts() if row.get("weight").value != 0}

    def counted(self, key: str) -> list[str]:
        """One of the coverage's lists of queries."""
        return [query_id for query_id in self.coverage.at(key).texts() if query_id in self.rows]

    @cached_property
    def unanswered(self) -> list[str]:
        return [*self.counted("missing_queries"), *self.counted("failed_queries")]

    def values(self, metric: str) -> dict[str, float]:
        """Of the scored queries, of which there must be some."""
        self.part.at("mean", metric).number()
        cells = {query_id: row.at(metric) for query_id, row in self.rows.items()}
        values = {query_id: cell.number() for query_id, cell in cells.items() if cell.value is not None}
        return values or self.part.at("per_query").refuse("has no scored query")

    def has_results(self, query_id: str) -> bool:
        return bool(self.rows[query_id].at("top").of_type(list))

    def category(self, query_id: str) -> str:
        return str(self.rows[query_id].get("category", NO_CATEGORY).value)

    def weight(self, query_id: str) -> float:
        weight = self.rows[query_id].get("weight", 1)
        return weight.number() if weight.number() > 0 else weight.refuse("is below 0")

    def require_places(self) -> None:
        if self.part.get("by_files").value:
            cause = "has no pages or lines, so any part of the right file counted, which flatters it"
            self.part.refuse(cause, "collect it with its pages and lines, or go by files with --match ids")

    def _found(self, query_id: str) -> list[tuple[int, float]]:
        part = self.rows[query_id].get("found", [])
        found = [list(map(Part.number, pair.items())) for pair in part.items()]
        top = self.report.at("settings").get("max_grade", _HIGHEST_GRADE).number()
        if not all(len(pair) == 2 and pair[0] >= 1 and 0 < pair[1] <= top for pair in found):
            part.refuse("is not a list of ranks and grades")
        return [(int(rank), grade) for rank, grade in found]

    def side(self, metric: str) -> Side:
        values = cache(self.values)
        facts = self.part.get("as_baseline", {})
        if facts.value:
            questions = facts.at("questions").of_type(dict)
            return Side(values, self._found, facts.at("depth").number(), reasons_in(facts.at("gaps")), questions)
        # A report from before version 2.0 has only its coverage and its top results to go by.
        scored = values(metric).keys()
        gaps = {key: [q for q in self.counted(f"{key}_queries") if q in scored] for key in ("missing", "failed")}
        answered = sorted(scored - set(self.unanswered))
        if 2 * len(empty := [query_id for query_id in answered if not self.has_results(query_id)]) > len(answered):
            gaps["empty"] = empty
        longest = max(len(row.at("top").of_type(list)) for row in self.rows.values())
        is_full = any(longest >= k.number() for k in self.report.at("settings", "k").items()[:1])
        depth = self.coverage.get("depth").value and self.coverage.at("depth").number()
        return Side(values, self._found, depth or (math.inf if is_full else longest), gaps, {})


class Case(NamedTuple):
    """One limit of one rule, for one run."""

    say: Voice
    run: Stored
    metric: str  # or "" if the rule has none
    limit: float
    previous: Part | None
    start_history: bool


class Outcome(NamedTuple):
    """A rule passes only if it holds and could have failed. Where its answer cannot be believed, it refuses."""

    holds: bool
    could_fail: bool  # whether the worst possible run would have broken it, on these queries
    clauses: Sequence[str]  # of its line
