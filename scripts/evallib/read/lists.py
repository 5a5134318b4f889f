"""One record's documents or passages, in whichever shape a team keeps them, as native grades or targets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..core import Json, show
from .cells import is_coded, is_file, is_gap, listed, parsed, split_ids, split_keywords
from .grades import as_number, by_word, is_verdict, word_of
from .keys import fold, offer, offers
from .leftovers import account_for_file, check_home, could_change_labels, demotes, file_key, holds_grades, unused
from .names import (
    describes,
    is_plural,
    kinds_of,
    names_chunk,
    names_part,
    says_alternates,
    says_grade,
    span_end,
    words_of,
)
from .paths import keys_in, unwrapped, with_paths
from .rows import read_grades
from .samples import are_grades, group_key, id_keys, is_numbered, text_key
from .source import Input, given_fields, use_field
from .spans import SPANS, is_span, pieces_of, span_in, span_keys
from .text import squeeze

_UNGRADED = object()  # a label without a grade has grade 1, whatever --grades lists
_PLACEHOLDER = re.compile(r"(?i)tb[acd]|to.?do|unknown|unanswerable|no[t ].*|\?+|[无没未待暂].{1,4}|不.{1,3}")


class Label(NamedTuple):
    places: list[Json]  # any one of them will do; each has some of source, text, pages and lines
    grade: Any = _UNGRADED  # as it is written; None if it is left empty


def ids_in(source: Input, line: int, value: Any, key: str) -> Any:
    """A list for a value that stands for one. An object stays as it is."""
    value = parsed(value)
    if type(value) is not str:
        return value if isinstance(value, dict) else listed(value)
    ids = split_ids(value, is_plural(key))
    if ids is None:
        source.problem(line, f"{show(value)} could be one id or several", 'write it as a list, ["a", "b"]')
    elif len(ids) > 1:
        source.tally("split {n} {n:value|values} into several ids, such as {example}", value)
    return ids or []


def id_key(source: Input, line: int, item: Json) -> str:
    """The key of an object in a list that holds its id."""
    named = [key for key in item if fold(key) == fold(given_fields(source).get("doc_id", "\0")) and fold(key)]
    keys = named or [key for key in id_keys(item) if not source.ignores(key)]
    if len(keys) != 1:
        choices = keys or [key for key, value in item.items() if type(value) in (str, int)]
        choices = [key for key in choices if key != source.grade_key]
        choices = [key for key in choices if not are_grades([item[key]])] or choices
        flags = offers(source, (("doc_id", key) for key in choices))
        cause = f"the doc_id in this list could be any of {', '.join(map(show, keys or item))}"
        source.refuse(line, cause, f"pass {flags}" if flags else "list the ids alone")
    if named or keys[0] != "doc_id":
        use_field(source, "doc_id", keys[0])
    return keys[0]


def opened(source: Input, item: Json) -> Json:
    """An object of a list, with the keys of its metadata as its own, and with what --field puts together."""
    if isinstance(item.get("metadata"), dict):
        item = {**item["metadata"], **item}
    return with_paths(source, item) if source.given else item


def _is_one_object(value: Json) -> bool:
    """Whether an object is one label, rather than grades by document."""
    if group_key(value) or text_key(value):
        return True
    named = any(type(value[key]) is str for key in id_keys(value))
    return named and any(kinds_of(key) <= {"document", "id"} for key in value)


def objects_in(value: Any) -> list[Json]:
    """The objects that a value lists as labels, with the members of their groups."""
    value = parsed(value)
    if isinstance(value, dict):
        value = [value] if _is_one_object(value) else list(value.values())
    found = []
    for item in listed(value):
        if isinstance(item, list):
            found += objects_in(item)
        elif isinstance(item, dict):
            groups = [key for key in item if isinstance(item[key], list) and kinds_of(key) & {"any", "also"}]
            found += [unwrapped(item), *objects_in([item[key] for key in groups])]
    return found


def grades_beside(value: Any, size: int) -> list[Any] | None:
    """A value as one grade for each of so many documents; None if it has another number of them."""
    if type(value) is str and size > 1:
        value = re.split(r"\s*[,;|，；、\n]\s*", value.strip())
    return listed(value) if len(listed(value)) == size and not isinstance(value, dict) else None


class _Record:
    """Reads the labels of one record, by the input's layout."""

    def __init__(self, source: Input, line: int, record: Json) -> None:
        self.source = source
        self.line = line
        self.record = record
        self.layout = source.layout

    def labels(self) -> list[Label]:
        layout = self.layout
        key = next((key for key in layout.same if parsed(self.record.get(key))), layout.main)
        labels = self.graded(self.located(self.under(key)))
        if kinds_of(key) & {"any", "also"} and "+" not in key:
            labels = self.as_one(labels)
        if alternates := [label for key in layout.alternates for label in self.under(key)]:
            labels = [self.group([label, *alternates], label.grade) for label in labels] or [self.group(alternates)]
        return labels + [label for key in layout.groups for label in self.as_one(self.under(key))]

    def forbidden(self) -> list[Json]:
        labels = [label for key in self.layout.forbidden for label in self.documents(self.record.get(key), key)]
        return [place for label in labels for place in label.places]

    def under(self, key: str) -> list[Label]:
        value = self.record.get(key)
        if self.layout.of_pages and key == self.layout.main:
            pages = [] if parsed(value) is None else pieces_of(parsed(value))
            return [Label([{"pages": page} if is_span(page) else {"source": page}]) for page in pages]
        return self.passages(value, key) if self.source.quoted else self.documents(value, key)

    # ---- What stands beside the list ----

    def located(self, labels: list[Label]) -> list[Label]:
        """The labels, with the record's pages and lines: all for one file, or one for each of several."""
        for native, keys in zip(SPANS, (self.layout.pages, self.layout.lines)):
            span = span_in(self.record, keys)
            if span is None or not labels:
                continue
            files = [label.places[0].get("source") for label in labels]
            if isinstance(span, dict):
                spans = list(map(span.get, files)) if span.keys() <= set(files) else []
            else:
                spans = [span] * len(labels) if len(set(files)) == 1 else pieces_of(span)
            if len(spans) != len(labels):
                unused(self.source, keys[0], [span])
                continue
            labels = [
                label._replace(places=self.narrowed(label.places, native, keys[0], span))
                for label, span in zip(labels, spans)
            ]
        return labels

    def narrowed(self, places: list[Json], native: str, key: str, span: Any) -> list[Json]:
        if is_gap(span):
            return places
        if not is_span(span) and key != given_fields(self.source).get(native):
            unused(self.source, key, [span])
            return places
        is_range = isinstance(span, list) and len(span) == 2 and all(str(end).isdigit() for end in span)
        spans = [span] if native == "pages" or is_range else pieces_of(span)  # a target has one range of lines
        return [{native: each, **place} for place in places for each in spans]

    def graded(self, labels: list[Label]) -> list[Label]:
        key = self.layout.grade
        if not key or not labels:
            return labels
        value = parsed(self.record.get(key))
        grades = grades_beside(value, len(labels))
        if grades is None and isinstance(value, list):
            cause = f"there are {len(labels)} documents and {len(value)} values of {show(key)}"
            self.source.problem(self.line, cause, "give one grade for each document")
        return [label._replace(grade=grade) for label, grade in zip(labels, grades or [value] * len(labels))]

    def grade_of(self, item: Json) -> Any:
        key, item = self.layout.item_grade, unwrapped(item)
        if key is None:
            key = next(filter(says_grade, item), "")
        return _UNGRADED if key not in item else None if item[key] == "" else item[key]

    # ---- Documents ----

    def documents(self, value: Any, key: str) -> list[Label]:
        items = ids_in(self.source, self.line, value, key)
        if isinstance(items, dict) and not (key and _is_one_object(items)):
            return [self.entry(doc, value, key) for doc, value in items.items()]
        if isinstance(parsed(value), list) and not (self.layout.pages or self.layout.lines or "+" in key):
            self.check_repeats(items)
        return [self.document(item, key) for item in listed(items)]

    def entry(self, doc: str, value: Any, key: str) -> Label:
        """A document that is a key, with its grade, its pages, or an object that tells more."""
        if isinstance(value, dict) and self.layout.item_grade:
            return self.label_of({**value, "doc": doc}, "doc", doc)
        if span_end(key, "pages") and is_span(value):
            return Label([{"source": doc, "pages": value}])
        return Label([{"source": doc}], _Checked(value))

    def check_repeats(self, items: list[Any]) -> None:
        seen = set()
        for doc in (str(item) for item in items if type(item) in (str, int)):
            if doc in seen:
                self.source.problem(self.line, f"document {show(doc)} is repeated in this list", "keep one of them")
            seen.add(doc)

    def document(self, item: Any, key: str) -> Label:
        if is_numbered(item):
            return self.numbered(item[0], item[1], key)
        if isinstance(item, list):
            self.check_pair(item, "id", is_coded)
            return self.group([self.document(member, key) for member in item])
        if not isinstance(item, dict):
            return Label([{"source": self.source.identifier(self.line, "a document id", item)}])
        item = opened(self.source, item)
        if (group := group_key(item)) and not id_keys(item) or group == "any_of":
            return self.group([self.document(member, key) for member in listed(item[group])], self.grade_of(item))
        name = id_key(self.source, self.line, item)
        doc = self.source.identifier(self.line, "a document id", item[name])
        check_home(self.source, self.line, item, name)
        account_for_file(self.source, item, name)
        return self.label_of(item, name, doc)

    def label_of(self, item: Json, name: str, doc: str) -> Label:
        """An object's document with its grade and its pages or lines, and then its alternates."""
        source = self.source
        places = [{"source": doc}]
        others = {key: value for key, value in unwrapped(item).items() if key not in (name, *keys_in(name))}
        is_chunk = names_chunk(name) or "#" in doc or bool(file_key(item, name) and "document" not in kinds_of(name))
        is_whole = not is_chunk and (is_file(doc) or kinds_of(name) != {"id"} or name in source.given.values())
        for native in SPANS:
            keys = span_keys(source, others, native)
            span = span_in(others, keys)
            if keys and (is_whole or keys[0] == given_fields(source).get(native)):
                source.read_as[native] = "-".join(keys)
                places = self.narrowed(places, native, keys[0], span)
            elif span is not None and not is_chunk:
                unused(source, keys[0], [span], offer(source, native, keys[0]) if len(keys) == 1 else "")
        is_narrowed = len(places[0]) > 1
        members = [Label(places, self.grade_of(item))]
        for key, value in others.items():
            if is_gap(value) or key == self.layout.item_grade or source.ignores(key):
                continue
            if demotes(key, value):
                unused(source, key, [value])
            elif not value:
                continue
            elif says_alternates(key) and isinstance(value, list) and kinds_of(key) <= {"also", "document", "id"}:
                use_field(source, "alternates", key)
                source.guesses["alternates"] = key
                members += [self.document(each, key) for each in value]
            elif any(span_end(key, native) for native in SPANS):
                continue
            elif isinstance(value, list) and could_change_labels(key, [value], [doc]):
                unused(source, key, [value])
            elif is_whole and not is_narrowed and _could_narrow(key, value):
                is_quote = (
                    type(value) is str and "part" not in kinds_of(key) and len(value.encode(errors="replace")) > 15
                )
                unused(source, key, [value], self.flags_to_quote(key) if is_quote else "")
        return self.group(members, members[0].grade) if len(members) > 1 else members[0]

    def flags_to_quote(self, key: str) -> str:
        return f"{offer(self.source, 'passages', self.layout.main)} {offer(self.source, 'text', key)}"

    def numbered(self, doc: str, number: float, key: str) -> Label:
        """A name and a number. Only the key's name can say what the number is."""
        if span_end(key, "pages"):
            return Label([{"source": doc, "pages": number}])
        if {"fact", "sentence"}.isdisjoint(words_of(key)):
            cause = f"the number in {show([doc, number])} could be a grade, a page or another id"
            self.source.refuse(self.line, cause, 'name it, as in {"id": "a.pdf", "grade": 2}, or with "page"')
        self.source.tally("went by documents, and left out the numbers of their sentences in {example}", key)
        return Label([{"source": doc}])

    # ---- Groups ----

    def group(self, members: list[Label], grade: Any = _UNGRADED) -> Label:
        """One label, which any member meets. `grade` is the group's own, and serves the members that have none."""
        if not members:
            self.source.problem(self.line, "a group of labels is empty", "list what would do, or remove the group")
            return Label([], None)
        grades = [each.grade for each in members] if grade is _UNGRADED else [grade]
        grades += [each.grade for each in members if each.grade is not _UNGRADED]
        if len({"1" if each is _UNGRADED else word_of(_written(each)) for each in grades}) > 1:
            cause = "documents or passages that stand in for each other have different grades"
            self.source.problem(self.line, cause, "give them one grade, or list each as a label of its own")
        return Label([place for member in members for place in member.places], grades[0])

    def check_pair(self, item: list[Any], key: str, is_label: Callable[[str], bool]) -> None:
        """["a.md", "irrelevant"] is no group."""
        if len(item) == 2 and type(item[0]) is str and is_label(item[0]) and (is_numbered(item) or is_verdict(item[1])):
            cause = f"{show(item[1])} after {show(item[0])} could be a grade, or stand in for it"
            self.source.refuse(self.line, cause, f'name it, as in {{"{key}": "...", "grade": 2}}, or use any_of')

    def as_one(self, labels: list[Label]) -> list[Label]:
        """As under --any-of, the relevant ones become one label with their best grade. Groups stay apart."""
        single: list[Label] = []
        others: list[Label] = []
        for label in labels:
            is_member = len(label.places) == 1 and self.source.options.scale.relevant(self.height(label))
            (single if is_member else others).append(label)
        if not single:
            return others
        return [Label([label.places[0] for label in single], max(single, key=self.height).grade), *others]

    def height(self, label: Label) -> float:
        """A label's grade; 0 if it fits no scale, so that the label stays apart and is refused later."""
        if label.grade is _UNGRADED:
            return 1
        written, options = _written(label.grade), self.source.options
        grade: float = by_word(self.source, written) if options.grades else as_number(written)
        return grade if options.scale.holds(grade) else 0

    # ---- Passages ----

    def passages(self, value: Any, key: str) -> list[Label]:
        source = self.source
        is_prose = type(value) is str and value.strip()[:1] not in ("[", "") and source.format not in ("CSV", "TSV")
        items = value if is_prose else parsed(value)
        if type(items) is str:
            items = split_keywords(items) if "keyword" in kinds_of(key) else [items]
        elif isinstance(items, dict) and not (text_key(items) or group_key(items)):
            return [self.passage(text)._replace(grade=grade) for text, grade in items.items()]
        return list(map(self.passage, listed(items)))

    def passage(self, item: Any) -> Label:
        source = self.source
        if isinstance(item, list):
            self.check_pair(item, "text", bool)
            return self.group(list(map(self.passage, item)))
        fields = item if isinstance(item, dict) else {"text": item}
        if group := group_key(fields):
            return self.group(list(map(self.passage, fields[group])), self.grade_of(fields))
        for name, value in fields.items():
            if name != self.layout.item_grade and (demotes(name, value) or holds_grades(name, [value])):
                unused(source, name, [value])
        named = given_fields(source).get("text", "text")
        if named != "text" and named in fields:
            use_field(source, "text", named)
        text = fields.get(named if named in fields else text_key(fields) or "text")
        if type(text) not in (str, int) or not squeeze(str(text)):
            cause = "a passage is empty" if text is None or type(text) is str else f"a passage is {show(text)}"
            fix = 'quote some words of a document, as in "passages": ["reset it under Settings"]'
            source.problem(self.line, cause, fix)
            return Label([], None)
        if key := given_fields(source).get("source"):
            use_field(source, "source", key)
        origin = fields.get(key or "source", fields.get("source", self.record.get(key) if key else None))
        if origin is not None and type(origin) not in (str, int):
            source.problem(self.line, f"a passage's source is {show(origin)}", "give it as text, or leave it out")
            origin = None
        place: Json = {"text": str(text), "source": "" if origin is None else str(origin).strip()}
        pages = span_in(fields, span_keys(source, fields, "pages")) if self.layout.file else None
        file = fields.get(file_key(fields, ""), self.record.get(self.layout.file))
        if is_span(pages) and type(file) is str:  # the page then serves a run that has no texts
            place.update(source=file, pages=pages)
        return Label([place], self.grade_of(fields))


class _Checked(NamedTuple):
    """A grade from {document: grade}, where an empty one is a fault and no gap."""

    value: Any


def _could_narrow(key: str, value: Any) -> bool:
    """Whether a key beside a whole document could point to a part of it, by a number, a heading or some words."""
    kinds = kinds_of(key)
    if names_part(key) or kinds & {"quote", "text"}:
        return not isinstance(value, dict)
    return type(value) is str and not describes(key) and not says_grade(key) and not are_grades([value])


def labels_of(source: Input, line: int, record: Json) -> list[Label]:
    return _Record(source, line, record).labels()


def forbidden_of(source: Input, line: int, record: Json) -> list[Json]:
    return _Record(source, line, record).forbidden() if source.layout.forbidden else []


def native_labels(source: Input, line: int, query_id: object, labels: Sequence[Label]) -> Json:
    """A query's `relevance`, or its `targets` if some label is more than an id."""
    if empty := sum(label.grade is None and bool(label.places) for label in labels):
        template = "{n} {n:row has|rows have} no grade and {n:stays|stay} unjudged, such as line {example}"
        source.tally(template, line, "empty_grades", empty)
    labels = [label for label in labels if label.grade is not None and all(map(_is_whole, label.places))]
    if all(len(label.places) == 1 and label.places[0].keys() == {"source"} for label in labels):
        return {"relevance": _grades(source, line, query_id, labels)}
    targets = []
    for places, grade in labels:
        target = places[0] if len(places) == 1 else {"any_of": places}
        targets.append(target if grade is _UNGRADED else {**target, "grade": _written(grade)})
    return {"relevance": {}, "targets": targets}


def _is_whole(place: Json) -> bool:
    """An id that was refused has left an empty one."""
    return any(value != "" for value in place.values())


def _written(grade: Any) -> Any:
    return grade.value if isinstance(grade, _Checked) else grade


def _grades(source: Input, line: int, query_id: object, labels: Iterable[Label]) -> Json:
    grades: Json = {}
    for (place,), written in labels:
        doc = place["source"]
        grade = 1 if written is _UNGRADED else read_grades(source, [doc], [_written(written)])[doc]
        if grades.setdefault(doc, grade) != grade:
            cause = f"document {show(doc)} is repeated for query {show(query_id)}"
            source.problem(line, cause, "keep one grade for each query and document")
    return grades


def note_placeholders(source: Input, lone: Sequence[str], others: Sequence[str]) -> None:
    """Warn of a query's only id if it is a remark, such as TBD, where the ids of other queries are files."""
    files = sum(map(is_file, others))
    for doc in lone:
        is_odd = files >= 0.8 * len(others) and not re.search(r"[\d./]", doc)
        if not is_file(doc) and (is_odd or (_PLACEHOLDER.fullmatch(doc) and (files or not doc[:3].istitle()))):
            template = (
                "{n} {n:query has|queries have} a label that may be a remark and no id: {example}. "
                "Leave it empty for a question without an answer"
            )
            examples = source.tally(template, [], "odd_labels")["example"]
            examples += [doc] if doc not in examples and len(examples) < 8 else []
