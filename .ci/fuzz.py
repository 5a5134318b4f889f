"""Coverage-guided fuzzing of one reader, or of the matcher. Every input must give its reports or exit 2.

usage: .ci/run fuzz [SECONDS]      or      fuzz.py labels|run|passages|chunks|docs|matcher [libFuzzer flags]
"""

from __future__ import annotations

import contextlib
import importlib
import io
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import atheris
from common import ROOT

sys.path.insert(0, str(ROOT / "scripts"))

MODULES = ["evaluate", *(path.stem for path in (ROOT / "scripts").glob("_*.py"))]
with atheris.instrument_imports(include=MODULES):
    import evaluate
    from evallib.match import claims, cover
    from evallib.read import outline
    from evallib.read.text import Passage, normalise

    samples, *_ = map(importlib.import_module, ["test_formats", *MODULES])

outline.DEEP = range(300, outline.DEEP.stop)  # so that inputs this small are read as outlines too
# Each bit of an input's first two bytes turns on one flag.
FLAGS = [
    "--dedupe", "--ignore-unknown-queries", "--order=file", "--field=query_id=id", "--encoding=gbk", "--k=1,3",
    "--max-grade=100", "--grades=Exact=2,Partial=1,0=0", "--weight=weight", "--ignore-identical-ids",
    "--match=passages", "--context-chars=20", "--metrics=err,rprec", "--headroom", "--significance", "--lang=zh",
]  # fmt: skip
TEXT = "退款会在三天内到账, within three days"
# Synthetic. The first of each kind stands in while another kind is fuzzed.
SEEDS = {
    "labels": [
        json.dumps(samples.LABELS),
        *samples.LABEL_FILES.values(),
        '{"cases": [{"id": "q1", "question": "how?", "gold_chunk_ids": "a.md", "weight": 2}, {"id": "q2"}]}',
        '{"qid": "q1", "judgments": [{"id": "a", "rating": 3}, {"id": "b", "rating": "Exact"}], "group": 1}\n',
        "id;question;expected_docs;weight\nq1;how?;\"['a', 'b']\";1,5\nq2;why?;a.md|b.md;2\n",
        '{"query_id": {"0": "q1", "1": "q1"}, "product_id": {"0": "a", "1": "b"}, "label": {"0": 0.5, "1": 70}}',
    ],
    "run": [
        json.dumps(samples.RUN),
        *samples.RUN_FILES.values(),
        "query_id,query,doc_id,rank,latency_ms,error\n",
        '{"query_id": "q1", "doc_ids": ["a"], "texts": ["t"], "latency_ms": 1, "filter": 1, "error": ""}\n',
        '[{"question": "q1", "hits": [{"id": "a", "score": 0.5}, {"id": "b", "score": 0.7}]}]',
        "".join(f"q1 Q0 d{n} {n} {12 - n // 2 / 9:.2f} t\n" for n in range(60)),
        "".join(f"q1 Q0 d{n} {n} {1 - n // 2 / 9} t\n" for n in range(30)),
    ],
    "passages": [
        f'{{"query_id": "q1", "passages": ["{TEXT}", {{"text": "three days", "source": "a", "grade": 2}}]}}\n',
        f'[{{"id": "q1", "user_input": "when?", "reference_contexts": ["{TEXT}"], "keywords": ["days"]}}]',
        'id,question,references\nq1,when?,"[{""content"": ""within three days"", ""start_index"": 3}]"\n',
    ],
    "chunks": [
        f'{{"query_id": "q1", "texts": ["Head: {TEXT[:14]}", "{TEXT[9:]}."], "sources": ["a", "b"]}}\n',
        f'{{"query_id": "q1", "results": [{{"id": "a", "text": "{TEXT}", "score": 1}}]}}\n',
        f'query_id,rank,text,source\nq1,1,"{TEXT}",a\nq1,2,other,b\n',
    ],
    "docs": ['{"_id": "a", "title": "T", "text": "t", "metadata": {"source": 1}}\n', '{"a": "t"}', "a\tt\n",
             "id,text\na,t\n"],
    "matcher": [f"{TEXT}|Head\n{TEXT[:14]}|{TEXT[9:]} ﬁ é", "abababababab|abababab|x: babababababababab"],
}  # fmt: skip
INPUTS = {"labels": "labels run", "run": "labels run", "docs": "labels run docs"}  # else passages and chunks


def reading(kind: str, folder: Path) -> Callable[[bytes], None]:
    names = INPUTS.get(kind, "passages chunks").split()
    command = [f"--{flag}={folder / name}" for flag, name in zip(("qrels", "run", "docs"), names)]
    command += [
        f"--run=again={folder / names[1]}",
        *(f"--output-{end}={folder / end}" for end in ("json", "md", "html")),
    ]
    for name in names:
        (folder / name).write_text(SEEDS[name][0], encoding="utf-8")

    def attempt(data: bytes) -> None:
        (folder / kind).write_bytes(data[2:])
        flags = [flag for bit, flag in enumerate(FLAGS) if int.from_bytes(data[:2], "little") >> bit & 1]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            code = evaluate.main([*command, *flags])
        if code != 2:
            for run in json.loads((folder / "json").read_text(encoding="utf-8"))["runs"].values():
                assert all(0 <= (mean or 0) <= 1 + 1e-12 for mean in run["mean"].values())

    return attempt


def matching(data: bytes) -> None:
    """A passage and its chunks, between bars."""
    text, *chunks = data[2:].decode(errors="ignore").split("|")
    if (passage := normalise(text)) and not claims.quote_of(text).literal:
        survey = cover.survey([Passage(text)], chunks, [""] * len(chunks), [20])
        rulings = list(cover.judged(survey, claims.splitter_of(survey.claims(), set())))
        found = cover.cover(
            survey, [ruling for ruling in rulings if ruling.verdict is not claims.Verdict.REJECTED], [0]
        )
        holders = [rank for rank, chunk in enumerate(chunks, 1) if passage in normalise(chunk)]
        assert found.whole[0] == min(holders, default=0)
        assert found.within[0] <= found.counts[0] <= len(passage)
        assert bool(found.found[0]) == (2 * found.counts[0] >= len(passage))
        for rank, _, claim, _ in rulings:
            chunk, start = chunks[rank - 1], claim.part.in_chunk
            assert all(
                0 <= a < b <= len(chunk) for a, b in cover.raw_ranges(chunk, [(start, start + claim.part.length)])
            )


def main(kind: str, folder: Path) -> None:
    (folder / "corpus").mkdir()
    for number, text in enumerate(SEEDS[kind]):
        (folder / "corpus" / str(number)).write_bytes(b"\2\0" + text.encode())
    options = [str(folder / "corpus"), "-timeout=10", "-max_len=3000", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[2:]], matching if kind == "matcher" else reading(kind, folder))
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
