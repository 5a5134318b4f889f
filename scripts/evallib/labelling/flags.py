"""The flags of label.py, and which of its commands takes which."""

from __future__ import annotations

import argparse
import glob
import os
from collections.abc import Sequence
from typing import NamedTuple

from ..core import (
    INPUT_FLAGS,
    Flag,
    InputError,
    checked,
    option,
    same_file,
    texts_of,
    whole_number,
)
from ..flags import FLAGS as SHARED_FLAGS
from ..flags import flags_of
from ..stats.audit import FEWEST

_MOST_ROWS = 10**9


def _shared(*names: str) -> list[Flag]:
    """Flags that mean what they do for evaluate.py."""
    return [flag for flag in [*INPUT_FLAGS, *SHARED_FLAGS] if flag.name in names]


def _sheets(given: Sequence[str]) -> list[str]:
    """Windows shells expand no pattern. A file that is named twice is one grader, and is read once."""
    paths: list[str] = []
    for text in given:
        matches = sorted(glob.glob(text)) if not os.path.exists(text) else []
        for path in matches or [text]:
            if not any(same_file(path, other) for other in paths):
                paths.append(path)
    return paths


_READING = _shared("config", "qrels", "queries", "field", "encoding", "source_root", "grades", "max_grade", "lang")
_RANKING = _shared(
    "run",
    "docs",
    "k",
    "gain",
    "min_grade",
    "match",
    "where",
    "ignore_unknown_queries",
    "dedupe",
    "order",
    "ignore_identical_ids",
)

# fmt: off
_SHEET_OUT = Flag("output", "everyday", "FILE", "the sheet: CSV, or a page to grade in if FILE ends in .html",
                  os.fspath)
_NOTE = Flag("note", "everyday", "TEXT", "your own guidance for the graders, shown on the page", texts_of, repeats=True)
_QUEUE = [
    _SHEET_OUT,
    _NOTE,
    Flag("budget", "everyday", "N", "at most N rows", whole_number(1, _MOST_ROWS)),
]
_AUDIT = [
    _SHEET_OUT,
    _NOTE,
    Flag("budget", "everyday", "N", f"rows: {FEWEST} or more, and fixed beforehand", whole_number(FEWEST, _MOST_ROWS)),
]
_MERGE = [
    Flag("sheet", "inputs", "FILE", "a graded CSV, from a spreadsheet or the page", _sheets, repeats=True),
    Flag("output", "everyday", "FILE", "native JSONL labels; if the file exists, the sheets are added to it",
         os.fspath),
    Flag("conflicts", "everyday", "FILE", "merge what agrees, and write the rest as a sheet or page to grade again",
         os.fspath),
    Flag("on_conflict", "everyday", "stop|keep|replace",
         "when the sheets differ from a label: stop (default), keep the label, or replace it", str, default="stop"),
    _NOTE,
]
_CHECK = [Flag("output_json", "everyday", "FILE", "write every finding", os.fspath)]
# fmt: on
FLAGS = [*_QUEUE, *_AUDIT, *_MERGE, *_CHECK]
NAMESAKES = [_NOTE, *_CHECK]  # of evaluate.py's flags. A config's note and JSON are the report's, and not these


class Command(NamedTuple):
    help: str
    example: str
    flags: Sequence[Flag]
    needs: Sequence[str]  # the flags that must be given


COMMANDS = {
    "queue": Command(
        "pool the unjudged top-k results into a blind sheet",
        "--run old.jsonl --run new.jsonl --qrels qrels.jsonl --budget 100 --output sheet.csv",
        [*_QUEUE, *_RANKING, *_shared("weight", "page_offset"), *_READING],
        ("run", "output"),
    ),
    "audit": Command(
        "draw a random sheet, for a person to check a model's labels",
        "--qrels model.jsonl --run old.jsonl --run new.jsonl --budget 100 --output audit.csv",
        [*_AUDIT, *_RANKING, *_READING],
        ("run", "qrels", "budget", "output"),
    ),
    "merge": Command(
        "add graded sheets to the labels, and say how far their graders agree",
        "--sheet ann.csv --sheet bo.csv --output labels.jsonl --conflicts again.html",
        [*_MERGE, *_shared("run", "docs", "page_offset"), *_READING],
        ("sheet", "output"),
    ),
    "check": Command(
        "find labels that name a missing document, or misquote one; exit 1 if any does",
        "--qrels golden.yaml --docs docs/",
        [*_CHECK, *_shared("docs", "match", "page_offset", "where"), *_READING],
        ("qrels", "docs"),
    ),
}


def check_own(args: argparse.Namespace) -> None:
    """Replace the text of each flag that `settings` does not take by its checked value."""
    command = COMMANDS[args.command]
    if missing := [option(name) for name in command.needs if getattr(args, name) is None]:
        raise InputError(f"{args.command} needs {' and '.join(missing)}. Fix: see label.py {args.command} --help.")
    shared = flags_of(args)
    vars(args).update(checked([flag for flag in command.flags if flag.name not in shared], vars(args)))
