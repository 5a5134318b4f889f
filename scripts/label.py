#!/usr/bin/env python3
"""What to label next, and labels back in.

`queue` writes the unjudged top-k results to a blind sheet, and `audit` a random sample of what a model
has graded: as CSV, or as a page to grade in. `merge` adds a sheet's grades to the labels. None invents
a grade. `check` finds the labels that are stale or misquoted. `main` is public.
"""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib.command import run
from evallib.labelling import check, flags, merge, queue

__all__ = ["main"]

_JOBS = {"queue": queue.queue, "audit": queue.audit, "merge": merge.merge, "check": check.check}


def _run(args: argparse.Namespace) -> int:
    flags.check_own(args)
    return _JOBS[args.command](args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    examples = [f"label.py {name} {command.example}" for name, command in flags.COMMANDS.items()]
    parser = evaluate.new_parser(
        "Choose what to label, merge the grades, and check the labels.",
        "\n  ".join(examples),
        "0 done, 1 check found a faulty label, 2 bad input or usage",
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in flags.COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.help, epilog=parser.epilog, formatter_class=parser.formatter_class, allow_abbrev=False
        )
        evaluate.add_flags(subparser, command.flags)
    return run(parser, argv, _run)


if __name__ == "__main__":
    gc.disable()  # as in evaluate.py: next to nothing becomes garbage in a cycle
    sys.exit(main())
