"""Three chunkings of the synthetic handbook, searched by shared pairs of letters. For trying eval_runner.py only."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

DOCUMENTS = {path.name: path.read_text("utf-8") for path in sorted(Path(__file__).with_name("handbook").iterdir())}


def pairs(text: str) -> set[str]:
    return {text[at : at + 2].lower() for at in range(len(text) - 1)}


def chunked(size: int) -> Callable[[str, int], list[dict[str, str]]]:
    pieces = [(name, text[at : at + size]) for name, text in DOCUMENTS.items() for at in range(0, len(text), size)]
    chunks = [{"source": name, "text": text} for name, text in pieces if text.strip()]

    def search(query: str, depth: int) -> list[dict[str, str]]:
        return sorted(chunks, key=lambda chunk: -len(pairs(query) & pairs(chunk["text"])))[:depth]

    return search


small, medium, large = chunked(60), chunked(120), chunked(240)
