"""`merge`: the grades of sheets, added to the labels."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..core import (
    InputError,
    Labels,
    Voice,
    all_flags,
    as_plain,
    check_outputs,
    checked,
    emit,
    flags_of,
    from_argv,
    settings,
    show,
    warn,
    write_files,
)
from ..match.reader import FullReader
from ..read import documents
from ..read.documents import Document
from ..read.source import split_part
from ..write import lock
from . import accord, handout
from .ballots import Ballots, Vote
from .inputs import pass_on
from .losses import WatchfulReader
from .queue import blind
from .rubric import rubric_of
from .store import Store
from .targets import label_for
from .task import Item, Pair, Task, columns_for, spelled


class Outcome(NamedTuple):
    """What becomes of each pair of the sheets."""

    new: list[Pair]
    same: list[Pair]  # as the label that it has
    settled: list[Pair]  # by --on-conflict
    open: list[Pair]
    ungraded: list[Pair]
    grades: dict[Pair, float]  # to store


def _decide(votes: Mapping[Pair, Sequence[Vote]], labels: Labels, on_conflict: str) -> Outcome:
    """--on-conflict chooses between a label and the graders. It never chooses between two graders.

    Nor does it replace a label that only overlaps the graded result, such as a group that has it as a member.
    """
    outcome = Outcome([], [], [], [], [], {})
    for pair, cast in votes.items():
        given = {vote.grade for vote in cast}
        name = label_for(labels, *pair)
        label = None if name is None else labels.queries[pair[0]].grades[name]
        if not given:
            outcome.ungraded.append(pair)
        elif given == {label}:
            outcome.same.append(pair)
        elif label is not None and on_conflict == "keep":
            outcome.settled.append(pair)
        elif len(given) > 1 or (label is not None and (on_conflict == "stop" or name != pair[1])):
            outcome.open.append(pair)
        else:
            (outcome.new if label is None else outcome.settled).append(pair)
            outcome.grades[pair] = cast[0].grade
    return outcome


def _conflict(pair: Pair, cast: Sequence[Vote], labels: Labels) -> str:
    first = cast[0]
    start = f"{first.place}: conflict: {spelled(pair)} has the grade {first.grade} here"
    for vote in cast:
        if vote.grade != first.grade:
            return f"{start} and {vote.grade} at {vote.place}"
    name = label_for(labels, *pair) or ""
    end = "" if name == pair[1] else f", as {show(name)}"
    return f"{start} and {labels.queries[pair[0]].grades[name]} in the labels{end}"


def _refusals(outcome: Outcome, ballots: Ballots, labels: Labels) -> Iterator[str]:
    for pair in outcome.open:
        cast = ballots.votes[pair]
        if len({vote.grade for vote in cast}) > 1:
            fix = "pass --conflicts FILE, to merge what agrees and grade the rest again"
        elif label_for(labels, *pair) == pair[1]:
            fix = "correct the sheet, or pass --on-conflict keep, --on-conflict replace or --conflicts FILE"
        else:
            fix = "correct the sheet or that label, or pass --on-conflict keep"
        yield f"{_conflict(pair, cast, labels)}. Fix: {fix}."


def _to_grade_again(args: argparse.Namespace, reader: FullReader, ballots: Ballots, pairs: Iterable[Pair]) -> Task:
    pairs = sorted(pairs, key=blind)
    found: dict[str, Document] = {}
    for docs in reader.options.docs.values():  # a sheet names no run, so the documents of any will do
        found = {**documents.read(reader, docs, {doc for _, doc in pairs}), **found}
    reader.finish()
    items = []
    for query_id, doc in pairs:
        document = found.get(doc) or Document("", ballots.texts.get((query_id, doc), ""), "")
        items.append(Item(query_id, doc, ballots.known[query_id].query, document))
    columns = columns_for(any(item.question for item in items), found or ballots.texts)
    return Task("conflicts", items, rubric_of(reader.options), columns, args.note or ())


def _summary(say: Voice, args: argparse.Namespace, outcome: Outcome, store: Store, version: str) -> Iterator[str]:
    template = "Grades: {new} new, {same} already there, {conflict} in conflict; {empty} rows left unjudged."
    conflicts = len(outcome.settled) + len(outcome.open)
    yield say(template, new=len(outcome.new), same=len(outcome.same), conflict=conflicts, empty=len(outcome.ungraded))
    yield say("Label version {version}, written to {path:4096}", version=version, path=from_argv(args.output))
    if outcome.open:
        template = "{n} {n:pair is|pairs are} still open, to grade again and merge: {path:4096}"
        yield say(template, n=len(outcome.open), path=from_argv(args.conflicts))
    if any(doc in store.queries[query_id].grades for query_id, doc in outcome.open):
        yield say("Some have a label, which stays until you merge that with --on-conflict replace.")


def _merge_alone(args: argparse.Namespace, reader: WatchfulReader) -> int:
    store = Store(reader, args.qrels, args.output, args.on_conflict)
    ballots = Ballots(store.queries)
    ballots.read(reader, args.sheet)
    origin = store.complete()
    if not store.queries:
        raise InputError(f"{args.sheet[0]}: the sheet has no rows. Fix: make one with label.py queue.")

    say = Voice(reader.options.lang, "terminal")
    for line in accord.lines(say, ballots.votes):
        emit(as_plain(line), sys.stdout)
    outcome = _decide(ballots.votes, store.labels, args.on_conflict)
    if not args.conflicts:
        reader.problems += _refusals(outcome, ballots, store.labels)
        reader.finish()
    settled = [_conflict(pair, ballots.votes[pair], store.labels) for pair in outcome.settled]

    store.add(outcome.grades)
    files: dict[str, Iterable[str]] = {args.output: store.lines()}
    if args.conflicts:
        task = _to_grade_again(args, reader, ballots, outcome.open)
        files[args.conflicts] = handout.text_of(args.conflicts, task, reader.options.lang)
    version = store.version()
    write_files(files)

    pass_on(reader, [origin, *ballots.origins])
    for doubt in [*store.doubts, *ballots.doubts.values()]:
        warn(doubt)
    if settled:
        warn(f"--on-conflict {args.on_conflict} settled {len(settled)} of the pairs, such as {settled[0]}")
    if args.conflicts:
        handout.warn_of_gaps(args.conflicts, task)
    emit(as_plain("\n".join(_summary(say, args, outcome, store, version))), sys.stdout)
    return 0


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    """Two merges at once would each write the labels without the other's grades."""
    with contextlib.ExitStack() as stack:
        if os.path.isfile(path) or not os.path.exists(path):
            folder, name = os.path.split(os.path.realpath(path))
            try:
                os.makedirs(folder, exist_ok=True)
                stack.enter_context(lock.alone(os.path.join(folder, f".{name}.lock")))
            except BlockingIOError:
                raise InputError(f"{path}: another merge is writing it. Fix: run this again.") from None
            except OSError as error:
                raise InputError(f"{path}: cannot be written: {error.strerror}. Fix: choose another path.") from None
        yield


def merge(args: argparse.Namespace) -> int:
    docs = checked(all_flags(), {"docs": args.docs}).get("docs", {})  # by run, since a config may give them so
    inputs = [*args.sheet, *filter(None, [args.queries, *docs.values()])]
    conflicts = [args.conflicts] if args.conflicts else []
    check_outputs([args.output, *conflicts], [split_part(path)[0] for path in inputs])  # it may be --qrels itself
    reader = WatchfulReader(settings(flags_of(args), [*inputs, args.qrels], conflicts, docs))
    if args.conflicts:
        handout.refuse_filled(args.conflicts, "--conflicts")
    with _locked(args.output):
        return _merge_alone(args, reader)
