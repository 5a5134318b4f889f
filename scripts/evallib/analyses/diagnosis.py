"""What to fix first: why each relevant label is not in the top k, and how much recall each cause costs.

A missed label gets the first cause that applies, so the causes add up to 1 - recall@k. The evidence is each list's
top k, the rank of every labelled result at any depth, the results above such a one down to ten times k, and the
sources of all results if the run has them.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from operator import attrgetter
from typing import Optional

from ..core import (
    Block,
    Bullets,
    Evaluation,
    Finding,
    Heading,
    Json,
    Labels,
    Run,
    Table,
    Voice,
    Wording,
    has_folder,
    unanswered,
)
from ..read.places import as_path, place_in
from ..read.target_names import places_of

_CHANCE = 0.025  # for each of the two causes that name a place
_GLANCE = 20_000  # files, which mostly show that no place is odd, and so spare a look at all of them
_EXAMPLES = 2  # queries for each cause
_RESULTS = 3  # shown for each example
_ROWS, _ROWS_COMPARED = 6, 3

Label = tuple[str, str]  # a query's id, and a key of its grades
Misses = Mapping[Label, float]  # the recall that each costs
Blame = Mapping[Label, Optional[str]]  # the misses that a cause explains, each with its place if it has one


def _file(name: str) -> str:
    """The file of an id such as a.py:40-55 or a.md#usage."""
    return name if _is_plain(name) else as_path(place_in(name).source.partition("#")[0])


def _is_plain(text: str) -> bool:
    """Whether it has nothing that could name a part of a file, or spell a path in another way."""
    return not any(map(text.__contains__, (":", "#", " ", "页", "\\", "./")))


def _files(names: Collection[str]) -> set[str]:
    files = set(names if _is_plain("".join(names)) else map(_file, set(names)))
    files.discard("")
    return files


def _files_of_labels(labels: Labels, names: Collection[str]) -> set[str]:
    """A group points to several, and a bare quote to none."""
    return _files([place.source for name in names for place in places_of(labels, name)] if labels.targets else names)


def _folders(file: str) -> list[str]:
    """src/api/a.py lies in src/ and in src/api/."""
    return list(accumulate(part + "/" for part in file.split("/")[:-1]))


def _places(files: Collection[str]) -> Counter[str]:
    """How many of the files each folder and each file type holds."""
    sizes: Counter[str] = Counter()
    for folder, n in Counter([file[: file.rfind("/") + 1] for file in files]).items():
        sizes.update(dict.fromkeys(_folders(folder), n))
    for ending, n in Counter([file.rpartition(".")[2] for file in files if "." in file]).items():
        if ending.isalnum() and ending[0].isalpha():
            sizes[f"*.{ending}"] = n
    return sizes


def _beyond_chance(odd: Collection[str], others: Collection[str]) -> set[str]:
    """The folders and file types that hold only odd files (never returned, say), and too many for chance.

    If a tenth of all files are odd, one of 20 places has three of them and nothing else with a chance of at most
    20 * 0.1^3 = 0.02.
    """
    sizes = _places(odd)
    if sizes.keys() <= _places(list(islice(others, _GLANCE))).keys():
        return set()
    ordinary = _places(others).keys()
    places, share = len(ordinary | sizes), len(odd) / (len(odd) + len(others))
    return {place for place in sizes.keys() - ordinary if share ** sizes[place] * places < _CHANCE}


def _costliest(misses: Misses, suspects: Mapping[Label, Collection[str]]) -> Blame:
    """Of the places that explain a miss, the one that explains most in all; of equal ones, the innermost folder."""
    costs = defaultdict(list)
    for label, places in suspects.items():
        for place in places:
            costs[place].append(misses[label])
    order = {place: (math.fsum(each), len(place), place) for place, each in costs.items()}
    return {label: max(places, key=order.__getitem__) for label, places in suspects.items() if places}


class _Evidence:
    """What all runs share. Each part is worked out only if a cause asks for it."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.stale: Mapping[str, Sequence[str]] = evaluation.data["qrels"].get("stale_labels", {})
        names = "".join(chain.from_iterable(map(attrgetter("grades"), evaluation.labels.queries.values())))
        self.has_paths = has_folder(names) or "." in names

    @cached_property
    def labelled(self) -> set[str]:
        """The files of all labels above grade 0."""
        labels = self.evaluation.labels
        names = [name for query in labels.queries.values() for name, grade in query.grades.items() if grade]
        return _files_of_labels(labels, names)

    @cached_property
    def in_top(self) -> dict[str, set[Label]]:
        """The labels in each run's top k."""
        k = self.evaluation.k
        return {
            name: {(q, label) for q, answer in run.answers.items() for rank, _, label in answer.judged if rank <= k}
            for name, run in self.evaluation.runs.items()
        }


class _Diagnosis:
    """One run. Each cause is a method that is given the misses which no earlier cause explains."""

    def __init__(self, evidence: _Evidence, run: Run) -> None:
        self.evidence = evidence
        self.evaluation = evaluation = evidence.evaluation
        self.labels = evaluation.labels
        self.k = k = evaluation.k
        self.run = run
        coverage = evaluation.coverage(run.name)
        self.no_answer = {*unanswered(coverage), *coverage["empty_queries"]}
        self.is_deep = max(map(attrgetter("length"), run.answers.values()), default=0) > k
        deep = run.answers.items() if self.is_deep else ()
        self.low_ranks = {(q, label): rank for q, answer in deep for rank, _, label in answer.judged if rank > k}

    @cached_property
    def tops(self) -> list[Sequence[str]]:
        return [answer.files[: self.k] or answer.top for answer in self.run.answers.values() if answer.length]

    @cached_property
    def returned(self) -> set[str]:
        return _files(list(chain.from_iterable(self.tops)))

    def unanswered(self, misses: Misses) -> Blame:
        return {label: None for label in misses if label[0] in self.no_answer} if self.no_answer else {}

    def stale_label(self, misses: Misses) -> Blame:
        stale = self.evidence.stale
        return {label: None for label in misses if label[1] in stale.get(label[0], ())} if stale else {}

    def never_returned(self, misses: Misses) -> Blame:
        if not self.evidence.has_paths:
            return {}
        labels, matching = self.labels, self.run.matching
        returned = self.returned | _files(matching.sources) if matching else self.returned
        if returned.isdisjoint(self.evidence.labelled):  # the run does not say which files its results are from
            return {}
        met = [name for answer in self.run.answers.values() for _, _, name in answer.judged]
        if labels.targets:  # of a group, it is not known which file came back
            met = [name for name in set(met) if len(_files_of_labels(labels, [name])) == 1]
        returned = returned | _files_of_labels(labels, met)
        absent = _beyond_chance(_files_of_labels(labels, [name for _, name in misses]) - returned, returned)
        suspects = {}
        for label in misses if absent else ():
            files = _files_of_labels(labels, [label[1]])
            suspects[label] = [place for place, n in _places(files).items() if n == len(files) and place in absent]
        return _costliest(misses, suspects)

    def _in_most_lists(self) -> set[str]:
        """A file is in a list with the chance p = k / files, so in half of n lists with at most (4p(1 - p))^(n/2)."""
        counts = Counter(chain.from_iterable(map(set, self.tops)))
        lists, p = len(self.tops), min(0.5, self.k / len(counts))
        is_telling = (4 * p * (1 - p)) ** (lists / 2) * len(counts) < _CHANCE
        return {name for name, n in counts.items() if 2 * n > lists and name} if is_telling else set()

    def _crowders(self) -> set[str]:
        """The folders without a label, and the documents without one that are in most lists."""
        frequent = self._in_most_lists()
        if not (frequent or has_folder("".join(chain.from_iterable(self.tops)))):
            return set()
        met = [  # a bare quote's file is known only from the result that met it
            answer.files[rank - 1]
            for answer in self.run.answers.values()
            for rank, grade, _ in answer.judged
            if grade and rank <= len(answer.files)
        ]
        labelled = self.evidence.labelled | _files(met)
        folders = _beyond_chance(self.returned - labelled, labelled) if labelled else set()
        return {name for name in frequent if _file(name) not in labelled} | {f for f in folders if f.endswith("/")}

    def crowded_out(self, misses: Misses) -> Blame:
        low = self.ranked_low(misses)
        crowders = self._crowders() if low else set()
        suspects = {}
        for label in low if crowders else ():
            answer, rank = self.run.answers[label[0]], self.low_ranks[label]
            above = (answer.files or answer.top)[: rank - 1]
            slots = Counter(place for name in above for place in crowders.intersection([name, *_folders(_file(name))]))
            suspects[label] = [place for place, n in slots.items() if rank - n <= self.k]
        return _costliest(misses, suspects)

    def found_by_other(self, misses: Misses) -> Blame:
        if not self.evaluation.comparisons:
            return {}
        in_top, left = self.evidence.in_top, set(misses)
        best = max(in_top, key=lambda name: len(left & in_top[name]))  # a run's own top k has none of its misses
        return dict.fromkeys(filter(in_top[best].__contains__, misses), best)

    def ranked_low(self, misses: Misses) -> Blame:
        return dict.fromkeys(filter(self.low_ranks.__contains__, misses)) if self.is_deep else {}

    def not_found(self, misses: Misses) -> Blame:
        return dict.fromkeys(misses)

    def _missed(self, query_id: str) -> list[str]:
        grades = self.labels.queries[query_id].grades.copy()
        for rank, _, label in self.run.answer(query_id).judged:
            if rank <= self.k:
                grades.pop(label, None)
        return [label for label, grade in grades.items() if self.evaluation.options.scale.relevant(grade)]

    def _losses(self) -> dict[str, float]:
        """What each query takes from the mean recall."""
        scored, weights = self.evaluation.scored, self.evaluation.weights
        total = math.fsum(map(weights.__getitem__, scored)) if weights else len(scored)
        recalls = zip(scored, self.evaluation.values(self.run.name, f"recall@{self.k}"))
        return {q: (1 - recall) * (weights[q] if weights else 1) / total for q, recall in recalls if recall < 1}

    def _row(self, cause: str, where: str | None, losses: Mapping[str, float], blame: Blame) -> Json:
        queries = sorted(losses, key=losses.__getitem__, reverse=True)
        examples = []
        for query_id in queries[:_EXAMPLES]:
            own = [name for name in self._missed(query_id) if not blame or blame.get((query_id, name), "") == where]
            label = max(sorted(own), key=self.labels.queries[query_id].grades.__getitem__)
            examples.append({"query_id": query_id, "label": label, "rank": self.low_ranks.get((query_id, label))})
        lost = math.fsum(losses.values())
        return {"cause": cause, "where": where, "lost_recall": lost, "queries": queries, "examples": examples}

    def rows(self) -> list[Json]:
        losses, evidence = self._losses(), self.evidence
        if not (self.evaluation.comparisons or self.is_deep or self.no_answer or evidence.stale or evidence.has_paths):
            # Only one cause can apply, which spares a large run the work for each label.
            return [self._row("not_found", None, losses, {})] if losses else []
        misses, rows = {}, []
        for query_id, loss in losses.items():  # shared out, since targets that a run cannot tell apart count as one
            missed = self._missed(query_id)
            for name in missed:
                misses[query_id, name] = loss / len(missed)
        for cause in (
            self.unanswered,
            self.stale_label,
            self.never_returned,
            self.crowded_out,
            self.found_by_other,
            self.ranked_low,
            self.not_found,
        ):
            blame = cause(misses)
            places: dict[str | None, dict[str, float]] = defaultdict(dict)
            for label, where in blame.items():
                by_query = places[where]
                by_query[label[0]] = by_query.get(label[0], 0) + misses.pop(label)
            rows += [self._row(cause.__name__, where, by_query, blame) for where, by_query in places.items()]
        return sorted(rows, key=lambda row: (-round(row["lost_recall"], 12), row["where"] or ""))


# ---- Saying it ----


def _words(say: Voice, evaluation: Evaluation, name: str, row: Json) -> tuple[str, str]:
    """A cause, and the next step."""
    where, k = row["where"], evaluation.k
    return {
        "unanswered": (
            say("Queries are missing, failed or empty"),
            say("Mend the errors. An empty list points to a filter, or to words that no document has."),
        ),
        "stale_label": (say("Labels point to what --docs lacks"), say("Mend those labels, or the corpus.")),
        "never_returned": (
            say("Nothing from {where:80} comes back", where=where),
            say("Check that those files are indexed, and that no filter drops them."),
        ),
        "crowded_out": (
            say("Results from {where:80} crowd relevant ones out", where=where),
            say("No relevant label lies there, so filter it out, unless your users need it."),
        ),
        "found_by_other": (
            say("{where:60} has relevant results in its top {k} that {name:60} misses", where=where, name=name, k=k),
            say("If it is an earlier stage, the later one lost them; if not, go by the advice on fusion.")
            if evaluation.options.fuse
            else say("If it is an earlier stage, the later one lost them; if not, try --fuse."),
        ),
        "ranked_low": (say("Relevant results rank below {k}", k=k), say("Try a reranker, or a larger k.")),
        "not_found": (say("Relevant results are not in the list"), say("Read those queries.")),
    }[row["cause"]]


def _rows_of(evaluation: Evaluation, name: str) -> list[Json]:
    return [row for row in evaluation.data["runs"][name]["diagnosis"] if round(row["lost_recall"], 4)]


def _shown(evaluation: Evaluation, name: str) -> list[Json]:
    """The largest causes that name a place, and then the largest of the others. Those have up to half of the room."""
    rows, most = _rows_of(evaluation, name), _ROWS_COMPARED if evaluation.comparisons else _ROWS
    others = [row for row in rows if row["where"] is None]
    placed = [row for row in rows if row["where"] is not None][: most - min(len(others), most // 2)]
    return [*placed, *others][:most]


def _line(say: Voice, evaluation: Evaluation, name: str, row: Json) -> str:
    cause, step = _words(say, evaluation, name, row)
    other = evaluation.runs[row["where"]] if row["cause"] == "found_by_other" else None
    queries = say.link(say("{n} {n:query|queries}", n=len(row["queries"])), name, row["queries"], cause, other)
    template = "**{cause}**: {lost:.4f} of recall, in {queries}. {step}"
    return say(template, cause=cause, lost=row["lost_recall"], queries=queries, step=step)


def _out_of_reach(evaluation: Evaluation) -> float:
    """The recall that a perfect top k lacks. One result can meet several targets, so those have no such limit."""
    k, queries, scored = evaluation.k, evaluation.labels.queries, evaluation.scored
    if evaluation.labels.targets or max(map(len, map(attrgetter("ideal"), queries.values()))) <= k:
        return 0.0
    counts = (sum(map(evaluation.options.scale.relevant, queries[query_id].ideal)) for query_id in scored)
    return evaluation.mean((max(0, 1 - k / count) for count in counts), scored) or 0.0


def _opening(say: Voice, evaluation: Evaluation, name: str, out_of_reach: float) -> Iterator[str]:
    k, run = evaluation.k, evaluation.data["runs"][name]
    if not evaluation.comparisons:
        yield say("**What to fix first**.")
    template = "{name} lacks {lost:.4f} of a full Recall@{k}, for the causes below."
    yield say(template, name=name, lost=1 - run["mean"][f"recall@{k}"], k=k)
    if round(out_of_reach, 4):
        template = "No ranking could recover {lost:.4f} of that, since some queries have more than {k} relevant labels."
        yield say(template, lost=out_of_reach, k=k)
    if run["coverage"]["depth"] == k and any(row["cause"] == "not_found" for row in run["diagnosis"]):
        template = (
            "Its lists end at rank {k}, which hides what is ranked low or crowded out, so first collect deeper ones "
            "(eval_runner.py --depth {depth})."
        )
        yield say(template, k=k, depth=10 * k)


def _blocks(say: Voice, evaluation: Evaluation, out_of_reach: float) -> Iterator[Block]:
    """With several runs: the winner, and what the last run lost, since that may be a pipeline's final stage."""
    winner, last, alone = evaluation.ranked[0], list(evaluation.runs)[-1], not evaluation.comparisons
    role, rows = "decision" if alone else "means", _shown(evaluation, winner)
    dropped = [row for row in _rows_of(evaluation, last) if row["cause"] == "found_by_other" and last != winner]
    if not alone and (rows or dropped):
        yield Block(role, Heading(say("What to fix first")))
    if rows:
        yield Block(role, say.paragraph(_opening(say, evaluation, winner, out_of_reach)))
        yield Block(role, Bullets([_line(say, evaluation, winner, row) for row in rows]))
        yield from say.hidden(role, len(_rows_of(evaluation, winner)), len(rows))
    for row in dropped:
        yield Block(role, _line(say, evaluation, last, row))


def examples(say: Voice, evaluation: Evaluation, wording: Wording) -> Iterator[Block]:
    """For a single run: queries of each cause, with a label that they miss and what came back instead."""
    run = evaluation.runs[evaluation.baseline]
    rows = _shown(evaluation, run.name)
    if rows:
        yield Block("detail", Heading(say("Examples of each cause")))
    for row in rows:
        table = [[say("Query"), say("Missed label"), say("First results")]]
        for example in row["examples"]:
            query_id = example["query_id"]
            answer = run.answer(query_id)
            query = say.link(say.query(query_id, evaluation.labels.queries[query_id]), run.name, [query_id])
            label = (
                say("{label:100} at rank {rank}", **example) if example["rank"] else say.show(example["label"], "100")
            )
            results = say("; ").join(wording.results(say, run, query_id)[:_RESULTS])
            table.append([query, label, say("Error: {error}.", error=answer.error) if answer.error else results])
        yield Block("detail", Heading(_words(say, evaluation, run.name, row)[0], 3))
        yield Block("detail", Table(table, (0, 1, 2)))


def analyse(evaluation: Evaluation) -> Finding:
    evidence, out_of_reach = _Evidence(evaluation), _out_of_reach(evaluation)
    runs = {name: {"diagnosis": _Diagnosis(evidence, run).rows()} for name, run in evaluation.runs.items()}
    return Finding({"runs": runs}, blocks=lambda say: _blocks(say, evaluation, out_of_reach))
