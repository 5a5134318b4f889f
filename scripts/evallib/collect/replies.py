"""Read one reply of a retriever: its results' ids and, on request, their texts and sources.

No library is known by name. A reply is unwrapped until it is a list of results, and each result is
searched for the usual keys. Whatever fits no rule, or fits two, raises `Failure`.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from itertools import islice
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

# The likeliest name comes first.
_IDS = ("doc_id", "id", "_id", "path", "node_id", "id_")
_TEXTS = ("page_content", "text", "content", "contents", "document", "chunk", "passage", "body")
_SOURCES = ("source", "file_name", "filename", "file_path", "path", "url")
# Where a reply keeps its results, and where a result keeps the rest of its fields.
_WRAPPERS = ("hits", "points", "documents", "docs", "results", "result", "matches", "nodes", "source_nodes", "data")
_NESTS = ("node", "document", "metadata", "meta", "payload", "_source", "entity")
# Lists that stand side by side, and what one of their items is called.
_COLUMNS = {
    "doc_ids": "doc_id",
    "ids": "id",
    "texts": "text",
    "documents": "document",
    "sources": "source",
    "metadatas": "metadata",
}
_PADDING = "-1"  # FAISS fills a short list with this integer


class Failure(Exception):
    """A query got no usable answer. The message is the whole story, with no traceback to add."""


class Declined(Failure):
    """The retriever itself answered with an error."""


class Reply(NamedTuple):
    """An item for each result, repeats included. A list is empty if it was not asked for or cannot be filled."""

    ids: list[str]
    texts: list[str]
    sources: list[str]


def read_reply(
    reply: Any,
    id_field: str | None = None,
    text_field: str | None = None,
    want_texts: bool = False,
    limit: int | None = None,
    bare_ids: bool = False,
) -> Reply:
    """Read the first `limit` results. With `bare_ids`, results that are plain ids need not have the `id_field`.

    With `want_texts`, each result must have a text, and a bare string is one. There are then ids only if every
    result has one, and sources only if any has; a missing source is "".
    """
    fields = [field for field in (id_field, text_field if want_texts else None) if field]
    results = _results(reply, fields, want_texts, limit)[:limit]
    if bare_ids and all(map(_is_id, results)):
        id_field = None
    if not want_texts:
        ids = [item if type(item) is str and item and not id_field else _id(item, id_field) for item in results]
        while ids and ids[-1] == _PADDING and not isinstance(_find_id(results[len(ids) - 1], id_field), str):
            ids.pop()
        return Reply(ids, [], [])
    texts = [_text(item, text_field) for item in results]
    if id_field:
        ids = [_id(item, id_field) for item in results]
    else:
        found = [_find_id(item, None) for item in results]
        named = all(_is_id(value) and value != "" and value is not text for value, text in zip(found, texts))
        ids = list(map(_id_text, found)) if named else []
    sources = list(map(_source, results))
    return Reply(ids, texts, sources if any(sources) else [])


def is_lazy(reply: object) -> bool:
    """Whether the search happens only as the reply is read, as with a generator or a cursor."""
    return isinstance(reply, Iterable) and not isinstance(reply, Sized) and not _has_fields(reply)


# ---- Kinds of value ----------------------------------------------------------------------------


def _is_id(value: object) -> bool:
    if isinstance(value, (str, bytes, bytearray, memoryview, PurePath, UUID)):
        return True
    return hasattr(value, "__index__") and not isinstance(value, bool) and not getattr(value, "ndim", 0)


def _is_score(value: object) -> bool:
    return hasattr(type(value), "__float__") and not _is_id(value) and not isinstance(value, Sized)


def _is_record(value: object) -> bool:
    """Whether it is a thing with named parts, as against an id, a score or a list."""
    if value is None or _is_id(value) or _is_score(value):
        return False
    return _has_fields(value) or not isinstance(value, Iterable)


def _is_keyed(value: object) -> bool:
    return not isinstance(value, list) and hasattr(value, "keys") and hasattr(value, "__getitem__")


def _has_fields(value: object) -> bool:
    """A mapping, a named tuple or a pydantic model. To iterate one gives its fields, not results."""
    return _is_keyed(value) or any(hasattr(type(value), name) for name in ("_fields", "model_fields", "__fields__"))


def _names(value: Any) -> list[Any]:
    if _is_keyed(value):
        return list(value.keys())
    return [name for name in getattr(value, "_fields", None) or getattr(value, "__dict__", ()) if name[0] != "_"]


def _part(item: Any, name: str) -> Any:
    """A key, column or attribute, or None. A dotted name goes down: metadata.source."""
    if item is None or _is_id(item):
        return None
    if _is_keyed(item) and name in _names(item):  # `in` searches the values of an sqlite3.Row
        return item[name]
    if name.isdecimal() and isinstance(item, Sequence):
        return item[int(name)] if int(name) < len(item) else None
    head, dot, rest = name.partition(".")
    value = _part(_part(item, head), rest) if dot else getattr(item, name, None)
    return None if callable(value) else value


def _plain(value: Any) -> Any:
    """An array as lists. One with named columns would lose their names, so it stays."""
    is_array = hasattr(value, "tolist") and getattr(value, "ndim", None)
    return value.tolist() if is_array and not getattr(getattr(value, "dtype", None), "names", None) else value


# ---- From a reply to its list of results -------------------------------------------------------


def _results(reply: Any, fields: Sequence[str], want_texts: bool, limit: int | None) -> list[Any]:
    if type(reply) is not list:
        reply = _plain(reply)
        if isinstance(getattr(reply, "columns", None), Iterable):  # a data frame, whose index is never read
            names = list(reply.columns)
            return [dict(zip(names, row)) for row in zip(*(reply[name] for name in names))]
        if _is_record(reply):
            return _results(_unwrapped(reply, fields, want_texts), fields, want_texts, limit)
        if not isinstance(reply, Iterable) or _is_id(reply) or isinstance(reply, Set):  # a set has no order
            raise Failure(f"the reply is of type {type(reply).__name__}; return a list of results, best first, or []")
        reply = list(reply if isinstance(reply, Sequence) else islice(reply, limit))
    return _unnested(reply, fields)


def _unnested(reply: list[Any], fields: Sequence[str]) -> list[Any]:
    """A list may hold the results, or be a batch or a pair that holds them."""
    if not reply or type(reply[0]) is str:
        return reply
    if len(reply) == 2 and (beside := _beside_scores(*reply)) is not None:
        return beside
    if not (isinstance(_plain(reply[0]), list) and not _is_keyed(reply[0])):
        return reply
    lists = list(map(_plain, reply))
    numbered = any(field.partition(".")[0].isdecimal() for field in fields)
    return lists if numbered and lists[0] else _rows_or_batch(lists)


def _unwrapped(reply: Any, fields: Sequence[str], want_texts: bool) -> Any:
    """One step into a reply that has named parts."""
    keyed, names = _is_keyed(reply), _names(reply)
    known = [name for name in (*_COLUMNS, *_WRAPPERS) if not keyed or name in names]
    parts = {name: part for name in known if (part := _part(reply, name)) is not None}
    if "error" in names and (error := _part(reply, "error")):
        raise Declined(str(error))
    if parts.keys() & {"doc_ids", "ids", "texts"}:
        return _side_by_side(parts, fields, want_texts)
    holders = [name for name in _WRAPPERS if isinstance(parts.get(name), Iterable) and not _is_id(parts[name])]
    if len(holders) > 1:
        raise Failure(f"the reply has both {' and '.join(holders)}; return the one that holds the results")
    if holders and "columns" not in names:  # else the id need not be the first cell of a row
        return parts[holders[0]]
    if keyed and len(names) == 1 and isinstance(reply[names[0]], Mapping):  # as under the name of a pipeline's step
        return reply[names[0]]
    found = f"has the keys {names!r:.200}" if keyed else f"is of type {type(reply).__name__}"
    raise Failure(f"the reply {found}; return a list of results, best first, or []")


def _side_by_side(parts: Mapping[str, Any], fields: Sequence[str], want_texts: bool) -> Any:
    """Results from a list of ids or texts and the lists beside it."""
    lead = next(name for name in _COLUMNS if name in parts)
    if lead == "doc_ids" and not (fields or want_texts):
        return parts[lead]
    first = _column(parts[lead], lead)
    if not all(map(_is_id, first)):  # whole results, or rows
        return parts[lead] if lead == "doc_ids" else first
    columns = {_COLUMNS[lead]: first}
    for name in _COLUMNS if fields or want_texts else ():
        if name != lead and name in parts and (column := _column(parts[name], name)):
            if len(column) != len(first):
                raise Failure(f"the reply has {len(first)} {lead} and {len(column)} {name}; give one for each result")
            columns[_COLUMNS[name]] = column
    rows = [dict(zip(columns, values)) for values in zip(*columns.values())]
    for row in rows:
        row.update({name: row[item] for name, item in _COLUMNS.items() if name in fields and item in row})
        if "_id" in fields:  # seekdb's name for this column in SQL
            row["_id"] = row.get("id")
        row.update({name: value for name in fields if (value := _part(row.get("metadata"), name)) is not None})
    return rows


def _column(value: Any, name: str) -> list[Any]:
    """A list, which may come as a batch of one query."""
    value = _plain(value)
    if not isinstance(value, Iterable) or _is_id(value) or isinstance(value, (Set, Mapping)):
        raise Failure(f"the reply's {name} is of type {type(value).__name__}; give a list, best first")
    column = list(value)
    if not (column and isinstance(column[0], list)) or name == "doc_ids":
        return column
    if len(column) > 1:
        raise Failure(f"the reply holds {len(column)} lists of results; return the one for this query")
    return list(column[0])


def _beside_scores(*pair: Any) -> list[Any] | None:
    """Of (scores, results) in either order, the results. None if it is no such pair."""
    sides = [_plain(side) for side in pair if not _is_keyed(side)]
    if len(sides) < 2 or not all(isinstance(side, list) for side in sides):
        return None
    one, other = (side[0] if len(side) == 1 and isinstance(side[0], list) else side for side in sides)
    for scores, results in ((one, other), (other, one)):
        if len(scores) == len(results) and all(map(_is_score, scores)) and not any(map(_is_score, results)):
            return list(results)
    return None


def _rows_or_batch(lists: list[Any]) -> list[Any]:
    """A list of lists is a row for each result, or the results of each query of a batch.

    A row has cells of several kinds, such as an id and a score. The results of a query are all of one kind.
    """
    if not all(isinstance(cells, list) for cells in lists):
        raise Failure("the reply holds a list and something else; return only the list of results")
    lists = [list(cells) for cells in lists]  # a subclass may build its items only as it is iterated
    if any(len(set(map(_kind, cells))) > 1 for cells in lists) or all(
        len(cells) == 1 and _is_id(cells[0]) for cells in lists
    ):
        return lists
    # Ids seldom have spaces, and titles mostly do.
    titled = any(not _has_space(cells[0]) and any(map(_has_space, cells)) for cells in lists if cells)
    if len(lists) == 1 and not titled:
        return list(lists[0])
    if len(lists) > 1 and titled and len(set(map(len, lists))) == 1:
        return lists
    raise Failure(
        f"the reply {lists!r:.120} could be rows or a batch of queries; "
        "return only this query's list of results, or name the column of the rows, as in --id-field 0"
    )


def _kind(cell: object) -> object:
    return str if isinstance(cell, str) else "record" if _is_record(cell) else type(cell)


def _has_space(cell: object) -> bool:
    return isinstance(cell, str) and " " in cell


# ---- From a result to its id, text and source --------------------------------------------------


def _is_row(item: object) -> bool:
    return isinstance(item, Sequence) and not _is_id(item) and len(item) > 0


def _places(item: Any, levels: int = 3) -> Iterator[tuple[str, Any]]:
    """A result and what is nested in it, each with the start of its dotted name."""
    yield "", item
    if _is_row(item) and _is_record(item[0]):  # (document, score)
        yield from _places(item[0], levels)
    for name in _NESTS if levels else ():
        if _is_record(nest := _part(item, name)):
            yield from ((f"{name}.{path}", place) for path, place in _places(nest, levels - 1))


def _values(item: Any, names: Sequence[str]) -> Iterator[Any]:
    """What a result has under these names, the outermost first."""
    return (value for _, place in _places(item) for name in names if (value := _part(place, name)) is not None)


def _find_id(item: Any, field: str | None) -> Any:
    for name in ((field,) if field else _IDS) if type(item) is dict else ():  # the commonest case, quickly
        if item.get(name) is not None:
            return item[name]
    if field:
        return next(_values(item, [field]), None)
    if _is_id(item) or not (_is_record(item) or _is_row(item)):
        return item
    if (value := next(_values(item, _IDS), None)) is not None or not _is_row(item):
        return value
    return None if _starts_with_index(item) else _find_id(item[0], None)


def _starts_with_index(row: Sequence[Any]) -> bool:
    """Whether the first cell only numbers the row, as in iterrows(), itertuples() and enumerate(results)."""
    if _has_fields(row):
        return _names(row)[:1] in (["Index"], ["index"])
    if len(row) != 2 or not _is_record(row[1]):
        return False
    return hasattr(row[1], "iloc") or isinstance(row[0], int) and _find_id(row[1], None) not in (None, row[0])


def _id(item: Any, field: str | None) -> str:
    if (value := _find_id(item, field)) is not None:
        return _id_text(value)
    if field:
        raise Failure(f"a result has no {field}: it {_described(item)}; correct --id-field, or leave it out")
    if _is_row(item) and _starts_with_index(item):
        raise Failure("a result starts with a row index; return the data frame or the results, or use --id-field")
    raise Failure(f"a result has no {' or '.join(_IDS[:4])}: it {_described(item)}; name the id with --id-field")


def _id_text(value: Any) -> str:
    if isinstance(value, (bytes, bytearray, memoryview)):
        value = bytes(value).decode()
    if not _is_id(value) or value == "":
        raise Failure(f"a result's id is {value!r:.80}; return text or an integer, or name the id with --id-field")
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, str):
        return str.__str__(value)
    return str(value if isinstance(value, UUID) else operator.index(value))


def _text(item: Any, field: str | None) -> str:
    if not field and isinstance(item, str):
        return item
    if texts := [value for value in _values(item, [field] if field else _TEXTS) if isinstance(value, str)]:
        return max(texts, key=bool)  # the first that is not empty
    if not field and _is_row(item) and not _has_fields(item) and len(item) == 2 and _is_score(item[1]):
        return _text(item[0], None)
    lacks = f"no text in {field}" if field else "no text"
    raise Failure(f"a result has {lacks}: it {_described(item)}; return the text, and name it with --text-field")


def _source(item: Any) -> str:
    named = (value for value in _values(item, _SOURCES) if isinstance(value, (str, PurePath)) and value != "")
    return next(map(_id_text, named), "")


def _described(item: Any) -> str:
    """What a result offers, spelled as --id-field and --text-field take it."""
    places = [(path, place) for path, place in _places(item) if _is_record(place)]
    names = [f"{path}{name}" for path, place in places for name in _names(place) if _part(place, str(name)) is not None]
    return f"has the keys {names!r:.400}" if names else f"is {item!r:.80}"
