"""Which keys hold pages or lines, and their values in the form that targets and runs take."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ..core import Json
from .cells import is_file, is_gap, parsed
from .names import kinds_of, span_end, words_of
from .source import Input, given_fields, use_field

SPANS = ("pages", "lines")

UNIT = r"(?:(?:pages?|pp?|lines?|l|slides?)\.?|第)?"  # what may stand before a number
THROUGH = r"(?:[-–—~至到]|to|\.\.)"  # and between the two ends of a range
_ONE = rf"{UNIT}\s*\d{{1,9}}(?:\.0)?\s*[页行]?"
_RANGE = rf"{_ONE}(?:\s*{THROUGH}\s*{_ONE})?"
_SEPARATOR = r"\s*(?:[,;|、&]|and)\s*"
_WRITTEN = re.compile(rf"{_RANGE}(?:{_SEPARATOR}{_RANGE})*")


def is_span(value: Any) -> bool:
    """Whether a value is written as pages or lines are: 4, "4-5", "p. 4, 7", or a list of such."""
    if isinstance(value, list):
        return bool(value) and all(map(is_span, value))
    if type(value) is str:
        return len(value) < 200 and bool(_WRITTEN.fullmatch(unicodedata.normalize("NFKC", value).strip().lower()))
    return type(value) in (int, float) and 0 <= value < 10**9 and value == int(value)


def has_spans(value: Any) -> bool:
    """The same as is_span, where a list that has one for each file may have gaps."""
    return is_span([each for each in value if not is_gap(each)] if isinstance(value, list) else value)


def pieces_of(value: Any) -> list[Any]:
    """The pages or the ranges that a value lists."""
    if type(value) is str:
        return re.split(_SEPARATOR, unicodedata.normalize("NFKC", value).strip())
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=2**8)
def _by_name(keys: tuple[str, ...], native: str) -> tuple[str, ...]:
    """Of several names, such as page and page_label, the one that says "expected" holds, or else the shortest."""
    ends: dict[str, str] = {}
    keys = tuple(key for key in keys if "against" not in kinds_of(key))
    for key in sorted(keys, key=lambda key: ("wanted" not in kinds_of(key) - _of_label(key), len(words_of(key)))):
        ends.setdefault(span_end(key, native), key)
    first = ends.get("first") or ends.get("both")
    if first and "last" in ends:
        return first, ends["last"]
    return tuple(filter(None, [ends.get("both") or first]))


def _of_label(key: str) -> set[str]:
    """The "label" of page_label is the printed number, and says nothing of what is expected."""
    return {"wanted"} if "label" in words_of(key) else set()


def span_keys(source: Input, keys: Iterable[str], native: str) -> Sequence[str]:
    """The key that holds the `pages` or the `lines`, or the two that hold the first and the last."""
    keys = tuple(key for key in keys if not (source.fields and source.ignores(key)))
    if (named := given_fields(source).get(native)) and named in keys:
        use_field(source, native, named)
        return [named]
    return _by_name(keys, native)


def _ends_of(value: Json) -> list[Any]:
    """Those of an object such as {"from": 40, "to": 55}, in any order; [] for one that gives two files their pages."""
    ends = {span_end(f"page {key}", "pages"): end for key, end in value.items() if not is_file(key)}
    is_range = len(value) == 2 and ends.keys() == {"first", "last"} and all(map(is_span, ends.values()))
    return [ends["first"], ends["last"]] if is_range else []


def span_in(item: Json, keys: Sequence[str]) -> Any:
    """The pages or lines that an object has under those keys; None if it has none."""
    ends = [end for key in keys if not is_gap(end := parsed(item.get(key)))]
    if len(ends) == 1 and isinstance(ends[0], dict):
        ends = _ends_of(ends[0]) or ends
    if len(ends) == 2 and not any(isinstance(end, list) for end in ends):
        return f"{ends[0]}-{ends[1]}"
    if len(ends) == 2 and all(isinstance(end, list) for end in ends):
        return [first if is_gap(last) else f"{first}-{last}" for first, last in zip(*ends)]
    return ends[0] if ends else None
