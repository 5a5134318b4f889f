"""Where search changed: the lead metric within each category, and within each value of a key of --by.

Some slice always looks worse than the others, so the reports name one only if it stands out from chance. `standouts`
tests that with or without --significance, which adds the figures.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from ..core import (
    NO_CATEGORY,
    TIE,
    Block,
    Evaluation,
    Finding,
    Heading,
    Json,
    Message,
    Own,
    Table,
    Voice,
    is_number,
    natural,
    with_deltas,
)
from ..read.names import fold
from ..read.values import as_number
from ..stats import MIN_UNITS

_MOST_NUMBERS = 8  # more of them fall into bands
_BANDS = 4
_ROWS = 10  # in report.md
_PAGE_ROWS = 1000
_PLOTTED = 16
_NAMED = 3  # in a sentence


class Slice(NamedTuple):
    key: str
    value: str
    query_ids: Sequence[str]  # the scored ones

    # What it shows of one run.
    figure: float | None = None  # the delta; with one run, the mean. None if its queries have no weight
    stands_out: int = 0  # -1 if it is lower than chance would explain, and 1 if it is higher
    verdict: str = "too_few_queries"
    ci95: Sequence[float] | None = None
    p_adjusted: float | None = None

    def name(self, say: Voice, with_key: bool = True) -> str:
        key = say("Category") if self.key == "category" else say.show(self.key, "40")
        value = say("(none)") if self.value == NO_CATEGORY else say.show(self.value, "" if say.on_page else "40")
        return say("{key} = {value}", key=key, value=value) if with_key else value

    def link(self, say: Voice, run: str, with_key: bool = True) -> str:
        return say.link(self.name(say, with_key), run, self.query_ids, self.name(say))

    @property
    def is_small(self) -> bool:
        return self.figure is None or len(self.query_ids) < MIN_UNITS


# ---- Which queries are in which slice ----------------------------------------------------------


def _bands(numbers: Mapping[str, float], sizes: Mapping[str, int]) -> dict[str, str]:
    """The band of each numeral, in order. The bands are as equal as they can be with each number in only one."""
    ordered = sorted(numbers, key=numbers.__getitem__)
    below = [0, *accumulate(map(sizes.__getitem__, ordered))]
    gaps = [place for place in range(1, len(ordered)) if numbers[ordered[place - 1]] < numbers[ordered[place]]]
    cuts = [0]
    for left in range(_BANDS, 1, -1):
        fair = below[cuts[-1]] + (below[-1] - below[cuts[-1]]) / left
        free = [place for place in gaps[: len(gaps) - (left - 2)] if place > cuts[-1]]
        cuts.append(min((abs(below[place] - fair), place) for place in free)[1])
    names = {}
    for start, end in zip(cuts, [*cuts[1:], len(ordered)]):
        low, high = numbers[ordered[start]], numbers[ordered[end - 1]]
        names.update(dict.fromkeys(ordered[start:end], f"{low}" if low == high else f"{low}..{high}"))
    return names


def _slices_by(evaluation: Evaluation, key: str, tags: Mapping[str, Any]) -> Iterator[Slice]:
    sizes = Counter(tag for query_id in evaluation.scored for tag in tags.get(query_id, ()))
    numbers = {tag: number for tag in sorted(sizes) if is_number(number := as_number(tag))}
    if len(set(numbers.values())) > _MOST_NUMBERS:
        names = _bands(numbers, sizes)
    else:
        names = {tag: tag for tag in sorted(numbers, key=numbers.__getitem__)}
    names.update((tag, tag) for tag in sorted(sizes.keys() - numbers.keys(), key=natural))
    members: dict[str, list[str]] = {name: [] for name in [*names.values(), NO_CATEGORY]}
    for query_id in evaluation.scored:
        for name in {names[tag] for tag in tags.get(query_id, ())} or [NO_CATEGORY]:
            members[name].append(query_id)
    return (Slice(key, name, query_ids) for name, query_ids in members.items() if query_ids)


def slices_of(evaluation: Evaluation) -> list[Slice]:
    """Those of --by in its order, and then the categories, unless a key of --by gave the same."""
    found = [part for key, tags in evaluation.labels.tags.items() for part in _slices_by(evaluation, key, tags)]
    categories = {name: query_ids for name, query_ids in evaluation.categories.items() if query_ids}
    for key in evaluation.labels.tags:
        if fold(key) == "category" or categories == {part.value: part.query_ids for part in found if part.key == key}:
            return found
    return [*found, *(Slice("category", name, query_ids) for name, query_ids in categories.items())]


def _loosely(value: str) -> object:
    """What two spellings of one value have in common: "Long tail." and "long_tail", or "2" and "2.0"."""
    text = unicodedata.normalize("NFKC", value).casefold()
    number = as_number(text)
    return number if is_number(number) else re.sub(r"[-\s_]|[.。]$", "", text)


def _similar(slices: Sequence[Slice]) -> Iterator[Message]:
    """`suspicions` does this for the categories."""
    spellings: dict[tuple[str, object], list[str]] = {}
    for key, value, *_ in slices:
        if key != "category":
            spellings.setdefault((key, _loosely(value)), []).append(value)
    twins = {key: names for (key, _), names in reversed(spellings.items()) if len(names) > 1}
    for key, names in twins.items():
        template = "{name}: these categories differ only in case or punctuation, and are kept apart: {names}"
        yield Message("similar_categories", template, {"name": key, "names": names})


# ---- Saying it ---------------------------------------------------------------------------------


def _lowest_first(part: Slice) -> tuple[bool, float | None]:
    return part.figure is None, part.figure


def _chosen(evaluation: Evaluation, slices: Sequence[Slice], room: int) -> list[Slice]:
    """What stands out, the highest, and then the lowest of the slices large enough to tell anything."""
    highest = max((part for part in slices if not part.is_small), key=_lowest_first, default=None)
    urgent = sorted(
        slices, key=lambda part: (not part.stands_out, part is not highest, part.is_small, part.figure or 0)
    )
    kept = {(part.key, part.value) for part in urgent[:room]}
    chosen = [part for part in slices if (part.key, part.value) in kept]
    return chosen if evaluation.comparisons else sorted(chosen, key=_lowest_first)


def _standing_out(slices: Sequence[Slice], side: int) -> list[Slice]:
    """The furthest to that side first."""
    return sorted((part for part in slices if part.stands_out == side), key=lambda part: -side * (part.figure or 0))


def _listed(say: Voice, run: str, slices: Sequence[Slice], spec: str = "+.4f") -> str:
    template = "{name} ({figure} over {n} {n:query|queries})"
    items = [
        say(template, name=part.link(say, run), figure=Own(say.show(part.figure, spec)), n=len(part.query_ids))
        for part in slices[:_NAMED]
    ]
    shown = Own(say("; ").join(items))
    return say("{shown} and {n} more", shown=shown, n=len(slices) - _NAMED) if slices[_NAMED:] else shown


def _on_the_lowest(say: Voice, evaluation: Evaluation, name: str, slices: Sequence[Slice]) -> str:
    """A sentence that names the slices which are lower than chance would explain, or says that none is."""
    low, verdicts = _standing_out(slices, -1), {part.verdict for part in slices}
    if not evaluation.comparisons and low:
        template = "**It is weakest on {n:one slice|some slices}**, by more than chance would explain: {slices}."
    elif not evaluation.comparisons:
        template = "No slice is further below the mean than chance would explain."
    elif low and evaluation.lead_delta(name) > TIE:
        template = (
            "**The mean of {name} rose, but {n:one slice|some slices} fell**, "
            "by more than chance would explain: {slices}."
        )
    elif low:
        template = "**{name} lost most on {n:one slice|some slices}**, by more than chance would explain: {slices}."
    elif verdicts == {"too_few_queries"}:
        template = "Every slice has too few queries to tell a change from chance: that takes six queries or groups."
    elif "worse" in verdicts:
        template = "No slice of {name} is shown to have fallen further than the rest."
    else:
        template = "No slice of {name} fell by more than chance would explain."
    listed = _listed(say, name, low, "+.4f" if evaluation.comparisons else ".4f")
    return say(template, name=name, n=len(low), slices=listed)


def _table(say: Voice, evaluation: Evaluation, slices: Sequence[Slice]) -> Table:
    """Each run in detail, with the intervals of the one in focus."""
    by_key, focus, runs = bool(evaluation.labels.tags), evaluation.focus, evaluation.shown
    rows = [[say("Slice") if by_key else say("Category"), say("Scored"), *(say.show(run, "60") for run in runs)]]
    for part in slices:
        means = [
            evaluation.mean(evaluation.values(run, evaluation.lead, part.query_ids), part.query_ids) for run in runs
        ]
        cells = zip(runs, with_deltas(say, means))
        figures = [f"**{cell}**" if part.stands_out and run == focus else cell for run, cell in cells]
        rows.append([part.link(say, focus, by_key), str(len(part.query_ids)), *figures])
    if evaluation.options.significance and evaluation.comparisons:
        from .evidence import between

        rows[0].append(say("95% interval of {name:60}", name=focus))
        for row, part in zip(rows[1:], slices):
            row.append(say("too few queries") if part.p_adjusted is None else between(say, part.ci95))
    return Table(rows)


def _forest(say: Voice, evaluation: Evaluation, name: str, slices: Sequence[Slice]) -> Block:
    """Each slice's delta; with one run, how far it is from the mean."""
    from .figures import Delta, Forest

    if evaluation.comparisons:
        zero = 0.0
        title = say("{name} against {baseline}", name=name, baseline=evaluation.baseline)
        notes = [say("A slice is in colour only if it clearly moved against the mean, or further than the mean.")]
        rows = [Delta(say("All queries ({n:,})", n=len(evaluation.scored)), evaluation.lead_delta(name), faint=True)]
    else:
        zero = evaluation.lead_mean(name)
        title = say("Each slice against the mean of {mean:.4f}", mean=zero)
        notes = [say("Only a slice that stands out from chance is in colour.")]
        rows = []
    for part in _chosen(evaluation, slices, _PLOTTED):
        label = say("{name} ({n:,})", name=part.link(say, name, bool(evaluation.labels.tags)), n=len(part.query_ids))
        interval = part.ci95 if part.p_adjusted is not None and evaluation.options.significance else None
        if part.figure is not None:
            rows.append(Delta(label, part.figure - zero, interval, faint=not part.stands_out))
    if any(row.interval for row in rows):
        notes.append(say("Each 95% interval is for its slice alone."))
    if len(slices) > _PLOTTED:
        notes.append(say("This is {n} of the {total:,} slices.", n=_PLOTTED, total=len(slices)))
    return Block("detail", Forest(title, say.paragraph(notes), rows))


def _blocks(say: Voice, evaluation: Evaluation, by_run: Mapping[str, Sequence[Slice]]) -> Iterator[Block]:
    """The decision names a fall in any run that could be chosen. Only with --by does it also say that there is none."""
    focus, by_key, notes = evaluation.focus, evaluation.labels.tags, []
    for name, slices in by_run.items():
        sentence = _on_the_lowest(say, evaluation, name, slices)
        is_a_choice = name == focus or evaluation.lead_delta(name) > 0
        if (is_a_choice and _standing_out(slices, -1)) or (name == focus and by_key):
            yield Block("decision", sentence)
        elif name == focus:
            notes.append(sentence)
    if high := _standing_out(by_run[focus], 1):
        notes.append(say("{name} gained most on {slices}.", name=focus, slices=_listed(say, focus, high)))
    shown = _chosen(evaluation, by_run[focus], _PAGE_ROWS if say.on_page else _ROWS)
    role = "means" if say.in_terminal and by_key else "detail"
    notes += [str(block.content) for block in say.hidden(role, len(by_run[focus]), len(shown))]
    title = say("{metric} by slice" if by_key else "{metric} by category", metric=evaluation.lead_title)
    yield Block("detail", Heading(title))
    yield Block(role, _table(say, evaluation, shown))
    yield Block(role, say.paragraph(notes))
    if say.on_page:
        yield from (_forest(say, evaluation, name, slices) for name, slices in by_run.items())


def _row(evaluation: Evaluation, part: Slice) -> Json:
    row = {"key": part.key, "value": part.value, "queries": len(part.query_ids)}
    if not evaluation.comparisons:
        return {**row, "mean": part.figure, "stands_out": bool(part.stands_out)}
    test = {
        "ci95": part.ci95,
        "p_adjusted": part.p_adjusted,
        "verdict": part.verdict,
        "stands_out": bool(part.stands_out),
    }
    return {**row, "delta": part.figure, **(test if evaluation.options.significance else {})}


def _in_run(evaluation: Evaluation, slices: Sequence[Slice], name: str) -> Sequence[Slice]:
    """With their figures, and tested if a report can show what the test finds."""
    figures = evaluation.deltas if evaluation.comparisons else evaluation.values
    values = dict(zip(evaluation.scored, figures(name, evaluation.lead)))
    slices = [
        part._replace(figure=evaluation.mean(map(values.__getitem__, part.query_ids), part.query_ids))
        for part in slices
    ]
    can_tell = name in evaluation.shown and not all(part.is_small for part in slices)
    if evaluation.comparisons and not (can_tell or evaluation.options.significance):
        return slices
    from .standouts import moved, weak

    found = (moved if evaluation.comparisons else weak)(evaluation, name, [part.query_ids for part in slices], values)
    return [part._replace(**fields) for part, fields in zip(slices, found)]


def analyse(evaluation: Evaluation) -> Finding:
    if not (slices := slices_of(evaluation)):
        return Finding()
    by_run = {name: _in_run(evaluation, slices, name) for name in evaluation.comparisons or evaluation.runs}
    rows = {name: {"slices": [_row(evaluation, part) for part in each]} for name, each in by_run.items()}
    shown = {name: by_run[name] for name in [evaluation.focus, *evaluation.shown[1:]]}
    data = {"comparisons" if evaluation.comparisons else "runs": rows}
    return Finding(data, list(_similar(slices)), lambda say: _blocks(say, evaluation, shown))
