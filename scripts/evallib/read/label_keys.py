"""Which key of a golden set has which role: as stated, by a listed name, or as the data proves.

The query's keys come first, since they show which results belong to a record. Then come the key that holds the labels,
the keys beside it, and the keys within the labels' objects.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any

from ..core import Json, Options, Source, as_text
from . import names
from .evidence import Evidence, Returned
from .mapping import Columns, Doubt, Field, Keys, Offer, Stated, find_key, is_within
from .names import BESIDE, LABEL, LABELS, QUERY, SPANS, has_name, is_against, rank_of
from .targets import beside, could_be_id, items_in
from .values import (
    COMMAS,
    SURE_SEPARATORS,
    has_containers,
    holds_containers,
    is_container,
    is_map_of_numbers,
    is_numeral,
    leaves,
    parsed,
    pieces,
)

HOLDERS = ("targets", "relevance", "passages")  # the roles of a key that holds labels
_OFTEN = 0.25  # the share of the queries that must have a label among the runs' results or in --docs
_SHORT = 40  # characters of a keyword, of which any one may do
_OF_ROW = {"doc_id": LABELS["doc_id"], "grade": BESIDE["grade"]}
_IDENTIFYING = {role: LABEL[role] for role in ("any_of", "doc_id", "source")}


class NoLabels(Doubt):
    """No key is known to hold labels. Where questions will do, the file may be just those."""


def is_chunk(key: str) -> bool:
    """A chunk is narrower than its page, so a page beside one is not read."""
    return "chunk" in names.fold(key)


def _without_spans(roles: Json) -> Json:
    return {role: key for role, key in roles.items() if role not in SPANS}


def _is_keywords(key: str) -> bool:
    """Those are the lower rank of the names for passages."""
    return rank_of(key, LABELS["passages"]) == 1


def _is_wrapper(value: Any) -> bool:
    """Whether an object only holds the labels somewhere in it, rather than be one label or a map of grades."""
    if type(value) is not dict or not has_containers(value.values()):
        return False
    return not any(has_name(key, _IDENTIFYING) for key in value if key == "any_of" or not is_container(value[key]))


def _with_maps_whole(columns: Columns, stated: Stated) -> Columns:
    """A map of grades stays whole, since its keys are documents, even one that is named `page` or `query`."""
    named = [key for key in columns if rank_of(key, LABELS["relevance"]) is not None]
    maps = [key for key in named if key == "relevance" or any(map(is_map_of_numbers, columns[key]))]
    kept = [*maps, stated.key("relevance", columns)]
    return {key: columns[key] for key in columns if key in kept or not any(is_within(key, each) for each in maps)}


class LabelKeys(Keys):
    """The keys of one labels file."""

    def __init__(self, source: Source, columns: Columns, stated: Stated, options: Options, evidence: Evidence) -> None:
        super().__init__(source, stated, _with_maps_whole(columns, stated))
        self.options = options
        self.evidence = evidence
        self.facets = {find_key(key, self.columns) for key in (options.weight, *options.by, *dict(options.where))}
        self.is_by_data = False  # whether it was left to the results to show which key holds the labels
        self.claims = self._claims()
        self._find_query()

    @property
    def key(self) -> str:
        """The key that holds the labels."""
        return next((self.roles[role] for role in (*HOLDERS, "any_of") if role in self.roles), "")

    def _claims(self) -> dict[str, list[str]]:
        """The keys that their names, or the user, put forward for the roles of labels."""
        scalars = [key for key, values in self.columns.items() if not holds_containers(values)]
        of_row = self.named(_OF_ROW, scalars)
        # In a row with a document, `relevance` is its grade.
        grades = of_row["grade"] if len(of_row) == 2 and not self.stated.key("relevance", of_row["grade"]) else []

        def may_hold(key: str) -> bool:
            if key in grades or bool in map(type, self[key]):
                return False
            if is_against(key) and key != "must_not_return" and not self.stated.naming([key], LABELS):
                return False
            return key in (*scalars, "relevance") or not any(map(_is_wrapper, map(parsed, self[key])))

        claims = self.named(LABELS, list(filter(may_hold, self.columns)), ("relevance", "passages", "forbidden"))
        if not self.is_stated("doc_id"):  # a run has its ids under doc_ids
            claims["doc_id"] = [
                key for key in claims.get("doc_id", ()) if key in scalars or not has_name(key, names.RUN)
            ]
        return {role: keys for role, keys in {**of_row, **claims}.items() if keys}

    # -- The query --

    def _find_query(self) -> None:
        """The query id is the key that holds the runs' query ids, unless it has a name that could mean nothing else."""
        roles, scalars = self.roles, self.scalars()
        # In a row of pairs, `id` and `text` may as well be the document's; and so may the text in an object.
        vague = ["id", "text"] if self.claims.keys() >= _OF_ROW.keys() else []
        vague += [key for key in scalars if "." in key and rank_of(key.rpartition(".")[2], QUERY["query"]) == 1]
        usable = [key for key in self.columns if key in scalars or key in QUERY]
        self.take(
            **self.named(QUERY, [k for k in usable if k not in vague or self.stated.naming([k], QUERY)], ["query"])
        )

        is_sure = self.is_stated("query_id") or names.fold(roles.get("query_id", "id")) != "id"
        others = [key for key in self.candidates() if key in scalars]
        if others and not is_sure and not any(map(self._queries_in, self._asking())):
            counts = {key: self._queries_in(self[key]) for key in others if [key] not in self.claims.values()}
            holding = [key for key, n in counts.items() if n == max(counts.values()) > 0]
            if len(holding) > 1:
                raise self.doubt("no key is sure to hold the query ids", self.offers(holding, "query_id"), "labels")
            is_question = "query_id" in roles and "query" not in roles  # the runs may go by that
            roles.update(("query" if is_question else "query_id", key) for key in holding)
        if not self._asking():
            raise self.doubt("no key is sure to hold the queries", self.offers(others, "query"), self.stated.scope)

    def _asking(self) -> list[list[Any]]:
        return [self[self.roles[role]] for role in ("query_id", "query") if role in self.roles]

    def _queries_in(self, values: Iterable[Any]) -> int:
        """How many of the runs' queries are among these values; 0 if that is a small part of both."""
        texts, seen = {as_text(value).strip() for value in values}, self.evidence.seen
        shared = len(texts.intersection(seen))
        return shared if 2 * shared > min(len(texts), len(seen) / 2) else 0

    def require_details(self) -> None:
        """--queries must say something of its queries."""
        if self.roles.keys() == {"query_id"} and not any(self.facets):
            raise self.doubt("no key is sure to hold the questions", self.offers(self.candidates(), "query"), "queries")

    # -- What the data says of a key --

    @cached_property
    def returned(self) -> Returned:
        return Returned(self.evidence, *self._asking())

    def candidates(self) -> list[str]:
        """The keys without a role that could hold labels. Of an object, those are its keys, unless it is a map."""
        hidden = [key for library in names.libraries_of(self.columns) for key in library.unread.split()]
        hidden += [*self.facets, *self.evidence.lists_in(self.source.path)]
        found = []
        for key in self.left():
            if not (is_against(key) or any(is_within(key, each) for each in hidden)):
                objects = [value for value in map(parsed, self[key]) if type(value) is dict]
                if all(map(is_map_of_numbers, objects)):
                    found.append(key)
                    hidden.append(key)
        return found

    def texts(self, key: str) -> list[list[str]]:
        """Each record's texts under a key."""
        return [list(leaves(value)) for value in self[key]]

    def ids(self, key: str) -> list[list[str]]:
        """The same, with the parts that commas would make of them."""
        return [
            row + [part for text in filter(COMMAS.search, row) if len(text) < 500 for part in pieces(text, COMMAS)]
            for row in self.texts(key)
        ]

    def is_quoted(self, key: str) -> bool:
        return self.returned.as_quotes(self.texts(key)).shows()

    def holds_keywords(self, key: str) -> bool:
        """Whether a cell under the key lists words: by its name, or since results hold its parts but not the whole."""
        if _is_keywords(key):
            return True
        cells = [[each] if type(each) is str and ";" in each else [] for each in self[key]]
        parts = [pieces("".join(cell), SURE_SEPARATORS) for cell in cells]
        if not any(parts) or any(len(part) >= _SHORT for row in parts for part in row):
            return False
        return self.returned.as_quotes(parts).shows() and not self.returned.as_quotes(cells).own

    def _could_be_labels(self, key: str) -> bool:
        """Numbers under a name such as `page` or `label` are none, though a result may have such an id."""
        if not has_name(key.rpartition(".")[2], BESIDE):
            return any(leaves(self[key]))
        return not all(map(is_numeral, leaves([each for each in map(parsed, self[key]) if type(each) is not dict])))

    def _holding_ids(self) -> dict[str, bool]:
        """The keys that hold ids or sources, and whether each does so often.

        Numbers, such as the rows', may be ids by chance. Once one key's are beyond that, the others are its rivals.
        """
        values = {key: self.ids(key) for key in self.candidates() if self._could_be_labels(key)}
        held = self.evidence.held(text for rows in values.values() for row in rows for text in row)
        holding = {}
        numeric = {}  # and whether each is met beyond chance
        for key, rows in values.items():
            found = [held.intersection(row) for row in rows if row]
            met = self.returned.as_ids(rows)
            is_often = met.own >= _OFTEN * met.total > 0
            if not all(text.isdecimal() for row in found for text in row):
                if (is_often := is_often or sum(map(bool, found)) >= _OFTEN * len(found)) or met.own:
                    holding[key] = is_often
            elif is_often or (any(found) and [key] == self.claims.get("doc_id")):
                numeric[key] = is_often and (met.own > 2 * met.other or met.is_telling)
        return {**holding, **dict.fromkeys(numeric if any(numeric.values()) else (), True)}

    def as_labels(self, keys: Iterable[str], roles: Sequence[str] = ("relevance", "passages")) -> Iterator[Offer]:
        """The flags that would read each of these keys as the labels."""
        keys = list(filter(self._could_be_labels, keys))
        for role in roles:
            for key, offer in zip(keys, self.offers(keys, role)):
                yield offer
                if role == "passages" and max(map(len, self.texts(key))) > 1:
                    yield (*offer, "--any-of")

    # -- The labels --

    def find_labels(self) -> None:
        """Give one key, or a few that belong together, the role of holding the labels."""
        holders = self._named_holders()
        roles = [role for role in ("any_of", "alternates", "forbidden") if role in self.claims]
        self.take(**{role: self.claims[role] for role in roles + holders})
        if self.options.match == "passages" and not self.is_stated(*HOLDERS) and not self._may_quote():
            self._find_passages("--match passages: these labels quote no text")
        elif not self.key:
            self._find_by_data()

    def _named_holders(self) -> list[str]:
        """The roles whose keys hold the labels, if --field or their names settle that."""
        claims, match = self.claims, self.options.match
        if stated := [role for role in HOLDERS if role in claims and self.is_stated(role)]:
            return stated[-1:] if match == "passages" else stated[:1]
        if match == "passages" and "passages" in claims:
            return ["passages"]
        of_ids: list[str] = [role for role in ("targets", "relevance") if role in claims]
        if of_ids or "any_of" in claims:  # native records may have either ids or passages
            return [*of_ids, "passages"] if claims.get("passages") == ["passages"] else of_ids
        is_quote = "passages" in claims and not _is_keywords(claims["passages"][0])
        goes_by_file = "doc_id" in claims and (match or self.is_stated("doc_id"))
        return ["passages"] if is_quote and not goes_by_file else []

    def _may_quote(self) -> bool:
        lists = map(parsed, self[self.roles["relevance"]]) if "relevance" in self.roles else ()
        has_objects = any(type(each) is list and dict in map(type, each) for each in lists)
        return has_objects or "passages" in self.roles or "targets" in self.roles

    def _find_by_data(self) -> None:
        claims = self.claims
        if "doc_id" in claims and ("grade" in claims or self.is_stated("doc_id")):
            self.take(relevance=claims["doc_id"])
            return
        self.is_by_data = True
        holding = self._holding_ids()
        # In one file with the labels, a run's list under a vague name such as `docs` may be those.
        lists = self.evidence.lists_in(self.source.path) if holding else ()
        keys = [*(key for key in lists if (rank_of(key, names.RUN["doc_ids"]) or 0) > 1), *holding]
        if len(keys) > 1 or not all(holding.values()):
            joined = [Field("doc_id", "#".join(f"{{{key}}}" for key in holding)).offer] if len(holding) == 2 else []
            raise self.doubt(
                "no key is sure to hold the labels", [*self.as_labels(keys, ["relevance"]), *joined], "labels"
            )
        if keys or "doc_id" in claims:
            self.take(relevance=keys or claims["doc_id"])
        elif "passages" in claims:
            self.take(passages=claims["passages"])
        elif not ("forbidden" in claims or self.named({"pages": BESIDE["pages"]}, self.columns)):  # those will do alone
            self._find_passages("no key is sure to hold the labels")

    def _find_passages(self, cause: str) -> None:
        self.roles.pop("relevance", None)
        self.roles.pop("any_of", None)
        keys = self.candidates()
        quoted = list(filter(self.is_quoted, keys))
        # In a small corpus, numbers are ids no more often than chance has it, and may be the labels all the same.
        counts = {key: self.returned.as_ids(self.ids(key)) for key in keys if quoted and not self.options.match}
        rivals = [key for key, met in counts.items() if 2 * met.own > met.total and self._could_be_labels(key)]
        if len(quoted) == 1 and not rivals:
            self.take(passages=quoted)
            return
        if quoted:
            offers = [*self.as_labels(rivals, ["relevance"]), *self.as_labels(quoted, ["passages"])]
            raise self.doubt(cause, offers, "labels")
        if self.evidence.is_empty:
            cause += ", and there are no results to tell by"
        if "query" in self.roles and self.roles.get("query_id") == "id" and self.evidence.held(leaves(self["id"])):
            keys.append("id")  # it is the document's
        paged = [key for key in keys if rank_of(key, names.NEAR_SPANS["pages"]) is not None]
        doubt = self.doubt(cause, [*self.offers(paged, "pages"), *self.as_labels(keys)], "labels")
        raise NoLabels(doubt.cause, doubt.offers, doubt.otherwise)

    # -- Beside them, and within them --

    def _lists_labels(self, key: str) -> bool:
        """Whether a key such as `relevant` holds ids of its own, and no grades of those under another key."""
        lists = filter(is_container, map(parsed, self[key])) if rank_of(key, LABELS["relevance"]) is not None else ()
        return not all(map(is_numeral, leaves(list(lists))))

    def _describes_queries(self, key: str) -> bool:
        """Whether a key with a name for grades has one value beside each list of labels, as a query's own score has."""
        if not self.key or self.is_stated("grade") or not holds_containers(filterfalse(could_be_id, self[self.key])):
            return False
        pairs = ((parsed(grade), items_in(labels)) for grade, labels in zip(self[key], self[self.key]))
        return not any(
            items and (is_container(grade) or (items[1:] and beside(grade, items))) for grade, items in pairs
        )

    def find_beside(self) -> None:
        """Give their roles to the keys that grade the labels, or narrow them to pages or lines."""
        keys = [
            key
            for key in self.mapping().unread
            if self.stated.naming([key], BESIDE) or not (is_against(key) or self._lists_labels(key))
        ]
        claims = self.named(BESIDE, keys, BESIDE)
        if "grade" in claims and self._describes_queries(claims["grade"][0]):
            del claims["grade"]
        if "passages" in self.roles and (key := self.stated.key("source", keys)):
            claims["source"] = [key]
        self.take(**_without_spans(claims) if is_chunk(self.roles.get("relevance", "")) else claims)

    def of_objects(self, columns: Columns) -> Keys:
        """The keys of the labels' objects, with their roles."""
        inner = Keys(self.source, self.stated, columns)
        claims = inner.named(
            LABEL, [key for key in columns if dict not in map(type, inner[key]) or has_name(key, SPANS)], BESIDE
        )
        is_narrowed = not claims.keys().isdisjoint(SPANS)
        are_passages = "passages" in self.roles
        if are_passages and claims.get("source") != ["source"] and not (is_narrowed or inner.is_stated("source")):
            claims.pop("source", None)  # a passage is found by its words, in whichever file
        if "relevance" in self.roles:
            is_whole = claims.keys() & _IDENTIFYING.keys() and not (is_narrowed or self.options.match == "passages")
            if is_whole and "targets" not in self.roles:
                claims.pop("text", None)  # the label is the whole document
            key = claims.get("doc_id", [""])[0]
            if is_chunk(key) or (key == "id" and "source" in claims and "targets" not in self.roles):
                claims = _without_spans(claims)
        inner.take(**claims)
        left = [key for key in inner.mapping().unread if not has_containers(inner[key])]
        if left and are_passages and "text" not in claims:
            raise inner.doubt("no key is sure to hold the passages' text", inner.offers(left, "text"))
        if left and claims.keys().isdisjoint(("any_of", "doc_id", "source", "text", "pages")):
            holding = [key for key in left if self.evidence.held(leaves(inner[key]))]
            if len(holding) != 1:
                raise inner.doubt(
                    "no key is sure to hold the labels' ids", inner.offers(holding or left, "doc_id", "text")
                )
            inner.take(doc_id=holding)
        return inner
