"""Fused lists against ranx's, for the settings that both have: rrf with equal weights, and minmax with any.

usage: check_ranx.py DATA_FOLDER
"""

from __future__ import annotations

import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import ranx
from common import evaluate, read_jsonl, require
from evallib.stats import fusion
from tuning_data import Collection, load


def by_ranx(collection: Collection, setting: fusion.Setting) -> Any:
    """ranx orders equal scores in its own way, so for rrf it gets the ranks as scores."""
    runs = []
    for place in setting.used:
        lists = {query: both[place] for query, both in collection.lists.items()}
        if setting.method == "rrf":
            lists = {query: each._replace(scores=range(len(each.docs), 0, -1)) for query, each in lists.items()}
        runs.append(ranx.Run({query: dict(zip(docs, map(float, scores))) for query, (docs, scores) in lists.items()}))
    if setting.method == "rrf":
        return ranx.fuse(runs, norm=None, method="rrf", params={"k": setting.constant}).to_dict()
    return ranx.fuse(runs, norm="min-max", method="wsum", params={"weights": setting.weights}).to_dict()


def compare(ours: fusion.Ranked, theirs: dict[str, float], setting: fusion.Setting) -> None:
    """The same documents, with the same scores, in an order that ranx's scores allow."""
    require(sorted(ours.docs) == sorted(theirs), f"{setting}: other documents")
    weight = 0.5 if setting.method == "rrf" else 1  # ranx gives each run a weight of 1 there
    scores = [weight * theirs[doc] for doc in ours.docs]
    require(all(math.isclose(*pair, abs_tol=1e-12) for pair in zip(ours.scores, scores)), f"{setting}: other scores")
    require(all(above >= below - 1e-12 for above, below in zip(scores, scores[1:])), f"{setting}: another order")


def check_written(collection: Collection) -> None:
    """The file of --output-fused, which has been through the product's readers too."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fused.jsonl")
        best = evaluate([*collection.flags(), "--fuse", "a,b", "--output-fused", path])["fusion"]["best"]
        records = read_jsonl(path)
    setting = fusion.Setting(best["method"], tuple(round(10 * weight) for weight in best["weights"]), best["constant"])
    require(setting.method == "minmax" or setting.shares == (5, 5), "ranx lacks the best setting")
    theirs = by_ranx(collection, setting)
    require(len(records) == len(theirs), "--output-fused has other queries")
    for record in records:
        compare(fusion.Ranked(record["doc_ids"], record["scores"]), theirs[record["query_id"]], setting)


def main(data: Path) -> None:
    mixed = [setting for setting in fusion.grid(2, with_scores=True) if not setting.is_single]
    settings = [setting for setting in mixed if setting.method == "minmax" or setting.shares == (5, 5)]
    for name in ("scifact", "dl19"):
        collection = load(data, name)
        for setting in settings:
            theirs = by_ranx(collection, setting)
            for query, lists in collection.lists.items():
                compare(fusion.fuse(lists, setting), theirs[query], setting)
        print(f"{name}: {len(collection.lists)} fused lists equal ranx's under each of {len(settings)} settings")
    check_written(load(data, "scifact"))
    print("scifact: so does the file of --output-fused")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
