"""Time --fuse on SciFact, as a whole process, against ranx's optimize_fusion with its cache warm.

usage: benchmark_fusion.py DATA_FOLDER [REPEATS]

Ours tries 55 settings, cross-validates the choice and writes both reports. ranx tries 11 and prints the best.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmark import measure, ours, race, target
from common import require

RANX = """
import csv, json, sys, ranx
labels = {}
for query, doc, grade in list(csv.reader(open(sys.argv[1]), delimiter="\\t"))[1:]:
    labels.setdefault(query, {})[doc] = int(grade)
runs = [ranx.Run.from_file(path) for path in sys.argv[2:]]
best = ranx.optimize_fusion(ranx.Qrels(labels), runs, norm="min-max", method="wsum", metric="ndcg@10")
print("\\n" + json.dumps([float(weight) for weight in best["weights"]]))
"""


def tenfold(files: Sequence[Path], folder: Path) -> list[Path]:
    """The same files, with each query under ten ids. They are streamed, since children inherit our peak memory."""
    labels, *runs = files
    header, *lines = labels.read_text().splitlines(keepends=True)
    (folder / labels.name).write_text(header + "".join(f"{copy}-{line}" for copy in range(10) for line in lines))
    for path in runs:
        run = json.loads(path.read_text())
        with (folder / path.name).open("w") as file:
            json.dump({f"{copy}-{query}": scores for copy in range(10) for query, scores in run.items()}, file)
    return [folder / path.name for path in files]


def main(scifact: Path, repeats: int) -> None:
    files = [scifact / name for name in ("test.tsv", "sparse_results.json", "dense_results.json")]
    with tempfile.TemporaryDirectory() as once, tempfile.TemporaryDirectory() as tenfolded:
        commands: dict[str, Sequence[object]] = {
            "ours": [*ours(Path(once), *files), "--fuse", "r0,r1"],
            "ours, ten times": [*ours(Path(tenfolded), *tenfold(files, Path(tenfolded))), "--fuse", "r0,r1"],
            "ranx": [sys.executable, "-c", RANX, *files],
        }
        measure(commands["ranx"])  # numba compiles once
        first, larger, peer = race("Fusion on SciFact, 300 queries x 100, two runs", commands, repeats).values()
        best = json.loads(Path(once, "report.json").read_text())["fusion"]["best"]
    require(best["weights"] == json.loads(peer.output.splitlines()[-1]), "ranx chose other weights")
    target("ours / ranx", first.seconds / peer.seconds, 0.2)
    target("our megabytes", first.megabytes, 100)
    target("ten times the queries, time ratio", larger.seconds / first.seconds, 12)


if __name__ == "__main__":
    main(Path(sys.argv[1], "scifact"), int(sys.argv[2]) if sys.argv[2:] else 5)
