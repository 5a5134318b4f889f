"""Figures as inline SVG, narrow enough to be read on a phone. None rests on colour alone."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import NamedTuple

from ..analyses.figures import Curves, Delta, Forest, Line, Mark
from ..core import TIE, Voice
from .markup import spell, unmarked

_WIDTH, _HEIGHT = 400, 236
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 386, 26, 194  # of the area inside the axes
_COLUMN = 8  # the width of a narrow character, in the widest of the usual fonts
_LINE = 17  # the height of a line of text
_LABEL_BESIDE = 16  # columns; longer labels stand above their rows
_MARKER_GAP = 28
_TIME_OF_DAY = re.compile(r"(?<=^\d{4}-\d\d-\d\d)T.*")
_LARGEST = 1e150  # an axis up to here cannot overflow
# A shape for each name in a legend, around (0, 0). The style sheet gives each a colour and a dash too.
SHAPES = (
    "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
    "M-3.6-3.6h7.2v7.2h-7.2z",
    "M0-5l4.6 8.4h-9.2z",
    "M0-5l5 5-5 5-5-5z",
    "M0 5l4.6-8.4h-9.2z",
    "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z",
)


class Titles(NamedTuple):
    title: str
    note: str
    x_title: str
    y_title: str


class _Axis(NamedTuple):
    """The first and last tick are its ends."""

    ticks: Sequence[float]
    start: float
    end: float
    warp: Callable[[float], float] = float

    def at(self, value: float) -> float:
        low, high = self.warp(self.ticks[0]), self.warp(self.ticks[-1])
        return round(self.start + (self.end - self.start) * (self.warp(value) - low) / (high - low), 1)


def ticks(values: Sequence[float]) -> list[float]:
    """Round numbers that span the values: 0.03 and 0.47 give 0, 0.1, ... 0.5."""
    low, high = min(values), max(values)
    span = high - low
    if span <= 1e-6 * max(1, abs(high)):
        span = max(abs(high), 0.1) / 2
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5 + 1e-9)
    first = math.floor(low / step + 1e-9)
    last = max(first + 1, math.ceil(high / step - 1e-9))
    return [round(n * step, 12) for n in range(first, last + 1)]


# ---- Text --------------------------------------------------------------------------------------


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _wrapped(text: str) -> list[str]:
    """Names can differ anywhere, so none is cut."""
    lines = [""]
    for char in text:
        if _columns(lines[-1] + char) > _WIDTH // _COLUMN:
            lines.append("")
        lines[-1] += char
    return lines


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign},.9g}".replace("-", "−") if value else "0"


def _text(x: float, y: float, text: str, style: str) -> str:
    """The text is plain: it has none of a Voice's marks."""
    return f'<text x="{x:g}" y="{y:g}" class="{style}">{escape(text)}</text>'


def _tip(text: str) -> str:
    return f"<title>{escape(unmarked(text))}</title>"


def _start_of(label: str, x: float) -> float:
    """Where a label starts that is centred on x, as far as the figure's edges let it."""
    width = _COLUMN * _columns(label)
    return max(0, min(x - width / 2, _WIDTH - width))


def _centred(label: str, x: float, y: float) -> str:
    middle = _start_of(label, x) + _COLUMN * _columns(label) / 2
    return _text(middle, y, label, "middle")


def _tick_labels(labels: Iterable[tuple[float, str]], y: float) -> Iterator[str]:
    """Each at its x, unless it would touch one that came before."""
    taken: list[tuple[float, float]] = []
    for x, label in labels:
        start = _start_of(label, x)
        end = start + _COLUMN * (_columns(label) + 1)
        if all(end <= other_start or other_end <= start for other_start, other_end in taken):
            taken.append((start, end))
            yield _centred(label, x, y)


# ---- What the figures share --------------------------------------------------------------------


def _marker(style: int, x: float, y: float, tip: str = "") -> str:
    return f'<path class="marker s{style}" transform="translate({x:g} {y:g})" d="{SHAPES[style]}">{tip}</path>'


def _ring(x: float, y: float) -> str:
    return f'<circle class="mark" cx="{x:g}" cy="{y:g}" r="7"/>'


def _figure(title: str, note: str, parts: Iterable[str], legend: str = "", height: float = _HEIGHT) -> str:
    return (
        f"<figure><figcaption><b>{spell(title)}</b><span>{spell(note)}</span></figcaption>\n"
        f'<svg class="plot" viewBox="0 0 {_WIDTH} {height:g}" role="img" aria-label="{escape(unmarked(title))}">'
        f"{''.join(parts)}</svg>{legend}</figure>"
    )


def _frame(titles: Titles, x_labels: Iterable[tuple[float, str]], y: _Axis, sign: str = "") -> Iterator[str]:
    for tick in y.ticks:
        yield f'<path class="{"grid" if tick else "zero"}" d="M{_LEFT} {y.at(tick):g}H{_RIGHT}"/>'
        yield _text(_LEFT - 6, y.at(tick) + 4, _number(tick, sign), "end")
    yield from _tick_labels(x_labels, _BOTTOM + 18)
    yield _centred(_wrapped(unmarked(titles.x_title))[0], (_LEFT + _RIGHT) / 2, _HEIGHT - 4)
    yield _text(0, 11, unmarked(titles.y_title), "start")


def _numbered(x: _Axis) -> list[tuple[float, str]]:
    return [(x.at(tick), _number(tick)) for tick in x.ticks]


def _legend(names: Mapping[int, str], lines: bool, mark: Mark | None = None) -> str:
    """The names are by their styles. A mark is named here, since among the lines its label would hide them."""
    keys = [(_ring(18, 6), f"**{mark.label}**")] if mark else []
    for style, name in names.items():
        line = f'<path class="line s{style}" d="M0 6H36"/>' if lines else ""
        keys.append((line + _marker(style, 18 if lines else 30, 6), name))
    items = (f'<li><svg viewBox="0 0 36 12" aria-hidden="true">{key}</svg>{spell(name)}</li>' for key, name in keys)
    return f'<ul class="legend">{"".join(items)}</ul>'


# ---- Deltas and their intervals ----------------------------------------------------------------


def _delta_row(say: Voice, row: Delta, x: _Axis, y: float) -> str:
    style = "level" if row.faint or abs(row.value) <= TIE else "gain" if row.value > 0 else "loss"
    tip, interval = row.label, ""
    if row.interval:
        low, high = row.interval
        tip = say("{name}: {message}", name=tip, message=say("{low:+.4f} to {high:+.4f}", low=low, high=high))
        interval = f'<path class="interval" d="M{x.at(low):g} {y - 4:g}v8m0-4H{x.at(high):g}m0-4v8"/>'
    point = f'<circle cx="{x.at(row.value):g}" cy="{y:g}" r="4"/>'
    number = _text(_WIDTH, y + 4, say.show(row.value, "+.4f").replace("-", "−"), "end ink")
    return f'<g class="{style}">{_tip(tip)}{interval}{point}{number}</g>'


def forest(say: Voice, figure: Forest) -> str:
    if not figure.rows:
        return ""
    labels = [unmarked(row.label) for row in figure.rows]
    longest = max(map(_columns, labels))
    is_beside = longest <= _LABEL_BESIDE
    values = [value for row in figure.rows for value in (row.value, *(row.interval or ()))]
    x = _Axis(ticks([0, *values]), 16 + _COLUMN * longest if is_beside else 16, _WIDTH - 76)
    step = min(40, max(22, 150 // len(labels))) if is_beside else 22
    rows, bottom = [], 4
    for label, row in zip(labels, figure.rows):
        if is_beside:
            rows.append(_text(0, bottom + step / 2 + 4, label, "start ink"))
        else:
            rows.append(f'<path class="grid" d="M0 {bottom}H{_WIDTH}"/>')  # or a point might belong to the label below
            for line in _wrapped(label):
                bottom += _LINE
                rows.append(_text(0, bottom - 2, line, "start ink halo"))
        rows.append(_delta_row(say, row, x, bottom + step / 2))
        bottom += step
    grid = [f'<path class="{"grid" if tick else "zero"}" d="M{x.at(tick):g} 4V{bottom}"/>' for tick in x.ticks]
    numbers = _tick_labels(((x.at(tick), _number(tick, "+")) for tick in sorted(x.ticks, key=abs)), bottom + 17)
    return _figure(figure.title, figure.note, [*grid, *numbers, *rows], height=bottom + 24)


# ---- A bar for each query ----------------------------------------------------------------------


def sorted_bars(titles: Titles, values: Iterable[float], signed: bool) -> str:
    """With more values than columns, evenly spaced ones stand for the rest, the first and the last among them."""
    ordered = sorted(values)
    total, columns = len(ordered), _RIGHT - _LEFT
    y = _Axis(ticks([0, ordered[0], ordered[-1]] if signed else [0, 1]), _BOTTOM, _TOP)
    if total > columns:
        ordered = [ordered[round(n * (total - 1) / (columns - 1))] for n in range(columns)]
    width = columns / len(ordered)
    bar = width * (0.8 if width > 4 else 1)
    paths = {"loss": "", "gain": ""}
    for place, value in enumerate(ordered):
        if abs(value) > TIE:
            box = f"M{_LEFT + place * width:.2f} {y.at(0):g}V{y.at(value):g}h{bar:.2f}V{y.at(0):g}z"
            paths["loss" if value < 0 else "gain"] += box
    ends = [(_LEFT + bar / 2, "1"), (_RIGHT - width + bar / 2, f"{total:,}")]
    parts = list(_frame(titles, ends, y, sign="+" if signed else ""))
    parts += [f'<path class="bars {style}" d="{path}"/>' for style, path in paths.items() if path]
    return _figure(titles.title, titles.note, parts)


# ---- Lines -------------------------------------------------------------------------------------


def _x_axis(figure: Curves) -> _Axis:
    across = [x for line in figure.lines for x, _ in line.points]
    if figure.x_names:
        return _Axis([0, max(1, len(figure.x_names) - 1)], _LEFT, _RIGHT)
    if not figure.by_rank:
        return _Axis(ticks(across), _LEFT, _RIGHT)
    deepest = max(2, int(max(across)))
    if deepest > 30:
        steps = [n for n in (1, 2, 5, 10, 20, 50, 100, 200, 500) if 1.4 * n < deepest]
        return _Axis([*steps, deepest], _LEFT, _RIGHT, math.log)
    step = 1 if deepest <= 10 else 5
    return _Axis(sorted({1, *range(step, deepest - step // 3, step), deepest}), _LEFT, _RIGHT)


def _opening(name: str) -> str:
    """A file's name without its ending, in under half of the figure's width. A date stands at the start."""
    stem = name.rpartition(".")[0] if name.rpartition(".")[2].isalpha() else ""
    label = stem or name
    while _columns(label) > _WIDTH // _COLUMN // 2 - 4:
        label = label.removesuffix("…")[:-1] + "…"
    return label


def _named_ticks(x: _Axis, names: Sequence[str]) -> tuple[list[tuple[float, str]], str]:
    """The labels, with the two ends first so that they are sure of their room; and a small line at each one."""
    last = len(names) - 1
    places = [0, last, last // 2, last // 4, last - last // 4] if last > 8 else [0, last, *range(last)]
    openings = {place: _opening(unmarked(names[place])) for place in places}
    days = {place: _TIME_OF_DAY.sub("", opening) for place, opening in openings.items()}
    chosen = days if len(set(days.values())) == len(days) else openings
    labels = [(x.at(place), label) for place, label in chosen.items()]
    lines = "".join(f"M{across:g} {_BOTTOM}v4" for across, _ in labels)
    return labels, f'<path class="zero" d="{lines}"/>'


def _line(style: int, line: Line, x: _Axis, y: _Axis) -> Iterator[str]:
    spots = [(x.at(across), y.at(up)) for across, up in line.points]
    yield f'<path class="line s{style}" d="M{"L".join(f"{across:g} {up:g}" for across, up in spots)}"/>'
    last = math.inf
    for across, up in reversed(spots):
        if abs(last - across) >= _MARKER_GAP:
            yield _marker(style, across, up)
            last = across


def _readings(figure: Curves, x: _Axis) -> Iterator[str]:
    """Over each x, a clear strip whose tooltip gives the values there."""
    values: dict[float, list[str]] = {}
    for line in figure.lines:
        for across, up in line.points:
            values.setdefault(across, []).append(f"{line.name}: {up:.4f}")
    ordered = sorted(values)
    edges = [_LEFT, *((x.at(left) + x.at(right)) / 2 for left, right in zip(ordered, ordered[1:])), _RIGHT]
    for across, start, end in zip(ordered, edges, edges[1:]):
        if start < end:
            name = figure.x_names[int(across)] if figure.x_names else _number(round(across, 6))
            box = f'x="{start:g}" y="{_TOP}" width="{end - start:.2f}" height="{_BOTTOM - _TOP}"'
            yield f'<rect class="reading" {box}>' + _tip("\n".join([name, *values[across]])) + "</rect>"


def _mark(mark: Mark, x: _Axis, y: _Axis) -> str:
    across, up = x.at(mark.x), y.at(mark.y)
    return f'<path class="plumb" d="M{across:g} {up:g}V{_BOTTOM}"/>{_ring(across, up)}'


def curves(figure: Curves) -> str:
    figure = figure._replace(lines=figure.lines[: len(SHAPES)])
    first_style = 1 if len(figure.lines) == 1 else 0  # style 0 is a baseline's, grey and dashed
    lines = {style: line for style, line in enumerate(figure.lines, first_style) if line.points}
    points = [point for line in lines.values() for point in line.points]
    if not points or any(abs(across) > _LARGEST for across, _ in points):
        return ""
    heights = [up for _, up in points]
    x = _x_axis(figure)
    y = _Axis(ticks([0, *heights] if figure.from_zero else heights), _BOTTOM, _TOP)
    x_labels, x_lines = _named_ticks(x, figure.x_names) if figure.x_names else (_numbered(x), "")
    titles = Titles(figure.title, figure.note, figure.x_title, figure.y_title)
    parts = [*_frame(titles, x_labels, y), x_lines]
    for style, line in lines.items():
        parts += _line(style, line, x, y)
    if figure.mark:
        parts.append(_mark(figure.mark, x, y))
    parts += _readings(figure, x)
    legend = _legend({style: line.name for style, line in lines.items()}, lines=True, mark=figure.mark)
    return _figure(figure.title, figure.note, parts, legend)


# ---- Points ------------------------------------------------------------------------------------


class Spot(NamedTuple):
    name: str
    x: float
    y: float
    style: int | None  # its place among the shapes, if the legend names it


def scatter(titles: Titles, spots: Sequence[Spot]) -> str:
    """Both axes start at 0. The first spot lies on top."""
    x = _Axis(ticks([0, *(spot.x for spot in spots)]), _LEFT, _RIGHT)
    y = _Axis(ticks([0, *(spot.y for spot in spots)]), _BOTTOM, _TOP)
    parts = list(_frame(titles, _numbered(x), y))
    for spot in reversed(spots):
        tip = _tip(f"{spot.name}\n{titles.y_title}: {spot.y:.4f}\n{titles.x_title}: {spot.x:,.1f}")
        if spot.style is None:
            parts.append(f'<circle class="other" cx="{x.at(spot.x):g}" cy="{y.at(spot.y):g}" r="3">{tip}</circle>')
        else:
            parts.append(_marker(spot.style, x.at(spot.x), y.at(spot.y), tip))
    legend = _legend({spot.style: spot.name for spot in spots if spot.style is not None}, lines=False)
    return _figure(titles.title, titles.note, parts, legend)
