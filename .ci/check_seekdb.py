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
from minilm import embed

FILES = ("docs.jsonl", "qrels.jsonl")
EXPECTED = {"fulltext": 0.282, "vector": 0.358, "hybrid": 0.365}
# seekdb's full-text ranking starts to drift some seconds after a load, and the expected figures are
# from before that. So all texts are embedded first, and the command runs straight after the load.
EMBEDDING = "import json\nembed = json.load(open('vectors.json')).__getitem__\n"
LOAD_AND_RUN = """
import json, subprocess, sys, pyseekdb
rows = json.load(open("rows.json"))
configuration = pyseekdb.HNSWConfiguration(dimension=384, distance="cosine")
client = pyseekdb.Client(path="seekdb.db")
collection = client.create_collection("docs", configuration=configuration, embedding_function=None)
for start in range(0, len(rows), 100):
    ids, texts, vectors = map(list, zip(*rows[start : start + 100]))
    collection.add(ids=ids, documents=texts, embeddings=vectors)
subprocess.run(["sh", "-c", sys.argv[1]], check=True)
"""


def main(cranfield: Path) -> None:
    page = (ROOT / "references" / "seekdb.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "TELEMETRY_ENABLED": "false", "SKILL": str(ROOT), "PATH": search_path}
    folder = Path(tempfile.mkdtemp())
    try:
        (folder / "search.py").write_text(blocks["python"], encoding="utf-8")
        (folder / "my_embedding.py").write_text(EMBEDDING)
        docs, cases = (map(json.loads, (cranfield / name).read_bytes().splitlines()) for name in FILES)
        (folder / "rows.json").write_text(json.dumps([(d["doc_id"], d["text"], embed(d["text"])) for d in docs]))
        (folder / "vectors.json").write_text(json.dumps({case["query"]: embed(case["query"]) for case in cases}))
        shutil.copy(cranfield / "qrels.jsonl", folder / "eval_cases.json")
        command = [sys.executable, "-c", LOAD_AND_RUN, blocks["sh"]]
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
