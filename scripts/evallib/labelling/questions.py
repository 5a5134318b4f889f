"""What makes a sound label a weak test: a question that is asked twice, or in its answer's own words."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from ..core import Labels
from ..match.check import Flaw, Label
from ..match.corpus import Block, folded
from ..match.nearest import WIDE
from ..read.queries import gist

_WORD = re.compile(rf"(?P<wide>[{WIDE}])|[^\W{WIDE}]+")
_RUN = 3  # words in a row, from which a likeness is no chance; a wide character is half a word
_FEWEST = 5  # words that a question must have copied
_SHARE = 0.6  # of all its words
_SEARCHED = 2**17  # bytes of a document


def repeated(labels: Labels) -> Iterator[Flaw]:
    first: dict[str, str] = {}
    for query_id, query in labels.queries.items():
        if (text := gist(query.query)) and first.setdefault(text, query_id) != query_id:
            yield Flaw("repeated_question", query_id, query.query, first[text])


def _copied(question: str, answer: bytes) -> str:
    """The words that a question shares with its answer in runs, if they make up most of it."""
    words = list(_WORD.finditer(question, 0, 2000))
    weights = [0.5 if word["wide"] else 1 for word in words]
    before = [0, *accumulate(weights)]  # the weight of the words before each
    shared: set[int] = set()
    for first, word in enumerate(words):
        end = bisect_left(before, before[first] + _RUN)
        if end <= len(words) and folded(question[word.start() : words[end - 1].end()]) in answer:
            shared.update(range(first, end))
    if sum(weights[place] for place in shared) < max(_FEWEST, _SHARE * before[-1]):
        return ""
    return question[words[min(shared)].start() : words[max(shared)].end()]


class Copies:
    """Shown every block, it finds the questions that copy their quote or, without one, their document."""

    def __init__(self, labels: Labels, each: Iterable[Label]) -> None:
        self.queries = labels.queries
        self.found: dict[str, Flaw] = {}  # by query
        self._asking: dict[str, list[str]] = {}  # by document, the queries
        for query_id, place, role, _ in each:
            if role == "relevant" and self.queries[query_id].query:
                if place.text:
                    self._compare(query_id, folded(place.text), place.source or None)
                else:
                    self._asking.setdefault(place.source, []).append(query_id)

    def _compare(self, query_id: str, answer: bytes, source: str | None) -> None:
        question = self.queries[query_id].query
        if query_id not in self.found and (words := _copied(question, answer)):
            self.found[query_id] = Flaw("copied_question", query_id, question, words, source)

    def visit(self, block: Block) -> None:
        for index in range(len(block.ids)) if self._asking else ():
            for name in sorted(block.names(index) & self._asking.keys()):
                for query_id in self._asking[name]:
                    self._compare(query_id, block.form(index)[:_SEARCHED], name)
