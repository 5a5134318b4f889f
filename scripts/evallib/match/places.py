"""What a label points to, what a result is, and whether the one meets the other by file, page or line."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ..read.spans import THROUGH, UNIT

Span = tuple[int, int]  # the first and the last page or line

_NUMBER = r"(\d{1,9})(?:\.0)?"  # pandas writes 4.0 in a column with a gap
_SPAN = re.compile(rf"{UNIT}{_NUMBER}[页行]?(?:{THROUGH}{UNIT}{_NUMBER}[页行]?)?")
_SEPARATOR = re.compile(r"[,;|、&]|and|(?<=\d)\s+(?=\d)")
_ID_WITH_LINES = re.compile(r"(.+\.[A-Za-z]\w*)(?::L?|#L)(\d{1,9})(?:-L?(\d{1,9}))?")
_PAGES_OF_ID = r"(?:#page=| pp?\. ?| page |第(?=[\d-]{1,19}页))(\d{1,9})(?:-(\d{1,9}))?页?"
_ID_WITH_PAGES = re.compile(rf"(.*[^\s,]),? ?{_PAGES_OF_ID}")
_ENDS_IN_LINES = re.compile(r"(?m)\.[A-Za-z]\w*(?::L?|#L)\d+(?:-L?\d+)?$")
_ENDS_IN_PAGES = re.compile(rf"(?m){_PAGES_OF_ID}$")


class Result(NamedTuple):
    """One item of a ranked list. It is from its source or, without one, from its id."""

    id: str
    source: str = ""
    text: str = ""
    pages: Span | None = None
    lines: Span | None = None

    @property
    def place(self) -> Place:
        return Place(self.source or self.id, (self.pages,) if self.pages else (), self.lines)

    @property
    def name(self) -> str:
        """Its id, unless that is only the file's: then the file, with its page or lines."""
        return self.id if self.id and self.source not in ("", self.id) else self.place.name

    def with_place_of_id(self) -> Result:
        """The same, with the file and the lines or pages of an id such as a.py:40-55."""
        place = place_in(self.id)
        if place.is_id:
            return self
        pages = self.pages or next(iter(place.pages), None)
        return self._replace(source=self.source or place.source, pages=pages, lines=self.lines or place.lines)

    def with_page_of_id(self) -> Result:
        """The same, if a bare number is its page, as in a search of one book."""
        if self.source or self.pages or not re.fullmatch(r"[0-9]{1,9}", self.id):
            return self
        return Result("", "", self.text, (int(self.id), int(self.id)))


class Place(NamedTuple):
    """A document, or some pages, lines or words of one. With only a source, it is a plain id."""

    source: str = ""
    pages: tuple[Span, ...] = ()  # any of them will do
    lines: Span | None = None
    text: str = ""

    @property
    def name(self) -> str:
        """Such as "kettle.pdf p.4-5", "retry.py:40-55" or "rinse twice (faq.md)"."""
        where = self.source
        if self.lines:
            where += f":{_spelled(self.lines)}"
        if self.pages:
            where += f" p.{','.join(map(_spelled, self.pages))}"
        where = where.removeprefix(" ")
        if self.text and where:
            return f"{self.text} ({where})"
        return self.text or where

    @property
    def is_id(self) -> bool:
        return not (self.pages or self.lines or self.text)

    @property
    def is_quote(self) -> bool:
        """Whether only its text can show that a result meets it."""
        return bool(self.text) and not (self.pages or self.lines)

    def shares_file(self, result: Result) -> bool:
        return not self.source or self.source in (result.source, result.id)

    def holds(self, result: Result) -> bool:
        """Whether the result is from this file, on one of these pages and within reach of these lines."""
        if not self.shares_file(result):
            return False
        if self.pages and not any(_overlap(span, result.pages) for span in self.pages):
            return False
        return not self.lines or _overlap(self.lines, result.lines)

    def forbids(self, result: Result) -> bool:
        """As `holds`, but in doubt it says yes: a chunk's id stands for its file, and no page for any page."""
        names = [as_path(name) for name in (result.id, result.source)]
        wanted = as_path(self.source)
        if wanted.endswith("/"):
            named = any(name.startswith(wanted) for name in names)
        else:
            named = wanted in (*names, names[0].partition("#")[0], place_in(names[0]).source)
        if wanted and not named:
            return False
        pages = self.pages if result.pages or not wanted else ()
        return Place("", pages, self.lines if result.lines else None).holds(result)

    def resembles(self, result: Result) -> bool:
        """Whether it would forbid the result but for letter case, or for the folders before its name."""
        folders = as_path(result.source or result.id).casefold().split("/")
        loose = self._replace(source=self.source.casefold())
        tails = ("/".join(folders[at:]) for at in range(len(folders)))
        return any(loose.forbids(result._replace(id=tail, source="")) for tail in tails)

    def shifted(self, offset: int) -> Place:
        return self._replace(pages=tuple((first + offset, last + offset) for first, last in self.pages))


def _spelled(span: Span) -> str:
    first, last = span
    return str(first) if first == last else f"{first}-{last}"


def _overlap(span: Span, other: Span | None) -> bool:
    return other is not None and span[0] <= other[1] and other[0] <= span[1]


def as_path(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _span_of_id(match: re.Match[str]) -> Span | None:
    """None for a range that runs backwards, which is then a mere part of the id."""
    first = int(match[2])
    last = int(match[3] or first)
    return (first, last) if first <= last else None


def with_lines(doc: str) -> Place:
    """An id such as a.py:40-55 or a.py#L40-L55 as a file and its lines. Any other id stays whole."""
    match = _ID_WITH_LINES.fullmatch(doc)
    if match and (lines := _span_of_id(match)):
        return Place(match[1], lines=lines)
    return Place(doc)


def place_in(doc: str) -> Place:
    """As `with_lines`, and also an id such as a.pdf#page=4 or "a.pdf p.4-5" as a file and its pages."""
    match = _ID_WITH_PAGES.fullmatch(doc)
    if not match:
        return with_lines(doc)
    pages = _span_of_id(match)
    return Place(match[1], (pages,)) if pages else Place(doc)


def has_line_ids(ids: Iterable[str]) -> bool:
    """Whether `with_lines` may split any of these. One search serves a million ids."""
    return bool(_ENDS_IN_LINES.search("\n".join(ids)))


def has_page_ids(ids: Iterable[str]) -> bool:
    """The same for the pages of `place_in`. The pattern is slow, so its marks are looked for first."""
    joined = "\n".join(ids)
    return any(mark in joined for mark in "= 页") and bool(_ENDS_IN_PAGES.search(joined))


def span_of(value: object) -> Span:
    """One stretch of pages or lines: 4, "4-5", "L40-L55" or [first, last]. Anything else is a ValueError."""
    if isinstance(value, (list, tuple)) and len(value) in (1, 2):
        first = _written_span(value[0])[0]
        last = _written_span(value[-1])[1]
    else:
        first, last = _written_span(value)
    if first > last:
        raise ValueError(value)
    return first, last


def _written_span(value: object) -> Span:
    if type(value) not in (int, float, str):
        raise ValueError(value)
    words = _folded(str(value)).split()
    match = _SPAN.fullmatch("".join(words))
    runs_together = any(left[-1].isdigit() and right[0].isdigit() for left, right in zip(words, words[1:]))
    if not match or runs_together:
        raise ValueError(value)
    return int(match[1]), int(match[2] or match[1])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def pages_of(value: object) -> tuple[Span, ...]:
    """A label's pages, such as 4, "4, 7-9" or [4, "7-9"]. Here a list is no range."""
    spans: list[Span] = []
    for item in value if isinstance(value, (list, tuple)) else [value]:
        if isinstance(item, str):
            spans += map(span_of, _SEPARATOR.split(_folded(item).strip("[] ")))
        else:
            spans.append(span_of([item]))
    return _joined(spans)


def _joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    """In order and apart, so that "4-5" and [5, 4] are the same label."""
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            first, before = joined.pop()
            last = max(last, before)
        joined.append((first, last))
    return tuple(joined)
