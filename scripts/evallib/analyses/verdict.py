"""--significance: the decision in plain words, once the tests are in."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import TIE, Decision, Evaluation, Finding, Voice
from ..stats import ALPHA
from .comparable import fair_deltas
from .evidence import between
from .paired import far_less_judged


def verdict_word(say: Voice, verdict: str) -> str:
    words = {"better": say("better"), "worse": say("worse"), "too_few_queries": say("too few queries")}
    return words.get(verdict) or say("inconclusive")


class _Tested(Decision):
    def __init__(self, say: Voice, evaluation: Evaluation) -> None:
        super().__init__(say, evaluation)
        self.comparison = evaluation.comparisons[evaluation.focus]
        self.evidence = self.comparison["evidence"]
        self.verdicts = {name: each["evidence"]["verdict"] for name, each in evaluation.comparisons.items()}
        self.doubted = [
            name
            for name, each in evaluation.comparisons.items()
            if "drop_rests_on_unjudged" in each and self.verdicts[name] == "worse"
        ]

    def _without_verdict(self) -> list[str]:
        """Why the test on all queries does not stand, for want of queries or of comparable ones; or nothing."""
        say, evaluation = self.say, self.evaluation
        stale = self.comparison["not_comparable"].get("stale_label", ())
        if "gain_from_baseline_gaps" in self.evidence:
            template = (
                "**{name} is not shown to beat {baseline}**: its gain does not hold on what {baseline} really "
                "answered. Collect that run again, for every query and to the full depth."
            )
        elif "loss_not_comparable" in self.evidence and stale:
            template = (
                "**{name} is not shown to be worse than {baseline}**: for {n} {n:query|queries}, what it misses is no "
                "longer in --docs. Mend those labels, which label.py check lists."
            )
        elif "loss_not_comparable" in self.evidence:
            template = "**{name} is not shown to be worse than {baseline}**: the comparable queries do not bear it out."
        elif self.evidence["verdict"] != "too_few_queries":
            return []
        elif fair_deltas(evaluation, evaluation.focus) == {}:
            template = "**No verdict**: none of the scored queries is comparable."
        else:
            too_few = say("**That is too few queries to decide**: a test needs at least six queries or groups.")
            return [*super().headline(), too_few]
        return [say(template, name=evaluation.focus, baseline=evaluation.baseline, n=len(stale))]

    def _of_two(self) -> Iterator[str]:
        say, evaluation, verdict = self.say, self.evaluation, self.evidence["verdict"]
        if self.comparison["ties"] == len(evaluation.scored):
            template = "**{name} ties with {baseline}**: every query has the same score in both."
        elif verdict == "better":
            template = "**{name} beats {baseline}**, by more than chance would explain."
        elif self.doubted:
            template = (
                "**{name} is worse than {baseline} on these labels only**: they cover the results of {baseline}, "
                "and the drop rests on unjudged results. Label those, and compare again."
            )
        elif verdict == "worse":
            template = "**{name} is worse than {baseline}**, by more than chance would explain."
        else:
            template = "**These queries cannot tell {name} and {baseline} apart**: the difference may be chance."
        yield say(template, name=evaluation.focus, baseline=evaluation.baseline)
        winner, loser = evaluation.ranked
        is_uneven = any(warning.code == "uneven_judging" for warning in evaluation.warnings)
        if (
            verdict != "inconclusive"
            and is_uneven
            and far_less_judged(evaluation.coverage(loser), evaluation.coverage(winner))
            and not self.doubted
        ):
            template = "But {loser} is far less judged than {winner}, so the labels favour {winner}."
            yield say(template, loser=loser, winner=winner)

    def _of_many(self) -> Iterator[str]:
        say, evaluation = self.say, self.evaluation
        tied = [row["run"] for row in evaluation.data["leaderboard"]["rows"] if row["tied_with_best"]]
        name, baseline = evaluation.ranked[0], evaluation.baseline
        beaters = [each for each in evaluation.ranked if self.verdicts.get(each) == "better"]
        n = len(beaters)
        if name == baseline and any("trade_off" in each for each in evaluation.comparisons.values()):
            template = "**No run scores higher than {baseline}**."
        elif name == baseline:
            template = "**Keep {baseline}**: no other run scores higher."
        elif not beaters:
            template = "**No run is shown to beat {baseline}**: {name} scores highest, but that may be chance."
        elif len(tied) == 1 and name in beaters:
            template = "**{name} is the best of {n} runs**, by more than chance would explain."
            n = len(evaluation.runs)
        elif n == 1:
            template = "**{name} beats {baseline}**, by more than chance would explain."
            name = beaters[0]
        elif n == 2:
            template = "**{names[0]} and {names[1]} both beat {baseline}**."
        else:
            template = "**{n} runs beat {baseline}, and {name} scores highest**."
        yield say(template, name=name, names=beaters, n=n, baseline=baseline)
        if self.doubted:
            template = "The labels cover the results of {baseline}, and the drop of {names:60} rests on unjudged ones."
            yield say(template, baseline=baseline, names=self.doubted)
        if len(tied) == 2 and beaters == tied:
            yield say("These queries cannot tell the two apart.")
        elif len(tied) > 1:
            yield say("These queries cannot tell which of these is best: {names:60}.", names=tied)

    def headline(self) -> Iterator[str]:
        yield from self._without_verdict() or (self._of_two() if len(self.verdicts) == 1 else self._of_many())

    def counts(self) -> Iterator[str]:
        yield from super().counts()
        say, evaluation = self.say, self.evaluation
        board = evaluation.data.get("leaderboard")
        winner, second = evaluation.ranked[:2]
        if not board or winner == evaluation.baseline:
            return
        delta, ends = board["over_runner_up"]["delta"], between(say, board["over_runner_up"]["ci95"])
        if second != evaluation.baseline and not round(delta, 4):
            yield say("In {metric}, {name} ties with {second}.", metric=self.metric, name=winner, second=second)
        elif second != evaluation.baseline:
            template = "In {metric}, {name} leads {second} by {delta:.4f} (95% interval {ends})."
            yield say(template, metric=self.metric, name=winner, second=second, delta=delta, ends=ends)
        gain = round(board["held_out_delta"] or 0, 4)
        if 0 < gain < evaluation.lead_delta(winner) - 5e-4:
            template = (
                "A top score is partly luck: on new queries, expect {name} to gain about {gain:+.4f} over {baseline}."
            )
            yield say(template, name=winner, gain=gain, baseline=evaluation.baseline)

    def against_baseline(self, name: str) -> dict[str, str]:
        say, evidence = self.say, self.evaluation.comparisons[name]["evidence"]
        interval = between(say, evidence["tests"][self.evaluation.lead]["ci95"])
        verdict = verdict_word(say, evidence["verdict"])
        return {**super().against_baseline(name), say("95% interval"): interval, say("Verdict"): verdict}

    def doubts(self) -> Iterator[str]:
        """Why the interval seems to say otherwise than the verdict, if it does; and what could have gone unseen."""
        if self._without_verdict():
            return
        say, test = self.say, self.evidence["tests"][self.evaluation.lead]
        is_open = self.evidence["verdict"] == "inconclusive"
        spans_zero = test["ci95"][0] <= 0 <= test["ci95"][1]
        if is_open and not spans_zero and test["p"] < ALPHA:
            template = "The interval is for this pair alone; p also allows for trying {n} candidates, and it decides."
            yield say(template, n=len(self.verdicts))
        elif is_open != spans_zero:
            template = (
                "The interval is approximate; p is from flipping the signs of the {n} queries that differ, "
                "and it decides."
            )
            yield say(template, n=self.comparison["wins"] + self.comparison["losses"])
        if is_open and (size := self.evidence["detectable_delta"] or 0) > TIE:
            yield say("These queries would miss a true difference of under about {size:.4f}.", size=size)


def analyse(evaluation: Evaluation) -> Finding:
    return Finding(blocks=lambda say: _Tested(say, evaluation).blocks())
