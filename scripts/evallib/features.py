"""The opt-in flags, and the siblings that they call in. Those are imported only when they are asked for."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from .contract import Evaluation, Json, Labels, Reader, Run, Voice
from .read import formats, grades, queries
from .read.source import split_part, unused_fields

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
_HIGHEST = 10**9  # grade
_HIGHEST_EXPONENT = 1000
_USUAL = ("precision", "recall", "mrr", "ndcg", "hit", "map")
_FURTHER = ("bpref", "rprec", "err", "rbp", "judged_ndcg")
_OF_TEXT = ("text_recall", "text_precision", "text_iou", "context_recall")
_FIELDS = (
    "query_id", "query", "category", "group", "relevance", "doc_ids", "latency_ms", "filter", "error",
    "doc_id", "grade", "rank", "score", "distance", "title", "text", "passages", "texts", "sources", "source",
)  # fmt: skip


def _readable(text: str) -> str:
    """Under an ASCII locale, Python hands over UTF-8 arguments as escaped bytes."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _pairs(value: Any, split: Callable[[str, str], tuple[str, str, str]]) -> list[tuple[str, str]]:
    """One A=B or a list of them, or from Python a mapping."""
    if isinstance(value, Mapping):
        return [(str(key), str(inner)) for key, inner in value.items()]
    return [split(str(text), "=")[::2] for text in (value if isinstance(value, (list, tuple)) else [value])]


def _fields(value: Any) -> dict[str, str]:
    fields: dict[str, str] = {}
    for native, theirs in _pairs(value, str.partition):
        if native not in _FIELDS or not theirs:
            raise ValueError(f"{native!r} is not NATIVE=THEIRS with NATIVE one of {', '.join(_FIELDS)}")
        if fields.setdefault(native, _readable(theirs)) != _readable(theirs):
            raise ValueError(f"{native} has two sources; keep one, and rename the key in the other file")
    return fields


def _encodings(value: Any) -> list[tuple[str, str]]:
    pairs = _pairs(value, str.rpartition)
    for _, name in pairs:
        try:
            "a".encode(name)  # also refuses codecs that are not for text
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a known encoding; try gbk, utf-16 or cp1252") from None
    return [(path, codecs.lookup(name).name) for path, name in pairs]


def _as_given(value: Any) -> Any:
    return value


def _number(low: float, high: float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        number = grades.as_number(value)
        if type(number) not in (int, float) or not low <= number <= high:
            raise ValueError(f"{value!r} is not a number from {low:g} to {high:,.0f}")
        return number  # type: ignore[no-any-return]

    return parse


def _items(value: Any) -> list[str]:
    """A list as the command line has it, a,b, or as Python does."""
    text = ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    return list(dict.fromkeys(item.strip().lower() for item in re.split("[,，]", text)))


def _budgets(value: Any) -> list[int]:
    budgets = _items(value)
    if len(budgets) > 20 or not all(re.fullmatch("[1-9][0-9]{0,8}", budget) for budget in budgets):
        raise ValueError("give up to 20 whole numbers, as in 1000,2000")
    return list(map(int, budgets))


@cache
def catalogue(lang: str) -> dict[str, str]:
    """Each English template in another language."""
    folder = os.path.join(_ROOT, "assets", lang)
    templates: dict[str, str] = {}
    try:
        for name in sorted(os.listdir(folder)):
            if name.endswith(".json"):
                with open(os.path.join(folder, name), encoding="utf-8") as file:
                    templates.update(json.load(file))
    except (OSError, ValueError):
        raise ValueError(f"cannot read {folder}; install the whole skill folder") from None
    return templates


def in_language(lang: str) -> Callable[..., str]:
    """Fills the templates of a command whose values are already safe to print."""
    templates = {} if lang == "en" else catalogue(lang)
    return lambda template, **values: templates.get(template, template).format(**values)


def _language(value: Any) -> Any:
    if value == "zh":
        catalogue(value)  # so that its lack stops the work before it starts
    return value


def _further(value: Any) -> list[str]:
    if unknown := [name for name in _items(value) if name not in (*_USUAL, *_FURTHER)]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(_FURTHER)}")
    return [name for name in _items(value) if name in _FURTHER]


def _lead(value: Any) -> tuple[str, int]:
    name, _, k = str(value).strip().lower().partition("@")
    most = 0 if name in ("bpref", "rprec") else 10**9 if name == "context_recall" else 10_000
    if name not in (*_USUAL, *_FURTHER, *_OF_TEXT) or (k and not (k.isdecimal() and 0 < int(k[:12]) <= most)):
        names = ", ".join((*_USUAL, *_FURTHER, *_OF_TEXT))
        raise ValueError(f"{value!r} is not a metric such as recall@20; the names are {names}")
    return name, int(k or 0)


def _table_path(value: Any) -> str:
    if not str(value).lower().endswith((".csv", ".tex")):
        raise ValueError("the file's name must end in .csv or .tex")
    return str(value)


def _docs(value: Any) -> dict[str, Any]:
    """The documents by run, with "" for all runs. From Python they may be data, or {run: path or data}."""
    values = (
        value if isinstance(value, list) and all(isinstance(each, (str, os.PathLike)) for each in value) else [value]
    )
    docs: dict[str, Any] = {}
    for each in values:
        name, equals, path = each.partition("=") if isinstance(each, str) else ("", "", "")
        name, each = (_readable(name), path) if equals and not os.path.exists(each) else ("", each)
        if docs.setdefault(name, each) is not each:
            raise ValueError("give one FILE for all runs, or one NAME=FILE for each")
    return docs


# As evaluate.py's own flags: group, check, form and help.
FLAGS: dict[str, tuple[str, Callable[[Any], Any], str, str]] = {
    "significance": ("everyday", lambda value: "auto" if value is True else value, "[t|permutation|auto]",
                     "add tests and the label range; by default t, or permutation when queries have groups"),
    "output_html": ("everyday", os.fspath, "FILE", "write one page with plots and a query explorer"),
    "lang": ("everyday", _language, "en|zh", "language of the results; errors stay in English"),
    "lead": ("deciding", _lead, "METRIC", "the metric that decides, such as recall@20 (default: nDCG at the first k)"),
    "metrics": ("deciding", _further, "NAME[,NAME]", "add any of " + ", ".join(_FURTHER)),
    "weight": ("deciding", lambda key: _readable(str(key)), "KEY", "weigh queries by a key of labels or --queries"),
    "headroom": ("deciding", bool, "", "would a reranker or a larger k help?"),
    "audit": ("deciding", os.fspath, "SHEET", "correct model-made labels by a graded sheet from label.py audit"),
    "output_table": ("deciding", _table_path, "FILE", "write the means, a run to a row, as .csv or .tex"),
    "docs": ("text", _docs, "[NAME=]FILE...", "the results' texts by id; with NAME=, for that run alone"),
    "context_chars": ("text", _budgets, "N[,N]", "for passages: compare within the first N characters of each list"),
    "match": ("text", str, "ids|passages", "what to score by, when the labels have both (default ids)"),
    "min_grade": ("grades", _number(0, _HIGHEST), "N", "lowest relevant grade (default 1)"),
    "max_grade": ("grades", _number(1, _HIGHEST), "N",
                  "grades are any number from 0 to N; gain is then linear, and any grade above 0 relevant"),
    "grades": ("grades", grades.parse_words, "WORD=N,...,WORD=N", "such as Exact=2,Partial=1,Irrelevant=0"),
    "queries": ("reading", _as_given, "FILE", "query text and categories for labels that have none"),
    "field": ("reading", _fields, "NATIVE=THEIRS...", "read a native key from another key or column"),
    "encoding": ("reading", _encodings, "[FILE=]NAME...", "for input that is not UTF-8, such as gbk"),
    "order": ("reading", str, "score|file", "order rows by score (default) or as they stand"),
    "ignore_identical_ids": ("reading", bool, "", "drop a result whose id is its query's, as BEIR does"),
}  # fmt: skip


def _assign_encodings(given: Sequence[tuple[str, str]], files: Sequence[str]) -> dict[str, str]:
    """A bare --encoding spares JSON files that stand beside others: JSON is UTF-8, and GBK would garble it."""
    others = [path for path in files if not re.search(r"\.jsonl?(\.gz)?$", path, re.IGNORECASE)]
    encodings = {}
    for named, encoding in sorted(given, key=lambda pair: bool(pair[0])):
        paths = (
            [path for path in files if os.path.realpath(path) == os.path.realpath(named)] if named else others or files
        )
        if named and not paths:
            raise ValueError(f"--encoding names {named}, which is not an input. Fix: give the path of an input file.")
        encodings.update(dict.fromkeys(paths, encoding))
    return encodings


# How gzip, a record or header that names queries, and rows of columns begin. No report begins so.
_DATA = (
    rb'(?si)(?![#<\\]|\xef\xbb\xbfrun,precision@|.*"(schema_version|comparisons)")'
    rb"(\x1f\x8b|.*?(\b|_)(qid|query|question)|(\S+[ \t]+){2,4}-?\d"
    rb'|\s*\{\s*"[^"]+":\s*[\[{]\s*")'
)


def _spare_data(outputs: Iterable[str]) -> None:
    """A mistyped path must not put a report in the place of labels, a run or a sheet."""
    for path in filter(os.path.isfile, outputs):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if re.match(_DATA, file.read(2000)):
                raise ValueError(f"{path} is not overwritten: it holds labels or a run. Fix: choose another path.")


def _settle_scale(given: Json) -> None:
    top, least, words = given.get("max_grade"), given.get("min_grade", 1), given.get("grades", {})
    if top:
        given.setdefault("gain", "linear")
        given.setdefault("min_grade", 0)
        if given["gain"] == "exponential" and top > _HIGHEST_EXPONENT:
            raise ValueError(f"exponential gain ends at grade {_HIGHEST_EXPONENT}. Fix: use --gain linear.")
    if least > top if top else least not in (1, 2, 3, 4):
        scale = f"a number from 0 to {top}" if top else "a whole number from 1 to 4"
        raise ValueError(f"--min-grade {least} is not {scale}. Fix: correct it, or set the scale with --max-grade.")
    if not all(0 <= grade <= top if top else grade in range(5) for grade in words.values()):
        fix = f"add --max-grade {max(1, *words.values())}" if min(words.values()) >= 0 else "start at 0"
        raise ValueError(f"--grades gives a grade that the scale lacks. Fix: {fix}.")


def _settle_lead(given: Json) -> None:
    """The lead metric brings along the cutoff or the measure that it needs."""
    budgets, cutoffs = given.get("context_chars", []), given.get("k", (10,))
    if "lead" not in given and not budgets:
        return
    name, k = given.get("lead", ("context_recall", 0))
    if name in _FURTHER:
        given["metrics"] = list(dict.fromkeys([*given.get("metrics", ()), name]))
    if name == "context_recall":
        if not (k or budgets):
            raise ValueError("--lead context_recall needs a size. Fix: write it as context_recall@1000.")
        k = k or budgets[0]
        given["context_chars"] = list(dict.fromkeys([*budgets, k]))
    elif name not in ("bpref", "rprec"):
        k = k or cutoffs[0]
        given["k"] = tuple(dict.fromkeys([*cutoffs, k]))
    given["lead"] = f"{name}@{k}" if k else name


def _by_run(docs: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    if isinstance(data := docs.get(""), Mapping) and data and all(name in names for name in data):
        return dict(data)
    if unknown := sorted(docs.keys() - {"", *names}):
        raise ValueError(f"--docs names the run {unknown[0]!r}. Fix: use one of {', '.join(names)}.")
    return docs


def _settle_reading(given: Json, files: list[str], names: Collection[str]) -> None:
    given["docs"] = _by_run(given.get("docs", {}), names)
    files += [
        os.fspath(path)
        for path in [given.get("queries"), given.get("audit"), *given["docs"].values()]
        if isinstance(path, (str, os.PathLike))
    ]
    files[:] = [split_part(path)[0] for path in files]
    given["encoding"] = _assign_encodings(given.get("encoding", ()), files)


def settle(given: Json, files: list[str], names: Collection[str], refusal: type[Exception]) -> None:
    """Complete the checked flags and the list of input files. Flags that do not agree raise the `refusal`."""
    try:
        _settle_scale(given)
        _settle_reading(given, files, names)
        _settle_lead(given)
        if "audit" in given and (len(names) != 2 or "weight" in given):
            raise ValueError("--audit compares two runs, without weights. Fix: give the two that it was drawn for.")
        inputs = set(map(os.path.realpath, files))  # evaluate.py has a better message for those
        _spare_data(
            path for flag, path in given.items() if flag.startswith("output_") and os.path.realpath(path) not in inputs
        )
    except ValueError as error:
        raise refusal(error) from None


def before_runs(reader: Reader, labels: Labels) -> Labels:
    """Refuse flags that these labels cannot serve, and add what --queries says."""
    extra, by_text = reader.options.extra, reader.state.get("passages")
    reader.state.setdefault("unlabelled", not labels.origin.format)
    if not (by_text or reader.problems) and (extra.get("lead", "").startswith(_OF_TEXT) or "context_chars" in extra):
        fix = "give the labels passages, and pass --match passages if they have ids too"
        reader.problems.append(f"--context-chars and the text metrics need labels that quote text. Fix: {fix}.")
    elif by_text and {"bpref", "judged_ndcg"}.intersection(extra.get("metrics", ())):
        reader.problems.append("with passages no result is unjudged. Fix: leave out bpref and judged_ndcg.")
    if "audit" in extra and (by_text or reader.state["unlabelled"]):
        reader.problems.append("--audit corrects a model's grades of documents. Fix: give those as --qrels.")
    return queries.with_listed(reader, labels, formats.batches) if "queries" in extra else labels


def after_runs(reader: Reader, labels: Labels, runs: list[Run]) -> tuple[Labels, list[Run]]:
    labels = queries.described(reader, labels, runs)
    if reader.state.get("passages") and runs:
        from .match import passages

        runs = passages.complete(reader, labels, runs)
    if "weight" in reader.options.extra:
        from .analyses import weights

        weights.settle(reader, labels)
    return labels, runs


def metrics(reader: Reader, table: Mapping[str, Any]) -> Mapping[str, Any]:
    """The table of metrics, with the rows that these labels and flags add or replace."""
    if names := reader.options.extra.get("metrics"):
        from .match import measures

        table = {**table, **{name: measures.METRICS[name] for name in names}}
    if reader.state.get("passages"):
        from .match import passages

        table = passages.metrics(reader, table)
    return table


def extend(evaluation: Evaluation) -> None:
    """Let each analysis that is called for add to the reports."""
    extra, state = evaluation.options.extra, evaluation.reader.state
    labelled = not state.get("unlabelled")
    flags = {flag: extra.get(flag) for flag in ("grades", "ignore_identical_ids", "lead", "metrics", "weight")}
    flags["max_grade"] = evaluation.options.scale.max_grade
    evaluation.data["settings"].update({flag: value for flag, value in flags.items() if value})
    analyses = {
        "overlap": not labelled,
        "suspicions": True,
        "abstention": labelled,
        "leaderboard": labelled and len(evaluation.runs) > 2,
        "passages": state.get("passages"),
        "weights": "weight" in extra,
        "evidence": labelled and "significance" in extra,
        "headroom": labelled and "headroom" in extra,
        "audit": "audit" in extra,
        "excerpts": extra.get("docs") or state.get("texts") or state.get("passages"),
    }
    for module in filter(analyses.get, analyses):
        import_module(f".analyses.{module}", __package__).extend(evaluation)
    if idle := [
        f"--{flag}" for flag in ("significance", "headroom", "lead", "metrics") if flag in extra and not labelled
    ]:
        evaluation.warn("needs_labels", "Without labels, these flags do nothing: {flags}", flags=idle)
    if unused := unused_fields(evaluation.reader):
        evaluation.warn("unused_field", "no file has the key in --field {fields}", fields=unused)


def writers(voice: Callable[[str], Voice], blocks: Callable[..., Iterable[Any]]) -> dict[str, Callable[..., Any]]:
    """What writes the file of each further --output flag."""

    def table(evaluation: Evaluation) -> Iterable[str]:
        from .write import table_file

        return table_file.lines(evaluation)

    def page(evaluation: Evaluation) -> Iterable[str]:
        from .write.page import html

        say = voice(evaluation.options.lang)
        return [html(say, evaluation, list(blocks(say, evaluation)))]

    return {"output_html": page, "output_table": table}
