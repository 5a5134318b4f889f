"""The text to show for each pair: from --docs, and else from the runs themselves."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..core import Answer, Labels, Reader, Run, show, warn
from ..read import documents
from ..read.documents import Document
from ..read.source import Input, split_part
from .task import Pair

_BETWEEN = "\n\n[…]\n\n"  # different texts under one id


class Texts(NamedTuple):
    by_pair: dict[Pair, Document]
    common: dict[str, Document]  # by id, from the --docs that serves all runs


def _in_full(answer: Answer, texts: Iterable[object]) -> Iterator[tuple[str, str]]:
    """Each top result's name and whole text. Repeats may have been dropped from the answer, but its order stands."""
    rest = (text for text in texts if isinstance(text, str))
    for doc, opening in zip(answer.top, answer.texts):
        if opening.strip():
            yield doc, next((text for text in rest if text.startswith(opening.removesuffix("…"))), opening)


def _of_run(reader: Reader, labels: Labels, run: Run, pairs: Collection[Pair]) -> dict[Pair, str]:
    """A run's own texts. Its answers hold only their openings, so a file is read again for the whole of them."""
    texts: dict[Pair, list[str]] = {}  # a page or a file may come back in several chunks
    for query_id, answer in run.answers.items():
        for doc, text in zip(answer.top, answer.texts):
            if (query_id, doc) in pairs and text.strip():
                texts.setdefault((query_id, doc), []).append(text)
    cut = {query_id for (query_id, _), found in texts.items() if any(text.endswith("…") for text in found)}
    whole: dict[Pair, list[str]] = {}

    def use(source: Input) -> None:
        source.labels = labels
        for batch in reader.batches(source):
            for _, record, _ in batch.records:
                query_id = str(record["query_id"])
                if query_id in cut:
                    for doc, text in _in_full(run.answer(query_id), record.get("texts") or ()):
                        whole.setdefault((query_id, doc), []).append(text)

    if cut and os.path.isfile(split_part(run.origin.path)[0]):
        reader.read(run.origin.path, "run", use, run.name)
    return {pair: _BETWEEN.join(dict.fromkeys(whole.get(pair, found))) for pair, found in texts.items()}


def _joined(versions: Mapping[Pair, set[Document]]) -> dict[Pair, Document]:
    """One document for each pair. The order of its versions does not tell which run gave which."""
    if mixed := sorted(pair for pair, found in versions.items() if len(found) > 1):
        warn(
            f"the runs give different texts under one id for {len(mixed)} of the pairs, such as {show(mixed[0][1])}. "
            "The grader sees them together, since a grade belongs to the id; to compare chunkings, quote passages"
        )
    joined = {pair: min(found) for pair, found in versions.items()}
    for pair in mixed:
        joined[pair] = Document("", _BETWEEN.join(sorted(each.titled() for each in versions[pair])), "")
    return joined


def texts_for(reader: Reader, labels: Labels, runs: Sequence[Run], pairs: Sequence[Pair]) -> Texts:
    wanted = {doc for _, doc in pairs}
    files = {name: documents.read(reader, path, wanted) for name, path in reader.options.docs.items()}
    common = files.get("", {})
    versions: dict[Pair, set[Document]] = {}
    for run in runs:
        known = files.get(run.name, common)
        returned = {(query_id, doc) for query_id, doc in pairs if doc in run.answer(query_id).top}
        lacking = {pair for pair in returned if pair[1] not in known}
        for pair in returned - lacking:
            versions.setdefault(pair, set()).add(known[pair[1]])
        for pair, text in _of_run(reader, labels, run, lacking).items() if lacking else ():
            versions.setdefault(pair, set()).add(Document("", text, ""))
    reader.finish()
    return Texts(_joined(versions), common)
