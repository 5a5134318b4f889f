"""A run with a row for each result, as a table has it, becomes one record for each query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from operator import gt, lt

from ..core import Json, Records, as_text, is_error, is_number, pasted, show
from .mapping import Columns, Doubt, Field, Mapping, columns_of, empty_columns, with_samples
from .names import DETAILS, ROW, fold
from .order import Stretch, grouped
from .records import file_of
from .results import flattened
from .run_keys import RunKeys
from .values import as_number, numbers, parsed

_OF_QUERY = {**DETAILS, "query": DETAILS["query"].removesuffix(" text")}  # in a row, `text` is the document's
_ASKING = {"query_id", "query"}
_ORDERING = ("rank", "score", "distance")


class Rows:
    """Reads the rows of one run. Its `first` rows show their keys."""

    def __init__(self, run: RunKeys, first: Sequence[Json]) -> None:
        self.run = run
        self.source, self.order = run.source, run.order
        sample = columns_of(first)
        empty = empty_columns(first, sample)  # later rows may fill these
        self.details = self._details(sample, empty)
        own = {key: values for key, values in sample.items() if key not in self.details.values()}
        run.find_id([own], ROW)
        keys = run.keys_of(own)
        taken = set(keys.named(ROW, own, ROW))
        taken.update(_ORDERING if taken.intersection(_ORDERING) else ())
        own.update(
            (key, empty[key]) for role, found in keys.named(ROW, empty).items() if role not in taken for key in found
        )
        self.columns = own
        self.mapping: Mapping = run.lists.mapping(own, ROW)
        run.key = self.mapping.keys.get("doc_id", "")

        present = [role for role in _ORDERING if role in self.mapping.keys]
        stated = [role for role in present if keys.is_stated(role)]
        self.by = next(iter(stated or present), "")  # the role that gives the order
        self.is_open = self.by != "rank" and not stated  # to another column of numbers
        if not self.by and self.order.options.order != "file":
            numeric = [key for key in self.mapping.unread if key and is_number(as_number(own[key][0]))]
            offers = [*keys.offers(numeric, "score", "distance"), ("--order", "file")]
            raise keys.doubt("no rank, score or distance gives the order", offers, "run")
        if self.by == "score":
            self.order.offers.append(Field("distance", self.mapping.keys["score"], keys.stated.scope).offer)
        if self.by and self.order.options.order == "score":
            self.source.tally("ordered by {example}", self.mapping.keys[self.by])

    def _details(self, sample: Columns, empty: Columns) -> dict[str, str]:
        """The keys that describe the query. `id` is the row's or the document's, unless no other key names a query."""
        keys = self.run.keys_of({**sample, **empty})
        claims = keys.named(
            _OF_QUERY, [key for key in sample if fold(key) != "id" or keys.stated.key("query_id", [key])]
        )
        if _ASKING.isdisjoint(claims):
            claims = keys.named(_OF_QUERY, sample)
        if _ASKING.isdisjoint(claims):
            raise keys.doubt("no key is sure to hold the query ids", keys.offers(sample, "query_id"), "run")
        later = {role: found for role, found in keys.named(_OF_QUERY, empty).items() if role not in _ASKING}
        keys.take(**{"error": ["error"], **later, **claims})
        self.run.reading.add(Mapping(keys.roles), keys.columns, _OF_QUERY)
        return keys.roles

    def records(self, rows: Records) -> Records:
        stretches = self._stretches(rows)
        outermost = {key.partition(".")[0] for key in self.mapping.keys.values()}
        id_key = self.run.key
        for query, line, group, _, _ in grouped(self.source, stretches, self.order.is_scattered):
            columns = columns_of(group)
            record = {**self._shared(line, query, columns), "query_id": query}
            if "{" not in id_key and None in columns.get(id_key, [None]):
                # A row without any result only says that its query was asked.
                group = [row for row in group if any(row.get(key) is not None for key in outermost)]
                columns = columns_of(group)
            columns = {key: values for key, values in columns.items() if key not in self.details.values()}
            values = self.mapping.values({**{key: [None] * len(group) for key in self.columns}, **columns})
            if group and self.by:
                self._refuse_other_orders(line, values, columns)
                self.run.lists.refuse_other_ranks(self.mapping, values)
                self._put_in_order(line, query, values)
            yield line, {**record, **(self.run.lists.native(values) or {"doc_ids": []}), "columns": columns}

    def _stretches(self, rows: Records) -> Iterator[Stretch]:
        key = self.details.get("query_id") or self.details["query"]
        for written, neighbours in groupby(rows, lambda pair: pair[1].get(key) or flattened(pair[1]).get(key)):
            while some := list(islice(neighbours, 1000)):
                lines, group = zip(*some)
                if query := self.source.identifier(lines[0], "query_id", written):
                    yield query, lines[0], list(group), [], []

    def _shared(self, line: int, query: str, columns: Columns) -> Json:
        """What a query's rows say of it as a whole. Any of them may say it."""
        shared: Json = {}
        for role, key in self.details.items():
            given = [each for each, _ in groupby(columns.get(key, ())) if parsed(each) is not None]
            for each in filter(is_error, given) if role == "error" else given:
                if shared.setdefault(role, each) != each:
                    cause = f"query {show(query)} has two values of {role}, {show(shared[role])} and {show(each)}"
                    fix = f"give one value for each query, on any or all of its rows; or pass --field ignore={key}"
                    self.source.problem(line, cause, fix)
                    break
        return shared

    def _put_in_order(self, line: int, query: str, values: Columns) -> None:
        by, order = self.by, self.order
        merits: list[float] = []  # the higher the better
        for role, sign in (("distance", -1), ("score", 1)):
            if role in values and (by == role or None not in values[role]):
                values[role] = numbers(self.source, line, role, values[role], order.thousands)
                if by in (role, "rank"):
                    merits = [sign * each for each in values[role]]
        if by == "distance":
            values["score"] = values["distance"]
        docs = [as_text(doc or "") for doc in values.get("doc_id", [""] * len(values[by]))]
        others = {id(each): each for each in values.values()}.values()  # a key may have two roles
        if by == "rank":
            order.by_rank(line, query, list(values["rank"]), docs, *others, scores=merits)
        else:
            order.by_score(line, query, merits, docs, *others)

    def _refuse_other_orders(self, line: int, values: Columns, columns: Columns) -> None:
        """A column that is not read may split the rows into several runs, or give them another order."""
        by, roles, given = self.by, self.mapping.keys, self.run.given
        scores = [roles[role] for role in ("score", "distance") if role in roles and by not in (role, "rank")]
        others = given.without_ignored(list(filter(None, [*self.mapping.unread, *scores, roles.get("source")])))
        varying = [key for key in others if key in columns and columns[key].count(columns[key][0]) < len(columns[key])]
        if not varying or self.run.known.key is None:
            return
        places = numbers(self.source, line, by, values[by], self.order.thousands)
        places = [-place for place in places] if by == "score" else places
        for key in varying:
            runs, column = list(map(as_text, columns[key])), list(map(as_number, columns[key]))
            if _restarts(runs, places, by == "rank") and (by == "rank" or key != roles.get("source")):
                file = file_of(self.source.path)
                parts = " or ".join(pasted([f"{file}#{name}"]) for name in islice(dict.fromkeys(runs), 8))
                cause = f"{self.source.place(line)}: the column {show(key)} names several runs"
                raise Doubt(cause, [Field("ignore", key).offer], f"choose one, as {parts}")
            if (
                self.is_open
                and all(map(is_number, column))
                and _disagrees(column, places, key == roles.get("distance"))
            ):
                cause = f"two columns give two orders: {with_samples(columns, [roles[by], key])}"
                offers = given.offer(by, roles[by]), given.offer("score", key), given.offer("distance", key)
                raise Doubt(f"{self.source.place(line)}: {cause}", offers)


def _disagrees(column: Sequence[float], places: Sequence[float], is_distance: bool) -> bool:
    """Whether a column neither falls along the list, as scores do, nor rises, as distances and row numbers do."""
    ordered = [value for _, value in sorted(zip(places, column), key=lambda pair: (pair[0], -pair[1]))]
    may_rise = is_distance or all(type(value) is int for value in ordered)
    rises, falls = (any(map(compare, ordered, ordered[1:])) for compare in (lt, gt))
    return rises and (falls or not may_rise)


def _restarts(runs: Sequence[str], places: Sequence[float], are_ranks: bool) -> bool:
    """Whether the rows under each name are a list that starts again. `places` grow along a list."""
    lists = defaultdict(list)
    for name, place in zip(runs, places):
        lists[name].append(place)
    if are_ranks:
        return all(min(each) <= 1 for each in lists.values()) and len(set(places)) < len(places) > len(lists)
    is_together = len(list(groupby(runs))) == len(lists) < len(runs)
    return is_together and list(places) != sorted(places) and all(each == sorted(each) for each in lists.values())
