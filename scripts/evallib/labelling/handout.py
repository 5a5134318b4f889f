"""A task as a file: a sheet, or a page if the file's name says so."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable

from ..core import InputError, Options, Voice, as_plain, is_ours, show, start_of, warn
from ..read import sheets
from . import grading_page
from .ballots import rounds_in
from .rounds import Round
from .task import Item, Task, excerpt_in

_READS_AS_QUESTION = re.compile(r"\s|[^\x00-\x7f]{3}")  # labels may have the question itself as its id


def is_page(path: str) -> bool:
    return path.lower().endswith(".html")


def _task_in_blank_sheet(path: str) -> Task | None:
    """None if the sheet holds anyone's work: a title, a column of their own, a grade or a note."""
    sheet = sheets.Sheet(path, Options())
    if sheet.source.notes or not set(sheet.columns) <= set(sheets.COLUMNS):
        return None
    items = []
    for row in sheet.rows:
        if "grade" in row.cells or not row.cells.keys() >= {"query_id", "doc_id"}:
            return None
        ids = sheet.id_in(row, "query_id"), sheet.id_in(row, "doc_id")
        items.append(Item(*ids, row.text("query"), excerpt_in(row.text("doc_text")), row.text("dispute")))
    return Task(next(iter(rounds_in(sheet)), Round()), items)


def task_to_replace(path: str, flag: str) -> Task:
    """What the file asks for now. Only our own page or blank sheet may be replaced: a page's grades are in browsers."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return Task(Round(), [])
    cause = "it is no page or blank sheet of ours, and may hold someone's work"
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if not is_ours(start_of(path)):
            if task := _task_in_blank_sheet(path):
                return task
        elif grading_page.needs_its_file(data := grading_page.data_in(path)):
            cause = "browsers may hold grades from version 1 that only this page can open and download"
        else:
            return grading_page.task_in(data)
    raise InputError(f"{path} is not overwritten: {cause}. Fix: choose another {flag}.")


def text_of(path: str, task: Task, lang: str) -> Iterable[str]:
    return [grading_page.html(Voice(lang), task)] if is_page(path) else sheets.as_csv(task.rows())


def warn_of_gaps(path: str, task: Task, has_docs: bool) -> None:
    """Say what the grader will lack. A sheet of bare ids is no oversight: a program or a model may fill it in."""
    items = task.items
    absent = [item.doc_id for item in items if not item.document.version]
    if absent and (is_page(path) or has_docs or len(absent) < len(items)):
        cause = f"{path} has no text for {len(absent)} of its {len(items)} pairs, such as the document"
        warn(f"{cause} {show(absent[0])}; give their texts with --docs, unless the labels forbid them")
    unasked = [item.query_id for item in items if not (item.question or _READS_AS_QUESTION.search(item.query_id))]
    if unasked and is_page(path):
        cause = f"{path} has no question for {len(set(unasked))} of its queries, such as {show(unasked[0])}"
        warn(f"{cause}; give their texts with --queries")
    if task.round.note and not is_page(path):
        warn("a sheet does not show --note to its grader; a page, whose name ends in .html, does")


def instructions(path: str, task: Task, lang: str) -> str:
    """What the owner is to do with the file."""
    say = Voice(lang, "terminal")
    if is_page(path):
        template = "Send the page to each grader. It explains itself, and they send back a CSV file."
        return say(template)
    if task.round.purpose == "audit":
        template = "Fill in grade, from 0 to {top}, in every row:"
    else:
        template = "Fill in grade, from 0 to {top}, and leave it empty if unsure:"
    legend = [f"{grade} {as_plain(meaning.name)}" for grade, meaning in task.round.meanings(say).items()]
    return f"{say(template, top=task.round.steps[-1])}\n  {say(', ').join(legend)}"
