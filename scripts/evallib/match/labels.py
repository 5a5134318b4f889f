"""The keys `targets` and `forbidden` of the labels, and the flags that change what labels point to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..core import Batch, Json, Labels, Options, Record, Scale, show
from ..read.rows import read_grades
from ..read.source import Input
from ..read.text import squeeze
from .places import Place, pages_of, place_in, span_of
from .targets import Places, name_of, places_of, with_targets

_SYNONYMS = {"id": "source", "doc_id": "source", "page": "pages", "line": "lines"}
_EXAMPLE = 'write an id, or an object such as {"source": "kettle.pdf", "pages": [4, 5]}'


class _Unreadable(Exception):
    """Its arguments are the cause and the fix."""


class Collected:
    """What the records of one labels file point to."""

    def __init__(self) -> None:
        self.places: dict[str, Places] = {}  # by name
        self.forbidden: dict[str, list[Place]] = {}  # by query
        self.plain = True  # whether all targets so far are bare ids


def graded(source: Input, batches: Iterable[Batch], collected: Collected) -> Iterator[Batch]:
    """The batches, with each record's targets as its grades by name."""

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            if type(record) is dict and ("targets" in record or "forbidden" in record):
                try:
                    record = _with_grades(source, record, collected)
                    _note_forbidden(source, record, collected)
                except _Unreadable as trouble:
                    source.problem(line, *trouble.args)
                    record = {**record, "relevance": {}}
            yield line, record, rows

    return (batch._replace(records=records(batch.records)) for batch in batches)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _unused(source: Input, key: str) -> None:
    source.tally("the key {example} of {n} {n:label|labels} is not used", key, "unused_keys")


def _with_grades(source: Input, record: Json, collected: Collected) -> Json:
    items = _listed(record.get("targets"))
    if record.get("relevance"):
        if items:
            _unused(source, "targets")
        return record
    grades: Json = {}
    names: dict[frozenset[Place], str] = {}
    for item in items:
        places = tuple(dict.fromkeys(_members(source, item)))
        collected.plain &= len(places) == 1 and places[0].is_id and not (isinstance(item, dict) and "source" in item)
        name = names.setdefault(_identity(places), _register(collected.places, places))
        written = item.get("grade") if isinstance(item, dict) else None
        grade = 1 if written is None else read_grades(source, [name], [written])[name]
        if grades.setdefault(name, grade) != grade:
            raise _Unreadable(f"the target {show(name)} has two grades", "keep one of them")
    return {**record, "relevance": grades}


def _identity(places: Places) -> frozenset[Place]:
    return frozenset(place._replace(text=squeeze(place.text)) for place in places)


def _register(known: dict[str, Places], places: Places) -> str:
    """A name for these places. The id "faq" and the quote "faq" must not share one."""
    name = name_of(places)
    while known.setdefault(name, places) != places:
        name += "'"
    return name


def _members(source: Input, item: Any, nested: bool = False) -> list[Place]:
    """The places of one target."""
    if nested and isinstance(item, dict) and item.get("grade") is not None:
        raise _Unreadable("a member of any_of has a grade", 'put it beside the list: {"any_of": [...], "grade": 2}')
    if isinstance(item, dict) and "any_of" in item:
        for key in [key for key in item if key not in ("any_of", "grade")]:
            if _SYNONYMS.get(key, key) in Place._fields and key != "id":
                raise _Unreadable(f"a target has both any_of and {key}", f"give each member its own {key}")
            _unused(source, key)
        item = _listed(item["any_of"])
    if not isinstance(item, list):
        place = _place(source, item)
        by_text = place.text and source.options.match == "passages"
        return [Place(place.source, text=place.text) if by_text else place]
    if not item:
        raise _Unreadable("a group of targets is empty", "list what would do, or remove the group")
    return [place for member in item for place in _members(source, member, nested=True)]


def _place(source: Input, item: Any) -> Place:
    if not isinstance(item, dict):
        if type(item) not in (str, int) or item == "":
            raise _Unreadable(f"a target is {show(item)}", _EXAMPLE)
        return Place(str(item))
    parts: Json = {}
    for key, value in item.items():
        native = key if _SYNONYMS.get(key, key) in item else _SYNONYMS.get(key, key)
        if value in (None, "", []) or key == "grade":
            continue
        if native in Place._fields:
            parts[native] = _part(native, value)
        else:
            _unused(source, key)
    place = Place(**parts)
    if not any(place):
        raise _Unreadable("a target has no source, pages or text", _EXAMPLE)
    if place.lines and not place.source:
        raise _Unreadable("a target has lines but no file", 'add it, as in {"source": "retry.py", "lines": [40, 55]}')
    return place.shifted(source.options.page_offset)


def _part(key: str, value: Any) -> object:
    """The checked value for a field of Place."""
    if key in ("source", "text"):
        if type(value) not in (str, int) or not squeeze(str(value)):
            raise _Unreadable(f"a target's {key} is {show(value)}", "give one text; for several, use any_of")
        return str(value).strip() if key == "source" else str(value)
    try:
        return pages_of(value) if key == "pages" else span_of(value)
    except ValueError:
        forms = '4, "4-5" or [4, 7]' if key == "pages" else '40, "40-55" or [40, 55]; for several ranges, use any_of'
        raise _Unreadable(f"a target's {key} cannot be read: {value!r:.60}", f"write them as {forms}") from None


def _note_forbidden(source: Input, record: Json, collected: Collected) -> None:
    if type(record.get("forbidden")) is bool:  # it says something of the question, and names no document
        _unused(source, "forbidden")
        return
    places = [place for item in _listed(record.get("forbidden")) for place in _members(source, item)]
    if any(place.text for place in places):
        raise _Unreadable("a forbidden result is given by its text", "name its id, its file or its folder")
    if places:
        collected.forbidden.setdefault(str(record.get("query_id")), []).extend(places)


# ---- Once all records are read ----


def settled(labels: Labels, collected: Collected, options: Options, problems: list[str]) -> Labels:
    """The labels with their targets and what they forbid, after --match ids and --any-of."""
    labels = labels._replace(forbidden=collected.forbidden)
    if not collected.plain:
        labels = with_targets(labels, collected.places)
    if labels.targets and options.match == "ids":
        for name, places in labels.targets.places.items():
            if not all(place.source for place in places):
                problems.append(f"--match ids: {show(name)} names no file. Fix: give it a source, or drop the flag.")
                return labels
        labels = _rewritten(labels, lambda place: Place(place.source))
        assert labels.targets
        if all(len(places) == 1 for places in labels.targets.places.values()):
            labels = labels._replace(targets=None)
    return _any_of(labels, options.scale) if options.any_of else labels


def with_places_of_ids(labels: Labels, options: Options) -> Labels:
    """The labels, with ids such as a.py:40-55 or a.pdf#page=4 read as a file and its lines or pages."""

    def split(place: Place) -> Place:
        place = place_in(place.source).shifted(options.page_offset) if place.is_id else place
        return Place(place.source) if options.match == "ids" else place

    return _rewritten(labels, split)


def _rewritten(labels: Labels, change: Callable[[Place], Place]) -> Labels:
    """Targets that become the same count once, with their best grade."""
    known: dict[str, Places] = {}
    queries = {}
    for query_id, query in labels.queries.items():
        grades: dict[str, float] = {}
        for name, grade in query.grades.items():
            name = _register(known, tuple(dict.fromkeys(map(change, places_of(labels, name)))))
            grades[name] = max(grade, grades.get(name, 0))
        queries[query_id] = query._replace(grades=grades, ideal=tuple(sorted(grades.values(), reverse=True)))
    return with_targets(labels._replace(queries=queries), known)


def _any_of(labels: Labels, scale: Scale) -> Labels:
    """Each query's relevant labels become one target, with their best grade. Groups that it has stay apart."""
    known = dict(labels.targets.places) if labels.targets else {}
    queries = dict(labels.queries)
    for query_id, query in labels.queries.items():
        single = [name for name in sorted(query.grades) if len(places_of(labels, name)) == 1]
        relevant = [name for name in single if scale.relevant(query.grades[name])]
        if relevant:
            grades = {name: grade for name, grade in query.grades.items() if len(places_of(labels, name)) > 1}
            group = _register(known, tuple(places_of(labels, name)[0] for name in relevant))
            grades[group] = max(query.grades[name] for name in relevant)
            queries[query_id] = query._replace(grades=grades, ideal=tuple(sorted(grades.values(), reverse=True)))
    return with_targets(labels._replace(queries=queries), known) if labels.labelled else labels
