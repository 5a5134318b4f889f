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
        self.firsts: dict[tuple[str, float], object] = {}  # the value at each query's first rank
        self.names: dict[str, None] = {}
        self.mixed = 0  # the first line on which a query has a second value
        self.restarts = 0  # the first line on which a query's order starts again, with another value
        self.is_loose = False  # the order also starts again under one value, or a value changes within a list

    def add(self, line: int, name: str, before: str | None, restarts: bool) -> None:
        if len(self.names) <= _MOST_RUNS:
            self.names[name] = None
        if before is not None and name != before:
            self.mixed = self.mixed or line
            self.restarts = self.restarts or (line if restarts else 0)
        if before is not None and restarts != (name != before):
            self.is_loose = True

    def has_two_firsts(self, query: str, rank: float, row: Json) -> bool:
        """Ranked rows may be in any order, but one list has one first result."""
        return rank <= 1 and self.firsts.setdefault((query, rank), row.get(self.key)) != row.get(self.key)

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
        column.add(line, str(row.get(column.key)), None, False)
        if any(str(row.get(key)) == source.part for key in keys):
            found = True
            yield line, row
    if not found:
        column.refuse(source, 0)


def _watched(source: Input, rows: Rows, keys: list[str]) -> Iterator[tuple[int, Json]]:
    columns = list(map(_Column, keys))
    last: dict[str, tuple[Json, float]] = {}  # each query's latest row, and its place
    has_ranks = False
    for line, row in rows:
        query, place = str(row.get("query_id")), _place(row)
        before, earlier = last.get(query, (None, math.nan))
        last[query] = row, place
        has_ranks = "rank" in row
        restarts = place <= earlier if has_ranks else place < earlier
        for column in columns:
            column.add(line, str(row.get(column.key)), str(before.get(column.key)) if before else None, restarts)
            is_split = column.has_two_firsts(query, place, row) if has_ranks else column.restarts
            if is_split and column.names_runs:
                _drain(source, rows, column)
        yield line, row
    for column in columns:
        is_split = column.restarts and not column.is_loose and len(column.names) <= _MOST_RUNS
        if is_split or (column.mixed and column.names_runs and not has_ranks):
            unused(source, column.key, [list(column.names)], pasted(f"{source.path}#{next(iter(column.names))}"))


def _drain(source: Input, rows: Rows, column: _Column) -> NoReturn:
    """Refuse, with the names of all the runs."""
    for line, row in rows:
        column.add(line, str(row.get(column.key)), None, False)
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
