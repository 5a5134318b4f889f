"""Values that are not under one plain key: a.b inside an object, a+b taken together, and ids built as {a}/{b}."""

from __future__ import annotations

import re
from itertools import islice, product
from typing import Any

from ..core import Json
from .cells import listed, parsed
from .source import Input, given_fields


def _dig(value: Any, path: str) -> Any:
    """What an object holds under a.b, where a key may have a dot itself."""
    for key, inner in value.items() if isinstance(value, dict) else ():
        if path == key or (path.startswith(key + ".") and (inner := _dig(inner, path[len(key) + 1 :])) is not None):
            return inner
    return None


def _joined_ids(template: str, record: Json) -> str | list[str] | None:
    """The id or the ids that {page}/{section} stands for; None if the record lacks those keys."""
    pieces = re.split(r"\{(.+?)\}", template)
    if not all(key in record for key in pieces[1::2]):
        return None
    values = [parsed(record[piece]) if place % 2 else piece for place, piece in enumerate(pieces)]
    ids = ["".join(map(str, choice)) for choice in islice(product(*map(listed, values)), 10_000)]
    return ids if len(ids) != 1 or any(isinstance(value, list) for value in values) else ids[0]


def _gathered(keys: list[str], record: Json) -> list[Any] | None:
    """The documents under all of a+b+c; None if the record has none of those keys."""
    values = [parsed(record[key]) for key in keys if key in record]
    return [each for value in values for each in listed(value) if each is not None] if values else None


def with_paths(source: Input, record: Json) -> Json:
    """The record, with a key for what --field or FILE#PART puts together or digs out."""
    more = {}
    for path in filter(None, [source.part, *given_fields(source).values()]):
        if path not in record:
            joined = _joined_ids(path, record) if "{" in path else _gathered(path.split("+"), record)
            more[path] = _dig(record, path) if joined is None else joined
    return {**record, **{path: value for path, value in more.items() if value is not None}} if more else record


def keys_in(path: str) -> list[str]:
    """The keys that a+b or {a}/{b} puts together."""
    return re.findall(r"\{(.+?)\}", path) or path.split("+")


def unwrapped(item: Json, depth: int = 2) -> Json:
    """An object with the keys of the objects in it, where libraries keep a chunk's file and page."""
    inner: Json = {}
    for value in item.values() if depth else ():
        if isinstance(value, dict):
            inner.update(unwrapped(value, depth - 1))
    return {**inner, **item} if inner else item
