"""A task as a file: a sheet, or a page if the file's name says so."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Sequence

from ..core import MAX_LINE, InputError, Json, Voice, as_plain, show, warn
from ..read import sheets
from ..write import markup
from . import grading_page
from .task import Task

_OUR_COLUMNS = ["query_id", "doc_id", "grade", "query", "doc_text", "grader"]
_READS_AS_QUESTION = re.compile(r"\s|[^\x00-\x7f]{3}")  # labels may have the question itself as its id


def is_page(path: str) -> bool:
    return path.lower().endswith((".html", ".htm"))


def _work_in(path: str) -> str:
    """What a file holds that a blank sheet of ours does not; "" if nothing."""
    csv.field_size_limit(MAX_LINE)
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        start = re.match(r'"?query_id"?([,;\t])', file.read(20))
        file.seek(0)
        rows = csv.reader(file, delimiter=start[1] if start else ",", strict=True)
        header = next(rows, []) if start else []
        if header[:3] != _OUR_COLUMNS[:3]:
            return "it is no sheet or page of ours"
        for column in header:
            if column and column not in _OUR_COLUMNS:
                return f"someone has added the column {show(column)}"
        unfilled = {place for place, column in enumerate(header) if column not in ("", "grade")}
        for row in rows:
            is_note = any(row) and not all(row[:2])
            if is_note or any(cell.strip() for place, cell in enumerate(row) if place not in unfilled):
                return f"line {rows.line_num} holds a grade or a note"
    return ""


def refuse_filled(path: str, flag: str) -> None:
    """Only our own page or blank sheet may be replaced. A page holds no grades: the browser keeps them."""
    if not os.path.isfile(path) or not os.path.getsize(path) or markup.is_ours(path):
        return
    try:
        work = _work_in(path)
    except (OSError, csv.Error):
        work = "it cannot be read as a sheet"
    if work:
        raise InputError(f"{path} is not overwritten: {work}. Fix: choose another {flag}, or move the file away.")


def text_of(path: str, task: Task, lang: str, old_pages: Sequence[Json] = ()) -> Iterable[str]:
    if is_page(path):
        return [grading_page.html(Voice(lang), task, old_pages)]
    return sheets.as_csv([task.header(), *map(task.row, task.items)])


def warn_of_gaps(path: str, task: Task) -> None:
    """Say what the grader will lack. A sheet of bare ids is no oversight: a program or a model may fill it in."""
    items = task.items
    if is_page(path) or "doc_text" in task.columns:
        absent = [item.doc_id for item in items if not item.document.titled().strip()]
        if absent:
            cause = f"{path} has no text for {len(absent)} of its {len(items)} pairs, such as the document"
            warn(f"{cause} {show(absent[0])}; give their texts with --docs")
    if is_page(path):
        bare = (item.query_id for item in items if not (item.question or _READS_AS_QUESTION.search(item.query_id)))
        if unasked := list(dict.fromkeys(bare)):
            cause = f"{path} has no question for {len(unasked)} of its queries, such as {show(unasked[0])}"
            warn(f"{cause}; give their texts with --queries")
    elif task.notes:
        warn(f"{path} has no place for --note; a page, whose name ends in .html, shows it")


def instructions(path: str, task: Task, lang: str) -> str:
    """What the owner is to do with the file."""
    say = Voice(lang, "terminal")
    if is_page(path):
        template = "Send the page to each grader. It explains itself, and they send back a CSV file."
        return say(template)
    if task.kind == "audit":
        template = "Fill in grade, from 0 to {top}, in every row:"
    else:
        template = "Fill in grade, from 0 to {top}, and leave it empty if unsure:"
    legend = [f"{grade} {as_plain(meaning.name)}" for grade, meaning in task.rubric.meanings(say).items()]
    return f"{say(template, top=task.rubric.top)}\n  {say(', ').join(legend)}"
