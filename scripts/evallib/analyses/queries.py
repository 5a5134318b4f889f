"""The queries to look at, told for this kind of label and with their results' texts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..core import Block, Evaluation, Finding, Voice, Wording, query_blocks
from .excerpts import Excerpts


class Explorer(NamedTuple):
    """The content of the block that the page turns into its query explorer."""

    wording: Wording
    excerpts: Excerpts


def analyse(evaluation: Evaluation) -> Finding:
    excerpts = Excerpts(evaluation)
    wording = Wording(excerpts.openings)
    if evaluation.labels.targets:
        from .losses import TargetWording

        wording = TargetWording(excerpts.openings, evaluation.labels)

    def blocks(say: Voice) -> Iterator[Block]:
        yield Block("detail", Explorer(wording, excerpts))
        if evaluation.labels.labelled:
            yield from query_blocks(say, evaluation, wording)
        else:
            from .overlap import most_changed

            yield from most_changed(say, evaluation, wording)

    return Finding(warnings=excerpts.warnings, blocks=blocks)
