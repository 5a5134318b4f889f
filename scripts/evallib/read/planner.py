"""What finding the keys of labels and of runs have in common: the sample, the keys taken so far, and refusing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from ..core import Json, show
from .cells import parsed
from .keys import candidates, fold, offer, offers, with_samples
from .names import kinds_of, names_query, words_of
from .samples import Columns, are_lists
from .source import Input, given_fields

_ENOUGH = 1000  # values of one key, to tell what it holds
_DETAILS = ("query_id", "query", "category", "group", "filter", "error", "weight")
_OF_A_QUERY = {"query", "question", "q", "case", "test", "qa", "sample"}


class Planner:
    """Finds the keys of one input from a sample of its records, and leaves them in `source.found`."""

    def __init__(self, source: Input, line: int, sample: Sequence[Json]) -> None:
        self.source = source
        self.line = line
        self.given = given_fields(source)
        self.found: dict[str, str] = {}
        source.sample = sample
        source.found = self.found
        source.guesses.clear()
        self.raw: dict[str, list[Any]] = {}
        for record in sample:
            for key, value in record.items():
                values = self.raw.setdefault(key, [])
                if value is not None and len(values) < _ENOUGH:
                    values.append(value)
        self.keys = [key for key in self.raw if not source.ignores(key)]
        self.lists = [key for key in self.keys if are_lists(self.raw[key])]
        self.scalars = [key for key in self.keys if key not in self.lists]

    def values(self, key: str) -> list[Any]:
        return [value for value in map(parsed, self.raw[key]) if value not in (None, [], {})]

    def columns(self) -> Columns:
        """The keys that are not known to hold something else."""
        used = {key for native in _DETAILS for key in self.known(native)} | {self.source.options.weight or None}
        return {key: self.values(key) for key in self.keys if key not in used}

    def known(self, native: str, pairs: bool = False, keys: Sequence[str] | None = None) -> list[str]:
        return candidates(self.source, self.keys if keys is None else keys, native, pairs)

    def named(self, native: str) -> list[str]:
        """The key that --field names, if this input has it."""
        theirs = self.given.get(native)
        if theirs is None or theirs in self.keys:
            return [theirs] if theirs else []
        return [key for key in self.keys if fold(key) == fold(theirs)]

    def offers(self, native: str, keys: Iterable[str]) -> str:
        return offers(self.source, ((native, key) for key in keys))

    def refuse(self, cause: str, fix: str) -> NoReturn:
        self.source.refuse(self.line, f"{cause}; the keys are {with_samples(self.source, self.keys)}", fix)

    def take(self, native: str, keys: Sequence[str]) -> None:
        """Take the one key that a rule found. Several are a refusal."""
        if len(keys) > 1 and native == "relevance" and len({re.sub(r"\d", "", fold(key)) for key in keys}) == 1:
            flag = offer(self.source, native, "+".join(keys))
            fix = f"if each names an expected document, pass {flag}; else name one alone"
            self.refuse("several numbered keys could hold the labels", fix)
        if len(keys) > 1:
            self.refuse(f"{native} could be any of {', '.join(map(show, keys))}", f"pass {self.offers(native, keys)}")
        if keys and keys[0] != native:
            self.found[native] = keys[0]
            if native in ("relevance", "passages", "doc_ids", "texts", "doc_id", "grade"):
                self.source.guesses[native] = keys[0]

    def find_query(self) -> None:
        if not self.known("query"):
            texts = [key for key in self.scalars if names_query(key) and key not in self.known("query_id")]
            self.take("query", texts if len(texts) == 1 or not self.known("query_id") else [])

    def find_query_id(self) -> None:
        """Only for a file that needs the rule anyway, since without an id the question serves as one."""
        pairs = [key for key in self.scalars if len(words_of(key)) == 2]
        ids = [key for key in pairs if words_of(key)[0] in _OF_A_QUERY and "id" in kinds_of(key)]
        if len(ids) == 1 and not self.known("query_id"):
            self.take("query_id", ids)

    def find_part(self, native: str) -> bool:
        """What is left of FILE#PART may name the key that holds each record's list."""
        part = self.source.part
        if part and part in self.keys:  # a column may have no name, as pandas' index has none
            self.found[native] = part
        return native in self.found

    def by_query(self) -> list[list[Json]]:
        """The records of the sample, query by query."""
        key = next(iter(self.known("query_id") or self.known("query")), "")
        queries: dict[str, list[Json]] = {}
        for record in self.source.sample:
            queries.setdefault(str(record.get(key)), []).append(record)
        return list(queries.values())
