"""A round of grading: its purpose, its scale and its guidance.

The round travels in the page and in the column grading_round of the file that comes back. So a browser keeps each
round's grades apart, and `merge` knows the scale without a flag.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..core import Options, Voice, texts_of
from ..flags import settings
from ..read import sheets

USUAL_TOP = 4
_MOST_WHOLE = 9  # a scale up to here has a button for each whole grade
_ANCHORS = 6  # the grades of a wider scale that are explained


class Meaning(NamedTuple):
    name: str  # short enough for a button
    detail: str = ""


class Round(NamedTuple):
    purpose: str = "grades"  # or audit, or conflicts
    grades: Mapping[str, float] = {}  # the value of --grades
    max_grade: float | None = None  # the value of --max-grade
    top: int = USUAL_TOP  # the highest grade if neither is given; an audit ends at the model's highest
    note: Sequence[str] = ()

    def cell(self) -> str:
        """The fields that are not the usual ones, as JSON. It is ASCII, so that no code page can change it."""
        stated = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        return sheets.guard_id(json.dumps({"purpose": self.purpose, **stated}))

    @property
    def is_continuous(self) -> bool:
        """Whether any number between the steps is a grade too."""
        return bool(self.max_grade) and not self.grades

    @property
    def steps(self) -> list[float]:
        """The grades that have a button and a meaning, from 0 up."""
        if self.grades:
            return sheets.listed_grades(self.grades)
        top = self.max_grade or self.top
        if top <= _MOST_WHOLE and top == int(top):
            return list(range(int(top) + 1))
        inner = [round(top * step / (_ANCHORS - 1), 1) for step in range(1, _ANCHORS - 1)]
        return [0, *(int(grade) if grade == int(grade) else grade for grade in inner), top]

    def shares_scale(self, other: Round) -> bool:
        """Whether the grades of both rounds can stand in one set of labels. Their words may differ."""
        return self._replace(top=USUAL_TOP).steps == other._replace(top=USUAL_TOP).steps

    def meanings(self, say: Voice) -> dict[float, Meaning]:
        """The user's own word for each step, or else ours."""
        meanings = dict(zip(self.steps, _our_meanings(say, len(self.steps))))
        for word, grade in reversed(list(self.grades.items())):  # of several words for a grade, the first is shown
            if word[0].isalpha() and word not in ("true", "false"):
                meanings[grade] = Meaning(say.show(word.capitalize(), "40"))
        return meanings


def round_of(purpose: str, options: Options, note: Sequence[str] | None, top: float = USUAL_TOP) -> Round:
    """The round that the flags state."""
    if options.grades or options.scale.max_grade:
        top = USUAL_TOP
    return Round(purpose, options.grades, options.scale.max_grade, int(top), tuple(note or ()))


def parse_round(text: str) -> Round | None:
    """The round in a sheet's cell, checked as its flags would be. None if the cell is damaged."""
    try:
        found = Round(**json.loads(text))
        options = settings({"grades": found.grades or None, "max_grade": found.max_grade}, [])
        note = texts_of(found.note)
    except (ValueError, TypeError, RecursionError):
        return None
    return round_of(found.purpose, options, note, found.top) if found.top in range(1, USUAL_TOP + 1) else None


def _our_meanings(say: Voice, size: int) -> list[Meaning]:
    """A meaning for each of so many steps. Of more than six, neighbours share one."""
    none = Meaning(say("Not relevant"), say("It has nothing to do with the question."))
    topic = Meaning(say("On topic"), say("It is on the topic, but of little help."))
    partly = Meaning(say("Answers in part"), say("It answers a part of the question."))
    mostly = Meaning(say("Answers most"), say("It answers most of the question."))
    fully = Meaning(say("Answers it"), say("It answers the whole question."))
    perfect = Meaning(say("Perfect"), say("It is the very document that was wanted."))
    if size <= 3:
        none = none._replace(detail=say("It does not help to answer the question."))
    if size == 2:
        return [none, Meaning(say("Helpful"), say("It helps to answer the question."))]
    if size == 3:
        return [none, partly, fully]
    if size <= 5:
        return [none, topic, partly, fully, perfect][:size]
    between = [topic, partly, mostly, fully]
    inner = size - 2
    return [none, *(between[step * len(between) // inner] for step in range(inner)), perfect]
