"""Which pairs to grade: `queue` takes the unjudged ones, and `audit` a random sample of those that a model graded."""

from __future__ import annotations

import argparse
import hashlib
import math
import sys
from collections.abc import Sequence

from ..analyses import evidence
from ..analyses.audit import draw_for, top_grade
from ..core import (
    InputError,
    Labels,
    Options,
    Own,
    Run,
    Voice,
    as_plain,
    emit,
    flags_of,
    from_argv,
    natural,
    settings,
    show,
    warn,
    write_files,
)
from ..match.places import has_line_ids
from ..match.reader import FullReader
from ..stats import label_range
from . import handout, old_pages, targets
from .inputs import pass_on, read_labels
from .rubric import rubric_of
from .task import NO_DOCUMENT, Item, Pair, Task, columns_for
from .texts import texts_for

_USUAL_TOP = 4


def _pool(labels: Labels, runs: Sequence[Run], options: Options) -> list[Pair]:
    """Every unjudged top-k pair, the most useful first.

    Queries without a relevant label lead, taking turns, since they are in no mean until they have
    one. The others follow by how much a label would shrink the label range of the comparisons.
    Targets have no label range, so all their queries take turns.
    """
    scale = evidence.ladder(labels, options)
    highest = options.scale.max_grade or _USUAL_TOP
    in_turns: list[tuple[int, Pair]] = []
    by_worth: list[tuple[float, int, Pair]] = []
    for query_id, query in labels.queries.items():
        tops = [run.answer(query_id).top for run in runs]
        promise: dict[str, float] = {}
        for run in runs:
            for rank, doc in targets.unjudged(labels, query_id, run.answer(query_id)):
                promise[doc] = promise.get(doc, 0.0) + scale.discounts[rank - 1]
        docs = sorted(promise, key=lambda doc: (-promise[doc], doc))

        if labels.targets or not (options.scale.scores(query.ideal) and docs):
            in_turns += [(turn, (query_id, doc)) for turn, doc in enumerate(docs)]
            continue
        # Only the order of the queue rests on these rounded grades.
        grades = {doc: math.ceil(_USUAL_TOP * grade / highest) for doc, grade in query.grades.items()}
        worths = [label_range.Pool(grades, tops[0], top, scale).worth() for top in tops[1:] or [[]]]
        for turn, doc in enumerate(docs):
            worth = sum(each.get(doc, 0) for each in worths)
            by_worth.append((-worth, turn, (query_id, doc)))
    return [pair for _, pair in sorted(in_turns)] + [pair for _, _, pair in sorted(by_worth)]


def blind(pair: Pair) -> tuple[object, ...]:
    """Sort key: one query at a time, in an order that hides the ranks."""
    return natural(pair[0]), hashlib.sha256(ascii(pair).encode()).digest()


def _start(args: argparse.Namespace) -> tuple[FullReader, Labels]:
    reader = FullReader(settings(flags_of(args), [args.qrels, *args.run.values()], [args.output], args.run))
    handout.refuse_filled(args.output, "--output")
    return reader, read_labels(reader, args.qrels)


def _mergeable(pool: Sequence[Pair], known: Labels, labels: Labels) -> list[Pair]:
    """The pairs whose grades can become labels. `known` is `labels` as they were before the runs were read."""
    if labels.targets and not known.targets and has_line_ids(doc for _, doc in pool):
        cause = "ids such as a.py:40-55 are read as line ranges here, and adding the results' own ids would end that"
        fix = 'write the labels as targets, such as {"source": "a.py", "lines": [40, 55]}'
        raise InputError(f"{labels.origin.file}: {cause}. Fix: {fix}.")
    pairs = [pair for pair in pool if not targets.is_nameless(labels, pair[1])]
    if len(pairs) < len(pool):
        warn(f"results with no id, page or lines are left out: {len(pool) - len(pairs)}. A grade could not name them")
    return pairs


def _hand_out(
    args: argparse.Namespace, reader: FullReader, labels: Labels, runs: Sequence[Run], pairs: Sequence[Pair], top: float
) -> str:
    """Write the pairs for someone to grade, and return what to do with the file. `top` serves if no flag gives one."""
    options = reader.options
    texts = texts_for(reader, labels, runs, pairs)
    items = [Item(*pair, labels.queries[pair[0]].query, texts.by_pair.get(pair, NO_DOCUMENT)) for pair in pairs]
    columns = columns_for(any(query.query for query in labels.queries.values()), options.docs or texts.by_pair)
    kind = "audit" if args.command == "audit" else "grades"
    task = Task(kind, items, rubric_of(options, top), columns, args.note or ())

    earlier = old_pages.for_task(task, args.output, texts.common, top) if handout.is_page(args.output) else []
    write_files({args.output: handout.text_of(args.output, task, options.lang, earlier)})
    pass_on(reader, [labels.origin, *(run.origin for run in runs)])
    handout.warn_of_gaps(args.output, task)
    return handout.instructions(args.output, task, options.lang)


def _warn_of_new_queries(known: Labels, labels: Labels, pairs: Sequence[Pair]) -> None:
    new = [query_id for query_id in labels.queries if query_id not in known.queries]
    if known.queries and new:
        warn(f"the labels lack {len(new)} of the runs' queries, such as {show(new[0])}; they are queued too")
    if left_out := len(set(new) - {query_id for query_id, _ in pairs}):
        warn(f"new queries without a row: {left_out}. To evaluate without them, pass --ignore-unknown-queries")


def _warn_of_wider_scale(labels: Labels, options: Options) -> None:
    highest = max((query.ideal[0] for query in labels.queries.values() if query.ideal), default=0)
    if highest == 1 and not (options.grades or options.scale.max_grade):
        warn(
            "no label so far is above 1, and this asks for grades up to 4, which would outweigh them. "
            "For yes or no, pass --grades Yes=1,No=0 here and to merge"
        )


def queue(args: argparse.Namespace) -> int:
    reader, known = _start(args)
    options = reader.options
    labels, runs = reader.runs(known, args.run, adopt=not (known.queries and args.ignore_unknown_queries))
    pool = _mergeable(_pool(labels, runs, options), known, labels)
    pairs = pool[: args.budget]
    if not any(query.grades for query in labels.queries.values()):
        pairs.sort(key=blind)

    how = _hand_out(args, reader, labels, runs, pairs, options.scale.max_grade or _USUAL_TOP)
    _warn_of_new_queries(known, labels, pairs)
    if pairs:
        _warn_of_wider_scale(labels, options)
    say = Voice(options.lang, "terminal")
    template = "Queued {n} of {total} unjudged top-{k} results: {path:4096}"
    lines = [say(template, n=len(pairs), total=len(pool), k=options.k[0], path=from_argv(args.output))]
    if pairs:
        lines += [how, say("Then run label.py merge, with a --sheet for each graded file.")]
    emit(as_plain("\n".join(lines)), sys.stdout)
    return 0


def audit(args: argparse.Namespace) -> int:
    if len(args.run) != 2:
        raise InputError("an audit compares two runs. Fix: give --run twice, the baseline first.")
    reader, labels = _start(args)
    options = reader.options
    labels, runs = reader.runs(labels, args.run)
    if labels.targets:
        fix = "give those as --qrels, or go by whole files with --match ids"
        raise InputError(f"{args.qrels}: an audit checks a model's grades of documents, not targets. Fix: {fix}.")
    top = top_grade(labels.queries, options)
    drawn = draw_for(labels.queries, runs, options, args.budget, top)
    if not drawn.sample:
        raise InputError("the two runs have the same top results, so their delta is 0. Fix: give runs that differ.")

    how = _hand_out(args, reader, labels, runs, sorted(drawn.sample, key=blind), top)
    say = Voice(options.lang, "terminal")
    template = (
        "Drew {n} of the {total} pairs that the runs rank differently: {path:4096}\n{how}\n"
        "A person must do it, without seeing the model's grades.\n"
        "Then run evaluate.py with the same labels, runs and k, and with --audit SHEET."
    )
    told = say(template, n=len(drawn.sample), total=len(drawn.weights), path=from_argv(args.output), how=Own(how))
    emit(as_plain(told), sys.stdout)
    return 0
