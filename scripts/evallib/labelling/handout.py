"""Pairs written out for someone to grade, as a sheet or a page."""

from __future__ import annotations

import argparse
import os

from ..core import InputError, Labels, Options, Voice, plain, show, warn, write_files
from ..match.reader import FullReader
from ..read import documents, sheets
from ..read.source import Input
from ..write import markup
from ..write.catalogue import in_language
from . import grading_page

_MAX_TEXT = 4000  # characters of a document; a spreadsheet cell ends at 32,767


def is_page(path: str) -> bool:
    return path.lower().endswith((".html", ".htm"))


def refuse_graded(path: str) -> None:
    """Only a sheet that is known to hold no grade may be replaced. A page holds none: the browser keeps them."""
    if not os.path.isfile(path) or not os.path.getsize(path) or (is_page(path) and markup.is_ours(path)):
        return

    def use(source: Input) -> None:
        for line, row in sheets.rows_of(source):
            if row["grade"] is not None:
                source.refuse(line, "the sheet holds grades", "merge it, and choose another --output")

    reader = FullReader(Options())
    reader.read(path, "labels", use)
    if reader.problems:
        raise InputError(
            f"{path} is not overwritten, as it may hold grades. Fix: choose another --output.\n{reader.problems[0]}"
        )


def write_sheet(
    args: argparse.Namespace, reader: FullReader, labels: Labels, pairs: list[tuple[str, str]], top: float
) -> str:
    """Write the pairs for someone to grade from 0 to `top`, and return what to tell them."""
    docs = reader.options.docs.get("")
    found = documents.read(reader, docs, {doc for _, doc in pairs}) if docs else {}
    reader.finish()
    say = in_language(reader.options.lang)
    columns = {
        "query_id": [sheets.guard_id(query_id) for query_id, _ in pairs],
        "doc_id": [sheets.guard_id(doc) for _, doc in pairs],
        "grade": [""] * len(pairs),
    }
    if any(query.query for query in labels.queries.values()):
        columns["query"] = [sheets.guard_text(labels.queries[query_id].query, 30_000) for query_id, _ in pairs]
    if is_page(args.output):
        task = grading_page.Task(pairs, columns, labels.queries, found, top, audit=args.command == "audit")
        write_files({args.output: [grading_page.html(Voice(reader.options.lang), reader, task)]})
        how = say("Open it in a browser, grade from 0 (not relevant) to {top} (perfect), and download the CSV", top=top)
    else:
        if docs:
            columns["doc_text"] = [
                sheets.guard_text(found[doc].titled(), _MAX_TEXT) if doc in found else "" for _, doc in pairs
            ]
        write_files({args.output: sheets.as_csv([list(columns), *zip(*columns.values())])})
        how = say("Fill in grade, from 0 (not relevant) to {top} (perfect)", top=top)
    if docs and (absent := [doc for _, doc in pairs if doc not in found]):
        warn(f"{docs} has no text for {len(absent)} of the rows, such as {show(absent[0])}")
    return f"{plain(args.output, 4096)}\n{how}"
