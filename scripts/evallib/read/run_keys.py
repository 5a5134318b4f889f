"""A run under other keys than the native ones: which of them holds its queries, its lists and its ids."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import chain
from typing import Any

from ..core import Json, as_text, is_number, show
from . import names
from .mapping import Columns, Doubt, Field, Keys, Known, Reading, Stated, find_key, roles_of, with_samples
from .names import DETAILS, LABELS, QUERY, RESULT, ROW, RUN, has_name, rank_of
from .order import Order
from .results import LEADS, Lists
from .values import (
    COMMAS,
    has_containers,
    is_container,
    is_map_of_numbers,
    leaves,
    parsed,
    pieces,
)

_VAGUE = "id text"  # may as well be a result's


def lead_of(roles: Container[str]) -> str:
    """The role of the key that holds a record's list."""
    return next((role for role in LEADS if role in roles), "")


def _is_list(key: str, value: Any, stated: Stated) -> bool:
    """A list may also be a map of scores, or the text of a cell."""
    if type(value) is str:
        is_named = stated.key("doc_ids", [key]) or rank_of(key, RUN["doc_ids"]) in (0, 1) or key == "sources"
        return bool(is_named) or type(parsed(value)) is list
    if type(value) is dict:
        return key == "doc_ids" or (is_map_of_numbers(value) and "." not in key)
    return type(value) in (list, tuple)


def record_roles(flat: Json, stated: Stated) -> dict[str, list[str]]:
    """The keys of a record or a reply that may hold its list, and those that describe its query."""
    lists = [key for key, value in flat.items() if _is_list(key, value, stated)]
    leads = roles_of(lists, {role: RUN[role] for role in LEADS}, stated, LEADS, flat)
    lead = next((role for role in LEADS if stated.key(role, lists)), lead_of(leads))
    others = [key for key in flat if key in ("error", "filter") or not (key in lists or is_container(flat[key]))]
    details = roles_of(others, DETAILS, stated, ["query"])
    return {**details, lead: leads[lead]} if lead else details


def _numbers_a_list(positions: Sequence[Any]) -> bool:
    return (
        all(map(is_number, positions))
        and min(positions) in (0, 1)
        and max(positions) - min(positions) == len(positions) - 1
    )


class RunKeys:
    """Looks at the first records of a run. What they prove is added to the reading, as if the user had stated it."""

    def __init__(self, order: Order, reading: Reading, known: Known) -> None:
        self.source, self.order, self.reading, self.known = order.source, order, reading, known
        self.given = reading.stated  # by the user alone
        self.lists = Lists(self.source, reading, known.ids)
        self.key = "doc_ids"  # that holds the results

    def keys_of(self, columns: Columns) -> Keys:
        return Keys(self.source, self.reading.stated, columns)

    def _pin(self, role: str, key: str) -> None:
        stated = self.reading.stated
        self.reading.stated = stated._replace(fields=(Field(role, key), *stated.fields))

    def _holding(self, keys: Keys, among: Sequence[str], known: Container[str]) -> list[str]:
        return [key for key in self.given.without_ignored(among) if any(leaf in known for leaf in leaves(keys[key]))]

    def find_query_id(self, columns: Columns) -> None:
        """A mere `id` is the query's only if the labels have it. Otherwise it is the one key whose values they have."""
        keys = self.keys_of(columns)
        scalars, queries = keys.scalars(), self.known.queries
        claims = keys.named(QUERY, scalars, ["query"])
        named = claims.get("query_id", []) + claims.get("query", [])
        if not all(rank_of(key, _VAGUE) is not None for key in named) or self._holding(keys, named, queries):
            return
        holding = [
            key for key in scalars if not has_name(key, ROW) and all(as_text(each) in queries for each in keys[key])
        ]
        if len(holding) == 1:
            self._pin("query_id", holding[0])
        elif not named:
            raise keys.doubt("no key is sure to hold the query ids", keys.offers(holding or scalars, "query_id"), "run")

    def _holds_lists(self, key: str, values: Sequence[Any]) -> bool:
        """Under a name that tells nothing, a cell is a list if labelled ids are among its parts."""
        if any(_is_list(key, value, self.given) for value in values):
            return True
        if has_name(key, {**RUN, **ROW}):
            return False
        cells = (pieces(value, COMMAS) for value in values if type(value) is str and value not in self.known.ids)
        return any(part in self.known.ids and not part.isdecimal() for parts in cells if parts[1:] for part in parts)

    def find_list(self, columns: Columns, flats: Sequence[Json], part: str) -> bool:
        """Settle which key holds each record's list, which FILE#PART may name. If none does, the records are rows."""
        lists = [key for key, values in columns.items() if self._holds_lists(key, values)]
        if chosen := part and find_key(part, lists):
            self._pin("doc_ids", chosen)
        keys = self.keys_of(columns)
        claims = record_roles({key: [] for key in lists}, keys.stated)
        role = lead_of(claims)
        of_row = keys.named({each: ROW[each] for each in ("doc_id", "rank")}, columns.keys() - lists)
        if not lists or (of_row and role in ("", "pages")):
            return False
        if part and not chosen:
            self.source.refuse(0, f"the records have no list under {show(part)}", "correct what follows the #")
        if not role:
            others = [key for key in lists if key != self.known.key and not has_name(key, LABELS)]
            role, claims = "doc_ids", {"doc_ids": self._holding(keys, others, self.known.ids)}
            if len(claims[role]) != 1:
                offers = keys.offers(claims[role], role) or keys.offers(lists, role, "texts")
                raise keys.doubt("no key is sure to hold the results", offers, "run")
        keys.take(**{role: claims[role]})
        key = self.key = keys.roles[role]
        self._pin(role, key)

        found = ({**flat, key: parsed(flat.get(key))} for flat in flats)
        results = [self.lists.columns(flat, key, role) for flat in found if type(flat[key]) is list]
        self.find_id(results, RESULT)
        if self.known.key is not None:
            self._refuse_positions([each["position"] for each in results if "position" in each and "rank" not in each])
            if not any(keys.stated.key(each, lists) for each in LEADS):
                self._refuse_second_list(keys, [each for each in lists if each not in (key, self.known.key, "error")])
        return True

    def find_id(self, lists: Sequence[Columns], table: names.Names) -> None:
        """Results that have no key with a listed name are known by the one key that holds labelled ids."""
        every = dict.fromkeys(chain.from_iterable(lists))
        keys = self.keys_of({key: [value for each in lists for value in each.get(key, ())] for key in every})
        claims = keys.named(table, every, table)
        if not every or "0" in every or claims.keys() & {"doc_id", "source"}:
            return
        keys.roles = {role: found[0] for role, found in claims.items()}
        left = [key for key in keys.left() if not has_containers(keys[key])]
        holding = self._holding(keys, left + ["document"] * (keys.roles.get("text") == "document"), self.known.ids)
        holding = [key for key in holding if not all(map(str.isdecimal, leaves(keys[key])))] or holding  # not by chance
        if len(holding) == 1:
            self._pin("doc_id", holding[0])
        elif holding or not claims.keys() & {"text", "pages"}:
            offers = keys.offers(holding or left, "doc_id") + keys.offers(left, "text")
            raise keys.doubt("no key is sure to hold the results' ids", offers, "run")

    def _refuse_positions(self, lists: Sequence[list[Any]]) -> None:
        """A position is mostly a chunk's place in its document. One that numbers every list may be the rank."""
        could_reorder = all(map(_numbers_a_list, lists)) and any(each != sorted(each) for each in lists)
        if could_reorder and not self.given.naming(["position"], ["rank"]):
            cause = f'{self.source.path}: "position" numbers the results in another order than they stand in'
            raise Doubt(cause, [self.given.offer(role, "position") for role in ("rank", "ignore")])

    def _refuse_second_list(self, keys: Keys, others: Sequence[str]) -> None:
        """Another list of this query's results, or of labelled documents, may be the final order."""
        first = self.key
        for key in self.given.without_ignored(others):
            if has_name(key, {**RESULT, **LABELS}) or key.startswith(first + "."):
                continue
            for own, other in zip(keys[first], keys[key]):
                ids, theirs = list(leaves(own)), list(leaves(other))
                is_labelled = any(doc in self.known.ids and not doc.isdecimal() for doc in theirs)
                if theirs != ids and (is_labelled or 2 * len(set(ids).intersection(theirs)) > len(theirs)):
                    cause = f"{self.source.path}: two keys hold results: {with_samples(keys.columns, [first, key])}"
                    raise Doubt(cause, keys.offers([key, first], *keys.roles))
