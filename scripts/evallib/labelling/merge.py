"""`merge`: the grades of sheets, added to the labels."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator

from ..core import (
    InputError,
    Json,
    Labels,
    Options,
    Query,
    check_outputs,
    emit,
    fingerprint,
    flags_of,
    plain,
    settings,
    show,
    write_files,
)
from ..match.reader import FullReader
from ..read import queries, sheets
from ..read.source import Input
from ..write import lock
from ..write.catalogue import in_language
from .inputs import pass_on, read_labels


def _merge_sheet(source: Input, labels: Labels, on_conflict: str, counts: Counter[str]) -> None:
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
        query = labels.queries[query_id] = queries.filled(labels.queries.get(query_id, Query({})), details)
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


def _merged_lines(labels: Labels, records: dict[str, Json]) -> Iterator[str]:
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


def _add_stored(reader: FullReader, args: argparse.Namespace, labels: Labels, records: Json) -> None:
    """Take in what the output already holds, so that writing it again loses nothing."""
    own, stored_records = FullReader(Options(scale=reader.options.scale)), dict[str, Json]()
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


def merge(args: argparse.Namespace) -> int:
    check_outputs([args.output], [args.sheet, *filter(None, [args.queries])])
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
    reader = FullReader(settings(flags_of(args), [args.sheet, args.qrels]))
    records, counts = dict[str, Json](), Counter[str]()
    labels = read_labels(reader, args.qrels, records)
    if os.path.isfile(args.output) and os.path.getsize(args.output):
        _add_stored(reader, args, labels, records)
    _, sheet = reader.read(args.sheet, "labels", lambda source: _merge_sheet(source, labels, args.on_conflict, counts))
    labels, _ = reader.runs(labels, {})
    if not labels.queries:
        raise InputError(f"{args.sheet}: the sheet has no rows. Fix: make one with label.py queue.")
    write_files({args.output: _merged_lines(labels, records)})
    pass_on(reader, [labels.origin, sheet])
    template = (
        "Grades: {n[new]} new, {n[same]} already there, {n[conflict]} in conflict; {n[empty]} rows left unjudged.\n"
        "Label version {version}, written to {path}"
    )
    say, path = in_language(reader.options.lang), plain(args.output, 4096)
    emit(say(template, n=counts, version=fingerprint(labels), path=path), sys.stdout)
    return 0
