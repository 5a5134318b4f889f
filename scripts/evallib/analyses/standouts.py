"""Which slices stand out from chance, given how many are looked at.

A slice comes as the ids of its queries, and what is found of it goes back as fields of `slices.Slice`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..core import TIE, Evaluation, Json
from ..stats import ALPHA, MIN_UNITS
from ..stats.sampling import Sample, holm
from ..stats.slices import Whole, test
from .comparable import fair_deltas
from .evidence import flips_signs, units
from .paired import Values

_MANY_QUERIES = 5000  # for which flipping signs takes seconds, and is done only if --significance asks


def _sample(evaluation: Evaluation, values: Values, query_ids: Sequence[str]) -> tuple[Sample, list[float]]:
    """Those of the queries that have a value, and their values."""
    query_ids = list(filter(values.__contains__, query_ids))
    return Sample(*units(evaluation, query_ids), cautious=True), list(map(values.__getitem__, query_ids))


def weak(evaluation: Evaluation, name: str, slices: Sequence[Sequence[str]], values: Values) -> Iterator[Json]:
    """With one run, a slice stands out if it is further below the mean than one of so many would be by chance."""
    whole = Whole(*_sample(evaluation, values, evaluation.scored))
    family = sum(len(query_ids) >= MIN_UNITS for query_ids in slices) or 1
    for query_ids in slices:
        sample, scores = _sample(evaluation, values, query_ids)
        if sample.units and (mean := sample.mean(scores)) < evaluation.lead_mean(name):
            # Only the low side of the two-sided test counts, which leaves half of the 5% for the exact one.
            is_dead = not mean and 2 * len(slices) * whole.p_dead(sample) < ALPHA
            yield {"stands_out": -1 if is_dead or family * whole.p_apart(sample, scores) < ALPHA else 0}
        else:
            yield {}


def moved(evaluation: Evaluation, name: str, slices: Sequence[Sequence[str]], deltas: Values) -> Iterator[Json]:
    """A candidate's slice stands out if it truly moved, either against the mean or further than the mean."""
    flips = flips_signs(evaluation) and bool(evaluation.options.significance or len(deltas) < _MANY_QUERIES)
    samples = [_sample(evaluation, deltas, query_ids) for query_ids in slices]
    tests = holm([test(*sample, flips) for sample in samples], MIN_UNITS)
    family = sum(each.units >= MIN_UNITS for each in tests)
    whole, overall = Whole(*_sample(evaluation, deltas, evaluation.scored)), evaluation.lead_delta(name)
    fair = fair_deltas(evaluation, name)
    # The runs that are not in focus share one allowance, so that more runs bring no more false findings.
    level = ALPHA / (1 if name == evaluation.focus else max(1, len(evaluation.shown) - 2) * 2)
    for query_ids, (sample, values), found in zip(slices, samples, tests):
        fields: Json = {"verdict": found.verdict, "ci95": found.ci95, "p_adjusted": found.p_adjusted}
        if found.verdict in ("better", "worse"):
            side = 1 if found.verdict == "better" else -1
            is_against = side * overall < -TIE
            is_further = (
                abs(sample.mean(values)) > abs(overall) + TIE and family * whole.p_apart(sample, values) < level
            )
            if fair is not None and not found.is_confirmed_by(test(*_sample(evaluation, fair, query_ids), flips)):
                fields["verdict"] = "inconclusive"
            elif (found.p_adjusted or 0) < level and (is_against or is_further):
                fields["stands_out"] = side
        yield fields
