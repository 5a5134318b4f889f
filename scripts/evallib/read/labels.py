"""A labels file in any shape becomes Labels. Plain ids under native keys are read here, and the rest in golden.py."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, starmap
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import Json, Labels, Options, Origin, Query, by_query, ideal_of, in_natural_order, query_of, show
from . import columns
from .grades import Grades, grades_by_query
from .mapping import Columns, Doubt, Reading, Stated
from .names import QUERY
from .records import file_of, origin_of, path_of, records_of, require_queries, rereadable, source_of
from .values import is_map_of_numbers

if TYPE_CHECKING:
    from .label_keys import LabelKeys

_NATIVE = frozenset({"relevance", *QUERY})


class LabelFile(NamedTuple):
    """The labels, and what else their file says."""

    labels: Labels
    reading: Reading
    query_ids: Sequence[str] = ()  # of each record, in the file's order
    records: Sequence[Json] = ()
    lines: Sequence[int] = ()
    keys: LabelKeys | None = None  # None if there was nothing to settle
    doubt: Doubt | None = None  # why the file was taken for mere questions

    @property
    def is_settled(self) -> bool:
        """Whether no results could show that another key holds the labels."""
        if not (self.keys and self.keys.is_by_data and self.keys.candidates()):
            return True
        return bool(self.keys.evidence.runs) and not self.keys.evidence.is_empty

    @property
    def columns(self) -> Columns:
        return self.keys.columns if self.keys else {}

    @property
    def key(self) -> str:
        return self.keys.key if self.keys else ""


def no_labels() -> LabelFile:
    return LabelFile(Labels({}, Origin("labels", ""), labelled=False), Reading(Stated("labels")))


def _is_native(record: Json) -> bool:
    """Whether it has only native keys, and plain ids. Then there is nothing to settle."""
    grades: Any = record.get("relevance")
    return record.keys() <= _NATIVE and "query_id" in record and is_map_of_numbers(grades) and "" not in grades


def _from_columns(layout: tuple[columns.Layout, int], grades: Grades) -> dict[str, Query]:
    rows = chain.from_iterable(
        zip(lines, query_ids, docs, grades.of_column(lines, written))
        for lines, query_ids, docs, written in columns.label_blocks(grades.source, *layout)
    )
    found = grades_by_query(grades.source, rows)
    return dict(zip(found, map(Query, found.values(), starmap(ideal_of, map(dict.values, found.values())))))


def read_labels(
    given: Any, options: Options, runs: dict[str, Any], labels_are_optional: bool = False, kind: str = "labels"
) -> LabelFile:
    """Read labels, or with the kind `queries` only their questions. The `runs` may show which key is which."""
    given = rereadable(given)
    source = source_of(given, kind, options)
    if path_of(given):
        source.check_size()
    found = records_of(source, given, kind, labels_are_optional=labels_are_optional)
    reading = Reading(Stated.of(options.field, kind, kind, file_of(given)))
    grades = Grades(source, options)
    numbered = list(found.items)
    if found.part:
        source.refuse(0, f"the file has no part {show(found.part)}", "correct what follows the #")
    may_be_native = kind == "labels" and not reading.stated.fields and options.match != "passages"
    if not numbered or (may_be_native and all(_is_native(record) for _, record in numbered)):
        queries = _from_columns(found.layout, grades) if found.layout else {}
        for line, query_id, record in by_query(source, numbered):
            queries[query_id] = query_of(source, line, record, grades.of_map(line, record["relevance"]))
        require_queries(source, queries)
        grades.finish("", (grade for query in queries.values() for grade in query.ideal))
        file = LabelFile(Labels(in_natural_order(queries), Origin("", "")), reading, list(queries))
    else:
        from .golden import read_golden

        source.finish()
        lines, records = zip(*numbered)
        labels, query_ids, keys, doubt = read_golden(lines, records, grades, reading, runs, labels_are_optional)
        file = LabelFile(labels, reading, query_ids, records, lines, keys, doubt)
    has_native_keys = not file.keys or all(file.keys.roles.get(role) == role for role in ("query_id", "relevance"))
    syntax = "native JSONL" if found.format == "JSONL" and has_native_keys else found.format
    return file._replace(labels=file.labels._replace(origin=origin_of(source, given, syntax, reading)))
