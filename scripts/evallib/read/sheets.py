"""Cells that survive a spreadsheet, and graded sheets as they come back from one."""

from __future__ import annotations

import codecs
import contextlib
import json
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from ..core import Json, Options, shorten, show
from . import grades, tables
from .source import Input, head_of, hold

MAX_QUESTION = 30_000  # characters; a spreadsheet's cell ends at 32,767

# A spreadsheet keeps a whole number of up to 11 digits, and a word unless it reads as a date or a truth value.
_SAFE = re.compile(r"0|[1-9][0-9]{0,10}|[^\W\d].*", re.DOTALL)
_CONVERTED = re.compile(
    r"(?i)true|false|null|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*\d.*"
    r"|[一二三四五六七八九十〇]+[年月].*"
)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d+")  # what a spreadsheet makes of a long number
# Where semicolons separate cells, a spreadsheet splits at one even inside our quotes, and would run what follows.
_SPLIT_FORMULA = r'(?=[\s"]*[-+=@\'])'
# What a code page makes of letters that it lacks: a ? that neither ends a question nor starts a URL's query.
_LOST_LETTERS = re.compile(r"\ufffd|\?\?|^\?|\?(?![\w%.-]+=|\s|$|[\"')])")


def _guard(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet might change or run."""
    return text if _SAFE.fullmatch(text) and not _CONVERTED.fullmatch(text) else "'" + text


def guard_id(text: str) -> str:
    """An id that no cell could hold exactly is written as a JSON string."""
    fragile = re.search(";" + _SPLIT_FORMULA, text) or _LOST_LETTERS.search(text)
    if fragile or text != text.strip() or not text.isprintable() or text[0] == '"':
        return "'" + json.dumps(text).replace(";", r"\u003b").replace("?", r"\u003f")
    return _guard(text)


def guard_text(text: str, limit: int) -> str:
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", shorten(text, limit)).strip()
    text = re.sub(";" + _SPLIT_FORMULA, ";'", text)
    return text if text[:1] in ("", '"') else _guard(text)


def joined(cells: Iterable[str]) -> str:
    """Unlike the csv module, this also quotes a cell for the separators of other countries."""
    return ",".join('"' + cell.replace('"', '""') + '"' if re.search('[",;]', cell) else cell for cell in cells)


def as_csv(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield "\ufeff"
    for row in rows:
        yield joined(row) + "\r\n"


def _unguard(cell: str) -> str:
    if cell.startswith("'\""):
        with contextlib.suppress(ValueError):
            return str(json.loads(cell[1:]))
    return cell.removeprefix("'")


def unguard_text(cell: str) -> str:
    return re.sub(";'" + _SPLIT_FORMULA, ";", _unguard(cell))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def could_be(cell: str, question: str) -> bool:
    """Whether a cell is this question, but for case, spacing, punctuation and letters that a code page has lost."""
    found = _letters(cell)
    if found == _letters(question):
        return True
    written, saved = _letters(shorten(question, MAX_QUESTION)), set(found)
    kept = "".join(letter for letter in written if letter.isascii() or letter in saved)
    return found == kept and len(written) - len(kept) <= cell.count("?") + cell.count("\ufffd")


def rows_of(source: Input) -> Iterator[tuple[int, Json]]:
    hold(source)
    if head_of(source)[0][1].lstrip().lower().startswith(("<!doctype html", "<html")):
        fix = "open it in the browser that graded it, download the CSV, and give that"
        source.refuse(0, "this is a page, which holds no grades", fix)
    header = tables.find_header(source)
    if not header:
        source.refuse(1, "no header with query_id, doc_id and grade", "save the sheet as CSV, with its header")
    return tables.pair_rows(source, *header)


def id_of(source: Input, line: int, row: Json, key: str, known: Container[str]) -> str:
    cell = row[key] or ""
    if _LOST_LETTERS.search(cell) and _unguard(cell) not in known:
        cause = f"the {key} {show(cell)} looks as if saving turned some of its letters into ?"
        if source.start == codecs.BOM_UTF8:  # then the last save was in UTF-8, and the id may be sound
            source.tally("{n} of the ids may have lost letters to ?, such as {example}", cell, "lost_letters")
        else:
            source.problem(
                line, cause, "save the sheet as CSV UTF-8; if the letters are gone, copy the ids from a new queue"
            )
    if _ROUNDED.fullmatch(cell):
        cause = f"the {key} {show(cell)} looks like a long id that a spreadsheet has rounded"
        source.problem(line, cause, "copy the id back from the original sheet, with its leading apostrophe")
    return source.identifier(line, key, _unguard(cell))


def listed_grades(options: Options) -> list[float]:
    """The scale that --grades states. It always lets a grader say "not relevant"."""
    return sorted({0, *options.grades.values()})


def grade_of(source: Input, line: int, cell: str) -> float | None:
    """A sheet is graded on our scale, though it may use the words of --grades."""
    options = source.options
    grade: Any = grades.as_number(cell)
    if type(grade) is str and options.grades:
        grade = grades.by_word(source, cell)
    if options.grades and type(grade) in (int, float):
        if grade in listed_grades(options):
            return grade  # type: ignore[no-any-return]
        allowed = f"one of {', '.join(map(str, listed_grades(options)))}, the scale of --grades"
        source.problem(line, f"the grade is {show(grade)}, not {allowed}", "grade this pair again")
    elif options.scale.holds(grade):
        return grade  # type: ignore[no-any-return]
    else:
        top = options.scale.max_grade
        allowed = f"a number from 0 to {top}" if top else "a whole number from 0 to 4"
        fix = f"correct it, or {grades.advice(source, [grade], 0)}"
        source.problem(line, f"the grade is {show(grade)}, not {allowed}", fix)
    return None
