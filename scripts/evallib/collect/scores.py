"""Where a reply has its scores. Which way they run is for the analyses to tell, from the lists."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Optional

from ..core import Json, Message, Query
from .parts import Path, has_fields, is_fraction, is_id, is_number, is_record, is_row, names, part, words

Score = Optional[float]

# The likeliest first: a list is in the order of its last stage, and an engine marks its own keys with _ or @.
_TIERS = [
    re.compile(r".*rerank.*_score|relevance_score"),
    re.compile(r"(search_|ranking_)?score|distance|similarity|relevance"),
]
_LOOSE = re.compile(r".*_(score|distance|similarity)|dist|text_match")
_LIST = re.compile(r"(.*_)?(scores|distances|similarities)")
_NESTS = ("metadata", "meta", "_additional", "node", "document", "segment")  # not those that hold only stored fields
_ATTRIBUTES = ("score", "distance")  # as properties, they are in no list of names


def number(value: Any) -> Score:
    """As JSON can hold it. An integer stays exact."""
    if type(value) is str and re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", value):
        value = float(value)
    if not is_number(value):
        return None
    if is_id(value):
        return operator.index(value) if abs(value) < 2**1000 else None
    return float(value) if math.isfinite(value) else None


def lists_among(keys: Sequence[str], fields: Sequence[str]) -> list[str]:
    """The keys that may hold a list of scores."""
    usual = [key for key in keys if _LIST.fullmatch(words(key))]
    return [key for key in usual if key in fields] or sorted(usual, key=len)


def _usual(record: Any) -> list[str]:
    keys = [name for name in names(record) if isinstance(name, str)]
    keys += [name for name in _ATTRIBUTES if name not in keys and is_number(part(record, name))]
    keys.sort(key=lambda name: name[:1].isalpha())
    return [name for tier in _TIERS for name in keys if tier.fullmatch(words(name))]


def _holders(result: Any) -> Iterator[tuple[Path, Any]]:
    if is_record(result):
        yield (), result
        yield from (((name,), nest) for name in _NESTS if is_record(nest := part(result, name)))
    elif is_row(result) and is_record(result[0]):
        yield from ((("0", *path), holder) for path, holder in _holders(result[0]))


def _paths(result: Any) -> list[Path]:
    """Where this result may have its score, the likeliest first."""
    if is_row(result) and not has_fields(result):
        if len(result) == 2 and (result[1] is None or is_number(result[1])):
            return [("1",)]
        if len(columns := [at for at, cell in enumerate(result) if is_fraction(cell)]) == 1:
            return [(str(columns[0]),)]
    holders = list(_holders(result))
    for path, holder in holders:
        if usual := _usual(holder):
            return [(*path, name) for name in usual]
    loose = [(*path, name) for path, holder in holders for name in names(holder) if _LOOSE.fullmatch(words(str(name)))]
    if not loose and is_row(result) and len(result) == 2 and is_fraction(result[1]):  # a named pair
        return [("1",)]
    return loose if len(loose) == 1 else []


def _at(result: Any, path: Path) -> Score:
    for name in path:
        result = part(result, name)
    return number(result)


def are_in(result: Any) -> bool:
    return any(_at(result, path) is not None for path in _paths(result))


def guessed(results: Sequence[Any]) -> list[Score]:
    """The scores under one key, or none. Some engines fill a key that does not apply with zeros."""
    columns = [[_at(result, path) for result in results] for path in _paths(results[0])] if results else []
    given = [column for column in columns if any(score is not None for score in column)]
    return max(given, key=any, default=[])


def padding(name: str, records: Iterable[Json], queries: Mapping[str, Query], k: int) -> Iterator[Message]:
    """Some engines fill the list with documents that match nothing, and give those the score 0."""
    padded = []
    for record in records:
        scores = [score for score in record.get("scores", ()) if score is not None]
        if any(score < 0 for score in scores) or any(map(operator.lt, scores, scores[1:])):
            return  # 0 is not the least that these scores can be
        zeros = [at for at, score in enumerate(record.get("scores", ())[:k]) if score == 0]
        docs, query = record.get("doc_ids"), queries.get(record["query_id"])
        counts = bool(docs and query and any(query.grades.get(docs[at]) for at in zeros))
        if counts or len(zeros) > 1 or zeros == [0]:  # scaling a list to 0..1 gives its last result a 0 too
            padded.append(record["query_id"])
    if padded:
        template = (
            "{name}: {n} {n:query has|queries have} results of score 0 in the top {k}: {ids}. If the engine only "
            "fills its list with these, any hit among them is luck; have the retriever drop them"
        )
        yield Message("zero_scores", template, {"name": name, "n": len(padded), "k": k, "ids": padded})
