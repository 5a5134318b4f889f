"""Twenty nights of `eval_runner.py --config` on Cranfield, with more labels half way, an outage and a change.

usage: check_history.py DATA_FOLDER

One system stays as it is, and the other's index loses a few documents every night. The true drop is pytrec_eval's.
"""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import pytrec_eval
from common import by_query, read_jsonl, require, script, write_jsonl

LIMIT = 0.02
OUTAGE, MORE_LABELS, CHANGE, LAST = 4, 10, 12, 20
FIRST_QUERIES = 150
Lists = dict[str, list[str]]

SEARCH = """
import json, pathlib
LISTS = json.loads(pathlib.Path(__file__).with_name("tonight.json").read_text())
def search(query, depth):
    return LISTS[query][:depth]
"""
CONFIG = f"""
qrels: labels.jsonl
k: 10
retriever: {{live: "search.py:search"}}
history: history
output_dir: out
gate:
  max_drift: ndcg@10={LIMIT}
  max_unanswered: 0
"""


def true_mean(labels: list[Any], lists: Lists) -> float:
    gains = {row["query_id"]: {doc: 2**grade - 1 for doc, grade in row["relevance"].items()} for row in labels}
    scores = {query_id: {doc: -float(rank) for rank, doc in enumerate(lists[query_id])} for query_id in gains}
    rows = pytrec_eval.RelevanceEvaluator(gains, {"ndcg_cut.10"}).evaluate(scores)
    return fmean(rows.get(query_id, {}).get("ndcg_cut_10", 0) for query_id in gains)


def run_night(folder: Path, labels: list[Any], lists: Lists, is_outage: bool) -> int:
    answered = labels[: len(labels) // 5] if is_outage else labels
    write_jsonl(folder / "labels.jsonl", labels)
    (folder / "tonight.json").write_text(json.dumps({row["query"]: lists[row["query_id"]] for row in answered}))
    start = [] if (folder / "history").exists() else ["--start-history"]
    command = script("eval_runner.py", ["--config", folder / "eval.yaml", *start])
    done = subprocess.run(command, capture_output=True, text=True)
    require(done.returncode in (0, 1), done.stderr)
    return done.returncode


def twenty_nights(data: Path, folder: Path, lost_a_night: int) -> None:
    all_labels = read_jsonl(data / "qrels.jsonl")
    engines = [by_query(data / f"{name}.jsonl", "doc_ids") for name in ("hybrid", "fulltext")]
    doomed = random.Random(0).sample([str(doc) for doc in range(1, 1401)], LAST * lost_a_night)
    (folder / "search.py").write_text(SEARCH)
    (folder / "eval.yaml").write_text(CONFIG)
    failed = []
    for night in range(1, LAST + 1):
        lost = set(doomed[: night * lost_a_night])
        lists = {
            query_id: [doc for doc in docs if doc not in lost] for query_id, docs in engines[night >= CHANGE].items()
        }
        labels = all_labels if night >= MORE_LABELS else all_labels[:FIRST_QUERIES]
        code = run_night(folder, labels, lists, night == OUTAGE)
        if night == CHANGE:
            require(code == 1, "the change passed before it was accepted")
            newest = max(path.stem for path in (folder / "history" / "live").glob("*.jsonl"))
            (folder / "eval.yaml").write_text(f"{CONFIG}since: {newest}\n")
        if night in (1, CHANGE):
            first_labels, start = labels, true_mean(labels, lists)
        elif night == OUTAGE:
            require(code == 1, "the outage passed")
        else:
            drop = start - true_mean(first_labels, lists)
            require(code == (drop > LIMIT), f"night {night} gave exit {code} at a true drop of {drop:.4f}")
            failed += [f"{night} ({drop:.4f})"] * code
    require(bool(failed) == bool(lost_a_night), "the decay was too slow to show")
    print(f"{lost_a_night} documents lost a night; other failing nights (true drop): {', '.join(failed) or 'none'}")


if __name__ == "__main__":
    for lost_a_night in (0, 20):
        with tempfile.TemporaryDirectory() as scratch:
            twenty_nights(Path(sys.argv[1], "cranfield"), Path(scratch), lost_a_night)
