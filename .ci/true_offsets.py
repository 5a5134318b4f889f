"""Cut a manual into chunks, search them, and work out the means from where the cuts were made.

The manuals are Debian Reference's, as plain text. Their tables, commands and stock phrases repeat a lot, which is what
misleads a match by text. The passages are drawn at random, and the questions are synthetic.
"""

from __future__ import annotations

import gzip
import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

K = 5
DEPTH = 10
_TITLE = re.compile(r"(?m)^\d+(?:\.\d+)+\.\s(.+)\n")
_BREAK = re.compile(r"(?<=[。！？])|(?<=[.!?]) |\n")
_TERM = re.compile(r"(?=([\u4e00-\u9fff]{2}))|([a-z0-9]+)")

HEADINGS = {
    "none": "",
    "line": "# {title}\n",
    "colon": "{title}: ",
    "context": "Part {number} of the manual, on {title}.\n\n",  # no two are the same
}


class Span(NamedTuple):
    start: int
    end: int


class Manual(NamedTuple):
    text: str
    sections: list[tuple[str, Span]]  # with their titles

    def at(self, span: Span) -> str:
        return self.text[span.start : span.end]

    def offsets(self, span: Span) -> set[int]:
        return {at for at in range(*span) if not self.text[at].isspace()}


def read_manual(path: Path) -> Manual:
    """The lines of a paragraph are joined, and the rules of tables dropped."""
    text = gzip.decompress(path.read_bytes()).decode()
    text = re.sub(r"(?m)^ *[+|][-+|]+\n", "", text)
    text = re.sub(r"(?<=[^\x00-\x7f])\n {4}(?=[^\s|$#])", "", text)
    text = re.sub(r"(?<=[a-z,])\n {4}(?=[a-z])", " ", text)
    text = re.sub(r"(?m)^ +| +(?= )", "", text)
    titles = list(_TITLE.finditer(text))
    return Manual(text, [(title[1], Span(title.end(), after.start())) for title, after in zip(titles, titles[1:])])


def _breaks(manual: Manual, section: Span) -> list[int]:
    return sorted({*section, *(found.end() for found in _BREAK.finditer(manual.text, *section))})


def draw_passages(manual: Manual, count: int, rng: random.Random) -> list[Span]:
    """One to three sentences, rows or lines each. One that stands twice has no single true place."""
    squeezed = "".join(manual.text.casefold().split())
    passages: dict[Span, None] = {}
    while len(passages) < count:
        ((_, section),) = rng.choices(manual.sections, [span.end - span.start for _, span in manual.sections])
        breaks = _breaks(manual, section)
        first = rng.randrange(len(breaks))
        span = Span(breaks[first], breaks[min(first + rng.randint(1, 3), len(breaks) - 1)])
        words = "".join(manual.at(span).casefold().split())
        if 45 <= len(words.encode()) <= 600 and _terms(manual.at(span)) and squeezed.count(words) == 1:
            passages[span] = None
    return list(passages)


def split(manual: Manual, size: int, overlap: int, at_breaks: bool) -> Iterator[tuple[str, Span]]:
    """Each chunk, after its section's title."""
    for title, section in manual.sections:
        breaks = _breaks(manual, section) if at_breaks else []
        start = end = section.start
        while end < section.end:
            limit = min(start + size, section.end)
            end = max((at for at in breaks if end < at <= limit), default=limit)
            if manual.at(Span(start, end)).strip():
                yield title, Span(start, end)
            earliest = max(start + 1, end - overlap)
            start = min((at for at in breaks if earliest <= at <= end), default=earliest)


def _terms(text: str) -> list[str]:
    return [pair or word for pair, word in _TERM.findall(text.casefold())]


def question(manual: Manual, passage: Span, rng: random.Random) -> list[str]:
    """A few of its terms, and more from around it, so that the search often finds a neighbour or a look-alike."""
    around = _terms(manual.at(Span(max(0, passage.start - 300), passage.end + 300)))
    return rng.choices(_terms(manual.at(passage)), k=4) + rng.choices(around, k=3)


def search(texts: Sequence[str], questions: Sequence[Sequence[str]]) -> Iterator[list[int]]:
    """By the summed rarity of the terms that a chunk has."""
    postings = defaultdict(list)
    for index, text in enumerate(texts):
        for term in set(_terms(text)):
            postings[term].append(index)
    for terms in questions:
        scores: Counter[int] = Counter()
        for term in terms:
            if holders := postings[term]:
                scores.update(dict.fromkeys(holders, round(100 * math.log(len(texts) / len(holders)))))
        yield [index for index, _ in scores.most_common(DEPTH)]


def true_means(manual: Manual, passages: Sequence[Span], lists: Sequence[Sequence[Span]]) -> dict[str, float]:
    """Each query has one passage, which is found where the chunks so far cover half of it."""
    ranks, shares = [], []
    for passage, chunks in zip(passages, lists):
        wanted = manual.offsets(passage)
        seen: set[int] = set()
        found = math.inf
        for rank, chunk in enumerate(chunks[:K], 1):
            seen |= wanted.intersection(range(*chunk))
            if 2 * len(seen) >= len(wanted):
                found = min(found, rank)
        ranks.append(found)
        shares.append(len(seen) / len(wanted))
    return {
        f"recall@{K}": fmean(rank <= K for rank in ranks),
        f"mrr@{K}": fmean(1 / rank for rank in ranks),
        f"ndcg@{K}": fmean(1 / math.log2(rank + 1) for rank in ranks),
        f"text_recall@{K}": fmean(shares),
    }
