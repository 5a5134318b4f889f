"""Labels that name text: match each run's chunks to the passages, and score them.

A passage stands where a document would: it is a key of the query's grades, and judged at the rank where it is found.
"""

from __future__ import annotations

import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core import Batch, Json, Labels, Options, Query, Reader, Record, Run, is_error, show
from ..read.documents import Document, for_run, read
from ..read.source import Input
from ..read.text import Passage
from ..read.texts import keep
from .cover import Cover, cover


class Targets(NamedTuple):
    """What the labels stand for."""

    passages: Mapping[str, Passage]  # by the name under which each is graded


class Matching(NamedTuple):
    """What matching found out about a whole run."""

    sources: set[str]


def passages_of(labels: Labels) -> Mapping[str, Passage]:
    return labels.targets.passages if labels.targets else {}


class Match(NamedTuple):
    """What a list covers of a query's relevant passages."""

    names: tuple[str, ...]
    cover: Cover
    sizes: tuple[int, ...]  # of --context-chars


class _Pending(NamedTuple):
    line: int
    ids: list[str]


def _match(labels: Labels, options: Options, query: Query, texts: Sequence[str], sources: Sequence[str]) -> Json:
    """The fields of an answer that rest on its texts."""
    known = passages_of(labels)

    def match(names: Iterable[str]) -> Match:
        names = tuple(sorted(names))
        return Match(
            names,
            cover([known[name] for name in names], texts, sources, options.context_chars),
            tuple(options.context_chars),
        )

    graded = match(name for name, grade in query.grades.items() if grade)
    relevant = [name for name in graded.names if options.scale.relevant(query.grades[name])]
    judged = [(rank, query.grades[name], name) for name, rank in zip(graded.names, graded.cover.found) if rank]
    judged.sort(key=lambda found: (found[0], -found[1]))
    return {"judged": judged, "unjudged": 0, "cover": graded if len(relevant) == len(graded.names) else match(relevant)}


def _beside(source: Input, line: int, record: Json, key: str) -> list[str]:
    """The ids or the sources that go with a record's texts; "" for one that is not given."""
    values, size = record.get(key), len(record["texts"])
    if values is not None and (type(values) is not list or len(values) != size):
        found = f"{len(values)} {key}" if type(values) is list else f"{key} is {show(values)}"
        source.problem(line, f"there are {size} texts and {found}", "give one for each text, or leave the key out")
        values = None
    return [source.identifier(line, key, value) if value not in (None, "") else "" for value in values or [None] * size]


def _check_texts(source: Input, line: int, texts: Any) -> bool:
    if type(texts) is not list:
        source.problem(line, f"texts is {show(texts)}, not a list", "list the results' texts, best first")
        return False
    for rank, text in enumerate(texts, 1):
        if type(text) is not str or not text or text.isspace():
            source.problem(line, f"result {rank} has no text, but {show(text)}", "give every result its text")
            return False
    return True


class Progress(NamedTuple):
    """A run while it is matched."""

    lists: dict[str, Any]  # by query, the fields of its answer, or the ids that wait for --docs
    sources: set[str]


def matched(source: Input, batches: Iterable[Batch], progress: Progress) -> Iterator[Batch]:
    """A run's batches. Each list is matched now if it has texts, and otherwise once --docs is read."""
    reader, queries = source.reader, source.labels.queries
    found, seen = progress
    has_docs = for_run(reader, source.name) is not None

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            query_id = str(record.get("query_id")) if type(record) is dict else ""
            if query_id not in queries or is_error(record.get("error")):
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
                shown = {"top": top, "texts": keep(source, texts)}
                found[query_id] = {**_match(source.labels, source.options, queries[query_id], texts, sources), **shown}
                record, rows = {**record, "doc_ids": list(range(len(texts)))}, None  # chunks may share an id
            else:
                record = {**record, "doc_ids": []}
            yield line, record, rows

    return (Batch((), (), False, records(batch.records)) for batch in batches)


def _resolve(reader: Reader, labels: Labels, run: Run, progress: Progress, documents: Mapping[str, Document]) -> None:
    found = progress.lists
    for query_id, pending in found.items():
        if type(pending) is _Pending:
            if lacking := [doc for doc in pending.ids if doc not in documents or not documents[doc].text.strip()]:
                fix = f"give the chunks that this run was made from, with --docs {run.name}=FILE"
                reader.problems.append(
                    f"{run.origin.file}:{pending.line}: --docs has no text for {lacking[0]!r:.80}. Fix: {fix}."
                )
                return
            texts, sources = ([documents[doc][place] for doc in pending.ids] for place in (1, 2))
            progress.sources.update(sources)
            found[query_id] = {
                **_match(labels, reader.options, labels.queries[query_id], texts, sources),
                "texts": texts[: reader.options.k[0]],
            }


def complete(reader: Reader, labels: Labels, runs: Sequence[Run], matches: Mapping[str, Progress]) -> list[Run]:
    """The runs with what they cover. Runs that share a --docs read it once."""
    sharing = dict[int, list[Run]]()
    for run in runs:
        sharing.setdefault(id(for_run(reader, run.name)), []).append(run)
    for group in sharing.values():
        lists = (each.ids for run in group for each in matches[run.name].lists.values() if type(each) is _Pending)
        wanted = {doc for ids in lists for doc in ids}
        documents = read(reader, for_run(reader, group[0].name), wanted, once=True) if wanted else {}
        reader.finish()
        for run in group:
            _resolve(reader, labels, run, matches[run.name], documents)
    reader.finish()
    for run in runs:
        run.answers.update({q: run.answers[q]._replace(**fields) for q, fields in matches[run.name].lists.items()})
    return [run._replace(matching=Matching(matches[run.name].sources)) for run in runs]


def down_to(totals: Sequence[int], k: int) -> int:
    """A running total at rank k, or at the end of a shorter list."""
    return totals[min(k, len(totals)) - 1] if totals else 0


def depth_of(found: Cover, characters: int) -> int:
    """How many results lie wholly within that many characters."""
    return bisect_right(found.raw, characters)
