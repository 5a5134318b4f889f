"""Whether a candidate returns nothing more often, or less often, than the baseline. A mean hides both."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Evaluation, Voice


def _remark(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    counts = [evaluation.data["runs"][run]["coverage"] for run in (evaluation.baseline, name)]
    if len(set(empty := [len(coverage["empty_queries"]) for coverage in counts])) > 1:
        yield say("Scored queries with no result went from {n[0]} to {n[1]}.", n=empty)
    if len(set(false := [len(coverage["false_answers"]) for coverage in counts])) > 1:
        template = "Queries with no relevant label, so maybe no answer, that got results went from {n[0]} to {n[1]}."
        yield say(template, n=false)


def extend(evaluation: Evaluation) -> None:
    evaluation.remarks.append(_remark)
