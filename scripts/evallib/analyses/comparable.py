"""Which queries of two runs can be compared, and what the delta is on those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import compress
from operator import attrgetter, not_

from ..core import Answer, Block, Evaluation, Finding, Json, Labels, Message, Own, Run, Voice, about, same_file
from ..match.asked import is_newer, question_digest
from ..read.target_names import places_of
from .paired import Paired, Reasons, Side, not_comparable


def _missed(labels: Labels, query_id: str, answer: Answer) -> set[str]:
    grades = labels.queries[query_id].grades
    return set(filter(grades.get, grades)).difference(name for _, _, name in answer.judged)


def _target_gap(labels: Labels, run: Run, query_id: str) -> str:
    """Why this answer cannot be held to labels that are pages, lines or quotes; or ""."""
    answer = run.answers[query_id]
    names = labels.queries[query_id].grades
    by_files = run.matching and run.matching.by_files
    if by_files and any(place.pages or place.lines for name in names for place in places_of(labels, name)):
        return "whole_files"
    if not answer.cover:
        return ""
    for name in sorted(_missed(labels, query_id, answer)):
        places, astray = places_of(labels, name), answer.cover.astray(name)
        lacks_texts = answer.length and not any(answer.cover.cover.raw)
        lacks_pages = astray and any(astray.source == place.source for place in places)  # it names only the file
        if lacks_pages or (lacks_texts and any(place.is_quote for place in places)):
            return "no_pages_or_texts"
        if is_newer(labels, name, answer):
            return "newer_quote"
    return ""


def _depth(answers: list[Answer]) -> int:
    """What the runner asked for, or else the length of most of the lists, or else that of the longest."""
    asked = [each.get("depth") for each in filter(None, map(attrgetter("asked"), answers))]
    lengths = [depth for depth in asked if type(depth) is int] or list(filter(None, map(attrgetter("length"), answers)))
    return next((length for length, n in Counter(lengths).items() if 2 * n > len(lengths)), max(lengths, default=0))


def as_baseline(evaluation: Evaluation, run: Run) -> Json:
    """What a comparison must know of a run, beside its scores: its depth, its gaps, and the questions it answered."""
    labels, scored = evaluation.labels, evaluation.scored
    answers = evaluation.answers(run.name) if run is evaluation.runs.get(run.name) else list(map(run.answer, scored))
    without = list(compress(scored, map(not_, map(attrgetter("length"), answers))))  # any results
    missing = [query_id for query_id in without if query_id not in run.answers]
    failed = [query_id for query_id in without if run.answer(query_id).error]
    empty = [query_id for query_id in without if query_id in run.answers and not run.answers[query_id].error]
    asked = {query_id: answer.asked.get("question") for query_id, answer in zip(scored, answers) if answer.asked}
    questions = {query_id: question_digest(question) for query_id, question in asked.items() if question}
    gaps = {
        "missing": missing,
        "failed": failed,
        # Full-text search truly finds nothing for some queries. For most of them, that is a broken index.
        "empty": empty if 2 * len(empty) > len(scored) - len(missing) - len(failed) else [],
        "other_question": [
            query_id
            for query_id, digest in questions.items()
            if (now := labels.queries[query_id].query) not in ("", asked[query_id]) and question_digest(now) != digest
        ],
    }
    for query_id in filter(run.answers.__contains__, scored) if labels.targets else ():
        if reason := _target_gap(labels, run, query_id):
            gaps.setdefault(reason, []).append(query_id)
    return {"depth": _depth(answers), "gaps": {key: ids for key, ids in gaps.items() if ids}, "questions": questions}


def _side(evaluation: Evaluation, run: Run, facts: Json) -> Side:
    def values(metric: str) -> dict[str, float]:
        queries = evaluation.labels.queries
        if run is evaluation.runs.get(run.name):
            return dict(zip(evaluation.scored, evaluation.values(run.name, metric)))
        return {q: evaluation.score(queries[q], run.answer(q))[metric] or 0.0 for q in evaluation.scored}

    def found(query_id: str) -> list[tuple[int, float]]:
        return [(rank, grade) for rank, grade, _ in run.answer(query_id).judged if grade]

    return Side(values, found, **facts)


def _sides(evaluation: Evaluation, old: Run, new: Run, facts: list[Json]) -> tuple[Side, Side, Reasons]:
    stale = [
        query_id
        for query_id, names in evaluation.data["qrels"].get("stale_labels", {}).items()
        if _missed(evaluation.labels, query_id, new.answer(query_id))
        .difference(_missed(evaluation.labels, query_id, old.answer(query_id)))
        .intersection(names)
    ]
    before, after = (_side(evaluation, run, own) for run, own in zip((old, new), facts))
    return before, after, not_comparable(before, after, stale)


def paired(evaluation: Evaluation, name: str, earlier: Run | None = None) -> Paired:
    """A run beside the baseline, or beside an earlier run that is not in the evaluation."""
    runs = evaluation.data["runs"]
    facts = [as_baseline(evaluation, earlier) if earlier else runs[evaluation.baseline]["as_baseline"]]
    old = earlier or evaluation.runs[evaluation.baseline]
    weights = {q: weight for q in evaluation.scored if (weight := evaluation.weights[q] if evaluation.weights else 1)}
    sides = _sides(evaluation, old, evaluation.runs[name], [*facts, runs[name]["as_baseline"]])
    return Paired(*sides, weights, evaluation.options.scale)


def _is_plain(evaluation: Evaluation, name: str) -> bool:
    """Whether every query is comparable to the full depth, which is quick to tell."""
    old, new = (evaluation.data["runs"][each]["as_baseline"]["depth"] for each in (evaluation.baseline, name))
    return old >= new and not evaluation.data["comparisons"][name]["not_comparable"]


def fair_deltas(evaluation: Evaluation, name: str) -> dict[str, float] | None:
    """The lead metric's, on the comparable queries and to the baseline's depth. None if that changes nothing."""
    if _is_plain(evaluation, name):
        return None
    pair = paired(evaluation, name)
    return pair.fair_deltas(evaluation.lead) if pair.reasons or pair.is_shallow(evaluation.lead) else None


def reasons_in_words(say: Voice, reasons: Reasons, run: str = "") -> str:
    """Such as "2 queries are not comparable (the baseline failed: q1, q7)"."""
    words = {
        "missing": say("the baseline lacks them"),
        "failed": say("the baseline failed"),
        "empty": say("most of the baseline's lists are empty"),
        "other_question": say("another question was asked under the id"),
        "whole_files": say("a run has no pages or lines"),
        "no_pages_or_texts": say("the baseline lacks pages or texts"),
        "newer_quote": say("a quote is newer than the baseline"),
        "stale_label": say("a label is no longer in --docs"),
    }
    parts = [
        say.link(say("{name}: {message}", name=words.get(key, key), message=say.show(list(ids), "40")), run, ids)
        for key, ids in reasons.items()
    ]
    n = sum(map(len, reasons.values()))
    return say("{n} {n:query is|queries are} not comparable ({reasons})", n=n, reasons=Own(say("; ").join(parts)))


def _sentences(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    name, lead = evaluation.focus, evaluation.lead
    if _is_plain(evaluation, name):
        return
    pair = paired(evaluation, name)
    reasons = pair.reasons
    if reasons:
        yield say("{reasons}.", reasons=reasons_in_words(say, reasons, name))
    if pair.comparable and reasons:
        delta = pair.mean(pair.deltas(lead, pair.comparable))
        yield say(
            "On the other {n}, the delta of {name} is {delta:+.4f}.", n=len(pair.comparable), name=name, delta=delta
        )
    if pair.comparable and pair.is_shallow(lead):
        template = "The lists of {baseline} end at rank {depth}; to that depth, the delta of {name} is {delta:+.4f}."
        delta = pair.mean(pair.fair_deltas(lead))
        yield say(template, baseline=evaluation.baseline, depth=pair.old.depth, name=name, delta=delta)


def analyse(evaluation: Evaluation) -> Finding:
    old, *candidates = evaluation.runs.values()
    is_live = candidates and old.name in evaluation.options.live
    is_judged = is_live and (evaluation.options.gate or evaluation.coverage(old.name)["failed_queries"])
    live = {"live": True} if is_judged else {}  # max_unanswered then holds for the baseline too
    if not evaluation.labels.labelled:
        return Finding({"runs": {old.name: live}})
    facts = {name: as_baseline(evaluation, run) for name, run in evaluation.runs.items()}
    runs: Json = {name: {"as_baseline": own} for name, own in facts.items()}
    runs[old.name].update(live)
    comparisons: Json = {}
    for new in candidates:
        _, _, reasons = _sides(evaluation, old, new, [facts[old.name], facts[new.name]])
        comparisons[new.name] = {"not_comparable": reasons}
        if old.origin.path and new.origin.path and same_file(old.origin.path, new.origin.path):
            comparisons[new.name]["same_file"] = True
    warnings = []
    for name, own in facts.items():
        if ids := own["gaps"].get("other_question"):
            template = "{n} {n:query was|queries were} asked in other words than the labels have now: {ids}"
            warnings += about(name, [Message("other_question", template, {"n": len(ids), "ids": ids})])

    def blocks(say: Voice) -> Iterator[Block]:
        if candidates and evaluation.scored:
            yield Block("decision", say.paragraph(_sentences(say, evaluation)))

    return Finding({"runs": runs, "comparisons": comparisons}, warnings, blocks)
