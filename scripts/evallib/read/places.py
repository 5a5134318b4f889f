"""What a label points to, and what a result is. Pages and lines are read here, and nowhere else."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..core import Json, Options, is_number
from .values import parsed

Span = tuple[int, int]  # the first and the last page or line

_ONE = r"(?:(?:pages?|pp?|lines?|l|slides?)\.?|第)? *(\d{1,9})(?:\.0)? *[页行]?"  # pandas writes 4.0 beside a gap
_SPAN = rf" *{_ONE}(?: *(?:[-–—~至到]|to|\.\.) *{_ONE})? *"
_SEPARATOR = r"[,;|、&]|and|(?<=\d)\s+(?=\d)"
_ID_WITH_LINES = r"(.+\.[A-Za-z]\w*)(?::L?|#L)(\d{1,9}(?:-L?\d{1,9})?)"
_ID_WITH_PAGES = r"(?:(.*[^\s,]),? ?)?(?:#page=|(?:^| )(?:pp?\. ?|page )|第(?=[\d-]+页))([\d,-]{1,60})页?"


class Result(NamedTuple):
    """One item of a ranked list. It is from its source or, without one, from its id."""

    id: str
    source: str = ""
    text: str = ""
    pages: tuple[Span, ...] = ()
    lines: Span | None = None
    contains: tuple[str, ...] = ()  # with --match contains: the labels' names that its id or source contains

    @property
    def place(self) -> Place:
        return Place(self.source or self.id, self.pages, self.lines)

    @property
    def name(self) -> str:
        """Its id, unless that is only the file's: then the file, with its page or lines."""
        return self.id if self.id and self.source not in ("", self.id) else self.place.name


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
        return self.source in ("", result.source, result.id, *result.contains)

    def holds(self, result: Result) -> bool:
        """Whether the result is from this file, on one of these pages and within reach of these lines."""
        if not self.shares_file(result) or (self.pages and not overlap(self.pages, result.pages)):
            return False
        return not self.lines or overlap([self.lines], [result.lines] if result.lines else [])

    def shifted(self, offset: int) -> Place:
        if not (offset and self.pages):
            return self
        return self._replace(pages=tuple((first + offset, last + offset) for first, last in self.pages))


class Target(NamedTuple):
    """One label. A result meets it by meeting any of its places; a plain id has a single one."""

    places: tuple[Place, ...]
    grade: float = 1

    @property
    def name(self) -> str:
        return " | ".join(place.name for place in self.places)


def any_of(targets: Iterable[Target], options: Options) -> list[Target]:
    """The relevant ones as one target, which any of them meets, with their best grade. The others stay apart."""
    targets = list(targets)
    relevant = [target for target in targets if options.scale.relevant(target.grade)]
    places = tuple(dict.fromkeys(place for target in relevant for place in target.places))
    others = [target for target in targets if target not in relevant]
    return [Target(places, max(target.grade for target in relevant)), *others] if relevant else targets


def _spelled(span: Span) -> str:
    first, last = span
    return str(first) if first == last else f"{first}-{last}"


def overlap(spans: Sequence[Span], others: Sequence[Span]) -> bool:
    return any(first <= end and start <= last for first, last in spans for start, end in others)


def as_path(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def relative(name: str, root: str) -> str:
    """The name within the folder of --source-root, with / as its separator. A name from elsewhere stays as it is."""
    folder = as_path(root.rstrip("/\\") + "/")
    path = as_path(name)
    return path.removeprefix(folder) if root and path.startswith(folder) else name


def spans_of(value: Any, pair_is_range: bool = True) -> tuple[Span, ...]:
    """Pages or lines such as 4, "4-5", "p. 4, 7" or [1, 9, 30], in order and apart. Anything else is a ValueError."""
    if type(value) is int and 0 <= value < 10**9:
        return ((value, value),)
    value = parsed(value)
    if type(value) is dict and len(value) == 2 and all(map(is_number, value.values())):  # {"from": 4, "to": 9}
        value = "{}-{}".format(*sorted(value.values()))
    elif type(value) is list and len(value) == 2 and pair_is_range:
        value = "{}-{}".format(*value)
    items = value if type(value) is list else [] if value is None else [value]
    written = (
        piece for item in items for piece in re.split(_SEPARATOR, unicodedata.normalize("NFKC", str(item)).lower())
    )
    return _joined(map(_span, written))


def _span(text: str) -> Span:
    match = re.fullmatch(_SPAN, text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise ValueError(text)
    return int(match[1]), int(match[2] or match[1])


def _joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            first, before = joined.pop()
            last = max(last, before)
        joined.append((first, last))
    return tuple(joined)


def written_span(values: Json, unit: str) -> Any:
    """The pages or lines among some values by role, as one value, whether they have one key or a start and an end."""
    first, last = parsed(values.get(f"start_{unit}")), parsed(values.get(f"end_{unit}"))
    if first is None and last is None:
        return values.get(f"{unit}s")
    return first if last is None else f"{first}-{last}"


def place_in(doc: str) -> Place:
    """An id such as a.py:40-55, a.pdf#page=4 or "a.pdf p.4-5" as a file and its lines or pages. Another stays whole."""
    try:
        paged = re.fullmatch(_ID_WITH_PAGES, doc)
        file, pages = (paged[1] or "", spans_of(paged[2])) if paged else (doc, ())
        lined = re.fullmatch(_ID_WITH_LINES, file)
        return Place(lined[1], pages, spans_of(lined[2])[0]) if lined else Place(file, pages)
    except ValueError:
        return Place(doc)
