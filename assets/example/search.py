"""Two small retrievers over the synthetic corpus beside this file, to try eval_runner.py on.

Both rank by TF-IDF cosine. `lexical` matches whole words; `ngram` matches pieces of words, which
also finds other word forms and Chinese text.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _pieces(text: str) -> list[str]:
    sizes = {word: 4 if word.isascii() else 2 for word in _words(text)}
    return [word[at : at + size] for word, size in sizes.items() for at in range(max(1, len(word) - size + 1))]


def _retriever(split: Callable[[str], list[str]]) -> Callable[[str, int], list[str]]:
    lines = Path(__file__).with_name("corpus.jsonl").read_text(encoding="utf-8").splitlines()
    counts = {doc["doc_id"]: Counter(split(doc["text"])) for doc in map(json.loads, lines)}
    spread = Counter(term for terms in counts.values() for term in terms)
    rarity = {term: math.log(1 + len(counts) / n) for term, n in spread.items()}
    norms = {doc: math.hypot(*(n * rarity[term] for term, n in terms.items())) for doc, terms in counts.items()}

    def search(query: str, depth: int) -> list[str]:
        wanted = [term for term in split(query) if term in rarity]
        scores = {doc: sum(terms[t] * rarity[t] ** 2 for t in wanted) / norms[doc] for doc, terms in counts.items()}
        return sorted((doc for doc in scores if scores[doc]), key=lambda doc: -scores[doc])[:depth]

    return search


lexical = _retriever(_words)
ngram = _retriever(_pieces)
