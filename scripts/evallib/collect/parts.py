"""Look into any library's objects without knowing the library: what kind of value is this, and what are its parts?

Special methods are looked for on the type, since some clients answer to every attribute name.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from pathlib import PurePath
from typing import Any
from uuid import UUID

Path = tuple[str, ...]  # the names that lead to a part

_MOST_PARTS = 200  # of one record; with more, its keys are data


class Failure(Exception):
    """A query got no usable answer. The message is the whole story, with no traceback to add."""


class Declined(Failure):
    """The retriever itself answered with an error."""


def is_id(value: object) -> bool:
    if isinstance(value, (str, bytes, bytearray, memoryview, PurePath, UUID)):
        return True
    return hasattr(type(value), "__index__") and not isinstance(value, bool) and not getattr(value, "ndim", 0)


def is_number(value: object) -> bool:
    return hasattr(type(value), "__float__") and not isinstance(value, (bool, Sized))


def is_fraction(value: object) -> bool:
    """Whether it is a number that cannot be an id."""
    return is_number(value) and not is_id(value)


def is_row(value: object) -> bool:
    return isinstance(value, Sequence) and not is_id(value) and len(value) > 0


def is_keyed(value: object) -> bool:
    if isinstance(value, (dict, list)):
        return isinstance(value, dict)
    return hasattr(type(value), "__getitem__") and callable(getattr(value, "keys", None))


def has_fields(value: object) -> bool:
    """A mapping, a named tuple or a model. To iterate one gives its fields, not results."""
    return is_keyed(value) or any(hasattr(type(value), name) for name in ("_fields", "model_fields", "__fields__"))


def is_record(value: object) -> bool:
    """Whether it is a thing with named parts, as against an id, a number or a list."""
    if value is None or isinstance(value, (bool, str, list)) or is_id(value) or is_number(value):
        return False
    if has_fields(value) or not isinstance(value, Iterable):
        return True
    return not isinstance(value, (Iterator, Sequence)) and hasattr(type(value), "__struct_fields__")


def names(value: Any) -> list[Any]:
    if is_keyed(value):
        return list(value.keys())
    for listing in ("_fields", "__struct_fields__", "attribute_map", "__dict__", "__slots__"):
        if listed := getattr(value, listing, None):
            return [name for name in listed if isinstance(name, str) and not name.startswith("_")]
    return []


def part(item: Any, name: str) -> Any:
    """A key, column or attribute, or None. A dotted name goes down: metadata.source."""
    if type(item) is dict and (name in item or "." not in name):
        return item.get(name)
    if item is None or is_id(item):
        return None
    if is_keyed(item) and name in names(item):  # `in` searches the values of an sqlite3.Row
        return item[name]
    if name.isdecimal() and isinstance(item, Sequence):
        return item[int(name)] if int(name) < len(item) else None
    head, dot, rest = name.partition(".")
    try:
        value = part(part(item, head), rest) if dot else getattr(item, name, None)
    except (LookupError, ValueError):  # from a __getattr__, or a property that does not apply
        return None
    return None if callable(value) else value


def parts(record: Any) -> dict[str, Any]:
    return {name: part(record, name) for name in names(record)[:_MOST_PARTS] if isinstance(name, str)}


def nested(record: Any, levels: int = 3) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The parts of a record and of each record within it, with the path to each."""
    found = parts(record)
    yield (), found
    for name, value in found.items() if levels else ():
        if is_record(value):
            yield from (((name, *path), inner) for path, inner in nested(value, levels - 1))


def plain(value: Any) -> Any:
    """An array as lists. One with named columns would lose their names, so it stays."""
    is_array = hasattr(value, "tolist") and getattr(value, "ndim", None)
    return value.tolist() if is_array and not getattr(getattr(value, "dtype", None), "names", None) else value


@functools.lru_cache(maxsize=1024)
def words(name: str) -> str:
    """A name in one spelling: pageNumber and @page-number are both page_number."""
    return "_".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
