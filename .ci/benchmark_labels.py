"""Time reading YAML against PyYAML, and label.py check against merely reading the documents. The data is synthetic.

usage: benchmark_labels.py [REPEATS]
"""

from __future__ import annotations

import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

from benchmark import race, target
from common import ROOT, call, require, script

PYYAML = "import sys, yaml; print(len(yaml.load(open(sys.argv[1], encoding='utf-8'), yaml.SafeLoader)))"
NORMALISE = """
import pathlib, sys, unicodedata
for path in pathlib.Path(sys.argv[1]).iterdir():
    "".join(unicodedata.normalize("NFKC", path.read_text(encoding="utf-8")).casefold().split())
"""
EXIT_1_IS_DONE = ["sh", "-c", '"$@"; test $? -le 1', "sh"]
QUOTES = 1000
FILES = 1000
MEGABYTE = 10**6


def sentences(generator: random.Random, language: str) -> Iterator[list[str]]:
    """Endless lists of words, as frequent as Zipf's law has them, so that phrases repeat as in real text."""
    if language == "English":
        words = ["".join(generator.choices(ascii_lowercase, k=generator.randint(2, 9))) + " " for _ in range(30_000)]
    else:
        characters = list(map(chr, range(0x4E00, 0x4E00 + 3000)))
        words = ["".join(generator.choices(characters, k=generator.randint(1, 3))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield generator.choices(words, cum_weights=weights, k=generator.randint(12, 30))


def yaml_set(folder: Path, repeats: int) -> None:
    texts = ("".join(words).strip() for words in sentences(random.Random(0), "English"))
    labels, run = folder / "golden.yaml", folder / "run.jsonl"
    queries = 0
    with labels.open("w") as file:
        while file.tell() < 5 * MEGABYTE:
            queries += 1
            file.write(
                f'- id: q{queries}  # a comment\n  question: "{next(texts)}?"\n  tags: [one, two]\n'
                f"  expected_docs:\n    - docs/{queries}.md\n    - docs/faq.md\n"
                f"  answer: >\n    {next(texts)}\n    {next(texts)}\n"
            )
    run.write_text("".join(f'{{"query_id": "q{n + 1}", "doc_ids": ["docs/faq.md"]}}\n' for n in range(queries)))
    commands: dict[str, Sequence[object]] = {
        "ours, and scoring": script("evaluate.py", ["--qrels", labels, "--run", run]),
        "PyYAML, pure Python": [sys.executable, "-c", PYYAML, labels],
    }
    ours, peer = race(f"YAML, 5 MB, {queries:,} queries", commands, repeats).values()
    require(f"over {int(peer.output)} scored" in ours.output, "the peer read other records than we did")
    target("ours / PyYAML", ours.seconds / peer.seconds, 1)


def write_documents(folder: Path, language: str) -> list[tuple[str, list[str]]]:
    """20 MB of files. The result is a sentence of each."""
    folder.mkdir()
    generator = random.Random(0)
    source = sentences(generator, language)
    chosen = []
    for number in range(FILES):
        own = []
        with (folder / f"{number}.md").open("wb") as file:
            while file.tell() < 20 * MEGABYTE / FILES:
                own.append(next(source))
                file.write("".join([*own[-1], ".\n" if language == "English" else "。\n"]).encode())
        chosen.append((f"{number}.md", generator.choice(own)))
    return chosen


def checking(folder: Path, language: str, repeats: int) -> None:
    docs = folder / language
    chosen = write_documents(docs, language)[:QUOTES]
    commands: dict[str, Sequence[object]] = {}
    for wrong in (0, 100, QUOTES):
        labels = folder / f"{wrong}.jsonl"
        with labels.open("w") as file:
            for number, (name, words) in enumerate(chosen):
                text = "".join([*words[:6], "0", *words[7:]] if number < wrong else words)
                passage = {"text": text, "source": name} if number % 2 else text
                print(json.dumps({"query_id": number, "query": f"{number}?", "passages": [passage]}), file=file)
        flags = ["--qrels", labels, "--docs", docs, "--output-json", folder / f"{language}{wrong}.json"]
        commands[f"{wrong} misquoted"] = [*EXIT_1_IS_DONE, *script("label.py", ["check", *flags])]
    commands["read and normalise"] = [sys.executable, "-c", NORMALISE, docs]
    costs = race(f"label.py check, {QUOTES:,} quotes in 20 MB like {language}", commands, repeats)
    peer = costs.pop("read and normalise")
    for title, cost in costs.items():
        wrong = int(title.split()[0])
        findings = json.loads((folder / f"{language}{wrong}.json").read_bytes())["findings"]
        found = [each for each in findings if each["code"] == "misquoted"]
        require([int(each["query_id"]) for each in found] == [*range(wrong)], "other quotes were called misquotes")
        traced = sum(each["source"] == chosen[int(each["query_id"])][0] for each in found)
        target(f"{title} ({traced} traced to their file) / the peer", cost.seconds / peer.seconds, 10)
    target("our megabytes", max(cost.megabytes for cost in costs.values()), 300)


def main(folder: Path, repeats: int) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    call([sys.executable, "-m", "compileall", "-q", ROOT / "scripts"])
    call(script("label.py", ["--help"]))
    call([sys.executable, "-c", "import yaml"])
    yaml_set(folder, repeats)
    for language in ("English", "Chinese"):
        checking(folder, language, repeats)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 3)
