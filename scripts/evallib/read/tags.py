"""--by: what the labels or --queries say of each query under the keys that it names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..core import Batch, Json, Labels, Reader, Record, as_text, show
from .cells import parsed
from .keys import fold, names_of
from .source import Facts, Input, named_fields

LENGTH = "query_length"
_DETAILS = ("category", "group")  # a run may give these too, so they are taken from the queries once all is read
_NOT_TAGS = ("query_id", "query", "relevance", "passages", "targets", "forbidden", "doc_id", "grade")
_MOST_KEYS = 40  # that are remembered only to be offered
_LISTS = ("tags", "labels", "topics", "categories", "标签")
_SEPARATOR = re.compile(r"\s*[,;|，；、\n]\s*")
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # with the kana
_WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]+(?:[-'’./][^\W{_IDEOGRAPHS}]+)*")


def length_of(text: str) -> int:
    """In words, where a Chinese or Japanese character is one, as word processors count: "iPhone 15 怎么退款?" has 6."""
    return len(_WORD.findall(text))


def _entries(row: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    """The values of a row by their paths, such as metadata.language."""
    for key, value in row.items():
        inner = parsed(value) if isinstance(value, str) and value.startswith("{") else value
        if not isinstance(inner, dict):
            yield f"{path}{key}", value
        elif path or key not in _NOT_TAGS:
            yield from _entries(inner, f"{path}{key}.")


def _own_name(source: Input, key: str) -> str:
    """The name under which a row has the key by now, since a reader may have taken it for a category or a group."""
    for native in _DETAILS:
        if fold(key) in {fold(named_fields(source).get(native, native)), *names_of(native, False)[0]}:
            return native
    return key


def _value(source: Input, key: str, entries: Json) -> Any:
    """The last part of a path will do for the whole of it."""
    for name in (key, _own_name(source, key)):
        whole = [path for path in entries if fold(path) == fold(name)]
        ends = [path for path in entries if fold(path.rpartition(".")[2]) == fold(name)]
        if paths := whole or ends:
            if len(paths) > 1 and name not in paths:
                cause = f"--by {show(key)} could be any of {', '.join(map(show, paths))}"
                source.refuse(0, cause, "name one of them in full")
            return entries[name if name in paths else paths[0]]
    return None


def _texts(value: Any) -> list[str]:
    """A value as tags. 2 and 2.0 are the same, and "none" is a tag like any other."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = parsed(value)
    items = value if isinstance(value, (list, tuple)) else [value]
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    return [text for item in items if item is not None and item == item and (text := as_text(item).strip())]


def note(source: Input, query_id: object, row: Mapping[str, Any]) -> None:
    """Put the tags of a row of the labels or of --queries into the Facts. The rows of one query add up."""
    if not source.options.by or source.kind not in ("labels", "queries"):
        return
    known, entries = source.facts.tags, dict(_entries(row))
    for key in source.options.by:
        if not (texts := _texts(_value(source, key, entries))):
            continue
        values = known.setdefault(key, {})
        if source.kind == "labels":
            values[str(query_id)] = sorted({*_texts(values.get(str(query_id))), *texts})
        else:  # the labels' own tags stay, and they may know this query only by its text
            values.setdefault(str(query_id), texts)
            values.setdefault(str(row.get("query") or query_id).strip(), texts)
    for path, value in entries.items():
        if len(known) < _MOST_KEYS and path not in _NOT_TAGS and value is not None:
            known.setdefault(path, {})


def collected(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same batches, with each record noted."""

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            if type(record) is dict:
                note(source, record.get("query_id"), record)
            yield line, record, rows

    return (Batch(batch.query_ids, batch.values, False, records(batch.records)) for batch in batches)


def _split(key: str, values: dict[str, list[str]]) -> dict[str, list[str]]:
    """Take "refund; billing" for two tags if the key's name says so, or if one of them also stands alone."""
    pieces = {text: _SEPARATOR.split(text) for texts in values.values() for text in texts}
    joined = [each for text, each in pieces.items() if len(each) > 1 and not re.fullmatch(r"-?\d+(,\d+)+", text)]
    if fold(key) in _LISTS or any(piece in pieces for each in joined for piece in each):
        return {q: sorted({piece for text in texts for piece in pieces[text] if piece}) for q, texts in values.items()}
    return values


def _tags_of(facts: Facts, labels: Labels, key: str) -> dict[str, list[str]]:
    queries, noted = labels.queries, facts.tags.get(key, {})
    if fold(key) in _DETAILS:
        return {q: [value] for q, query in queries.items() if (value := getattr(query, fold(key)))}
    if fold(key) == fold(LENGTH) and not noted:
        ids_are_questions = 2 * sum(" " in q or length_of(q) > 3 > q.count("-") for q in queries) > len(queries)
        texts = {q: query.query or (q if ids_are_questions else "") for q, query in queries.items()}
        return {q: [str(length_of(text))] for q, text in texts.items() if text}
    found = {q: _texts(noted.get(q) or noted.get(query.query)) for q, query in queries.items()}
    return _split(key, {q: texts for q, texts in found.items() if texts})


def settled(reader: Reader, facts: Facts, labels: Labels, all_read: bool = True) -> dict[str, dict[str, list[str]]]:
    """For each key of --by, the tags of each query that has any. A key that no query has is refused."""
    keys = {fold(key): key for key in reader.options.by}.values() if labels.labelled and not reader.problems else ()
    tags = {key: _tags_of(facts, labels, key) for key in keys}
    for key in (key for key, values in tags.items() if not values):
        if fold(key) in (*_DETAILS, fold(LENGTH)) and not all_read:
            continue
        if fold(key) == fold(LENGTH):
            cause, fix = "the queries have no text to measure", "give it in the labels, or with --queries"
        elif _SEPARATOR.search(key):
            cause, fix = f"no labelled query has a value under {show(key)}", "give --by once for each key"
        else:
            others = [show(other) for other in [*facts.tags, LENGTH] if other != key]
            cause = f"no labelled query has a value under {show(key)}"
            fix = f"use a key that exists ({', '.join(others)}), or add this one with --queries"
        reader.problems.append(f"--by: {cause}. Fix: {fix}.")
    return tags
