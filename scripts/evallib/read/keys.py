"""Which of a file's keys or columns holds each native key."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NoReturn

from ..core import show
from .cells import parsed
from .grades import as_number
from .names import kinds_of
from .source import Field, Input, given_fields, is_same_input, named_fields, note_weight, pasted, use_field

# Other names for each native key, compared without case, spaces or punctuation. Those after "|"
# are too general to compete: they count only where no other name is there.
ALIASES = {
    "query_id": "qid question_id case_id topic_id 查询id 问题id | id",
    "doc_id": "docno document_id corpus_id passage_id pid 文档id | id path doc document",
    "query": "question query_text 查询 问题 | text",
    "category": "类别 分类",
    "relevance": "relevant relevant_ids relevant_docs relevant_doc_ids relevant_paths gold_ids "
    "expected expected_ids expected_docs expected_doc_ids expected_paths expected_sources",
    "doc_ids": "results retrieved retrieved_ids ranking | docs ids",
    "grade": "relevance relevant rel label judgment 相关性 等级 | score",
    "rank": "position 排名",
    "score": "similarity 分数 得分",
    "distance": "dist 距离",
    "latency_ms": "took_ms elapsed_ms | latency",
    "text": "contents content body passage 正文",
}
DETAILS = {
    "labels": ("query", "category", "group"),
    "run": ("query", "category", "latency_ms", "filter", "error"),
}
# The keys of a record that stands for one query (or document), and of a row that stands for one pair.
RECORD_KEYS = {
    "labels": ("query_id", "relevance", "passages", "targets", *DETAILS["labels"]),
    "run": ("query_id", "doc_ids", "texts", "sources", "pages", "lines", "scores", *DETAILS["run"]),
    "queries": ("query_id", *DETAILS["labels"]),
    "docs": ("doc_id", "title", "text", "source"),
}
PAIR_KEYS = {
    "labels": ("query_id", "doc_id", "grade", *DETAILS["labels"]),
    "run": ("query_id", "doc_id", "rank", "score", "distance", *DETAILS["run"]),
}
_ID_OR_TEXT = {"query_id", "query"}  # one key may serve as both


@lru_cache(maxsize=2**10)
def fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@cache
def names_of(native: str, pairs: bool) -> list[set[str]]:
    """A key's folded names, the specific ones and then the general ones."""
    tiers = [set(map(fold, tier.split())) for tier in f"{native} {ALIASES.get(native, '')}".split("|")]
    # In a row of pairs, "id" may be the query's, the document's or the row's, and "text" either's.
    return [tier - {"id", "text"} for tier in tiers] if pairs else tiers


def candidates(source: Input, keys: Sequence[str], native: str, pairs: bool) -> list[str]:
    """The keys that could hold a native key. --field settles it, and takes its key from any other use."""
    if theirs := named_fields(source).get(native):
        chosen = [key for key in keys if key == theirs] or [key for key in keys if fold(key) == fold(theirs)]
        if chosen or native in source.found:
            return chosen
    keys = [key for key in keys if not source.ignores(key)] if source.fields else keys
    in_use = (PAIR_KEYS if pairs else RECORD_KEYS)[source.kind]
    taken = {
        fold(name) for other, name in named_fields(source).items() if other in in_use and {other, native} != _ID_OR_TEXT
    }
    for tier in names_of(native, pairs):
        if found := [key for key in keys if fold(key) in tier - taken]:
            return found
    return []


def listing(source: Input, keys: Sequence[str]) -> str:
    return ", ".join(map(show, keys[:20])) + (", ..." if len(keys) > 20 else "")


def _sample(source: Input, key: str) -> list[Any]:
    return [value for record in source.sample if (value := record.get(key)) not in (None, "", [], {})]


def example_of(values: Sequence[Any]) -> str:
    text = json.dumps(values[0], ensure_ascii=False) if values else "empty"
    return text if len(text) <= 40 else text[:37] + "..."


def with_samples(source: Input, keys: Sequence[str]) -> str:
    """The keys, each with one of its values."""
    shown = (f"{show(key)} ({example_of(_sample(source, key))})" for key in keys[:16])
    return ", ".join(shown) + (", ..." if len(keys) > 16 else "")


def offer(source: Input, native: str, key: str) -> str:
    """A whole flag that can be added to those given; "" if it is among them.

    Where another input has taken the native key, the flag is for this one alone.
    """
    if given_fields(source).get(native) == key:
        return ""
    taken = native != "ignore" and any(field.native == native for field in source.options.field)
    flag = f"--field {pasted(str(Field(native, key, source.name if taken else '')))}"
    is_own = taken and any((field.native, field.scope) == (native, source.name) for field in source.fields)
    return f"{flag} in place of the one given" if is_own else flag


def offers(source: Input, pairs: Iterable[tuple[str, str]]) -> str:
    """Whole flags to choose from."""
    flags = [flag for native, key in pairs if (flag := offer(source, native, key))]
    return " or ".join(flags[:6])


def _fits(source: Input, native: str, key: str) -> bool:
    """Whether a key's values could be those of a native key."""
    values = list(map(parsed, _sample(source, key)))
    if native in ("rank", "score", "distance"):
        return bool(values) and all(type(as_number(value)) in (int, float) for value in values)
    return bool(values) and all(isinstance(value, (list, dict)) == (native == "doc_ids") for value in values)


def match_keys(source: Input, line: int, keys: Sequence[str], pairs: bool) -> dict[str, str]:
    """Which of the file's keys holds each native key. Refuses rather than guess."""

    def refuse(cause: str, native: str, choices: Iterable[str], otherwise: str = "") -> NoReturn:
        flags = offers(source, ((native, key) for key in choices))
        fix = f"pass {flags}" if flags else f"add a key or column named {native}"
        source.refuse(line, f"{cause}; the keys are {with_samples(source, keys)}", fix + otherwise)

    def spare(native: str) -> list[str]:
        used = {key for other, key in matched.items() if {other, native} != _ID_OR_TEXT}
        if (echo := source.facts.echo) and source.kind == "run" and is_same_input(source, echo.path):
            used.add(echo.key)
        if source.kind == "run":
            used.update(
                key for key in keys if kinds_of(key) & {"wanted", "against"} and "returned" not in kinds_of(key)
            )
        return [key for key in keys if key not in used and _fits(source, native, key)]

    natives = (PAIR_KEYS if pairs else RECORD_KEYS)[source.kind]
    options = {native: found for native in natives if (found := candidates(source, keys, native, pairs))}
    orders = [native for native in ("rank", "score", "distance") if native in options]
    named = [native for native in orders if native in named_fields(source)]
    chosen = ["rank"] if "rank" in orders else named or orders
    if len(chosen) > 1:
        refuse(
            "both a score and a distance could give the order",
            "score",
            options["score"],
            " or " + offer(source, "distance", options["distance"][0]),
        )
    witnesses = [n for n in named or orders if chosen == ["rank"] != [n] and len(options[n]) == 1]
    witness = {"witness_" + native: options[native][0] for native in witnesses[:1]}
    options = {native: found for native, found in options.items() if native in chosen or native not in orders}
    for native, found in options.items():
        if len(found) > 1:
            refuse(f"{native} could be any of {listing(source, found)}", native, found)
    matched = {native: found[0] for native, found in options.items()}
    if "query_id" not in matched and "query" in matched and "id" not in map(fold, {*keys} - {*matched.values()}):
        matched["query_id"] = matched["query"]
    needed = natives[: 3 if "grade" in natives else 2 if pairs else 1]
    if source.kind == "run" and not pairs and not matched.keys() & {"texts", "sources", "pages", "error"}:
        needed += ("doc_ids",)
    for native in needed:
        if native not in matched:
            refuse(f"no key holds the {native} of this {source.kind} file", native, spare(native))
    if source.kind in ("queries", "docs") and len(matched.keys() - {"source"}) < 2:
        native = "text" if source.kind == "docs" else "query"
        refuse("no key holds the text", native, [key for key in spare(native) if key not in matched.values()])
    if "rank" in natives and not orders and source.options.order != "file":
        otherwise = ", or pass --order file if the best comes first"
        refuse("no rank, score or distance gives the order", "score", spare("score"), otherwise)
    source.grade_key = matched.get("grade", source.grade_key)
    note_weight(source, list(map(fold, keys)))
    for native, key in matched.items():
        if key != native or given_fields(source).get(native) == key:
            use_field(source, native, key)
    return {**matched, **witness}
