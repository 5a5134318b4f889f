"""--fuse: which weights should fuse these runs, and what will that gain on new queries?"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, filterfalse, takewhile

from ..core import (
    TIE,
    Block,
    Evaluation,
    Finding,
    Heading,
    InputError,
    Json,
    Labels,
    Message,
    Options,
    Table,
    Voice,
)
from ..match import measures
from ..stats import fusion
from ..stats.fusion import Gain, Setting, Tuning
from . import scores
from .comparable import as_baseline
from .evidence import between, units
from .figures import Curves, Line, Mark
from .fused_lists import Lists
from .paired import far_less_judged, judged_share

_PLATEAU = 0.005  # of the lead metric


def refusals(options: Options, labels: Labels) -> Iterator[str]:
    if not any(options.scale.scores(query.ideal) for query in labels.queries.values()):
        yield "--fuse scores each setting, and no query has a relevant label. Fix: pass labels with --qrels."
    lead = measures.named(options.lead.partition("@")[0])
    if lead and lead.labels == "text":
        yield "--fuse cannot go by a text metric. Fix: lead with one that counts passages, as in --lead recall."
    if labels.targets and "output_fused" in options.given:
        cause = "--output-fused writes ids alone, and these labels are passages, pages, lines or groups"
        yield f"{cause}. Fix: leave it out; to check the advice, collect a run with that setting."


def _gain(gain: Gain) -> Json:
    return {"delta": gain.delta, "ci95": gain.ci95}


def _gaps(lists: Lists) -> list[str]:
    """The queries that some run did not really answer. An empty list is an answer, since an engine fuses it too."""
    gaps = [as_baseline(lists.evaluation, run)["gaps"] for run in lists.runs]
    by_run = [{query_id for reason in each.keys() - {"empty"} for query_id in each[reason]} for each in gaps]
    left_out = set.union(*by_run) - set.intersection(*by_run)  # a gap in every run favours none
    return list(filter(left_out.__contains__, lists.evaluation.scored))


def _depths(lists: Lists) -> dict[str, int]:
    return {run.name: min(lists.window, lists.evaluation.coverage(run.name)["depth"]) for run in lists.runs}


def _as_json(lists: Lists, settings: Sequence[Setting], tuning: Tuning, gaps: Sequence[str]) -> Json:
    evaluation, held = lists.evaluation, tuning.held_out
    rows: list[Json] = [
        {"method": setting.method, "weights": setting.weights, "constant": setting.constant, "mean": mean}
        for setting, mean in zip(settings, tuning.means)
    ]
    forbidden = [q for q in evaluation.labels.queries if lists.has_forbidden(q, settings[tuning.advised])]
    return {
        "runs": [run.name for run in lists.runs],
        "metric": evaluation.lead,
        "depth": max(_depths(lists).values()),
        "left_out": gaps,
        "advice": tuning.advice,
        "advised": rows[tuning.advised] | ({"forbidden_queries": forbidden} if evaluation.labels.forbidden else {}),
        "best": rows[tuning.best],
        "best_single": {**rows[tuning.best_single], "run": lists.runs[settings[tuning.best_single].used[0]].name},
        "plain": {**rows[tuning.plain], "over_best_single": held and _gain(held.plain_over_best_single)},
        "held_out": held
        and {
            "mean": held.mean,
            "over_best_single": _gain(held.over_best_single),
            "over_chosen_single": _gain(held.over_chosen_single),
            "over_plain": _gain(held.over_plain),
        },
        "settings": rows,
    }


# ---- What could make it wrong ----


def _list_warnings(lists: Lists) -> Iterator[Message]:
    evaluation = lists.evaluation
    for first, second in combinations(lists.runs, 2):
        pairs = [(first.answer(query_id).kept, second.answer(query_id).kept) for query_id in evaluation.labels.queries]
        example = next(filter(all, pairs), None)
        if example and all(set(ours).isdisjoint(theirs) for ours, theirs in pairs):
            template = (
                "{names[0]} and {names[1]} share no result for any query, so fusion can only interleave them. "
                "Check that they name documents alike: one has {ids[0]}, the other {ids[1]}"
            )
            values = {"names": [first.name, second.name], "ids": [docs[0] for docs in example]}
            yield Message("no_shared_ids", template, values)
    if chunked := [run.name for run in lists.runs if evaluation.coverage(run.name)["repeats_removed"]]:
        template = (
            "{name}: repeated ids were removed, so whole documents were fused. An engine that fuses chunks will "
            "rank them otherwise: collect a run with the advised setting, and compare"
        )
        yield Message("fused_documents", template, {"name": chunked[0]})


def _judging_warnings(lists: Lists, name: str, settings: Sequence[Setting]) -> Iterator[Message]:
    """Whether the best single run is far better judged than one of these fusions. Targets leave nothing unjudged."""
    single = lists.evaluation.coverage(name)
    for setting in () if lists.evaluation.labels.targets else settings:
        if not setting.is_single and far_less_judged(fused := lists.judging(setting), single):
            template = (
                "The comparison favours {name} alone: {single:.0%} of its top results are judged, against {fused:.0%} "
                "when fused. Label more of the other runs' results (label.py queue), and fuse again"
            )
            values = {"single": judged_share(single), "fused": judged_share(fused), "name": name}
            yield Message("fused_less_judged", template, values)
            return


def _score_warnings(lists: Lists, surveys: Sequence[scores.Survey]) -> Iterator[Message]:
    """Why minmax was not tried, unless no run has scores; or why to doubt it."""
    for run, survey in zip(lists.runs, surveys):
        if survey.fault or (not survey.present and any(other.present for other in surveys)):
            cause = survey.fault or Message("", "it has no scores", {})
            yield Message("rrf_only", "{name}: {cause}, so only RRF was tried", {"name": run.name, "cause": cause})
        elif not lists.evaluation.options.choose_threshold:  # which gives this warning itself
            yield from scores.flat_lists(run, lists.window)


# ---- Saying it ----


def _method(say: Voice, setting: Setting) -> str:
    if setting.method == "minmax":
        return say("min-max scores")
    return say("RRF with constant {constant}", constant=setting.constant)


def _weights(say: Voice, names: Sequence[str], setting: Setting) -> list[str]:
    return [say("{name:60} {weight:.2g}", name=names[run], weight=setting.weights[run]) for run in setting.used]


def _plateau(say: Voice, name: str, settings: Sequence[Setting], tuning: Tuning) -> Iterator[str]:
    """How far the first of two weights can move from the best, at next to no cost."""
    means, best = tuning.means, tuning.best

    def is_level(place: int) -> bool:
        return settings[place].constant == settings[best].constant and means[best] - means[place] <= _PLATEAU

    *_, low = takewhile(is_level, range(best, -1, -1))
    *_, high = takewhile(is_level, range(best, len(means)))
    if low < high:
        template = "Any weight from {low:g} to {high:g} for {name} scores within {margin} of the best."
        yield say(template, low=settings[low].weights[0], high=settings[high].weights[0], name=name, margin=_PLATEAU)


def _advice(say: Voice, evaluation: Evaluation, settings: Sequence[Setting], tuning: Tuning) -> Iterator[str]:
    found, held, best = evaluation.data["fusion"], tuning.held_out, settings[tuning.best]
    names, shown = found["runs"], tuning.means[tuning.best] - tuning.means[tuning.best_single]
    values = {"name": found["best_single"]["run"], "metric": evaluation.lead_title, "shown": shown}

    def told(gain: Gain) -> str:
        return say("{delta:+.4f} (95% interval {ends})", delta=gain.delta, ends=between(say, gain.ci95))

    if held is None:
        yield say("**Too few queries to choose a fusion**: it takes at least six queries or groups.")
        yield say("Until then, use {name} alone.", **values)
    elif tuning.advice == "tuned":
        template = "**Fuse by {method}, with the weights {weights}**."
        yield say(template, method=_method(say, best), weights=_weights(say, names, best))
        template = (
            "On held-out queries, {metric} changes by {gain} against {name} alone, "
            "and by {more:+.4f} against plain RRF."
        )
        yield say(template, **values, gain=told(held.over_best_single), more=held.over_plain.delta)
        if len(names) == 2:
            yield from _plateau(say, names[0], settings, tuning)
    elif tuning.advice == "plain":
        yield say("**Fuse {names:60} by plain RRF**: equal weights, and constant 60.", names=names)
        template = "That changes {metric} by {gain} against {name} alone."
        yield say(template, **values, gain=told(held.plain_over_best_single))
        yield say("Tuning it is no clear gain on held-out queries: {gain}.", gain=told(held.over_plain))
    elif shown <= TIE:
        yield say("**Do not fuse: use {name} alone**. No setting has a higher {metric}.", **values)
    else:
        template = (
            "**Fusion is not shown to beat {name} alone**. The best setting adds {shown:.4f} to {metric} on the "
            "queries that chose it, but on held-out queries the change is {gain}."
        )
        yield say(template, **values, gain=told(held.over_best_single))


def _table(say: Voice, evaluation: Evaluation, settings: Sequence[Setting], tuning: Tuning) -> Table:
    """The best setting of each kind, since an engine may offer only that kind."""
    mixed = [place for place, setting in enumerate(settings) if not setting.is_single]
    kinds = {
        say("Plain RRF"): [tuning.plain],
        say("Best RRF"): [place for place in mixed if settings[place].constant],
        say("Best unweighted RRF"): [place for place in mixed if settings[place].constant and settings[place].is_even],
        say("Best min-max"): [place for place in mixed if not settings[place].constant],
    }
    titles: dict[int, str] = {}
    for title in filter(kinds.get, kinds):
        titles.setdefault(fusion.best_of(settings, tuning.means, kinds[title]), title)
    single = evaluation.data["fusion"]["best_single"]
    rows = [
        [say("Choice"), say("Setting"), evaluation.lead_title],
        [say("Best single run"), say.show(single["run"], "60"), f"{single['mean']:.4f}"],
    ]
    for place, title in titles.items():
        weights = _weights(say, evaluation.options.fuse, settings[place])
        setting = say("{name}: {message}", name=_method(say, settings[place]), message=weights)
        rows.append([title, setting, f"{tuning.means[place]:.4f}"])
    if tuning.held_out:
        rows.append([say("Held out"), say("what to expect of tuning, on new queries"), f"{tuning.held_out.mean:.4f}"])
    return Table(rows, (0, 1))


def _curves(say: Voice, evaluation: Evaluation, settings: Sequence[Setting], tuning: Tuning) -> Curves:
    """Of two runs, a line for each method; of three, a line for each run, with the best mean at each of its weights."""
    names = evaluation.options.fuse
    lines: dict[str, dict[float, float]] = defaultdict(dict)
    if len(names) == 2:
        note = say("On a plateau, the exact weight matters little. Each end is one run alone.")
        across = say("Weight of {name:40}", name=names[0])
        for setting, mean in zip(settings, tuning.means):
            lines[_method(say, setting)][setting.weights[0]] = mean
    else:
        note = say("For each run, the best setting that gives it that weight.")
        across = say("Weight of the run")
        for mean, setting in sorted(zip(tuning.means, settings)):  # the best comes last, and stays
            for name, weight in () if setting.is_plain else zip(names, setting.weights):  # a third is no tenth
                lines[say.show(name, "40")][weight] = mean
    drawn = [Line(name, sorted(points.items())) for name, points in lines.items()]
    best = Mark(say("Best setting"), settings[tuning.best].weights[0], tuning.means[tuning.best])
    return Curves(say("Quality by weight"), note, across, evaluation.lead_title, drawn, best)


def _blocks(say: Voice, lists: Lists, settings: Sequence[Setting], tuning: Tuning) -> Iterator[Block]:
    """The advice opens the report, unless a run that it does not consider is the best: then the comparison does."""
    evaluation = lists.evaluation
    found, depths = evaluation.data["fusion"], _depths(lists)
    role = "decision" if evaluation.ranked[0] in depths else "means"
    yield Block("means", Heading(say("Fusion")))
    yield Block(role, say.paragraph(_advice(say, evaluation, settings, tuning)))
    if gaps := found["left_out"]:
        template = "The figures for fusion leave out {n} {n:query|queries} that not every run answered: {ids:40}."
        yield Block(role, say(template, n=len(gaps), ids=gaps))
    if tuning.advice != "single" and (ids := found["advised"].get("forbidden_queries")):  # a run's are told with it
        template = (
            "**That fusion returns a forbidden result** in its top {k} for {n} {n:query|queries}: {ids:40}. "
            "Filter those results out in the engine before you use it."
        )
        yield Block(role, say(template, k=evaluation.k, n=len(ids), ids=ids))
    if (least := min(depths.values())) < fusion.WINDOW:
        template = (
            "The lists of {names:60} have at most {depth} {depth:result|results}, so the advice holds for an engine "
            "that fuses as many. If there are more to find, collect {window}."
        )
        short = [name for name in depths if depths[name] == least]
        yield Block("doubt", say(template, names=short, depth=least, window=fusion.WINDOW))
    yield Block("means", _table(say, evaluation, settings, tuning))
    yield Block("means", _curves(say, evaluation, settings, tuning))
    if not say.in_terminal:
        template = (
            "Fusion tried {n} settings on the first {depth} results of each run. RRF adds weight / (constant + rank), "
            "with ranks from 1; min-max adds weight × score, scaled to 0..1 within each list. Held out, each query is "
            "scored by the setting that was best without it ({folds} folds, {splits} splits)."
        )
        yield Block(
            "method", say(template, n=len(settings), depth=found["depth"], folds=fusion.FOLDS, splits=fusion.SPLITS)
        )


def analyse(evaluation: Evaluation) -> Finding:
    lists = Lists(evaluation)
    lists.check()
    surveys = [scores.survey(run, lists.window) for run in lists.runs]
    settings = fusion.grid(len(lists.runs), all(survey.present and not survey.fault for survey in surveys))
    gaps = _gaps(lists)
    query_ids = list(filterfalse(set(gaps).__contains__, evaluation.scored))
    if len(query_ids) < len(gaps) or evaluation.mean([1] * len(query_ids), query_ids) is None:
        fix = "collect them again, or give a query with no result an empty list"
        raise InputError(f"--fuse: not all of its runs answered {len(gaps)} of the scored queries. Fix: {fix}.")
    by_query = [list(lists.values(query_id, settings)) for query_id in query_ids]
    tuning = fusion.tune(settings, list(zip(*by_query)), *units(evaluation, query_ids))
    found = _as_json(lists, settings, tuning, gaps)
    warnings = [
        *_list_warnings(lists),
        *_score_warnings(lists, surveys),
        *_judging_warnings(lists, found["best_single"]["run"], [settings[tuning.best], settings[tuning.plain]]),
    ]
    return Finding({"fusion": found}, warnings, lambda say: _blocks(say, lists, settings, tuning))


def fused_lines(evaluation: Evaluation) -> Iterator[str]:
    """--output-fused: the best setting's run, as native JSONL. A query that none of its runs answered stays so."""
    lists, found = Lists(evaluation), evaluation.data["fusion"]
    setting = fusion.grid(len(lists.runs), with_scores=True)[found["settings"].index(found["best"])]
    runs = [lists.runs[place] for place in setting.used]
    weights = ", ".join(f"{run.name} {setting.weights[place]:.2g}" for place, run in zip(setting.used, runs))
    label = f"{setting.method} {setting.constant}: {weights}" if setting.constant else f"{setting.method}: {weights}"
    for query_id in evaluation.labels.queries:
        errors = [run.answers[query_id].error for run in runs if query_id in run.answers]
        if not errors:
            continue
        fused = fusion.fuse(lists.of(query_id), setting)
        record = {"fused": label, "query_id": query_id, "doc_ids": fused.docs, "scores": fused.scores}
        if all(errors):
            record["error"] = errors[0]
        yield json.dumps(record, ensure_ascii=False) + "\n"
