"""A quick writer for report.json's per_query. It knows no key, and gives the text that the plain encoder would.

Spelling floats takes most of the encoder's time, and most queries share their scores with others. So the rows are
spelled a column at a time, and each distinct number once.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice, repeat
from typing import Any

from ..contract import Json

_CHUNK = 1000  # rows
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


def _need_no_escape(texts: Iterable[Any]) -> bool:
    try:
        joined = "".join(texts)
    except TypeError:
        return False
    return len(_encode(joined)) == len(joined) + 2


def _column(values: Sequence[Any]) -> Iterable[str]:
    kinds = {*map(type, values)}
    if kinds - {type(None)} in (set(), {int}, {float}):  # never both: 1 and 1.0 are one key, but two texts
        distinct = list(set(values))
        return map(dict(zip(distinct, _encode(distinct)[1:-1].split(", "))).__getitem__, values)
    if kinds == {str} and _need_no_escape(values):
        return [f'"{text}"' for text in values]
    if kinds == {list} and _need_no_escape(chain.from_iterable(values)):
        return [f'["{text}"]' if texts else "[]" for texts, text in zip(values, map('", "'.join, values))]
    return map(_encode, values)


def _alike(rows: Iterable[Json], keys: Sequence[str]) -> Iterator[str]:
    """Rows that have these keys, in this order."""
    leads = [repeat(f"{', ' if place else '{'}{_encode(key)}: ") for place, key in enumerate(keys)]
    columns = map(_column, zip(*map(dict.values, rows)))
    return map("".join, zip(*chain.from_iterable(zip(leads, columns)), repeat("}")))


def pieces(rows: Mapping[str, Json], indent: str) -> Iterator[str]:
    """The object, with a line for each row. Neither it nor a row may be empty."""
    names, remaining, lead, joint = iter(rows), iter(rows.values()), f"{{\n{indent}  ", f",\n{indent}  "
    while chunk := list(islice(remaining, _CHUNK)):
        shapes: dict[tuple[str, ...], int] = {}
        kinds = [shapes.setdefault(tuple(row), len(shapes)) for row in chunk]
        spelled = [_alike(compress(chunk, map(kind.__eq__, kinds)), keys) for keys, kind in shapes.items()]
        lines = zip(_column(list(islice(names, _CHUNK))), map(next, map(spelled.__getitem__, kinds)))
        yield lead + joint.join(map(": ".join, lines))
        lead = joint
    yield f"\n{indent}}}"
