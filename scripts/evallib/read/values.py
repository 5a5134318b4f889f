"""Single values as people and programs write them: a list inside a cell, a number, or nothing."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from ..core import JSON_ERRORS, Source, as_text, is_number, parse_json, show

_NOTHING = {"", "-", "none", "null", "nan", "n/a", "<na>", "\\n", "无"}
_QUOTED = r"""(?s)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s*(?=['"]))?"""
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 is a fraction in one country and a thousand in another
_BRACKET = re.compile(r"\s*[\[{(]")

SURE_SEPARATORS = re.compile(r"[;；\n]")
COMMAS = re.compile(r"[;；\n,，、|]")
SPACES = re.compile(r"[;；,，、|\s]|(?<=\s)/(?=\s)")


def parsed(value: Any) -> Any:
    """A list or an object as JSON, Python, NumPy or SQL writes one into a cell. A gap is None, and the rest stays."""
    if type(value) is not str:
        return None if value != value else value  # NaN is pandas' gap
    text = value.strip()
    if text.isdecimal() or (len(text) > 4 and text[0] not in "[{("):
        return value
    if text.casefold() in _NOTHING:
        return None
    if text[0] + text[-1] not in ("[]", "{}", "()"):
        return value
    with contextlib.suppress(*JSON_ERRORS):
        return parse_json(text)
    text = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text)  # np.int64(7)
    import ast
    import warnings

    with (
        contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        # NumPy leaves the commas out, and Python would join the neighbours.
        found = ast.literal_eval(re.sub(_QUOTED, lambda match: match[1] + ("" if match[2] is None else ","), text))
        if isinstance(found, (list, tuple, set, dict)):
            return json.loads(json.dumps(sorted(found, key=str) if isinstance(found, set) else found))
    is_unquoted_list = (text[0] == "[" or (text[0] == "{" and "," in text)) and not re.search(
        r"""[\[\]{}'"]""", text[1:-1]
    )
    return re.split(r"\s*,\s*" if "," in text else r"\s+(?=\d)", text[1:-1].strip()) if is_unquoted_list else value


def listed(value: Any) -> list[Any]:
    value = parsed(value)
    return value if type(value) is list else [] if value is None else [value]


class Lazy:
    """A set that is built only if something is looked for in it."""

    def __init__(self, build: Callable[[], Container[str]]) -> None:
        self._build = cache(build)

    def __contains__(self, text: object) -> bool:
        return text in self._build()


def is_container(value: object) -> bool:
    return type(value) in (list, dict)


def has_containers(values: Iterable[Any]) -> bool:
    return not {list, dict}.isdisjoint(map(type, values))


def holds_containers(values: Iterable[Any]) -> bool:
    """The same, where a cell may also spell a list or an object."""
    return has_containers(map(parsed, [each for each in values if type(each) is not str or _BRACKET.match(each)]))


def is_map_of_numbers(value: object) -> bool:
    """Whether the keys of an object may be documents, each with its grade or score."""
    return type(value) is dict and {int, float}.issuperset(map(type, value.values()))


def leaves(value: Any) -> Iterator[str]:
    """Every text in a value that could be an id: its items at any depth, a map's keys, and the parts of a cell."""
    value = parsed(value)
    if type(value) is dict:
        yield from (key for key, inner in value.items() if is_number(inner))
        value = [inner for inner in value.values() if not is_number(inner)]
    if type(value) is list:
        for item in value:
            yield from leaves(item)
    elif value is not None and type(value) is not bool:
        yield as_text(value)
        if type(value) is str and SURE_SEPARATORS.search(value):
            yield from pieces(value, SURE_SEPARATORS)


def pieces(text: str, separators: re.Pattern[str]) -> list[str]:
    return list(filter(None, map(str.strip, separators.split(text))))


def separators_in(cells: Sequence[str], known: Container[str]) -> re.Pattern[str]:
    """What separates the ids in these cells. A comma or a space does if the parts are known as often as the whole."""
    for separators, enough in ((COMMAS, any), (SPACES, all)):
        joined = [cell for cell in cells if len(pieces(cell, separators)) > len(pieces(cell, SURE_SEPARATORS))]
        proofs = sum(
            cell not in known and enough(part in known for part in pieces(cell, separators)) for cell in joined
        )
        if proofs >= max(1, sum(cell in known for cell in joined)):
            return separators
    return SURE_SEPARATORS


def as_number(value: Any) -> Any:
    """A numeral as a number, whole if it can be. Anything else stays as it is."""
    try:
        number = float(value) if type(value) in (str, float) and "_" not in str(value) else math.nan
    except ValueError:
        return value
    return value if not math.isfinite(number) else int(number) if number.is_integer() else number


def is_numeral(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)[-+]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", cell[:100]))


def word_of(value: Any) -> str:
    """How --grades knows a value: case does not count, and 1.0 is 1."""
    return unicodedata.normalize("NFKC", as_text(as_number(value))).strip().casefold()


def numbers(source: Source, line: int, what: str, values: Sequence[Any], marks: str = ",") -> list[float]:
    """A column, from that line on, as finite numbers. `marks` are those that could separate thousands in it."""
    try:
        found = list(map(float, values))
        may_be_grouped = "." in marks and "." in "".join(map(str, values))
        if (
            math.isfinite(sum(found))
            and (type(values[0]) is str or bool not in map(type, values))
            and not may_be_grouped
        ):
            return found
    except (TypeError, ValueError, OverflowError):
        pass
    cells = [as_text(value).strip() for value in values]
    if odd := [cell for cell in cells if not (is_numeral(cell) and math.isfinite(float(cell.replace(",", "."))))]:
        cause = f"the {what} is {'empty' if odd[0] == 'null' else show(odd[0]) + ', not a finite number'}"
        if source.line_of is int and os.path.isfile(source.path):
            line = next((number for number, text in source.lines() if number >= line and odd[0] in text), line)
        source.refuse(line, cause, "write a number such as 2 or 0.5, without a thousands separator")
    marked = [cell for cell, value in zip(cells, values) if type(value) is str and re.search("[.,]", cell)]
    if marked and all(re.fullmatch(_GROUPED, cell) and cell[-4] in marks for cell in marked):
        cause = f"the {what} {show(marked[0])} could have a decimal mark or a thousands separator"
        source.refuse(line, cause, "save numbers without thousands separators, and fractions with four decimals")
    if len({mark for cell in marked for mark in ".," if mark in cell}) > 1:
        source.refuse(line, f"the {what}s have two decimal marks", "use one, and no thousands separators")
    return [float(cell.replace(",", ".")) for cell in cells]
