"""Bring the recordings of all the retrievers up to date, as one collection."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from ..core import HERE, InputError, Json, emit, show, warn
from . import previous
from .asking import Asker, Settings
from .commands import Command
from .flags import Request
from .recording import Recording, line_of
from .retrievers import Imported, Retriever, digest

_TIMEOUT = 30.0  # seconds


class _Task(NamedTuple):
    recording: Recording
    retriever: Retriever
    settings: Settings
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
    if isinstance(sys.stderr, io.TextIOWrapper) and not (sys.stderr.isatty() or "PYTHONIOENCODING" in os.environ):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # as our own lines are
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


def _terms(recording: Recording, queries: Mapping[str, str], settings: Settings) -> Json:
    """What must not change within a run. A command may hold a password, so only its digest is saved."""
    wanted, spec = settings.wanted, recording.spec
    left_out = {query_id: query.query for query_id, query in settings.labels.left_out.items()}  # --where may change
    return {
        spec.kind: digest(spec.text.encode(errors="replace")) if spec.kind == "command" else spec.text,
        "queries": digest(f"{line_of(sorted({**left_out, **queries}.items()))}\n".encode(errors="backslashreplace")),
        "depth": settings.depth,
        "id_field": wanted.key("doc_id"),
        "texts": "texts" in wanted.keys or None,
        "text_field": wanted.key("text") if "texts" in wanted.keys else None,
        "places": sorted(wanted.keys - {"texts"}),
        "page_field": wanted.key("pages") if "pages" in wanted.keys else None,
        "score_field": wanted.key("score"),
    }


def _tasks(request: Request, recordings: Mapping[Recording, Settings], queries: Mapping[str, str]) -> Iterator[_Task]:
    """The recordings that lack an answer, with their retrievers loaded."""
    mark = _mark(recordings)
    for recording, settings in recordings.items():
        spec, terms = recording.spec, _terms(recording, queries, settings)
        retriever = Command(spec, request.timeout or _TIMEOUT) if spec.kind == "command" else Imported(spec)
        kept = recording.answered if request.retry_failed else recording.done
        pending = {query_id: text for query_id, text in queries.items() if query_id not in kept}
        recording.require(terms, retriever.code(recording.meta), settings.wanted.are_chunks, bool(pending))
        if pending:
            retriever.load()
            how = {"collection": mark, "warmup": settings.warmup, "timed": retriever.timed, "unfinished": True}
            recording.meta = {**terms, **retriever.code({}), **how}
            control = islice((asked for asked in queries.items() if asked[0] in recording.answered), 1)
            yield _Task(recording, retriever, settings, pending, dict(control))


def complete(request: Request, recordings: Mapping[Recording, Settings], queries: Mapping[str, str]) -> None:
    """Ask what is still unanswered. Nothing on disk changes before the first answer."""
    try:
        with _guests():
            tasks = list(_tasks(request, recordings, queries))  # load all first: a typing error must cost no query
            for recording, retriever, settings, pending, control in tasks[1:]:
                if retriever.needs_trial():
                    with contextlib.closing(retriever):
                        Asker(recording.name, retriever, settings._replace(warmup=0)).start(pending, control)
            for recording, retriever, settings, pending, control in tasks:
                with contextlib.closing(retriever):
                    records = Asker(recording.name, retriever, settings).start(pending, control)
                    if not (request.resume or any(each.is_new for each in recordings)):
                        for each in recordings:  # from now on, --resume must not take the earlier runs
                            each.outdated.touch()
                    if recording.outdated.exists():
                        previous.set_aside(recording.path.parent, recording.name, settings.labels)
                        recording.outdated.unlink()
                    recording.record(records, pending.keys())
    except KeyboardInterrupt:
        if any(recording.is_new for recording in recordings):
            warn("interrupted. The answers so far are saved; add --resume to go on.")
        else:
            warn("interrupted before the first answer. The saved files are as they were.")
        raise
    if not tasks:
        warn("--resume found every answer saved, so no retriever was asked.")
    for recording in recordings:
        if recording.meta.pop("unfinished", False):
            recording.save_meta()
