"""What the name of a key says, word by word, in English and Chinese.

No list of words is ever complete. So a word that is missing here only makes a name less sure: the values must then
bear the guess out, and a key that is left over is reported.
"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

_VOCABULARY = {
    "wanted": "expect expected relevant relevance gold golden truth gt positive pos target correct required ideal "
    "supporting judgment judgement judged rating qrel label reference ref must should "
    "期望 预期 相关 标准 正确 目标 正例 标注 应该 必须",
    "returned": "retrieved returned predicted prediction pred actual result hit ranked ranking top reranked generated "
    "检索 召回 结果 预测 实际 返回 重排",
    "against": "not non no never avoid forbid forbidden exclude excluded ban banned blocked blocklist blacklist deny "
    "disallowed prohibited unwanted unexpected negative neg irrelevant unrelated distractor decoy wrong incorrect bad "
    "rejected spam 不 非 无关 负 禁止 排除 避免 错误 干扰 黑名单",
    "any": "any either oneof anyof 任一 任意 之一",
    "also": "also alt alternate alternative accept acceptable equivalent 备选 可接受 替代 等价",
    "more": "highly very most primary 高度 非常 强 最 核心 主要",
    "less": "partially partial partly somewhat weakly marginally secondary optional 部分 弱 次要",
    "document": "doc document source file filename filepath path url uri link chunk citation article product sku asin "
    "item node pid pdf 文档 文件 来源 出处 商品 链接",
    "id": "id uid uuid key number name slug 编号 名 名称",
    "part": "page section heading chapter line slide 页 页码 页数 行号 起始行 结束行 章节",
    "quote": "excerpt quote passage evidence snippet phrase span sentence substring 原文 证据 片段 引文 段落",
    "text": "text content context 上下文 内容",
    "keyword": "keyword contain term 关键词 关键字",
    "answer": "answer response output reply fact point 答案 回答",
    "other": "count num n min max type status category intent route tool filter behavior action topic entity concept "
    "tag rank score k reason language variance std confidence by 类型 意图",
    "query": "query question q input prompt search 问题 查询 提问 问句 搜索词",
    "filler": "ground retrieval the of in to all one list true user test string original case metadata meta "
    "用户 的 列表",
}
_KINDS = {word: kind for kind, words in _VOCABULARY.items() for word in words.split()}

# Words that matter to one question only, and leave the kinds of a name as they are.
GRADE_WORDS = frozenset(
    "label grade rating relevance relevant rel judgment judgement score gain 相关 标注 等级 评分".split()
)
_APPROVING = frozenset("selected useful helpful good match matched clicked ok verdict 结论 判断 有用 采纳 命中".split())
_FORBIDDING = frozenset(
    "not never avoid forbid forbidden exclude excluded ban banned blocked blocklist blacklist deny disallowed "
    "prohibited unwanted unexpected 不 禁止 排除 避免 黑名单".split()
)
_DESCRIBING = frozenset(
    "title note comment description author annotator rater judge date time year version lang format kind difficulty "
    "index idx offset position order start end char length size token hop step split domain "
    "标题 备注 说明 作者 日期 时间 版本 语言 难度 序号 理由 原因".split()
)
_OUTPUT_WORDS = frozenset("predicted prediction pred generated reranked 预测 重排".split())
_RUN_WORDS = frozenset("run runid runname system model method engine retriever ranker 系统 模型 方法 方案 引擎".split())
_PAGE_WORDS = frozenset("page slide 页 页码 页数".split())
_LINE_WORDS = frozenset("line lineno 行号 起始行 结束行".split())
_FIRST_WORDS = frozenset("start from first begin 起始 起始行 开始".split())
_LAST_WORDS = frozenset("end to last stop 结束 结束行 终止".split())

_KNOWN = _KINDS.keys() | GRADE_WORDS | _APPROVING | _DESCRIBING | _RUN_WORDS | _FIRST_WORDS | _LAST_WORDS
_WORD = re.compile(
    "|".join([*sorted((w for w in _KNOWN if not w.isascii()), key=lambda w: (-len(w), w)), r"[^\W\d_]+?(?![a-z])"])
)


@lru_cache(maxsize=2**10)
def words_of(key: str) -> tuple[str, ...]:
    """A name's words, in the singular."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", key[:200])).casefold()
    spaced = re.sub(r"(?<=[a-z])[\W_]+no$", " number", spaced)
    spaced = re.sub(r"one[\W_]+of", "oneof", spaced)
    return tuple(map(_singular, _WORD.findall(spaced)))


def _singular(word: str) -> str:
    if word in _KNOWN or not word.endswith("s"):
        return word
    return next((stem for stem in (word[:-1], word[:-3] + "y") if stem in _KNOWN), word)


@lru_cache(maxsize=2**10)
def kinds_of(key: str) -> frozenset[str]:
    """What the words of a key's name speak of."""
    return frozenset(_KINDS.get(word, "unknown") for word in words_of(key)) - {"filler"}


def is_plural(key: str) -> bool:
    return bool(re.search(r"(?i)[^su]s$|s[_ ]|list|列表", key))


def names_query(key: str) -> bool:
    return "query" in kinds_of(key) and kinds_of(key) <= {"query", "text", "keyword"}


def is_familiar(key: str) -> bool:
    """Whether a cell reads as the name of a column that matters."""
    return len(key) < 40 and "unknown" not in kinds_of(key) and bool(kinds_of(key) & {"query", "wanted", "returned"})


def says_grade(key: str) -> bool:
    rest = [word for word in words_of(key) if word not in GRADE_WORDS]
    other_things = {"other", "document", "id", "text", "answer", "part", "query", "against", "returned"}
    return len(rest) < len(words_of(key)) and other_things.isdisjoint(map(_KINDS.get, rest))


def polarity(key: str) -> int:
    """1 if a yes under this name means relevant, -1 if it means not relevant, and 0 if the name does not tell."""
    words = words_of(key)
    if "against" in kinds_of(key):
        return -1
    return int(not key or "wanted" in kinds_of(key) or not (GRADE_WORDS | _APPROVING).isdisjoint(words))


def forbids(key: str) -> bool:
    """Whether a name says "must not come back", which is more than "not relevant" or a negative for training."""
    return not _FORBIDDING.isdisjoint(words_of(key)) and not {"relevant", "相关"}.intersection(words_of(key))


def names_detail(key: str) -> bool:
    """Whether a name is that of a title, a date or the like."""
    return not says_grade(key) and not _DESCRIBING.isdisjoint(words_of(key))


def describes(key: str) -> bool:
    """Whether a name says that its values tell something else of a document than how relevant it is."""
    others = {"other", "document", "id", "part", "quote", "text", "keyword", "answer", "query"}
    return names_detail(key) or (not says_grade(key) and bool(kinds_of(key) & others))


def names_run(key: str) -> bool:
    return not _RUN_WORDS.isdisjoint(words_of(key))


def names_chunk(key: str) -> bool:
    return not {"chunk", "node", "passage", "片段", "段落"}.isdisjoint(words_of(key))


def span_end(key: str, native: str) -> str:
    """For a name of `pages` or `lines`, which end it holds: first, last or both. For any other name, ""."""
    words = set(words_of(key))
    counts = words & {"count", "total", "id", "size", "per"} or words_of(key)[:1] in (("num",), ("n",), ("number",))
    if counts or words.isdisjoint(_PAGE_WORDS if native == "pages" else _LINE_WORDS):
        return ""
    return "first" if words & _FIRST_WORDS else "last" if words & _LAST_WORDS else "both"


def says_output(key: str) -> bool:
    """Whether a name says that a system made its values, whatever else it says."""
    words = words_of(key)
    return not _OUTPUT_WORDS.isdisjoint(words) and words[0] not in ("expected", "期望", "预期")


def says_later(key: str) -> bool:
    """Whether a name speaks of a later stage of a search, whose list or order may be the one that users see."""
    return bool(re.search("(?i)rerank|final|重排|最终", key))


def names_part(key: str) -> bool:
    """Whether a name points into a document: by a chunk, a heading, or where something starts or ends."""
    words = set(words_of(key))
    is_end = bool(words & {"start", "end", "begin", "起始", "开始", "结束"}) and not words & {"date", "year"}
    counts = not {"count", "total", "num", "n", "size"}.isdisjoint(words_of(key))
    return not counts and (is_end or names_chunk(key) or "part" in kinds_of(key))


def says_alternates(key: str) -> bool:
    """Whether a name says "these will do instead". "Also relevant" says that there are more to find."""
    words = [word for word in words_of(key) if _KINDS.get(word) == "also" and word != "also"]
    return bool(words) and GRADE_WORDS.isdisjoint(words_of(key)) and "against" not in kinds_of(key)


def names_file(key: str) -> bool:
    return "document" in kinds_of(key) and kinds_of(key) <= {"document", "id", "wanted"} and not names_chunk(key)


def stem_of(key: str) -> frozenset[str]:
    """What expected_doc and expected_docs have in common."""
    return frozenset(words_of(key)) - {"list", "列表"}
