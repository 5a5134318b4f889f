"""--significance: tests for the sample of queries, a range for the labels, and their sentences."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from ..core import Block, Evaluation, Json, Labels, Options, Own, Voice
from ..stats import label_range, ranking, sampling

_TIE = 1e-12


def ladder(labels: Labels, options: Options) -> label_range.Ladder:
    """The gain of each grade up to the highest in the labels, and the discount of each rank up to k."""
    top = (
        4
        if options.scale.max_grade
        else max([1, *(query.ideal[0] for query in labels.queries.values() if query.ideal)])
    )
    discounts = [1 / math.log2(rank + 1) for rank in range(1, options.k[0] + 1)]
    return label_range.Ladder([options.scale.worth(grade) for grade in range(int(top) + 1)], discounts)


def _weights(evaluation: Evaluation) -> list[float] | None:
    return [evaluation.weights[query_id] for query_id in evaluation.scored] if evaluation.weights else None


def _label_doubt(evaluation: Evaluation, name: str, scale: label_range.Ladder) -> Json:
    if evaluation.options.scale.max_grade or evaluation.labels.targets:
        return {"label_range": None, "reversal": None}
    old, new, scored = evaluation.runs[evaluation.baseline], evaluation.runs[name], evaluation.scored
    queries = evaluation.labels.queries
    weights = _weights(evaluation) or [1.0] * len(scored)
    total = math.fsum(weights)
    pools = [
        label_range.Pool(queries[q].grades, old.answer(q).top, new.answer(q).top, scale, weight * len(scored) / total)
        for q, weight in zip(scored, weights)
    ]
    bounds, reversal = label_range.label_doubt(pools, _TIE)
    flips = [{"query_id": scored[q], "doc_id": doc, "grade": grade} for q, doc, grade in reversal or ()]
    return {"label_range": bounds, "reversal": flips or None}


def _baseline_answered(evaluation: Evaluation) -> bool:
    answers = evaluation.runs[evaluation.baseline].answers
    return any(query_id in answers and not answers[query_id].error for query_id in evaluation.scored)


def _test_leaderboard(evaluation: Evaluation, groups: Sequence[Hashable]) -> None:
    runs = [evaluation.values(name, evaluation.lead) for name in evaluation.runs]
    board, weights = evaluation.data["leaderboard"], _weights(evaluation)
    tied = dict(zip(evaluation.runs, ranking.tied_with_best(runs, groups, weights)))
    for row in board["rows"]:
        row["tied_with_best"] = tied[row["run"]]
    board["held_out_delta"] = ranking.held_out_delta(runs, groups, weights)


def extend(evaluation: Evaluation) -> None:
    """Give each comparison its `evidence`."""
    comparisons, lead = evaluation.data["comparisons"], evaluation.lead
    if not comparisons:
        evaluation.warn("nothing_to_compare", "--significance needs a second run to compare with the first")
        return
    queries = [evaluation.labels.queries[query_id] for query_id in evaluation.scored]
    groups = [query.group or place for place, query in enumerate(queries)]  # a query without a group stands alone
    grouped, method = any(query.group for query in queries), evaluation.options.significance
    method = method if method != "auto" else "permutation" if grouped else "t"
    sizes = list(Counter(groups).values())
    if sampling.uneven(sizes):
        template = (
            "The query groups are uneven (the largest holds {largest} of {n} queries), so the intervals and "
            "the t-test are too confident. Rely on the permutation test"
        )
        evaluation.warn("uneven_groups", template, largest=max(sizes), n=len(queries))
    weights, flips = _weights(evaluation), method == "permutation"
    tests = {
        key: sampling.test_family([evaluation.deltas(name, key) for name in comparisons], groups, flips, weights)
        for key in evaluation.columns
    }
    scale, answered = ladder(evaluation.labels, evaluation.options), _baseline_answered(evaluation)
    for place, (name, comparison) in enumerate(comparisons.items()):
        test = tests[lead][place]
        comparison["evidence"] = {
            "verdict": sampling.verdict(comparison["delta"][lead], test, test.units if answered else 0),
            "method": method,
            "groups": len(sizes) if grouped else None,
            "detectable_delta": test.detectable,
            "queries_needed": sampling.queries_needed(evaluation.deltas(name, lead), groups, len(comparisons), weights),
            "tests": {
                key: {"p": family[place].p, "p_adjusted": family[place].p_adjusted, "ci95": family[place].ci95}
                for key, family in tests.items()
            },
            **_label_doubt(evaluation, name, scale),
        }
    if "leaderboard" in evaluation.data:
        _test_leaderboard(evaluation, groups)
    if evaluation.scored:
        evaluation.remarks.append(_trust)
        evaluation.sections.append(_section)


def p_value(say: Voice, p: float | None) -> str | None:
    return None if p is None else Own(f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}")


def verdict_word(say: Voice, verdict: str) -> str:
    return {"better": say("better"), "worse": say("worse")}.get(verdict) or say("inconclusive")


def _disagreement(say: Voice, evaluation: Evaluation, comparison: Json) -> Iterator[str]:
    """Why the interval seems to say otherwise than the verdict, if it does."""
    evidence = comparison["evidence"]
    test, decided = evidence["tests"][evaluation.lead], evidence["verdict"] in ("better", "worse")
    if evidence["verdict"] == "too_few_queries" or decided == (test["ci95"][0] > 0 or test["ci95"][1] < 0):
        return
    if not decided and test["p"] < 0.05:
        template = "The interval is for this pair alone; p also allows for trying {n} candidates, and it decides."
        yield say(template, n=len(evaluation.data["comparisons"]))
    else:
        template = (
            "The interval is approximate; p is from flipping the signs of the {n} queries that differ, and it decides."
        )
        yield say(template, n=comparison["wins"] + comparison["losses"])


def _trust(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    """The verdict, which is about the sample of queries, and then the doubt about the labels."""
    lead, comparison = evaluation.lead, evaluation.data["comparisons"][name]
    evidence, delta = comparison["evidence"], comparison["delta"][lead]
    test = evidence["tests"][lead]
    if evidence["verdict"] == "too_few_queries" and not _baseline_answered(evaluation):
        verdict = say("**No verdict**: the baseline answered none of the scored queries")
    elif evidence["verdict"] == "too_few_queries":
        verdict = say("**Verdict: too few queries**; a test needs at least six queries or groups")
    else:
        word = verdict_word(say, evidence["verdict"])
        template = "**Verdict: {word}** on these labels (adjusted p = {p}, 95% interval {low:+.4f} to {high:+.4f})"
        verdict = say(
            template, word=word, p=p_value(say, test["p_adjusted"]), low=test["ci95"][0], high=test["ci95"][1]
        )
    loser, winner = (name, comparison["baseline"]) if delta < 0 else (comparison["baseline"], name)
    if abs(delta) > _TIE and evaluation.less_judged(loser, winner):
        template = "{verdict}, but {loser} is far less judged than {winner}, so the labels favour {winner}."
        yield say(template, verdict=verdict, loser=loser, winner=winner)
    else:
        yield say("{verdict}.", verdict=verdict)
    yield from _disagreement(say, evaluation, comparison)
    if evidence["verdict"] == "inconclusive" and evidence["queries_needed"]:
        template = (
            "The smallest delta that this set could detect is about {size:.4f}; "
            "0.05 would take about {few:,} queries, 0.02 about {more:,}, and 0.01 about {most:,}."
        )
        most, more, few = evidence["queries_needed"].values()
        yield say(template, size=evidence["detectable_delta"], few=few, more=more, most=most)
    elif evidence["verdict"] == "inconclusive" and evidence["detectable_delta"]:
        yield say(
            "The smallest delta that this set could detect is about {size:.4f}.", size=evidence["detectable_delta"]
        )
    if evidence["label_range"]:
        yield _label_sentence(say, evaluation, comparison)


def _label_sentence(say: Voice, evaluation: Evaluation, comparison: Json) -> str:
    """The range is of nDCG at the first k, whatever leads."""
    evidence, key = comparison["evidence"], f"ndcg@{evaluation.options.k[0]}"
    (low, high), delta = evidence["label_range"], comparison["delta"][key]
    if evidence["reversal"]:
        template = "At worst, {n} particular unjudged {n:result|results} turning out relevant would reverse the order"
    elif abs(delta) > _TIE:
        template = "No grading of the unjudged top-{k} results can reverse the order"
    else:
        template = "There is no order for new labels to reverse"
    claim = say(template, n=len(evidence["reversal"] or ()), k=evaluation.data["settings"]["k"][0])
    sentence = say("{claim} (label range {low:+.4f} to {high:+.4f}).", claim=claim, low=low, high=high)
    return (
        sentence
        if key == evaluation.lead
        else say("By {metric}: {sentence}", metric=evaluation.columns[key].title, sentence=sentence)
    )


def _section(say: Voice, evaluation: Evaluation) -> Iterator[str | Block]:
    comparisons = {name: evaluation.data["comparisons"][name] for name in evaluation.shown[1:]}
    evidence = next(iter(comparisons.values()))["evidence"]
    yield Block("h2", say("Evidence"))
    if evidence["groups"]:
        sample = say(
            "The queries form {n} {n:group|groups}, taken as independent; intervals are cluster-robust (CR1).",
            n=evidence["groups"],
        )
    else:
        sample = say("The queries are taken as an independent random sample; give related ones the same group.")
    if evidence["method"] == "t":
        test = say("p comes from a two-sided paired t-test.")
    else:
        test = say("p comes from a two-sided sign-flip test of whole groups or single queries, the intervals from t.")
    template = (
        "Holm's correction covers the candidates, not the metrics, so the verdict rests on {metric} alone, at 0.05."
    )
    yield say(" ").join([sample, test, say(template, metric=evaluation.columns[evaluation.lead].title)])
    for name, comparison in comparisons.items():
        yield Block("h3", say("{name} against {baseline}", name=name, baseline=evaluation.baseline))
        table = [[say("Metric"), say("Delta"), say("95% interval"), "p", say("Adjusted p")]]
        for key, result in comparison["evidence"]["tests"].items():
            ends = result["ci95"]
            interval = ends and say("{low:+.4f} to {high:+.4f}", low=ends[0], high=ends[1])
            cells = map(say.show, (interval, p_value(say, result["p"]), p_value(say, result["p_adjusted"])))
            table.append([evaluation.columns[key].title, say.show(comparison["delta"][key], "+.4f"), *cells])
        yield Block("table", table)
        if reversal := comparison["evidence"]["reversal"]:
            template = (
                "These hypothetical labels would reverse the order. They are enough, though maybe not the fewest:"
            )
            yield say(template)
            template = "query {query_id}, document {doc_id}, grade {grade}"
            yield Block("list", [say(template, **label) for label in reversal[: say.room]])
            yield from say.hidden(len(reversal), say.room)
    if evaluation.options.scale.max_grade:
        yield say("There is no label range, since it is exact only for whole grades from 0 to 4.")
    elif evidence["label_range"]:
        yield say(
            "The label range covers the unjudged results of both top-k lists, not relevant documents outside them."
        )
