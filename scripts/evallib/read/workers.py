"""Read a large run on two cores.

The file is cut between queries, and this process and one forked worker take its parts in turn. Nothing here reports
a problem: if any part is in doubt, the file is read in one piece. So results and errors do not depend on the cores.
"""

from __future__ import annotations

import contextlib
import copy
import io
import marshal
import os
import signal
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional

from ..core import IS_COMMAND, Answer, Answers, Json, check_answers
from . import formats
from .source import Input

_SMALLEST = 4 * 2**20  # bytes; below this a worker saves next to nothing
_PART = 2**19  # bytes, at least
_SHARE = 5  # a part is a fifth of what is left: few parts, since each costs a start, and an even finish
_MOST_PARTS = 255  # a part's number is one byte, which lasts for any size
_LOOK_AHEAD = 2**20  # bytes in which to find the end of a query


class _Part(NamedTuple):
    answers: dict[str, Any]
    skipped: dict[str, int]
    tallies: list[tuple[str, str, str, int]]  # the arguments of Source.tally
    details: Json
    format: str


_Parts = dict[int, Optional[_Part]]


class _Window(io.RawIOBase):
    """Some bytes of a file. It leaves alone the file's position, which the two processes share."""

    def __init__(self, descriptor: int, start: int, end: int) -> None:
        self.descriptor = descriptor
        self.start = start
        self.end = end
        self.at = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.at = offset + (0, self.at, self.end - self.start)[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        place = self.start + self.at
        data = os.pread(self.descriptor, max(0, min(len(buffer), self.end - place)), place)
        buffer[: len(data)] = data
        self.at += len(data)
        return len(data)


def _cores() -> int:
    if not hasattr(os, "fork"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cuts(source: Input) -> list[int]:
    """Where the parts start, and where the last one ends; [] for an input that is best read in one piece."""
    if not source.is_file or _cores() < 2:
        return []
    size = os.fstat(source.file.fileno()).st_size
    is_gzipped = source.start[:2] == b"\x1f\x8b"
    if size < _SMALLEST or source.encoding != "utf-8" or is_gzipped:
        return []
    query_of = formats.line_key(source)
    if not query_of:
        return []
    cuts = [0]
    while (at := cuts[-1] + max(_PART, (size - cuts[-1]) // _SHARE)) < size:
        lines = io.BufferedReader(_Window(source.file.fileno(), at, at + _LOOK_AHEAD))
        lines.readline()
        query = query_of(lines.readline())
        other = next((line for line in lines if line.strip() and query_of(line) != query), b"")
        if not other.endswith(b"\n"):
            break
        cuts.append(at + lines.tell() - len(other))
    return [*cuts, size] if len(cuts) > 1 else []


def _read_part(source: Input, start: int, end: int) -> _Part | None:
    """Read as if the file held these lines alone, but in the format that its head shows. `source` stays untouched."""
    part = copy.copy(source)
    part.problems, part.messages = [], {}
    part.facts = copy.copy(source.facts)
    part.facts.details, part.facts.texts = {}, {}
    window = io.BufferedReader(_Window(source.file.fileno(), start, end))
    part.stream = io.TextIOWrapper(window, "utf-8" if start else "utf-8-sig")
    try:
        answers, skipped = check_answers(part)
    except Exception:  # whatever it is, reading in one piece meets it again
        return None
    # Only what counts queries adds up over parts: not a note on a line or a key, nor texts, which share a budget.
    examples = [message.values.get("example") for message in part.messages.values()]
    if part.problems or part.facts.texts or not all(type(each) is str and each in answers for each in examples):
        return None
    tallies = [(m.template, m.values["example"], m.code, m.values["n"]) for m in part.messages.values()]
    return _Part(answers, skipped, tallies, part.facts.details[source.name], part.format)


def _take_turns(source: Input, cuts: list[int], tickets: int) -> Iterator[tuple[int, _Part | None]]:
    while ticket := os.read(tickets, 1):
        part = _read_part(source, cuts[ticket[0]], cuts[ticket[0] + 1])
        if not part:
            os.read(tickets, _MOST_PARTS)  # the other process can stop too
        yield ticket[0], part


def _work(source: Input, turns: Iterator[tuple[int, _Part | None]], parent: int, output: int) -> None:
    """The worker's life. Left without its parent, it ends at once."""

    def end_if_orphaned() -> None:
        if os.getppid() != parent:
            os._exit(0)

    source.on_block = end_if_orphaned
    packed = []
    for number, part in turns:
        if not part:
            return
        plain_answers = dict(zip(part.answers, map(tuple, part.answers.values())))  # marshal takes no named tuple
        packed.append(marshal.dumps((number, plain_answers, *part[1:])))
    with open(output, "wb") as pipe:
        marshal.dump(packed, pipe)


def _read_parts(source: Input, cuts: list[int]) -> _Parts:
    with contextlib.ExitStack() as stack:
        parent = os.getpid()
        tickets, feed = os.pipe()  # holds the number of each part that nobody has taken
        results, output = os.pipe()
        stack.callback(os.close, tickets)
        pipe = stack.enter_context(open(results, "rb"))
        with open(feed, "wb") as file:
            file.write(bytes(range(len(cuts) - 1)))
        turns = _take_turns(source, cuts, tickets)
        try:
            if not (worker := os.fork()):
                try:
                    pipe.close()
                    _work(source, turns, parent, output)
                finally:
                    os._exit(0)
        finally:
            os.close(output)
        stack.callback(os.waitpid, worker, 0)
        stack.callback(os.kill, worker, signal.SIGKILL)
        parts: _Parts = {}
        for number, part in turns:
            parts[number] = part
            source.file.seek(cuts[number + 1])  # for the progress line
        for number, answers, *rest in map(marshal.loads, marshal.loads(pipe.read())):
            parts[number] = _Part(dict(zip(answers, map(Answer._make, answers.values()))), *rest)
        return parts


def answers(source: Input) -> Answers:
    """What `check_answers` gives for the source."""
    found: _Parts = {}
    cuts = _cuts(source) if IS_COMMAND else []  # never fork a process that belongs to someone else
    if cuts:
        with contextlib.suppress(OSError, EOFError):  # no process could be started, or it gave up
            found = _read_parts(source, cuts)
    parts = [part for _, part in sorted(found.items()) if part]
    answers: dict[str, Answer] = {}
    skipped: dict[str, int] = {}
    for part in parts:
        answers.update(part.answers)
        skipped.update(part.skipped)
    distinct = len(answers) + len(skipped) == sum(len(part.answers) + len(part.skipped) for part in parts)
    if not (answers and distinct and len(parts) == len(cuts) - 1):
        return check_answers(source)
    source.format = parts[0].format
    details = source.facts.details[source.name] = {}
    for part in parts:
        details.update(part.details)
        for tally in part.tallies:
            source.tally(*tally)
    return answers, skipped
