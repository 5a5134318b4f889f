"""A task as a page to grade in. It gives back the sheet's own CSV, with one more column for the grader's name."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from html import escape

from ..core import Json, Voice, shorten
from ..read import sheets
from ..read.documents import Document
from ..write import markup
from .old_pages import document_digest, question_digest
from .task import Task, id_cells

_START, _END = 15_000, 5000  # the characters that are shown of a longer document
_MAX_TITLE = 500


def _legend(say: Voice, task: Task) -> str:
    rows = []
    for grade, meaning in task.rubric.meanings(say).items():
        detail = f' <span class="detail">{markup.spell(meaning.detail)}</span>' if meaning.detail else ""
        rows.append(f"    <dt>{grade}</dt><dd><b>{markup.spell(meaning.name)}</b>{detail}</dd>")
    return "\n".join(rows)


def _buttons(say: Voice, task: Task) -> str:
    return "\n".join(
        f'      <button type="button" data-grade="{grade}" aria-pressed="false">'
        f"<b>{grade}</b> <span>{markup.spell(meaning.name)}</span></button>"
        for grade, meaning in task.rubric.meanings(say).items()
    )


def _advice(say: Voice, task: Task) -> str:
    if task.kind == "audit":
        sentences = [say("Please grade every pair, even if you are unsure: they only count as a whole.")]
    else:
        sentences = [say("Skip a pair if you are unsure.")]
    if task.kind == "conflicts":
        sentences.insert(0, say("People gave these pairs different grades, so please read them with care."))
    if task.rubric.is_continuous:
        sentences.append(say("You may also type any number between these grades."))
    return say.paragraph(sentences)


def _body(say: Voice, task: Task, title: str) -> str:
    template = (
        "You will see {n} {n:pair|pairs} of a question and a document, one at a time. "
        "Read both, and choose the grade that says how well the document answers the question."
    )
    words = {
        "title": title,
        "task": say.paragraph([say(template, n=len(task.items)), _advice(say, task)]),
        "ending": say("At the end, download your grades, and send that file back to whoever gave you this page."),
        "name": say("Your name"),
        "start": say("Start"),
        "kept": say(
            "You can stop at any time: this browser keeps your grades. "
            "To go on in another browser, download them and load the file there."
        ),
        "load": say("Load a file that you downloaded"),
        "help": say("Help"),
        "download": say("Download"),
        "save": say("Download your grades"),
        "query": say("Question"),
        "document": say("Document"),
        "question": say("How well does this document answer the question?"),
        "field": say("Or any number from 0 to {top}", top=task.rubric.top),
        "confirm": say("OK"),
        "previous": say("Previous"),
        "next": say("Next") if task.kind == "audit" else say("Skip"),
        "open": say("Next ungraded"),
        "clear": say("Clear"),
        "undo": say("Undo"),
        "send": say("Send this file back to whoever gave you the page."),
        "other": say("Let someone else grade"),
        "unsaved": say("This browser is not keeping your grades. Download them before you close or reload the page."),
        "noscript": say(
            "This page cannot work in a preview, or without JavaScript. "
            "Open it in a web browser, or ask for a spreadsheet in its place."
        ),
    }
    notes = "\n".join(f'  <p class="notice note" dir="auto">{escape(note)}</p>' for note in task.notes)
    return markup.fill("grading.html", words, meanings=_legend(say, task), buttons=_buttons(say, task), notes=notes)


def _script_words(say: Voice, task: Task) -> Json:
    slots = markup.slots(say, "n", "total", "grade", "name")
    if task.kind == "audit":
        gaps = say("Still ungraded: {n}. Every pair needs a grade before you send the file back.", **slots)
    else:
        gaps = say("Still ungraded: {n}. It is fine to leave those that you are unsure of.", **slots)
    return {
        "place": say("Pair {n} of {total}", **slots),
        "progress": say("{name}: {n} of {total} graded", **slots),
        "graded": say("Pair {n} has grade {grade}.", **slots),
        "cleared": say("Pair {n} has no grade.", **slots),
        "skipped": say("You skipped this pair before."),
        "newQuery": say("New question"),
        "noText": say("The page has no text for this document. Look it up by the name above."),
        "gap": say("This document is long: {n} characters are left out here.", **slots),
        "noGrade": say("Type a number from 0 to {top}.", top=task.rubric.top),
        "empty": say("There is nothing to grade."),
        "needName": say("Please type your name first."),
        "goOnAs": say("Go on as {name} ({n} of {total} graded)", **slots),
        "unnamed": say("This browser has grades without a name for {n} of the pairs. They are mine.", **slots),
        "done": say("Every pair is graded. Thank you!"),
        "partDone": say("{n} of {total} graded", **slots),
        "gaps": gaps,
        "toSave": say("Download your grades as a file."),
        "saved": say("Your grades are now among your downloads, as {name}", **slots),
        "goOn": say("Go on grading"),
        "review": say("Look through them again"),
        "loaded": say("Grades of {name} loaded: {n}.", **slots),
        "differing": say("Where this browser has another grade, that one stays: {n}.", **slots),
        "strangers": say("Grades for pairs that this page lacks, which stay in that file: {n}.", **slots),
        "notOurs": say("That file has no grade for any pair of this page. Choose a file that this page downloaded."),
        "otherScale": say("That file has grades that this page does not offer, so nothing was loaded."),
        "severalGraders": say("That file has the grades of several people, so nothing was loaded."),
    }


def _ending(cells: list[str]) -> str:
    """Cells as they continue a line."""
    return sheets.joined(["", *cells])


def _query(task: Task, query_id: str, question: str) -> Json:
    cell = _ending(task.question_cells(question))
    return {"id": query_id, "text": question, "digest": question_digest(question), "cell": cell}


def _document(task: Task, doc_id: str, document: Document) -> Json:
    text = document.text
    gap = max(0, len(text) - _START - _END)
    return {
        "id": doc_id,
        "title": shorten(document.title, _MAX_TITLE),
        "text": text[:_START] if gap else text,
        "gap": gap,
        "end": text[-_END:] if gap else "",
        "digest": document_digest(document.title, text),
        "cell": _ending(task.document_cells(document)),
    }


def _content(task: Task) -> Json:
    """A line of the CSV is its pair's start, the grade, the cells of its query and its document, and the name."""
    queries: dict[tuple[str, str], int] = {}
    documents: dict[tuple[str, Document], int] = {}
    pairs = []
    for item in task.items:
        query = queries.setdefault((item.query_id, item.question), len(queries))
        document = documents.setdefault((item.doc_id, item.document), len(documents))
        pairs.append([query, document, sheets.joined([*id_cells(item), ""])])
    rubric = task.rubric
    allowed = None if rubric.is_continuous else rubric.steps
    return {
        "kind": task.kind,
        "top": rubric.top,
        "allowed": allowed,
        "scope": [task.kind, allowed or rubric.top],  # a stored grade counts only on a page with the same
        "header": "".join(sheets.as_csv([[*task.header(), "grader"]])),
        "pairs": pairs,
        "queries": [_query(task, *query) for query in queries],
        "documents": [_document(task, *document) for document in documents],
    }


def html(say: Voice, task: Task, old_pages: Sequence[Json]) -> str:
    content = _content(task)
    key = hashlib.sha256(markup.as_json(content).encode()).hexdigest()[:16]  # the same in every language
    data = {**content, "key": key, "oldPages": old_pages, "words": _script_words(say, task)}
    title = say("Grade search results")
    return markup.page(say.lang, "grading", title, _body(say, task, title), data)
