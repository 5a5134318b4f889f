"""Other scales: grades as words or as any number, and the flag that would read those that fit no scale."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core import Batch, Record, show
from .source import Input, pasted

_MOST_WORDS = 12
_REPORTED = 21  # enough to reach the limit on problems
_NO = r"no?|f|false|bad|poor|wrong|incorrect|miss|down|fail(ed)?|reject(ed)?|irrelevant|not .*|neg(ative)?"
_NO += "|[否错差坏✗×]|错误|无关|[不未].{1,3}"
# Only the flag that a message offers rests on these. Any other word is offered as 1.
_WORST = re.compile(_NO + r"|i|(ir|not?|non|un|neg|off).*|[不无非否差].*")
_BEST = re.compile(r"e|(exact|perfect|excellent|high|very|fully|vital|完全|非常|强|高|精确).*")
_MIDDLE = re.compile(r"s|good|relevant|substitute|相关")
_PARTLY = re.compile(r"c|(partial|some|weak|low|fair|marginal|complement|部分|弱|一般).*")


class Unlisted(str):
    """A value that --grades does not list."""


def as_number(value: Any) -> Any:
    """A numeral as a number, whole if it can be. Anything else stays as it is."""
    try:
        number = float(value) if type(value) in (str, float) and "_" not in str(value) else math.nan
    except ValueError:
        return value
    return value if not math.isfinite(number) else int(number) if number.is_integer() else number


def word_of(value: Any) -> str:
    """How --grades knows a value: case does not count, and 1.0 is 1."""
    value = as_number(value)
    return unicodedata.normalize("NFKC", value if isinstance(value, str) else json.dumps(value)).strip().casefold()


def says_no(value: Any) -> bool:
    """Whether a value could reject the document that it stands beside."""
    return type(value) in (str, bool) and bool(re.fullmatch(_NO, word_of(value)))


def parse_words(value: Any) -> dict[str, float]:
    """The value of --grades."""
    pairs = value.items() if isinstance(value, Mapping) else [p.rpartition("=")[::2] for p in re.split("[,，]", value)]
    words: dict[str, float] = {}
    for word, grade in ((word_of(word), as_number(grade)) for word, grade in pairs):
        if not word or type(grade) not in (int, float) or words.setdefault(word, grade) != grade:
            raise ValueError("give each word one number, as in Exact=2,Partial=1,Irrelevant=0")
    return words


def by_word(source: Input, value: Any) -> Any:
    grade = source.options.grades.get(word_of(value))
    return Unlisted(value if isinstance(value, str) else json.dumps(value)) if grade is None else grade


def _offered_words(words: Iterable[str]) -> str:
    def level(word: str) -> int:
        kinds = ((0, _WORST), (4, _BEST), (3, _MIDDLE), (1, _PARTLY))
        return next((level for level, kind in kinds if kind.fullmatch(word_of(word))), 2)

    levels = {word: level(word) for word in words}
    steps = sorted({0, *levels.values()})
    return ",".join(f"{word}={steps.index(levels[word])}" for word in sorted(levels, key=lambda w: (-levels[w], w)))


def advice(source: Input, odd: Iterable[Any], highest: float) -> str:
    """A flag that reads all the odd grades. `highest` is the best of the sound ones."""
    values = list(odd)
    if source.options.grades:
        listed = [f"{word}={grade}" for word, grade in source.options.grades.items()]
        more = _offered_words(values[:_MOST_WORDS])
        return f"list it too, with the right number: --grades {pasted(','.join([*listed, more]))}"
    if all(type(value) in (int, float) and 0 <= value <= 10**9 for value in values):
        most = max(highest, *values)
        top = next((top for top in (1, 4, 5, 10, 100) if most <= top), math.ceil(most))
        return f"for a scale from 0 to {top}, pass --max-grade {top}"
    words = {word_of(value): value if isinstance(value, str) else word_of(value) for value in values}
    plain = all(type(v) is bool or (type(v) is str and v.strip() and type(as_number(v)) is str) for v in values)
    if plain and len(words) <= _MOST_WORDS and highest < 0 and not re.search("[,，]", "".join(words)):
        return f"give the words their numbers, after checking these: --grades {pasted(_offered_words(words.values()))}"
    top = source.options.scale.max_grade
    return f"use a number from 0 to {top}" if top else "use a whole number from 0 to 4, without quotes"


def on_scale(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Labels without the grades that fit no scale. Those are reported last, when one flag can cover them all."""
    scale, sound = source.options.scale, list[Mapping[str, float]]()
    odd: dict[object, tuple[int, str, Any]] = {}

    def checked(records: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in records:
            grades = record.get("relevance") if type(record) is dict else None
            if type(grades) is dict:
                if not all(map(scale.holds, grades.values())):
                    lines = dict(zip(*rows)) if rows else {}
                    for doc, grade in grades.items():
                        if not scale.holds(grade):
                            key = len(odd) if len(odd) < _REPORTED else repr(grade)
                            odd.setdefault(key, (lines.get(doc, line), doc, grade))
                    record["relevance"] = {doc: grade if scale.holds(grade) else 0 for doc, grade in grades.items()}
                sound.append(grades)
            yield line, record, rows

    usual = not source.options.grades and not scale.max_grade
    for batch in batches:
        sound += batch.values
        yield Batch(batch.query_ids if usual else (), batch.values, False, checked(batch.records))
    if odd:
        highest = max((grade for grades in sound for grade in grades.values() if scale.holds(grade)), default=-1)
        fix = advice(source, {repr(grade): grade for _, _, grade in odd.values()}.values(), highest)
        allowed = f"a number from 0 to {scale.max_grade}" if scale.max_grade else "a whole number from 0 to 4"
        for line, doc, grade in odd.values():
            why = "which --grades does not list" if type(grade) is Unlisted else f"not {allowed}"
            source.problem(line, f"the grade of document {show(doc)} is {show(grade)}, {why}", fix)
