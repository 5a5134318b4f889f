"""On seeded random data, compare every metric with pytrec_eval or ir_measures, and kappa with scikit-learn."""

from __future__ import annotations

import json
import math
import random
import tempfile
import warnings
from pathlib import Path
from typing import Any

import ir_measures
import pytrec_eval
from common import evaluate, require
from evallib.stats.agreement import agreement
from sklearn.metrics import cohen_kappa_score

CUTOFFS = (1, 3, 10, 100, 1000)
PEER_NAMES = {"precision": "P", "recall": "recall", "ndcg": "ndcg_cut", "hit": "success", "map": "map_cut"}


def check(seed: int, folder: Path) -> int:
    generator = random.Random(seed)
    # Some seeds have deep lists, with their scores in fixed decimals or as Python prints them.
    deep = {0: ((400, 1200), ".2f", [0]), 4: ((400, 1200), "", [0, -20])}
    depths, spelling, lows = deep.get(seed % 8, ((1, 125), ".2f", [0, -20]))
    docs = [*map(str, range(depths[1])), "007", "D1", "d1", "文档", "é"]
    threshold, gain = generator.randint(1, 3), generator.choice(["linear", "exponential"])
    qrels, run = {}, {}
    for query in map(str, range(60)):
        qrels[query] = {doc: generator.randint(-1, 4) for doc in generator.sample(docs, generator.randint(1, 40))}
        # Quarters are exact in the peer's 32-bit floats, so both sides see the same ties.
        spread, low = generator.choice([5, 80, 4000]), generator.choice(lows)
        scores = sorted(
            (low + generator.randrange(spread) / 4 for _ in range(generator.randint(*depths))), reverse=True
        )
        run[query] = dict(zip(generator.sample(docs, len(scores)), scores))
    lines = [f"{q} Q0 {doc} {n} {run[q][doc]:{spelling}} t\n" for q in run for n, doc in enumerate(run[q], 1)]
    if seed % 2:
        generator.shuffle(lines)
    (folder / "run").write_text("".join(lines), encoding="utf-8")
    labels = [f"{query} 0 {doc} {grade}\n" for query in qrels for doc, grade in qrels[query].items()]
    (folder / "qrels").write_text("".join(labels), encoding="utf-8")
    cutoffs = ",".join(map(str, CUTOFFS))
    flags = ["--k", cutoffs, "--metrics", "bpref,rprec,judged_ndcg", "--gain", gain, "--min-grade", threshold]
    flags += ["--match", "ids"]  # D1 and d1 are two documents
    ours = evaluate(["--qrels", folder / "qrels", "--run", folder / "run", *flags])["runs"]["run"]["per_query"]

    # The peer has only linear gain, so it gets the exponential gains as its grades.
    def peer_grade(grade: int) -> int:
        return max(grade, 0) if gain == "linear" else (1 << max(grade, 0)) - 1

    peer_qrels = {query: {doc: peer_grade(grade) for doc, grade in qrels[query].items()} for query in qrels}
    measures = {"recip_rank", "bpref", "Rprec", *(f"{name}.{cutoffs}" for name in PEER_NAMES.values())}
    theirs = pytrec_eval.RelevanceEvaluator(peer_qrels, measures, relevance_level=peer_grade(threshold)).evaluate(run)
    judged = pytrec_eval.RelevanceEvaluator(peer_qrels, {f"ndcg_cut.{cutoffs}"}, judged_docs_only_flag=True).evaluate(
        run
    )
    compared = 0
    for query, row in theirs.items():
        for k in CUTOFFS:
            expected = {metric: row[f"{name}_{k}"] for metric, name in PEER_NAMES.items()}
            expected["mrr"] = row["recip_rank"] if row["recip_rank"] >= 1 / k else 0
            expected["judged_ndcg"] = judged[query][f"ndcg_cut_{k}"]
            for metric, value in {**expected, "bpref": row["bpref"], "rprec": row["Rprec"]}.items():
                found = ours[query][f"{metric}@{k}" if metric in expected else metric]
                same = abs(found - value) < 1e-9 if max(qrels[query].values()) >= threshold else found is None
                require(same, f"seed {seed}, query {query}, {metric}@{k}: {found} against {value}")
                compared += 1
    return compared


def scored(folder: Path, qrels: dict[str, dict[str, int]], docs: list[str], flags: list[str]) -> tuple[Any, Any]:
    """Our rows for a random run, and that run."""
    generator = random.Random(2)
    run = {query: {doc: float(-rank) for rank, doc in enumerate(generator.sample(docs, 30))} for query in qrels}
    for name, data in (("qrels", qrels), ("run", run)):
        (folder / name).write_text(json.dumps(data))
    report = evaluate(["--qrels", folder / "qrels", "--run", folder / "run", "--k", "10,20", *flags])
    return report["runs"]["run"]["per_query"], run


def check_wide_scale(folder: Path) -> int:
    """ESCI's gains of 0, 1, 10 and 100, used as they are."""
    generator, docs = random.Random(0), [f"p{n}" for n in range(60)]
    qrels = {
        f"q{n}": {doc: generator.choice([0, 1, 10, 100]) for doc in generator.sample(docs, 25)} for n in range(200)
    }
    ours, run = scored(folder, qrels, docs, ["--max-grade", "100"])
    theirs = list(ir_measures.iter_calc([ir_measures.nDCG @ 10, ir_measures.nDCG @ 20], qrels, run))
    for query, measure, value in theirs:
        require(abs(ours[query][str(measure).lower()] - value) < 1e-9, f"{query}, {measure} differs from ir_measures")
    return len(theirs)


def check_err(folder: Path) -> int:
    """ir_measures runs TREC's gdeval.pl for this, which prints five decimals."""
    generator, docs = random.Random(1), [f"d{n}" for n in range(40)]
    qrels = {
        str(n): {"d0": 1, **{doc: generator.randint(0, 4) for doc in generator.sample(docs[1:], 20)}}
        for n in range(1, 101)
    }
    ours, run = scored(folder, qrels, docs, ["--metrics", "err"])
    theirs = list(ir_measures.iter_calc([ir_measures.ERR @ 10, ir_measures.ERR @ 20], qrels, run))
    for query, measure, value in theirs:
        require(abs(ours[query][str(measure).lower()] - value) < 1e-5, f"{query}, {measure} differs from ir_measures")
    return len(theirs)


def check_kappa(cases: int) -> None:
    generator, largest = random.Random(1), 0.0
    warnings.simplefilter("ignore")  # the peer warns where kappa is undefined
    for _ in range(cases):
        top, care = generator.randint(0, 4), generator.random()
        first = [generator.randint(0, top) for _ in range(generator.randint(1, 60))]
        second = [grade if generator.random() < care else generator.randint(0, top) for grade in first]
        ours, theirs = agreement(first, second).kappa, cohen_kappa_score(first, second)
        require((ours is None) == math.isnan(theirs), f"kappa is {ours}, and {theirs} by the peer: {first} {second}")
        largest = largest if ours is None else max(largest, abs(ours - theirs))
    require(largest < 1e-12, f"kappa differs from scikit-learn's by {largest}")
    print(f"kappa of {cases} seeded cases: at most {largest:.1e} from scikit-learn's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{sum(check(seed, Path(scratch)) for seed in range(40)):,} values agree with pytrec_eval")
        print(f"{check_wide_scale(Path(scratch)):,} values on a scale to 100 agree with ir_measures")
        print(f"{check_err(Path(scratch)):,} values of ERR agree with ir_measures")
    check_kappa(1000)
