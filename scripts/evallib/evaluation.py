"""From a command's inputs to its reports: the analyses and the writers. A module is imported only when it is wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from . import core
from .core import Evaluation, Finding, Labels, Message, Options, Report, Run
from .match import measures
from .match.inputs import Inputs, Request, read_inputs


class Analysis(NamedTuple):
    """One question. Each sees the JSON of those above it, and within a role their blocks stand in this order."""

    analyse: str | Callable[[Evaluation], Finding]  # a module of `analyses`, or a function of the core
    is_wanted: Callable[[Evaluation], object] = lambda evaluation: True


def _labelled(evaluation: Evaluation) -> bool:
    return evaluation.labels.labelled


def _compared(evaluation: Evaluation) -> bool:
    return bool(evaluation.scored) and len(evaluation.runs) > 1


def _tested(evaluation: Evaluation) -> bool:
    return _compared(evaluation) and bool(evaluation.options.significance)


def _by_text(evaluation: Evaluation) -> bool:
    return bool(evaluation.labels.targets and "texts" in evaluation.labels.targets.keys)


def _with(flag: str) -> Callable[[Evaluation], bool]:
    return lambda evaluation: flag in evaluation.options.given and _labelled(evaluation)


ANALYSES = [
    Analysis("stale", _with("docs")),
    Analysis("audit", _with("audit")),
    Analysis("fusion", _with("fuse")),
    Analysis("threshold", _with("choose_threshold")),
    Analysis("verdict", _tested),
    Analysis(core.decision, lambda evaluation: _labelled(evaluation) and not _tested(evaluation)),
    Analysis("comparable"),
    Analysis("overlap", lambda evaluation: not _labelled(evaluation)),
    Analysis("forbidden", lambda evaluation: evaluation.labels.forbidden),
    Analysis("abstention", _compared),
    Analysis(core.coverage),
    Analysis(core.means),
    Analysis(core.method),
    Analysis("settings"),
    Analysis("targets", lambda evaluation: evaluation.labels.targets),
    Analysis("passages", _by_text),
    Analysis("evidence", _with("significance")),
    Analysis("unjudged", lambda evaluation: _labelled(evaluation) and evaluation.comparisons),
    Analysis("leaderboard", lambda evaluation: _labelled(evaluation) and len(evaluation.runs) > 2),
    Analysis("suspicions"),
    Analysis("weights", lambda evaluation: evaluation.options.weight),
    Analysis("diagnosis", lambda evaluation: evaluation.scored),
    Analysis("headroom", _with("headroom")),
    Analysis("gate.history", _with("history")),
    Analysis("slices", lambda evaluation: _labelled(evaluation) and (evaluation.categories or evaluation.labels.tags)),
    Analysis("queries"),
]

# The analyses that cannot work with every kind of label, by their flags. Each has a function `refusals`.
PARTICULAR = {"fuse": "fusion", "choose_threshold": "threshold", "history": "gate.history"}

# The module and the function that give the text of each further --output flag.
WRITERS = {
    "output_html": ("write.page", "html"),
    "output_table": ("write.table_file", "lines"),
    "output_fused": ("analyses.fusion", "fused_lines"),
}


def _module(name: str) -> ModuleType:
    """A name without its package is that of an analysis."""
    return import_module(f".{name}" if "." in name else f".analyses.{name}", __package__)


def _written(module: str, function: str, evaluation: Evaluation) -> Iterable[str]:
    text: Iterable[str] = getattr(_module(module), function)(evaluation)
    return text


def _refuse_flags(options: Options, labels: Labels) -> None:
    """Refuse the flags that these labels cannot serve. That is known before any run is read, or paid for."""
    problems = list(measures.refusals(options, labels))
    for flag, module in PARTICULAR.items():
        problems += _module(module).refusals(options, labels) if flag in options.given else ()
    if options.gate:
        problems += options.gate.refusals(labels, core.columns_of(measures.chosen(options, labels), options))
    if options.audit and (labels.targets or not labels.labelled):
        problems.append("--audit corrects a model's grades of documents. Fix: give those as --qrels.")
    core.refuse_all(problems)


def read(options: Options, request: Request) -> Inputs:
    return read_inputs(options, request._replace(check=_refuse_flags))


def analysed(options: Options, labels: Labels, runs: Sequence[Run], warnings: Iterable[Message] = ()) -> Evaluation:
    evaluation = Evaluation(options, labels, runs, measures.chosen(options, labels))
    for analysis, is_wanted in ANALYSES:
        if is_wanted(evaluation):
            analyse = _module(analysis).analyse if isinstance(analysis, str) else analysis
            evaluation.add(analyse(evaluation))
    evaluation.add(Finding(warnings=list(warnings)))
    return evaluation


def save(evaluation: Evaluation) -> Report:
    return core.save(evaluation, {**core.WRITERS, **{flag: partial(_written, *row) for flag, row in WRITERS.items()}})
