"""The ways in which an engine says, inside a reply, that the search failed or was cut short.

Such a reply often has a list too, which is empty or partial. To score that list would blame the ranking for an outage.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..core import Json, as_text, is_error
from ..read.names import fold

_MESSAGE = re.compile(r"(err|error|ret|status)?(message|msg)|detail|reason")
_CODE = re.compile(r"(err|error|ret|status)?code|errno|status")
_FINE = re.compile(r"0+|20\d+|ok|success(ful)?|succeeded|completed?|true|(操作|请求|查询)?成功|", re.IGNORECASE)
_FAILED = re.compile(r"^[45]\d\d$|err|fail|time_?d?_?out|invalid|denied|失败|错误", re.IGNORECASE)
# The ends of the keys that are set when a search was cut short: Elasticsearch's, Solr's, Typesense's and Vespa's.
_CUT_SHORT = ("timed_out", "_shards.failed", "partialResults", "search_cutoff", "degraded.timeout", "root.errors")


class Failure(Exception):
    """A query got no usable answer. The message is the whole story, with no traceback to add."""


class Declined(Failure):
    """The retriever itself answered with an error."""


def by_path(reply: Json, above: str = "") -> Iterator[tuple[str, Any]]:
    """Every value, with those of the objects in it, under a key such as hits.total."""
    for key, value in reply.items():
        yield above + key, value
        if type(value) is dict:
            yield from by_path(value, f"{above}{key}.")


def _named(reply: Json, pattern: re.Pattern[str]) -> list[Any]:
    return [value for name, value in reply.items() if pattern.fullmatch(fold(name)) and type(value) in (str, int)]


def message(reply: Any) -> str:
    """What a reply, or the first of a list of errors, says in words, with its code."""
    reply = reply[0] if type(reply) is list and reply else reply
    if type(reply) is not dict:
        return as_text(reply)
    text = "; ".join(map(str, filter(None, _named(reply, _MESSAGE))))
    codes = _named(reply, _CODE)
    return f"{text} (code {codes[0]})" if text and codes else text


def stated(reply: Json) -> str:
    """An error that holds even if results came with it."""
    if is_error(reply.get("error")):
        return as_text(reply["error"])
    for key, value in by_path(reply):
        if value and key.endswith(_CUT_SHORT):
            return f"the search was cut short: {key} is {message(value) or as_text(value)}"
    return ""


def implied(reply: Json) -> str:
    """The error of a reply without results. Services differ on the code of success, so only then does one count."""
    if reply.get("errors"):
        return message(reply["errors"]) or as_text(reply["errors"])
    if reply.get("success") is False or reply.get("ok") is False:
        return message(reply) or "the reply says that it did not succeed"
    codes, texts = _named(reply, _CODE), _named(reply, _MESSAGE)
    if not codes or any(_FINE.fullmatch(str(value)) for value in (*codes, *filter(None, texts))):
        return ""
    code = str(codes[0])
    if _FAILED.search(code):
        return message(reply) or f"the reply has the code {code}"
    return message(reply) if re.search(r"\d", code) else ""  # a word such as "empty" may only say that nothing matched
