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
LOAD = """
import json, sys, pyseekdb
from my_embedding import embed
docs = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
configuration = pyseekdb.HNSWConfiguration(dimension=384, distance="cosine")
client = pyseekdb.Client(path="seekdb.db")
collection = client.create_collection("docs", configuration=configuration, embedding_function=None)
for start in range(0, len(docs), 100):
    ids, texts = ([doc[key] for doc in docs[start : start + 100]] for key in ("doc_id", "text"))
    collection.add(ids=ids, documents=texts, embeddings=[embed(text) for text in texts])
collection.refresh_index()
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
        call([sys.executable, "-c", LOAD, cranfield / "docs.jsonl"], cwd=folder, env=environment)
        print(call(["sh", "-c", blocks["sh"]], cwd=folder, env=environment))
        runs = json.loads((folder / "out" / "report.json").read_text(encoding="utf-8"))["runs"]
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # the engine may still be closing its files
    for name, expected in EXPECTED.items():
        found = runs[name]["mean"]["ndcg@10"]
        print(f"{name}: nDCG@10 {found:.4f}, expected about {expected}")
        require(abs(found - expected) <= 0.01 and not runs[name]["coverage"]["failed_queries"], f"{name} is off")


if __name__ == "__main__":
    main(Path(sys.argv[1], "cranfield").resolve())
