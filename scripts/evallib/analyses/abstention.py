"""Whether a candidate returns nothing more often, or less often, than the baseline. A mean hides both."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import TIE, Block, Evaluation, Finding, Json, Voice, unanswered

_OTHERS = 2  # trades that are told beside the best candidate's


def _trade_off(evaluation: Evaluation, name: str) -> Json | None:
    """Both sides, if the lead metric favours one run and the false answers the other. A failure is no abstention."""
    names = evaluation.baseline, name
    counts = list(map(evaluation.coverage, names))
    asked = set(evaluation.data["qrels"]["no_positive_queries"]).difference(*map(unanswered, counts))
    false = [len(asked.intersection(coverage["false_answers"])) for coverage in counts]
    delta = evaluation.lead_delta(name)
    if delta * (false[1] - false[0]) <= TIE:
        return None
    hits = [int(sum(evaluation.values(each, f"hit@{evaluation.k}"))) for each in names]
    outnumbers = abs(false[1] - false[0]) > abs(hits[1] - hits[0])
    return {"hits": hits, "false_answers": false, "unanswerable": len(asked), "outnumbers_hits": outnumbers}


def _both_sides(say: Voice, name: str, trade: Json) -> Iterator[str]:
    old, new = trade["false_answers"]
    if new < old:
        template = "**{name} scores lower, but gives fewer false answers**, which no mean counts."
    else:
        template = "**{name} scores higher, but gives more false answers**, which no mean counts."
    yield say(template, name=name)
    template = (
        "Of {unanswerable} {unanswerable:query|queries} with no relevant label, so maybe no answer, those that got "
        "results went from {false_answers[0]} to {false_answers[1]}, while hits went from {hits[0]} to {hits[1]}. "
        "Decide by what a false answer costs you, against a missed one."
    )
    yield say(template, **trade)


def _sentences(say: Voice, evaluation: Evaluation, trade: Json | None) -> Iterator[str]:
    name = evaluation.focus
    counts = [evaluation.coverage(each) for each in (evaluation.baseline, name)]
    empty = [len(coverage["empty_queries"]) for coverage in counts]
    false = [len(coverage["false_answers"]) for coverage in counts]
    if empty[0] != empty[1]:
        yield say("With {name}, scored queries with no result went from {n[0]} to {n[1]}.", name=name, n=empty)
    if trade:
        yield from _both_sides(say, name, trade)
    elif false[0] != false[1]:
        template = "With {name}, queries with no relevant label that got results went from {n[0]} to {n[1]}."
        yield say(template, name=name, n=false)


def analyse(evaluation: Evaluation) -> Finding:
    trades = {name: trade for name in evaluation.comparisons if (trade := _trade_off(evaluation, name))}

    def blocks(say: Voice) -> Iterator[Block]:
        yield Block("decision", say.paragraph(_sentences(say, evaluation, trades.get(evaluation.focus))))
        others = [name for name in evaluation.ranked if name in trades and name != evaluation.focus]
        for name in others[:_OTHERS]:
            yield Block("decision", say.paragraph(_both_sides(say, name, trades[name])))
        yield from say.hidden("decision", len(others), _OTHERS)

    return Finding({"comparisons": {name: {"trade_off": trade} for name, trade in trades.items()}}, blocks=blocks)
