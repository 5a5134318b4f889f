"""Three runs or more: their order, the winner against the runner-up, and which of them could be the best."""

from __future__ import annotations

from operator import sub

from ..core import Evaluation, Finding, Json
from ..stats import ranking, sampling
from .evidence import units


def analyse(evaluation: Evaluation) -> Finding:
    lead = evaluation.lead
    winner, second = evaluation.ranked[:2]
    rows = [{"run": name, "mean": evaluation.data["runs"][name]["mean"][lead]} for name in evaluation.ranked]
    delta = evaluation.lead_mean(winner) - evaluation.lead_mean(second) if evaluation.scored else None
    board: Json = {"metric": lead, "rows": rows, "over_runner_up": {"run": second, "delta": delta}}
    if evaluation.options.significance:
        values = {name: evaluation.values(name, lead) for name in evaluation.runs}
        groups, weights = units(evaluation, evaluation.scored)
        tied = dict(zip(values, ranking.tied_with_best(list(values.values()), groups, weights)))
        for row in rows:
            row["tied_with_best"] = tied[row["run"]]
        board["held_out_delta"] = ranking.held_out_delta(list(values.values()), groups, weights)
        test = sampling.Sample(groups, weights).test(list(map(sub, values[winner], values[second])))
        board["over_runner_up"]["ci95"] = test.ci95
    return Finding({"leaderboard": board})
