"""A row for each result or label: grouped by query, and put in order. Every such format ends here."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice, repeat, zip_longest
from operator import gt, itemgetter, lt, neg, sub
from typing import Any, NamedTuple

from ..core import MAX_RESULTS, Batch, Json, Record, show
from .grades import as_number, by_word
from .source import Input, labelled, start_over

# Rows of one query, as columns: the query, then lines, documents, values, and TREC's unused ranks or a table's unused
# scores. A value is a grade or what orders a run, still as the file has it. A deep list that
# is known to be sound and in order has an Outline in the place of its documents, and no values.
Group = tuple[str, Sequence[int], Any, list[Any], list[Any]]

_CHANCE_STEPS = 3  # so many values may each be above the last by chance


class Outline(NamedTuple):
    """What matters of a list with distinct documents, ranks that count up and scores that never rise."""

    ranks: dict[str, int]  # in order, of at least the top and the labelled documents
    length: int
    tied: bool  # within the deepest cutoff
    text: str
    unpack: Callable[[str], tuple[list[str], list[str], list[str]]]  # the text's documents, scores and ranks


class Negated(float):
    """A distance that stands beside a rank, with its sign turned so that higher is better."""


def witness(row: Json) -> float | None:
    """The score that stands beside a row's rank, higher being better, if there is one."""
    for key in ("witness_score", "witness_distance"):
        if type(value := as_number(str(row.get(key)).replace(",", "."))) in (int, float):
            return float(value) if key == "witness_score" else Negated(-value)
    return None


def _unpacked(group: Group) -> Group:
    """The group as plain rows, for an outlined query that turned out to need them."""
    query, lines, outline, _, _ = group
    return (query, lines, *outline.unpack(outline.text)) if type(outline) is Outline else group


class Rows(NamedTuple):
    """Neighbouring rows of many queries, as columns. Short lists cost less when handled together."""

    first: int  # line
    queries: list[str]
    edges: list[int]  # where each query's rows start, and where the last ones end
    docs: list[str]
    values: list[str]
    ranks: list[str]

    def group(self, place: int) -> Group:
        start, end = self.edges[place], self.edges[place + 1]
        lines = range(self.first + start, self.first + end)
        return self.queries[place], lines, self.docs[start:end], self.values[start:end], self.ranks[start:end]

    def groups(self) -> Iterator[Group]:
        return map(self.group, range(len(self.queries)))


def _joined(source: Input, group: Group, more: Group) -> Group:
    (query, lines, docs, values, ranks), more = _unpacked(group), _unpacked(more)
    if type(lines) is range and type(more[1]) is range and lines.stop == more[1].start:
        lines = range(lines.start, more[1].stop)
    else:
        lines = lines if type(lines) is list else list(lines)
        lines.extend(more[1])
    docs += more[2]
    values += more[3]
    ranks += more[4]
    if len(docs) > MAX_RESULTS:
        cause = f"query {show(query)} is over the limit of {MAX_RESULTS:,} rows"
        source.refuse(lines[0], cause, "cut its list nearer to k")
    return query, lines, docs, values, ranks


def _held_groups(source: Input, stretches: Iterable[Group | Rows]) -> Iterator[Group]:
    """All of each query's rows, wherever in the file they are."""
    held: dict[str, Group] = {}
    for item in stretches:
        for stretch in item.groups() if isinstance(item, Rows) else [item]:
            query = stretch[0]
            held[query] = _joined(source, held[query], stretch) if query in held else stretch
    return iter(held.values())


def _groups(source: Input, stretches: Iterable[Group | Rows]) -> Iterator[Group | Rows]:
    """All of each query's rows, as they come. If a query comes back, the file starts over to be held."""
    seen: set[str] = set()
    group: Group | None = None
    for stretch in stretches:
        if group and group[0] == stretch[0]:
            group = _joined(source, group, stretch)
            continue
        queries = stretch.queries if isinstance(stretch, Rows) else [stretch[0]]
        expected = len(seen) + len(queries)
        seen.update(queries)
        if len(seen) < expected:
            start_over(source)
        if group:
            yield group
        if isinstance(stretch, Rows):
            group = None
            yield stretch
        else:
            group = stretch
    if group:
        yield group


def number(source: Input, line: int, what: str, value: object) -> float:
    """A finite number, or 0 after reporting the problem."""
    with contextlib.suppress(ValueError, OverflowError):
        plain = isinstance(value, (str, int, float)) and not isinstance(value, bool) and "_" not in str(value)
        if plain and math.isfinite(parsed := float(str(value))):
            return parsed
    state = "empty" if value is None else f"{show(value)}, not a finite number"
    source.problem(
        line, f"the {what} is {state}", "write a number such as 2 or 0.5, and check that no column has shifted"
    )
    return 0.0


def sound_numbers(values: list[Any]) -> list[float]:
    """The values as finite numbers, or [] if any is in doubt."""
    try:
        sound = "_" not in "".join(values) if type(values[0]) is str else {*map(type, values)} <= {int, float}
        return floats if sound and math.isfinite(sum(floats := list(map(float, values)))) else []
    except (TypeError, ValueError, OverflowError):
        return []


def numbers(source: Input, lines: Iterable[int], what: str, values: list[Any]) -> list[float]:
    """The same as number for each value, but quick when all are sound."""
    return sound_numbers(values) or [number(source, line, what, value) for line, value in zip(lines, values)]


_PLAIN_GRADES = {str(grade): grade for grade in range(5)}


def read_grades(source: Input, docs: list[str], values: list[Any]) -> Json:
    """A negative whole grade is a judged miss, where trec_eval has it unjudged. The scale is checked later."""
    if source.options.grades:
        return {doc: by_word(source, value) for doc, value in zip(docs, values)}
    try:
        return dict(zip(docs, map(_PLAIN_GRADES.__getitem__, values)))
    except (KeyError, TypeError):
        grades = list(map(as_number, values))
    if negative := [place for place, grade in enumerate(grades) if type(grade) is int and grade < 0]:
        source.tally("{n} negative {n:grade|grades} read as 0, judged and not relevant", n=len(negative))
        for place in negative:
            grades[place] = 0
    return dict(zip(docs, grades))


def falls_of(scores: Sequence[float]) -> bytes:
    """A byte for each score: 1 if it is the last or above the next one, else 0. If they never rise, 0 is a tie."""
    return bytes(map(gt, scores, scores[1:])) + b"\1"


_TIES = re.compile(b"\0\0*")


def untied(docs: list[str], falls: bytes) -> list[str]:
    """The documents with each tie in trec_eval's order, by id descending."""
    docs = docs.copy() if 0 in falls else docs
    for tie in _TIES.finditer(falls):
        docs[tie.start() : tie.end() + 1] = sorted(docs[tie.start() : tie.end() + 1], reverse=True)
    return docs


def note_ties(source: Input, query: str) -> None:
    template = (
        "{n} {n:query has|queries have} ties that reach the top k, such as {example}; "
        "they are ordered by document id, descending (--order file keeps the file's order)"
    )
    source.tally(template, query, "score_ties")


def _by_score(source: Input, query: str, docs: list[str], scores: list[float]) -> tuple[list[str], bool]:
    """trec_eval's order, score descending and ties by id descending, and whether the scores were in it."""
    ordered = sorted(scores, reverse=True)
    falls = falls_of(ordered)
    if 0 in falls[: max(source.options.k)]:
        note_ties(source, query)
    if ordered == scores:
        return untied(docs, falls), True
    return [doc for _, doc in sorted(zip(scores, docs), reverse=True)], False


@lru_cache(maxsize=2**8)
def _counting(first: int, size: int) -> str:
    return " ".join(map(str, range(first, first + size)))


def counts_up(ranks: str, size: int) -> bool:
    """Whether that many ranks, joined by spaces, are 1, 2, 3 and so on, or the same from 0."""
    enough = _counting(int(not ranks.startswith("0")), 2 ** size.bit_length())  # few sizes, so few are kept
    return enough.startswith(ranks + " ")


def _check_ranks(source: Input, group: Group, scores: list[float], descending: bool) -> None:
    """TREC's rank column orders nothing, but one that disagrees with the scores suggests distances."""
    query, lines, _, _, ranks = group
    if not counts_up(" ".join(ranks), len(ranks)):
        # A word here means that the columns have shifted, as after an id with a space in it.
        places = numbers(source, lines, "rank", ranks)
        if not all(map(lt, places, places[1:])):
            by_rank = [score for _, score in sorted(zip(places, map(neg, scores)))]
            descending = by_rank == sorted(by_rank)
    if source.options.order == "score" and not descending:
        template = (
            "the ranks contradict the scores in {n} {n:query|queries}, such as {example}; the highest score "
            "was put first. If the scores are distances, pass --order file"
        )
        source.tally(template, query, "rank_contradicts_score")


def _check_rank_order(source: Input, query: str, lines: Sequence[int], ranks: list[float]) -> None:
    """Ranks that give the order must be whole, or they would be scores read upside down."""
    if not all(map(float.is_integer, ranks)):
        line, rank = next(pair for pair in zip(lines, ranks) if not pair[1].is_integer())
        fix = "if the column holds scores, name it score in a header (query_id, doc_id, score)"
        source.refuse(line, f"the rank is {show(rank)}, not a whole number", fix)
    if source.options.order == "file" and ranks != sorted(ranks):
        source.tally(
            "--order file overrode the ranks in {n} {n:query|queries}, such as {example}", query, "rank_overridden"
        )
    elif min(ranks) > 1:
        template = "the ranks start above 1 in {n} {n:query|queries}, such as {example}; check that they are not scores"
        source.tally(template, query, "ranks_start_late")
    elif max(ranks) > len(ranks) > 1 and ranks[0] > ranks[-1] and ranks == sorted(ranks, reverse=True):
        template = (
            "the ranks fall, with gaps, in {n} {n:query|queries}, such as {example}; check that they are not scores"
        )
        source.tally(template, query, "ranks_fall")


def _check_scores(source: Input, query: str, ranks: list[float], scores: list[Any]) -> None:
    """In a table the rank gives the order, but a score that disagrees suggests that one of them is upside down."""
    by_rank = [score for _, score in sorted(zip(ranks, map(neg, scores)))]
    if source.options.order == "score" and by_rank != sorted(by_rank):
        template = (
            "the ranks contradict the scores in {n} {n:query|queries}, such as {example}; the lowest rank "
            "was put first. To go by the scores, remove the rank column"
        )
        source.tally(template, query, "rank_contradicts_score")


def _note_direction(source: Input, values: list[float], by: str, descending: bool) -> None:
    """Count the list for `check_direction`, by how its values run down the file."""
    lowest = min(values)
    if lowest == max(values):
        return
    counting = source.counting
    counting["lists"] += 1
    counting["best first"] += descending
    if not descending and values == sorted(values, reverse=by == "distance"):
        counting["worst first"] += 1
        counting["steps"] += len(values) - 1
    if by == "score" and lowest in (0, 1) and sorted(values) == [lowest + step for step in range(len(values))]:
        counting["numbered"] += 1


def check_direction(source: Input) -> None:
    """Once a run is read. Lists are hardly ever stored worst first, so such values are ranks, or upside down."""
    counting = source.counting
    lists = counting["lists"]
    if counting["best first"] == lists:
        return
    are_numbered = counting["numbered"] == lists
    are_reversed = counting["worst first"] == lists
    if are_numbered and are_reversed and counting["unnamed whole"] == lists:
        cause = "the values count up like ranks in every list, but in {document: value} they are scores"
        fix = (
            "if they are ranks, write lists of ids, or pass --order file if every run is stored best first; "
            "if they are scores, write them as 1.0, 2.0 and so on"
        )
        source.refuse(1, cause, fix)
    if are_reversed and (are_numbered or counting["steps"] > _CHANCE_STEPS):
        template = (
            "every list is stored worst first, and was turned round. If its values are ranks, or mean the opposite "
            "of their name, pass --order file"
        )
        source.tally(template, code="worst_first")
    elif are_numbered:
        template = "each list's scores are 1, 2, 3 and so on, with the highest put first; check that they are not ranks"
        source.tally(template, code="scores_like_ranks")


def ranked(source: Input, group: Group, by: str) -> Any:
    """A query's documents, best first. A query that will be skipped is left as it is."""
    query, lines, docs, values, ranks = group
    if by == "file" or not docs or labelled(source, query) is None:
        return docs
    values = numbers(source, lines, by, values)
    if by == "rank":
        _check_rank_order(source, query, lines, values)
        if len(ranks) == len(values) and None not in ranks:
            _check_scores(source, query, values, ranks)
    descending = True
    if source.options.order == "score":
        docs, descending = _by_score(source, query, docs, values if by == "score" else list(map(neg, values)))
        if by != "rank" and not ranks:
            _note_direction(source, values, by, descending)
    if ranks and by == "score":
        _check_ranks(source, group, values, descending)
    return docs


def _scores(source: Input, group: Group, by: str) -> list[float | None]:
    """The scores or distances as the file has them, in the order that `ranked` gave the documents."""
    query, lines, docs, values, witnesses = group
    if by == "file" or not docs or source.problems or labelled(source, query) is None:
        return []
    values = numbers(source, lines, by, values)
    scores: list[Any] = values
    if by == "rank":
        scores = [-score if isinstance(score, Negated) else score for score in witnesses]
    if not scores or source.options.order == "file":
        return scores
    merits = values if by == "score" else list(map(neg, values))
    return [scores[place] for _, _, place in sorted(zip(merits, docs, range(len(docs))), reverse=True)]


def from_mapping(source: Input, line: int, query: str, scores: Json) -> Json:
    """The lists of a run's record, from {document: score}."""
    group: Group = (query, [line] * len(scores), list(scores), list(scores.values()), [])
    before = source.counting["numbered"]
    record: Json = _record(source, group, "score")[1] if scores else {"doc_ids": []}
    if source.counting["numbered"] > before and all(type(value) is int for value in scores.values()):
        source.counting["unnamed whole"] += 1
    return record


def _record(source: Input, group: Group, by: str, ordered: list[str] | None = None) -> Record:
    query, lines, docs, values, _ = group
    if by == "grade":
        return lines[0], {"query_id": query, "relevance": read_grades(source, docs, values)}, (docs, lines)
    record: Json = {"query_id": query, "doc_ids": ordered or ranked(source, group, by)}
    if source.options.wants_scores and (scores := _scores(source, group, by)):
        record["scores"] = scores
    return lines[0], record, (docs, lines)


def _batch_lists(source: Input, batch: Rows, by: str, cuts: list[slice]) -> list[list[str]]:
    """The batch's lists, each best first; or [] unless all scores are sound and all ranks count up."""
    ranks = batch.values if by == "rank" else batch.ranks
    counting = map(_counting, repeat(int(ranks[0] != "0")), map(sub, batch.edges[1:], batch.edges))
    if " ".join(ranks) != " ".join(counting):
        return []
    lists = list(map(batch.docs.__getitem__, cuts))
    if by == "score":
        if not (scores := sound_numbers(batch.values)):
            return []
        falls = falls_of(scores)
        for place, cut in enumerate(cuts):
            if 0 in falls[cut.start : cut.stop - 1]:
                lists[place] = ranked(source, batch.group(place), by)
    return lists


def _many_queries(source: Input, rows: Rows, by: str) -> Batch:
    """Short lists as one batch, which has values only if nothing in the rows is in doubt."""
    cuts = list(map(slice, rows.edges, rows.edges[1:]))
    lists = values = [] if by == "grade" else _batch_lists(source, rows, by, cuts)
    if by == "grade" and _PLAIN_GRADES.keys() >= set(rows.values):
        pairs = list(zip(rows.docs, map(_PLAIN_GRADES.__getitem__, rows.values)))
        labels: list[Any] = list(map(dict, map(pairs.__getitem__, cuts)))
        values = labels if sum(map(len, labels)) == len(pairs) else []
    records = (_record(source, group, by, ordered) for group, ordered in zip_longest(rows.groups(), lists))
    return Batch(rows.queries if values else (), values, False, records)


def _deep_query(source: Input, group: Group) -> Batch:
    query, lines, outline, _, _ = group
    if (grades := labelled(source, query)) is None:
        return Batch((), (), False, [(lines[0], {"query_id": query, "doc_ids": []}, None)])
    if outline.tied:
        note_ties(source, query)
    records = (_record(source, _unpacked(each), "score") for each in [group])
    top = list(islice(outline.ranks, source.options.k[0]))
    judged = [(rank, grades[doc], doc) for doc, rank in outline.ranks.items() if doc in grades]
    return Batch([query], [(top, judged, outline.length, len(top) - len(grades.keys() & top))], True, records)


def pair_batches(source: Input, stretches: Iterable[Group | Rows], by: str) -> Iterator[Batch]:
    """Every query's rows together. `by` is what the values are: grade, score, rank, distance, or file for none."""
    for group in (_held_groups if source.whole else _groups)(source, stretches):
        if isinstance(group, Rows):
            yield _many_queries(source, group, by)
        elif type(group[2]) is Outline:
            yield _deep_query(source, group)
        else:
            yield Batch((), (), False, [_record(source, group, by)])


def stretches_of(rows: Iterable[tuple[str, int, str, Any, str]]) -> Iterator[Group]:
    """Single rows, as stretches of neighbours that share a query."""
    for query, neighbours in groupby(rows, itemgetter(0)):
        while batch := list(islice(neighbours, 1000)):
            _, lines, docs, values, ranks = map(list, zip(*batch))
            yield query, lines, docs, values, ranks if ranks[0] != "" else []
