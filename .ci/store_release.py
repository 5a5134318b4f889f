"""Have a release write the synthetic files that test_released.py opens. Do it once for each release.

usage: store_release.py VERSION COMMIT

All data here is made up. The release queues a sheet, merges it into labels, collects two runs, and reports on them.
"""

from __future__ import annotations

import csv
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from common import ROOT, call, release, require, script, write_jsonl

FIXTURES = ROOT / "assets" / "fixtures"
# The ids are those that a spreadsheet would change.
QUESTIONS = {"010": "合成示例 (synthetic)", "q2": "=synthetic", "q3": "Does this one fail?"}
GRADES = {"007": 3, "1E5": 2, "1234567890123456789": 1, "=1+1": 0, " 文档": 4}
PASSAGES = {"010": "The shop opens at nine.", "q2": "退款会在三天内到账。", "q3": "Nothing holds this."}


def grade(sheet: Path) -> None:
    """Fill in the grades as a grader would. One document is skipped, and the query q2 has nothing relevant."""
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        doc = row["doc_id"].removeprefix("'")
        given = GRADES.get(json.loads(doc) if doc.startswith('"') else doc)
        row["grade"] = "" if given is None else 0 if row["query_id"] == "q2" else given
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def store(version: tuple[int, ...], skill: Path, folder: Path) -> None:
    def run(name: str, flags: str) -> None:
        call(script(f"{name}.py", flags.split(), skill), cwd=folder, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"})

    shutil.copy(FIXTURES / "stored_search.py", folder)
    pool = [{"query_id": key, "query": text, "doc_ids": [*GRADES, "skipped"]} for key, text in QUESTIONS.items()]
    write_jsonl(folder / "pool.jsonl", pool)
    write_jsonl(folder / "queries.jsonl", [{"query_id": key, "query": text} for key, text in QUESTIONS.items()])
    run("label", "queue --run pool.jsonl --queries queries.jsonl --output sheet.csv")
    grade(folder / "sheet.csv")
    run("label", "merge --sheet sheet.csv --output labels.jsonl")

    retrievers = "--retriever old=stored_search.py:old --retriever new=stored_search.py:new"
    history = "--history history" if version >= (1, 2) else ""
    run("eval_runner", f"--cases labels.jsonl {retrievers} --k 3 --significance {history}")
    if version >= (1, 1):
        cases = [{"query_id": key, "query": QUESTIONS[key], "passages": [text]} for key, text in PASSAGES.items()]
        write_jsonl(folder / "passages.jsonl", cases)
        run("eval_runner", "--cases passages.jsonl --retriever chunks=stored_search.py:chunks --k 3 --output-dir texts")
    for path in [*folder.rglob("report.md"), *(folder / name for name in ("pool.jsonl", "queries.jsonl"))]:
        path.unlink()
    (folder / "stored_search.py").unlink()


def main(version: str, commit: str) -> None:
    require(not (FIXTURES / version).exists(), f"the files of {version} are stored already, and must never change")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "stored")
        folder.mkdir()
        store(tuple(map(int, version.split("."))), release(commit, Path(scratch)), folder)
        shutil.copytree(folder, FIXTURES / version)


if __name__ == "__main__":
    main(*sys.argv[1:])
