"""Which key has which role. One Mapping serves labels, run files, replies and --docs.

A key is a path such as metadata.source. Where the user states it, it may also be a+b, the values of both keys, or
{a}#{b}, an id made of both.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Container, Iterable, Sequence
from itertools import chain, islice, product, repeat
from typing import Any, NamedTuple

from ..core import InputError, Json, Source, as_text, from_argv, pasted, same_file, shorten, show, texts_of
from . import names
from .names import NATIVE, Names, fold, rank_of
from .values import has_containers, is_map_of_numbers, listed, parsed

Columns = dict[str, list[Any]]  # for each key, its value in each of some records; None where a record has none
Offer = tuple[str, ...]  # flags, as the words of a command line

ROLES = (
    *dict.fromkeys(chain(names.LABELS, names.LABEL, names.RUN, names.RESULT)),
    "scores",
    "ignore",  # the key means nothing
)
_FIELD = rf"(?s)(?:(?P<scope>.+?):)??(?P<role>{'|'.join(ROLES)})=(?P<key>.+)"
_PART = r"\{(.+?)\}"  # of a template
_SHARING = ({"query_id", "query"}, {"doc_id", "source"}, {"doc_id", "title"})  # one key may have both roles
_DEEPEST = 3  # objects within a record
_MOST_INNER_KEYS = 60  # an object with more is a map, whose keys are data
_MOST_KEYS = 1000


class Field(NamedTuple):
    """One --field."""

    role: str
    key: str
    scope: str = ""  # the one input that it is for: a file, a run's name, or a kind such as labels

    def __str__(self) -> str:
        return f"{self.scope}:{self.role}={self.key}".removeprefix(":")

    @property
    def offer(self) -> Offer:
        return "--field", str(self)


def parse_fields(value: Any) -> list[Field]:
    """The values of --field. From Python they may be a dict."""
    texts = [f"{role}={key}" for role in value for key in texts_of(value[role])] if type(value) is dict else value
    fields: dict[object, Field] = {}
    for text in texts_of(texts):
        if not (match := re.fullmatch(_FIELD, text)):
            raise ValueError(f"{text!r} is not [INPUT:]ROLE=KEY with ROLE one of {', '.join(ROLES)}")
        field = Field(match["role"], match["key"], match["scope"] or "")
        if fields.setdefault(field if field.role == "ignore" else (field.role, field.scope), field) != field:
            raise ValueError(f"{field.role} has two keys; keep one, or name the input of each, as in labels:{field}")
    return list(fields.values())


class Doubt(InputError):
    """An input could be read in several ways, or in none that is sure. Each offer is a way on that may be tried."""

    def __init__(self, cause: str, offers: Iterable[Offer] = (), otherwise: str = "") -> None:
        self.cause = cause
        self.offers = list(dict.fromkeys(offers))
        self.otherwise = otherwise  # the fix that needs no flag
        super().__init__(self.worded(map(pasted, self.offers[:6])))

    def worded(self, offers: Iterable[str]) -> str:
        flags = ", or ".join(offers)
        fixes = filter(None, [flags and f"pass {flags}", self.otherwise])
        return f"{self.cause}. Fix: {'; or '.join(fixes) or 'correct the file'}."


class Stated(NamedTuple):
    """What --field says of one input."""

    scope: str  # how an offer names that input
    fields: Sequence[Field] = ()

    @classmethod
    def of(cls, fields: Iterable[Field], kind: str, name: str, path: str = "") -> Stated:
        scopes = ("", kind, name, from_argv(os.path.basename(path)), "qrels" if kind == "labels" else "")
        own = [field for field in fields if field.scope in scopes or (path and same_file(field.scope, path))]
        return cls(name, tuple(sorted(own, key=lambda field: not field.scope)))

    def key(self, role: str, keys: Collection[str]) -> str:
        """The one of these keys that the user gave this role, if any. A field for this input alone comes first."""
        found = (find_key(field.key, keys) for field in self.fields if field.role == role)
        return next(filter(None, found), "")

    def without_ignored(self, keys: Collection[str]) -> list[str]:
        ignored = [find_key(field.key, keys) for field in self.fields if field.role == "ignore"]
        return [key for key in keys if not any(is_within(key, each) for each in ignored if each)]

    def naming(self, keys: Collection[str], roles: Container[str]) -> set[Field]:
        """The fields that give one of these keys one of these roles."""
        return {
            each for each in self.fields if (each.role == "ignore" or each.role in roles) and find_key(each.key, keys)
        }

    def offer(self, role: str, key: str) -> Offer:
        """The flag for a role. It names this input, unless no other could have that role."""
        is_own = role in ("relevance", "passages", "grade", "doc_ids", "texts", "score", "distance")
        return Field(role, key, "" if is_own else self.scope).offer


class Known(NamedTuple):
    """What the labels tell of a run."""

    ids: Container[str] = ()  # of documents, and their files
    queries: Container[str] = ()  # their ids and their questions
    key: str | None = None  # that holds the labels; while that is open, only what stops the reading is doubted
    question: str = ""  # the key that holds their questions


class Mapping(NamedTuple):
    """How some records are read."""

    keys: dict[str, str]  # by role
    unread: tuple[str, ...] = ()

    def values(self, columns: Columns) -> Columns:
        """The columns by role."""
        return {role: column(columns, key) for role, key in self.keys.items()}


# ---- Keys and their values ----


def columns_of(records: Sequence[Json], depth: int = _DEEPEST) -> Columns:
    """Every key that has a value in any of the records, those of the objects in them included."""
    columns: Columns = {}
    for key in islice(dict.fromkeys(chain.from_iterable(records)), _MOST_KEYS):
        values = list(map(dict.get, records, repeat(key)))
        first = next((value for value in values if value is not None), None)
        if first is not None:
            columns[key] = values
        if depth and (type(first) is dict or (type(first) is str and first.startswith("{"))):
            objects = [each if type(each) is dict else {} for each in map(parsed, values)]
            if len(set(chain.from_iterable(objects))) <= _MOST_INNER_KEYS:
                columns.update({f"{key}.{inner}": each for inner, each in columns_of(objects, depth - 1).items()})
    return columns


def empty_columns(records: Sequence[Json], columns: Columns) -> Columns:
    """The keys that the records have without any value, as a table has the columns of its header."""
    return {key: [None] * len(records) for key in records[0] if key not in columns}


def is_within(key: str, outer: str) -> bool:
    return key == outer or key.startswith(outer + ".")


def parts_of(key: str) -> list[str]:
    """The keys that a+b or {a}#{b} puts together."""
    return [key, *(re.findall(_PART, key) or key.split("+"))]


def find_key(stated: str, keys: Collection[str]) -> str:
    """A key that the user has typed, as the records spell it; "" if they lack it. The end of a path will do."""
    if stated in keys:
        return stated
    if re.search(_PART, stated):
        found = re.sub(_PART, lambda part: "{" + find_key(part[1], keys) + "}", stated)
        return "" if "{}" in found else found
    if "+" in stated:
        found_parts = [find_key(part, keys) for part in stated.split("+")]
        return "+".join(found_parts) if all(found_parts) else ""

    def loosely(path: str) -> str:
        return "".join("." + fold(name).removesuffix("s") for name in path.split("."))

    ends = [key for key in keys if key.endswith("." + stated)]
    ends = ends or [key for key in keys if loosely(key).endswith(loosely(stated))]
    outermost = [key for key in ends if key.count(".") == min(each.count(".") for each in ends)]
    return outermost[0] if len(outermost) == 1 else ""


def column(columns: Columns, key: str) -> list[Any]:
    if key in columns:
        return columns[key]
    rows = zip(*(columns[part] for part in parts_of(key)[1:]))
    if not re.search(_PART, key):
        return [_together(values) for values in rows]
    template = re.sub(_PART, "%s", key.replace("%", "%%"))
    ids = ([template % choice for choice in islice(product(*map(listed, values)), 10_000)] for values in rows)
    return [each[0] if len(each) == 1 else each or None for each in ids]


def _together(values: Iterable[Any]) -> Any:
    given = [value for value in values if parsed(value) is not None]
    items = (value.items() if is_map_of_numbers(value) else listed(value) for value in given)
    return given[0] if len(given) == 1 else list(chain.from_iterable(items)) or None


def with_samples(columns: Columns, keys: Iterable[str]) -> str:
    """The keys for a message, each with one of its values."""

    def sample(key: str) -> str:
        value = next((each for each in column(columns, key) if parsed(each) not in (None, [])), None)
        return "".join(char if char.isprintable() else " " for char in shorten(as_text(value), 40))

    return ", ".join(f"{show(key)} ({sample(key)})" for key in islice(keys, 16))


# ---- Roles ----


def best_named(keys: Iterable[str], listed_names: str, is_nested: bool = False) -> list[str]:
    """The keys with the best of these names. With `is_nested`, a name inside an object counts too, but last."""
    ranks = {}
    for key in keys:
        if (rank := rank_of(key, listed_names)) is not None:
            ranks[key] = 0, rank
        elif is_nested and (rank := rank_of(key.rpartition(".")[2], listed_names)) is not None:
            ranks[key] = key.count("."), rank
    return [key for key, rank in ranks.items() if rank == min(ranks.values())]


def roles_of(
    keys: Collection[str], table: Names, stated: Stated, nested: Container[str] = (), all_keys: Collection[str] = ()
) -> dict[str, list[str]]:
    """For each role of the table, the keys that have the best claim to it: stated, a library's, or named so."""
    roles = {role: [key] for role in table if (key := stated.key(role, keys))}
    free = stated.without_ignored(keys)
    libraries = names.libraries_of(all_keys or keys)
    for library in libraries:
        free = [key for key in free if not any(is_within(key, each) for each in library.unread.split())]
        roles = {**{role: [key] for role, key in library.roles.items() if role in table and key in free}, **roles}
    for role, listed_names in table.items():
        taken = {key for other, found in roles.items() if {role, other} not in _SHARING for key in found}
        found = best_named([key for key in free if key not in taken], listed_names, role in nested)
        if found and role not in roles:
            roles[role] = found
    spare = {role: [key] for each in libraries for role, key in each.otherwise.items() if role in table and key in free}
    return {**spare, **roles}


def only_key(source: Source, stated: Stated, role: str, keys: Sequence[str], columns: Columns) -> str:
    """The one key of a role. Several are one if no record has two with different values."""
    keys = [key for key in keys if key.rpartition(".")[0] not in keys]  # expected.source lies within expected
    rows = zip(*(columns[key] for key in keys)) if len(keys) > 1 else ()
    if any(len({as_text(value) for value in row if parsed(value) is not None}) > 1 for row in rows):
        cause = f"{source.path}: {role} could be any of {with_samples(columns, keys)}"
        together = [stated.offer(role, "+".join(keys))] if role == "relevance" else []
        raise Doubt(cause, [*(stated.offer(role, key) for key in keys), *together])
    return "+".join(keys) if any(None in columns[key] for key in keys[1:] and keys) else keys[0]


def unread_of(keys: Collection[str], read: Iterable[str]) -> tuple[str, ...]:
    """The keys that neither are read, nor lie in one that is, nor hold one that is."""
    parts = [part for key in read for part in parts_of(key)]
    return tuple(key for key in keys if not any(is_within(key, part) or is_within(part, key) for part in parts))


class Keys:
    """The keys of some records, with their values, and the roles that they have been given so far."""

    def __init__(self, source: Source, stated: Stated, columns: Columns) -> None:
        self.source = source
        self.stated = stated
        self.columns = columns
        self.roles: dict[str, str] = {}

    def __getitem__(self, key: str) -> list[Any]:
        return column(self.columns, key)

    def scalars(self) -> list[str]:
        return [key for key, values in self.columns.items() if not has_containers(values)]

    def is_stated(self, *roles: str) -> bool:
        return any(self.stated.key(role, self.columns) for role in roles)

    def named(self, table: Names, keys: Collection[str], nested: Container[str] = ()) -> dict[str, list[str]]:
        return roles_of(keys, table, self.stated, nested, self.columns)

    def take(self, **claims: Sequence[str]) -> None:
        """Give each of these roles to its one key."""
        for role, keys in claims.items():
            self.roles[role] = only_key(self.source, self.stated, role, keys, self.columns)

    def mapping(self, *also_read: str) -> Mapping:
        return Mapping(self.roles, unread_of(self.columns, [*self.roles.values(), *also_read]))

    def left(self) -> list[str]:
        """The keys that have no role, and that the user has not set aside."""
        return self.stated.without_ignored(list(filter(None, self.mapping().unread)))

    def offers(self, keys: Collection[str], *roles: str) -> list[Offer]:
        return [self.stated.offer(role, key) for role in roles for key in keys]

    def doubt(self, cause: str, offers: Iterable[Offer], kind: str = "") -> Doubt:
        """A refusal that shows the keys, and with a `kind` of input its native form."""
        cause = f"{self.source.path}: {cause}; the keys are {with_samples(self.columns, self.columns)}"
        return Doubt(cause, offers, kind and f"convert it to lines such as {NATIVE[kind]}")


class Reading:
    """What has been read of one input so far, for the line that the reports give it."""

    def __init__(self, stated: Stated) -> None:
        self.stated = stated
        self.pins: Json = {}
        self.unread: dict[str, None] = {}
        self.elsewhere: Container[str] = ()  # those of the unread keys that a flag such as --by reads
        self.used: set[Field] = set()

    def add(self, mapping: Mapping, keys: Collection[str], table: Container[str]) -> None:
        self.pins.update(mapping.keys)
        outermost = (key for key in mapping.unread if key.rpartition(".")[0] not in mapping.unread)
        self.unread.update(dict.fromkeys(filter(None, outermost)))
        self.used |= self.stated.naming(keys, table)

    def fields(self) -> list[str]:
        """The values of --field that pin this reading. A key with a native name needs none."""
        pins = {role: key for role, key in self.pins.items() if key not in (role, role + "s")}
        return [str(Field(role, key, self.stated.scope)) for role, key in pins.items()]
