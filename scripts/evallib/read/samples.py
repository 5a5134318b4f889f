"""What a key could hold, judged by its name and a sample of its values together."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..core import Json
from .cells import is_coded, is_file, is_name, split_ids
from .grades import as_number, is_verdict
from .names import kinds_of, says_output, words_of

# How strongly a key says that it holds the labels.
KEYWORDS, SOME_DOCUMENT, QUOTES, WANTED_PART, WANTED_DOCUMENT = range(1, 6)

Columns = Mapping[str, Sequence[Any]]  # each key's values in a sample of the records, without the empty ones

_NEVER_LABELS = {"other", "against", "query"}
_QUALIFIERS = {"part", "unknown", "also", "more", "less"}


def items_of(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from items_of(value[:20]) if isinstance(value, list) else [value]


def names_in(values: Sequence[Any]) -> list[str]:
    """What would be the ids, if the values were documents. "" stands for a value that could be none."""
    return [name for item in items_of(values) for name in _names_of(item)]


def _names_of(item: Any) -> list[str]:
    if type(item) is str:
        return split_ids(item, False) or [item]
    if not isinstance(item, dict):
        return [str(item) if type(item) is int else ""]
    if inner := id_keys(item):
        return [str(item[inner[0]])]
    if group := group_key(item):
        return names_in([item[group]])
    if item and all(type(each) is list and each and {*map(type, each)} == {int} for each in item.values()):
        return list(item)  # each file with its pages
    graded = all(type(grade) in (int, float, str, bool) and len(str(grade)) < 20 for grade in item.values())
    return list(item) if graded and not text_key(item) else [""]


def mostly(test: Callable[[str], object], names: Sequence[str]) -> bool:
    return bool(names) and sum(bool(name and test(name)) for name in names) >= 0.9 * len(names)


def is_text(values: Sequence[Any]) -> bool:
    items = list(items_of(values))
    return any(type(item) is not int for item in items) and all(
        type(item) in (str, int) or (type(item) is dict and text_key(item)) for item in items
    )


def are_lists(values: Sequence[Any]) -> bool:
    return any(isinstance(value, (list, dict)) for value in values)


def are_numbers(values: Iterable[Any]) -> bool:
    return all(type(as_number(value)) in (int, float, bool) for value in values)


def are_grades(values: Iterable[Any]) -> bool:
    """Whether the values are numbers, or words that say how relevant something is."""
    return all(are_numbers([value]) or (type(value) is str and is_verdict(value)) for value in values)


def is_numbered(item: Any) -> bool:
    """Whether an item is a name and a number, as in ["Lyon", 2]."""
    return isinstance(item, list) and len(item) == 2 and type(item[0]) is str and type(item[1]) in (int, float)


def resemble(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two keys could name documents of one collection: they share ids, or their ids are built alike."""

    def build(name: str) -> str:
        return "file" if is_file(name) else re.sub(r"[\da-f-]*\d[\da-f-]*", "0", name)

    builds = set(map(build, others)) - {"0", ""}  # bare numbers could be anything
    return bool(names) and 2 * sum(build(name) in builds for name in names) >= len(names)


def best_of(scores: Mapping[str, int]) -> list[str]:
    top = max(scores.values(), default=0)
    return [key for key, score in scores.items() if score == top > 0]


def id_keys(item: Json) -> list[str]:
    """The keys that could hold the id of an object in a list. One that says "id" beats one that says "file"."""
    scores = {}
    for key, value in item.items():
        kinds = kinds_of(key) - {"quote"}
        if type(value) in (str, int) and kinds and kinds <= {"document", "id"}:
            scores[key] = 4 if "id" in words_of(key) else 3 if "document" in kinds else 2
        elif type(value) is str and kinds - {"id"} == {"wanted", "document"} and not are_grades([value]):
            scores[key] = 1
    return best_of(scores)


def text_key(item: Json) -> str | None:
    """The key that holds the text of an object in a list."""
    for key, value in item.items():
        kinds = kinds_of(key) - {"part", "document"}
        if type(value) is str and kinds and kinds <= {"text", "quote"}:
            return key
    return None


def group_key(item: Json) -> str | None:
    """The key of an object such as {"any_of": [...]}."""
    return next((key for key in item if "any" in kinds_of(key) and isinstance(item[key], list)), None)


def as_ids(key: str, values: Sequence[Any]) -> int:
    """How strongly a key says that it holds the ids of the expected documents; 0 if it does not."""
    kinds, lists = kinds_of(key), are_lists(values)
    if kinds & _NEVER_LABELS or "keyword" in kinds or says_output(key):
        return 0
    if "wanted" in kinds and lists and all(type(v) is list and all(map(is_numbered, v)) for v in values):
        return WANTED_PART
    names = names_in(values)
    quoted = kinds & {"quote", "text", "answer"} and not ("id" in kinds or kinds >= {"answer", "document"})
    if quoted or not mostly(is_name, names) or (not lists and all(map(is_verdict, names))):
        return 0
    if "wanted" not in kinds:
        known = kinds <= {"document", "id", "quote", "text", "answer", "any", "also"} and kinds - {"id"}
        varied = len(set(names)) > 1 or len(names) < 3 or is_file(names[0])  # "source" may say who wrote the questions
        coded = mostly(is_coded, names) or (kinds - {"any", "also"} and (lists or "id" in kinds))
        return (KEYWORDS if "also" in kinds else SOME_DOCUMENT) if known and varied and coded else 0
    if not kinds & {"document", "id", "part"}:
        # With no word for a document, a lone value may be an answer or a grade, and so may a "ground truth".
        coded = mostly(lambda name: is_coded(name) and (lists or type(as_number(name)) is str), names)
        if not (coded or (lists and {"truth", "reference", "label"}.isdisjoint(words_of(key)))):
            return 0
    if words_of(key)[0] in ("retrieved", "returned", "actual", "实际"):  # as in retrieved_relevant_docs
        return SOME_DOCUMENT
    return WANTED_PART if kinds & _QUALIFIERS else WANTED_DOCUMENT


def as_passages(key: str, values: Sequence[Any]) -> int:
    """The same for quoted text."""
    kinds = kinds_of(key)
    if kinds & _NEVER_LABELS or kinds & {"answer", "returned", "id"} or not is_text(values):
        return 0
    objects = all(type(item) is dict for item in items_of(values))
    if "quote" in kinds or ("wanted" in kinds and (objects or kinds & {"text", "document"})):
        return QUOTES if objects or "document" not in kinds or not mostly(is_name, names_in(values)) else 0
    return KEYWORDS if "keyword" in kinds else 0


def as_results(key: str, values: Sequence[Any], as_texts: bool) -> int:
    """The same for a run's ids, or its texts."""
    kinds = kinds_of(key)
    if kinds & _NEVER_LABELS or kinds & {"answer", "keyword"}:
        return 0
    if not values or not kinds & {"returned", "document", "id", "quote", "text"}:
        return 0
    objects = any(type(item) is dict for item in items_of(values))
    prose = not objects and "id" not in kinds and (kinds & {"quote", "text"} or not mostly(is_name, names_in(values)))
    fits = is_text(values) if objects and as_texts else bool(prose) == as_texts
    return 1 + ("returned" in kinds) if fits else 0
