"""Find by rule the keys that no list of names could cover. Each one found is reported, and a tie is refused.

label_keys.py and run_keys.py make the guesses, and leftovers.py holds them against the keys that they leave over.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..core import Json, show
from .label_keys import LabelPlanner
from .planner import Planner
from .run_keys import RunPlanner
from .source import Input

_PLANNERS = {"labels": LabelPlanner, "run": RunPlanner}


def plan(source: Input, line: int, sample: Sequence[Json]) -> bool:
    """Find this input's keys, for `named_fields`. The result says whether each record is one pair."""
    planner = _PLANNERS.get(source.kind, Planner)(source, line, sample)
    if source.kind != "docs":
        planner.find_query()
    pairs = isinstance(planner, (LabelPlanner, RunPlanner)) and planner.plan()
    if (part := source.part) and not pairs and part not in planner.keys and not source.chunk_rows:
        planner.refuse(f"the records have no key {show(part)}", "correct what follows the #")
    return pairs
