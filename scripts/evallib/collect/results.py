"""From the results of one reply to what a run keeps of them: ids, scores, and what else the labels ask for."""

from __future__ import annotations

import contextlib
import operator
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from ..core import Labels
from ..match.places import Span, span_of, with_lines
from ..match.targets import needs, places_of
from . import scores
from .parts import Failure, has_fields, is_fraction, is_id, is_record, is_row, names, nested, part, parts, words
from .replies import Listing, Unwrapper

# The likeliest name comes first.
_IDS = ("doc_id", "id", "_id", "path", "node_id", "id_")
_TEXTS = ("page_content", "text", "content", "contents", "document", "chunk", "passage", "body", "pageContent")
_SOURCES = ("source", "file_name", "filename", "file_path", "path", "url")
_OTHER_SOURCE = re.compile(r"file|(file|doc|document|source)_(name|path|file|keyword)|(.*source_)?uri")
_ID_WORD = re.compile(r"(.*_)?(id|uuid|key|pk|uri|url|path|source|name|file)")
# Where a result keeps the rest of its fields.
_NESTS = ("node", "document", "metadata", "meta", "payload", "_source", "entity", "fields", "properties", "loc")
_PADDING = "-1"  # FAISS fills a short list with this integer
BORNE_OUT = "the labels name what is in"


class Wanted(NamedTuple):
    """What to take from a reply, beside ids and scores, and the keys that the user has named."""

    keys: frozenset[str] = frozenset()  # among texts, sources, pages and lines
    must_have_texts: bool = False  # then a bare string is a text
    must_have_ids: bool = False  # though a result names its file
    id_field: str | None = None
    text_field: str | None = None
    score_field: str | None = None
    page_field: str | None = None
    shared: bool = False  # whether a named key may be meant for another retriever
    files: Container[str] = ()  # every id and file that the labels name

    def fields(self) -> list[str]:
        text_field = self.text_field if "texts" in self.keys else None
        page_field = self.page_field if "pages" in self.keys else None
        return [field for field in (self.id_field, text_field, page_field, self.score_field) if field]


def wanted_by(labels: Labels, match: str = "") -> Wanted:
    by_files = match == "ids"
    keys = needs(labels)
    names = {name for query in labels.queries.values() for name in query.grades}
    files = {place.source for name in names for place in places_of(labels, name)} - {""}
    if "lines" in keys:
        files |= {with_lines(name).source for name in files}
    return Wanted(
        keys=keys | {"sources"} if by_files else keys,
        must_have_texts=bool(labels.targets and labels.targets.must_have_texts),
        must_have_ids=not (labels.targets or by_files),
        files=files,
    )


class Reply(NamedTuple):
    """An item for each result, repeats included. A list is empty if it was not asked for or cannot be filled."""

    doc_ids: Sequence[str] = ()
    texts: Sequence[str] = ()
    sources: Sequence[str] = ()
    pages: Sequence[Span | None] = ()
    lines: Sequence[Span | None] = ()
    scores: Sequence[scores.Score] = ()


def listing_of(reply: Any, wanted: Wanted, limit: int | None = None, labelled: Container[str] = ()) -> Listing:
    """The first `limit` results, without padding. `labelled` holds the ids that the labels have for this query."""
    found = Unwrapper(wanted.fields(), bool(wanted.keys), limit, labelled).listing(reply)
    size = len(found.results)
    while size and _is_padding(_find_id(found.results[size - 1], wanted.id_field)):
        size -= 1
    return Listing(found.results[:size], found.scores[:size])


def read(listing: Listing, wanted: Wanted) -> Reply:
    results = listing.results
    texts = _texts(results, wanted) if "texts" in wanted.keys else []
    sources = list(map(_source, results)) if "sources" in wanted.keys else []
    pages = _pages(results, wanted) if "pages" in wanted.keys else []
    lines = [_span(result, "line") for result in results] if "lines" in wanted.keys else []
    has_files = bool(sources) and all(sources)
    is_placed = has_files and any(lines) if wanted.must_have_ids else bool(texts or has_files or any(pages))
    doc_ids = _ids(results, wanted, texts, is_placed)
    if not (doc_ids or texts or any(pages) or any(lines)):  # only its file tells one result from another
        doc_ids = sources
    return Reply(
        doc_ids=doc_ids,
        texts=texts,
        sources=sources if any(sources) else [],
        pages=pages if any(pages) else [],
        lines=lines if any(lines) else [],
        scores=_scores(listing, wanted),
    )


def absent_fields(listing: Listing, wanted: Wanted) -> Iterator[tuple[str, str]]:
    """The flags that name a key which no result has, each with its key."""
    for flag in ("score_field", "page_field"):
        key = getattr(wanted, flag)
        is_beside = flag == "score_field" and listing.scores
        if key in wanted.fields() and not is_beside and not any(list(_values(each, [key])) for each in listing.results):
            yield flag, key


# ---- Looking through a result ------------------------------------------------------------------


def _places(item: Any, levels: int = 3) -> Iterator[Any]:
    """A result and the records in it that are about the same document."""
    yield item
    if is_row(item) and is_record(item[0]):  # (document, score)
        yield from _places(item[0], levels)
    nests = [nest for name in _NESTS if levels and is_record(nest := part(item, name))]
    for nest in nests or (_wrapped(item) if levels else ()):
        yield from _places(nest, levels - 1)


def _wrapped(item: Any) -> list[Any]:
    """The document of a result that is only a wrapper: one record, under any name, with a score and no words."""
    values = list(parts(item).values()) if is_record(item) else []
    records = list(filter(is_record, values))
    is_wrapper = len(records) == 1 and not any(isinstance(value, str) for value in values) and scores.are_in(item)
    return records if is_wrapper else []


def _single(value: Any) -> Any:
    """Lucene's engines give a field as a list of one."""
    return value[0] if type(value) is list and len(value) == 1 else value


def _values(item: Any, keys: Sequence[str]) -> Iterator[Any]:
    """What a result has under these names, the outermost first."""
    return (_single(value) for place in _places(item) for key in keys if (value := part(place, key)) is not None)


def _offered(item: Any) -> dict[str, Any]:
    """Every plain value of a result, under the name that a flag takes for it."""
    if is_row(item) and not has_fields(item):
        cells = {str(at): cell for at, cell in enumerate(item) if not is_record(cell)}
        return {**(_offered(item[0]) if is_record(item[0]) else {}), **cells}
    found = ((path, name, value) for path, inner in nested(item) for name, value in inner.items())
    return {
        ".".join((*path, name)): _single(value)
        for path, name, value in (found if is_record(item) else ())
        if value is not None and not is_record(value)
    }


def described(item: Any) -> str:
    keys = list(_offered(item)) if is_record(item) or is_row(item) and is_record(item[0]) else []
    return f"has the keys {keys!r:.400}" if keys else f"is {item!r:.80}"


def key_to_labels(results: Sequence[Any], files: Container[str]) -> str | None:
    """The key under which most of these results have an id or a file that the labels name.

    A small number is a label's id by chance, so it counts only under a name that fits an id.
    """
    keys = [
        key
        for result in results[:20]
        for key, value in _offered(result).items()
        if is_id(value) and str(value) in files and (not str(value).isdecimal() or _ID_WORD.fullmatch(words(key)))
    ]
    return max(keys, key=keys.count, default=None)


# ---- Ids ---------------------------------------------------------------------------------------


def _is_padding(value: Any) -> bool:
    return is_id(value) and not isinstance(value, (str, PurePath)) and str(value) == _PADDING


def _find_id(item: Any, field: str | None) -> Any:
    for name in ((field,) if field else _IDS) if type(item) is dict else ():  # the commonest case, quickly
        if item.get(name) is not None:
            return _single(item[name])
    if field:
        return next(_values(item, [field]), None)
    if is_id(item) or is_fraction(item) or isinstance(item, bool):
        return item
    if (value := next(_values(item, _IDS), None)) is not None:
        return value
    if not is_row(item):
        return part(item, "key") if len(names(item)) == 2 and scores.are_in(item) else None
    return None if _starts_with_index(item) else _find_id(item[0], None)


def _starts_with_index(row: Sequence[Any]) -> bool:
    """Whether the first cell only numbers the row, as in iterrows(), itertuples() and enumerate(results)."""
    if has_fields(row):
        return names(row)[:1] in (["Index"], ["index"])
    if len(row) != 2 or not is_record(row[1]):
        return False
    return hasattr(row[1], "iloc") or isinstance(row[0], int) and _find_id(row[1], None) not in (None, row[0])


def _ids(results: Sequence[Any], wanted: Wanted, texts: Sequence[str], is_placed: bool) -> list[str]:
    """Results that are placed by other means need no ids, and get none unless all have one."""
    field = None if wanted.shared and all(map(is_id, results)) else wanted.id_field
    found = [item if type(item) is str and not field else _find_id(item, field) for item in results]
    if is_placed and not field:
        is_text = any(map(operator.is_, found, texts))
        return [] if is_text or not all(is_id(value) and value != "" for value in found) else list(map(_id_text, found))
    for item, value in zip(results, found):
        if value is None:
            raise Failure(_lacks_id(item, field, key_to_labels(results, wanted.files)))
    return list(map(_id_text, found))


def _lacks_id(item: Any, field: str | None, likely: str | None) -> str:
    if not field and is_row(item) and _starts_with_index(item):
        return "a result starts with a row index; return the data frame or the results, or use --id-field"
    fitting = [key for key, value in _offered(item).items() if is_id(value) and _ID_WORD.fullmatch(words(key))]
    if likely:
        fix = f"{BORNE_OUT} {likely}, so pass --id-field {likely}"
    elif fitting:
        fix = f"name the id, as in {' or '.join(f'--id-field {key}' for key in fitting[:4])}"
    else:
        fix = "correct --id-field, or leave it out" if field else "name the id with --id-field"
    return f"a result has no {field or ' or '.join(_IDS[:4])}: it {described(item)}; {fix}"


def _id_text(value: Any) -> str:
    if isinstance(value, (bytes, bytearray, memoryview)):
        value = bytes(value).decode()
    if not is_id(value) or value == "":
        raise Failure(f"a result's id is {value!r:.80}; return text or an integer, or name the id with --id-field")
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, str):
        return str.__str__(value)
    return str(value if isinstance(value, UUID) else operator.index(value))


# ---- Scores, texts and sources -----------------------------------------------------------------


def _scores(listing: Listing, wanted: Wanted) -> list[scores.Score]:
    results, field = listing.results, wanted.score_field
    beside = list(map(scores.number, listing.scores))
    if field and results:
        named = [next(_values(result, [field]), None) for result in results]
        found = list(map(scores.number, named))
        if any(score is not None for score in found):
            return found
        if not (wanted.shared or (beside and scores.lists_among([field], ()))):
            raise Failure(f"no result has a number in {field}: one {described(results[0])}; correct --score-field")
    return beside if any(score is not None for score in beside) else scores.guessed(results)


def _text(item: Any, field: str | None) -> str | None:
    if not field and isinstance(item, str):
        return item
    values = list(_values(item, [field] if field else _TEXTS))
    values += [part(value, "text") for value in values if is_record(value)]  # as in content.text
    if texts := [value for value in values if isinstance(value, str)]:
        return max(texts, key=bool)  # the first that is not empty
    if not field and is_row(item) and not has_fields(item) and len(item) == 2 and is_fraction(item[1]):
        return _text(item[0], None)
    return None


def _texts(results: Sequence[Any], wanted: Wanted) -> list[str]:
    """Among results with text, one without is a picture or an empty chunk, and covers nothing."""
    field = wanted.text_field
    texts = [_text(result, field) for result in results]
    if not (wanted.must_have_texts or field) and results and texts[0] and texts[0] is _find_id(results[0], None):
        return []  # they are ids
    if any(text is not None for text in texts):
        return [text or "" for text in texts]
    if results and (wanted.must_have_texts or (field and not wanted.shared)):
        lacks = f"no text in {field}" if field else "no text"
        fix = "return the text, and name it with --text-field"
        raise Failure(f"a result has {lacks}: it {described(results[0])}; {fix}")
    return []


def _sources(item: Any) -> Iterator[Any]:
    for place in _places(item):
        # The `source` of a mere envelope is the cluster or the index.
        is_envelope = is_record(part(place, "fields")) and not any(part(place, name) for name in _TEXTS)
        yield from (part(place, name) for name in _SOURCES if not (is_envelope and name == "source"))
    for place in _places(item):
        if is_record(place):
            yield from (value for name, value in parts(place).items() if _OTHER_SOURCE.fullmatch(words(name)))
            yield part(part(place, "document"), "name")


def _source(item: Any) -> str:
    """A bare number is a source only if there is no other: one PDF reader keeps the page under that name."""
    number = ""
    for value in map(_single, _sources(item)):
        if isinstance(value, (str, PurePath)) and value != "":
            if not str(value).isdecimal():
                return _id_text(value)
            number = number or str(value)
    return number


# ---- Pages and lines ---------------------------------------------------------------------------

# For a unit, its keys as `words` spells them, the likeliest first. A label or a number counts from 1 more often than a
# bare `page` does, and a plural may be a count.
_BOUNDS = {
    "first": r"(start|first|from|begin)_{unit}(_number|_no)?|{unit}_(start|from|begin)",
    "last": r"(end|last|to)_{unit}(_number|_no)?|{unit}_(end|to)",
}
_WHOLE = (r"(.*document_)?{unit}_?(numbers?|num|no)", r"{unit}_label", r"{unit}", r"{unit}_(range|span)|{unit}s")


def _as_span(value: Any) -> Span | None:
    """None for a page such as "iv"."""
    if is_record(value):  # {"from": 4, "to": 9}
        value = [cell for cell in parts(value).values() if scores.number(cell) is not None]
    cells = list(value) if is_row(value) else [value]
    cells = [cell if isinstance(cell, str) else scores.number(cell) for cell in cells]
    with contextlib.suppress(ValueError):
        spans = list(map(span_of, cells))
        return min(first for first, _ in spans), max(last for _, last in spans)
    return None


def _span(item: Any, unit: str) -> Span | None:
    places = (place for place in _places(item) if is_record(place))
    found = [(words(name), value) for place in places for name, value in parts(place).items() if value is not None]

    def first_of(pattern: str) -> Any:
        return next((value for name, value in found if re.fullmatch(pattern.format(unit=unit), name)), None)

    first, last = map(first_of, _BOUNDS.values())
    if first is not None:
        return _as_span([first, first if last is None else last])
    for pattern in _WHOLE:
        if (value := first_of(pattern)) is not None:
            return _as_span(value)
    if unit == "page" and first_of("total_pages") and str(first_of("source")).isdecimal():
        return _as_span(first_of("source"))
    return None


def _pages(results: Sequence[Any], wanted: Wanted) -> list[Span | None]:
    if wanted.page_field:
        pages = [_as_span(next(_values(result, [wanted.page_field]), None)) for result in results]
        if any(pages) or not wanted.shared:
            return pages
    return [_span(result, "page") for result in results]
