"""--choose-threshold: the minimum score to set, what it costs in hits, and what it saves in false answers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import chain

from ..core import (
    Block,
    Evaluation,
    Finding,
    Heading,
    InputError,
    Json,
    Labels,
    Message,
    Options,
    Own,
    Run,
    Table,
    Voice,
    in_english,
)
from ..stats.threshold import AT_MOST, Scores, choose, cost_of_silence, hits_needed, stays
from . import scores
from .evidence import units
from .figures import Curves, Line, Mark

_CURVE = 40  # cuts among the hits, and as many among the false answers
_MARGIN = 0.1  # by which the share of false answers that a cut stops must exceed the share of hits that it loses


def refusals(options: Options, labels: Labels) -> Iterator[str]:
    if not any(options.scale.scores(query.ideal) for query in labels.queries.values()):
        yield "--choose-threshold counts hits, and no query has a relevant label. Fix: pass labels with --qrels."


def _rounded(cut: float, results: Scores, keep: str) -> float:
    """The cut in few digits, to type into a setting. It keeps the very same results."""
    if type(cut) is int:
        return cut
    rounding = ROUND_CEILING if keep == AT_MOST else ROUND_FLOOR
    shorter = (float(Context(digits, rounding).create_decimal(repr(cut))) for digits in range(4, 16))
    return next((value for value in shorter if results.kept(value) == results.kept(cut)), cut)


def _cut(evaluation: Evaluation, run: Run, tops: Mapping[str, Sequence[float]], keep: str) -> Json:
    """The cut and its effect, given the score by which each top result stays or goes."""
    share, is_relevant = evaluation.options.choose_threshold, evaluation.options.scale.relevant
    assert share is not None
    hit_scores, relevant_scores = {}, []
    for query_id in evaluation.scored:
        ranks = {rank for rank, grade, _ in run.answer(query_id).judged if rank <= evaluation.k and is_relevant(grade)}
        if ranks:  # a set, since one result may meet several targets
            relevant_scores += [tops[query_id][rank - 1] for rank in ranks]
            hit_scores[query_id] = tops[query_id][min(ranks) - 1]
    unanswerable = list(filter(tops.__contains__, evaluation.data["qrels"]["no_positive_queries"]))
    false_scores = {query_id: tops[query_id][0] for query_id in unanswerable if tops[query_id]}
    hits, false_answers = Scores(hit_scores.values(), keep), Scores(false_scores.values(), keep)
    results, relevant = Scores(chain.from_iterable(tops.values()), keep), Scores(relevant_scores, keep)

    def effect(cut: float) -> Json:
        return {
            "value": cut,
            "hits_lost": hits.lost(cut),
            "false_answers": false_answers.kept(cut),
            "results_kept": results.kept(cut),
            "relevant_kept": relevant.kept(cut),
        }

    cut = choose(list(hit_scores.values()), share, keep, *units(evaluation, list(hit_scores)))
    cuts = {*hits.spread(_CURVE), *false_answers.spread(_CURVE)}
    chosen = dict.fromkeys([*effect(0), "rounded", "separates", "lost_hits", "remaining_false_answers"])
    if cut is not None:
        cuts.add(cut)
        chosen.update(
            effect(cut),
            rounded=_rounded(cut, results, keep),
            lost_hits=[query_id for query_id, score in hit_scores.items() if not stays(score, cut, keep)],
            remaining_false_answers=[query_id for query_id, score in false_scores.items() if stays(score, cut, keep)],
        )
        if false_answers:  # it must stop most of them, and more of them than of the hits
            stopped = 1 - false_answers.kept(cut) / len(false_answers)
            chosen["separates"] = stopped >= max(0.5, hits.lost(cut) / len(hits) + _MARGIN)
    return {
        **chosen,
        "keep": keep,
        "share": share,
        "hits": len(hits),
        "hits_needed": hits_needed(share),
        "unanswerable": len(unanswerable),
        "false_answers_uncut": len(false_answers),
        "hits_lost_to_stop_all": cost_of_silence(hit_scores.values(), false_scores.values(), keep),
        "results": len(results),
        "relevant": len(relevant),
        "curve": [effect(each) for each in sorted(cuts, reverse=keep == AT_MOST)],
    }


def _threshold(evaluation: Evaluation, run: Run, keep: str) -> Json:
    """A cut on each result's own score, and one that keeps or drops a whole list by its first."""
    tops = {q: scores.first(answer, evaluation.k) for q, answer in run.answers.items() if not answer.error}
    by_first = {query_id: top[:1] * len(top) for query_id, top in tops.items()}
    return {**_cut(evaluation, run, tops, keep), "first_score": _cut(evaluation, run, by_first, keep)}


def _advised(found: Json) -> Json:
    """The cut that stops more false answers. If they stop as many, the one that also shortens the lists."""
    return min(found, {**found["first_score"], "by_first": True}, key=lambda cut: cut["false_answers"] or 0)


def _direction(run: Run, options: Options) -> str:
    """Which side of a cut stays; "" if the run has no scores."""
    found = scores.survey(run, options.k[0])
    start = f"{run.origin.file}: --choose-threshold cannot use these scores"
    if found.fault:
        fix = "give every result the score that its list is sorted by; after a reranker, that is the reranker's"
        raise InputError(f"{start}: {in_english(found.fault)}. Fix: {fix}.")
    keep = found.keep or scores.survey(run, options.kept_depth).keep
    if found.present and not keep:
        cause = "no list has two different ones, to show whether high or low is better"
        raise InputError(f"{start}: {cause}. Fix: collect longer lists, with the engine's own scores.")
    return keep


# ---- Saying it ----


def _percent(share: float) -> str:
    return Own(f"{100 * share:g}%")


def _rule(say: Voice, found: Json) -> str:
    template = "at most {value}" if found["keep"] == AT_MOST else "at least {value}"
    bound = say(template, value=found["rounded"])
    return say("a first score of {bound}" if "by_first" in found else "a score of {bound}", bound=bound)


def _too_few(say: Voice, evaluation: Evaluation, name: str, found: Json) -> Iterator[str]:
    template = "**{name} has too few hits to choose a score cut**: {hits} in its top {k}."
    yield say(template, name=name, hits=found["hits"], k=evaluation.k)
    if found["hits"] < found["hits_needed"]:
        template = "To lose at most {share} takes {n} {n:query|queries} with a hit."
    else:
        template = "To lose at most {share} takes {n} groups of equal weight; here one outweighs that."
    yield say(template, share=_percent(found["share"]), n=found["hits_needed"])
    yield say("Label more queries, or allow a larger share.")


def _answer(say: Voice, name: str, found: Json) -> Iterator[str]:
    if found["separates"] is False:
        template = (
            "**No score cut for {name} separates the questions that have an answer from those that have none**, "
            "within a loss of {share} of the hits. The strictest asks for {rule}."
        )
    elif "by_first" in found:
        template = (
            "**For {name}, return only the lists with {rule}**, to lose no more than {share} of the hits "
            "on new queries, on average."
        )
    else:
        template = (
            "**For {name}, keep results with {rule}**, to lose no more than {share} of the hits "
            "on new queries, on average."
        )
    yield say(template, name=name, rule=_rule(say, found), share=_percent(found["share"]))
    template = (
        "Here that loses {hits_lost} of {hits} {hits:hit|hits}, which are queries with a relevant result. "
        "It keeps {kept:.0%} of all results and {useful:.0%} of the relevant ones."
    )
    kept, useful = found["results_kept"] / found["results"], found["relevant_kept"] / found["relevant"]
    yield say(template, **found, kept=kept, useful=useful)
    if found["lost_hits"]:  # the page links the ids to the run that is named with them
        yield say("The lost hits: {ids:40}.", name=name, ids=found["lost_hits"])
    if found["unanswerable"]:
        template = (
            "Of {unanswerable} {unanswerable:question|questions} without an answer, {false_answers} would get "
            "results, against {false_answers_uncut} with no cut."
        )
        yield say(template, **found)
    if found["false_answers"]:
        yield say("The false answers that remain: {ids:40}.", name=name, ids=found["remaining_false_answers"])
        yield say("A cut that stops them all would lose {hits_lost_to_stop_all} of the hits.", **found)


def _how_to_add(say: Voice, labels: Labels) -> Iterator[str]:
    yield say(
        "To see what a cut saves, questions without an answer are needed. "
        "Add 20 or more that the documents do not answer to the labels, and collect the run again."
    )
    if labels.origin.format == "native JSONL" and not labels.targets:
        yield say("Give each {empty}.", empty='"relevance": {}')
    else:
        yield say("Leave what each should find empty; in rows of grades, give it any one document with grade 0.")


def _table(say: Voice, thresholds: Mapping[str, Json]) -> Table:
    columns = [(say("Hits lost"), "hits_lost", "hits"), (say("Results kept"), "results_kept", "results")]
    if any(found["unanswerable"] for found in thresholds.values()):
        columns.insert(1, (say("False answers left"), "false_answers", "unanswerable"))
    rows = [[say("Run"), say("What stays"), *(title for title, _, _ in columns)]]
    for name, found in thresholds.items():
        if found["value"] is None:
            rows.append([say.show(name, "60"), say("too few hits"), *[""] * len(columns)])
        else:
            counts = [f"{found[part]}/{found[whole]}" for _, part, whole in columns]
            rows.append([say.show(name, "60"), _rule(say, found), *counts])
    return Table(rows, (0, 1))


def _curves(say: Voice, name: str, found: Json) -> Curves:
    def line(title: str, kept: str, whole: str) -> Line:
        return Line(title, sorted((row["value"], row[kept] / found[whole]) for row in found["curve"]))

    hits = sorted((row["value"], 1 - row["hits_lost"] / found["hits"]) for row in found["curve"])
    lines = [line(say("All results"), "results_kept", "results"), Line(say("Hits"), hits)]
    if found["false_answers_uncut"]:
        lines.append(line(say("False answers"), "false_answers", "false_answers_uncut"))
    mark = None if found["value"] is None else Mark(_rule(say, found), found["value"], dict(hits)[found["value"]])
    title = say("What each cut keeps of {name:60}", name=name)
    note = say("A good cut stands where the hits are still high and the other lines have fallen.")
    return Curves(title, note, say("Score cut"), say("Share kept"), lines, mark, from_zero=True)


def _blocks(say: Voice, evaluation: Evaluation, thresholds: Mapping[str, Json]) -> Iterator[Block]:
    """The best run's answer, and a table if there are others. A fused run is often the best, and the worst to cut."""
    name, found = next(iter(thresholds.items()))
    sentences = _too_few(say, evaluation, name, found) if found["value"] is None else _answer(say, name, found)
    yield Block("decision", say.paragraph(sentences))
    better = next((other for other in thresholds if thresholds[other]["separates"]), None)
    if better and not found["separates"]:
        yield Block("decision", say.paragraph(_answer(say, better, thresholds[better])))
    if evaluation.data.get("fusion", {}).get("advice", "single") != "single":
        template = "A cut holds for its run alone. For a fusion, collect the fused search as a run, and cut that."
        yield Block("decision", say(template))
    if not found["unanswerable"]:
        yield Block("decision", say.paragraph(_how_to_add(say, evaluation.labels)))
    if len(thresholds) > 1 or say.on_page:
        shown = dict(list(thresholds.items())[: say.room])
        yield Block("means", Heading(say("Score threshold")))
        yield Block("means", _table(say, shown))
        yield from say.hidden("means", len(thresholds), len(shown))
    for name, found in thresholds.items():
        if found["hits"] and (name in evaluation.shown or len(thresholds) == 1):
            yield Block("means", _curves(say, name, found))
    if not say.in_terminal:
        template = (
            "A hit is a query with a relevant result in its top {k}; a cut loses it if it drops all of those. "
            "Choose the cut again after any change to the model, the index or the kind of score."
        )
        yield Block("method", say(template, k=evaluation.k))


def analyse(evaluation: Evaluation) -> Finding:
    thresholds: dict[str, Json] = {}
    warnings: list[Message] = []
    for run in map(evaluation.runs.__getitem__, evaluation.ranked):
        if keep := _direction(run, evaluation.options):
            thresholds[run.name] = _threshold(evaluation, run, keep)
            warnings += scores.flat_lists(run, evaluation.k)
        else:
            warnings.append(Message("no_scores", "{name}: it has no scores, so it gets no cut", {"name": run.name}))
    if not thresholds:
        files = ", ".join(dict.fromkeys(run.origin.file for run in evaluation.runs.values()))
        fix = (
            'give each record "scores", one for each result; if they have another key, name it with '
            "--field scores=KEY, or in a retriever's replies with --score-field KEY"
        )
        raise InputError(f"{files}: --choose-threshold needs scores, and there are none. Fix: {fix}.")
    runs = {name: {"threshold": thresholds.get(name)} for name in evaluation.runs}
    advised = {name: _advised(found) for name, found in thresholds.items()}
    return Finding({"runs": runs}, warnings, lambda say: _blocks(say, evaluation, advised))
