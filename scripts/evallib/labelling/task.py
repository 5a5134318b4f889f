"""What someone is asked to grade, and its cells in a sheet. It shows no run, rank or earlier grade."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core import show
from ..read import sheets
from .rounds import Round

Pair = tuple[str, str]  # the ids of a query and a document

_PAGE_START, _PAGE_END = 15_000, 5000  # the characters that a page shows of a longer document
_CELL_HALF = 2000  # the characters that a sheet holds of each end
_MAX_TITLE = 500
_WITH_GAP = re.compile(r"(.*) \[… (\d{1,12}) characters left out …\] (.*)")


def digest(text: str) -> str:
    """What tells one text from another under the same id; "" for none. Browsers store it, so it must never change."""
    words = " ".join(text.split())
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12] if words else ""


class Excerpt(NamedTuple):
    """As much of a document as a grader is shown."""

    title: str = ""
    text: str = ""
    gap: int = 0  # the number of characters that are left out between `text` and `end`
    end: str = ""
    version: str = ""  # the digest of the whole document

    def cut(self, start: int, end: int) -> Excerpt:
        """The same with at most so many characters before and after its gap."""
        shown = len(self.text) + len(self.end)
        if shown <= start + end:
            return self
        first, last = self.text[:start], (self.end or self.text)[-end:]
        return self._replace(text=first, gap=self.gap + shown - len(first) - len(last), end=last)

    def cell(self) -> str:
        title, text, gap, end, _ = self.cut(_CELL_HALF, _CELL_HALF)
        if not text.startswith(title):
            text = f"{title}: {text}"
        return sheets.guard_text(f"{text} [… {gap} characters left out …] {end}" if gap else text)


def excerpt_of(text: str, title: str = "") -> Excerpt:
    short_title = title if len(title) <= _MAX_TITLE else title[:_MAX_TITLE] + "…"
    return Excerpt(short_title, text, version=digest(f"{title} {text}")).cut(_PAGE_START, _PAGE_END)


def excerpt_in(cell: str) -> Excerpt:
    """The document in a sheet's column doc_text."""
    parts = _WITH_GAP.fullmatch(cell)
    return Excerpt("", parts[1], int(parts[2]), parts[3], digest(cell)) if parts else excerpt_of(cell)


class Item(NamedTuple):
    query_id: str
    doc_id: str
    question: str
    document: Excerpt
    dispute: str = ""  # for a pair that is graded again, see disputes.py

    def first_cells(self) -> list[str]:
        return [sheets.guard_id(self.query_id), sheets.guard_id(self.doc_id), ""]


class Task(NamedTuple):
    round: Round
    items: Sequence[Item]

    def rows(self) -> list[list[str]]:
        """The blank sheet, with its header. A column that would be empty is left out, as is the usual round."""
        round_cell = "" if self.round == Round(self.round.purpose) else self.round.cell()
        rows = [
            [*item.first_cells(), sheets.guard_text(item.question), item.document.cell(), item.dispute, round_cell]
            for item in self.items
        ]
        used = [at for at in range(len(sheets.COLUMNS) - 1) if at < len(sheets.NEEDED) or any(row[at] for row in rows)]
        return [[row[at] for at in used] for row in [sheets.COLUMNS, *rows]]


def spelled(pair: Pair) -> str:
    return f"query {show(pair[0])}, document {show(pair[1])}"
