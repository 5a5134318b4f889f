"""What someone is asked to grade, and its cells in a sheet. It knows no run, rank or earlier grade."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..core import show
from ..read import sheets
from ..read.documents import Document
from .rubric import Rubric

Pair = tuple[str, str]  # the ids of a query and a document

NO_DOCUMENT = Document("", "", "")
_MAX_TEXT = 4000  # characters of a document


class Item(NamedTuple):
    query_id: str
    doc_id: str
    question: str
    document: Document


class Task(NamedTuple):
    kind: str  # grades, audit or conflicts; the name of the page's download begins with it
    items: Sequence[Item]
    rubric: Rubric
    columns: Sequence[str]  # of the sheet, after query_id, doc_id and grade: query and doc_text, where known
    notes: Sequence[str] = ()  # the owner's guidance

    def header(self) -> list[str]:
        return ["query_id", "doc_id", "grade", *self.columns]

    def question_cells(self, question: str) -> list[str]:
        return [sheets.guard_text(question, sheets.MAX_QUESTION)] if "query" in self.columns else []

    def document_cells(self, document: Document) -> list[str]:
        return [sheets.guard_text(document.titled(), _MAX_TEXT)] if "doc_text" in self.columns else []

    def row(self, item: Item) -> list[str]:
        return [*id_cells(item), "", *self.question_cells(item.question), *self.document_cells(item.document)]


def spelled(pair: Pair) -> str:
    return f"query {show(pair[0])}, document {show(pair[1])}"


def id_cells(item: Item) -> list[str]:
    return [sheets.guard_id(item.query_id), sheets.guard_id(item.doc_id)]


def columns_for(has_questions: object, has_texts: object) -> list[str]:
    return [name for name, wanted in (("query", has_questions), ("doc_text", has_texts)) if wanted]
