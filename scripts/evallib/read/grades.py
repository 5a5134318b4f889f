"""Other scales: grades as words or as any number, and the flag that would read those that fit no scale."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core import Batch, Record, show
from .names import polarity
from .source import Input, pasted

_MOST_WORDS = 12
_REPORTED = 21  # enough to reach the limit on problems
_NO = r"no?|f|false|bad|poor|wrong|incorrect|miss|down|fail(ed)?|reject(ed)?|irrelevant|not .*|neg(ative)?"
_NO += "|[否错差坏✗×]|错误|无关|[不未].{1,3}"

# Only the flag that a message offers rests on these. A word that none of them knows is offered no number.
_FITS = (
    r"(relevant|relevance|related|useful|helpful|correct|match(ed)?|good|on.?topic"
    r"|相关性?|有关|有用|有帮助|正确|匹配|符合|好)"
)
_LEVELS = [
    rf"i|bad|poor|wrong|miss|down|fail(ed)?|reject(ed)?|neg(ative)?|none|useless|off.?topic|[错差坏无]|错误|无关|[无没]用|负例"
    rf"|((very|highly|totally|completely).?|完全)?(ir|un|in|mis|not?.?(a )?|non.?|不|没){_FITS}",
    rf"(c|partial(ly)?|partly|somewhat|slightly|weak(ly)?|low|fair|marginal(ly)?|complement|部分|弱|低|一般).?{_FITS}?",
    rf"(medium|moderate(ly)?|中等?|较).?{_FITS}?",
    rf"s|substitute|up|pass(ed)?|accept(ed)?|pos(itive)?|hit|正例|{_FITS}",
    rf"(e|exact|excellent|great|high(ly)?|very|fully|strong(ly)?|完全|非常|很|强|高度?|精确).?{_FITS}?",
    rf"(perfect(ly)?|vital|完美).?{_FITS}?",
]
_BARE = {"no": r"no?|f|false|否|不是|[✗×]", "yes": r"y(es)?|t|true|是|对|[✓√]"}  # the key's name gives their meaning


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
    """The grade that --grades gives a value. If it lists only words, a number is a grade already, as merge writes."""
    words = source.options.grades
    if (word := word_of(value)) in words:
        return words[word]
    if source.options.scale.holds(as_number(value)) and all(type(as_number(each)) is str for each in words):
        return as_number(value)
    return Unlisted(value if isinstance(value, str) else json.dumps(value))


def _level(word: str, key: str) -> int | None:
    """How relevant a word says that a document is, under a key of that name; None if we cannot tell."""
    word = word_of(word)
    for answer, pattern in _BARE.items():
        if re.fullmatch(pattern, word):
            return None if polarity(key) == 0 else 3 * ((answer == "yes") == (polarity(key) > 0))
    if polarity(key) < 0:
        return None
    return next((level for level, pattern in enumerate(_LEVELS) if re.fullmatch(pattern, word)), None)


def is_verdict(value: Any) -> bool:
    """Whether a word says how relevant something is. A lone letter could say anything."""
    return says_no(value) or (len(str(value).encode()) > 1 and _level(value, "") is not None)


def _offered_words(source: Input, new: Iterable[str]) -> str:
    """A whole --grades with these words too; "" unless each is understood, and those that it has keep their grades."""
    levels = {}
    for word in [*source.options.grades, *new]:
        level = _level(word, source.grade_key)
        if level is None or re.search("[,，]", word):
            return ""
        levels[word] = level
    steps = sorted({0, *levels.values()})
    grades = {word: steps.index(levels[word]) for word in sorted(levels, key=lambda word: (-levels[word], word))}
    if any(grades[word] != grade for word, grade in source.options.grades.items()):
        return ""
    return pasted(",".join(f"{word}={grade}" for word, grade in grades.items()))


def advice(source: Input, odd: Iterable[Any], highest: float) -> str:
    """A flag that reads all the odd grades. `highest` is the best of the sound ones."""
    values = list(odd)
    given = source.options.grades
    if not given and all(type(value) in (int, float) and 0 <= value <= 10**9 for value in values):
        most = max(highest, *values)
        top = next((top for top in (1, 4, 5, 10, 100) if most <= top), math.ceil(most))
        return f"for a scale from 0 to {top}, pass --max-grade {top}"
    words = list({word_of(value): value if isinstance(value, str) else word_of(value) for value in values}.values())
    plain = all(type(v) is bool or (type(v) is str and v.strip() and type(as_number(v)) is str) for v in values)
    if given or (plain and len(words) <= _MOST_WORDS):
        if flag := _offered_words(source, words) if given or highest < 0 else "":
            return f"give the words their numbers, after checking these: --grades {flag}"
        named = ", ".join(map(show, words[:_MOST_WORDS]))
        return f"give each of {named} its number, 0 if it is not relevant, as WORD=N,WORD=N after the flag --grades"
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
