"""A golden set: records under any keys become Labels. The keys get their roles, and then the rows their Targets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core import Json, Labels, Origin
from .evidence import Evidence
from .grades import Grades
from .label_keys import LabelKeys, NoLabels
from .label_rows import LabelRows
from .mapping import Doubt, Known, Reading, best_named, columns_of, empty_columns
from .names import BESIDE, LABEL, LABELS, QUERY
from .values import Lazy, leaves


def read_golden(
    lines: Sequence[int],
    records: Sequence[Json],
    grades: Grades,
    reading: Reading,
    runs: dict[str, Any],
    is_optional: bool,
) -> tuple[Labels, list[str], LabelKeys, Doubt | None]:
    """The labels, each record's query id, and the keys.

    If labels are optional, a file in which no key is known to hold any is taken for mere questions, with that doubt.
    """
    source, options, are_labels = grades.source, grades.options, reading.stated.scope == "labels"
    # No key has a role yet, so any value here may be the id that shows which key of a run holds its results.
    known = Lazy(lambda: {leaf.strip() for record in records for leaf in leaves(list(record.values()))})
    evidence = Evidence(runs, options if are_labels else options._replace(docs={}), Known(ids=known, queries=known))
    columns = columns_of(records)
    if not best_named(columns, BESIDE["grade"]):  # an empty column of grades, as a new sheet has, still counts
        empty = empty_columns(records, columns)
        columns.update((key, empty[key]) for key in best_named(empty, BESIDE["grade"]))

    keys = LabelKeys(source, columns, reading.stated, options, evidence)
    doubt = None
    try:
        if are_labels:
            keys.find_labels()
        else:
            keys.require_details()
    except NoLabels as error:
        if not is_optional:
            raise
        doubt = error

    rows = LabelRows(keys, lines, grades, reading)
    labels = rows.labels() if are_labels and not doubt else Labels(rows.queries(), Origin("", ""), labelled=False)
    reading.add(keys.mapping(), keys.columns, {**QUERY, **LABELS, **LABEL})
    reading.elsewhere = keys.facets
    source.finish()
    return labels, rows.query_ids, keys, doubt
