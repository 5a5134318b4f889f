"""Signs in the judged lists that a run was misread. A rival reading is offered, and never taken."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import filterfalse, islice
from operator import attrgetter
from typing import TYPE_CHECKING

from ..core import Labels, Options, Run, show
from ..read.labels import LabelFile
from ..read.mapping import Doubt
from ..read.places import as_path, relative
from ..read.target_names import names_in, places_of
from ..read.values import Lazy

if TYPE_CHECKING:
    from .targets import Shift

_SAMPLE = 500  # queries; a habit shows in a sample
_MARK_OF_ID = re.compile(r"\d|\w[./\\]\w")
_FILE = r"(?a)[\w./\\-]+\.[A-Za-z]\w*"
_AS_THEY_STAND = "--match", "ids"


def meets(run: Run) -> int:
    """How many of the run's queries meet a label."""
    return sum(map(bool, map(attrgetter("judged"), run.answers.values())))


def meets_any(run: Run) -> bool:
    return any(map(attrgetter("judged"), run.answers.values()))


def _loose(name: str) -> str:
    """A name without what spreadsheets, pandas, SQL, Windows and splitters change in one."""
    return as_path(name.strip().strip("{}").removeprefix("'").casefold()).removesuffix(".0")


def _forms(name: str, marks: str) -> list[str]:
    return [name, *(name.partition("#")[0].rpartition(mark)[0] or name.rpartition(mark)[0] for mark in marks)]


def _unmet(labels: Labels, run: Run) -> Iterator[tuple[list[str], list[str]]]:
    """For the first queries: the results that no label names, and the labels that no result has."""
    for query_id, answer in islice(run.answers.items(), _SAMPLE):
        grades = labels.queries[query_id].grades
        wanted = {place.source for name in grades for place in places_of(labels, name)} - {""}
        returned = [*answer.top, *answer.files]
        met = {place.source for _, _, name in answer.judged for place in places_of(labels, name)}
        yield [name for name in returned if name not in wanted], sorted(wanted.difference(returned, met))


def _tails(name: str) -> Iterable[str]:
    folders = as_path(name).split("/")
    return ("/".join(folders[at:]) for at in range(1, len(folders)))


def _root(name: str, wanted: str) -> str:
    """The root within which the name is the wanted one, or "" if there is none."""
    root = as_path(name).removesuffix(wanted) or "."
    return root if relative(name, root) == wanted else ""


def _spellings(labels: Labels, run: Run, options: Options) -> Iterator[Doubt]:
    """A result that is a label but for its spelling or, if the run meets no label at all, for a root folder."""
    meets_none = not meets_any(run)
    labelled = Lazy(partial(names_in, labels))
    returned = Lazy(lambda: {name for answer in run.answers.values() for name in answer.top})
    for ours, theirs in _unmet(labels, run):
        loose = {_loose(name): name for name in theirs}
        marks = "#." if meets_none else "#"  # before a chunk's number, or a file's type
        forms = ((name, form) for name in ours if loose for form in _forms(_loose(name), marks))
        twins = [(name, loose[form]) for name, form in forms if form in loose]
        # Two spellings that are both in use on one side are two documents.
        twins = [(name, label) for name, label in twins if name not in labelled and label not in returned]
        if meets_none:
            twins += [(name, loose[tail]) for name in ours for tail in _tails(_loose(name)) if tail in loose]
            twins += [(tail, name) for name in theirs for tail in _tails(name) if tail in ours]
        for name, label in twins:
            root = _root(name, label) or _root(label, name)
            offers = [("--source-root", root)] if root and not options.source_root else []
            offers += [("--match", "contains")] if name.startswith((label + "#", label + ".")) else []
            cause = f"{run.origin.path or run.name}: the run has {show(name)} where the labels have {show(label)}"
            fix = "write the ids alike; pandas keeps them whole with dtype=str, and a graded sheet needs label.py merge"
            yield Doubt(cause, [*offers, _AS_THEY_STAND], fix)


def _is_telling(shift: Shift) -> bool:
    """By chance, a neighbouring page is found sooner about as often as later."""
    if shift.sooner == shift.targets:
        return shift.targets > 1
    return shift.sooner >= 2 * shift.later and shift.sooner - shift.later >= max(2, shift.targets / 5)


def _page_offsets(run: Run) -> Iterator[Doubt]:
    for shift in sorted(filter(_is_telling, run.matching.shifts), key=lambda each: each.later - each.sooner):
        cause = (
            f"{run.origin.path or run.name}: the pages may be off by one, as when one side counts from 0: "
            f"{shift.sooner} of {shift.targets} labels would be met sooner"
        )
        yield Doubt(cause, [("--page-offset", str(shift.offset)), ("--page-offset", "0")])


def _worst_first(run: Run, options: Options) -> Iterator[Doubt]:
    """Even a random order puts the relevant results in the later half of only every other list."""
    early = late = 0
    for answer in islice(run.answers.values(), 4 * _SAMPLE):
        if lean := sum(2 * rank - answer.length - 1 for rank, grade, _ in answer.judged if grade):
            early, late = early + (lean < 0), late + (lean > 0)
    if late > 3 * early and late - early > 3 * math.sqrt(late + early):
        cause = (
            f"{run.origin.path or run.name}: in {late} of {late + early} lists the relevant results lie in the later "
            "half. Either the search is that bad, or the lists are stored worst first or scored by distance"
        )
        yield Doubt(cause, [("--order", options.order)], "if they are the wrong way round, reverse them")


def _odd_labels(labels: Labels, runs: Sequence[Run]) -> Iterator[tuple[str, str]]:
    """Each label that seems to be no id, and why."""
    results = (name for run in runs for answer in run.answers.values() for name in answer.top)
    are_marked = cache(lambda: all(map(_MARK_OF_ID.search, results)))
    for query_id, query in islice(labels.queries.items(), _SAMPLE):
        for name in query.grades:
            if query.ideal == (1,) and not _MARK_OF_ID.search(name) and are_marked():
                yield name, "every result has a digit, a dot or a slash"
            for file in set(re.findall(_FILE, name)) - {name}:
                if any(file in run.answer(query_id).top for run in runs):
                    yield name, f"it holds the result {show(file)}"


def remarks(file: LabelFile, runs: Sequence[Run], options: Options) -> Iterator[Doubt]:
    """People also type "TBD" or "a.md or b.md" into a golden set. No run could meet that."""
    if not file.keys or file.labels.targets or options.match or not any(map(meets_any, runs)):
        return
    odd = dict(_odd_labels(file.labels, runs))
    if names := list(filterfalse(file.keys.evidence.held(odd).__contains__, odd) if odd else ()):
        more = f", nor may {', '.join(map(show, names[1:8]))} be" if names[1:] else ""
        cause = f"{file.keys.source.path}: {show(names[0])} may be no id, since {odd[names[0]]}{more}"
        yield Doubt(cause, [_AS_THEY_STAND], "write only ids, with ; between them, and nothing where there is none")


def doubts(labels: Labels, run: Run, options: Options) -> Iterator[Doubt]:
    """What the user has stated is not questioned."""
    if options.match not in ("ids", "contains"):
        yield from _spellings(labels, run, options)
    if run.matching and "page_offset" not in options.given:
        yield from _page_offsets(run)
    is_collected = any(answer.asked for answer in islice(run.answers.values(), 1))  # so its order is the retriever's
    if "order" not in options.given and not is_collected:
        yield from _worst_first(run, options)
