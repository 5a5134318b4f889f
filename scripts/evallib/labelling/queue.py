"""Which pairs to grade: `queue` takes the unjudged ones, and `audit` a random sample of those that a model graded."""

from __future__ import annotations

import argparse
import hashlib
import math
import sys
from collections.abc import Sequence

from ..analyses import audit as audit_module
from ..analyses import evidence
from ..core import InputError, Labels, Options, Run, emit, flags_of, natural, settings, show, warn
from ..match.reader import FullReader
from ..stats import label_range
from ..write.catalogue import in_language
from .handout import is_page, refuse_graded, write_sheet
from .inputs import pass_on, read_labels


def _pool(labels: Labels, runs: Sequence[Run], options: Options) -> list[tuple[str, str]]:
    """Every unjudged top-k pair, the most useful first.

    Queries without a relevant label lead, taking turns, since they are in no mean until they have
    one. The others follow by how much a label would shrink the label range of the comparisons.
    """
    scale = evidence.ladder(labels, options)
    ranked = []
    for query_id, query in labels.queries.items():
        tops = [run.answer(query_id).top for run in runs]
        promise: dict[str, float] = {}
        for top in tops:
            for doc, discount in zip(top, scale.discounts):
                if doc not in query.grades:
                    promise[doc] = promise.get(doc, 0.0) + discount
        docs = sorted(promise, key=lambda doc: (-promise[doc], doc))
        if options.scale.scores(query.ideal) and docs:
            top_grade = options.scale.max_grade or 4  # only the order of the queue rests on these rounded grades
            grades = {doc: math.ceil(4 * grade / top_grade) for doc, grade in query.grades.items()}
            worths = [label_range.Pool(grades, tops[0], top, scale).worth() for top in tops[1:] or [[]]]
            ranked += [(1, -sum(w.get(doc, 0) for w in worths), n, query_id, doc) for n, doc in enumerate(docs)]
        else:
            ranked += [(0, n, 0, query_id, doc) for n, doc in enumerate(docs)]
    return [row[3:] for row in sorted(ranked)]


def _start(args: argparse.Namespace) -> tuple[FullReader, Labels]:
    inputs = [args.qrels, *args.run.values()]
    reader = FullReader(settings(flags_of(args), inputs, [args.output], args.run))
    refuse_graded(args.output)
    return reader, read_labels(reader, args.qrels)


def _blind(pair: tuple[str, str]) -> tuple[object, ...]:
    """One query at a time, in an order that hides the ranks."""
    return natural(pair[0]), hashlib.sha256(ascii(pair).encode()).digest()


def queue(args: argparse.Namespace) -> int:
    reader, known = _start(args)
    labels, runs = reader.runs(known, args.run, adopt=not (known.queries and args.ignore_unknown_queries))
    pool = _pool(labels, runs, reader.options)
    pairs = pool[: args.budget]
    if not any(query.grades for query in labels.queries.values()):
        pairs.sort(key=_blind)
    written = write_sheet(args, reader, labels, pairs, reader.options.scale.max_grade or 4)
    pass_on(reader, [labels.origin, *(run.origin for run in runs)])
    new = [query_id for query_id in labels.queries if query_id not in known.queries]
    if known.queries and new:
        warn(f"the labels lack {len(new)} of the runs' queries, such as {show(new[0])}; they are queued too")
    if left_out := len(set(new) - {query_id for query_id, _ in pairs}):
        warn(f"new queries without a row: {left_out}. To evaluate without them, pass --ignore-unknown-queries")
    say = in_language(reader.options.lang)
    unsure = say("skip a pair if unsure") if is_page(args.output) else say("leave it empty if unsure")
    template = "Queued {n} of {total} unjudged top-{k} results: {how}; {unsure}. Then run label.py merge."
    values = {"n": len(pairs), "total": len(pool), "k": reader.options.k[0]}
    emit(say(template, **values, how=written, unsure=unsure), sys.stdout)
    return 0


def audit(args: argparse.Namespace) -> int:
    if len(args.run) != 2:
        raise InputError("an audit compares two runs. Fix: give --run twice, the baseline first.")
    reader, labels = _start(args)
    labels, runs = reader.runs(labels, args.run)
    top = audit_module.top_grade(labels.queries, reader.options)
    drawn = audit_module.draw_for(labels.queries, runs, reader.options, args.budget, top)
    if not drawn.sample:
        raise InputError("the two runs have the same top results, so their delta is 0. Fix: give runs that differ.")
    written = write_sheet(args, reader, labels, sorted(drawn.sample, key=_blind), top)
    pass_on(reader, [labels.origin, *(run.origin for run in runs)])
    say = in_language(reader.options.lang)
    complete = say("with every pair graded") if is_page(args.output) else say("in every row")
    template = (
        "Drew {n} of the {total} pairs that the runs rank differently: {how}, {complete}. "
        "A person must do it, without seeing the model's grades.\n"
        "Then run evaluate.py with the same labels, runs and k, and with --audit SHEET."
    )
    told = say(template, n=len(drawn.sample), total=len(drawn.weights), how=written, complete=complete)
    emit(told, sys.stdout)
    return 0
