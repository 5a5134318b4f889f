"""Targets: what labels that are not plain ids stand for, and what a ranked list meets of them.

A target stands where a document would. Its name is a key of the query's grades, and it is judged at the first rank
that meets it. It has one or more places, any of which will do.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, starmap
from typing import NamedTuple

from .. import core
from ..core import Answer, Labels
from ..read.text import squeeze
from .cover import Cover, raw_ranges
from .places import Place, has_line_ids, has_page_ids

Places = tuple[Place, ...]

MEETING = ("whole", "part")  # the states of a Mark that count toward its target
ASTRAY = ("other_page", "other_lines", "other_source")


class Targets(NamedTuple):
    """What the labels stand for."""

    places: Mapping[str, Places]  # by name; a name that is not here is a plain id
    keys: frozenset[str]  # those of a run that they use, among texts, sources, pages and lines
    must_have_texts: bool  # some target is known by its text alone
    quoted: bool  # all are, in all their places, so the text metrics apply


class Mark(NamedTuple):
    """A result that bears on a target."""

    rank: int
    target: str
    state: str  # one of MEETING or ASTRAY
    span: tuple[int, int] | None = None  # of its normalised text, if that is what matched
    source: str = ""  # if astray, where it is from, such as "kettle.pdf p.9"
    piece: tuple[int, int, int, int] | None = None  # with a span: the passage's index, its length, and what is covered


class Match(NamedTuple):
    """What a list meets of a query's targets."""

    names: tuple[str, ...]  # of the relevant ones
    met: tuple[int, ...]  # the rank at which each of those is met, or 0
    marks: tuple[Mark, ...]  # by rank
    cover: Cover  # of the same targets if the labels are quoted, and else of none
    sizes: tuple[int, ...]  # of --context-chars
    # If going by whole files made one target of several: the rank, or 0, and the grade of each that is left.
    merged: tuple[tuple[int, float], ...] = ()

    def ranks(self, target: str, states: Sequence[str] = MEETING) -> list[int]:
        return [mark.rank for mark in self.marks if mark.target == target and mark.state in states]

    def astray(self, target: str) -> Mark | None:
        """The first result that would have met the target, but for its page, its lines or its file."""
        return next((mark for mark in self.marks if mark.target == target and mark.state in ASTRAY), None)

    def fate(self, target: str) -> str:
        """What became of a target in the whole list: met, cut, absent, or one of ASTRAY."""
        if self.ranks(target, ["whole"]) or dict(zip(self.names, self.met)).get(target):
            return "met"
        if self.ranks(target):
            return "cut"
        mark = self.astray(target)
        return mark.state if mark else "absent"


class Shift(NamedTuple):
    """What adding to the labels' pages would do to the targets whose file is in the top k."""

    offset: int
    targets: int
    sooner: int  # of those, how many would be met at a better rank
    later: int


class Matching(NamedTuple):
    """What matching found out about a whole run."""

    sources: set[str]  # the files that its results are from
    lacks: Sequence[str]  # pages or lines, if the labels have them and it does not
    by_files: bool  # whether some targets were therefore met by their file alone
    shifts: Sequence[Shift]
    unplaced: int  # targets with a top result from their file that lacks the page or lines that others have
    empty: int  # results without text
    textless: int  # lists without any, though a group of their query has a quote
    reads_docs: bool  # whether its texts are from --docs
    partial: Mapping[str, int]  # the partial matches in its top k: checked, unchecked and rejected
    if_checked: Mapping[str, Answer]  # the answers that would differ without the unchecked ones


def name_of(places: Iterable[Place]) -> str:
    return " | ".join(place.name for place in places)


def places_of(labels: Labels, name: str) -> Places:
    """What a key of a query's grades points to."""
    known = labels.targets.places if labels.targets else {}
    return known.get(name) or (Place(name),)


def with_targets(labels: Labels, known: Mapping[str, Places]) -> Labels:
    """The labels, with their names standing for these places."""
    names = set(chain.from_iterable(query.grades for query in labels.queries.values()))
    used = {name: places for name, places in known.items() if name in names}
    places = list(chain.from_iterable(used.values()))
    by_text = [all(place.is_quote for place in each) for each in used.values()]
    quoted = bool(places) and all(by_text) and len(used) == len(names)
    return labels._replace(targets=Targets(used, _keys_for(places), any(by_text), quoted))


def _keys_for(places: Sequence[Place]) -> frozenset[str]:
    keys = {"sources"}
    for place in places:
        keys.update(key for key, part in zip(("pages", "lines", "texts"), place[1:]) if part)
    return frozenset(keys)


def needs(labels: Labels) -> frozenset[str]:
    """The keys of a run that these labels use, among texts, sources, pages and lines."""
    keys = labels.targets.keys if labels.targets else frozenset()
    if labels.forbidden:
        keys |= _keys_for(list(chain.from_iterable(labels.forbidden.values())))
    if has_line_ids(plain_ids(labels)):
        keys |= {"sources", "lines"}
    if has_page_ids(plain_ids(labels)):
        keys |= {"sources", "pages"}
    return keys


def plain_ids(labels: Labels) -> Iterable[str]:
    """Every id that the labels name whole, even in a group."""
    names = chain.from_iterable(query.grades for query in labels.queries.values())
    if not labels.targets:
        return names
    return (place.source for name in names for place in places_of(labels, name) if place.is_id)


def fingerprint(labels: Labels) -> str:
    """The labels' version, with their targets and what they forbid.

    Stored reports are compared by it, so its recipes must never change.
    """

    def spelled(places: Iterable[Place]) -> list[str]:
        return sorted({json.dumps(place._replace(text=squeeze(place.text))) for place in places})

    def entry(name: str, grade: float) -> list[object]:
        places = places_of(labels, name)
        return [squeeze(places[0].text), places[0].source, grade] if kind == "passages" else [spelled(places), grade]

    version = core.fingerprint(labels)
    if targets := labels.targets:
        is_simple = targets.quoted and all(len(places) == 1 for places in targets.places.values())
        kind = "passages" if is_simple else "targets"
        version = _digest(
            kind, {q: sorted(starmap(entry, query.grades.items())) for q, query in labels.queries.items()}
        )
    if labels.forbidden:
        version = _digest(version, {query_id: spelled(places) for query_id, places in labels.forbidden.items()})
    return version


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def highlighted(text: str, marks: Iterable[Mark]) -> list[tuple[int, int]]:
    """The (start, end) ranges of a result's text that its marks rest on, in order and apart."""
    return raw_ranges(text, [mark.span for mark in marks if mark.span and mark.state in MEETING])
