"""--audit: correct the delta between two runs by a person's grades for a sample of a model's labels."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from ..core import Block, Evaluation, Finding, Json, Options, Query, Run, Voice
from ..read.sheets import Sheet
from ..stats.audit import FEWEST, Draw, Pair, draw, estimate
from .verdict import verdict_word


def top_grade(queries: Mapping[str, Query], options: Options) -> float:
    """The grade whose gain is 1: the top of a stated scale, or else the highest that the model gave."""
    top: float = options.scale.max_grade or max([1, *(query.ideal[0] for query in queries.values() if query.ideal)])
    return top


def draw_for(queries: Mapping[str, Query], runs: Sequence[Run], options: Options, budget: int, top: float) -> Draw:
    worth = options.scale.worth
    gains = {q: {doc: worth(grade) / worth(top) for doc, grade in query.grades.items()} for q, query in queries.items()}
    baseline, candidate = ({query_id: answer.top for query_id, answer in run.answers.items()} for run in runs)
    return draw(gains, baseline, candidate, options.k[0], budget)


def _graded(sheet: Sheet, queries: Mapping[str, Query], options: Options) -> dict[Pair, tuple[int, float]]:
    """Each row's line and grade."""
    rows: dict[Pair, tuple[int, float]] = {}
    for row in sheet.rows:
        query_id = sheet.id_in(row, "query_id", queries)
        pair = query_id, sheet.id_in(row, "doc_id", queries[query_id].grades if query_id in queries else ())
        grade = sheet.grade_in(row, options)
        if grade is None:
            sheet.problem(row.line, "the grade is blank or faulty, and a sample with gaps is not random", "grade it")
        elif rows.setdefault(pair, (row.line, grade))[1] != grade:
            sheet.problem(row.line, f"this pair has another grade on line {rows[pair][0]}", "keep one of the rows")
    sheet.finish()
    return rows


def _audited(evaluation: Evaluation) -> Json:
    """Draw the sample again, and estimate if the sheet is just that."""
    queries, options = evaluation.labels.queries, evaluation.options
    sheet = Sheet(options.audit, options)
    rows = _graded(sheet, queries, options)
    top = max([top_grade(queries, options), *(grade for _, grade in rows.values())])
    drawn = draw_for(queries, list(evaluation.runs.values()), options, max(len(rows), FEWEST), top)
    fix = "use a sheet from label.py audit, not from queue, with the labels, runs and k that it was drawn from"
    if strangers := [line for pair, (line, _) in rows.items() if pair not in drawn.weights]:
        sheet.refuse(strangers[0], f"the two runs do not rank this pair differently in their top {options.k[0]}", fix)
    if rows.keys() != drawn.sample.keys():
        cause = f"these {len(rows)} rows are not the random sample of these labels and runs, or rows were removed"
        sheet.refuse(0, cause, fix)
    person = {pair: options.scale.worth(grade) / options.scale.worth(top) for pair, (_, grade) in rows.items()}
    found = estimate(drawn, person, {query_id: query.group for query_id, query in queries.items() if query.group})
    same = [queries[query_id].grades.get(doc, 0) == grade for (query_id, doc), (_, grade) in rows.items()]
    return {**found._asdict(), "agreement": fmean(same) if same else None, "labels": len(rows), "top_grade": top}


def _sentences(say: Voice, evaluation: Evaluation) -> Iterator[str]:
    ((name, comparison),) = evaluation.comparisons.items()
    audit, decided = comparison["audit"], ("better", "worse")
    ours, theirs = audit["verdict"], audit["model_verdict"]
    if ours == "too_few_queries":
        template = "**Audit: too few queries** for a verdict on {name}."
    elif ours == theirs == "inconclusive":
        template = "**Audit: still inconclusive** for {name}, by a person's grades as by the model's."
    elif ours == theirs:
        template = "**Audit: the model's verdict stands**: by a person's grades too, {name} comes out {word}."
    elif theirs not in decided:
        template = "**Audit: the model's labels could not decide**, but by a person's grades {name} is {word}."
    elif ours in decided:
        template = "**Audit: the model's verdict is reversed**: by a person's grades {name} is {word}."
    else:
        template = "**Audit: the model's verdict is not confirmed**: by a person's grades, {name} comes out {word}."
    yield say(template, name=name, word=verdict_word(say, ours))
    template = (
        "From {labels} sampled grades, the delta of DCG@{k} (not nDCG) is {delta:+.4f}, against the model's "
        "{model_delta:+.4f}; the two gave the same grade to {agreement:.0%} of the sample."
    )
    yield say(template, **audit, k=evaluation.k)
    template = (
        "The 95% interval is {own[0]:+.4f} to {own[1]:+.4f} for these queries, and {like[0]:+.4f} to {like[1]:+.4f} "
        "for queries like them, which gives the verdict."
    )
    yield say(template, own=audit["ci95"], like=audit["ci95_population"] or [None, None])
    yield say("Everything below goes by the model's labels.")


def analyse(evaluation: Evaluation) -> Finding:
    data = {"comparisons": {evaluation.focus: {"audit": _audited(evaluation)}}}
    return Finding(data, blocks=lambda say: [Block("decision", say.paragraph(_sentences(say, evaluation)))])
