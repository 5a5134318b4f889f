"""--output-html: report.md's blocks spelled as HTML, with the plots and the query explorer among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from ..analyses import selection
from ..analyses.figures import Curves, Forest
from ..analyses.queries import Explorer
from ..core import ROLES, Block, Bullets, Evaluation, Heading, Table, Voice, report_blocks
from . import explorer, glossary, plots
from .drawing import curves, forest
from .links import PageVoice
from .markup import fill, page, spell, unlinked, unmarked

_BLOCKS_ROOM = 900_000  # bytes, for all but the explorer
_LONG = 16  # lines of a list, or rows of a table, beyond which it is folded or scrolls


def _table(say: Voice, table: Table) -> str:
    """Each cell names its column, since a phone sets the cells of a wide row under one another."""
    head, *rows = table.rows
    styles = ["text" if place in table.text_columns else "number" for place in range(len(head))]
    starts = [f'<td class="{style}" data-name="{escape(unmarked(title))}">' for style, title in zip(styles, head)]
    titles = "".join(f'<th class="{style}">{spell(title)}</th>' for style, title in zip(styles, head))
    lines = ("".join(f"{start}{spell(cell)}</td>" for start, cell in zip(starts, row)) for row in rows)
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    style = "table long" if len(rows) > _LONG else "table"
    text = f"<table><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table>"
    text = f'<div class="{style}" tabindex="0">{text}</div>'  # a large one scrolls, by keyboard too
    return _folded(say("Results"), text) if table.folded else text


def _folded(summary: str, markup: str) -> str:
    return f"<details><summary>{spell(summary)}</summary>{markup}</details>"


def _list(say: Voice, bullets: Bullets) -> str:
    def as_list(lines: Sequence[str]) -> str:
        items = "".join(f"<li>{spell(line)}</li>" for line in lines)
        return f'<ul class="warnings">{items}</ul>' if bullets.alarming else f"<ul>{items}</ul>"

    if len(bullets.lines) <= _LONG:
        return as_list(bullets.lines)
    first, rest = bullets.lines[: _LONG // 2], bullets.lines[_LONG // 2 :]
    return as_list(first) + _folded(say("Show {n} more", n=len(rest)), as_list(rest))


def _spelled(say: Voice, content: object) -> str:
    if isinstance(content, Table):
        return _table(say, content)
    if isinstance(content, Bullets):
        return _list(say, content)
    if isinstance(content, Heading):
        return f"<h3>{spell(content.text)}</h3>"
    return f"<p>{spell(content)}</p>" if isinstance(content, str) else ""


def _drawn(say: Voice, content: object) -> str:
    if isinstance(content, Forest):
        return forest(say, content)
    return curves(content) if isinstance(content, Curves) else ""


class _Section(NamedTuple):
    role: str
    title: str
    figures: str = ""
    text: str = ""

    def markup(self, number: int) -> str:
        figures = self.figures and f'<div class="plots">{self.figures}</div>'
        return f'<section id="section-{number}">\n<h2>{spell(self.title)}</h2>\n{figures}\n{self.text}\n</section>'


def _sections(say: Voice, blocks: Sequence[Block]) -> Iterator[_Section]:
    """One for each of the upper headings. The first is the page's head."""
    groups: list[tuple[str, str, list[object]]] = []
    for role, content in blocks:
        if isinstance(content, Heading) and content.level < 3:
            groups.append((role, content.text, []))
        else:
            groups[-1][2].append(content)
    room = _BLOCKS_ROOM
    for role, title, contents in groups:
        figures = "".join(_drawn(say, content) for content in contents)
        text = "\n".join(_spelled(say, content) for content in contents)
        size = len((text + figures).encode())
        if role == "detail" and size > room:
            yield _Section(role, title, text=_spelled(say, say("The rest does not fit here; report.json has it all.")))
        else:
            room -= size
            yield _Section(role, title, figures, text)


def html(evaluation: Evaluation) -> list[str]:
    """The sections stand in report.md's order, with the plots and the explorer after the means."""
    chosen = selection.for_explorer(evaluation)
    say = PageVoice(evaluation, chosen.runs)
    explorer.add_slices(say, evaluation)
    blocks = report_blocks(say, evaluation)
    head, *sections = _sections(say, [*blocks, *glossary.blocks(say, evaluation)])
    leading = plots.leading(say, evaluation) + head.figures
    if figures := plots.further(say, evaluation):
        sections.append(_Section("means", say("Plots"), figures))
    source = next(content for _, content in blocks if isinstance(content, Explorer))
    controls, data = explorer.build(say, evaluation, source, chosen)
    sections.append(_Section("means", say("Query explorer"), text=controls))
    sections.sort(key=lambda section: ROLES.index(section.role))

    titles = enumerate((spell(unlinked(section.title)) for section in sections), 1)
    body = fill(
        "report.html",
        {"contents": say("Contents"), "summary": say("Summary"), "title": head.title},
        links="\n".join(f'<a href="#section-{number}">{title}</a>' for number, title in titles),
        decision=head.text,
        plots=leading,
        sections="\n".join(section.markup(number) for number, section in enumerate(sections, 1)),
    )
    title = say("{name}: {message}", name=head.title, message=say.show(evaluation.shown, "40"))
    return [page(say.lang, "report", title, body, data)]
