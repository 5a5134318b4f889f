"""Three runs or more: name the winner, rank them all, and keep the detail to a few."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..core import Block, Evaluation, Json, Voice

_TIE = 1e-12
_ALL_IN_DETAIL = 4  # runs; with more, the baseline and the best two of the others
_ROWS = 10
_WARNINGS = 2  # of one kind


def _winner(say: Voice, evaluation: Evaluation, board: Json) -> Iterator[str]:
    best, *others = board["rows"]
    values = {**best, "metric": evaluation.columns[evaluation.lead].title, "n": len(others) + 1}
    if best["run"] == evaluation.baseline:
        yield say("**The baseline {run} is the best of {n} runs**: {metric} {mean:.4f}.", **values)
    else:
        template = "**{run} is the best of {n} runs**: {metric} {mean:.4f}, {delta:+.4f} over the baseline {baseline}."
        delta = evaluation.data["comparisons"][best["run"]]["delta"][evaluation.lead]
        yield say(template, **values, delta=delta, baseline=evaluation.baseline)
    if level := [row["run"] for row in others if best["mean"] - row["mean"] <= _TIE]:
        yield say("The same score goes to {names}.", names=level)
    if "tied_with_best" not in best:
        yield say("--significance tells whether that lead could be chance.")
    elif tied := [row["run"] for row in others if row["tied_with_best"]]:
        yield say("These queries cannot rule out {n} other {n:run|runs} as the best: {names}.", n=len(tied), names=tied)
    else:
        yield say("Every other run is worse beyond chance.")
    if board.get("held_out_delta") is not None and best["run"] != evaluation.baseline:
        gain = board["held_out_delta"]
        flattered = gain < evaluation.data["comparisons"][best["run"]]["delta"][evaluation.lead] - 5e-5
        yield say(
            "Picking a winner flatters it: on new queries, expect a gain of about {gain:+.4f}."
            if flattered
            else "On new queries, expect a gain of about {gain:+.4f}.",
            gain=gain,
        )
    if thin := [row["run"] for row in others if evaluation.less_judged(row["run"], best["run"])]:
        yield say("The labels favour it over {names}, whose results are far less judged.", names=thin)


def _opening(say: Voice, evaluation: Evaluation) -> Iterator[str | Block]:
    board, runs, title = (
        evaluation.data["leaderboard"],
        evaluation.data["runs"],
        evaluation.columns[evaluation.lead].title,
    )
    rows = [(n, row) for n, row in enumerate(board["rows"], 1) if n <= _ROWS or row["run"] == evaluation.baseline]
    start, tested = runs[evaluation.baseline]["mean"][evaluation.lead], "tied_with_best" in rows[0][1]
    gaps = {name: len(evaluation.labels.queries) - run["coverage"]["answered"] for name, run in runs.items()}
    wanted = [True, True, True, True, tested, any(gaps.values())]
    table = [[say("Place"), say("Run"), title, say("Delta"), say("Could be the best"), say("Failed or missing")]]
    for place, row in rows:
        delta = say("(baseline)") if row["run"] == evaluation.baseline else say.show(row["mean"] - start, "+.4f")
        tied = say("yes") if row.get("tied_with_best") else say("no")
        table.append([str(place), say.show(row["run"], "40"), f"{row['mean']:.4f}", delta, tied, str(gaps[row["run"]])])
    yield say(" ").join(_winner(say, evaluation, board))
    yield Block("table", [[cell for cell, keep in zip(row, wanted) if keep] for row in table], (1,))
    yield from say.hidden(len(runs), len(rows))
    if tested and (ties := [row["tied_with_best"] for _, row in rows]) != sorted(ties, reverse=True):
        yield say(
            "A run that trails the winner steadily is ruled out sooner than a lower one whose gap varies by query."
        )
    if len(evaluation.shown) < len(runs):
        yield say("The details are for {names}; evaluate any other two runs alone for theirs.", names=evaluation.shown)


def _means(say: Voice, evaluation: Evaluation) -> Iterator[str | Block]:
    """A run to a row, with as many metrics as a page is wide."""
    names, runs = [row["run"] for row in evaluation.data["leaderboard"]["rows"]], evaluation.data["runs"]
    keys, most = list(evaluation.columns), 10 * say.room
    yield Block("h2", say("Means"))
    width = max(len([key for key in keys if key.endswith(f"@{evaluation.options.k[0]}")]), 8) if len(keys) > 12 else 12
    for some in (keys[start : start + width] for start in range(0, len(keys), width)):
        rows = [[say.show(name, "40"), *(f"{runs[name]['mean'][key]:.4f}" for key in some)] for name in names[:most]]
        yield Block("table", [[say("Run"), *(evaluation.columns[key].title for key in some)], *rows])
    yield from say.hidden(len(names), most)


def _warnings(evaluation: Evaluation) -> list[Any]:
    """A few of each kind, those about the runs in detail first."""
    kinds: dict[str, list[Any]] = {}
    for warning in evaluation.warnings:
        kinds.setdefault(warning.code, []).append(warning)
    chosen = []
    template = "{n} more of the kind {code}; report.json has them all"
    for code, alike in kinds.items():
        alike.sort(key=lambda warning: -sum(value in evaluation.shown for value in warning.values.values()))
        rest = alike[0]._replace(template=template, values={"n": len(alike) - _WARNINGS, "code": code})
        chosen += alike if len(alike) <= _WARNINGS + 1 else [*alike[:_WARNINGS], rest]
    return chosen


def extend(evaluation: Evaluation) -> None:
    means = {name: run["mean"][evaluation.lead] for name, run in evaluation.data["runs"].items()}
    order = sorted(means, key=lambda name: -round(means[name] or 0, 12))
    evaluation.data["leaderboard"] = {"metric": evaluation.lead, "rows": [{"run": n, "mean": means[n]} for n in order]}
    if evaluation.scored:
        evaluation.parts["opening"] = _opening
    if evaluation.scored and len(order) > _ALL_IN_DETAIL:
        distinct = {means[name]: name for name in reversed(order) if name != evaluation.baseline}  # no copy of a run
        evaluation.shown = [evaluation.baseline, *list(distinct.values())[:-3:-1]]
        evaluation.parts.update(means=_means, warnings=_warnings)
