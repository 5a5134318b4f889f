"""Break each metric, some rules and each refusal once, in a copy, and see a test fail.

usage: .ci/run mutate [--logic] [evallib/FOLDER/FILE.py ...]

Refusals are found in the source: a call of `problem` or `refuse`, an input error or a doubt becomes `pass`.
--logic leaves them out.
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

REFUSAL = re.compile(
    r"([\w.()'\"]+\.)?_?(problem|refuse\w*)\(|yield .*[Dd]oubt\("
    r"|raise (InputError|Failure|Unusable|argparse|.*([Dd]oubt|refusal|_lacks))"
)
SOURCES = sorted(
    path.relative_to(ROOT / "scripts").as_posix()
    for path in (ROOT / "scripts").rglob("*.py")
    if not path.name.startswith("test_")
)
TESTS = sorted(path.stem for path in (ROOT / "scripts").glob("test_*.py"))
LOGIC = {
    "evaluate.py": [
        ("len(ranking.ranks(k)) / k", "len(ranking.ranks(k)) / max(1, len(ranking.judged))"),
        ("sum(map(self.scale.relevant, self.ideal))", "sum(map(bool, self.ideal))"),
        ("1 / min(ranking.ranks(k)", "1 / max(ranking.ranks(k)"),
        ("enumerate(ranking.ideal[:k], 1), k)", "enumerate(ranking.ideal, 1), 99)"),
        ("1.0 if ranking.ranks(k) else", "1.0 if ranking.judged else"),
        ("(k), 1)]) / ranking.relevant()", "(k), 1)]) / max(1, len(ranking.ranks(k)))"),
        ("math.log2(rank + 1)", "math.log2(rank + 2)"),
        ("2**grade - 1", "2**grade"),
        ("if rank <= k and self", "if rank <= k + 1 and self"),
        ("len(samples) + 99) // 100 - 1", "len(samples)) // 100 - 1"),
        ("deltas[q] if q in gaps else 0", "deltas[q]"),
    ],
    "evallib/stats/sampling.py": [
        ("(len(family) - done) * p", "p"),
        ("(1 + sum(abs(draw)", "(0 + sum(abs(draw)"),
    ],
    "evallib/stats/__init__.py": [("MIN_UNITS = 6", "MIN_UNITS = 5")],
    "evallib/stats/label_range.py": [
        ("if ratio < 0:", "if False:"),
        ("if ratio < 0:", "if True:"),
    ],
    "evallib/match/measures.py": [
        ("min(misses, relevant) / most", "misses / most"),
        ("min(relevant, len(ranking.ideal) - relevant)", "relevant"),
        ("len(ranking.ranks(relevant)) / relevant", "len(ranking.ranks(10)) / relevant"),
        ("reading * (1 - stops), total", "reading, total"),
        ("(ranking.scale.max_grade or _TOP_GRADE)", "_TOP_GRADE"),
        ("** (rank - 1)", "** rank"),
        ("ranking.dcg(closed_up, k)", "ranking.dcg(ranking.judged, k)"),
        ("placed[-1][0] + 1 if placed", "placed[-1][0] if placed"),
        ("len(ranking.ranks(k)) == ranking.relevant()", "len(ranking.ranks(k)) > 0"),
        ("return covered / found.total", "return found.covered[-1] / found.total"),
        ("useful / (returned or 1)", "useful / found.total"),
        (" + found.total - covered)", " + found.total)"),
        ("found.within[size]", "found.within[0]"),
    ],
    "evallib/match/targets.py": [("if mark.rank <= k and mark.state", "if mark.state")],
    "evallib/read/order.py": [
        ("(merits[at], docs[at]), reverse=True", "merits[at], reverse=True"),
        ("list(map(neg, ranks))", "ranks"),
        ("min(ranks) <= 1", "True"),
    ],
    "evallib/read/evidence.py": [
        ("self.total, 2 * self.other)", "self.total)"),
        ("share: float = 1 / 2", "share: float = 1 / 9"),
    ],
    "evallib/read/names.py": [("return bool(_AGAINST.search(_words(key)))", "return False")],
    "evallib/read/left_keys.py": [("_MOST_GRADES = 5", "_MOST_GRADES = 1")],
    "evallib/match/rivals.py": [("if meets_none:", "if False:"), ("late > 3 * early and ", "False and ")],
    "evallib/gate/history.py": [("line[night] < start - TIE", "line[night] <= start")],
    "evallib/gate/drops.py": [
        ("if breaks(comparable):", "if breaks(on_all):"),
        ("return True, breaks(worst)", "return True, True"),
    ],
    "evallib/analyses/headroom.py": [
        ("if rank <= depth", "if rank < depth"),
        ("if rank <= depth), reverse=True)", "if rank <= depth))"),
    ],
    "evallib/analyses/diagnosis.py": [
        ("* places < _CHANCE", "< _CHANCE"),
        ("rank - n <= self.k", "rank - n < self.k"),
        ("if 2 * n > lists and name} if is_telling else set()", "if 2 * n > lists and name}"),
        ("if _file(name) not in labelled}", "}"),
        ("loss / len(missed)", "loss"),
    ],
    "evallib/analyses/overlap.py": [
        ("/ len({*old, *new})", "/ len(old or new)"),
        (" + _PERSISTENCE ** len(long) * agreement", ""),
    ],
    "evallib/stats/ranking.py": [
        ("ALPHA / rivals", "ALPHA"),
        ("one[first_best(other)], other[first_best(one)]", "one[first_best(one)], other[first_best(other)]"),
    ],
    "evallib/stats/audit.py": [
        ("fitted[pair]) / chance", "fitted[pair])"),
        ("min(1.0, max(0.0, slope))", "slope"),
        ("seen + unseen", "seen"),
    ],
}


def likeliest_first(name: str) -> list[str]:
    """A run stops at its first failure, so start with the tests that share most of their words with the file."""

    def words(file: str) -> set[str]:
        return set(re.findall(r"[\w-]{4,}", (ROOT / "scripts" / file).read_text(encoding="utf-8")))

    own = words(name)
    return sorted(TESTS, key=lambda test: (Path(name).stem not in test, -len(own & words(test + ".py"))))


def mutants(name: str, refusals: bool) -> Iterator[tuple[str, str, str]]:
    source = (ROOT / "scripts" / name).read_text(encoding="utf-8")
    for right, wrong in LOGIC.get(name, []):
        require(right in source, f"{name} no longer has {right!r}")
        yield name, wrong, source.replace(right, wrong)
    lines = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        if refusals and isinstance(node, (ast.Expr, ast.Raise)) and REFUSAL.match(ast.unparse(node)):
            broken = [*lines[: node.lineno - 1], " " * node.col_offset + "pass", *lines[node.end_lineno :]]
            yield name, f"line {node.lineno}: {ast.unparse(node)[:90]}", "\n".join(broken)


def survives(mutant: tuple[str, str, str]) -> bool:
    name, what, source = mutant
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("scripts", "assets", "references"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        for page in ROOT.glob("*.md"):
            shutil.copy(page, scratch)
        Path(scratch, "scripts", name).write_text(source, encoding="utf-8")
        command = [sys.executable, "-m", "unittest", "--failfast", *likeliest_first(name)]
        passed = subprocess.run(command, cwd=Path(scratch, "scripts"), capture_output=True).returncode == 0
    if passed and what:
        print(f"survived: {name}, {what}", flush=True)
    return passed


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--logic"] or SOURCES
    with ThreadPoolExecutor(2) as pool:
        unchanged = [(name, "", (ROOT / "scripts" / name).read_text(encoding="utf-8")) for name in names[:1]]
        require(all(pool.map(survives, unchanged)), "the tests fail before anything is broken")
        results = list(
            pool.map(survives, [mutant for name in names for mutant in mutants(name, "--logic" not in sys.argv)])
        )
    print(f"{results.count(False)} of {len(results)} mutants made a test fail")
    require(not any(results), "some survived")
