"""What eval_runner.py does, in order: check, collect, evaluate and report."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .. import core, evaluation
from ..core import Evaluation, InputError, Json, Labels, Options, warn
from ..flags import settings
from ..match import inputs
from ..read.labels import LabelFile
from ..read.mapping import Stated
from ..read.names import RESULT
from ..read.records import rereadable
from ..read.target_names import needs
from ..write.files import locked
from . import collection, depth, history, scores
from .asking import Settings, query_texts, require_an_answer
from .flags import Request
from .recording import Recording
from .rehearsal import check_places, rehearse
from .replies import Wanted, wanted_by


@contextlib.contextmanager
def _output_folder(path: str) -> Iterator[None]:
    """Keep other runners out of the folder, and put into words each way that the work in it can stop."""
    busy = f"{path}: another runner is at work in this folder. Fix: wait for it, or choose another --output-dir."
    try:
        with locked(Path(path, ".runner.lock"), busy):
            yield
    except OSError as error:
        remedy = "close the file if it is open elsewhere," if isinstance(error, PermissionError) else "free some space"
        fix = f"{remedy} or choose another --output-dir; --resume keeps the saved answers"
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}. Fix: {fix}.") from None


def _options(request: Request, flags: Json, recordings: Sequence[Recording]) -> Options:
    reports = {f"output_{kind}": os.path.join(request.output_dir, f"report.{kind}") for kind in ("json", "md")}
    outputs = [str(path) for recording in recordings for path in (recording.path, recording.meta_path)]
    names = [*request.run, *(recording.name for recording in recordings)]
    options = settings({**flags, **reports}, [request.qrels, *request.run.values()], outputs, names)
    return options._replace(live=names[len(request.run) :])


def _wanted(request: Request, options: Options, labels: Labels, file: LabelFile, recording: Recording) -> Wanted:
    """What to keep of one retriever's results. A run that is resumed goes on as it began, if that serves the labels."""
    of_results = [field for field in options.field if field.role in RESULT and field not in file.reading.used]
    given = Stated.of(of_results, "run", recording.name).fields
    wanted = wanted_by(labels, options, recording.name, [*request.fields, *given], file.is_settled)
    saved = {*recording.meta.get("places", ()), *(["texts", "sources"] if recording.meta.get("texts") else ())}
    if recording.done and saved >= needs(labels) - ({"texts"} if not wanted.must_have_texts else set()):
        wanted = wanted._replace(keys=frozenset(saved))
    return wanted._replace(shared=len(request.retrievers) + len(request.run) + len(options.docs) > 1)


def _warn_of_idle_flags(request: Request) -> None:
    functions = [spec.name for spec in request.retrievers if spec.kind == "retriever"]
    if request.timeout and functions:
        advice = "set one in its own client, or run it as a --command"
        warn(f"--timeout does not apply to a Python retriever ({', '.join(functions)}): {advice}.")


def _evaluate(
    options: Options, reading: inputs.Request, recordings: Sequence[Recording], reach: depth.Depth
) -> Evaluation:
    options = options._replace(fresh=[each.name for each in recordings if each.is_new])
    files = {**reading.runs, **{each.name: str(each.path) for each in recordings}}
    labels, runs, _ = evaluation.read(options, reading._replace(runs=files, is_collecting=False))
    live = runs[len(reading.runs) :]
    warnings = list(reach.warnings(live))
    for run, recording in zip(live, recordings):
        require_an_answer(run)
        warnings += scores.padding(run.name, recording.records(), labels.queries, options.k[0])
    return evaluation.analysed(options, labels, runs, warnings)


def _add_to_history(folder: str, recordings: Sequence[Recording]) -> None:
    """A run that --resume found whole is there already, unless that very step failed."""
    by_folder = {Path(folder, recording.name): recording for recording in recordings}
    history.add({own: each.path for own, each in by_folder.items() if each.is_new or not history.holds(own, each.path)})


def run(request: Request, flags: Json) -> int:
    """Do the job, and return the exit code. `flags` are those that the runner shares with evaluate.py."""
    recordings = [Recording(Path(request.output_dir).absolute(), spec) for spec in request.retrievers]
    options = _options(request, flags, recordings)
    core.withdraw_report(options)
    saved = {name: rereadable(path) for name, path in request.run.items()}
    of_results = [field for field in options.field if field.role in RESULT]
    reading = inputs.Request(
        rereadable(request.qrels), saved, labels_are_optional=True, used=of_results, is_collecting=True
    )
    labels, runs, file = evaluation.read(options, reading)
    queries = query_texts(labels, file)
    with _output_folder(request.output_dir):
        check_places(options, [request.qrels, *saved.values()], recordings)
        rehearse(options, labels, runs, request.resume)
        for recording in recordings if request.resume else ():
            recording.reopen()
        depths = [each.meta.get("depth") for each in recordings if each.done]
        reach = depth.chosen(request.depth, depths, options, labels)
        _warn_of_idle_flags(request)
        must_have_scores = bool(options.choose_threshold) and len(saved) + len(recordings) == 1
        asking = {
            each: Settings(
                labels, _wanted(request, options, labels, file, each), reach.asked, request.warmup, must_have_scores
            )
            for each in recordings
        }
        collection.complete(request, asking, queries)
        try:
            evaluated = _evaluate(options, reading, recordings, reach)
            report = evaluation.save(evaluated)
        except InputError:
            warn("every answer is saved; with --resume, no query is asked again.")
            raise
        if options.gate:
            options.gate.check_history(evaluated.data)
        if options.history:
            _add_to_history(options.history, recordings)
    return core.announce(report)
