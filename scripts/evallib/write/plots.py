"""The page's plots, as inline SVG. Each is drawn only if there is data for it, and none rests on colour alone."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from itertools import accumulate
from typing import NamedTuple

from ..analyses import selection
from ..analyses.figures import Curves, Delta, Forest, Line, Point
from ..core import Evaluation, Voice
from ..match.passages import down_to
from .markup import spell, unmarked

_WIDTH, _HEIGHT = 460, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 444, 24, 208  # of the area inside the axes
_TIE = 1e-12
_ROWS = 15  # of deltas
_SORTED_PLOTS = 3
_DEEPEST = 1000
# A shape for each run that a legend names, around (0, 0). The style sheet gives each a colour and a dash too.
_SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z", "M-3.6-3.6h7.2v7.2h-7.2z", "M0-5l4.6 8.4h-9.2z",
    "M0-5l5 5-5 5-5-5z", "M0 5l4.6-8.4h-9.2z", "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
)  # fmt: skip


class _Axis(NamedTuple):
    """The first and last tick are its ends."""

    ticks: Sequence[float]
    start: float
    end: float
    warp: Callable[[float], float] = float

    def at(self, value: float) -> float:
        low, high = self.warp(self.ticks[0]), self.warp(self.ticks[-1])
        return round(self.start + (self.end - self.start) * (self.warp(value) - low) / (high - low), 1)


def ticks(values: Iterable[float]) -> list[float]:
    """Round numbers that span the values: 0.03 and 0.47 give 0, 0.1, ... 0.5."""
    low, *_, high = sorted([*values] * 2)
    span = high - low if high - low > 1e-6 * max(1, abs(high)) else max(abs(high), 0.1) / 2
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5 + 1e-9)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [round(n * step, 12) for n in range(first, max(last, first + 1) + 1)]


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{style}">{escape(unmarked(text))}</text>'


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},g}".replace("-", "−") if value else "0"


def _columns(text: str) -> list[int]:
    return [2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text]


def _fitted(text: str, columns: int = 20) -> str:
    """Cut the middle, since the names of runs differ at either end."""
    if sum(widths := _columns(text)) <= columns:
        return text
    head, tail = (sum(total < columns / 2 for total in accumulate(each)) for each in (widths, widths[::-1]))
    return f"{text[:head]}…{text[-tail:]}"


def _marker(style: int, x: float, y: float, title: str = "") -> str:
    tip = title and f"<title>{escape(unmarked(title))}</title>"
    return f'<path class="marker s{style}" transform="translate({x:g} {y:g})" d="{_SHAPES[style]}">{tip}</path>'


def _figure(title: str, note: str, parts: Iterable[str], legend: str = "", height: int = _HEIGHT) -> str:
    return (
        f"<figure><figcaption><b>{spell(title)}</b><span>{spell(note)}</span></figcaption>\n"
        f'<svg class="plot" viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(unmarked(title))}">'
        f"{''.join(parts)}</svg>{legend}</figure>"
    )


def _frame(x: _Axis | None, y: _Axis, x_title: str, y_title: str, sign: str = "") -> Iterator[str]:
    for tick in y.ticks:
        yield f'<path class="{"grid" if tick else "zero"}" d="M{_LEFT} {y.at(tick):g}H{_RIGHT}"/>'
        yield _text(_LEFT - 8, y.at(tick) + 4, _number(tick, sign), "end")
    if x:
        yield from (_text(x.at(tick), _BOTTOM + 18, _number(tick), "middle") for tick in x.ticks)
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 5, x_title, "middle")
    yield _text(0, 11, y_title, "start")


def _named(evaluation: Evaluation) -> list[str]:
    """The runs that get a shape of their own."""
    return list(evaluation.runs) if len(evaluation.runs) <= len(_SHAPES) else evaluation.shown[: len(_SHAPES)]


def _legend(names: Mapping[int, str], lines: bool) -> str:
    """The names are by their styles."""
    items = []
    for style, name in names.items():
        line = f'<path class="line s{style}" d="M0 6H36"/>' * lines
        key = f'<svg viewBox="0 0 36 12" aria-hidden="true">{line}{_marker(style, 18 if lines else 30, 6)}</svg>'
        items.append(f"<li>{key}{spell(name)}</li>")
    return f'<ul class="legend">{"".join(items)}</ul>'


# ---- Deltas and their intervals ----------------------------------------------------------------


def forest(say: Voice, figure: Forest) -> str:
    title, note, rows = figure
    labels, step = [_fitted(unmarked(row.label)) for row in rows], min(44, max(20, 200 // len(rows)))
    left, bottom = 24 + 7 * max(sum(_columns(label)) for label in labels), 4 + step * len(rows)
    x = _Axis(ticks([0, *(v for row in rows for v in (row.value, *(row.interval or ())))]), left, _WIDTH - 76)
    parts = [f'<path class="{"grid" if tick else "zero"}" d="M{x.at(tick):g} 4V{bottom}"/>' for tick in x.ticks]
    every = 1 if (x.end - x.start) / len(x.ticks) > 38 else 2
    labelled = x.ticks[x.ticks.index(0) % every :: every]
    parts += [_text(x.at(tick), bottom + 17, _number(tick, "+"), "middle") for tick in labelled]
    for place, (label, (name, value, interval, faint)) in enumerate(zip(labels, rows)):
        y = 4 + step * (place + 0.5)
        style = "level" if faint or abs(value) <= _TIE else "gain" if value > 0 else "loss"
        number, tip = say.show(value, "+.4f"), unmarked(name)
        if interval:
            tip = unmarked(say("{name}: {message}", name=name, message=_between(say, interval)))
        parts.append(f'<g class="{style}"><title>{escape(tip)}</title>{_text(0, y + 4, label, "start ink")}')
        if interval:
            parts.append(
                f'<path class="interval" d="M{x.at(interval[0]):g} {y - 4:g}v8m0-4H{x.at(interval[1]):g}m0-4v8"/>'
            )
        parts.append(f'<circle cx="{x.at(value):g}" cy="{y:g}" r="4"/>{_text(_WIDTH, y + 4, number, "end ink")}</g>')
    return _figure(title, note, parts, height=bottom + 24)


def _between(say: Voice, ends: Sequence[float]) -> str:
    return say("{low:+.4f} to {high:+.4f}", low=ends[0], high=ends[1])


def _audit(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    for comparison in evaluation.data["comparisons"].values():
        if audit := comparison.get("audit"):
            rows = [
                Delta(say("By the model"), audit["model_delta"], None),
                Delta(say("These queries"), audit["delta"], audit["ci95"]),
                Delta(say("Queries like them"), audit["delta"], audit["ci95_population"]),
            ]
            title = say("Audit: the delta of DCG@{k}", k=evaluation.options.k[0])
            yield forest(say, Forest(title, say("The lower two are by a person's grades, with 95% intervals."), rows))


def _deltas(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    """A row for each candidate; a lone one has a row for each metric, the lead first."""
    comparisons, lead, baseline = evaluation.data["comparisons"], evaluation.lead, evaluation.baseline

    def row(label: str, name: str, key: str) -> Delta:
        test = comparisons[name].get("evidence", {}).get("tests", {}).get(key, {})
        return Delta(label, comparisons[name]["delta"][key], test.get("ci95"))

    if len(comparisons) == 1:
        (name,) = comparisons
        title = say("{name} against {baseline}", name=name, baseline=baseline)
        rows = [row(evaluation.columns[key].title, name, key) for key in dict.fromkeys([lead, *evaluation.columns])]
    else:
        title = say("{metric} against {baseline}", metric=evaluation.columns[lead].title, baseline=baseline)
        rows = sorted((row(say.show(name), name, lead) for name in comparisons), key=lambda each: -each.value)
    if any(each.interval for each in rows):
        notes = [say("Each delta with its 95% interval, which is for that comparison alone.")]
    elif evaluation.options.significance:
        notes = [say("There are too few queries for intervals.")]
    else:
        notes = [say("These deltas may be chance; --significance adds their intervals.")]
    if rows:
        notes += [str(block.content) for block in say.hidden("detail", len(rows), _ROWS)]
        yield forest(say, Forest(title, say.paragraph(notes), rows[:_ROWS]))


# ---- A value for each query --------------------------------------------------------------------


def _sorted_bars(title: str, note: str, values: Iterable[float], titles: tuple[str, str], signed: bool) -> str:
    """With more queries than columns, evenly spaced ones stand for the rest, the first and the last among them."""
    ordered, columns = sorted(values), _RIGHT - _LEFT
    y = _Axis(ticks([0, ordered[0], ordered[-1]] if signed else [0, 1]), _BOTTOM, _TOP)
    total = len(ordered)
    if total > columns:
        ordered = [ordered[round(n * (total - 1) / (columns - 1))] for n in range(columns)]
    width, paths = columns / len(ordered), {"loss": "", "gain": ""}
    bar = width * (0.8 if width > 4 else 1)
    for place, value in enumerate(ordered):
        if abs(value) > _TIE:
            box = f"M{_LEFT + place * width:.2f} {y.at(0):g}V{y.at(value):g}h{bar:.2f}V{y.at(0):g}z"
            paths["loss" if value < 0 else "gain"] += box
    parts = [*_frame(None, y, *titles, sign="+" * signed)]
    parts += [f'<path class="bars {style}" d="{path}"/>' for style, path in paths.items() if path]
    parts += [_text(_LEFT, _BOTTOM + 18, "1", "start"), _text(_RIGHT, _BOTTOM + 18, f"{total:,}", "end")]
    return _figure(title, note, parts)


def _by_query(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    lead, across = evaluation.lead, say("Queries, sorted")
    metric = evaluation.columns[lead].title
    if len(evaluation.runs) == 1 and evaluation.scored:
        values = evaluation.values(evaluation.baseline, lead)
        note = say("Queries that score 0: {n} of {total}.", n=values.count(0), total=len(values))
        yield _sorted_bars(say("{metric} by query", metric=metric), note, values, (across, metric), False)
    for name in evaluation.shown[1 : 1 + _SORTED_PLOTS]:
        comparison = evaluation.data["comparisons"][name]
        title = say("Change by query: {name}", name=name)
        if "overlap" in comparison:
            changes = [1 - row["rbo"] for row in comparison["overlap"]["most_changed"]]
            changes += [0] * (len(evaluation.labels.queries) - len(changes))
            note = say(
                "0 is the same list as in {baseline}, and 1 has nothing in common.", baseline=evaluation.baseline
            )
            yield _sorted_bars(title, note, changes, (across, "1 − RBO"), False)
        elif evaluation.scored:
            note = say("Queries: {wins} better, {ties} the same, {losses} worse.", **comparison)
            titles = (
                across,
                say("{metric} against {baseline}", metric=metric, baseline=_short(say, evaluation.baseline)),
            )
            yield _sorted_bars(title, note, evaluation.deltas(name, lead), titles, True)


def _short(say: Voice, name: str) -> str:
    return say.show(name, "24")


# ---- Recall, and what it costs -----------------------------------------------------------------


def recall_by_depth(evaluation: Evaluation, name: str) -> list[float]:
    """The mean recall at each rank from 1, as far as the run's lists go."""
    run, scale, weights = evaluation.runs[name], evaluation.options.scale, evaluation.weights
    deepest = min(_DEEPEST, max((run.answer(query_id).length for query_id in evaluation.scored), default=0))
    gains, total = [0.0] * deepest, math.fsum(weights.values()) if weights else len(evaluation.scored)
    for query_id in evaluation.scored:
        relevant = sum(map(scale.relevant, evaluation.labels.queries[query_id].ideal))
        for rank, grade, _ in run.answer(query_id).judged:
            if rank <= deepest and scale.relevant(grade):
                gains[rank - 1] += (weights[query_id] if weights else 1) / total / relevant
    return list(accumulate(gains))


def recall_by_context(evaluation: Evaluation, name: str) -> list[Point]:
    """At some depths, the mean of the characters returned and that of the text recall."""
    scored, points = evaluation.scored, []
    covers = [match and match.cover for match in (evaluation.runs[name].answer(q).cover for q in scored)]
    deepest = max((len(cover.raw) for cover in covers if cover), default=0)
    for depth in sorted({math.ceil(deepest * (n / 40) ** 2) for n in range(1, 41)} - {0}):
        size = evaluation.mean((down_to(each.raw, depth) if each else 0 for each in covers), scored)
        recall = evaluation.mean((down_to(each.covered, depth) / each.total if each else 0 for each in covers), scored)
        points.append((size or 0.0, recall or 0.0))
    return points


def _x_axis(figure: Curves) -> _Axis:
    across = [x for line in figure.lines for x, _ in line.points]
    if figure.x_names:
        return _Axis([0, max(1, len(figure.x_names) - 1)], _LEFT, _RIGHT)
    if not figure.by_rank:
        return _Axis(ticks(across), _LEFT, _RIGHT - 6)
    deepest = int(max(across))
    if deepest > 30:
        steps = [n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500) if 1.4 * n < deepest]
        return _Axis([*steps, deepest], _LEFT, _RIGHT, math.log)
    step = 1 if deepest <= 10 else 5
    return _Axis(sorted({1, *range(step, deepest - step // 3, step), deepest}), _LEFT, _RIGHT)


def _named_ticks(x: _Axis, names: Sequence[str]) -> Iterator[str]:
    """All the names if they fit, and else the first and the last."""
    labels = [_fitted(unmarked(name), 26) for name in names]
    fit = 8 * len(labels) * max(sum(_columns(label)) for label in labels) <= _RIGHT - _LEFT
    for place, label in enumerate(labels):
        anchor = "start" if place == 0 else "end" if place == len(labels) - 1 else "middle"
        if fit or anchor != "middle":
            yield _text(x.at(place), _BOTTOM + 18, label, anchor)


def curves(figure: Curves) -> str:
    lines = {style: line for style, line in enumerate(figure.lines[: len(_SHAPES)]) if line.points}
    if not lines:
        return ""
    heights = [up for line in lines.values() for _, up in line.points]
    x, y = _x_axis(figure), _Axis(ticks([0, *heights] if figure.from_zero else heights), _BOTTOM, _TOP)
    parts = list(_frame(None if figure.x_names else x, y, figure.x_title, figure.y_title))
    if figure.x_names:
        parts += _named_ticks(x, figure.x_names)
    for style, line in lines.items():
        spots = [(x.at(across), y.at(up)) for across, up in line.points]
        parts.append(f'<path class="line s{style}" d="M{"L".join(f"{a:g} {b:g}" for a, b in spots)}"/>')
        last = math.inf
        for spot, (across, up) in zip(spots[::-1], line.points[::-1]):
            if abs(last - spot[0]) >= 32:
                name = figure.x_names[int(across)] if figure.x_names else _number(across)
                parts.append(_marker(style, *spot, f"{name}: {up:.4f}"))
                last = spot[0]
    if mark := figure.mark:
        across, up = x.at(mark.x), y.at(mark.y)
        anchor = "start" if across < _WIDTH / 3 else "end" if across > 2 * _WIDTH / 3 else "middle"
        parts.append(f'<circle class="mark" cx="{across:g}" cy="{up:g}" r="8"/>')
        parts.append(_text(across, up - 14 if up > _TOP + 14 else up + 24, mark.label, f"{anchor} ink halo"))
    legend = _legend({style: line.name for style, line in lines.items()}, lines=True)
    return _figure(figure.title, figure.note, parts, legend)


def _by_depth(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    lines = [
        Line(say.show(name, "60"), list(enumerate(recall_by_depth(evaluation, name), 1))) for name in _named(evaluation)
    ]
    if any(len(line.points) > 1 for line in lines):
        note = say("A curve that still rises at its end would gain from a deeper list.")
        yield curves(Curves(say("Recall by depth"), note, say("Depth"), "Recall", lines, from_zero=True, by_rank=True))


def _by_context(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    lines = [Line(say.show(name, "60"), recall_by_context(evaluation, name)) for name in _named(evaluation)]
    if any(line.points for line in lines):
        note = say("Each point is one depth. At the same size of context, the higher curve finds more.")
        titles = say("Mean characters returned"), "Text-Recall"
        yield curves(Curves(say("Recall by context"), note, *titles, lines, from_zero=True))


def _by_latency(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    runs, metric, named = evaluation.data["runs"], evaluation.columns[evaluation.lead].title, _named(evaluation)
    timed = [name for name in selection.best_first(evaluation) if runs[name]["latency_ms"]["samples"]]
    points = {name: (min(runs[name]["latency_ms"]["p95"], 1e15), runs[name]["mean"][evaluation.lead]) for name in timed}
    if len(points) > 1:
        x = _Axis(ticks([0, *(p95 for p95, _ in points.values())]), _LEFT, _RIGHT - 6)
        y = _Axis(ticks([0, *(mean for _, mean in points.values())]), _BOTTOM, _TOP)
        parts = list(_frame(x, y, say("p95 (ms)"), metric))
        for name, (p95, mean) in reversed(points.items()):
            tip = f"{say.show(name)}: {mean:.4f}, {p95:,.1f} ms"
            if name in named:
                parts.append(_marker(named.index(name), x.at(p95), y.at(mean), tip))
            else:
                spot = f'cx="{x.at(p95):g}" cy="{y.at(mean):g}"'
                parts.append(f'<circle class="other" {spot} r="3"><title>{escape(unmarked(tip))}</title></circle>')
        legend = _legend({n: say.show(name, "60") for n, name in enumerate(named) if name in points}, lines=False)
        yield _figure(say("Quality against latency"), say("Up and to the left is better."), parts, legend)


def figures(say: Voice, evaluation: Evaluation) -> list[str]:
    recall = _by_context if evaluation.labels.targets else _by_depth
    plots = [_audit, _deltas, _by_query, recall, _by_latency] if evaluation.scored else [_by_query]
    return [figure for plot in plots for figure in plot(say, evaluation)]
