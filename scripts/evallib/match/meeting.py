"""Which result meets which target, once a whole run is read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, count
from operator import attrgetter
from typing import NamedTuple

from ..core import Answer, InputError, Labels, Options, Query, Run
from ..read.documents import for_run
from ..read.places import Place, Result
from ..read.target_names import Places, places_of
from ..read.text import Passage
from .claims import Verdict, splitter_of
from .corpus import Corpus
from .cover import Cover, Ruling, Survey, cover, judged
from .judge import Judge
from .listings import Listing, Listings
from .targets import Mark, Match, Matching, Shift
from .witnesses import Inquiry, Testimony


def met(labels: Labels, runs: Sequence[Run], judges: Sequence[Judge], options: Options) -> list[Run]:
    """The runs, with what each list meets. Those that share their --docs are held against them in one pass."""
    listed = {run.name: judge.listings for run, judge in zip(runs, judges) if judge.listings}
    sharing: dict[int, dict[str, Listings]] = {}
    for run in runs:
        _refuse_unscorable(labels, run, listed[run.name])
        sharing.setdefault(id(for_run(options, run.name)), {})[run.name] = listed[run.name]
    testimony = dict.fromkeys(listed, Testimony())
    for group in sharing.values():
        given = for_run(options, next(iter(group)))
        if given is not None and (doubted := {passage for each in group.values() for passage in each.held_in_part()}):
            inquiry = Inquiry(sorted(doubted), group.values())
            Corpus(options, given, [labels.origin, *(run.origin for run in runs)]).each(inquiry.visit)
            testimony.update({name: inquiry.testimony(each) for name, each in group.items()})
    return [_Meeting(labels, options, listed[run.name]).run(run, testimony[run.name]) for run in runs]


def _refuse_unscorable(labels: Labels, run: Run, listings: Listings) -> None:
    """A run that could meet nothing is refused, since its 0 would pass for a score."""
    file = run.origin.path or run.name
    if labels.targets.must_have_texts and listings.empty and "texts" not in listings.has:
        raise InputError(f"{file}: no result has any text. Fix: give every result its text.")
    places = [place for each in labels.targets.places.values() for place in each if place.pages]
    needs_pages = any(not place.source and not (place.text and "texts" in listings.has) for place in places)
    if (
        places
        and "results" in listings.has
        and "numbered pages" not in listings.has
        and (needs_pages or "pages" in listings.has)
    ):
        fix = 'give each record "pages" as numbers, or name their key with --field pages=KEY'
        raise InputError(
            f"{file}: the labels name pages, and these results have no pages that can be read. Fix: {fix}."
        )


class _Meeting:
    """Holds the listings of one run against the targets."""

    def __init__(self, labels: Labels, options: Options, listings: Listings) -> None:
        self.labels = labels
        self.options = options
        self.listings = listings
        lacking = labels.targets.keys - listings.has if "results" in listings.has else frozenset()
        self.lacks = [key for key in ("pages", "lines") if key in lacking]

    def run(self, run: Run, testimony: Testimony) -> Run:
        """Each listing is dropped once it has given its answer, so that the two are never all in memory together."""
        listings, k = self.listings, self.options.k[0]
        claims = (each for listing in listings.by_query.values() for each in listing.survey.claims())
        in_docs = (each.chunks for each in testimony.witnesses.values())
        splitter = splitter_of(chain(claims, in_docs), [listings.openings, *testimony.openings])
        answers, if_checked = dict(run.answers), {}
        in_part: list[Verdict] = []
        in_top: list[_InTop] = []
        for query_id in list(listings.by_query):
            listing = listings.by_query.pop(query_id)
            query, answer = self.labels.queries[query_id], answers[query_id]
            targets = {name: self.places(name) for name in sorted(filter(query.grades.get, query.grades))}
            rulings = list(judged(listing.survey, splitter, list(map(testimony.witnesses.get, listing.passages))))
            in_part += [each.verdict for each in rulings if each.rank <= k and not each.claim.whole]
            believed = [each for each in rulings if each.verdict is not Verdict.REJECTED]
            checked = [each for each in believed if each.verdict is Verdict.CHECKED]
            answers[query_id] = self.answer(query, targets, answer, listing, believed)
            if len(checked) < len(believed):
                if_checked[query_id] = self.answer(query, targets, answer, listing, checked)
            if listing.near:
                in_top += _in_top(targets.values(), [result for rank, result in listing.near if rank <= k])
        places = chain.from_iterable(self.labels.targets.places.values())
        matching = Matching(
            sources=listings.sources - {""},
            lacks=self.lacks,
            by_files=bool(self.lacks) and any(self.usable(place).is_id and not place.is_id for place in places),
            shifts=[_shift(in_top, offset) for offset in (1, -1) if "pages" in listings.has & self.labels.targets.keys],
            unplaced=sum(each.is_unplaced() for each in in_top),
            empty=listings.empty,
            partial={verdict.name.lower(): in_part.count(verdict) for verdict in Verdict},
            if_checked=if_checked,
        )
        return run._replace(answers=answers, matching=matching)

    def usable(self, place: Place) -> Place:
        """What decides for this run: pages and lines if it has them, or else the text, or else the file."""
        if not (place.pages or place.lines):
            return place
        pages = () if "pages" in self.lacks else place.pages
        lines = None if "lines" in self.lacks else place.lines
        by_text = "texts" in self.listings.has and not (pages or lines)
        return Place(place.source, pages, lines, place.text if by_text else "")

    def places(self, name: str) -> Places:
        return tuple(dict.fromkeys(map(self.usable, places_of(self.labels, name))))

    def answer(
        self, query: Query, targets: Mapping[str, Places], answer: Answer, listing: Listing, believed: Sequence[Ruling]
    ) -> Answer:
        """The answer, with what its list meets if these rulings on its texts stand."""
        indices = dict(zip(listing.passages, count()))
        everything = cover(listing.survey, believed, range(len(indices)))
        marks: list[Mark] = []
        met: dict[str, int] = {}
        served: dict[str, int] = {}  # by target, the index of the passage that stands for it in the text metrics
        for name, places in targets.items():
            own, ranks = [], []
            for place in places:
                if not place.text:
                    found = list(_by_place(name, place, listing.near))
                    ranks += [mark.rank for mark in found if mark.state == "whole"]
                    marks += found
                elif (index := indices.get(Passage(place.text, place.source))) is not None:
                    own.append(index)
                    ranks.append(everything.found[index])
            met[name] = min(filter(None, ranks), default=0)
            if own:
                marks += _by_text(name, own, listing.survey, believed)
                served[name] = min(own, key=partial(_merit, everything))

        names = [name for name in targets if self.options.scale.relevant(query.grades[name])]
        chosen = [served[name] for name in names if name in served] if self.labels.targets.quoted else []
        match = Match(
            names=tuple(names),
            marks=tuple(sorted(marks, key=attrgetter("rank"))),
            cover=everything if chosen == list(indices.values()) else cover(listing.survey, believed, chosen),
            sizes=tuple(self.options.context_chars),
            merged=_merged(query, targets, met) if self.lacks else (),
        )
        found_at = [(rank, query.grades[name], name) for name, rank in met.items() if rank]
        return answer._replace(judged=sorted(found_at, key=lambda each: (each[0], -each[1])), cover=match)


class _InTop(NamedTuple):
    """A target's places that have pages or lines, and the results in the top k that are from their files."""

    places: Sequence[Place]
    results: Sequence[Result]

    def first(self, offset: int) -> int:
        """The index of the first result that would meet the target, with so much added to its pages."""
        places = [place.shifted(offset) for place in self.places]
        holding = (at for at, result in enumerate(self.results) for place in places if place.holds(result))
        return next(holding, len(self.results))

    def is_unplaced(self) -> bool:
        has_file = any(place.source for place in self.places)
        return has_file and not all(result.pages or result.lines for result in self.results)


def _in_top(targets: Iterable[Places], top: Sequence[Result]) -> Iterator[_InTop]:
    for places in targets:
        narrow = [place for place in places if place.pages or place.lines]
        if results := [result for result in top if any(place.shares_file(result) for place in narrow)]:
            yield _InTop(narrow, results)


def _shift(in_top: Iterable[_InTop], offset: int) -> Shift:
    changes = [each.first(offset) - each.first(0) for each in in_top if any(place.pages for place in each.places)]
    return Shift(offset, len(changes), sum(change < 0 for change in changes), sum(change > 0 for change in changes))


def _by_place(name: str, place: Place, near: Sequence[tuple[int, Result]]) -> Iterator[Mark]:
    for rank, result in near if any(place) else ():
        if place.holds(result):
            yield Mark(rank, name, "whole")
        elif place.source and place.shares_file(result):
            state = "other_lines" if place.lines and place._replace(lines=None).holds(result) else "other_page"
            yield Mark(rank, name, state, source=result.place.name)


def _by_text(name: str, indices: Sequence[int], found: Survey, believed: Sequence[Ruling]) -> Iterator[Mark]:
    for rank, index, claim, _ in believed:
        if index in indices:
            length, start, in_passage = claim.part
            piece = index, found.lengths[index], in_passage, in_passage + length
            yield Mark(rank, name, "whole" if claim.whole else "part", (start, start + length), piece=piece)
    for index in indices:
        if index in found.elsewhere:
            rank, source = found.elsewhere[index]
            yield Mark(rank, name, "other_source", source=source)


def _merit(found: Cover, index: int) -> tuple[float, float]:
    """Lowest for the passage that is found first or, if none is, best covered."""
    return found.found[index] or float("inf"), -found.counts[index] / found.lengths[index]


def _merged(query: Query, targets: Mapping[str, Places], met: Mapping[str, int]) -> tuple[tuple[int, float], ...]:
    """Two pages of one file are one target to a run without pages."""
    distinct: dict[frozenset[Place], tuple[int, float]] = {}
    for name in sorted(targets, key=query.grades.__getitem__):
        distinct[frozenset(targets[name])] = met[name], query.grades[name]
    return tuple(distinct.values()) if len(distinct) < len(targets) else ()
