"""What is kept of a run's lists while it is read, if the labels are targets.

How a list meets them depends on the whole run: whether it has pages, and how its chunks were made. So each list leaves
only the results that bear on its labels, and meeting.py decides at the end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from ..core import Labels, Options
from ..read.places import Place, Result
from ..read.text import Passage
from .cover import Survey, survey
from .headings import Openings

_SAMPLE = 1000  # texts


class Listing(NamedTuple):
    near: Sequence[tuple[int, Result]]  # with their ranks, and without text: the results from the file of a label
    passages: Sequence[Passage]  # the query's, if the list has texts
    survey: Survey


class Listings:
    """The listings of one run, and what they show together."""

    def __init__(self, labels: Labels, options: Options) -> None:
        self._targets = labels.targets
        self._options = options
        self.by_query: dict[str, Listing] = {}
        self.has: set[str] = set()  # what any list has: results, texts, pages, numbered pages and lines
        self.sources: set[str] = set()
        self.openings = Openings()
        self.sample: set[int] = set()  # the hashes of its first texts, by which --docs is known to hold its chunks
        self.empty = 0  # results without text

    def add(self, query_id: str, results: Sequence[Result], places: Sequence[Place], has_texts: bool) -> None:
        """`places` are those of the query's labels."""
        _, sources, texts, pages, lines, _ = zip(*results) if results else [()] * 6
        given = {"results": results, "texts": map(str.strip, texts), "pages": pages, "lines": lines}
        self.has.update(compress(given, map(any, given.values())))
        if any(pages) and any(spans[0][0] >= 0 for spans in filter(None, pages)):
            self.has.add("numbered pages")
        self.sources.update(sources)
        if not self._targets.quoted:
            self.sources.update(result.id for result in results[: self._options.k[0]] if not result.source)
        if not has_texts or "texts" not in self._targets.keys:
            texts = ()
        self.empty += texts.count("") + sum(map(str.isspace, texts))
        self.openings.add(texts)
        if len(self.sample) < _SAMPLE:
            self.sample.update(map(hash, texts))

        by_containing = self._options.match == "contains"
        files = [next(iter(each.contains), each.source) for each in results] if by_containing else sources
        passages = sorted({Passage(place.text, place.source) for place in places if place.text}) if has_texts else ()
        found = survey(passages, texts, files, self._options.context_chars)
        self.by_query[query_id] = Listing(_near(results, places), passages, found)

    def held_in_part(self) -> Iterator[Passage]:
        """The passages of which some result has only a part."""
        for _, passages, found in self.by_query.values():
            yield from (passages[index] for _, index, claims in found.touches if not claims[0].whole)


def _near(results: Sequence[Result], places: Sequence[Place]) -> Sequence[tuple[int, Result]]:
    files = {place.source for place in places if not place.is_quote}
    if not files:
        return ()
    return [
        (rank, result._replace(text=""))
        for rank, result in enumerate(results, 1)
        if not files.isdisjoint(("", result.source, result.id, *result.contains))
    ]
