"""Rows of pairs may hold several runs, named in a column. FILE#NAME chooses one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NoReturn

from ..core import Json, is_number, show
from .grades import as_number
from .keys import PAIR_KEYS, offer
from .leftovers import unused
from .names import describes, names_run
from .source import Input, named_fields, pasted, split_part

Rows = Iterable[tuple[int, Json]]

_MOST_RUNS = 20


class _Column:
    """Watches whether the values of one column split a query's rows into lists of their own."""

    def __init__(self, key: str) -> None:
        self.key = key
        self.names_runs = names_run(key)
        self.names: dict[str, None] = {}
        self.firsts: dict[tuple[str, str], str] = {}  # the value at each query's first rank
        self.mixed = 0  # the first line on which a query has a second value
        self.restarts = 0  # the first line on which a query's order starts again, with another value
        self.is_loose = False  # a value also changes within a list

    def note(self, row: Json) -> str:
        name = str(row.get(self.key))
        if len(self.names) <= _MOST_RUNS:
            self.names[name] = None
        return name

    def splits(self, line: int, query: str, before: Json, row: Json) -> bool:
        """Take in a row, with its query's row before it. The result says whether there are surely two lists."""
        name = self.note(row)
        if row.get(self.key) != before.get(self.key):
            self.mixed = self.mixed or line
            place, earlier = _place(row), _place(before)
            if place < earlier or (place == earlier and "rank" in row):
                self.restarts = self.restarts or line
            else:
                self.is_loose = True
        if not self.names_runs or "rank" not in row:
            return self.names_runs and bool(self.restarts)
        rank = str(row["rank"]).removesuffix(".0")  # ranked rows may be in any order, but a list has one first result
        return rank in ("0", "1") and self.firsts.setdefault((query, rank), name) != name

    def refuse(self, source: Input, line: int, otherwise: str = "") -> NoReturn:
        parts = ", ".join(pasted(f"{split_part(source.path)[0]}#{name}") for name in list(self.names)[:8])
        source.refuse(line, f"the column {show(self.key)} names several runs", f"choose one of {parts}{otherwise}")


def _columns(source: Input, keys: Iterable[str]) -> list[str]:
    """The columns that could name runs, with those whose names say so first."""
    used = {*PAIR_KEYS["run"], *named_fields(source).values()}
    first = source.sample[0] if source.sample else {}
    free = [key for key in keys if key not in used and not source.ignores(key)]
    words = [key for key in free if type(as_number(first.get(key))) is str and not describes(key)]
    return list(dict.fromkeys([*filter(names_run, free), *words]))


def _place(row: Json) -> float:
    """A number that grows along a list; NaN, which is neither before nor after another, if the row has none."""
    for key, sign in (("rank", 1), ("score", -1), ("distance", 1)):
        if is_number(value := as_number(row.get(key))):
            return float(sign * value)
    return math.nan


def _chosen(source: Input, rows: Rows, keys: list[str]) -> Iterator[tuple[int, Json]]:
    column, found = _Column(keys[0]), False
    for line, row in rows:
        column.note(row)
        if any(str(row.get(key)) == source.part for key in keys):
            found = True
            yield line, row
    if not found:
        column.refuse(source, 0)


def _watched(source: Input, rows: Rows, keys: list[str]) -> Iterator[tuple[int, Json]]:
    columns = list(map(_Column, keys))
    latest: dict[str, Json] = {}  # by query
    has_ranks = False
    for line, row in rows:
        query = str(row.get("query_id"))
        before, latest[query] = latest.get(query, row), row
        has_ranks = "rank" in row
        for column in columns:
            if column.splits(line, query, before, row):
                _drain(source, rows, column)
        yield line, row
    for column in columns:
        is_split = column.restarts and not column.is_loose and len(column.names) <= _MOST_RUNS
        if is_split or (column.mixed and column.names_runs and not has_ranks):
            unused(source, column.key, [list(column.names)], pasted(f"{source.path}#{next(iter(column.names))}"))


def _drain(source: Input, rows: Rows, column: _Column) -> NoReturn:
    """Refuse, with the names of all the runs."""
    for _, row in rows:
        column.note(row)
    column.refuse(
        source, column.restarts or column.mixed, f"; if they are one list, pass {offer(source, 'ignore', column.key)}"
    )


def one_run(source: Input, rows: Rows, keys: Iterable[str]) -> Rows:
    columns = _columns(source, keys) if source.kind == "run" else []
    if source.part and not columns:
        source.refuse(0, f"the file has no part {show(source.part)}", "leave out what follows the #")
    if not columns:
        return rows
    return _chosen(source, rows, columns) if source.part else _watched(source, iter(rows), columns)
