"""Where a browser keeps the grades that were given in a page of version 1.

Such a page stored one list of grades, by place, under a hash of all that it showed. So a new page is told that hash
for the page whose file it replaces, and for the page that version 1 would have made of the same inputs.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Mapping

from ..core import Json
from ..read import sheets
from ..read.documents import Document
from ..write import markup
from .task import NO_DOCUMENT, Task, id_cells

_DATA = re.compile(r'<script type="application/json" id="data">(.*?)</script>', re.DOTALL)


def question_digest(question: str) -> str:
    """What tells one question from another of the same id; "" for none."""
    text = " ".join(question.split())
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12] if text else ""


def document_digest(title: str, text: str) -> str:
    """The same for a document, by as much of it as every version shows."""
    return question_digest(f"{title[:400]} {text[:10_000]}")


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _key(task: Task, documents: Mapping[str, Document], top: float) -> str:
    """The recipe of version 1, which must never change."""
    questions = {item.query_id: item.question for item in task.items}
    shown = {item.doc_id: documents.get(item.doc_id, NO_DOCUMENT) for item in task.items}
    query_places = {query_id: place for place, query_id in enumerate(questions)}
    doc_places = {doc: place for place, doc in enumerate(shown)}
    content = {
        "audit": task.kind == "audit",
        "top": top,
        "header": "".join(sheets.as_csv([[name for name in task.header() if name != "doc_text"]])),
        "pairs": [
            [query_places[item.query_id], doc_places[item.doc_id], sheets.joined([*id_cells(item), ""])]
            for item in task.items
        ],
        "queries": [
            [query_id, question, sheets.joined(["", *task.question_cells(question)]) + "\r\n"]
            for query_id, question in questions.items()
        ],
        "documents": [[doc, _cut(each.title, 500), _cut(each.text, 20_000)] for doc, each in shown.items()],
    }
    return hashlib.sha256(markup.as_json(content).encode()).hexdigest()[:16]


def _with_pairs(data: Json) -> Json:
    """A page of version 1, with the ids and digests of its pairs."""
    queries = [[query_id, question_digest(question)] for query_id, question, _ in data["queries"]]
    documents = [[doc, document_digest(title, text)] for doc, title, text in data["documents"]]
    pairs = [queries[query] + documents[doc] for query, doc, _ in data["pairs"]]
    return {"key": data["key"], "audit": data["audit"], "top": data["top"], "pairs": pairs}


def _replaced(path: str) -> list[Json]:
    """The page in this file if it is of version 1, and otherwise those that it was told of."""
    if not markup.is_ours(path):
        return []
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError), open(path, encoding="utf-8") as file:
        data = json.loads(_DATA.findall(file.read())[0])
        return [page for page in data["oldPages"] if "pairs" in page] if "oldPages" in data else [_with_pairs(data)]
    return []


def for_task(task: Task, path: str, documents: Mapping[str, Document], top: float) -> list[Json]:
    """The pages whose grades count for this task. `documents` are those of --docs, and `top` ended their scale."""
    is_audit = task.kind == "audit"
    pages = [page for page in _replaced(path) if (page["audit"], page["top"]) == (is_audit, top)]
    key = _key(task, documents, top)
    return pages if any(page["key"] == key for page in pages) else [*pages, {"key": key}]
