"""The runner's own flags, and the request that they add up to."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import core
from ..core import MAX_RESULTS, Flag, InputError, show, whole_number
from ..flags import FLAGS as SHARED_FLAGS
from ..read.mapping import Field

_CASES = "data/eval_cases.json"
OUTPUT_DIR = "out"
FIELD_FLAGS = {"doc_id": "id_field", "text": "text_field", "pages": "page_field", "score": "score_field"}  # by role
_DAY = 86_400  # seconds
_FILE_NAME = re.compile(r'[^\x00-\x1f<>:"/\\|?*]{1,80}')


class Spec(NamedTuple):
    """One --retriever or --command."""

    name: str
    kind: str  # which of the two
    text: str
    folder: Path  # where its paths start, and where a command runs


class FromFolder(str):
    """A value that was written in another folder. Which words of a command are paths, only the command knows."""

    folder = ""


def _specs(kind: str, values: Sequence[str]) -> list[Spec]:
    specs = []
    for value in values:
        name, _, text = value.partition("=")
        if not text.strip() or not _FILE_NAME.fullmatch(name):
            raise ValueError(f"{show(value.split(' ')[0])} is not NAME=..., with a NAME that can name a file")
        specs.append(Spec(name, kind, text, Path(getattr(value, "folder", "")).absolute()))
    return specs


def _seconds(value: Any) -> float:
    try:
        seconds = float(value)
    except ValueError:
        seconds = 0
    if not 0 < seconds <= _DAY:
        raise ValueError(f"{show(value)} is not a number of seconds above 0 and up to {_DAY:,}")
    return seconds


# fmt: off
FLAGS = [
    Flag("qrels", "inputs", "FILE", f"labels with query text, or only questions (default {_CASES})", os.fspath),
    Flag("cases", "inputs", "FILE", "the same as --qrels", os.fspath),
    Flag("retriever", "inputs", "NAME=FILE.py:FUNCTION", "called as function(query, depth); also MODULE:FUNCTION",
         partial(_specs, "retriever"), repeats=True),
    Flag("command", "inputs", "NAME=COMMAND", "a process that answers each JSON line with a JSON line",
         partial(_specs, "command"), repeats=True),
    Flag("run", "inputs", "NAME=FILE", "saved results, which come before the live ones", core.named_runs,
         repeats=True),
    Flag("output_dir", "everyday", "FOLDER", "for the runs and both reports (default out)", os.fspath),

    Flag("depth", "collecting", "N", "results to ask for (default: the largest k, or what the other flags need)",
         whole_number(1, MAX_RESULTS)),
    Flag("id_field", "collecting", "NAME", "the key, attribute or column number that holds a result's id", str),
    Flag("text_field", "collecting", "NAME", "the same for a result's text, when the labels name passages", str),
    Flag("page_field", "collecting", "NAME", "the same for its page, when the labels name pages", str),
    Flag("score_field", "collecting", "NAME", "the same for its score, which --fuse and --choose-threshold use", str),
    Flag("warmup", "collecting", "N", "untimed calls first (default 1)", whole_number(0, 1000)),
    Flag("timeout", "collecting", "SECONDS", "for each query to a --command (default 30)", _seconds),
    Flag("resume", "collecting", "", "keep the saved answers, and ask only for the rest"),
    Flag("retry_failed", "collecting", "", "with --resume, ask the queries that failed again"),
]
# fmt: on


class Request(NamedTuple):
    """Those flags, checked."""

    retrievers: Sequence[Spec]
    fields: Sequence[Field]  # the keys of a result that the runner's own flags name
    qrels: str = _CASES
    run: Mapping[str, str] = {}
    output_dir: str = OUTPUT_DIR
    depth: int | None = None
    warmup: int = 1
    timeout: float | None = None
    resume: bool = False
    retry_failed: bool = False


class _AppendInTurn(argparse.Action):
    """As argparse's `append`, but it notes the order among flags: --retriever or --command may give the baseline."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        setattr(args, self.dest, [*(getattr(args, self.dest) or ()), value])
        if self.dest in ("retriever", "command"):
            args.turns = [*args.turns, str(value).partition("=")[0]]


def add_to(parser: argparse.ArgumentParser) -> None:
    """Teach the parser the runner's flags and evaluate.py's, but for the two reports, which go to --output-dir."""
    shared = [flag for flag in SHARED_FLAGS if flag.name not in ("output_json", "output_md")]
    parser.register("action", "append", _AppendInTurn)
    parser.set_defaults(turns=[])
    core.add_flags(parser, [*FLAGS, *(flag._replace(default=5) if flag.name == "k" else flag for flag in shared)])


def request_of(args: argparse.Namespace) -> Request:
    given = core.checked(FLAGS, vars(args))
    cases = given.pop("cases", None)
    if cases is not None and given.setdefault("qrels", cases) != cases:
        raise InputError("--qrels and --cases are one flag, and name two files. Fix: keep one, or join the files.")
    # As they stand in --config, which fills `args` in its own order, and then on the command line.
    specs = [spec for kind in vars(args) if kind in ("retriever", "command") for spec in given.pop(kind, ())]
    specs.sort(key=lambda spec: args.turns.index(spec.name) if spec.name in args.turns else -1)
    fields = [Field(role, key) for role, flag in FIELD_FLAGS.items() if (key := given.pop(flag, ""))]
    request = Request(specs, fields, **given)
    if not specs:
        fix = "pass --retriever NAME=FILE.py:function or --command NAME='PROGRAM ...'"
        raise InputError(f"no retriever. Fix: {fix}; evaluate.py compares saved runs alone.")
    if request.retry_failed and not request.resume:
        raise InputError("--retry-failed works on saved answers. Fix: add --resume.")
    core.check_names(spec.name.casefold() for spec in specs)  # some file systems ignore case
    core.check_names([*request.run, *(spec.name for spec in specs)])
    return request
