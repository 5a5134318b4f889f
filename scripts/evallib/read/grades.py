"""Grades on any scale: words, numbers and truth values, and the flags that would read those that fit none."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..core import Json, Options, Source, as_text, is_number, show
from .mapping import Doubt, Field, Offer
from .values import as_number, has_containers, word_of

_ODD = -1  # stands for a grade that `finish` will refuse
_TRUTHS = {"true": 1, "false": 0}


def parse_words(value: Any) -> dict[str, float]:
    """The value of --grades."""
    pairs = value.items() if isinstance(value, Mapping) else [p.rpartition("=")[::2] for p in re.split("[,，]", value)]
    words: dict[str, float] = {}
    for word, grade in ((word_of(word), as_number(grade)) for word, grade in pairs):
        if not word or not is_number(grade) or words.setdefault(word, grade) != grade:
            raise ValueError("give each word one number, as in Exact=2,Partial=1,Irrelevant=0")
    return words


def grades_by_query(source: Source, rows: Iterable[tuple[int, str, str, float]]) -> defaultdict[str, dict[str, float]]:
    """From rows of a line, a query, a document and its grade."""
    found: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for line, query_id, doc, grade in rows:
        if found[query_id].setdefault(doc, grade) != grade:
            source.problem(line, f"document {show(doc)} has two grades for query {show(query_id)}", "keep one")
    return found


class Grades:
    """Reads the grades of one labels file. Odd ones are refused last, when one flag can cover them all."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options
        usual = () if options.grades else filter(options.scale.holds, range(5))
        self._usual = {written: grade for grade in usual for written in (grade, str(grade))}
        self._seen: dict[str, Any] = {}
        self._odd: tuple[int, Any] | None = None  # the first, after its line

    def of_map(self, line: int, written: Json) -> dict[str, float]:
        """A document without a grade stays unjudged."""
        try:
            return dict(zip(written, map(self._usual.__getitem__, written.values())))
        except (KeyError, TypeError):
            return {doc: self.read(line, grade) for doc, grade in written.items() if grade is not None}

    def of_column(self, lines: Iterable[int], written: Sequence[Any]) -> list[float]:
        try:
            return list(map(self._usual.__getitem__, written))
        except KeyError:
            return list(map(self.read, lines, written))

    def read(self, line: int, value: Any) -> float:
        """A negative whole grade is a judged miss, where trec_eval has it unjudged."""
        words, word = self.options.grades, word_of(value)
        number = as_number(value.replace(",", ".") if type(value) is str else value)
        self._seen.setdefault(word, number if is_number(number) else value)
        is_renumbered = any(map(is_number, map(as_number, words)))  # then --grades must list every number
        grade: Any = words.get(word) if word in words or is_renumbered else _TRUTHS.get(word, number)
        if type(grade) is int and grade < 0:
            self.source.tally("{n} negative {n:grade|grades} read as 0, judged and not relevant")
            return 0
        if self.options.scale.holds(grade):
            return float(grade) if grade % 1 else int(grade)
        self._odd = self._odd or (line, value)
        return _ODD

    def _offers(self, others: Iterable[float]) -> Iterator[Offer]:
        values = list(self._seen.values())
        if all(is_number(value) and value <= 10**9 for value in values) and not self.options.scale.max_grade:
            grades = {*values, *others} - {_ODD}
            top = next((top for top in (1, 4, 5, 10, 100) if max(grades) <= top), math.ceil(max(grades)))
            if min(grades) >= 1:  # on a scale without a 0, 1 may mean "not relevant"
                yield "--max-grade", str(top), "--min-grade", "2"
            yield "--max-grade", str(top)
        elif len(values) <= 2 and not has_containers(values):  # the words themselves do not say which is better
            for pair in ((1, 0), (0, 1)):
                yield "--grades", ",".join(f"{as_text(word)}={grade}" for word, grade in zip(values, pair))

    def finish(self, key: str, found: Iterable[float]) -> None:
        """Refuse the odd ones among these. `key` held them, if they have one of their own."""
        if not self._odd:
            return
        line, value = self._odd
        grades = set(found)
        top = self.options.scale.max_grade
        scale = f"a number from 0 to {top}" if top else "a whole number from 0 to 4"
        allowed, offers = ("listed in --grades", []) if self.options.grades else (scale, list(self._offers(grades)))
        words = [word for word in self._seen.values() if type(word) is str]
        pattern = ",".join(f"{word}=N" for word in words[:12])
        fix = f"give each word its grade, 0 if it is not relevant, with --grades {pattern}" if words else "correct it"
        under = f" under {show(key)}" if key else ""
        cause = f"{self.source.place(line)}: the grade {show(value)}{under} is not {allowed}"
        raise Doubt(cause, [*offers, Field("ignore", key).offer] if key and words and grades <= {_ODD} else offers, fix)
