"""What a labels file holds that native records have no place for, such as a note on one document."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ..core import Batch, Json, Options
from ..match.reader import FullReader
from ..read import grades
from ..read.cells import parsed, split_ids
from ..read.source import Input

_SPAN = re.compile(r"(\d+)-(\d+)")  # made from two keys, such as start_line and end_line


def _leaves(value: object, key: str = "") -> Iterator[tuple[str, object]]:
    """Each plain value, with the nearest key above it. A cell may hold JSON."""
    value = parsed(value)
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _leaves(each, inner)
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, key)
    elif value not in (None, ""):
        yield key, value


class WatchfulReader(FullReader):
    """It remembers the first records of the labels as they were written."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._labels: Input | None = None

    def native(self, source: Input) -> Iterable[Batch]:
        if source.kind == "labels":
            self._labels = source
        return super().native(source)

    def lost(self, records: Sequence[Json]) -> dict[str, object]:
        """The keys with a value that these records lack, each with an example.

        It goes by the values, since any key may have been renamed.
        """
        if not (self._labels and self._labels.sample):
            return {}
        kept = {grades.word_of(value) for _, value in _leaves(list(records))}
        kept.update(grades.word_of(doc) for record in records for doc in record.get("relevance", ()))
        kept.update(end for span in map(_SPAN.fullmatch, list(kept)) if span for end in span.groups())
        kept.update(self.options.grades)
        lost: dict[str, object] = {}
        for key, value in _leaves(list(self._labels.sample)):
            is_read = key == self._labels.grade_key or any(key in field.theirs for field in self.options.field)
            if not (is_read or key in lost or grades.word_of(value) in kept):
                pieces = split_ids(value, True) if isinstance(value, str) else None
                if not (pieces and kept.issuperset(map(grades.word_of, pieces))):
                    lost[key] = value
        return lost
