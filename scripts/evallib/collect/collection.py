"""Bring the recordings of all the retrievers up to date, as one collection."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ..core import HERE, InputError, Json, Labels, emit, show, warn
from . import previous
from .asking import Settings, working
from .commands import Command
from .flags import Request, Spec
from .recording import Recording, line_of
from .retrievers import Retriever, digest, load

_TIMEOUT = 30.0  # seconds


class _Task(NamedTuple):
    recording: Recording
    retriever: Retriever
    pending: Mapping[str, str]  # the queries to ask
    control: Mapping[str, str]  # one that it has answered, if there is any


@contextlib.contextmanager
def _guests() -> Iterator[None]:
    """While users' code runs, its output goes to stderr, and our modules do not hide its own or a library's."""
    folder = os.getcwd()
    search_path = sys.path.copy()
    sys.path[:] = [folder, *(entry for entry in search_path if os.path.realpath(entry) != HERE)]
    names = [name for name in sys.modules if name.partition(".")[0] in ("evaluate", "evallib")]
    ours = {name: sys.modules.pop(name) for name in names}
    emit("", sys.stdout, end="")
    stdout = os.dup(1)
    os.dup2(2, 1)  # for C code and child processes too
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        emit("", sys.stdout, end="")
        os.dup2(stdout, 1)
        os.close(stdout)
        os.chdir(folder)
        sys.path[:] = search_path
        sys.modules.update(ours)


def _mark(recordings: Iterable[Recording]) -> str:
    """What the runs of one collection share: the mark of the one being resumed, or a new one."""
    saved = {str(recording.meta.get("collection")): recording.name for recording in recordings if recording.done}
    if len(saved) > 1:
        cause = f"cannot resume: {' and '.join(map(show, saved.values()))} are from different collections"
        raise InputError(f"{cause}. Fix: leave out --resume to start again, or compare the files with evaluate.py.")
    return next(iter(saved), f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {os.urandom(4).hex()}")


class Collection:
    def __init__(
        self, request: Request, recordings: Sequence[Recording], queries: Mapping[str, str], settings: Settings
    ) -> None:
        self.request = request
        self.recordings = recordings
        self.queries = queries
        self.settings = settings
        self.begun = False  # whether anything on disk has changed

    def _terms(self) -> Json:
        """What must not change within a run. None is also what a meta file gives that lacks the key."""
        settings = self.settings
        return {
            "queries": digest(line_of(sorted(self.queries.items()))),
            "depth": settings.depth,
            "id_field": settings.id_field,
            "texts": settings.texts or None,
            "text_field": settings.text_field if settings.texts else None,
        }

    def _retriever(self, spec: Spec) -> Retriever:
        if spec.kind == "command":
            return Command(spec.text, self.request.timeout or _TIMEOUT, spec.folder)
        return load(spec.text, spec.folder)

    def _tasks(self) -> Iterator[_Task]:
        """The recordings that lack an answer, with their retrievers loaded."""
        terms = self._terms()
        for recording in self.recordings:
            recording.require({recording.spec.kind: recording.spec.text, **terms})
        mark = _mark(self.recordings)
        for recording in self.recordings:
            answered = recording.done - recording.failed
            kept = answered if self.request.retry_failed else recording.done
            pending = {query_id: text for query_id, text in self.queries.items() if query_id not in kept}
            if not pending:
                continue
            retriever = self._retriever(recording.spec)
            edited = recording.meta.get("code") not in (None, retriever.code)
            recording.meta = {
                recording.spec.kind: recording.spec.text,
                **terms,
                "collection": mark,
                "warmup": self.settings.warmup,
                "timed": retriever.timed,
                "code": retriever.code,
                "code_changed": bool(recording.done and (edited or recording.meta.get("code_changed"))),
                "unfinished": True,
            }
            control = islice((asked for asked in self.queries.items() if asked[0] in answered), 1)
            yield _Task(recording, retriever, pending, dict(control))

    def _begin(self) -> None:
        """Nothing on disk changes before the first answer. From then on, --resume must not take earlier runs."""
        if not (self.begun or self.request.resume):
            for recording in self.recordings:
                recording.outdated.touch()
        self.begun = True

    def complete(self, labels: Labels) -> None:
        """The labels serve only to tell which earlier runs are worth keeping."""
        with _guests():
            tasks = list(self._tasks())  # load them all first: a typing error must not cost a collection
            for recording, retriever, pending, control in tasks[1:]:
                if retriever.needs_trial():
                    with working(recording.name, retriever, pending, self.settings._replace(warmup=0), control):
                        pass
            for recording, retriever, pending, control in tasks:
                with working(recording.name, retriever, pending, self.settings, control) as records:
                    self._begin()
                    if recording.outdated.exists():
                        previous.set_aside(recording.path.parent, recording.name, labels)
                        recording.outdated.unlink()
                    recording.record(records, pending.keys())
        if not tasks:
            warn("--resume found every answer saved, so no retriever was asked.")
        for recording in self.recordings:
            if recording.meta.pop("unfinished", False):
                recording.save_meta()
