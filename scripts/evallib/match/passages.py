"""Labels that name text: match each run's chunks to the passages, and score them.

A passage stands where a document would: it is a key of the query's grades, and judged at the rank where it is found.
"""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..analyses import excerpts
from ..contract import Batch, Json, Labels, Query, Ranking, Reader, Record, Run, Source
from ..read.documents import Document, for_run, read
from .cover import Cover, cover

Metrics = Mapping[str, tuple[str, Callable[[Any, int], float], Sequence[int]]]


class Match(NamedTuple):
    """What a list covers of a query's relevant passages."""

    names: tuple[str, ...]
    cover: Cover


class _Pending(NamedTuple):
    line: int
    ids: list[str]


def _match(reader: Reader, query: Query, texts: Sequence[str], sources: Sequence[str]) -> Json:
    """The fields of an answer that rest on its texts."""
    known, options = reader.state["passages"], reader.options

    def match(names: Iterable[str]) -> Match:
        names = tuple(sorted(names))
        return Match(
            names, cover([known[name] for name in names], texts, sources, options.extra.get("context_chars", ()))
        )

    graded = match(name for name, grade in query.grades.items() if grade)
    relevant = [name for name in graded.names if options.scale.relevant(query.grades[name])]
    judged = [(rank, query.grades[name], name) for name, rank in zip(graded.names, graded.cover.found) if rank]
    judged.sort(key=lambda found: (found[0], -found[1]))
    return {"judged": judged, "unjudged": 0, "cover": graded if len(relevant) == len(graded.names) else match(relevant)}


def _beside(source: Source, line: int, record: Json, key: str) -> list[str]:
    """The ids or the sources that go with a record's texts; "" for one that is not given."""
    values, size = record.get(key), len(record["texts"])
    if values is not None and (type(values) is not list or len(values) != size):
        found = f"{len(values)} {key}" if type(values) is list else f"{key} is {source.show(values)}"
        source.problem(line, f"there are {size} texts and {found}", "give one for each text, or leave the key out")
        values = None
    return [source.identifier(line, key, value) if value not in (None, "") else "" for value in values or [None] * size]


def _check_texts(source: Source, line: int, texts: Any) -> bool:
    if type(texts) is not list:
        source.problem(line, f"texts is {source.show(texts)}, not a list", "list the results' texts, best first")
        return False
    for rank, text in enumerate(texts, 1):
        if type(text) is not str or not text or text.isspace():
            source.problem(line, f"result {rank} has no text, but {source.show(text)}", "give every result its text")
            return False
    return True


def matched(source: Source, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A run's batches. Each list is matched now if it has texts, and otherwise once --docs is read."""
    reader, queries = source.reader, source.state["queries"]
    found = reader.state.setdefault("matches", {})[source.name] = dict[str, Any]()
    seen = reader.state.setdefault("sources", {})[source.name] = set[str]()
    has_docs = for_run(reader, source.name) is not None

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            query_id = str(record.get("query_id")) if type(record) is dict else ""
            if query_id not in queries or source.is_error(record.get("error")):
                record = {**record, "doc_ids": []} if type(record) is dict else record
            elif record.get("texts") is None:
                if record.get("doc_ids") and not has_docs:
                    fix = 'give each record "texts", or pass --docs FILE with each result\'s id and text'
                    source.refuse(line, "the labels are passages, and these results have no text", fix)
                if type(ids := record.get("doc_ids")) is list:
                    found[query_id] = _Pending(line, list(dict.fromkeys(map(str, ids))))
            elif _check_texts(source, line, texts := record["texts"]):
                ids, sources = _beside(source, line, record, "doc_ids"), _beside(source, line, record, "sources")
                seen.update(sources)
                top = [
                    doc or f"text:{zlib.crc32(text.encode(errors='replace')):08x}"
                    for doc, text in zip(ids[: source.options.k[0]], texts)
                ]
                shown = {"top": top, "texts": excerpts.keep(source, texts)}
                found[query_id] = {**_match(reader, queries[query_id], texts, sources), **shown}
                record, rows = {**record, "doc_ids": list(range(len(texts)))}, None  # chunks may share an id
            else:
                record = {**record, "doc_ids": []}
            yield line, record, rows

    return (Batch((), (), False, records(batch.records)) for batch in batches)


def _resolve(reader: Reader, labels: Labels, run: Run, documents: Mapping[str, Document]) -> None:
    found = reader.state["matches"][run.name]
    for query_id, pending in found.items():
        if type(pending) is _Pending:
            if lacking := [doc for doc in pending.ids if doc not in documents or not documents[doc].text.strip()]:
                fix = f"give the chunks that this run was made from, with --docs {run.name}=FILE"
                reader.problems.append(
                    f"{run.origin.file}:{pending.line}: --docs has no text for {lacking[0]!r:.80}. Fix: {fix}."
                )
                return
            texts, sources = ([documents[doc][place] for doc in pending.ids] for place in (1, 2))
            reader.state["sources"][run.name].update(sources)
            found[query_id] = {
                **_match(reader, labels.queries[query_id], texts, sources),
                "texts": texts[: reader.options.k[0]],
            }


def complete(reader: Reader, labels: Labels, runs: Sequence[Run]) -> list[Run]:
    """The runs with what they cover. Runs that share a --docs read it once."""
    matches, sharing = reader.state["matches"], dict[int, list[Run]]()
    for run in runs:
        sharing.setdefault(id(for_run(reader, run.name)), []).append(run)
    for group in sharing.values():
        lists = (each.ids for run in group for each in matches[run.name].values() if type(each) is _Pending)
        wanted = {doc for ids in lists for doc in ids}
        documents = read(reader, for_run(reader, group[0].name), wanted, once=True) if wanted else {}
        reader.finish()
        for run in group:
            _resolve(reader, labels, run, documents)
    reader.finish()
    for run in runs:
        run.answers.update({q: run.answers[q]._replace(**fields) for q, fields in matches.pop(run.name).items()})
    return list(runs)


# ---- Metrics. The examples have the passages "abcdefghij" and "xyz", and the one result "abcdefghij klmno". ----


def _in_free_places(measure: Callable[[Ranking, int], float], ranking: Ranking, k: int) -> float:
    """Passages found at one rank take the next free places, so that no list beats the ideal one."""
    placed: list[tuple[int, float]] = []
    for rank, grade in ranking.judged:
        placed.append((max(rank, placed[-1][0] + 1 if placed else 1), grade))
    return measure(ranking._replace(judged=placed), k)


def _precision(ranking: Ranking, k: int) -> float:
    """The share of the k slots that cover any of a passage."""
    return len([rank for rank, _ in (ranking.cover.cover.touching if ranking.cover else ()) if rank <= k]) / k


def down_to(totals: Sequence[int], k: int) -> int:
    """A running total at rank k, or at the end of a shorter list."""
    return totals[min(k, len(totals)) - 1] if totals else 0


def _text_recall(found: Cover, k: int) -> float:
    """The share of the passages' characters that are covered: 10/13."""
    return down_to(found.covered, k) / found.total


def _text_precision(found: Cover, k: int) -> float:
    """The share of the results' characters that cover something new: 10/15."""
    return down_to(found.useful, k) / (down_to(found.returned, k) or 1)


def _text_iou(found: Cover, k: int) -> float:
    """Those characters over all that are in either: 10 / (15 + 13 - 10)."""
    return down_to(found.useful, k) / (down_to(found.returned, k) + found.total - down_to(found.covered, k))


def _of_cover(measure: Callable[[Cover, int], float]) -> Callable[[Ranking, int], float]:
    return lambda ranking, k: measure(ranking.cover.cover, k) if ranking.cover else 0.0


def depth_of(found: Cover, characters: int) -> int:
    """How many results lie wholly within that many characters."""
    return bisect_right(found.raw, characters)


def metrics(reader: Reader, usual: Metrics) -> Metrics:
    budgets: Sequence[int] = reader.options.extra.get("context_chars", ())

    def context_recall(found: Cover, characters: int) -> float:
        """Text recall within the first characters of the list, however many results they are."""
        return found.within[budgets.index(characters)] / found.total

    placed = [name for name in usual if name not in ("precision", "recall", "mrr", "hit")]
    return {
        **usual,
        "precision": (usual["precision"][0], _precision, ()),
        **{name: (usual[name][0], partial(_in_free_places, usual[name][1]), usual[name][2]) for name in placed},
        "text_recall": ("Text-Recall", _of_cover(_text_recall), ()),
        "text_precision": ("Text-Precision", _of_cover(_text_precision), ()),
        "text_iou": ("Text-IoU", _of_cover(_text_iou), ()),
        **({"context_recall": ("Context-Recall", _of_cover(context_recall), budgets)} if budgets else {}),
    }
