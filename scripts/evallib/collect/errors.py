"""The ways in which an engine says, inside a reply, that the search failed or was cut short.

Such a reply often has a list too, which is empty or partial. To score that list would blame the ranking for an outage.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .parts import is_record, is_row, nested, part, parts, words

_MESSAGE = re.compile(r"(err|error|ret|status)?_?(message|msg)|detail|reason")
_CODE = re.compile(r"(err|error|ret|status)?_?code|errno|status")
_FINE = re.compile(r"0+|20\d+|ok|success(ful)?|succeeded|completed?|true|(操作|请求|查询)?成功|", re.IGNORECASE)
_FAILED = re.compile(r"^[45]\d\d$|err|fail|time_?d?_?out|invalid|denied|失败|错误", re.IGNORECASE)
_CUT_SHORT = ("timed_out", "partial_results", "search_cutoff")


def _named(found: Mapping[str, Any], pattern: re.Pattern[str]) -> list[Any]:
    return [value for name, value in found.items() if pattern.fullmatch(words(name)) and type(value) in (str, int)]


def message(record: Any) -> str:
    """What a record says in words, with its code."""
    found = parts(record)
    text = "; ".join(map(str, filter(None, _named(found, _MESSAGE))))
    codes = _named(found, _CODE)
    return f"{text} (code {codes[0]})" if text and codes else text


def _listed(errors: Any) -> str:
    """The first of a list of errors."""
    first = errors[0] if is_row(errors) and not is_record(errors) else errors
    return message(first) or str(first) if is_record(first) else str(first)


def stated(record: Any) -> str:
    """The error of a record that holds the results, or should."""
    found = parts(record)
    if found.get("error"):
        return str(found["error"])
    if found.get("errors"):
        return _listed(found["errors"])
    return ""


def cut_short(reply: Any) -> str:
    """A sign anywhere in a reply. Facets and echoed requests may use any word, so the value must fit too."""
    for path, found in nested(reply):
        for name, value in found.items():
            if value is True and words(name) in _CUT_SHORT:
                return f"the search was cut short: {'.'.join((*path, name))} is true"
            if name == "errors" and isinstance(value, list) and value and part(value[0], "message"):
                return _listed(value)
        if type(found.get("failed")) is int and found["failed"] > 0 and "successful" in found:
            return f"the search was cut short: {'.'.join((*path, 'failed'))} is {found['failed']}"
    return ""


def by_code(record: Any) -> str:
    """The error that a code tells of. Services differ on which code means success, so ask only if nothing came."""
    found = parts(record)
    if found.get("success") is False or found.get("ok") is False:
        return message(record) or "the reply says that it did not succeed"
    codes, texts = _named(found, _CODE), _named(found, _MESSAGE)
    if not codes or any(_FINE.fullmatch(str(value)) for value in (*codes, *filter(None, texts))):
        return ""
    code = str(codes[0])
    if _FAILED.search(code):
        return message(record) or f"the reply has the code {code}"
    return message(record) if re.search(r"\d", code) else ""  # a word such as "empty" may only say that nothing matched
