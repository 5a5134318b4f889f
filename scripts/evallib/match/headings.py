"""Headings that a splitter puts before its chunks: where one could end, and whether a run has them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ..read.text import normalise

ROOM = 500  # raw characters: enough for a path of titles, or for a few sentences of context
_FOLLOWING = 16  # raw characters after a heading, by which two chunks are told apart
_SEPARATORS = 3  # a title on the chunk's own line may hold the mark that ends it, as in "Part 2: Boot: "
_SAMPLE = 10_000  # chunks
_USUAL = 1 / 3  # the share of a run's chunks that must repeat a heading

# Each form of heading, as a pattern for a chunk's opening.
_OWN_LINES = {
    **{f"{count} lines": rf"(?:\s*\S[^\r\n]*[\r\n]){{{count}}}" for count in range(1, 5)},
    "paragraph": r"(?s)\s*\S.*?\n[ \t\r]*\n",
}
_SAME_LINE = {
    "colon": r"[^\r\n:：]+[:：]",
    "bracket": r"[^\r\n\]】]+[\]】]",
    "bar": r"[^\r\n|]+\|",
    "dash": r"[^\r\n]+? [-–—] ",
    "path": r"[^\r\n]+>",
}
_FORMS = {form: re.compile(pattern) for form, pattern in {**_OWN_LINES, **_SAME_LINE}.items()}


def on_same_line(forms: Iterable[str]) -> bool:
    return all(form in _SAME_LINE for form in forms)


def ends(raw: str) -> dict[int, frozenset[str]]:
    """Where a heading could end in the normalised chunk, and the forms that it would have."""
    found: dict[int, frozenset[str]] = {}
    for form, pattern in _FORMS.items():
        stop = 0
        for _ in range(_SEPARATORS if form in _SAME_LINE else 1):
            if not (match := pattern.match(raw, stop, ROOM)):
                break
            stop = match.end()
            end = len(normalise(raw[:stop]))
            found[end] = found.get(end, frozenset()) | {form}
    return found


class Openings:
    """How a run's chunks open, as far as a sample shows."""

    def __init__(self) -> None:
        self._sample: set[str] = set()

    def add(self, texts: Iterable[str]) -> None:
        if len(self._sample) < _SAMPLE:
            self._sample.update(text[: ROOM + _FOLLOWING] for text in texts)

    def repeated(self) -> set[str]:
        return _repeated(self._sample)


def _repeated(openings: set[str]) -> set[str]:
    """The forms in which many of a run's chunks open with the same words as another, and then go on differently.

    A title that was added stands before each chunk of its section. One that was in the text stands there once.
    """
    forms = set()
    for form, pattern in _FORMS.items():
        bodies: defaultdict[str, set[str]] = defaultdict(set)
        for text in openings:
            if match := pattern.match(text, 0, ROOM):
                bodies[match[0]].add(text[match.end() :].lstrip()[:_FOLLOWING])
        sharing = sum(len(found) for found in bodies.values() if len(found) > 1)
        if sharing and sharing >= _USUAL * len(openings):
            forms.add(form)
    return forms
