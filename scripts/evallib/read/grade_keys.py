"""Which key of a labels file holds the grades: a column, a list beside the ids, or a key of their objects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from ..core import Json, show
from . import leftovers
from .cells import listed, parsed, split_ids
from .grades import as_number, says_no, word_of
from .keys import candidates, fold, names_of, offer
from .leftovers import Spread
from .lists import grades_beside, objects_in
from .names import (
    GRADE_WORDS,
    describes,
    kinds_of,
    says_grade,
    words_of,
)
from .planner import Planner
from .samples import (
    Columns,
    are_grades,
    are_lists,
    are_numbers,
    id_keys,
    names_in,
)
from .source import use_field


class GradePlanner(Planner):
    def grade_columns(self, columns: Columns) -> list[str]:
        """The keys that are named as a row's grade is, or that hold the words of --grades."""
        scalars = [key for key in columns if key in self.scalars]
        keys = self.known("grade", True, scalars) or [key for key in scalars if columns[key] and says_grade(key)]
        if not keys and (words := self.source.options.grades):
            return [key for key in scalars if columns[key] and words.keys() >= set(map(word_of, columns[key]))]
        return keys

    def is_sure(self, grade: str) -> bool:
        """Whether the key of the grades is the user's choice, or has a name that could mean nothing else."""
        return bool(grade) and fold(grade) in {fold(self.given.get("grade", "grade")), *names_of("grade", True)[0]}

    def note_guess(self, grade: str) -> None:
        """A name with other words beside "grade" or "relevant" may mean something else, so it is a warning."""
        source = self.source
        if not grade or self.is_sure(grade):
            return
        source.guesses["grade"] = grade
        if not (source.options.grades or GRADE_WORDS.issuperset(words_of(grade))):
            template = (
                "the grades are read from {example[0]}. If that is right, pass {example[1]}; if not, {example[2]}"
            )
            flags = [offer(source, native, grade) for native in ("grade", "ignore")]
            source.tally(template, [grade, *flags], "guessed_grade")

    def find_grade(self, main: str, left: Columns) -> str:
        """The key that grades the documents of the main one: with a value on each row, or with a list as long."""
        source, queries = self.source, self.by_query()
        weights = [] if source.options.weight else self.known("weight")  # one that varies by document is no query's
        left = {**left, **{key: self.values(key) for key in weights if any(map(_varies, spread_of(queries, key)))}}
        spreads = {key: self.spread_beside(queries, main, key) for key in left}
        spreads = {key: spread for key, spread in spreads.items() if any(spread)}
        named = self.named("grade") or [key for key in [self.found.get("grade")] if key]
        is_graded = any(type(value) is dict and not id_keys(value) for value in self.values(main))
        if is_graded and not named:
            return ""
        keys = named or [key for key in spreads if self.is_grade(key, spreads[key])]
        keys = (self.known("grade", True, keys) or keys) if len(keys) > 1 else keys
        self.take("grade", [] if named else keys)
        chosen = keys[0] if keys else ""
        if chosen:
            source.grade_key = chosen
            use_field(source, "grade", chosen)
            spreads.pop(chosen, None)
        if not named:
            self.note_guess(chosen)
        are_rows = "wanted" not in kinds_of(main) and main in self.scalars and not chosen
        if are_rows and "id" in kinds_of(main):  # a table of pairs, whose queries may have one row each
            spreads = {key: [list(chain.from_iterable(spread))] for key, spread in spreads.items()}
            for key in () if self.named("relevance") else spreads:
                if are_numbers(left[key]) and len(set(left[key])) == 1 and not describes(key):
                    leftovers.refuse_grade(source, self.line, key, left[key])
        is_sure = self.is_sure(chosen) if chosen else bool(self.named("relevance")) and main in self.scalars
        leftovers.account_for_grades(source, self.line, spreads, chosen, is_sure)
        self.note_inner_grades(main, left, chosen)
        self.note_graded_copy(main, left)
        return chosen

    def note_inner_grades(self, main: str, left: Columns, chosen: str) -> None:
        """A grade may stand one level down, as metadata.grade does. No rule takes it from there."""
        wrappers = [key for key, values in left.items() if any(type(value) is dict for value in values)]
        if not wrappers:
            return

        def inner(record: Json) -> Json:
            columns = leftovers.columns_of([{key: record.get(key) for key in wrappers}], [chosen])
            return {path: values[0] for path, values in columns.items() if path not in left}

        queries = [[{**inner(row), main: row.get(main)} for row in rows] for rows in self.by_query()]
        paths = dict.fromkeys(path for rows in queries for row in rows for path in row if path != main)
        spreads = {path: self.spread_beside(queries, main, path) for path in paths if says_grade(path)}
        leftovers.account_for_grades(self.source, self.line, spreads, chosen, is_sure=True)

    def spread_beside(self, queries: list[list[Json]], main: str, key: str) -> Spread:
        """A key's values, where it has one for each document."""
        spread = []
        for records in queries:
            values: list[Any] = []
            for record in records:
                if (value := parsed(record.get(key))) is not None and (docs := parsed(record.get(main))):
                    size = len(split_ids(docs, True) or [docs]) if type(docs) is str else len(listed(docs))
                    values += grades_beside(value, 1 if self.source.quoted and type(docs) is str else size) or []
            spread.append([value for value in values if value is not None])
        return spread

    def is_grade(self, key: str, spread: Spread) -> bool:
        """Whether a key is named as a grade is, and bears that out."""
        values = [value for each in spread for value in each]
        words = self.source.options.grades
        if words and words.keys() >= set(map(word_of, values)) and not are_numbers(values):
            return True
        if not says_grade(key) or are_lists(values) or "score" in words_of(key) and fold(key) in ("score", "scores"):
            return False
        if any(map(_varies, spread)):
            return True
        on_scale = all(self.source.options.scale.holds(as_number(value)) for value in values)
        is_listed = fold(key).removesuffix("s") in names_of("grade", True)[0]
        return is_listed and (on_scale or (are_grades(values) and any(map(says_no, values))))

    def note_graded_copy(self, main: str, left: Columns) -> None:
        """A list of ids may stand beside an object that grades them."""
        ids = set(names_in(self.values(main)))
        for key, values in left.items():
            pairs = [pair for value in values if type(value) is dict for pair in value.items()]
            if len({grade for doc, grade in pairs if doc in ids and type(grade) in (int, float)}) > 1:
                template = "every listed document has grade 1, though another key grades them; {example} uses it"
                self.source.tally(template, offer(self.source, "relevance", key), "unused_grades")

    def find_item_grade(self, lists: Sequence[str]) -> str:
        """The key of the grade in the objects under these keys."""
        source = self.source
        queries = [
            [item for record in each for key in lists for item in objects_in(record.get(key))]
            for each in self.by_query()
        ]
        keys = [key for key in {key: None for items in queries for key in _keys_of(items)} if not source.ignores(key)]
        spreads = {key: spread_of(queries, key) for key in keys}
        spreads = {key: each for key, each in spreads.items() if any(each) and not any(map(are_lists, each))}
        said = [key for key in spreads if says_grade(key) or fold(key) == fold(self.given.get("grade", "\0"))]
        grades = candidates(source, said, "grade", True) or said
        if len(grades) > 1:
            cause = f"the grade in this list could be any of {', '.join(map(show, grades))}"
            source.refuse(self.line, cause, f"pass {self.offers('grade', grades)}")
        chosen = grades[0] if grades else ""
        if chosen and (chosen != "grade" or "grade" in self.given):
            use_field(source, "grade", chosen)
        source.grade_key = chosen or source.grade_key
        self.note_guess(chosen)
        left = {key: spread for key, spread in spreads.items() if key not in (chosen, self.given.get("doc_id"))}
        leftovers.account_for_grades(source, self.line, left, chosen, self.is_sure(chosen))
        return chosen


def _varies(values: Sequence[Any]) -> bool:
    return len(set(map(word_of, values))) > 1


def _keys_of(items: Sequence[Json]) -> Iterator[str]:
    return (key for item in items for key in item)


def spread_of(queries: Sequence[Sequence[Mapping[str, Any]]], key: str) -> Spread:
    return [[value for item in items if (value := parsed(item.get(key))) is not None] for items in queries]
