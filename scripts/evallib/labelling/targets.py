"""Grades for labels that are targets. A sheet names a result as the reports do: "c17", "faq.md" or "kettle.pdf p.4"."""

from __future__ import annotations

from collections.abc import Mapping

from ..core import NO_LABELS, Answer, Json, Labels, Options
from ..match.patterns import forbids
from ..match.targets import MEETING
from ..read.labels import read_labels
from ..read.places import Place, Result, place_in
from ..read.target_names import places_of
from ..read.values import listed

Items = dict[str, object]  # a query's targets as the user wrote them, by name


def place_named(labels: Labels, name: str) -> Place:
    """What a sheet's doc_id points to. It is a plain id unless the labels go by pages or lines."""
    if not (labels.targets and labels.targets.keys & {"pages", "lines"}):
        return Place(name)
    place = place_in(name)
    is_meant = place.pages or "lines" in labels.targets.keys
    return place if is_meant and place.name == name else Place(name)


def _overlaps(label: Place, graded: Place) -> bool:
    """A whole file overlaps each of its pages, lines and quotes."""
    if label.source != graded.source and (label.source or not (label.pages and graded.pages)):
        return False
    within = Place("", label.pages if graded.pages else (), label.lines if graded.lines else None)
    return within.holds(Result("", graded.source, pages=graded.pages, lines=graded.lines))


def label_for(labels: Labels, query_id: str, doc: str) -> str | None:
    """The name of the label that already speaks of this result; of several, the best graded."""
    grades = labels.queries[query_id].grades
    if doc in grades:
        return doc
    if not labels.targets:
        return None
    graded = place_named(labels, doc)
    names = [name for name in grades if any(_overlaps(place, graded) for place in places_of(labels, name))]
    return max(names, key=grades.__getitem__, default=None)


def unjudged(labels: Labels, query_id: str, answer: Answer) -> list[tuple[int, str]]:
    """The rank and name of each top result that no label speaks of."""
    meeting = {mark.rank for mark in answer.cover.marks if mark.state in MEETING} if answer.cover else set()
    ranked = list(enumerate(answer.top, 1))
    judged = {doc for rank, doc in ranked if rank in meeting or label_for(labels, query_id, doc)}
    return [(rank, doc) for rank, doc in ranked if doc not in judged]


def is_forbidden(labels: Labels, query_id: str, doc: str, source: str = "") -> bool:
    """`source` is the file of a chunk, if --docs gives it."""
    place = place_named(labels, doc)
    result = Result(doc, source or place.source, pages=place.pages, lines=place.lines)
    return any(forbids(each, result) for each in labels.forbidden.get(query_id, ()))


# ---- Writing them ----


def _ungraded(item: object) -> object:
    return {key: value for key, value in item.items() if key != "grade"} if isinstance(item, dict) else item


def items_of(records: Mapping[str, Json], labels: Labels, page_offset: int) -> dict[str, Items]:
    """The items under `targets`, for the queries whose labels they are. Reading each item alone tells its name."""
    written = [(query_id, item) for query_id, record in records.items() for item in listed(record.get("targets"))]
    alone = [{"query_id": str(at), "targets": [_ungraded(item)]} for at, (_, item) in enumerate(written)]
    named = read_labels(alone, Options(page_offset=page_offset), {}).labels.queries if alone else {}
    found: dict[str, Items] = {}
    for at, (query_id, item) in enumerate(written):
        for name in named.get(str(at), NO_LABELS).grades:
            found.setdefault(query_id, {}).setdefault(name, item)
    return {
        query_id: items for query_id, items in found.items() if items.keys() == labels.queries[query_id].grades.keys()
    }


def _member(place: Place) -> Json:
    pages = [first if first == last else f"{first}-{last}" for first, last in place.pages]
    parts = {"source": place.source, "pages": pages, "lines": list(place.lines or ()), "text": place.text}
    return {key: value for key, value in parts.items() if value}


def item_for(labels: Labels, name: str, page_offset: int) -> object:
    """A target as a labels file spells it, with its pages counted as that file counts them."""
    places = [place.shifted(-page_offset) for place in places_of(labels, name)]
    if len(places) > 1:
        return {"any_of": list(map(_member, places))}
    return name if places[0].is_id else _member(places[0])


def with_grade(item: object, grade: float) -> object:
    if grade == 1 and not (isinstance(item, dict) and "grade" in item):
        return item
    if not isinstance(item, dict):
        item = {"any_of" if isinstance(item, list) else "id": item}
    return {**item, "grade": grade}
