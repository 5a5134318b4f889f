"""The public collections that the checks of tuning use, read without the product's readers."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import common  # noqa: F401  (it makes evallib importable)
from evallib.stats.fusion import WINDOW, Ranked

Table = dict[str, dict[str, float]]  # by query and document: a grade or a score

FILES = {
    "scifact": ["test.tsv", "sparse_results.json", "dense_results.json"],
    "dl19": ["qrels.dl19-passage.txt", "bm25_anserini.run", "colbert.run"],
    "cranfield": ["qrels.jsonl", "fulltext.jsonl", "vector.jsonl"],
}


class Collection(NamedTuple):
    """Labels and two runs."""

    paths: list[Path]
    grades: Table
    lists: dict[str, list[Ranked]]

    def flags(self) -> list[object]:
        labels, first, second = self.paths
        return ["--qrels", labels, f"--run=a={first}", f"--run=b={second}", "--ignore-unknown-queries"]


def _table(path: Path) -> Table:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return dict(json.loads(text))
    table: Table = defaultdict(dict)
    for line in text.splitlines():
        if path.suffix == ".jsonl":
            record = json.loads(line)
            ranks = {doc: -rank for rank, doc in enumerate(record.get("doc_ids", ()))}
            table[record["query_id"]] = record.get("relevance", ranks)
        elif path.suffix == ".run":
            query, _, doc, _, score, *_ = line.split()
            table[query][doc] = float(score)
        elif not line.startswith("query-id"):
            query, *_, doc, grade = line.split()
            table[query][doc] = int(grade)
    return table


def ranked(scores: dict[str, float]) -> Ranked:
    docs = sorted(scores, key=lambda doc: (scores[doc], doc), reverse=True)[:WINDOW]
    return Ranked(docs, [scores[doc] for doc in docs])


def load(data: Path, name: str) -> Collection:
    paths = [data / name / file for file in FILES[name]]
    grades, *runs = map(_table, paths)
    return Collection(paths, grades, {query: [ranked(run[query]) for run in runs] for query in grades})
