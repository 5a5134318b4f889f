"""--docs: the documents of a file or a folder, one at a time, so that a corpus can have any size."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple

from ..core import MAX_WHOLE, Json, Reader, as_text, from_argv, show
from .source import Input, split_part

_PAGE_KEYS = ("pages", "page", "page_number")
_LARGE = 2**25  # bytes
_GLANCE = 2**13  # bytes that show most other files to be no text


class Document(NamedTuple):
    title: str
    text: str
    source: str
    pages: Any = None  # of a chunk, as its record has them
    lines: Any = None

    def titled(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}: {self.text}"


Visit = Callable[[str, Document], object]  # gets each document, after its id


def is_folder(given: object) -> bool:
    return isinstance(given, (str, os.PathLike)) and os.path.isdir(given)


def is_lasting(given: object) -> bool:
    """Whether the documents can be read more than once. A pipe or a generator cannot."""
    if isinstance(given, (str, os.PathLike)):
        return os.path.isdir(given) or os.path.isfile(split_part(os.fspath(given))[0])
    return not isinstance(given, Iterator)


def is_large(given: object) -> bool:
    """Whether it is a file that takes seconds to go through."""
    path = split_part(os.fspath(given))[0] if isinstance(given, (str, os.PathLike)) else ""
    return os.path.isfile(path) and os.path.getsize(path) > _LARGE


def id_in(folder: str, path: str) -> str:
    """The id that a file has if it is in the folder."""
    root = os.path.join(os.path.realpath(folder), "")
    return from_argv(os.path.realpath(path).removeprefix(root)).replace(os.sep, "/")


def _paths(folder: str) -> Iterator[tuple[str, str]]:
    """The id and path of each file and link, in order, but for hidden ones and links that leave the folder."""
    root = os.path.join(os.path.realpath(folder), "")
    waiting = [("", folder)]
    while waiting:
        prefix, path = waiting.pop(0)
        with os.scandir(path) as entries:
            visible = sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
        for entry in visible:
            name = prefix + from_argv(entry.name)
            if entry.is_dir(follow_symlinks=False):
                waiting.append((name + "/", entry.path))
            elif not entry.is_symlink() or os.path.realpath(entry.path).startswith(root):
                yield name, entry.path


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


def _each_file(reader: Reader, folder: str, visit: Visit, wanted: Container[str] | None) -> list[str]:
    others = []
    is_empty = True
    try:
        for name, path in _paths(folder):
            is_empty = False
            if wanted is None or name in wanted:
                text = _text_of(path)
                if text is None:
                    others.append(name)
                else:
                    visit(name, Document("", text, name))
    except OSError as error:
        fix = "make it readable, or move it out of the folder"
        reader.problems.append(f"{error.filename or folder}: cannot be read: {error.strerror}. Fix: {fix}.")
    else:
        if is_empty:
            reader.problems.append(f"{folder}: the folder holds no documents. Fix: name the folder of the text files.")
    return others


def _document(record: Json) -> Document:
    fields = {**meta, **record} if isinstance(meta := record.get("metadata"), dict) else record
    title, text, source = (as_text(fields.get(key) or "") for key in ("title", "text", "source"))
    pages = next((fields[key] for key in _PAGE_KEYS if fields.get(key) is not None), None)
    lines = fields.get("lines")
    if lines is None and fields.get("start_line") is not None:
        lines = [fields["start_line"], fields.get("end_line") or fields["start_line"]]
    return Document(title, text, source, pages, lines)


def each(reader: Reader, given: Any, visit: Visit, wanted: Container[str] | None = None) -> list[str]:
    """Show all the documents to `visit`, or the wanted ones. The result names a folder's files that are not text."""
    if is_folder(given):
        return _each_file(reader, os.fspath(given), visit, wanted)

    def use(source: Input) -> None:
        for batch in reader.batches(source):
            for line, record, _ in batch.records:
                doc = source.identifier(line, "doc_id", record.get("doc_id"))
                if wanted is None or doc in wanted:
                    try:
                        visit(doc, _document(record))
                    except _Ambiguous:
                        fix = "give each run its own file, with --docs NAME=FILE"
                        source.refuse(line, f"document {show(doc)} has another text above", fix)

    reader.read(given, "docs", use)
    return []


class _Ambiguous(Exception):
    """One id has two texts."""


def read(
    reader: Reader, given: Any, wanted: Container[str], once: bool = False, limit: int | None = None
) -> dict[str, Document]:
    """The wanted documents; the others stream past. With `once`, an id with two texts is refused."""
    found: dict[str, Document] = {}

    def visit(doc: str, document: Document) -> None:
        if limit:
            document = document._replace(title=document.title[: limit + 1], text=document.text[: limit + 1])
        if found.setdefault(doc, document)[:3] != document[:3] and once:
            raise _Ambiguous

    each(reader, given, visit, wanted)
    return found


def for_run(reader: Reader, name: str) -> Any:
    """The documents that --docs gives for a run, or None."""
    return reader.options.docs.get(name, reader.options.docs.get(""))
