"""The query explorer: its controls, and as many queries and texts as fit. assets/pages/report.js reads the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..analyses import selection
from ..analyses.queries import Explorer
from ..core import Evaluation, Json, Voice
from ..read.texts import LONG, cut
from . import markup
from .standing import Entry, Standings, cause_words, matches

ROOM = 8_700_000  # bytes of data
_FOR_LISTS = 0.7  # of the room, at most; texts take the rest
_FOR_OPENINGS = 0.75  # of that, at most; the most telling queries then get their texts whole
_OPENING, _MATCHED = 200, 8000  # characters of any text, and of one that covers a passage


class _Texts(NamedTuple):
    texts: list[str]  # the page's
    served: int  # how many entries got theirs


def _size(data: object) -> int:
    return len(markup.as_json(data).encode()) + 1


def _add_texts(evaluation: Evaluation, runs: Sequence[str], entries: Sequence[Entry], room: int) -> _Texts:
    """Give the entries their texts: first the openings, and then more while there is room."""
    kept = {"": ""}  # as much of each text as the page holds
    places = {"": 0}
    spent = served = 0
    for row, texts in entries:
        ranges, matched = [], set[str]()
        for name, ranked in zip(runs, row.lists):
            shown = [texts[doc] for doc in ranked.top]
            ranges.append(matches(evaluation, evaluation.runs[name].answer(row.query_id), shown, _MATCHED))
            matched.update(shown[place] for place in ranges[-1])
        new = {text: cut(text, _MATCHED if text in matched else _OPENING) for text in texts}
        new = {text: short for text, short in new.items() if text not in kept or len(short) > len(kept[text])}
        if any(texts):
            cost = _size(list(new.values())) + 7 * len(texts) + _size(ranges) + 12 * len(ranges)
            if spent + cost > _FOR_OPENINGS * room:
                break
            spent += cost
            kept.update(new)
            row.texts.extend(places.setdefault(text, len(places)) for text in texts)
            for ranked, found in zip(row.lists, ranges):
                if found:
                    ranked.more["matches"] = found
        served += 1
    for text in places:
        whole = cut(text, LONG)
        if len(whole) > len(kept[text]):
            spent += _size(whole) - _size(kept[text])
            if spent > room:
                break
            kept[text] = whole
    return _Texts([kept[text] for text in places], served)


def _left_out(
    say: Voice, evaluation: Evaluation, chosen: selection.Selection, entries: Sequence[Entry], texts: _Texts
) -> Iterator[str]:
    total = len(chosen.query_ids)
    if len(chosen.runs) < len(evaluation.runs):
        yield say("The explorer holds {n} of the {total} runs.", n=len(chosen.runs), total=len(evaluation.runs))
    if len(entries) < total:
        yield say("It leaves out {n:,} of the {total:,} queries.", n=total - len(entries), total=total)
    if texts.served < len(entries):
        yield say("Texts are given for {n:,} of the {total:,} queries.", n=texts.served, total=total)
    if texts.served < total:
        yield say(
            "To keep the page small, the lowest scores come first."
            if len(evaluation.runs) == 1
            else "To keep the page small, the largest changes come first."
        )
    answers = (answer for name in chosen.runs for answer in evaluation.runs[name].answers.values())
    if any(max(len(answer.top), selection.counted(evaluation, answer)) > selection.DEPTH for answer in answers):
        yield say("Lists end at rank {n}.", n=selection.DEPTH)
    if any(text.endswith("…") for text in texts.texts):
        yield say("A text that ends in … was cut.")


def _script_words(say: Voice, evaluation: Evaluation) -> dict[str, str]:
    fields = markup.slots(say, "n", "total", "rank", "grade", "name", "error", "metric")
    return {
        "count": say("{n} of {total} queries", **fields),
        "all": say("All"),
        "none": say("(none)"),
        "worse": say("Got worse"),
        "better": say("Got better"),
        "same": say("Unchanged"),
        "changed": say("Changed"),
        "unanswered": say("Failed or missing"),
        "unscored": say("Not scored"),
        "byLoss": say("Largest loss"),
        "byGain": say("Largest gain"),
        "byChange": say("Most changed"),
        "byLow": say("Lowest score"),
        "byHigh": say("Highest score"),
        "byWeight": say("Highest weight"),
        "byId": say("Query id"),
        "weight": say("Weight {n}", **fields),
        "noMatch": say("No query matches."),
        "notHere": say("This page does not hold the query {name}.", **fields),
        "noRun": say("This page does not hold the run {name}.", **fields),
        "link": say("Link to this query"),
        "copied": say("Link copied."),
        "copyThis": say("The browser would not copy the link, so here it is:"),
        "missing": say("the run lacks the query"),
        "error": say("Error: {error}.", **fields),
        "empty": say("No results."),
        "grade": say("Grade {grade}", **fields),
        "unjudged": say("Unjudged"),
        "from": say("from {rank}", **fields),
        "to": say("to {rank}", **fields),
        "entered": say("new"),
        "left": say("out"),
        "enteredTop": say("new to the top {n}", **fields),
        "leftTop": say("out of the top {n}", **fields),
        "end": say("{metric} counts down to here.", **fields),
        "endWithin": say("{metric} ends {n} characters into this result.", **fields),
        "uncounted": say("not counted"),
        "atEnd": say("where the context ends"),
        "lost": say("lost"),
        "gained": say("gained"),
        "forbidden": say("Forbidden"),
        "forbiddenBy": say("The labels forbid {name}.", **fields),
        "hasForbidden": say("Has a forbidden result"),
        "labels": say("To be found") if evaluation.labels.targets else say("Relevant"),
        "gradeHead": say("Grade"),
        "rank": say("rank {rank}", **fields),
        "absent": say("not found"),
        "unlisted": say("{n} more not shown.", **fields),
        "more": say("More"),
        "less": say("Less"),
    }


def _markup_words(say: Voice, evaluation: Evaluation) -> dict[str, str]:
    return {
        "noscript": say("The explorer needs JavaScript. The rest of this page does not."),
        "search": say("Search"),
        "hint": say("Query, its id, or a document's"),
        "first": say("Run") if len(evaluation.runs) == 1 else say("From run"),
        "second": say("To run"),
        "category": say("Slice") if evaluation.labels.tags else say("Category"),
        "show": say("Outcome or cause"),
        "sort": say("Sort by"),
        "queries": say("Queries"),
        "keys": say("Keys: / searches; j and k, or the arrows in the list, change the query."),
    }


def build(say: Voice, evaluation: Evaluation, source: Explorer) -> tuple[str, Json]:
    """The explorer's markup, and the data for its script."""
    chosen = selection.for_explorer(evaluation)
    standings = Standings(say, evaluation, source, chosen)
    slices = [markup.unmarked(part.name(say)) for part in standings.slices]
    entries, spent = list[Entry](), _size(slices)
    for entry in map(standings.entry, chosen.query_ids):
        cost = _size(entry.row)
        if spent + cost > _FOR_LISTS * ROOM:
            break
        entries.append(entry)
        spent += cost
    texts = _add_texts(evaluation, chosen.runs, entries[: source.excerpts.for_page().queries], ROOM - spent)
    rows = {entry.row.query_id: entry.row for entry in entries}
    lead = evaluation.columns[evaluation.lead]
    data = {
        "words": {key: markup.unmarked(text) for key, text in _script_words(say, evaluation).items()},
        "runs": chosen.runs,
        "focus": chosen.runs.index(evaluation.focus),
        "metric": lead.title if evaluation.scored else None,
        "cutoff": lead.k if evaluation.scored and not lead.metric.deep else None,
        "labelled": evaluation.labels.labelled,
        "targets": bool(evaluation.labels.targets),
        "causes": list(cause_words(say, source).values()),
        "slices": slices,
        "texts": texts.texts,
        "queries": [rows[query_id] for query_id in evaluation.labels.queries if query_id in rows],
    }
    left_out = say.paragraph(_left_out(say, evaluation, chosen, entries, texts))
    return markup.fill("explorer.html", {**_markup_words(say, evaluation), "left_out": left_out}), data
