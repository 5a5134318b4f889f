"""The opt-in flags, and what each one calls in. A module is imported only when it is asked for."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import import_module

from . import core, values
from .core import Evaluation, Flag, Json, Labels, Metric, Options, Reader, from_argv, in_folder
from .match import measures
from .match.reader import FullReader
from .read.grades import parse_words
from .read.source import parse_fields
from .write import catalogue, outputs

_FURTHER = ", ".join(metric.name for metric in measures.METRICS if not metric.usual)

# fmt: off
FLAGS = [
    Flag("significance", "everyday", "[t|permutation|auto]",
         "could it be chance? By default a t-test, or permutation when queries have groups", values.test_method),
    Flag("output_html", "everyday", "FILE", "write one page with plots and a query explorer", os.fspath,
         rebase=in_folder),
    Flag("docs", "everyday", "[NAME=]PATH", "the documents: a file of ids and texts, or a folder; NAME= for one run",
         values.docs, repeats=True, rebase=core.named_in_folder),
    Flag("lang", "everyday", "en|zh", "language of the results; errors stay in English", catalogue.language),

    Flag("lead", "deciding", "METRIC", "the metric that decides, such as recall@20 (default: nDCG at the first k)",
         values.lead),
    Flag("metrics", "deciding", "NAME[,NAME]", f"add any of {_FURTHER}", values.metrics),
    Flag("by", "deciding", "KEY", "compare within slices, by a key of labels or --queries, or by query_length",
         core.texts_of, repeats=True),
    Flag("weight", "deciding", "KEY", "weigh queries by a key of labels or --queries", lambda key: from_argv(str(key))),
    Flag("headroom", "deciding", "", "would a reranker or a larger k help?"),
    Flag("audit", "deciding", "SHEET", "correct model-made labels by a graded sheet from label.py audit", os.fspath,
         rebase=in_folder),
    Flag("output_table", "deciding", "FILE", "write the means, a run to a row, as .csv or .tex", values.table_path,
         rebase=in_folder),

    Flag("fuse", "tuning", "A,B[,C]", "which weights should fuse these runs?", values.run_names),
    Flag("output_fused", "tuning", "FILE", "write the best setting's run", os.fspath, rebase=in_folder),
    Flag("choose_threshold", "tuning", "SHARE", "which score cut loses at most this share of the hits, such as 0.05?",
         values.share),

    Flag("history", "nightly", "FOLDER", "earlier runs, in FOLDER/NAME/: how far has quality drifted?", os.fspath,
         rebase=in_folder),
    Flag("since", "nightly", "TEXT", "start the history at the first file whose name is not before this", str),

    Flag("context_chars", "text", "N[,N]", "for passages: compare within the first N characters of each list",
         values.sizes),
    Flag("match", "text", "ids|passages", "go by whole files, or by quoted text, when the labels have both", str),
    Flag("any_of", "text", "", "any one document of a query's list will do"),
    Flag("page_offset", "text", "N", "add this to the labels' pages, as when they count from 0", values.offset),

    Flag("min_grade", "grades", "N", "lowest relevant grade (default 1)", values.grade_from(0)),
    Flag("max_grade", "grades", "N",
         "any number from 0 to N is a grade; gain is then linear, and any above 0 relevant", values.grade_from(1)),
    Flag("grades", "grades", "WORD=N,...,WORD=N", "such as Exact=2,Partial=1,Irrelevant=0", parse_words),

    Flag("queries", "reading", "FILE", "query text and categories for labels that have none", lambda given: given,
         rebase=in_folder),
    Flag("field", "reading", "NATIVE=THEIRS", "read a native key from another key or column", parse_fields,
         repeats=True),
    Flag("order", "reading", "score|file", "order rows by score (default) or as they stand", str),
    Flag("ignore_identical_ids", "reading", "", "drop a result whose id is its query's, as BEIR does"),
]
# fmt: on


class Skill(core.Features):
    lack = ""
    description = (
        "Reads golden sets, JSON, YAML, CSV, TREC and BEIR files, plain or gzipped. Without --qrels: what changed."
    )
    flags = list({flag.name: flag for flag in [*core.FLAGS, *FLAGS]}.values())

    def expanded(self, run: str) -> list[str]:
        """Windows shells expand no pattern."""
        if "=" in run or os.path.exists(run) or not glob.has_magic(run):
            return [run]
        return sorted(glob.glob(run), key=core.natural) or [run]

    def settled(self, given: Json, files: list[str], runs: Collection[str]) -> tuple[Json, list[str]]:
        return values.settled(given, files, runs)

    def spare(self, options: Options) -> None:
        outputs.spare(options.outputs)

    def reader(self, options: Options) -> Reader:
        return FullReader(options)

    def metrics(self, options: Options, labels: Labels) -> Sequence[Metric]:
        return measures.chosen(options, labels)

    def catalogue(self, lang: str) -> Mapping[str, str]:
        return catalogue.templates(lang)

    def extend(self, evaluation: Evaluation) -> None:
        options, labels = evaluation.options, evaluation.labels
        labelled = labels.labelled
        flags = {
            flag: getattr(options, flag) for flag in ("grades", "ignore_identical_ids", "lead", "metrics", "weight")
        }
        flags["max_grade"] = options.scale.max_grade
        evaluation.data["settings"].update({flag: value for flag, value in flags.items() if value})
        analyses = {
            "overlap": not labelled,
            "suspicions": True,
            "abstention": labelled,
            "leaderboard": labelled and len(evaluation.runs) > 2,
            "passages": labels.targets,
            "weights": options.weight,
            "evidence": labelled and options.significance,
            "headroom": labelled and options.headroom,
            "audit": options.audit,
            "excerpts": options.docs
            or any(a.texts for run in evaluation.runs.values() for a in run.answers.values())
            or labels.targets,
        }
        for module in filter(analyses.get, analyses):
            import_module(f".analyses.{module}", __package__).extend(evaluation)
        idle = [f"--{flag}" for flag in ("significance", "headroom", "lead", "metrics") if flag in options.given]
        if idle and not labelled:
            evaluation.warn("needs_labels", "Without labels, these flags do nothing: {flags}", flags=idle)

    def written(self, flag: str, evaluation: Evaluation) -> Iterable[str]:
        if flag == "output_table":
            from .write import table_file

            return table_file.lines(evaluation)
        if flag == "output_html":
            from .write import page

            say = core.Voice(evaluation.options.lang)
            return [page.html(say, evaluation, list(core.report_blocks(say, evaluation)))]
        return super().written(flag, evaluation)
