"""One query's results, in whichever shape a team keeps them, as the parallel lists of a native run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core import Json, is_number
from .cells import parsed
from .grades import as_number
from .keys import fold, names_of
from .leftovers import account_for_order, check_home, file_key, unused
from .lists import id_key, ids_in, opened
from .paths import unwrapped
from .rows import from_mapping
from .samples import id_keys, text_key
from .source import Input, given_fields, use_field
from .spans import SPANS, is_span, span_in, span_keys

_PARALLEL = ("texts", "sources", "pages", "lines", "scores")
_SCORES = ("score", "relevancescore", "similarity", "relevance", "searchscore", "rankingscore", "distance")


def _named(source: Input, keys: Json, native: str) -> str | None:
    key = given_fields(source).get(native)
    if key not in keys:
        return None
    use_field(source, native, key)
    return key


def _score_key(source: Input, keys: Json) -> str | None:
    named = _named(source, keys, "scores") or _named(source, keys, "score")
    return named or next((key for name in _SCORES for key in keys if fold(key) == name), None)


def _rank_key(source: Input, keys: Json) -> str | None:
    listed = names_of("rank", True)[0]
    return _named(source, keys, "rank") or next((key for key in keys if fold(key) in listed), None)


def _in_order(source: Input, items: list[Json]) -> list[Json]:
    """The list's order stands, unless its results have ranks."""
    named = _named(source, items[0], "rank")
    key = _rank_key(source, items[0])
    if key is None or source.options.order != "score" or source.ignores(key):
        return items
    ranks = [as_number(item.get(key)) for item in items]
    known = [rank for rank in ranks if type(rank) is int]
    if known == sorted(known):
        return items
    if len(known) < len(ranks):
        unused(source, key, [ranks])
        return items
    if not named and fold(key) == "position":  # it may be the chunk's place in its document
        scores = [item.get(_score_key(source, items[0]) or "") for item in items]
        if sorted(ranks) not in ([*range(len(ranks))], [*range(1, len(ranks) + 1)]):
            return items
        if all(map(is_number, scores)) and scores == sorted(scores, reverse=True):  # type: ignore[type-var]
            unused(source, key, ranks, f"--field rank={key}")
            return items
        use_field(source, "rank", key)
    return [items[place] for place in sorted(range(len(items)), key=ranks.__getitem__)]


def _spans(source: Input, items: Sequence[Json], keys: Json) -> Json:
    """The results' pages and lines. What is neither, such as the page "iv", counts as not given."""
    found = {}
    for native in SPANS:
        if names := span_keys(source, keys, native):
            spans = [span_in(item, names) for item in items]
            spans = [[span[0], span[-1]] if isinstance(span, list) else span for span in spans]
            found[native] = [span if is_span(span) else None for span in spans]
    return {native: spans for native, spans in found.items() if any(span is not None for span in spans)}


def lists_of(source: Input, line: int, items: list[Json], needs_id: bool = True) -> Json:
    """Results with fields, in the order given."""
    targets = source.labels.targets
    by_place = bool(targets and not targets.quoted or source.labels.forbidden or source.options.match == "ids")
    wide = [unwrapped(item) for item in items] if by_place else items
    every = {key: value for item in reversed(wide) for key, value in item.items() if value is not None}
    first = items[0]
    text = _named(source, first, "text") or text_key(first)
    found = _spans(source, wide, every)
    keys = {"texts": text, "scores": _score_key(source, first) if source.options.wants_scores else None}

    is_placed = targets and (text or found or (by_place and file_key(every, "")))
    if len(id_keys(first)) == 1 or given_fields(source).get("doc_id") in first or (needs_id and not is_placed):
        keys["doc_ids"] = name = id_key(source, line, first)
        for item in items if source.facts.homes else ():
            check_home(source, line, item, name)
    file = _named(source, every, "source") or ("source" if "source" in first else "")
    if by_place and not _named(source, every, "source"):
        file = file_key(every, "") or file
    if file:
        found["sources"] = [item.get(file) for item in wide]
    return {**found, **{native: [item.get(key) for item in items] for native, key in keys.items() if key}}


def _from_objects(source: Input, line: int, items: list[Json]) -> Json:
    items = _in_order(source, [opened(source, item) for item in items])
    account_for_order(source, items, _rank_key(source, items[0]) or "")
    return lists_of(source, line, items)


def _are_objects(value: Any) -> bool:
    return type(value) is list and bool(value) and all(type(item) is dict for item in value)


def _are_scored(value: Any) -> bool:
    """Whether a value is like [["a", 0.9], ["b", 0.4]]. Two whole numbers could be either way round."""
    if type(value) is not list or not all(type(pair) is list and len(pair) == 2 for pair in value):
        return False
    is_plain = any(type(doc) is str or type(score) is float for doc, score in value)
    return is_plain and all(is_number(score) for _, score in value)


def results(source: Input, line: int, row: Json) -> Json:
    """A run's record with its results as lists."""
    value: Any = row.get("doc_ids")
    in_cell = source.format in ("CSV", "TSV")
    found: Json = {key: parsed(row[key]) or [] for key in _PARALLEL if key in row and in_cell}
    if source.options.wants_scores and "scores" not in row:
        found.update(("scores", parsed(row[key])) for key in row if fold(key) in ("distances", "similarities"))
    texts: Any = found.get("texts", row.get("texts"))
    if _are_objects(texts):
        found.update(_from_objects(source, line, texts))
    if "doc_ids" in row and (in_cell or isinstance(parsed(value), list)) and not isinstance(value, list):
        value = ids_in(source, line, value, "ids")
        is_split = type(parsed(row["doc_ids"])) is str and not found
        value = list(dict.fromkeys(value)) if is_split else value  # a file may be named once for each of its pages
    if _are_scored(value):
        value, found["scores"] = map(list, zip(*value))
    if isinstance(value, dict):
        return {**found, **from_mapping(source, line, str(row.get("query_id")), value)}
    if _are_objects(value):
        return {"doc_ids": None, **_from_objects(source, line, value), **found}
    return {**found, "doc_ids": value} if "doc_ids" in row else found
