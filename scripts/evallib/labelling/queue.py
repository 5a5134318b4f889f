"""Which pairs to grade: `queue` takes the unjudged ones, and `audit` a random sample of those that a model graded."""

from __future__ import annotations

import argparse
import hashlib
import math
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ..analyses.audit import draw_for, top_grade
from ..analyses.unjudged import ladder
from ..core import (
    NO_ANSWER,
    InputError,
    Labels,
    Options,
    Own,
    Voice,
    as_plain,
    emit,
    from_argv,
    natural,
    show,
    warn,
    write_files,
)
from ..flags import flags_of, settings
from ..match.inputs import Request
from ..read.places import place_in
from ..stats import label_range
from . import handout, targets
from .inputs import Inputs
from .rounds import USUAL_TOP, Round, round_of
from .task import Excerpt, Item, Pair, Task
from .texts import texts_for

_NAMELESS = re.compile(r"|text:[0-9a-f]{8}")  # a result that has only its text to be known by


def _pool(inputs: Inputs) -> list[Pair]:
    """Every unjudged top-k pair, the most useful first.

    Queries without a relevant label lead, taking turns, since they are in no mean until they have
    one. The others follow by how much a label would shrink the label range of the comparisons.
    Targets have no label range, so all their queries take turns.
    """
    labels, options = inputs.labels, inputs.options
    scale = ladder(labels, options)
    highest = options.scale.max_grade or USUAL_TOP
    in_turns: list[tuple[int, Pair]] = []
    by_worth: list[tuple[float, int, Pair]] = []
    for query_id, query in labels.queries.items():
        answers = [run.answer(query_id) for run in inputs.runs]
        promise: dict[str, float] = defaultdict(float)
        for answer in answers:
            for rank, doc in targets.unjudged(labels, query_id, answer):
                promise[doc] += scale.discounts[rank - 1]
        docs = sorted(promise, key=lambda doc: (-promise[doc], doc))

        if labels.targets or not (options.scale.scores(query.ideal) and docs):
            in_turns += [(turn, (query_id, doc)) for turn, doc in enumerate(docs)]
            continue
        # Only the order of the queue rests on these rounded grades.
        grades = {doc: math.ceil(USUAL_TOP * grade / highest) for doc, grade in query.grades.items()}
        worths = [
            label_range.Pool(grades, answers[0].top, new.top, scale).worth() for new in answers[1:] or [NO_ANSWER]
        ]
        for turn, doc in enumerate(docs):
            worth = sum(each.get(doc, 0) for each in worths)
            by_worth.append((-worth, turn, (query_id, doc)))
    return [pair for _, pair in sorted(in_turns)] + [pair for _, _, pair in sorted(by_worth)]


def _by_weight(pool: Sequence[Pair], weights: Mapping[str, float]) -> list[Pair]:
    """The pool in an order in which any budget gives each query its share of the weight, until its pairs run out.

    This is Sainte-Laguë's rule for seats: a query's nth pair stands at (n - 1/2) / weight. With weights of 3 and 1,
    the pairs stand at 1/6, 3/6, 5/6, 7/6 and at 1/2, 3/2, so the first four are three and one.
    """
    taken: Counter[str] = Counter()
    places = {}
    for query_id, doc in pool:
        taken[query_id] += 1
        if weights[query_id]:
            places[query_id, doc] = (taken[query_id] - 0.5) / weights[query_id]
    return sorted(places, key=places.__getitem__)


def blind(pair: Pair) -> tuple[object, ...]:
    """Sort key: one query at a time, in an order that hides the ranks."""
    return natural(pair[0]), hashlib.sha256(ascii(pair).encode()).digest()


def _start(args: argparse.Namespace, adopts: bool) -> Inputs:
    options = settings(flags_of(args), [args.qrels, *args.run.values()], [args.output], args.run)
    handout.task_to_replace(args.output, "--output")
    return Inputs(options, Request(args.qrels, args.run, adopts=adopts, weighs_all=True))


def _mergeable(pool: list[Pair], known: Labels, labels: Labels) -> list[Pair]:
    """The pairs whose grades can become labels. `known` is `labels` as they were before the runs were read."""
    if not labels.targets:
        return pool
    if not known.targets and not all(place_in(doc).is_id for _, doc in pool):
        cause = "ids such as a.py:40-55 are read as line ranges here, and adding the results' own ids would end that"
        fix = 'write the labels as targets, such as {"source": "a.py", "lines": [40, 55]}'
        raise InputError(f"{labels.origin.file}: {cause}. Fix: {fix}.")
    pairs = [pair for pair in pool if not _NAMELESS.fullmatch(pair[1])]
    if len(pairs) < len(pool):
        warn(f"results with no id, page or lines are left out: {len(pool) - len(pairs)}. A grade could not name them")
    return pairs


def _hand_out(path: str, inputs: Inputs, pairs: Sequence[Pair], asked: Round) -> str:
    """Write the pairs for someone to grade, and return what to do with the file."""
    queries, texts, options = inputs.labels.queries, texts_for(inputs, pairs), inputs.options
    task = Task(asked, [Item(*pair, queries[pair[0]].query, texts.get(pair, Excerpt())) for pair in pairs])
    write_files({path: handout.text_of(path, task, options.lang)}, like={path: inputs.files})
    inputs.warn()
    handout.warn_of_gaps(path, task, bool(options.docs))
    return handout.instructions(path, task, options.lang)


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
            "For yes or no, pass --grades Yes=1,No=0"
        )


def queue(args: argparse.Namespace) -> int:
    inputs = _start(args, adopts=not (args.qrels and args.ignore_unknown_queries))
    options, labels, known = inputs.options, inputs.labels, inputs.file.labels
    pool = _mergeable(_pool(inputs), known, labels)
    pairs = (_by_weight(pool, labels.weights) if labels.weights else pool)[: args.budget]
    if not any(query.grades for query in labels.queries.values()):
        pairs.sort(key=blind)

    how = _hand_out(args.output, inputs, pairs, round_of("grades", options, args.note))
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
    inputs = _start(args, adopts=False)
    options, labels = inputs.options, inputs.labels
    if labels.targets:
        fix = "give those as --qrels, or go by whole files with --match ids"
        raise InputError(f"{args.qrels}: an audit checks a model's grades of documents, not targets. Fix: {fix}.")
    top = top_grade(labels.queries, options)
    drawn = draw_for(labels.queries, inputs.runs, options, args.budget, top)
    if not drawn.sample:
        raise InputError("the two runs have the same top results, so their delta is 0. Fix: give runs that differ.")

    pairs = sorted(drawn.sample, key=blind)
    how = _hand_out(args.output, inputs, pairs, round_of("audit", options, args.note, top))
    say = Voice(options.lang, "terminal")
    template = (
        "Drew {n} of the {total} pairs that the runs rank differently: {path:4096}\n{how}\n"
        "A person must do it, without seeing the model's grades.\n"
        "Then run evaluate.py with the same labels, runs and k, and with --audit SHEET."
    )
    told = say(template, n=len(drawn.sample), total=len(drawn.weights), path=from_argv(args.output), how=Own(how))
    emit(as_plain(told), sys.stdout)
    return 0
