"""Lines of comment in JSON and JSONL, and the Markdown fence that a chat puts around them.

No JSON string holds a line break, so a line that starts with one of those marks is never data.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..core import JSON_ERRORS, json_trouble, parse_json
from .source import Input, head_of

COMMENT_NOTE = "skipped {n} comment {n:line|lines}"
_COMMENT = re.compile(r"^[ \t]*(?:#|//|```).*", re.MULTILINE)


def opening(source: Input) -> list[str]:
    """The first line or two that are no comments."""
    head = [line for _, line in head_of(source)[:2]]
    if any(map(_COMMENT.match, head)):
        head = list(islice((line for _, line in source.lines() if not _COMMENT.match(line)), 2))
    return [line.strip() for line in head] or [""]


def json_lines(source: Input) -> Iterator[tuple[int, Any]]:
    for number, line in source.lines():
        try:
            yield number, parse_json(line)
        except JSON_ERRORS as error:
            if _COMMENT.match(line):
                source.tally(COMMENT_NOTE)
            else:
                source.problem(number, *json_trouble(error))


def blanked(source: Input, text: str) -> str:
    """The text, with an empty line in the place of each comment."""
    if any(mark in text for mark in ("#", "//", "```")):  # many times quicker than the pattern
        text, comments = _COMMENT.subn("", text)
        if comments:
            source.tally(COMMENT_NOTE, n=comments)
    return text
