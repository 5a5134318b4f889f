"""How Labels hold their targets. A target's name is a key of its query's grades, as a document's id is."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, starmap
from typing import Any, NamedTuple

from .. import core
from ..core import InputError, Labels, show
from .places import Place, Target
from .text import squeeze

Places = tuple[Place, ...]


class Targets(NamedTuple):
    """What the labels stand for, unless they are all plain ids."""

    places: Mapping[str, Places]  # by name
    keys: frozenset[str]  # those of a run that they use, among texts, sources, pages and lines
    must_have_texts: bool  # some target is known by its text alone
    quoted: bool  # all are, in all their places, so the text metrics apply


def places_of(labels: Labels, name: str) -> Places:
    """What a key of a query's grades points to."""
    places: Places = labels.targets.places.get(name, ()) if labels.targets else ()
    return places or (Place(name),)


def targets_of(labels: Labels, query_id: str) -> list[Target]:
    return [Target(places_of(labels, name), grade) for name, grade in labels.queries[query_id].grades.items()]


def keys_for(places: Iterable[Place]) -> frozenset[str]:
    keys = {"sources"}
    for place in places:
        keys.update(key for key, part in zip(("pages", "lines", "texts"), place[1:]) if part)
    return frozenset(keys)


def with_targets(
    labels: Labels,
    targets: Mapping[str, Iterable[Target]],
    are_targets: bool = False,
    line_of: Callable[[str], str] | None = None,
) -> Labels:
    """The labels with these targets for their queries. Unless `are_targets`, mere ids leave other results unjudged.

    Targets that are the same count once, with their best grade. With `line_of`, which finds a query in its
    file, two grades are refused.
    """
    known: dict[str, Places] = {}
    queries = dict(labels.queries)
    for query_id, own in targets.items():
        grades: dict[str, float] = {}
        names: dict[frozenset[Place], str] = {}
        for target in own:
            name = target.name
            while known.setdefault(name, target.places) != target.places:  # the id "faq" and the quote "faq" are two
                name += "'"
            identity = frozenset(
                place._replace(text=squeeze(place.text)) if place.text else place for place in target.places
            )
            name = names.setdefault(identity, name)
            if line_of and grades.get(name, target.grade) != target.grade:
                cause = f"{show(name)} has two grades for query {show(query_id)}"
                raise InputError(f"{line_of(query_id)}: {cause}. Fix: keep one of them.")
            grades[name] = max(target.grade, grades.get(name, 0))
        queries[query_id] = queries[query_id]._replace(grades=grades, ideal=core.ideal_of(*grades.values()))
    labels = with_places(labels._replace(queries=queries), known)
    are_ids = all(len(places) == 1 and places[0].is_id for places in labels.targets.places.values())
    return labels._replace(targets=None) if are_ids and not are_targets else labels


def with_places(labels: Labels, known: Mapping[str, Places]) -> Labels:
    """The labels, with their names standing for these places. Any other name is an id."""
    names = chain.from_iterable(query.grades for query in labels.queries.values())
    used = {name: known.get(name) or (Place(name),) for name in names}
    by_text = [all(place.is_quote for place in places) for places in used.values()]
    keys = keys_for(chain.from_iterable(used.values()))
    return labels._replace(targets=Targets(used, keys, any(by_text), bool(used) and all(by_text)))


def rewritten(labels: Labels, change: Callable[[Place], Place], are_targets: bool = False) -> Labels:
    """The labels with each of their places changed."""

    def changed(targets: Sequence[Target]) -> list[Target]:
        return [target._replace(places=tuple(dict.fromkeys(map(change, target.places)))) for target in targets]

    return with_targets(labels, {q: changed(targets_of(labels, q)) for q in labels.queries}, are_targets)


def names_in(labels: Labels) -> set[str]:
    """Every id and file that a label names."""
    if labels.targets:
        return {place.source for places in labels.targets.places.values() for place in places} - {""}
    return set().union(*(query.grades for query in labels.queries.values()))


def needs(labels: Labels) -> frozenset[str]:
    """The keys of a run that these labels use, among texts, sources, pages and lines. Plain ids use none."""
    keys: frozenset[str] = labels.targets.keys if labels.targets else frozenset()
    return keys | keys_for(chain.from_iterable(labels.forbidden.values())) if labels.forbidden else keys


def fingerprint(labels: Labels) -> str:
    """The labels' version, with their targets and what they forbid.

    Stored reports are compared by it, so its recipes must never change.
    """

    def spelled(places: Iterable[Place]) -> list[str]:
        return sorted({json.dumps(place._replace(text=squeeze(place.text))) for place in places})

    def entry(name: str, grade: float) -> list[object]:
        places = places_of(labels, name)
        return [squeeze(places[0].text), places[0].source, grade] if kind == "passages" else [spelled(places), grade]

    if targets := labels.targets:
        is_simple = targets.quoted and all(len(places) == 1 for places in targets.places.values())
        kind = "passages" if is_simple else "targets"
        version = _digest(kind, labels.queries, lambda query: sorted(starmap(entry, query.grades.items())))
    else:
        version = core.fingerprint(labels)
    if labels.forbidden:
        version = _digest(version, labels.forbidden, spelled)
    return version


def _digest(first: str, by_query: Mapping[str, Any], recipe: Callable[[Any], object]) -> str:
    return core.digest(f'["{first}", {{', by_query, recipe, "}]", " ")
