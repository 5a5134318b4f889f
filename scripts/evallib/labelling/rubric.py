"""The grades that a grader may give, and what each one means."""

from __future__ import annotations

from typing import NamedTuple

from ..core import Options, Voice
from ..read import sheets

_MOST_WHOLE = 9  # a scale up to here has a button, and a key, for each whole grade
_ANCHORS = 6  # the grades of a wider scale that are explained


class Meaning(NamedTuple):
    name: str  # short enough for a button
    detail: str = ""


class Rubric(NamedTuple):
    steps: list[float]  # the grades that have a meaning in words, from 0 up
    words: dict[float, str]  # those that --grades has its own word for
    is_continuous: bool  # then any number between the steps is a grade too

    @property
    def top(self) -> float:
        return self.steps[-1]

    def meanings(self, say: Voice) -> dict[float, Meaning]:
        """The user's own word for each step, or else ours."""
        ours = _ladder(say, len(self.steps))
        return {
            grade: Meaning(say.show(self.words[grade], "40")) if grade in self.words else meaning
            for grade, meaning in zip(self.steps, ours)
        }


def _ladder(say: Voice, size: int) -> list[Meaning]:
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
    if size == 4:
        return [none, topic, partly, fully]
    if size == 5:
        return [none, topic, partly, fully, perfect]
    between = [topic, partly, mostly, fully]
    inner = size - 2
    return [none, *(between[step * len(between) // inner] for step in range(inner)), perfect]


def _anchors(top: float) -> list[float]:
    if top <= _MOST_WHOLE and top == int(top):
        return list(range(int(top) + 1))
    inner = [round(top * step / (_ANCHORS - 1), 1) for step in range(1, _ANCHORS - 1)]
    return [0, *(int(grade) if grade == int(grade) else grade for grade in inner), top]


def rubric_of(options: Options, top: float = 4) -> Rubric:
    """The scale that --grades or --max-grade states, or else the whole numbers up to `top`."""
    if not options.grades:
        stated = options.scale.max_grade
        return Rubric(_anchors(stated or top), {}, is_continuous=bool(stated))
    words: dict[float, str] = {}
    for word, grade in options.grades.items():
        if word[0].isalpha() and word not in ("true", "false"):
            words.setdefault(grade, word[0].upper() + word[1:])
    return Rubric(sheets.listed_grades(options), words, is_continuous=False)
