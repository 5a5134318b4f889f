#!/usr/bin/env python3
"""Pass or fail a report.json in CI. The rules are in evallib/analyses/rules. `main` is public."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib.analyses.rules.table import FLAGS, Gate
from evallib.read.reports import read_report

__all__ = ["main"]


def _judge(args: argparse.Namespace) -> int:
    path = args.report or args.output_json
    if not path:
        raise evaluate.InputError("no report to judge. Fix: name it, as in gate.py report.json --min hit@10=0.9.")
    lang = evaluate.settings({"lang": args.lang}, []).lang
    gate = Gate(vars(args))
    judgement = gate.judge(read_report(path), lang)
    if gate.previous_path and evaluate.same_file(path, gate.previous_path):
        evaluate.warn("--previous is the report itself, so no drop can show")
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
    shared = {flag.name: flag for flag in evaluate.all_flags()}
    evaluate.add_flags(parser, [shared["config"], *FLAGS, shared["lang"], shared["output_json"]._replace(group="")])
    return evaluate.run_command(parser, argv, _judge)


if __name__ == "__main__":
    sys.exit(main())
