"""What the queue saves: against labelling by rank on TREC DL 2019, and with --weight on Cranfield.

usage: check_queue.py DATA_FOLDER

For each ordered pair of runs, only the baseline's top 3 start out labelled. Each round reveals ten
more of NIST's grades (0 where there is none), until every query is scored and the range excludes 0.
"""

from __future__ import annotations

import contextlib
import csv
import io
import json
import random
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from pathlib import Path
from statistics import fmean

from common import by_query, evaluate, require, write_jsonl
from evaluate import main as evaluate_main
from label import main as label_main

Grades = dict[str, dict[str, int]]
Tops = Mapping[str, Sequence[str]]
RUNS = ("bm25_anserini", "bm25_terrier", "colbert")


def quietly(main: Callable[[Sequence[str]], int], *arguments: str) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        code = main(arguments)
    require(code == 0, errors.getvalue())


def write(path: Path, key: str, values: Mapping[str, object]) -> Path:
    return write_jsonl(path, ({"query_id": query, key: value} for query, value in values.items()))


def queued(folder: Path, *flags: str) -> list[tuple[str, str]]:
    quietly(label_main, "queue", *flags, f"--output={folder / 'sheet'}")
    with (folder / "sheet").open(encoding="utf-8-sig", newline="") as sheet:
        return [(row["query_id"], row["doc_id"]) for row in csv.DictReader(sheet)]


def labels_needed(truth: Grades, old: Tops, new: Tops, by_queue: bool, folder: Path) -> int:
    known = {query: {doc: truth[query].get(doc, 0) for doc in top[:3]} for query, top in old.items()}
    runs = [f"--run={write(folder / name, 'doc_ids', tops)}" for name, tops in (("old", old), ("new", new))]
    by_rank = [
        (query, doc) for rank in range(10) for query in old for run in (old, new) for doc in run[query][rank:][:1]
    ]
    revealed = 0
    while True:
        flags = [f"--qrels={write(folder / 'qrels', 'relevance', known)}", *runs]
        quietly(evaluate_main, *flags, "--significance", f"--output-json={folder / 'report'}")
        report = json.loads((folder / "report").read_text())
        low, high = report["comparisons"]["new"]["evidence"]["label_range"]
        if not report["qrels"]["no_positive_queries"] and (low > 0 or high < 0):
            return revealed
        pairs = [(query, doc) for query, doc in dict.fromkeys(by_rank) if doc not in known[query]]
        if by_queue:
            pairs = queued(folder, *flags, "--budget=10")
        require(pairs, "the pool ran out")
        for query, doc in pairs[:10]:
            known[query][doc] = truth[query].get(doc, 0)
            revealed += 1


def against_rank(data: Path, folder: Path) -> None:
    qrels = data / "qrels.dl19-passage.txt"
    truth: Grades = {}
    for query, _, doc, grade in map(str.split, qrels.read_text().splitlines()):
        truth.setdefault(query, {})[doc] = int(grade)
    runs = evaluate(["--qrels", qrels, *(f"--run={data / name}.run" for name in RUNS)])["runs"]
    tops = {name: {query: row["top"] for query, row in runs[name]["per_query"].items()} for name in RUNS}
    counts = []
    for old, new in permutations(RUNS, 2):
        counts.append([labels_needed(truth, tops[old], tops[new], by_queue, folder) for by_queue in (False, True)])
        print(f"{new} against {old}: {counts[-1][0]} labels by rank, {counts[-1][1]} by the queue")
    by_rank, by_queue = (sum(column) / len(counts) for column in zip(*counts))
    print(f"on average {by_rank:.0f} by rank and {by_queue:.0f} by the queue: {1 - by_queue / by_rank:.0%} fewer")
    require(by_queue <= 0.8 * by_rank, "the queue saves under 20%")


def with_weights(data: Path, folder: Path) -> None:
    """Traffic is synthetic, by Zipf's law. The baseline's top 3 start out labelled, and one queue adds 400 grades."""

    def write_labels(known: Grades, order: Sequence[str]) -> None:
        records = [{"query_id": query, "n": 1 / n, "relevance": known[query]} for n, query in enumerate(order, 1)]
        write_jsonl(folder / "qrels", records)

    truth, old = by_query(data / "qrels.jsonl", "relevance"), by_query(data / "fulltext.jsonl", "doc_ids")
    flags = [f"--qrels={folder / 'qrels'}", *(f"--run={data / name}.jsonl" for name in ("fulltext", "hybrid"))]
    widths = []
    for weight in ([], ["--weight=n"]):
        to_heavy, ranges = [], []
        for seed in range(8):
            order = random.Random(seed).sample(sorted(truth), len(truth))
            known = {query: {doc: truth[query].get(doc, 0) for doc in old[query][:3]} for query in truth}
            write_labels(known, order)
            pairs = queued(folder, *flags, "--budget=400", *weight)
            for query, doc in pairs:
                known[query][doc] = truth[query].get(doc, 0)
            write_labels(known, order)
            evidence = evaluate([*flags, "--weight=n", "--significance"])["comparisons"]["hybrid"]["evidence"]
            to_heavy.append(sum(query in order[:11] for query, _ in pairs))  # these 11 of 225 have half the traffic
            ranges.append(evidence["label_range"][1] - evidence["label_range"][0])
        widths.append(fmean(ranges))
        how = "with" if weight else "without"
        print(
            f"{how} --weight: {fmean(to_heavy):.0f} grades to half the traffic, and a label range of {widths[-1]:.2f}"
        )
    require(widths[1] <= widths[0] / 2, "--weight does not halve the weighted label range")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_rank(Path(sys.argv[1], "dl19"), Path(scratch))
        with_weights(Path(sys.argv[1], "cranfield"), Path(scratch))
