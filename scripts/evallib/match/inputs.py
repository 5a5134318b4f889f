"""The one way in: a command's labels and runs, read and judged."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from .. import core
from ..core import NO_LABELS, InputError, Labels, Options, Run, show
from ..read import documents, queries
from ..read.labels import LabelFile, no_labels, read_labels
from ..read.mapping import Doubt, Field, Known, Offer
from ..read.names import fold
from ..read.places import Place, any_of, place_in, relative
from ..read.records import Kept, file_of, path_of, rereadable
from ..read.target_names import names_in, rewritten, targets_of, with_places, with_targets
from ..read.values import Lazy
from . import rivals
from .offers import Trials
from .scoring import Scored, Task
from .workers import score_run

_TRIAL = 500  # queries of each run that an offer is tried on


class Inputs(NamedTuple):
    labels: Labels
    runs: list[Run]
    file: LabelFile  # the labels as their file has them, before any flag


class Request(NamedTuple):
    """What a command reads."""

    qrels: Any  # None if there are no labels
    runs: Mapping[str, Any] = {}
    labels_are_optional: bool = False  # mere questions will do
    adopts: bool = False  # a run's query that the labels lack is one that has no label yet
    evidence: Mapping[str, Any] = {}  # runs that only show which key of the labels is which
    is_collecting: bool = False  # there are no results yet, so the labels may stay open
    weighs_all: bool = False  # a query needs its --weight even if it has no relevant label
    used: Sequence[Field] = ()  # the values of --field that serve something else than these inputs
    # Refuses labels that cannot serve the flags, before any run is read.
    check: Callable[[Options, Labels], None] = lambda options, labels: None


def known_of(labels: Labels, file: LabelFile | None = None) -> Known:
    queries = labels.queries
    questions = Lazy(lambda: {*queries, *labels.left_out, *(query.query for query in queries.values())})
    roles = file.keys.roles if file and file.keys else {}
    return Known(Lazy(partial(names_in, labels)), questions, file.key if file else "", roles.get("query", ""))


# ---- The labels, after the flags ----


def _spell_places(labels: Labels, options: Options, runs: dict[str, Any]) -> bool:
    """Whether ids such as a.py:40-55 match nothing as they stand, though results come from their files."""
    names = "".join(chain.from_iterable(query.grades for query in labels.queries.values()))
    if not any(mark in names for mark in ":#=页 "):
        return False
    from ..read.evidence import Evidence

    files = {doc: place.source for doc in names_in(labels) if not (place := place_in(doc)).is_id}
    returned = Evidence(runs, options, known_of(labels)._replace(key=None)).returned if files else set()
    return returned.isdisjoint(files) and not {place_in(name).source for name in returned}.isdisjoint(files.values())


def _after_flags(labels: Labels, options: Options, runs: dict[str, Any]) -> Labels:
    root = options.source_root
    if root:
        labels = rewritten(
            labels, lambda place: place._replace(source=relative(place.source, root)), bool(labels.targets)
        )
    if runs and _spell_places(labels, options, runs):
        labels = rewritten(
            labels, lambda place: place_in(place.source).shifted(options.page_offset) if place.is_id else place
        )
    if options.match == "ids" and labels.targets:
        if nameless := [
            name for name, places in labels.targets.places.items() if not all(each.source for each in places)
        ]:
            raise InputError(
                f"--match ids: {show(nameless[0])} names no file. Fix: give it a source, or drop the flag."
            )
        labels = rewritten(labels, lambda place: Place(place.source))
    if options.any_of or options.match == "contains":
        targets = {query_id: targets_of(labels, query_id) for query_id in labels.queries}
        for query_id, own in targets.items() if options.any_of else ():
            single = sorted((target for target in own if len(target.places) == 1), key=lambda target: target.name)
            relevant = [target for target in single if options.scale.relevant(target.grade)]
            groups = [target for target in own if len(target.places) > 1]
            targets[query_id] = groups + any_of(relevant or single, options)
        labels = with_targets(labels, targets, are_targets=True)
    return labels


def _with_facets(labels: Labels, files: Sequence[LabelFile], options: Options, weighs_all: bool) -> Labels:
    facets = queries.Facets(labels, files)
    keys = {fold(key): key for key in options.by}.values() if labels.labelled else ()
    weights = facets.weights(options, weighs_all or not labels.labelled) if options.weight and labels.queries else None
    return labels._replace(tags={key: facets.tags(key, "--by") for key in keys}, weights=weights)


def _chosen(labels: Labels, files: Sequence[LabelFile], options: Options) -> Labels:
    """The labels with what --queries says of them, and only those that --where keeps."""
    for listing in files[1:]:
        labels = queries.described(labels, listing)
    if options.where and labels.queries:
        labels = queries.chosen(labels, files, options.where)
        labels = with_places(labels, labels.targets.places) if labels.targets else labels
    return labels


# ---- The runs ----


def _refuse_copy(file: LabelFile, labels: Labels, scored: Scored) -> None:
    """A run with the labels' own key and values is no run. A perfect run has another key, or more of them."""
    run = scored.file
    files = file_of(scored.origin.path), file_of(file.labels.origin.path)
    is_same_file = all(map(os.path.isfile, files)) and filecmp.cmp(*files, shallow=False)
    has_same_key = run.key == file.key or (is_same_file and run.key not in file.columns)
    is_alike = is_same_file or (run.key != "doc_ids" and run.keys <= file.columns.keys())
    if not (has_same_key and is_alike):
        return
    answers = scored.answers
    copies = sum(0 < answers[q].length == len(answers[q].judged) == len(labels.queries[q].grades) for q in answers)
    if 2 * copies > len(answers):
        cause = f"{run.source.path}: {show(run.key)} is the key of the labels, so they would be scored as a run"
        offers = (run.reading.stated.offer("doc_ids", key) for key in run.reading.unread)
        raise Doubt(cause, offers, "give the results of a search as the run")


def _refuse_shared_docs(scored: Mapping[str, Scored], options: Options) -> None:
    """Two chunkings give one id to different texts, and nothing in a list of ids shows that."""
    sharing = [
        name
        for name, each in scored.items()
        if each.judge.documents and "texts" in each.judge.needs and name not in options.docs
    ]
    if len(sharing) > 1 and not documents.is_folder(options.docs[""]):
        cause = f"{', '.join(sharing)} take their texts from one --docs, but may have searched different chunks"
        offer = tuple(word for name in sharing for word in ("--docs", f"{name}={path_of(options.docs['']) or 'DOCS'}"))
        raise Doubt(cause, [offer], "name each run's own with --docs NAME=FILE")


def _judged(scored: Mapping[str, Scored], labels: Labels, options: Options) -> list[Run]:
    runs = []
    for name, each in scored.items():
        each.file.order.finish()
        runs.append(core.run_of(name, each.origin, each.answers, each.unknown, labels))
    if labels.targets:
        from .meeting import met

        _refuse_shared_docs(scored, options)
        return met(labels, runs, [each.judge for each in scored.values()], options)
    return runs


def read_run(options: Options, labels: Labels, name: str, given: Any) -> Run:
    """One more run against labels that are settled, such as a night of a history. No rival reading is looked for."""
    scored = score_run(rereadable(given), name, Task(labels, options, known_of(labels)))
    return _judged({name: scored}, labels, options)[0]


def _score_all(runs: Mapping[str, Any], task: Task) -> dict[str, Scored]:
    """The problems of all the runs are listed together."""
    scored, problems = {}, []
    for name, given in runs.items():
        try:
            scored[name] = score_run(given, name, task)
        except Doubt:
            raise
        except InputError as error:
            problems += str(error).split("\n")
    core.refuse_all(problems)
    return scored


def _read(request: Request, options: Options, limit: int | None = None) -> Inputs:
    runs = dict(request.runs)
    file = (
        no_labels()
        if request.qrels is None
        else read_labels(request.qrels, options, {**request.evidence, **runs}, request.labels_are_optional)
    )
    if file.doubt and not (file.is_settled or request.is_collecting or runs or request.evidence or options.docs):
        fix = "give a --run to tell by; or if the file holds only questions, give it as --queries"
        raise Doubt(file.doubt.cause, file.doubt.offers, fix)
    files = [file] if options.queries is None else [file, read_labels(options.queries, options, {}, kind="queries")]
    labels = _chosen(_after_flags(file.labels, options, runs) if file.labels.labelled else file.labels, files, options)
    if not (request.is_collecting and file.doubt and not file.is_settled):
        request.check(options, labels)
    readings = [
        *(each.reading for each in files),
        *(documents.checked(options, each) for each in options.docs.values()),
    ]
    scored = _score_all(runs, Task(labels, options, known_of(labels, file), request.adopts, limit))
    used = {
        *request.used,
        *chain.from_iterable(each.used for each in [*readings, *(each.file.reading for each in scored.values())]),
    }
    for field in (field for field in options.field if field not in used):
        keys = [*file.columns, *(key for each in scored.values() for key in sorted(each.file.keys))]
        fix = f"leave it out, or name one of {', '.join(map(show, dict.fromkeys(keys))):.1000}"
        raise InputError(f"--field {field}: no input has that key. Fix: {fix}.")

    if request.adopts:
        strangers = dict.fromkeys(chain.from_iterable(each.answers for each in scored.values()), NO_LABELS)
        labels = labels._replace(queries=core.in_natural_order({**strangers, **labels.queries}))
    for query_id, details in chain.from_iterable(each.details.items() for each in scored.values()):
        if query_id in labels.queries:
            labels.queries[query_id] = queries.filled(labels.queries[query_id], details)
    if request.adopts:
        labels = _chosen(labels, files, options)
        for each in scored.values():
            for query_id in each.answers.keys() - labels.queries.keys():
                del each.answers[query_id]
    judged = _judged(scored, labels, options)
    for each, run in zip(scored.values(), judged if labels.labelled else ()):
        _refuse_copy(file, labels, each._replace(answers=run.answers))
        for doubt in rivals.doubts(labels, run, options):
            raise doubt
    for doubt in rivals.remarks(file, judged, options):
        raise doubt
    return Inputs(_with_facets(labels, files, options, request.weighs_all), judged, file)


# ---- Other readings ----


def _other_readings(inputs: Inputs, run: Run, options: Options) -> Iterator[Offer]:
    """The few other ways in which these labels and this run could be meant."""
    keys, stated = inputs.file.keys, inputs.file.reading.stated
    if options.docs:
        yield "--match", "ids"
        unread = (key for given in options.docs.values() for key in documents.checked(options, given).unread)
        yield from ((*Field("doc_id", key, "docs").offer, "--match", "ids") for key in unread)
    if not all(map(str.isdecimal, names_in(inputs.labels))):  # 170 contains 17
        yield "--match", "contains"
    if keys:
        has_texts = options.docs or any(answer.texts for answer in run.answers.values())
        yield from keys.as_labels([inputs.file.key] if inputs.file.key and has_texts else [], ["passages"])
        yield from keys.as_labels(
            key for key in keys.candidates() if keys.returned.as_ids(keys.ids(key)).own or keys.is_quoted(key)
        )
        yield from (stated.offer("doc_id", key) for key in inputs.file.reading.unread if key not in keys.columns)
    yield from (
        Field(role, key, run.name).offer
        for role in ("doc_id", "doc_ids", "source", "pages")
        for key in run.origin.unread
    )


def _outcome(labels: Labels, run: Run) -> tuple[int, int]:
    """How many of a run's queries meet a label, and how many could."""
    return rivals.meets(run), sum(bool(labels.queries[query_id].grades) for query_id in run.answers)


def _refuse_rivals(request: Request, inputs: Inputs, options: Options) -> None:
    """If a run meets no label, and no other reading does in half of the queries, its score is truly 0."""

    def attempt(place: int, flagged: Options) -> tuple[int, int]:
        labels, runs, _ = _read(request, flagged, _TRIAL)
        return _outcome(labels, runs[place])

    if options.match in ("ids", "contains"):
        return
    has_labels = inputs.file.doubt or any(query.grades for query in inputs.labels.queries.values())
    for place, run in enumerate(inputs.runs if has_labels else ()):
        if rivals.meets_any(run) or not any(answer.length for answer in run.answers.values()):
            continue
        tried = Trials(partial(attempt, place), options).outcomes(_other_readings(inputs, run, options), depth=1)
        under = f" under {show(inputs.file.key)}" if inputs.file.key else ""
        if better := [each.flags for each in tried if 2 * each.met >= each.queries > 0]:
            cause = f"{run.origin.path or run.name}: no result meets a label{under}, but many do in another reading"
            is_open = ("--match", "ids") not in better
            raise Doubt(cause, better, "if the score is truly 0, pass --match ids" if is_open else "")


def read_inputs(options: Options, request: Request) -> Inputs:
    """Read by evidence, or refuse with offers that have been tried."""
    runs = {name: rereadable(each) or Kept(None) for name, each in request.runs.items()}
    request = request._replace(qrels=rereadable(request.qrels), runs=runs)

    def read(flagged: Options, limit: int | None = None) -> Inputs:
        inputs = _read(request, flagged, limit)
        _refuse_rivals(request, inputs, flagged)
        return inputs

    def attempt(flagged: Options) -> tuple[int, int]:
        labels, runs, _ = read(flagged, _TRIAL)
        outcomes = ((run, *_outcome(labels, run)) for run in runs)
        return min((met, len(run.answers) if could_meet else 0) for run, met, could_meet in outcomes)

    try:
        return read(options)
    except Doubt as doubt:
        if not runs:  # with no results at hand, nothing can be tried
            raise
        raise Trials(attempt, options).refusal(doubt) from None
