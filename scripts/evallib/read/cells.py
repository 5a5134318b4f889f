"""A value that stands for a list: a list inside a cell, ids between separators, or one id alone."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings
from typing import Any

_NOTHING = {"", "-", "none", "null", "nan", "n/a", "\\n", "无"}
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s*(?=['"]))?""", re.DOTALL)
_SEPARATORS = ("\n", "|", ";；", ",，、", " ")
_PATH_OR_URL = r"^\w+://\S+$|\.[A-Za-z]\w{1,4}(#\S*)?$"
_CODED = re.compile(r"\d|\w[./#:]\w")


def is_coded(text: str) -> bool:
    """Whether a text is plainly an id: short, with a digit, or built like a file name or an address."""
    return bool(_CODED.search(text)) and is_name(text)


def is_name(text: str) -> bool:
    """Whether a text could name a document. A sentence does not."""
    if re.search(_PATH_OR_URL, text):
        return len(text) < 1000
    wide = sum(char >= "\u2e80" for char in text[:200])
    return len(text) <= 120 and len(text.split()) <= 8 and wide <= 24 and not re.search(r"[。？！，?!]|\w{3}\.$", text)


def parsed(value: Any) -> Any:
    """A list or an object as JSON, Python or NumPy writes one into a cell. Any other value stays as it is."""
    if type(value) is not str:
        return value
    text = value.strip()
    if text.casefold() in _NOTHING:
        return None
    if text[0] + text[-1] not in ("[]", "{}", "()"):
        return value
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with (
        contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        # NumPy leaves the commas out, and Python would join the neighbours.
        found = ast.literal_eval(_QUOTED.sub(lambda match: match[1] + ("" if match[2] is None else ","), text))
        if isinstance(found, (list, tuple, set, dict)):
            return json.loads(json.dumps(sorted(found, key=str) if isinstance(found, set) else found))
    bare = text[0] == "[" and not re.search(r"""[\[\]{}'"]""", text[1:-1])
    return re.split(r"\s*,\s*" if "," in text else r"\s+(?=\d)", text[1:-1].strip()) if bare else value


def split_ids(text: str, plural: bool) -> list[str] | None:
    """The ids in a text, or None if a separator in it could as well be part of one id."""
    for separators in _SEPARATORS:
        pieces = [piece.strip() for piece in re.split(f"[{separators}]", text) if piece.strip()]
        if len(pieces) < 2 or ("://" in pieces[0] and not all("://" in piece for piece in pieces)):
            continue
        if separators == " ":
            pieces = [piece for piece in pieces if piece != "/"]
            if not all(map(is_coded, pieces)):
                return [text.strip()]
            if plural or all(re.search(_PATH_OR_URL, piece) for piece in pieces):
                return pieces
            return None if len({re.sub(r"\d+", "0", piece) for piece in pieces}) == 1 else [text.strip()]
        if plural or separators == "\n" or all(map(is_coded, pieces)):
            return pieces
        if separators[0] != ",":
            return pieces if " " not in text else None
    return [text.strip(" ;|,") if plural else text.strip()]


def split_keywords(text: str) -> list[str]:
    """A comma between digits belongs to a number."""
    pattern = next((p for p in (r"[\n|;；]", r"[，、]|,(?!\d)|(?<!\d),") if re.search(p, text)), None)
    return [piece.strip() for piece in re.split(pattern, text) if piece.strip()] if pattern else [text]


def is_file(text: str) -> bool:
    """Whether a text is built like the name or the address of a file."""
    return bool(re.search(_PATH_OR_URL, text[-1000:]))


def is_gap(value: Any) -> bool:
    """Whether a value says nothing, as an empty cell or list does."""
    return parsed(value) in (None, [], {})


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
