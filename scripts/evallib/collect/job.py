"""What eval_runner.py does, in order: check, collect, evaluate and report."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import core
from ..core import Evaluation, InputError, Json, Message, Options, warn
from ..match.reader import FullReader
from ..write import lock
from .asking import Settings, query_texts, require_an_answer
from .collection import Collection
from .flags import Request
from .recording import Recording
from .retrievers import Unusable

_SMALL_CHUNK, _MOST_CHUNKS = 50, 200  # the default depth fills --context-chars with chunks of that many characters


@contextlib.contextmanager
def _output_folder(path: str) -> Iterator[None]:
    """Keep other runners out of the folder, and put into words each way that the work in it can stop."""
    try:
        with contextlib.ExitStack() as stack:
            Path(path).mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(lock.alone(os.path.abspath(os.path.join(path, ".runner.lock"))))
            except BlockingIOError:
                fix = "wait for it, or choose another --output-dir"
                raise InputError(f"{path}: another runner is at work in this folder. Fix: {fix}.") from None
            yield
    except Unusable as error:
        raise InputError(str(error)) from None
    except OSError as error:
        fix = "free some space or choose another --output-dir; --resume keeps the saved answers"
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}. Fix: {fix}.") from None


def _options(request: Request, flags: Json, recordings: Sequence[Recording]) -> Options:
    reports = {f"output_{kind}": os.path.join(request.output_dir, f"report.{kind}") for kind in ("json", "md")}
    if not request.run:  # a live list has no repeats
        flags = {**flags, "dedupe": False}
    outputs = [str(path) for recording in recordings for path in (recording.path, recording.meta_path)]
    names = [*request.run, *(recording.name for recording in recordings)]
    return core.settings({**flags, **reports}, [request.qrels, *request.run.values()], outputs, names)


def _warn_of_idle_flags(request: Request, settings: Settings) -> None:
    functions = [spec.name for spec in request.retrievers if spec.kind == "retriever"]
    if request.timeout and functions:
        advice = "set one in its own client, or run it as a --command"
        warn(f"--timeout does not apply to a Python retriever ({', '.join(functions)}): {advice}.")
    if request.text_field and not settings.texts:
        warn("--text-field does nothing here: these labels name documents by id.")


def _complete(collection: Collection) -> None:
    try:
        collection.complete()
    except KeyboardInterrupt:
        if collection.begun:
            warn("interrupted. The answers so far are saved; add --resume to go on.")
        else:
            warn("interrupted before the first answer. The saved files are as they were.")
        raise


def _mixed_collections(recordings: Sequence[Recording]) -> Iterator[Message]:
    for recording in recordings:
        if recording.meta.get("code_changed"):
            template = "{name}: its file changed before --resume, so the run mixes answers of the old and the new code"
            yield Message("mixed_collection", template, {"name": recording.name})


def run(request: Request, flags: Json) -> int:
    """Do the job, and return the exit code. `flags` are those that the runner shares with evaluate.py."""
    recordings = [Recording(Path(request.output_dir).absolute(), spec) for spec in request.retrievers]
    live = {recording.name: str(recording.path) for recording in recordings}
    options = _options(request, flags, recordings)
    reader = FullReader(options, questions_will_do=True)
    reader.facts.as_they_are = list(live.values())  # --field is for the user's files
    records: dict[str, Json] = {}
    labels = reader.labels(request.qrels, records)
    reader.finish()
    queries = query_texts(labels, request.qrels, records)
    texts = bool(labels.targets) and not options.docs
    filling = min(max(options.context_chars, default=0) // _SMALL_CHUNK, _MOST_CHUNKS)
    depth = request.depth or max(*options.k, filling, 10 * options.k[0] * options.headroom)
    settings = Settings(depth, request.warmup, request.id_field, texts, request.text_field, len(recordings) > 1)
    _warn_of_idle_flags(request, settings)
    with _output_folder(request.output_dir):
        if request.resume:
            for recording in recordings:
                recording.reopen()
        _complete(Collection(request, recordings, queries, settings))
        labels, runs = reader.runs(labels, {**request.run, **live})
        for collected in runs[len(request.run) :]:
            require_an_answer(collected)
        core.announce(core.save(Evaluation(reader, labels, runs, _mixed_collections(recordings))))
    return 0
