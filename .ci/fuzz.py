"""Coverage-guided fuzzing of one reader. Every input must give a report or exit 2.

usage: .ci/run fuzz [SECONDS]      or      fuzz.py labels|run [libFuzzer flags]
"""

from __future__ import annotations

import contextlib
import importlib
import io
import json
import sys
import tempfile
from pathlib import Path

import atheris
from common import ROOT

sys.path.insert(0, str(ROOT / "scripts"))

MODULES = ["evaluate", *(path.stem for path in (ROOT / "scripts").glob("_*.py"))]
with atheris.instrument_imports(include=MODULES):
    import _outline
    import evaluate

    samples, *_ = map(importlib.import_module, ["test_formats", *MODULES])

_outline.DEEP = range(300, _outline.DEEP.stop)  # so that inputs this small are read as outlines too
FLAGS = ["--dedupe", "--ignore-unknown-queries", "--order=file", "--field=query_id=id", "--encoding=gbk", "--k=1,3"]


def main(kind: str, folder: Path) -> None:
    (folder / "labels").write_text(json.dumps(samples.LABELS))
    (folder / "run").write_text(json.dumps(samples.RUN))
    (folder / "corpus").mkdir()
    native = ROOT / "assets" / "example" / ("qrels.jsonl" if kind == "labels" else "hybrid.jsonl")
    seeds = [*(samples.LABEL_FILES if kind == "labels" else samples.RUN_FILES).values(), native.read_text("utf-8")]
    seeds += [(native.parent / "eval_cases.json").read_text("utf-8"), "query_id,query,doc_id,rank,latency_ms,error\n"]
    seeds.append("".join(f"q1 Q0 d{n} {n} {12 - n // 2 / 9:.2f} t\n" for n in range(60)))
    seeds.append("".join(f"q1 Q0 d{n} {n} {1 - n // 2 / 9} t\n" for n in range(30)))
    for number, text in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(b"\2" + text.encode())

    def attempt(data: bytes) -> None:
        (folder / kind).write_bytes(data[1:])
        flags = [flag for bit, flag in enumerate(FLAGS) if data and data[0] >> bit & 1]
        files = [f"--qrels={folder / 'labels'}", f"--run={folder / 'run'}", f"--output-json={folder / 'report'}"]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            code = evaluate.main([*files, *flags])
        if code != 2:
            json.loads((folder / "report").read_text(encoding="utf-8"))

    options = ["-timeout=10", "-max_len=3000", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(folder / "corpus"), *options, *sys.argv[2:]], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
