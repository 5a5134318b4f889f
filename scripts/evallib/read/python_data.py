"""Any library's objects as JSON would hold them. No library is imported: a value is known by what it can do.

Special methods are looked for on the type, since some clients answer to every attribute name.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from typing import Any

from ..core import MAX_NESTING, InputError, show

_PLAIN = frozenset([str, int, float, bool, type(None)])
_DEEPEST_OBJECT = 6  # objects may refer to each other, and nothing that we read lies deeper


def can(value: object, method: str) -> bool:
    return hasattr(type(value), method)


def field_names(value: Any) -> list[Any]:
    """The keys of a mapping or an SQL row, or the public attributes of any other object."""
    if can(value, "__getitem__") and callable(getattr(value, "keys", None)):
        return list(value.keys())
    for listing in ("_fields", "__struct_fields__", "attribute_map", "__dict__", "__slots__"):
        if names := getattr(value, listing, None):
            return [name for name in names if isinstance(name, str) and not name.startswith("_")]
    return []


def fields_of(value: Any, depth: int = 0) -> dict[str, Any]:
    is_keyed = can(value, "__getitem__") and callable(getattr(value, "keys", None))
    if not is_keyed and depth > _DEEPEST_OBJECT:
        return {}
    pairs = [(name, value[name] if is_keyed else getattr(value, name, None)) for name in field_names(value)]
    fields = {
        name if type(name) is str else str(plain(name)): plain(inner, depth + 1)
        for name, inner in pairs
        if is_keyed or not can(inner, "__next__")  # an attribute may be an open cursor or file
    }
    if is_keyed and len(fields) < len(pairs):
        raise InputError("one key is repeated, as text and as a number. Fix: keep one of them.")
    return fields


def _rows_of(frame: Any) -> list[dict[Any, Any]]:
    """The rows of a pandas or Polars data frame. Its index is no column."""
    names = list(frame.columns)
    if len(set(names)) < len(names):
        raise InputError(f"two columns are named {show(str(max(names, key=names.count)))}. Fix: rename one.")
    return [dict(zip(names, row)) for row in zip(*(frame[name] for name in names))]


def _scalar(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value).decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fspath(value).replace(os.sep, "/")
    if type(value).__name__ == "UUID":
        return str(value)
    if can(value, "__index__") and not isinstance(value, Sized):
        return operator.index(value)
    return float(value) if can(value, "__float__") and not isinstance(value, Sized) else None


def plain(value: Any, depth: int = 0) -> Any:
    """A set becomes a tuple, which labels may be but a ranking may not. What JSON has no place for becomes None."""
    if type(value) in _PLAIN:
        return value if value == value else None  # NaN is pandas' gap
    if depth > MAX_NESTING:
        raise InputError(f"the data is nested deeper than the limit of {MAX_NESTING} levels. Fix: flatten it.")
    if type(value) is list and {str, int}.issuperset(map(type, value)):
        return value.copy()
    if type(value) is dict and {str}.issuperset(map(type, value)):
        return {key: inner if type(inner) in (str, int) else plain(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, Mapping) or can(value, "_fields"):
        return fields_of(value, depth)
    if can(value, "to_pylist"):  # Arrow
        return plain(value.to_pylist(), depth + 1)
    if can(value, "__getitem__") and isinstance(getattr(value, "columns", None), Iterable):
        return plain(_rows_of(value), depth + 1)
    if names := getattr(getattr(value, "dtype", None), "names", None):  # NumPy's records
        return plain(value.tolist() and [dict(zip(names, row)) for row in value.tolist()], depth + 1)
    if hasattr(value, "tolist") and callable(value.tolist):
        return plain(value.tolist(), depth + 1)
    if (scalar := _scalar(value)) is not None:
        return scalar if scalar == scalar else None
    if isinstance(value, Set):
        return tuple(sorted((plain(item, depth + 1) for item in value), key=str))
    is_list = isinstance(value, Sequence) and not callable(getattr(value, "keys", None))
    if is_list or can(value, "__next__") or (isinstance(value, Iterable) and not field_names(value)):
        return [plain(item, depth + 1) for item in value]
    return fields_of(value, depth) or None


def as_data(given: Any) -> Any:
    """The labels, run or documents that were passed to `evaluate`."""
    if hasattr(given, "columns") and hasattr(given, "reset_index") and any(given.index.names):
        given = given.reset_index(drop=set(given.index.names) <= set(given.columns))
    elif hasattr(given, "index") and hasattr(given, "items") and not hasattr(given, "columns"):
        return _series(plain(list(given.items())))
    elif hasattr(given, "to_dict") and not (isinstance(given, Mapping) or hasattr(given, "columns")):  # ranx
        given = given.to_dict()
    return plain(given)


def _series(items: list[list[Any]]) -> Any:
    """A Series may have two levels of index, or repeat its index for each document. A dict could hold neither."""
    if items and all(type(key) is list for key, _ in items):
        return [[*key, value] for key, value in items]
    by_query: dict[str, list[Any]] = {}
    for key, value in items:
        by_query.setdefault(str(key), []).append(value)
    is_repeated = len(by_query) < len(items)
    if is_repeated and any(type(value) in (list, dict) for _, value in items):
        raise InputError("a query is repeated in the Series' index. Fix: keep one list for each query.")
    return {key: values if is_repeated else values[0] for key, values in by_query.items()}
