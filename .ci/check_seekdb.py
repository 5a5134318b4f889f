"""Run the adapter in references/seekdb.md against a real, embedded seekdb holding Cranfield.

usage: .ci/run seekdb
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from common import ROOT, call, require

EXPECTED = {"fulltext": 0.282, "vector": 0.358, "hybrid": 0.365}
# The command runs while the loader keeps the engine up, since a restart changes the full-text scores.
LOAD_AND_RUN = """
import json, subprocess, sys, pyseekdb
from my_embedding import embed
docs = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
rows = [(doc["doc_id"], doc["text"], embed(doc["text"])) for doc in docs]
configuration = pyseekdb.HNSWConfiguration(dimension=384, distance="cosine")
client = pyseekdb.Client(path="seekdb.db")
collection = client.create_collection("docs", configuration=configuration, embedding_function=None)
for start in range(0, len(rows), 100):
    ids, texts, vectors = map(list, zip(*rows[start : start + 100]))
    collection.add(ids=ids, documents=texts, embeddings=vectors)
subprocess.run(["sh", "-c", sys.argv[2]], check=True)
"""


def main(cranfield: Path) -> None:
    page = (ROOT / "references" / "seekdb.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "TELEMETRY_ENABLED": "false", "SKILL": str(ROOT), "PATH": search_path}
    folder = Path(tempfile.mkdtemp())
    try:
        (folder / "search.py").write_text(blocks["python"], encoding="utf-8")
        shutil.copy(ROOT / ".ci" / "my_embedding.py", folder)
        shutil.copy(cranfield / "qrels.jsonl", folder / "eval_cases.json")
        command = [sys.executable, "-c", LOAD_AND_RUN, cranfield / "docs.jsonl", blocks["sh"]]
        print(call(command, cwd=folder, env=environment))
        runs = json.loads((folder / "out" / "report.json").read_text(encoding="utf-8"))["runs"]
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # the engine may still be closing its files
    for name, expected in EXPECTED.items():
        found = runs[name]["mean"]["ndcg@10"]
        print(f"{name}: nDCG@10 {found:.4f}, expected about {expected}")
        require(abs(found - expected) <= 0.01 and not runs[name]["coverage"]["failed_queries"], f"{name} is off")


if __name__ == "__main__":
    main(Path(sys.argv[1], "cranfield").resolve())
