"""One query's documents or passages, in whichever shape a team keeps them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..core import Json, show
from .cells import parsed, split_ids, split_keywords
from .grades import as_number, says_no
from .key_rule import grade_keys, id_keys, is_plural, kinds_of, text_key
from .keys import candidates, fold, offers
from .rows import from_mapping, read_grades
from .source import Input, given_fields, use_field
from .text import Passage, squeeze

_PARALLEL = ("texts", "sources", "pages", "lines", "scores")
_SCORES = ("score", "relevancescore", "similarity", "relevance", "searchscore", "rankingscore", "distance")
_FLAG = r"(?i)(is|has)[_ ]|是否|.*(ed|correct|match|hit|useful|helpful)$"  # a name whose 0 is a no, and not an offset


def _ids_in(source: Input, line: int, value: Any, key: str) -> Any:
    """A list for a value that stands for one. An object stays as it is."""
    value = parsed(value)
    if type(value) is not str:
        return [] if value is None else value if isinstance(value, (list, dict)) else [value]
    ids = split_ids(value, is_plural(key))
    if ids is None:
        source.problem(line, f"{show(value)} could be one id or several", 'write it as a list, ["a", "b"]')
    elif len(ids) > 1:
        source.tally("split {n} {n:value|values} into several ids, such as {example}", value)
    return list(dict.fromkeys(ids or []))  # a file may be named once for each of its pages


def _inner_key(source: Input, line: int, item: Json, native: str, by_rule: Sequence[str]) -> str | None:
    """The key of an object in a list that holds its id or its grade."""
    named = [key for key in item if fold(key) == fold(given_fields(source).get(native, "\0")) and fold(key)]
    keys = named or by_rule
    if len(keys) > 1 or (native == "doc_id" and not keys):
        choices = keys or [key for key, value in item.items() if type(value) in (str, int)]
        fix = f"pass {offers((native, key) for key in choices)}" if choices else "list the ids alone"
        source.refuse(line, f"the {native} in this list could be any of {', '.join(map(show, keys or item))}", fix)
    if keys and (named or keys[0] != native):
        use_field(source, native, keys[0])
    return keys[0] if keys else None


def _grade_of(source: Input, line: int, item: Json) -> Any:
    """An object's grade, on the scale; 1 if it has none, and None if it is left empty."""
    keys = grade_keys({key: [value] for key, value in item.items()})
    key = _inner_key(source, line, item, "grade", candidates(source, keys, "grade", True) or keys)
    for name, value in () if key else item.items():
        if says_no(value) or (value == 0 and re.match(_FLAG, name)):
            cause = f"an object of this list has {show(name)}: {show(value)}, so it may not be relevant"
            source.refuse(line, cause, f"pass {offers([('grade', name)])}, or remove that key if it is no grade")
    source.grade_key = key or source.grade_key
    return 1 if key is None else None if item[key] in (None, "") else read_grades(source, [""], [item[key]])[""]


def _flat(source: Input, line: int, items: list[Any]) -> list[Any]:
    if any(isinstance(item, list) and len(item) != 1 for item in items):
        cause = "the labels are groups, of which any one member would do; each label here counts by itself"
        source.problem(
            line, cause, "flatten them into one list and go by Hit and MRR, or keep one member of each group"
        )
        return []
    return [item[0] if isinstance(item, list) else item for item in items]


def expected(source: Input, line: int, row: Json, value: Any, key: str) -> Json:
    """Grades by document."""
    value = _ids_in(source, line, value, key)
    if isinstance(value, dict) and not (
        key
        and any(type(value[inner]) is str for inner in id_keys(value))
        and any(kinds_of(inner) <= {"document", "id"} for inner in value)
    ):
        return read_grades(source, list(value), list(value.values()))
    grades: Json = {}
    for item in [value] if isinstance(value, dict) else _flat(source, line, value):
        grade, is_object = 1, isinstance(item, dict)
        if is_object:
            grade, item = _grade_of(source, line, item), item[_inner_key(source, line, item, "doc_id", id_keys(item))]
        doc = source.identifier(line, "a document id", item)
        if doc in grades and not (is_object and grades[doc] == grade):  # objects may be two places in one document
            cause = f"document {show(doc)} is repeated for query {show(row.get('query_id'))}"
            source.problem(line, cause, "keep one grade for each query and document")
        if doc and grade is not None:
            grades[doc] = grade
    return grades


def _passage(source: Input, line: int, item: Any, origin: Any) -> tuple[Passage, Any]:
    """One passage and its grade."""
    grade = 1
    if isinstance(item, dict):
        key = given_fields(source).get("source", "source")
        grade, origin = _grade_of(source, line, item), item.get(key, item.get("source", origin))
        item = item.get(text_key(item) or "text")
    if type(item) not in (str, int) or not squeeze(str(item)):
        fix = 'quote some words of a document, as in "passages": ["reset it under Settings"]'
        source.problem(
            line,
            "a passage is empty" if item is None or type(item) is str else f"a passage is {show(item)}",
            fix,
        )
        return Passage(""), None
    if origin is not None and type(origin) not in (str, int):
        source.problem(line, f"a passage's source is {show(origin)}", "give it as text, or leave it out")
    return Passage(str(item), "" if origin is None else str(origin).strip()), grade


def passages(source: Input, line: int, row: Json, value: Any, key: str) -> Json:
    """Grades by passage. Each gets a name, under which the reader's state keeps it."""
    items = (
        value
        if type(value) is str and value.strip()[:1] not in ("[", "") and source.format not in ("CSV", "TSV")
        else parsed(value)
    )
    if type(items) is str:
        items = split_keywords(items) if "keyword" in kinds_of(key) else [items]
    elif isinstance(items, dict) and not text_key(items):
        items = [{"text": text, "grade": grade} for text, grade in items.items()]
    if field := given_fields(source).get("source"):
        use_field(source, "source", field)
    grades, names = dict[str, Any](), dict[Passage, str]()
    for item in _flat(source, line, items) if isinstance(items, list) else [] if items is None else [items]:
        passage, grade = _passage(source, line, item, row.get(field) if field else None)
        name = f"{passage.text} ({passage.source})" if passage.source else passage.text
        name = names.setdefault(passage._replace(text=squeeze(passage.text)), name)
        if grade is not None and grades.setdefault(name, grade) != grade:
            source.problem(line, f"the passage {show(name)} has two grades", "keep one of them")
        source.facts.passages.setdefault(name, passage)
    return grades


def _from_objects(source: Input, line: int, items: list[Json]) -> Json:
    """Results with fields. The list's order stands, unless they have ranks."""
    ranks = [as_number(item.get("rank")) for item in items]
    if source.options.order == "score" and all(type(rank) is int for rank in ranks):
        items = [items[place] for place in sorted(range(len(items)), key=ranks.__getitem__)]
    items = [{**item["metadata"], **item} if isinstance(item.get("metadata"), dict) else item for item in items]
    text, ids = text_key(items[0]), id_keys(items[0])
    keys = {"texts": text, "sources": "source" if "source" in items[0] else None}
    if source.options.wants_scores:
        keys["scores"] = next((key for name in _SCORES for key in items[0] if fold(key) == name), None)
    if not (text and source.labels.targets and len(ids) != 1):  # passages need no id
        keys["doc_ids"] = _inner_key(source, line, items[0], "doc_id", ids)
    return {native: [item.get(key) for item in items] for native, key in keys.items() if key}


def results(source: Input, line: int, row: Json) -> Json:
    """A run's record with its results as lists."""
    value, query = row.get("doc_ids"), str(row.get("query_id"))
    in_cell = source.format in ("CSV", "TSV")
    found: Json = {key: parsed(row[key]) or [] for key in _PARALLEL if key in row and in_cell}
    if (
        type(texts := found.get("texts", row.get("texts"))) is list
        and texts
        and all(type(item) is dict for item in texts)
    ):
        found.update(_from_objects(source, line, texts))
    if "doc_ids" in row and (in_cell or isinstance(parsed(value), list)) and not isinstance(value, list):
        value = _ids_in(source, line, value, "ids")
    if (
        type(value) is list
        and value
        and all(type(item) is list and [*map(type, item[1:])] == [float] for item in value)
    ):
        value, found["scores"] = map(list, zip(*value))
    if isinstance(value, dict):
        return {**found, **from_mapping(source, line, query, value)}
    if type(value) is list and value and all(type(item) is dict for item in value):
        return {"doc_ids": None, **_from_objects(source, line, value), **found}
    return {**found, "doc_ids": value} if "doc_ids" in row else found
