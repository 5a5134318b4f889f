"""What the reports say of a run's history."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..analyses.comparable import reasons_in_words
from ..analyses.evidence import between
from ..analyses.figures import Curves, Line
from ..core import Block, Bullets, Evaluation, Heading, Json, Run, Voice
from ..stats import MIN_UNITS

_BROKEN_SHOWN = 3


class Course(NamedTuple):
    data: Json  # for report.json
    first: Run | None = None
    means: Sequence[tuple[str, float]] = ()  # each night's file, and its mean over the drift's queries


def _drift_sentences(say: Voice, evaluation: Evaluation, name: str, course: Course) -> Iterator[str]:
    drift = course.data["drift"]
    delta, interval = drift["delta"], drift["ci95"]
    if delta is None:
        template = "**{name} cannot be compared with {since:60}**."
    elif not round(delta, 4):
        template = "**{name} has not drifted** since {since:60}: {metric} is the same over {n} {n:query|queries}."
    elif delta < 0:
        template = "**{name} has fallen since {since:60}**: {metric} {delta:+.4f} over {n} {n:query|queries}."
    else:
        template = "**{name} has risen since {since:60}**: {metric} {delta:+.4f} over {n} {n:query|queries}."
    metric = evaluation.lead_title
    yield say(template, name=name, since=drift["since"], metric=metric, delta=delta, n=drift["queries"])
    if interval and round(delta, 4):
        is_clear = drift["queries"] >= MIN_UNITS and (interval[1] < 0 or interval[0] > 0)
        template = "The 95% interval is {ends}." if is_clear else "That may be chance (95% interval {ends})."
        yield say(template, ends=between(say, interval))
    if shallow := drift.get("to_first_depth"):
        template = "The first lists end at rank {depth}; to that depth it is {delta:+.4f}."
        yield say(template, depth=shallow["depth"], delta=shallow["by_metric"][evaluation.lead])
    if broken := [row["query_id"] for row in course.data["broken"]]:
        sentence = say("{n} {n:query is|queries are} worse than then.", n=len(broken))
        yield say.link(sentence, name, broken, against=course.first)
    if drift["not_comparable"]:
        yield say("{reasons}.", reasons=reasons_in_words(say, drift["not_comparable"], name))


def _line_sentences(say: Voice, course: Course) -> Iterator[str]:
    means = course.means
    template = "Over {nights} runs and those {n} {n:query|queries}: {first:.4f} to {last:.4f}."
    yield say(template, nights=len(means), n=course.data["drift"]["queries"], first=means[0][1], last=means[-1][1])
    delta, file = min((mean - before, file) for (_, before), (file, mean) in zip(means, means[1:]))
    if len(means) > 2 and round(delta, 4) < 0:
        yield say("The largest fall, {delta:+.4f}, came with {file:60}.", delta=delta, file=file)


def _plot(say: Voice, evaluation: Evaluation, name: str, course: Course) -> Curves:
    metric = evaluation.lead_title
    line = Line(say.show(name, "60"), [(place, mean) for place, (_, mean) in enumerate(course.means)])
    files = [say.show(file, "60") for file, _ in course.means]
    note = say("Every run is scored under today's labels; the last is today's.")
    return Curves(say("{metric} over time", metric=metric), note, say("Night"), metric, [line], x_names=files)


def _query_blocks(say: Voice, evaluation: Evaluation, name: str, course: Course) -> Iterator[Block]:
    flapping = course.data["flapping"]
    only_flapping = set(flapping)
    broken = [row for row in course.data["broken"] if row["query_id"] not in only_flapping]
    lines = []
    for row in broken[: say.room if say.on_page else _BROKEN_SHOWN]:
        query = say.query(row["query_id"], evaluation.labels.queries[row["query_id"]])
        query = say.link(query, name, [row["query_id"]], against=course.first)
        lines.append(say("{query} {delta:+.4f}, worse since {since:60}.", query=query, **row))
    if lines:
        yield Block("detail", Bullets(lines))
        yield from say.hidden("detail", len(broken), len(lines))
    if flapping:
        template = "{n} {n:query only flaps|queries only flap}, falling and coming back: {ids:40}."
        yield Block("detail", say(template, n=len(flapping), ids=flapping, name=name))


def blocks(say: Voice, evaluation: Evaluation, courses: Mapping[str, Course]) -> Iterator[Block]:
    names = [name for name, course in courses.items() if course.first]
    names.sort(key=lambda name: courses[name].data["drift"]["delta"] or 0)
    if not names:
        yield Block("decision", say("The history has no earlier run to compare with."))
    shown = names[: say.room if say.on_page else 2]
    for name in shown:
        course = courses[name]
        yield Block("decision", say.paragraph(_drift_sentences(say, evaluation, name, course)))
        if course.means:
            yield Block("detail", Heading(say("History of {name:60}", name=name)))
            yield Block("detail", say.paragraph(_line_sentences(say, course)))
            yield Block("detail", _plot(say, evaluation, name, course))
            yield from _query_blocks(say, evaluation, name, course)
    yield from say.hidden("decision", len(names), len(shown))
