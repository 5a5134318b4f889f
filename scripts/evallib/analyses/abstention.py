"""Whether a candidate returns nothing more often, or less often, than the baseline. A mean hides both."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Block, Evaluation, Finding, Voice


def _sentences(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    counts = [evaluation.coverage(name) for name in (evaluation.baseline, evaluation.focus)]
    empty = [len(coverage["empty_queries"]) for coverage in counts]
    false = [len(coverage["false_answers"]) for coverage in counts]
    if empty[0] != empty[1]:
        yield say("Scored queries with no result went from {n[0]} to {n[1]}.", n=empty)
    if false[0] != false[1]:
        template = "Queries with no relevant label, so maybe no answer, that got results went from {n[0]} to {n[1]}."
        yield say(template, n=false)


def analyse(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: [Block("decision", say.paragraph(_sentences(say, evaluation)))])
