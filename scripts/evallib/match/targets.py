"""What a ranked list meets of labels that are targets. A target is judged at the first rank that meets it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..core import Answer
from .cover import Cover, raw_ranges

MEETING = ("whole", "part")  # the states of a Mark that count toward its target
ASTRAY = ("other_page", "other_lines", "other_source")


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
    marks: tuple[Mark, ...]  # by rank
    cover: Cover  # of the same targets if the labels are quoted, and else of none
    sizes: tuple[int, ...]  # of --context-chars
    # If going by whole files made one target of several: the rank, or 0, and the grade of each that is left.
    merged: tuple[tuple[int, float], ...] = ()

    def ranks(self, target: str, states: Sequence[str] = MEETING) -> list[int]:
        return [mark.rank for mark in self.marks if mark.target == target and mark.state in states]

    def serving(self, k: int) -> set[int]:
        """The ranks, down to k, that meet a relevant target or cover any of one."""
        marks = [mark for mark in self.marks if mark.rank <= k and mark.state in MEETING]
        return {mark.rank for mark in marks if mark.target in self.names}

    def astray(self, target: str) -> Mark | None:
        """The first result that would have met the target, but for its page, its lines or its file."""
        return next((mark for mark in self.marks if mark.target == target and mark.state in ASTRAY), None)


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
    partial: Mapping[str, int]  # the partial matches in its top k: checked, unchecked and rejected
    if_checked: Mapping[str, Answer]  # the answers that would differ without the unchecked ones


def highlighted(text: str, marks: Iterable[Mark]) -> list[tuple[int, int]]:
    """The (start, end) ranges of a result's text that its marks rest on, in order and apart."""
    return raw_ranges(text, [mark.span for mark in marks if mark.span])
