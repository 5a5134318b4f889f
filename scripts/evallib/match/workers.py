"""Score a large run on two cores: this process takes its first half, and a forked worker the second.

Nothing here reports a problem. If either half is in doubt, the file is read in one piece, so results and errors do not
depend on the cores.
"""

from __future__ import annotations

import contextlib
import io
import marshal
import os
import signal
from typing import Any

from ..core import IS_COMMAND, Answer
from ..read.records import Kept, path_of
from ..read.target_names import needs
from .scoring import Scored, Task, score

_SMALLEST = 4 * 2**20  # bytes; below this a worker saves next to nothing
_FORMATS = ("TREC run", "MS MARCO run", "native JSONL")


class _Window(io.FileIO):
    """The bytes of a file between two offsets."""

    def __init__(self, path: str, start: int, end: int) -> None:
        super().__init__(path)
        self._left = end - self.seek(start)

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(memoryview(buffer)[: self._left]) or 0
        self._left -= size
        return size


def _middle(path: str, size: int) -> int:
    """Where the first query after the middle of the file starts; 0 if the file is best read in one piece."""
    with open(path, "rb") as file:
        first = file.readline(2**16)
        if first.startswith(b"\x1f\x8b") or b'"texts"' in first or b'"sources"' in first:
            return 0
        file.seek(size // 2)
        file.readline(2**20)
        query = file.readline(2**20).split(None, 1)[:1]
        while line := file.readline(2**20):
            if line.endswith(b"\n") and (line.startswith(b"{") or line.split(None, 1)[:1] != query):
                return file.tell() - len(line)
    return 0


def _half(path: str, start: int, end: int, name: str, task: Task) -> Scored | None:
    """None if these lines raise any doubt, or show something that does not add up over two halves."""
    try:
        part = score(Kept(lambda: io.BufferedReader(_Window(path, start, end)), path), name, task)
    except Exception:  # whatever it is, reading in one piece meets it again
        return None
    counts_queries = all(str(note.values["example"]) in part.answers for note in part.origin.messages)
    is_plain = part.origin.format in _FORMATS and not (
        part.file.order.is_scattered or part.origin.unread or part.judge.made_results
    )
    return part if is_plain and counts_queries else None


def _work(output: int, *arguments: Any) -> None:
    if part := _half(*arguments):
        notes = [(note.template, note.values["example"], note.code, note.values["n"]) for note in part.origin.messages]
        answers = list(map(tuple, reversed(part.answers.values())))  # marshal takes no named tuple
        with open(output, "wb") as pipe:
            pipe.write(
                marshal.dumps(
                    (list(part.answers), answers, part.unknown, part.details, dict(part.file.order.counts), notes)
                )
            )


def _in_halves(path: str, middle: int, size: int, name: str, task: Task) -> Scored | None:
    with contextlib.ExitStack() as stack:
        results, output = os.pipe()
        pipe = stack.enter_context(open(results, "rb"))
        try:
            if not (worker := os.fork()):
                try:
                    pipe.close()
                    _work(output, path, middle, size, name, task)
                finally:
                    os._exit(0)
        finally:
            os.close(output)
        stack.callback(os.waitpid, worker, 0)
        stack.callback(os.kill, worker, signal.SIGKILL)
        if not (first := _half(path, 0, middle, name, task)):
            return None
        query_ids, answers, unknown, details, counts, notes = marshal.loads(pipe.read())
    if not {*first.answers, *first.unknown}.isdisjoint([*query_ids, *unknown]):
        return None
    for query_id in query_ids:  # each tuple is freed once it is copied
        first.answers[query_id] = tuple.__new__(Answer, answers.pop())
    first.unknown.update(unknown)
    first.details.update(details)
    for sign, times in counts.items():
        first.file.order.counts[sign] += times
    for note in notes:
        first.file.source.tally(*note)
    return first._replace(origin=first.origin._replace(messages=list(first.file.source.notes.values())))


def score_run(given: Any, name: str, task: Task) -> Scored:
    """What `score` gives. Only the command forks, since any other process belongs to someone else."""
    path = path_of(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    size = os.path.getsize(path) if IS_COMMAND and hasattr(os, "fork") and cores > 1 and os.path.isfile(path) else 0
    if size >= _SMALLEST and not (
        task.limit or needs(task.labels) or task.options.field or path in task.options.encoding
    ):
        with contextlib.suppress(OSError, EOFError):  # no process could be started, or it gave up
            if (middle := _middle(path, size)) and (scored := _in_halves(path, middle, size, name, task)):
                return scored
    return score(given, name, task)
