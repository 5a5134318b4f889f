"""The values under a labels file's keys become Targets: ids, objects, maps, groups, and what stands beside them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from ..core import Json, Options, Source, is_number, show
from . import names
from .grades import Grades
from .mapping import Doubt, Field
from .places import Place, Target, any_of, spans_of, written_span
from .text import squeeze
from .values import COMMAS, listed, parsed, pieces

_EXAMPLE = 'write an id, or an object such as {"source": "kettle.pdf", "pages": [4, 5]}'
_NESTING = {role: names.LABEL[role] for role in ("any_of", "alternates")}
_IDENTIFYING = {role: names.LABEL[role] for role in ("any_of", "doc_id", "source", "text")}


class Id(str):
    """A cell that is one id, however it looks."""


def could_be_id(value: Any) -> bool:
    """Whether a cell may be one id, as "[slug]" may, though it looks like a list."""
    return type(value) is str and not re.search("[,;'\"]", value)


def is_map(value: Any) -> bool:
    """Whether a value maps ids to grades, rather than describe one label."""
    if type(value) is not dict:
        return False
    return not any(not is_number(value[key]) and names.has_name(key, _IDENTIFYING) for key in value)


def items_in(value: Any) -> list[Any]:
    """The labels under one key. A map gives a tuple of an id and its grade for each."""
    if type(value) is Id:
        return [str(value)]
    value = parsed(value)
    if is_map(value):
        return [(doc, grade) for doc, grade in value.items()]
    return list(value) if type(value) is tuple else listed(value)


def objects_in(value: Any) -> Iterator[Json]:
    """Every object that describes a label, even within a group."""
    if type(value) is list:
        for item in value:
            yield from objects_in(item)
    elif type(value) is dict:
        yield value
        yield from objects_in([inner for key, inner in value.items() if names.has_name(key, _NESTING)])


def beside(value: Any, items: Sequence[Any]) -> list[Any]:
    """A key's value for each of a record's labels, if it has one: in their row, a parallel list, or a map by id."""
    value = parsed(value)
    if type(value) is dict:
        docs = [item[0] if type(item) is tuple else item for item in items]
        found = [value.get(str(doc)) for doc in docs]
        return found if any(each is not None for each in found) else []
    values = pieces(value, COMMAS) if type(value) is str and len(items) > 1 else listed(value)
    return values if len(values) == len(items) else []


class TargetReader:
    """Reads the labels of each record of one file. `objects` gives the values of each object by role."""

    def __init__(self, source: Source, options: Options, grades: Grades, objects: dict[int, Json], keys: Json) -> None:
        self.source = source
        self.options = options
        self.grades = grades
        self.objects = objects  # by the identity of the object
        self.keys = keys  # by role
        self.line = 0

    def _refuse(self, cause: str, fix: str) -> NoReturn:
        self.source.refuse(self.line, cause, fix)

    def _doubt(self, role: str, cause: str, fix: str) -> Doubt:
        """A key with a listed name may hold something else."""
        key = self.keys.get(role, role)
        return Doubt(f"{self.source.place(self.line)}: {show(key)} {cause}", [Field("ignore", key).offer], fix)

    def of_record(self, line: int, role: str, items: list[Any], record: Json) -> list[Target]:
        """`items` stand under a key of that role. `record` has the other values by role."""
        self.line = line
        inherited: list[Json] = [{} for _ in items]
        for other in (*names.BESIDE, "source") if items else ():
            if other in record:
                for each, value in zip(inherited, self._spread(other, record[other], items)):
                    each[other] = value
        return [target for item, each in zip(items, inherited) for target in self.read(role, item, each)]

    def _spread(self, role: str, value: Any, items: Sequence[Any]) -> list[Any]:
        """The pages of a single file may be a list of their own. A single value holds for every label."""
        value = parsed(value)
        values = beside(value, items) if len(items) > 1 or role == "grade" or type(value) is dict else []
        if not values and len(items) > 1 and type(value) in (list, dict) and value:
            raise self._doubt(role, f"has {len(value)} values for {len(items)} labels", "give one for each label")
        return values or [value] * len(items)

    def read(self, role: str, item: Any, inherited: Json) -> list[Target]:
        """One item as a target, or as none if it has no grade yet. A group that is not relevant stays apart."""
        own = self.objects.get(id(item), {})
        values = {**own, **{role: value for role, value in inherited.items() if own.get(role) is None}}
        if type(item) is tuple:
            item, values["grade"] = item
        if type(item) is list or "any_of" in values:
            if own.keys() - {"any_of", "grade", "doc_id"}:
                self._refuse("a target has both any_of and a place of its own", "give each member its own")
            members = listed(values.pop("any_of", item))
            if len({is_number(member) for member in members}) > 1:
                self._refuse(f"in the label {members!r:.60} a number could be a grade or a page", _EXAMPLE)
            if not members:
                self._refuse("a group of targets is empty", "list what would do, or remove the group")
            shared = {key: value for key, value in values.items() if key in names.BESIDE}
            group = [each for member in members for each in self.read(role, member, shared)]
            if len({each.grade for each in group}) > 1:
                self._refuse("labels that stand in for each other have different grades", "give them one grade")
            return any_of(group, self.options)
        if type(values.get("doc_id")) is list and role != "passages":
            cause = f"{self.source.place(self.line)}: one label has several ids under {show(self.keys['doc_id'])}"
            raise Doubt(cause, [Field("any_of", self.keys["doc_id"], "labels").offer], "give each id its own label")
        if type(item) is not dict:
            values["text" if role == "passages" else "doc_id"] = item
        if "grade" in values and parsed(values["grade"]) is None and role != "targets":
            self.source.tally("{n} {n:label has|labels have} no grade and {n:stays|stay} unjudged")
            return []
        grade = 1 if values.get("grade") is None else self.grades.read(self.line, values["grade"])
        others = [each for other in listed(values.get("alternates")) for each in self.read(role, other, {})]
        return [with_alternates(Target(self._places(role, values), grade), others)]

    def _places(self, role: str, values: Json) -> tuple[Place, ...]:
        """An id comes before its file, and pages or lines decide before a text."""
        doc, file, text = (values.get(key) for key in ("doc_id", "source", "text"))
        name = file if role == "passages" or doc is None or (role == "targets" and file) else doc
        name = self.source.identifier(self.line, "a label", name).strip() if name is not None else ""
        pages = self._spans("pages", written_span(values, "page"), pair_is_range=False)
        lines = self._spans("lines", written_span(values, "line"), pair_is_range=True)
        by_text = self.options.match == "passages" or role != "relevance" or not name or pages or lines
        if text is not None and by_text and not (type(text) in (str, int) and squeeze(str(text))):
            self._refuse(f"a passage is {show(text)}", "give one text; for several, use any_of")
        text = re.sub(names.RAGAS_MARK, "", str(text)) if text is not None and by_text else ""
        if text and self.options.match == "passages":
            pages = lines = ()
        if not (text or (role != "passages" and (name or pages))):
            self._refuse(
                f"a {'passage has no text' if role == 'passages' else 'target has no source, pages or text'}", _EXAMPLE
            )
        if lines and not name:
            self._refuse("a target has lines but no file", 'add it, as in {"source": "retry.py", "lines": [40, 55]}')
        return tuple(Place(name, pages, span, text).shifted(self.options.page_offset) for span in lines or [None])

    def _spans(self, role: str, value: Any, pair_is_range: bool) -> Any:
        try:
            return spans_of(value, pair_is_range)
        except ValueError:
            cause = f"holds {role} that cannot be read: {value!r:.60}"
            raise self._doubt(role, cause, 'write them as 4, "4-5" or "4, 7"') from None


def with_alternates(target: Target, others: Sequence[Target]) -> Target:
    """The target, which any of the others meets too, unless they are judged not relevant."""
    places = [place for other in others if other.grade and target.grade for place in other.places]
    return Target(tuple(dict.fromkeys([*target.places, *places])), target.grade) if places else target
