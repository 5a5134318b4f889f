"""Signs that labels or a run mean something else than they were taken for."""

from __future__ import annotations

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from ..core import Block, Evaluation, Finding, Message, Own, Run, Voice, start_of

_SAMPLE = 2000  # queries; a habit shows in a sample


def _check_direction(run: Run) -> Iterator[Message]:
    """Even a random order puts the relevant results in the later half of only every other list."""
    early = late = 0
    for answer in islice(run.answers.values(), _SAMPLE):
        if lean := sum(2 * rank - answer.length - 1 for rank, grade, _ in answer.judged if grade):
            early, late = early + (lean < 0), late + (lean > 0)
    if late > 3 * early and late - early > 3 * math.sqrt(late + early):
        template = (
            "{name}: in {late} of {n} lists the relevant results lie in the later half. If the lists are stored "
            "worst first, or their scores are distances, reverse them"
        )
        yield Message("worst_first", template, {"name": run.name, "late": late, "n": late + early})


def _check_echo(evaluation: Evaluation, run: Run) -> Iterator[Message]:
    queries, sample = evaluation.labels.queries, list(islice(run.answers.items(), _SAMPLE))
    found = [q for q, answer in sample if q in answer.top[:1] and not queries[q].grades.get(q)]
    if found and 5 * len(found) >= len(sample):  # numbered queries and documents also meet by chance
        template = (
            "{name}: queries such as {example} find themselves first, which takes the top place. "
            "--ignore-identical-ids drops such results, as BEIR does"
        )
        yield Message("query_is_result", template, {"name": run.name, "example": found[0]})


def _check_tuned(run: Run) -> Iterator[Message]:
    if os.path.isfile(run.origin.path) and start_of(run.origin.path).startswith('{"fused": '):
        template = (
            "{name} was tuned by --fuse, which flatters it on the labels that chose it. "
            "On new queries, expect the held-out gain"
        )
        yield Message("tuned_run", template, {"name": run.name})


def _check_categories(evaluation: Evaluation) -> Iterator[Message]:
    spellings: dict[str, list[str]] = {}
    for name in evaluation.categories:
        spellings.setdefault(re.sub(r"[-\s_.]", "", unicodedata.normalize("NFKC", name).casefold()), []).append(name)
    if twins := [name for names in spellings.values() if len(names) > 1 for name in names]:
        template = "{name}: these categories differ only in case or punctuation, and are kept apart: {names}"
        yield Message("similar_categories", template, {"name": evaluation.labels.origin.file, "names": twins})


def _check_guess(evaluation: Evaluation) -> Iterator[Message]:
    """The runs bear out the key that a rule took for the labels, unless none of their results matches it."""
    origin, runs = evaluation.labels.origin, evaluation.runs.values()
    natives = ("passages",) if evaluation.labels.targets else ("relevance", "doc_id")  # a page may be all that is wrong
    native = next(filter(origin.guesses.__contains__, natives), "")
    if not native or any(answer.judged for run in runs for answer in run.answers.values()):
        return
    if any(evaluation.coverage(run.name)["returned"] for run in runs):
        template = (
            "{name}: no result matches the key {key}, which was taken for the labels. "
            "If another key holds them, pass --field {native}=KEY"
        )
        values = {"name": origin.file, "key": origin.guesses[native], "native": Own(native)}
        yield Message("guessed_labels", template, values)


def _guesses(say: Voice, evaluation: Evaluation) -> Iterator[Block]:
    origins = [evaluation.labels.origin, *(run.origin for run in evaluation.runs.values())]
    keys = [f"{origin.file}: {native}={key}" for origin in origins for native, key in origin.guesses.items()]
    if keys:
        template = "Keys chosen by their names and values, which --field overrides: {keys}."
        yield Block("method", say(template, keys=list(dict.fromkeys(keys))))


def analyse(evaluation: Evaluation) -> Finding:
    warnings = [*_check_guess(evaluation), *_check_categories(evaluation)]
    for run in evaluation.runs.values():
        warnings += [*_check_direction(run), *_check_echo(evaluation, run), *_check_tuned(run)]
    return Finding(warnings=warnings, blocks=lambda say: _guesses(say, evaluation))
