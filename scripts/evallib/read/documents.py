"""--docs: the text of the few documents that are wanted, out of a corpus of any size."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

from ..core import Reader, as_text, show
from .source import Input


class Document(NamedTuple):
    title: str
    text: str
    source: str

    def titled(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}: {self.text}"


def read(
    reader: Reader, given: Any, wanted: Container[str], once: bool = False, limit: int | None = None
) -> dict[str, Document]:
    """The wanted documents; the others stream past. With `once`, an id with two texts is refused."""
    found: dict[str, Document] = {}

    def use(source: Input) -> None:
        for batch in reader.batches(source):
            for line, record, _ in batch.records:
                doc = source.identifier(line, "doc_id", record.get("doc_id"))
                if doc in wanted:
                    fields = {**meta, **record} if isinstance(meta := record.get("metadata"), dict) else record
                    document = Document(
                        *(as_text(fields.get(key) or "")[: limit and limit + 1] for key in Document._fields)
                    )
                    if found.setdefault(doc, document) != document and once:
                        fix = "give each run its own file, with --docs NAME=FILE"
                        source.refuse(line, f"document {show(doc)} has another text above", fix)

    reader.read(given, "docs", use)
    return found


def for_run(reader: Reader, name: str) -> Any:
    """The documents that --docs gives for a run, or None."""
    return reader.options.docs.get(name, reader.options.docs.get(""))
