"""What the reports say when labels quote text: the size of each context, and how sure the matches are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..core import TIE, Answer, Block, Evaluation, Finding, Json, Message, Run, Table, Voice
from ..match.cover import down_to
from ..read.documents import for_run
from ..read.target_names import places_of

UNEVEN = 1.25
_DOUBTFUL = 0.05  # the share of a score that may rest on unchecked matches before the first screen says so


def _raw(answer: Answer) -> tuple[int, ...]:
    return answer.cover.cover.raw if answer.cover else ()


def _check_run(evaluation: Evaluation, run: Run) -> Iterator[Message]:
    if run.matching and run.matching.empty:
        template = "{name}: {n} {n:result has|results have} no text, and {n:covers|cover} nothing"
        yield Message("empty_texts", template, {"name": run.name, "n": run.matching.empty})
    if budget := max(evaluation.options.context_chars, default=0):
        lengths = [raw[-1] for query_id in evaluation.scored if (raw := _raw(run.answer(query_id)))]
        if short := sum(length < budget for length in lengths):
            template = (
                "{name}: {n} {n:list is|lists are} too short to fill {budget} characters, which holds "
                "Context-Recall down; if the search has more results, ask for them (eval_runner.py --depth)"
            )
            yield Message("short_context", template, {"name": run.name, "n": short, "budget": budget})


def _check_context(evaluation: Evaluation, by_run: Mapping[str, float | None]) -> Iterator[Message]:
    sizes = {name: size for name, size in by_run.items() if size}
    if sizes and max(sizes.values()) > UNEVEN * min(sizes.values()):
        large, small = (choose(sizes, key=sizes.__getitem__) for choose in (max, min))
        template = (
            "At equal k, larger chunks win by size: the top {k} holds {most:.0f} characters in {large} and "
            "{least:.0f} in {small}. Go by Context-Recall, which --context-chars sets"
        )
        if evaluation.options.context_chars:
            template = (
                "At equal k, larger chunks win by size: the top {k} holds {most:.0f} characters in {large} and "
                "{least:.0f} in {small}. Go by Context-Recall, and not by the metrics at k"
            )
        values = {"large": large, "small": small, "most": sizes[large], "least": sizes[small]}
        yield Message("uneven_context", template, {"k": evaluation.k, **values})


def _unfound(evaluation: Evaluation) -> Iterator[Json]:
    for query_id, query in evaluation.labels.queries.items():
        found = {name for run in evaluation.runs.values() for _, _, name in run.answer(query_id).judged}
        for name in sorted(query.grades.keys() - found):
            if query.grades[name] and all(place.is_quote for place in places_of(evaluation.labels, name)):
                yield {"query_id": query_id, "passage": name}


def _partial_matches(evaluation: Evaluation, run: Run) -> Json:
    """Their counts in the top k, and the share of the lead metric that would go with the unchecked ones."""
    assert run.matching
    lead, scored = evaluation.lead, evaluation.scored
    values = dict(zip(scored, evaluation.values(run.name, lead)))
    for query_id in values.keys() & run.matching.if_checked.keys():
        query = evaluation.labels.queries[query_id]
        values[query_id] = evaluation.measure(query, run.matching.if_checked[query_id], evaluation.columns[lead])
    mean, without = evaluation.lead_mean(run.name), evaluation.mean(values.values(), scored)
    share = 1 - (without or 0) / mean if mean else 0.0
    return {**run.matching.partial, "mean_without_unchecked": without, "unchecked_share": share if share > TIE else 0.0}


def _blocks(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    assert evaluation.labels.targets
    runs, metric = evaluation.data["runs"], evaluation.lead_title
    shares = {name: runs[name]["partial_matches"]["unchecked_share"] for name in evaluation.shown}
    worst = max(shares, key=shares.__getitem__)
    if shares[worst] >= _DOUBTFUL:
        template = (
            "{share:.0%} of the {metric} of {name} rests on chunks that hold part of a passage, where no other result "
            "shows that they were cut from it."
        )
        sentences = [say(template, share=shares[worst], metric=metric, name=worst)]
        if for_run(evaluation.options, worst) is None:
            sentences.append(say("Deeper lists, or the documents as --docs, can check them."))
        yield Block("doubt", say.paragraph(sentences))
    rows = [[say("Run"), say("Characters in top {k}", k=evaluation.k)]]
    rows[0].append(say("{metric} from unchecked partial matches", metric=metric))
    for name, share in shares.items():
        rows.append([say.show(name, "60"), say.show(runs[name]["context_chars"], ".0f"), f"{share:.1%}"])
    if any(runs[name]["context_chars"] for name in shares):
        yield Block("means", Table(rows if shares[worst] else [row[:2] for row in rows]))
    if evaluation.labels.targets.quoted and not say.in_terminal:
        template = (
            "The labels are passages. One is found at the first rank where the results so far cover half of it. "
            "Other text counts as not relevant, though it may answer the question too."
        )
        yield Block("method", say(template))


def analyse(evaluation: Evaluation) -> Finding:
    assert evaluation.labels.targets
    k, scored = evaluation.k, evaluation.scored
    runs: Json = {}
    warnings: list[Message] = []
    for name, run in evaluation.runs.items():
        size = evaluation.mean((down_to(_raw(run.answer(query_id)), k) for query_id in scored), scored)
        runs[name] = {"context_chars": size, "partial_matches": _partial_matches(evaluation, run)}
        warnings += _check_run(evaluation, run)
    unfound = list(_unfound(evaluation))
    data: Json = {"qrels": {"unfound_passages": unfound}, "runs": runs}
    if evaluation.labels.targets.quoted:
        data["settings"] = {"match": "passages", "context_chars": list(evaluation.options.context_chars)}
        warnings += _check_context(evaluation, {name: run["context_chars"] for name, run in runs.items()})
    if unfound and not evaluation.options.docs:  # with the documents, a misquote is told from a miss
        template = (
            "No run found {n} {n:passage|passages}: {texts:60}. To tell a miss from a misquote, "
            "give the documents as --docs"
        )
        texts = [each["passage"] for each in unfound]
        warnings.append(Message("unfound_passages", template, {"n": len(unfound), "texts": texts}))
    return Finding(data, warnings, lambda say: _blocks(say, evaluation))
