"""Seeded simulation: how often random tags give a finding about a slice, and how often a true fall is found.

Each trial is a whole report, on queries drawn from two real runs. usage: check_slices.py DATA_FOLDER [TRIALS]
"""

from __future__ import annotations

import random
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from common import by_query, require
from evaluate import Report, evaluate

FINDING = re.compile(r"It is weakest on|slices? fell\*\*|lost most on|gained most on")
FALL = re.compile(r"slices? fell\*\*.*`planted`")


class Real(NamedTuple):
    """A query's labels, and its lists in a weaker and a stronger run."""

    grades: dict[str, int]
    weak: list[str]
    strong: list[str]


class Setting(NamedTuple):
    title: str
    change: str = "none"  # what is true of every slice: none, gain or loss
    queries: int = 120
    values: Sequence[int] = (3, 8)  # how many each key has
    group: int = 1  # so many queries are copies of one
    tagged_by_group: bool = True
    weighted: bool = False
    lead: str = "ndcg@10"
    runs: int = 2


SETTINGS = [
    Setting("equal runs"),
    Setting("equal runs, 30 small slices", values=(10, 10, 10)),
    Setting("equal runs, Hit@10", lead="hit@10"),
    Setting("equal runs, Precision@10, small slices", values=(12, 12), lead="precision@10"),
    Setting("equal runs, groups", group=3, values=(2, 4)),
    Setting("equal runs, groups across slices", group=3, tagged_by_group=False),
    Setting("equal runs, Zipf weights", weighted=True),
    Setting("equal runs, groups and weights", group=3, values=(2, 4), weighted=True),
    Setting("four equal runs", runs=4),
    Setting("a gain everywhere", "gain"),
    Setting("a gain everywhere, groups and weights", "gain", group=3, values=(2, 4), weighted=True),
    Setting("a loss everywhere", "loss"),
    Setting("one run", runs=1),
    Setting("one run, Hit@10", runs=1, lead="hit@10"),
    Setting("one run, groups and weights", runs=1, group=3, values=(2, 4), weighted=True),
]


def real_queries(folder: Path) -> list[Real]:
    grades = by_query(folder / "qrels.jsonl", "relevance")
    weak, strong = (by_query(folder / f"{name}.jsonl", "doc_ids") for name in ("fulltext", "hybrid"))
    return [Real(grades[query], weak[query][:10], strong[query][:10]) for query in sorted(grades)]


def drawn(generator: random.Random, pool: Sequence[Real], setting: Setting) -> Iterator[tuple[Any, list[list[str]]]]:
    """Each query's record, and its list in each run. A coin that picks between the real lists makes runs equal."""

    def tags() -> dict[str, str]:
        return {f"key{n}": f"v{generator.randrange(size)}" for n, size in enumerate(setting.values)}

    for group in range(setting.queries // setting.group):
        grades, weak, strong = generator.choice(pool)
        lists = [generator.choice([weak, strong]) for _ in range(setting.runs)]
        if setting.runs == 2:
            lists = {"gain": [weak, strong], "loss": [strong, weak]}.get(setting.change) or generator.sample(
                [weak, strong], 2
            )
        shared = tags()
        for copy in range(setting.group):
            number = group * setting.group + copy
            record = {"query_id": number, "relevance": grades, "traffic": 1 / (number + 1)}
            record.update(shared if setting.tagged_by_group else tags(), group=group if setting.group > 1 else None)
            yield record, lists


def report_of(queries: Sequence[tuple[Any, list[list[str]]]], setting: Setting, tested: bool) -> Report:
    runs = {f"run{n}": {str(record["query_id"]): lists[n] for record, lists in queries} for n in range(setting.runs)}
    flags = {"significance": tested and setting.runs > 1, "weight": "traffic" if setting.weighted else None}
    by = [f"key{n}" for n in range(len(setting.values))]
    return evaluate([record for record, _ in queries], runs, by=by, lead=setting.lead, **flags)


def check_random_tags(pool: Sequence[Real], setting: Setting, trials: int) -> None:
    generator = random.Random(setting.title)
    findings = verdicts = 0
    for trial in range(trials):
        queries = list(drawn(generator, pool, setting))
        report = report_of(queries, setting, tested=True)
        found = bool(FINDING.search(report.to_markdown()))
        findings += found
        if setting.runs > 1:
            true = {"gain": "better", "loss": "worse"}.get(setting.change)
            rows = report.to_dict()["comparisons"]["run1"]["slices"]
            verdicts += any(row["verdict"] in {"better", "worse"} - {true} for row in rows)
        if found or trial < 10:
            untested = report_of(queries, setting, tested=False).to_markdown()
            require(bool(FINDING.search(untested)) == found, "--significance changed what the report finds")
    print(f"{setting.title}: a false finding in {findings / trials:.1%}, a false verdict in {verdicts / trials:.1%}")
    require(findings <= 0.05 * trials, "too many false findings")
    require(verdicts <= 0.05 * trials + 2 * (0.05 * 0.95 * trials) ** 0.5, "too many false verdicts")


def check_true_fall(pool: Sequence[Real], size: int, trials: int) -> float:
    """In one slice the runs change places, so that it falls as much as the rest rise."""
    generator, setting = random.Random(size), Setting("", "gain", queries=225, values=(4,))
    found = 0
    for _ in range(trials):
        queries = list(drawn(generator, pool, setting))
        for record, lists in queries[:size]:
            record["key0"] = "planted"
            lists.reverse()
        found += bool(FALL.search(report_of(queries, setting, tested=False).to_markdown().partition("\n## ")[0]))
    print(f"a true fall in {size} of 225 queries is on the first screen in {found / trials:.1%}")
    return found / trials


def main(folder: Path, trials: int) -> None:
    pool = real_queries(folder)
    for setting in SETTINGS:
        check_random_tags(pool, setting, trials)
    check_true_fall(pool, 20, trials // 4)
    require(check_true_fall(pool, 45, trials // 4) >= 0.8, "a true fall is missed too often")


if __name__ == "__main__":
    main(Path(sys.argv[1], "cranfield"), int(sys.argv[2]) if len(sys.argv) > 2 else 400)
