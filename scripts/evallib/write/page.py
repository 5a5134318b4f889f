"""--output-html: report.md's blocks spelled as HTML, with the plots and the query explorer among them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any
from urllib.parse import urlencode

from ..analyses import selection
from ..core import Block, Evaluation, Own, Voice
from . import plots
from .explorer import build
from .markup import fill, page, spell

_BLOCKS_ROOM = 700_000  # bytes. Only dozens of runs without labels come near it


class _Speller:
    """Spells blocks in their order, and links a query's name to the explorer."""

    def __init__(self, say: Voice, evaluation: Evaluation) -> None:
        queries, baseline = evaluation.labels.queries, evaluation.baseline
        self.say, self.baseline, self.run, self.in_query = say, baseline, baseline, False
        self.queries = {say.query(q, queries[q]): q for q in selection.in_detail(evaluation)}
        self.headings = {}  # that tell which run the queries below them are about
        for name in evaluation.shown[1:]:
            self.headings[say("{name} against {baseline}", name=name, baseline=baseline)] = name
            self.headings[say("Most changed: {name} against {baseline}", name=name, baseline=baseline)] = name

    def linked(self, text: str) -> str:
        if text not in self.queries:
            return spell(text)
        target = urlencode({"q": self.queries[text], "a": self.baseline, "b": self.run}, errors="replace")
        return f'<a href="#{escape(target)}">{spell(text)}</a>'

    def table(self, block: Block) -> str:
        def row(cells: Sequence[str], tag: str, of_queries: bool = False) -> str:
            spelled = [self.linked(cell) if of_queries and not n else spell(cell) for n, cell in enumerate(cells)]
            styles = ("" if n in block.text_columns else ' class="number"' for n in range(len(cells)))
            return f"<tr>{''.join(f'<{tag}{style}>{cell}</{tag}>' for style, cell in zip(styles, spelled))}</tr>\n"

        head, *rows = block.content
        body = "".join(row(cells, "td", head[0] == self.say("Query")) for cells in rows)
        table = f"<table><thead>{row(head, 'th')}</thead><tbody>{body}</tbody></table>"
        table = f'<div class="table" tabindex="0">{table}</div>'  # a wide one scrolls, by keyboard too
        return f"<details><summary>{spell(self.say('Results'))}</summary>{table}</details>" if self.in_query else table

    def block(self, block: str | Block) -> str:
        if isinstance(block, str):
            return block and f"<p>{spell(block)}</p>"
        if block.kind == "table":
            return self.table(block)
        if block.kind == "bars":
            return _bars(block.content)
        if block.kind == "list":
            return _list(self.say, block.content)
        self.run = self.headings.get(block.content, self.run)
        self.in_query = block.kind in ("h3", "h4") and block.content in self.queries
        style = ' class="query"' * self.in_query
        return f"<{block.kind}{style}>{(self.linked if self.in_query else spell)(block.content)}</{block.kind}>"


def _list(say: Voice, lines: Sequence[str]) -> str:
    warning = say("**Warning**: {warning}.", warning=Own("\0")).partition("\0")[0]
    style = ' class="warnings"' * all(line.startswith(warning) for line in lines)
    return f"<ul{style}>{''.join(f'<li>{spell(line)}</li>' for line in lines)}</ul>" if lines else ""


def _bars(counts: Sequence[tuple[str, int]]) -> str:
    most, rows = max(1, *(count for _, count in counts)), []
    for label, count in counts:
        style = "loss" if "-" in label else "gain" if "+" in label else "level"
        bar = f'<svg aria-hidden="true"><rect class="bars {style}" width="{count / most:.1%}" height="100%"/></svg>'
        rows.append(f'<tr><th scope="row">{escape(label.strip())}</th><td>{count}</td><td>{bar}</td></tr>')
    return f'<table class="histogram">{"".join(rows)}</table>'


def _sections(say: Voice, evaluation: Evaluation, blocks: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Each section's title and markup. The first is the page's head."""
    speller, spent = _Speller(say, evaluation), 0
    starts = [n for n, block in enumerate(blocks) if not isinstance(block, str) and block.kind in ("h1", "h2")]
    for start, end in zip(starts, [*starts[1:], len(blocks)]):
        markup = "\n".join(filter(None, map(speller.block, blocks[start:end])))
        if spent <= _BLOCKS_ROOM or end == len(blocks):
            spent += len(markup.encode())
            rest = f"<p>{spell(say('The rest does not fit here; report.json has it all.'))}</p>"
            yield blocks[start].content, markup + rest * (spent > _BLOCKS_ROOM and end < starts[-1])


def html(say: Voice, evaluation: Evaluation, blocks: Sequence[Any]) -> str:
    """As in report.md, the outcome comes first and then what could make it wrong; the additions follow those."""
    (title, head), caveats, *rest = _sections(say, evaluation, blocks)
    explorer, data = build(say, evaluation)
    added = {say("Query explorer"): explorer}
    if figures := plots.figures(say, evaluation):
        added = {say("Plots"): '<div class="plots">\n' + "\n".join(figures) + "\n</div>", **added}
    sections = [caveats, *((name, f"<h2>{spell(name)}</h2>\n{markup}") for name, markup in added.items()), *rest]
    links = [f'<a href="#section-{n}">{spell(name)}</a>' for n, (name, _) in enumerate(sections, 1)]
    parts = [f'<section id="section-{n}">\n{markup}\n</section>' for n, (_, markup) in enumerate(sections, 1)]
    words = {"contents": say("Contents"), "summary": say("Summary")}
    body = fill("report.html", words, links="\n".join(links), head=head, sections="\n".join(parts))
    names = say.show(evaluation.shown, "40")
    return page(say.lang, "report", say("{name}: {message}", name=title, message=names), body, data)
