"""The records of a labels file, once their keys have roles, become each query's Targets."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import Any

from ..core import Json, Labels, Origin, Query, as_text, ideal_of, in_natural_order, query_of, show
from . import names
from .grades import Grades, grades_by_query
from .label_keys import HOLDERS, LabelKeys, NoLabels
from .left_keys import LeftKeys
from .mapping import Columns, Reading, columns_of
from .places import Place, Target, any_of, written_span
from .target_names import with_targets
from .targets import Id, TargetReader, could_be_id, items_in, objects_in, with_alternates
from .values import (
    COMMAS,
    SPACES,
    SURE_SEPARATORS,
    has_containers,
    holds_containers,
    is_numeral,
    parsed,
    pieces,
    separators_in,
    word_of,
)

Items = list[list[Any]]  # for each record, the labels under one key
_BETWEEN_KEYWORDS = re.compile(r"[;；\n，、|]|,(?!\d)")


def _rows(values: Columns) -> list[Json]:
    """Each record's values by role. An empty grade is kept, since it leaves its label unjudged."""
    rows = zip(*values.values())
    return [{role: each for role, each in zip(values, row) if each is not None or role == "grade"} for row in rows]


def _pages_alone(record: Json) -> list[Any]:
    """In a search of one book, each page is a label. A map gives each file its pages."""
    written = parsed(written_span(record, "page"))
    if type(written) is dict:
        return [{"source": file, "pages": pages} for file, pages in written.items()]
    return [{"pages": each} for each in (pieces(written, COMMAS) if type(written) is str else items_in(written))]


class LabelRows:
    """The records of one file. A query may have one record, or a row for each label."""

    def __init__(self, keys: LabelKeys, lines: Sequence[int], grades: Grades, reading: Reading) -> None:
        self.keys = keys
        self.source = keys.source
        self.lines = lines
        self.grades = grades
        self.reading = reading
        self.query_ids = [
            each if type(each) is str and each else self.source.identifier(line, "query_id", each)
            for line, each in zip(lines, keys[keys.roles.get("query_id") or keys.roles["query"]])
        ]
        if "query_id" not in keys.roles:
            self.query_ids = list(map(str.strip, self.query_ids))
        self.source.finish()

    def queries(self) -> dict[str, Query]:
        """Each query, without grades yet, and with what any of its records says of it."""
        details: dict[str, Json] = {query_id: {} for query_id in dict.fromkeys(self.query_ids)}
        for role in filter(self.keys.roles.__contains__, ("query", "category", "group")):
            for line, query_id, value in zip(self.lines, self.query_ids, self.keys[self.keys.roles[role]]):
                first = value if value is None else details[query_id].setdefault(role, value)
                if first != value and as_text(first).strip() != as_text(value).strip():
                    cause = f"query {show(query_id)} has the {role} {show(value)} here, and {show(first)} above"
                    self.source.problem(
                        line, cause, "give each query its own id, and one value on any or all of its rows"
                    )
        lines = dict(zip(self.query_ids, self.lines))
        return in_natural_order({q: query_of(self.source, lines[q], each, {}) for q, each in details.items()})

    def labels(self) -> Labels:
        keys = self.keys
        keys.find_beside()
        values = keys.mapping().values(keys.columns)
        if "relevance" in values and "grade" in values:
            values["relevance"] = list(map(self._graded_id, self.lines, values["relevance"], values["grade"]))
        self._refuse_native_gaps(values)
        roles = [role for role in (*HOLDERS, "any_of", "alternates", "forbidden") if role in values]
        items = {role: self._items(role, values[role]) for role in roles}
        if keys.key:
            self._refuse_repeats(values[roles[0]])
        elif values.keys() & {"pages", "start_page"}:
            items["targets"] = list(map(_pages_alone, _rows(values)))
            values = {role: each for role, each in values.items() if "page" not in role}

        # A label that is an object has keys of its own, which get their roles as the records' did.
        objects = {id(each): each for rows in items.values() for each in objects_in(rows)}
        inner = keys.of_objects(columns_of(list(objects.values())))
        self.reading.add(inner.mapping(), inner.columns, names.LABEL)
        if keys.key:
            LeftKeys(keys, self.query_ids, items[roles[0]], inner, dict(zip(objects, count()))).refuse()
        if self._are_ids(items, values):
            return self._of_ids(items["relevance"], values.get("grade"))
        described = dict(zip(objects, _rows(inner.mapping().values(inner.columns))))
        reader = TargetReader(self.source, keys.options, self.grades, described, {**keys.roles, **inner.roles})
        return self._of_targets(reader, items, _rows(values))

    # -- From values to items --

    def _graded_id(self, line: int, doc: Any, grade: Any) -> Any:
        """A row with a grade above 0 has an id, even one that looks like a gap or a list: "None", "[slug]"."""
        is_plain = doc is not None and (type(doc) is not str or parsed(doc) == doc)
        if is_plain or word_of(grade) in ("0", "false") or type(parsed(grade)) not in (str, int, float, bool):
            return doc
        if doc is None:
            self.source.identifier(line, "the document of a grade", doc)
        return Id(doc) if could_be_id(doc) else doc

    def _items(self, role: str, values: Sequence[Any]) -> Items:
        """Each record's labels under one key, with cells of several ids or keywords split."""
        key = self.keys.roles[role]
        rows = list(map(items_in, values))
        if key == "supporting_facts":  # HotpotQA's pairs of a title and a sentence's number
            return [[item[0] if type(item) is list and item else item for item in row] for row in rows]
        if role == "passages":
            if self.keys.holds_keywords(key):
                return [
                    pieces(each, _BETWEEN_KEYWORDS) if row == [str(each)] else row for row, each in zip(rows, values)
                ]
            return rows
        return rows if key == "targets" else self._with_cells_split(key, values, rows)

    def _with_cells_split(self, key: str, values: Sequence[Any], rows: Items) -> Items:
        cells = [item for row in rows for item in row if type(item) is str and SPACES.search(item.strip())]
        if not cells:
            return rows
        evidence = self.keys.evidence
        held = evidence.held(chain(cells, *(pieces(cell, each) for cell in cells for each in (COMMAS, SPACES))))
        separators = separators_in(cells, held)
        # A column such as doc_id has one id in each cell, whatever marks that has, unless the results show otherwise.
        is_of_ids = names.rank_of(key, names.IDS) is not None
        if is_of_ids and all(cell in held or held.isdisjoint(pieces(cell, separators)) for cell in cells):
            return rows
        for cell in map(parsed, values) if evidence.is_empty else ():
            if type(cell) is str and len(pieces(cell, COMMAS)) > len(pieces(cell, SURE_SEPARATORS)):
                cause = f"{show(cell)} could be one id or several, and there are no results to tell by"
                fix = "give a --run or --docs; or separate ids with ; or write a JSON list"
                raise NoLabels(f"{self.source.path}: {cause}", [], fix)

        def split(item: Any, is_cell: bool) -> list[Any]:
            is_whole = type(item) is not str or item in held or (separators is SURE_SEPARATORS and not is_cell)
            return [item] if is_whole else pieces(item, separators)

        return [[part for item in row for part in split(item, row == [each])] for row, each in zip(rows, values)]

    def _refuse_native_gaps(self, values: Columns) -> None:
        """In a native file, a record without labels says so. Its key may have been mistyped."""
        if self.keys.roles.get("relevance") == "relevance" and dict in map(type, values["relevance"]):
            for line, *row in zip(self.lines, *(values[role] for role in (*HOLDERS, "forbidden") if role in values)):
                if row.count(None) == len(row):
                    self.source.problem(
                        line, "relevance is missing", 'write {"document id": grade}, or {} for no labels'
                    )

    def _refuse_repeats(self, values: Sequence[Any]) -> None:
        """Rows that each name one label add up. A record with a list is the whole query, so only a copy may follow."""
        first: dict[str, tuple[int, Any]] = {}
        for line, query_id, value in zip(self.lines, self.query_ids, values) if holds_containers(values) else ():
            above, earlier = first.setdefault(query_id, (line, value))
            if earlier != value and holds_containers([earlier, value]):
                cause = f"query {show(query_id)} is repeated (first on line {self.source.line_of(above)})"
                self.source.problem(line, cause, "keep one record for each query")

    # -- From items to labels --

    def _are_ids(self, items: dict[str, Items], values: Columns) -> bool:
        """Plain ids with at most one grade to a record, as large tables have them, need no Target made of each."""
        if values.keys() - {*names.QUERY, "grade"} != {"relevance"}:
            return False
        docs, grades = list(chain.from_iterable(items["relevance"])), values.get("grade")
        if not ({str}.issuperset(map(type, docs)) and all(docs)):
            return False
        if grades is None:
            return True
        are_numerals = not has_containers(grades) and all(
            is_numeral(str(each)) and each == parsed(each) for each in set(grades)
        )
        return are_numerals and bool not in map(type, grades) and set(map(len, items["relevance"])) == {1}

    def _of_ids(self, items: Items, written: Sequence[Any] | None) -> Labels:
        grades = self.grades.of_column(self.lines, written) if written else [1] * len(items)
        rows = zip(self.lines, self.query_ids, items, grades)
        found = grades_by_query(
            self.source, ((at, q, doc.strip(), grade) for at, q, docs, grade in rows for doc in docs)
        )
        self.grades.finish(self.keys.roles.get("grade", ""), grades)
        queries = {q: Query(found[q], ideal_of(*found[q].values()), *each[2:]) for q, each in self.queries().items()}
        return Labels(queries, Origin("", ""))

    def _of_targets(self, reader: TargetReader, items: dict[str, Items], records: Sequence[Json]) -> Labels:
        keys = self.keys
        targets: dict[str, list[Target]] = defaultdict(list)
        forbidden: dict[str, list[Place]] = {}
        for line, query_id, record, *row in zip(self.lines, self.query_ids, records, *items.values()):
            own = dict(zip(items, row))
            if own.get("targets") and own.get("relevance"):
                offers = (keys.stated.offer(role, role) for role in HOLDERS[:2])
                raise keys.doubt("a record has both targets and relevance", offers, "labels")
            role = next(
                (role for role in HOLDERS if own.get(role) or (role in record and role != "targets")), "relevance"
            )
            found = reader.of_record(line, role, own.get(role, []), record)
            if "any_of" in own:
                found += any_of(
                    reader.of_record(line, "relevance", own["any_of"], {} if found else record), keys.options
                )
            if "alternates" in own:
                others = reader.of_record(line, role, own["alternates"], {})
                found = [with_alternates(target, others) for target in found]
            targets[query_id] += found
            for rule in reader.of_record(line, "targets", own["forbidden"], {}) if "forbidden" in own else ():
                if any(each.text for each in rule.places):
                    self.source.refuse(
                        line, "a forbidden result is given by its text", "name its id, its file or its folder"
                    )
                forbidden.setdefault(query_id, []).extend(rule.places)
        self.grades.finish(reader.keys.get("grade", ""), (target.grade for each in targets.values() for target in each))
        labels = Labels(self.queries(), Origin("", ""), forbidden=forbidden)
        lines = dict(zip(self.query_ids, self.lines))
        names_files = any("source" in each for each in objects_in(items.get("targets", [])))
        return with_targets(labels, targets, names_files, lambda query_id: self.source.place(lines[query_id]))
