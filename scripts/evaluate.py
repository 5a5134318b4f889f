#!/usr/bin/env python3
"""Relevance labels and ranked runs in, reports out.

The sections follow the data:

    1. Types    what every step passes to the next
    2. Metrics  one function and one row each
    3. Read     native JSONL becomes Labels and Runs, or a list of problems
    4. Compare  Evaluation: means, deltas, regressions and warnings
    5. Say      Voice, and the analyses that turn an Evaluation into Blocks
    6. Spell    Blocks as Markdown or for the terminal, and report.json
    7. Command  the table of flags, safe writing, `evaluate` and `main`

Copied alone, this file reads native JSONL and writes both reports. Beside the package evallib, `evaluate` and `main`
hand over to that, which adds other formats and more flags, and uses the names here that have no underscore. Users may
rely on `__all__` alone.
"""

from __future__ import annotations

import argparse
import codecs
import contextlib
import errno
import gc
import hashlib
import heapq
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
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, compress, count, islice, repeat, zip_longest
from json.encoder import encode_basestring
from operator import attrgetter, eq, itemgetter, mul, not_, sub
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Optional, TextIO

if not TYPE_CHECKING:  # evallib's type checks see every name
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
_ALL_IN_DETAIL = 4  # runs; of more, a report gives three in detail
DETAILED = 10  # queries of each run whose lists a report can show
_BLOCK = 64 * 2**10  # characters; few enough for a block's tokens to stay in the processor's cache
_GRADES = frozenset(range(5))
_PACKAGE = "_retrieval_eval"
_NEEDS_SKILL = "put the skill's other scripts, the folder evallib, beside evaluate.py"

Json = dict[str, Any]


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
    """The flags, checked. `options_of` makes them."""

    k: tuple[int, ...] = (10,)
    scale: Scale = Scale()
    note: Sequence[str] = ()
    ignore_unknown_queries: bool = False
    dedupe: bool = False
    encoding: Mapping[str, str] = {}  # by file, where it is not UTF-8
    outputs: Mapping[str, str] = {}  # the path that each --output flag names
    given: frozenset[str] = frozenset()  # the names of the flags that were given; a switch needs no field of its own

    # The opt-in flags, which --help describes where they are at hand.
    lang: str = "en"
    order: str = "score"
    field: Sequence[Any] = ()
    where: Sequence[tuple[str, str]] = ()
    queries: object = None  # a path, or Python data
    docs: Mapping[str, object] = {}  # by run, with "" for all runs
    grades: Mapping[str, float] = {}
    ignore_identical_ids: bool = False
    match: str = ""
    any_of: bool = False
    page_offset: int = 0
    source_root: str = ""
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
    baseline: str = ""
    live: Collection[str] = ()  # the runs that the runner collects
    fresh: Collection[str] = ()  # those of them that it has just collected, and did not find whole
    gate: Any = None

    # What those flags need of each ranked list.
    kept_depth: int = 0
    wants_scores: bool = False


class Flag(NamedTuple):
    """A flag, which is also a keyword in Python and a key of --config."""

    name: str  # with _ where the command line has -
    group: str  # its heading in --help; without one, only --config and Python can give it
    form: str  # of its value: a|b is a choice, [A] may be left out, FILE and FOLDER are paths, and a switch has none
    help: str
    check: Callable[[Any], Any] = bool  # makes the field of Options from a text or a Python value, or raises ValueError
    repeats: bool = False  # then `check` gets all the values, as a list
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
    messages: Sequence[Message] = ()
    path: str = ""  # as it was given; "" for Python data
    fields: Sequence[str] = ()  # the values of --field that pin how its keys were read
    unread: Sequence[str] = ()  # its other keys

    def as_json(self) -> Json:
        keys = {"fields": self.fields, "unread": self.unread} if self.fields or self.unread else {}
        return {"file": self.file, "format": self.format, "notes": list(map(in_english, self.messages)), **keys}


class Query(NamedTuple):
    grades: dict[str, float]
    ideal: tuple[float, ...] = ()  # the grades, best first
    query: str = ""
    category: str = ""
    group: str = ""


class Answer(NamedTuple):
    """What is kept of a ranked list, however deep it was."""

    packed: str | tuple[str, ...]  # see `top`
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
    cover: Any = None  # what the list meets of labels that are targets
    forbidden: Sequence[tuple[int, str]] = ()  # in `top`: the rank of each result that must not come back, and its name
    forbidden_kept: Sequence[int] = ()  # the ranks of such results in `kept`
    files: Sequence[str] = ()  # each result's file, at most to rank 10 * k, if `top` does not tell enough
    asked: Json | None = None  # what the runner saved of the question and the depth that it asked for

    @property
    def top(self) -> list[str]:
        """The ids down to the first cutoff. As one text, ten take a fifth of the memory that their list would."""
        return self.packed.split("\n") if isinstance(self.packed, str) else list(self.packed)

    def with_top(self, ids: list[str]) -> Answer:
        return self._replace(packed=_packed(ids))


def _packed(ids: list[str]) -> str | tuple[str, ...]:
    text = "\n".join(ids)
    return text if text.count("\n") == len(ids) - 1 else tuple(ids)


NO_LABELS = Query({})
NO_ANSWER = Answer(_packed([]), [])


class Labels(NamedTuple):
    queries: dict[str, Query]
    origin: Origin
    labelled: bool = True  # else these are only questions
    targets: Any = None  # what labels that are not plain ids stand for
    forbidden: Mapping[str, Sequence[Any]] = {}  # for the queries that have any: what must not come back
    weights: Mapping[str, float] | None = None  # of the queries that are in a mean
    tags: Mapping[str, Mapping[str, object]] = {}  # for each key of --by, its value for each query that has one
    left_out: Mapping[str, Query] = {}  # by --where


class Run(NamedTuple):
    name: str
    origin: Origin
    answers: dict[str, Answer]
    ignored: int = 0  # queries that the labels lack
    matching: Any = None  # what matching its results to targets found out about the whole run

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


def pasted(words: Iterable[str]) -> str:
    """Words as a shell needs them."""
    return " ".join(w if re.fullmatch(r"[\w.,=/:#+@-]+", w) else "'" + w.replace("'", "'\\''") + "'" for w in words)


def natural(name: str) -> tuple[str, int, str]:
    """Sort key that puts q2 before q10. Reports use it so that the order of a file changes nothing."""
    return name.rstrip("0123456789"), len(name), name


def in_natural_order(queries: dict[str, Query]) -> dict[str, Query]:
    numbered = not "".join(queries).strip("0123456789")  # then the key is not worth building
    order = sorted(sorted(queries), key=len) if numbered else sorted(queries, key=natural)
    return queries if order == list(queries) else dict(zip(order, map(queries.__getitem__, order)))


def is_number(value: object) -> bool:
    """Whether a JSON value is a finite number. A boolean is not."""
    return (type(value) is float or type(value) is int) and abs(value) <= sys.float_info.max


def has_folder(text: str) -> bool:
    return "/" in text or "\\" in text


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return str(value) if is_number(value) else json.dumps(value, ensure_ascii=False, sort_keys=True)


# ---- 2. Metrics: one function and one row each ---------------------------------------------------


def discount(rank: int) -> float:
    return 1 / math.log2(rank + 1)


class Ranking(NamedTuple):
    """All that a metric sees of a scored query. The examples below have labels {a: 1, b: 1} and results [a, x]."""

    judged: Sequence[tuple[int, float]]  # rank and grade of every labelled result, at any depth, of grade 0 too
    ideal: Sequence[float]  # the grades of all labels, best first
    scale: Scale
    cover: Any = None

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


def columns_of(metrics: Sequence[Metric], options: Options) -> dict[str, Column]:
    columns = [Column(metric, k) for k in options.k for metric in metrics if metric.cutoff == "k"]
    columns += [Column(metric, 0) for metric in metrics if not metric.cutoff]
    for size in options.context_chars:
        columns += [Column(metric, size) for metric in metrics if metric.cutoff == "characters"]
    return {column.key: column for column in columns}


_RANK_AND_GRADE = itemgetter(0, 1)
Scores = Mapping[str, Optional[float]]  # of one query, by column; None if it has no relevant label


def _scorer(columns: Mapping[str, Column], scale: Scale) -> Callable[[Query, Answer], Scores]:
    @lru_cache(maxsize=2**14)  # with sparse labels, most queries share a few patterns
    def measure(ideal: tuple[float, ...], cover: Any, *judged: tuple[int, float]) -> Scores:
        if not scale.scores(ideal):
            return dict.fromkeys(columns)
        ranking = Ranking(judged, ideal, scale, cover)
        return {key: column.metric.measure(ranking, column.k) for key, column in columns.items()}

    return lambda query, answer: measure(query.ideal, answer.cover, *map(_RANK_AND_GRADE, answer.judged))


# ---- 3. Read: native JSONL becomes labels and runs, or a list of problems ------------------------

_FLOAT_IDS = "write ids as text; pandas turns 12 into 12.0 in a column with a gap, unless it has dtype=str"
_SAME_IDS = "use the same query ids in both files"
_NO_ERROR = ("", "nan", "na", "n/a", "<na>", "none", "null", "false", "0", "0.0")
_UNDECODED = "\udcff"  # stands for bytes that are not text, so that their line can be named
codecs.register_error("retrieval-eval", lambda error: (_UNDECODED, getattr(error, "end", 0)))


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
    level = [value] if end - start > 2 * MAX_NESTING else []
    for _ in range(MAX_NESTING + 1):
        if not (level := gc.get_referents(*level)):  # what these lists and objects hold, gathered without a loop
            return value, end
    raise RecursionError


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


_SECRET_NAME = r"(?:(?:api|access|secret|private|subscription)[-_ ]?key|token|secret|passw(?:or)?d|pwd|credentials?)"
_SECRET_VALUE = r"""(?:"[^"]{0,500}"|'[^']{0,500}'|[^\s&;,)}]+)"""
_SECRETS = (  # the group is what stays
    r"(://)(?:[^\s/:@]{0,200}:\S{0,200}|[^\s/]{1,200})(?=@)",  # https://user:password@host
    r"(?i)\b(bearer |(?:authorization|cookie)\W{0,3}[:=]\W{0,3})[^\n'\"]+",  # a header
    rf"(?i)({_SECRET_NAME}\\?['\"]? ?[=:] ?|--[a-z-]{{0,20}}{_SECRET_NAME} ){_SECRET_VALUE}",  # api_key=X, --token X
    rf"(?i)((?:key|sig|signature|auth|pass)=){_SECRET_VALUE}",  # words that are too common before a colon
    r"()\b(?:[sp]k[-_]|gh[pos]_|hf_|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{12,}",  # tokens that are known by their start
)


def masked(error: str) -> str:
    """An error without the credentials that clients put into theirs, since reports and logs get published."""
    for pattern in _SECRETS:
        error = re.sub(pattern, r"\1***", error)
    return error


def is_error(value: object) -> bool:
    """Whether an `error` says that a query failed. pandas and spreadsheets have many ways to say that it did not."""
    return bool(value) and str(value).strip().casefold() not in _NO_ERROR


def refuse_all(problems: list[str]) -> None:
    if len(problems) > _MAX_PROBLEMS:
        problems = [*problems[:_MAX_PROBLEMS], f"stopped after {_MAX_PROBLEMS} problems; there are more."]
    if problems:
        raise InputError("\n".join(problems))


class Source:
    """One input, with the problems and notes that reading it has given. Each way of reading starts from its top."""

    def __init__(self, path: str, encoding: str | None = None, opener: Callable[[], Any] | None = None) -> None:
        self.path = path
        self.encoding = encoding or "utf-8"
        self.opener: Callable[[], Any] = opener or partial(open, path, "rb")
        self.line_of: Callable[[int], int] = int  # for a syntax whose records are numbered by their places
        self.id_types: tuple[type, ...] = (str, int)
        self.problems: list[str] = []
        self.notes: dict[str, Message] = {}

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        try:
            with self.opener() as file:
                if file.peek(2).startswith(b"\x1f\x8b"):
                    import gzip

                    file = gzip.GzipFile(fileobj=file)
                encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
                yield io.TextIOWrapper(file, encoding, "retrieval-eval")
        except UnicodeError:
            self.decoded(_UNDECODED, 1)
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or f"the gzip data is damaged ({error})"
            self.refuse(0, f"cannot be read: {cause}", "check the path, and that the file is complete")

    def check_size(self) -> None:
        """Refuse a file that is too large to keep in memory."""
        with self.opened() as stream:
            stream.buffer.seek(MAX_WHOLE)
            if stream.buffer.read(1):
                cause = f"this file must be read whole, and is larger than the limit of {MAX_WHOLE >> 20} MiB"
                self.refuse(
                    0, cause, "use fewer queries; a run as JSONL, or as rows sorted by query, can have any size"
                )

    def decoded(self, text: str, line: int) -> str:
        """Text that starts on that line, unless some of its bytes were none."""
        if _UNDECODED in text or (line == 1 and "\0" in text[:4]):
            fix = "save it as UTF-8 (a workbook as CSV UTF-8), or name its encoding, such as gbk or utf-16, "
            fix += "with --encoding NAME, or for this file alone with --encoding FILE=NAME"
            line += text.partition(_UNDECODED)[0].count("\n") if _UNDECODED in text else 0
            self.refuse(line, f"the file is not {self.encoding.upper()} text", fix)
        return text

    def text(self) -> str:
        self.check_size()
        with self.opened() as stream:
            return self.decoded(stream.read(), 1)

    def blocks(self) -> Iterator[tuple[range, str]]:
        """Runs of whole lines, each line with its break, after their numbers."""
        lines = range(1, 1)
        with self.opened() as stream:
            while text := self.decoded(stream.read(_BLOCK) + stream.readline(MAX_LINE + 1), lines.stop):
                text += "" if text.endswith("\n") else "\n"
                lines = range(lines.stop, lines.stop + text.count("\n"))
                if len(text) - text.rfind("\n", 0, -1) - 2 > MAX_LINE:
                    cause = f"the line is over the limit of {MAX_LINE:,} characters"
                    self.refuse(lines[-1], cause, "write one record on each line")
                yield lines, text

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, numbered."""
        numbered = chain.from_iterable(zip(lines, text.split("\n")) for lines, text in self.blocks())
        return (pair for pair in numbered if pair[1] and not pair[1].isspace())

    def identifier(self, line: int, what: str, value: object) -> str:
        """An id as text, or "" after reporting that the value is none."""
        if type(value) in self.id_types and value != "":
            return as_text(value)
        state = "missing or empty" if value is None or value == "" else show(value)
        fix = _FLOAT_IDS if type(value) is float else "give it as non-empty text or a whole number"
        self.problem(line, f"{what} is {state}", fix)
        return ""

    def place(self, line: int) -> str:
        return f"{self.path}:{self.line_of(line)}" if line else self.path

    def problem(self, line: int, cause: str, fix: str) -> None:
        self.problems.append(f"{self.place(line)}: {cause}. Fix: {fix}.")
        if len(self.problems) > _MAX_PROBLEMS:
            self.finish()

    def refuse(self, line: int, cause: str, fix: str) -> NoReturn:
        """Report a problem after which the rest cannot be read."""
        self.problem(line, cause, fix)
        raise InputError("\n".join(self.problems))

    def finish(self) -> None:
        refuse_all(self.problems)

    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> None:
        """Count something for the report. The template gets `n` and the first `example`."""
        self.notes.setdefault(template, Message(code, template, {"n": 0, "example": example})).values["n"] += n

    def origin(self, syntax: str) -> Origin:
        return Origin(from_argv(os.path.basename(self.path)), syntax, list(self.notes.values()), self.path)


Records = Iterable[tuple[int, Json]]  # each after its line


def _native_records(source: Source) -> Records:
    for number, line in source.lines():
        try:
            record = parse_json(line) if line.lstrip().startswith("{") else {}
        except JSON_ERRORS as error:
            source.problem(number, *json_trouble(error))
            continue
        if "query_id" not in record:
            source.refuse(number, "this is not native JSONL", f"{_NEEDS_SKILL} to read other formats")
        yield number, record


def by_query(source: Source, records: Records) -> Iterator[tuple[int, str, Json]]:
    """The records with their query ids, each of which may come once."""
    seen: dict[str, int] = {}
    for line, record in records:
        query_id = record.get("query_id")
        if not (type(query_id) is str and query_id):
            query_id = source.identifier(line, "query_id", query_id)
        if query_id in seen:
            cause = f"query {show(query_id)} is repeated (first on line {source.line_of(seen[query_id])})"
            source.problem(line, cause, "keep one record for each query")
        elif query_id:
            seen[query_id] = line
            yield line, query_id, record


@lru_cache(maxsize=2**10)  # sparse labels repeat a few patterns, which can then share one tuple
def ideal_of(*grades: float) -> tuple[float, ...]:
    return tuple(sorted(grades, reverse=True))


def query_of(source: Source, line: int, record: Json, grades: dict[str, float]) -> Query:
    """A query with these grades, and with the record's question, category and group."""
    details = []
    for key in ("query", "category", "group"):
        value = record.get(key, "")
        if type(value) is not str:
            if value is not None and type(value) not in source.id_types:
                source.problem(line, f"{key} is {show(value)}", "give it as text, or leave it out")
            value = "" if value is None else as_text(value)
        details.append(value.strip())
    return Query(grades, ideal_of(*grades.values()), *details)


def _read_labels(source: Source) -> Labels:
    queries = {}
    for line, query_id, record in by_query(source, _native_records(source)):
        grades = record.get("relevance")
        if type(grades) is not dict or "" in grades or not all(map(Scale().holds, grades.values())):
            fix = f'write it as {{"document id": grade}} with whole grades from 0 to 4, or {_NEEDS_SKILL}'
            source.refuse(line, "relevance is missing, or holds something else than grades", fix)
        if record.keys() & {"targets", "forbidden"}:
            source.refuse(line, "these labels are more than ids", _NEEDS_SKILL)
        queries[query_id] = query_of(source, line, record, {doc: int(grade) for doc, grade in grades.items()})
    if not queries:
        source.refuse(0, "the input holds no queries", "check the step that wrote it")
    source.finish()
    return Labels(in_natural_order(queries), source.origin("native JSONL"))


def report_repeat(source: Source, line: int, query_id: str, docs: Sequence[str]) -> None:
    cause = f"document {show(Counter(docs).most_common(1)[0][0])} is repeated for query {show(query_id)}"
    source.problem(
        line, cause, "list each document once, or pass --dedupe to keep its first place (as for chunks of one document)"
    )


def answer_of(docs: list[str], query: Query, options: Options, unique: set[str] | None = None) -> Answer:
    """What to keep of a ranked list. A label is met at its first place. `unique` is the list as a set, if at hand."""
    grades, top = query.grades, docs[: options.k[0]]
    found = (unique or set(docs)).intersection(grades)
    judged, unjudged = [], len(top)
    if len(found) < 8:  # a few searches in C beat one pass in Python
        for doc in found:
            judged.append((docs.index(doc) + 1, grades[doc], doc))
            unjudged -= top.count(doc)
    else:
        ranks = dict(zip(reversed(docs), range(len(docs), 0, -1)))
        judged = [(ranks[doc], grades[doc], doc) for doc in found]
        unjudged -= sum(map(found.__contains__, top))
    judged.sort()
    answer = Answer(_packed(top), judged, len(docs), unjudged)
    if judged and judged[-1][0] > len(top) and has_folder("".join(top)):  # a folder may be crowding that label out
        answer = answer._replace(files=docs[: min(judged[-1][0], 10 * len(top))])
    return answer._replace(kept=docs[: options.kept_depth]) if options.kept_depth else answer


def with_details(source: Source, line: int, record: Json, answer: Answer) -> Answer:
    """The answer, with what its record says beside the list. A query that failed has no results."""
    latency, rule, removed, asked = map(record.get, ("latency_ms", "filter", "repeats_removed", "asked"))
    if latency is not None and not (is_number(latency) and latency >= 0):
        source.problem(line, f"latency_ms is {show(latency)}", "use a finite number from 0 up, or null if not measured")
    asked = asked if type(asked) is dict else None
    if "error" in record and is_error(record["error"]):
        return NO_ANSWER._replace(latency=latency, error=masked(as_text(record["error"])), asked=asked)
    repeats = answer.repeats + (removed if type(removed) is int and 0 < removed <= MAX_RESULTS else 0)
    return answer._replace(
        repeats=repeats, latency=latency, filter=None if rule is None else as_text(rule), asked=asked
    )


def answer_in(source: Source, options: Options, line: int, query_id: str, record: Json, query: Query) -> Answer:
    """The answer in a record that lists its results by id."""
    docs = [] if "error" in record and is_error(record["error"]) else record.get("doc_ids")
    if type(docs) is not list:
        cause = "doc_ids is missing" if docs is None else f"doc_ids is {show(docs)}, not a list"
        source.problem(line, cause, "list the document ids, best first, or write [] for no results")
        return NO_ANSWER
    if len(docs) > MAX_RESULTS:
        source.refuse(line, f"the list is over the limit of {MAX_RESULTS:,} results", "cut it nearer to k")
    try:
        "".join(docs)  # the quickest test that all are text
    except TypeError:
        docs = [str(doc) if type(doc) is int else source.identifier(line, "a document id", doc) for doc in docs]
    unique = set(docs)
    if "" in unique and not source.problems:
        source.identifier(line, "a document id", "")
    if len(unique) == len(docs):
        answer = answer_of(docs, query, options, unique)
    else:
        if not options.dedupe:
            report_repeat(source, line, query_id, docs)
        answer = answer_of(list(dict.fromkeys(docs)), query, options)._replace(repeats=len(docs) - len(unique))
    return answer if len(record) == 2 and docs else with_details(source, line, record, answer)


Judge = Callable[[int, str, Json, Query], Answer]  # takes a record after its line and its query's id


def answers_in(
    source: Source, records: Records, labels: Labels, options: Options, judge: Judge, adopts: bool = False
) -> tuple[dict[str, Answer], dict[str, int]]:
    """A run's answers, and the line of each query that was skipped. With `adopts`, the labels may lack a query."""
    queries = labels.queries
    stranger = NO_LABELS if adopts else None
    answers: dict[str, Answer] = {}
    unknown: dict[str, int] = {}
    for line, query_id, record in by_query(source, records):
        if query := queries.get(query_id, stranger):
            answers[query_id] = judge(line, query_id, record, query)
        elif options.ignore_unknown_queries:
            unknown[query_id] = line
        else:
            cause = (
                f"query {show(query_id)} is not in the labels, which have ids like {show(next(iter(queries), None))}"
            )
            floats = query_id.removesuffix(".0") in queries or query_id + ".0" in queries
            source.problem(
                line,
                cause,
                _FLOAT_IDS if floats else f"{_SAME_IDS}, or skip such queries with --ignore-unknown-queries",
            )
    source.finish()
    return answers, unknown


def run_of(name: str, origin: Origin, answers: dict[str, Answer], unknown: Collection[str], labels: Labels) -> Run:
    """A run must answer some of the labelled queries."""
    if not (answers or unknown or labels.left_out):
        raise InputError(f"{origin.path or name}: the input holds no queries. Fix: check the step that wrote it.")
    if unknown and not answers:
        ours, theirs = (show(next(iter(ids), None)) for ids in (unknown, labels.queries))
        raise InputError(
            f"{origin.path or name}: no query in common: the run has {ours}, the labels {theirs}. Fix: {_SAME_IDS}."
        )
    if unknown:
        template = "skipped {n} {n:query|queries} that the labels lack, such as {example}"
        skipped = Message("unknown_queries", template, {"n": len(unknown), "example": next(iter(unknown))})
        origin = origin._replace(messages=[*origin.messages, skipped])
    return Run(name, origin, answers, len(unknown))


def _read_run(name: str, source: Source, labels: Labels, options: Options) -> Run:
    answers, unknown = answers_in(source, _native_records(source), labels, options, partial(answer_in, source, options))
    return run_of(name, source.origin("native JSONL"), answers, unknown, labels)


# ---- 4. Compare: deltas, regressions and warnings, gathered in an Evaluation ---------------------


def _latency(answers: Iterable[Answer]) -> Json:
    """Nearest rank: of 4 samples, p50 is the 2nd smallest and p95 the 4th."""
    samples = sorted([answer.latency for answer in answers if answer.latency is not None])
    summary: Json = {"samples": len(samples)}
    for percent in (50, 95):
        summary[f"p{percent}"] = samples[(percent * len(samples) + 99) // 100 - 1] if samples else None
    return summary


def depth_of(answers: Iterable[Answer]) -> int:
    """How deep a run was saved: the length that nine in ten of its lists share, or else the longest."""
    lengths = Counter(filter(None, map(attrgetter("length"), answers)))
    enough = 0.9 * sum(lengths.values())
    return next((length for length, n in lengths.items() if n >= enough), max(lengths, default=0))


def _count_answers(
    labels: Labels, run: Run, answers: Sequence[Answer], unscored: Iterable[str], options: Options
) -> Json:
    """`answers` go with the labels' queries."""
    lengths = list(map(attrgetter("length"), answers))
    without = dict(compress(zip(labels.queries, answers), map(not_, lengths)))  # any results
    missing = [query_id for query_id in without if query_id not in run.answers]
    failed = [query_id for query_id, answer in without.items() if answer.error]
    empty = [q for q, answer in without.items() if q in run.answers and not answer.error]
    answered = len(answers) - len(missing) - len(failed)
    return {
        "answered": answered,
        "answered_share": answered / len(answers),
        "missing_queries": missing,
        "failed_queries": failed,
        "empty_queries": [q for q in empty if options.scale.scores(labels.queries[q].ideal)]
        if labels.labelled
        else None,
        "false_answers": [q for q in unscored if q not in without] if labels.labelled else None,
        "returned": sum(n * min(length, options.k[0]) for length, n in Counter(lengths).items()),
        "unjudged": sum(map(attrgetter("unjudged"), answers)),
        "depth": depth_of(answers),
        "ignored_queries": run.ignored,
        "repeats_removed": sum(map(attrgetter("repeats"), answers)),
    }


def digest(start: str, by_query: Mapping[str, Any], recipe: Callable[[Any], object], end: str, gap: str) -> str:
    """That of a JSON text around {query: recipe}, with `gap` after each , and :. It is never in memory whole."""
    found, ids = hashlib.sha256(start.encode()), sorted(by_query)
    encode = json.JSONEncoder(sort_keys=True, separators=("," + gap, ":" + gap), check_circular=False).encode
    for at in range(0, len(ids), 1000):
        some = ids[at : at + 1000]
        text = encode(dict(zip(some, map(recipe, map(by_query.__getitem__, some)))))[1:-1]
        found.update((f",{gap}{text}" if at else text).encode())
    found.update(end.encode())
    return found.hexdigest()[:16]


def fingerprint(labels: Labels) -> str:
    """The labels' version. Stored reports are compared by it, so its recipe must never change."""
    return digest("{", labels.queries, attrgetter("grades"), "}", "")


def _difference(new: float | None, old: float | None) -> float | None:
    return None if new is None or old is None else new - old


class _Move(NamedTuple):
    """Where a relevant document of the baseline's top k went."""

    doc_id: str
    grade: float
    baseline_rank: int
    candidate_rank: int | None

    def cost(self, lead: Column, scale: Scale) -> float:
        """The gain that it lost, if the lead metric feels that."""
        kept = 0.0
        if self.candidate_rank and self.candidate_rank <= (lead.k or MAX_RESULTS):
            kept = discount(self.candidate_rank)
        if lead.metric.name != "ndcg" and not scale.relevant(self.grade):
            return 0.0
        if kept and lead.metric.name in ("recall", "precision"):
            return 0.0
        return scale.worth(self.grade) * (discount(self.baseline_rank) - kept)


def _regression(query: Query, old: Answer, new: Answer, lead: Column, scale: Scale) -> Json:
    """The causes of a loss, and the document that lost the most gain."""
    new_ranks = {doc: rank for rank, _, doc in new.judged}
    moves = [
        _Move(doc, grade, rank, new_ranks.get(doc))
        for rank, grade, doc in old.judged
        if grade and rank <= (lead.k or MAX_RESULTS)
    ]
    costly = [move for move in moves if move.cost(lead, scale) > 0]
    lost = max(costly, key=lambda move: move.cost(lead, scale), default=None)
    if new is NO_ANSWER or new.error:
        causes = ["failed_query" if new.error else "missing_query"]
    else:
        applies = {
            "missed_recall": any(move.candidate_rank is None for move in moves),
            "ranking_change": not lost or any((move.candidate_rank or 0) > move.baseline_rank for move in moves),
            "filter_change": None not in (old.filter, new.filter) and old.filter != new.filter,
            "label_gap": bool(set(new.top).difference(old.top, query.grades)),
        }
        causes = [cause for cause, holds in applies.items() if holds]
    return {"causes": causes, "lost": lost and lost._asdict()}


class _Odds(NamedTuple):
    """What the judged top results are like, to stand in for the unjudged ones."""

    relevant: float  # their share
    worth: float  # their mean gain

    @classmethod
    def of(cls, runs: Iterable[Run], k: int, scale: Scale) -> _Odds:
        answers = chain.from_iterable(run.answers.values() for run in runs)
        grades = [grade for answer in answers for rank, grade, _ in answer.judged if rank <= k] or [0]
        return cls(sum(map(scale.relevant, grades)) / len(grades), math.fsum(map(scale.worth, grades)) / len(grades))

    def merit(self, answer: Answer, lead: Column, scale: Scale) -> float:
        """What a list can expect by the lead metric, but for a factor that all lists of its query share.

        A metric that is not named here goes by DCG.
        """
        name = lead.metric.name
        grades = {rank: grade for rank, grade, _ in answer.judged}
        total = 0.0
        none_yet = 1.0  # the chance that no result above is relevant
        for rank in range(1, min(answer.length, lead.k or len(answer.top)) + 1):
            chance = scale.relevant(grades[rank]) if rank in grades else self.relevant
            if name in ("hit", "mrr"):
                total += none_yet * chance / (rank if name == "mrr" else 1)
                none_yet *= 1 - chance
            elif name in ("precision", "recall"):
                total += chance
            else:
                total += (scale.worth(grades[rank]) if rank in grades else self.worth) * discount(rank)
        return total


def unanswered(coverage: Json) -> list[str]:
    return [*coverage["missing_queries"], *coverage["failed_queries"]]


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
    if short := len([answer for answer in answers if answer.repeats and answer.length < k]):
        template = "that leaves {n} {n:list|lists} shorter than k = {k}; ask for more, if any (eval_runner.py --depth)"
        yield Message("short_after_dedupe", template, {"n": short, "k": k})
    if answers and all(answer.length < k for answer in answers):
        template = "every list is shorter than k = {k} (the longest has {n}), and an empty slot counts as a miss"
        yield Message("short_lists", template, {"k": k, "n": max(answer.length for answer in answers)})
    if len(answers) > 1 and answers[0].length and all(answer.packed == answers[0].packed for answer in answers):
        template = "every query got the same results; check that the query reaches the engine"
        yield Message("identical_lists", template, {})


def about(name: str, messages: Iterable[Message]) -> list[Message]:
    """The warnings among the messages, each led by the name of its run or file."""
    return [Message(m.code, "{name}: {message}", {"name": name, "message": m}) for m in messages if m.code]


class Finding(NamedTuple):
    """What an analysis returns. It changes nothing that it is given."""

    data: Json = {}  # merged into report.json: objects key by key, while any other value takes the place
    warnings: Sequence[Message] = ()
    blocks: Callable[[Voice], Iterable[Block]] = lambda say: ()  # called when all the findings are in


def _merge(into: Json, more: Mapping[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        else:
            into[key] = value


class Evaluation:
    """The runs, scored and compared with the first, and what the analyses found."""

    def __init__(self, options: Options, labels: Labels, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
        self.options = options
        self.labels = labels
        self.weights = labels.weights
        runs = sorted(runs, key=lambda run: run.name != self.options.baseline)
        self.runs = {run.name: run for run in runs}
        self.baseline = runs[0].name
        self.columns = columns_of(metrics, options)
        self.k = options.k[0]  # the cutoff that decides
        self.lead = self.options.lead or f"ndcg@{self.k}"
        self.score = _scorer(self.columns, self.options.scale)

        # These lists go with the labels' queries, since a walk through one is far quicker than a lookup for each query.
        queries = labels.queries
        self._is_scored = list(map(cache(options.scale.scores), map(attrgetter("ideal"), queries.values())))
        self._answers = {run.name: list(map(run.answers.get, queries, repeat(NO_ANSWER))) for run in runs}
        self._scores = {name: list(map(self.score, queries.values(), own)) for name, own in self._answers.items()}
        self.scored = list(compress(queries, self._is_scored))

        # report.json, but for its rows of queries, which `as_json` adds.
        self.data: Json = {"schema_version": SCHEMA_VERSION, "settings": self._settings(), "qrels": self._qrels()}
        self.categories = self._categories()
        self.data["runs"] = {run.name: self._summary(run) for run in runs}
        self.comparisons = self.data["comparisons"] = {run.name: self._compare(run) for run in runs[1:]}

        self.ranked = sorted(self.runs, key=lambda name: -round(self.lead_mean(name), 12))  # the best run first
        self.shown = self._shown()  # the runs in detail: the baseline first
        self.focus = next((name for name in self.ranked if name != self.baseline), self.baseline)  # the best candidate

        self.findings: list[Finding] = []
        self.warnings: list[Message] = []

    def add(self, finding: Finding) -> None:
        _merge(self.data, finding.data)
        self.findings.append(finding)
        self.warnings += finding.warnings

    @cached_property
    def _places(self) -> dict[str, int]:
        return dict(zip(self.labels.queries, count()))

    def _rows_of(self, name: str, query_ids: Iterable[str] | None) -> Iterable[Any]:
        if query_ids is None or query_ids is self.scored:
            return compress(self._scores[name], self._is_scored)
        return map(self._scores[name].__getitem__, map(self._places.__getitem__, query_ids))

    def answers(self, name: str) -> list[Answer]:
        """A run's answer to each scored query."""
        return list(compress(self._answers[name], self._is_scored))

    def values(self, name: str, key: str, query_ids: Iterable[str] | None = None) -> list[float]:
        """One column of one run, for these queries or else the scored ones."""
        return list(map(itemgetter(key), self._rows_of(name, query_ids)))

    def deltas(self, name: str, key: str) -> list[float]:
        return list(map(sub, self.values(name, key), self.values(self.baseline, key)))

    def mean(self, values: Iterable[float], query_ids: Sequence[str]) -> float | None:
        """fsum is exact, so a mean does not depend on the order of the queries. No data is None, never 0."""
        if not self.weights:
            return math.fsum(values) / len(query_ids) if query_ids else None
        weights = list(map(self.weights.__getitem__, query_ids))
        total = math.fsum(weights)
        return math.fsum(map(mul, values, weights)) / total if total else None

    def measure(self, query: Query, answer: Answer, column: Column) -> float:
        """One column, which need not be among `columns`, for any answer to a scored query."""
        judged = list(map(_RANK_AND_GRADE, answer.judged))
        return column.metric.measure(Ranking(judged, query.ideal, self.options.scale, answer.cover), column.k)

    def lead_mean(self, name: str) -> float:
        return float(self.data["runs"][name]["mean"][self.lead] or 0)

    def lead_delta(self, name: str) -> float:
        return self.lead_mean(name) - self.lead_mean(self.baseline)

    @property
    def lead_title(self) -> str:
        return self.columns[self.lead].title

    def coverage(self, name: str) -> Json:
        return dict(self.data["runs"][name]["coverage"])

    def as_json(self) -> Json:
        """All of report.json."""
        report = self.outline()
        for summary in report["runs"].values():
            summary["per_query"] = {query_id: {**scores, **rest} for query_id, scores, rest in summary["per_query"]}
        return report

    def outline(self) -> Json:
        """The same, with an iterator of rows as each `per_query`. No other report needs them."""
        runs = {name: {**summary, "per_query": self._rows(name)} for name, summary in self.data["runs"].items()}
        warnings = [
            {"code": warning.code, "message": in_english(warning), "runs": self.concerned(warning)}
            for warning in self.warnings
        ]
        return {**self.data, "runs": runs, "warnings": warnings}

    def concerned(self, warning: Message) -> list[str]:
        """The runs that a warning names."""
        values = (value if isinstance(value, list) else [value] for value in warning.values.values())
        named = list(chain.from_iterable(values))
        return [name for name in self.runs if name in named]

    def _rows(self, name: str) -> Iterator[tuple[str, Scores, Json]]:
        """Each query's id, its scores, and the rest of its row."""
        deepest = max(self.options.k)
        added = self.data["runs"][name]["per_query"]
        for (query_id, query), answer, scores in zip(
            self.labels.queries.items(), self._answers[name], self._scores[name]
        ):
            found = [[rank, grade] for rank, grade, _ in answer.judged if grade and rank <= deepest]
            rest: Json = {"latency_ms": answer.latency, "unjudged": answer.unjudged, "top": answer.top, "found": found}
            if query.category:
                rest["category"] = query.category
            if query.group:
                rest["group"] = query.group
            if self.weights and query_id in self.weights:
                rest["weight"] = self.weights[query_id]
            if answer.error:
                rest["error"] = answer.error
            if query_id in added:
                rest.update(added[query_id])
            yield query_id, scores, rest

    def _shown(self) -> list[str]:
        """Of many runs, the baseline and the best two others that are not copies of each other."""
        if len(self.runs) <= _ALL_IN_DETAIL:
            return list(self.runs)
        distinct: dict[object, str] = {}
        for name in self.ranked:
            if name != self.baseline:
                distinct.setdefault(self.lead_mean(name) if self.scored else name, name)
        return [self.baseline, *islice(distinct.values(), 2)]

    def _categories(self) -> dict[str, list[str]]:
        """The scored queries of each category; empty if no query has a category."""
        names = set(map(attrgetter("category"), self.labels.queries.values()))
        if not any(names):
            return {}
        members: dict[str, list[str]] = {name or NO_CATEGORY: [] for name in sorted(names, key=natural)}
        for query_id in self.scored:
            members[self.labels.queries[query_id].category or NO_CATEGORY].append(query_id)
        return members

    def _settings(self) -> Json:
        options = self.options
        return {
            "k": list(options.k),
            "gain": options.scale.gain,
            "min_grade": options.scale.min_grade,
            "order": options.order,
            "dedupe": options.dedupe,
            "ignore_unknown_queries": options.ignore_unknown_queries,
            "note": "\n".join(options.note) or None,
        }

    def _qrels(self) -> Json:
        labels = self.labels
        unscored = compress(labels.queries, map(not_, self._is_scored)) if labels.labelled else ()
        return {
            "input": labels.origin.as_json(),
            "fingerprint": fingerprint(labels) if labels.labelled else None,
            "queries": len(labels.queries),
            "scored_queries": len(self.scored),
            "no_positive_queries": list(unscored),
        }

    def _means(self, name: str, query_ids: Sequence[str]) -> Json:
        rows = list(self._rows_of(name, query_ids))
        return {key: self.mean(map(itemgetter(key), rows), query_ids) for key in self.columns}

    def _summary(self, run: Run) -> Json:
        categories = {
            category: {"scored_queries": len(query_ids), "mean": self._means(run.name, query_ids)}
            for category, query_ids in self.categories.items()
        }
        answers, unscored = self._answers[run.name], self.data["qrels"]["no_positive_queries"]
        return {
            "input": run.origin.as_json(),
            "mean": self._means(run.name, self.scored),
            "coverage": _count_answers(self.labels, run, answers, unscored, self.options),
            "latency_ms": _latency(answers),
            "categories": categories,
            "per_query": {},  # what analyses add to the rows
        }

    def _regressions(self, run: Run, deltas: Mapping[str, float]) -> list[Json]:
        """The worst first."""
        baseline, lead, scale = self.runs[self.baseline], self.columns[self.lead], self.options.scale
        odds = _Odds.of([baseline, run], self.k, scale)
        regressions = []
        for query_id in sorted([q for q, delta in deltas.items() if delta < -TIE], key=deltas.__getitem__):
            old, new = baseline.answer(query_id), run.answer(query_id)
            why = _regression(self.labels.queries[query_id], old, new, lead, scale)
            doubted = "label_gap" in why["causes"] and not self.labels.targets
            undone = doubted and odds.merit(new, lead, scale) > odds.merit(old, lead, scale) - TIE
            regressions.append({"query_id": query_id, "delta": deltas[query_id], **why, "may_not_be_real": undone})
        return regressions

    def _compare(self, run: Run) -> Json:
        if not self.labels.labelled:
            return {"baseline": self.baseline}
        old, new = self.data["runs"][self.baseline], self.data["runs"][run.name]
        deltas = dict(zip(self.scored, self.deltas(run.name, self.lead)))
        gaps = deltas.keys() & {*unanswered(old["coverage"]), *unanswered(new["coverage"])}
        wins = len([delta for delta in deltas.values() if delta > TIE])
        regressions = self._regressions(run, deltas)
        delta = {key: _difference(value, old["mean"][key]) for key, value in new["mean"].items()}
        category_delta = {
            name: _difference(category["mean"][self.lead], old["categories"][name]["mean"][self.lead])
            for name, category in new["categories"].items()
        }
        fallen = sorted((change, name) for name, change in category_delta.items() if change and change < -TIE)
        return {
            "baseline": self.baseline,
            "delta": delta,
            "delta_unanswered": self.mean((deltas[q] if q in gaps else 0 for q in deltas), self.scored),
            "unanswered": len(gaps),
            "wins": wins,
            "ties": len(deltas) - wins - len(regressions),
            "losses": len(regressions),
            "category_delta": category_delta,
            "fell_while_mean_rose": [name for _, name in fallen] if (delta[self.lead] or 0) > TIE else [],
            "regressions": regressions,
        }


# ---- 5. Say: analyses, whose findings are blocks in either language ------------------------------

ROLES = ("decision", "doubt", "means", "detail", "method")  # in the order of a report


class Own(str):
    """Text of ours. Any other string that reaches a Voice is the user's."""


class Heading(NamedTuple):
    text: str
    level: int = 2


class Bullets(NamedTuple):
    lines: Sequence[str]
    alarming: bool = False


class Table(NamedTuple):
    rows: Sequence[Sequence[str]]  # the header first
    text_columns: Container[int] = (0,)  # the others hold figures
    folded: bool = False  # on the page, until it is opened


class Block(NamedTuple):
    """A part of a report. Its role alone decides where it stands."""

    role: str
    content: object  # a paragraph, Heading, Bullets or Table; or something that only the page draws, such as a plot


def plain(text: str, limit: int = 200) -> str:
    """Users' text on one short line, without control or direction-changing characters."""
    text = " ".join(shorten(text, 4 * limit).split())
    return shorten("".join(char for char in text if unicodedata.category(char) not in ("Cc", "Cf", "Cs")), limit)


@cache
def catalogue(lang: str) -> dict[str, str]:
    """Each English template in another language, from the files in that language's folder of assets/."""
    found: dict[str, str] = {}
    folder = os.path.join(os.path.dirname(HERE), "assets", lang)
    for name in sorted(name for name in os.listdir(folder) if name.endswith(".json")):
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            found.update(json.load(file))
    return found


class Voice(string.Formatter):
    """Fills templates in one language, for one medium: markdown, terminal or page.

    The English template is the key into the catalogue. `{n:query|queries}` picks a plural form, a list shows its first
    items and counts the rest, and None is "n/a". In the result, ** marks bold text, and users' text stands between
    \\x02 and \\x03, cut to `limit` characters.
    """

    def __init__(self, lang: str, medium: str = "markdown") -> None:
        self.lang = lang
        self.on_page = medium == "page"  # which keeps what the others cut
        self.in_terminal = medium == "terminal"
        self.limit = 60 if self.in_terminal else 200
        self.room = 40 if self.on_page else 8  # how long a list or a table may be
        self.catalogue = {} if lang == "en" else catalogue(lang)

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
        text = format(value, spec)
        return text if text.strip("+-0.%") else text.lstrip("+-")  # a figure that rounds to zero has no direction

    def format_field(self, value: object, format_spec: str) -> str:
        return self.show(value, format_spec)

    def paragraph(self, sentences: Iterable[str]) -> str:
        return Own(self(" ").join(sentences))

    def hidden(self, role: str, total: int, shown: int) -> list[Block]:
        """A line on what a list leaves out, if it does."""
        if total <= shown:
            return []
        return [Block(role, self("{n} more not shown; report.json has them all.", n=total - shown))]

    def query(self, query_id: str, query: Query) -> str:
        if query.query in ("", query_id):
            return self.show(query_id)
        return self("{name}: {message}", name=query_id, message=query.query)

    def link(self, text: str, run: str, ids: Sequence[str] = (), title: str = "", against: Run | None = None) -> str:
        """Text that names some queries of a run, or the whole run. Only the page makes a link of it."""
        return Own(text)


# -- The decision --


class Decision:
    """What to ship, in plain words and counts, and the table of standings."""

    def __init__(self, say: Voice, evaluation: Evaluation) -> None:
        self.say = say
        self.evaluation = evaluation
        self.metric = evaluation.lead_title

    def headline(self) -> Iterator[str]:
        say, evaluation = self.say, self.evaluation
        name, baseline = evaluation.focus, evaluation.baseline
        new, old = evaluation.lead_mean(name), evaluation.lead_mean(baseline)
        if len(evaluation.runs) == 1:
            template = "**{name} has {metric} {new:.4f}** over {n} scored {n:query|queries}."
        elif not round(new - old, 4):
            template = "**{name} ties with {baseline}**: {metric} is {new:.4f} for both."
        elif len(evaluation.runs) > 2 and new > old:
            template = "**{name} scores highest of {runs} runs**: {metric} {new:.4f}, against {old:.4f} for {baseline}."
        elif len(evaluation.runs) > 2:
            template = "**No run scores higher than {baseline}**: {metric} {old:.4f}, against {new:.4f} for {name}."
        elif new > old:
            template = "**{name} scores higher than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
        else:
            template = "**{name} scores lower than {baseline}**: {metric} {new:.4f} against {old:.4f} ({delta:+.4f})."
        figures = {
            "new": new,
            "old": old,
            "delta": new - old,
            "n": len(evaluation.scored),
            "runs": len(evaluation.runs),
        }
        yield say(template, name=name, baseline=baseline, metric=self.metric, **figures)
        winner, second, *_ = [*evaluation.ranked, ""]
        if second and baseline not in (winner, second):
            yield self.over_runner_up(winner, second)

    def over_runner_up(self, winner: str, second: str) -> str:
        delta = self.evaluation.lead_mean(winner) - self.evaluation.lead_mean(second)
        if not round(delta, 4):
            return self.say("{second} has the same score.", second=second)
        return self.say("It is {delta:.4f} ahead of {second}.", delta=delta, second=second)

    def _hits(self) -> str:
        """How often each run finds anything. Where a context leads, not within k, which favours large chunks."""
        say, evaluation = self.say, self.evaluation
        lead = evaluation.columns[evaluation.lead]
        in_context = lead.metric.cutoff == "characters"
        k = lead.k if in_context else evaluation.k
        key = evaluation.lead if in_context else f"hit@{k}"
        names = [name for name in evaluation.ranked if name in evaluation.shown]
        first, *hits = (sum(value >= 0.5 for value in evaluation.values(name, key)) for name in names)
        others = [say("{name} for {n}", name=name, n=n) for name, n in zip(names[1:], hits)]
        if in_context and others:
            template = (
                "{name} has at least half of the answer in its first {k:,} characters for {n} of {total} "
                "{total:query|queries}, {others}."
            )
        elif in_context:
            template = (
                "It has at least half of the answer in its first {k:,} characters for {n} of {total} "
                "{total:query|queries}."
            )
        elif others:
            template = "{name} has a relevant result in its top {k} for {n} of {total} {total:query|queries}, {others}."
        else:
            template = "It has a relevant result in its top {k} for {n} of {total} {total:query|queries}."
        return say(template, name=names[0], k=k, n=first, total=len(evaluation.scored), others=others)

    def counts(self) -> Iterator[str]:
        """The hits, and what failed queries do to the delta."""
        say, evaluation = self.say, self.evaluation
        yield self._hits()
        comparison = evaluation.comparisons.get(evaluation.focus)
        if comparison and comparison["unanswered"]:
            template = (
                "Of the delta of {name}, {part:+.4f} comes from {n} failed or missing {n:query|queries} "
                "and {rest:+.4f} from the rest."
            )
            part = comparison["delta_unanswered"]
            rest = comparison["delta"][evaluation.lead] - part
            yield say(template, name=evaluation.focus, part=part, n=comparison["unanswered"], rest=rest)
            if -part > abs(rest):
                yield say("**Mend those failures first**.")
        if evaluation.columns[evaluation.lead].metric.name == "ndcg":
            yield say("nDCG scores a ranking from 0 to 1.")

    def against_baseline(self, name: str) -> dict[str, str]:
        """A candidate's cells in the standings, by their headings."""
        say, comparison = self.say, self.evaluation.comparisons[name]
        delta = say.show(comparison["delta"][self.evaluation.lead], "+.4f")
        return {say("Against {baseline:40}", baseline=self.evaluation.baseline): delta}

    def standings(self) -> Iterator[Block]:
        say, evaluation = self.say, self.evaluation
        most = len(evaluation.runs) if say.on_page else say.room
        names = [name for place, name in enumerate(evaluation.ranked) if place < most or name == evaluation.baseline]
        timed = any(evaluation.data["runs"][name]["latency_ms"]["samples"] for name in names)
        head = [say("Run"), self.metric, *self.against_baseline(evaluation.focus), say("By query")]
        rows = [[*head, say("p95 (ms)")] if timed else head]
        for name in names:
            row = [say.link(say.show(name, "60"), name), f"{evaluation.lead_mean(name):.4f}"]
            if comparison := evaluation.comparisons.get(name):
                row += [*self.against_baseline(name).values(), say("{wins} better, {losses} worse", **comparison)]
            else:
                row += [say("(baseline)"), *[""] * (len(head) - 3)]
            if timed:
                row.append(_milliseconds(say, evaluation.data["runs"][name]["latency_ms"]["p95"], ".1f"))
            rows.append(row)
        yield Block("decision", Table(rows))
        yield from say.hidden("decision", len(evaluation.runs), len(names))

    def doubts(self) -> Iterator[str]:
        evaluation = self.evaluation
        if round(evaluation.lead_delta(evaluation.focus), 4):
            template = (
                "The gap between {name} and {baseline} may be chance: it was not tested, which --significance does."
            )
            yield self.say(template, name=evaluation.focus, baseline=evaluation.baseline)

    def blocks(self) -> Iterator[Block]:
        say = self.say
        if not self.evaluation.scored:
            sentence = say("**No query has a relevant label**, so nothing is scored and there is no winner.")
            yield Block("decision", sentence)
            return
        runs = self.evaluation.runs.values()
        matches = (answer.judged for run in runs for answer in run.answers.values())
        if len(runs) > 1 and not self.evaluation.lead_mean(self.evaluation.ranked[0]) and not any(matches):
            template = "**No result of any run matches a label**, so there is no winner. Check their ids and sources."
            yield Block("decision", say(template))
            return
        yield Block("decision", say.paragraph(self.headline()))
        yield Block("decision", say.paragraph(self.counts()))
        if len(runs) > 1:
            yield from self.standings()
            yield from (Block("doubt", doubt) for doubt in self.doubts())


def decision(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: Decision(say, evaluation).blocks())


# -- What could make it wrong --


def _same_top(old: Answer, new: Answer) -> bool:
    """Two chunkings may give one id to different texts, or to different places."""
    if old.packed != new.packed:
        return False
    depth = len(old.top)
    old_judged, new_judged = ([found for found in answer.judged if found[0] <= depth] for answer in (old, new))
    return old_judged == new_judged and all(map(eq, old.texts, new.texts[:depth]))


def _same_tops(evaluation: Evaluation, name: str) -> bool:
    old, new = evaluation.runs[evaluation.baseline], evaluation.runs[name]
    return all(_same_top(old.answer(query_id), new.answer(query_id)) for query_id in evaluation.labels.queries)


def _share(part: int, total: int) -> str:
    return f"{part}/{total} ({round(100 * part / total, 1):g}%)" if total else "0/0"


def _coverage_blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    labels = evaluation.labels
    has_unjudged = labels.labelled and not labels.targets
    rows = [[say("Run"), say("Answered"), say("Missing"), say("Failed")]]
    if has_unjudged:
        rows[0].append(say("Unjudged in top {k}", k=evaluation.k))
    for name in evaluation.runs if say.on_page else evaluation.shown:
        counts = evaluation.coverage(name)
        row = [say.show(name, "60"), _share(counts["answered"], len(labels.queries))]
        row += [str(len(counts["missing_queries"])), str(len(counts["failed_queries"]))]
        if has_unjudged:
            row.append(_share(counts["unjudged"], counts["returned"]))
        rows.append(row)
    yield Block("means", Heading(say("Coverage")))
    yield Block("means", Table(rows))
    if unscored := evaluation.data["qrels"]["no_positive_queries"]:
        template = "{n} {n:query has|queries have} no relevant label and {n:stays|stay} out of every mean: {ids:40}."
        yield Block("means", say(template, n=len(unscored), ids=unscored))


def coverage(evaluation: Evaluation) -> Finding:
    """What each run answered, and the signs that an input is not what it was taken for."""
    labels, runs = evaluation.labels, list(evaluation.runs.values())
    warnings = []
    for run in runs[1:]:
        if _same_tops(evaluation, run.name):
            template = "{candidate} and {baseline} have the same top results for every query"
            warnings.append(Message("identical_runs", template, {"candidate": run.name, "baseline": runs[0].name}))
    warnings += about(labels.origin.file, labels.origin.messages)
    for run in runs:
        found = _run_warnings(labels, run, evaluation.coverage(run.name), evaluation.options)
        warnings += about(run.name, [*found, *run.origin.messages])
    return Finding(warnings=warnings, blocks=lambda say: _coverage_blocks(say, evaluation))


def _chosen_warnings(evaluation: Evaluation) -> list[Message]:
    """With many runs, a few of each kind: first those about the runs in detail."""
    if len(evaluation.runs) <= _ALL_IN_DETAIL:
        return evaluation.warnings
    kinds: dict[str, list[Message]] = {}
    for warning in evaluation.warnings:
        kinds.setdefault(warning.code, []).append(warning)
    chosen = []
    for code, alike in kinds.items():
        alike.sort(key=lambda warning: -len(set(evaluation.concerned(warning)).intersection(evaluation.shown)))
        if len(alike) > 3:
            template = "{n} more of the kind {code}; report.json has them all"
            alike[2:] = [Message(code, template, {"n": len(alike) - 2, "code": code})]
        chosen += alike
    return chosen


# -- The means --


def _milliseconds(say: Voice, value: float | None, spec: str) -> str:
    return say.show(value, ".6g" if value and value > 1e5 else spec)


def with_deltas(say: Voice, values: Sequence[float | None]) -> list[str]:
    """The baseline's value, and each other one with its delta."""
    cells = [say.show(values[0], ".4f")]
    for value in values[1:]:
        delta = _difference(value, values[0])
        cells.append(say.show(value, ".4f") + ("" if delta is None else f" ({say.show(delta, '+.4f')})"))
    return cells


def _category_name(say: Voice, name: str) -> str:
    return say("(none)") if name == NO_CATEGORY else say.show(name, "40")


def _ranked_categories(evaluation: Evaluation) -> list[str]:
    """The category that fell most comes first, so that a capped list keeps it."""
    changes = [evaluation.comparisons[name]["category_delta"] for name in evaluation.shown[1:]]
    return sorted(evaluation.categories, key=lambda name: min((change[name] or 0 for change in changes), default=0))


def _score_table(say: Voice, evaluation: Evaluation, keys: Sequence[str], categories: Sequence[str] = ()) -> Table:
    """A run to a row, in all and then in each category."""
    rows = [[say("Category"), say("Run"), say("Scored"), *(evaluation.columns[key].title for key in keys)]]
    for category in [None, *categories]:
        for name in evaluation.ranked if say.on_page else evaluation.shown:
            run = evaluation.data["runs"][name]
            if category is None:
                title, scored, means = say("(all)"), evaluation.scored, run["mean"]
            else:
                title, scored = _category_name(say, category), evaluation.categories[category]
                means = run["categories"][category]["mean"]
            rows.append([title, say.show(name, "40"), str(len(scored)), *(say.show(means[key], ".4f") for key in keys)])
    return Table(rows, (0, 1)) if categories else Table([row[1:] for row in rows])


def _score_tables(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    """A table for each cutoff, and one for the further metrics. The terminal has the categories in the first."""
    order = ("hit", "mrr", "precision", "recall", "ndcg", "map")
    first, *others = ([f"{metric}@{k}" for metric in order] for k in evaluation.options.k)
    further = [key for key, column in evaluation.columns.items() if column.metric.name not in order]
    categories = _ranked_categories(evaluation) if say.in_terminal else []
    most = 24 // len(evaluation.shown)
    yield Block("means", _score_table(say, evaluation, first, categories[:most]))
    yield from say.hidden("means", len(categories), most)
    for keys in filter(None, [*others, further]):
        yield Block("means", _score_table(say, evaluation, keys))


def _latency_blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    names = evaluation.runs if say.on_page else evaluation.shown
    latencies = {name: evaluation.data["runs"][name]["latency_ms"] for name in names}
    rows = [[say("Run"), say("p50 (ms)"), say("p95 (ms)"), say("Samples")]]
    for name, latency in latencies.items():
        times = [_milliseconds(say, latency[key], ".3f") for key in ("p50", "p95")]
        rows.append([say.show(name, "60"), *times, f"{latency['samples']}/{len(evaluation.labels.queries)}"])
    if any(latency["samples"] for latency in latencies.values()):
        yield Block("means", Table(rows))
    elif not say.in_terminal:
        yield Block("means", say("No latency was recorded (0 samples)."))


def _mean_blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    if evaluation.labels.labelled:
        yield Block("means", Heading(say("Means")))
        columns = evaluation.columns
        if columns[evaluation.lead].metric.cutoff == "characters" and len(evaluation.runs) > 1:
            in_context = [key for key, column in columns.items() if column.metric.cutoff == "characters"]
            yield Block("means", _score_table(say, evaluation, in_context))  # the top k would favour large chunks
        elif say.in_terminal or (say.on_page and len(evaluation.shown) < len(evaluation.runs)):
            yield from _score_tables(say, evaluation)
        else:
            rows = [[say("Metric"), *(say.show(name, "60") for name in evaluation.shown)]]
            for key, column in columns.items():
                values = [evaluation.data["runs"][name]["mean"][key] for name in evaluation.shown]
                rows.append([column.title, *with_deltas(say, values)])
            yield Block("means", Table(rows))
    yield from _latency_blocks(say, evaluation)


def means(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: _mean_blocks(say, evaluation))


# -- Where it changed --


def _category_blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    names = _ranked_categories(evaluation)
    rows = [[say("Category"), say("Scored"), *(say.show(name, "60") for name in evaluation.shown)]]
    for category in names[: say.room]:
        entries = [evaluation.data["runs"][name]["categories"][category] for name in evaluation.shown]
        cells = with_deltas(say, [entry["mean"][evaluation.lead] for entry in entries])
        rows.append([_category_name(say, category), str(entries[0]["scored_queries"]), *cells])
    if names:
        yield Block("detail", Heading(say("{metric} by category", metric=evaluation.lead_title)))
        yield Block("detail", Table(rows))
        yield from say.hidden("detail", len(names), say.room)


def categories(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: _category_blocks(say, evaluation))


class Wording:
    """How a query's results and its loss are told, when the labels are ids."""

    def causes(self, say: Voice) -> dict[str, str]:
        return {
            "missing_query": say("the run lacks the query"),
            "failed_query": say("the query failed"),
            "missed_recall": say("a relevant document is no longer in the list"),
            "ranking_change": say("a relevant document moved down"),
            "filter_change": say("the filter changed"),
        }

    def loss(self, say: Voice, lost: Json, old: Answer, new: Answer, k: int) -> Iterator[str]:
        if lost["candidate_rank"]:
            template = "{doc_id} (grade {grade}) fell from rank {baseline_rank} to rank {candidate_rank}."
        elif new.length == k:
            template = (
                "{doc_id} (grade {grade}) was at rank {baseline_rank} and has left the top {k}. "
                "The list ends there, so it cannot tell how far."
            )
        else:
            template = "{doc_id} (grade {grade}) was at rank {baseline_rank} and is no longer returned."
        yield say(template, **lost, k=k)
        kept = {lost["doc_id"], *(doc for _, _, doc in new.judged)}
        gone = [doc for rank, grade, doc in old.judged if grade and rank <= k and doc not in kept]
        if gone and new.length:
            yield say("Also relevant, and no longer in the list: {docs:80}.", docs=gone)

    def marks(self, say: Voice, query: Query, answer: Answer) -> list[str]:
        """How each of the top results is judged."""
        grades = map(query.grades.get, answer.top)
        return ["?" if grade is None else f"**{grade:g}**" if grade else "0" for grade in grades]

    def results(self, say: Voice, run: Run, query_id: str) -> list[str]:
        return [say.show(doc, "80") for doc in run.answer(query_id).top]


def _causes(say: Voice, wording: Wording, regression: Json) -> list[str]:
    words = wording.causes(say)
    return [say("{name} ({code})", name=words[code], code=code) for code in regression["causes"] if code in words]


def _explanation(say: Voice, evaluation: Evaluation, wording: Wording, name: str, regression: Json) -> Iterator[str]:
    query_id, column = regression["query_id"], evaluation.columns[evaluation.lead]
    old, new = (evaluation.runs[each].answer(query_id) for each in (evaluation.baseline, name))
    (before,), (after,) = (evaluation.values(each, evaluation.lead, [query_id]) for each in (evaluation.baseline, name))
    template = "{metric} went from {before:.4f} to {after:.4f} ({delta:+.4f})."
    yield say(template, metric=column.title, before=before, after=after, delta=regression["delta"])
    if regression["lost"]:
        yield from wording.loss(say, regression["lost"], old, new, column.k)
    causes = _causes(say, wording, regression)
    yield say("{n:Cause|Causes}: {causes}.", n=len(causes), causes=causes)
    if new.error:
        yield say("Error: {error}.", error=new.error)
    elif "filter_change" in regression["causes"]:
        yield say("The filter was {old} and is now {new}.", old=old.filter, new=new.filter)
    elif new is not NO_ANSWER and new.length < min(evaluation.k, old.length):
        yield say("Hint: the list shrank to {n}, as a stricter filter or threshold would make it.", n=new.length)


def _side_by_side(say: Voice, evaluation: Evaluation, wording: Wording, name: str, query_id: str) -> Iterator[Block]:
    query = evaluation.labels.queries[query_id]
    head = [say("Rank")]
    columns = []
    for run in (evaluation.runs[evaluation.baseline], evaluation.runs[name]):
        head += [say.show(run.name, "60"), say("Grade")]
        columns += [wording.results(say, run, query_id), wording.marks(say, query, run.answer(query_id))]
    rows = [[str(rank), *cells] for rank, cells in enumerate(zip_longest(*columns, fillvalue=""), 1)]
    most = 30 if say.on_page else 10
    yield Block("detail", Table([head, *rows[:most]], (1, 3), folded=True))
    yield from say.hidden("detail", len(rows), most)


def _tally(say: Voice, wording: Wording, regressions: Sequence[Json]) -> Iterator[str]:
    counts = Counter(cause for regression in regressions for cause in regression["causes"])
    causes = [
        say("{name}: {n}", name=words, n=counts[code]) for code, words in wording.causes(say).items() if counts[code]
    ]
    yield say(
        "{n} {n:query|queries} got worse. The causes can overlap ({causes}).",
        n=len(regressions),
        causes=Own(say("; ").join(causes)),
    )
    if doubted := sum(regression.get("may_not_be_real", False) for regression in regressions):
        template = (
            "For {n} of them the drop may not be real ({code}): it would be undone if the unjudged results "
            "(grade ?) were relevant as often as the judged ones are."
        )
        yield say(template, n=doubted, code="label_gap")


def _regressions(say: Voice, evaluation: Evaluation, wording: Wording, name: str) -> Iterator[Block]:
    """The worst queries with their lists, and the next few in a line each."""
    regressions = evaluation.comparisons[name]["regressions"]
    if not regressions:
        return
    title = say("Worst regressions: {name} against {baseline}", name=name, baseline=evaluation.baseline)
    yield Block("detail", Heading(title))
    yield Block("detail", say.paragraph(_tally(say, wording, regressions)))
    in_full = DETAILED if say.on_page else 3
    some_are_real = not all(regression.get("may_not_be_real") for regression in regressions)
    lines = []
    for place, regression in enumerate(regressions[: in_full + 5]):
        query_id = regression["query_id"]
        query = say.link(say.query(query_id, evaluation.labels.queries[query_id]), name, [query_id])
        doubt = [say("This drop may not be real.")] if some_are_real and regression.get("may_not_be_real") else []
        if place < in_full:
            yield Block("detail", Heading(query, 3))
            yield Block("detail", say.paragraph([*_explanation(say, evaluation, wording, name, regression), *doubt]))
            yield from _side_by_side(say, evaluation, wording, name, query_id)
        else:
            codes = [code for code in regression["causes"] if code in wording.causes(say)]
            line = say("{query} {delta:+.4f} ({causes}).", query=query, delta=regression["delta"], causes=codes)
            lines.append(say.paragraph([line, *doubt]))
    if lines:
        yield Block("detail", Heading(say("The next worst"), 3))
        yield Block("detail", Bullets(lines))
    yield from say.hidden("detail", len(regressions), in_full + 5)


def _gains(say: Voice, evaluation: Evaluation, name: str) -> Iterator[Block]:
    deltas = dict(zip(evaluation.scored, evaluation.deltas(name, evaluation.lead)))
    best = [q for q in heapq.nlargest(3, deltas, key=deltas.__getitem__) if round(deltas[q], 4) > 0]
    if changes := [say.link(say("{name:40} ({delta:+.4f})", name=q, delta=deltas[q]), name, [q]) for q in best]:
        yield Block("means", say("{name} improved most on {changes}.", name=name, changes=changes))


def query_blocks(say: Voice, evaluation: Evaluation, wording: Wording) -> Iterator[Block]:
    """The queries to look at: those of the best candidate, and on the page those of every run in detail."""
    if say.in_terminal or len(evaluation.runs) == 1:
        return
    yield from _gains(say, evaluation, evaluation.focus)
    for name in dict.fromkeys([evaluation.focus, *(evaluation.shown[1:] if say.on_page else ())]):
        yield from _regressions(say, evaluation, wording, name)


def worst_queries(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: query_blocks(say, evaluation, Wording()))


# -- The method --


def how_read(say: Voice, name: str, origin: Origin) -> str:
    """The one line on an input: its format, the flags that pin its keys, and what was left out."""
    parts = [say("{name}: {file}, read as {format}", name=name, file=origin.file, format=say(origin.format))]
    if origin.fields:
        parts.append(
            say("with {flags:2000}", flags=pasted(word for field in origin.fields for word in ("--field", field)))
        )
    if origin.unread:
        parts.append(say("not read: {keys:40}", keys=list(origin.unread)))
    return Own(say("; ").join([*parts, *(say.show(message) for message in origin.messages if not message.code)]))


def _method_blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    labels, scale = evaluation.labels, evaluation.options.scale
    for note in evaluation.options.note:
        yield Block("decision", say("Note: {note:2000}", note=note))
    if labels.labelled:
        template = (
            "Label version {fingerprint}: {queries} {queries:query|queries}, {scored_queries} scored. "
            "k = {k}; {gain} gain; relevant from grade {min_grade}."
        )
        k = Own(", ".join(map(str, evaluation.options.k)))
        gain = say("linear") if scale.gain == "linear" else say("exponential")
        least = scale.min_grade or Own("> 0")
        yield Block("method", say(template, **evaluation.data["qrels"], k=k, gain=gain, min_grade=least))
    origins = [(say("Labels"), labels.origin)] if labels.origin.format else []
    origins += [(name, evaluation.runs[name].origin) for name in (evaluation.runs if say.on_page else evaluation.shown)]
    for name, origin in origins:
        if origin.fields or origin.unread or not say.in_terminal:
            yield Block("method", how_read(say, name, origin))
    if say.in_terminal:
        return
    if labels.labelled:
        template = "A missing or failed query scores 0, and a result without a label counts as not relevant."
        yield Block("method", say(template))
    template = (
        "This measures retrieval, not generated answers. "
        "Latencies compare only on equal hardware, concurrency, warm-up and timing scope."
    )
    yield Block("method", say(template))


def method(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: _method_blocks(say, evaluation))


def report_blocks(say: Voice, evaluation: Evaluation) -> list[Block]:
    """The whole report, by role. The paragraphs of doubt and of method each become one list, under a heading."""
    found = [block for finding in evaluation.findings for block in finding.blocks(say) if block.content]
    warnings = [] if say.in_terminal else evaluation.warnings if say.on_page else _chosen_warnings(evaluation)
    alarms = [say("**Warning**: {warning}.", warning=warning) for warning in warnings[: 2 * say.room]]
    titles = {"doubt": say("What could make this wrong"), "method": say("Method and limits")}
    blocks = [Block("decision", Heading(say("Retrieval evaluation"), 1))]
    for role in ROLES:
        own = [block for block in found if block.role == role]
        if role in titles:
            lines = [block.content for block in own if isinstance(block.content, str)]
            lists = [Block(role, Bullets(lines))] if lines else []
            if role == "doubt" and alarms:
                lists[:0] = [Block(role, Bullets(alarms, alarming=True)), *say.hidden(role, len(warnings), len(alarms))]
            own = [*lists, *(block for block in own if not isinstance(block.content, str))]
            own = [Block(role, Heading(titles[role])), *own] if own else []
        blocks += own
    return blocks


# ---- 6. Spell: blocks as Markdown or for the terminal, and report.json ---------------------------


def code_span(text: str, limit: int = 200) -> str:
    """Users' text as a Markdown code span, the one construct inside which nothing is markup."""
    text = plain(text, limit).strip() or " "
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    pad = " " if "`" in (text[0], text[-1]) else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def as_markdown(text: str) -> str:
    return re.sub("\x02(.*?)\x03", lambda match: code_span(match[1], len(text)), text)


def as_plain(text: str) -> str:
    return re.sub(r"\x02(.*?)\x03|\*\*", r"\1", text)


def in_english(message: Message) -> str:
    return as_plain(Voice("en").show(message))


def _markdown_block(content: object) -> str:
    if isinstance(content, str):
        return as_markdown(content)
    if isinstance(content, Heading):
        return f"{'#' * content.level} {as_markdown(content.text)}"
    if isinstance(content, Bullets):
        return "\n".join(f"- {as_markdown(line)}" for line in content.lines)
    if isinstance(content, Table):
        head, *body = content.rows
        rule = ["---" if column in content.text_columns else "---:" for column in range(len(head))]
        rows = ([as_markdown(cell).replace("|", "\\|") for cell in row] for row in [head, rule, *body])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return ""


def _markdown(evaluation: Evaluation) -> str:
    """report.md. It always fits a pull-request comment, and the method always stays."""
    say = Voice(evaluation.options.lang)
    body, ending = "", ""
    previous: object = None
    for role, content in report_blocks(say, evaluation):
        if text := _markdown_block(content):
            one_list = isinstance(content, Bullets) and isinstance(previous, Bullets)
            text = ("\n" if one_list else "\n\n") + text
            body, ending = (body, ending + text) if role == "method" else (body + text, ending)
            previous = content
    space = _MAX_MARKDOWN - len(ending) - 200
    if len(body) > space:
        body = body[: max(0, body.rfind("\n\n", 0, space))]
        body += "\n\n" + say("The rest does not fit here; report.json has it all.")
    return (body + ending).lstrip() + "\n"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _terminal_table(table: Table) -> Iterator[str]:
    rows = [list(map(as_plain, row)) for row in table.rows]
    widths = [max(map(_width, column)) for column in zip(*rows)]
    for row in rows:
        cells = []
        for column, (cell, width) in enumerate(zip(row, widths)):
            padding = " " * (width - _width(cell))
            cells.append(cell + padding if column in table.text_columns else padding + cell)
        yield "  ".join(cells).rstrip()


def _scorecard(evaluation: Evaluation, paths: Iterable[str] = ()) -> str:
    """The summary for stdout, short enough that an agent reads all of it: no detail, and warnings go to stderr."""
    say = Voice(evaluation.options.lang, "terminal")
    paragraphs: list[Iterable[str]] = []
    for role, content in report_blocks(say, evaluation):
        if role == "detail":
            continue
        if isinstance(content, str):
            paragraphs.append([as_plain(content)])
        elif isinstance(content, Table):
            paragraphs.append(_terminal_table(content))
        elif isinstance(content, Bullets):
            paragraphs.append([("- " if role == "doubt" else "") + as_plain(line) for line in content.lines])
        elif isinstance(content, Heading) and role == "doubt":
            paragraphs.append([as_plain(content.text)])
    paragraphs.append([as_plain(say("Report: {path:4096}", path=from_argv(path))) for path in paths])
    return "\n\n".join(filter(None, map("\n".join, paragraphs)))


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
_JSON_SPREAD = {("categories",), ("evidence",), ("evidence", "tests")}


def _json_rows(rows: Iterator[tuple[str, Scores, Json]], indent: str) -> Iterator[str]:
    """per_query, with a line for each row.

    Most queries share their scores with others, and starting the encoder costs more than a row does. So scores are
    spelled once, and the rest of a thousand rows together. No text can fake the joint, since its quotes are escaped.
    """
    spelled: dict[int, str] = {}  # by the identity of the scores, which the Evaluation keeps alive
    start = '{"latency_ms": '
    lead = "{"
    while chunk := list(islice(rows, 1000)):
        rests = _encode([rest for _, _, rest in chunk])[1 + len(start) : -2].split("}, " + start)
        lines = []
        for (query_id, scores, _), rest in zip(chunk, rests):
            if id(scores) not in spelled:
                spelled[id(scores)] = _encode(scores)[:-1]
            lines.append(f"\n{indent}  {encode_basestring(query_id)}: {spelled[id(scores)]}, {start[1:]}{rest}}}")
        yield lead + ",".join(lines)
        lead = ","
    yield f"\n{indent}}}"


def _json_text(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """report.json in pieces: indented down to the queries, which take one line each."""
    indent = "  " * len(path)
    if isinstance(value, Iterator):
        yield from _json_rows(value, indent)
    elif isinstance(value, dict) and value and (len(path) < 3 or path[2:] in _JSON_SPREAD):
        for place, (key, inner) in enumerate(value.items()):
            yield f"{',' if place else '{'}\n{indent}  {_encode(key)}: "
            yield from _json_text(inner, (*path, key))
        yield f"\n{indent}}}" if path else "\n}\n"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield f"[\n{indent}  " + f",\n{indent}  ".join(map(_encode, value)) + f"\n{indent}]"
    else:
        yield _encode(value)


# ---- 7. Command: flags, safe writing, `evaluate` and `main` --------------------------------------


def _takes_utf8(stream: TextIO, text: str) -> bool:
    """A pipe or a file gets UTF-8 whatever the code page, unless the user has named an encoding that can spell this."""
    if not hasattr(stream, "buffer"):
        return False
    if not (stream.isatty() or "PYTHONIOENCODING" in os.environ):
        return True
    try:
        text.encode(stream.encoding)
    except UnicodeEncodeError:
        return True
    return False


def emit(text: str, stream: TextIO, end: str = "\n") -> None:
    """Print. A reader that has gone away changes neither the work nor the exit code."""
    if stream is None:  # started with this stream closed
        return
    try:
        if _takes_utf8(stream, text):
            stream.flush()
            stream.buffer.write((text + end).encode("utf-8", "replace"))
        else:
            stream.write(text + end)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows has EINVAL for a closed pipe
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


def start_of(path: str) -> str:
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        return file.read(2000)
    return "\0"


_OUTPUT_STARTS = (
    "# (Retrieval evaluation|检索评测报告)\r?\n",
    r'\{\s*"schema_version":\s*\d+,\s*"settings":\s*\{\s*"k"',
    r'<!doctype html>[\s\S]{0,300}<meta name="generator" content="retrieval-eval">',
    "run,precision@",
    r"\\begin\{tabular\}\{lr+\}\s+\\hline\s+(Run|方案) & Precision@",
    r'\{"fused": ',
    r'\{\s*"checked": \{\s*"queries": ',
)


def is_ours(text: str) -> bool:
    """Whether a text starts as one of our outputs does."""
    return any(re.match(pattern, text) for pattern in _OUTPUT_STARTS)


def _is_foreign(path: str) -> bool:
    """Whether a file with something in it stands in an output's place, and is no output of ours."""
    return os.path.isfile(path) and os.path.getsize(path) > 0 and not is_ours(start_of(path))


def _refuse_data(path: str) -> None:
    """A foreign document or a few plain words can be set aside. Other jobs may be reading anything else."""
    is_document = path.lower().endswith((".md", ".html", ".htm", ".tex"))
    if not (is_document or re.fullmatch(r"[A-Za-z .\r\n]*", start_of(path))):
        cause = "it is no report of ours, and may hold labels or a run"
        raise InputError(f"{path} is not overwritten: {cause}. Fix: choose another path, or remove the file.")


def _set_aside(path: str) -> str:
    """Copy a foreign file to a name that is free, and say so."""
    import shutil

    copy = next(name for n in count(1) if not os.path.lexists(name := f"{path}.{n}.bak"))
    try:
        shutil.copy2(path, copy)
    except OSError as error:
        raise InputError(f"{copy}: cannot be written: {error.strerror}. Fix: choose another output path.") from None
    return f"{path} was no report of ours, so what it held is kept in {copy}"


def _earlier(path: str) -> str:
    return os.path.realpath(path) + ".earlier"


def withdraw_report(options: Options) -> None:
    """Move the last report.json aside until `save` has written the next, so that no gate takes it for today's."""
    path = options.outputs.get("output_json", "")
    try:
        if os.path.isfile(path) and is_ours(start_of(path)):
            os.replace(os.path.realpath(path), _earlier(path))
    except OSError as error:
        fix = "close the file if another program has it open, or choose a path that you may write to"
        raise InputError(f"{path}: cannot be written: {error.strerror}. Fix: {fix}.") from None


def write_files(contents: Mapping[str, Iterable[str]], like: Mapping[str, Sequence[str]] = {}) -> None:
    """Write all the files beside their places, then move them in: a failure leaves the old ones whole.

    A file keeps the mode of the one that it replaces, and is no more readable than those that `like` lists for it.
    """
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
                if path in moves:
                    mode = os.stat(draft).st_mode if mode is None else mode
                    for model in filter(os.path.exists, like.get(path, ())):
                        mode &= os.stat(model).st_mode | stat.S_IRWXU
                    if mode != os.stat(draft).st_mode:
                        os.chmod(draft, stat.S_IMODE(mode))
                file.writelines(pieces)
                file.flush()
                if path in moves:
                    os.fsync(file.fileno())
        for path in filter(os.path.exists, moves):
            os.replace(moves[path][1], moves[path][1])  # on Windows this fails if another program has it open
        for path in moves:
            os.replace(*moves[path])
    except OSError as error:
        fix = "free some space or choose another path"
        if isinstance(error, PermissionError):
            fix = "close the file if another program has it open, or choose a path that you may write to"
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
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"two runs are named {show(name)}. Fix: give each its own name, as in NAME=...")


def _expanded(run: str) -> list[str]:
    """The files that a pattern stands for, since Windows' shells expand none."""
    if "=" in run or os.path.exists(run) or not re.search(r"[*?[]", run):
        return [run]
    import glob

    return sorted(glob.glob(run), key=lambda path: natural(os.path.splitext(path)[0])) or [run]


def named_runs(texts: Iterable[str]) -> dict[str, str]:
    """The values of --run, as files by name."""
    pairs = [_named_run(text) for given in texts for text in _expanded(given)]
    check_names(name for name, _ in pairs)
    return dict(pairs)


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
    Flag("qrels", "inputs", "FILE", "relevance labels", os.fspath),
    Flag("run", "inputs", "NAME=FILE", "ranked results; the first is the baseline", named_runs, repeats=True),
]
FLAGS = [
    Flag("k", "everyday", "K[,K...]", "cutoffs (default %(default)s); the first one decides", _cutoffs, default=10),
    Flag("output_md", "everyday", "FILE", "write the readable report", os.fspath),
    Flag("output_json", "everyday", "FILE", "write the complete report, for programs", os.fspath),
    Flag("note", "everyday", "TEXT", "what differs between the runs", texts_of, repeats=True),
    Flag("gain", "grades", "exponential|linear", "for nDCG; trec_eval's is linear", str),
    Flag("min_grade", "grades", "N", "lowest relevant grade (default 1)", whole_number(1, max(_GRADES))),
    Flag("ignore_unknown_queries", "reading", "", "skip and count run queries that the labels lack"),
    Flag("dedupe", "reading", "", "keep a repeated document's first place, and count the repeats"),
    Flag("encoding", "reading", "[FILE=]NAME", "if not UTF-8, such as gbk", _encodings, repeats=True),
]
_GROUPS = ("inputs", "everyday", "deciding", "tuning", "nightly", "text", "grades", "reading")


class _Once(argparse.Action):
    """A flag that names one file. argparse would let a second file silently take the place of the first."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        earlier = getattr(args, self.dest)
        if earlier not in (None, value):
            parser.error(f"{flag} takes one file, but has {show(earlier)} and {show(value)}. Fix: join them into one.")
        setattr(args, self.dest, value)


def add_flags(parser: argparse.ArgumentParser, flags: Sequence[Flag]) -> None:
    """Teach the parser these flags. It collects their texts; `checked` checks them.

    A flag that is left out is None, so that --config can give it.
    """
    titles = dict.fromkeys([*_GROUPS[:2], *(flag.group for flag in flags if flag.group not in _GROUPS), *_GROUPS])
    groups = {title: parser.add_argument_group(title) for title in titles}
    for flag in flags:
        how: Json = {"metavar": flag.form, "help": flag.help.replace("%(default)s", str(flag.default))}
        if not flag.form:
            how = {"action": "store_true", "help": flag.help}
        elif flag.repeats:
            how.update(action="append", help=flag.help + "; repeats")
        elif re.fullmatch(r"\[[^\]]*\]", flag.form):
            how.update(metavar=flag.form[1:-1], nargs="?", const=True)
        elif flag.form in ("FILE", "FOLDER") and not flag.name.startswith("output"):
            how.update(action=_Once)
        if flag.group:
            groups[flag.group].add_argument(option(flag.name), **how)
        else:
            parser.set_defaults(**{flag.name: None})
    parser.set_defaults(flags=[*(parser.get_default("flags") or ()), *flags])


def option(name: str) -> str:
    """A keyword as the command line spells it."""
    return "--" + name.replace("_", "-")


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
            raise InputError(f"{option(flag.name)}: {error}. Fix: see --help.") from None
    return given


def refuse_unknown(flags: Sequence[Flag], keywords: Iterable[str], advice: str = "") -> None:
    known = [flag.name for flag in flags]
    for name in set(keywords).difference(known):
        raise TypeError(f"unknown keyword {name!r}; the keywords are {', '.join(known)}{advice}")


def options_of(given: Json, names: Iterable[str], files: Sequence[str], outputs: Sequence[str] = ()) -> Options:
    """The checked values of the flags with these names, once neither the reports nor other outputs can replace data."""
    given = dict(given)
    given["encoding"] = _encoding_by_file(given.get("encoding", ()), files)
    options = Options(
        **{name: value for name, value in given.items() if name in Options._fields},
        scale=Scale(**{name: value for name, value in given.items() if name in Scale._fields}),
        outputs={name: path for name, path in given.items() if name.startswith("output_")},
        given=frozenset(names),
    )
    check_outputs([*options.outputs.values(), *outputs], files)
    for path in filter(_is_foreign, options.outputs.values()):
        _refuse_data(path)
    return options


class Judgement(NamedTuple):
    """What a gate says: whether every rule passed, and a line of Markdown for each rule and run."""

    passed: bool
    lines: Sequence[str]


Writers = Mapping[str, Callable[[Evaluation], Iterable[str]]]  # for each --output flag, the text of its file
WRITERS: Writers = {
    "output_md": lambda evaluation: [_markdown(evaluation)],
    "output_json": lambda evaluation: _json_text(evaluation.outline()),
}


class Report:
    """What `evaluate` returns. str() gives the scorecard, and a notebook shows the Markdown."""

    def __init__(self, _evaluation: Evaluation, _writers: Writers = WRITERS) -> None:
        self._evaluation = _evaluation
        self._writers = _writers
        self._copies: list[str] = []  # what was set aside to make room for the files

    def to_dict(self) -> Json:
        """What report.json holds, as a new object."""
        return dict(json.loads(_encode(self._evaluation.as_json())))

    def to_markdown(self) -> str:
        return _markdown(self._evaluation)

    def to_html(self) -> str:
        if "output_html" not in self._writers:
            raise InputError(f"evaluate.py alone writes no page. Fix: {_NEEDS_SKILL}.")
        return "".join(self._writers["output_html"](self._evaluation))

    def judge(self) -> Judgement:
        """Hold the report to the rules of `gate`. With none, it passes."""
        options = self._evaluation.options
        return options.gate.judge_fresh(self.to_dict(), options) if options.gate else Judgement(True, [])

    def __str__(self) -> str:
        return _scorecard(self._evaluation)

    __repr__, _repr_markdown_ = __str__, to_markdown


def save(evaluation: Evaluation, writers: Writers = WRITERS) -> Report:
    """Write the reports that the flags ask for."""
    report, outputs = Report(evaluation, writers), evaluation.options.outputs
    contents = {path: writers[flag](evaluation) for flag, path in outputs.items()}
    report._copies = [_set_aside(path) for path in contents if _is_foreign(path)]
    write_files(contents, {path: [_earlier(path)] for path in contents})
    if "output_json" in outputs and is_ours(start_of(earlier := _earlier(outputs["output_json"]))):
        with contextlib.suppress(OSError):
            os.remove(earlier)
    return report


def announce(report: Report) -> int:
    """Print the warnings to stderr, and the scorecard and the gate's lines to stdout. Return the exit code."""
    evaluation = report._evaluation
    say = Voice(evaluation.options.lang)
    for warning in _chosen_warnings(evaluation):
        warn(as_plain(say.show(warning)))
    for note in report._copies:
        warn(note)
    emit(_scorecard(evaluation, evaluation.options.outputs.values()), sys.stdout)
    passed, lines = report.judge()
    if lines:
        emit("\n".join(["", *lines]), sys.stdout)
    return 0 if passed else 1


def check_runs(runs: Any) -> None:
    if not runs:
        raise InputError('no run to score. Fix: pass --run NAME=FILE, or from Python {"old": old, "new": new}.')
    if not (isinstance(runs, Mapping) and all(isinstance(name, str) and name for name in runs)):
        raise InputError('the runs have no names. Fix: pass them as {"old": old, "new": new}, the baseline first.')


def _evaluate_alone(qrels: Any, runs: Any, flags: Json) -> Report:
    check_runs(runs)
    refuse_unknown(FLAGS, flags, f", and for more {_NEEDS_SKILL}")
    if not all(isinstance(each, (str, os.PathLike)) for each in (qrels, *runs.values())):
        raise InputError(f"the labels and each run must be a file. Fix: pass --qrels and --run, or {_NEEDS_SKILL}.")
    given, files = checked(FLAGS, flags), [os.fspath(each) for each in (qrels, *runs.values())]
    options = options_of(given, given, files)
    withdraw_report(options)
    of_labels, *sources = (Source(path, options.encoding.get(path)) for path in files)
    labels = _read_labels(of_labels)
    read = [_read_run(name, source, labels, options) for name, source in zip(runs, sources)]
    evaluation = Evaluation(options, labels, read, METRICS)
    for analyse in (decision, coverage, means, categories, worst_queries, method):
        evaluation.add(analyse(evaluation))
    return save(evaluation)


def _skill() -> Any:
    """The module of evallib that `evaluate` and `main` hand over to, or None if this file stands alone.

    evallib gets a private name, so that it hides no module of the user's. It cannot import this file, which may run
    as a script, or share its name with Hugging Face's package. So it is given this file's names as its module `core`.
    """
    start = os.path.join(HERE, "evallib", "__init__.py")
    if not os.path.exists(start):
        return None
    if getattr(sys.modules.get(f"{_PACKAGE}.core"), "__dict__", None) is not globals():
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:  # another copy of this file's
            del sys.modules[name]
        core = sys.modules[f"{_PACKAGE}.core"] = type("core", (), {})()
        core.__dict__ = globals()
        spec: Any = importlib.util.spec_from_file_location(_PACKAGE, start)
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.command")


def evaluate(qrels: Any = None, runs: Mapping[str, Any] | None = None, **flags: Any) -> Report:
    """Score the named runs against the labels, and compare each with the first. Each flag is a keyword.

    Labels and runs may each be a path, {query: {doc: number}}, {query: [doc]}, a list of records or rows,
    or a DataFrame. An unknown keyword is a TypeError, and bad data an InputError. Nothing is printed.
    With `config`, that file gives what the arguments leave out.
    """
    report: Report = skill.evaluate(qrels, runs, flags) if (skill := _skill()) else _evaluate_alone(qrels, runs, flags)
    for note in report._copies:
        import warnings

        warnings.warn(note, stacklevel=2)
    return report


def new_parser(description: str, example: str, exits: str = "0 done, 2 bad input or usage") -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description,
        epilog=f"example:\n  {example}\n\nexit codes: {exits}",
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=100),
        allow_abbrev=False,  # an abbreviation would break when a later flag shares its start
    )


def _parsed(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace | int:
    """The arguments, or the exit code after --help or a fault in them. What argparse prints goes through `emit`."""
    out, err = io.StringIO(), io.StringIO()
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            args, unknown = parser.parse_known_args(argv)
            if unknown:
                parser.error(f"unrecognized arguments: {' '.join(unknown)}. Fix: see --help.")
    except SystemExit as stop:
        emit(out.getvalue(), sys.stdout, end="")
        emit(err.getvalue(), sys.stderr, end="")
        return 2 if stop.code else 0
    return args


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None, job: Callable[[Any], int]) -> int:
    """Run a script's job, and turn every way that it can end into an exit code."""
    try:
        args = _parsed(parser, argv)
        if isinstance(args, int):
            return args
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


def parser_of(flags: Sequence[Flag], reads: str) -> argparse.ArgumentParser:
    parser = new_parser(
        f"Score ranked search results against relevance labels, and compare each run with the first.\n{reads}",
        "evaluate.py --qrels qrels.jsonl --run old=old.jsonl --run new=new.jsonl --k 10 --output-md report.md",
    )
    parser.usage = "%(prog)s --qrels FILE --run NAME=FILE [--run NAME=FILE ...] [flags]"
    add_flags(parser, [*INPUT_FLAGS, *flags])
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if skill := _skill():
        return int(skill.main(argv))

    def job(args: argparse.Namespace) -> int:
        flags = {flag.name: getattr(args, flag.name) for flag in FLAGS}
        return announce(_evaluate_alone(args.qrels, named_runs(args.run or ()), flags))

    return run_command(
        parser_of(FLAGS, f"Reads native JSONL. For other formats and more flags, {_NEEDS_SKILL}."), argv, job
    )


if __name__ == "__main__":
    gc.disable()  # next to nothing becomes garbage in a cycle, and searching for it would take a third of the time
    _exit_code = main()
    gc.freeze()  # nor need the interpreter search at exit
    sys.exit(_exit_code)
