"""--docs: the text of the few documents that are wanted, out of a corpus of any size."""

from __future__ import annotations

import json
from collections.abc import Container
from typing import Any, NamedTuple

from ..contract import Reader, Source
from . import formats


class Document(NamedTuple):
    title: str
    text: str
    source: str

    def titled(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}: {self.text}"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def read(
    reader: Reader, given: Any, wanted: Container[str], once: bool = False, limit: int | None = None
) -> dict[str, Document]:
    """The wanted documents; the others stream past. With `once`, an id with two texts is refused."""
    found: dict[str, Document] = {}

    def use(source: Source) -> None:
        for batch in formats.batches(source):
            for line, record, _ in batch.records:
                doc = source.identifier(line, "doc_id", record.get("doc_id"))
                if doc in wanted:
                    fields = {**meta, **record} if isinstance(meta := record.get("metadata"), dict) else record
                    document = Document(
                        *(_text(fields.get(key) or "")[: limit and limit + 1] for key in Document._fields)
                    )
                    if found.setdefault(doc, document) != document and once:
                        fix = "give each run its own file, with --docs NAME=FILE"
                        source.refuse(line, f"document {source.show(doc)} has another text above", fix)

    reader.read(given, "docs", use)
    return found


def for_run(reader: Reader, name: str) -> Any:
    """The documents that --docs gives for a run, or None."""
    docs = reader.options.extra.get("docs", {})
    return docs.get(name, docs.get(""))
