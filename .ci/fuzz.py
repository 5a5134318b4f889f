"""Coverage-guided fuzzing of each reader, and of the matcher. Every input must give its result or exit 2.

usage: .ci/run fuzz [SECONDS [KIND ...]]      The kinds are those of fuzz_seeds.py, and each gets that many seconds.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import json
import multiprocessing
import os
import pkgutil
import random
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris
from common import ROOT, require
from fuzz_seeds import COMMANDS, FLAGS, SEEDS, VALUES

# Tracing makes code several times slower, so the code that comes after reading is left out.
UNTRACED = [
    f"evallib.{part}.{path.stem}"
    for part in ("analyses", "stats", "write", "collect")
    for path in (ROOT / "scripts" / "evallib" / part).glob("*.py")
]

with atheris.instrument_imports(include=["evaluate", "evallib"], exclude=UNTRACED):
    import evallib.command
    import evaluate
    from evallib import config
    from evallib.flags import FLAGS as ALL_FLAGS
    from evallib.match import claims, cover
    from evallib.read import names
    from evallib.read.text import Passage, normalise

    for name in ["gate", "label", *(module.name for module in pkgutil.walk_packages(evallib.__path__, "evallib."))]:
        importlib.import_module(name)
    samples = importlib.import_module("test_formats")  # its test_support makes evaluate.py use this evallib

TOKEN = re.compile(rb'\[[^][{},]*\]|"[^"\n]*"|[\w.-]+')  # a list of one, a string or a word
KEYS = sorted(set(re.findall(r"\w+", str([names.LABELS, names.LABEL, names.RUN, names.RESULT]))))


def run(command: str, *flags: str) -> int:
    script, *arguments = command.split()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return int(sys.modules[script].main([*arguments, *flags]))


def flags_in(data: bytes) -> list[str]:
    """An input's first three bytes choose the flags, and the rest is the file."""
    return [flag for bit, flag in enumerate(FLAGS) if int.from_bytes(data[:3], "little") >> bit & 1]


def reading(kind: str, data: bytes) -> None:
    Path(kind).write_bytes(data[3:])
    Path("out").unlink(missing_ok=True)
    for command in COMMANDS[kind]:
        if not command.startswith("evaluate"):
            assert run(command) in (0, 1, 2)
        elif run(command, *flags_in(data), "--output-json=json") != 2:
            for entry in json.loads(Path("json").read_bytes())["runs"].values():
                assert all(0 <= (mean or 0) <= 1 + 1e-12 for mean in entry["mean"].values())


def configuring(data: bytes) -> None:
    """A config is only read. Obeying it would write to any path that the fuzzer makes up."""
    Path("config").write_bytes(data[3:])
    with contextlib.suppress(evaluate.InputError), config.applied(ALL_FLAGS, {"config": "config"}, is_python=True):
        pass


def matching(data: bytes) -> None:
    """A passage and its chunks, between bars."""
    text, *chunks = data[3:].decode(errors="ignore").split("|")
    if (passage := normalise(text)) and not claims.quote_of(text).literal:
        survey = cover.survey([Passage(text)], chunks, [""] * len(chunks), [20])
        rulings = list(cover.judged(survey, claims.splitter_of(survey.claims(), [])))
        found = cover.cover(
            survey, [ruling for ruling in rulings if ruling.verdict is not claims.Verdict.REJECTED], [0]
        )
        holders = [rank for rank, chunk in enumerate(chunks, 1) if passage in normalise(chunk)]
        assert [ruling.rank for ruling in rulings if ruling.claim.whole] == holders
        assert found.within[0] <= found.counts[0] <= len(passage)
        assert bool(found.found[0]) == (2 * found.counts[0] >= len(passage))
        for rank, _, claim, _ in rulings:
            chunk, start = chunks[rank - 1], claim.part.in_chunk
            assert all(
                0 <= a < b <= len(chunk) for a, b in cover.raw_ranges(chunk, [(start, start + claim.part.length)])
            )


def mutated(data: bytes, limit: int, seed: int) -> bytes:
    """Changed bytes seldom leave the syntax whole, so most changes swap a flag, a key or a value for another."""
    generator = random.Random(seed)
    tokens = list(TOKEN.finditer(data, 3))
    choice = generator.random()
    if choice < 0.2 or not tokens:
        return bytes(atheris.Mutate(data, limit))
    if choice < 0.35:
        flags = int.from_bytes(data[:3], "little") ^ 1 << generator.randrange(len(FLAGS))
        return flags.to_bytes(3, "little") + data[3:]
    token = generator.choice(tokens)
    if data[token.end() :].startswith(b":") or generator.random() < 0.1:
        name = generator.choice(KEYS)
        new = (json.dumps(name) if token[0].startswith(b'"') else name).encode()
    else:
        new = generator.choice([generator.choice(VALUES).encode(), generator.choice(tokens)[0], b"[%s]" % token[0]])
    return (data[: token.start()] + new + data[token.end() :])[:limit]


def prepare(kind: str) -> None:
    """Write the files that stand in for the other kinds, and this kind's corpus."""
    for name, texts in SEEDS.items():
        Path(name).write_text("".join(texts[:1]), encoding="utf-8")
    assert run("evaluate --qrels=labels --run=run --run=again=run --output-json=sound") == 0
    more = {
        "labels": samples.LABEL_FILES.values(),
        "run": samples.RUN_FILES.values(),
        "report": [json.dumps(json.loads(Path("sound").read_bytes()), separators=(",", ":"))],
    }
    Path("corpus").mkdir()
    for number, text in enumerate([*SEEDS[kind], *more.get(kind, ())]):
        Path("corpus", str(number)).write_bytes(b"\2\0\0" + text.encode())


def fuzz(kind: str, folder: str, seconds: str) -> None:
    os.chdir(folder)
    prepare(kind)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-max_len={10_000 if kind == 'report' else 3000}"]
    options += ["-verbosity=0", "-print_final_stats=1", f"-artifact_prefix={tempfile.gettempdir()}/fuzz-{kind}-"]
    read = {"matcher": matching, "config": configuring}.get(kind, partial(reading, kind))

    def attempt(data: bytes) -> None:
        try:
            read(data)
        except Exception:
            print(f"With the flags {flags_in(data)}, this input fails: {data[3:]!r}", flush=True)
            raise

    atheris.Setup([sys.argv[0], "corpus", *options], attempt, custom_mutator=mutated)
    atheris.Fuzz()


def main(seconds: str = "180", *kinds: str) -> None:
    """libFuzzer ends its process, so each kind gets a fork, which need not load the traced code again."""
    failed = []
    for kind in kinds or SEEDS:
        print(f"== {kind}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            child = multiprocessing.get_context("fork").Process(target=fuzz, args=(kind, scratch, seconds))
            child.start()
            child.join()
        if child.exitcode:
            failed.append(kind)
    require(not failed, f"an input of {', '.join(failed)} gave a traceback or a hang")


if __name__ == "__main__":
    main(*sys.argv[1:])
