"""Run the recipe in references/seekdb.md against separate loads of Cranfield into a real, embedded seekdb.

On the first load, it also holds what --fuse predicts against the engine's own fusion.

usage: .ci/run seekdb
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from common import ROOT, call, read_jsonl, require, script
from minilm import embed

# nDCG@10 by analyzer. Without compaction, full-text under ik is 0.2821.
EXPECTED = {
    "ik": {"fulltext": 0.3079, "vector": 0.3579, "hybrid": 0.3762},
    "space": {"fulltext": 0.3298, "vector": 0.3579, "hybrid": 0.3830},
}
# The vector index is approximate, and the embeddings' last bits may depend on the processor.
TOLERANCE = {"fulltext": 0.0001, "vector": 0.003, "hybrid": 0.003}
EMBEDDING = "import json\nwith open('vectors.json') as file:\n    embed = json.load(file).__getitem__\n"
LOAD = """
import json, sys, pylibseekdb, pyseekdb
pylibseekdb.open(db_dir="seekdb.db")
# On a busy machine, one add can outlast the default of 10 s.
pylibseekdb.connect(database="test", autocommit=True).cursor().execute("SET GLOBAL ob_query_timeout = 120000000")
hnsw = pyseekdb.HNSWConfiguration(dimension=384, distance="cosine")
schema = pyseekdb.Schema(
    vector_index=pyseekdb.VectorIndexConfig(hnsw=hnsw, embedding_function=None),
    fulltext_index=pyseekdb.FulltextIndexConfig(analyzer=sys.argv[1]),
)
client = pyseekdb.Client(path="seekdb.db")
collection = client.create_collection("docs", schema=schema)
rows = json.load(sys.stdin)
for start in range(0, len(rows), 100):
    ids, texts, vectors = map(list, zip(*rows[start : start + 100]))
    collection.add(ids=ids, documents=texts, embeddings=vectors)
"""
CONSTANTS = (5, 60)
# --fuse asks for 100 results, and the adapter's window follows the depth.
AT_CONSTANTS = """
import search
from search import fulltext, vector

def hybrid_at(constant):
    def hybrid(query, depth):
        search.CONSTANT = constant
        return search.hybrid(query, depth)
    return hybrid

rrf5, rrf60 = hybrid_at(5), hybrid_at(60)
"""

Row = tuple[str, str, list[float]]  # a document's id, text and embedding


class Run(NamedTuple):
    ndcg: float
    rankings: dict[str, list[str]]


def printed(language: str) -> str:
    """The manual's code in that language."""
    page = (ROOT / "references" / "seekdb.md").read_text(encoding="utf-8")
    return str(dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))[language])


@contextmanager
def loaded(rows: list[Row], analyzer: str, cases: Path, vectors: dict[str, list[float]]) -> Iterator[Path]:
    """A folder with a new database, the manual's adapter and the cases."""
    folder = Path(tempfile.mkdtemp())
    try:
        (folder / "search.py").write_text(printed("python"), encoding="utf-8")
        (folder / "my_embedding.py").write_text(EMBEDDING)
        (folder / "vectors.json").write_text(json.dumps(vectors))
        shutil.copy(cases, folder / "eval_cases.json")
        call([sys.executable, "-c", LOAD, analyzer], input=json.dumps(rows), cwd=folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # the engine may still be closing its files


def search(folder: Path) -> dict[str, Run]:
    """Run the manual's commands as they are printed."""
    call(["sh", "-ec", printed("sh")], cwd=folder)
    report = json.loads((folder / "out" / "report.json").read_text(encoding="utf-8"))
    queries = len(read_jsonl(folder / "eval_cases.json"))
    runs = {}
    for name, run in report["runs"].items():
        rankings = {line["query_id"]: line["doc_ids"] for line in read_jsonl(folder / "out" / f"{name}.jsonl")}
        require(not run["coverage"]["failed_queries"], f"{name} has failed queries")
        require(len(rankings) == queries and all(rankings.values()), f"{name} left queries unanswered")
        runs[name] = Run(run["mean"]["ndcg@10"], rankings)
    return runs


def check_fusion(folder: Path) -> None:
    (folder / "constants.py").write_text(AT_CONSTANTS)
    names = ["fulltext", "vector", *(f"rrf{constant}" for constant in CONSTANTS)]
    retrievers = [f"--retriever={name}=constants.py:{name}" for name in names]
    flags = ["--cases", "eval_cases.json", "--k", "10", "--fuse", "fulltext,vector", "--output-dir", "fused"]
    call(script("eval_runner.py", [*flags, *retrievers]), cwd=folder)
    report = json.loads((folder / "fused" / "report.json").read_text(encoding="utf-8"))
    predicted = {row["constant"]: row["mean"] for row in report["fusion"]["settings"] if row["weights"] == [0.5, 0.5]}
    for constant in CONSTANTS:
        real = report["runs"][f"rrf{constant}"]["mean"]["ndcg@10"]
        print(f"rank constant {constant}: predicted nDCG@10 {predicted[constant]:.4f}, real {real:.4f}", flush=True)
        require(abs(predicted[constant] - real) <= 0.005, "the prediction is off by more than 0.005")


def main(cranfield: Path) -> None:
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(TELEMETRY_ENABLED="false", SKILL=str(ROOT), PATH=search_path)
    cases = cranfield / "qrels.jsonl"
    rows = [(doc["doc_id"], doc["text"], embed(doc["text"])) for doc in read_jsonl(cranfield / "docs.jsonl")]
    vectors = {case["query"]: embed(case["query"]) for case in read_jsonl(cases)}
    loads = [("first", "ik", rows), ("second", "ik", rows), ("reversed", "ik", rows[::-1]), ("space", "space", rows)]
    first: dict[str, Run] = {}
    for load, analyzer, ordered in loads:
        with loaded(ordered, analyzer, cases, vectors) as folder:
            runs = search(folder)
            if not first:
                check_fusion(folder)
        first = first or runs
        for name, expected in EXPECTED[analyzer].items():
            ndcg, rankings = runs[name]
            changed = sum(ranking != first[name].rankings[query] for query, ranking in rankings.items())
            comparison = "" if runs is first else f", {changed} of {len(rankings)} lists differ from the first load's"
            print(f"{load} load, {name}: nDCG@10 {ndcg:.4f}{comparison}", flush=True)
            require(abs(ndcg - expected) <= TOLERANCE[name], f"expected {expected} within {TOLERANCE[name]}")
            if (name, analyzer) == ("fulltext", "ik"):
                require(not changed, "two loads of the same documents gave different full-text runs")


if __name__ == "__main__":
    main(Path(sys.argv[1], "cranfield").resolve())
