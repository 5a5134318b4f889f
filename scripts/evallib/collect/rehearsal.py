"""Find all that can be found wrong before the first query is paid for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import evaluation
from ..core import InputError, Labels, Options, Run, option, same_file
from ..match.inputs import read_run
from ..read import sheets
from ..read.records import file_of
from ..write.files import is_device, writing
from . import previous
from .recording import Recording

_NEED_RESULTS = frozenset({"audit", "fuse", "choose_threshold"})  # these flags' analyses would refuse empty lists


def _try_folder(folder: str, flag: str) -> None:
    with writing(folder, f"give {flag} another path"):
        os.makedirs(folder, exist_ok=True)
        trial = Path(folder, f".{os.urandom(8).hex()}.tmp")
        trial.touch()
        trial.unlink()


def check_places(options: Options, inputs: Iterable[object], recordings: Sequence[Recording]) -> None:
    """Refuse an input that collecting would replace, and an output that cannot be written."""
    for path in filter(None, map(file_of, [*inputs, options.queries, options.audit, *options.docs.values()])):
        if any(same_file(path, str(each.path.parent / previous.FOLDER / each.path.name)) for each in recordings):
            raise InputError(f"{path}: the runner replaces this input. Fix: copy it elsewhere, or use --history.")
    for flag, path in options.outputs.items():
        if not is_device(path):
            _try_folder(os.path.dirname(os.path.realpath(path)), option(flag))
    saved = (str(path) for each in recordings for path in (each.path, each.meta_path))
    for path in map(os.path.realpath, filter(os.path.isfile, (*options.outputs.values(), *saved))):
        with writing(path, "close the file if another program has it open, or choose another path"):
            os.replace(path, path)  # on Windows this fails if another program has it open


def rehearse(options: Options, labels: Labels, saved: Sequence[Run], is_resuming: bool) -> None:
    """Do the whole evaluation as if each retriever had found nothing for one query, so no check needs a copy."""
    given = options.given - _NEED_RESULTS
    if is_resuming and "start_history" in given:  # the history may hold a copy of this very collection
        given -= {"history"}
    options = options._replace(given=given)
    nothing = [{"query_id": next(iter(labels.queries)), "doc_ids": []}]
    live = [read_run(options, labels, name, nothing) for name in options.live]
    evaluated = evaluation.analysed(options, labels, [*saved, *live])
    if options.gate and "history" in given:
        options.gate.check_history(evaluated.data)
    if options.audit:
        sheets.Sheet(options.audit, options)
    for name in options.live if options.history else ():  # last, so that a lost history is not replaced by folders
        if not name.strip(". "):
            raise InputError(f"--history keeps a folder for each run, and {name!r} cannot name one. Fix: rename it.")
        _try_folder(os.path.join(options.history, name), "--history")
