"""Find by rule the keys that no list of names could cover. Each one found is reported, and a tie is refused.

A key holds the expected documents if its name says so and its values look like ids. A name that says
"expected" beats one that only says "document". Without such a key, one that names quoted text gives passages.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn

from ..core import Json, show
from .cells import is_coded, is_name, parsed, split_ids
from .grades import as_number, says_no, word_of
from .keys import PAIR_KEYS, candidates, fold, offers, with_samples
from .source import Input, given_fields, named_fields, note_field

_VOCABULARY = {
    "wanted": "expect expected relevant relevance gold golden truth gt positive pos target correct required ideal "
    "supporting judgment judgement judged rating qrel label reference ref must should "
    "期望 预期 相关 标准 正确 目标 正例 标注",
    "returned": "retrieved returned predicted prediction actual result hit ranked ranking top 检索 召回 结果",
    "document": "doc document source file filename filepath path url uri link chunk citation article product sku asin "
    "item node pid 文档 文件 来源 出处 商品 链接",
    "id": "id uid uuid key no number name slug 编号 名",
    "part": "page section heading chapter line slide 页 章节",
    "quote": "excerpt quote passage evidence snippet phrase span sentence substring 原文 证据 片段 引文 段落",
    "text": "text content context 上下文 内容",
    "keyword": "keyword contain term 关键词 关键字",
    "answer": "answer response output reply fact point 答案 回答",
    "other": "negative neg irrelevant non not forbidden exclude excluded distractor count num n min max type status "
    "category intent route tool filter behavior action topic entity concept tag rank score k reason language "
    "variance std confidence by 负 不 类型 意图",
    "query": "query question q input prompt search 问题 查询 提问 问句 搜索词",
    "filler": "ground retrieval the of in any all one list true user test string original case 用户 的 列表",
}
_KINDS = {word: kind for kind, words in _VOCABULARY.items() for word in words.split()}
_WORD = re.compile(
    "|".join([*sorted((w for w in _KINDS if not w.isascii()), key=len, reverse=True), r"[^\W\d_]+?(?![a-z])"])
)
_GRADE_WORDS = {"label", "grade", "rating", "relevance", "relevant", "rel", "judgment", "judgement", "score", "gain"}
_GRADE_WORDS |= {"相关", "标注"}
# How strongly a key says that it holds the labels.
_KEYWORDS, _SOME_DOCUMENT, _QUOTES, _WANTED_PART, _WANTED_DOCUMENT = range(1, 6)

Columns = Mapping[str, Sequence[Any]]  # each key's values in a sample of the records, without the empty ones


@lru_cache(maxsize=2**10)
def _words(key: str) -> list[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", key[:200])).casefold()
    singular = (
        next((s for s in (w, w[:-1], w[:-3] + "y") if s in _KINDS and (s == w or w[-1] == "s")), w)
        for w in _WORD.findall(spaced)
    )
    return list(singular)


def kinds_of(key: str) -> set[str]:
    """What the words of a key's name speak of."""
    return {_KINDS.get(word, "unknown") for word in _words(key)} - {"filler"}


def is_plural(key: str) -> bool:
    return bool(re.search(r"(?i)[^su]s$|s[_ ]|list|列表", key))


def _items(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from _items(value[:20]) if isinstance(value, list) else [value]


def _names(values: Sequence[Any]) -> list[str]:
    """What would be the ids, if the values were documents."""
    names: list[str] = []
    for item in _items(values):
        if isinstance(item, dict):
            inner = id_keys(item)
            graded = not inner and all(
                type(grade) in (int, float, str) and len(str(grade)) < 20 for grade in item.values()
            )
            names += [str(item[inner[0]])] if inner else list(item) if graded and not text_key(item) else [""]
        else:
            names += (
                (split_ids(item, False) or [item]) if type(item) is str else [str(item) if type(item) is int else ""]
            )
    return names


def _mostly(test: Callable[[str], bool], names: Sequence[str]) -> bool:
    return bool(names) and sum(bool(name) and test(name) for name in names) >= 0.9 * len(names)


def _is_text(values: Sequence[Any]) -> bool:
    items = list(_items(values))
    return any(type(item) is not int for item in items) and all(
        type(i) in (str, int) or (type(i) is dict and text_key(i)) for i in items
    )


def _are_lists(values: Sequence[Any]) -> bool:
    return any(isinstance(value, (list, dict)) for value in values)


def _best(scores: Mapping[str, int]) -> list[str]:
    top = max(scores.values(), default=0)
    return [key for key, score in scores.items() if score == top > 0]


def id_keys(item: Json) -> list[str]:
    """The keys that could hold the id of an object in a list. One that says "id" beats one that says "file"."""
    kinds = {key: kinds_of(key) for key, value in item.items() if type(value) in (str, int)}
    named = {
        key: kind for key, kind in kinds.items() if kind and kind <= {"document", "id", "quote"} and kind != {"quote"}
    }
    return _best({key: 3 if "id" in _words(key) else 2 if "document" in kind else 1 for key, kind in named.items()})


def text_key(item: Json) -> str | None:
    """The key that holds the text of an object in a list."""
    return next(
        (k for k, v in item.items() if type(v) is str and kinds_of(k) - {"part", "document"} in ({"text"}, {"quote"})),
        None,
    )


def grade_keys(columns: Columns) -> list[str]:
    def says_grade(key: str) -> bool:
        rest = {_KINDS.get(word) for word in _words(key) if word not in _GRADE_WORDS}
        return bool(_GRADE_WORDS.intersection(_words(key))) and not rest & {"other", "document", "id", "text", "answer"}

    return [key for key, values in columns.items() if values and not _are_lists(values) and says_grade(key)]


def _as_ids(key: str, values: Sequence[Any]) -> int:
    kinds, names, lists = kinds_of(key), _names(values), _are_lists(values)
    quoted = kinds & {"quote", "text", "answer"} and not ("id" in kinds or kinds >= {"answer", "document"})
    if quoted or kinds & {"other", "keyword", "query"} or not _mostly(is_name, names):
        return 0
    if "wanted" not in kinds:
        known = kinds <= {"document", "id", "quote", "text", "answer"} and kinds != {"id"} and kinds
        varied = len(set(names)) > 1 or len(names) < 3  # "source" may say who wrote the questions
        return _SOME_DOCUMENT if known and varied and (lists or "id" in kinds or _mostly(is_coded, names)) else 0
    if kinds & {"document", "id", "part"}:
        return _WANTED_PART if kinds & {"part", "unknown"} else _WANTED_DOCUMENT
    # With no word for a document, a lone value may be an answer or a grade, and so may a "ground truth".
    coded = _mostly(lambda name: is_coded(name) and (lists or type(as_number(name)) is str), names)
    if not (coded or (lists and not {"truth", "reference", "label"}.intersection(_words(key)))):
        return 0
    return _WANTED_PART if "unknown" in kinds else _WANTED_DOCUMENT


def _as_passages(key: str, values: Sequence[Any]) -> int:
    kinds = kinds_of(key)
    if kinds & {"other", "answer", "returned", "id", "query"} or not _is_text(values):
        return 0
    objects = all(type(item) is dict for item in _items(values))
    if "quote" in kinds or ("wanted" in kinds and (objects or kinds & {"text", "document"})):
        return _QUOTES if objects or "document" not in kinds or not _mostly(is_name, _names(values)) else 0
    return _KEYWORDS if "keyword" in kinds else 0


def names_query(key: str) -> bool:
    return "query" in kinds_of(key) and kinds_of(key) <= {"query", "text", "keyword"}


def is_familiar(key: str) -> bool:
    """Whether a cell reads as the name of a column that matters."""
    return len(key) < 40 and "unknown" not in kinds_of(key) and bool(kinds_of(key) & {"query", "wanted", "returned"})


class _Planner:
    """Decides from a sample of the records whether each is a pair or a query, and which keys hold what."""

    def __init__(self, source: Input, line: int, sample: Sequence[Json]) -> None:
        self.source, self.line, self.given = source, line, given_fields(source)
        self.found: dict[str, str] = {}
        source.sample = sample
        source.found = self.found
        self.raw: dict[str, list[Any]] = {}
        for record in sample:
            for key, value in record.items():
                self.raw.setdefault(key, []).extend([] if value is None else [value])
        self.keys = list(self.raw)
        self.lists = [key for key, values in self.raw.items() if _are_lists(values)]
        self.scalars = [key for key in self.keys if key not in self.lists]

    def columns(self) -> Columns:
        """The keys that are not known to hold something else."""
        natives = ("query_id", "query", "category", "group", "filter", "error", "weight")
        used = {key for native in natives for key in self.known(native)} | {self.source.options.weight or None}
        values = {key: map(parsed, values) for key, values in self.raw.items() if key not in used}
        return {key: [value for value in found if value not in (None, [], {})] for key, found in values.items()}

    def known(self, native: str, pairs: bool = False, keys: Sequence[str] | None = None) -> list[str]:
        return candidates(self.source, self.keys if keys is None else keys, native, pairs)

    def named(self, native: str) -> list[str]:
        return [key for key in self.keys if native in self.given and fold(key) == fold(self.given[native])]

    def refuse(self, cause: str, fix: str) -> NoReturn:
        self.source.refuse(self.line, f"{cause}; the keys are {with_samples(self.source, self.keys)}", fix)

    def take(self, native: str, keys: Sequence[str]) -> None:
        if len(keys) > 1 and native == "relevance" and len({re.sub(r"\d", "", fold(key)) for key in keys}) == 1:
            fix = f"if each names an expected document, pass {offers([(native, '+'.join(keys))])}; else name one alone"
            self.refuse("several numbered keys could hold the labels", fix)
        if len(keys) > 1:
            cause = f"{native} could be any of {', '.join(map(show, keys))}"
            self.refuse(cause, f"pass {offers((native, key) for key in keys)}")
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
        named = {"query", "question", "q", "case", "test", "qa", "sample"}
        ids = [
            key for key in self.scalars if len(_words(key)) == 2 and _words(key)[0] in named and "id" in kinds_of(key)
        ]
        self.take("query_id", ids if len(ids) == 1 and not self.known("query_id") else [])

    def repeats(self, native: str) -> bool:
        values = [str(value) for key in self.known(native)[:1] for value in self.raw[key]]
        return len(set(values)) < len(values)

    def settle_id(self) -> None:
        """In a row of pairs, `id` is the query's if it goes with the question, and else the row's."""
        ids, texts = self.known("query_id"), self.known("query")
        if len(ids) == len(texts) == 1 and fold(ids[0]) == "id" and not self.known("query_id", True):
            pairs = {(str(record.get(ids[0])), str(record.get(texts[0]))) for record in self.source.sample}
            matching = len(pairs) == len(dict(pairs)) == len({text for _, text in pairs})
            self.take("query_id", ids if matching and self.repeats("query") else texts)

    def find_part(self, native: str) -> bool:
        """What is left of FILE#PART may name the key that holds each record's list."""
        part = self.source.part
        if part and part in self.keys:  # a column may have no name, as pandas' index has none
            self.found[native] = part
        return native in self.found

    def labels(self) -> bool:
        match = self.source.options.match
        if self.known("targets") and _are_native_targets(self.raw[self.known("targets")[0]]):
            self.found["targets"] = self.known("targets")[0]
            return False
        if self.named("passages"):
            return self.passages()
        if match != "passages":
            if self.find_part("relevance") or self.known("relevance", keys=self.lists) or self.named("relevance"):
                return False
            if self.known("doc_id", True, self.scalars) and self.known("grade", True, self.scalars):
                self.settle_id()
                return True
        self.find_query_id()
        columns = self.columns()
        if match != "ids" and self.known("passages"):
            return self.passages()
        ids = {key: 0 if match == "passages" else _as_ids(key, values) for key, values in columns.items()}
        texts = {key: 0 if match == "ids" else _as_passages(key, values) for key, values in columns.items()}
        if self.named("doc_id") and match != "passages":
            return self.documents(self.named("doc_id"), columns)
        best = [] if self.given.keys() & {"relevance", "passages"} else _best({k: ids[k] or texts[k] for k in columns})
        if best and not ids[best[0]]:
            self.take("passages", best)
            return self.passages()
        for key in _best(texts)[:1] if best else ():
            self.source.tally("scored by ids; --match passages would score the text under {example}", key)
        if best and ids[best[0]] > _SOME_DOCUMENT:
            self.refuse_parts(best, [key for key in ids if ids[key]])
            self.take("relevance", best)
            return False
        if best := [key for key in best if ids[key]] or self.known("doc_id", True, self.scalars if not match else []):
            return self.documents(best, columns)
        if self.known("relevance") and not any(columns.get(key) for key in self.known("relevance")):
            return False  # every query is without an answer
        self.refuse_labels(columns)
        return False

    def note_grades(self) -> None:
        """A list of ids may stand beside an object that grades them."""
        listed = [key for key in self.known("relevance") if not any(type(v) is dict for v in self.raw[key])]
        ids = {name for key in listed for name in _names(self.raw[key])}
        for key in self.lists if ids else ():
            pairs = [pair for value in self.raw[key] if type(value) is dict for pair in value.items()]
            if len({grade for doc, grade in pairs if doc in ids and type(grade) in (int, float)}) > 1:
                template = "every listed document has grade 1, though another key grades them; {example} uses it"
                self.source.tally(template, offers([("relevance", key)]), "unused_grades")

    def passages(self) -> bool:
        self.source.quoted = True
        return False

    def refuse_parts(self, best: list[str], rivals: list[str]) -> None:
        """A page or a section may be only half of an id."""
        if len(rivals) > 1 and any("part" in kinds_of(key) for key in best):
            whole, part = sorted(rivals, key=lambda key: ("part" in kinds_of(key), key in self.lists))[:2]
            cause = f"{show(whole)} and {show(part)} may be two parts of one document id"
            joined = offers([("relevance", f"{{{whole}}}/{{{part}}}")])
            alone = offers(("relevance", key) for key in rivals)
            self.refuse(cause, f"join them as the run's ids do, as in {joined}; if one is the whole id, pass {alone}")

    def documents(self, keys: list[str], columns: Columns) -> bool:
        """Keys that say "document" and no more: rows of pairs if there is a grade, and else each is relevant."""
        others = {key: values for key, values in columns.items() if key not in keys}
        grades = self.known("grade", True, [key for key in self.scalars if key in others]) or grade_keys(others)
        if not grades and (words := self.source.options.grades):
            grades = [key for key, values in others.items() if values and words.keys() >= set(map(word_of, values))]
        if grades and not any(key in self.lists for key in keys):
            self.take("doc_id", [] if self.named("doc_id") else keys)
            self.take("grade", [] if self.known("grade", True) else grades)
            self.settle_id()
            return True
        self.take("relevance", keys)
        if self.named("doc_id"):
            note_field(self.source, "doc_id")
        unexplained = [key for key, values in others.items() if _may_be_grades(key, values)]
        if unexplained and ("id" in kinds_of(keys[0]) or self.repeats("query_id") or self.repeats("query")):
            fix = f"pass {offers(('grade', key) for key in unexplained)}; if all rows are relevant, pass "
            self.refuse("no key holds the grade of this labels file", fix + offers([("relevance", keys[0])]))
        return False

    def refuse_labels(self, columns: Columns) -> None:
        """Offer each key for what its values could be, unless queries without labels will do."""
        if self.source.facts.questions_will_do and not any(kinds_of(key) & {"wanted", "document"} for key in columns):
            self.source.log = self.source.facts.unlabelled = True
            return
        choices = []
        for key, values in sorted(_opened(columns), key=lambda column: _unlikeliness(column[0])):
            kinds = kinds_of(key.rpartition(".")[2])
            if kinds & {"quote", "text", "keyword", "answer"} or not _mostly(is_name, _names(values)):
                choices += [("passages", key)] if _is_text(values) else []
            elif "other" not in kinds and not _GRADE_WORDS.issuperset(_words(key) or ["label"]):
                choices.append(("doc_id" if grade_keys(columns) and key in self.scalars else "relevance", key))
        if self.known("query") and not choices:
            choices += [("doc_id", key) for key in self.known("query_id") if fold(key) == "id"]
        fix = 'add the ids of the documents that each query should find, as in "relevant": ["a.md"]'
        fix = f"name the key of the expected documents or quoted text: {offers(choices)}" if choices else fix
        self.refuse("no key is sure to hold the labels", fix)

    def run(self) -> bool:
        if self.find_part("doc_ids"):
            return False
        listed = self.known("doc_ids", keys=self.lists) or self.named("doc_ids")
        doc = self.known("doc_id", True, self.scalars)
        ordered = any(self.known(native, True, self.scalars) for native in ("rank", "score", "distance"))
        by_text = self.source.labels.targets
        texts = [key for key in self.scalars if text_key({key: ""}) or key in self.named("text")]
        if by_text and not listed and ordered and len(texts) == 1:
            self.source.chunk_rows = texts[0]
            return False
        if not listed and doc and (ordered or self.source.options.order == "file"):
            return True
        if (listed and not by_text) or (by_text and "sources" in self.keys and not listed):
            return False
        labels = self.source.facts.label_keys.get(self.source.path, ())  # one file may be both
        columns = {k: values for k, values in self.columns().items() if "wanted" not in kinds_of(k) and k not in labels}
        lists = {key: values for key, values in columns.items() if _are_lists(values) or is_plural(key)}
        if by_text and not self.known("texts"):
            self.take("texts", _best({k: _as_results(k, v, True) for k, v in lists.items() if k not in listed}))
        if listed or self.known("texts") and by_text:
            return False
        self.find_query_id()
        if best := _best({key: _as_results(key, values, False) for key, values in lists.items()}):
            self.take("doc_ids", best)
            return False
        if self.known("doc_ids") or self.known("texts"):
            return False
        single = [key for key, values in columns.items() if key not in lists and _as_ids(key, values) == _SOME_DOCUMENT]
        self.take("doc_id", [] if doc else single)
        for native in () if ordered else ("rank", "score", "distance"):
            self.take(native, [key for key in self.scalars if native in _words(key)])
        if not (doc or single) and (texts := [key for key in lists if _as_results(key, lists[key], True)]):
            match = "" if by_text or self.source.reader.problems else ", with --match passages"
            self.refuse(
                "the results may be texts without ids", f"pass {offers(('texts', key) for key in texts)}{match}"
            )
        return bool(doc or single or ordered or not (lists or self.known("error")))


def _are_native_targets(values: Sequence[Any]) -> bool:
    return any(type(item) is not str for value in values if type(value) is list for item in value)


def _opened(columns: Columns) -> Iterator[tuple[str, Sequence[Any]]]:
    """The columns, with an object that only wraps other keys taken apart into a.b and a.c."""
    for key, values in columns.items():
        inner: dict[str, list[Any]] = {}
        for name, value in (item for each in values if type(each) is dict for item in each.items()):
            inner.setdefault(name, []).append(value)
        if inner and all("unknown" not in kinds_of(name) and kinds_of(name) for name in inner):
            yield from ((f"{key}.{name}", found) for name, found in inner.items() if not names_query(name))
        elif "query" not in kinds_of(key):
            yield key, values


def _unlikeliness(key: str) -> tuple[bool, ...]:
    kinds = kinds_of(key.rpartition(".")[2])
    return "answer" in kinds, "wanted" not in kinds, not kinds & {"document", "quote", "text"}


def _may_be_grades(key: str, values: Sequence[Any]) -> bool:
    if not values or _are_lists(values) or kinds_of(key) & {"part", "id"} or "k" in _words(key):
        return False
    words = set(map(word_of, values))  # under a name such as "answer", a no answers the question
    verdicts = "answer" not in kinds_of(key) and len(words) <= 5 and any(map(says_no, words))
    return verdicts or all(type(as_number(value)) in (int, float, bool) for value in values)


def _as_results(key: str, values: Sequence[Any], as_texts: bool) -> int:
    kinds = kinds_of(key)
    if kinds & {"other", "answer", "keyword", "query"} or not kinds & {"returned", "document", "id", "quote", "text"}:
        return 0
    objects = any(type(item) is dict for item in _items(values))
    if objects and as_texts:
        return _is_text(values) * (1 + ("returned" in kinds))
    prose = not objects and "id" not in kinds and (kinds & {"quote", "text"} or not _mostly(is_name, _names(values)))
    return 0 if bool(prose) != as_texts or not values else 1 + ("returned" in kinds)


def plan(source: Input, line: int, sample: Sequence[Json]) -> bool:
    """Find this input's keys, for `named_fields`. The result says whether each record is one pair."""
    planner = _Planner(source, line, sample)
    if source.kind != "docs":
        planner.find_query()
    pairs = source.kind in PAIR_KEYS and (planner.labels() if source.kind == "labels" else planner.run())
    if source.kind == "labels":
        planner.note_grades()
        keys = [key for native, key in named_fields(source).items() if native in ("relevance", "passages")]
        source.facts.label_keys[source.path] = keys
    if (part := source.part) and not pairs and part not in planner.keys:
        planner.refuse(f"the records have no key {show(part)}", "correct what follows the #")
    return pairs
