"""The table of flags that evaluate.py shares with the other commands, and the Options that they make."""

from __future__ import annotations

import argparse
import os
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from . import core, values
from .core import Flag, Json, Options, from_argv
from .read.grades import parse_words
from .read.mapping import parse_fields

# fmt: off
_OPT_IN = [
    Flag("config", "inputs", "FILE", "YAML or JSON that gives the flags left out here", os.fspath),
    Flag("significance", "everyday", "[t|permutation|auto]",
         "could it be chance? By default a t-test, or permutation when queries have groups", values.test_method),
    Flag("output_html", "everyday", "FILE", "write one page with plots and a query explorer", os.fspath),
    Flag("docs", "everyday", "[NAME=]PATH", "the documents: a file of ids and texts, or a folder; NAME= for one run",
         values.docs, repeats=True),
    Flag("lang", "everyday", "en|zh", "language of the results; errors stay in English", values.language),

    Flag("baseline", "deciding", "NAME", "the run that the others are held against (default: the first)",
         lambda name: from_argv(str(name))),
    Flag("lead", "deciding", "METRIC", "the metric that decides, such as recall@20 (default: nDCG at the first k)",
         values.lead),
    Flag("metrics", "deciding", "NAME[,NAME]", f"add any of {', '.join(values.FURTHER)}", values.metrics),
    Flag("by", "deciding", "KEY", "compare within slices, by a key of labels or --queries, or by query_length",
         core.texts_of, repeats=True),
    Flag("where", "deciding", "KEY=VALUE", "keep only the queries with this value, by any key of --by", values.where,
         repeats=True),
    Flag("weight", "deciding", "KEY", "weigh queries by a key of labels or --queries", lambda key: from_argv(str(key))),
    Flag("headroom", "deciding", "", "would a reranker or a larger k help?"),
    Flag("audit", "deciding", "FILE", "correct model-made labels by a graded sheet from label.py audit", os.fspath),
    Flag("output_table", "deciding", "FILE", "write the means, a run to a row, as .csv or .tex", values.table_path),

    Flag("fuse", "tuning", "A,B[,C]", "which weights should fuse these runs?", values.run_names),
    Flag("output_fused", "tuning", "FILE", "write the best setting's run", os.fspath),
    Flag("choose_threshold", "tuning", "SHARE", "which score cut loses at most this share of the hits, such as 0.05?",
         values.share),

    Flag("history", "nightly", "FOLDER", "earlier runs, in FOLDER/NAME/: how far has quality drifted?", os.fspath),
    Flag("since", "nightly", "TEXT", "start the history at the first file whose name is not before this", str),
    Flag("start_history", "nightly", "", "let max_drift pass for a run that has no earlier night, this once"),
    Flag("gate", "", "RULES", "", values.gate),  # a section of --config, and a keyword in Python

    Flag("context_chars", "text", "N[,N]", "for passages: compare within the first N characters of each list",
         values.sizes),
    Flag("match", "text", "ids|passages|contains",
         "go by whole files and ids as they stand, by quoted text, or by any id that contains the label", str),
    Flag("any_of", "text", "", "any one document of a query's list will do"),
    Flag("source_root", "text", "ROOT", "drop this from the start of every path",
         lambda folder: from_argv(os.fspath(folder))),
    Flag("page_offset", "text", "N", "add this to the labels' pages, as when they count from 0", values.offset),

    Flag("min_grade", "grades", "N", "lowest relevant grade (default 1)", values.grade_from(0)),
    Flag("max_grade", "grades", "N",
         "any number from 0 to N is a grade; gain is then linear, and any above 0 relevant", values.grade_from(1)),
    Flag("grades", "grades", "WORD=N,...,WORD=N", "such as Exact=2,Partial=1,Irrelevant=0", parse_words),

    Flag("queries", "reading", "FILE", "query text and categories for labels that have none", lambda given: given),
    Flag("field", "reading", "[INPUT:]ROLE=KEY", "say which key or column has a role, such as relevance=gold",
         parse_fields, repeats=True),
    Flag("order", "reading", "score|file", "order rows by score (default) or as they stand", str),
    Flag("ignore_identical_ids", "reading", "", "drop a result whose id is its query's, as BEIR does"),
]
# fmt: on

FLAGS = list({flag.name: flag for flag in [*core.FLAGS, *_OPT_IN]}.values())


def flags_of(args: argparse.Namespace) -> Json:
    """Those of a command's arguments that `settings` takes. Its own flags may share a name with them, but no help."""
    shared = {(flag.name, flag.help) for flag in FLAGS}
    return {flag.name: getattr(args, flag.name) for flag in args.flags if (flag.name, flag.help) in shared}


def settings(flags: Json, inputs: Iterable[Any], outputs: Sequence[str] = (), runs: Collection[str] = ()) -> Options:
    """Check flags, as text or as Python values, and that neither the reports nor other outputs can replace an input."""
    core.refuse_unknown(FLAGS, flags)
    given = core.checked(FLAGS, flags)
    settled, files = values.settled(given, list(inputs), runs)
    return core.options_of(settled, given, files, outputs)
