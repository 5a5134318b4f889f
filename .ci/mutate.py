"""Break each metric and each refusal once, in a copy, and see a test fail.

usage: .ci/run mutate [FILE.py ...]

Refusals are found in the source: a call of `problem` or `refuse`, or a raised input error, becomes `pass`.
"""

from __future__ import annotations

import ast
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import ROOT, require

REFUSAL = re.compile(r"([\w.()'\"]+\.)?_?(problem|refuse\w*)\(|raise (InputError|_Failure|argparse\.)")
TESTS = {  # the likeliest first, as a run stops at its first failure
    "evaluate.py": ["test_input", "test_metrics", "test_output", "test_formats", "test_quick_paths"],
    "formats.py": ["test_formats.RefusedTest", "test_formats.SameResultTest", "test_input"],
    "evidence.py": ["test_evidence"],
    "eval_runner.py": ["test_runner"],
    "label.py": ["test_label"],
    "gate.py": ["test_gate"],
}
METRICS = {
    "evaluate.py": [
        ("len(ranks) / k,", "len(ranks) / max(1, len(top)),"),
        ("len(ranks) / relevant,", "len(ranks) / len(ideal),"),
        ("1 / ranks[0] if", "1 / ranks[-1] if"),
        ("enumerate(ideal[:k], 1)", "enumerate(ideal, 1)"),
        ("1.0 if ranks else", "1.0 if top else"),
        ("enumerate(ranks, 1)]) / relevant", "enumerate(ranks, 1)]) / max(1, len(ranks))"),
        ("math.log2(rank + 1)", "math.log2(rank + 2)"),
        ("(0, 1, 3, 7, 15)", "(0, 1, 3, 7, 16)"),
        ("if hit[0] <= k]", "if hit[0] <= k + 1]"),
        ("len(samples) + 99) // 100 - 1", "len(samples)) // 100 - 1"),
        ("for query_id in unanswered) / len(scored)", "for query_id in unanswered) / max(1, len(unanswered))"),
    ],
    "evidence.py": [
        ("squares * len(totals) / freedom", "squares"),
        ("(len(tests) - done) * p", "p"),
        ("(1 + sum(abs(draw)", "(0 + sum(abs(draw)"),
        ("accumulate(tables[-1], max)", "tables[-1]"),
        ("_MIN_UNITS = 6", "_MIN_UNITS = 5"),
    ],
}


def mutants(name: str) -> Iterator[tuple[str, str, str]]:
    source = (ROOT / "scripts" / name).read_text(encoding="utf-8")
    for right, wrong in METRICS.get(name, []):
        require(right in source, f"{name} no longer has {right!r}")
        yield name, wrong, source.replace(right, wrong)
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Expr, ast.Raise)) and REFUSAL.match(ast.unparse(node)):
            broken = [*lines[: node.lineno - 1], " " * node.col_offset + "pass", *lines[node.end_lineno :]]
            yield name, f"line {node.lineno}: {ast.unparse(node)[:90]}", "\n".join(broken)


def survives(mutant: tuple[str, str, str]) -> bool:
    name, what, source = mutant
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("scripts", "assets"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        Path(scratch, "scripts", name).write_text(source, encoding="utf-8")
        command = [sys.executable, "-m", "unittest", "--failfast", *TESTS[name]]
        passed = subprocess.run(command, cwd=Path(scratch, "scripts"), capture_output=True).returncode == 0
    if passed and what:
        print(f"survived: {name}, {what}", flush=True)
    return passed


if __name__ == "__main__":
    names = sys.argv[1:] or list(TESTS)
    with ThreadPoolExecutor(2) as pool:
        unchanged = [(name, "", (ROOT / "scripts" / name).read_text(encoding="utf-8")) for name in names]
        require(all(pool.map(survives, unchanged)), "the tests fail before anything is broken")
        results = list(pool.map(survives, [mutant for name in names for mutant in mutants(name)]))
    print(f"{results.count(False)} of {len(results)} mutants made a test fail")
    require(not any(results), "some survived")
