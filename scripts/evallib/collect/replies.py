"""From one reply of a retriever to its list of results.

No library is known by name. A reply is unwrapped until it is a list. Whatever fits no rule, or two, raises `Failure`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Set, Sized
from itertools import islice
from typing import Any, NamedTuple

from . import errors, scores
from .parts import (
    Declined,
    Failure,
    has_fields,
    is_fraction,
    is_id,
    is_keyed,
    is_number,
    is_record,
    names,
    nested,
    part,
    parts,
    plain,
    words,
)

# Where a reply keeps its results: the usual names, and failing those the last word of any name.
_WRAPPERS = ("hits", "points", "documents", "docs", "results", "result", "matches", "nodes", "source_nodes", "data")
_LIST_WORD = re.compile(
    r"(.*_)?(hits|docs|documents|results|matches|chunks|passages|records|objects|items|children)|value|rows|list"
)
_COUNT = re.compile(r"total(_count|_hits)?|num_found")
# Lists that stand side by side, and what one of their items is called. The first that is there leads.
_LEADS = {"doc_ids": "doc_id", "ids": "id", "texts": "text", "documents": "document", "sources": "source"}
_COLUMNS = {**_LEADS, "metadatas": "metadata", "pages": "page", "lines": "line"}
_RETURN = "return a list of results, best first, or []"
_DEEPEST = 10  # wrappers within wrappers


class Listing(NamedTuple):
    results: list[Any]
    scores: Sequence[Any] = ()  # if they stand beside the results


class _Row(tuple[Any, ...]):
    """A row of a query, with the names of its columns."""

    columns: Sequence[str] = ()

    def keys(self) -> Sequence[str]:
        return self.columns

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.columns.index(key) if isinstance(key, str) else key)


def deferred(reply: Any) -> Callable[[Any, int], Any] | None:
    """How to read a reply to a depth, if the work happens only then, as with a generator, a cursor or a response."""
    if hasattr(type(reply), "json") and isinstance(getattr(reply, "status_code", None), int) and callable(reply.json):
        return _body
    if not isinstance(reply, Iterable):
        return _rows if hasattr(type(reply), "fetchall") else None
    return None if isinstance(reply, Sized) or has_fields(reply) else _items


def _body(response: Any, depth: int) -> Any:
    if response.status_code >= 400:
        raise Declined(f"HTTP status {response.status_code}: {response.text}")
    return response.json()


def _rows(relation: Any, depth: int) -> list[Any]:
    row = type("Row", (_Row,), {"columns": [column[0] for column in relation.description]})
    return list(map(row, relation.fetchall()))


def _items(reply: Any, depth: int) -> Any:
    items = list(islice(reply, depth))
    return reply if _are_field_names(items, reply) else items


def _are_field_names(items: Sequence[Any], reply: Any) -> bool:
    """Whether iterating gave the object's own fields, alone or with their values."""
    if not items or isinstance(reply, (Sequence, Iterator)):
        return False
    own = {*dir(reply), *names(reply)}
    keys = (item[0] if type(item) is tuple and len(item) == 2 else item for item in items)
    return all(type(key) is str and key in own for key in keys)


class Unwrapper:
    """`fields` are those that the user named. `labelled` holds the ids that the labels have for this query."""

    def __init__(self, fields: Sequence[str], in_detail: bool, limit: int | None, labelled: Container[str]) -> None:
        self.fields = fields
        self.in_detail = in_detail or bool(fields)  # whether more than the ids will be looked for
        self.limit = limit
        self.labelled = labelled

    def listing(self, reply: Any) -> Listing:
        found = self._listing(reply, _DEEPEST)
        if not isinstance(reply, Sequence) and (sign := errors.cut_short(reply) if names(reply) else ""):
            raise Declined(sign)
        return Listing(found.results[: self.limit], found.scores[: self.limit])

    def _listing(self, reply: Any, levels: int) -> Listing:
        if type(reply) is list:
            return self._unnested(reply)
        if hasattr(type(reply), "to_pylist"):  # Arrow
            return Listing(reply.to_pylist())
        if getattr(reply, "ndim", None) == 2 and not hasattr(reply, "columns"):
            return self._unnested(plain(reply), may_be_rows=_holds_text(reply))
        reply = plain(reply)
        if isinstance(getattr(reply, "columns", None), Iterable):  # a data frame, whose index is never read
            columns = list(reply.columns)
            return Listing([dict(zip(columns, row)) for row in zip(*(reply[name] for name in columns))])
        if is_record(reply) and levels:
            return self._unwrapped(reply, levels - 1)
        if not isinstance(reply, Iterable) or is_id(reply) or isinstance(reply, (Set, Mapping)):  # a set has no order
            raise Failure(f"the reply is of type {type(reply).__name__}; {_RETURN}")
        items = list(reply if isinstance(reply, Sequence) else islice(reply, self.limit))
        return self._unwrapped(reply, levels - 1) if _are_field_names(items, reply) else self._unnested(items)

    # -- A reply with named parts --

    def _unwrapped(self, reply: Any, levels: int) -> Listing:
        if "error" in names(reply) and (error := part(reply, "error")):
            raise Declined(str(error))
        # Unless a list is found, this may be a command's log line, after which the command is out of step.
        try:
            found = self._within(reply, levels)
        except Failure as failure:
            if not isinstance(failure, Declined) and (error := errors.stated(reply) or errors.by_code(reply)):
                raise Failure(error) from None
            raise
        if error := errors.stated(reply) or ("" if found.results else errors.by_code(reply)):
            raise Declined(error)
        return found

    def _within(self, reply: Any, levels: int) -> Listing:
        keyed, own = is_keyed(reply), names(reply)
        known = [name for name in (*_COLUMNS, *_WRAPPERS) if not keyed or name in own]
        found = {name: value for name in known if (value := part(reply, name)) is not None}
        holders = [name for name in _WRAPPERS if _may_hold_results(found.get(name))]
        has_places = "sources" in found and found.keys() & {"pages", "lines"} and not holders
        if found.keys() & {"doc_ids", "ids", "texts"} or has_places:
            return self._with_scores(self._side_by_side(found, levels), reply)
        if len(holders) > 1:
            raise Failure(f"the reply has both {' and '.join(holders)}; return the one that holds the results")
        if "columns" not in own:  # else the id need not be the first cell of a row
            if holders:
                return self._with_scores(self._listing(found[holders[0]], levels), reply)
            if keyed and len(own) == 1 and isinstance(reply[own[0]], Mapping):  # as under a pipeline's step
                return self._listing(reply[own[0]], levels)
            if not keyed and isinstance(reply, Sized) and hasattr(type(reply), "__getitem__"):
                return self._unnested([reply[at] for at in range(len(reply))])  # type: ignore[index]
            if (results := _likeliest_list(reply)) is not None:
                return Listing(results)
        shape = f"has the keys {own!r:.200}" if keyed else f"is of type {type(reply).__name__}"
        said = f", and says {said!r:.300}" if (said := errors.message(reply)) else ""
        raise Failure(f"the reply {shape}{said}; {_RETURN}")

    def _with_scores(self, found: Listing, holder: Any) -> Listing:
        """The listing, with the scores that its holder has in a list of their own."""
        for name in scores.lists_among(list(parts(holder)), self.fields):
            column = _of_one_query(plain(part(holder, name)))
            if isinstance(column, (list, tuple)) and len(column) == len(found.results):
                return found._replace(scores=column)
        return found

    def _side_by_side(self, found: Mapping[str, Any], levels: int) -> Listing:
        """Results from a list of ids or texts and the lists beside it."""
        lead = next(name for name in _LEADS if name in found)
        if lead == "doc_ids" and not self.in_detail:
            return self._listing(found[lead], levels)
        first = _column(found[lead], lead)
        if not all(is_id(item) or item is None for item in first):  # whole results, or rows
            return self._listing(found[lead] if lead == "doc_ids" else first, levels)
        columns = {_COLUMNS[lead]: first}
        for name in _COLUMNS if self.in_detail else ():
            if name != lead and name in found and (column := _column(found[name], name)):
                if len(column) != len(first):
                    raise Failure(f"the reply has {len(first)} {lead} and {len(column)} {name}; give one for each")
                columns[_COLUMNS[name]] = column
        rows = [dict(zip(columns, values)) for values in zip(*columns.values())]
        for row in rows:
            row.update({name: row[item] for name, item in _COLUMNS.items() if name in self.fields and item in row})
            if "_id" in self.fields:  # seekdb's name for this column in SQL
                row["_id"] = row.get("id")
            row.update({name: value for name in self.fields if (value := part(row.get("metadata"), name)) is not None})
        return Listing(rows)

    # -- A reply that is a list --

    def _unnested(self, reply: list[Any], may_be_rows: bool = True) -> Listing:
        """A list may hold the results, or be a batch or a pair that holds them."""
        if not reply or type(reply[0]) in (str, dict):
            return Listing(reply)
        if len(reply) == 2 and (beside := _beside_scores(*reply)):
            return beside
        if not (isinstance(plain(reply[0]), list) and not is_keyed(reply[0])):
            return Listing(reply)
        lists = list(map(plain, reply))
        if lists[0] and any(field.partition(".")[0].isdecimal() for field in self.fields):
            return Listing(lists)
        if not all(isinstance(cells, list) for cells in lists):
            raise Failure("the reply holds a list and something else; return only the list of results")
        lists = [list(cells) for cells in lists]  # a subclass may build its items only as it is iterated
        if _are_plainly_rows(lists) or (may_be_rows and self._seem_rows(lists)):
            return Listing(lists)
        if len(lists) == 1:
            return Listing(lists[0])
        raise Failure(
            f"the reply {lists!r:.120} could be rows or a batch of queries; "
            "return only this query's list of results, or name the column of the rows, as in --id-field 0"
        )

    def _seem_rows(self, lists: list[list[Any]]) -> bool:
        """Of lists whose cells are all of one kind. To take a batch for rows must not lose a labelled result.

        One query was asked, so several lists are rows. A single one is a batch of one, unless it is an id and titles.
        """
        if len(set(map(len, lists))) > 1 or not lists[0] or not all(is_id(cell) for cells in lists for cell in cells):
            return False
        firsts = [cells[0] for cells in lists]
        others = [cell for cells in lists for cell in cells[1:] if isinstance(cell, str) and cell not in firsts]
        if any(cell in self.labelled for cell in others):
            return False
        if len(lists) > 1:
            return True
        first = firsts[0]
        if not others or " " in first:
            return False
        titles = [cell for cell in others if _is_title(cell)]
        return any(" " in cell for cell in titles) or (titles == others and not _is_title(first))


def _holds_text(array: Any) -> bool:
    """An array of numbers, such as an index returns, has a line for each query."""
    return getattr(getattr(array, "dtype", None), "kind", "") in ("O", "U")


def _is_title(cell: str) -> bool:
    return cell.isalpha() or (" " in cell and not re.search(r"\.\w{1,4}$", cell))


def _are_plainly_rows(lists: list[list[Any]]) -> bool:
    """A row has cells of several kinds, such as an id and a score. The results of a query are all of one kind."""

    def kind(cell: object) -> object:
        return str if isinstance(cell, str) else "record" if is_record(cell) else type(cell)

    mixed = any(len(set(map(kind, cells))) > 1 for cells in lists)
    return mixed or all(len(cells) == 1 and is_id(cells[0]) for cells in lists)


def _may_hold_results(value: object) -> bool:
    return (isinstance(value, Iterable) and not is_id(value)) or (is_record(value) and bool(names(value)))


def _likeliest_list(reply: Any) -> list[Any] | None:
    """The results under a name that is not usual: the one list with scores, or else the one whose name fits."""
    scored, fitting = [], []
    counts_none = False
    for path, found in nested(reply):
        for name, value in found.items():
            counts_none |= type(value) is int and value == 0 and bool(_COUNT.fullmatch(words(name)))
            if isinstance(value, list) and all(map(is_record, value)):
                if value and scores.are_in(value[0]):
                    scored.append((".".join((*path, name)), value))
                if _LIST_WORD.fullmatch(words(name)):
                    fitting.append((".".join((*path, name)), value))
    lists = [each for each in scored if each in fitting] or (fitting if len(fitting) == 1 else scored or fitting)
    if len(lists) > 1 and any(value for _, value in lists):
        raise Failure(f"the reply has both {lists[0][0]} and {lists[1][0]}; return the one that holds the results")
    return lists[0][1] if lists else [] if counts_none else None


def _of_one_query(column: Any) -> Any:
    """A list, out of its batch of one."""
    return column[0] if isinstance(column, list) and len(column) == 1 and isinstance(column[0], list) else column


def _column(value: Any, name: str) -> list[Any]:
    """A list, which may come as a batch of one query."""
    value = plain(value)
    if not isinstance(value, Iterable) or is_id(value) or isinstance(value, (Set, Mapping)):
        if name in ("pages", "lines"):  # a count
            return []
        raise Failure(f"the reply's {name} is of type {type(value).__name__}; give a list, best first")
    column = list(value)
    if not (column and isinstance(column[0], list)) or name in ("doc_ids", "pages", "lines"):
        return column
    if len(column) > 1:
        raise Failure(f"the reply holds {len(column)} lists of results; return the one for this query")
    return list(column[0])


def _beside_scores(*pair: Any) -> Listing | None:
    """The listing of (scores, results) in either order. None if it is no such pair."""
    sides = [_of_one_query(plain(side)) for side in pair if not has_fields(side)]
    if len(sides) < 2 or not all(isinstance(side, (list, tuple)) for side in sides) or len(sides[0]) != len(sides[1]):
        return None
    for numbers, results in (sides, sides[::-1]):
        if _are_scores_of(numbers, results):
            return Listing(list(results), numbers)
    return None


def _are_scores_of(numbers: Sequence[Any], results: Sequence[Any]) -> bool:
    """JSON may write the score 1.0 as 1, so whole numbers count where these cannot be two rows."""
    if not all(value is None or is_number(value) for value in numbers) or any(map(is_fraction, results)):
        return False
    if None in results or (numbers and all(value is None for value in numbers)):
        return False
    if all(value is None or is_fraction(value) for value in numbers):
        return True
    if not any(map(is_number, results)):
        return len(results) > 1 or isinstance(results, list)
    if not (all(map(is_number, results)) and any(map(is_fraction, numbers))):
        return False
    if len(numbers) == 2:  # two rows of an id and a score, unless the whole number is likelier as a score
        return isinstance(numbers, list) and bool({0, 1} & {*numbers}) and results[1] not in (0, 1)
    return isinstance(numbers, list) and (is_fraction(numbers[0]) or numbers[0] in (0, 1))
