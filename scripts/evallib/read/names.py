"""The one table of names: which role a key has by its name, and the shapes of known libraries.

A role's names are ranked, with | before each lower rank. Case, spaces, punctuation and a plural s do not count,
and * stands for any words. references/reading.md shows these names, and a test holds the two together.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

Names = dict[str, str]  # by role. Of two roles that could take a key, the earlier one gets it

# A record of each kind of input that needs no other name.
NATIVE = {
    "labels": '{"query_id": "q1", "query": "why?", "relevance": {"a.md": 1}}',
    "run": '{"query_id": "q1", "doc_ids": ["a.md", "b.md"]}',
    "queries": '{"query_id": "q1", "query": "why?"}',
    "docs": '{"doc_id": "a.md", "text": "Because."}',
}

IDS = "doc_id docno document_id corpus_id passage_id pid 文档id"
_SOURCE = "source | file_name file source_file doc_name document_name | file_path | path | url uri"
_GRADE = "grade relevance relevant is_relevant rel label judgment rating 相关性 等级 | score"
SPANS = {
    "start_page": "start_page page_start",
    "end_page": "end_page page_end",
    "pages": "expected_page | page_number page_num page_no | page_label | page 页码",
    "start_line": "start_line line_start",
    "end_line": "end_line line_end",
    "lines": "line line_range",
}
# Such a key beside a file is not read, but asked about, since a poor run has too few of its pages to show what it is.
NEAR_SPANS = {"pages": "*_page *_pages page_* *页码", "lines": "*_line *_lines line_* *行号"}

QUERY = {
    "query_id": "query_id qid question_id case_id topic_id 查询id 问题id | id",
    "query": "query queries question query_text user_input 查询 问题 | input text",
    "category": "category 类别 分类",
    "group": "group",
}
# A record of the labels. One key of the first three roles holds them; the others stand beside it.
LABELS = {
    "targets": "targets",
    "relevance": "relevance relevant relevant_id relevant_doc relevant_path relevant_*_ids gold_id gold_*_ids expected "
    "expected_id expected_doc expected_path expected_source expected_*_ids *_relevant 期望文档",
    "passages": "passages excerpt quote reference_contexts | keywords expected_keywords",
    "any_of": "expected_any",
    "alternates": "also_accept",
    "forbidden": "forbidden forbidden_path must_not_return",
    "doc_id": f"{IDS} | source_file source file path doc document",
}
BESIDE = {"grade": _GRADE, **SPANS}
# An object in a list of labels.
LABEL = {
    "any_of": "any_of",
    "alternates": "also_accept",
    "doc_id": f"chunk_id | {IDS} | id",
    "source": f"{_SOURCE} | doc document",
    "text": "text content contents excerpt quote passage",
    **BESIDE,
}
# A record of a run, or a reply. Its list is under the first of the four last roles that it has.
RUN = {
    **QUERY,
    "latency_ms": "latency_ms took_ms elapsed_ms",
    "filter": "filter",
    "error": "error",
    "doc_ids": "doc_ids | results retrieved retrieved_ids ranking hits points matches nodes source_nodes | ids | docs "
    "documents | data chunks records objects children items value",
    "texts": "texts | retrieved_contexts retrieval_context | contexts",
    "sources": "sources",
    "pages": "pages",
}
DETAILS = {role: RUN[role] for role in (*QUERY, "latency_ms", "filter", "error")}
NATIVE_RUN = frozenset([*DETAILS, *"doc_ids texts sources pages lines scores fused asked repeats_removed".split()])
# A result: an object in a list, a row of a run's table, or a record of --docs.
RESULT = {
    "doc_id": "doc_id | id | _id | chunk_id | docno document_id corpus_id passage_id pid 文档id | node_id id_ | path",
    "source": _SOURCE,
    "title": "title",
    "text": "page_content | text | content contents | document chunk | passage body 正文",
    **SPANS,
    "rank": "rank 排名",
    "score": "rerank_score relevance_score @search.reranker_score | _score @search.score _rankingScore "
    "| score similarity 分数 得分",
    "distance": "_distance | distance dist 距离",
}
ROW = {**RESULT, "doc_id": f"{IDS} | chunk_id | path doc document", "rank": "rank position 排名"}


class Library(NamedTuple):
    """The shape that a library or a data set gives its records."""

    marks: str  # a record has this shape if it has all these keys
    roles: dict[str, str] = {}
    unread: str = ""  # keys that look as if they had a role
    otherwise: dict[str, str] = {}  # roles that hold only if no key has a listed name for them


LIBRARIES = {
    "HotpotQA": Library("supporting_facts", {"relevance": "supporting_facts"}, "context"),
    "Chroma's chunking evaluation": Library("references corpus_id", {"passages": "references"}, "corpus_id"),
    "FinanceBench": Library("evidence doc_name", {"passages": "evidence"}, "doc_name"),
    "FinanceBench's evidence": Library("evidence_text", {"text": "evidence_text", "pages": "evidence_page_num"}),
    "Elasticsearch's _rank_eval": Library("request ratings", {"relevance": "ratings"}),
    "Elasticsearch": Library("_id _source", unread="_source.score _source.distance highlight"),
    "LanceDB": Library("_distance", unread="score"),
    "LlamaIndex's PyMuPDFReader": Library(
        "node.metadata.total_pages node.metadata.source", {"pages": "node.metadata.source"}
    ),
    "Vespa": Library("relevance fields", unread="source", otherwise={"score": "relevance"}),
    "Weaviate": Library("uuid properties", otherwise={"doc_id": "uuid"}),
    "Milvus": Library("pk distance entity", otherwise={"doc_id": "pk"}),
    "usearch": Library("keys distances", {"doc_ids": "keys"}),
    "usearch's match": Library("key distance", {"doc_id": "key"}),
    "RAGFlow": Library("document_keyword", {"source": "document_keyword"}),
    "Dify": Library("segment.document.name", {"source": "segment.document.name"}),
    "Bedrock's reply": Library("retrievalResults", {"doc_ids": "retrievalResults"}),
    "Bedrock": Library(
        "metadata.x-amz-bedrock-kb-source-uri",
        {
            "doc_id": "metadata.x-amz-bedrock-kb-chunk-id",
            "source": "metadata.x-amz-bedrock-kb-source-uri",
            "pages": "metadata.x-amz-bedrock-kb-document-page-number",
        },
    ),
}
RAGAS_MARK = r"^<\d+-hop>\s*"  # ragas puts one before each passage of a question in several steps

_AGAINST = re.compile(r"(^|_)(not|non|negative|avoid|distractor|predicted|retrieved)s?(_|$)|[非不]")


@lru_cache(maxsize=2**12)
def fold(name: str) -> str:
    """Query ID, queryId and query_id are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def _words(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


@cache
def _ranks(listed: str) -> dict[str, int]:
    """The rank of each name as it is listed, folded, and folded in the plural."""
    ranks = {each: rank for rank, names in enumerate(listed.split("|")) for each in names.split()}
    plain = [each for each in reversed(ranks) if each[0].isalpha()]
    return {**{fold(each) + ending: ranks[each] for ending in ("s", "") for each in plain}, **ranks}


@lru_cache(maxsize=2**12)
def rank_of(name: str, listed: str) -> int | None:
    """The rank of a name among those listed for a role, from 0. An exact spelling has its own: `_id` is below `id`."""
    ranks = _ranks(listed)
    patterns = (each for each in ranks if "*" in each and fnmatchcase(_words(name), each))
    return next((ranks[each] for each in chain([name, fold(name)], patterns) if each in ranks), None)


def has_name(name: str, names: Names) -> bool:
    return any(rank_of(name, listed) is not None for listed in names.values())


def count_listed(names: Iterable[str]) -> int:
    """How many of these names have a role in any input. That tells a header from a title."""
    return sum(any(has_name(name[:50], table) for table in (QUERY, LABELS, RUN, ROW, BESIDE)) for name in names)


def is_against(key: str) -> bool:
    """Whether a key of the labels says that it holds something else, as hard_negatives and predicted_ids do."""
    return bool(_AGAINST.search(_words(key)))


def libraries_of(keys: Collection[str]) -> list[Library]:
    return [library for library in LIBRARIES.values() if all(mark in keys for mark in library.marks.split())]
