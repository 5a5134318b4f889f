"""What the readers of all formats share: opening an input, its first lines, starting over, and --field."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from itertools import islice
from typing import Any, NoReturn

from ..contract import Reader, Source
from .progress import Progress

_HEAD_LINES = 30
_HEAD_WIDTH = 32 * 2**10


class _StartOver(Exception):
    """A later line has shown that this file must be read whole, from the top."""


def split_part(path: str) -> tuple[str, str]:
    """FILE#a.b as the file and the part, unless a file has that whole name."""
    cuts = [] if os.path.exists(path) else [match.start() for match in re.finditer("#", path)]
    return next(((path[:at], path[at + 1 :]) for at in reversed(cuts) if os.path.isfile(path[:at])), (path, ""))


def attempt(source: Source, stack: ExitStack, use: Callable[[Source], Any]) -> Any:
    """Open the input and use it, twice if it must start over."""
    if source.is_file:
        path, source.state["part"] = split_part(source.path)
        source.encoding = source.options.extra.get("encoding", {}).get(path, "utf-8")
        source.open(stack, path)
        progress, size = stack.enter_context(Progress()), os.fstat(source.file.fileno()).st_size

        def on_block() -> None:
            if progress.due():
                progress.show(f"reading {os.path.basename(path)}: {source.file.tell() / max(size, 1):.0%}")

        source.on_block = on_block
    try:
        return use(source)
    except _StartOver:
        return use(source)


def hold(source: Source) -> None:
    """Declare that this input will be kept in memory, and refuse it now if it is too large."""
    if not source.state.get("whole"):
        source.check_size()
        source.state["whole"] = True


def start_over(source: Source) -> NoReturn:
    source.problems.clear()
    source.messages.clear()
    hold(source)
    raise _StartOver


def whole_text(source: Source) -> str:
    head_of(source)
    hold(source)
    source.stream.seek(0)
    return source.decoded(source.stream.read(), 0)


def head_of(source: Source) -> list[tuple[int, str]]:
    """The first lines that are not blank, numbered. Of JSON, which may be one endless line, only two."""
    if "head" not in source.state:
        source.stream.seek(0)
        text = source.stream.read(_HEAD_WIDTH)
        if re.match(r"\s*[{\[]", text) and "\n" not in text.strip():
            text += source.stream.readline(source.max_line) + source.stream.read(_HEAD_WIDTH)
            lines = [pair for pair in enumerate(source.decoded(text, 0).split("\n"), 1) if pair[1].strip()][:2]
        else:
            lines = list(islice(source.lines(), _HEAD_LINES))
        if not lines:
            source.refuse(0, "the file is empty", "check the step that wrote it")
        source.state["head"] = lines[:1] + [(number, line[:_HEAD_WIDTH]) for number, line in lines[1:]]
    return list(source.state["head"])


def labelled(source: Source, query_id: str) -> Mapping[str, float] | None:
    """The grades of a run's query; None if the query will be skipped, and needs no order."""
    query = source.state["queries"].get(query_id)
    skipped = source.options.ignore_unknown_queries and not source.state["adopt"] and not source.state.get("by_text")
    return query.grades if query else None if skipped else {}


def given_fields(source: Source) -> Mapping[str, str]:
    """For a native key, the key that --field names."""
    own = source.path in source.reader.state.get("as_they_are", ())
    return {} if own else dict(source.options.extra.get("field", {}))


def named_fields(source: Source) -> Mapping[str, str]:
    """The same, with the keys that were found for this input by rule."""
    return {**given_fields(source), **source.state.get("found", {})}


def use_field(source: Source, native: str, theirs: str) -> None:
    """Tell the user that one of their keys was read as a native one."""
    if native not in source.state.get("found", ()):
        source.reader.state.setdefault("fields_used", set()).add(native)
    pairs = source.tally("keys read as native ones: {example}", [])["example"]
    if f"{native}={theirs}" not in pairs:
        pairs.append(f"{native}={theirs}")


def note_weight(source: Source, keys: Collection[str]) -> None:
    if source.kind != "run" and "weight" in keys and "weight" not in source.options.extra:
        source.tally(
            "every query counts the same, though there is a key {example}; --weight uses it", "weight", "unused_weight"
        )


def unused_fields(reader: Reader) -> list[str]:
    used = reader.state.get("fields_used", ())
    return ["=".join(pair) for pair in reader.options.extra.get("field", {}).items() if pair[0] not in used]


def pasted(text: str) -> str:
    """A flag's value as a shell needs it."""
    return text if re.fullmatch(r"[\w.,=/:#+-]+", text) else "'" + text.replace("'", "'\\''") + "'"
