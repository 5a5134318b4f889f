"""--by: what the labels or --queries say of each query under the keys that it names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core import Batch, Record
from .keys import fold
from .source import Input


def collected(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of labels or of --queries, whose tags go into the Facts. The labels' own come first."""
    wanted = {fold(key): key for key in source.options.by}

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            for key, value in record.items() if type(record) is dict else ():
                if fold(key) in wanted and value is not None:
                    values = source.facts.tags.setdefault(wanted[fold(key)], {})
                    values.setdefault(str(record.get("query_id")), value)
            yield line, record, rows

    return (Batch(batch.query_ids, batch.values, False, records(batch.records)) for batch in batches)
