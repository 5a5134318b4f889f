"""Compare evaluate.py with trec_eval's values and with published figures, on real files.

usage: check_reference.py DATA_FOLDER [MANUALS_FOLDER]

Each subfolder has an expected.json. The files are public but mostly unlicensed, so they are not
in the repository. MANUALS_FOLDER has the plain text of two Debian packages: debian-reference-zh-cn and -en.
"""

from __future__ import annotations

import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

import true_offsets
from common import evaluate, read_jsonl, require, write_jsonl

PUBLISHED = [  # folder, run, flags, metric, figure, decimals
    ("dl19", "bm25_anserini", ["--gain", "linear"], "ndcg@10", 0.5058, 4),
    ("dl19", "colbert", ["--gain", "linear"], "ndcg@10", 0.732, 3),
    ("dl19", "bm25_anserini", ["--k", "1000", "--min-grade", "2"], "map@1000", 0.3013, 4),
    ("msmarco", "bm25tuned", [], "mrr@10", 0.1874, 4),
    ("scifact", "sparse", ["--gain", "linear"], "ndcg@10", 0.6656, 4),
]
TOLERANCE = 0.005  # of a mean that rests on matching by text
QUESTIONS = 1000  # for each manual
# Size and overlap in characters, and whether it cuts between sentences. Chinese says as much in half the characters.
SPLITTERS = [(150, 0, False), (300, 0, True), (300, 80, False), (600, 150, True)]


def score(folder: Path, names: list[str], flags: list[str], qrels: Path | None = None) -> Any:
    runs = json.loads((folder / "expected.json").read_text())["runs"]
    named = [f"--run={name}={folder / runs[name]['run_file']}" for name in names]
    return evaluate([f"--qrels={qrels or folder / runs[names[0]]['qrels_file']}", *named, *flags])


def check_folder(folder: Path) -> None:
    expected = json.loads((folder / "expected.json").read_text())
    for name, run in expected["runs"].items():
        compared, worst = 0, 0.0
        for gain, column_name in (("exponential", "ndcg_exp"), ("linear", "ndcg_linear")):
            ours = score(folder, [name], ["--k", "5,10,100", "--gain", gain])["runs"][name]
            rows = {query: row for query, row in ours["per_query"].items() if row["ndcg@10"] is not None}
            require(rows.keys() == run["per_query"].keys(), f"{name}: other queries are scored")
            for place, column in enumerate(expected["columns"]):
                key = column.replace(column_name, "ndcg")
                if key in ours["mean"]:
                    gaps = [abs(rows[query][key] - values[place]) for query, values in run["per_query"].items()]
                    compared, worst = (
                        compared + len(gaps),
                        max(worst, *gaps, abs(ours["mean"][key] - run["mean"][column])),
                    )
            require(run.get("latency_ms", ours["latency_ms"]) == ours["latency_ms"], f"{name}: latency differs")
        print(f"{folder.name}/{name}: {compared} values, largest difference {worst:.1e}")
        require(compared > 0 and worst < 1e-9, f"{name} differs from trec_eval")


def check_evidence(data: Path, case: Any) -> None:
    folder, names = data / case["set"], [case["baseline"], *case["candidates"]]
    reports = {method: score(folder, names, ["--significance", method]) for method in ("t", "permutation")}
    if (folder / "qrels.jsonl").exists():
        with tempfile.TemporaryDirectory() as scratch:
            records = ({**r, "group": (int(r["query_id"]) - 1) // 6} for r in read_jsonl(folder / "qrels.jsonl"))
            grouped = write_jsonl(Path(scratch, "grouped.jsonl"), records)
            reports["grouped"] = score(folder, names, ["--significance", "t"], grouped)
    for name, expected in case["candidates"].items():
        found = {method: report["comparisons"][name]["evidence"] for method, report in reports.items()}
        tests = {method: evidence["tests"][case["metric"]] for method, evidence in found.items()}
        pairs = list(zip(found["t"]["label_range"], expected["label_range"]))
        for ours, theirs in [(tests["t"], expected), (tests.get("grouped", {}), expected.get("grouped"))]:
            if theirs:
                pairs += [(ours[key] / theirs[key], 1) for key in ("p", "p_adjusted") if key in theirs]
                pairs += zip(ours["ci95"], theirs["ci95"])
        require(all(abs(ours - theirs) < 1e-8 for ours, theirs in pairs), f"{name}: evidence differs: {pairs}")
        # Four standard errors of 20,000 draws at p = 0.5.
        require(abs(tests["permutation"]["p"] - expected["p_permutation"]) < 0.015, f"{name}: sign-flip p differs")
        print(f"{case['set']}/{name}: evidence matches; reversal: {len(found['t']['reversal'] or ())} labels")


def check_chunking(folder: Path) -> None:
    """Matching by text, against means that were worked from the true offsets."""
    expected = json.loads((folder / "expected.json").read_text())
    flags = [f"--qrels={folder / 'questions.csv'}", "--k=5", "--context-chars=1000,2000"]
    for name in expected:
        flags += [f"--run={name}={folder / name}.run.jsonl", f"--docs={name}={folder / name}.chunks.jsonl"]
    for name, run in evaluate(flags)["runs"].items():
        gaps = {key: abs(run["mean"][key] - value) for key, value in expected[name].items()}
        print(f"chunking/{name}: largest difference {max(gaps.values()):.4f}")
        require(max(gaps.values()) <= TOLERANCE, f"{name}: {gaps}")


def check_manual(path: Path, scale: int, scratch: Path, seed: int = 0) -> None:
    """The same on a manual, with and without headings: by results alone, and with its chunks or itself as --docs."""
    rng = random.Random(seed)
    manual = true_offsets.read_manual(path)
    passages = true_offsets.draw_passages(manual, QUESTIONS, rng)
    questions = [true_offsets.question(manual, passage, rng) for passage in passages]
    labels = ({"query_id": n, "passages": [manual.at(passage)]} for n, passage in enumerate(passages))
    qrels = write_jsonl(scratch / "labels", labels)
    whole = write_jsonl(scratch / "whole", [{"doc_id": "manual", "text": manual.text}])
    for size, overlap, at_breaks in SPLITTERS:
        titles, spans = zip(*true_offsets.split(manual, scale * size, scale * overlap, at_breaks))
        lists = list(true_offsets.search(list(map(manual.at, spans)), questions))
        truth = true_offsets.true_means(manual, passages, [[spans[at] for at in found] for found in lists])
        by_id = write_jsonl(scratch / "ids", ({"query_id": n, "doc_ids": found} for n, found in enumerate(lists)))
        for name, heading in true_offsets.HEADINGS.items():
            texts = [heading.format(title=titles[at], number=at) + manual.at(span) for at, span in enumerate(spans)]
            docs = write_jsonl(scratch / "docs", ({"doc_id": at, "text": text} for at, text in enumerate(texts)))
            records = ({"query_id": n, "texts": [texts[at] for at in found]} for n, found in enumerate(lists))
            by_text = write_jsonl(scratch / "texts", records)
            flags = [f"--run=alone={by_text}", f"--run=chunks={by_id}", f"--run=whole={by_text}"]
            flags += [f"--docs=chunks={docs}", f"--docs=whole={whole}"]
            runs = evaluate([f"--qrels={qrels}", f"--k={true_offsets.K}", *flags])["runs"]
            gaps = {run: max((runs[run]["mean"][key] - truth[key] for key in truth), key=abs) for run in runs}
            case = f"{path.name} {scale * size}-{scale * overlap}, headings: {name}"
            print(f"{case}: largest difference", *(f"{run} {gap:+.4f}" for run, gap in gaps.items()), flush=True)
            require(max(map(abs, gaps.values())) <= TOLERANCE, case)


def main(data: Path, manuals: Path | None = None) -> None:
    for expected in sorted(data.glob("*/expected.json")):
        (check_chunking if expected.parent.name == "chunking" else check_folder)(expected.parent)
    for folder, name, flags, metric, figure, decimals in PUBLISHED:
        ours = score(data / folder, [name], flags)["runs"][name]["mean"][metric]
        print(f"{folder}/{name}: {metric} {ours:.4f}, published {figure}")
        require(round(ours, decimals) == figure, "a published figure does not come out")
    for case in json.loads((data / "evidence.json").read_text()):
        check_evidence(data, case)
    if not manuals:
        print("skipped the checks on Chinese text and on headings: no folder of manuals is given")
        return
    with tempfile.TemporaryDirectory() as scratch:
        for language, scale in (("zh-cn", 1), ("en", 2)):
            check_manual(manuals / f"debian-reference.{language}.txt.gz", scale, Path(scratch))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
