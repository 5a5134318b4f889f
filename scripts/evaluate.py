#!/usr/bin/env python3
"""Relevance labels and ranked runs in, reports out.

The sections follow the data:

    1. Types    what every step passes to the next
    2. Read     Source: an input as bounded text and JSON
    3. Check    Reader: records become Labels and Runs, or a list of problems
    4. Score    the table of metrics
    5. Compare  Evaluation: means, deltas, regressions and warnings
    6. Say      Voice, and the analyses that turn an Evaluation into Blocks
    7. Spell    Blocks as Markdown or for the terminal, and report.json
    8. Command  the table of flags, safe writing, `evaluate` and `main`
    9. Features the one place that reaches the package evallib

Copied alone, this file reads native JSONL and writes both reports. Other formats and the opt-in flags are in evallib,
which uses the names here that have no underscore. Users may rely on `__all__` alone.
"""

from __future__ import annotations

import argparse
import codecs
import contextlib
import gc
import hashlib
import importlib.util
import io
import json
import math
import os
import re
import stat
import string
import sys
import unicodedata
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, compress, filterfalse, islice, repeat, starmap
from operator import attrgetter, itemgetter, mul
from types import ModuleType
from typing import IO, TYPE_CHECKING, Any, NamedTuple, NoReturn, Optional, TextIO, TypeVar, Union

if TYPE_CHECKING:  # the types of the fields that only evallib fills
    from evallib.match.passages import Match, Matching, Targets
    from evallib.read.source import Field

__all__ = ["InputError", "Report", "evaluate", "main"]

HERE = os.path.dirname(os.path.realpath(__file__))
IS_COMMAND = __name__ == "__main__"  # else the process belongs to someone else

# ---- 1. Types: limits, and what everything else passes around ------------------------------------

SCHEMA_VERSION = 1
TIE = 1e-12
NO_CATEGORY = "(none)"
MAX_LINE = 16 * 2**20  # characters
MAX_RESULTS = 1_000_000  # for one query
MAX_K = 10_000
MAX_WHOLE = 512 * 2**20  # bytes, after decompression, of a file that is held in memory
MAX_NESTING = 100
_MAX_CUTOFFS = 20
_MAX_PROBLEMS = 20
_MAX_MARKDOWN = 65_536  # characters in a pull-request comment
_BLOCK = 32 * 2**10  # characters; few enough for a block's tokens to stay in the processor's cache
_GRADES = frozenset(range(5))
_NEEDS_SKILL = "put the skill's other scripts, the folder evallib, beside evaluate.py"

Json = dict[str, Any]
Rows = Optional[tuple[Sequence[str], Sequence[int]]]  # of a record made from rows: each one's document and line
Record = tuple[int, Any, Rows]  # with its line first
_T = TypeVar("_T")


class InputError(ValueError):
    """Input or usage that cannot be evaluated. The message has one line for each problem."""


class Scale(NamedTuple):
    """What grades are worth, and which of them count as relevant."""

    gain: str = "exponential"
    min_grade: float = 1
    max_grade: float | None = None  # with one, a grade is any number up to it

    def holds(self, grade: Any) -> bool:
        return is_number(grade) and (0 <= grade <= self.max_grade if self.max_grade else grade in _GRADES)

    def worth(self, grade: float) -> float:
        return grade if self.gain == "linear" else 2**grade - 1 or grade  # the tiniest grade is still worth something

    def relevant(self, grade: float) -> bool:
        return grade >= self.min_grade and grade > 0

    def scores(self, ideal: Sequence[float]) -> bool:
        """Whether a query with these grades, best first, is in the means."""
        return bool(ideal) and self.relevant(ideal[0])


class Options(NamedTuple):
    """The flags, checked. `settings` makes them."""

    k: tuple[int, ...] = (10,)
    scale: Scale = Scale()
    note: Sequence[str] = ()
    ignore_unknown_queries: bool = False
    dedupe: bool = False
    encoding: Mapping[str, str] = {}  # by file, where it is not UTF-8
    outputs: Mapping[str, str] = {}  # the path that each --output flag names
    given: frozenset[str] = frozenset()  # the names of the flags that were given; a switch needs no field of its own

    # The opt-in flags, which evallib.features describes.
    lang: str = "en"
    order: str = "score"
    field: Sequence[Field] = ()
    queries: object = None  # a path, or Python data
    docs: Mapping[str, object] = {}  # by run, with "" for all runs
    grades: Mapping[str, float] = {}
    ignore_identical_ids: bool = False
    match: str = ""
    any_of: bool = False
    page_offset: int = 0
    context_chars: Sequence[int] = ()
    lead: str = ""
    metrics: Sequence[str] = ()
    weight: str = ""
    by: Sequence[str] = ()
    significance: str = ""
    headroom: bool = False
    audit: str = ""
    fuse: Sequence[str] = ()
    choose_threshold: float | None = None
    history: str = ""
    since: str = ""

    # What those flags need of each ranked list.
    kept_depth: int = 0
    wants_scores: bool = False


class Flag(NamedTuple):
    """A flag, which is also a keyword in Python and a key of --config."""

    name: str  # with _ where the command line has -
    group: str  # its heading in --help; "" hides it there
    form: str  # of its value: a|b is a choice, [A] may be left out, and a switch has none
    help: str
    check: Callable[[Any], Any] = bool  # makes the field of Options from a text or a Python value, or raises ValueError
    repeats: bool = False  # then `check` gets all the values, as a list
    rebase: Callable[[str, str], str] | None = None  # if it names a file: (value, folder) to its path from that folder
    default: object = None


class Message(NamedTuple):
    """A sentence that is not yet in any language. With a code it is a warning."""

    code: str
    template: str
    values: Json


class Origin(NamedTuple):
    """How an input was read: its format, and what was skipped, changed or suspect."""

    file: str
    format: str
    messages: list[Message]
    path: str = ""  # as it was given; "" for Python data
    guesses: Mapping[str, str] = {}  # for a native key, the file's key that a rule took for it

    def as_json(self) -> Json:
        return {"file": self.file, "format": self.format, "notes": list(map(in_english, self.messages))}


class Query(NamedTuple):
    grades: dict[str, float]
    ideal: tuple[float, ...] = ()  # the grades, best first
    query: str = ""
    category: str = ""
    group: str = ""


class Answer(NamedTuple):
    """What is kept of a ranked list, however deep it was."""

    top: list[str]  # down to the first cutoff
    judged: list[tuple[int, float, str]]  # rank, grade and id of each labelled result, in order
    length: int = 0
    unjudged: int = 0  # in `top`
    repeats: int = 0
    latency: float | None = None
    error: str = ""
    filter: str | None = None
    kept: Sequence[str] = ()  # the ids down to Options.kept_depth
    scores: Sequence[float | None] = ()  # of those, if Options.wants_scores and the run has any
    texts: Sequence[str] = ()  # of the first results, if the run has them
    cover: Match | None = None  # what the list meets of labels that are targets


NO_LABELS = Query({})
NO_ANSWER = Answer([], [])


class Batch(NamedTuple):
    """What a format yields. Its values are taken in bulk if all are sound, and otherwise its records one by one."""

    query_ids: Sequence[str]
    values: Sequence[Any]  # each query's grades, its ranked list, or the first fields of its Answer
    outlined: bool  # whether they are the last of these
    records: Iterable[Record]


def plain_batch(records: Iterable[Record]) -> list[Batch]:
    return [Batch((), (), False, records)]


class Labels(NamedTuple):
    queries: dict[str, Query]
    origin: Origin
    labelled: bool = True  # else these are only questions
    targets: Targets | None = None  # what labels that are not plain ids stand for
    weights: Mapping[str, float] | None = None  # of the queries that are in a mean
    tags: Mapping[str, Mapping[str, object]] = {}  # for each key of --by, its value for each query that has one


class Run(NamedTuple):
    name: str
    origin: Origin
    answers: dict[str, Answer]
    ignored: int = 0  # queries that the labels lack
    matching: Matching | None = None  # what matching its results to targets found out about the whole run

    def answer(self, query_id: str) -> Answer:
        """The one place where a query that the run lacks becomes an empty list."""
        return self.answers.get(query_id, NO_ANSWER)


def show(value: object) -> str:
    """Spell a value for a message: short, quoted, and with invisible characters made visible."""
    if isinstance(value, (dict, list)):
        return "an object" if isinstance(value, dict) else "a list"
    text = shorten(json.dumps(value, ensure_ascii=False), 80)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shorten(text: str, limit: int) -> str:
    """Cut the middle, since paths and URLs differ at either end."""
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}...{text[-half:]}"


def natural(name: str) -> tuple[str, int, str]:
    """Sort key that puts q2 before q10. Reports use it so that the order of a file changes nothing."""
    return name.rstrip("0123456789"), len(name), name


def _in_natural_order(queries: dict[str, Query]) -> dict[str, Query]:
    numbered = not "".join(queries).strip("0123456789")  # then the key is not worth building
    order = sorted(sorted(queries), key=len) if numbered else sorted(queries, key=natural)
    return queries if order == list(queries) else dict(zip(order, map(queries.__getitem__, order)))


def is_number(value: object) -> bool:
    """Whether a JSON value is a finite number. A boolean is not."""
    return (type(value) is float or type(value) is int) and abs(value) <= sys.float_info.max


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


# ---- 2. Read: Source: an input as bounded text and JSON, with problems reported at a line --------

_FLOAT_IDS = "write ids as text; pandas turns 12 into 12.0 in a column with a gap, unless it has dtype=str"
_SAME_IDS = "use the same query ids in both files"
_NO_ERROR = ("", "nan", "na", "n/a", "<na>", "none", "null", "false", "0", "0.0")
_UNDECODED = "\udcff"  # stands for bytes that are not text, so that their line can be named
codecs.register_error("retrieval-eval", lambda error: (_UNDECODED, getattr(error, "end", 0)))


_NO_FILE = Labels({}, Origin("labels", "", []), labelled=False)


class _GiveUp(Exception):
    """The rest of this file cannot be read; its problem is on the list."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(pairs)
    if len(value) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)
JSON_ERRORS: tuple[type[Exception], ...] = (ValueError, KeyError, RecursionError)


def scan_json(text: str, start: int = 0) -> tuple[Any, int]:
    """Return the JSON value at `start` and where it ends, or raise one of JSON_ERRORS."""
    value, end = _DECODER.raw_decode(text, start)
    if end - start > 2 * MAX_NESTING and text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING:
        level = [value]
        for _ in range(MAX_NESTING + 1):
            level = [item for item in level if isinstance(item, (dict, list))]
            if not level:
                return value, end
            level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
        raise RecursionError
    return value, end


def parse_json(text: str) -> Any:
    value, end = scan_json(text, len(text) - len(text.lstrip()))
    if end < len(text) and not text[end:].isspace():
        raise json.JSONDecodeError("more text after the value", text, end)
    return value


def json_trouble(error: Exception) -> tuple[str, str]:
    """The cause and the fix for one of JSON_ERRORS."""
    if isinstance(error, KeyError):
        return f"the key {show(error.args[0])} is repeated in one JSON object", "keep one of them"
    if isinstance(error, RecursionError):
        return f"JSON is nested deeper than the limit of {MAX_NESTING} levels", "flatten or remove that value"
    if isinstance(error, json.JSONDecodeError):
        fix = "use double quotes, no trailing commas, no comments, and in JSONL one whole object on each line"
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})", fix
    return "a JSON number has too many digits", "put it in quotes"


def is_error(value: object) -> bool:
    """Whether an `error` says that a query failed. pandas and spreadsheets have many ways to say that it did not."""
    return bool(value) and str(value).strip().casefold() not in _NO_ERROR


class Source:
    """One input. Every format is read through it, so limits and errors exist once.

    Every iterator starts from the top of the file, and only one is in use at a time.
    """

    def __init__(self, reader: Reader, given: Any, kind: str, name: str) -> None:
        self.reader = reader
        self.options = reader.options
        self.kind = kind  # labels, run, queries, docs or report
        self.name = name or kind
        self.data = given
        self.is_file = isinstance(given, (str, os.PathLike))
        self.path: str = os.fspath(given) if self.is_file else self.name
        self.format = "native JSONL"
        self.encoding = "utf-8"
        self.on_block: Callable[[], None] = lambda: None
        self.problems: list[tuple[int, str]] = []
        self.messages: dict[str, Message] = {}
        self.guesses: dict[str, str] = {}
        # A run is read against labels. With `adopt`, a query that they lack is one that has no label yet.
        self.labels = _NO_FILE
        self.adopt = False

    def attempt(self, stack: contextlib.ExitStack, use: Callable[[Any], _T]) -> _T:
        """Open the input and use it."""
        if self.is_file:
            self.open(stack, self.path)
        return use(self)

    def open(self, stack: contextlib.ExitStack, path: str) -> None:
        self.encoding = self.options.encoding.get(path, "utf-8")
        self.file: IO[bytes] = stack.enter_context(open(path, "rb"))  # noqa: SIM115
        if not self.file.seekable():  # a pipe: spool it, since a file may be read twice
            import tempfile

            pipe = self.file
            self.file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            while self.file.tell() <= MAX_WHOLE and (chunk := pipe.read(_BLOCK)):
                self.file.write(chunk)
            self.check_size(self.file)
            self.file.seek(0)
        stream: Any = self.file
        self.start = stream.peek(3)[:3]
        if self.start[:2] == b"\x1f\x8b":
            import gzip

            stream = gzip.GzipFile(fileobj=stream, mode="rb")
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        self.stream = stack.enter_context(io.TextIOWrapper(stream, codec, "retrieval-eval"))
        if "\0" in self.stream.read(_BLOCK).lstrip().partition("\n")[0]:
            self.refuse_encoding(1)

    def check_size(self, stream: IO[bytes] | None = None) -> None:
        """Refuse a file that is too large to keep in memory."""
        if self.is_file:
            stream = stream or self.stream.buffer
            stream.seek(MAX_WHOLE)
            if stream.read(1):
                cause = f"this file must be read whole, and is larger than the limit of {MAX_WHOLE >> 20} MiB"
                fix = "use fewer queries; a run on disk, as JSONL or as rows sorted by query, can have any size"
                self.refuse(0, cause, fix)

    def _line_at(self, offset: int) -> int:
        """Counting lines only after a fault spares every sound file a pass."""
        self.stream.seek(0)
        return 1 + sum(self.stream.read(min(_BLOCK, offset - at)).count("\n") for at in range(0, offset, _BLOCK))

    def decoded(self, text: str, offset: int) -> str:
        """Text from `offset` in the stream, unless some of its bytes were none."""
        if _UNDECODED in text:
            self.refuse_encoding(self._line_at(offset + text.index(_UNDECODED)))
        return text

    def blocks(self) -> Iterator[str]:
        """Runs of whole lines, each with its line break."""
        offset = self.stream.seek(0)
        while text := self.decoded(self.stream.read(_BLOCK) + self.stream.readline(MAX_LINE + 1), offset):
            if not text.endswith("\n"):
                text += "\n"
            last_line = text.rfind("\n", 0, -1) + 1
            if len(text) - 1 - last_line > MAX_LINE:
                cause = f"the line is over the limit of {MAX_LINE:,} characters"
                self.refuse(self._line_at(offset + last_line), cause, "write one record on each line")
            yield text
            offset += len(text)
            self.on_block()

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, numbered."""
        first = 1
        for block in self.blocks():
            lines = block.split("\n")
            if not block.isspace():
                yield from ((number, line) for number, line in enumerate(lines, first) if line and not line.isspace())
            first += len(lines) - 1

    def json_lines(self) -> Iterator[tuple[int, Any]]:
        for number, line in self.lines():
            try:
                yield number, parse_json(line)
            except JSON_ERRORS as error:
                self.problem(number, *json_trouble(error))

    def identifier(self, line: int, what: str, value: object) -> str:
        """An id as text, or "" after reporting that the value is none."""
        if type(value) is int or (type(value) is str and value):
            return str(value)
        state = "missing or empty" if value is None or value == "" else show(value)
        fix = _FLOAT_IDS if type(value) is float else "give it as non-empty text or a whole number"
        self.problem(line, f"{what} is {state}", fix)
        return ""

    def problem(self, line: int, cause: str, fix: str) -> None:
        place = f"{self.path}:{line}" if line else self.path
        self.problems.append((line, f"{place}: {cause}. Fix: {fix}."))
        if len(self.problems) + len(self.reader.problems) > _MAX_PROBLEMS:
            raise _GiveUp

    def refuse(self, line: int, cause: str, fix: str) -> NoReturn:
        self.problem(line, cause, fix)
        raise _GiveUp

    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> Json:
        """Count something for the report. The template gets `n` and the first `example`."""
        if template not in self.messages:
            self.messages[template] = Message(code, template, {"n": 0, "example": example})
        self.messages[template].values["n"] += n
        return self.messages[template].values

    def refuse_encoding(self, line: int) -> NoReturn:
        fix = "save it as UTF-8 (a workbook as CSV UTF-8), or name its encoding, such as gbk or utf-16, "
        fix += "with --encoding NAME, or for this file alone with --encoding FILE=NAME"
        self.refuse(line, f"the file is not {self.encoding.upper()} text", fix)


# ---- 3. Check: Reader: records become labels and runs, or a list of problems ---------------------


def _keyed(source: Source, take: Callable[..., bool]) -> Iterator[tuple[int, str, Json, Rows]]:
    """The records that are objects with a query id not seen before, except in batches that `take` finds sound."""
    seen: dict[str, int] = {}
    taken = False
    for query_ids, values, outlined, records in source.reader.batches(source):
        if query_ids and take(query_ids, values, outlined):
            taken = True
            continue
        for line, record, rows in records:
            if type(record) is not dict:
                source.problem(line, f"the record is {show(record)}, not an object", "write one JSON object a query")
                continue
            query_id = record.get("query_id")
            if not (type(query_id) is str and query_id):
                query_id = source.identifier(line, "query_id", query_id)
            if query_id in seen:
                cause = f"query {show(query_id)} is repeated (first on line {seen[query_id]})"
                source.problem(line, cause, "keep one record for each query")
            elif query_id:
                seen[query_id] = line
                yield line, query_id, record, rows
    if not (seen or taken or source.problems):
        source.refuse(1, "the input holds no queries", "check the step that wrote it")


def _report_repeats(source: Source, query_id: str, rows: tuple[Sequence[str], Sequence[int]], fix: str) -> None:
    first: dict[str, int] = {}
    for doc, line in zip(*rows):
        if doc in first:
            earlier = f" (first on line {first[doc]})" if first[doc] != line else ""
            source.problem(line, f"document {show(doc)} is repeated for query {show(query_id)}{earlier}", fix)
            return
        first[doc] = line


def _check_grades(source: Source, line: int, query_id: str, grades: object, rows: Rows) -> dict[str, float]:
    if type(grades) is not dict:
        cause = "relevance is missing" if grades is None else f"relevance is {show(grades)}, not an object"
        source.problem(line, cause, 'write it as {"document id": grade}, or {} for a query with no labels')
        return {}
    if rows and len(rows[0]) > len(grades):
        _report_repeats(source, query_id, rows, "keep one grade for each query and document")
    values = grades.values()
    if {*map(type, values)} <= {int} and _GRADES.issuperset(values) and "" not in grades:
        return grades
    checked: dict[str, float] = {}
    for doc, grade in grades.items():
        if source.options.scale.holds(grade):
            checked[source.identifier(line, "a document id", doc)] = int(grade) if grade == int(grade) else grade
        else:
            fix = "use a whole number from 0 to 4, without quotes"
            source.problem(line, f"the grade of document {show(doc)} is {show(grade)}", fix)
    return checked


@lru_cache(maxsize=2**10)  # sparse labels repeat a few patterns, which can then share one tuple
def _ideal(*grades: float) -> tuple[float, ...]:
    return tuple(sorted(grades, reverse=True))


def _check_query(source: Source, line: int, record: Json, grades: dict[str, float]) -> Query:
    """A query with these grades, and with the record's text, category and group."""
    details = []
    for key in ("query", "category", "group"):
        value = record.get(key)
        if value is not None and type(value) not in (str, int):
            source.problem(line, f"{key} is {show(value)}", "give it as text, or leave it out")
        details.append("" if value is None else str(value).strip())
    return Query(grades, _ideal(*grades.values()), *details)


def _check_docs(source: Source, line: int, query_id: str, docs: object, rows: Rows) -> tuple[list[str], int]:
    """The ranked ids, and how many repeats --dedupe removed."""
    if type(docs) is not list:
        cause = "doc_ids is missing" if docs is None else f"doc_ids is {show(docs)}, not a list"
        source.problem(line, cause, "list the document ids, best first, or write [] for no results")
        return [], 0
    if len(docs) > MAX_RESULTS:
        source.refuse(line, f"the list is over the limit of {MAX_RESULTS:,} results", "cut it nearer to k")
    if not rows:
        try:
            "".join(docs)  # the quickest test that all are text
        except TypeError:
            if {*map(type, docs)} == {int}:
                docs = list(map(str, docs))
            else:
                docs = list(filter(None, [source.identifier(line, "a document id", doc) for doc in docs]))
    unique = set(docs)
    if "" in unique:
        source.identifier(line, "a document id", "")
    repeats = len(docs) - len(unique)
    if repeats and source.options.dedupe:
        docs = list(dict.fromkeys(docs))
    elif repeats:
        fix = "list each document once, or pass --dedupe to keep its first place (as for chunks of one document)"
        _report_repeats(source, query_id, rows or (docs, [line] * len(docs)), fix)
    return docs, repeats


def answer_of(docs: list[str], query: Query, options: Options) -> Answer:
    """What to keep of a list without repeats."""
    grades = query.grades
    found = grades.keys() & docs
    if len(found) < 8:  # a few searches in C beat one pass in Python
        judged = sorted([(docs.index(doc) + 1, grades[doc], doc) for doc in found])
    else:
        judged = [(rank, grades[doc], doc) for rank, doc in enumerate(docs, 1) if doc in found]
    top = docs
    if len(docs) > options.k[0]:
        top = docs[: options.k[0]]
        found = found.intersection(top)
    answer = Answer(top, judged, len(docs), len(top) - len(found))
    return answer._replace(kept=docs[: options.kept_depth]) if options.kept_depth else answer


def _check_scores(source: Source, line: int, record: Json, kept: Sequence[str]) -> list[float | None]:
    """The scores of the kept ids. A repeated id has that of its first place."""
    docs, scores = record.get("doc_ids"), record.get("scores")
    if scores is None or type(docs) is not list:
        return []
    if type(scores) is not list or len(scores) != len(docs):
        found = f"{len(scores)} scores" if type(scores) is list else f"scores is {show(scores)}"
        source.problem(line, f"there are {len(docs)} results and {found}", "give one score for each result")
        return []
    for score in scores:
        if score is not None and not is_number(score):
            source.problem(line, f"a score is {show(score)}", "use a finite number, or null if there is none")
            return []
    by_doc = dict(zip(map(str, reversed(docs)), reversed(scores)))
    return [by_doc[doc] for doc in kept]


def _check_answer(source: Source, line: int, query_id: str, record: Json, rows: Rows, query: Query) -> Answer:
    docs, repeats = _check_docs(source, line, query_id, record.get("doc_ids"), rows)
    answer = answer_of(docs, query, source.options)
    if len(record) == 2 and not repeats:
        return answer
    latency = record.get("latency_ms")
    if latency is not None and not (is_number(latency) and latency >= 0):
        source.problem(line, f"latency_ms is {show(latency)}", "use a finite number from 0 up, or null if not measured")
    if is_error(record.get("error")):
        return Answer([], [], latency=latency, error=as_text(record["error"]))
    removed = record.get("repeats_removed")
    if type(removed) is int and 0 < removed <= MAX_RESULTS:
        repeats += removed
    if source.options.wants_scores:
        answer = answer._replace(scores=_check_scores(source, line, record, answer.kept))
    rule = record.get("filter")
    return answer._replace(repeats=repeats, latency=latency, filter=None if rule is None else as_text(rule))


Answers = tuple[dict[str, Answer], dict[str, int]]  # a run's answers, and the line of each query that was skipped


def check_answers(source: Source) -> Answers:
    queries = source.labels.queries
    stranger = NO_LABELS if source.adopt else None
    answers: dict[str, Answer] = {}
    unknown: dict[str, int] = {}

    def take(query_ids: Sequence[str], lists: Sequence[Any], outlined: bool) -> bool:
        known = list(filter(None, map(queries.get, query_ids, repeat(stranger))))
        if len(known) < len(lists) or source.options.wants_scores:
            return False
        if outlined:
            answers.update(zip(query_ids, starmap(Answer, lists)))
            return True
        if sum(map(len, map(set, lists))) < sum(map(len, lists)):  # a repeat, whose line the records can name
            return False
        answers.update(zip(query_ids, map(answer_of, lists, known, repeat(source.options))))
        return True

    sample = show(next(iter(queries), None))
    for line, query_id, record, rows in _keyed(source, take):
        if query := queries.get(query_id, stranger):
            answers[query_id] = _check_answer(source, line, query_id, record, rows, query)
        elif source.options.ignore_unknown_queries:
            unknown[query_id] = line
        else:
            floats = query_id.removesuffix(".0") in queries or query_id + ".0" in queries
            fix = _FLOAT_IDS if floats else f"{_SAME_IDS}, or skip such queries with --ignore-unknown-queries"
            source.problem(line, f"query {show(query_id)} is not in the labels, which have ids like {sample}", fix)
    return answers, unknown


class Reader:
    """Reads all the inputs of one command, so that their problems are listed together by `finish`.

    evallib extends it to other formats, through the methods from `new_source` to `leftovers`.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.problems: list[str] = []
        self.warnings: list[Message] = []

    def new_source(self, given: Any, kind: str, name: str) -> Source:
        return Source(self, given, kind, name)

    def batches(self, source: Source) -> Iterable[Batch]:
        """The input's records, under native keys and not yet checked."""
        number, first = next(source.lines(), (0, "")) if source.is_file else (0, "")
        if '"query_id"' not in first:
            source.refuse(number, "this is not native JSONL", f"{_NEEDS_SKILL} to read other formats")
        return plain_batch((line, record, None) for line, record in source.json_lines())

    def answers(self, source: Source) -> Answers:
        return check_answers(source)

    def complete(self, labels: Labels, runs: list[Run]) -> tuple[Labels, list[Run]]:
        """Add what is known only once all inputs are read, and found sound."""
        return labels, runs

    def leftovers(self) -> list[Message]:
        """The warnings about no single file, once everything is read."""
        return self.warnings

    def read(self, given: Any, kind: str, use: Callable[[Any], _T], name: str = "") -> tuple[_T | None, Origin]:
        """Hand a file or Python data to `use`, as a Source. Its result is None after a refusal."""
        source = self.new_source(given, kind, name)
        result = None
        with contextlib.suppress(_GiveUp), contextlib.ExitStack() as stack:
            try:
                result = source.attempt(stack, use)
            except UnicodeError:
                source.refuse_encoding(1)
            except (OSError, EOFError, zlib.error) as error:
                cause = getattr(error, "strerror", None) or f"the gzip data is damaged ({error})"
                source.problem(0, f"cannot be read: {cause}", "check the path, and that the file is complete")
        self.problems += [text for _, text in sorted(source.problems, key=itemgetter(0))]
        if len(self.problems) > _MAX_PROBLEMS:
            self.finish()
        file = from_argv(os.path.basename(source.path))
        path = source.path if source.is_file else ""
        return result, Origin(file, source.format, list(source.messages.values()), path, source.guesses)

    def labels(self, given: Any, keep: dict[str, Json] | None = None, name: str = "") -> Labels:
        """Read labels, or none. `keep` receives each query's record with all its keys, in the file's order."""
        queries: dict[str, Query] = {}

        def take(query_ids: Sequence[str], grades: Sequence[dict[str, float]], _: object) -> bool:
            sound = keep is None and _GRADES.issuperset(chain.from_iterable(map(dict.values, grades)))
            if sound:
                queries.update(zip(query_ids, [Query(each, _ideal(*each.values())) for each in grades]))
            return sound

        def use(source: Source) -> None:
            source.check_size()
            for line, query_id, record, rows in _keyed(source, take):
                grades = _check_grades(source, line, query_id, record.get("relevance"), rows)
                queries[query_id] = _check_query(source, line, record, grades)
                if keep is not None:
                    keep[query_id] = record

        if given is None:
            return Labels({}, Origin("labels", "", []), labelled=False)
        _, origin = self.read(given, "labels", use, name)
        return Labels(_in_natural_order(queries), origin)

    def run(self, name: str, given: Any, labels: Labels, adopt: bool = False) -> Run | None:
        """Read one run; None after a refusal."""

        def use(source: Source) -> Answers:
            source.labels = labels
            source.adopt = adopt
            answers, unknown = self.answers(source)
            if unknown and not answers:
                ours, theirs = (show(next(iter(ids), None)) for ids in (unknown, labels.queries))
                cause = f"no query in common: the run has {ours}, the labels {theirs}"
                source.refuse(max(unknown.values()), cause, _SAME_IDS)
            if unknown:
                template = "skipped {n} {n:query|queries} that the labels lack, such as {example}"
                source.tally(template, next(iter(unknown)), "unknown_queries", len(unknown))
            return answers, unknown

        found, origin = self.read(given, "run", use, name)
        return None if found is None else Run(name, origin, found[0], len(found[1]))

    def runs(self, labels: Labels, runs: Mapping[str, Any], adopt: bool = False) -> tuple[Labels, list[Run]]:
        """Read the runs, and `finish`. The new labels hold what any input says of their queries."""
        adopt = adopt or bool(self.problems)  # or each bad label would count twice
        found = list(filter(None, [self.run(name, given, labels, adopt) for name, given in runs.items()]))
        self.finish()
        if adopt:
            strangers = dict.fromkeys(chain.from_iterable(run.answers for run in found), NO_LABELS)
            labels = labels._replace(queries=_in_natural_order({**strangers, **labels.queries}))
        labels, found = self.complete(labels, found)
        self.finish()
        return labels, found

    def finish(self) -> None:
        if len(self.problems) > _MAX_PROBLEMS:
            self.problems[_MAX_PROBLEMS:] = [f"stopped after {_MAX_PROBLEMS} problems; there are more."]
        if self.problems:
            raise InputError("\n".join(self.problems))


# ---- 4. Score: the metrics, coverage and latency -------------------------------------------------


def discount(rank: int) -> float:
    return 1 / math.log2(rank + 1)


class Ranking(NamedTuple):
    """All that a metric sees of a scored query. The examples below have labels {a: 1, b: 1} and results [a, x]."""

    judged: Sequence[tuple[int, float]]  # rank and grade of every labelled result, at any depth, of grade 0 too
    ideal: Sequence[float]  # the grades of all labels, best first
    scale: Scale
    cover: Match | None = None

    def ranks(self, k: int) -> list[int]:
        """Those of the relevant results, down to k."""
        return [rank for rank, grade in self.judged if rank <= k and self.scale.relevant(grade)]

    def relevant(self) -> int:
        return sum(map(self.scale.relevant, self.ideal))

    def dcg(self, judged: Iterable[tuple[int, float]], k: int) -> float:
        """Grade 2 at rank 1 and grade 1 at rank 3 give 3/1 + 1/2 = 3.5 under exponential gain."""
        return math.fsum([self.scale.worth(grade) * discount(rank) for rank, grade in judged if rank <= k])


def _precision(ranking: Ranking, k: int) -> float:
    """The relevant share of the k slots: 1/10 at k = 10, since an empty slot is a miss."""
    return len(ranking.ranks(k)) / k


def _recall(ranking: Ranking, k: int) -> float:
    """The share of the relevant documents that were found: 1/2."""
    return len(ranking.ranks(k)) / ranking.relevant()


def _mrr(ranking: Ranking, k: int) -> float:
    """1 over the rank of the first relevant result."""
    return 1 / min(ranking.ranks(k), default=math.inf)


def _ndcg(ranking: Ranking, k: int) -> float:
    """The DCG as a share of the best that the labels, not the results, allow: 1 / (1 + 1/log2(3)) = 0.613."""
    return ranking.dcg(ranking.judged, k) / ranking.dcg(enumerate(ranking.ideal[:k], 1), k)


def _hit(ranking: Ranking, k: int) -> float:
    """Whether any result is relevant."""
    return 1.0 if ranking.ranks(k) else 0.0


def _map(ranking: Ranking, k: int) -> float:
    """The mean precision at each relevant document: 1/2, since b counts though it was not found."""
    return math.fsum([found / rank for found, rank in enumerate(ranking.ranks(k), 1)]) / ranking.relevant()


class Metric(NamedTuple):
    """Flags, reports, tests and the gate all follow from such a row."""

    name: str  # in flags and in report.json, before the @
    title: str
    measure: Callable[[Ranking, int], float]
    cutoff: str = "k"  # what the number after the @ is: k, or characters; "" if the metric has none
    usual: bool = True  # else it is computed only if --metrics or --lead names it
    labels: str = ""  # ids or text, if it needs that kind of label
    deep: bool = False  # whether results below its cutoff can change it


METRICS = [
    Metric("precision", "Precision", _precision),
    Metric("recall", "Recall", _recall),
    Metric("mrr", "MRR", _mrr),
    Metric("ndcg", "nDCG", _ndcg),
    Metric("hit", "Hit", _hit),
    Metric("map", "MAP", _map),
]


class Column(NamedTuple):
    """A metric at one cutoff, which is 0 if it has none."""

    metric: Metric
    k: int

    @property
    def key(self) -> str:
        return f"{self.metric.name}@{self.k}" if self.k else self.metric.name

    @property
    def title(self) -> str:
        return Own(f"{self.metric.title}@{self.k}" if self.k else self.metric.title)


def _columns(metrics: Sequence[Metric], options: Options) -> dict[str, Column]:
    columns = [Column(metric, k) for k in options.k for metric in metrics if metric.cutoff == "k"]
    columns += [Column(metric, 0) for metric in metrics if not metric.cutoff]
    for size in options.context_chars:
        columns += [Column(metric, size) for metric in metrics if metric.cutoff == "characters"]
    return {column.key: column for column in columns}


def _score_queries(labels: Labels, run: Run, columns: Mapping[str, Column], scale: Scale) -> dict[str, Json]:
    """A row for every labelled query, whether or not the run has it."""

    @lru_cache(maxsize=2**14)  # with sparse labels, most queries share a few patterns
    def measure(ideal: tuple[float, ...], cover: Match | None, *judged: tuple[int, float]) -> Json:
        ranking, scored = Ranking(judged, ideal, scale, cover), scale.scores(ideal)
        return {key: column.metric.measure(ranking, column.k) if scored else None for key, column in columns.items()}

    rows, rank_and_grade = {}, itemgetter(0, 1)
    for (query_id, query), answer in zip(labels.queries.items(), map(run.answer, labels.queries)):
        row = rows[query_id] = measure(query.ideal, answer.cover, *map(rank_and_grade, answer.judged)).copy()
        row["latency_ms"], row["unjudged"], row["top"] = answer.latency, answer.unjudged, answer.top
        if query.category:
            row["category"] = query.category
        if answer.error:
            row["error"] = answer.error
    return rows


def _latency(answers: Iterable[Answer]) -> Json:
    """Nearest rank: of 4 samples, p50 is the 2nd smallest and p95 the 4th."""
    samples = sorted([answer.latency for answer in answers if answer.latency is not None])
    summary: Json = {"samples": len(samples)}
    for percent in (50, 95):
        summary[f"p{percent}"] = samples[(percent * len(samples) + 99) // 100 - 1] if samples else None
    return summary


def _coverage(labels: Labels, run: Run, scored: Iterable[str], unscored: Iterable[str]) -> Json:
    answers = run.answers.values()
    missing = list(filterfalse(run.answers.__contains__, labels.queries))
    failed = sorted(compress(run.answers, map(attrgetter("error"), answers)), key=natural)
    empty = {query_id for query_id, answer in run.answers.items() if not (answer.length or answer.error)}
    answered = len(run.answers) - len(failed)
    return {
        "answered": answered,
        "answered_share": answered / len(labels.queries),
        "missing_queries": missing,
        "failed_queries": failed,
        "empty_queries": list(filter(empty.__contains__, scored)),
        "false_answers": [query_id for query_id in unscored if run.answer(query_id).length],
        "returned": sum(map(len, map(attrgetter("top"), answers))),
        "unjudged": sum(map(attrgetter("unjudged"), answers)),
        "ignored_queries": run.ignored,
        "repeats_removed": sum(map(attrgetter("repeats"), answers)),
    }


def fingerprint(labels: Labels) -> str:
    """The labels' version. Stored reports are compared by it, so its recipe must never change."""
    grades = dict(zip(labels.queries, map(attrgetter("grades"), labels.queries.values())))
    text = json.dumps(grades, sort_keys=True, separators=(",", ":"), check_circular=False)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


# ---- 5. Compare: deltas, regressions and warnings, gathered in an Evaluation ---------------------


def _difference(new: float | None, old: float | None) -> float | None:
    return None if new is None or old is None else new - old


def _regression(query: Query, old: Answer, new: Answer, lead: Column, scale: Scale) -> Json:
    """The causes of a loss, and the document that lost the most gain."""
    k, new_ranks = lead.k or MAX_RESULTS, {doc: rank for rank, _, doc in new.judged}
    moves = [(doc, grade, rank, new_ranks.get(doc)) for rank, grade, doc in old.judged if grade and rank <= k]

    def cost(move: tuple[str, float, int, int | None]) -> float:
        _, grade, before, after = move
        kept = discount(after) if after and after <= k else 0
        counts = (
            lead.metric.name == "ndcg"
            or scale.relevant(grade)
            and not (kept and lead.metric.name in ("recall", "precision"))
        )
        return scale.worth(grade) * (discount(before) - kept) * counts

    lost = max((move for move in moves if cost(move) > 0), key=cost, default=None)
    if new is NO_ANSWER or new.error:
        causes = ["failed_query" if new.error else "missing_query"]
    else:
        applies = {
            "missed_recall": any(after is None for _, _, _, after in moves),
            "ranking_change": not lost or any(after and after > before for _, _, before, after in moves),
            "filter_change": None not in (old.filter, new.filter) and old.filter != new.filter,
            "label_gap": bool(set(new.top).difference(old.top, query.grades)),
        }
        causes = [cause for cause, holds in applies.items() if holds]
    return {"causes": causes, "lost": lost and dict(zip(("doc_id", "grade", "baseline_rank", "candidate_rank"), lost))}


def _unanswered(coverage: Json) -> list[str]:
    return [*coverage["missing_queries"], *coverage["failed_queries"]]


def _judged_share(coverage: Json) -> float | None:
    return 1 - coverage["unjudged"] / coverage["returned"] if coverage["returned"] else None


def far_less_judged(coverage: Json, other: Json) -> bool:
    """20 points less; or 10 points and half as much, which is what shows on sparse labels."""
    share, other_share = _judged_share(coverage), _judged_share(other)
    if share is None or other_share is None:
        return False
    return other_share - share >= (0.1 if share <= other_share / 2 else 0.2) - TIE


def _mismatched_ids(labels: Labels, run: Run, coverage: Json) -> tuple[str, str] | None:
    """A returned id and a labelled one that suggest two ways of writing ids."""

    def loose(doc: str) -> str:
        return doc.strip().casefold().replace("\\", "/").removeprefix("./").removesuffix(".0")

    pairs = ((query.grades, run.answer(query_id).top) for query_id, query in labels.queries.items())
    sample = list(islice((pair for pair in pairs if all(pair)), 500))  # a habit shows in a sample
    for grades, top in sample:
        absent = {loose(doc): doc for doc in sorted(grades.keys() - top)} if top - grades.keys() else {}
        for doc in top:
            twin = doc not in grades and (absent.get(name := loose(doc)) or absent.get(name.rpartition("#")[0]))
            if twin:
                return doc, twin
    if sample and coverage["unjudged"] == coverage["returned"] and not any(a.judged for a in run.answers.values()):
        return sample[0][1][0], min(sample[0][0])
    return None


def _run_warnings(labels: Labels, run: Run, coverage: Json, options: Options) -> Iterator[Message]:
    k = max(options.k)
    failed, missing = coverage["failed_queries"], coverage["missing_queries"]
    answers = [answer for answer in run.answers.values() if not answer.error]
    if failed:
        template = "{n} {n:query|queries} failed and {n:scores|score} 0: {ids}. First error: {error}"
        error = run.answers[failed[0]].error
        yield Message("failed_queries", template, {"n": len(failed), "ids": failed, "error": error})
    if missing:
        template = "{n} {n:query is|queries are} missing and {n:scores|score} 0: {ids}"
        yield Message("missing_queries", template, {"n": len(missing), "ids": missing})
    if ids := _mismatched_ids(labels, run, coverage):
        template = "Check for chunk ids, letter case and path separators (eval_runner.py has --id-field)"
        if ids[0].endswith(".0") != ids[1].endswith(".0"):
            template = "pandas writes whole numbers as floats in a column with a gap; read the ids with dtype=str"
        values = {"ours": show(ids[0]), "theirs": show(ids[1]), "hint": Message("", template, {})}
        template = "document ids do not match the labels: the run has {ours} where the labels have {theirs}. {hint}"
        yield Message("id_mismatch", template, values)
    if coverage["repeats_removed"]:
        template = "removed {n} repeated {n:result|results}; each document keeps its first place"
        yield Message("repeats_removed", template, {"n": coverage["repeats_removed"]})
    if short := len([answer for answer in answers if answer.repeats and answer.length < k]):
        template = "that leaves {n} {n:list|lists} shorter than k = {k}; ask for more, if any (eval_runner.py --depth)"
        yield Message("short_after_dedupe", template, {"n": short, "k": k})
    if answers and all(answer.length < k for answer in answers):
        template = "every list is shorter than k = {k} (the longest has {n}), and an empty slot counts as a miss"
        yield Message("short_lists", template, {"k": k, "n": max(answer.length for answer in answers)})
    if len(answers) > 1 and answers[0].top and all(answer.top == answers[0].top for answer in answers):
        template = "every query got the same results; check that the query reaches the engine"
        yield Message("identical_lists", template, {})


def _pair_warnings(baseline: str, candidate: str, runs: Json) -> Iterator[Message]:
    old, new = runs[baseline], runs[candidate]
    for low, high in ((candidate, baseline), (baseline, candidate)):
        if far_less_judged(runs[low]["coverage"], runs[high]["coverage"]):
            template = (
                "The comparison favours {side} {high}: {high_share:.0%} of its top results are judged, "
                "against {low_share:.0%} for {low}, and an unjudged result scores 0. Label more before you decide"
            )
            side = Message("", "the baseline", {}) if high == baseline else Message("", "the candidate", {})
            shares = {key: _judged_share(runs[n]["coverage"]) for key, n in (("low_share", low), ("high_share", high))}
            yield Message("uneven_judging", template, {"side": side, "low": low, "high": high, **shares})
    if all(row["top"] == old["per_query"][query_id]["top"] for query_id, row in new["per_query"].items()):
        template = "{candidate} and {baseline} have the same top results for every query"
        yield Message("identical_runs", template, {"candidate": candidate, "baseline": baseline})


def _label_warnings(labels: Labels, runs: Sequence[Run]) -> Iterator[Message]:
    """Golden questions that were all found look like a pool, but for having no grade 0."""
    queries = labels.queries
    outside = (set(queries[q].grades).difference(*(run.answer(q).top for run in runs)) for q in queries)
    if not any(outside) and sum(query.ideal.count(0) for query in queries.values()) >= 3:
        template = (
            "every label comes from these runs' top results, so Recall, MAP and nDCG overstate them; "
            "the labels can compare these runs, but not a new one"
        )
        yield Message("pooled_labels", template, {})


def about(name: str, messages: Iterable[Message]) -> list[Message]:
    """The warnings among the messages, each led by the name of its run or file."""
    return [Message(m.code, "{name}: {message}", {"name": name, "message": m}) for m in messages if m.code]


class Evaluation:
    """The runs scored and compared with the first: `data` is report.json, and the rest is what its reports need."""

    def __init__(self, reader: Reader, labels: Labels, runs: Sequence[Run], warnings: Iterable[Message] = ()) -> None:
        self.reader, self.options, self.labels = reader, reader.options, labels
        self.runs, self.baseline = {run.name: run for run in runs}, runs[0].name
        self.columns, self.lead = (
            _columns(_features().metrics(self.options, labels), self.options),
            self.options.lead or f"ndcg@{self.options.k[0]}",
        )
        self.scored = [q for q, query in labels.queries.items() if self.options.scale.scores(query.ideal)]
        self.weights = labels.weights
        self.shown = list(self.runs)  # the runs that the reports give in detail
        # An analysis may replace parts of the report, add sections, and add remarks on each comparison.
        self.parts: dict[str, Callable[..., Any]] = dict(_PARTS)
        self.sections: list[Callable[..., Iterable[Any]]] = []
        self.remarks: list[Callable[..., Iterable[str]]] = []
        categories = self._categories()
        self.data: Json = {"schema_version": SCHEMA_VERSION, **self._setup()}
        summaries = self.data["runs"] = {run.name: self._summary(run, categories) for run in runs}
        self.data["comparisons"] = {run.name: self._compare(run) for run in runs[1:]}
        self.warnings = [warning for run in runs[1:] for warning in _pair_warnings(self.baseline, run.name, summaries)]
        self.warnings += about(labels.origin.file, [*labels.origin.messages, *_label_warnings(labels, runs)])
        for run in runs:
            found = _run_warnings(labels, run, summaries[run.name]["coverage"], self.options)
            self.warnings += about(run.name, [*found, *run.origin.messages])
        _features().extend(self)
        self.warnings += [*reader.leftovers(), *warnings]
        self.data["warnings"] = [{"code": warning.code, "message": in_english(warning)} for warning in self.warnings]

    def warn(self, code: str, template: str, **values: object) -> None:
        self.warnings.append(Message(code, template, values))

    def values(self, name: str, key: str, query_ids: Iterable[str] | None = None) -> list[float]:
        """One metric of one run, for these queries or else the scored ones."""
        rows = map(self.data["runs"][name]["per_query"].__getitem__, self.scored if query_ids is None else query_ids)
        return list(map(itemgetter(key), rows))

    def deltas(self, name: str, key: str) -> list[float]:
        return [new - old for old, new in zip(self.values(self.baseline, key), self.values(name, key))]

    def mean(self, values: Iterable[float], query_ids: Sequence[str]) -> float | None:
        """fsum is exact, so a mean does not depend on the order of the queries. No data is None, never 0."""
        weights = self.weights and list(map(self.weights.__getitem__, query_ids))
        total = math.fsum(weights) if weights else len(query_ids)
        return math.fsum(map(mul, values, weights) if weights else values) / total if total else None

    def as_json(self) -> Json:
        """All of report.json."""
        return self.data

    def less_judged(self, name: str, other: str) -> bool:
        return far_less_judged(*(self.data["runs"][each]["coverage"] for each in (name, other)))

    def _categories(self) -> dict[str, list[str]]:
        """The scored queries of each category; empty if no query has a category."""
        names = set(map(attrgetter("category"), self.labels.queries.values()))
        members: dict[str, list[str]] = {name or NO_CATEGORY: [] for name in sorted(names, key=natural) if any(names)}
        for query_id in self.scored if members else ():
            members[self.labels.queries[query_id].category or NO_CATEGORY].append(query_id)
        return members

    def _setup(self) -> Json:
        options, labels = self.options, self.labels
        settings = {"k": list(options.k), "gain": options.scale.gain, "min_grade": options.scale.min_grade}
        settings.update({key: getattr(options, key) for key in ("order", "dedupe", "ignore_unknown_queries")})
        qrels = {
            "input": labels.origin.as_json(),
            "fingerprint": fingerprint(labels),
            "queries": len(labels.queries),
            "scored_queries": len(self.scored),
            "no_positive_queries": sorted(labels.queries.keys() - self.scored, key=natural),
        }
        return {"settings": {**settings, "note": "\n".join(options.note) or None}, "qrels": qrels}

    def _summary(self, run: Run, categories: Mapping[str, Sequence[str]]) -> Json:
        rows = _score_queries(self.labels, run, self.columns, self.options.scale)

        def means(query_ids: Sequence[str]) -> Json:
            chosen = list(map(rows.__getitem__, query_ids))
            return {key: self.mean(map(itemgetter(key), chosen), query_ids) for key in self.columns}

        return {
            "input": run.origin.as_json(),
            "mean": means(self.scored),
            "coverage": _coverage(self.labels, run, self.scored, self.data["qrels"]["no_positive_queries"]),
            "latency_ms": _latency(run.answers.values()),
            "categories": {name: {"scored_queries": len(ids), "mean": means(ids)} for name, ids in categories.items()},
            "per_query": rows,
        }

    def _compare(self, run: Run) -> Json:
        old, new, lead = self.data["runs"][self.baseline], self.data["runs"][run.name], self.lead
        deltas = dict(zip(self.scored, self.deltas(run.name, lead)))
        unanswered = deltas.keys() & {*_unanswered(old["coverage"]), *_unanswered(new["coverage"])}
        losses = sorted([query_id for query_id, delta in deltas.items() if delta < -TIE], key=deltas.__getitem__)
        wins = len([delta for delta in deltas.values() if delta > TIE])
        delta = {key: _difference(value, old["mean"][key]) for key, value in new["mean"].items()}
        category_delta = {
            name: _difference(category["mean"][lead], old["categories"][name]["mean"][lead])
            for name, category in new["categories"].items()
        }
        fallen = sorted((change, name) for name, change in category_delta.items() if change and change < -TIE)
        regressions = []
        for query_id in losses:
            answers = self.runs[self.baseline].answers[query_id], run.answer(query_id)
            why = _regression(self.labels.queries[query_id], *answers, self.columns[lead], self.options.scale)
            regressions.append({"query_id": query_id, "delta": deltas[query_id], **why})
        return {
            "baseline": self.baseline,
            "delta": delta,
            "delta_unanswered": self.mean((deltas[q] if q in unanswered else 0 for q in deltas), self.scored),
            "unanswered": len(unanswered),
            "wins": wins,
            "ties": len(deltas) - wins - len(losses),
            "losses": len(losses),
            "category_delta": category_delta,
            "fell_while_mean_rose": [name for _, name in fallen] if (delta[lead] or 0) > TIE else [],
            "regressions": regressions,
        }


# ---- 6. Say: the report as blocks, in either language --------------------------------------------


class Own(str):
    """Text of ours. Any other string that reaches a Voice is the user's."""


class Block(NamedTuple):
    """A part of a report. A paragraph needs none: it is a plain string."""

    kind: str  # h1 to h4, list, bars, or table, whose first row is its header
    content: Any
    text_columns: Container[int] = (0,)


_Blocks = Iterator[Union[str, Block]]


def plain(text: str, limit: int = 200) -> str:
    """Users' text on one short line, without control or direction-changing characters."""
    text = " ".join(shorten(text, 4 * limit).split())
    return shorten("".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cf", "Cs")), limit)


class Voice(string.Formatter):
    """Fills templates in one language. The English template is the key into the catalogue.

    `{n:query|queries}` picks a plural form, a list shows its first items and counts the rest, and None
    is "n/a". In the result, ** marks bold text, and users' text stands between \\x02 and \\x03, cut to
    `limit` characters. `room` is how long the report's lists may be.
    """

    def __init__(self, lang: str, limit: int = 200, room: int = 10) -> None:
        self.lang, self.limit, self.room = lang, limit, room
        self.catalogue = {} if lang == "en" else _features().catalogue(lang)

    def __call__(self, template: str, **values: object) -> str:
        return Own(self.vformat(self.catalogue.get(template, template), (), values))

    def show(self, value: object, spec: str = "") -> str:
        if value is None:
            return self("n/a")
        if isinstance(value, Message):
            return self(value.template, **value.values)
        if isinstance(value, str):
            return value if isinstance(value, Own) else Own(f"\x02{plain(value, int(spec or self.limit))}\x03")
        if isinstance(value, list):
            shown = Own(self(", ").join(self.show(item, spec) for item in value[:8]))
            return shown if len(value) <= 8 else self("{shown} and {n} more", shown=shown, n=len(value) - 8)
        if "|" in spec:
            return spec.split("|")[0 if value == 1 else 1]
        return format(0.0 if isinstance(value, float) and abs(value) <= TIE and "f" in spec else value, spec)

    own, block, format_field = Own, Block, show  # type: ignore[assignment]

    def hidden(self, total: int, shown: int) -> list[str]:
        return [self("{n} more not shown; report.json has them all.", n=total - shown)] if total > shown else []

    def query(self, query_id: str, query: Query) -> str:
        titled = query.query not in ("", query_id)
        return self("{name}: {message}", name=query_id, message=query.query) if titled else self.show(query_id)


def _outcome(say: Voice, evaluation: Evaluation) -> Iterator[list[str]]:
    """The result, as paragraphs of sentences."""
    name, lead = evaluation.baseline, evaluation.lead
    if not evaluation.scored:
        yield [say("**No query has a relevant label**, so nothing is scored and there is no winner.")]
    elif len(evaluation.runs) == 1:
        run, metric = evaluation.data["runs"][name], evaluation.columns[lead].title
        template = "**{name} has {metric} {value:.4f}** over {n} scored {n:query|queries}."
        sentences = [say(template, name=name, metric=metric, value=run["mean"][lead], n=len(evaluation.scored))]
        if unanswered := len(_unanswered(run["coverage"])):
            sentences.append(say("It failed or lacks {n} {n:query|queries}.", n=unanswered))
        yield sentences
    for name in evaluation.shown[1:] if evaluation.scored else ():
        yield from (list(remark(say, evaluation, name)) for remark in (_change, *evaluation.remarks))


def _change(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    lead, comparison = evaluation.lead, evaluation.data["comparisons"][name]
    baseline, delta = comparison["baseline"], comparison["delta"][lead]
    if abs(delta) <= TIE:
        template = "**{name} ties with {baseline}**: {metric} is {new:.4f} for both."
    elif delta > 0:
        template = "**{name} scores higher than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
    else:
        template = "**{name} scores lower than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
    old, new = (evaluation.data["runs"][run]["mean"][lead] for run in (baseline, name))
    metric = evaluation.columns[lead].title
    yield say(template, name=name, baseline=baseline, metric=metric, old=old, new=new, delta=delta)
    yield say("Queries: {wins} better, {ties} the same, {losses} worse.", **comparison)
    if n := comparison["unanswered"]:
        template = (
            "Of the delta, {part:+.4f} comes from {n} failed or missing {n:query|queries} "
            "and {rest:+.4f} from the rest."
        )
        yield say(template, part=comparison["delta_unanswered"], n=n, rest=delta - comparison["delta_unanswered"])
    if fallen := comparison["fell_while_mean_rose"]:
        changes = [say("{name} ({delta:+.4f})", name=each, delta=comparison["category_delta"][each]) for each in fallen]
        template = "While the mean rose, {n:this category|these categories} fell: {changes}."
        yield say(template, n=len(fallen), changes=changes)


def _setup(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    template = (
        "Label version {fingerprint}: {queries} {queries:query|queries}, {scored_queries} scored. "
        "k = {k}; {gain} gain; relevant from grade {min_grade}."
    )
    k, scale = Own(", ".join(map(str, evaluation.options.k))), evaluation.options.scale
    gain = say("linear") if scale.gain == "linear" else say("exponential")
    yield say(template, **evaluation.data["qrels"], k=k, gain=gain, min_grade=scale.min_grade or Own("> 0"))


def _notes(say: Voice, evaluation: Evaluation) -> list[str]:
    notes = [say("Note: {note:2000}", note=note) for note in evaluation.options.note]
    return [*evaluation.parts["setup"](say, evaluation), *notes]


def _shown(evaluation: Evaluation) -> dict[str, Json]:
    return {name: evaluation.data["runs"][name] for name in evaluation.shown}


def _coverage_table(say: Voice, evaluation: Evaluation) -> list[list[str]]:
    def part(count: int, total: int) -> str:
        return f"{count}/{total} ({round(100 * count / total, 1):g}%)" if total else "0/0"

    unjudged = say("Unjudged in top {k}", k=evaluation.options.k[0])
    table = [[say("Run"), say("Answered"), say("Missing"), say("Failed"), unjudged]]
    for name, run in _shown(evaluation).items():
        coverage = run["coverage"]
        counts = [str(len(coverage[key])) for key in ("missing_queries", "failed_queries")]
        answered = part(coverage["answered"], len(evaluation.labels.queries))
        table.append([say.show(name, "40"), answered, *counts, part(coverage["unjudged"], coverage["returned"])])
    return table


def _latency_table(say: Voice, evaluation: Evaluation) -> Block | None:
    table = [[say("Run"), say("p50 (ms)"), say("p95 (ms)"), say("Samples")]]
    latencies = {name: run["latency_ms"] for name, run in _shown(evaluation).items()}
    for name, latency in latencies.items():
        times = [say.show(latency[key], ".6g" if (latency[key] or 0) > 1e5 else ".3f") for key in ("p50", "p95")]
        table.append([say.show(name, "40"), *times, f"{latency['samples']}/{len(evaluation.labels.queries)}"])
    return Block("table", table) if any(latency["samples"] for latency in latencies.values()) else None


def _ranked_categories(evaluation: Evaluation) -> list[str]:
    """The category that fell most comes first, so that a capped list keeps it."""
    names = evaluation.data["runs"][evaluation.baseline]["categories"]
    changes = [evaluation.data["comparisons"][name]["category_delta"] for name in evaluation.shown[1:]]
    return sorted(names, key=lambda name: min((change[name] or 0 for change in changes), default=0))


def _category_name(say: Voice, name: str) -> str:
    return say("(none)") if name == NO_CATEGORY else say.show(name, "40")


def _with_deltas(say: Voice, values: Sequence[float | None]) -> list[str]:
    """The baseline's value, and each other one with its delta."""
    deltas = [None, *(_difference(value, values[0]) for value in values[1:])]
    return [say.show(v, ".4f") + ("" if d is None else f" ({say.show(d, '+.4f')})") for v, d in zip(values, deltas)]


def _caveats(say: Voice, evaluation: Evaluation) -> _Blocks:
    yield Block("h2", say("Coverage"))
    yield Block("table", evaluation.parts["coverage"](say, evaluation))
    warnings, most = evaluation.parts["warnings"](evaluation), 3 * say.room + 3
    yield Block("list", [say("**Warning**: {warning}.", warning=warning) for warning in warnings[:most]])
    yield from say.hidden(len(warnings), most)
    if unscored := evaluation.data["qrels"]["no_positive_queries"]:
        template = "{n} {n:query has|queries have} no relevant label and {n:stays|stay} out of every mean: {ids}."
        yield say(template, n=len(unscored), ids=unscored)
    lines, origins = [], [(name, evaluation.runs[name].origin) for name in evaluation.shown]
    for name, origin in [(say("Labels"), evaluation.labels.origin), *origins][not evaluation.labels.origin.format :]:
        line = say("{name}: {file}, read as {format}", name=name, file=origin.file, format=say(origin.format))
        lines.append(say("; ").join([line, *(say.show(message) for message in origin.messages if not message.code)]))
    yield say("Files:")
    yield Block("list", lines)


def _means(say: Voice, evaluation: Evaluation) -> _Blocks:
    runs, heads = _shown(evaluation).values(), [say.show(name, "40") for name in evaluation.shown]
    table = [[say("Metric"), say("{name:40} (baseline)", name=heads[0]) if heads[1:] else heads[0], *heads[1:]]]
    for key, column in evaluation.columns.items():
        table.append([column.title, *_with_deltas(say, [run["mean"][key] for run in runs])])
    yield Block("h2", say("Means"))
    yield Block("table", table)


_BINS = (-0.5, -0.25, -0.1, -TIE, TIE, 0.1, 0.25, 0.5)
_BIN_NAMES = (
    "-1.00 .. -0.50", "-0.50 .. -0.25", "-0.25 .. -0.10", "-0.10 ..  0   ", "       0      ",
    " 0    .. +0.10", "+0.10 .. +0.25", "+0.25 .. +0.50", "+0.50 .. +1.00",
)  # fmt: skip


def _spread(say: Voice, evaluation: Evaluation) -> _Blocks:
    yield Block("h2", say("Change by query"))
    for name in evaluation.shown[1:]:
        comparison, lead = evaluation.data["comparisons"][name], evaluation.lead
        deltas = dict(zip(evaluation.scored, evaluation.deltas(name, lead)))
        counts = Counter(bisect_left(_BINS, delta) for delta in deltas.values())
        template = "{name} by change in {metric}: {wins} better, {ties} the same, {losses} worse."
        yield say(template, name=name, metric=evaluation.columns[lead].title, **comparison)
        yield Block("bars", [(label, counts[n]) for n, label in enumerate(_BIN_NAMES)])
        if best := sorted(deltas, key=deltas.__getitem__, reverse=True)[: min(5, comparison["wins"])]:
            changes = [say("{name} ({delta:+.4f})", name=query_id, delta=deltas[query_id]) for query_id in best]
            yield say("Improved most: {changes}.", changes=changes)


def _by_category(say: Voice, evaluation: Evaluation) -> _Blocks:
    lead, runs, names = evaluation.lead, _shown(evaluation), _ranked_categories(evaluation)
    table = [[say("Category"), say("Scored"), *(say.show(name, "40") for name in runs)]]
    for category in names[: 4 * say.room]:
        entries = [run["categories"][category] for run in runs.values()]
        cells = _with_deltas(say, [entry["mean"][lead] for entry in entries])
        table.append([_category_name(say, category), str(entries[0]["scored_queries"]), *cells])
    if names:
        yield Block("h2", say("{metric} by category", metric=evaluation.columns[lead].title))
        yield Block("table", table)
        yield from say.hidden(len(names), 4 * say.room)


def _weakest(say: Voice, evaluation: Evaluation) -> _Blocks:
    """With one run there are no regressions; its weakest queries are where to look."""
    lead, run = evaluation.lead, evaluation.runs[evaluation.baseline]
    weak = {q: value for q, value in zip(evaluation.scored, evaluation.values(run.name, lead)) if value < 1 - TIE}
    table = [[say("Query"), evaluation.columns[lead].title, say("First result"), say("Relevant")]]
    for query_id in sorted(weak, key=weak.__getitem__)[: say.room]:
        query, answer = evaluation.labels.queries[query_id], run.answer(query_id)
        ranks = {doc: rank for rank, _, doc in answer.judged}
        relevant = sorted((ranks.get(doc, math.inf), -grade, doc) for doc, grade in query.grades.items() if grade)
        places = [
            say("{doc} at rank {rank}" if doc in ranks else "{doc} not returned", doc=doc, rank=rank)
            for rank, _, doc in relevant
        ]
        first = "".join(evaluation.parts["results"](say, answer)[:1])
        table.append([say.query(query_id, query), f"{weak[query_id]:.4f}", first, say.show(places)])
    if weak:
        yield Block("h2", say("Weakest queries"))
        yield Block("table", table, (0, 2, 3))
        yield from say.hidden(len(weak), say.room)


def _cause_names(say: Voice) -> dict[str, str]:
    return {
        "missing_query": say("the run lacks the query"),
        "failed_query": say("the query failed"),
        "missed_recall": say("a relevant document is no longer returned"),
        "ranking_change": say("a relevant document moved down"),
        "filter_change": say("the filter changed"),
    }


def _loss(say: Voice, lost: Json, old: Answer, new: Answer, k: int) -> Iterator[str]:
    if lost["candidate_rank"]:
        yield say("{doc_id} (grade {grade}) fell from rank {baseline_rank} to rank {candidate_rank}.", **lost)
    else:
        yield say("{doc_id} (grade {grade}) was at rank {baseline_rank} and is no longer returned.", **lost)
    kept = {lost["doc_id"], *(doc for _, _, doc in new.judged)}
    if new.length and (gone := [doc for rank, grade, doc in old.judged if grade and rank <= k and doc not in kept]):
        yield say("Also relevant, and no longer returned: {docs}.", docs=gone)


def _results(say: Voice, answer: Answer) -> list[str]:
    return [say.show(doc, "80") for doc in answer.top[: 2 * say.room + 10]]


def _marks(say: Voice, query: Query, answer: Answer) -> list[str]:
    """How each of the top results is judged."""
    return ["?" if g is None else f"**{g:g}**" if g else "0" for g in map(query.grades.get, answer.top)]


def _one_regression(say: Voice, evaluation: Evaluation, name: str, regression: Json) -> _Blocks:
    query_id, names, column = regression["query_id"], (evaluation.baseline, name), evaluation.columns[evaluation.lead]
    query, (old, new) = evaluation.labels.queries[query_id], (evaluation.runs[each].answer(query_id) for each in names)
    (before,), (after,) = (evaluation.values(each, evaluation.lead, [query_id]) for each in names)
    sentences = [*evaluation.parts["loss"](say, regression["lost"], old, new, column.k)] if regression["lost"] else []
    template = "{metric} went from {before:.4f} to {after:.4f} ({delta:+.4f})."
    sentences.append(say(template, metric=column.title, before=before, after=after, delta=regression["delta"]))
    words = evaluation.parts["causes"](say)
    causes = [say("{name} ({code})", name=words[cause], code=cause) for cause in regression["causes"] if cause in words]
    sentences.append(say("{n:Cause|Causes}: {causes}.", n=len(causes), causes=causes))
    if new.error:
        sentences.append(say("Error: {error}.", error=new.error))
    elif "filter_change" in regression["causes"]:
        sentences.append(say("The filter was {old} and is now {new}.", old=old.filter, new=new.filter))
    elif new is not NO_ANSWER and new.length < min(evaluation.options.k[0], old.length):
        template = "Hint: the list shrank to {n}, as a stricter filter or threshold would make it."
        sentences.append(say(template, n=new.length))
    yield Block("h4", say.query(query_id, query))
    yield say(" ").join(sentences)
    depth, rows = max(len(old.top), len(new.top)), max(10, 2 * say.room)
    columns = [[say("Rank"), *map(str, range(1, min(depth, rows) + 1))]]
    for each, answer in zip(names, (old, new)):
        columns.append([say.show(each, "40"), *evaluation.parts["results"](say, answer), *[""] * rows])
        columns.append([say("Grade"), *evaluation.parts["marks"](say, query, answer), *[""] * rows])
    yield Block("table", list(zip(*columns)), (1, 3))
    yield from say.hidden(depth, rows)


def _regressions(say: Voice, evaluation: Evaluation) -> _Blocks:
    yield Block("h2", say("Worst regressions"))
    for name in evaluation.shown[1:]:
        regressions = evaluation.data["comparisons"][name]["regressions"]
        yield Block("h3", say("{name} against {baseline}", name=name, baseline=evaluation.baseline))
        if not regressions:
            yield say("No query got worse.")
            continue
        counts = Counter(cause for regression in regressions for cause in regression["causes"])
        yield say("{n} {n:query|queries} got worse. One query can have several causes:", n=len(regressions))
        words = evaluation.parts["causes"](say)
        tally = [say("{name}: {n}", name=words[cause], n=counts[cause]) for cause in words if counts[cause]]
        if counts["label_gap"]:
            template = "new results are unjudged ({code}, grade ? below), so the drop may not be real: {n}"
            tally.append(say(template, code="label_gap", n=counts["label_gap"]))
        yield Block("list", tally)
        for regression in regressions[: say.room]:
            yield from _one_regression(say, evaluation, name, regression)
        yield from say.hidden(len(regressions), say.room)


def _findings(say: Voice, evaluation: Evaluation) -> _Blocks:
    compared = len(evaluation.runs) > 1 and evaluation.scored
    yield from evaluation.parts["means"](say, evaluation)
    yield from _spread(say, evaluation) if compared else ()
    for section in evaluation.sections:
        yield from section(say, evaluation)
    yield from _by_category(say, evaluation)
    yield Block("h2", say("Latency"))
    yield _latency_table(say, evaluation) or say("No latency was recorded (0 samples).")
    yield from (_regressions if compared else _weakest)(say, evaluation)


def _limits(say: Voice) -> list[str]:
    return [
        say("A higher mean is not statistical significance; --significance tests for that. "
            "It says nothing of the quality of generated answers."),
        say("An unjudged result counts as grade 0. That is a convention, not a finding: it may well be relevant."),
        say("A missing or failed query scores 0. Every mean is over the same queries, those with a relevant label."),
        say("Latencies compare only on equal hardware, concurrency, warm-up and timing scope. "
            "Percentiles are nearest-rank."),
        say("Precision is the relevant share of the k slots, "
            "Recall the share of the relevant documents found, and Hit whether any was found."),
        say("MRR is 1 over the rank of the first relevant result. "
            "MAP averages the precision at each relevant document, 0 for one not found."),
        say("nDCG is the gain of the list, discounted by rank, as a share of the best that the labels allow. "
            "A delta is candidate minus baseline."),
    ]  # fmt: skip


def _score_table(say: Voice, evaluation: Evaluation, keys: Sequence[str], categories: Sequence[str] = ()) -> Block:
    table = [[say("Category"), say("Run"), say("Scored"), *(evaluation.columns[key].title for key in keys)]]
    for category in [None, *categories]:
        for name, run in _shown(evaluation).items():
            entry = {**evaluation.data["qrels"], **run} if category is None else run["categories"][category]
            title = say("(all)") if category is None else _category_name(say, category)
            means = [say.show(entry["mean"][key], ".4f") for key in keys]
            table.append([title, say.show(name, "40"), str(entry["scored_queries"]), *means])
    return Block("table", table, (0, 1))


def _scores(say: Voice, evaluation: Evaluation) -> Iterator[Sequence[str | Block]]:
    """The means for the terminal, as paragraphs."""
    order = ("hit", "mrr", "precision", "recall", "ndcg", "map")
    first, *others = ([f"{metric}@{k}" for metric in order] for k in evaluation.options.k)
    categories, shown = _ranked_categories(evaluation), 24 // len(evaluation.shown)
    yield [_score_table(say, evaluation, first, categories[:shown]), *say.hidden(len(categories), shown)]
    further = [key for key in evaluation.columns if key.partition("@")[0] not in order]
    yield from ([_score_table(say, evaluation, keys)] for keys in [*others, further] if keys)


_PARTS: dict[str, Callable[..., Any]] = {
    "outcome": _outcome, "setup": _setup, "coverage": _coverage_table, "findings": _findings, "scores": _scores,
    "causes": _cause_names, "loss": _loss, "results": _results, "marks": _marks, "limits": _limits, "means": _means,
    "opening": lambda *_: (), "warnings": attrgetter("warnings"),
}  # fmt: skip


def report_blocks(say: Voice, evaluation: Evaluation) -> _Blocks:
    yield Block("h1", say("Retrieval evaluation"))
    yield from evaluation.parts["opening"](say, evaluation)
    yield from (say(" ").join(sentences) for sentences in evaluation.parts["outcome"](say, evaluation))
    yield from _notes(say, evaluation)
    yield from _caveats(say, evaluation)
    yield from evaluation.parts["findings"](say, evaluation)
    yield Block("h2", say("Limits and definitions"))
    yield Block("list", evaluation.parts["limits"](say))


# ---- 7. Spell: blocks as Markdown or for the terminal, and report.json ---------------------------


def code_span(text: str, limit: int = 200) -> str:
    """Users' text as a Markdown code span, the one construct inside which nothing is markup."""
    text = plain(text, limit).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in (text[0], text[-1]) else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def _as_markdown(text: str) -> str:
    return re.sub("\x02(.*?)\x03", lambda match: code_span(match[1], len(text)), text)


def as_plain(text: str) -> str:
    return re.sub(r"\x02(.*?)\x03|\*\*", r"\1", text)


def in_english(message: Message) -> str:
    return as_plain(Voice("en").show(message))


def _markdown_block(block: str | Block) -> str:
    if isinstance(block, str):
        return _as_markdown(block)
    kind, content, text_columns = block
    if kind == "table":
        rule = ["---" if column in text_columns else "---:" for column in range(len(content[0]))]
        rows = ([_as_markdown(cell).replace("|", "\\|") for cell in row] for row in [content[0], rule, *content[1:]])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    if kind == "bars":
        scale = min(1, 40 / max(count for _, count in content))
        bars = (f"{label} {count:>6} {'#' * math.ceil(count * scale)}".rstrip() for label, count in content)
        return "\n".join(["```text", *bars, "```"])
    lead, lines = ("-", content) if kind == "list" else ("#" * int(kind[1]), [content])
    return "\n".join(f"{lead} {_as_markdown(line)}" for line in lines)


def _markdown(evaluation: Evaluation) -> str:
    """report.md. Lists shrink until it fits a pull-request comment; the limits always stay."""
    for room in (10, 5, 2, 1):
        say = Voice(evaluation.options.lang, 200 if room > 2 else 60, room)
        blocks = list(filter(None, map(_markdown_block, report_blocks(say, evaluation))))
        body, ending = "\n\n".join(blocks[:-2]), "\n\n".join(blocks[-2:])
        space = _MAX_MARKDOWN - len(ending) - 200
        if len(body) <= space:
            return f"{body}\n\n{ending}\n"
    body = body[: body.rfind("\n\n", 0, space)]
    return f"{body}\n\n{say('The rest does not fit here; report.json has it all.')}\n\n{ending}\n"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _terminal_block(block: str | Block) -> str:
    if isinstance(block, str):
        return as_plain(block)
    table = [list(map(as_plain, row)) for row in block.content]
    widths, lines = [max(map(_width, column)) for column in zip(*table)], []
    for row in table:
        padded = enumerate((cell, " " * (width - _width(cell))) for cell, width in zip(row, widths))
        lines.append("  ".join(cell + pad if n in block.text_columns else pad + cell for n, (cell, pad) in padded))
    return "\n".join(lines)


def _scorecard(evaluation: Evaluation, paths: Iterable[str] = ()) -> str:
    """The summary for stdout, short enough that an agent reads all of it."""
    say, parts = Voice(evaluation.options.lang, 60, 2), evaluation.parts
    paragraphs: list[Iterable[Any]] = [[block] for block in parts["opening"](say, evaluation)]
    paragraphs += [_notes(say, evaluation), [Block("table", parts["coverage"](say, evaluation))]]
    paragraphs += [*parts["scores"](say, evaluation), filter(None, [_latency_table(say, evaluation)])]
    paragraphs += parts["outcome"](say, evaluation)
    paragraphs.append([say("Report: {path:4096}", path=from_argv(path)) for path in paths])
    return "\n\n".join(filter(None, ("\n".join(map(_terminal_block, blocks)) for blocks in paragraphs)))


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
_JSON_SPREAD = {("per_query",), ("categories",), ("evidence",), ("evidence", "tests")}


def _json_text(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """report.json in pieces: indented down to the queries, which take one line each."""
    indent = "  " * len(path)
    if isinstance(value, dict) and value and (len(path) < 3 or path[2:] in _JSON_SPREAD):
        for place, (key, inner) in enumerate(value.items()):
            yield f"{',' if place else '{'}\n{indent}  {_encode(key)}: "
            yield from _json_text(inner, (*path, key))
        yield f"\n{indent}}}" if path else "\n}\n"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield f"[\n{indent}  " + f",\n{indent}  ".join(map(_encode, value)) + f"\n{indent}]"
    else:
        yield _encode(value)


# ---- 8. Command: flags, safe writing, `evaluate` and `main` --------------------------------------


def emit(text: str, stream: TextIO, end: str = "\n") -> None:
    """Print. A reader that has gone away changes neither the work nor the exit code."""
    if stream is None:  # started with this stream closed
        return
    try:
        try:
            stream.write(text + end)
        except UnicodeEncodeError:  # as in a pipe under cp1252, whose reader can do nothing with escapes
            stream.flush()
            stream.buffer.write((text + end).encode("utf-8", "replace"))
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError) and os.name != "nt":  # Windows has EINVAL for a closed pipe
            raise InputError(f"cannot print: {error.strerror}. Fix: send the output elsewhere.") from None


def warn(text: str) -> None:
    emit(f"warning: {plain(text, 2000)}", sys.stderr)


def same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return os.path.normcase(os.path.realpath(path)) == os.path.normcase(os.path.realpath(other))


def check_outputs(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    for place, path in enumerate(outputs):
        if os.path.isdir(path) or not os.path.basename(path):
            raise InputError(f"{path}: the output is a folder. Fix: give a file name.")
        if any(same_file(path, other) for other in inputs):
            raise InputError(f"{path}: the output is also an input. Fix: choose another output path.")
        if any(same_file(path, other) for other in outputs[:place]):
            raise InputError(f"{path}: two outputs have this path. Fix: give each its own.")


def write_files(contents: Mapping[str, Iterable[str]]) -> None:
    """Write all the files beside their places, then move them in: a failure leaves the old ones whole."""
    moves: dict[str, tuple[str, str]] = {}
    path = ""
    try:
        for path, pieces in contents.items():
            mode = os.stat(path).st_mode if os.path.exists(path) else None
            draft = path
            if mode is None or stat.S_ISREG(mode):  # a device or a pipe is written to, never replaced
                target = os.path.realpath(path)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.tmp")
                moves[path] = draft, target
            # backslashreplace writes a lone surrogate as the JSON escape that it came from.
            with open(draft, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.writelines(pieces)
                file.flush()
                if path in moves:
                    os.fsync(file.fileno())
            if mode is not None and path in moves:
                os.chmod(draft, stat.S_IMODE(mode))
        for path in moves:
            os.replace(*moves[path])
    except OSError as error:
        fix = "free some space or choose another path"
        raise InputError(f"{path}: cannot be written: {error.strerror}. Fix: {fix}.") from None
    finally:
        for draft, _ in moves.values():
            with contextlib.suppress(OSError):
                os.remove(draft)


def from_argv(text: str) -> str:
    """Under an ASCII locale, Python hands over UTF-8 arguments as escaped bytes."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def whole_number(low: int, high: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        text = str(value)
        if not (re.fullmatch(r"\s*\d{1,12}\s*", text) and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"{show(text)} is not a whole number from {low} to the limit of {high:,}")
        return int(text)

    return parse


def texts_of(value: Any) -> list[str]:
    """The values of a flag that repeats. From Python it may also be a single one."""
    return [from_argv(str(each)) for each in (value if isinstance(value, (list, tuple, range)) else [value])]


def _cutoffs(value: Any) -> tuple[int, ...]:
    cutoffs = tuple(dict.fromkeys(map(whole_number(1, MAX_K), re.split("[,\uff0c]", ",".join(texts_of(value))))))
    if len(cutoffs) > _MAX_CUTOFFS:
        raise argparse.ArgumentTypeError(f"more cutoffs than the limit of {_MAX_CUTOFFS}")
    return cutoffs


def _named_run(text: str) -> tuple[str, str]:
    """NAME=FILE, or a FILE named after its stem; a path may hold "=" itself."""
    name, equals, path = text.partition("=")
    if not equals or os.path.exists(text) or re.match(r"[A-Za-z]:[\\/]", text):
        name, path = os.path.splitext(re.split(r"[\\/]", text)[-1].removesuffix(".gz"))[0], text
        name = name if "#" not in text or os.path.exists(text) else text.rpartition("#")[2]
    if not name or not path:
        raise InputError(f"--run: {show(text)} is not NAME=FILE or FILE. Fix: give both a name and a file.")
    return from_argv(name), path


def check_names(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two runs are named {show(name)}. Fix: give each its own name, as in NAME=...")


def named_runs(texts: Iterable[str]) -> dict[str, str]:
    """The values of --run, as files by name."""
    pairs = [_named_run(text) for given in texts for text in _features().expanded(given)]
    check_names(name for name, _ in pairs)
    return dict(pairs)


def in_folder(path: str, folder: str) -> str:
    return os.path.join(folder, path)


def named_in_folder(text: str, folder: str) -> str:
    """The same for [NAME=]FILE."""
    name, equals, path = text.partition("=")
    if equals and not os.path.exists(in_folder(text, folder)):
        return f"{name}={in_folder(path, folder)}"
    return in_folder(text, folder)


def pairs_of(value: Any, split: Callable[[str, str], tuple[str, str, str]] = str.partition) -> list[tuple[str, str]]:
    """One A=B or a list of them, or from Python a mapping."""
    if isinstance(value, Mapping):
        return [(str(key), str(inner)) for key, inner in value.items()]
    texts = value if isinstance(value, (list, tuple)) else [value]
    return [split(str(text), "=")[::2] for text in texts]


def _encodings(value: Any) -> list[tuple[str, str]]:
    pairs = pairs_of(value, str.rpartition)
    for _, name in pairs:
        try:
            "a".encode(name)  # also refuses codecs that are not for text
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a known encoding; try gbk, utf-16 or cp1252") from None
    return [(path, codecs.lookup(name).name) for path, name in pairs]


def _encoded_in_folder(text: str, folder: str) -> str:
    return in_folder(text, folder) if "=" in text else text


def _encoding_by_file(given: Sequence[tuple[str, str]], files: Sequence[str]) -> dict[str, str]:
    """A bare --encoding spares JSON files that stand beside others: JSON is UTF-8, and GBK would garble it."""
    others = [path for path in files if not re.search(r"\.jsonl?(\.gz)?$", path, re.IGNORECASE)]
    encodings = {}
    for named, encoding in sorted(given, key=lambda pair: bool(pair[0])):
        paths = [path for path in files if same_file(path, named)] if named else others or files
        if named and not paths:
            raise InputError(f"--encoding names {named}, which is not an input. Fix: give the path of an input file.")
        encodings.update(dict.fromkeys(paths, encoding))
    return encodings


INPUT_FLAGS = [
    Flag("qrels", "inputs", "FILE", "relevance labels", os.fspath, rebase=in_folder),
    Flag("run", "inputs", "NAME=FILE", "ranked results; the first is the baseline", named_runs, True, named_in_folder),
]
FLAGS = [
    Flag("k", "everyday", "K[,K...]", "cutoffs (default %(default)s); the first one decides", _cutoffs, default=10),
    Flag("output_md", "everyday", "FILE", "write the readable report", os.fspath, rebase=in_folder),
    Flag("output_json", "everyday", "FILE", "write the complete report, for programs", os.fspath, rebase=in_folder),
    Flag("note", "everyday", "TEXT", "what differs between the runs", texts_of, repeats=True),
    Flag("gain", "grades", "exponential|linear", "for nDCG; trec_eval's is linear", str),
    Flag("min_grade", "grades", "N", "lowest relevant grade (default 1)", whole_number(1, max(_GRADES))),
    Flag("ignore_unknown_queries", "reading", "", "skip and count run queries that the labels lack"),
    Flag("dedupe", "reading", "", "keep a repeated document's first place, and count the repeats"),
    Flag("encoding", "reading", "[FILE=]NAME", "if not UTF-8, such as gbk", _encodings, True, _encoded_in_folder),
    Flag("lang", "", "en", "", str.lower),  # these two change nothing here, but programs pass them
    Flag("order", "", "score|file", "", str.lower),
]
_GROUPS = ("inputs", "everyday", "deciding", "tuning", "nightly", "text", "grades", "reading")


def all_flags() -> Sequence[Flag]:
    """The flags that `settings` takes."""
    return _features().flags


class _Once(argparse.Action):
    """A flag that names one file. argparse would let a second file silently take the place of the first."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        earlier = getattr(args, self.dest)
        if earlier is not self.default and earlier != value:
            parser.error(f"{flag} takes one file, but has {show(earlier)} and {show(value)}. Fix: join them into one.")
        setattr(args, self.dest, value)


def add_flags(parser: argparse.ArgumentParser, flags: Sequence[Flag]) -> None:
    """Teach the parser these flags. It collects their texts; `checked` and `settings` check them."""
    titles = dict.fromkeys([*_GROUPS[:2], *(flag.group for flag in flags if flag.group not in _GROUPS), *_GROUPS])
    groups = {title: parser.add_argument_group(title) for title in titles}
    for flag in flags:
        how: Json = {"metavar": flag.form, "default": flag.default, "help": flag.help}
        if not flag.form:
            how = {"action": "store_true", "help": flag.help}
        elif flag.repeats:
            how.update(action="append", help=flag.help + "; repeats")
        elif re.fullmatch(r"\[[^\]]*\]", flag.form):
            how.update(metavar=flag.form[1:-1], nargs="?", const=True)
        elif flag.rebase and not flag.name.startswith("output"):
            how.update(action=_Once)
        if not flag.group:
            how.update(help=argparse.SUPPRESS)
        groups[flag.group].add_argument(option(flag.name), **how)
    parser.set_defaults(flags=[*(parser.get_default("flags") or ()), *flags])


def option(name: str) -> str:
    """A keyword as the command line spells it."""
    return "--" + name.replace("_", "-")


def flags_of(args: argparse.Namespace) -> Json:
    """Those of a command's arguments that `settings` takes. Its own flags may share a name with them, but no help."""
    shared = {(flag.name, flag.help) for flag in all_flags()}
    return {flag.name: getattr(args, flag.name) for flag in args.flags if (flag.name, flag.help) in shared}


def checked(flags: Iterable[Flag], values: Mapping[str, Any]) -> Json:
    """The value of each of these flags that is given, from text or from Python."""
    given: Json = {}
    for flag in flags:
        value = values.get(flag.name)
        if value is None or value is False:
            continue
        try:
            given[flag.name] = flag.check(value)
            is_choice = re.fullmatch(r"\[?[a-z|]+\]?", flag.form)
            if is_choice and given[flag.name] not in flag.form.strip("[]").split("|"):
                raise ValueError(f"{show(given[flag.name])} is not one of {flag.form}")
        except InputError:
            raise
        except (argparse.ArgumentTypeError, TypeError, ValueError) as error:
            fix = "see --help" if flag.group else _features().lack or "see --help"
            raise InputError(f"{option(flag.name)}: {error}. Fix: {fix}.") from None
    return given


def settings(flags: Json, inputs: Iterable[Any], outputs: Sequence[str] = (), runs: Collection[str] = ()) -> Options:
    """Check flags, as text or as Python values, and that neither the reports nor other outputs can replace data."""
    features = _features()
    known = [flag.name for flag in features.flags]
    for name in flags.keys() - known:
        lack = f", and for more {features.lack}" if features.lack else ""
        raise TypeError(f"unknown keyword {name!r}; the keywords are {', '.join(known)}{lack}")
    given = checked(features.flags, flags)
    names = frozenset(given)
    files = [os.fspath(each) for each in inputs if isinstance(each, (str, os.PathLike))]
    given, files = features.settled(given, files, runs)
    given["encoding"] = _encoding_by_file(given.get("encoding", ()), files)
    options = Options(
        **{name: value for name, value in given.items() if name in Options._fields},
        scale=Scale(**{name: value for name, value in given.items() if name in Scale._fields}),
        outputs={name: path for name, path in given.items() if name.startswith("output_")},
        given=names,
    )
    check_outputs([*options.outputs.values(), *outputs], files)
    features.spare(options)
    return options


class Report:
    """What `evaluate` returns. str() gives the scorecard, and a notebook shows the Markdown."""

    def __init__(self, _evaluation: Evaluation) -> None:
        self._evaluation = _evaluation

    def to_dict(self) -> Json:
        """What report.json holds, as a new object."""
        return dict(json.loads(_encode(self._evaluation.as_json())))

    def to_markdown(self) -> str:
        return _markdown(self._evaluation)

    def to_html(self) -> str:
        return "".join(_features().written("output_html", self._evaluation))

    def __str__(self) -> str:
        return _scorecard(self._evaluation)

    __repr__, _repr_markdown_ = __str__, to_markdown


def save(evaluation: Evaluation) -> Report:
    """Write the reports that the flags ask for."""
    write_files({path: _features().written(flag, evaluation) for flag, path in evaluation.options.outputs.items()})
    return Report(evaluation)


def announce(report: Report) -> None:
    """Print the warnings to stderr and the scorecard to stdout."""
    evaluation = report._evaluation
    say = Voice(evaluation.options.lang)
    for warning in evaluation.parts["warnings"](evaluation):
        warn(as_plain(say.show(warning)))
    emit(_scorecard(evaluation, evaluation.options.outputs.values()), sys.stdout)


def evaluate(qrels: Any, runs: Mapping[str, Any], **flags: Any) -> Report:
    """Score the named runs against the labels, and compare each with the first. Each flag is a keyword.

    Labels and runs may each be a path, {query: {doc: number}}, {query: [doc]}, a list of records or rows,
    or a DataFrame. An unknown keyword is a TypeError, and bad data an InputError. Nothing is printed.
    """
    if not (isinstance(runs, Mapping) and runs and all(isinstance(name, str) and name for name in runs)):
        raise InputError('the runs have no names. Fix: pass them as {"old": old, "new": new}, the baseline first.')
    reader = _features().reader(settings(flags, [qrels, *runs.values()], runs=runs))
    if qrels is None and (_features().lack or len(runs) < 2):
        raise InputError("there are no labels. Fix: pass --qrels, or a second run to see what changed.")
    return save(Evaluation(reader, *reader.runs(reader.labels(qrels), runs, adopt=qrels is None)))


def new_parser(description: str, example: str, exits: str = "0 done, 2 bad input or usage") -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description,
        epilog=f"example:\n  {example}\n\nexit codes: {exits}",
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=100),
        allow_abbrev=False,  # an abbreviation would break when a later flag shares its start
    )


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None, job: Callable[[Any], int]) -> int:
    """Run a script's job, and turn every way that it can end into an exit code."""
    try:
        try:
            with contextlib.redirect_stdout(io.StringIO()) as help_text:  # so that it, too, goes through emit
                args, unknown = parser.parse_known_args(argv)
            if unknown:
                fix = _features().lack or "see --help"
                parser.error(f"unrecognized arguments: {' '.join(unknown)}. Fix: {fix}.")
        except SystemExit as stop:
            emit(help_text.getvalue(), sys.stdout, end="")
            return 2 if stop.code else 0
        return job(args)
    except InputError as error:
        problems = str(error).split("\n")
    except MemoryError:
        problems = ["out of memory. Fix: use fewer queries or a smaller k, and give runs as JSONL or sorted by query."]
    except KeyboardInterrupt:
        return 130
    with contextlib.suppress(InputError):
        emit("\n".join(f"error: {plain(problem, 2000)}" for problem in problems), sys.stderr)
    return 2


def _evaluate_files(args: argparse.Namespace) -> int:
    if not args.run:
        raise InputError("no run to score. Fix: pass --run NAME=FILE; see --help.")
    args.report = evaluate(args.qrels, named_runs(args.run), **flags_of(args))
    args.itself = args  # freeing it all takes a twentieth of the time; a cycle leaves that to the collector
    announce(args.report)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = new_parser(
        "Score ranked search results against relevance labels, and compare each run with the first.\n"
        + _features().description,
        "evaluate.py --qrels qrels.jsonl --run old=old.jsonl --run new=new.jsonl --k 10 --output-md report.md",
    )
    parser.usage = "%(prog)s --qrels FILE --run NAME=FILE [--run NAME=FILE ...] [flags]"
    add_flags(parser, [*INPUT_FLAGS, *all_flags()])
    return run_command(parser, argv, _evaluate_files)


# ---- 9. Features: what this file does alone, and the one place where it reaches evallib ----------


class Features:
    """The steps that evallib.features.Skill does more of."""

    lack = _NEEDS_SKILL  # the fix for asking for more
    description = f"Reads native JSONL. For other formats and more flags, {_NEEDS_SKILL}."
    flags: Sequence[Flag] = FLAGS

    def expanded(self, run: str) -> list[str]:
        """The values that one --run stands for."""
        return [run]

    def settled(self, given: Json, files: list[str], runs: Collection[str]) -> tuple[Json, list[str]]:
        """The checked flags and the input files, with what follows from them."""
        return given, files

    def spare(self, options: Options) -> None:
        """Refuse an output that would replace a file of the user's."""

    def reader(self, options: Options) -> Reader:
        return Reader(options)

    def metrics(self, options: Options, labels: Labels) -> Sequence[Metric]:
        return [metric for metric in METRICS if metric.usual]

    def extend(self, evaluation: Evaluation) -> None:
        """Analyse."""

    def catalogue(self, lang: str) -> Mapping[str, str]:
        """Each English template in another language."""
        return {}

    def written(self, flag: str, evaluation: Evaluation) -> Iterable[str]:
        """The text of the file that an --output flag asks for."""
        if flag == "output_md":
            return [_markdown(evaluation)]
        if flag == "output_json":
            return _json_text(evaluation.as_json())
        raise InputError(f"evaluate.py alone has no {option(flag)}. Fix: {self.lack}.")


def _register() -> str:
    """Make this module the `core` of the package evallib, if that is there, and return the package's name.

    evallib cannot import this file by its name: it may be running as a script, or Hugging Face's package may have that
    name. And where the name evallib is taken, by the user's own module or by another copy of this one, the package
    gets another, which its relative imports allow.
    """
    start = os.path.join(HERE, "evallib", "__init__.py")
    if not os.path.exists(start):
        return ""
    name = "evallib"
    while True:
        found = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else importlib.util.find_spec(name)
        is_ours = bool(found and found.origin and same_file(found.origin, start))
        is_free = not found and name not in sys.modules
        if is_free or (is_ours and not hasattr(sys.modules.get(f"{name}.core"), "Features")):
            break
        name += "_"
    core = sys.modules[f"{name}.core"] = ModuleType(f"{name}.core")  # this module may be in no sys.modules
    vars(core).update((key, value) for key, value in globals().items() if not key.startswith("_"))
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, start)
        assert spec and spec.loader  # every .py file has a loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return name


@cache
def _features() -> Features:
    if not _PACKAGE:
        return Features()
    skill: Features = importlib.import_module(f"{_PACKAGE}.features").Skill()
    return skill


_PACKAGE = _register()

if __name__ == "__main__":
    gc.disable()  # next to nothing becomes garbage in a cycle, and searching for it would take a third of the time
    _exit_code = main()
    gc.freeze()  # nor need the interpreter search at exit
    sys.exit(_exit_code)
