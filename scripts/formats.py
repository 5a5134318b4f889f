"""Other tools' files to native records.

`_records` tells a file's format from its first lines, and yields records that evaluate.py then
checks like any others. Three readers feed it:

- columns without a header: TREC and MS MARCO
- tables with a header: CSV and TSV, BEIR's labels among them
- JSON: nested objects, golden questions, and one object for each query and document

Files with a row for each result arrive as stretches of rows, which are grouped by query and put
in order in one place. Regular files of columns have two quick ways, batches of short lists and
outlines of deep ones; on any doubt, both leave the lines to be read one by one.

Everything here is internal to the bundle.
"""

from __future__ import annotations

import contextlib
import csv
import math
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain, compress, count, groupby, islice, repeat, takewhile, zip_longest
from operator import gt, itemgetter, lt, ne, neg, sub
from typing import Any, NamedTuple, NoReturn, Optional, Protocol, cast

__all__: list[str] = []

_Json = dict[str, Any]
_Record = tuple[int, Any, Optional[tuple[Sequence[str], Sequence[int]]]]

_TITLE_NOTE = "skipped {n} title {n:line|lines}: {example}"
_COMMENT_NOTE = "skipped {n} comment {n:line|lines}"


class _Source(Protocol):
    """An open file, as evaluate.py hands it over."""

    kind: str  # labels, run, queries or docs
    format: str
    order: str
    top: int  # the first cutoff
    depth: int  # the deepest
    whole: bool
    max_line: int
    max_results: int
    json_errors: tuple[type[Exception], ...]
    fields: Mapping[str, str]
    wanted: Container[str] | None
    head: list[tuple[int, str]]
    take: Callable[[list[str], list[Any]], bool]

    def labelled(self, query: str) -> Iterable[str]: ...
    def blocks(self) -> Iterator[str]: ...
    def lines(self) -> Iterator[tuple[int, str]]: ...
    def json_lines(self) -> Iterator[tuple[int, Any]]: ...
    def text(self) -> str: ...
    def scan(self, text: str, start: int) -> tuple[Any, int]: ...
    def show(self, value: object) -> str: ...
    def is_error(self, value: object) -> bool: ...
    def identifier(self, line: int, what: str, value: object) -> str: ...
    def problem(self, line: int, cause: str, fix: str) -> None: ...
    def refuse(self, line: int, cause: str, fix: str) -> NoReturn: ...
    def refuse_json(self, line: int, error: Exception) -> NoReturn: ...
    def start_over(self) -> NoReturn: ...
    def tally(self, template: str, example: object = None, code: str = "", n: int = 1) -> None: ...
    def use_field(self, native: str, theirs: str) -> None: ...


def _records(source: _Source) -> Iterator[_Record]:
    """The file's records."""
    first = source.head[0][1].lstrip()
    if first.startswith("{") or re.match(r'\[\s*($|[\[\]{"])', first):
        return _json_records(source)
    if header := _find_header(source):
        rows, natives = _table_objects(source, *header)
        if source.kind in _PAIR_KEYS:
            return _row_records(source, rows, natives)
        return ((line, row, None) for line, row in rows)
    return _column_records(source) if source.kind in _PAIR_KEYS else _text_records(source)


# ---- Keys --------------------------------------------------------------------------------------

# Other names for each native key, compared without case, spaces or punctuation. Those after "|"
# are too general to compete: they count only where no other name is there.
_ALIASES = {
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
_DETAILS = {
    "labels": ("query", "category", "group"),
    "run": ("query", "category", "latency_ms", "filter", "error"),
}
# The keys of a record that stands for one query (or document), and of a row that stands for one pair.
_RECORD_KEYS = {
    "labels": ("query_id", "relevance", *_DETAILS["labels"]),
    "run": ("query_id", "doc_ids", *_DETAILS["run"]),
    "queries": ("query_id", *_DETAILS["labels"]),
    "docs": ("doc_id", "title", "text"),
}
_PAIR_KEYS = {
    "labels": ("query_id", "doc_id", "grade", *_DETAILS["labels"]),
    "run": ("query_id", "doc_id", "rank", "score", "distance", *_DETAILS["run"]),
}
_ID_OR_TEXT = {"query_id", "query"}  # one key may serve as both


def _fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@cache
def _names(native: str, pairs: bool) -> list[set[str]]:
    """A key's folded names, the specific ones and then the general ones."""
    tiers = [set(map(_fold, tier.split())) for tier in f"{native} {_ALIASES.get(native, '')}".split("|")]
    # In a row of pairs, "id" may be the query's, the document's or the row's, and "text" either's.
    return [tier - {"id", "text"} for tier in tiers] if pairs else tiers


def _candidates(source: _Source, keys: Sequence[str], native: str, pairs: bool) -> list[str]:
    """The keys that could hold a native key. --field settles it, and takes its key from any other use."""
    if theirs := source.fields.get(native):
        chosen = [key for key in keys if key == theirs] or [key for key in keys if _fold(key) == _fold(theirs)]
        if chosen:
            return chosen
    in_use = (_PAIR_KEYS if pairs else _RECORD_KEYS)[source.kind]
    taken = {_fold(name) for other, name in source.fields.items() if other in in_use and {other, native} != _ID_OR_TEXT}
    for tier in _names(native, pairs):
        if found := [key for key in keys if _fold(key) in tier - taken]:
            return found
    return []


def _listing(source: _Source, keys: Sequence[str]) -> str:
    return ", ".join(map(source.show, keys[:20])) + (", ..." if len(keys) > 20 else "")


def _match_keys(source: _Source, line: int, keys: Sequence[str], pairs: bool) -> dict[str, str]:
    """Which of the file's keys holds each native key. Refuses rather than guess."""

    def refuse(cause: str, native: str, otherwise: str = "") -> NoReturn:
        cause = f"{cause}; the keys are {_listing(source, keys)}"
        source.refuse(line, cause, f"name the right one with --field {native}=KEY{otherwise}")

    natives = (_PAIR_KEYS if pairs else _RECORD_KEYS)[source.kind]
    options = {native: found for native in natives if (found := _candidates(source, keys, native, pairs))}
    orders = [native for native in ("rank", "score", "distance") if native in options]
    named = [native for native in orders if native in source.fields]
    chosen = ["rank"] if "rank" in orders else named or orders
    if len(chosen) > 1:
        refuse("both a score and a distance could give the order", "score", " or --field distance=KEY")
    witnesses = [n for n in named or orders if chosen == ["rank"] != [n] and len(options[n]) == 1]
    witness = {"witness_" + native: options[native][0] for native in witnesses[:1]}
    options = {native: found for native, found in options.items() if native in chosen or native not in orders}
    for native, found in options.items():
        if len(found) > 1:
            refuse(f"{native} could be any of {_listing(source, found)}", native)
    matched = {native: found[0] for native, found in options.items()}
    if "query_id" not in matched and "query" in matched and source.kind != "queries" and "id" not in map(_fold, keys):
        matched["query_id"] = matched["query"]
    needed = natives[:2] if source.kind in _PAIR_KEYS else natives[:1]
    for native in (*needed, "grade") if "grade" in natives else needed:
        if native not in matched:
            refuse(f"no key holds the {native} of this {source.kind} file", native)
    if source.kind in ("queries", "docs") and len(matched) < 2:
        refuse("no key holds the text", "text" if source.kind == "docs" else "query")
    if "rank" in natives and not orders and source.order != "file":
        refuse("no rank, score or distance gives the order", "score", ", or pass --order file if the best comes first")
    for native, key in matched.items():
        if key != native or source.fields.get(native) == key:
            source.use_field(native, key)
    return {**matched, **witness}


# ---- Rows to records ---------------------------------------------------------------------------


# Rows of one query, as columns: the query, then lines, documents, values and TREC's unused ranks.
# A value is a grade or what orders a run, still as the file has it. Rows that are known to be in
# order have no values, and their documents are a list or an _Outline.
_Group = tuple[str, Sequence[int], Any, list[Any], list[str]]


class _Batch(NamedTuple):
    """Neighbouring rows of many queries, as columns. Short lists cost less when handled together."""

    first: int  # line
    queries: list[str]
    edges: list[int]  # where each query's rows start, and where the last ones end
    docs: list[str]
    values: list[str]
    ranks: list[str]

    def group(self, place: int) -> _Group:
        start, end = self.edges[place], self.edges[place + 1]
        lines = range(self.first + start, self.first + end)
        return self.queries[place], lines, self.docs[start:end], self.values[start:end], self.ranks[start:end]

    def groups(self) -> Iterator[_Group]:
        return map(self.group, range(len(self.queries)))


def _joined(source: _Source, group: _Group, more: _Group) -> _Group:
    (query, lines, docs, values, ranks), more = _unpacked(group), _unpacked(more)
    if type(lines) is range and type(more[1]) is range and lines.stop == more[1].start:
        lines = range(lines.start, more[1].stop)
    else:
        lines = lines if type(lines) is list else list(lines)
        lines.extend(more[1])
    docs += more[2]
    values += more[3]
    ranks += more[4]
    if len(docs) > source.max_results:
        cause = f"query {source.show(query)} is over the limit of {source.max_results:,} rows"
        source.refuse(lines[0], cause, "cut its list nearer to k")
    return query, lines, docs, values, ranks


def _held_groups(source: _Source, stretches: Iterable[_Group | _Batch]) -> Iterator[_Group]:
    """All of each query's rows, wherever in the file they are."""
    held: dict[str, _Group] = {}
    for item in stretches:
        for stretch in item.groups() if isinstance(item, _Batch) else [item]:
            query = stretch[0]
            held[query] = _joined(source, held[query], stretch) if query in held else stretch
    return iter(held.values())


def _groups(source: _Source, stretches: Iterable[_Group | _Batch]) -> Iterator[_Group | _Batch]:
    """All of each query's rows, as they come. If a query comes back, the file starts over to be held."""
    seen: set[str] = set()
    group: _Group | None = None
    for stretch in stretches:
        if group and group[0] == stretch[0]:
            group = _joined(source, group, stretch)
            continue
        queries = stretch.queries if isinstance(stretch, _Batch) else [stretch[0]]
        expected = len(seen) + len(queries)
        seen.update(queries)
        if len(seen) < expected:
            source.start_over()
        if group:
            yield group
        if isinstance(stretch, _Batch):
            group = None
            yield stretch
        else:
            group = stretch
    if group:
        yield group


def _number(source: _Source, line: int, what: str, value: object) -> float:
    """A finite number, or 0 after reporting the problem."""
    with contextlib.suppress(ValueError, OverflowError):
        plain = isinstance(value, (str, int, float)) and not isinstance(value, bool) and "_" not in str(value)
        if plain and math.isfinite(number := float(str(value))):
            return number
    state = "empty" if value is None else f"{source.show(value)}, not a finite number"
    source.problem(
        line, f"the {what} is {state}", "write a number such as 2 or 0.5, and check that no column has shifted"
    )
    return 0.0


def _sound_numbers(values: list[Any]) -> list[float]:
    """The values as finite numbers, or [] if any is in doubt."""
    try:
        sound = "_" not in "".join(values) if type(values[0]) is str else {*map(type, values)} <= {int, float}
        return numbers if sound and math.isfinite(sum(numbers := list(map(float, values)))) else []
    except (TypeError, ValueError, OverflowError):
        return []


def _numbers(source: _Source, lines: Iterable[int], what: str, values: list[Any]) -> list[float]:
    """The same as _number for each value, but quick when all are sound."""
    return _sound_numbers(values) or [_number(source, line, what, value) for line, value in zip(lines, values)]


_PLAIN_GRADES = {str(grade): grade for grade in range(5)}


def _grades(source: _Source, lines: Iterable[int], docs: list[str], values: list[Any]) -> _Json:
    """A negative whole grade is a judged miss, where trec_eval has it unjudged. The range is for evaluate to check."""
    try:
        return dict(zip(docs, map(_PLAIN_GRADES.__getitem__, values)))
    except (KeyError, TypeError):
        grades = [int(grade) if grade.is_integer() else grade for grade in _numbers(source, lines, "grade", values)]
    if negative := [place for place, grade in enumerate(grades) if grade < 0 and type(grade) is int]:
        source.tally("{n} negative {n:grade|grades} read as 0, judged and not relevant", n=len(negative))
        for place in negative:
            grades[place] = 0
    return dict(zip(docs, grades))


def _falls(scores: Sequence[float]) -> bytes:
    """A byte for each score: 1 if it is the last or above the next one, else 0. If they never rise, 0 is a tie."""
    return bytes(map(gt, scores, scores[1:])) + b"\1"


_TIES = re.compile(b"\0\0*")


def _untied(docs: list[str], falls: bytes) -> list[str]:
    """The documents with each tie in trec_eval's order, by id descending."""
    docs = docs.copy() if 0 in falls else docs
    for tie in _TIES.finditer(falls):
        docs[tie.start() : tie.end() + 1] = sorted(docs[tie.start() : tie.end() + 1], reverse=True)
    return docs


def _note_ties(source: _Source, query: str) -> None:
    template = (
        "{n} {n:query has|queries have} ties that reach the top k, such as {example}; "
        "they are ordered by document id, descending (--order file keeps the file's order)"
    )
    source.tally(template, query, "score_ties")


def _by_score(source: _Source, query: str, docs: list[str], scores: list[float]) -> tuple[list[str], bool]:
    """trec_eval's order, score descending and ties by id descending, and whether the scores were in it."""
    ordered = sorted(scores, reverse=True)
    falls = _falls(ordered)
    if 0 in falls[: source.depth]:
        _note_ties(source, query)
    if ordered == scores:
        return _untied(docs, falls), True
    return [doc for _, doc in sorted(zip(scores, docs), reverse=True)], False


@lru_cache(maxsize=2**8)
def _counting(first: int, size: int) -> str:
    return " ".join(map(str, range(first, first + size)))


def _counts_up(ranks: str, size: int) -> bool:
    """Whether that many ranks, joined by spaces, are 1, 2, 3 and so on, or the same from 0."""
    enough = _counting(int(not ranks.startswith("0")), 2 ** size.bit_length())  # few sizes, so few are kept
    return enough.startswith(ranks + " ")


def _check_ranks(source: _Source, group: _Group, scores: list[float], descending: bool) -> None:
    """TREC's rank column orders nothing, but one that disagrees with the scores suggests distances."""
    query, lines, _, _, ranks = group
    if not _counts_up(" ".join(ranks), len(ranks)):
        # A word here means that the columns have shifted, as after an id with a space in it.
        numbers = _numbers(source, lines, "rank", ranks)
        if not all(map(lt, numbers, numbers[1:])):
            by_rank = [score for _, score in sorted(zip(numbers, map(neg, scores)))]
            descending = by_rank == sorted(by_rank)
    if source.order == "score" and not descending:
        template = (
            "the ranks contradict the scores in {n} {n:query|queries}, such as {example}; the highest score "
            "was put first. If the scores are distances, pass --order file"
        )
        source.tally(template, query, "rank_contradicts_score")


def _check_rank_order(source: _Source, query: str, lines: Sequence[int], ranks: list[float]) -> None:
    """Ranks that give the order must be whole, or they would be scores read upside down."""
    if not all(map(float.is_integer, ranks)):
        line, rank = next(pair for pair in zip(lines, ranks) if not pair[1].is_integer())
        fix = "if the column holds scores, name it score in a header (query_id, doc_id, score)"
        source.refuse(line, f"the rank is {source.show(rank)}, not a whole number", fix)
    if source.order == "file" and ranks != sorted(ranks):
        source.tally(
            "--order file overrode the ranks in {n} {n:query|queries}, such as {example}", query, "rank_overridden"
        )
    elif min(ranks) > 1:
        template = "the ranks start above 1 in {n} {n:query|queries}, such as {example}; check that they are not scores"
        source.tally(template, query, "ranks_start_late")
    elif max(ranks) > len(ranks) > 1 and ranks[0] > ranks[-1] and ranks == sorted(ranks, reverse=True):
        template = (
            "the ranks fall, with gaps, in {n} {n:query|queries}, such as {example}; check that they are not scores"
        )
        source.tally(template, query, "ranks_fall")


def _check_scores(source: _Source, query: str, ranks: list[float], scores: list[Any]) -> None:
    """In a table the rank gives the order, but a score that disagrees suggests that one of them is upside down."""
    by_rank = [score for _, score in sorted(zip(ranks, map(neg, scores)))]
    if source.order == "score" and by_rank != sorted(by_rank):
        template = (
            "the ranks contradict the scores in {n} {n:query|queries}, such as {example}; the lowest rank "
            "was put first. To go by the scores, remove the rank column"
        )
        source.tally(template, query, "rank_contradicts_score")


def _ranked(source: _Source, group: _Group, by: str) -> Any:
    """A query's documents, best first. A query that will be skipped is left as it is."""
    query, lines, docs, values, ranks = group
    if by == "file" or not docs or (source.wanted is not None and query not in source.wanted):
        return docs
    if type(docs) is _Outline:
        if docs.tied:
            _note_ties(source, query)
        return docs
    values = _numbers(source, lines, by, values)
    if by == "rank":
        _check_rank_order(source, query, lines, values)
        if len(ranks) == len(values) and None not in ranks:
            _check_scores(source, query, values, ranks)
    descending = True
    if source.order == "score":
        docs, descending = _by_score(source, query, docs, values if by == "score" else list(map(neg, values)))
    if ranks and by == "score":
        _check_ranks(source, group, values, descending)
    return docs


def _record(source: _Source, group: _Group, by: str, ranked: list[str] | None = None) -> _Record:
    query, lines, docs, values, _ = group
    if by == "grade":
        return lines[0], {"query_id": query, "relevance": _grades(source, lines, docs, values)}, (docs, lines)
    return lines[0], {"query_id": query, "doc_ids": ranked or _ranked(source, group, by)}, (docs, lines)


def _batch_lists(source: _Source, batch: _Batch, by: str, cuts: list[slice]) -> list[list[str]]:
    """The batch's lists, each best first; or [] unless all scores are sound and all ranks count up."""
    ranks = batch.values if by == "rank" else batch.ranks
    counting = map(_counting, repeat(int(ranks[0] != "0")), map(sub, batch.edges[1:], batch.edges))
    if " ".join(ranks) != " ".join(counting):
        return []
    lists = list(map(batch.docs.__getitem__, cuts))
    if by == "score":
        if not (scores := _sound_numbers(batch.values)):
            return []
        falls = _falls(scores)
        for place, cut in enumerate(cuts):
            if 0 in falls[cut.start : cut.stop - 1]:
                lists[place] = _ranked(source, batch.group(place), by)
    return lists


def _batch_records(source: _Source, batch: _Batch, by: str) -> Iterable[_Record]:
    """Offer evaluate.py the whole batch. If either side has a doubt, it gets the records one by one."""
    cuts = list(map(slice, batch.edges, batch.edges[1:]))
    lists: list[list[str]] = []
    if by != "grade":
        lists = _batch_lists(source, batch, by, cuts)
        if lists and source.take(batch.queries, lists):
            return ()
    elif _PLAIN_GRADES.keys() >= set(batch.values):
        pairs = list(zip(batch.docs, map(_PLAIN_GRADES.__getitem__, batch.values)))
        labels = list(map(dict, map(pairs.__getitem__, cuts)))
        if sum(map(len, labels)) == len(pairs) and source.take(batch.queries, labels):
            return ()
    return (_record(source, group, by, ranked) for group, ranked in zip_longest(batch.groups(), lists))


def _pair_records(source: _Source, stretches: Iterable[_Group | _Batch], by: str) -> Iterator[_Record]:
    """A record for each query. `by` is what the values are: grade, score, rank, distance, or file for none."""
    for group in (_held_groups if source.whole else _groups)(source, stretches):
        if isinstance(group, _Batch):
            yield from _batch_records(source, group, by)
        else:
            yield _record(source, group, by)


def _stretches(rows: Iterable[tuple[str, int, str, Any, str]]) -> Iterator[_Group]:
    """Single rows, as stretches of neighbours that share a query."""
    for query, neighbours in groupby(rows, itemgetter(0)):
        while batch := list(islice(neighbours, 1000)):
            _, lines, docs, values, ranks = map(list, zip(*batch))
            yield query, lines, docs, values, ranks if ranks[0] != "" else []


# ---- Columns without a header ------------------------------------------------------------------


class _Layout(NamedTuple):
    """Where the columns are; the query is always the first."""

    name: str
    columns: str
    doc: int
    value: int
    by: str
    width: int

    def fits(self, cells: int) -> bool:
        """TREC lines may have extra columns."""
        return cells == self.width or cells > self.width > 3


_TREC_RUN = _Layout("TREC run", "query Q0 document rank score tag", 2, 4, "score", 6)
_TREC_QRELS = _Layout("TREC qrels", "query 0 document grade", 2, 3, "grade", 4)
_RANK_COLUMNS = _Layout("MS MARCO run", "query document rank", 1, 2, "rank", 3)
_GRADE_COLUMNS = _Layout("three-column labels", "query document grade", 1, 2, "grade", 3)
_SPACE = " \t\v\f\x1c\x1d\x1e\x1f"  # what str.split takes for white space in ASCII
_TOKEN = re.compile(f"[^{_SPACE}]+")  # a wide space such as U+3000 may be part of an id


def _tokens(line: str) -> list[str]:
    return line.split() if line.isascii() else _TOKEN.findall(line)


def _cells(line: str, layout: _Layout) -> list[str]:
    """In a three-column file, tabs allow ids with spaces."""
    cells = _tokens(line)
    if layout.width == 3 and len(cells) > 3 and line.strip(_SPACE).count("\t") == 2:
        return [cell.strip(_SPACE) for cell in line.strip(_SPACE).split("\t") if cell.strip(_SPACE)]
    return cells


def _is_comment(line: str) -> bool:
    return line.lstrip(_SPACE).startswith("#")


def _is_numeral(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)[-+]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", cell[:100]))


def _layout_of(line: str, kind: str, strict: bool = True) -> _Layout | None:
    """The layout that a line fits, maybe one for the other kind of file. `strict` wants TREC's Q0 or number."""
    cells, three = _tokens(line), _cells(line, _RANK_COLUMNS)
    marked = len(cells) > 3 and (cells[1].upper() == "Q0" or _is_numeral(cells[1]))
    if len(three) == 3 and not marked:
        return (_RANK_COLUMNS if kind == "run" else _GRADE_COLUMNS) if _is_numeral(three[2]) else None
    if len(cells) < 4 or not _is_numeral(cells[3]) or (strict and not marked):
        return None
    scored = len(cells) > 4 and _is_numeral(cells[4])
    if scored and (kind == "run" or (len(cells) > 5 and not _is_numeral(cells[5]))):
        return _TREC_RUN._replace(width=min(len(cells), 6))
    return _TREC_QRELS


def _find_layout(source: _Source) -> tuple[_Layout, int]:
    """The layout of most of the first lines, and the line where the data starts."""
    rows = [(number, line) for number, line in source.head if not _is_comment(line)]
    if not rows:  # a long comment fills the head
        rows = list(islice(((n, line) for n, line in source.lines() if not _is_comment(line)), 1))
    own = (_TREC_RUN, _RANK_COLUMNS) if source.kind == "run" else (_TREC_QRELS, _GRADE_COLUMNS)
    fits = [_layout_of(line, source.kind) for _, line in rows]
    if not any(fits):
        fits = [_layout_of(line, source.kind, strict=False) for _, line in rows]
    tabbed = [_is_tabbed(line) for _, line in rows]
    if any(tabs and _tokens(line)[1].upper() not in ("0", "Q0") for tabs, (_, line) in zip(tabbed, rows)):
        fits = [own[1] if tabs else fit for tabs, fit in zip(tabbed, fits)]  # "iphone 15 case" is one query, not TREC
    if not any(fits):
        number, line = (rows or source.head)[0]
        source.refuse(
            number,
            f"not a known format for a {source.kind} file; the line is {source.show(line)}",
            f"use JSON, the columns '{own[0].columns}' or '{own[1].columns}', or a table whose header names "
            "query_id and doc_id (--field query_id=COLUMN names any other)",
        )
    votes = Counter(filter(None, fits))
    layout = max(votes, key=lambda fit: (fit.name in (own[0].name, own[1].name), votes[fit], fit.width))
    first = fits.index(layout)
    if layout.name not in (own[0].name, own[1].name):
        cause = f"this {source.kind} file has the columns of {layout.name} ({layout.columns})"
        source.refuse(
            rows[first][0], cause, f"check that --qrels and --run are not swapped; it needs '{own[0].columns}'"
        )
    for fit, (number, line) in zip(fits[:first], rows):
        if (fit and fit.name == layout.name) or _is_damaged_row(line, rows[first][1]):
            return layout, number  # to be refused with its cause, not skipped
        source.tally(_TITLE_NOTE, line)
    return layout, rows[first][0]


def _is_tabbed(line: str) -> bool:
    """Whether tabs alone make three columns of a line, the last a number."""
    cells = [cell.strip(_SPACE) for cell in line.strip(_SPACE).split("\t")]
    return len(cells) == 3 and all(cells) and _is_numeral(cells[2])


def _is_damaged_row(line: str, good: str) -> bool:
    """Whether a line is built as a good row is, apart from digits. A title or a header is not."""
    cells, good_cells = _tokens(line), _tokens(good)
    if len(good_cells) > 3 and cells[1:2] == good_cells[1:2] and re.search(r"\d", "".join([cells[0], *cells[2:]])):
        return True
    if "\t" in good and any(map(_is_numeral, line.split("\t")[1:])):
        return True
    return re.sub(r"\d+", "0", cells[0]) == re.sub(r"\d+", "0", good_cells[0])


def _may_be_shifted(cells: Sequence[str], layout: _Layout) -> bool:
    """Whether a line would also fit if its document id held a space, as "q1 0 Chapter 3 1" does."""
    return len(cells) > layout.width > 3 and _is_numeral(cells[layout.value - layout.width])


def _sole_space(text: str) -> str:
    """The one character that separates columns in the text, a space or a tab; else ""."""
    spaces = [space for space in _SPACE + "\0" if space in text]
    return spaces[0] if spaces in ([" "], ["\t"]) else ""


def _grid(text: str, joint: str, space: str, width: int) -> list[str] | None:
    """Split rows that `joint` separates, all in one call. None unless each has `width` cells.

    A marker token stands after each row; the columns line up if every marker is where it should be.
    """
    marker = f"{space}\0{space}"
    marked = text.replace(joint, marker)
    growth = len(marker) - len(joint)
    joints = (len(marked) - len(text)) // growth if growth else marked.count("\0")
    tokens = marked.split(space)
    regular = len(tokens) == joints * (width + 1) + width and tokens[width :: width + 1].count("\0") == joints
    return tokens if regular and "\n" not in marked and all(tokens) else None


def _regular_block(first: int, text: str, layout: _Layout) -> Sequence[_Group | _Batch] | None:
    """The quick way through a block, if single spaces or tabs separate the columns and all lines end alike."""
    space = _sole_space(text)
    if not space:
        return None
    cells = text[: text.index("\n")].split(space)
    if not layout.fits(len(cells)) or not all(cells) or _may_be_shifted(cells, layout):
        return None
    width = layout.value + 1
    ending = space.join(["", *cells[width:]]) + "\n"  # unused columns, such as the tag, are the same on every line
    tokens = text.endswith(ending) and _grid(text[: -len(ending)], ending, space, width)
    if not tokens:
        return None
    queries, docs, values = (tokens[column :: width + 1] for column in (0, layout.doc, layout.value))
    ranks = tokens[3 :: width + 1] if layout.by == "score" else []
    edges = [0, *compress(count(1), map(ne, queries, queries[1:])), len(queries)]
    block = _Batch(first, list(map(queries.__getitem__, edges[:-1])), edges, docs, values, ranks)
    if "#" in text and any(query[0] == "#" for query in block.queries):
        return None
    if len(block.queries) < 4:
        return list(block.groups())
    # The first and the last query may have more rows in the blocks around this one.
    start, end = edges[1], edges[-2]
    columns = (column[start:end] for column in (docs, values, ranks))
    inner = _Batch(first + start, block.queries[1:-1], [edge - start for edge in edges[1:-1]], *columns)
    return [block.group(0), inner, block.group(len(block.queries) - 1)]


def _irregular_rows(
    source: _Source, first: int, text: str, layout: _Layout
) -> Iterator[tuple[str, int, str, str, str]]:
    for number, line in enumerate(text.split("\n"), first):
        if not line or line.isspace():
            continue
        cells = _cells(line, layout)
        if _is_comment(line):
            source.tally(_COMMENT_NOTE)
        elif not layout.fits(len(cells)):
            source.problem(
                number, f"the line has {len(cells)} columns, not {layout.width}", f"write '{layout.columns}'"
            )
        else:
            if _may_be_shifted(cells, layout):
                template = (
                    "{n} {n:line has|lines have} a number in an extra column, such as line {example}. If a document "
                    "id holds a space there, it was cut short: use a table with a header"
                )
                source.tally(template, number, "extra_columns")
            yield cells[0], number, cells[layout.doc], cells[layout.value], cells[3] if layout.by == "score" else ""


def _blocks_from(source: _Source, start: int) -> Iterator[str]:
    above = start - 1
    for text in source.blocks():
        if above:
            text, above = "".join(text.split("\n", above)[above:]), max(0, above - text.count("\n"))
        if text:
            yield text


def _column_blocks(source: _Source, layout: _Layout, first: int) -> Iterator[Iterable[_Group | _Batch]]:
    blocks, deep = _blocks_from(source, first), layout.by == "score" and not source.whole
    misses: Counter[object] = Counter()
    for text in _recut(blocks) if deep else blocks:
        if stretches := (deep and _outlined(source, first, text, misses)) or _regular_block(first, text, layout):
            yield stretches
            first = cast(_Group, stretches[-1])[1][-1] + 1
        else:
            yield () if text.isspace() else _stretches(_irregular_rows(source, first, text, layout))
            first += text.count("\n")


def _column_records(source: _Source) -> Iterator[_Record]:
    layout, start = _find_layout(source)
    source.format = layout.name
    above = sum(_is_comment(line) for _, line in takewhile(lambda row: row[0] < start, source.lines()))
    if above:
        source.tally(_COMMENT_NOTE, n=above)
    return _pair_records(source, chain.from_iterable(_column_blocks(source, layout, start)), layout.by)


def _text_records(source: _Source) -> Iterator[_Record]:
    """An id, a tab and the text, as in TREC topics and MS MARCO's collection."""
    source.format = "TSV"
    keys = ("doc_id", "text") if source.kind == "docs" else ("query_id", "query")
    start, good = next(((number, line) for number, line in source.head if "\t" in line.strip()), (0, ""))
    for number, line in source.lines():
        cells = [cell.strip() for cell in line.strip(" ").split("\t")]
        if len(cells[0]) > 2 and all(re.fullmatch('".*"', cell) for cell in cells):  # saved with every cell quoted
            cells = [cell[1:-1].replace('""', '"') for cell in cells]
        if number < start and not _is_damaged_row(line, good):
            source.tally(_TITLE_NOTE, line)
        elif len(cells) < 2 or (source.kind == "queries" and any(cells[2:])):
            cause = "the line has no tab" if len(cells) < 2 else "the line has more than two columns"
            source.problem(number, cause, f"write an id, a tab and the text, or add a header with {' and '.join(keys)}")
        else:
            yield number, {keys[0]: cells[0], keys[1]: " ".join(cells[1:])}, None


# ---- Deep TREC runs: outlines ------------------------------------------------------------------
#
# With a thousand results a query, most of the time goes into making an object of every cell, though
# only the top and the labelled documents count. So a deep list is checked in bulk, as bytes, and
# only its outline is kept. Nothing here reports a problem: a list with any doubt, or whose scores
# rise anywhere, is read as rows like the rest.

_DEEP = range(7_000, 250_000)  # characters in one query's lines; outside this, an outline saves nothing
_FIRST_CELL = re.compile(r"\S{0,200}\s?")


class _Outline(NamedTuple):
    """What matters of a list with distinct documents, ranks that count up and scores that never rise."""

    ranks: dict[str, int]  # in order, of at least the top and the labelled documents
    length: int
    tied: bool  # within the deepest cutoff
    text: str


# A list's documents as keys that are quick to make; an id's key; the ids of some keys, one on each
# line; and the list's falls, as from _falls_near.
_Keyed = tuple[
    Sequence[bytes], Callable[[str], bytes], Callable[[Sequence[bytes]], bytes], Callable[[int, list[int]], bytes]
]


def _recut(blocks: Iterable[str]) -> Iterator[str]:
    """The same lines, cut so that those of a deep list stand together and alone."""
    held, usual = "", 0
    for block in blocks:
        text, start, held = held + block, 0, ""
        while start < len(text):
            query = _FIRST_CELL.match(text, start)
            assert query  # the pattern matches the empty string
            end, reach = start, usual + 500  # lists are much alike, so look where the last one ended
            while text.startswith(query[0], end):
                end = text.index("\n", text.rfind("\n" + query[0], end, end + reach) + 1 or end) + 1
                reach *= 2
            if end == len(text) and end - start < _DEEP.stop:
                held = text[start:]
                break
            usual, end = end - start, end if end - start in _DEEP else len(text)
            yield text[start:end]
            start = end
    if held:
        yield held


def _outlined(source: _Source, first: int, text: str, misses: Counter[object]) -> list[_Group]:
    """One query's lines as a group with an _Outline, or [] unless they are many and wholly regular."""
    space = _sole_space(text) if len(text) in _DEEP else ""
    cells = text[: text.index("\n")].split(space) if space else []
    if len(cells) < 6 or not all(cells) or cells[0][0] == "#" or _may_be_shifted(cells, _TREC_RUN):
        return []
    # Every line must repeat the first one's text before the document and after the score.
    opening, ending = f"{cells[0]}{space}{cells[1]}{space}", f"{space}{space.join(cells[5:])}\n"
    for read in (_keyed_by_table, _keyed_by_cells) if text.endswith(ending) else ():
        misses[read] += 1
        if misses[read] < 4 or misses[read] % 50 == 0:  # a way that keeps failing is tried only now and then
            keyed = read(text[len(opening) : -len(ending)], ending + opening, space.encode())
            if outline := keyed and _outline(source, cells[0], keyed, text):
                misses[read] = 0
                return [(cells[0], range(first, first + outline.length), outline, [], [])]
    return []


def _outline(source: _Source, query: str, keyed: _Keyed, text: str) -> _Outline | None:
    keys, key_of, ids_of, falls_near = keyed
    size, known = len(keys), set(keys)
    if len(known) < size or key_of("") in known:
        return None
    found = {key: doc for doc in source.labelled(query) if (key := key_of(doc)) in known and "\0" not in doc}
    places = sorted(map(keys.index, found) if len(found) < 4 else compress(count(), map(found.__contains__, keys)))
    falls = falls_near(source.depth, places) if source.order == "score" else b"\1" * size
    ranks: dict[str, int] = {}
    end = 0
    for place in [min(source.top, size) - 1, *places]:
        if place < end:
            continue
        # From the top, or else from the first document that this one ties with, to the last such.
        start, end = end and falls.rindex(1, 0, place) + 1, falls.index(1, place) + 1
        if start and end == start + 1:
            ranks[found[keys[place]]] = end
        else:
            docs = ids_of(keys[start:end]).decode("utf-8", "surrogatepass").split("\n")
            ranks.update(zip(_untied(docs, falls[start:end]), count(start + 1)))
    return _Outline(ranks, size, 0 in falls[: source.depth], text)


def _unpacked(group: _Group) -> _Group:
    """The group as plain rows, for an outlined query that turned out to have more of them."""
    query, lines, outline, _, _ = group
    if type(outline) is not _Outline:
        return group
    _, _, docs, ranks, scores, *_ = map(list, zip(*map(_tokens, outline.text[:-1].split("\n"))))
    return query, lines, docs, scores, ranks


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=8)
def _padder(width: int, rows: int) -> struct.Struct:
    """Packs that many byte strings into a table, each cut or padded to the width."""
    return struct.Struct(f"{width}s" * rows)


# ---- Deep TREC runs: scores with any number of decimals ----------------------------------------

_DIGITS = b"0123456789"
_WHOLE_PART = re.compile(rb"(?P<sign>-?)\d{1,6}\.")


def _keyed_by_cells(body: str, joint: str, space: bytes) -> _Keyed | None:
    """Read "document rank score" rows between joints, without turning each score into a number."""
    rows = _utf8(body).rsplit(_utf8(joint))  # in a long text, split prepares a costlier search for every row
    marked = (b"\f" + space).join(rows) + b"\f"  # shows where the rows end, and float takes it for a space
    cells = marked.split(space)
    if len(cells) != 3 * len(rows) or b"\n" in marked:
        return None
    scores = cells[2::3]
    if not (_counts_up(b" ".join(cells[1::3]).decode("latin-1"), len(rows)) and _never_rise(scores)):
        return None
    return cells[::3], _utf8, b"\n".join, partial(_falls_near, scores)


def _never_rise(scores: list[bytes]) -> bool:
    """Whether the scores are marked decimals like 10.5, 9.75, -0.125, and in such an order.

    Among those with the same sign and the point in the same place, text order is number order.
    """
    heads, start = _padder(8, len(scores)).pack(*scores), 0
    while start < len(scores):
        whole = _WHOLE_PART.match(scores[start])
        if not whole:
            return False
        points, firsts = heads[8 * start + whole.end() - 1 :: 8], heads[8 * start :: 8]
        size = len(points) - max(len(points.lstrip(b".")), len(firsts.lstrip(whole["sign"] or _DIGITS)))
        alike = scores[start : start + size]
        if b"".join(alike).translate(None, _DIGITS) != (whole["sign"] + b".\f") * size:
            return False
        if sorted(alike, reverse=not whole["sign"]) != alike or (start and float(alike[0]) > float(scores[start - 1])):
            return False
        start += size
    return True


def _falls_near(scores: list[bytes], depth: int, places: Iterable[int]) -> bytes:
    """_falls for scores that never rise, with the ties marked only down to `depth` and around the places."""
    falls = bytearray(_falls(list(map(float, scores[:depth]))).ljust(len(scores), b"\1"))
    end = 0
    for place in sorted([min(depth, len(scores)) - 1, *places]):
        if place >= end:
            start, end, score = place, place + 1, float(scores[place])
            while start and float(scores[start - 1]) == score:
                start -= 1
            while end < len(scores) and float(scores[end]) == score:
                end += 1
            falls[start : end - 1] = bytes(end - 1 - start)
    return bytes(falls)


# ---- Deep TREC runs: scores with a fixed number of decimals ------------------------------------
#
# Here ranks and scores need no objects at all. Each row is reversed, which puts its cells of known
# width first, and padded:
#
#     q1 Q0 d307 9 10.25 tag          52.01 9 703d....
#     q1 Q0 d8 10 9.75 tag     ->     57.9 01 8d......
#
# One slice of that table takes a character from every row, to be checked for all rows at once.

_MAX_ROW = 400  # bytes; one very long id must not widen every row
_RANK_ROOM = 6  # the digits of the deepest rank within _DEEP, and a space
_SCORE_SPREAD = 3  # how many digits more than another a score may have
# Down to the units digit. With _SCORE_SPREAD that makes 15 digits, so different scores are different doubles.
_DECIMALS = re.compile(rb"(\d{1,11}\.)?\d")


def _keyed_by_table(body: str, joint: str, space: bytes) -> _Keyed | None:
    """Read "document rank score" rows between joints. A key is an id that is reversed and padded."""
    data = bytearray(body, "utf-8", "surrogatepass")
    data.reverse()  # twice as quick as a slice
    padded = _table(bytes(data).rsplit(_utf8(joint)[::-1]))
    scored = padded and _cut_scores(*padded, space)
    if not (padded and scored):
        return None
    (_, width), (table, falls, cut) = padded, scored
    room = width - cut - _RANK_ROOM
    keys = _documents(table, width, room, space) if room > 0 else None
    if not keys:
        return None
    return (
        keys,
        lambda doc: _utf8(doc)[::-1].ljust(room, b"\0"),
        lambda some: b"\n".join(some[::-1]).translate(None, b"\0")[::-1],
        lambda *_: falls,
    )


def _table(rows: list[bytes]) -> tuple[bytes, int] | None:
    """The rows, last first, padded so that every id fits the room that _keyed_by_table allows; and their width."""
    rows.reverse()
    spare = _RANK_ROOM + _SCORE_SPREAD - 2  # a row has a digit of its rank and the space already
    for sample in (rows[::64], rows):  # measure every row only if the sample's width is too small
        width = max(map(len, sample)) + spare + 1
        if width <= _MAX_ROW:
            table = _padder(width, len(rows)).pack(*rows)
            if table[width - spare :: width] == bytes(len(rows)):
                return table, width
    return None


def _cut_scores(table: bytes, width: int, space: bytes) -> tuple[bytearray, bytes, int] | None:
    """Shift scores like 10.25, 10.00, 9.75 off the rows. Gives the new table, the falls and the longest shift.

    Each row then ends with the score of the next, in the place of some of its padding.
    """
    rows = size = len(table) // width
    units = _DECIMALS.match(table)
    if not units:
        return None
    cut = units.end()
    columns = [table[at::width] for at in range(cut)]
    if cut > 1 and columns.pop(-2) != b"." * size:
        return None
    pieces: list[bytes | memoryview] = []
    while rows and cut <= units.end() + _SCORE_SPREAD:  # a further digit, which only the first rows have
        column = table[cut : rows * width : width].rstrip(space)
        cut += 1
        if len(column) < rows:
            pieces[:0] = memoryview(table)[len(column) * width + cut : rows * width], bytes(cut)
        if rows := len(column):
            columns.append(column.ljust(size, b"0"))
    falls = not rows and b"".join(columns).isdigit() and _column_falls(reversed(columns), size)
    return (bytearray().join(pieces), falls, cut) if falls else None


@lru_cache(maxsize=8)
def _top_bits(size: int) -> int:
    return int.from_bytes(b"\x80" * size, "little")


def _column_falls(columns: Iterable[bytes], size: int) -> bytes | None:
    """_falls for numerals given as columns of digits, the most significant first; or None if they rise.

    A column is one large integer with a byte for each row. Each byte of `drop` is 128 plus the digit
    minus the next row's, so none borrows from a neighbour, and its top bit tells which is larger.
    """
    tied = top_bits = _top_bits(size)
    twice = top_bits << 1
    for column in columns:
        digits = int.from_bytes(column, "little")
        drop = top_bits + digits - (digits >> 8)
        if tied & drop != tied:
            return None
        tied &= twice - drop
    return ((tied ^ top_bits) >> 7).to_bytes(size, "little")


class _RankPlan(NamedTuple):
    """How to read a table whose rows start with ranks that count up. Most lists of a run share one."""

    columns: Callable[[bytearray], tuple[bytearray, ...]]
    expected: tuple[bytes, ...]
    gaps: list[tuple[slice, bytes]]  # the spaces after the scores and the ranks, with padding to overwrite them
    documents: struct.Struct


@lru_cache(maxsize=8)
def _rank_plan(size: int, width: int, room: int, first: int, space: bytes) -> _RankPlan:
    columns, expected, gaps = [], [], [(slice(width - 1, None, width), bytes(size))]
    layout, start, digits = "", 0, 0
    while start < size:  # the ranks with one digit, then two, and so on
        digits += 1
        end = min(size, 10**digits - first)
        ranks = _numerals(start + first, 10**digits)[: digits * (end - start)]
        columns += [slice(start * width + at, end * width, width) for at in range(digits + 1)]
        expected += [*(ranks[at::digits] for at in reversed(range(digits))), space * (end - start)]
        gaps.append((columns[-1], bytes(end - start)))
        layout += f"{digits + 1}x{room}s{width - room - digits - 1}x" * (end - start)
        start = end
    return _RankPlan(itemgetter(*columns), tuple(expected), gaps, struct.Struct(layout))


@cache
def _numerals(start: int, end: int) -> bytes:
    return "".join(map(str, range(start, end))).encode()


def _documents(table: bytearray, width: int, room: int, space: bytes) -> tuple[bytes, ...] | None:
    """Each row's id in `room` bytes, if the row has just that after a rank that counts from 0 or 1."""
    plan = _rank_plan(len(table) // width, width, room, int(table[:1] != b"0"), space)
    if plan.columns(table) != plan.expected:
        return None
    for gap, padding in plan.gaps:
        table[gap] = padding
    return None if space in table or b"\n" in table else plan.documents.unpack(table)


# ---- Tables with a header ----------------------------------------------------------------------

_NUMERIC = ("grade", "rank", "score", "distance", "latency_ms")
_NULLS = ("", "NULL", "null", "\\N")  # as SQL clients write an absent value
_NOT_MEASURED = ("nan", "na", "<na>", "none")  # and as pandas does


def _find_header(source: _Source) -> tuple[int, str] | None:
    """The line and the separator of the header: the first line with the most known column names."""
    pairs = source.kind in _PAIR_KEYS
    natives = (_PAIR_KEYS if pairs else _RECORD_KEYS)[source.kind]
    known = {name for native in natives for tier in _names(native, False) for name in tier}
    known.update(map(_fold, source.fields.values()))
    best, header = 0, None
    for number, line in source.head:
        for separator in ",\t;|":
            cells = line[:10_000].split(separator)
            names = len(known.intersection(map(_fold, cells)))
            comment = pairs and line.startswith("#") and _layout_of(source.head[-1][1], source.kind)
            # One known name makes a header only in a line that cannot be data.
            if names == 1 and (any(map(str.isdigit, line[:10_000])) or (separator == "\t" and not pairs)):
                continue
            if len(cells) > 1 and names > best and not comment:
                best, header = names, (number, separator)
    if best == 1 and any(_layout_of(line, source.kind) for _, line in source.head) and header and header[1] != "\t":
        return None  # a title above columns
    return header or (_spaced_header(source) if pairs else None)


def _spaced_header(source: _Source) -> tuple[int, str] | None:
    """A header with spaces between its names, unless the columns are where they would be without one."""
    for (number, line), (_, below) in zip(source.head, source.head[1:]):
        names = _tokens(line)
        found = {n: keys[0] for n in _PAIR_KEYS[source.kind] if (keys := _candidates(source, names, n, True))}
        places = {native: names.index(key) for native, key in found.items()}
        if len(names) != len(_tokens(below)) or any(map(_is_numeral, names[:1] + names[2:])) or _is_comment(line):
            continue
        if len(found) > 1 or found.keys() & _NUMERIC:
            layout = _layout_of(below, source.kind, strict=False)
            usual = {"query_id": 0, "query": 0, "doc_id": layout.doc, layout.by: layout.value} if layout else {}
            if layout and layout.by == "score":
                usual["rank"] = 3
            if not layout or any(usual.get(native) != at for native, at in places.items() if at < layout.width):
                return number, " "
    return None


def _table_rows(source: _Source, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the rows that hold data, each as wide as the header."""
    csv.field_size_limit(source.max_line)
    lines = (line + "\n" for text in _blocks_from(source, start) for line in text[:-1].split("\n"))
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    number = start
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if not header:
                header = cells
                yield number, header
            elif cells == header:
                source.tally("skipped {n} repeated {n:header|headers}")
            elif any(cells[len(header) :]):
                cause = f"the row has {len(cells)} cells and the header {len(header)}"
                source.problem(number, cause, f"put double quotes around any cell that holds {source.show(separator)}")
            elif not "".join(cells).strip("-+:" if separator == "|" else ""):
                pass  # an empty row, or a rule that an SQL client drew
            elif len(cells) > 1:
                yield number, cells + [""] * (len(header) - len(cells))
            elif re.fullmatch(r"#.*|\(\d+ rows?\)", cells[0]):
                source.tally(_COMMENT_NOTE)
            else:
                source.problem(number, f"the row has only the cell {source.show(cells[0])}", "complete or remove it")
            number = start + reader.line_num
    except csv.Error as error:
        source.refuse(
            number, f"the row cannot be split ({error})", "close every quoted cell, and double the quotes inside it"
        )


class _NumberColumn:
    """Turns decimal commas into points, and stops where a mark could separate thousands instead."""

    def __init__(self, source: _Source, native: str, separator: str) -> None:
        self.source = source
        self.marks: dict[str, int] = {}
        self.doubt: tuple[int, str] | None = None
        self.settled = False
        # Semicolons imply decimal commas, so a point in a rank separates thousands. Elsewhere a comma may.
        self.doubtful_mark = "," if separator != ";" else "." if native == "rank" else ""

    def read(self, line: int, cell: str) -> str:
        mark = "," if "," in cell else "."
        if mark not in cell:
            return cell
        self.marks.setdefault(mark, line)
        if len(self.marks) > 1:
            cause = f"{self.source.show(cell)} has another decimal mark than line {min(self.marks.values())}"
            self.source.refuse(line, cause, "use one decimal mark, and no thousands separators")
        if mark == self.doubtful_mark and not self.settled:
            self.settled = not re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell)  # 0,5 shows what 1,234 means
            self.doubt = None if self.settled else self.doubt or (line, cell)
        return cell.replace(",", ".")

    def finish(self) -> None:
        if self.doubt:
            cause = f"{self.source.show(self.doubt[1])} could have a decimal mark or a thousands separator"
            self.source.problem(self.doubt[0], cause, "save the numbers with a decimal point and without separators")


def _table_objects(source: _Source, start: int, separator: str) -> tuple[Iterator[tuple[int, _Json]], Container[str]]:
    """The rows under native keys, with None for an empty cell; and which keys the table has."""
    source.format = "TSV" if separator == "\t" else "CSV"
    above = [(number, line) for number, line in source.head if number < start and line.strip(separator + " ")]
    for _, line in above:
        source.tally(_TITLE_NOTE, line)
    rows = _table_rows(source, start, separator)
    _, header = next(rows, (start, [""]))
    columns = {n: header.index(key) for n, key in _match_keys(source, start, header, source.kind in _PAIR_KEYS).items()}
    for number, line in above:
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
        held = {native: cells[column].strip() for native, column in columns.items() if column < len(cells)}
        needed = [native for native in columns if native in ("query_id", "doc_id", *_NUMERIC[:-1])]
        sound = all(_is_numeral(held.get(n, "")) if n in _NUMERIC else held.get(n) for n in needed)
        if sound and len(needed) > 1 and len(cells) <= len(header) and not _is_comment(line):
            source.refuse(
                number, f"a row of data stands above the header on line {start}", "move the header to the top"
            )
    numbers = {native: _NumberColumn(source, native, separator) for native in columns if native in _NUMERIC}

    def objects() -> Iterator[tuple[int, _Json]]:
        for line, cells in rows:
            row: _Json = {native: cells[column] for native, column in columns.items()}
            for native, cell in row.items():
                absent = cell in _NULLS and (not cell or native not in ("query_id", "doc_id", "query"))
                if absent or (native == "latency_ms" and cell.casefold() in _NOT_MEASURED):
                    row[native] = None
                elif native in numbers:
                    row[native] = numbers[native].read(line, cell)
            yield line, row
        for column in numbers.values():
            column.finish()

    return objects(), columns


def _pair_rows(
    source: _Source, rows: Iterable[tuple[int, _Json]], by: str, details: dict[str, _Json]
) -> Iterator[tuple[str, int, str, Any, Any]]:
    """The rows that name a pair. What any row says of its query as a whole goes into `details`."""
    for line, row in rows:
        query = source.identifier(line, "query_id", row.get("query_id"))
        if not query:
            continue
        _note_details(source, line, row, details.setdefault(query, {"line": line}), query)
        doc, value = row.get("doc_id"), row.get(by)
        if value is None and by == "grade":
            template = "{n} {n:row has|rows have} no grade and {n:stays|stay} unjudged, such as line {example}"
            source.tally(template, line, "empty_grades")
        elif value is None and (doc is None or doc in _NULLS):
            source.tally("{n} {n:row names|rows name} no document, for a query without results")
        elif doc := source.identifier(line, "doc_id", doc):
            yield query, line, doc, value, _witness(row) if by == "rank" else ""


def _witness(row: _Json) -> float | None:
    """The score that stands beside a rank, higher being better, if there is one."""
    for key, sign in (("witness_score", 1), ("witness_distance", -1)):
        if _is_numeral(cell := str(row.get(key))):
            return sign * float(cell.replace(",", "."))
    return None


def _note_details(source: _Source, line: int, row: _Json, known: _Json, query: str) -> None:
    for key in _DETAILS[source.kind]:
        value = row.get(key)
        if value is None or (key == "error" and not source.is_error(value)):
            continue
        if key == "latency_ms":
            value = _number(source, line, key, value)
        if known.setdefault(key, value) != value:
            cause = f"the {key} of {source.show(query)} is {source.show(value)} here, {source.show(known[key])} above"
            source.problem(line, cause, "give one value for each query, on any or all of its rows")


def _row_records(source: _Source, rows: Iterable[tuple[int, _Json]], natives: Container[str]) -> Iterator[_Record]:
    """Records from rows with native keys, one row for each query and document."""
    by = next((native for native in ("grade", "rank", "score", "distance") if native in natives), "file")
    if source.kind == "run" and source.order == "score":
        source.tally("ordered by {example}", by)
    details: dict[str, _Json] = {}
    done: dict[str, int] = {}
    for line, record, pairs in _pair_records(source, _stretches(_pair_rows(source, rows, by, details)), by):
        query = record["query_id"]
        record.update(item for item in details[query].items() if item[0] != "line")
        done[query] = len(details[query])
        if query[0] == "'" or any(doc[0] == "'" for doc in record.get("relevance", ())):
            template = "ids start with an apostrophe in {n} {n:query|queries}; a label sheet needs label.py merge"
            source.tally(template, code="guarded_ids")
        yield line, record, pairs
    for query, known in details.items():
        if query not in done:
            empty: _Json = {"relevance": {}} if by == "grade" else {"doc_ids": []}
            yield known.pop("line"), {"query_id": query, **empty, **known}, ([], [])
        elif done[query] < len(known):  # a later row without a document had more to say
            source.start_over()


# ---- JSON --------------------------------------------------------------------------------------

_GAP = re.compile(r"\s*([,:\]}]?)\s*")


def _members(source: _Source, text: str, start: int) -> Iterator[tuple[int, Any, Any, int]]:
    """The line, key, value and position of each member of the object or array at `start`.

    Parsing member by member gives each its line, and never holds a whole large run as objects.
    """
    closer = "}" if text[start] == "{" else "]"
    line, counted, at = 1, 0, start + 1

    def step(allowed: Container[str]) -> str:
        nonlocal at
        gap = _GAP.match(text, at)
        assert gap  # the pattern matches the empty string
        if gap[1] not in allowed:
            found = (
                source.show(text[gap.start(1) : gap.start(1) + 20])
                if gap.start(1) < len(text)
                else "the end of the file"
            )
            fix = "check the commas and brackets, and that the file is complete"
            source.refuse(text.count("\n", 0, gap.start(1)) + 1, f"not valid JSON: did not expect {found}", fix)
        at = gap.end()
        return gap[1]

    mark = step(("", closer))
    while mark != closer:
        line, counted, key = line + text.count("\n", counted, at), at, None
        try:
            if closer == "}":
                key, at = source.scan(text, at)
                step((":",) if isinstance(key, str) else ())
            begin = at
            value, at = source.scan(text, at)
        except source.json_errors as error:
            source.refuse_json(getattr(error, "lineno", line), error)
        yield line, key, value, begin
        mark = step((",", closer))
    if at < len(text) and not text[:start].strip():
        step(())


def _is_json_lines(source: _Source) -> bool:
    lines = [line.strip() for _, line in source.head[:2]]
    return len(lines) == 2 and lines[0][0] == "{" and lines[0][-1] not in "[{,:" and lines[1][0] not in '",]}'


def _json_records(source: _Source) -> Iterator[_Record]:
    if _is_json_lines(source):
        source.format = "JSONL"
        return _object_records(source, source.json_lines())
    source.format = "JSON"
    text = source.text()
    start = len(text) - len(text.lstrip())
    if text[start] == "{":
        sample = list(islice(_members(source, text, start), 30))
        lists = [member for member in sample if _holds_records(source, member[2])]
        if len(lists) > 1:
            cause = f"the records could be under any of {_listing(source, [key for _, key, _, _ in lists])}"
            source.refuse(lists[1][0], cause, "keep one list, or write the file as that list alone")
        if lists:
            source.tally("only the list under {example} was read", lists[0][1])
            start = lists[0][3]
        elif _is_record(source, {key: value for _, key, value, _ in sample}):
            members = list(_members(source, text, start))
            if len({key for _, key, _, _ in members}) < len(members):
                source.refuse(members[0][0], "a key is repeated in one JSON object", "keep one of them")
            return _object_records(source, [(members[0][0], {key: value for _, key, value, _ in members})])
        else:
            return _nested_records(source, _members(source, text, start))
    return _object_records(source, ((line, value) for line, _, value, _ in _members(source, text, start)))


def _is_record(source: _Source, value: _Json) -> bool:
    """Whether an object names a query by a key of its own, rather than map many ids to their data."""
    keys = [key for key, inner in value.items() if not isinstance(inner, (dict, list))]
    natives = ("doc_id",) if source.kind == "docs" else ("query_id", "query")
    return any(_candidates(source, keys, native, False) for native in natives)


def _holds_records(source: _Source, value: object) -> bool:
    """Whether a value is a list like {"cases": [...]} has, rather than one query's results."""
    if not (isinstance(value, list) and value and isinstance(value[0], dict) and _is_record(source, value[0])):
        return False
    return any(_candidates(source, list(value[0]), native, False) for native in _RECORD_KEYS[source.kind][1:3])


def _native_list(source: _Source, line: int, query: object, value: object) -> _Record:
    """One query's labels or results, from a list of ids or from an object of numbers."""
    if source.kind == "labels":
        rows = None
        if isinstance(value, list):
            docs = list(filter(None, [source.identifier(line, "a document id", doc) for doc in value]))
            value, rows = dict.fromkeys(docs, 1), (docs, [line] * len(docs))
        elif isinstance(value, dict):
            value = _grades(source, [line] * len(value), list(value), list(value.values()))
        return line, {"query_id": query, "relevance": value}, rows
    if isinstance(value, dict):
        value = _ranked(source, (str(query), [line] * len(value), list(value), list(value.values()), []), "score")
    return line, {"query_id": query, "doc_ids": value}, None


def _nested_records(source: _Source, members: Iterable[tuple[int, Any, Any, int]]) -> Iterator[_Record]:
    source.format = "nested JSON"
    for line, key, value, _ in members:
        if source.kind not in _PAIR_KEYS:
            name, text = ("doc_id", "text") if source.kind == "docs" else ("query_id", "query")
            yield line, {**(value if isinstance(value, dict) else {text: value}), name: key}, None
        elif isinstance(value, (dict, list)):
            yield _native_list(source, line, key, value)
        else:
            fix = 'write {"query": {"document": number}} or {"query": ["document"]}, or pass --field query_id=KEY'
            source.problem(line, f"the key {source.show(key)} holds {source.show(value)}, not documents", fix)


def _object_records(source: _Source, values: Iterable[tuple[int, Any]]) -> Iterator[_Record]:
    """JSON objects that each stand for a query, or, if the first has one document, for a pair."""

    def only_objects() -> Iterator[tuple[int, _Json]]:
        for line, value in values:
            if isinstance(value, dict):
                yield line, value
            else:
                source.problem(
                    line, f"the record is {source.show(value)}, not an object", "write one JSON object a record"
                )

    objects = only_objects()
    for line, first in objects:
        scalars = [key for key, value in first.items() if not isinstance(value, (dict, list))]
        pairs = source.kind in _PAIR_KEYS and _is_pair(source, scalars, [key for key in first if key not in scalars])
        rows = _renamed(source, chain([(line, first)], objects), pairs)
        if pairs:
            yield from _row_records(source, rows, _match_keys(source, line, list(first), pairs))
            return
        for line, row in rows:
            if source.kind in _PAIR_KEYS:
                _, record, docs = _native_list(source, line, row["query_id"], row[_RECORD_KEYS[source.kind][1]])
                yield line, {**row, **record}, docs
            else:
                yield line, row, None


def _is_pair(source: _Source, scalars: Sequence[str], containers: Sequence[str]) -> bool:
    if _candidates(source, containers, _RECORD_KEYS[source.kind][1], False):
        return False
    return any(_candidates(source, scalars, native, True) for native in _PAIR_KEYS[source.kind][1:3])


def _renamed(source: _Source, objects: Iterable[tuple[int, _Json]], pairs: bool) -> Iterator[tuple[int, _Json]]:
    """Each object under native keys, with its other keys as they were."""
    plans: dict[tuple[str, ...], dict[str, str]] = {}
    for line, value in objects:
        keys = tuple(value)
        if keys not in plans:
            plans[keys] = _match_keys(source, line, keys, pairs)
        plan = plans[keys]
        others = {key: inner for key, inner in value.items() if key not in plan and key not in plan.values()}
        yield line, {**{native: value[key] for native, key in plan.items()}, **others}
