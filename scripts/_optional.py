"""The opt-in flags, and the siblings that they call in. Those are imported only when they are asked for."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from _contract import Evaluation, Json
from _fields import unused_fields

_FIELDS = (
    "query_id", "query", "category", "group", "relevance", "doc_ids", "latency_ms", "filter", "error",
    "doc_id", "grade", "rank", "score", "distance", "title", "text",
)  # fmt: skip


def _pairs(value: Any) -> Iterator[str]:
    """A=B as the command line has it, or any number of them as a mapping."""
    for text in [f"{key}={inner}" for key, inner in value.items()] if isinstance(value, Mapping) else [str(value)]:
        yield text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def _field(value: Any) -> list[tuple[str, str]]:
    pairs = [text.partition("=")[::2] for text in _pairs(value)]
    for native, theirs in pairs:
        if native not in _FIELDS or not theirs:
            raise ValueError(f"{native!r} is not NATIVE=THEIRS with NATIVE one of {', '.join(_FIELDS)}")
    return pairs


def _encoding(value: Any) -> list[tuple[str, str]]:
    pairs = []
    for path, name in value.items() if isinstance(value, Mapping) else [str(value).rpartition("=")[::2]]:
        try:
            "a".encode(name)  # also refuses codecs that are not for text
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a known encoding; try gbk, utf-16 or cp1252") from None
        pairs.append((os.fspath(path), codecs.lookup(name).name))
    return pairs


def _as_given(value: Any) -> Any:
    return value


# As evaluate.py's own flags: name, group, check, form and help.
FLAGS: list[tuple[str, str, Callable[[Any], Any], str, str]] = [
    ("significance", "everyday", lambda value: "auto" if value is True else value, "[t|permutation|auto]",
     "add tests and the label range; by default t, or permutation when queries have groups"),
    ("queries", "reading", _as_given, "FILE", "query text and categories for labels that have none"),
    ("field", "reading", _field, "NATIVE=THEIRS...", "read a native key from another key or column"),
    ("encoding", "reading", _encoding, "[FILE=]NAME...", "for input that is not UTF-8, such as gbk"),
]  # fmt: skip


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


def settle(given: Json, files: list[str]) -> None:
    """Complete the checked flags and the list of input files, or raise ValueError for flags that do not agree."""
    files += [os.fspath(path) for path in [given.get("queries")] if isinstance(path, (str, os.PathLike))]
    fields = {pair: None for pairs in given.get("field", ()) for pair in pairs}
    given["field"] = dict(list(fields))
    if len(given["field"]) < len(fields):
        raise ValueError(
            "--field gives one native key two sources. Fix: keep one, and rename the key in the other file."
        )
    given["encoding"] = _assign_encodings([pair for pairs in given.get("encoding", ()) for pair in pairs], files)


def extend(evaluation: Evaluation) -> None:
    """Add the analyses that the flags ask for."""
    if "significance" in evaluation.options.extra:
        import _evidence

        _evidence.extend(evaluation)
    if unused := unused_fields(evaluation.reader):
        evaluation.warn("unused_field", "no file has the key in --field {fields}", fields=unused)
