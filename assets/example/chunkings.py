"""Three chunkings of the synthetic handbook, searched by BM25 over pairs of letters, which also serves Chinese.

A stand-in to try eval_runner.py on. A real retriever may prefer another size.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from pathlib import Path

DOCUMENTS = {path.name: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("handbook").iterdir())}


def pairs(text: str) -> list[str]:
    return [text[at : at + 2].lower() for at in range(len(text) - 1)]


def chunked(size: int) -> Callable[[str, int], list[dict[str, str]]]:
    pieces = [(name, text[at : at + size]) for name, text in DOCUMENTS.items() for at in range(0, len(text), size)]
    chunks = [{"source": name, "text": text} for name, text in pieces if text.strip()]
    counts = [Counter(pairs(chunk["text"])) for chunk in chunks]
    spread = Counter(pair for count in counts for pair in count)
    rarity = {pair: math.log(1 + (len(chunks) - n + 0.5) / (n + 0.5)) for pair, n in spread.items()}

    def search(query: str, depth: int) -> list[dict[str, str]]:
        wanted = sorted(rarity.keys() & pairs(query))

        def score(place: int) -> float:
            count = counts[place]
            damping = 1.2 * (0.25 + 0.75 * len(chunks[place]["text"]) / size)
            return sum(rarity[pair] * count[pair] / (count[pair] + damping) for pair in wanted)

        return [chunks[place] for place in sorted(range(len(chunks)), key=score, reverse=True)[:depth]]

    return search


small, medium, large = chunked(60), chunked(120), chunked(240)
