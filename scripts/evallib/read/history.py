"""The folder of --history: which earlier runs it holds, and a quick reader for those that the runner wrote."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Sequence

from ..core import MAX_WHOLE, Answer, InputError, Labels, Options, answer_of, as_text, is_error

_USUAL_KEYS = {"query_id", "doc_ids", "query", "latency_ms", "scores", "error", "repeats_removed"}


def _shape(name: str) -> str:
    return re.sub(r"\d", "0", name)


def _by_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), name)


def _from_on(names: Collection[str], since: str) -> list[str]:
    """In order, night2 before night10. A --since such as 202612 may end within a number, if all are equally long."""
    ordered = sorted(sorted(names), key=_by_numbers)
    if all(_shape(name).startswith(_shape(since)) for name in names):
        return [name for name in ordered if name >= since]
    return [name for name in ordered if _by_numbers(name) >= _by_numbers(since)]


def visible(folder: str) -> list[str]:
    """What a folder holds, but for hidden files, such as those that a runner is still writing."""
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}. Fix: give --history a folder.") from None


def earlier_runs(folder: str, run: str, since: str = "") -> Sequence[str]:
    """Their paths, the oldest first."""
    if run not in visible(folder):
        return []
    return [os.path.join(folder, run, name) for name in _from_on(visible(os.path.join(folder, run)), since)]


def quick_answers(path: str, labels: Labels, options: Options) -> dict[str, Answer] | None:
    """The answers in a run of plain ids, without latency; None if anything is unusual, and the Reader must look.

    A query that the labels lack now, or that has another question, is skipped.
    """
    if labels.targets or options.field or options.ignore_identical_ids or options.source_root:
        return None
    answers = {}
    seen = set()
    try:
        if os.path.getsize(path) > MAX_WHOLE:
            return None
        with open(path, encoding="utf-8") as file:
            for record in map(json.loads, file):
                query_id, docs = record["query_id"], record["doc_ids"]
                unique = set(docs)
                "".join([query_id, *docs])  # the quickest test that all are text
                is_usual = type(docs) is list and _USUAL_KEYS.issuperset(record)
                if not is_usual or len(unique) < len(docs) or "" in unique or query_id in seen:
                    return None
                seen.add(query_id)
                query = labels.queries.get(query_id)
                if query is None or (query.query and record.get("query", query.query).split() != query.query.split()):
                    continue
                if is_error(record.get("error")):
                    answers[query_id] = Answer([], [], error=as_text(record["error"]))
                else:
                    answers[query_id] = answer_of(docs, query, options, unique)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return answers or None
