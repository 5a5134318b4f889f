"""What the readers of all formats share: an Input, its first lines, starting over, and --field."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import Any, NamedTuple, NoReturn, TypeVar

from ..core import MAX_LINE, Json, Origin, Reader, Source, from_argv, same_file, texts_of
from .progress import Progress
from .text import Passage

_HEAD_LINES = 30
_HEAD_WIDTH = 32 * 2**10
_NATIVES = (
    "query_id", "query", "category", "group", "relevance", "doc_ids", "latency_ms", "filter", "error",
    "doc_id", "grade", "rank", "score", "distance", "title", "text", "passages", "texts", "sources", "source",
    "targets", "forbidden", "pages", "lines", "scores", "ignore",
)  # fmt: skip
_MAIN_NATIVES = ("query", "relevance", "passages", "doc_id", "grade", "doc_ids", "texts", "pages", "lines")
_FIELD = re.compile(rf"(?:(?P<scope>.+?):)??(?P<native>{'|'.join(_NATIVES)})=(?P<theirs>.+)", re.DOTALL)

_T = TypeVar("_T")


class Field(NamedTuple):
    """One --field. The native key `ignore` says that theirs means nothing."""

    native: str
    theirs: str
    scope: str = ""  # the one input that it is for: a file, a run's name, or a kind such as labels

    def __str__(self) -> str:
        return f"{self.scope}:{self.native}={self.theirs}".removeprefix(":")


def _field_texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for native, theirs in value.items():
            yield from (f"{native}={each}" for each in texts_of(theirs))
    else:
        yield from texts_of(value)


def parse_fields(value: Any) -> list[Field]:
    fields: list[Field] = []
    for text in _field_texts(value):
        match = _FIELD.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not [FILE:]NATIVE=THEIRS with NATIVE one of {', '.join(_NATIVES)}")
        field = Field(match["native"], match["theirs"], match["scope"] or "")
        for other in fields:
            if field.native != "ignore" and other != field == other._replace(theirs=field.theirs):
                own = pasted(str(field._replace(scope="FILE")))
                raise ValueError(f"{field.native} has two sources; keep one, or give one to its file alone, as {own}")
        if field not in fields:
            fields.append(field)
    return fields


class Layout(NamedTuple):
    """The keys of a labels record that make up its labels. All but the first may be empty."""

    main: str = ""  # the documents, the passages, or with `of_pages` the pages
    same: Sequence[str] = ()  # what other records have in its place
    groups: Sequence[str] = ()  # each a further label, for which any one of its documents will do
    alternates: Sequence[str] = ()  # documents that will do in place of the main ones
    forbidden: Sequence[str] = ()
    grade: str = ""  # a grade, or one for each document
    file: str = ""  # the file that the documents or passages are parts of
    pages: Sequence[str] = ()  # one key, or those of the first and the last
    lines: Sequence[str] = ()
    of_pages: bool = False
    item_grade: str | None = None  # the key of the grade in the objects of a list; None if each is to show it

    def beside(self) -> list[str]:
        """The keys that add to the main one."""
        keys = [*self.same, *self.groups, *self.alternates, *self.forbidden, *self.pages, *self.lines]
        return [*keys, self.grade] if self.grade else keys


class Echo(NamedTuple):
    """What the labels were read from, so that a run can be known for a copy of them."""

    path: str
    above: str  # the keys that the data stands under
    key: str = ""  # none in a file whose keys are the queries
    records: Sequence[Json] = ()


class Facts:
    """What one input of a command tells the next."""

    def __init__(self) -> None:
        self.questions_will_do = False  # the labels may be a mere list of questions
        self.unlabelled = False  # and they are
        self.as_they_are: Collection[str] = ()  # files of ours, to which --field does not apply
        self.fields_used: set[Field] = set()
        self.echo: Echo | None = None
        self.homes: dict[str, tuple[str, str]] = {}  # for a labelled chunk's number: its file, and the keys of both
        self.passages: dict[str, Passage] = {}  # by the name under which each is graded
        self.listed: tuple[dict[str, Json], Origin] | None = None  # what --queries says of each query
        self.details: dict[str, dict[str, Json]] = {}  # what each run says of each query
        self.texts: dict[str, dict[str, dict[str, str]]] = {}  # by run, query and document
        self.weights: dict[str, dict[str, float]] = {}  # by kind of input, and query
        self.tags: dict[str, dict[str, object]] = {}  # by key of --by, and query


class _StartOver(Exception):
    """A later line has shown that this file must be read whole, from the top."""


class Input(Source):
    """A Source in any format, with what its reader has found out. That is kept if the reader starts over."""

    def __init__(self, reader: Reader, facts: Facts, given: Any, kind: str, name: str) -> None:
        super().__init__(reader, given, kind, name)
        self.facts = facts
        self.part = ""  # what is left to follow of FILE#PART
        self.above = ""  # the keys that its records stand under, as in "data.test."
        self.head: list[tuple[int, str]] = []
        self.whole = False  # it is held in memory
        self.foreign = False  # it only begins like native JSONL
        self.sample: Sequence[Json] = ()  # the records that its keys were found from
        self.found: dict[str, str] = {}  # for a native key, the key that a rule found
        self.read_as: dict[str, str] = {}  # the same for every key that was read, however it was chosen
        self.quoted = False  # its labels are passages
        self.layout = Layout()
        self.log = False  # its records are questions without labels
        self.chunk_rows = False  # it is a run with a row for each chunk, which needs no id
        self.joins_by_text = False  # a run's query may be found by its text
        self.kept = 0  # characters of its results' texts that are kept for showing
        self.counting: Counter[str] = Counter()  # of its lists of unnamed values, how many count up, down or not at all
        self.grade_key = ""  # the key that its grades are read from, if they have one

        given_here = [field for field in self.options.field if self._is_named(field.scope)]
        if self.path in facts.as_they_are:
            given_here = []
        self.fields = sorted(given_here, key=lambda field: bool(field.scope))  # of two, the later one holds
        self.given = {field.native: field.theirs for field in self.fields if field.native != "ignore"}

    def problem(self, line: int, cause: str, fix: str) -> None:
        """The first one says which keys were read, since a wrong guess may be its cause."""
        pairs = [f"{native}={key}" for native, key in self.read_as.items() if native in _MAIN_NATIVES and key != native]
        if pairs and not self.problems and "the keys are" not in cause:
            cause += f" (read with {', '.join(pairs)})"
        super().problem(line, cause, fix)

    def ignores(self, key: str) -> bool:
        """Whether --field says that a key means nothing."""
        named = [field for field in self.fields if field.native == "ignore" and field.theirs == key]
        self.facts.fields_used.update(named)
        return bool(named)

    def _is_named(self, scope: str) -> bool:
        if scope in ("", self.name, self.kind, from_argv(self.path)) or (scope, self.kind) == ("qrels", "labels"):
            return True
        path = split_part(self.path)[0]
        return self.is_file and (scope == from_argv(os.path.basename(path)) or same_file(scope, path))

    def attempt(self, stack: ExitStack, use: Callable[[Any], _T]) -> _T:
        """Open the input and use it, twice if it must start over."""
        if self.is_file:
            path, self.part = split_part(self.path)
            self.open(stack, path)
            progress = stack.enter_context(Progress())
            size = max(1, os.fstat(self.file.fileno()).st_size)

            def on_block() -> None:
                if progress.due():
                    progress.show(f"reading {os.path.basename(path)}: {self.file.tell() / size:.0%}")

            self.on_block = on_block
        try:
            return use(self)
        except _StartOver:
            return use(self)


def split_part(path: str) -> tuple[str, str]:
    """FILE#a.b as the file and the part, unless a file has that whole name."""
    cuts = [] if os.path.exists(path) else [match.start() for match in re.finditer("#", path)]
    return next(((path[:at], path[at + 1 :]) for at in reversed(cuts) if os.path.isfile(path[:at])), (path, ""))


def hold(source: Input) -> None:
    """Declare that this input will be kept in memory, and refuse it now if it is too large."""
    if not source.whole:
        source.check_size()
        source.whole = True


def start_over(source: Input) -> NoReturn:
    source.problems.clear()
    source.messages.clear()
    source.counting.clear()
    hold(source)
    raise _StartOver


def whole_text(source: Input) -> str:
    head_of(source)
    hold(source)
    source.stream.seek(0)
    return source.decoded(source.stream.read(), 0)


def head_of(source: Input) -> list[tuple[int, str]]:
    """The first lines that are not blank, numbered. Of JSON, which may be one endless line, only two."""
    if not source.head:
        source.stream.seek(0)
        text = source.stream.read(_HEAD_WIDTH)
        if re.match(r"\s*[{\[]", text) and "\n" not in text.strip():
            text += source.stream.readline(MAX_LINE) + source.stream.read(_HEAD_WIDTH)
            lines = [pair for pair in enumerate(source.decoded(text, 0).split("\n"), 1) if pair[1].strip()][:2]
        else:
            lines = list(islice(source.lines(), _HEAD_LINES))
        if not lines:
            source.refuse(0, "the file is empty", "check the step that wrote it")
        source.head = lines[:1] + [(number, line[:_HEAD_WIDTH]) for number, line in lines[1:]]
    return list(source.head)


def labelled(source: Input, query_id: str) -> Mapping[str, float] | None:
    """The grades of a run's query; None if the query will be skipped, and needs no order."""
    query = source.labels.queries.get(query_id)
    skipped = source.options.ignore_unknown_queries and not source.adopt and not source.joins_by_text
    return query.grades if query else None if skipped else {}


def given_fields(source: Input) -> Mapping[str, str]:
    """For a native key, the key that --field names."""
    return source.given


def named_fields(source: Input) -> Mapping[str, str]:
    """The same, with the keys that were found for this input by rule."""
    return {**given_fields(source), **source.found}


def note_field(source: Input, native: str) -> None:
    """Remember that the --field for this native key has served."""
    source.facts.fields_used.update([field for field in source.fields if field.native == native][-1:])


def use_field(source: Input, native: str, theirs: str) -> None:
    """Tell the user that one of their keys was read as a native one."""
    if source.found.get(native) in (None, source.given.get(native)):
        note_field(source, native)
    source.read_as[native] = theirs
    pairs = source.tally("keys read as native ones: {example}", [])["example"]
    if f"{native}={theirs}" not in pairs:
        pairs.append(f"{native}={theirs}")


def note_weight(source: Input, keys: Collection[str]) -> None:
    if source.kind != "run" and "weight" in keys and not source.options.weight:
        source.tally(
            "every query counts the same, though there is a key {example}; --weight uses it", "weight", "unused_weight"
        )


def pasted(text: str) -> str:
    """A flag's value as a shell needs it."""
    return text if re.fullmatch(r"[\w.,=/:#+-]+", text) else "'" + text.replace("'", "'\\''") + "'"


def is_same_input(source: Input, path: str) -> bool:
    """Whether the input is that file, under any spelling and with any part."""
    return source.is_file and same_file(split_part(source.path)[0], split_part(path)[0])
