"""label.py check: hold the labels against the documents, before any retriever is blamed for them."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from ..core import (
    InputError,
    Json,
    Voice,
    as_plain,
    emit,
    show,
    write_files,
)
from ..flags import flags_of, settings
from ..match.check import FAILING, Check, Flaw, Label, labels_in, quotable, spellings
from ..match.corpus import Corpus
from ..match.inputs import Request, read_inputs
from ..read.records import file_of
from . import questions
from .inputs import pass_on

_SHOWN = 20  # flaws of one failing kind, in the terminal
_SHOWN_ADVICE = 3
_MOST_UNASKED = 1000  # that are listed
# For each code, in the order of the report, what it means and what to do.
_HEADING_TEMPLATES = {
    "unknown_document": "{n} {n:label names|labels name} a document that is not there:",
    "misquoted": "{n} {n:quote does|quotes do} not stand there word for word:",
    "unknown_lines": "{n} {n:label starts|labels start} past the end of the file:",
    "unknown_page": "{n} {n:label names|labels name} a page that no chunk is on:",
    "unchecked_quote": "{n} {n:quote was|quotes were} not checked, and may be in a file that is not text:",
    "unchecked_document": (
        "{n} {n:label was|labels were} not checked, since the documents do not say which file they are from:"
    ),
    "unknown_forbidden": "{n} forbidden {n:name matches|names match} no document, so cannot be caught:",
    "unknown_irrelevant": "{n} {n:label|labels} of grade 0 {n:names|name} a document that is not there:",
    "common_quote": "{n} {n:quote stands|quotes stand} in many places, and any will do; quote more:",
    "repeated_question": "{n} {n:question is a repeat|questions are repeats}, and will count again:",
    "copied_question": (
        "{n} {n:question copies its|questions copy their} answer's words, which favours full-text search:"
    ),
    "unasked_document": "No question is about {n} {n:document|documents}; if users ask about such, add questions:",
}


def _lines(say: Voice, flaw: Flaw) -> Iterator[str]:
    if flaw.query_id in (None, flaw.value):
        yield say.show(flaw.value, "300")
    else:
        yield say("{name}: {message}", name=flaw.query_id, message=say.show(flaw.value, "300"))
    if flaw.code == "repeated_question":
        yield "  " + say("first asked as {id}", id=flaw.nearest)
    elif flaw.code == "common_quote":
        yield "  " + say("in {files:300}", files=flaw.nearest)
    elif flaw.code == "misquoted" and flaw.nearest and flaw.source:
        yield "  " + say("nearest, in {file:200}: {text:600}", file=flaw.source, text=flaw.nearest)
    elif flaw.code == "misquoted" and flaw.source:
        yield "  " + say("the nearest text is in {file:200}; give that as its source to see it", file=flaw.source)
    elif flaw.nearest and flaw.code != "copied_question":
        yield "  " + say("nearest: {value:300}", value=flaw.nearest)


def _summary(say: Voice, counts: Json, flaws: Sequence[Flaw], others: Sequence[str]) -> Iterator[str]:
    failing = sum(flaw.code in FAILING for flaw in flaws)
    if failing:
        yield say(
            "{n} {n:fault|faults} to mend in the labels, by the documents and not by any run's results.", n=failing
        )
    else:
        yield say("No label is stale or misquoted, as far as these documents show.")
    yield say("Checked: queries {queries}, labels {labels}, quotes {quotes}, documents {documents}.", **counts)
    if others:
        yield say(
            "{n} {n:file is|files are} not UTF-8 text, and known by name only: {files}", n=len(others), files=others
        )
    for code, template in _HEADING_TEMPLATES.items():
        if total := counts["findings"].get(code):
            heading = say(template, n=total)
            yield "\n" + (heading if code in FAILING else say("Advice: {heading}", heading=heading))
            shown = [flaw for flaw in flaws if flaw.code == code][: _SHOWN if code in FAILING else _SHOWN_ADVICE]
            yield from (f"  {line}" for flaw in shown for line in _lines(say, flaw))
            if total > len(shown):
                yield "  " + say("and {n} more; --output-json lists them", n=total - len(shown))


def _unasked(found: Check, labels: Sequence[Label]) -> list[str]:
    """The files that no relevant label points to, even once it is mended. Of a huge corpus, none."""
    asked = {name for label in labels if label.role == "relevant" for name in spellings(label.place)}
    asked.update(found.true_names.values(), found.search.elsewhere.values(), *found.search.files.values())
    asked.update(near.file for near in found.true_texts.values())
    asked.update([found.files[name] for name in asked & found.files.keys()])
    return [file for file in dict.fromkeys(found.files.values()) if file not in asked] if found.lists_all else []


def check(args: argparse.Namespace) -> int:
    names = [text.partition("=")[0] for text in args.docs if "=" in text]  # a config may give each run its own
    options = settings({**flags_of(args), "output_json": args.output_json}, [args.qrels], [], names)
    if len(options.docs) > 1:
        raise InputError("check takes one --docs. Fix: name the folder or the file that the labels were written from.")
    labels = read_inputs(options, Request(args.qrels)).labels

    (given,) = options.docs.values()
    each = list(labels_in(labels))
    corpus = Corpus(options, given, [labels.origin])
    copies = questions.Copies(labels, each)
    found = Check(each, corpus, quotable(labels), copies.visit)
    of_labels = [flaw for label in each for flaw in found.flaws(label)]
    if each and sum(flaw.code == "unchecked_document" for flaw in of_labels) == len(each):
        cause = (
            f"the labels name files such as {show(each[0].place.source)}, and no document says which file it is from"
        )
        raise InputError(
            f"nothing can be checked: {cause}. Fix: give --docs the folder of files, or chunks with a source."
        )
    unasked = [Flaw("unasked_document", None, file) for file in _unasked(found, each) if not labels.left_out]
    flaws = [*dict.fromkeys(of_labels), *questions.repeated(labels), *copies.found.values()]
    flaws.sort(key=lambda flaw: flaw.code not in FAILING)
    counts = {
        "queries": len(labels.queries),
        "labels": len(each),
        "quotes": sum(bool(label.place.text) for label in each),
        "documents": found.documents,
        "other_files": len(corpus.others),
        "findings": Counter(flaw.code for flaw in [*flaws, *unasked]),
    }
    flaws += unasked[:_MOST_UNASKED]

    if path := options.outputs.get("output_json"):
        report = {"checked": counts, "findings": [flaw._asdict() for flaw in flaws]}
        like = [
            file_of(args.qrels),
            file_of(given),
            *(os.path.join(file_of(given), flaw.source) for flaw in flaws if flaw.source),
        ]
        write_files({path: [json.dumps(report, ensure_ascii=False, indent=2), "\n"]}, like={path: like})
    pass_on([labels.origin], options.lang)
    emit("\n".join(map(as_plain, _summary(Voice(options.lang, "terminal"), counts, flaws, corpus.others))), sys.stdout)
    return int(any(flaw.code in FAILING for flaw in flaws))
