"""One query's results, as a library or a file has them, become the parallel lists of a native record.

Replies and saved runs both come through here, so a list scores the same either way.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from typing import Any

from ..core import Json, Source, is_number, shorten, show
from . import names
from .mapping import Columns, Doubt, Mapping, Reading, columns_of, only_key, roles_of, unread_of
from .names import Names
from .order import Order
from .places import written_span
from .values import as_number, has_containers, is_map_of_numbers, parsed

LISTS = {
    "doc_id": "doc_ids",
    "text": "texts",
    "source": "sources",
    "pages": "pages",
    "lines": "lines",
    "score": "scores",
}
LEADS = ("doc_ids", "texts", "sources", "pages")  # the roles of a record's key that holds its list, the likeliest first
_NESTED = frozenset(names.RESULT) - {"rank"}  # libraries keep these under metadata, payload and the like
_MOST_CACHED = 1000


def flattened(record: Json, depth: int = 3) -> Json:
    """A record's values by their paths. An object of numbers stays whole, since its keys may be documents."""
    flat = {key: value for key, value in record.items() if value is not None}
    for key, value in record.items() if depth else ():
        if type(value) is dict and key != "doc_ids" and not is_map_of_numbers(value):
            flat.update((f"{key}.{path}", inner) for path, inner in flattened(value, depth - 1).items())
    return flat


def as_object(result: Any) -> Json:
    """A row's cells are keyed by their numbers. Its score is its only fraction, or the second of two."""
    if type(result) is not list:
        return result if type(result) is dict else {"0": result}
    cells = {str(at): cell for at, cell in enumerate(result)}
    fractions = [cell for cell in result if type(cell) is float]
    scores = fractions or list(filter(is_number, result[1:] if len(result) == 2 else ()))
    document = cells.pop("0") if result and type(result[0]) is dict else {}
    return {**document, **cells, **({"rerank_score": scores[0]} if len(scores) == 1 else {})}


def _is_batch(items: Any) -> bool:
    """Whether a list holds only the results of one query, which are all of one kind. A row's cells are not."""
    return type(items) is list and len(items) == 1 and type(items[0]) is list and len(set(map(type, items[0]))) < 2


def _text(value: Any) -> Any:
    """Some libraries give a text in parts."""
    if type(value) is not list:
        return value
    return "\n".join(str(part.get("text", "") if type(part) is dict else part) for part in value)


def _single(value: Any) -> Any:
    """Lucene's engines give a field as a list of one."""
    return value[0] if type(value) is list and len(value) == 1 else value


def _score(value: Any) -> Any:
    number = as_number(value) if type(value) is str else value
    return number if is_number(number) else None


def _plain(role: str, column: list[Any]) -> list[Any]:
    """A role's values as a native record has them. Most ids, texts and scores already are."""
    if role in ("doc_id", "source", "text") and list not in map(type, column):
        return column
    if role == "score" and {float}.issuperset(map(type, column)) and math.isfinite(sum(column)):
        return column
    return list(map({"doc_id": _single, "source": _single, "text": _text, "score": _score}.get(role, parsed), column))


class Lists:
    """Reads the lists of one run or retriever. `labelled` holds the ids and files that the labels name."""

    def __init__(self, source: Source, reading: Reading, labelled: Container[str], bare: str = "doc_id") -> None:
        self.source = source
        self.reading = reading
        self.labelled = labelled
        self.bare = bare  # the role of a result that is only a string
        self._mappings: dict[object, Mapping] = {}

    def mapping(self, columns: Columns, table: Names = names.RESULT) -> Mapping:
        """The roles of these results' keys."""
        shape = (*columns, table is names.RESULT, self.reading.stated)
        if shape not in self._mappings:
            if len(self._mappings) > _MOST_CACHED:
                self._mappings.clear()
            stated = self.reading.stated
            keys = [key for key, values in columns.items() if dict not in map(type, values) or "line" in key]
            roles = roles_of(keys, table, stated, _NESTED, columns)
            if "0" in keys and not roles.keys() & {"doc_id", "text"} - {"text" if self.bare == "doc_id" else ""}:
                is_text = (
                    self.bare == "text"
                    and columns.keys() <= {"0", "1", "rerank_score"}
                    and str in map(type, columns["0"])
                )
                is_text = is_text and ("1" in columns) == ("rerank_score" in columns)
                roles["text" if is_text else "doc_id"] = ["0"]
            chosen = {
                role: only_key(self.source, stated, role, found, columns) if role in ("doc_id", "rank") else found[0]
                for role, found in roles.items()
            }
            self._mappings[shape] = Mapping(chosen, unread_of(columns, chosen.values()))
            own = {role: key for role, key in chosen.items() if not key.isdecimal() and "1" not in columns}
            self.reading.add(Mapping(own, self._mappings[shape].unread if own else ()), columns, table)
        return self._mappings[shape]

    def columns(self, flat: Json, lead: str, role: str) -> Columns:
        """The results under a record's key, which has that role, with the lists that stand beside them."""
        items = flat[lead]
        is_batch = _is_batch(items) and role != "pages"
        items = items[0] if is_batch else items
        if role == "pages" or not has_containers(items):
            is_bare = self.bare == "text" and role == "doc_ids" and "id" not in lead.casefold()
            columns = {"0" if is_bare else "ids" if lead == "ids" else role: items}
        else:
            self._refuse_batch(items, names.rank_of(lead, "ids keys") is None)
            columns = columns_of(list(map(as_object, items)))
        above = lead[: lead.rfind(".") + 1]
        for key, values in flat.items():
            if key != lead and key.startswith(above) and "." not in key[len(above) :]:
                values = parsed(values)
                values = values[0] if is_batch and type(values) is list and len(values) == 1 else values
                if type(values) is list and len(values) == len(items):
                    columns = {**columns_of([{key[len(above) :]: value} for value in values]), **columns}
        return columns

    def _refuse_batch(self, items: Sequence[Any], may_be_rows: bool) -> None:
        """Several lists whose cells are all of one kind may be rows, or the results of several queries."""
        rows = [item for item in items if type(item) is list]
        if not rows or len({type(cell) for row in rows for cell in row}) > 1 and len(rows) == len(items):
            return
        later = (cell for row in rows for cell in row[1:])
        is_doubtful = not may_be_rows or len(rows) < len(items) or len(set(map(len, rows))) > 1
        if is_doubtful or any(type(cell) is dict or (type(cell) is str and cell in self.labelled) for cell in later):
            stated = self.reading.stated
            if not any(field.key.isdecimal() for field in stated.fields):
                cause = f"{self.source.path}: {shorten(repr(items), 120)} could be rows or a batch of queries"
                raise Doubt(cause, [stated.offer("doc_id", "0")], "give only one query's list of results")

    def read(self, columns: Columns, order: Order, line: int, query: str) -> Json:
        """These results as native lists. Those that have ranks go by them; otherwise they keep their order."""
        mapping = self.mapping(columns)
        values = mapping.values(columns)
        self.refuse_other_ranks(mapping, values)
        if ranks := values.pop("rank", None):
            unique = {id(each): each for each in values.values()}  # a key may have two roles
            order.by_rank(line, query, ranks, [""] * len(ranks), *unique.values())
        return self.native(values)

    def refuse_other_ranks(self, mapping: Mapping, values: Columns) -> None:
        """Ranks win over scores. But a reranker's results may still have their old ranks, and a position is no rank."""
        ranks, scores = (list(map(as_number, values.get(role, ()))) for role in ("rank", "score"))
        if not (ranks and scores and all(map(is_number, ranks + scores))):
            return
        rank, score = mapping.keys["rank"], mapping.keys["score"]
        by_rank = [each for _, each in sorted(zip(ranks, scores), key=lambda pair: (pair[0], -pair[1]))]
        is_suspect = names.rank_of(score, names.RESULT["score"]) == 0 or max(ranks) - min(ranks) >= len(ranks)
        stated = self.reading.stated
        if is_suspect and by_rank != sorted(scores, reverse=True) and not stated.key("rank", [rank]):
            cause = f"{self.source.path}: {show(rank)} and {show(score)} give two orders"
            raise Doubt(cause, [stated.offer(role, rank) for role in ("rank", "ignore")])

    def native(self, values: Columns) -> Json:
        """The lists under their native keys, from the columns by role."""
        for unit in ("page", "line"):
            if f"start_{unit}" in values:
                values[f"{unit}s"] = [written_span(row, unit) for row in _rows(values)]
        if "distance" in values and not any(values.get("score", ())):  # some engines fill an unused key with zeros
            values["score"] = values["distance"]
        lists = {key: _plain(role, values[role]) for role, key in LISTS.items() if role in values}
        return {key: each for key, each in lists.items() if any(value is not None for value in each)}


def _rows(values: Columns) -> Iterator[Json]:
    return (dict(zip(values, row)) for row in zip(*values.values()))
