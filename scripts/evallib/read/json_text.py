"""Whether a file is JSON, and if so, one value or a value on each line."""

from __future__ import annotations

import re

from ..core import Batch, plain_batch
from . import comments
from .objects import records_in
from .records import object_records
from .source import Input, head_of, whole_text


def is_json(source: Input) -> bool:
    first = comments.opening(source)[0]
    return bool(re.match(r'\{|\[\s*($|[\[\]{"])', first)) or _is_under_block_comment(source)


def _is_under_block_comment(source: Input) -> bool:
    lines = [line.strip() for _, line in head_of(source)]
    return lines[0].startswith("/*") and any(re.match(r'[\[{]\s*($|[{"])', line) for line in lines)


def is_json_lines(source: Input) -> bool:
    lines = comments.opening(source)
    return (
        len(lines) == 2 and lines[0][0] == "{" and lines[0][-1] not in "[{,:" and not lines[1].startswith(tuple('",]}'))
    )


def batches(source: Input) -> list[Batch]:
    if _is_under_block_comment(source):
        source.refuse(head_of(source)[0][0], "a /* comment */ stands above the JSON", "start each of its lines with //")
    if is_json_lines(source):
        source.format = "JSONL"
        return plain_batch(object_records(source, comments.json_lines(source)))
    return plain_batch(records_in(source, comments.blanked(source, whole_text(source))))
