"""Pass the runner what real retrieval libraries return, and run the manual's Elasticsearch recipe against a mock.

usage: .ci/run retrievers

Each library holds the same three synthetic documents, and the query ranks them b, c, a.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from common import ROOT, call, require, script

os.environ.update(ANONYMIZED_TELEMETRY="False", HAYSTACK_TELEMETRY_ENABLED="False", LANGSMITH_TRACING="false")
sys.path.insert(0, str(ROOT / "scripts"))


class Doc(NamedTuple):
    id: str
    number: int
    text: str
    source: str
    vector: list[float]


DOCS = [
    Doc("a", 0, "Invoices are sent monthly.", "billing.md", [0.0, 1.0]),
    Doc("b", 1, "Reset the password, and the password link is sent.", "auth.md", [1.0, 0.0]),
    Doc("c", 2, "The link lasts a day.", "auth.md", [0.8, 0.6]),
]
QUERY = [1.0, 0.0]
RANKED = [DOCS[1], DOCS[2], DOCS[0]]
IDS, NUMBERS = ["b", "c", "a"], ["1", "2", "0"]


class Case(NamedTuple):
    name: str
    search: Callable[[], Any]
    ids: list[str] | None  # None: it must be refused
    texts: bool = True  # it holds texts and sources; else asking for them must be refused


def langchain() -> Iterator[Case]:
    from langchain_core.documents import Document
    from langchain_core.vectorstores import InMemoryVectorStore

    class Embedding:
        def embed_documents(self, texts: list[str]) -> list[list[float]]:
            return [doc.vector for doc in DOCS]

        def embed_query(self, text: str) -> list[float]:
            return QUERY

        async def aembed_query(self, text: str) -> list[float]:
            return QUERY

    store = InMemoryVectorStore(Embedding())
    store.add_documents([Document(doc.text, id=doc.id, metadata={"source": doc.source}) for doc in DOCS])
    yield Case("invoke", lambda: store.as_retriever().invoke("q"), IDS)
    yield Case("ainvoke", lambda: store.as_retriever().ainvoke("q"), IDS)
    yield Case("batch of one", lambda: store.as_retriever().batch(["q"]), IDS)
    yield Case("with scores", lambda: store.similarity_search_with_score("q"), IDS)
    yield Case("batch of two", lambda: store.as_retriever().batch(["q", "r"]), None, False)
    yield Case("a lone document", lambda: store.similarity_search("q")[0], None, False)


def llamaindex() -> Iterator[Case]:
    from llama_index.core import MockEmbedding, QueryBundle, VectorStoreIndex
    from llama_index.core.base.response.schema import Response
    from llama_index.core.node_parser import MarkdownNodeParser
    from llama_index.core.schema import TextNode

    nodes = [TextNode(id_=d.id, text=d.text, metadata={"file_name": d.source}, embedding=d.vector) for d in DOCS]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2), transformations=[MarkdownNodeParser()])
    retriever, query = index.as_retriever(similarity_top_k=3), QueryBundle("q", embedding=QUERY)
    yield Case("retrieve", lambda: retriever.retrieve(query), IDS)
    yield Case("aretrieve", lambda: retriever.aretrieve(query), IDS)
    yield Case("bare nodes", lambda: [found.node for found in retriever.retrieve(query)], IDS)
    yield Case("nodes as dicts", lambda: [found.model_dump() for found in retriever.retrieve(query)], IDS)
    yield Case("a query engine's response", lambda: Response("an answer", retriever.retrieve(query)), IDS)


def haystack() -> Iterator[Case]:
    from haystack import Document, Pipeline
    from haystack.components.retrievers.in_memory import InMemoryEmbeddingRetriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    store = InMemoryDocumentStore()
    store.write_documents(
        [Document(id=d.id, content=d.text, meta={"file_path": d.source}, embedding=d.vector) for d in DOCS]
    )
    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryEmbeddingRetriever(store))
    yield Case("run", lambda: InMemoryEmbeddingRetriever(store).run(QUERY), IDS)
    yield Case("pipeline", lambda: pipeline.run({"retriever": {"query_embedding": QUERY}}), IDS)


def qdrant() -> Iterator[Case]:
    from qdrant_client import QdrantClient, models

    client = QdrantClient(":memory:")
    client.create_collection("docs", models.VectorParams(size=2, distance=models.Distance.COSINE))
    points = [
        models.PointStruct(id=d.number, vector=d.vector, payload={"text": d.text, "source": d.source}) for d in DOCS
    ]
    client.upsert("docs", points)
    yield Case("query_points", lambda: client.query_points("docs", QUERY), NUMBERS)
    yield Case("its points", lambda: client.query_points("docs", QUERY).points, NUMBERS)
    yield Case("as a dict", lambda: client.query_points("docs", QUERY).model_dump(), NUMBERS)
    yield Case("no payload", lambda: client.query_points("docs", QUERY, with_payload=False), NUMBERS, False)
    yield Case("no match", lambda: client.query_points("docs", QUERY, score_threshold=2), [])
    yield Case("groups", lambda: client.query_points_groups("docs", query=QUERY, group_by="source"), None, False)
    yield Case("scroll", lambda: client.scroll("docs"), None, False)


def chroma() -> Iterator[Case]:
    import chromadb

    collection = chromadb.EphemeralClient().create_collection("docs", embedding_function=None)
    ids, _, texts, sources, vectors = map(list, zip(*DOCS))
    collection.add(ids, vectors, [{"source": source} for source in sources], texts)
    yield Case("query", lambda: collection.query([QUERY]), IDS)
    yield Case("no documents", lambda: collection.query([QUERY], include=[]), IDS, False)
    yield Case("no match", lambda: collection.query([QUERY], where={"source": "none"}), [])
    yield Case("batch of two", lambda: collection.query([QUERY, QUERY]), None, False)
    require(read(lambda: collection.query([QUERY])["ids"]) == IDS, "Chroma's ids")


def milvus() -> Iterator[Case]:
    from pymilvus import MilvusClient

    with tempfile.TemporaryDirectory() as scratch, contextlib.closing(MilvusClient(f"{scratch}/milvus.db")) as client:
        for name, key in (("docs", "id"), ("keyed", "pk")):
            client.create_collection(name, dimension=2, primary_field_name=key)
            client.insert(name, [{key: d.number, "vector": d.vector, "text": d.text, "source": d.source} for d in DOCS])
        fields = ["text", "source"]
        yield Case("search", lambda: client.search("docs", [QUERY], output_fields=fields), NUMBERS)
        yield Case("its hits", lambda: client.search("docs", [QUERY], output_fields=fields)[0], NUMBERS)
        yield Case("another primary key", lambda: client.search("keyed", [QUERY], output_fields=fields), NUMBERS)
        yield Case("no fields", lambda: client.search("docs", [QUERY], output_fields=["id"]), NUMBERS, False)
        yield Case("no match", lambda: client.search("docs", [QUERY], filter="id > 9"), [])
        yield Case("batch of two", lambda: client.search("docs", [QUERY, QUERY]), None, False)


def faiss() -> Iterator[Case]:
    import faiss
    import numpy

    index = faiss.IndexFlatL2(2)
    index.add(numpy.array([doc.vector for doc in DOCS], "float32"))
    scores, found = index.search(numpy.array([QUERY], "float32"), 5)
    yield Case("(D, I)", lambda: (scores, found), NUMBERS, False)
    yield Case("(D[0], I[0])", lambda: (scores[0], found[0]), NUMBERS, False)
    yield Case("I", lambda: found, NUMBERS, False)
    yield Case("I[0]", lambda: found[0], NUMBERS, False)
    yield Case("I.tolist()", found.tolist, NUMBERS, False)
    yield Case("pairs", lambda: zip(found[0], scores[0]), NUMBERS, False)
    yield Case("D", lambda: scores, None, False)
    yield Case("batch of two", lambda: index.search(numpy.array([QUERY, QUERY], "float32"), 2), None, False)


def pandas() -> Iterator[Case]:
    import pandas

    frame = pandas.DataFrame(DOCS)[["number", "id", "text", "source"]].iloc[[1, 2, 0]]
    yield Case("DataFrame", lambda: frame, IDS)
    yield Case("records", lambda: frame.to_dict("records"), IDS)
    yield Case("record array", frame.to_records, IDS)
    yield Case("itertuples", frame.itertuples, IDS)
    yield Case("rows", lambda: [row for _, row in frame.iterrows()], IDS)
    yield Case("a column", lambda: frame["number"], NUMBERS, False)
    yield Case("no match", lambda: frame.iloc[:0], [])
    yield Case("iterrows", frame.iterrows, None, False)
    yield Case("no id column", lambda: frame[["number"]], None, False)
    yield Case("itertuples without an id", frame[["number"]].itertuples, None, False)
    yield Case("split", lambda: frame.to_dict("split"), None, False)


class SearchServer(BaseHTTPRequestHandler):
    """Answers _search as Elasticsearch documents it. One shard fails for the query "broken"."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        broken = body["query"]["multi_match"]["query"] == "broken"
        hits = [
            {"_index": "docs", "_id": doc.id, "_score": 3.0 - place, "_source": {"text": doc.text, "path": doc.source}}
            for place, doc in enumerate(RANKED[broken : body.get("size", 10)])
        ]
        shards = {"total": 2, "successful": 2 - broken, "skipped": 0, "failed": int(broken)}
        total = {"value": len(hits), "relation": "eq"}
        answer = {"took": 1, "timed_out": False, "_shards": shards, "hits": {"total": total, "hits": hits}}
        refused = broken and "allow_partial_search_results=false" in self.path
        data = json.dumps({"error": {"type": "search_phase_execution_exception"}} if refused else answer).encode()
        self.send_response(500 if refused else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("X-Elastic-Product", "Elasticsearch")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def elasticsearch() -> Iterator[Case]:
    from elasticsearch import AsyncElasticsearch, Elasticsearch
    from opensearchpy import OpenSearch

    with HTTPServer(("127.0.0.1", 0), SearchServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, body = f"http://127.0.0.1:{server.server_port}", {"query": {"multi_match": {"query": "q"}}}

        async def search() -> Any:
            async with AsyncElasticsearch(url) as client:
                return await client.search(index="docs", body=body)

        yield Case("search", lambda: Elasticsearch(url).search(index="docs", body=body), IDS)
        yield Case("its hits", lambda: Elasticsearch(url).search(index="docs", body=body)["hits"]["hits"], IDS)
        yield Case("async", search, IDS)
        yield Case("OpenSearch", lambda: OpenSearch(url).search(index="docs", body=body), IDS)
        check_recipe(url)
        server.shutdown()


def check_recipe(url: str) -> None:
    page = (ROOT / "references" / "runner.md").read_text(encoding="utf-8")
    recipe = re.findall(r"```python\n(.*?)```", page.partition("## Elasticsearch")[2], re.DOTALL)[0]
    cases = [{"id": query, "query": query, "expected_paths": ["c"]} for query in ("password", "broken")]
    for source in (recipe, re.sub("from elasticsearch .* # or: ", "", recipe)):
        for flags, expected in (([], ["b", "c"]), (["--id-field", "_source.path"], ["auth.md"])):
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "search.py").write_text(source, encoding="utf-8")
                Path(scratch, "cases.json").write_text(json.dumps(cases))
                arguments = ["--cases=cases.json", "--retriever=bm25=search.py:search", "--k=2", *flags]
                call(script("eval_runner.py", arguments), cwd=scratch, env={**os.environ, "SEARCH_URL": url})
                good, broken = map(json.loads, Path(scratch, "out", "bm25.jsonl").read_bytes().splitlines())
            require(good["doc_ids"] == expected and "error" in broken, f"the recipe gave {good} and {broken}")
    print("the manual's recipe runs with both clients")


def record(search: Callable[[], Any], id_field: str | None = None, texts: bool = False) -> dict[str, Any]:
    """What the runner would save for this reply."""
    from evallib.collect.asking import Settings, collect
    from evallib.collect.retrievers import Function

    settings = Settings(5, 0, id_field, texts)
    return next(collect(Function(lambda query, depth: search()), {"q": "q"}, settings))


def read(search: Callable[[], Any], id_field: str | None = None) -> Any:
    saved = record(search, id_field)
    if "error" not in saved:
        return saved["doc_ids"]
    require(not re.match(r"\w+(Error|Exception)\b", saved["error"]), f"an exception, not a refusal: {saved}")
    return None


def check(name: str, case: Case) -> None:
    require(read(case.search) == case.ids, f"{name}: {record(case.search)}")
    saved = record(case.search, texts=True)
    if case.texts:
        docs = RANKED if case.ids else []
        expected = [doc.text for doc in docs], [doc.source for doc in docs], case.ids
        require((saved["texts"], saved.get("sources", []), saved.get("doc_ids")) == expected, f"{name}: {saved}")
    else:
        require(("--text-field" if case.ids else "") in saved.get("error", "") and "error" in saved, f"{name}: {saved}")
    if case.ids:
        require(read(case.search, "absent") is None, f"{name}: --id-field was ignored")
    if case.ids and case.texts:
        by_file = [read(case.search, key) for key in ("source", "file_name", "file_path", "path")]
        require(["auth.md", "billing.md"] in by_file, f"{name}: by file, {by_file}")


def main() -> None:
    for library in (langchain, llamaindex, haystack, qdrant, chroma, milvus, faiss, pandas, elasticsearch):
        refused = []
        for case in library():
            check(f"{library.__name__}, {case.name}", case)
            refused.append(case.ids is None)
        print(f"{library.__name__}: {refused.count(False)} replies read, {sum(refused)} refused")


if __name__ == "__main__":
    main()
