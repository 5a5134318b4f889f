"""One run of a report, as the rules see it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ...core import METRICS, NO_CATEGORY, TIE, Own, Ranking, Scale, Voice
from ...read.reports import Part

_NAMED = 5  # queries or categories in a line


class Outcome(NamedTuple):
    passed: bool
    clauses: Sequence[str]  # of its line


def listed(say: Voice, names: Iterable[str], figures: Mapping[str, float] | None = None, spec: str = "+.4f") -> str:
    """The first few names, each with its figure if there are any, and a count of the rest."""
    names = list(names)
    shown = [say.show(name, "60") + (f" {say.show(figures[name], spec)}" if figures else "") for name in names[:_NAMED]]
    text = Own(say(", ").join(shown))
    return say("{shown} and {n} more", shown=text, n=len(names) - _NAMED) if len(names) > _NAMED else text


class StoredWarning(NamedTuple):
    code: str
    message: str
    runs: Sequence[str]  # those that it names

    def repeated(self, say: Voice) -> str:
        return say("the report warns of {code}: {message:400}", code=self.code, message=self.message)


class Stored:
    def __init__(self, report: Part, name: str, is_previous: bool = False) -> None:
        self.report = report
        self.name = name
        self.is_previous = is_previous
        self.part = report.at("runs", name)

    def title(self, say: Voice) -> str:
        return say("the previous {name:60}", name=self.name) if self.is_previous else say.show(self.name, "60")

    def warnings(self) -> Iterator[StoredWarning]:
        """All of its report's."""
        for warning in self.report.get("warnings", []).items():
            code, message = (str(warning.at(key).value) for key in ("code", "message"))
            yield StoredWarning(code, message, warning.get("runs", []).texts())

    @cached_property
    def rows(self) -> dict[str, Part]:
        """Each query's, but for those that a weight of 0 leaves out."""
        rows = self.part.at("per_query")
        return {row.name: row for row in map(rows.at, rows.names()) if row.get("weight").value != 0}

    @cached_property
    def unanswered(self) -> list[str]:
        coverage = self.part.at("coverage")
        found = [*coverage.at("failed_queries").texts(), *coverage.at("missing_queries").texts()]
        return [query_id for query_id in found if query_id in self.rows]

    def values(self, metric: str) -> dict[str, float]:
        """Of the scored queries."""
        cells = {query_id: row.at(metric) for query_id, row in self.rows.items()}
        return {query_id: cell.number() for query_id, cell in cells.items() if cell.value is not None}

    def has_results(self, query_id: str) -> bool:
        return bool(self.rows[query_id].at("top").of_type(list))

    def category(self, query_id: str) -> str:
        return str(self.rows[query_id].get("category", NO_CATEGORY).value)

    def weight(self, query_id: str) -> float:
        return self.rows[query_id].get("weight", 1).number()

    def mean(self, values: Mapping[str, float]) -> float:
        total = math.fsum(map(self.weight, values))
        return math.fsum(value * self.weight(query_id) for query_id, value in values.items()) / total if total else 0.0

    @cached_property
    def cutoffs(self) -> list[int]:
        return [int(k.number()) for k in self.report.at("settings", "k").items()] or [1]

    @cached_property
    def depth(self) -> float:
        """Earlier releases kept only the top of each list, so there a full top may be of any depth."""
        if "depth" in self.part.at("coverage").names():
            return self.part.at("coverage", "depth").number()
        longest = max((len(row.at("top").of_type(list)) for row in self.rows.values()), default=0)
        return longest if longest < self.cutoffs[0] else math.inf

    def at_their_best(self, metric: str) -> list[str]:
        """The queries whose score no further result could raise."""
        name, _, k = metric.partition("@")
        if name in ("hit", "mrr"):
            return [query_id for query_id, value in self.values(metric).items() if value]
        is_graded_below = name == "ndcg" and self.report.at("settings", "min_grade").number() > 1
        return [q for q, value in self.values(metric if is_graded_below else f"recall@{k}").items() if value > 1 - TIE]

    def values_to_depth(self, metric: str, depth: float) -> dict[str, float]:
        """What one of the core's metrics would be, if the lists ended at this depth.

        Each is a sum over the results that were found, divided by something that depends on the labels alone. A
        report lacks the labels, but they cancel out of the share that is left after the cut.
        """
        name, _, k = metric.partition("@")
        measure = next(row.measure for row in METRICS if row.name == name)
        settings = self.report.at("settings")
        scale = Scale(str(settings.at("gain").value), settings.at("min_grade").number())
        values = self.values(metric)
        for query_id, value in values.items():
            found = [(int(rank), grade) for rank, grade in map(Part.pair, self.rows[query_id].get("found", []).items())]
            if value and found:
                ideal = sorted((grade for _, grade in found), reverse=True)
                kept = [(rank, grade) for rank, grade in found if rank <= depth]
                try:
                    left, whole = (measure(Ranking(ranks, ideal, scale), int(k)) for ranks in (kept, found))
                    values[query_id] = value * left / whole
                except (ArithmeticError, ValueError):
                    self.rows[query_id].at("found").refuse(f"cannot give its {metric}")
        return values
