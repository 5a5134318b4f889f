"""Where JSON, YAML or Python data holds its records: in a list, under a key, keyed by query, or by column."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, NoReturn

from ..core import Json, Source, pasted, show
from .names import LABELS, NATIVE, QUERY, RESULT, RUN, has_name
from .values import has_containers, is_container

Path = tuple[str, ...]

# By kind of input: the keys that an object's key and value stand for, if it is keyed.
_KEYED = {
    "labels": ("query_id", "relevance"),
    "run": ("query_id", "doc_ids"),
    "queries": ("query_id", "query"),
    "docs": ("doc_id", "text"),
}
_ASKING = {role: QUERY[role].partition("|")[0] for role in ("query_id", "query")}  # no document's object has these
_DEEPEST = 3
_GLANCE = 30


def refuse_shape(source: Source, line: int, kind: str, cause: str) -> NoReturn:
    source.refuse(line, cause, f"convert it to one JSON object on each line, such as {NATIVE[kind]}")


def _some(holder: Json) -> list[Any]:
    return [value for value in islice(holder.values(), _GLANCE) if value is not None]


def _first(value: Any) -> Any:
    return value[0] if type(value) is list and value else None


def _has_containers(value: Any) -> bool:
    return type(value) is dict and has_containers(_some(value))


def _is_asking(value: Any) -> bool:
    return type(value) is dict and any(has_name(key, _ASKING) for key in islice(value, _GLANCE))


def _is_record(value: Any, kind: str) -> bool:
    """Whether an object stands for one query, or one document of --docs, rather than map ids to their data."""
    if type(value) is not dict:
        return False
    names = {role: RESULT[role] for role in ("doc_id", "text")} if kind == "docs" else _ASKING
    scalars = [key for key in islice(value, _GLANCE) if not is_container(value[key])]
    if any(has_name(key, names) for key in scalars):
        return True
    # A mere `id` or `text` may as well describe a whole set, or a document.
    lists = (key for key in islice(value, _GLANCE) if key not in scalars and not _is_asking(_first(value[key])))
    has_list = any(has_name(key, RUN if kind == "run" else LABELS) for key in lists)
    return has_list and any(has_name(key, QUERY) for key in scalars)


def _is_alone(data: Json, kind: str) -> bool:
    """Whether a whole input is a single record. A set may have an `id` too, but then it holds records."""
    has_id = type(data.get("id")) in (str, int) and kind in ("labels", "run")
    return _is_record(data, kind) or (has_id and not any(_is_record(_first(each), kind) for each in _some(data)))


def _is_by_column(data: Json) -> bool:
    """As pandas writes a data frame, and LlamaIndex a data set."""
    asking = [value for key, value in islice(data.items(), _GLANCE) if has_name(key, _ASKING) and is_container(value)]
    if not asking or len(data) < 2:
        return False
    first = next(iter(asking[0].values() if type(asking[0]) is dict else asking[0]), None)
    return not is_container(first) and sum(type(value) is type(asking[0]) for value in data.values()) > 1


def _holds_records(value: Any, kind: str, is_alone: bool) -> bool:
    if type(value) is dict:
        return _is_by_column(value)
    return _is_record(_first(value), kind) or (is_alone and _has_containers(_first(value)))


def _places(data: Json, kind: str, queries: Container[str], above: Path = ()) -> Iterator[Path]:
    """The places in an object that hold records, or that are keyed by queries."""
    members = {key: value for key, value in islice(data.items(), _GLANCE) if is_container(value) and value}
    is_wrapper = not all(map(is_container, _some(data)))  # the members stand beside a name or a version
    is_alone = is_wrapper or list(map(type, members.values())).count(list) == 1
    lists = [key for key in members if _holds_records(members[key], kind, is_alone)]
    if lists and not (lists[0] in queries and type(members[lists[0]]) is list):
        yield from ((*above, key) for key in lists)
        return
    if any(key in queries for key in islice(data, 1000)):
        yield above
        return
    for key, value in members.items() if len(above) < _DEEPEST else ():
        if type(value) is list and is_wrapper and type(value[0]) is dict:
            yield (*above, key)
        elif type(value) is dict and not _is_record(value, kind):
            is_keyed = is_wrapper and not queries and _some(value) and all(map(is_container, _some(value)))
            yield from list(_places(value, kind, queries, (*above, key))) or ([(*above, key)] if is_keyed else [])


def _follow(data: Any, part: str) -> Path | None:
    """The keys that a.b stands for, where a key may have a dot itself."""
    for key, value in data.items() if type(data) is dict else ():
        if key == part:
            return (key,)
        if part.startswith(key + ".") and (rest := _follow(value, part[len(key) + 1 :])):
            return (key, *rest)
    return None


def _from_columns(data: Json) -> list[Json]:
    asking = next(value for key, value in data.items() if has_name(key, _ASKING) and is_container(value))
    if type(asking) is list:
        columns = {key: value for key, value in data.items() if type(value) is list and len(value) == len(asking)}
        return [dict(zip(columns, row)) for row in zip(*columns.values())]
    maps = {key: value for key, value in data.items() if type(value) is dict and not value.keys().isdisjoint(asking)}
    return [{"id": index, **{key: values.get(index) for key, values in maps.items()}} for index in asking]


def _from_keys(data: Json, kind: str) -> list[Json]:
    name, content = _KEYED[kind]
    objects = [value for value in _some(data) if type(value) is dict]
    are_records = kind in ("docs", "queries") or any(
        _is_record(value, kind)
        or _has_containers(value)
        or any(has_name(key, LABELS) and type(value[key]) is str for key in islice(value, _GLANCE))
        for value in objects
    )
    records = []
    for key, value in data.items():
        record = value if are_records and type(value) is dict else {content: value}
        is_named = record is value and any(has_name(own, {name: _ASKING["query_id"]}) for own in record)
        records.append(record if is_named else {**record, name: key})
    return records


def _from_rows(rows: list[Any], kind: str) -> list[Any]:
    """Without names, three values are a query, a document and its grade or score, and a text is a question."""
    keys = ("query_id", "doc_id", "grade" if kind == "labels" else "score")
    return [
        dict(zip(keys, row)) if type(row) is list and len(row) == 3 else {"query": row} if type(row) is str else row
        for row in rows
    ]


def records_in(source: Source, data: Any, kind: str, part: str, queries: Container[str]) -> tuple[list[Any], Path, str]:
    """The records, the keys that they stand under, and what is left of FILE#PART. `queries` are those of the labels."""
    given, path = part, _follow(data, part) if part else ()
    for key in path or ():
        data = data[key]
    part = "" if path else part
    path = path or ()
    if type(data) is dict and type(data.get("columns")) is list and type(data.get("data")) is list:  # pandas' split
        return (
            [dict(zip(map(str, data["columns"]), row)) for row in data["data"] if type(row) is list],
            (*path, "data"),
            part,
        )
    if type(data) is dict and not _is_alone(data, kind) and not _is_by_column(data):
        places = list(_places(data, kind, queries)) or [()]
        if len(places) > 1:
            file = source.path.removesuffix(f"#{given}")
            choices = " or ".join(pasted([f"{file}#{'.'.join(path + each)}"]) for each in places[:8])
            source.refuse(0, "the records could be under several keys", f"name one, as {choices}")
        for key in places[0]:
            data = data[key]
        path += places[0]
    if type(data) is list:
        return _from_rows(data, kind), path, part
    if type(data) is not dict:
        refuse_shape(source, 0, kind, f"the input is {show(data)}, not records")
    if _is_alone(data, kind):
        return [data], path, part
    if kind == "docs" and list in map(type, _some(data)):
        refuse_shape(source, 0, kind, "the documents are neither records nor keyed by their ids")
    return _from_columns(data) if _is_by_column(data) else _from_keys(data, kind), path, part
