"""Cells that survive a spreadsheet, and graded sheets as they come back from one."""

from __future__ import annotations

import codecs
import contextlib
import json
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from ..core import Options, is_number, shorten, show, warn
from . import tables
from .records import rereadable, source_of
from .values import as_number, word_of

MAX_QUESTION = 30_000  # characters; a spreadsheet's cell ends at 32,767
NEEDED = ("query_id", "doc_id", "grade")
COLUMNS = (*NEEDED, "query", "doc_text", "dispute", "grading_round", "grader")  # all that we write
_HEAD = 30  # lines, among which the header must be

# A spreadsheet keeps a whole number of up to 11 digits, and a word unless it reads as a date or a truth value.
_SAFE = re.compile(r"0|[1-9][0-9]{0,10}|[^\W\d].*", re.DOTALL)
_CONVERTED = re.compile(
    r"(?i)true|false|null|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*\d.*"
    r"|[一二三四五六七八九十〇]+[年月].*"
)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d+")  # what a spreadsheet makes of a long number
# Where semicolons separate cells, a spreadsheet splits at one even inside our quotes, and would run what follows.
_SPLIT_FORMULA = re.compile(r""";(?=[\s"]*[-+=@'])""")
_GUARDED_FORMULA = re.compile(r""";'(?=[\s"]*[-+=@'])""")
_NEEDS_QUOTES = re.compile('[",;]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# What a code page makes of letters that it lacks: a ? that neither ends a question nor starts a URL's query.
_LOST_LETTERS = re.compile(r"\ufffd|\?\?|^\?|\?(?![\w%.-]+=|\s|$|[\"')])")


def _guard(text: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet might change or run."""
    return text if _SAFE.fullmatch(text) and not _CONVERTED.fullmatch(text) else "'" + text


def guard_id(text: str) -> str:
    """An id that no cell could hold exactly is written as a JSON string."""
    fragile = _SPLIT_FORMULA.search(text) or _LOST_LETTERS.search(text)
    if fragile or text != text.strip() or not text.isprintable() or text[0] == '"':
        return "'" + json.dumps(text).replace(";", r"\u003b").replace("?", r"\u003f")
    return _guard(text)


def guard_text(text: str, limit: int = MAX_QUESTION) -> str:
    words = _CONTROL.sub(" ", shorten(text, limit)).split()
    text = _SPLIT_FORMULA.sub(";'", " ".join(words))
    return text if text[:1] in ("", '"') else _guard(text)


def joined(cells: Iterable[str]) -> str:
    """Unlike the csv module, this also quotes a cell for the separators of other countries."""
    return ",".join('"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells)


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
    return _GUARDED_FORMULA.sub(";", _unguard(cell))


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


@cache
def _column(name: str) -> str:
    """A column's name as we write it, if it differs only in case and punctuation, as "Query ID" does."""
    return next((ours for ours in COLUMNS if _letters(ours) == _letters(name)), name)


def listed_grades(words: Mapping[str, float]) -> list[float]:
    """The scale that --grades states. It always lets a grader say "not relevant"."""
    return sorted({0, *words.values()})


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, without the empty ones

    def text(self, column: str) -> str:
        return unguard_text(self.cells[column]) if column in self.cells else ""


class Sheet:
    """A table with our columns, in any order. A row's faults are collected until `finish`, to be corrected together."""

    def __init__(self, path: str, options: Options) -> None:
        self.path = path
        self.source = source = source_of(rereadable(path), path, options)
        self.problem, self.refuse = source.problem, source.refuse
        self._suspect_id = ""
        source.check_size()
        with source.opened() as stream:
            self._saved_as_utf8 = stream.buffer.read(3) == codecs.BOM_UTF8
        if self._saved_as_utf8:  # as a page's download is, also among sheets that need --encoding
            source.encoding = "utf-8"

        head = list(islice(source.lines(), _HEAD))
        if head and head[0][1].lstrip().lower().startswith(("<!doctype html", "<html")):
            fix = "open it in the browser that graded it, download the CSV, and give that"
            source.refuse(0, "this is a page, which holds no grades", fix)
        header = tables.find_header(head, "sheet")
        self.columns = list(map(_column, dict(head)[header.line].split(header.separator))) if header else []
        if not (header and set(NEEDED) <= set(self.columns)):
            source.refuse(
                1, "no header with query_id, doc_id and grade", "save the sheet as CSV UTF-8, with its header"
            )
        for column in COLUMNS:
            if self.columns.count(column) > 1:
                source.refuse(header.line, f"several columns are named {column}", "give each column its own name")
        self.rows = [
            Row(line, {_column(name): cell for name, cell in record.items() if cell})
            for line, record in tables.rows(source, head, header)
        ]
        source.finish()

    def finish(self) -> None:
        self.source.finish()
        if self._suspect_id:
            warn(f"{self.path}: ids such as {show(self._suspect_id)} may have lost letters to ? in an earlier save")

    def id_in(self, row: Row, column: str, known: Container[str] = ()) -> str:
        """A row's query_id or doc_id. One that the labels have is taken as it is, whatever it looks like."""
        cell = row.cells.get(column, "")
        found = _unguard(cell)
        if found in known:
            return found
        if not found:
            self.problem(row.line, f"{column} is missing or empty", "complete the row, or remove it")
        elif _ROUNDED.fullmatch(cell):
            cause = f"the {column} {show(cell)} looks like a long id that a spreadsheet has rounded"
            self.problem(row.line, cause, "copy the id back from the original sheet, with its leading apostrophe")
        elif _LOST_LETTERS.search(cell) and self._saved_as_utf8:
            self._suspect_id = cell
        elif _LOST_LETTERS.search(cell):
            cause = f"the {column} {show(cell)} looks as if saving turned some of its letters into ?"
            fix = "save the sheet as CSV UTF-8; if the letters are gone, copy the ids from a new queue"
            self.problem(row.line, cause, fix)
        return found

    def grade_in(self, row: Row, options: Options) -> float | None:
        """A row's grade, given as a number or as a word of --grades. None if it is blank, or after a problem."""
        cell = row.cells.get("grade", "")
        if not cell:
            return None
        top = options.scale.max_grade
        could_be_thousands = (top or 0) >= 1000 and re.search(r",\d{3}$", cell)
        grade: float | None = as_number(cell if could_be_thousands else cell.replace(",", "."))
        if not is_number(grade):
            grade = options.grades.get(word_of(cell))
        if grade in listed_grades(options.grades) if options.grades else options.scale.holds(grade):
            return grade
        fix = "grade this pair again"
        if options.grades:
            allowed = f"one of {', '.join(map(str, listed_grades(options.grades)))}"
        elif top:
            allowed = f"a number from 0 to {top}"
        else:
            allowed = "a whole number from 0 to 4"
            fix = "correct it, or state the scale, as in --max-grade 10 or --grades Yes=1,No=0"
        self.problem(row.line, f"the grade is {show(cell)}, not {allowed}", fix)
        return None
