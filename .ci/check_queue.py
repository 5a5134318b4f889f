"""How many labels the queue needs to settle a comparison on TREC DL 2019, against labelling by rank.

usage: check_queue.py DATA_FOLDER

For each ordered pair of runs, only the baseline's top 3 start out labelled. Each round reveals ten
more of NIST's grades (0 where there is none), until every query is scored and the range excludes 0.
"""

from __future__ import annotations

import contextlib
import csv
import io
import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from pathlib import Path

from common import ROOT, require
from common import evaluate as report_of

sys.path.insert(0, str(ROOT / "scripts"))

import evaluate
import label

Grades = dict[str, dict[str, int]]
Tops = Mapping[str, Sequence[str]]
RUNS = ("bm25_anserini", "bm25_terrier", "colbert")


def quietly(main: Callable[[Sequence[str]], int], *arguments: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        code = main(arguments)
    require(code == 0, errors.getvalue())


def write(path: Path, key: str, values: Mapping[str, object]) -> Path:
    path.write_text("".join(json.dumps({"query_id": query, key: value}) + "\n" for query, value in values.items()))
    return path


def labels_needed(truth: Grades, old: Tops, new: Tops, by_queue: bool, folder: Path) -> int:
    known = {query: {doc: truth[query].get(doc, 0) for doc in top[:3]} for query, top in old.items()}
    runs = [f"--run={write(folder / name, 'doc_ids', tops)}" for name, tops in (("old", old), ("new", new))]
    by_rank = [
        (query, doc) for rank in range(10) for query in old for run in (old, new) for doc in run[query][rank:][:1]
    ]
    revealed = 0
    while True:
        flags = [f"--qrels={write(folder / 'qrels', 'relevance', known)}", *runs]
        quietly(evaluate.main, *flags, "--significance", f"--output-json={folder / 'report'}")
        report = json.loads((folder / "report").read_text())
        low, high = report["comparisons"]["new"]["evidence"]["label_range"]
        if not report["qrels"]["no_positive_queries"] and (low > 0 or high < 0):
            return revealed
        pairs = [(query, doc) for query, doc in dict.fromkeys(by_rank) if doc not in known[query]]
        if by_queue:
            quietly(label.main, "queue", *flags, "--budget=10", f"--output={folder / 'sheet'}")
            with (folder / "sheet").open(encoding="utf-8-sig", newline="") as sheet:
                pairs = [(row["query_id"], row["doc_id"]) for row in csv.DictReader(sheet)]
        require(pairs, "the pool ran out")
        for query, doc in pairs[:10]:
            known[query][doc] = truth[query].get(doc, 0)
            revealed += 1


def main(data: Path, folder: Path) -> None:
    qrels = data / "qrels.dl19-passage.txt"
    truth: Grades = {}
    for query, _, doc, grade in map(str.split, qrels.read_text().splitlines()):
        truth.setdefault(query, {})[doc] = int(grade)
    runs = report_of(["--qrels", qrels, *(f"--run={data / name}.run" for name in RUNS)])["runs"]
    tops = {name: {query: row["top"] for query, row in runs[name]["per_query"].items()} for name in RUNS}
    counts = []
    for old, new in permutations(RUNS, 2):
        counts.append([labels_needed(truth, tops[old], tops[new], by_queue, folder) for by_queue in (False, True)])
        print(f"{new} against {old}: {counts[-1][0]} labels by rank, {counts[-1][1]} by the queue")
    by_rank, queued = (sum(column) / len(counts) for column in zip(*counts))
    print(f"on average {by_rank:.0f} by rank and {queued:.0f} by the queue: {1 - queued / by_rank:.0%} fewer")
    require(queued <= 0.8 * by_rank, "the queue saves under 20%")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1], "dl19"), Path(scratch))
