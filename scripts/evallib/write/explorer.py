"""The query explorer: its controls, and as many queries and texts as fit. assets/pages/report.js reads the data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..analyses import selection
from ..analyses.queries import Explorer
from ..core import Evaluation, Json, Voice
from ..match.cover import highlights
from ..match.passages import passages_of
from ..read.texts import LONG, cut
from . import markup

ROOM = 9_000_000  # bytes of data
_FOR_LISTS = 0.7  # of the room, at most; texts take the rest
_FOR_OPENINGS = 0.75  # of that, at most; the most telling queries then get their texts whole
_OPENING, _MATCHED = 200, 8000  # characters of any text, and of one that covers a passage


class _Row(NamedTuple):
    """A query. Its lists and labels name a document by its place in `docs`."""

    query_id: str
    text: str
    category: str
    weight: float | None
    docs: list[str]  # ids; for a label that is a passage, its text
    labels: list[tuple[int, float]]  # with their grades
    unlisted: int  # further labels above grade 0
    lists: list[list[Any]]  # by run: the score, the top results, their marks, and what else there is to tell
    texts: list[int]  # for each of `docs`, its place among the page's texts


class _Entry(NamedTuple):
    row: _Row
    texts: list[str]  # of the row's docs, whole


def _size(data: object) -> int:
    return len(markup.as_json(data).encode()) + 1


def _cause_words(say: Voice, source: Explorer) -> dict[str, str]:
    return {**source.wording.causes(say), "label_gap": say("new results are unjudged")}


def _entries(say: Voice, evaluation: Evaluation, source: Explorer, chosen: selection.Selection) -> Iterator[_Entry]:
    passages, known = passages_of(evaluation.labels), source.excerpts.for_page()
    runs, codes = [evaluation.runs[name] for name in chosen.runs], list(_cause_words(say, source))
    causes = {
        (name, each["query_id"]): [codes.index(cause) for cause in each["causes"]]
        for name in chosen.runs[1:]
        for each in evaluation.data["comparisons"][name].get("regressions", ())
    }
    for query_id in chosen.query_ids:
        query = evaluation.labels.queries[query_id]
        results = [list(zip(run.answer(query_id).top[: chosen.depth], known.of(run, query_id))) for run in runs]
        lent = {doc: text for pairs in reversed(results) for doc, text in pairs if text}  # to a run without texts
        results = [[(doc, text or lent.get(doc, "")) for doc, text in pairs] for pairs in results]
        labels = {}
        for doc in selection.listed_labels(query):
            texts = [lent.get(doc), *(documents.get(doc) for documents in known.documents.values())]
            labels[doc] = (cut(passages[doc].text, 1000), "") if passages else (doc, next(filter(None, texts), ""))
        docs = dict.fromkeys([*(pair for pairs in results for pair in pairs), *labels.values()])
        places = {pair: place for place, pair in enumerate(docs)}
        by_id = {} if passages else {doc: place for (doc, _), place in places.items()}
        by_id.update({doc: places[pair] for doc, pair in labels.items()})
        lists = []
        for run, pairs in zip(runs, results):
            answer, score = run.answer(query_id), evaluation.values(run.name, evaluation.lead, [query_id])[0]
            marks = " ".join(source.wording.marks(say, query, answer)[: chosen.depth]).replace("**", "")
            found = [(by_id[d], rank) for rank, _, d in answer.judged if d in by_id and (passages or rank > len(pairs))]
            more = {
                "ranks": found,  # that the list itself does not show
                "causes": causes.get((run.name, query_id)),
                "error": cut(answer.error, 300),
                "missing": query_id not in run.answers,
            }
            more = {key: value for key, value in more.items() if value}
            lists.append([score and round(score, 9), [places[pair] for pair in pairs], marks, more])
        row = _Row(
            query_id,
            "" if query.query == query_id else cut(query.query, 1000),
            query.category,
            (evaluation.weights or {}).get(query_id),
            [doc for doc, _ in docs],
            [(places[pair], query.grades[doc]) for doc, pair in labels.items()],
            len(list(filter(None, query.grades.values()))) - len(labels),
            lists,
            [],
        )
        yield _Entry(row, [text for _, text in docs])


def _matches(evaluation: Evaluation, runs: Sequence[str], entry: _Entry) -> dict[tuple[int, int], Any]:
    """By run and place in its list, the ranges of a result's text that cover a passage."""
    passages, ranges = passages_of(evaluation.labels), {}
    for column, name in enumerate(runs if passages else ()):
        match, top = evaluation.runs[name].answer(entry.row.query_id).cover, entry.row.lists[column][1]
        for rank, indices in match.cover.touching if match else ():
            if match and rank <= len(top):
                text = cut(entry.texts[top[rank - 1]], _MATCHED).removesuffix("…")
                ranges[column, rank - 1] = highlights([passages[match.names[index]] for index in indices], text)
    return ranges


def _add_texts(
    evaluation: Evaluation, runs: Sequence[str], entries: Sequence[_Entry], room: int
) -> tuple[list[str], int]:
    """The page's texts, and how many entries got theirs: first their openings, and then more while there is room."""
    kept, places, spent, served = {"": ""}, {"": 0}, 0, 0
    for entry in entries:
        ranges = _matches(evaluation, runs, entry)
        matched = {entry.texts[entry.row.lists[column][1][place]] for column, place in ranges}
        new = {text: cut(text, _MATCHED if text in matched else _OPENING) for text in entry.texts}
        new = {text: short for text, short in new.items() if text not in kept or len(short) > len(kept[text])}
        cost = _size(list(new.values())) + 6 * len(entry.texts) + _size(list(ranges.values())) + 20 * len(ranges)
        if any(entry.texts) and (spent := spent + cost) > _FOR_OPENINGS * room:
            spent -= cost
            break
        kept.update(new)
        entry.row.texts.extend(places.setdefault(text, len(places)) for text in entry.texts if any(entry.texts))
        for (column, place), found in ranges.items():
            entry.row.lists[column][3].setdefault("matches", {})[place] = found
        served += 1
    for text in places:
        if len(whole := cut(text, LONG)) > len(kept[text]):
            if (spent := spent + _size(whole) - _size(kept[text])) > room:
                break
            kept[text] = whole
    return [kept[text] for text in places], served


def _left_out(
    say: Voice, evaluation: Evaluation, chosen: selection.Selection, counts: Mapping[str, int]
) -> Iterator[str]:
    total = len(chosen.query_ids)
    if len(chosen.runs) < len(evaluation.runs):
        yield say("The explorer holds {n} of the {total} runs.", n=len(chosen.runs), total=len(evaluation.runs))
    if counts["queries"] < total:
        yield say("It leaves out {n:,} of the {total:,} queries.", n=total - counts["queries"], total=total)
    if counts["with_text"] < counts["queries"]:
        yield say("Texts are given for {n:,} of the {total:,} queries.", n=counts["with_text"], total=total)
    if counts["with_text"] < total:
        yield say(
            "To keep the page small, the lowest scores come first."
            if len(evaluation.runs) == 1
            else "To keep the page small, the largest changes come first."
        )
    if any(len(answer.top) > chosen.depth for run in evaluation.runs.values() for answer in run.answers.values()):
        yield say("Lists end at rank {n}.", n=chosen.depth)
    if counts["cut"]:
        yield say("A text that ends in … was cut.")


def _script_words(say: Voice, evaluation: Evaluation) -> dict[str, str]:
    fields = markup.slots(say, "n", "total", "rank", "grade", "name", "error", "causes")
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
        "link": say("Link to this query"),
        "missing": say("the run lacks the query"),
        "error": say("Error: {error}.", **fields),
        "empty": say("No results."),
        "grade": say("Grade {grade}", **fields),
        "unjudged": say("Unjudged"),
        "from": say("from {rank}", **fields),
        "to": say("to {rank}", **fields),
        "entered": say("new"),
        "left": say("out"),
        "labels": say("Passages") if evaluation.labels.targets else say("Relevant"),
        "gradeHead": say("Grade"),
        "rank": say("rank {rank}", **fields),
        "absent": say("not found"),
        "unlisted": say("{n} more not shown.", **fields),
        "more": say("More"),
        "less": say("Less"),
    }


def build(say: Voice, evaluation: Evaluation, source: Explorer) -> tuple[str, Json]:
    """The explorer's markup, and the data for its script."""
    chosen, entries, spent = selection.for_explorer(evaluation), list[_Entry](), 0
    for entry in _entries(say, evaluation, source, chosen):
        if spent + (cost := _size(entry.row)) > _FOR_LISTS * ROOM:
            break
        entries.append(entry)
        spent += cost
    served = entries[: source.excerpts.for_page().queries]
    texts, with_text = _add_texts(evaluation, chosen.runs, served, ROOM - spent)
    counts = {"queries": len(entries), "with_text": with_text, "cut": any(text.endswith("…") for text in texts)}
    rows = {entry.row.query_id: entry.row for entry in entries}
    data = {
        "words": {key: markup.unmarked(text) for key, text in _script_words(say, evaluation).items()},
        "runs": chosen.runs,
        "metric": evaluation.columns[evaluation.lead].title if evaluation.scored else None,
        "labelled": evaluation.labels.labelled,
        "passages": bool(evaluation.labels.targets),
        "causes": list(_cause_words(say, source).values()),
        "texts": texts,
        "queries": [rows[query_id] for query_id in evaluation.labels.queries if query_id in rows],
    }
    words = {
        "noscript": say("The explorer needs JavaScript. The rest of this page does not."),
        "search": say("Search"),
        "hint": say("Query, or document id"),
        "first": say("Run") if len(chosen.runs) == 1 else say("From run"),
        "second": say("To run"),
        "category": say("Category"),
        "show": say("Outcome or cause"),
        "sort": say("Sort by"),
        "queries": say("Queries"),
        "keys": say("Keys: / searches; j and k, or the arrows in the list, change the query."),
        "left_out": say(" ").join(_left_out(say, evaluation, chosen, counts)),
    }
    return markup.fill("explorer.html", words), data
