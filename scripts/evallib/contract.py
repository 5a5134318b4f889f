"""What evaluate.py hands to its siblings, as types. They never import it, so mypy holds both sides to these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any, NamedTuple, NoReturn, Optional, Protocol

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
    values: Sequence[Any]  # each query's grades, its ranked list, or the first fields of its Answer
    outlined: bool  # whether they are the last
    records: Iterable[Record]


def plain_batch(records: Iterable[Record]) -> list[Batch]:
    return [Batch((), (), False, records)]


class Source(Protocol):
    """An open input."""

    kind: str  # labels, run, queries or docs
    name: str
    path: str
    is_file: bool
    data: Any  # else, what Python gave
    format: str
    encoding: str
    start: bytes  # the first three
    max_line: int
    max_results: int
    json_errors: tuple[type[Exception], ...]
    on_block: Callable[[], None]
    problems: list[tuple[int, str]]
    state: Json  # kept when a reader starts over. For a run it has the labelled `queries`, and `adopt`

    @property
    def options(self) -> Options: ...
    @property
    def reader(self) -> Reader: ...
    @property
    def messages(self) -> dict[str, Any]: ...
    @property
    def file(self) -> IO[bytes]: ...
    @property
    def stream(self) -> IO[str]: ...
    def open(self, stack: ExitStack, path: str) -> object: ...
    def check_size(self) -> None: ...
    def decoded(self, text: str, offset: int) -> str: ...
    def blocks(self) -> Iterator[str]: ...
    def lines(self) -> Iterator[tuple[int, str]]: ...
    def json_lines(self) -> Iterator[tuple[int, Any]]: ...
    def scan(self, text: str, start: int = 0) -> tuple[Any, int]: ...
    def trouble(self, error: Exception) -> tuple[str, str]: ...
    def show(self, value: object) -> str: ...
    def is_error(self, value: object) -> bool: ...
    def identifier(self, line: int, what: str, value: object) -> str: ...
    def problem(self, line: int, cause: str, fix: str) -> None: ...
    def refuse(self, line: int, cause: str, fix: str) -> NoReturn: ...
    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> Json: ...


class Reader(Protocol):
    problems: list[str]
    state: Json  # what one input tells the siblings for the next

    @property
    def options(self) -> Options: ...
    def read(self, given: Any, kind: str, use: Callable[[Source], Any], name: str = "") -> tuple[Any, Any]: ...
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
    weights: dict[str, float] | None
    warnings: list[Any]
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
