"""One reply of a retriever becomes the lists of a native record. read/results.py reads it as a saved one."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence, Sized
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ..core import InputError, Json, Labels, Options, Source, is_number, option
from ..read import names
from ..read.documents import for_run
from ..read.mapping import Columns, Field, Reading, Stated, find_key
from ..read.order import Order
from ..read.places import place_in
from ..read.python_data import can, field_names, fields_of, plain
from ..read.results import Lists, as_object, flattened
from ..read.run_keys import lead_of, record_roles
from ..read.target_names import names_in, needs
from . import errors
from .errors import Declined, Failure
from .flags import FIELD_FLAGS

PLACES = frozenset({"sources", "pages", "lines"})
_BARE = frozenset({"doc_ids", "scores", "0", "1", "rerank_score"})  # the keys of mere ids, with or without scores
BORNE_OUT = "the labels name what is in"
_RETURN = "return a list of results, best first, or []"
_SCORES = {role: names.RESULT[role] for role in ("score", "distance")}
_PADDING = -1  # FAISS fills a short list with this id


class Wanted(NamedTuple):
    """What to take from a reply."""

    keys: frozenset[str] = PLACES  # the lists to keep, beside ids and scores
    must_have_texts: bool = False  # then a bare string is a text
    must_have_ids: bool = True  # or sources
    doubts_ids: bool = False  # whether ids that meet no label show that another key should hold them
    fields: Sequence[Field] = ()  # the keys that the user has named
    shared: bool = False  # whether there are other inputs, so that this retriever may return bare ids in spite of those
    labelled: Container[str] = ()  # every id and file that the labels name
    are_chunks: frozenset[str] = frozenset()  # results with any of these lists are no repeats, though they share an id

    def key(self, role: str) -> str | None:
        return next((field.key for field in self.fields if field.role == role), None)


def wanted_by(labels: Labels, options: Options, name: str, fields: Sequence[Field], is_settled: bool = True) -> Wanted:
    """Until the labels are settled, any part of a result may show which key holds them, so all are kept."""
    needed, labelled = needs(labels), names_in(labels)
    has_docs = for_run(options, name) is not None
    are_chunks = needed - {"sources"} | ({"texts", "pages"} if labels.targets else set())
    if not all(place_in(doc).is_id for doc in labelled if not doc.isalnum()):
        are_chunks |= {"pages", "lines"}
    keeps_texts = "texts" in needed or has_docs or not is_settled
    return Wanted(
        keys=PLACES | {"texts"} if keeps_texts else PLACES,
        must_have_texts=bool(labels.targets and labels.targets.must_have_texts and not has_docs),
        must_have_ids=not labels.targets and is_settled,
        doubts_ids=not (
            "texts" in needed or options.match or options.source_root or "doc_id" in (field.role for field in fields)
        ),
        fields=fields,
        labelled=labelled,
        are_chunks=are_chunks if is_settled else PLACES | {"texts"},
    )


def deferred(reply: Any) -> Callable[[Any, int], Any] | None:
    """How to read a reply to a depth, if the work happens only then, as with a generator, a cursor or a response."""
    if can(reply, "json") and isinstance(getattr(reply, "status_code", None), int) and callable(reply.json):
        return _body
    if not isinstance(reply, Iterable):
        return _rows if can(reply, "fetchall") else None
    is_lazy = can(reply, "__next__") or not (isinstance(reply, Sized) or field_names(reply))
    return (lambda items, depth: list(islice(items, depth))) if is_lazy else None


def _body(response: Any, depth: int) -> Any:
    if response.status_code >= 400:
        raise Declined(f"HTTP status {response.status_code}: {response.text}")
    return response.json()


def _rows(relation: Any, depth: int) -> list[Json]:
    columns = [column[0] for column in relation.description]
    return [{**as_object(plain(row)), **dict(zip(columns, row))} for row in relation.fetchall()]


def _result(item: Any) -> Any:
    """One result as JSON. A tuple is a row, and its cells are known by their numbers too, but for a frame's index."""
    if type(item) in (str, dict):
        return plain(item)
    if isinstance(item, tuple) and len(item) == 2 and hasattr(item[1], "iloc"):  # from iterrows()
        item = item[1]
    keys = [] if isinstance(item, (Mapping, list)) or not can(item, "__getitem__") else field_names(item)
    if not (isinstance(item, tuple) or keys):
        return plain(item)
    has_cells = isinstance(item, Sequence) and keys[:1] not in (["Index"], ["index"])
    return {**(as_object(plain(list(item))) if has_cells else {}), **(fields_of(item) if keys else {})}


def _beside_scores(reply: Any) -> Json | None:
    """A pair of results and their scores, in either order, as FAISS's (D, I)."""
    if not (isinstance(reply, (list, tuple)) and len(reply) == 2) or can(reply, "_fields") or type(reply[0]) is str:
        return None
    sides = [
        side[0] if type(side) is list and len(side) == 1 and type(side[0]) is list else side
        for side in plain(list(reply))
    ]
    if not all(type(side) is list for side in sides) or len(sides[0]) != len(sides[1]):
        return None
    for scores, results in (sides, sides[::-1]):
        if all(map(is_number, scores)) and not {float, type(None)}.intersection(map(type, results)):
            are_fractions = all(type(score) is float for score in scores)
            if are_fractions or not any(map(is_number, results)) or (len(scores) != 2 and float in map(type, scores)):
                return {"results": results, "scores": scores}
    return None


def _as_record(reply: Any) -> Json:
    """The reply as a saved record would hold it."""
    if paired := _beside_scores(reply):
        return paired
    if getattr(reply, "ndim", 0) == 2 and getattr(getattr(reply, "dtype", None), "kind", "O") not in "OU":
        return {"ids": plain(reply)}  # an array of numbers has a line for each query
    is_list = isinstance(reply, Sequence) and not isinstance(reply, (str, bytes)) and not can(reply, "_fields")
    data = list(map(_result, reply)) if is_list else plain(reply)
    if type(data) is list:
        return {"results": data}
    if type(data) is not dict or "columns" in data:
        raise Failure(f"the reply is of type {type(reply).__name__}; {_RETURN}")
    return data


@lru_cache(maxsize=2**6)  # one retriever's replies have few shapes
def _named_lists(keys: tuple[str, ...], stated: Stated) -> tuple[str, list[str]]:
    """By their names, the role of the keys that hold a reply's results, and those keys."""
    roles = record_roles({key: [] for key in keys}, stated)
    return lead_of(roles), roles.get(lead_of(roles), [])


def _by_name(record: Json) -> Iterator[tuple[str, Any]]:
    return ((path.rpartition(".")[2], value) for path, value in errors.by_path(record) if value is not None)


def _has_score(result: Any) -> bool:
    return type(result) is dict and any(names.has_name(name, _SCORES) for name, _ in _by_name(result))


class Replies:
    """Reads the replies of one retriever."""

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.stated = Stated("", tuple(wanted.fields))
        self.columns: Columns = {}  # of the last results
        self._order = Order(Source("the reply"), Options())
        bare = "text" if wanted.must_have_texts else "doc_id"
        self._lists = Lists(self._order.source, Reading(self.stated), wanted.labelled, bare)
        self._key = ""  # under which the last reply had its results

    def read(self, reply: Any) -> Json:
        """The lists of its results, repeats included. A reply that tells of an error or is unreadable is a Failure."""
        record = _as_record(reply)
        if error := errors.stated(record):
            raise Declined(error)
        try:
            lists = self._lists_in(record)
        except InputError as refusal:
            cause, _, fix = str(refusal).removeprefix("the reply: ").removesuffix(".").partition(". Fix: ")
            raise Failure(f"{cause}; {fix}") from None
        if not lists and (error := errors.implied(record)):
            raise Declined(error)
        return lists

    def _find_list(self, record: Json, flat: Json) -> tuple[str, str]:
        """The key that holds the results, and its role: one with a listed name, or else the one list with scores."""
        lists = tuple(key for key, value in flat.items() if type(value) is list)
        role, keys = _named_lists(lists, self.stated)
        scored = [] if role == "doc_ids" else [key for key in lists if flat[key] and _has_score(flat[key][0])]
        if role and not scored:
            if any(flat[key] != flat[keys[0]] for key in keys[1:]):
                raise Failure(f"the results could be under any of the keys {keys!r:.200}; {_RETURN}")
            return keys[0], role
        if len(scored) == 1 or flat.get(self._key) == []:
            return "".join(scored) or self._key, "doc_ids"
        if any(value == 0 and names.fold(name) in ("total", "totalcount") for name, value in _by_name(record)):
            return "", ""
        said = errors.implied(record) or errors.message(record)
        says = f", and says {said!r:.300}" if said else ""
        raise Failure(f"the reply has the keys {list(record)!r:.200}{says}; {_RETURN}")

    def _lists_in(self, record: Json) -> Json:
        flat = flattened(record)
        self._key, role = self._find_list(record, flat)
        is_empty = not self._key or flat[self._key] in ([], [[]])
        if is_empty or not (columns := self._lists.columns(flat, self._key, role)):
            return {}
        self.columns = columns
        lists = self._lists.read(columns, self._order, 0, "")
        while lists.get("doc_ids", [])[-1:] == [_PADDING]:
            size = len(lists["doc_ids"]) - 1
            for each in lists.values():
                del each[size:]
        return self._checked(lists) if lists.get("doc_ids") != [] else {}

    def key_to_labels(self) -> str | None:
        """The key under which most of the last results have what the labels name. Numbers may do so by chance."""
        held = {
            key: sum(type(each) is str and each in self.wanted.labelled and not each.isdecimal() for each in values)
            for key, values in self.columns.items()
        }
        return max(held, key=held.__getitem__) if any(held.values()) else None

    def _lacks(self, role: str, what: str) -> Failure:
        keys = [key for key, values in self.columns.items() if dict not in map(type, values)]
        flag = option(FIELD_FLAGS.get(role, "field"))
        fix = f"name its key with {flag}, or for one run alone with --field RUN:{role}=KEY"
        if role == "doc_id" and (likely := self.key_to_labels()):
            fix = f"{BORNE_OUT} {likely}, so pass --id-field {likely}"
        return Failure(f"a result has no {what}: it has the keys {keys!r:.400}; {fix}")

    def _checked(self, lists: Json) -> Json:
        """The lists to keep, with ids as text. Results that lack what the labels or the flags need are refused."""
        wanted = self.wanted
        for role, key, _ in () if wanted.shared and self.columns.keys() <= _BARE else wanted.fields:
            if not find_key(key, self.columns) and (role != "text" or "texts" in wanted.keys):
                raise self._lacks(role, key)
        if wanted.must_have_texts and not any(type(text) is str for text in lists.get("texts", ())):
            raise self._lacks("text", "text")
        if lists.get("sources") == lists.get("doc_ids"):
            lists.pop("sources", None)
        ids, sources = lists.get("doc_ids"), lists.get("sources")
        if ids and None in ids and not wanted.must_have_ids:
            ids = None
            del lists["doc_ids"]
        named = ids or (sources if wanted.must_have_ids else ())
        if named is None or None in named or not (ids or sources or lists.keys() & wanted.keys & {"pages", "texts"}):
            raise self._lacks("doc_id", wanted.key("doc_id") or "id")
        if odd := [each for each in ids or () if type(each) not in (str, int) or each == ""]:
            raise Failure(f"a result's id is {odd[0]!r:.80}; return text or an integer, or name the id with --id-field")
        if ids:
            lists["doc_ids"] = list(map(str, ids))
        if sources:
            lists["sources"] = [str(each) if type(each) in (str, int) else "" for each in sources]
        if "texts" in lists:
            lists["texts"] = [text if type(text) is str else "" for text in lists["texts"]]
        return {key: each for key, each in lists.items() if key in ("doc_ids", "scores") or key in wanted.keys}
