"""--significance: the tests behind each verdict. `verdict` says what they mean."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from ..core import Block, Evaluation, Finding, Heading, Json, Message, Own, Table, Voice
from ..stats import MIN_UNITS
from ..stats.sampling import Sample, Test, holm
from .comparable import fair_deltas
from .unjudged import label_doubt


def units(evaluation: Evaluation, query_ids: Sequence[str]) -> tuple[list[Hashable], list[float] | None]:
    """These queries' groups and weights, as the tests take them. A query without a group stands alone."""
    queries, weights = evaluation.labels.queries, evaluation.weights
    groups: list[Hashable] = [queries[query_id].group or place for place, query_id in enumerate(query_ids)]
    return groups, [weights[query_id] for query_id in query_ids] if weights else None


def _is_grouped(evaluation: Evaluation) -> bool:
    return any(evaluation.labels.queries[query_id].group for query_id in evaluation.scored)


def flips_signs(evaluation: Evaluation) -> bool:
    """Whether the test is a permutation test, and not the t-test."""
    asked = evaluation.options.significance
    return asked == "permutation" or (asked != "t" and _is_grouped(evaluation))


def _verdict(evaluation: Evaluation, name: str, test: Test) -> Json:
    """A verdict needs both figures: that on all scored queries, and that on the comparable ones."""
    fair = fair_deltas(evaluation, name)
    if fair == {}:
        return {"verdict": "too_few_queries"}
    if fair and test.verdict in ("better", "worse"):
        again = Sample(*units(evaluation, list(fair))).test(list(fair.values()), flips_signs(evaluation))
        if not test.is_confirmed_by(again):
            doubt = "gain_from_baseline_gaps" if test.verdict == "better" else "loss_not_comparable"
            return {"verdict": "inconclusive" if again.units >= MIN_UNITS else "too_few_queries", doubt: True}
    return {"verdict": test.verdict}


def _evidence(evaluation: Evaluation) -> Iterator[tuple[str, Json]]:
    """Each metric is tested for every candidate, with Holm's correction across the candidates."""
    names, lead, flips = evaluation.comparisons, evaluation.lead, flips_signs(evaluation)
    groups, weights = units(evaluation, evaluation.scored)
    sample = Sample(groups, weights)
    families = {
        key: holm([sample.test(evaluation.deltas(name, key), flips, len(names)) for name in names])
        for key in evaluation.columns
    }
    for place, name in enumerate(names):
        tests = {key: family[place] for key, family in families.items()}
        evidence = {
            **_verdict(evaluation, name, tests[lead]),
            "method": "permutation" if flips else "t",
            "groups": len(set(groups)) if _is_grouped(evaluation) else None,
            "detectable_delta": tests[lead].detectable,
            "queries_needed": sample.queries_needed(evaluation.deltas(name, lead), len(names)),
            "tests": {key: {"p": t.p, "p_adjusted": t.p_adjusted, "ci95": t.ci95} for key, t in tests.items()},
            **label_doubt(evaluation, name),
        }
        yield name, {"evidence": evidence}


def _p_value(say: Voice, p: float | None) -> str:
    return say.show(None) if p is None else Own(f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}")


def between(say: Voice, ends: Sequence[float] | None) -> str:
    return say("{low:+.4f} to {high:+.4f}", low=ends[0], high=ends[1]) if ends else say.show(None)


def _label_range(say: Voice, evaluation: Evaluation, name: str) -> Iterator[str]:
    """The range is of nDCG at the first k, whatever leads."""
    evidence = evaluation.comparisons[name]["evidence"]
    if evaluation.options.scale.max_grade:
        yield say("There is no label range, since it is exact only for whole grades from 0 to 4.")
    if not evidence["label_range"]:
        return
    template = "Whatever grades the unjudged top results get, the delta of {name} in nDCG@{k} stays within {ends}."
    yield say(template, name=name, k=evaluation.k, ends=between(say, evidence["label_range"]))
    if evidence["reversal"]:
        template = "At worst, {n} of them turning out relevant would reverse the order."
        yield say(template, n=len(evidence["reversal"]))


def _method(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    name, lead = evaluation.focus, evaluation.lead
    evidence = evaluation.comparisons[name]["evidence"]
    test = say("a paired t-test") if evidence["method"] == "t" else say("a sign-flip test")
    template = "Verdicts rest on {metric} alone, by {test} at 0.05 with Holm's correction; for {name}, p = {p}."
    p = _p_value(say, evidence["tests"][lead]["p_adjusted"])
    yield say(template, metric=evaluation.lead_title, test=test, name=name, p=p)
    if evidence["groups"]:
        yield say("The queries form {n} {n:group|groups}, taken as independent.", n=evidence["groups"])
    else:
        yield say("The queries are taken as an independent random sample.")


def _every_test(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    yield Block("detail", Heading(say("Evidence")))
    for name in evaluation.shown[1:]:
        comparison = evaluation.comparisons[name]
        rows = [[say("Metric"), say("Delta"), say("95% interval"), "p", say("Adjusted p")]]
        for key, test in comparison["evidence"]["tests"].items():
            figures = [between(say, test["ci95"]), _p_value(say, test["p"]), _p_value(say, test["p_adjusted"])]
            rows.append([evaluation.columns[key].title, say.show(comparison["delta"][key], "+.4f"), *figures])
        yield Block("detail", Heading(say("{name} against {baseline}", name=name, baseline=evaluation.baseline), 3))
        yield Block("detail", Table(rows))
        yield Block("detail", say.paragraph(_label_range(say, evaluation, name)))


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    if not evaluation.scored:
        return
    yield Block("method", say.paragraph(_method(say, evaluation)))
    if say.on_page:
        yield from _every_test(say, evaluation)
    else:
        yield Block("method", say.paragraph(_label_range(say, evaluation, evaluation.focus)))


def analyse(evaluation: Evaluation) -> Finding:
    if not evaluation.comparisons:
        warning = Message("nothing_to_compare", "--significance needs a second run to compare with the first", {})
        return Finding(warnings=[warning])
    return Finding({"comparisons": dict(_evidence(evaluation))}, blocks=lambda say: _blocks(say, evaluation))
