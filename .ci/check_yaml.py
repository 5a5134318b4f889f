"""Hold read/yaml.py to PyYAML, on seeded documents and on damaged copies of them.

usage: check_yaml.py [FOLDER ...]      Every .yaml and .yml file under the folders is compared too.

PyYAML's node tree has each scalar's text and each key's line, so both are compared. A sound document must be read.
A damaged one may be refused, but where both readers take it, they must agree. Data that PyYAML dumps, in each of its
styles, must load as its JSON twin does.
"""

from __future__ import annotations

import datetime
import json
import random
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import yaml as pyyaml
from common import require
from evallib.read import yaml

DOCUMENTS = 2000
DAMAGES = 4  # for each document
WORDS = (
    "kettle lamp.md 007 1.10 no true null ~ 1e3 0x1F 2024-01-01 12:30 a#b a:b it's -x --- 退款 会在三天内到账。 é 😀 "
    'https://example.org/a?b=c#d C:\\docs "so" [1] {x} a,b 50% *star &and !bang | > ? - : #'
).split()
GAPS = [" "] * 12 + ["  ", "\n", "\n\n", "\n ", "\t", ": ", " #", ""]
DAMAGE = [*" \n\t-:#'\"[]{},|>&*!?\\+2", "- ", ": ", "\n  ", "\n---\n", ""]


def some_text(generator: random.Random) -> str:
    size = generator.choice([0, 1, 1, 1, 2, 5, 20])
    text = "".join(generator.choice(WORDS) + generator.choice(GAPS) for _ in range(size))
    return text.strip() if generator.random() < 0.8 else text


def some_node(generator: random.Random, depth: int = 0) -> Any:
    """A tree for PyYAML to write, with a style chosen for each node."""
    kind = generator.random() + depth / 6
    size = generator.randint(0, 4)
    flow = generator.random() < 0.25
    if kind < 0.5:
        keys = dict.fromkeys(generator.choice(WORDS) for _ in range(size))
        members = [(scalar(key, generator.choice([None, "'", '"'])), some_node(generator, depth + 1)) for key in keys]
        return pyyaml.MappingNode("tag:yaml.org,2002:map", members, flow_style=flow)
    if kind < 0.9:
        items = [some_node(generator, depth + 1) for _ in range(size)]
        return pyyaml.SequenceNode("tag:yaml.org,2002:seq", items, flow_style=flow)
    return scalar(some_text(generator), generator.choice([None, None, None, "'", '"', "|", ">"]))


def scalar(text: str, style: str | None) -> Any:
    return pyyaml.ScalarNode("tag:yaml.org,2002:str", text, style=style)


def some_document(generator: random.Random) -> str:
    """BaseDumper quotes nothing for its type, so 007 and no are written bare, as people write them."""
    text: str = pyyaml.serialize(
        some_node(generator),
        Dumper=pyyaml.BaseDumper,
        indent=generator.randint(2, 5),
        width=generator.choice([20, 40, 1000]),
        allow_unicode=generator.random() < 0.8,
        explicit_start=generator.random() < 0.3,
    )
    lines = text.splitlines()
    for place, line in enumerate(lines):
        if line.endswith((":", "]", "}")) and generator.random() < 0.2:
            lines[place] += generator.choice(["  # a: [note", " ", "\n", "\n# - note"])
    return generator.choice(["\n", "\n", "\r\n"]).join([*lines, ""])


def damaged(generator: random.Random, text: str) -> str:
    at = generator.randrange(len(text))
    return (text[:at] + generator.choice(DAMAGE) + text[at + generator.randint(0, 2) :]).rstrip("\r\n") + "\n"


def theirs(node: Any) -> object:
    if isinstance(node, pyyaml.MappingNode):
        return [(key.value, key.start_mark.line + 1, theirs(value)) for key, value in node.value]
    if isinstance(node, pyyaml.SequenceNode):
        return tuple(map(theirs, node.value))
    if node is None or (not node.style and re.fullmatch("|~|null|Null|NULL", node.value)):
        return None
    return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def ours(node: yaml.Node) -> object:
    if isinstance(node.value, dict):
        return [(key, value.line, ours(value)) for key, value in node.value.items()]
    if isinstance(node.value, list):
        return tuple(map(ours, node.value))
    return node.value


def compare(text: str, name: str) -> str:
    """Who reads the text. It fails if both do, and differ."""
    try:
        expected = [theirs(pyyaml.compose(text, Loader=pyyaml.BaseLoader))]
    except (pyyaml.YAMLError, ValueError, OverflowError):  # the last two for an escape beyond Unicode
        expected = []
    try:
        found = ours(yaml.parse(text))
    except yaml.YamlError as error:
        cause = re.sub(r"'.*'|\d+", "_", error.cause)
        return f"only PyYAML reads it ({cause})" if expected else "both refuse it"
    if not expected:
        return "only we read it"
    # PyYAML's node tree has not yet merged keys. And in brackets, it takes ?x for a key, where YAML 1.2 has text.
    if found != expected[0] and re.search(r"<<:|[\[{,]\s*\?\S", text):
        return "both read it, with << or ?x"
    require(found == expected[0], f"{name} is misread:\n{text[:2000]}\n{found!r:.2000}\n{expected[0]!r:.2000}")
    return "both read it alike"


def some_data(generator: random.Random, made: list[object], depth: int = 0) -> object:
    """Python data in which some lists and dicts recur, so that PyYAML writes anchors."""
    kind = generator.random() + depth / 6
    size = range(generator.randint(0, 4))
    if made and generator.random() < 0.1:
        return generator.choice(made)
    if kind < 0.5:
        made.append({some_text(generator): some_data(generator, made, depth + 1) for _ in size})
    elif kind < 0.9:
        made.append(generator.choice([list, list, tuple])(some_data(generator, made, depth + 1) for _ in size))
    else:
        number = generator.choice([1, 5, -1.5, generator.random()]) * 10 ** generator.randint(-20, 15)
        special = generator.choice([None, True, False, float("nan"), float("-inf"), 1e17, datetime.date(2024, 1, 2)])
        return generator.choice([some_text(generator), "<<", number, special])
    return made[-1]


def check_twin(seed: int) -> None:
    generator = random.Random(seed)
    data = [some_data(generator, [])]
    text = pyyaml.dump(
        data,
        Dumper=generator.choice([pyyaml.Dumper, pyyaml.SafeDumper]),
        default_flow_style=generator.choice([False, False, None, True]),
        default_style=generator.choice([None, None, None, '"', "'", "|", ">"]),
        canonical=generator.random() < 0.1,
        allow_unicode=generator.random() < 0.5,
        width=generator.choice([20, 80]),
        sort_keys=False,
    )
    # The twin is what PyYAML reads back, since its folded style changes a long line that starts with a space.
    found, twin = json.dumps(yaml.load(text)[0]), json.dumps(pyyaml.full_load(text), default=str)
    require(found == twin, f"dump {seed} differs from its JSON twin:\n{text[:2000]}\n{found[:2000]}\n{twin[:2000]}")


def show(title: str, outcomes: Counter[str]) -> None:
    print(title)
    for outcome, count in outcomes.most_common():
        print(f"  {count:6} {outcome}")


def main(folders: list[str]) -> None:
    sound: Counter[str] = Counter()
    broken: Counter[str] = Counter()
    for seed in range(DOCUMENTS):
        generator = random.Random(seed)
        text = some_document(generator)
        outcome = compare(text, f"document {seed}")
        require(not outcome.startswith("only PyYAML"), f"document {seed}: {outcome}\n{text}")
        sound[outcome] += 1
        check_twin(seed)
        for _ in range(DAMAGES):
            broken[compare(damaged(generator, text), f"a damaged copy of document {seed}")] += 1
    print(f"{DOCUMENTS} dumps equal their JSON twins")
    show("Generated documents", sound)
    show("Damaged copies", broken)
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.y*ml")) if path.is_file()]
    texts = {str(path): path.read_text(encoding="utf-8", errors="replace") for path in paths}
    show("Files", Counter(compare(text.removesuffix("\n") + "\n", name) for name, text in texts.items()))


if __name__ == "__main__":
    main(sys.argv[1:])
