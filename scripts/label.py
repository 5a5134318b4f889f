#!/usr/bin/env python3
"""What to label next, and labels back in.

`queue` writes the unjudged top-k results to a blind sheet, and `audit` a random sample of what a model
has graded: as CSV, or as a page to grade in. `merge` adds a sheet's grades to the labels. None invents
a grade. `main` is public.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib.analyses import audit as audit_module
from evallib.analyses import evidence
from evallib.labelling import grading_page
from evallib.match.reader import FullReader
from evallib.read import documents, queries, sheets
from evallib.read.source import Input
from evallib.stats import label_range
from evallib.write import lock, markup
from evallib.write.catalogue import in_language
from evaluate import InputError, show

__all__ = ["main"]

_Json = dict[str, Any]
_MERGE_FLAGS = {"queries", "field", "encoding", "grades", "max_grade", "lang"}
_QUEUE_FLAGS = {*_MERGE_FLAGS, "k", "gain", "min_grade", "ignore_unknown_queries", "dedupe", "order"}
_QUEUE_FLAGS |= {"ignore_identical_ids"}
_MAX_TEXT = 4000  # characters of a document; a spreadsheet cell ends at 32,767


def _labels(reader: FullReader, path: str | None, keep: dict[str, _Json] | None = None) -> evaluate.Labels:
    reader.facts.questions_will_do = True
    labels = reader.labels(path, keep)
    if labels.targets:
        raise InputError(f"{path}: these labels are passages, so no result is unjudged. Fix: quote more of them there.")
    return labels


def _pass_on(reader: FullReader, origins: Iterable[evaluate.Origin]) -> None:
    """There is no report here, so the warnings from reading go to stderr."""
    if unused := reader.unused_fields():
        evaluate.warn(f"no file has the key in --field {', '.join(unused)}")
    for origin in origins:
        for native, key in origin.guesses.items():
            evaluate.warn(f"{origin.file}: the key {show(key)} was taken for {native}; --field overrides that")
        for message in evaluate.about(origin.file, origin.messages):
            evaluate.warn(evaluate.in_english(message))


# ---- Sheets ------------------------------------------------------------------------------------


def _pool(labels: evaluate.Labels, runs: Sequence[evaluate.Run], options: evaluate.Options) -> list[tuple[str, str]]:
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


def _is_page(path: str) -> bool:
    return path.lower().endswith((".html", ".htm"))


def _refuse_graded(path: str) -> None:
    """Only a sheet that is known to hold no grade may be replaced. A page holds none: the browser keeps them."""
    if not os.path.isfile(path) or not os.path.getsize(path) or (_is_page(path) and markup.is_ours(path)):
        return

    def use(source: Input) -> None:
        for line, row in sheets.rows_of(source):
            if row["grade"] is not None:
                source.refuse(line, "the sheet holds grades", "merge it, and choose another --output")

    reader = FullReader(evaluate.Options())
    reader.read(path, "labels", use)
    if reader.problems:
        raise InputError(
            f"{path} is not overwritten, as it may hold grades. Fix: choose another --output.\n{reader.problems[0]}"
        )


def _start(args: argparse.Namespace) -> tuple[FullReader, evaluate.Labels]:
    args.run = evaluate.named_runs(args.run)
    inputs = [args.qrels, args.documents, *args.run.values()]
    reader = FullReader(evaluate.settings(evaluate.flags_of(args), inputs, [args.output]))
    _refuse_graded(args.output)
    return reader, _labels(reader, args.qrels)


def _blind(pair: tuple[str, str]) -> tuple[object, ...]:
    """One query at a time, in an order that hides the ranks."""
    return evaluate.natural(pair[0]), hashlib.sha256(ascii(pair).encode()).digest()


def _write_sheet(
    args: argparse.Namespace, reader: FullReader, labels: evaluate.Labels, pairs: list[tuple[str, str]], top: float
) -> str:
    """Write the pairs for someone to grade from 0 to `top`, and return what to tell them."""
    found = documents.read(reader, args.documents, {doc for _, doc in pairs}) if args.documents else {}
    reader.finish()
    say = in_language(reader.options.lang)
    columns = {
        "query_id": [sheets.guard_id(query_id) for query_id, _ in pairs],
        "doc_id": [sheets.guard_id(doc) for _, doc in pairs],
        "grade": [""] * len(pairs),
    }
    if any(query.query for query in labels.queries.values()):
        columns["query"] = [sheets.guard_text(labels.queries[query_id].query, 30_000) for query_id, _ in pairs]
    if _is_page(args.output):
        task = grading_page.Task(pairs, columns, labels.queries, found, top, audit=args.command == "audit")
        evaluate.write_files({args.output: [grading_page.html(evaluate.Voice(reader.options.lang), reader, task)]})
        how = say("Open it in a browser, grade from 0 (not relevant) to {top} (perfect), and download the CSV", top=top)
    else:
        if args.documents:
            columns["doc_text"] = [
                sheets.guard_text(found[doc].titled(), _MAX_TEXT) if doc in found else "" for _, doc in pairs
            ]
        evaluate.write_files({args.output: sheets.as_csv([list(columns), *zip(*columns.values())])})
        how = say("Fill in grade, from 0 (not relevant) to {top} (perfect)", top=top)
    if args.documents and (absent := [doc for _, doc in pairs if doc not in found]):
        evaluate.warn(f"{args.documents} has no text for {len(absent)} of the rows, such as {show(absent[0])}")
    return f"{evaluate.plain(args.output, 4096)}\n{how}"


def _queue(args: argparse.Namespace) -> int:
    reader, known = _start(args)
    labels, runs = reader.runs(known, args.run, adopt=not (known.queries and args.ignore_unknown_queries))
    pool = _pool(labels, runs, reader.options)
    pairs = pool[: args.budget]
    if not any(query.grades for query in labels.queries.values()):
        pairs.sort(key=_blind)
    written = _write_sheet(args, reader, labels, pairs, reader.options.scale.max_grade or 4)
    _pass_on(reader, [labels.origin, *(run.origin for run in runs)])
    new = [query_id for query_id in labels.queries if query_id not in known.queries]
    if known.queries and new:
        evaluate.warn(f"the labels lack {len(new)} of the runs' queries, such as {show(new[0])}; they are queued too")
    if left_out := len(set(new) - {query_id for query_id, _ in pairs}):
        evaluate.warn(f"new queries without a row: {left_out}. To evaluate without them, pass --ignore-unknown-queries")
    say = in_language(reader.options.lang)
    unsure = say("skip a pair if unsure") if _is_page(args.output) else say("leave it empty if unsure")
    template = "Queued {n} of {total} unjudged top-{k} results: {how}; {unsure}. Then run label.py merge."
    values = {"n": len(pairs), "total": len(pool), "k": reader.options.k[0]}
    evaluate.emit(say(template, **values, how=written, unsure=unsure), sys.stdout)
    return 0


def _draw_audit(args: argparse.Namespace) -> int:
    if len(args.run) != 2:
        raise InputError("an audit compares two runs. Fix: give --run twice, the baseline first.")
    reader, labels = _start(args)
    labels, runs = reader.runs(labels, args.run)
    top = audit_module.top_grade(labels.queries, reader.options)
    drawn = audit_module.draw_for(labels.queries, runs, reader.options, args.budget, top)
    if not drawn.sample:
        raise InputError("the two runs have the same top results, so their delta is 0. Fix: give runs that differ.")
    written = _write_sheet(args, reader, labels, sorted(drawn.sample, key=_blind), top)
    _pass_on(reader, [labels.origin, *(run.origin for run in runs)])
    say = in_language(reader.options.lang)
    complete = say("with every pair graded") if _is_page(args.output) else say("in every row")
    template = (
        "Drew {n} of the {total} pairs that the runs rank differently: {how}, {complete}. "
        "A person must do it, without seeing the model's grades.\n"
        "Then run evaluate.py with the same labels, runs and k, and with --audit SHEET."
    )
    told = say(template, n=len(drawn.sample), total=len(drawn.weights), how=written, complete=complete)
    evaluate.emit(told, sys.stdout)
    return 0


# ---- merge -------------------------------------------------------------------------------------


def _merge_sheet(source: Input, labels: evaluate.Labels, on_conflict: str, counts: Counter[str]) -> None:
    graded: dict[tuple[str, str], tuple[int, float]] = {}
    for line, row in sheets.rows_of(source):
        query_id = sheets.id_of(source, line, row, "query_id", labels.queries)
        doc = sheets.id_of(
            source, line, row, "doc_id", labels.queries[query_id].grades if query_id in labels.queries else ()
        )
        if not (query_id and doc):
            continue
        text = sheets.unguard_text(row.get("query") or "")
        details = queries.details_of(source, line, {**row, "query": text})
        query = labels.queries[query_id] = queries.filled(labels.queries.get(query_id, evaluate.Query({})), details)
        if row["grade"] is None:
            counts["empty"] += 1
            continue
        if (grade := sheets.grade_of(source, line, row["grade"])) is not None:
            pair = f"query {show(query_id)}, document {show(doc)} has the grade {grade} here"
            first_line, first = graded.setdefault((query_id, doc), (line, grade))
            old = query.grades.get(doc)
            if first != grade:
                source.problem(line, f"conflict: {pair} and {first} on line {first_line}", "keep one of the rows")
            elif old is None or old == grade:
                counts["new" if old is None else "same"] += 1
                query.grades[doc] = grade
            elif on_conflict == "stop":
                fix = "correct the sheet, or pass --on-conflict keep or --on-conflict replace"
                source.problem(line, f"conflict: {pair} and {old} in the labels", fix)
            else:
                counts["conflict"] += 1
                query.grades[doc] = grade if on_conflict == "replace" else old
                source.tally(f"conflict: {{example}} and {old} in the labels", f"line {line}: {pair}", "conflict")


def _merged_lines(labels: evaluate.Labels, records: dict[str, _Json]) -> Iterator[str]:
    """The labels' records in their own order and with all their keys, and then the new queries."""
    for query_id in {**records, **labels.queries}:
        query, record = labels.queries[query_id], {**records.get(query_id, {}), "query_id": query_id}
        record.update(
            {
                key: getattr(query, key)
                for key in ("query", "category", "group")
                if getattr(query, key) and record.get(key) in (None, "")
            }
        )
        yield json.dumps({**record, "relevance": query.grades}, ensure_ascii=False) + "\n"


def _add_stored(reader: FullReader, args: argparse.Namespace, labels: evaluate.Labels, records: _Json) -> None:
    """Take in what the output already holds, so that writing it again loses nothing."""
    own, stored_records = FullReader(evaluate.Options(scale=reader.options.scale)), dict[str, _Json]()
    stored = own.labels(args.output, keep=stored_records)
    with open(args.output, "rb") as file:
        if stored.origin.format == "native JSONL" and file.peek(1)[:1] == b"{":
            own.finish()
        if own.problems or stored.origin.format != "native JSONL" or file.read(2) == b"\x1f\x8b":
            fix = "to add to it, give it as --qrels and choose a new --output"
            raise InputError(f"{args.output} is not overwritten: it is not plain native labels. Fix: {fix}.")
    for query_id, query in stored.queries.items():
        given = labels.queries.get(query_id, query).grades
        for doc in given.keys() & query.grades.keys() if args.on_conflict == "stop" else ():
            if given[doc] != query.grades[doc]:
                raise InputError(
                    f"{args.output}: conflict: query {show(query_id)}, document {show(doc)} has the grade "
                    f"{query.grades[doc]} here and {given[doc]} in {args.qrels}. Fix: leave out --qrels, or pass "
                    "--on-conflict keep (the output's grade) or --on-conflict replace."
                )
        grades = {**query.grades, **given} if args.on_conflict == "replace" else {**given, **query.grades}
        details = labels.queries.get(query_id, query)._asdict()
        labels.queries[query_id] = queries.filled(query._replace(grades=grades), details)
    for query_id, record in stored_records.items():
        records[query_id] = {**records.get(query_id, {}), **record}


def _merge(args: argparse.Namespace) -> int:
    evaluate.check_outputs([args.output], [args.sheet, *filter(None, [args.queries])])
    with contextlib.ExitStack() as stack:
        if os.path.isfile(args.output) or not os.path.exists(args.output):
            folder, name = os.path.split(os.path.realpath(args.output))
            try:
                os.makedirs(folder, exist_ok=True)
                stack.enter_context(lock.alone(os.path.join(folder, f".{name}.lock")))
            except BlockingIOError:
                raise InputError(f"{args.output}: another merge is writing it. Fix: run this again.") from None
            except OSError as error:
                raise InputError(
                    f"{args.output}: cannot be written: {error.strerror}. Fix: choose another path."
                ) from None
        return _merge_alone(args)


def _merge_alone(args: argparse.Namespace) -> int:
    reader = FullReader(evaluate.settings(evaluate.flags_of(args), [args.sheet, args.qrels]))
    records, counts = dict[str, _Json](), Counter[str]()
    labels = _labels(reader, args.qrels, records)
    if os.path.isfile(args.output) and os.path.getsize(args.output):
        _add_stored(reader, args, labels, records)
    _, sheet = reader.read(args.sheet, "labels", lambda source: _merge_sheet(source, labels, args.on_conflict, counts))
    labels, _ = reader.runs(labels, {})
    if not labels.queries:
        raise InputError(f"{args.sheet}: the sheet has no rows. Fix: make one with label.py queue.")
    evaluate.write_files({args.output: _merged_lines(labels, records)})
    _pass_on(reader, [labels.origin, sheet])
    template = (
        "Grades: {n[new]} new, {n[same]} already there, {n[conflict]} in conflict; {n[empty]} rows left unjudged.\n"
        "Label version {version}, written to {path}"
    )
    say, path = in_language(reader.options.lang), evaluate.plain(args.output, 4096)
    evaluate.emit(say(template, n=counts, version=evaluate.fingerprint(labels), path=path), sys.stdout)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    queue_example = "label.py queue --run old.jsonl --run new.jsonl --qrels qrels.jsonl --budget 100 --output sheet.csv"
    merge_example = "label.py merge --sheet sheet.csv --output labels.jsonl"
    parser = evaluate.new_parser(
        "Choose what to label next, and merge the grades back.", f"{queue_example}\n  {merge_example}"
    )
    style: _Json = {"formatter_class": parser.formatter_class, "allow_abbrev": False, "epilog": parser.epilog}
    commands = parser.add_subparsers(dest="command", required=True)
    queue = commands.add_parser("queue", help="pool the unjudged top-k results into a blind sheet", **style)
    audit = commands.add_parser("audit", help="draw a random sheet, for a person to check a model's labels", **style)
    for command in (queue, audit):
        text = "repeats; the first is the baseline"
        command.add_argument("--run", required=True, action="append", metavar="NAME=FILE", help=text)
        command.add_argument(
            "--docs", dest="documents", metavar="FILE", help="document ids and text, to show in the sheet"
        )
    queue.add_argument("--budget", type=evaluate.whole_number(1, 10**9), metavar="N", help="at most N rows")
    budget, text = (
        evaluate.whole_number(audit_module.FEWEST, 10**9),
        f"rows: {audit_module.FEWEST} or more, and fixed beforehand",
    )
    audit.add_argument("--budget", required=True, type=budget, metavar="N", help=text)
    merge = commands.add_parser("merge", help="add a sheet's grades to the labels", **style)
    merge.add_argument("--sheet", required=True, metavar="FILE", help="the CSV that a spreadsheet or the page saved")
    merge.add_argument(
        "--on-conflict",
        choices=("stop", "keep", "replace"),
        default="stop",
        help="when the sheet differs from a label: stop (default), keep the label, or replace it",
    )
    for command, job, output in (
        (queue, _queue, "the sheet: CSV, or a page to grade in if FILE ends in .html"),
        (audit, _draw_audit, "the sheet: CSV, or a page to grade in if FILE ends in .html"),
        (merge, _merge, "native JSONL labels; if the file exists, the sheet is added to it"),
    ):
        command.add_argument("--qrels", required=command is audit, metavar="FILE", help="the labels so far")
        command.add_argument("--output", required=True, metavar="FILE", help=output)
        wanted = _MERGE_FLAGS if command is merge else _QUEUE_FLAGS
        evaluate.add_flags(command, [flag for flag in evaluate.all_flags() if flag.name in wanted])
        command.set_defaults(job=job)
    return evaluate.run_command(parser, argv, lambda args: int(args.job(args)))


if __name__ == "__main__":
    sys.exit(main())
