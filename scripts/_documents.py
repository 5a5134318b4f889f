"""--docs: the text of the few documents that are wanted, out of a corpus of any size."""

from __future__ import annotations

import json
from collections.abc import Container
from typing import Any, NamedTuple

import _formats
from _contract import Reader, Source


class Document(NamedTuple):
    title: str
    text: str

    def titled(self) -> str:
        return self.text if self.text.startswith(self.title) else f"{self.title}: {self.text}"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def read(reader: Reader, given: Any, wanted: Container[str]) -> dict[str, Document]:
    """The wanted documents; the others stream past."""
    found = {}

    def use(source: Source) -> None:
        for batch in _formats.batches(source):
            for line, record, _ in batch.records:
                doc = source.identifier(line, "doc_id", record.get("doc_id"))
                if doc in wanted:
                    found[doc] = Document(*(_text(record.get(key) or "") for key in Document._fields))

    reader.read(given, "docs", use)
    return found
