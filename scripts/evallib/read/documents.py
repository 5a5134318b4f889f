"""--docs: the documents of a file or a folder, one at a time, so that a corpus can have any size."""

from __future__ import annotations

import codecs
import os
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple

from ..core import MAX_WHOLE, InputError, Json, Options, as_text, from_argv, show
from . import names as key_names
from .mapping import Doubt, Reading, Stated, columns_of, with_samples
from .places import relative
from .records import file_of, path_of, records_of, rereadable, source_of
from .results import Lists

_BATCH = 200  # records whose keys are read together
_GLANCE = 2**13  # bytes that show most other files to be no text


class Document(NamedTuple):
    title: str
    text: str
    source: str
    pages: Any = None  # of a chunk, as its record has them
    lines: Any = None

    def titled(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}: {self.text}"


Named = Iterator[tuple[str, Document]]  # each after its id


def is_folder(given: object) -> bool:
    return isinstance(given, (str, os.PathLike)) and os.path.isdir(given)


def id_in(folder: str, path: str) -> str:
    """The id that a file has if it is in the folder."""
    root = os.path.join(os.path.realpath(folder), "")
    return from_argv(os.path.realpath(path).removeprefix(root)).replace(os.sep, "/")


def files_in(folder: str) -> dict[str, str]:
    """By id, the path of each file and link, in order, but for hidden ones and links that leave the folder."""
    paths = {}
    root = os.path.join(os.path.realpath(folder), "")
    waiting = [("", folder)]
    for prefix, path in waiting:
        with os.scandir(path) as entries:
            visible = sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
        for entry in visible:
            name = prefix + from_argv(entry.name)
            if entry.is_dir(follow_symlinks=False):
                waiting.append((name + "/", entry.path))
            elif not entry.is_symlink() or os.path.realpath(entry.path).startswith(root):
                paths[name] = entry.path
    return paths


def _text_of(path: str) -> str | None:
    """A file's text; None unless it is UTF-8 text within the limit."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.read(_GLANCE)
        if b"\0" in start or start.startswith(b"%PDF-") or os.fstat(file.fileno()).st_size > MAX_WHOLE:
            return None
        try:
            return (start.removeprefix(codecs.BOM_UTF8) + file.read()).decode().replace("\r\n", "\n")
        except UnicodeDecodeError:
            return None


def _from_folder(folder: str, wanted: Container[str] | None) -> Named:
    try:
        if not (paths := files_in(folder)):
            raise InputError(f"{folder}: the folder holds no documents. Fix: name the folder of the text files.")
        for name, path in paths.items():
            if (wanted is None or name in wanted) and (text := _text_of(path)) is not None:
                yield name, Document("", text, name)
    except OSError as error:
        fix = "make it readable, or move it out of the folder"
        raise InputError(f"{error.filename or folder}: cannot be read: {error.strerror}. Fix: {fix}.") from None


def _reading(options: Options, given: Any) -> Reading:
    return Reading(Stated.of(options.field, "docs", "docs", file_of(given)))


def _texts(column: list[Any] | None, root: str = "") -> Iterable[str]:
    texts = [each if type(each) is str else as_text(each or "") for each in column or ()]
    return [relative(text, root) for text in texts] if root and texts else texts or repeat("")


def _batch(lists: Lists, records: Sequence[Json], root: str) -> tuple[Iterable[Any], Iterable[Document]]:
    """The ids of some records, as they are written, and their documents."""
    columns = columns_of(records)
    values = lists.mapping(columns).values(columns)
    for role in ("doc_id", "text"):
        if role not in values and not (role == "text" and "title" in values):
            cause = f"{lists.source.path}: no key holds the {role}; the keys are {with_samples(columns, columns)}"
            free = (key for key in columns if not key_names.has_name(key, {"": key_names.RESULT["doc_id"]}))
            raise Doubt(cause, (lists.reading.stated.offer(role, key) for key in free))
    native = lists.native(values)
    ids, pages, lines = (native.get(key, repeat(None)) for key in ("doc_ids", "pages", "lines"))
    rows = zip(
        _texts(values.get("title")), _texts(native.get("texts")), _texts(native.get("sources"), root), pages, lines
    )
    return ids, map(tuple.__new__, repeat(Document), rows)  # twice as quick as calling Document


def _from_records(options: Options, given: Any, reading: Reading, wanted: Container[str] | None, once: bool) -> Named:
    root = options.source_root
    first: dict[str, object] = {}
    given = rereadable(given)
    source = source_of(given, "docs", options)
    lists = Lists(source, reading, ())
    items = iter(records_of(source, given, "docs").items)
    while batch := list(islice(items, _BATCH)):
        lines, records = zip(*batch)
        for line, doc, document in zip(lines, *_batch(lists, records, root)):
            doc = doc if type(doc) is str and doc else source.identifier(line, "doc_id", doc)
            doc = relative(doc, root) if root else doc
            if wanted is None or doc in wanted:
                if once and first.setdefault(doc, document[:3]) != document[:3]:
                    fix = "give each run its own file, with --docs NAME=FILE"
                    source.refuse(line, f"document {show(doc)} has two texts", fix)
                yield doc, document
    source.finish()


def each(options: Options, given: Any, wanted: Container[str] | None = None, once: bool = False) -> Named:
    """All the documents, or the wanted ones. With `once`, an id with two texts is refused."""
    if is_folder(given):
        return _from_folder(path_of(given), wanted)
    return _from_records(options, given, _reading(options, given), wanted, once)


def checked(options: Options, given: Any) -> Reading:
    """How the first documents are read. That finds a wrong path or key before any other work is done."""
    reading = _reading(options, given)
    next(each(options, given, ()) if is_folder(given) else _from_records(options, given, reading, None, False), None)
    return reading


def names(options: Options) -> Iterator[str]:
    """The id and the source of every document of every --docs."""
    for given in options.docs.values():
        if is_folder(given):
            yield from files_in(path_of(given))
        else:
            yield from (name for doc, document in each(options, given) for name in (doc, document.source))


def read(options: Options, given: Any, wanted: Container[str], once: bool = False) -> dict[str, Document]:
    """The first document of each wanted id."""
    found: dict[str, Document] = {}
    for doc, document in each(options, given, wanted, once):
        found.setdefault(doc, document)
    return found


def for_run(options: Options, name: str) -> Any:
    """The documents that --docs gives for a run, or None."""
    return options.docs.get(name, options.docs.get(""))
