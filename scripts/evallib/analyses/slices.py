"""Where search changed: the lead metric within each category."""

from __future__ import annotations

from ..core import Evaluation, Finding, categories


def analyse(evaluation: Evaluation) -> Finding:
    return categories(evaluation)
