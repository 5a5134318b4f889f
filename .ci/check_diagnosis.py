"""The diagnosis on real runs: does it find a planted fault, cost it as brute force does, and keep quiet without one?

usage: check_diagnosis.py DATA

The documents of public collections are dealt to folders and file types.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import tuning_data
from common import read_jsonl, require
from evaluate import evaluate

K = 10
FOLDERS = [f"{area}/part{n}/" for area in ("api", "core", "guides", "web") for n in range(5)]
TYPES = [".md"] * 6 + [".py"] * 3 + [".pdf"]
TRIALS = 3  # of each fault, on each run
QUIET_TRIALS = 20

Lists = dict[str, list[str]]


class Search(NamedTuple):
    labels: dict[str, dict[str, float]]
    lists: Lists

    def recall(self, is_found: Callable[[str, str], bool]) -> float:
        """The mean share of a query's relevant documents for which this holds."""
        return fmean(fmean(is_found(q, doc) for doc in grades if grades[doc]) for q, grades in self.labels.items())

    def recall_of(self, lists: Lists) -> float:
        return self.recall(lambda query, doc: doc in lists[query][:K])


class Fault(NamedTuple):
    runs: list[Lists]  # the last one has it
    cause: str
    where: str
    lost_recall: float  # by brute force


def real_searches(data: Path) -> Iterator[Search]:
    for name in tuning_data.FILES:
        collection = tuning_data.load(data, name)
        grades = {query: each for query, each in collection.grades.items() if max(each.values()) > 0}
        for run in (0, 1):
            yield Search(grades, {query: list(collection.lists[query][run][0][:50]) for query in grades})


def dealt(search: Search, generator: random.Random, queries: int, by_id: bool = False) -> Search:
    """Some of the queries, with paths as ids. By id, neighbours share a folder, and they often share a topic too."""
    chosen = generator.sample(sorted(search.labels), min(queries, len(search.labels)))
    docs = sorted({doc for query in chosen for doc in (*search.labels[query], *search.lists[query])}, key=int)
    folders = generator.choices(FOLDERS, k=len(docs))
    paths = {doc: f"{at}{doc}{generator.choice(TYPES)}" for doc, at in zip(docs, sorted(folders) if by_id else folders)}
    labels = {query: {paths[doc]: grade for doc, grade in search.labels[query].items()} for query in chosen}
    return Search(labels, {query: [paths[doc] for doc in search.lists[query]] for query in chosen})


def left_out(search: Search, where: str, is_there: Callable[[str], bool]) -> Fault:
    lists = {query: [doc for doc in docs if not is_there(doc)] for query, docs in search.lists.items()}
    return Fault([lists], "never_returned", where, search.recall(lambda _, doc: is_there(doc)))


def crowded(search: Search, where: str, lists: Lists) -> Fault:
    return Fault([lists], "crowded_out", where, search.recall_of(search.lists) - search.recall_of(lists))


def faults(search: Search, generator: random.Random) -> dict[str, Fault]:
    folder, lists = generator.choice(FOLDERS), search.lists
    copied = {query: [each for doc in docs for each in (f"old/{doc}", doc)] for query, docs in lists.items()}
    reranked = {query: [doc for doc in docs[: 2 * K] if generator.random() < 0.7][:K] for query, docs in lists.items()}
    dropped = search.recall(lambda query, doc: doc in lists[query][:K] and doc not in reranked[query])
    return {
        "a folder left out": left_out(search, folder, lambda doc: doc.startswith(folder)),
        "a file type left out": left_out(search, "*.pdf", lambda doc: doc.endswith(".pdf")),
        "a folder of copies": crowded(search, "old/", copied),
        "a document in every list": crowded(search, "faq.md", {q: ["faq.md", *docs] for q, docs in lists.items()}),
        "a reranker that drops results": Fault([lists, reranked], "found_by_other", "0", dropped),
    }


def diagnosed(search: Search, runs: list[Lists]) -> tuple[list[Any], int]:
    """The last run's causes that name a place, and the bytes of report.md."""
    report = evaluate(search.labels, {str(n): run for n, run in enumerate(runs)}, k=K)
    rows = report.to_dict()["runs"][str(len(runs) - 1)]["diagnosis"]
    lost = 1 - search.recall_of(runs[-1])
    require(abs(sum(row["lost_recall"] for row in rows) - lost) < 1e-9, "the causes do not add up to 1 - recall")
    return [row for row in rows if row["where"]], len(report.to_markdown().encode())


def check_planted(searches: list[Search], queries: int, least: float) -> None:
    """A fault that costs no recall cannot be found, and is not counted."""
    generator = random.Random(0)
    outcomes: dict[str, list[bool]] = {}
    largest = 0
    for real in searches * TRIALS:
        search = dealt(real, generator, queries)
        for name, fault in faults(search, generator).items():
            if fault.lost_recall > 1e-9:
                rows, size = diagnosed(search, fault.runs)
                largest = max(largest, size)
                is_first = [(row["cause"], row["where"]) for row in rows[:1]] == [(fault.cause, fault.where)]
                outcomes.setdefault(name, []).append(is_first)
                if is_first:
                    require(abs(rows[0]["lost_recall"] - fault.lost_recall) < 1e-9, f"{name}: brute force differs")
    print(f"up to {queries} queries: the planted fault is the first place named, at the cost that brute force gives")
    for name, found in outcomes.items():
        print(f"  {name}: {sum(found)} of {len(found)}")
        require(fmean(found) >= least, f"{name} was found too seldom")
    require(largest < 12_000, f"report.md has {largest} bytes")


def check_quiet(searches: list[Search]) -> None:
    generator = random.Random(1)
    for by_id in (False, True):
        samples = (dealt(real, generator, generator.choice([45, 150]), by_id) for real in searches * QUIET_TRIALS)
        alarms = [bool(diagnosed(search, [search.lists])[0]) for search in samples]
        dealing = "by id" if by_id else "at random"
        print(f"no fault, folders {dealing}: a place in {sum(alarms)} of {len(alarms)} reports")
        require(by_id or fmean(alarms) <= 0.05, "a place is named too often")


def check_size(data: Path, search: Search) -> None:
    """With every cause that one run can have, long questions and the documents' texts."""
    search = dealt(search, random.Random(2), 225)
    texts = {str(doc["doc_id"]): doc for doc in read_jsonl(data / "docs.jsonl")}
    labels = read_jsonl(data / "qrels.jsonl")
    lists = {
        query: [each for doc in docs for each in (f"old/{doc}", doc) if not doc.startswith(("web/", "api/part1/"))]
        for query, docs in list(search.lists.items())[5:]
    }
    names = sorted({doc for each in (*search.labels.values(), *lists.values()) for doc in each})
    docs = {name: texts[Path(name).stem]["text"] for name in names[20:]}
    records = [{**record, "relevance": search.labels[record["query_id"]]} for record in labels]
    for lang in ("en", "zh"):
        size = len(evaluate(records, {"run": lists}, docs=docs, lang=lang).to_markdown().encode())
        print(f"report.md with three faults, failures, stale labels and texts, in {lang}: {size:,} bytes")
        require(size < 12_000, "report.md is too long")


def main() -> None:
    data = Path(sys.argv[1])
    searches = list(real_searches(data))
    check_planted(searches, 300, least=0.9)
    check_planted(searches, 45, least=0)
    check_quiet(searches)
    check_size(data / "cranfield", searches[-1])


if __name__ == "__main__":
    main()
