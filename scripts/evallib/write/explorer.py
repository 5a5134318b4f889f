"""The query explorer: its controls, and as many queries and texts as fit. assets/pages/report.js shows them."""

from __future__ import annotations

from collections.abc import Iterator

from ..analyses import selection
from ..analyses.queries import Explorer
from ..analyses.slices import Slice, slices_of
from ..core import NO_CATEGORY, Evaluation, Json, unanswered
from . import markup
from .links import PageVoice
from .standing import Row, Standings

ROOM = 8_700_000  # bytes of data
_FOR_LISTS = 0.7  # of the room, if they need it; texts take the rest
# By the fields of explorer.html.
_MARKUP_TEMPLATES = {
    "noscript": "The explorer needs JavaScript. The rest of this page does not.",
    "search": "Search",
    "hint": "Query, its id, or a document's",
    "second": "To run",
    "slice": "Slice",
    "show": "Outcome or cause",
    "sort": "Sort by",
    "queries": "Queries",
    "keys": "Keys: / searches; j and k, or the arrows in the list, change the query.",
}
# By their names in report.js, which fills their fields.
_SCRIPT_TEMPLATES = {
    "count": "{n} of {total} queries",
    "all": "All",
    "worse": "Got worse",
    "better": "Got better",
    "same": "Unchanged",
    "changed": "Changed",
    "unscored": "Not scored",
    "byLoss": "Largest loss",
    "byGain": "Largest gain",
    "byChange": "Most changed",
    "byLow": "Lowest score",
    "byHigh": "Highest score",
    "byWeight": "Highest weight",
    "byId": "Query id",
    "weight": "Weight {n}",
    "noMatch": "No query matches.",
    "notHere": "This page does not hold the query {name}.",
    "noRun": "This page does not hold the run {name}.",
    "link": "Link to this query",
    "copied": "Link copied.",
    "copyThis": "The browser would not copy the link, so here it is:",
    "from": "from {rank}",
    "to": "to {rank}",
    "entered": "new",
    "left": "out",
    "enteredTop": "new to the top {n}",
    "leftTop": "out of the top {n}",
    "lost": "lost",
    "gained": "gained",
    "lostPart": "partly lost",
    "gainedPart": "partly gained",
    "forbidden": "Forbidden",
    "labels": "Relevant",
    "grade": "Grade",
    "unlisted": "{n} more not shown.",
    "more": "More",
    "less": "Less",
}


def add_slices(say: PageVoice, evaluation: Evaluation) -> None:
    """Call this before any link to a slice is made. Here a category holds its unscored queries too."""
    categories: dict[str, list[str]] = {name: [] for name in evaluation.categories}
    for query_id, query in evaluation.labels.queries.items() if categories else ():
        categories[query.category or NO_CATEGORY].append(query_id)
    slices = [part for part in slices_of(evaluation) if part.key != "category"]
    for part in [*slices, *(Slice("category", *each) for each in categories.items())]:
        say.add_set(part.name(say), part.query_ids, "slice")


def _add_findings(say: PageVoice, evaluation: Evaluation, source: Explorer, name: str) -> None:
    """Unjudged results are a cause only where they could undo the drop, as in report.md."""
    regressions = evaluation.data["comparisons"].get(name, {}).get("regressions", ())
    causes = {
        words: [each["query_id"] for each in regressions if code in each["causes"]]
        for code, words in source.wording.causes(say).items()
    }
    causes[say("the drop may not be real")] = [each["query_id"] for each in regressions if each.get("may_not_be_real")]
    for words, query_ids in causes.items():
        say.add_set(words, query_ids, "cause", name, evaluation.baseline)
    coverage = evaluation.coverage(name)
    say.add_set(say("Failed or missing"), unanswered(coverage), run=name)
    say.add_set(say("Has a forbidden result"), coverage.get("forbidden_queries", ()), run=name)


def _left_out(say: PageVoice, evaluation: Evaluation, runs: int, rows: int, with_texts: int) -> Iterator[str]:
    total = len(evaluation.labels.queries)
    if runs < len(evaluation.runs):
        yield say("The explorer holds {n} of the {total} runs.", n=runs, total=len(evaluation.runs))
    if rows < total:
        yield say("It leaves out {n:,} of the {total:,} queries.", n=total - rows, total=total)
    if with_texts < rows:
        yield say("Texts are given for {n:,} of the {total:,} queries.", n=with_texts, total=total)
    if with_texts < total:
        yield say("To keep the page small, it takes first the queries that it names, and then the most telling.")
    answers = (answer for run in say.runs.values() for answer in run.answers.values())
    if any(max(len(answer.top), selection.counted(evaluation, answer)) > selection.DEPTH for answer in answers):
        yield say("Lists end at rank {n}.", n=selection.DEPTH)


def build(say: PageVoice, evaluation: Evaluation, source: Explorer, chosen: selection.Selection) -> tuple[str, Json]:
    """The explorer's markup, and the data for its script. Call this once every link has been made."""
    for name in chosen.runs:
        _add_findings(say, evaluation, source, name)
    sets_of: dict[str, list[int]] = {query_id: [] for query_id in [*say.linked_queries, *chosen.query_ids]}
    for place, query_ids in enumerate(say.sets.values()):
        for query_id in query_ids:
            sets_of[query_id].append(place)

    standings = Standings(say, evaluation, source, chosen.reach)
    unread = set(chosen.query_ids[source.excerpts.for_page().queries :])  # --docs was not read for these
    rows: dict[str, Row] = {}
    room, spent, with_texts = ROOM - markup.size_of(list(say.sets)), 0, 0
    for query_id, sets in sets_of.items():
        if spent + standings.pool.size > room:
            break
        # The rows so far tell how much room all the lists will need, give or take a tenth.
        for_texts = room - min(_FOR_LISTS * room, 1.1 * spent / (len(rows) or 1) * len(sets_of))
        rows[query_id] = standings.row(query_id, sets, for_texts)
        spent += markup.size_of(rows[query_id])
        with_texts += standings.pool.size < for_texts and query_id not in unread

    words = markup.for_script(say, _SCRIPT_TEMPLATES)
    if evaluation.labels.targets:
        words["labels"] = say("To be found")
    data = {
        "words": words,
        "runs": list(say.runs),
        "focus": evaluation.focus,
        "metric": evaluation.lead_title if evaluation.scored else None,
        "targets": bool(evaluation.labels.targets),
        "sets": list(say.sets),
        "pool": list(standings.pool.places),
        "queries": [rows[query_id] for query_id in evaluation.labels.queries if query_id in rows],
    }
    notes = list(_left_out(say, evaluation, len(chosen.runs), len(rows), with_texts))
    if any(isinstance(text, str) and text.endswith("…") for text in standings.pool.places):
        notes.append(say("A text that ends in … was cut."))
    fields = {key: say(template) for key, template in _MARKUP_TEMPLATES.items()}
    fields.update(first=say("Run") if len(say.runs) == 1 else say("From run"), left_out=say.paragraph(notes))
    return markup.fill("explorer.html", fields), data
