"""Which result meets which target, once a whole run is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..core import Answer, InputError, Labels, Options, Query, Run
from ..read.documents import for_run
from ..read.places import Place, Result
from ..read.target_names import Places, places_of
from ..read.text import Passage
from .claims import Verdict, Witnesses, splitter_of
from .corpus import Corpus
from .cover import Cover, Ruling, cover, judged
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
        listings = (listing for each in group.values() for listing in each.by_query.values())
        touches = ((each.passages, touch) for each in listings for touch in each.survey.touches)
        if given is not None and (
            doubted := {own[touch.passage] for own, touch in touches if not touch.claims[0].whole}
        ):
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
        self.quoted = labels.targets.quoted
        self.listings = listings
        self.options = options
        lacking = labels.targets.keys - listings.has if "results" in listings.has else frozenset()
        self.lacks = [key for key in ("pages", "lines") if key in lacking]

    def run(self, run: Run, testimony: Testimony) -> Run:
        listings = self.listings
        claims = (each for listing in listings.by_query.values() for each in listing.survey.claims())
        in_docs = (each.chunks for each in testimony.witnesses.values())
        splitter = splitter_of([*claims, *in_docs], [listings.openings, *testimony.openings])
        answers, if_checked = dict(run.answers), {}
        partial: Counter[Verdict] = Counter()
        for query_id, listing in listings.by_query.items():
            query, answer = self.labels.queries[query_id], answers[query_id]
            theirs = [testimony.witnesses.get(passage, Witnesses()) for passage in listing.passages]
            rulings = list(judged(listing.survey, splitter, theirs))
            partial.update(r.verdict for r in rulings if not r.claim.whole and r.rank <= self.options.k[0])
            believed = [ruling for ruling in rulings if ruling.verdict is not Verdict.REJECTED]
            checked = [ruling for ruling in rulings if ruling.verdict is Verdict.CHECKED]
            answers[query_id] = self.answer(query, answer, listing, believed)
            if len(checked) < len(believed):
                if_checked[query_id] = self.answer(query, answer, listing, checked)
        places = [place for each in self.labels.targets.places.values() for place in each]
        matching = Matching(
            sources=listings.sources - {""},
            lacks=self.lacks,
            by_files=bool(self.lacks) and any(self.usable(place).is_id and not place.is_id for place in places),
            shifts=[self.shift(offset) for offset in (1, -1) if "pages" in listings.has & self.labels.targets.keys],
            unplaced=self.unplaced(),
            empty=listings.empty,
            partial={verdict.name.lower(): partial[verdict] for verdict in Verdict},
            if_checked=if_checked,
        )
        return run._replace(answers=answers, matching=matching)

    def usable(self, place: Place) -> Place:
        """What decides for this run: pages and lines if it has them, or else the text, or else the file."""
        pages = () if "pages" in self.lacks else place.pages
        lines = None if "lines" in self.lacks else place.lines
        if pages or lines:
            return Place(place.source, pages, lines)
        by_text = "texts" in self.listings.has or not (place.pages or place.lines)
        return Place(place.source, text=place.text if by_text else "")

    def _targets(self, query: Query) -> dict[str, Places]:
        names = sorted(name for name, grade in query.grades.items() if grade)
        return {name: tuple(dict.fromkeys(map(self.usable, places_of(self.labels, name)))) for name in names}

    def answer(self, query: Query, answer: Answer, listing: Listing, believed: Sequence[Ruling]) -> Answer:
        """The answer, with what its list meets if these rulings on its texts stand."""
        targets = self._targets(query)
        indices = {passage: index for index, passage in enumerate(listing.passages)}
        everything = cover(listing.survey, believed, range(len(indices)))
        marks: list[Mark] = []
        met: dict[str, int] = {}
        served: dict[str, int] = {}  # by target, the index of the passage that stands for it in the text metrics
        for name, places in targets.items():
            own = [indices[key] for place in places if (key := Passage(place.text, place.source)) in indices]
            found = [mark for place in places if not place.text for mark in _by_place(name, place, listing.near)]
            ranks = [mark.rank for mark in found if mark.state == "whole"] + [everything.found[at] for at in own]
            met[name] = min(filter(None, ranks), default=0)
            marks += [*found, *_by_text(name, own, listing, believed)]
            if own:
                served[name] = min(own, key=lambda at: _merit(everything, at))

        names = tuple(name for name in targets if self.options.scale.relevant(query.grades[name]))
        chosen = [served[name] for name in names if name in served] if self.quoted else []
        match = Match(
            names=names,
            met=tuple(met[name] for name in names),
            marks=tuple(sorted(marks, key=lambda mark: mark.rank)),
            cover=everything if chosen == list(indices.values()) else cover(listing.survey, believed, chosen),
            sizes=tuple(self.options.context_chars),
            merged=_merged(query, targets, met) if self.lacks else (),
        )
        ranked = sorted(met, key=lambda name: (met[name], -query.grades[name]))
        found_at = [(met[name], query.grades[name], name) for name in ranked if met[name]]
        return answer._replace(judged=found_at, cover=match)

    def _in_top(self) -> Iterator[tuple[list[Place], list[Result]]]:
        """For each target with pages or lines, those places and the top results that are from their files."""
        if not self.listings.has & {"pages", "lines"}:
            return
        for query_id, listing in self.listings.by_query.items():
            top = [result for rank, result in listing.near if rank <= self.options.k[0]]
            for places in self._targets(self.labels.queries[query_id]).values():
                narrow = [place for place in places if place.pages or place.lines]
                if results := [result for result in top if any(place.shares_file(result) for place in narrow)]:
                    yield narrow, results

    def shift(self, offset: int) -> Shift:
        def first(places: Sequence[Place], results: Sequence[Result]) -> int:
            holding = (at for at, result in enumerate(results) if any(place.holds(result) for place in places))
            return next(holding, len(results))

        changes = [
            first([place.shifted(offset) for place in places], results) - first(places, results)
            for places, results in self._in_top()
            if any(place.pages for place in places)
        ]
        return Shift(offset, len(changes), sum(change < 0 for change in changes), sum(change > 0 for change in changes))

    def unplaced(self) -> int:
        return sum(
            any(place.source and not (result.pages or result.lines) for place in places for result in results)
            for places, results in self._in_top()
        )


def _by_place(name: str, place: Place, near: Sequence[tuple[int, Result]]) -> Iterator[Mark]:
    for rank, result in near if any(place) else ():
        if place.holds(result):
            yield Mark(rank, name, "whole")
        elif place.source and place.shares_file(result):
            state = "other_lines" if place._replace(lines=None).holds(result) else "other_page"
            yield Mark(rank, name, state, source=result.place.name)


def _by_text(name: str, indices: Sequence[int], listing: Listing, believed: Sequence[Ruling]) -> Iterator[Mark]:
    for rank, index, claim, _ in believed:
        if index in indices:
            span = claim.part.in_chunk, claim.part.in_chunk + claim.part.length
            piece = index, listing.survey.lengths[index], claim.part.in_passage, claim.part.end
            yield Mark(rank, name, "whole" if claim.whole else "part", span, piece=piece)
    for index in indices:
        if index in listing.survey.elsewhere:
            rank, source = listing.survey.elsewhere[index]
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
