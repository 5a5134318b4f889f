"""A task as a page to grade in. It gives back the sheet's own CSV, with one more column for the grader's name."""

from __future__ import annotations

import json
import re
from html import escape

from ..core import Json, Own, Voice
from ..read import sheets
from ..write import markup
from .rounds import Round, parse_round
from .task import Excerpt, Item, Task, digest

_DATA = re.compile(r'<script type="application/json" id="data">(.*?)</script>', re.DOTALL)
# By the fields of grading.html.
_MARKUP_TEMPLATES = {
    "ending": "At the end, download your grades, and send that file back to whoever gave you this page.",
    "name": "Your name",
    "start": "Start",
    "kept": (
        "You can stop at any time: this browser keeps your grades. "
        "To go on in another browser, download them and load the file there."
    ),
    "load": "Load a file that you downloaded",
    "help": "Help",
    "download": "Download",
    "save": "Download your grades",
    "query": "Question",
    "document": "Document",
    "question": "How well does this document answer the question?",
    "confirm": "OK",
    "previous": "Previous",
    "open": "Next ungraded",
    "clear": "Clear",
    "undo": "Undo",
    "send": "Send this file back to whoever gave you the page.",
    "other": "Let someone else grade",
    "unsaved": "This browser is not keeping your grades. Download them before you close or reload the page.",
    "noscript": (
        "This page cannot work in a preview, or without JavaScript. "
        "Open it in a web browser, or ask for a spreadsheet in its place."
    ),
}
# By their names in grading.js, which fills their fields.
_SCRIPT_TEMPLATES = {
    "place": "Pair {n} of {total}",
    "progress": "{name}: {n} of {total} graded",
    "graded": "Pair {n} has grade {grade}.",
    "cleared": "Pair {n} has no grade.",
    "newQuery": "New question",
    "noText": "The page has no text for this document. Look it up by the name above.",
    "gap": "This document is long: {n} characters are left out here.",
    "empty": "There is nothing to grade.",
    "needName": "Please type your name first.",
    "goOnAs": "Go on as {name} ({n} of {total} graded)",
    "done": "Every pair is graded. Thank you!",
    "partDone": "{n} of {total} graded",
    "toSave": "Download your grades as a file.",
    "saved": "Your grades are now among your downloads, as {name}",
    "goOn": "Go on grading",
    "review": "Look through them again",
    "loaded": "Grades of {name} loaded: {n}.",
    "differing": "Where this browser has another grade, that one stays: {n}.",
    "strangers": "Grades for pairs that this page lacks, which stay in that file: {n}.",
    "notOurs": "That file has no grade for any pair of this page. Choose a file that this page downloaded.",
    "otherRound": "That file is from another round of grading, so nothing was loaded.",
    "otherScale": "That file has grades that this page does not offer, so nothing was loaded.",
    "severalGraders": "That file has the grades of several people, so nothing was loaded.",
}


def _legend(say: Voice, task: Task) -> str:
    rows = []
    for grade, meaning in task.round.meanings(say).items():
        detail = f' <span class="detail">{markup.spell(meaning.detail)}</span>' if meaning.detail else ""
        rows.append(f"    <dt>{grade}</dt><dd><b>{markup.spell(meaning.name)}</b>{detail}</dd>")
    return "\n".join(rows)


def _buttons(say: Voice, task: Task) -> str:
    return "\n".join(
        f'      <button type="button" data-grade="{grade}" aria-pressed="false">'
        f"<b>{grade}</b> <span>{markup.spell(meaning.name)}</span></button>"
        for grade, meaning in task.round.meanings(say).items()
    )


def _advice(say: Voice, task: Task) -> str:
    if task.round.purpose == "audit":
        sentences = [say("Please grade every pair, even if you are unsure: they only count as a whole.")]
    else:
        sentences = [say("Skip a pair if you are unsure.")]
    if task.round.purpose == "conflicts":
        sentences.insert(0, say("People gave these pairs different grades, so please read them with care."))
    if task.round.is_continuous:
        sentences.append(say("You may also type any number between these grades."))
    return say.paragraph(sentences)


def _body(say: Voice, task: Task, title: str) -> str:
    template = (
        "You will see {n} {n:pair|pairs} of a question and a document, one at a time. "
        "Read both, and choose the grade that says how well the document answers the question."
    )
    field = say("Or type a grade")
    if task.round.is_continuous:
        field = say("Or any number from 0 to {top}", top=task.round.max_grade)
    words = {
        **{key: say(template) for key, template in _MARKUP_TEMPLATES.items()},
        "title": title,
        "task": say.paragraph([say(template, n=len(task.items)), _advice(say, task)]),
        "field": field,
        "next": say("Next") if task.round.purpose == "audit" else say("Skip"),
    }
    notes = "\n".join(f'  <p class="notice note" dir="auto">{escape(note)}</p>' for note in task.round.note)
    return markup.fill("grading.html", words, meanings=_legend(say, task), buttons=_buttons(say, task), notes=notes)


def _script_words(say: Voice, task: Task) -> Json:
    if task.round.purpose == "audit":
        template = "Still ungraded: {n}. Every pair needs a grade before you send the file back."
    else:
        template = "Still ungraded: {n}. It is fine to leave those that you are unsure of."
    no_grade = say("Type one of {grades}.", grades=Own(", ".join(map(str, task.round.steps))))
    if task.round.is_continuous:
        no_grade = say("Type a number from 0 to {top}.", top=task.round.max_grade)
    return {**markup.for_script(say, {**_SCRIPT_TEMPLATES, "gaps": template}), "noGrade": no_grade}


def _older_digest(document: Excerpt) -> str:
    """What pages without rounds told documents apart by. It finds the grades that those pages stored."""
    return digest(f"{document.title[:400]} {document.text[:10_000]}")


def _content(task: Task) -> Json:
    """The pairs, with each query and document once, and the cells from which the script joins a line of the CSV."""
    queries: dict[tuple[str, str], int] = {}
    documents: dict[tuple[str, Excerpt], int] = {}
    pairs = []
    for item in task.items:
        query = queries.setdefault((item.query_id, item.question), len(queries))
        document = documents.setdefault((item.doc_id, item.document), len(documents))
        pairs.append([query, document, sheets.joined(item.first_cells()), item.dispute])
    return {
        "kind": task.round.purpose,
        "round": task.round.cell(),
        "top": task.round.steps[-1],
        "allowed": None if task.round.is_continuous else task.round.steps,
        "header": "".join(sheets.as_csv([sheets.COLUMNS])),
        "roundCell": sheets.joined([task.round.cell()]),
        "pairs": pairs,
        "queries": [
            {"id": query_id, "text": text, "digest": digest(text), "cell": sheets.joined([sheets.guard_text(text)])}
            for query_id, text in queries
        ],
        "documents": [
            {"id": doc, **each._asdict(), "digest": _older_digest(each), "cell": sheets.joined([each.cell()])}
            for doc, each in documents
        ],
    }


def html(say: Voice, task: Task) -> str:
    content = _content(task)
    keys = {"key": digest(markup.as_json(content)), "roundKey": digest(content["round"])}  # the same in every language
    title = say("Grade search results")
    data = {**content, **keys, "words": _script_words(say, task)}
    return markup.page(say.lang, "grading", title, _body(say, task, title), data)


def data_in(path: str) -> Json:
    """The data of one of our pages."""
    with open(path, encoding="utf-8") as file:
        return dict(json.loads(_DATA.findall(file.read())[0]))


def needs_its_file(data: Json) -> bool:
    """Whether a browser may hold grades that only this page can find.

    A page of version 1 stored them under a hash of its content, and the page that replaced one was told that hash.
    """
    is_version_1 = "header" in data and "kind" not in data
    return is_version_1 or any("pairs" in page for page in data.get("oldPages", ()))


def task_in(data: Json) -> Task:
    """What a page asks for. One without a round gets the usual one."""
    items = []
    for query_at, doc_at, _, *dispute in data.get("pairs", ()) if "kind" in data else ():
        query, doc = data["queries"][query_at], data["documents"][doc_at]
        excerpt = Excerpt(doc["title"], doc["text"], doc["gap"], doc["end"], doc.get("version", doc["digest"]))
        items.append(Item(query["id"], doc["id"], query["text"], excerpt, *dispute))
    return Task(parse_round(sheets.unguard_text(data.get("round", ""))) or Round(), items)
