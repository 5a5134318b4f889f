#!/usr/bin/env python3
"""Relevance labels and ranked runs in, reports out.

The file follows the data:

1. Data      limits, options and the few types that everything else passes around
2. Read      _Source: a file as bounded text and JSON, with problems reported at a line
3. Check     _Reader: records become labels and runs, or a list of problems
4. Score     the six metrics, their means, coverage and latency
5. Compare   deltas, regressions, warnings and evidence; _assess builds the report
6. Render    report.json, report.md and the scorecard
7. Command   flags, safe writing and exit codes

Copied alone, it handles native JSONL. It imports `formats` for any other file and `evidence` for
--significance. `main` and `InputError` are public. Names with a leading underscore are internal
to the bundle: the sibling scripts share some, and any of them may change.
"""

from __future__ import annotations

import argparse
import codecs
import contextlib
import gc
import hashlib
import io
import json
import math
import os
import re
import stat
import sys
import time
import unicodedata
import zlib
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, compress, filterfalse, islice, repeat
from operator import attrgetter, itemgetter

TYPE_CHECKING = False  # importing typing, and making named tuples with it, would add a tenth to a small job
if TYPE_CHECKING:
    from typing import IO, Any, NoReturn, TextIO

    _Json = dict[str, Any]
    # For a record put together from rows: its documents in the file's order, and the line of each.
    _Rows = tuple[Sequence[str], Sequence[int]] | None
    _Record = tuple[int, Any, _Rows]

__all__ = ["InputError", "main"]

_HERE = os.path.dirname(os.path.realpath(__file__))
if _HERE not in sys.path:  # python -I leaves the script's folder out, and the siblings with it
    sys.path.insert(0, _HERE)

# ---- 1. Data -----------------------------------------------------------------------------------

_SCHEMA_VERSION = 1
_METRICS = {"precision": "Precision", "recall": "Recall", "mrr": "MRR", "ndcg": "nDCG", "hit": "Hit", "map": "MAP"}
_GAINS = {"exponential": (0, 1, 3, 7, 15), "linear": (0, 1, 2, 3, 4)}  # indexed by grade
_GRADES = frozenset(range(5))
_TIE = 1e-12
_NO_CATEGORY = "(none)"
_FLOAT_IDS = "write ids as text; pandas turns 12 into 12.0 in a column with a gap, unless it has dtype=str"
_NO_ERROR = ("", "nan", "na", "n/a", "<na>", "none", "null", "false", "0", "0.0")
_FIELDS = (
    "query_id", "query", "category", "group", "relevance", "doc_ids", "latency_ms", "filter", "error",
    "doc_id", "grade", "rank", "score", "distance", "title", "text",
)  # fmt: skip

_MAX_LINE = 16 * 2**20  # characters
_MAX_WHOLE = 512 * 2**20  # bytes, after decompression, of a file that is held in memory
_MAX_NESTING = 100
_MAX_RESULTS = 1_000_000  # for one query
_MAX_K = 10_000
_MAX_CUTOFFS = 20
_MAX_PROBLEMS = 20
_MAX_MARKDOWN = 65_536  # characters in a pull-request comment
_BLOCK = 32 * 2**10  # bytes; small enough for a block's tokens to stay in the processor's cache


class InputError(ValueError):
    """Input or usage that cannot be evaluated. The message has one line for each problem."""


class _Options:
    k: tuple[int, ...] = (10,)
    gain: str = "exponential"
    min_grade: int = 1
    significance: str | None = None
    note: Sequence[str] = ()
    lang: str = "en"
    ignore_unknown_queries: bool = False
    dedupe: bool = False
    order: str = "score"
    fields: Mapping[str, str] = {}
    encodings: Mapping[str, str] = {}  # by path

    def __init__(self, **given: object) -> None:
        """Take the values that have an option's name, and leave the rest."""
        vars(self).update(pair for pair in given.items() if hasattr(_Options, pair[0]))


class _Message:
    """A sentence that is not yet in any language. With a code it is a warning."""

    def __init__(self, code: str, template: str, values: _Json) -> None:
        self.code, self.template, self.values = code, template, values


class _Origin:
    """How a file was read: its format, and what was skipped, changed or suspect."""

    def __init__(self, file: str, format: str, messages: list[_Message]) -> None:
        self.file, self.format, self.messages = file, format, messages


@lru_cache(maxsize=2**10)  # sparse labels repeat a few patterns, which can then share one tuple
def _ideal(*grades: int) -> tuple[int, ...]:
    return tuple(sorted(filter(None, grades), reverse=True))


class _Query:
    """One labelled query. `ideal` holds its positive grades, best first."""

    __slots__ = ("category", "grades", "group", "ideal", "query")

    def __init__(self, grades: dict[str, int]) -> None:
        self.grades = grades
        self.ideal = _ideal(*grades.values())
        self.query = self.category = self.group = ""

    def is_scored(self, min_grade: int) -> bool:
        return bool(self.ideal) and self.ideal[0] >= min_grade


class _Answer:
    """What is kept of a ranked list, however deep it was."""

    __slots__ = ("error", "filter", "hits", "latency", "length", "repeats", "top", "unjudged")

    def __init__(self, top: list[str], hits: list[tuple[int, int, str]], length: int, unjudged: int) -> None:
        self.top = top  # down to the first cutoff
        self.hits = hits  # rank, grade and id of each result with a positive grade
        self.length = length
        self.unjudged = unjudged  # in `top`
        self.repeats = 0
        self.latency: float | None = None
        self.error = ""
        self.filter: str | None = None


_NO_ANSWER = _Answer([], [], 0, 0)


class _Labels:
    def __init__(self, queries: dict[str, _Query], origin: _Origin) -> None:
        self.queries, self.origin = queries, origin


class _Run:
    def __init__(self, name: str, answers: dict[str, _Answer], ignored: int, origin: _Origin) -> None:
        self.name, self.answers, self.ignored, self.origin = name, answers, ignored, origin

    def answer(self, query_id: str) -> _Answer:
        """The one place where a query that the run lacks becomes an empty list."""
        return self.answers.get(query_id, _NO_ANSWER)


class _Evaluation:
    """The content of report.json, with what the readable reports need beside it."""

    def __init__(self, report: _Json, labels: _Labels, runs: list[_Run], warnings: list[_Message], options: _Options):
        self.report, self.labels, self.runs, self.warnings, self.options = report, labels, runs, warnings, options


def _show(value: object) -> str:
    """Spell a value for a message: short, quoted, and with invisible characters made visible."""
    if isinstance(value, (dict, list)):
        return "an object" if isinstance(value, dict) else "a list"
    text = _shorten(json.dumps(value, ensure_ascii=False), 80)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _shorten(text: str, limit: int) -> str:
    """Cut the middle, since paths and URLs differ at either end."""
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}...{text[-half:]}"


def _natural(name: str) -> tuple[str, int, str]:
    """Sort key that puts q2 before q10. Reports use it so that the order of a file changes nothing."""
    return name.rstrip("0123456789"), len(name), name


def _in_natural_order(names: Collection[str]) -> list[str]:
    numbered = not "".join(names).strip("0123456789")  # then the key is not worth building
    return sorted(sorted(names), key=len) if numbered else sorted(names, key=_natural)


# ---- 2. Read -----------------------------------------------------------------------------------


class _GiveUp(Exception):
    """The rest of this file cannot be read; its problem is on the list."""


class _StartOver(Exception):
    """A query came back later in a file of rows, which must now be read whole."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> _Json:
    value = dict(pairs)
    if len(value) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise KeyError(key)
    return value


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)
_JSON_ERRORS: tuple[type[Exception], ...] = (ValueError, KeyError, RecursionError)


def _scan_json(text: str, start: int = 0) -> tuple[Any, int]:
    """Return the JSON value at `start` and where it ends, or raise one of _JSON_ERRORS."""
    value, end = _DECODER.raw_decode(text, start)
    if end - start > 2 * _MAX_NESTING and text.count("[", start, end) + text.count("{", start, end) > _MAX_NESTING:
        level = [value]
        for _ in range(_MAX_NESTING + 1):
            level = [item for item in level if isinstance(item, (dict, list))]
            if not level:
                return value, end
            level = [inner for item in level for inner in (item.values() if isinstance(item, dict) else item)]
        raise RecursionError
    return value, end


def _parse_json(text: str) -> Any:
    value, end = _scan_json(text, len(text) - len(text.lstrip()))
    if end < len(text) and not text[end:].isspace():
        raise json.JSONDecodeError("more text after the value", text, end)
    return value


def _json_trouble(error: Exception) -> tuple[str, str]:
    """The cause and the fix for one of _JSON_ERRORS."""
    if isinstance(error, KeyError):
        return f"the key {_show(error.args[0])} is repeated in one JSON object", "keep one of them"
    if isinstance(error, RecursionError):
        return f"JSON is nested deeper than the limit of {_MAX_NESTING} levels", "flatten or remove that value"
    if isinstance(error, json.JSONDecodeError):
        return (
            f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})",
            "use double quotes, no trailing commas, no comments, and in JSONL one whole object on each line",
        )
    return "a JSON number has too many digits", "put it in quotes"


def _is_error(value: object) -> bool:
    """Whether an `error` says that a query failed. pandas and spreadsheets have many ways to say that it did not."""
    return bool(value) and str(value).strip().casefold() not in _NO_ERROR


class _Source:
    """One open input file. `formats` reads through it too, so limits and errors exist once.

    Every iterator starts from the top of the file, and only one is in use at a time.
    """

    max_line = _MAX_LINE
    max_results = _MAX_RESULTS
    json_errors = _JSON_ERRORS
    scan = staticmethod(_scan_json)
    show = staticmethod(_show)
    is_error = staticmethod(_is_error)

    def __init__(self, reader: _Reader, path: str, kind: str) -> None:
        self.reader, self.path, self.kind = reader, path, kind
        self.fields, self.order = reader.options.fields, reader.options.order
        self.top, self.depth = reader.options.k[0], max(reader.options.k)
        self.encoding = reader.options.encodings.get(path, "utf-8")
        self.queries: Mapping[str, _Query] = {}  # the labels, while a run is read
        self.wanted: Container[str] | None = None  # the queries worth putting in order; None for all
        # Accepts many queries with their grades or lists at once, or none if any needs a closer look.
        self.take: Callable[[list[str], list[Any]], bool] = lambda *_: False
        self.format = "native JSONL"
        self.whole = self.mixed = self.marked = False
        self.head: list[tuple[int, str]] = []
        self.problems: list[tuple[int, str]] = []
        self.messages: dict[str, _Message] = {}
        self._size, self._decoded = 1, 0
        self._file: IO[bytes] = io.BytesIO()
        self._stream: IO[bytes] | io.BufferedIOBase = self._file

    def open(self, stack: contextlib.ExitStack, data: bytes | None) -> None:
        self._file = stack.enter_context(open(self.path, "rb") if data is None else io.BytesIO(data))  # noqa: SIM115
        if not self._file.seekable():  # a pipe: spool it, since a file may be read twice
            import tempfile

            pipe, self._file = self._file, stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            while self._file.tell() <= _MAX_WHOLE and (chunk := pipe.read(_BLOCK)):
                self._file.write(chunk)
            self._stream = self._file
            self.check_size()
        self._size, self._stream = self._file.seek(0, os.SEEK_END) or 1, self._file
        self._file.seek(0)
        start = self._file.read(3)
        self.marked = start == codecs.BOM_UTF8
        if start[:2] == b"\x1f\x8b":
            import gzip

            self._file.seek(0)
            self._stream = stack.enter_context(gzip.GzipFile(fileobj=self._file, mode="rb"))
        for number, line in islice(self.lines(cut=True), 30):
            self.head.append((number, line[:_BLOCK] if self.head else line))
        if not self.head:
            self.refuse(0, "the file is empty", "check the step that wrote it")
        if "\0" in self.head[0][1]:
            self._refuse_encoding(self.head[0][0])

    def check_size(self) -> None:
        self._stream.seek(_MAX_WHOLE)
        if self._stream.read(1):
            self.refuse(
                0,
                f"this file must be read whole, and is larger than the limit of {_MAX_WHOLE >> 20} MiB",
                "use fewer queries; a run on disk, as JSONL or as rows sorted by query, can have any size",
            )

    def labelled(self, query: str) -> Iterable[str]:
        return self.queries[query].grades if query in self.queries else ()

    def hold(self) -> None:
        """Declare that this file will be kept in memory, and refuse it now if it is too large."""
        if not self.whole:
            self.check_size()
            self.whole = True

    def start_over(self) -> NoReturn:
        self.problems.clear()
        self.messages.clear()
        self.hold()
        raise _StartOver

    def _chunks(self) -> Iterator[str]:
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
        self._stream.seek(0)
        self._decoded, data = 0, b"start"
        with _Progress() as progress:
            while data:
                data = self._stream.read(_BLOCK)
                try:
                    text = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    self._refuse_encoding(self._line_reached() + data.count(b"\n", 0, getattr(error, "start", 0)))
                yield text
                self._decoded += 1
                if progress.due():
                    progress.show(f"reading {os.path.basename(self.path)}: {self._file.tell() / self._size:.0%}")

    def _line_reached(self) -> int:
        """The line that the current chunk starts in. Counting only after a fault spares every sound file a pass."""
        return 1 + sum(text.count("\n") for text in islice(self._chunks(), self._decoded))

    def _refuse_encoding(self, line: int) -> NoReturn:
        self.refuse(
            line,
            f"the file is not {self.encoding.upper()} text",
            "save it as UTF-8 (a workbook as CSV UTF-8), or name its encoding, such as gbk or utf-16, "
            "with --encoding NAME, or for this file alone with --encoding FILE=NAME",
        )

    def blocks(self, cut: bool = False) -> Iterator[str]:
        """Runs of whole lines, each with its line break. With `cut`, overlong JSON ends them, cut short."""
        pieces: list[str] = []
        pending = 0
        for text in self._chunks():
            if pending + len(text) > _MAX_LINE and pending + (text + "\n").find("\n") > _MAX_LINE:
                if cut and (self.head[0][1] if self.head else "".join(pieces)).lstrip()[:1] in ("{", "["):
                    break  # it may be one JSON document, which is read whole and has no lines
                cause = f"the line is over the limit of {_MAX_LINE:,} characters"
                self.refuse(self._line_reached(), cause, "write one record on each line")
            end = text.rfind("\n") + 1
            if end:
                yield "".join([*pieces, text[:end]])
                pieces, pending = [], 0
            pieces.append(text[end:])
            pending += len(text) - end
        if pending:
            yield "".join([*pieces, "\n"])

    def lines(self, cut: bool = False) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, numbered."""
        first = 1
        for block in self.blocks(cut):
            lines = block.split("\n")
            if not block.isspace():
                for number, line in enumerate(lines, first):
                    if line and not line.isspace():
                        yield number, line
            first += len(lines) - 1

    def text(self) -> str:
        self.hold()
        return "".join(self._chunks())

    def json_lines(self) -> Iterator[tuple[int, Any]]:
        for number, line in self.lines():
            try:
                yield number, _parse_json(line)
            except _JSON_ERRORS as error:
                self.problem(number, *_json_trouble(error))

    def refuse_json(self, line: int, error: Exception) -> NoReturn:
        self.refuse(line, *_json_trouble(error))

    def identifier(self, line: int, what: str, value: object) -> str:
        """An id as text, or "" after reporting that the value is none."""
        if type(value) is int or (type(value) is str and value):
            return str(value)
        state = "missing or empty" if value is None or value == "" else _show(value)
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

    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> None:
        """Count something for the report. The template gets `n` and the first `example`."""
        if template not in self.messages:
            self.messages[template] = _Message(code, template, {"n": 0, "example": example})
        self.messages[template].values["n"] += n

    def use_field(self, native: str, theirs: str) -> None:
        self.reader.fields_used.add(native)
        template = "keys read as native ones: {example}"
        pairs = self.messages.setdefault(template, _Message("", template, {"example": []})).values["example"]
        if f"{native}={theirs}" not in pairs:
            pairs.append(f"{native}={theirs}")

    def origin(self) -> _Origin:
        return _Origin(_from_argv(os.path.basename(self.path)), self.format, list(self.messages.values()))


_DETAILS = {
    "labels": ("query", "category", "group"),
    "queries": ("category", "group"),
    "run": ("query", "category", "latency_ms", "filter", "error"),
}
_NATIVE_KEYS: dict[str, tuple[str, type]] = {"labels": ("relevance", dict), "run": ("doc_ids", list)}


def _native_records(source: _Source, key: str, shape: type) -> Iterator[_Record]:
    """A file is native only if all its records are, so that the order of its lines changes nothing."""
    fields = [(n, theirs) for n, theirs in source.fields.items() if n in ("query_id", key, *_DETAILS[source.kind])]
    for line, record in source.json_lines():
        if type(record) is dict:
            found = {native: theirs for native, theirs in fields if theirs in record}
            record.update({native: record[theirs] for native, theirs in found.items()})
            for pair in found.items():
                source.use_field(*pair)
            if type(record.get(key)) in (dict, list) and type(record[key]) is not shape:
                source.mixed = True
                source.start_over()
        yield line, record, None


def _records(source: _Source) -> Iterator[_Record]:
    """The file's native records, not yet checked."""
    line, text = source.head[0]
    key, shape = _NATIVE_KEYS.get(source.kind, ("query", str))
    cause = f"the first line is not a native record with query_id and {key}"
    try:
        first = _parse_json(text) if '"query_id"' in text else None
    except _JSON_ERRORS as error:
        first, cause = None, _json_trouble(error)[0]
    native = isinstance(first, dict) and "query_id" in first and isinstance(first.get(key), shape)
    native = native and not source.mixed
    if native and source.kind != "docs":
        return _native_records(source, key, shape)
    try:
        import formats
    except ImportError:
        source.refuse(line, cause, "use native JSONL, or put formats.py beside evaluate.py to read other files")
    return formats._records(source)


# ---- 3. Check ----------------------------------------------------------------------------------


def _keyed(source: _Source) -> Iterator[tuple[int, str, _Json, _Rows]]:
    """The records that are objects with a query id not seen before."""
    seen: dict[str, int] = {}
    for line, record, rows in _records(source):
        if type(record) is not dict:
            source.problem(line, f"the record is {_show(record)}, not an object", "write one JSON object a query")
            continue
        query_id = record.get("query_id")
        if not (type(query_id) is str and query_id):
            query_id = source.identifier(line, "query_id", query_id)
        if query_id in seen:
            cause = f"query {_show(query_id)} is repeated (first on line {seen[query_id]})"
            source.problem(line, cause, "keep one record for each query")
        elif query_id:
            seen[query_id] = line
            yield line, query_id, record, rows
    if not seen and not source.problems:
        source.refuse(source.head[0][0], "the file holds no queries", "check the step that wrote it")


def _report_repeats(source: _Source, query_id: str, rows: tuple[Sequence[str], Sequence[int]], fix: str) -> None:
    first: dict[str, int] = {}
    for doc, line in zip(*rows):
        if doc in first:
            earlier = f" (first on line {first[doc]})" if first[doc] != line else ""
            source.problem(line, f"document {_show(doc)} is repeated for query {_show(query_id)}{earlier}", fix)
            return
        first[doc] = line


def _check_grades(source: _Source, line: int, query_id: str, grades: object, rows: _Rows) -> dict[str, int]:
    if type(grades) is not dict:
        cause = "relevance is missing" if grades is None else f"relevance is {_show(grades)}, not an object"
        source.problem(line, cause, 'write it as {"document id": grade}, or {} for a query with no labels')
        return {}
    if rows and len(rows[0]) > len(grades):
        _report_repeats(source, query_id, rows, "keep one grade for each query and document")
    values = grades.values()
    if {*map(type, values)} <= {int} and _GRADES.issuperset(values) and "" not in grades:
        return grades
    lines = dict(zip(*rows)) if rows else {}
    checked = {}
    for doc, grade in grades.items():
        if type(grade) in (int, float) and grade in _GRADES:
            checked[source.identifier(line, "a document id", doc)] = int(grade)
        else:
            source.problem(
                lines.get(doc, line),
                f"the grade of document {_show(doc)} is {_show(grade)}",
                "use a whole number from 0 to 4, without quotes; map any other scale onto that one",
            )
    return checked


def _describe(source: _Source, line: int, record: _Json, query: _Query) -> None:
    """Give the query the text, category and group that it lacks."""
    for key in ("query", "category", "group"):
        value = record.get(key)
        if type(value) in (str, int):
            if not getattr(query, key):
                setattr(query, key, str(value).strip())
        elif value is not None:
            source.problem(line, f"{key} is {_show(value)}", "give it as text, or leave it out")


def _check_docs(
    source: _Source, line: int, query_id: str, docs: object, rows: _Rows
) -> tuple[list[str], set[str], int]:
    """The ranked ids, the same as a set, and how many repeats --dedupe removed."""
    if type(docs) is not list:
        cause = "doc_ids is missing" if docs is None else f"doc_ids is {_show(docs)}, not a list"
        source.problem(line, cause, "list the document ids, best first, or write [] for no results")
        return [], set(), 0
    if len(docs) > _MAX_RESULTS:
        source.refuse(line, f"the list is over the limit of {_MAX_RESULTS:,} results", "cut it nearer to k")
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
    if repeats and source.reader.options.dedupe:
        docs = list(dict.fromkeys(docs))
    elif repeats:
        fix = "list each document once, or pass --dedupe to keep its first place (as for chunks of one document)"
        _report_repeats(source, query_id, rows or (docs, [line] * len(docs)), fix)
    return docs, unique, repeats


def _is_number(value: object) -> bool:
    """Whether a JSON value is a finite number. A boolean is not."""
    return (type(value) is float or type(value) is int) and abs(value) <= sys.float_info.max


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _answer(k: int, docs: list[str], unique: set[str], query: _Query) -> _Answer:
    """What to keep of a list without repeats."""
    grades = query.grades
    found = unique.intersection(grades)
    hits: list[tuple[int, int, str]] = []
    if len(found) < 8:  # a few searches in C beat one pass in Python
        for doc in found:
            if grades[doc]:
                insort(hits, (docs.index(doc) + 1, grades[doc], doc))
    else:
        hits = [(rank, grades[doc], doc) for rank, doc in enumerate(docs, 1) if doc in found and grades[doc]]
    top = docs if len(docs) <= k else docs[:k]
    unjudged = len(top) - len(found if top is docs else found.intersection(top))
    return _Answer(top, hits, len(docs), unjudged)


def _outlined_answer(k: int, ranks: dict[str, int], length: int, query: _Query) -> _Answer:
    """The same from a deep list's outline: the ranks, in order, of its top and its labelled documents."""
    top, grades = list(islice(ranks, k)), query.grades
    hits = [(rank, grades[doc], doc) for doc, rank in ranks.items() if grades.get(doc)]
    return _Answer(top, hits, length, len(top) - len(grades.keys() & top))


def _check_answer(source: _Source, line: int, query_id: str, record: _Json, rows: _Rows, query: _Query) -> _Answer:
    docs = record.get("doc_ids")
    if isinstance(docs, tuple):  # a formats._Outline, which only a sound list gets
        return _outlined_answer(source.top, docs[0], docs[1], query)
    docs, unique, repeats = _check_docs(source, line, query_id, docs, rows)
    answer = _answer(source.top, docs, unique, query)
    if len(record) == 2 and not repeats:
        return answer
    latency, error, rule = record.get("latency_ms"), record.get("error"), record.get("filter")
    if latency is not None and not (_is_number(latency) and latency >= 0):
        source.problem(
            line, f"latency_ms is {_show(latency)}", "use a finite number from 0 up, or null if not measured"
        )
    if rows:
        _describe(source, line, record, query)
    if _is_error(error):
        answer = _Answer([], [], 0, 0)
        answer.error = _as_text(error)
    else:
        removed = record.get("repeats_removed")
        answer.repeats = repeats + (removed if type(removed) is int and 0 < removed <= _MAX_RESULTS else 0)
        answer.filter = None if rule is None else _as_text(rule)
    answer.latency = latency
    return answer


class _Reader:
    """Reads all the files of one command, so that their problems are listed together by `finish`."""

    def __init__(self, options: _Options) -> None:
        self.options = options
        self.problems: list[str] = []
        self.fields_used: set[str] = set()
        self._labels_sound = True

    @contextlib.contextmanager
    def _reading(self, source: _Source) -> Iterator[contextlib.ExitStack]:
        """Close the file afterwards, and turn whatever stopped its reading into a problem."""
        with contextlib.suppress(_GiveUp), contextlib.ExitStack() as stack:
            try:
                yield stack
            except (OSError, EOFError, zlib.error) as error:
                cause = getattr(error, "strerror", None) or f"the gzip data is damaged ({error})"
                source.problem(0, f"cannot be read: {cause}", "check the path, and that the file is complete")
        self.problems += [text for _, text in sorted(source.problems, key=itemgetter(0))]
        if len(self.problems) > _MAX_PROBLEMS:
            self.finish()

    def read(self, path: str, kind: str, use: Callable[[_Source], object], data: bytes | None = None) -> _Origin:
        """Open the file, or `data` under its name, and hand it to `use`: twice if it must start over."""
        source = _Source(self, path, kind)
        with self._reading(source) as stack:
            source.open(stack, data)
            try:
                use(source)
            except _StartOver:
                use(source)
        return source.origin()

    def labels(self, path: str, data: bytes | None = None, keep: dict[str, _Json] | None = None) -> _Labels:
        """Read labels. `keep` receives each query's record with all its keys, in the file's order."""
        queries: dict[str, _Query] = {}

        def take(query_ids: list[str], grades: list[dict[str, int]]) -> bool:
            sound = keep is None and _GRADES.issuperset(chain.from_iterable(map(dict.values, grades)))
            if sound:
                queries.update(zip(query_ids, map(_Query, grades)))
            return sound

        def use(source: _Source) -> None:
            source.check_size()
            source.take = take
            for line, query_id, record, rows in _keyed(source):
                query = queries[query_id] = _Query(_check_grades(source, line, query_id, record.get("relevance"), rows))
                if len(record) > 2:
                    _describe(source, line, record, query)
                if keep is not None:
                    keep[query_id] = record

        origin = self.read(path, "labels", use, data)
        self._labels_sound = not self.problems
        order = _in_natural_order(queries)
        return _Labels(queries if order == list(queries) else dict(zip(order, map(queries.__getitem__, order))), origin)

    def describe(self, path: str, labels: _Labels) -> None:
        """Add what a --queries file says about the labelled queries."""

        def use(source: _Source) -> None:
            source.hold()
            matched = 0
            for line, query_id, record, _ in _keyed(source):
                if query_id in labels.queries:
                    matched += 1
                    _describe(source, line, record, labels.queries[query_id])
            code = "" if matched else "queries_unmatched"
            source.tally("{example} describes {n} of the queries", source.origin().file, code, matched)

        labels.origin.messages.extend(self.read(path, "queries", use).messages)

    def run(self, name: str, path: str, labels: _Labels, data: bytes | None = None, adopt: bool = False) -> _Run:
        """Read a run. With `adopt`, a query that the labels lack joins them without any label."""
        answers: dict[str, _Answer] = {}
        unknown: list[str] = []
        queries = labels.queries
        sample = _show(next(iter(queries), None))

        def take(query_ids: list[str], lists: list[list[str]]) -> bool:
            known, sets = list(filter(None, map(queries.get, query_ids))), list(map(set, lists))
            sound = len(known) == len(lists) and sum(map(len, sets)) == sum(map(len, lists))
            if sound:
                answers.update(zip(query_ids, map(_answer, repeat(self.options.k[0]), lists, sets, known)))
            return sound

        def use(source: _Source) -> None:
            answers.clear()
            unknown.clear()
            source.take = take
            source.queries, source.wanted = queries, None if adopt else queries
            for line, query_id, record, rows in _keyed(source):
                query = queries.get(query_id)
                if query is None and (adopt or not self._labels_sound):  # or each bad label would count twice
                    query = queries[query_id] = _Query({})
                if query is not None:
                    answers[query_id] = _check_answer(source, line, query_id, record, rows, query)
                    continue
                unknown.append(query_id)
                if not self.options.ignore_unknown_queries:
                    source.problem(
                        line,
                        f"query {_show(query_id)} is not in the labels, which have ids like {sample}",
                        _FLOAT_IDS
                        if query_id.removesuffix(".0") in queries or query_id + ".0" in queries
                        else "use the same query ids in both files, or skip such queries with --ignore-unknown-queries",
                    )
            if unknown and self.options.ignore_unknown_queries:
                if not answers:
                    ids = f"the run has {_show(unknown[0])}, the labels {sample}"
                    source.refuse(
                        source.head[0][0], f"no query in common: {ids}", "use the same query ids in both files"
                    )
                template = "skipped {n} {n:query|queries} that the labels lack, such as {example}"
                source.tally(template, unknown[0], "unknown_queries", len(unknown))

        origin = self.read(path, "run", use, data)
        return _Run(name, answers, len(unknown), origin)

    def finish(self) -> None:
        if len(self.problems) > _MAX_PROBLEMS:
            self.problems[_MAX_PROBLEMS:] = [f"stopped after {_MAX_PROBLEMS} problems; there are more."]
        if self.problems:
            raise InputError("\n".join(self.problems))

    def unused_fields(self) -> list[_Message]:
        unused = [
            f"{native}={theirs}" for native, theirs in self.options.fields.items() if native not in self.fields_used
        ]
        return (
            [_Message("unused_field", "no file has the key in --field {fields}", {"fields": unused})] if unused else []
        )


# ---- 4. Score ----------------------------------------------------------------------------------


def _discount(rank: int) -> float:
    return 1 / math.log2(rank + 1)


def _dcg(hits: Iterable[tuple[int, int]], gain: str) -> float:
    """Grade 2 at rank 1 and grade 1 at rank 3 give 3/1 + 1/2 = 3.5 under exponential gain."""
    gains = _GAINS[gain]
    return math.fsum([gains[grade] * _discount(rank) for rank, grade in hits])


def _metric_keys(cutoffs: Iterable[int]) -> list[str]:
    return [f"{metric}@{k}" for k in cutoffs for metric in _METRICS]


def _measure(hits: Sequence[tuple[int, int]], ideal: Sequence[int], options: _Options) -> list[float]:
    """One scored query's metrics, in the order of _metric_keys, from its (rank, grade) hits.

    Labels {a: 1, b: 1} and the list [a, x] give, at k = 10: precision 1/10, since an empty slot is
    a miss; recall and MAP 1/2, since b counts though it was not found; MRR and hit 1; and nDCG
    1 / (1 + 1/log2(3)) = 0.613, since the ideal list comes from the labels, not from the results.
    """
    relevant = len([grade for grade in ideal if grade >= options.min_grade])
    values: list[float] = []
    for k in options.k:
        top = [hit for hit in hits if hit[0] <= k]
        ranks = [rank for rank, grade in top if grade >= options.min_grade]
        values += (
            len(ranks) / k,
            len(ranks) / relevant,
            1 / ranks[0] if ranks else 0.0,
            _dcg(top, options.gain) / _dcg(enumerate(ideal[:k], 1), options.gain),
            1.0 if ranks else 0.0,
            math.fsum([found / rank for found, rank in enumerate(ranks, 1)]) / relevant,
        )
    return values


def _score_queries(labels: _Labels, run: _Run, options: _Options) -> dict[str, _Json]:
    """A row for every labelled query, whether or not the run has it."""
    keys, deepest = _metric_keys(options.k), max(options.k)
    details = dict.fromkeys(("latency_ms", "unjudged", "top"))

    @lru_cache(maxsize=2**14)  # with sparse labels, most queries share a few patterns
    def measure(ideal: tuple[int, ...], *hits: tuple[int, int]) -> _Json:
        scored = max(ideal, default=0) >= options.min_grade
        return {**(dict(zip(keys, _measure(hits, ideal, options))) if scored else dict.fromkeys(keys)), **details}

    rows, rank_and_grade = {}, itemgetter(0, 1)
    for (query_id, query), answer in zip(labels.queries.items(), map(run.answer, labels.queries)):
        hits = answer.hits if answer.length <= deepest else [hit for hit in answer.hits if hit[0] <= deepest]
        row = rows[query_id] = measure(query.ideal, *map(rank_and_grade, hits)).copy()
        row["latency_ms"], row["unjudged"], row["top"] = answer.latency, answer.unjudged, answer.top
        if query.category:
            row["category"] = query.category
        if answer.error:
            row["error"] = answer.error
    return rows


def _means(rows: Mapping[str, _Json], query_ids: Sequence[str], keys: Iterable[str]) -> _Json:
    """fsum is exact, so a mean does not depend on the order of the queries. No data is None, never 0."""
    chosen = [rows[query_id] for query_id in query_ids]
    return {key: math.fsum(map(itemgetter(key), chosen)) / len(chosen) if chosen else None for key in keys}


def _latency(answers: Iterable[_Answer]) -> _Json:
    """Nearest rank: of 4 samples, p50 is the 2nd smallest and p95 the 4th."""
    samples = sorted([answer.latency for answer in answers if answer.latency is not None])
    summary: _Json = {"samples": len(samples)}
    for percent in (50, 95):
        summary[f"p{percent}"] = samples[(percent * len(samples) + 99) // 100 - 1] if samples else None
    return summary


def _coverage(labels: _Labels, run: _Run) -> _Json:
    answers = run.answers.values()
    missing = list(filterfalse(run.answers.__contains__, labels.queries))
    failed = sorted(compress(run.answers, map(attrgetter("error"), answers)), key=_natural)
    answered = len(run.answers) - len(failed)
    return {
        "answered": answered,
        "answered_share": answered / len(labels.queries),
        "missing_queries": missing,
        "failed_queries": failed,
        "returned": sum(map(len, map(attrgetter("top"), answers))),
        "unjudged": sum(map(attrgetter("unjudged"), answers)),
        "ignored_queries": run.ignored,
        "repeats_removed": sum(map(attrgetter("repeats"), answers)),
    }


def _categories(labels: _Labels, min_grade: int) -> dict[str, list[str]]:
    """The scored queries of each category; empty if no query has a category."""
    names = {query.category for query in labels.queries.values()}
    if not any(names):
        return {}
    members: dict[str, list[str]] = {name or _NO_CATEGORY: [] for name in sorted(names, key=_natural)}
    for query_id, query in labels.queries.items():
        if query.is_scored(min_grade):
            members[query.category or _NO_CATEGORY].append(query_id)
    return members


def _fingerprint(labels: _Labels) -> str:
    """The labels' version. Stored reports are compared by it, so its recipe must never change."""
    grades = dict(zip(labels.queries, map(attrgetter("grades"), labels.queries.values())))
    text = json.dumps(grades, sort_keys=True, separators=(",", ":"), check_circular=False)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


# ---- 5. Compare --------------------------------------------------------------------------------


def _difference(new: float | None, old: float | None) -> float | None:
    return None if new is None or old is None else new - old


def _regression(query: _Query, old: _Answer, new: _Answer, options: _Options) -> _Json:
    """The causes of a loss, and the document that lost the most gain. A loss always has one."""
    k, gains = options.k[0], _GAINS[options.gain]
    new_ranks = {doc: rank for rank, _, doc in new.hits}
    moves = [(doc, grade, rank, new_ranks.get(doc)) for rank, grade, doc in old.hits if rank <= k]
    lost = max(moves, key=lambda m: gains[m[1]] * (_discount(m[2]) - (_discount(m[3]) if m[3] and m[3] <= k else 0)))
    if new is _NO_ANSWER or new.error:
        causes = ["failed_query" if new.error else "missing_query"]
    else:
        applies = {
            "missed_recall": any(after is None for _, _, _, after in moves),
            "ranking_change": any(after and after > before for _, _, before, after in moves),
            "filter_change": None not in (old.filter, new.filter) and old.filter != new.filter,
            "label_gap": bool(set(new.top).difference(old.top, query.grades)),
        }
        causes = [cause for cause, holds in applies.items() if holds]
    return {"causes": causes, "lost": dict(zip(("doc_id", "grade", "baseline_rank", "candidate_rank"), lost))}


def _deltas(old: _Json, new: _Json, scored: Iterable[str], key: str) -> list[float]:
    old_rows, new_rows = old["per_query"], new["per_query"]
    return [new_rows[query_id][key] - old_rows[query_id][key] for query_id in scored]


def _unanswered(coverage: _Json) -> list[str]:
    return [*coverage["missing_queries"], *coverage["failed_queries"]]


def _compare(
    labels: _Labels, baseline: _Run, candidate: _Run, runs: _Json, scored: list[str], options: _Options
) -> _Json:
    old, new, lead = runs[baseline.name], runs[candidate.name], f"ndcg@{options.k[0]}"
    deltas = dict(zip(scored, _deltas(old, new, scored, lead)))
    unanswered = deltas.keys() & {*_unanswered(old["coverage"]), *_unanswered(new["coverage"])}
    losses = sorted([query_id for query_id in scored if deltas[query_id] < -_TIE], key=deltas.__getitem__)
    wins = len([delta for delta in deltas.values() if delta > _TIE])
    delta = {key: _difference(value, old["mean"][key]) for key, value in new["mean"].items()}
    category_delta = {
        name: _difference(category["mean"][lead], old["categories"][name]["mean"][lead])
        for name, category in new["categories"].items()
    }
    fallen = sorted((change, name) for name, change in category_delta.items() if change and change < -_TIE)
    regressions = []
    for query_id in losses:
        answers = baseline.answers[query_id], candidate.answer(query_id)
        why = _regression(labels.queries[query_id], *answers, options)
        regressions.append({"query_id": query_id, "delta": deltas[query_id], **why})
    return {
        "baseline": baseline.name,
        "delta": delta,
        "delta_unanswered": math.fsum(deltas[query_id] for query_id in unanswered) / len(scored) if scored else None,
        "unanswered": len(unanswered),
        "wins": wins,
        "ties": len(scored) - wins - len(losses),
        "losses": len(losses),
        "category_delta": category_delta,
        "fell_while_mean_rose": [name for _, name in fallen] if (delta[lead] or 0) > _TIE else [],
        "regressions": regressions,
    }


def _judged_share(coverage: _Json) -> float | None:
    return 1 - coverage["unjudged"] / coverage["returned"] if coverage["returned"] else None


def _far_less_judged(coverage: _Json, other: _Json) -> bool:
    """20 points less; or 10 points and half as much, which is what shows on sparse labels."""
    share, other_share = _judged_share(coverage), _judged_share(other)
    if share is None or other_share is None:
        return False
    return other_share - share >= (0.1 if share <= other_share / 2 else 0.2) - _TIE


def _mismatched_ids(labels: _Labels, run: _Run, coverage: _Json) -> tuple[str, str] | None:
    """A returned id and a labelled one that suggest two ways of writing ids."""

    def loose(doc: str) -> str:
        return doc.strip().casefold().replace("\\", "/").removeprefix("./").removesuffix(".0")

    pairs = ((query.grades, run.answer(query_id).top) for query_id, query in labels.queries.items())
    sample = list(islice((pair for pair in pairs if all(pair)), 500))  # a habit shows in a sample
    for grades, top in sample:
        absent = {loose(doc): doc for doc in sorted(grades.keys() - top)}
        for doc in top:
            twin = doc not in grades and (absent.get(name := loose(doc)) or absent.get(name.rpartition("#")[0]))
            if twin:
                return doc, twin
    if sample and coverage["unjudged"] == coverage["returned"] and not any(a.hits for a in run.answers.values()):
        return sample[0][1][0], min(sample[0][0])
    return None


def _run_warnings(labels: _Labels, run: _Run, coverage: _Json, options: _Options) -> Iterator[_Message]:
    k = max(options.k)
    failed, missing = coverage["failed_queries"], coverage["missing_queries"]
    answers = [answer for answer in run.answers.values() if not answer.error]
    if failed:
        template = "{n} {n:query|queries} failed and {n:scores|score} 0: {ids}. First error: {error}"
        yield _Message(
            "failed_queries", template, {"n": len(failed), "ids": failed, "error": run.answers[failed[0]].error}
        )
    if missing:
        template = "{n} {n:query is|queries are} missing and {n:scores|score} 0: {ids}"
        yield _Message("missing_queries", template, {"n": len(missing), "ids": missing})
    if ids := _mismatched_ids(labels, run, coverage):
        template = (
            "document ids do not match the labels: the run has {ours} where the labels have {theirs}. "
            "Check for chunk ids, letter case and path separators (eval_runner.py has --id-field)"
        )
        if ids[0].endswith(".0") != ids[1].endswith(".0"):
            template = (
                "document ids do not match the labels: the run has {ours} where the labels have {theirs}. "
                "pandas writes whole numbers as floats in a column with a gap; read the ids with dtype=str"
            )
        yield _Message("id_mismatch", template, {"ours": _show(ids[0]), "theirs": _show(ids[1])})
    if coverage["repeats_removed"]:
        template = "removed {n} repeated {n:result|results}; each document keeps its first place"
        yield _Message("repeats_removed", template, {"n": coverage["repeats_removed"]})
    if short := len([answer for answer in answers if answer.repeats and answer.length < k]):
        template = "that leaves {n} {n:list|lists} shorter than k = {k}; ask for more, if any (eval_runner.py --depth)"
        yield _Message("short_after_dedupe", template, {"n": short, "k": k})
    if answers and all(answer.length < k for answer in answers):
        template = "every list is shorter than k = {k} (the longest has {n}), and an empty slot counts as a miss"
        yield _Message("short_lists", template, {"k": k, "n": max(answer.length for answer in answers)})
    if len(answers) > 1 and answers[0].top and all(answer.top == answers[0].top for answer in answers):
        yield _Message(
            "identical_lists", "every query got the same results; check that the query reaches the engine", {}
        )


def _pair_warnings(baseline: str, candidate: str, runs: _Json) -> Iterator[_Message]:
    old, new = runs[baseline], runs[candidate]
    for low, high in ((candidate, baseline), (baseline, candidate)):
        if _far_less_judged(runs[low]["coverage"], runs[high]["coverage"]):
            template = (
                "The comparison favours {side} {high}: {high_share:.0%} of its top results are judged, "
                "against {low_share:.0%} for {low}, and an unjudged result scores 0. Label more before you decide"
            )
            side = _Message("", "the baseline", {}) if high == baseline else _Message("", "the candidate", {})
            shares = {
                "low_share": _judged_share(runs[low]["coverage"]),
                "high_share": _judged_share(runs[high]["coverage"]),
            }
            yield _Message("uneven_judging", template, {"side": side, "low": low, "high": high, **shares})
    if all(row["top"] == old["per_query"][query_id]["top"] for query_id, row in new["per_query"].items()):
        template = "{candidate} and {baseline} have the same top results for every query"
        yield _Message("identical_runs", template, {"candidate": candidate, "baseline": baseline})


def _label_warnings(labels: _Labels, runs: Sequence[_Run], categories: Iterable[str]) -> Iterator[_Message]:
    def pooled(query_id: str) -> bool:
        tops = (run.answer(query_id).top for run in runs)
        return not set(labels.queries[query_id].grades).difference(*tops)

    # Golden questions that were all found look the same, but for having no grade 0.
    misses = (len(query.grades) - len(query.ideal) for query in labels.queries.values())
    if all(map(pooled, labels.queries)) and sum(misses) >= 3:
        template = (
            "every label comes from these runs' top results, so Recall, MAP and nDCG overstate them; "
            "the labels can compare these runs, but not a new one"
        )
        yield _Message("pooled_labels", template, {})
    spellings: dict[str, list[str]] = {}
    for name in categories:
        spellings.setdefault(re.sub(r"[-\s_.]", "", unicodedata.normalize("NFKC", name).casefold()), []).append(name)
    if twins := [name for names in spellings.values() if len(names) > 1 for name in names]:
        template = "these categories differ only in case or punctuation, and are kept apart: {names}"
        yield _Message("similar_categories", template, {"names": twins})


def _about(name: str, messages: Iterable[_Message]) -> list[_Message]:
    """The warnings among the messages, each led by the name of its run or file."""
    return [_Message(m.code, "{name}: {message}", {"name": name, "message": m}) for m in messages if m.code]


def _add_evidence(evaluation: _Evaluation, scored: list[str]) -> None:
    """Give each comparison its `evidence`: tests for the sample of queries, a range for the labels."""
    report, labels, warnings, options = evaluation.report, evaluation.labels, evaluation.warnings, evaluation.options
    baseline, *candidates = evaluation.runs
    if not candidates:
        warnings.append(
            _Message("nothing_to_compare", "--significance needs a second run to compare with the first", {})
        )
        return
    try:
        import _label_range
        import _sampling
    except ImportError:
        raise InputError(
            "--significance needs _sampling.py and _label_range.py. Fix: put them beside evaluate.py."
        ) from None
    queries = [labels.queries[query_id] for query_id in scored]
    groups = [query.group or place for place, query in enumerate(queries)]  # a query without a group stands alone
    grouped = any(query.group for query in queries)
    method = options.significance if options.significance != "auto" else "permutation" if grouped else "t"
    sizes = list(Counter(groups).values())
    if _sampling.uneven(sizes):
        template = (
            "The query groups are uneven (the largest holds {largest} of {n} queries), so the intervals and "
            "the t-test are too confident. Rely on the permutation test"
        )
        warnings.append(_Message("uneven_groups", template, {"largest": max(sizes), "n": len(scored)}))
    old, lead = report["runs"][baseline.name], f"ndcg@{options.k[0]}"
    tests = {
        key: _sampling.test_family(
            [_deltas(old, report["runs"][run.name], scored, key) for run in candidates], groups, method == "permutation"
        )
        for key in old["mean"]
    }
    scale = _label_range.Ladder(*_gains_and_discounts(labels, options))
    for place, run in enumerate(candidates):
        comparison, lead_test = report["comparisons"][run.name], tests[lead][place]
        lists = [(baseline.answer(q).top, run.answer(q).top) for q in scored]
        pools = [_label_range.Pool(query.grades, *tops, scale) for query, tops in zip(queries, lists)]
        bounds, reversal = _label_range.label_doubt(pools, _TIE)
        flips = [{"query_id": scored[q], "doc_id": doc, "grade": grade} for q, doc, grade in reversal or ()]
        verdict = _sampling.verdict(comparison["delta"][lead], lead_test, len(sizes))
        if {*_unanswered(old["coverage"])}.issuperset(scored):
            verdict = "too_few_queries"
        comparison["evidence"] = {
            "verdict": verdict,
            "method": method,
            "groups": len(sizes) if grouped else None,
            "detectable_delta": lead_test.detectable,
            "tests": {
                key: {"p": family[place].p, "p_adjusted": family[place].p_adjusted, "ci95": family[place].ci95}
                for key, family in tests.items()
            },
            "label_range": bounds,
            "reversal": flips or None,
        }


def _gains_and_discounts(labels: _Labels, options: _Options) -> tuple[Sequence[int], list[float]]:
    """The gain of each grade up to the highest in the labels, and the discount of each rank up to k."""
    top = max((query.ideal[0] for query in labels.queries.values() if query.ideal), default=1)
    return _GAINS[options.gain][: top + 1], [_discount(rank) for rank in range(1, options.k[0] + 1)]


def _assess(labels: _Labels, runs: list[_Run], options: _Options, extra: Iterable[_Message] = ()) -> _Evaluation:
    """Score the runs, and compare each with the first. `extra` holds the caller's own warnings."""
    keys, categories, english = _metric_keys(options.k), _categories(labels, options.min_grade), _Voice("en", _plain)
    scored = [query_id for query_id, query in labels.queries.items() if query.is_scored(options.min_grade)]

    def describe(origin: _Origin) -> _Json:
        return {"file": origin.file, "format": origin.format, "notes": [english.tell(m) for m in origin.messages]}

    summaries: _Json = {}
    warnings = _about(labels.origin.file, [*labels.origin.messages, *_label_warnings(labels, runs, categories)])
    for run in runs:
        rows = _score_queries(labels, run, options)
        coverage = _coverage(labels, run)
        summaries[run.name] = {
            "input": describe(run.origin),
            "mean": _means(rows, scored, keys),
            "coverage": coverage,
            "latency_ms": _latency(run.answers.values()),
            "categories": {
                name: {"scored_queries": len(members), "mean": _means(rows, members, keys)}
                for name, members in categories.items()
            },
            "per_query": rows,
        }
        warnings += _about(run.name, [*_run_warnings(labels, run, coverage, options), *run.origin.messages])
    unfair = [warning for run in runs[1:] for warning in _pair_warnings(runs[0].name, run.name, summaries)]
    report = {
        "schema_version": _SCHEMA_VERSION,
        "settings": {
            "k": list(options.k),
            "gain": options.gain,
            "min_grade": options.min_grade,
            "order": options.order,
            "dedupe": options.dedupe,
            "ignore_unknown_queries": options.ignore_unknown_queries,
            "note": "\n".join(options.note) or None,
        },
        "qrels": {
            "input": describe(labels.origin),
            "fingerprint": _fingerprint(labels),
            "queries": len(labels.queries),
            "scored_queries": len(scored),
            "no_positive_queries": sorted(labels.queries.keys() - scored, key=_natural),
        },
        "runs": summaries,
        "comparisons": {run.name: _compare(labels, runs[0], run, summaries, scored, options) for run in runs[1:]},
    }
    evaluation = _Evaluation(report, labels, runs, [*unfair, *warnings, *extra], options)
    if options.significance:
        _add_evidence(evaluation, scored)
    report["warnings"] = [{"code": warning.code, "message": english.tell(warning)} for warning in evaluation.warnings]
    return evaluation


# ---- 6. Render ---------------------------------------------------------------------------------

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
_encode_text = json.encoder.encode_basestring
_ESCAPED = bytes(range(32)) + b'"\\'


def _json_lists(lists: list[list[str]]) -> list[str]:
    """What stands between the brackets of each list. Ids seldom need escapes, so one look serves them all."""
    texts = list(map('", "'.join, lists))
    joined = "".join(texts).encode("utf-8", "replace")
    if all(lists) and len(joined) - len(joined.translate(None, _ESCAPED)) == 2 * (sum(map(len, lists)) - len(lists)):
        return [f'"{text}"' for text in texts]
    return [", ".join(map(_encode_text, each)) for each in lists]


def _json_rows(rows: _Json, indent: str) -> Iterator[str]:
    """per_query, a line for each. Spelling floats is slow and most rows share their metrics, hence the cache."""
    keys = [*(key for key in next(iter(rows.values())) if "@" in key), "unjudged"]

    @lru_cache(maxsize=2**14)
    def numbers(values: tuple[float, ...]) -> tuple[str, str]:
        return _encode(dict(zip(keys[:-1], values)))[:-1] + ', "latency_ms": ', f', "unjudged": {values[-1]}, "top": ['

    def texts(row: _Json) -> str:
        return "".join([f', "{key}": {_encode_text(row[key])}' for key in ("category", "error") if key in row])

    query_ids, remaining, lead, plain = iter(rows), iter(rows.values()), "{", len(keys) + 2
    while chunk := list(islice(remaining, 200)):
        spelled, tops = map(numbers, map(itemgetter(*keys), chunk)), _json_lists([row["top"] for row in chunk])
        lines = [
            f"\n{indent}{_encode_text(query_id)}: {metrics}{'null' if row['latency_ms'] is None else row['latency_ms']}"
            f"{unjudged}{top}]{texts(row) if len(row) > plain else ''}}}"
            for row, (metrics, unjudged), top, query_id in zip(chunk, spelled, tops, query_ids)
        ]
        yield lead + ",".join(lines)
        lead = ","


def _json_text(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """report.json in pieces: indented down to the queries, which take one line each."""
    indent = "  " * len(path)
    if len(path) == 3 and path[2] == "per_query":
        yield from _json_rows(value, indent + "  ")
        yield f"\n{indent}}}"
    elif isinstance(value, dict) and value and (len(path) < 3 or path[2:] in _JSON_SPREAD):
        for place, (key, inner) in enumerate(value.items()):
            yield f"{',' if place else '{'}\n{indent}  {_encode(key)}: "
            yield from _json_text(inner, (*path, key))
        yield f"\n{indent}}}" if path else "\n}\n"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield f"[\n{indent}  " + f",\n{indent}  ".join(map(_encode, value)) + f"\n{indent}]"
    else:
        yield _encode(value)


_JSON_SPREAD = {("categories",), ("evidence",), ("evidence", "tests")}


class _Own(str):
    """Text of ours. Any other string that reaches a _Voice is the user's, and is quoted."""


def _plain(text: str, limit: int = 200) -> str:
    """Users' text on one short line, without control or direction-changing characters."""
    text = " ".join(_shorten(text, 4 * limit).split())
    return _shorten("".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cf", "Cs")), limit)


def _code(text: str, limit: int = 200) -> str:
    """Users' text as a Markdown code span, the one construct inside which nothing is markup."""
    text = _plain(text, limit).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in (text[0], text[-1]) else ""
    return f"{fence}{pad}{text}{pad}{fence}"


class _Spoken:
    """A value in a template, which its voice spells."""

    def __init__(self, voice: _Voice, value: object) -> None:
        self.voice, self.value = voice, value

    def __format__(self, spec: str) -> str:
        return self.voice.show(self.value, spec)


class _Voice:
    """Fills templates in one language, for Markdown (quote=_code) or for plain text (quote=_plain).

    The English template is the key into the catalogue. `{n:query|queries}` picks a plural form,
    a list shows its first items and counts the rest, and None is "n/a".
    """

    def __init__(self, lang: str, quote: Callable[[str, int], str], limit: int = 200) -> None:
        self.quote, self.limit = quote, limit
        self.catalogue: dict[str, str] = {}
        if lang != "en":
            path = os.path.join(os.path.dirname(_HERE), "assets", f"{lang}.json")
            try:
                with open(path, encoding="utf-8") as file:
                    self.catalogue = json.load(file)
            except (OSError, ValueError):
                raise InputError(f"--lang {lang} cannot read {path}. Fix: install the whole skill folder.") from None

    def __call__(self, template: str, **values: object) -> _Own:
        template = self.catalogue.get(template, template)
        spoken = {name: _Spoken(self, value) for name, value in values.items()}
        return _Own((template if self.quote is _code else template.replace("**", "")).format_map(spoken))

    def tell(self, message: _Message) -> _Own:
        return self(message.template, **message.values)

    def show(self, value: object, spec: str = "") -> str:
        if value is None:
            return self("n/a")
        if isinstance(value, _Message):
            return self.tell(value)
        if isinstance(value, str):
            return value if isinstance(value, _Own) else self.quote(value, int(spec or self.limit))
        if isinstance(value, list):
            shown = _Own(self(", ").join(self.show(item) for item in value[:8]))
            return shown if len(value) <= 8 else self("{shown} and {n} more", shown=shown, n=len(value) - 8)
        if "|" in spec:
            return spec.split("|")[0 if value == 1 else 1]
        return format(0.0 if isinstance(value, float) and abs(value) <= _TIE and "f" in spec else value, spec)


def _metric_name(key: str) -> _Own:
    metric, _, k = key.partition("@")
    return _Own(f"{_METRICS[metric]}@{k}")


def _p_value(p: float | None) -> _Own | None:
    return None if p is None else _Own(f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}")


def _lead(report: _Json) -> str:
    """The metric behind wins, losses and verdicts."""
    return f"ndcg@{report['settings']['k'][0]}"


def _outcome(say: _Voice, report: _Json) -> list[list[str]]:
    """The result, as paragraphs of sentences."""
    lead, runs = _lead(report), report["runs"]
    if not report["qrels"]["scored_queries"]:
        return [[say("**No query has a relevant label**, so nothing is scored and there is no winner.")]]
    if report["comparisons"]:
        return [list(part(say, report, name)) for name in report["comparisons"] for part in (_change, _trust)]
    ((name, run),) = runs.items()
    template = "**{name} has {metric} {value:.4f}** over {n} scored {n:query|queries}."
    sentences: list[str] = [
        say(
            template, name=name, metric=_metric_name(lead), value=run["mean"][lead], n=report["qrels"]["scored_queries"]
        )
    ]
    if unanswered := len(_unanswered(run["coverage"])):
        sentences.append(say("It failed or lacks {n} {n:query|queries}.", n=unanswered))
    return [sentences]


def _change(say: _Voice, report: _Json, name: str) -> Iterator[str]:
    lead, comparison = _lead(report), report["comparisons"][name]
    baseline, delta = comparison["baseline"], comparison["delta"][lead]
    if abs(delta) <= _TIE:
        template = "**{name} ties with {baseline}**: {metric} is {new:.4f} for both."
    elif delta > 0:
        template = "**{name} scores higher than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
    else:
        template = "**{name} scores lower than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
    old, new = (report["runs"][run]["mean"][lead] for run in (baseline, name))
    yield say(template, name=name, baseline=baseline, metric=_metric_name(lead), old=old, new=new, delta=delta)
    yield say("Queries: {wins} better, {ties} the same, {losses} worse.", **comparison)
    if comparison["unanswered"]:
        yield say(
            "Of the delta, {part:+.4f} comes from {n} failed or missing {n:query|queries} "
            "and {rest:+.4f} from the rest.",
            part=comparison["delta_unanswered"],
            n=comparison["unanswered"],
            rest=delta - comparison["delta_unanswered"],
        )
    if fallen := comparison["fell_while_mean_rose"]:
        changes = [say("{name} ({delta:+.4f})", name=each, delta=comparison["category_delta"][each]) for each in fallen]
        yield say(
            "While the mean rose, {n:this category|these categories} fell: {changes}.", n=len(fallen), changes=changes
        )


def _answered_none(report: _Json, name: str) -> bool:
    unscored = {*_unanswered(report["runs"][name]["coverage"]), *report["qrels"]["no_positive_queries"]}
    return bool(len(unscored) == report["qrels"]["queries"])


def _disagreement(say: _Voice, report: _Json, comparison: _Json) -> Iterator[str]:
    """Why the interval seems to say otherwise than the verdict, if it does."""
    evidence = comparison["evidence"]
    test, decided = evidence["tests"][_lead(report)], evidence["verdict"] in ("better", "worse")
    if evidence["verdict"] == "too_few_queries" or decided == (test["ci95"][0] > 0 or test["ci95"][1] < 0):
        return
    if not decided and test["p"] < 0.05:
        template = "The interval is for this pair alone; p also allows for trying {n} candidates, and it decides."
        yield say(template, n=len(report["comparisons"]))
    else:
        template = (
            "The interval is approximate; p is from flipping the signs of the {n} queries that differ, and it decides."
        )
        yield say(template, n=comparison["wins"] + comparison["losses"])


def _trust(say: _Voice, report: _Json, name: str) -> Iterator[str]:
    """The verdict, which is about the sample of queries, and then the doubt about the labels."""
    lead, comparison = _lead(report), report["comparisons"][name]
    if "evidence" not in comparison:
        return
    evidence, delta = comparison["evidence"], comparison["delta"][lead]
    test = evidence["tests"][lead]
    if evidence["verdict"] == "too_few_queries" and _answered_none(report, comparison["baseline"]):
        verdict = say("**No verdict**: the baseline answered none of the scored queries")
    elif evidence["verdict"] == "too_few_queries":
        verdict = say("**Verdict: too few queries**; a test needs at least six queries or groups")
    else:
        word = {"better": say("better"), "worse": say("worse"), "inconclusive": say("inconclusive")}[
            evidence["verdict"]
        ]
        template = "**Verdict: {word}** on these labels (adjusted p = {p}, 95% interval {low:+.4f} to {high:+.4f})"
        verdict = say(template, word=word, p=_p_value(test["p_adjusted"]), low=test["ci95"][0], high=test["ci95"][1])
    loser, winner = (name, comparison["baseline"]) if delta < 0 else (comparison["baseline"], name)
    if abs(delta) > _TIE and _far_less_judged(report["runs"][loser]["coverage"], report["runs"][winner]["coverage"]):
        template = "{verdict}, but {loser} is far less judged than {winner}, so the labels favour {winner}."
        yield say(template, verdict=verdict, loser=loser, winner=winner)
    else:
        yield say("{verdict}.", verdict=verdict)
    yield from _disagreement(say, report, comparison)
    if evidence["verdict"] == "inconclusive" and evidence["detectable_delta"]:
        yield say(
            "The smallest delta that this set could detect is about {size:.4f}.", size=evidence["detectable_delta"]
        )
    low, high = evidence["label_range"]
    if evidence["reversal"]:
        template = "At worst, {n} particular unjudged {n:result|results} turning out relevant would reverse the order"
    elif abs(delta) > _TIE:
        template = "No grading of the unjudged top-{k} results can reverse the order"
    else:
        template = "There is no order for new labels to reverse"
    claim = say(template, n=len(evidence["reversal"] or ()), k=report["settings"]["k"][0])
    yield say("{claim} (label range {low:+.4f} to {high:+.4f}).", claim=claim, low=low, high=high)


def _setup(say: _Voice, report: _Json) -> str:
    settings = report["settings"]
    return say(
        "Label version {fingerprint}: {queries} {queries:query|queries}, {scored_queries} scored. "
        "k = {k}; {gain} gain; relevant from grade {min_grade}.",
        **report["qrels"],
        k=_Own(", ".join(map(str, settings["k"]))),
        gain=say("linear") if settings["gain"] == "linear" else say("exponential"),
        min_grade=settings["min_grade"],
    )


_Table = list[list[str]]  # the first row is the header


def _coverage_table(say: _Voice, report: _Json) -> _Table:
    def part(count: int, total: int) -> str:
        return f"{count}/{total} ({round(100 * count / total, 1):g}%)" if total else "0/0"

    unjudged = say("Unjudged in top {k}", k=report["settings"]["k"][0])
    table: _Table = [[say("Run"), say("Answered"), say("Missing"), say("Failed"), unjudged]]
    for name, run in report["runs"].items():
        coverage = run["coverage"]
        counts = [str(len(coverage[key])) for key in ("missing_queries", "failed_queries")]
        answered = part(coverage["answered"], report["qrels"]["queries"])
        table.append([say.show(name, "40"), answered, *counts, part(coverage["unjudged"], coverage["returned"])])
    return table


def _latency_table(say: _Voice, report: _Json) -> _Table:
    table: _Table = [[say("Run"), say("p50 (ms)"), say("p95 (ms)"), say("Samples")]]
    for name, run in report["runs"].items():
        latency = run["latency_ms"]
        times = [say.show(latency[key], ".6g" if (latency[key] or 0) > 1e5 else ".3f") for key in ("p50", "p95")]
        table.append([say.show(name, "40"), *times, f"{latency['samples']}/{report['qrels']['queries']}"])
    return table


def _has_latency(report: _Json) -> bool:
    return any(run["latency_ms"]["samples"] for run in report["runs"].values())


def _ranked_categories(report: _Json) -> list[str]:
    """The category that fell most comes first, so that a capped list keeps it."""
    names = next(iter(report["runs"].values()))["categories"]
    changes = [comparison["category_delta"] for comparison in report["comparisons"].values()]
    return sorted(names, key=lambda name: min((change[name] or 0 for change in changes), default=0))


def _category_name(say: _Voice, name: str) -> str:
    return say("(none)") if name == _NO_CATEGORY else say.show(name, "40")


def _hidden(say: _Voice, total: int, shown: int) -> list[str]:
    return [say("{n} more not shown; report.json has them all.", n=total - shown)] if total > shown else []


def _markdown_table(table: _Table, text_columns: Container[int] = (0,)) -> str:
    rule = ["---" if column in text_columns else "---:" for column in range(len(table[0]))]
    rows = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in [table[0], rule, *table[1:]])
    return "\n".join(f"| {row} |" for row in rows)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _with_delta(say: _Voice, value: float | None, delta: float | None) -> str:
    return say.show(value, ".4f") + ("" if delta is None else f" ({say.show(delta, '+.4f')})")


def _md_opening(say: _Voice, evaluation: _Evaluation, room: int) -> Iterator[str]:
    report = evaluation.report
    yield "# " + say("Retrieval evaluation")
    yield from (say(" ").join(sentences) for sentences in _outcome(say, report))
    yield _setup(say, report)
    yield from (say("Note: {note:2000}", note=note) for note in evaluation.options.note)
    yield "## " + say("Coverage")
    yield _markdown_table(_coverage_table(say, report))
    warnings = evaluation.warnings
    yield _bullets(say("**Warning**: {warning}.", warning=warning) for warning in warnings[: 3 * room + 3])
    yield from _hidden(say, len(warnings), 3 * room + 3)
    if unscored := report["qrels"]["no_positive_queries"]:
        template = "{n} {n:query has|queries have} no relevant label and {n:stays|stay} out of every mean: {ids}."
        yield say(template, n=len(unscored), ids=unscored)
    lines = []
    for name, origin in [
        (say("Labels"), evaluation.labels.origin),
        *((run.name, run.origin) for run in evaluation.runs),
    ]:
        line = say("{name}: {file}, read as {format}", name=name, file=origin.file, format=say(origin.format))
        lines.append(say("; ").join([line, *(say.tell(message) for message in origin.messages if not message.code)]))
    yield say("Files:")
    yield _bullets(lines)


def _md_means(say: _Voice, report: _Json) -> Iterator[str]:
    runs, comparisons = report["runs"], report["comparisons"]
    yield "## " + say("Means")
    heads = [
        say("{name:40} (baseline)", name=n) if comparisons and n not in comparisons else say.show(n, "40") for n in runs
    ]
    table: _Table = [[say("Metric"), *heads]]
    for key in _metric_keys(report["settings"]["k"]):
        deltas = {name: comparison["delta"][key] for name, comparison in comparisons.items()}
        table.append(
            [_metric_name(key), *(_with_delta(say, run["mean"][key], deltas.get(n)) for n, run in runs.items())]
        )
    yield _markdown_table(table)


_BINS = (-0.5, -0.25, -0.1, -_TIE, _TIE, 0.1, 0.25, 0.5)
_BIN_NAMES = (
    "-1.00 .. -0.50", "-0.50 .. -0.25", "-0.25 .. -0.10", "-0.10 ..  0   ", "       0      ",
    " 0    .. +0.10", "+0.10 .. +0.25", "+0.25 .. +0.50", "+0.50 .. +1.00",
)  # fmt: skip


def _md_spread(say: _Voice, report: _Json) -> Iterator[str]:
    lead, runs = _lead(report), report["runs"]
    yield "## " + say("Change by query")
    for name, comparison in report["comparisons"].items():
        old = runs[comparison["baseline"]]
        scored = [query_id for query_id, row in old["per_query"].items() if row[lead] is not None]
        deltas = dict(zip(scored, _deltas(old, runs[name], scored, lead)))
        counts = Counter(bisect_left(_BINS, delta) for delta in deltas.values())
        template = "{name} by change in {metric}: {wins} better, {ties} the same, {losses} worse."
        yield say(template, name=name, metric=_metric_name(lead), **comparison)
        scale = min(1, 40 / max(counts.values()))
        bars = (
            f"{label} {counts[n]:>6} {'#' * math.ceil(counts[n] * scale)}".rstrip()
            for n, label in enumerate(_BIN_NAMES)
        )
        yield "\n".join(["```text", *bars, "```"])
        if best := sorted(scored, key=deltas.__getitem__, reverse=True)[: min(5, comparison["wins"])]:
            changes = [say("{name} ({delta:+.4f})", name=query_id, delta=deltas[query_id]) for query_id in best]
            yield say("Improved most: {changes}.", changes=changes)


def _md_evidence(say: _Voice, report: _Json, room: int) -> Iterator[str]:
    evidence = next(iter(report["comparisons"].values()))["evidence"]
    yield "## " + say("Evidence")
    if evidence["groups"]:
        sample = say(
            "The queries form {n} {n:group|groups}, taken as independent; intervals are cluster-robust (CR1).",
            n=evidence["groups"],
        )
    else:
        sample = say("The queries are taken as an independent random sample; give related ones the same group.")
    if evidence["method"] == "t":
        test = say("p comes from a two-sided paired t-test.")
    else:
        test = say("p comes from a two-sided sign-flip test of whole groups or single queries, the intervals from t.")
    template = (
        "Holm's correction covers the candidates, not the metrics, so the verdict rests on {metric} alone, at 0.05."
    )
    yield say(" ").join([sample, test, say(template, metric=_metric_name(_lead(report)))])
    for name, comparison in report["comparisons"].items():
        yield "### " + say("{name} against {baseline}", name=name, baseline=comparison["baseline"])
        table: _Table = [[say("Metric"), say("Delta"), say("95% interval"), "p", say("Adjusted p")]]
        for key, result in comparison["evidence"]["tests"].items():
            interval = result["ci95"] and say(
                "{low:+.4f} to {high:+.4f}", low=result["ci95"][0], high=result["ci95"][1]
            )
            cells = (interval, _p_value(result["p"]), _p_value(result["p_adjusted"]))
            table.append([_metric_name(key), say.show(comparison["delta"][key], "+.4f"), *map(say.show, cells)])
        yield _markdown_table(table)
        if reversal := comparison["evidence"]["reversal"]:
            yield say(
                "These hypothetical labels would reverse the order. They are enough, though maybe not the fewest:"
            )
            yield _bullets(
                say("query {query_id}, document {doc_id}, grade {grade}", **label) for label in reversal[:room]
            )
            yield from _hidden(say, len(reversal), room)
    yield say("The label range covers the unjudged results of both top-k lists, not relevant documents outside them.")


def _md_categories(say: _Voice, report: _Json, room: int) -> Iterator[str]:
    lead, runs, names = _lead(report), report["runs"], _ranked_categories(report)
    yield "## " + say("{metric} by category", metric=_metric_name(lead))
    table: _Table = [[say("Category"), say("Scored"), *(say.show(name, "40") for name in runs)]]
    for category in names[: 4 * room]:
        deltas = {name: comparison["category_delta"][category] for name, comparison in report["comparisons"].items()}
        entries = {name: run["categories"][category] for name, run in runs.items()}
        cells = [_with_delta(say, entry["mean"][lead], deltas.get(name)) for name, entry in entries.items()]
        table.append([_category_name(say, category), str(next(iter(entries.values()))["scored_queries"]), *cells])
    yield _markdown_table(table)
    yield from _hidden(say, len(names), 4 * room)


def _query_title(say: _Voice, query_id: str, query: _Query) -> str:
    return say("{name}: {message}", name=query_id, message=query.query) if query.query else say.show(query_id)


def _md_weakest(say: _Voice, evaluation: _Evaluation, room: int) -> Iterator[str]:
    """With one run there are no regressions; its weakest queries are where to look."""
    lead, (run,) = _lead(evaluation.report), evaluation.report["runs"].values()
    rows = run["per_query"]
    weak = {query_id: row[lead] for query_id, row in rows.items() if row[lead] is not None and row[lead] < 1 - _TIE}
    table: _Table = [[say("Query"), _metric_name(lead), say("First result"), say("Relevant, not in the top")]]
    for query_id in sorted(weak, key=weak.__getitem__)[:room]:
        query, row = evaluation.labels.queries[query_id], rows[query_id]
        absent = sorted((-query.grades[doc], doc) for doc in query.grades.keys() - row["top"] if query.grades[doc])
        cells = [f"{row[lead]:.4f}", say.show(row["top"][:1]), say.show([doc for _, doc in absent])]
        table.append([_query_title(say, query_id, query), *cells])
    if weak:
        yield "## " + say("Weakest queries")
        yield _markdown_table(table, text_columns=(0, 2, 3))
        yield from _hidden(say, len(weak), room)


def _cause_names(say: _Voice) -> dict[str, _Own]:
    return {
        "missing_query": say("the run lacks the query"),
        "failed_query": say("the query failed"),
        "missed_recall": say("a relevant document is no longer returned"),
        "ranking_change": say("a relevant document moved down"),
        "filter_change": say("the filter changed"),
    }


def _md_regression(say: _Voice, evaluation: _Evaluation, run: _Run, regression: _Json, rows: int) -> Iterator[str]:
    query_id, baseline, lead = regression["query_id"], evaluation.runs[0], _lead(evaluation.report)
    query, k = evaluation.labels.queries[query_id], evaluation.options.k[0]
    old, new = baseline.answers[query_id], run.answer(query_id)
    before, after = (evaluation.report["runs"][each.name]["per_query"][query_id][lead] for each in (baseline, run))
    yield "#### " + _query_title(say, query_id, query)
    if regression["lost"]["candidate_rank"]:
        template = "{doc_id} (grade {grade}) fell from rank {baseline_rank} to rank {candidate_rank}."
    else:
        template = "{doc_id} (grade {grade}) was at rank {baseline_rank} and is no longer returned."
    sentences: list[str] = [say(template, **regression["lost"])]
    template = "{metric} went from {before:.4f} to {after:.4f} ({delta:+.4f})."
    sentences.append(say(template, metric=_metric_name(lead), before=before, after=after, delta=regression["delta"]))
    names = _cause_names(say)
    causes = [say("{name} ({code})", name=names[cause], code=cause) for cause in regression["causes"] if cause in names]
    sentences.append(say("{n:Cause|Causes}: {causes}.", n=len(causes), causes=causes))
    if "missed_recall" in regression["causes"]:
        kept = {regression["lost"]["doc_id"], *(doc for _, _, doc in new.hits)}
        if gone := [doc for rank, _, doc in old.hits if rank <= k and doc not in kept]:
            sentences.append(say("Also relevant, and no longer returned: {docs}.", docs=gone))
    if new.error:
        sentences.append(say("Error: {error}.", error=new.error))
    elif "filter_change" in regression["causes"]:
        sentences.append(say("The filter was {old} and is now {new}.", old=old.filter, new=new.filter))
    elif new is not _NO_ANSWER and new.length < min(k, old.length):
        sentences.append(
            say("Hint: the list shrank to {n}, as a stricter filter or threshold would make it.", n=new.length)
        )
    yield say(" ").join(sentences)

    def cells(top: list[str], place: int) -> list[str]:
        if place >= len(top):
            return ["", ""]
        grade = query.grades.get(top[place])
        return [say.show(top[place], "80"), "?" if grade is None else f"**{grade}**" if grade else "0"]

    depth = max(len(old.top), len(new.top))
    table: _Table = [[say("Rank"), say.show(baseline.name, "40"), say("Grade"), say.show(run.name, "40"), say("Grade")]]
    table += [[str(place + 1), *cells(old.top, place), *cells(new.top, place)] for place in range(min(depth, rows))]
    yield _markdown_table(table, text_columns=(1, 3))
    yield from _hidden(say, depth, rows)


def _md_regressions(say: _Voice, evaluation: _Evaluation, room: int) -> Iterator[str]:
    yield "## " + say("Worst regressions")
    for run in evaluation.runs[1:]:
        regressions = evaluation.report["comparisons"][run.name]["regressions"]
        yield "### " + say("{name} against {baseline}", name=run.name, baseline=evaluation.runs[0].name)
        if not regressions:
            yield say("No query got worse.")
            continue
        counts = Counter(cause for regression in regressions for cause in regression["causes"])
        yield say("{n} {n:query|queries} got worse. One query can have several causes:", n=len(regressions))
        tally = [
            say("{name}: {n}", name=name, n=counts[cause]) for cause, name in _cause_names(say).items() if counts[cause]
        ]
        if counts["label_gap"]:
            template = "new results are unjudged ({code}, grade ? below), so the drop may not be real: {n}"
            tally.append(say(template, code="label_gap", n=counts["label_gap"]))
        yield _bullets(tally)
        for regression in regressions[:room]:
            yield from _md_regression(say, evaluation, run, regression, max(10, 2 * room))
        yield from _hidden(say, len(regressions), room)


def _md_limits(say: _Voice) -> Iterator[str]:
    yield "## " + say("Limits and definitions")
    yield _bullets([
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
    ])  # fmt: skip


def _md_body(say: _Voice, evaluation: _Evaluation, room: int) -> Iterator[str]:
    report = evaluation.report
    compared = report["comparisons"] and report["qrels"]["scored_queries"]
    yield from _md_opening(say, evaluation, room)
    yield from _md_means(say, report)
    if compared:
        yield from _md_spread(say, report)
    if compared and evaluation.options.significance:
        yield from _md_evidence(say, report, room)
    if _ranked_categories(report):
        yield from _md_categories(say, report, room)
    yield "## " + say("Latency")
    yield (
        _markdown_table(_latency_table(say, report))
        if _has_latency(report)
        else say("No latency was recorded (0 samples).")
    )
    if compared:
        yield from _md_regressions(say, evaluation, room)
    elif not report["comparisons"]:
        yield from _md_weakest(say, evaluation, room)


def _markdown(evaluation: _Evaluation) -> str:
    """report.md. Lists shrink until it fits a pull-request comment; the limits always stay."""
    for room in (10, 5, 2, 1):
        say = _Voice(evaluation.options.lang, _code, 200 if room > 2 else 60)
        body, ending = ("\n\n".join(filter(None, part)) for part in (_md_body(say, evaluation, room), _md_limits(say)))
        space = _MAX_MARKDOWN - len(ending) - 200
        if len(body) <= space:
            return f"{body}\n\n{ending}\n"
    body = body[: body.rfind("\n\n", 0, space)]
    return f"{body}\n\n{say('The rest does not fit here; report.json has it all.')}\n\n{ending}\n"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _aligned(table: _Table, text_columns: int = 1) -> str:
    widths = [max(map(_width, column)) for column in zip(*table)]
    lines = []
    for row in table:
        pads = [" " * (width - _width(cell)) for cell, width in zip(row, widths)]
        lines.append("  ".join(c + pad if n < text_columns else pad + c for n, (c, pad) in enumerate(zip(row, pads))))
    return "\n".join(lines)


def _score_table(say: _Voice, report: _Json, k: int, categories: Sequence[str]) -> _Table:
    keys = [f"{metric}@{k}" for metric in ("hit", "mrr", "precision", "recall", "ndcg", "map")]
    table: _Table = [[say("Category"), say("Run"), say("Scored"), *map(_metric_name, keys)]]
    for category in [None, *categories]:
        for name, run in report["runs"].items():
            entry = {**report["qrels"], **run} if category is None else run["categories"][category]
            title = say("(all)") if category is None else _category_name(say, category)
            means = [say.show(entry["mean"][key], ".4f") for key in keys]
            table.append([title, say.show(name, "40"), str(entry["scored_queries"]), *means])
    return table


def _scorecard(evaluation: _Evaluation, paths: Iterable[str] = ()) -> str:
    """The summary for stdout, short enough that an agent reads all of it."""
    report, say = evaluation.report, _Voice(evaluation.options.lang, _plain, 60)
    (first, *others), categories = evaluation.options.k, _ranked_categories(report)
    shown = 24 // len(evaluation.runs)
    notes = [say("Note: {note:2000}", note=note) for note in evaluation.options.note]
    parts = ["\n".join([_setup(say, report), *notes]), _aligned(_coverage_table(say, report))]
    parts.append(
        "\n".join(
            [_aligned(_score_table(say, report, first, categories[:shown]), 2), *_hidden(say, len(categories), shown)]
        )
    )
    parts += [_aligned(_score_table(say, report, k, ()), 2) for k in others]
    if _has_latency(report):
        parts.append(_aligned(_latency_table(say, report)))
    parts += ["\n".join(sentences) for sentences in _outcome(say, report)]
    parts.append("\n".join(say("Report: {path:4096}", path=_from_argv(path)) for path in paths))
    return "\n\n".join(filter(None, parts))


# ---- 7. Command --------------------------------------------------------------------------------


def _emit(text: str, stream: TextIO, end: str = "\n") -> None:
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


def _warn(text: str) -> None:
    _emit(f"warning: {_plain(text, 2000)}", sys.stderr)


class _Progress(contextlib.AbstractContextManager["_Progress"]):
    """One line on stderr that rewrites itself; only on a terminal, and only once work is slow."""

    def __init__(self) -> None:
        self._next = time.monotonic() + 0.5 if sys.stderr and sys.stderr.isatty() else math.inf
        self._shown = 0

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def show(self, text: str) -> None:
        text = _plain(text, 70)
        _emit(f"\r{text}{' ' * (self._shown - _width(text))}", sys.stderr, end="")
        self._next, self._shown = time.monotonic() + 0.2, _width(text)

    def __exit__(self, *_: object) -> None:
        if self._shown:
            _emit(f"\r{' ' * self._shown}\r", sys.stderr, end="")


def _same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):
        return os.path.samefile(path, other)
    return os.path.normcase(os.path.realpath(path)) == os.path.normcase(os.path.realpath(other))


# How gzip, a record or header that names queries, and rows of columns begin. No report begins so.
_DATA = re.compile(
    rb'(?si)(?![#<]|.*"(schema_version|comparisons)")(\x1f\x8b|.*?(\b|_)(qid|query|question)|(\S+[ \t]+){2,4}-?\d'
    rb'|\s*\{\s*"[^"]+":\s*[\[{]\s*")'
)


def _check_outputs(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    for place, path in enumerate(outputs):
        if os.path.isdir(path) or not os.path.basename(path):
            raise InputError(f"{path}: the output is a folder. Fix: give a file name.")
        if any(_same_file(path, other) for other in inputs):
            raise InputError(f"{path}: the output is also an input. Fix: choose another output path.")
        if any(_same_file(path, other) for other in outputs[:place]):
            raise InputError(f"{path}: two outputs have this path. Fix: give each its own.")


def _spare_data(outputs: Iterable[str]) -> None:
    """A mistyped path must not put a report in the place of labels, a run or a sheet."""
    for path in filter(os.path.isfile, outputs):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if _DATA.match(file.read(2000)):
                raise InputError(f"{path} is not overwritten: it holds labels or a run. Fix: choose another path.")


def _write_files(contents: Mapping[str, Iterable[str]]) -> None:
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
        raise InputError(
            f"{path}: cannot be written: {error.strerror}. Fix: free some space or choose another path."
        ) from None
    finally:
        for draft, _ in moves.values():
            with contextlib.suppress(OSError):
                os.remove(draft)


def _publish(evaluation: _Evaluation, json_path: str | None, markdown_path: str | None) -> None:
    contents: dict[str, Iterable[str]] = {}
    if markdown_path:
        contents[markdown_path] = [_markdown(evaluation)]
    if json_path:
        contents[json_path] = _json_text(evaluation.report)
    scorecard = _scorecard(evaluation, contents)
    _write_files(contents)
    say = _Voice(evaluation.options.lang, _plain)
    for warning in evaluation.warnings:
        _warn(say.tell(warning))
    _emit(scorecard, sys.stdout)


def _from_argv(text: str) -> str:
    """Under an ASCII locale, Python hands over UTF-8 arguments as escaped bytes."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"\s*\d{1,12}\s*", text) and low <= int(text) <= high):
            raise argparse.ArgumentTypeError(f"{_show(text)} is not a whole number from {low} to the limit of {high:,}")
        return int(text)

    return parse


def _cutoffs(text: str) -> tuple[int, ...]:
    cutoffs = tuple(dict.fromkeys(map(_whole_number(1, _MAX_K), re.split("[,\uff0c]", text))))
    if len(cutoffs) > _MAX_CUTOFFS:
        raise argparse.ArgumentTypeError(f"more cutoffs than the limit of {_MAX_CUTOFFS}")
    return cutoffs


def _named_run(text: str) -> tuple[str, str]:
    """NAME=FILE, or a FILE named after its stem; a path may hold "=" itself."""
    name, equals, path = text.partition("=")
    if not equals or os.path.exists(text) or re.match(r"[A-Za-z]:[\\/]", text):
        name, path = os.path.splitext(re.split(r"[\\/]", text)[-1].removesuffix(".gz"))[0], text
    if not name or not path:
        raise argparse.ArgumentTypeError(f"{_show(text)} is not NAME=FILE or FILE")
    return _from_argv(name), path


def _check_names(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two runs are named {_show(name)}. Fix: give each its own name, as in NAME=...")


def _field(text: str) -> tuple[str, str]:
    native, _, theirs = _from_argv(text).partition("=")
    if native not in _FIELDS or not theirs:
        raise argparse.ArgumentTypeError(f"{_show(text)} is not NATIVE=THEIRS with NATIVE one of {', '.join(_FIELDS)}")
    return native, theirs


def _encoding(text: str) -> tuple[str, str]:
    path, _, name = text.rpartition("=")
    try:
        "a".encode(name)  # also refuses codecs that are not for text
        return path, codecs.lookup(name).name
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"{_show(name)} is not a known encoding; try gbk, utf-16 or cp1252") from None


def _assign_encodings(given: Sequence[tuple[str, str]], inputs: Sequence[str]) -> dict[str, str]:
    """A bare --encoding spares JSON files that stand beside others: JSON is UTF-8, and GBK would garble it."""
    others = [path for path in inputs if not re.search(r"\.jsonl?(\.gz)?$", path, re.IGNORECASE)]
    encodings = {}
    for named, encoding in sorted(given, key=lambda pair: bool(pair[0])):
        paths = [path for path in inputs if _same_file(path, named)] if named else others or inputs
        if not paths:
            raise InputError(f"--encoding names {named}, which is not an input. Fix: give the path of an input file.")
        encodings.update(dict.fromkeys(paths, encoding))
    return encodings


def _parser(description: str, example: str, exits: str = "0 done, 2 bad input or usage") -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description,
        epilog=f"example:\n  {example}\n\nexit codes: {exits}",
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=100),
        allow_abbrev=False,  # an abbreviation would break when a later flag shares its start
    )


def _add_reading_flags(parser: argparse.ArgumentParser, runs: bool) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--queries", metavar="FILE", help="query text and categories for labels that have none")
    add(
        "--field",
        type=_field,
        action="append",
        default=[],
        metavar="NATIVE=THEIRS",
        help="read a native key from another key or column; repeats",
    )
    add(
        "--encoding",
        type=_encoding,
        action="append",
        default=[],
        metavar="[FILE=]NAME",
        help="for input that is not UTF-8, such as gbk",
    )
    if runs:
        add("--ignore-unknown-queries", action="store_true", help="skip and count run queries that the labels lack")
        add("--dedupe", action="store_true", help="keep a repeated document's first place, and count the repeats")
        add(
            "--order",
            choices=("score", "file"),
            default="score",
            help="order rows by score (default) or as they stand in the file",
        )


def _add_scoring_flags(parser: argparse.ArgumentParser, k: int, reports: bool = True) -> None:
    add = parser.add_argument_group("scoring").add_argument
    add(
        "--k",
        type=_cutoffs,
        default=(k,),
        metavar="K[,K...]",
        help=f"cutoffs (default {k}); the first drives diagnosis and verdicts",
    )
    add(
        "--gain",
        choices=tuple(_GAINS),
        default="exponential",
        help="nDCG gain (default exponential); trec_eval and BEIR use linear",
    )
    add(
        "--min-grade",
        type=_whole_number(1, max(_GRADES)),
        default=1,
        metavar="N",
        help="lowest relevant grade (default 1)",
    )
    if reports:
        add(
            "--significance",
            nargs="?",
            const="auto",
            choices=("t", "permutation", "auto"),
            help="add tests and the label range; by default t, or permutation when queries have groups",
        )
        add(
            "--note",
            type=_from_argv,
            action="append",
            default=[],
            metavar="TEXT",
            help="what differs between the runs; printed in both reports",
        )
        add("--lang", choices=("en", "zh"), default="en", help="language of report.md and the scorecard")


def _options(args: argparse.Namespace, inputs: Sequence[str]) -> _Options:
    if len(dict(args.field)) < len(set(args.field)):
        raise InputError(
            "--field gives one native key two sources. Fix: keep one, and rename the key in the other file."
        )
    return _Options(**vars(args), fields=dict(args.field), encodings=_assign_encodings(args.encoding, inputs))


def _command(
    parser: argparse.ArgumentParser, argv: Sequence[str] | None, job: Callable[[argparse.Namespace], int]
) -> int:
    """Run a script's job, and turn every way that it can end into an exit code."""
    try:
        try:
            with contextlib.redirect_stdout(io.StringIO()) as help_text:  # so that it, too, goes through _emit
                args = parser.parse_args(argv)
        except SystemExit as stop:
            _emit(help_text.getvalue(), sys.stdout, end="")
            return 2 if stop.code else 0
        return job(args)
    except InputError as error:
        problems = str(error).split("\n")
    except MemoryError:
        problems = ["out of memory. Fix: use fewer queries or a smaller k, and give runs as JSONL or sorted by query."]
    except KeyboardInterrupt:
        return 130
    with contextlib.suppress(InputError):
        _emit("\n".join(f"error: {_plain(problem, 2000)}" for problem in problems), sys.stderr)
    return 2


def _evaluate_files(args: argparse.Namespace) -> int:
    inputs = [args.qrels, *(path for _, path in args.run), *filter(None, [args.queries])]
    _check_names(name for name, _ in args.run)
    _check_outputs([path for path in (args.output_json, args.output_md) if path is not None], inputs)
    _spare_data(filter(None, (args.output_json, args.output_md)))
    reader = _Reader(_options(args, inputs))
    labels = reader.labels(args.qrels)
    if args.queries:
        reader.describe(args.queries, labels)
    runs = [reader.run(name, path, labels) for name, path in args.run]
    reader.finish()
    evaluation = _assess(labels, runs, reader.options, reader.unused_fields())
    _publish(evaluation, args.output_json, args.output_md)
    # Freeing it all takes a twentieth of the time. A cycle leaves that to the collector, which a script never runs.
    cycle: list[object] = [evaluation]
    cycle.append(cycle)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = _parser(
        "Score ranked search results against relevance labels, and compare each run with the first.\n"
        "Reads native JSONL, TREC, BEIR, MS MARCO, JSON, CSV and TSV files, plain or gzipped.",
        "evaluate.py --qrels qrels.jsonl --run old=old.jsonl --run new=new.jsonl --k 10 --output-md report.md",
    )
    add = parser.add_argument
    add("--qrels", required=True, metavar="FILE", help="relevance labels; they fix the set of queries")
    add(
        "--run",
        required=True,
        type=_named_run,
        action="append",
        metavar="NAME=FILE",
        help="ranked results; repeats, and the first is the baseline",
    )
    add("--output-json", metavar="FILE", help="write the complete report, for programs")
    add("--output-md", metavar="FILE", help="write the readable report")
    _add_scoring_flags(parser, k=10)
    _add_reading_flags(parser, runs=True)
    return _command(parser, argv, _evaluate_files)


if __name__ == "__main__":
    gc.disable()  # next to nothing becomes garbage in a cycle, and searching for it would take a third of the time
    _exit_code = main()
    gc.freeze()  # nor need the interpreter search at exit
    sys.exit(_exit_code)
