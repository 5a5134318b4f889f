"""Account for the keys that are left once the labels' or the results' keys are chosen.

One that could be the grade is a refusal. One that could narrow, widen or replace what was read is a warning.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NoReturn

from ..core import JSON_ERRORS, Batch, Json, Message, Record, is_error, is_number, parse_json, show
from .cells import is_file, is_gap, is_name, parsed
from .grades import as_number, is_verdict, says_no, word_of
from .keys import example_of, fold, names_of, offer
from .names import (
    describes,
    forbids,
    kinds_of,
    names_chunk,
    names_detail,
    names_file,
    polarity,
    says_grade,
    says_later,
    says_output,
    span_end,
    words_of,
)
from .samples import are_grades, are_lists, are_numbers, id_keys, items_of, mostly, names_in, resemble
from .source import Input, head_of, pasted
from .spans import SPANS

Spread = Sequence[Sequence[Any]]  # one key's values beside each query's documents

_FEW_WORDS = 5
_NATIVE_KEYS = {"query_id", "query", "category", "group", "relevance", "targets", "forbidden"}
_SOME_NUMBER = re.compile(r"(?i)[\d一二三四五六七八九十]|\b[ivx]+\b")
_FAILURE = re.compile("(?i)error|exception|fail|timed?.?out|错误|异常|失败|超时")
_OUTCOME = re.compile("(?i)status|success|^ok$|状态|成功")
_LOCAL_ID = re.compile(r"\D{0,8}\d{1,4}")


def unused(source: Input, key: str, values: Sequence[Any], flag: str = "", taken: str = "") -> None:
    """Warn of a key that could change the scores. `flag` would use it, beside or in place of the key `taken`."""
    if source.ignores(key):
        return
    facts = {"key": key, "sample": example_of(values), "use": flag, "ignore": offer(source, "ignore", key)}
    if flag and taken:
        template = "{taken} is read and {key} is not, which holds {sample}. Pass {use:200} to use it, or {ignore:200}"
        message = Message("unused_keys", template, {**facts, "taken": taken})
    elif flag:
        template = "the key {key} is not used, though it holds {sample}. Pass {use:200} to use it, or else {ignore:200}"
        message = Message("unused_keys", template, facts)
    else:
        template = "the key {key} is not used, though it holds {sample}. If it means nothing, pass {ignore:200}"
        message = Message("unused_keys", template, facts)
    source.messages.setdefault(f"unused {key}", message)


# ---- Grades ----


def grade_flag(source: Input, key: str, values: Iterable[Any]) -> str:
    """The flags that make a key the grade. Under a name such as is_negative, 1 is the worse."""
    flag = offer(source, "grade", key)
    if polarity(key) < 0 and set(map(word_of, values)) <= {"0", "1"} and not source.options.grades:
        return f"{flag} --grades 0=1,1=0"
    return flag


def _doubt(key: str, spread: Spread) -> int:
    """2 if a key could well be the grade, 1 if its name or its values speak against that, and 0 if both do."""
    values = [value for each in spread for value in each]
    if not values or are_lists(values):
        return 0
    words = set(map(word_of, values))
    varies = any(len(set(map(word_of, each))) > 1 for each in spread)
    is_plain = not describes(key) and "returned" not in kinds_of(key)
    if len(words) <= _FEW_WORDS and not are_numbers(values) or all(type(value) is bool for value in values):
        verdicts = [value for value in values[:1000] if is_verdict(value) or kinds_of(str(value)) == {"against"}]
        if varies and verdicts:
            return 2 if "answer" not in kinds_of(key) else 1
        if varies and all(len(word) < 20 and not is_file(word) for word in words):
            if is_plain:
                return 2 if len(words) < len(values) or says_grade(key) else 1
            return int(kinds_of(key) == {"other"} and "reason" not in key and len(words) < len(values))
        could_reject = says_grade(key) or (is_plain and polarity(key) != 0 and len(words) > 1)
        return int(could_reject and any(map(says_no, verdicts)))
    if not are_numbers(values) or kinds_of(key) & {"part", "id"} or names_detail(key):
        return 0
    numbers = [as_number(value) for value in values]
    if not varies:
        return int(says_grade(key) or (is_plain and 0 in numbers and 1 < len(words) <= _FEW_WORDS))
    start = int(numbers[0])
    if len(numbers) > (2 if len(spread) > 1 else 5) and numbers == [*range(start, start + len(numbers))]:
        return 0  # the row's number
    is_scale = len(words) <= 11 or all(0 <= number <= 100 for number in numbers)
    return 2 if is_plain and is_scale else int(is_scale and max(numbers) <= 10)


def account_for_grades(source: Input, line: int, spreads: Mapping[str, Spread], chosen: str, is_sure: bool) -> None:
    """`spreads` are those of the keys that are left. `chosen` is the key of the grades, if they have one.

    `is_sure` says that this choice, or that there are no grades, is no guess. A doubt is then a warning.
    """
    for key, spread in spreads.items():
        doubt = 0 if source.ignores(key) else _doubt(key, spread)
        values = [value for each in spread for value in each]
        if doubt and chosen:
            is_rival = says_grade(key) and fold(key) != "score" and are_grades(values)
            if is_rival and not is_sure:
                flags = f"{grade_flag(source, key, values)} or {offer(source, 'grade', chosen)}"
                source.refuse(line, f"the grade could be {show(key)} or {show(chosen)}", f"pass {flags}")
            doubt = int(is_rival or (doubt == 2 and not is_sure))
        if doubt == 2 and not is_sure:
            refuse_grade(source, line, key, values)
        if doubt and not (chosen and "grade" in source.given):
            unused(source, key, values, grade_flag(source, key, values), chosen)


def refuse_grade(source: Input, line: int, key: str, values: Sequence[Any]) -> NoReturn:
    shown = ", ".join(islice(dict.fromkeys(map(show, values)), 4))
    cause = f"no key is sure to hold the grade, but {show(key)} could: it has {shown}"
    fix = f"if it says how relevant each is, pass {grade_flag(source, key, values)}; "
    source.refuse(line, cause, fix + f"if all are relevant, pass {offer(source, 'ignore', key)}")


# ---- More ids, pages and lines ----


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, dict)):
        for inner in islice(value.values() if isinstance(value, dict) else value, 100):
            yield from _leaves(inner)
    elif value is not None:
        yield value


def holds_grades(key: str, values: Sequence[Any]) -> bool:
    """Whether a key that is named as a grade is has several in each value, which differ."""
    is_named = says_grade(key) and words_of(key)[-1:] != ("score",)  # a file may hold a run's scores too
    grades = list(_leaves(values)) if is_named and are_lists(values) else []
    return are_grades(grades) and (len(set(map(word_of, grades))) > 1 or any(map(_rejects, grades)))


def _rejects(value: Any) -> bool:
    return says_no(value) or word_of(value) == "0"


def says_any(key: str, values: Sequence[Any]) -> bool:
    """Whether a key could say that one of the documents will do, as match: any and require_all: false do."""
    if are_lists(values) or names_detail(key) or "language" in words_of(key):
        return False
    if "any" in kinds_of(key) or "all" in words_of(key):
        return any(is_verdict(value) and says_no(value) != ("any" in kinds_of(key)) for value in values)
    return any(type(value) is str and len(value) < 20 and kinds_of(value) == {"any"} for value in values)


def demotes(key: str, value: Any) -> bool:
    """Whether a yes or no beside a document says that it is optional, or unwanted."""
    if type(value) not in (bool, str) or not is_verdict(value):
        return False
    return "wanted" in kinds_of(key) if says_no(value) else bool(kinds_of(key) & {"against", "less"})


def _mention_documents(values: Sequence[Any], ids: Sequence[str]) -> bool:
    """Whether documents are named in the values, or by their keys."""
    keys = [key for value in values if type(value) is dict for key in value]
    texts = [text for text in [*keys, *_leaves(values)] if type(text) is str and is_name(text)]
    return any(map(is_file, texts)) or resemble(texts, ids) or resemble(keys, ids)


def could_change_labels(key: str, values: Sequence[Any], ids: Sequence[str]) -> bool:
    """Whether a key could narrow or widen labels that have these ids."""
    kinds = kinds_of(key.rpartition(".")[2])
    if not values or "returned" in kinds and "wanted" not in kinds or says_output(key):
        return False
    if any(span_end(key, native) for native in SPANS):
        return any(_SOME_NUMBER.search(str(value)) for value in values)
    if holds_grades(key, values) or says_any(key, values) or (forbids(key) and _mention_documents(values, ids)):
        return True
    if describes(key.rpartition(".")[2]) and not kinds & {"document", "id", "part"}:
        return False
    if any(type(item) is dict and not id_keys(item) for value in values if type(value) is list for item in value):
        return False
    if "against" in kinds or not mostly(is_name, names := names_in(values)):
        return False
    if kinds & {"wanted", "also", "more", "less", "any"} and (are_lists(values) or kinds & {"document", "id", "part"}):
        return not kinds & {"other", "query"}
    return resemble(names, ids) and (are_lists(values) or not set(names) <= set(ids))


def columns_of(objects: Iterable[Json], used: Collection[str]) -> dict[str, list[Any]]:
    """The values under each of the other keys, and as a.b those of an object that only wraps them."""
    columns: dict[str, list[Any]] = {}
    for key, value in chain.from_iterable(each.items() for each in objects):
        if key in used:
            continue
        value = parsed(value)
        is_wrapper = type(value) is dict and not kinds_of(key) & {"wanted", "part", "against"}
        for path, inner in ((f"{key}.{name}", value[name]) for name in value) if is_wrapper else [(key, value)]:
            if path not in used and len(columns.get(path, ())) < 100 and not is_gap(inner):
                columns.setdefault(path, []).append(parsed(inner))
    return columns


def watched(source: Input, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Native labels, which no rule reads: a warning for each further key that a rule would have used."""
    odd: list[Json] = []

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for record in given:
            if len(odd) < 1000 and type(record[1]) is dict and not record[1].keys() <= _NATIVE_KEYS:
                odd.append(record[1])
            yield record

    yield from (batch._replace(records=records(batch.records)) for batch in batches)
    account_for_native(source, odd, ())


def account_for_native(source: Input, records: Sequence[Json], used: Collection[str]) -> None:
    ids = [doc for record in records if type(record.get("relevance")) is dict for doc in record["relevance"]]
    used = {*used, *_NATIVE_KEYS, *source.given.values(), *source.options.by, source.options.weight}
    for key, values in columns_of(records, used).items():
        if forbidding(key, values, ids):
            unused(source, key, values, offer(source, "forbidden", key))
        elif could_change_labels(key, values, ids):
            unused(source, key, values)


def forbidding(key: str, values: Sequence[Any], ids: Sequence[str]) -> bool:
    """Whether a key lists documents that must not come back, rather than words that must not be said."""
    if not forbids(key) or kinds_of(key) & {"answer", "query", "keyword", "quote", "text", "other", "part"}:
        return False
    names = names_in(values)
    if not mostly(is_name, names) or any(type(item) is dict and not id_keys(item) for item in items_of(values)):
        return False
    is_said = key == "forbidden" or (
        kinds_of(key) & {"document", "id", "returned"} and not are_grades(items_of(values))
    )
    return bool(is_said) or resemble(names, ids) or mostly(lambda name: is_file(name) or name[-1] == "/", names)


# ---- Another order ----


def account_for_order(source: Input, results: Sequence[Json], taken: str) -> None:
    """Warn of a key that would put one list, which is in the order read, in another. `taken` gave that order."""
    for key in results[0] if len(results) > 1 else ():
        native = _other_order(key, fold(taken) in names_of("rank", True)[0])
        if native and key != taken:
            values = [as_number(result.get(key)) for result in results]
            if all(map(is_number, values)) and values != sorted(values, reverse=native == "score"):
                unused(
                    source,
                    key,
                    values,
                    offer(source, native, key) if taken or len(results[0]) > 1 and native == "rank" else "",
                    taken,
                )


@lru_cache(maxsize=2**8)
def _other_order(key: str, has_ranks: bool) -> str:
    """`rank` or `score` if a key is one that could overrule the order, and else ""."""
    if "rank" in words_of(key) or "排名" in key:
        return "rank" if says_later(key) or not has_ranks else ""
    return "score" if says_later(key) and not has_ranks else ""


def account_for_ranks(source: Input, record: Json, taken: str) -> None:
    """The same for ranks or later scores in a list of their own, beside the results under `taken`."""
    results = parsed(record.get(taken))
    for key, value in record.items() if type(results) is list else ():
        if _other_order(key, False) and type(value := parsed(value)) is list and len(value) == len(results):
            account_for_order(source, [{key: each} for each in value], "")


def account_for_native_run(source: Input) -> None:
    """No rule reads a native run. Its first record shows whether it has another list, or another order."""
    with contextlib.suppress(*JSON_ERRORS):
        record = parse_json(head_of(source)[0][1])
        if type(record) is not dict or type(record.get("doc_ids")) is not list or "doc_ids" in source.given:
            return
        account_for_ranks(source, record, "doc_ids")
        for key, value in record.items():
            if not says_later(key) or type(value) is not list or value == record["doc_ids"]:
                continue
            if len(value) != len(record["doc_ids"]) or not all(map(is_number, value)):
                unused(source, key, [value], offer(source, "doc_ids", key), "doc_ids")


# ---- Failures ----


def account_for_failure(source: Input, record: Json) -> None:
    """A query without results may have failed, and say so under a key of its own."""
    if is_error(record.get("error")):
        return
    for key, (value, *_) in columns_of([record], ["error"]).items():
        if _FAILURE.search(key) and is_error(value):
            unused(source, key, [value], offer(source, "error", key))
        elif _OUTCOME.search(key) and (says_no(value) or re.search(rf"{_FAILURE.pattern}|^[45]\d\d$", str(value))):
            unused(source, key, [value])


# ---- Ids that count within a file ----


def file_key(item: Json, id_key: str) -> str:
    """The key that names the file of an object, beside the key of its id."""
    keys = [key for key in item if key != id_key and type(item[key]) is str and names_file(key)]
    return min(keys, key=lambda key: (key != "source", not is_file(item[key])), default="")


def check_home(source: Input, line: int, item: Json, id_key: str) -> None:
    """Refuse a chunk's number that stands for parts of two files, since it then counts within each."""
    doc = str(item.get(id_key))
    homes = source.facts.homes
    if not _LOCAL_ID.fullmatch(doc) or (source.kind != "labels" and doc not in homes):
        return
    key = file_key(item, id_key)
    if not key or source.ignores(key) or not (names_chunk(id_key) or is_file(item[key])):
        return
    file, joined = item[key], f"{{{key}}}#{{{id_key}}}"
    other, other_joined = homes.setdefault(doc, (file, joined))
    if _stem(file) != _stem(other) and (joined == other_joined or (is_file(file) and is_file(other))):
        flags = offer(source, "doc_id", joined)
        if joined != other_joined:
            flags = f"--field {pasted('labels:doc_id=' + other_joined)} --field {pasted('run:doc_id=' + joined)}"
        cause = f"{id_key} {show(doc)} is in the {key} {show(file)} here, and in {show(other)} in the labels"
        fix = f"if it counts within a file, pass {flags}; if it is a whole id, pass {offer(source, 'ignore', key)}"
        source.refuse(line, cause, fix)


def account_for_file(source: Input, item: Json, id_key: str) -> None:
    """Warn of an object whose id is one file's name, while its key for files names another."""
    doc = item[id_key]
    if type(doc) is not str or not is_file(doc) or "doc_id" in source.given:
        return
    key = file_key(item, id_key)
    if key and is_file(item[key]) and _stem(item[key]) not in doc.casefold():
        unused(source, key, [item[key]], offer(source, "doc_id", key), id_key)


def _stem(path: str) -> str:
    return re.split(r"[/\\]", path)[-1].partition(".")[0].casefold()
