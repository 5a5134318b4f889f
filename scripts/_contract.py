"""What evaluate.py hands to its siblings, as types. They never import it, so mypy holds both sides to these."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Optional, Protocol

Json = dict[str, Any]
# A line, a record under native keys, and for one made from rows, each row's document and line.
Record = tuple[int, Any, Optional[tuple[Sequence[str], Sequence[int]]]]
# These are evaluate.py's named tuples of the same names. Siblings read their fields, and change them with _replace.
Options = Any
Query = Any
Answer = Any
Labels = Any
Run = Any
Ranking = Any
Block = Any


class Batch(NamedTuple):
    """What a reader yields. The checker takes the values in bulk if they are all sound, and otherwise the records."""

    query_ids: Sequence[str]
    values: Sequence[Any]  # each query's grades, its ranked list, or its outline: {document: rank}, in order
    lengths: Sequence[int]  # of the lists behind outlines
    records: Iterable[Record]


def plain_batch(records: Iterable[Record]) -> list[Batch]:
    return [Batch((), (), (), records)]


class Source(Protocol):
    """An open input."""

    kind: str  # labels, run, queries or docs
    path: str
    is_file: bool
    data: Any  # else, what Python gave
    format: str
    whole: bool
    max_line: int
    max_results: int
    json_errors: tuple[type[Exception], ...]
    labelled: Callable[[str], Collection[str] | None]  # a query's labelled documents; None if it will be skipped
    state: Json  # the readers' own, kept when they start over

    @property
    def options(self) -> Options: ...
    @property
    def reader(self) -> Reader: ...
    def blocks(self) -> Iterator[str]: ...
    def lines(self, cut: bool = False) -> Iterator[tuple[int, str]]: ...
    def json_lines(self) -> Iterator[tuple[int, Any]]: ...
    def text(self) -> str: ...
    def scan(self, text: str, start: int = 0) -> tuple[Any, int]: ...
    def show(self, value: object) -> str: ...
    def is_error(self, value: object) -> bool: ...
    def identifier(self, line: int, what: str, value: object) -> str: ...
    def problem(self, line: int, cause: str, fix: str) -> None: ...
    def refuse(self, line: int, cause: str, fix: str) -> NoReturn: ...
    def refuse_json(self, line: int, error: Exception) -> NoReturn: ...
    def start_over(self) -> NoReturn: ...
    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> Json: ...


class Reader(Protocol):
    problems: list[str]
    state: Json

    @property
    def options(self) -> Options: ...
    def read(self, given: Any, kind: str, use: Callable[[Source], Any], name: str = "") -> tuple[Any, Any]: ...
    def queries(self, given: Any) -> Labels: ...
    def message(self, code: str, template: str, values: Json, /) -> Any: ...
    def finish(self) -> None: ...


class Voice(Protocol):
    """Fills a template in the report's language, and marks users' text."""

    lang: str
    room: int

    def __call__(self, template: str, **values: object) -> str: ...
    def show(self, value: object, spec: str = "") -> str: ...
    def own(self, text: str, /) -> str: ...
    def block(self, kind: str, content: Any, text_columns: Sequence[int] = ..., /) -> Block: ...
    def hidden(self, total: int, shown: int) -> list[str]: ...
    def query(self, query_id: str, query: Query) -> str: ...


class Evaluation(Protocol):
    """Scored runs. An analysis adds to `data`, which is report.json, and to the parts of the readable reports."""

    data: Json
    baseline: str
    lead: str
    scored: list[str]
    shown: list[str]
    parts: dict[str, Callable[..., Any]]
    sections: list[Callable[..., Iterable[Any]]]
    remarks: list[Callable[..., Iterable[str]]]

    @property
    def options(self) -> Options: ...
    @property
    def reader(self) -> Reader: ...
    @property
    def labels(self) -> Labels: ...
    @property
    def runs(self) -> Mapping[str, Run]: ...
    @property
    def columns(self) -> Mapping[str, Any]: ...
    def warn(self, code: str, template: str, **values: object) -> None: ...
    def values(self, name: str, key: str, query_ids: Iterable[str] | None = None) -> list[float]: ...
    def deltas(self, name: str, key: str) -> list[float]: ...
    def mean(self, values: Iterable[float], query_ids: Sequence[str]) -> float | None: ...
    def less_judged(self, name: str, other: str) -> bool: ...
