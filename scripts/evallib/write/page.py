"""--output-html: report.md's blocks spelled as HTML, with the plots and the query explorer among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from itertools import chain, repeat
from typing import NamedTuple
from urllib.parse import urlencode

from ..analyses.figures import Curves, Forest
from ..analyses.queries import Explorer
from ..core import ROLES, Block, Bullets, Evaluation, Heading, Link, Table, Voice, report_blocks
from .explorer import build
from .markup import fill, page, spell
from .plots import curves, figures, forest

_BLOCKS_ROOM = 700_000  # bytes. Only dozens of runs without labels come near it


def _linked(text: str, link: Link | None, baseline: str) -> str:
    if not link:
        return spell(text)
    target = urlencode({"q": link.query_id, "a": baseline, "b": link.run}, errors="replace")
    return f'<a href="#{escape(target)}">{spell(text)}</a>'


def _table(say: Voice, table: Table, baseline: str) -> str:
    def row(cells: Sequence[str], tag: str, link: Link | None = None) -> str:
        spelled = [_linked(cells[0], link, baseline), *map(spell, cells[1:])]
        styles = ("" if n in table.text_columns else ' class="number"' for n in range(len(cells)))
        return f"<tr>{''.join(f'<{tag}{style}>{cell}</{tag}>' for style, cell in zip(styles, spelled))}</tr>\n"

    head, *rows = table.rows
    body = "".join(row(cells, "td", link) for cells, link in zip(rows, chain(table.links, repeat(None))))
    text = f"<table><thead>{row(head, 'th')}</thead><tbody>{body}</tbody></table>"
    text = f'<div class="table" tabindex="0">{text}</div>'  # a wide one scrolls, by keyboard too
    return f"<details><summary>{spell(say('Results'))}</summary>{text}</details>" if table.folded else text


def _spelled(say: Voice, content: object, baseline: str) -> str:
    if isinstance(content, str):
        return f"<p>{spell(content)}</p>"
    if isinstance(content, Table):
        return _table(say, content, baseline)
    if isinstance(content, Forest):
        return forest(say, content) if content.rows else ""
    if isinstance(content, Curves):
        return curves(content)
    if isinstance(content, Bullets):
        lines = (_linked(line, link, baseline) for line, link in zip(content.lines, chain(content.links, repeat(None))))
        style = ' class="warnings"' if content.alarming else ""
        return f"<ul{style}>{''.join(f'<li>{line}</li>' for line in lines)}</ul>"
    if isinstance(content, Heading):
        style = ' class="query"' if content.link else ""
        return f"<h{content.level}{style}>{_linked(content.text, content.link, baseline)}</h{content.level}>"
    return ""


class _Section(NamedTuple):
    role: str
    title: str
    markup: str


def _sections(say: Voice, evaluation: Evaluation, blocks: Sequence[Block]) -> Iterator[_Section]:
    """The first is the page's head."""
    titles = {n: c.text for n, (_, c) in enumerate(blocks) if isinstance(c, Heading) and c.level < 3}
    starts, spent = list(titles), 0
    for start, end in zip(starts, [*starts[1:], len(blocks)]):
        text = "\n".join(
            filter(None, (_spelled(say, content, evaluation.baseline) for _, content in blocks[start:end]))
        )
        if spent <= _BLOCKS_ROOM or end == len(blocks):
            spent += len(text.encode())
            if spent > _BLOCKS_ROOM and end < starts[-1]:
                text += f"<p>{spell(say('The rest does not fit here; report.json has it all.'))}</p>"
            yield _Section(blocks[start].role, titles[start], text)


def html(evaluation: Evaluation) -> list[str]:
    """As in report.md, the decision comes first and then what could make it wrong; the additions follow those."""
    say = Voice(evaluation.options.lang, "page")
    blocks = report_blocks(say, evaluation)
    head, *sections = _sections(say, evaluation, blocks)
    source = next(content for _, content in blocks if isinstance(content, Explorer))
    explorer, data = build(say, evaluation, source)
    added = {say("Query explorer"): explorer}
    if drawn := figures(say, evaluation):
        added = {say("Plots"): '<div class="plots">\n' + "\n".join(drawn) + "\n</div>", **added}
    sections += [_Section("doubt", title, f"<h2>{spell(title)}</h2>\n{text}") for title, text in added.items()]
    sections.sort(key=lambda section: ROLES.index(section.role))
    links = [f'<a href="#section-{n}">{spell(section.title)}</a>' for n, section in enumerate(sections, 1)]
    texts = [f'<section id="section-{n}">\n{section.markup}\n</section>' for n, section in enumerate(sections, 1)]
    words = {"contents": say("Contents"), "summary": say("Summary")}
    body = fill("report.html", words, links="\n".join(links), head=head.markup, sections="\n".join(texts))
    title = say("{name}: {message}", name=head.title, message=say.show(evaluation.shown, "40"))
    return [page(say.lang, "report", title, body, data)]
