"""The labels, runs and documents of a label command."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Sequence

from ..core import (
    InputError,
    Labels,
    Options,
    Origin,
    Voice,
    about,
    as_plain,
    emit,
    how_read,
    warn,
)
from ..match.inputs import Request, read_inputs
from ..read import documents
from ..read.documents import Document
from ..read.records import file_of


class Inputs:
    """The labels, which may be mere questions or none, and the runs. Documents are read when they are wanted."""

    def __init__(self, options: Options, request: Request) -> None:
        def refuse_passages(_: Options, labels: Labels) -> None:
            if labels.targets and labels.targets.quoted:
                cause = "these labels are passages, so no result is unjudged"
                raise InputError(f"{request.qrels}: {cause}. Fix: quote more of them there.")

        self.options = options
        self.labels, self.runs, self.file = read_inputs(
            options, request._replace(labels_are_optional=True, check=refuse_passages)
        )
        given = [request.qrels, options.queries, *options.docs.values(), *request.runs.values()]
        self.files = list(map(file_of, given))  # an output may be no more readable than any of these

    def documents(self, run: str, wanted: Collection[str]) -> dict[str, Document]:
        """The wanted documents in the --docs of a run, or with "" in those of all runs."""
        given = self.options.docs[run]
        found = documents.read(self.options, given, wanted)
        if documents.is_folder(given):
            self.files += [os.path.join(str(given), name) for name in found]
        return found

    def warn(self) -> None:
        pass_on([self.labels.origin, *(run.origin for run in self.runs)], self.options.lang)


def pass_on(origins: Sequence[Origin], lang: str) -> None:
    """There is no report here, so how the inputs were read goes to stderr. The labels come first."""
    say = Voice(lang)
    for origin in origins:
        if origin.fields:
            emit(as_plain(how_read(say, say("Labels") if origin is origins[0] else say("Run"), origin)), sys.stderr)
        for message in about(origin.file, origin.messages):
            warn(as_plain(say.show(message)))
