"""Any input as numbered records. Its content decides its syntax, and every syntax gives the same records."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ..core import (
    JSON_ERRORS,
    MAX_WHOLE,
    InputError,
    Json,
    Options,
    Origin,
    Source,
    json_trouble,
    parse_json,
    scan_json,
    show,
)
from . import columns, python_data, shapes, tables
from .columns import COMMENT_NOTE, Lines
from .mapping import Reading
from .names import QUERY, has_name

_HEAD = 30  # lines
_COMMENT = re.compile(r"^[ \t]*(?:#|//|```).*", re.MULTILINE)  # no JSON string holds a line break, so this is no data
_YAML_ENTRY = r"""---(?: |$)|%YAML |[-?](?: |$)|(?:"[^"]*"|'[^']*'|[^\s"'{\[][^\t]*?) *:(?: |$)"""
_BETWEEN = re.compile(r"\s*[,:]?\s*")


class Kept(NamedTuple):
    """An input that could be read only once: Python data, or with a path a function that opens a pipe's bytes."""

    content: Any
    path: str = ""


class Parsed(NamedTuple):
    format: str
    items: Iterable[tuple[int, Json]]  # (line, record); or (index, record), where Source.line_of finds the line
    part: str = ""  # what is left of FILE#PART, to be found in the records
    layout: tuple[columns.Layout, int] | None = (
        None  # in place of items: columns without a header, and their first line
    )
    thousands: str = ","  # the marks that could separate thousands


def split_part(path: str) -> tuple[str, str]:
    """FILE#a.b as the file and the part, unless a file has that whole name."""
    cuts = [] if os.path.exists(path) else [match.start() for match in re.finditer("#", path)]
    return next(((path[:at], path[at + 1 :]) for at in reversed(cuts) if os.path.isfile(path[:at])), (path, ""))


def path_of(given: Any) -> str:
    """The path that an input was given as; "" for Python data."""
    return given.path if isinstance(given, Kept) else os.fspath(given) if isinstance(given, (str, os.PathLike)) else ""


def file_of(given: Any) -> str:
    """The same without any #PART."""
    return split_part(path_of(given))[0]


def rereadable(given: Any) -> Any:
    """The input in a form that can be read again, as is needed to try the flags that a refusal offers."""
    if given is None or isinstance(given, Kept):
        return given
    if not isinstance(given, (str, os.PathLike)):
        return Kept(python_data.as_data(given))
    if os.path.isfile(given) or os.path.isdir(given):
        return given
    with contextlib.suppress(OSError), open(given, "rb") as pipe:  # a failure comes again on reading, with its cause
        content = pipe.read(MAX_WHOLE + 1)
        kept = Kept(lambda: io.BufferedReader(io.BytesIO(content)), os.fspath(given))
        Source(kept.path, None, kept.content).check_size()
        return kept
    return given


def source_of(given: Any, name: str, options: Options) -> Source:
    path = path_of(given)
    file = split_part(path)[0]
    opener = given.content if isinstance(given, Kept) else partial(open, file, "rb")
    return Source(path or name, options.encoding.get(file), opener)


def origin_of(source: Source, given: Any, syntax: str, reading: Reading) -> Origin:
    unread = [key for key in reading.unread if key not in reading.elsewhere]
    return source.origin(syntax)._replace(path=path_of(given), fields=reading.fields(), unread=unread)


def records_of(
    source: Source, given: Any, kind: str, queries: Container[str] = (), labels_are_optional: bool = False
) -> Parsed:
    """`kind` is labels, run, queries or docs. `queries` are the labels', which show where a run's data lies."""
    if not path_of(given):
        return _from_data(source, "Python data", given.content, kind, "", queries)
    file, part = split_part(source.path)
    head = _head(source)
    is_named_yaml = bool(re.search(r"(?i)\.ya?ml(\.gz)?$", file))
    first = head[0][1].strip()
    if re.match(r'\{|\[\s*($|[\[\]{"\d])|/\*', first):
        if _is_json_lines(head):
            return Parsed("JSONL", _json_lines(source, kind), part)
        if not is_named_yaml:
            return _from_json(source, kind, part, queries)
    if is_named_yaml or _is_yaml(head):
        return _from_yaml(source, kind, part, queries)
    header = tables.find_header(head, kind)
    may_be_markdown = file.lower().endswith(".md") or any("|" in line for _, line in head)
    if may_be_markdown and (names := tables.find_markdown(source, header)):
        return Parsed("Markdown table", tables.markdown_rows(source, names), part)
    has_tabs = any("\t" in line.strip() for _, line in head)
    could_be_log = kind == "queries" or (
        labels_are_optional and not any(columns.layout_of(line, kind) for _, line in head)
    )
    if header and not (could_be_log and not has_tabs and not _names_a_question(head, header)):
        rows, thousands = tables.rows(source, head, header), "" if header.separator == ";" else ","
        return Parsed("TSV" if header.separator == "\t" else "CSV", rows, part, thousands=thousands)
    if part:
        source.refuse(0, "only JSON, YAML and tables have parts", "leave out what follows the #")
    if could_be_log and not has_tabs:
        return Parsed("a list of questions", _questions(source))
    if kind in ("queries", "docs") or could_be_log:
        return Parsed("TSV", columns.text_records(source, head, "docs" if kind == "docs" else "queries"))
    layout, start = columns.find_layout(source, head, kind)
    return Parsed(layout.name, (), layout=(layout, start))


def _head(source: Source) -> Lines:
    """The first lines that are neither blank nor comments. A line of JSON may be endless, so long ones are cut."""
    with source.opened() as stream:
        lines = enumerate(iter(partial(stream.readline, 2**20), ""), 1)
        filled = ((number, source.decoded(line, number).rstrip("\n")) for number, line in lines if line.strip())
        # A CSV file's first column may be named #.
        head = list(
            islice(((at, line) for at, line in filled if line.startswith("#,") or not _COMMENT.match(line)), _HEAD)
        )
    if not head:
        source.refuse(0, "the file is empty", "check the step that wrote it")
    return head


def _names_a_question(head: Lines, header: tables.Header) -> bool:
    return any(has_name(name.strip('" '), QUERY) for name in dict(head)[header.line].split(header.separator))


def _questions(source: Source) -> Iterator[tuple[int, Json]]:
    """A question on each line, maybe as a table of one column."""
    for place, (number, line) in enumerate(source.lines()):
        text = line.strip()
        text = text[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")+"', text) else text
        if place or not has_name(text[:50], QUERY):
            yield number, {"query": text}


# ---- JSON, YAML and Python data ----


def _objects(source: Source, values: Iterable[tuple[int, Any]], kind: str) -> Iterator[tuple[int, Json]]:
    for line, value in values:
        if type(value) is not dict:
            shapes.refuse_shape(source, line, kind, f"the record is {show(value)}, not an object")
        yield line, value


def _from_data(source: Source, name: str, data: Any, kind: str, part: str, queries: Container[str]) -> Parsed:
    records, _, part = shapes.records_in(source, data, kind, part, queries)
    return Parsed(name, _objects(source, enumerate(records, 1), kind), part)


def _is_json_lines(head: Lines) -> bool:
    first, *others = (line.strip() for _, line in head)
    is_closed = first[0] == "{" and first[-1] not in "[{,:"
    if len(head[0][1]) >= 2**20 or not others:  # one line is read as JSON, unless it is a native record
        return bool(re.match(r'\{"query_id": ?["\d]', first))
    return is_closed and not others[0].startswith(tuple('",]}'))


def _json_lines(source: Source, kind: str) -> Iterator[tuple[int, Json]]:
    for number, line in source.lines():
        try:
            record = parse_json(line)
        except JSON_ERRORS as error:
            if _COMMENT.match(line):
                source.tally(COMMENT_NOTE)
            else:
                source.problem(number, *json_trouble(error))
            continue
        if type(record) is not dict:
            shapes.refuse_shape(source, number, kind, f"the record is {show(record)}, not an object")
        yield number, record


def _members(text: str, at: int) -> Iterator[tuple[str, int]]:
    """For each member of the JSON object or array at `at`: its key, if any, and where its value starts."""

    def skip(at: int) -> int:
        return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]  # the pattern matches the empty string

    is_object = text[skip(at)] == "{"
    at = skip(skip(at) + 1)
    while text[at] not in "]}":
        key, end = scan_json(text, at) if is_object else ("", at)
        yield key, skip(end)
        at = skip(scan_json(text, skip(end))[1])


def _line_in(text: str, path: shapes.Path, place: int) -> int:
    """The line of the record at that place. It takes a second pass over the text, so only a message asks for it."""
    at = 0
    for key in path:
        at = next(start for name, start in _members(text, at) if name == key)
    _, at = next(islice(_members(text, at), place - 1, None), ("", at))
    return text.count("\n", 0, at) + 1


def _faulty_line(text: str) -> int:
    """The line of the outermost member that is repeated, or that holds a fault."""
    seen: set[str] = set()
    at = 0
    with contextlib.suppress(IndexError, *JSON_ERRORS):
        for key, at in _members(text, 0):  # noqa: B007
            if key and key in seen:
                break
            seen.add(key)
    return text.count("\n", 0, at) + 1


def _from_json(source: Source, kind: str, part: str, queries: Container[str]) -> Parsed:
    text = source.text()
    if any(mark in text for mark in ("#", "//", "```")):  # many times quicker than the pattern
        text, comments = _COMMENT.subn("", text)
        if comments:
            source.tally(COMMENT_NOTE, n=comments)
    try:
        data = parse_json(text)
    except JSON_ERRORS as error:
        source.refuse(getattr(error, "lineno", 0) or _faulty_line(text), *json_trouble(error))
    records, path, part = shapes.records_in(source, data, kind, part, queries)
    source.line_of = partial(_line_in, text, path)
    return Parsed("JSON", _objects(source, enumerate(records, 1), kind), part)


def _is_yaml(head: Lines) -> bool:
    """By its shape. A flat `id: question` could as well be a list of questions, so that goes by the file's name."""
    margin = len(head[0][1]) - len(head[0][1].lstrip())
    lines = [line[margin:1000] for _, line in head]
    outer = [line for line in lines if not re.match(r"[\s\]}]", line)]
    if not re.match(_YAML_ENTRY, lines[0]) or 3 * sum(bool(re.match(_YAML_ENTRY, line)) for line in outer) < 2 * len(
        outer
    ):
        return False
    is_nested = any(re.search(r"^ +\S|^- \{|: +[\[{]", line) for line in lines)
    is_mixed = len({line.startswith("-") for line in outer}) > 1
    return any(":" in line for line in lines) and (is_nested or is_mixed)


def load_yaml(source: Source) -> tuple[Any, Any]:
    """The data, and a function that gives the line of a dict or a list in it."""
    from . import yaml

    text = source.text()
    try:
        return yaml.load(re.sub("(?m)^```", "#  ", text, count=2) if text.lstrip().startswith("```") else text)
    except yaml.YamlError as error:
        source.refuse(error.line, error.cause, error.fix)


def _from_yaml(source: Source, kind: str, part: str, queries: Container[str]) -> Parsed:
    data, line_of = load_yaml(source)
    source.id_types = (str, int, float, bool)  # the id 1.1 needs no quotes there
    records, _, part = shapes.records_in(source, data, kind, part, queries)

    def line(record: Any) -> int:
        inner = record.values() if type(record) is dict else ()
        return int(line_of(record) or max(map(line_of, inner), default=0))

    return Parsed("YAML", _objects(source, ((line(record), record) for record in records), kind), part)


def require_queries(source: Source, found: object) -> None:
    source.finish()
    if not found:
        raise InputError(f"{source.path}: the input holds no queries. Fix: check the step that wrote it.")
