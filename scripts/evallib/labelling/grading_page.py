"""A sheet as a page to grade in. It knows no run, rank or earlier grade, and gives back the sheet's own CSV."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..core import Query, Reader, Voice
from ..read import sheets
from ..read.documents import Document
from ..read.texts import cut
from ..write import markup

_MAX_TEXT = 20_000  # characters of a document


class Task(NamedTuple):
    pairs: Sequence[tuple[str, str]]  # query and document
    columns: Mapping[str, Sequence[str]]  # of the CSV, guarded: query_id, doc_id, an empty grade, and maybe query
    queries: Mapping[str, Query]
    documents: Mapping[str, Document]
    top: float  # grade
    audit: bool


def _cells(*cells: str) -> str:
    _, line = sheets.as_csv([cells])
    return line.removesuffix("\r\n")


def _buttons(say: Voice, reader: Reader, top: float) -> str:
    """A button for each grade, if the digits can name them all."""
    if top > 9 or top != int(top):
        return ""
    words = {0: say("Not relevant"), top: say("Perfect")}
    given = reader.options.grades
    words.update(
        {grade: say.show(word, "24") for word, grade in reversed(list(given.items())) if str(word)[:1].isalpha()}
    )
    return "\n".join(
        f'<button type="button" data-grade="{grade}" aria-pressed="false" aria-keyshortcuts="{grade}">'
        f"<b>{grade}</b> <span>{markup.spell(words.get(grade, ''))}</span></button>"
        for grade in range(int(top) + 1)
    )


def _body(say: Voice, reader: Reader, task: Task, title: str) -> str:
    buttons = _buttons(say, reader, task.top)
    words = {
        "title": title,
        "download": say("Download CSV"),
        "query": say("Query"),
        "document": say("Document"),
        "question": say("How well does this document answer the query?"),
        "field": say("Any number from 0 (not relevant) to {top} (perfect)", top=task.top),
        "top": str(task.top),
        "save": say("Save"),
        "previous": say("Previous"),
        "next": say("Next") if task.audit else say("Skip"),
        "open": say("Next ungraded"),
        "clear": say("Clear"),
        "undo": say("Undo"),
        "advice": say("Grade every pair: a sample with gaps is not random. Then give the CSV to evaluate.py --audit.")
        if task.audit
        else say("Skip a pair if you are unsure. Then give the CSV to label.py merge."),
        "kept": say("Your grades stay in this browser until you download them; this file never holds them."),
        "unsaved": say(
            "This browser is not storing your grades. Download the CSV before you close or reload the page."
        ),
        "noscript": say("Grading needs JavaScript. Without it, ask for a sheet whose name ends in .csv."),
    }
    typed = bool(reader.options.scale.max_grade) or not buttons  # such a scale has fractions too
    return markup.fill("grading.html", words, buttons=buttons, field_state="" if typed else " hidden")


def html(say: Voice, reader: Reader, task: Task) -> str:
    query_places = {query_id: n for n, query_id in enumerate(dict.fromkeys(query_id for query_id, _ in task.pairs))}
    doc_places = {doc: n for n, doc in enumerate(dict.fromkeys(doc for _, doc in task.pairs))}
    ends = dict(zip((query_id for query_id, _ in task.pairs), task.columns.get("query", ())))
    documents = [task.documents.get(doc, Document("", "", "")) for doc in doc_places]
    starts = map(_cells, task.columns["query_id"], task.columns["doc_id"])
    sheet = {
        "audit": task.audit,
        "top": task.top,
        "header": "".join(sheets.as_csv([list(task.columns)])),
        # A line of the CSV is its pair's start, the grade, and its query's end.
        "pairs": [[query_places[q], doc_places[doc], start + ","] for (q, doc), start in zip(task.pairs, starts)],
        "queries": [[q, task.queries[q].query, ("," + _cells(ends[q]) if ends else "") + "\r\n"] for q in query_places],
        "documents": [[doc, cut(d.title, 500), cut(d.text, _MAX_TEXT)] for doc, d in zip(doc_places, documents)],
    }
    fields = markup.slots(say, "n", "total", "grade")
    words = {
        "place": say("Pair {n} of {total}", **fields),
        "progress": say("{n} of {total} graded", **fields),
        "graded": say("Pair {n} has grade {grade}.", **fields),
        "cleared": say("Pair {n} has no grade.", **fields),
        "done": say("Every pair is graded. Download the CSV."),
        "end": say("That was the last pair. Still ungraded: {n}.", **fields),
        "gaps": say("An audit needs every pair. Still ungraded: {n}.", **fields),
        "downloaded": say("Downloaded, with {n} of {total} graded.", **fields),
        "empty": say("There is nothing to grade."),
        "noText": say("There is no text for this document; --docs gives it."),
        "newQuery": say("New query"),
    }
    key = hashlib.sha256(markup.as_json(sheet).encode()).hexdigest()[:16]  # the same in every language
    title = say("Audit sample") if task.audit else say("Grade results")
    return markup.page(
        say.lang, "grading", title, _body(say, reader, task, title), {**sheet, "key": key, "words": words}
    )
