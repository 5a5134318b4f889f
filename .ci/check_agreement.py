"""The agreement that label.py merge prints, against scikit-learn's Cohen's kappa.

Seeded synthetic graders; and with the folder of public data, TREC's assessors against three models on DL21.
"""

from __future__ import annotations

import gzip
import math
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from common import ROOT, call, require, script
from sklearn.metrics import cohen_kappa_score

sys.path.insert(0, str(ROOT / "scripts"))

from evallib.stats.agreement import agreement

Sheet = dict[tuple[str, str], int]
_LINE = re.compile(r"(\w+)\.csv and (\w+)\.csv gave the same grade to (\d+) of (\d+) .*?kappa is (-?\d\.\d\d|n/a)")


def theirs(first: list[int], second: list[int]) -> float:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns where kappa is undefined
        return float(cohen_kappa_score(first, second))


def check_arithmetic(cases: int) -> None:
    generator, largest = random.Random(1), 0.0
    for _ in range(cases):
        top, care = generator.randint(0, 4), generator.random()
        first = [generator.randint(0, top) for _ in range(generator.randint(1, 60))]
        second = [grade if generator.random() < care else generator.randint(0, top) for grade in first]
        ours, peers = agreement(first, second).kappa, theirs(first, second)
        require((ours is None) == math.isnan(peers), f"kappa is {ours}, and {peers} by the peer: {first} {second}")
        largest = largest if ours is None else max(largest, abs(ours - peers))
    require(largest < 1e-12, f"kappa differs from scikit-learn's by {largest}")
    print(f"kappa of {cases} seeded cases: at most {largest:.1e} from scikit-learn's")


def check_merge(sheets: dict[str, Sheet]) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        for name, sheet in sheets.items():
            rows = [f"{query},{doc},{grade}\n" for (query, doc), grade in sheet.items()]
            Path(scratch, f"{name}.csv").write_text("query_id,doc_id,grade\n" + "".join(rows))
        flags = [f"--sheet={name}.csv" for name in sheets]
        told = call(script("label.py", ["merge", *flags, "--output=labels", "--conflicts=open.csv"]), cwd=scratch)
        still_open = len(Path(scratch, "open.csv").read_text().splitlines()) - 1

    printed = {(one, other): figures for one, other, *figures in _LINE.findall(told)}
    for one, other in combinations(sorted(sheets), 2):
        both = sorted(sheets[one].keys() & sheets[other].keys())
        first, second = ([sheets[name][pair] for pair in both] for name in (one, other))
        expected = [str(sum(a == b for a, b in zip(first, second))), str(len(both)), f"{theirs(first, second):.2f}"]
        require(printed.get((one, other)) == expected, f"{one} and {other}: expected {expected} in\n{told}")
        yield f"{one} and {other}: kappa {expected[2]} on {len(both)} pairs"
    pairs = {pair for sheet in sheets.values() for pair in sheet}
    differing = sum(len({sheet[pair] for sheet in sheets.values() if pair in sheet}) > 1 for pair in pairs)
    require(still_open == differing, f"{still_open} pairs are open, and the sheets differ on {differing}")


def synthetic() -> dict[str, Sheet]:
    """Three graders who each skip some pairs."""
    generator = random.Random(2)
    truth = {(f"q{n % 20}", f"d{n}"): generator.randint(0, 4) for n in range(300)}
    return {
        name: {
            pair: grade if generator.random() < care else generator.randint(0, 4)
            for pair, grade in truth.items()
            if generator.random() < 0.8
        }
        for name, care in (("a", 0.9), ("b", 0.7), ("c", 0.3))
    }


def public(folder: Path) -> dict[str, Sheet]:
    sheets = {}
    for path in sorted(folder.glob("*.qrels.gz")):
        with gzip.open(path, "rt") as file:
            rows = map(str.split, file)
            sheets[path.name.partition(".")[0]] = {(query, doc): int(grade) for query, _, doc, grade in rows}
    return sheets


def main() -> None:
    check_arithmetic(1000)
    for sheets in [synthetic(), *(public(Path(data, "dl21")) for data in sys.argv[1:])]:
        for line in check_merge(sheets):
            print(line)


if __name__ == "__main__":
    main()
