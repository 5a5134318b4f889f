#!/usr/bin/env python3
"""Pass or fail a report.json in CI. The rules are in evallib/gate. `main` is public."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib import command, flags
from evallib.gate.table import FLAGS, Gate, require_a_start
from evallib.read.reports import read_report

__all__ = ["main"]


def _judge(args: argparse.Namespace) -> int:
    if not args.report:
        raise evaluate.InputError("no report to judge. Fix: name it, as in gate.py report.json --min hit@10=0.9.")
    lang = flags.settings({"lang": args.lang}, []).lang
    gate = Gate(vars(args))
    if not os.path.exists(args.report) and os.path.exists(f"{os.path.realpath(args.report)}.earlier"):
        raise evaluate.InputError(f"{args.report}: the last evaluation did not finish. Fix: run it again.")
    report = read_report(args.report)
    if args.start_history:
        require_a_start(report)
    judgement = gate.judge(report, lang, args.start_history)
    evaluate.emit("\n".join(judgement.lines), sys.stdout)
    return 0 if judgement.passed else 1


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = evaluate.new_parser(
        "Hold a report.json to rules, and print one Markdown line for each rule and run.",
        "gate.py report.json --max-drop ndcg@10=0.01 --min hit@10=0.9 --max-unanswered 0",
        "0 every rule passed, 1 a rule failed, 2 it cannot be judged",
    )
    parser.usage = "%(prog)s REPORT.json RULE [RULE ...] [flags]"
    parser.add_argument("report", metavar="REPORT.json", nargs="?", help="with --config, the one that it writes")
    shared = {flag.name: flag for flag in flags.FLAGS}
    evaluate.add_flags(parser, [shared["config"], *FLAGS, shared["start_history"], shared["lang"]])
    parser.set_defaults(flags=[*parser.get_default("flags"), evaluate.Flag("report", "", "REPORT", "")])  # for --config
    return command.run(parser, argv, _judge)


if __name__ == "__main__":
    sys.exit(main())
