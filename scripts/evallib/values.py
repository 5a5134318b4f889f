"""The values of the opt-in flags: each one checked, and then what follows from them together."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

from .core import MAX_K, InputError, Json, Metric, catalogue, from_argv, is_number, option, pairs_of, show, texts_of
from .match import measures
from .read.records import file_of, rereadable
from .read.values import as_number

if TYPE_CHECKING:
    from .gate.table import Gate

FURTHER = [metric.name for metric in measures.METRICS if not metric.usual]
_HIGHEST = 10**9  # grade
_HIGHEST_EXPONENT = 1000
_MOST_SIZES = 20
_LARGEST_CUTOFF = {"k": MAX_K, "characters": 10**9, "": 0}
_TELLING_DEPTH = 10  # results that show which way a list's scores run, however small k is
_KEPT_DEPTH = 100  # results that are fused, and within which the page can tell where a result was


def _items(value: Any) -> list[str]:
    """A list as the command line has it, a,b, or as Python does."""
    items = re.split("[,，]", ",".join(texts_of(value)))
    return list(dict.fromkeys(item.strip().lower() for item in items))


def language(value: Any) -> Any:
    """A catalogue that is missing stops the work before it starts."""
    try:
        return value if value != "zh" or catalogue(value) else None
    except (OSError, ValueError):
        raise ValueError("cannot read assets/zh; install the whole skill folder") from None


def where(value: Any) -> list[tuple[str, str]]:
    pairs = [(from_argv(key).strip(), from_argv(wanted)) for key, wanted in pairs_of(value)]
    if not all(key and wanted for key, wanted in pairs):
        raise ValueError("write a key and its value, as in split=dev")
    return pairs


def test_method(value: Any) -> Any:
    return "auto" if value is True else value


def grade_from(low: int) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        number: float = as_number(value)
        if not (is_number(number) and low <= number <= _HIGHEST):
            raise ValueError(f"{value!r} is not a number from {low} to {_HIGHEST:,}")
        return number

    return parse


def share(value: Any) -> float:
    text = str(value).strip()
    number = as_number(text.removesuffix("%"))
    whole = 100 if text.endswith("%") else 1
    if not (is_number(number) and 0 < number < whole):
        raise ValueError(f"{value!r} is not a share above 0 and below 1, such as 0.05")
    return float(number / whole)


def offset(value: Any) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,6}", str(value).strip()):
        raise ValueError(f"{value!r} is not a whole number, such as 1 or -1")
    return int(value)


def sizes(value: Any) -> list[int]:
    items = _items(value)
    if len(items) > _MOST_SIZES or not all(re.fullmatch("[1-9][0-9]{0,8}", item) for item in items):
        raise ValueError(f"give up to {_MOST_SIZES} whole numbers, as in 1000,2000")
    return list(map(int, items))


def run_names(value: Any) -> list[str]:
    names = texts_of(value)
    if len(names) == 1:
        names = [name.strip() for name in re.split("[,，]", names[0])]
    if len(names) not in (2, 3) or len(set(names)) < len(names):
        raise ValueError("name two or three different runs, as in fulltext,vector")
    return names


def metrics(value: Any) -> list[str]:
    """One that every report has may be named too."""
    for name in _items(value):
        metric = measures.named(name)
        if not metric or (metric.usual and metric.labels):
            raise ValueError(f"{name!r} is not one of {', '.join(FURTHER)}")
    return [name for name in _items(value) if name in FURTHER]


def lead(value: Any) -> tuple[Metric, int]:
    """The metric, and its cutoff or 0."""
    name, _, k = str(value).strip().lower().partition("@")
    metric = measures.named(name)
    if not metric or (k and not (k.isdecimal() and 0 < int(k[:12]) <= _LARGEST_CUTOFF[metric.cutoff])):
        names = ", ".join(metric.name for metric in measures.METRICS)
        raise ValueError(f"{value!r} is not a metric such as recall@20; the names are {names}")
    return metric, int(k or 0)


def table_path(value: Any) -> str:
    if not str(value).lower().endswith((".csv", ".tex")):
        raise ValueError("the file's name must end in .csv or .tex")
    return str(value)


def docs(value: Any) -> dict[str, Any]:
    """The documents by run, with "" for all runs. From Python they may be data, or {run: path or data}."""
    are_paths = isinstance(value, list) and all(isinstance(each, (str, os.PathLike)) for each in value)
    by_run: dict[str, Any] = {}
    for each in value if are_paths else [value]:
        name = ""
        if isinstance(each, str) and "=" in each and not os.path.exists(each):
            name, _, each = each.partition("=")
        if by_run.setdefault(from_argv(name), each) is not each:
            raise ValueError("give one FILE for all runs, or one NAME=FILE for each")
    return by_run


def gate(value: Any) -> Gate:
    from .gate.table import FLAGS, Gate

    if not isinstance(value, Mapping):
        raise ValueError('give the rules in a --config file, or from Python as {"max_drop": "ndcg@10=0.01"}')
    known = [flag.name for flag in FLAGS]
    for name in value.keys() - known:
        raise ValueError(f"{name!r} is not one of {', '.join(known)}")
    return Gate(value)


# ---- Together ----------------------------------------------------------------------------------


def _scale(given: Json) -> Json:
    top = given.get("max_grade")
    least = given.get("min_grade", 1)
    words = given.get("grades", {})
    if top and given.get("gain") == "exponential" and top > _HIGHEST_EXPONENT:
        raise InputError(f"exponential gain ends at grade {_HIGHEST_EXPONENT}. Fix: use --gain linear.")
    if least > top if top else least not in (1, 2, 3, 4):
        scale = f"a number from 0 to {top}" if top else "a whole number from 1 to 4"
        raise InputError(f"--min-grade {least} is not {scale}. Fix: correct it, or set the scale with --max-grade.")
    if not all(0 <= grade <= top if top else grade in range(5) for grade in words.values()):
        fix = f"add --max-grade {max(1, *words.values())}" if min(words.values()) >= 0 else "start at 0"
        raise InputError(f"--grades gives a grade that the scale lacks. Fix: {fix}.")
    return {"gain": given.get("gain", "linear"), "min_grade": given.get("min_grade", 0)} if top else {}


def _lead(given: Json) -> Json:
    """The lead metric brings along the cutoff or the measure that it needs."""
    if not given.keys() & {"lead", "context_chars"}:
        return {}
    metric, k = given.get("lead") or lead("context_recall")
    implied: Json = {"lead": metric.name}
    if not metric.usual:
        implied["metrics"] = list(dict.fromkeys([*given.get("metrics", ()), metric.name]))
    if metric.cutoff:
        flag, usual = ("k", (10,)) if metric.cutoff == "k" else ("context_chars", ())
        cutoffs = given.get(flag, usual)
        if not (k or cutoffs):
            raise InputError(f"--lead {metric.name} needs a size. Fix: write it as {metric.name}@1000.")
        k = k or cutoffs[0]
        implied.update({flag: tuple(dict.fromkeys([*cutoffs, k])), "lead": f"{metric.name}@{k}"})
    return implied


def _docs_by_run(by_run: Json, runs: Collection[str]) -> Json:
    """Each in a form that can be read again. Runs that share their documents still do."""
    data = by_run.get("")
    if isinstance(data, Mapping) and data and all(name in runs for name in data):
        by_run = dict(data)
    kept = {id(each): rereadable(each) for each in by_run.values()}
    return {run: kept[id(each)] for run, each in by_run.items()}


def _refuse_clashes(given: Json, runs: Collection[str]) -> None:
    if "audit" in given and (len(runs) != 2 or "weight" in given):
        raise InputError("--audit compares two runs, without weights. Fix: give the two that it was drawn for.")
    if "output_fused" in given and "fuse" not in given:
        raise InputError("--output-fused has nothing to write. Fix: name the runs, as in --fuse fulltext,vector.")
    for flag in ("since", "start_history"):
        if flag in given and "history" not in given:
            raise InputError(f"{option(flag)} starts a history. Fix: add --history FOLDER.")
    named = {
        "fuse": given.get("fuse", ()),
        "baseline": texts_of(given.get("baseline", ())),
        "docs": filter(None, given.get("docs", ())),
    }
    for flag, names in named.items():
        for name in names:
            if name not in runs:
                raise InputError(f"--{flag} names the run {show(name)}. Fix: use one of {', '.join(runs)}.")


def _depth(given: Json) -> Json:
    """How much of each list must be kept beyond its top k."""
    cutoffs = given.get("k", (10,))
    wants_scores = "fuse" in given or "choose_threshold" in given
    depth = max(*cutoffs, _KEPT_DEPTH if "fuse" in given else _TELLING_DEPTH) if wants_scores else 0
    if "output_html" in given or "context_chars" in given:
        depth = max(depth, _KEPT_DEPTH)
    elif "lead" in given:
        depth = max(depth, min(max(cutoffs), _KEPT_DEPTH))
    return {"kept_depth": depth if wants_scores or depth > cutoffs[0] else 0, "wants_scores": wants_scores}


def settled(given: Json, files: list[Any], runs: Collection[str]) -> tuple[Json, list[str]]:
    """The flags with what they imply, and all the input files."""
    _refuse_clashes(given, runs)
    if "gate" in given:
        given["gate"].check_flags(given, runs)
        files = [*files, given["gate"].previous_path]
    given = {**given, **_scale(given), **_lead(given)}
    given.update(
        _depth(given), docs=_docs_by_run(given.get("docs", {}), runs), queries=rereadable(given.get("queries"))
    )
    inputs = [*files, given["queries"], given.get("audit"), *given["docs"].values()]
    return given, list(filter(None, map(file_of, inputs)))
