"""`merge`: the grades of sheets, added to the labels."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core import (
    InputError,
    Labels,
    Options,
    Scale,
    Voice,
    as_plain,
    check_outputs,
    checked,
    emit,
    from_argv,
    refuse_all,
    show,
    warn,
    write_files,
)
from ..flags import FLAGS as SHARED_FLAGS
from ..flags import flags_of, settings
from ..match.inputs import Request
from ..read import values
from ..read.documents import Document
from ..read.labels import read_labels
from ..read.mapping import Doubt
from ..read.queries import described
from ..read.records import file_of
from ..read.sheets import Sheet
from ..read.target_names import fingerprint
from ..write.files import is_device, locked, writing
from . import accord, disputes, handout
from .ballots import Ballots, rounds_in
from .disputes import Vote
from .inputs import Inputs
from .queue import blind
from .rounds import Round, round_of
from .store import Store
from .targets import is_forbidden, label_for
from .task import Excerpt, Item, Pair, Task, excerpt_in, excerpt_of, spelled

_OUTCOMES = ("new", "same", "replaced", "kept", "open", "ungraded")


class Case(NamedTuple):
    """All that is known of one pair."""

    pair: Pair
    votes: Sequence[Vote]  # those that count
    name: str | None  # of the label that already speaks of the result
    label: float | None
    earlier: Item | None  # as the file of --conflicts asks for it now

    def outcome(self, on_conflict: str) -> str:
        """--on-conflict chooses between a label and the graders. It never chooses between two graders.

        Nor is a label replaced that only overlaps the graded result, such as a group that has it as a member.
        """
        given = {vote.grade for vote in self.votes}
        if self.earlier and disputes.is_unanswered(self.earlier.dispute, self.votes, self.label):
            return "open"
        if not given:
            return "ungraded"
        if given == {self.label}:
            return "same"
        if self.label is None:
            return "new" if len(given) == 1 else "open"
        if on_conflict == "keep":
            return "kept"
        may_replace = on_conflict == "replace" or disputes.overrule(self.votes, self.label)
        return "replaced" if may_replace and len(given) == 1 and self.name == self.pair[1] else "open"

    def refusal(self) -> str:
        first = self.votes[0]
        start = f"{first.place}: conflict: {spelled(self.pair)} has the grade {first.grade} here"
        for vote in self.votes:
            if vote.grade != first.grade:
                fix = "pass --conflicts FILE, to merge what agrees and grade the rest again"
                return f"{start} and {vote.grade} at {vote.place}. Fix: {fix}."
        cause = f"{start} and {self.label} in the labels"
        if self.name != self.pair[1]:
            return f"{cause}, as {show(self.name)}. Fix: correct the sheet or that label, or pass --on-conflict keep."
        fix = "correct the sheet, or pass --on-conflict keep, --on-conflict replace or --conflicts FILE"
        return f"{cause}. Fix: {fix}."


def _cases(votes: Mapping[Pair, Sequence[Vote]], labels: Labels, before: Task) -> Iterator[Case]:
    earlier = {item[:2]: item._replace(dispute=item.dispute or disputes.UNRECORDED) for item in before.items}
    for pair in {**votes, **earlier}:
        name = label_for(labels, *pair) if pair[0] in labels.queries else None
        label = None if name is None else labels.queries[pair[0]].grades[name]
        yield Case(pair, disputes.latest(votes.get(pair, ())), name, label, earlier.get(pair))


def _round_of_merge(args: argparse.Namespace, options: Options, graded: Sequence[Sheet], before: Task) -> Round:
    """The scale of this merge, and the guidance for its open pairs: that of the files, but for what the flags state."""
    found = [(args.conflicts, before.round)] if before.items and before.round.purpose == "conflicts" else []
    found += [(sheet.path, each) for sheet in graded for each in rounds_in(sheet)]
    first = found[0][1] if found else Round()
    scale = Scale(max_grade=options.scale.max_grade or first.max_grade)
    stated = Options(grades=options.grades or first.grades, scale=scale)
    merged = round_of("conflicts", stated, args.note or first.note, first.top)
    for path, each in found:
        if not each.shares_scale(merged):
            other = "the flags" if each is first else found[0][0]
            cause = f"its grades are {each.steps}, but those of {other} are {merged.steps}"
            fix = "leave out --grades and --max-grade, and give each scale its own --output and --conflicts"
            raise InputError(f"{path}: {cause}. Fix: {fix}.")
    return merged


def _read_labels(args: argparse.Namespace, options: Options) -> Inputs:
    """The runs only show which key of the file holds the labels."""
    inputs = Inputs(options, Request(args.qrels, evidence=args.run or {}))
    if (doubt := inputs.file.doubt) and not (inputs.file.is_settled or args.run):
        fix = "give the runs with --run, which show the key; or, if it holds only questions, give it as --queries"
        raise Doubt(doubt.cause, doubt.offers, fix)
    return inputs


def _check_set_aside(args: argparse.Namespace, store: Store, votes: Mapping[Pair, Sequence[Vote]]) -> None:
    """Where --qrels and the output differ, either may hold the correction. Only a sheet or `keep` can choose."""
    for pair, given in store.set_aside.items():
        cast = disputes.latest(votes.get(pair, ()))
        if cast and (args.on_conflict == "replace" or disputes.overrule(cast, given)):
            continue
        stored = store.queries[pair[0]].grades[pair[1]]
        cause = f"{args.output}: conflict: {spelled(pair)} has the grade {stored} here and {given} in {args.qrels}"
        if args.on_conflict == "keep":
            store.warnings.append(f"{cause}; wherever they differ, the output keeps its grade")
            return
        raise InputError(
            f"{cause}. Fix: if the output is right, give it as --qrels too; if not, choose a new --output, "
            "or put the right grade in a sheet and pass --on-conflict replace."
        )


def _to_grade_again(inputs: Inputs, labels: Labels, ballots: Ballots, cases: Sequence[Case]) -> Iterator[Item]:
    """A pair that is open since an earlier merge stays as it was, so that a browser still finds its grade."""
    wanted = {case.pair[1] for case in cases}
    found: dict[str, Document] = {}
    for run in inputs.options.docs:  # a sheet names no run, so the documents of any will do
        found = {**inputs.documents(run, wanted), **found}
    for pair, votes, _, label, item in sorted(cases, key=lambda case: blind(case.pair)):
        query_id, doc = pair
        if not (item and disputes.is_same(item.dispute, votes, label)):
            text = excerpt_in(ballots.texts.get(pair, ""))
            item = Item(*pair, labels.queries[query_id].query, text, disputes.cell_for(votes, label))
        if is_forbidden(labels, *pair, found[doc].source if doc in found else ""):
            item = item._replace(document=Excerpt())
        elif doc in found:
            item = item._replace(document=excerpt_of(found[doc].text, found[doc].title))
        yield item


def _summary(say: Voice, args: argparse.Namespace, cases: Mapping[str, Sequence[Case]], version: str) -> Iterator[str]:
    n = {outcome: len(each) for outcome, each in cases.items()}
    template = (
        "Grades: {new} new, {same} already there, {replaced} in place of a label, {kept} set aside for a label; "
        "{ungraded} rows left unjudged."
    )
    yield say(template, **n)
    yield say("Label version {version}, written to {path:4096}", version=version, path=from_argv(args.output))
    if n["open"]:
        template = "{n} {n:pair is|pairs are} still open, to grade again and merge: {path:4096}"
        yield say(template, n=n["open"], path=from_argv(args.conflicts))


def _merge_alone(args: argparse.Namespace, options: Options) -> None:
    before = handout.task_to_replace(args.conflicts, "--conflicts") if args.conflicts else Task(Round(), [])
    graded = [Sheet(path, options) for path in args.sheet]
    again = _round_of_merge(args, options, graded, before)
    options = options._replace(scale=options.scale._replace(max_grade=again.max_grade))
    # --grades may also renumber a file's grades. That is true of one file only, so just words apply to the labels.
    words = {word: grade for word, grade in again.grades.items() if type(values.as_number(word)) is str}
    inputs = _read_labels(args, options._replace(grades=options.grades or words, queries=None))
    store = Store(inputs, args.output)
    if options.grades.keys() - words.keys():
        store.warnings.append(f"{args.output} holds the grades that --grades gave; read it without that flag")
    ballots = Ballots(graded, store.queries, options._replace(grades=again.grades))
    if options.queries is not None:
        store.queries.update(described(store.labels, read_labels(options.queries, options, {}, kind="queries")).queries)
    if not store.queries:
        raise InputError(f"{args.sheet[0]}: the sheet has no rows. Fix: make one with label.py queue.")
    _check_set_aside(args, store, ballots.votes)

    say = Voice(options.lang, "terminal")
    for line in accord.lines(say, ballots.votes):
        emit(as_plain(line), sys.stdout)
    cases: dict[str, list[Case]] = {outcome: [] for outcome in _OUTCOMES}
    for case in _cases(ballots.votes, store.labels, before):
        cases[case.outcome(args.on_conflict)].append(case)
    if not args.conflicts:
        refuse_all([case.refusal() for case in cases["open"]])

    task = Task(again, list(_to_grade_again(inputs, store.labels, ballots, cases["open"])) if cases["open"] else [])
    store.add({case.pair: case.votes[0].grade for case in cases["new"] + cases["replaced"]})
    files: dict[str, Iterable[str]] = {args.output: store.lines()}
    if args.conflicts:
        files[args.conflicts] = handout.text_of(args.conflicts, task, options.lang)
    write_files(files, like=dict.fromkeys(files, [*inputs.files, file_of(options.queries), *args.sheet, args.output]))

    inputs.warn()
    for warning in store.warnings:
        warn(warning)
    if args.conflicts:
        handout.warn_of_gaps(args.conflicts, task, bool(options.docs))
    emit(as_plain("\n".join(_summary(say, args, cases, fingerprint(store.labels)))), sys.stdout)


def merge(args: argparse.Namespace) -> int:
    docs = checked(SHARED_FLAGS, {"docs": args.docs}).get("docs", {})  # by run, since a config may give them so
    paths = [*args.sheet, *filter(None, [args.queries, *docs.values(), *(args.run or {}).values()])]
    conflicts = [args.conflicts] if args.conflicts else []
    check_outputs([args.output, *conflicts], list(map(file_of, paths)))  # it may be --qrels itself
    options = settings(flags_of(args), [*paths, args.qrels], conflicts, docs)
    output = Path(os.path.realpath(args.output))
    # Two merges at once would each write the labels without the other's grades.
    busy = f"{args.output}: another merge is writing it. Fix: run this again."
    lock = (
        contextlib.nullcontext() if is_device(args.output) else locked(output.with_name(f".{output.name}.lock"), busy)
    )
    with writing(args.output, "choose another path"), lock:
        _merge_alone(args, options)
    return 0
