"""The text to show for each pair: from --docs, and else from the runs themselves."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..core import Run, show, warn
from ..match.inputs import known_of
from ..read.records import file_of
from ..read.runs import RunFile
from .inputs import Inputs
from .task import Excerpt, Pair, excerpt_of

_BETWEEN = "\n\n[…]\n\n"  # different texts under one id


def _whole_texts(inputs: Inputs, run: Run, query_ids: Collection[str]) -> dict[str, Sequence[object]]:
    """The texts of some queries' results. An Answer keeps only their openings, so the file is read again."""
    if not (query_ids and os.path.isfile(file_of(run.origin.path))):
        return {}
    by_text = {inputs.labels.queries[query_id].query: query_id for query_id in query_ids}
    records = RunFile(run.origin.path, run.name, inputs.options, known_of(inputs.labels), is_scattered=True).records()
    found = ((str(record["query_id"]), record.get("texts") or ()) for _, record in records)
    return {by_text.get(asked, asked): texts for asked, texts in found if asked in query_ids or asked in by_text}


def _own_texts(inputs: Inputs, run: Run, pairs: Collection[Pair]) -> dict[Pair, str]:
    """The texts in the run itself. A page or a file may come back in several chunks, which are joined."""
    answers = {query_id: run.answer(query_id) for query_id, _ in pairs}
    cut = {query_id for query_id, answer in answers.items() if any(text.endswith("…") for text in answer.texts)}
    whole = _whole_texts(inputs, run, cut)
    chunks: dict[Pair, list[str]] = {}
    for query_id, answer in answers.items():
        # Repeats may have been dropped from the answer, but its order stands.
        rest = (text for text in whole.get(query_id, ()) if isinstance(text, str))
        for doc, opening in zip(answer.top, answer.texts):
            if opening.strip():
                text = next((text for text in rest if text.startswith(opening.removesuffix("…"))), opening)
                chunks.setdefault((query_id, doc), []).append(text)
    return {pair: _BETWEEN.join(dict.fromkeys(texts)) for pair, texts in chunks.items() if pair in pairs}


def texts_for(inputs: Inputs, pairs: Sequence[Pair]) -> dict[Pair, Excerpt]:
    """A forbidden result gets no text, since the sheet is sent to people who may not see it."""
    answers = (each for run in inputs.runs for each in run.answers.items())
    forbidden = {(query_id, answer.top[rank - 1]) for query_id, answer in answers for rank, _ in answer.forbidden}
    shown = set(pairs) - forbidden
    files = {name: inputs.documents(name, {doc for _, doc in shown}) for name in inputs.options.docs}

    versions: dict[Pair, set[tuple[str, str]]] = defaultdict(set)  # each a text and its title
    for run in inputs.runs:
        known = files.get(run.name, files.get("", {}))
        returned = shown.intersection((query_id, doc) for query_id, answer in run.answers.items() for doc in answer.top)
        lacking = {pair for pair in returned if pair[1] not in known}
        for pair in returned - lacking:
            versions[pair].add((known[pair[1]].text, known[pair[1]].title))
        for pair, text in _own_texts(inputs, run, lacking).items():
            versions[pair].add((text, ""))

    if mixed := sorted(pair for pair, found in versions.items() if len(found) > 1):
        warn(
            f"the runs give different texts under one id for {len(mixed)} of the pairs, such as {show(mixed[0][1])}. "
            "The grader sees them together, since a grade belongs to the id; to compare chunkings, quote passages"
        )
    for pair in mixed:  # sorted, so that their order does not tell which run gave which
        texts = sorted(text if text.startswith(title) else f"{title}: {text}" for text, title in versions[pair])
        versions[pair] = {(_BETWEEN.join(texts), "")}
    return {pair: excerpt_of(*only) for pair, (only,) in versions.items()}
