"""Labels and runs that are Python objects: mappings, lists of records or rows, and data frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ..core import MAX_NESTING, Batch, Record, json_trouble, plain_batch, show
from .records import keyed_records, object_records
from .source import Input, hold
from .tables import matters

_SCALARS = (str, int, bool, type(None))


def _plain(value: Any, depth: int = 0) -> Any:
    """The value as JSON would hold it. NumPy's and pandas' types are known by what they can do."""
    if type(value) in _SCALARS:
        return value
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(value, float):
        return float(value) if value == value else None  # pandas has NaN for a gap
    if isinstance(value, Mapping):
        plain = {_key(key): _plain(inner, depth + 1) for key, inner in value.items()}
        if len(plain) < len(value):
            raise KeyError(next(key for key in value if type(key) is not str))
        return plain
    if hasattr(value, "_asdict"):
        return _plain(value._asdict(), depth + 1)
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), depth + 1)
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, (str, UUID)):
        return str(value)
    if isinstance(value, bytes) or not isinstance(value, Iterable):  # no id; the checks refuse it wherever it matters
        return None if type(value).__name__ in ("NAType", "NaTType") else {"type": type(value).__name__}
    items = [_plain(item, depth + 1) for item in value]
    return _Unordered(sorted(items, key=str)) if isinstance(value, Set) else items


class _Unordered(list[Any]):
    """A set. Labels may be one, but evaluate.py takes only a true list for a ranking."""


def _key(key: Any) -> str:
    return key if type(key) is str else str(_plain(key))


def _converted(source: Input, items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Each item with its place, which messages give as the line."""
    for place, item in enumerate(items, 1):
        try:
            yield place, _plain(item)
        except (KeyError, RecursionError) as error:
            source.refuse(place, *json_trouble(error))


def _named(source: Input, items: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Rows without names are a query, a document, and its grade or score."""
    keys = ("query_id", "doc_id", "grade" if source.kind == "labels" else "score")
    counting, rows = True, dict[str, list[Any]]()
    for place, item in items:
        if type(item) is list and len(item) == 3 and source.kind in ("labels", "run"):
            item = dict(zip(keys, item))
            rows.setdefault(str(item["query_id"]), []).append(item[keys[2]]) if counting else None
            counting = counting and type(item[keys[2]]) is int and source.kind == "run"
        yield place, item
    lists = [sorted(values) for values in rows.values()] if counting else []
    counted = all(values[0] in (0, 1) and values == [*range(values[0], values[0] + len(values))] for values in lists)
    if counted and any(values[0] < values[-1] for values in rows.values()):
        fix = 'name the column, as in {"query_id": "q", "doc_id": "d", "rank": 1}'
        source.refuse(1, "the third values count up like ranks, but in a row without names they are scores", fix)


def _refuse_shared_names(source: Input, frame: Any) -> None:
    """pandas allows two columns of one name, and its records keep only the last."""
    for name, times in Counter(frame.columns).items():
        if times > 1 and matters(source, str(name)) and frame[name].astype(str).nunique(axis=1).max() > 1:
            source.refuse(0, f"{times} columns are named {show(str(name))}, and they differ", "give each its own name")


def _from_series(source: Input, series: Any) -> Iterable[Record]:
    """A Series may repeat its index, or have two levels of it, and a dict could hold neither."""
    items = list(_converted(source, series.items()))
    if items and all(type(key) is list and len(key) == 2 for _, (key, _) in items):
        return object_records(source, _named(source, ((place, [*key, value]) for place, (key, value) in items)))
    are_ids = source.kind in ("labels", "run") and all(type(value) in (str, int) for _, (_, value) in items)
    if are_ids and len({str(key) for _, (key, _) in items}) < len(items):
        lists: dict[str, tuple[int, list[Any]]] = {}
        for place, (key, value) in items:
            lists.setdefault(str(key), (place, []))[1].append(value)
        items = [(place, (key, values)) for key, (place, values) in lists.items()]
    return keyed_records(source, ((place, str(key), value, 0) for place, (key, value) in items))


def batches(source: Input) -> list[Batch]:
    data = source.data
    hold(source)
    if hasattr(data, "columns") and (hasattr(data, "to_dicts") or hasattr(data, "to_dict")):  # Polars, pandas
        _refuse_shared_names(source, data)
        if hasattr(data, "reset_index") and any(data.index.names):
            data = data.reset_index(drop=set(data.index.names) <= set(data.columns))
        data = data.to_dicts() if hasattr(data, "to_dicts") else data.to_dict("records")
    elif hasattr(data, "index") and hasattr(data, "items"):
        return plain_batch(_from_series(source, data))
    elif hasattr(data, "to_dict") and not isinstance(data, Mapping):  # ranx's Qrels and Run
        data = data.to_dict()
    if isinstance(data, Mapping):
        members = ((place, str(key), value, 0) for place, (key, value) in _converted(source, data.items()))
        return plain_batch(keyed_records(source, members))
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        fix = "pass a path, {query: {doc: number}}, {query: [doc]}, a list of records or rows, or a DataFrame"
        source.refuse(0, f"a value of type {type(data).__name__} cannot be read", fix)
    return plain_batch(object_records(source, _named(source, _converted(source, data))))
