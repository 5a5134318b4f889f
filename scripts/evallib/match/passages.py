"""What --docs adds to a run: the text and the file of each result that has only an id."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..core import Reader, Run
from ..read.documents import Document, for_run, read
from ..read.text import Passage
from .cover import Witnesses
from .results import Gathered


def consult_docs(
    reader: Reader, runs: Sequence[Run], gathered: Mapping[str, Gathered]
) -> dict[str, Mapping[Passage, Witnesses]]:
    """Complete the lists that wait for --docs. Runs that share the documents read them once."""
    sharing: dict[int, list[Run]] = {}
    for run in runs:
        sharing.setdefault(id(for_run(reader, run.name)), []).append(run)
    for group in sharing.values():
        waiting = [pending for run in group for pending in gathered[run.name].pending.values()]
        wanted = {result.id for pending in waiting for result in pending.results}
        documents = read(reader, for_run(reader, group[0].name), wanted, once=True) if wanted else {}
        reader.finish()
        for run in group:
            _resolve(reader, run, gathered[run.name], documents)
    reader.finish()
    return {run.name: {} for run in runs}


def _resolve(reader: Reader, run: Run, gathered: Gathered, documents: Mapping[str, Document]) -> None:
    assert gathered.labels.targets or not gathered.pending
    for query_id, (line, results) in gathered.pending.items():
        lacking = [result.id for result in results if result.id not in documents]
        if lacking and gathered.labels.targets and gathered.labels.targets.must_have_texts:
            cause = f"--docs has no text for {lacking[0]!r:.80}"
            fix = f"give the chunks that this run was made from, with --docs {run.name}=FILE"
            reader.problems.append(f"{run.origin.file}:{line}: {cause}. Fix: {fix}.")
            return
        described = [
            result._replace(text=document.text, source=result.source or document.source)
            if (document := documents.get(result.id))
            else result
            for result in results
        ]
        texts = [result.text for result in described[: reader.options.k[0]]]
        gathered.add(query_id, described, texts, renumbered=True)
