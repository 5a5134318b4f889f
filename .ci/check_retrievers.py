"""Pass the runner what real retrieval libraries return. Engines are embedded; those that cannot be are mocked.

usage: check_retrievers.py [LIBRARY...]
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mock_engines
from common import require
from reply_cases import DOCS, IDS, NUMBERS, QUERY, RANKED, Case

os.environ.update(
    ANONYMIZED_TELEMETRY="False",
    HAYSTACK_TELEMETRY_ENABLED="False",
    LANGSMITH_TRACING="false",
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
)

ROWS = [{"id": doc.id, "text": doc.text, "source": doc.source, "score": 3.0 - at} for at, doc in enumerate(RANKED)]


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
    yield Case("invoke", lambda: store.as_retriever().invoke("q"), IDS, scored=False)
    yield Case("ainvoke", lambda: store.as_retriever().ainvoke("q"), IDS, scored=False)
    yield Case("batch of one", lambda: store.as_retriever().batch(["q"]), IDS, scored=False)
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
    yield Case("bare nodes", lambda: [found.node for found in retriever.retrieve(query)], IDS, scored=False)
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
    yield Case("no documents", lambda: collection.query([QUERY], include=[]), IDS, False, scored=False)
    yield Case("no match", lambda: collection.query([QUERY], where={"source": "none"}), [])
    yield Case("batch of two", lambda: collection.query([QUERY, QUERY]), None, False)
    yield Case("its ids", lambda: collection.query([QUERY])["ids"], IDS, None, scored=False)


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
    yield Case("I", lambda: found, NUMBERS, False, scored=False)
    yield Case("I[0]", lambda: found[0], NUMBERS, False, scored=False)
    yield Case("I.tolist()", found.tolist, NUMBERS, False, scored=False)
    yield Case("pairs", lambda: zip(found[0], scores[0]), NUMBERS, False)
    yield Case("D", lambda: scores, None, False)
    yield Case("batch of two", lambda: index.search(numpy.array([QUERY, QUERY], "float32"), 2), None, False)


def pandas() -> Iterator[Case]:
    import pandas

    frame = pandas.DataFrame(DOCS)[["number", "id", "text", "source"]].iloc[[1, 2, 0]].assign(score=[3.0, 2.0, 1.0])
    yield Case("DataFrame", lambda: frame, IDS)
    yield Case("records", lambda: frame.to_dict("records"), IDS)
    yield Case("record array", frame.to_records, IDS)
    yield Case("itertuples", frame.itertuples, IDS)
    yield Case("rows", lambda: [row for _, row in frame.iterrows()], IDS)
    yield Case("a column", lambda: frame["number"], NUMBERS, False, scored=False)
    yield Case("values", lambda: frame[["id", "text"]].values.tolist(), IDS, False, scored=False)
    yield Case("no match", lambda: frame.iloc[:0], [])
    yield Case("iterrows", frame.iterrows, IDS)
    yield Case("no id column", lambda: frame[["number"]], None, False)
    yield Case("itertuples without an id", frame[["number"]].itertuples, None, False)
    yield Case("split", lambda: frame.to_dict("split"), None, False)


def tables() -> Iterator[Case]:
    import duckdb
    import polars
    import pyarrow

    table = pyarrow.Table.from_pylist(ROWS)
    database = duckdb.connect()
    database.register("docs", table)
    yield Case("Arrow table", lambda: table, IDS)
    yield Case("Arrow batch", lambda: table.to_batches()[0], IDS)
    yield Case("Arrow column", lambda: table["id"], IDS, None, scored=False)
    yield Case("empty Arrow table", lambda: table.slice(0, 0), [])
    yield Case("polars", lambda: polars.DataFrame(ROWS), IDS)
    yield Case("DuckDB relation", lambda: database.sql("select * from docs order by score desc"), IDS)
    yield Case("DuckDB cursor", lambda: database.execute("select * from docs order by score desc"), IDS)
    yield Case("DuckDB rows", lambda: database.sql("from docs order by score desc").fetchall(), IDS, False)
    yield Case("empty DuckDB relation", lambda: database.sql("from docs where score > 9"), [])


def lancedb() -> Iterator[Case]:
    import lancedb

    with tempfile.TemporaryDirectory() as scratch:
        table = lancedb.connect(scratch).create_table("docs", [doc._asdict() for doc in DOCS])
        for form in ("to_list", "to_arrow", "to_pandas"):
            yield Case(form, getattr(table.search(QUERY), form), IDS)
        yield Case("a query that was not run", lambda: table.search(QUERY), None, False)


def usearch() -> Iterator[Case]:
    import numpy
    from usearch.index import Index

    index = Index(ndim=2, metric="cos")
    index.add(numpy.arange(3), numpy.array([doc.vector for doc in DOCS], "float32"))
    yield Case("Matches", lambda: index.search(numpy.array(QUERY, "float32"), 5), NUMBERS, False)
    yield Case("to_list", index.search(numpy.array(QUERY, "float32"), 5).to_list, NUMBERS, False)
    yield Case("batch of two", lambda: index.search(numpy.array([QUERY, QUERY], "float32"), 2), None, False)


def bm25s() -> Iterator[Case]:
    import bm25s
    from eval_runner import EvalCase, EvalRunner

    engine = bm25s.BM25()
    engine.index([re.findall(r"\w+", doc.text.lower()) for doc in DOCS], show_progress=False)

    def search(query: str, depth: int = 3, **options: Any) -> Any:
        return engine.retrieve([query.split()], k=depth, show_progress=False, **options)

    corpus = [{"id": doc.id, "text": doc.text, "source": doc.source} for doc in DOCS]
    yield Case("numbers", lambda: search("password link"), NUMBERS, False)
    yield Case("a corpus", lambda: search("password link", corpus=corpus), IDS)
    report = EvalRunner([EvalCase("q", "", "unknown", ["0"])], search).run(3).report
    require("zero_scores" in [warning["code"] for warning in report["warnings"]], "bm25s: no warning of its padding")


def weaviate() -> Iterator[Case]:
    """Its client needs a server, so the reply is made from the client's own classes."""
    from uuid import UUID

    from weaviate.collections.classes.internal import MetadataReturn, Object, QueryReturn

    def reply(*keys: str) -> Any:
        found = [
            Object(UUID(int=at), MetadataReturn(distance=at / 4), {key: row[key] for key in keys}, None, {}, "Docs")
            for at, row in enumerate(ROWS)
        ]
        return QueryReturn(found)

    uuids = [str(UUID(int=at)) for at in range(3)]
    yield Case("query", lambda: reply("id", "text", "source"), IDS)
    yield Case("its objects", lambda: reply("id", "text", "source").objects, IDS)
    yield Case("only a UUID", lambda: reply("text", "source"), uuids)
    yield Case("no match", lambda: QueryReturn([]), [])


def write_pdf(path: Path) -> None:
    """A page for each document."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def entries(**values: Any) -> Any:
        named = {key: NameObject(value) if isinstance(value, str) else value for key, value in values.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer = PdfWriter()
    for doc in DOCS:
        page, stream = writer.add_blank_page(400, 100), DecodedStreamObject()
        font = entries(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
        page[NameObject("/Resources")] = entries(Font=entries(F1=font))
        stream.set_data(f"BT /F1 12 Tf 10 50 Td ({doc.text}) Tj ET".encode())
        page.replace_contents(stream)
    writer.write(path)


def check_pages() -> None:
    """Each framework's own PDF reader, against a label on page 2. One label cannot rule out an offset."""
    from eval_runner import EvalRunner
    from haystack.components.converters import PyPDFToDocument
    from haystack.components.preprocessors import DocumentSplitter
    from langchain_community.document_loaders import PyPDFLoader
    from llama_index.core.schema import NodeWithScore
    from llama_index.readers.file.docs import PDFReader

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_pdf(Path("manual.pdf"))
        replies = {
            "LangChain": PyPDFLoader("manual.pdf").load(),
            "LlamaIndex": [NodeWithScore(node=page) for page in PDFReader().load_data(Path("manual.pdf"))],
            "Haystack": DocumentSplitter("page", 1).run(**PyPDFToDocument().run(["manual.pdf"])),
        }
    cases = [{"query_id": "q", "query": "q", "targets": [{"source": "manual.pdf", "pages": [2]}]}]
    for name, reply in replies.items():
        mrr = EvalRunner(cases, lambda *_, reply=reply: reply, page_offset=0).run().avg_mrr
        require(mrr == 1 / 2, f"{name}: MRR is {mrr} for the second of three pages")
    print(f"pages: read from the PDF readers of {', '.join(replies)}")


def record(search: Callable[[], Any], id_field: str | None = None, texts: bool = False) -> dict[str, Any]:
    """What the runner would save for this reply."""
    from evallib import evaluation
    from evallib.collect.asking import Asker, Settings
    from evallib.collect.replies import wanted_by
    from evallib.collect.retrievers import Function
    from evallib.flags import settings as options_of
    from evallib.match.inputs import Request
    from evallib.read.mapping import Field

    options = options_of({}, [])
    cases = [{"query_id": "q", "passages" if texts else "relevant": ["unrelated"]}]
    labels, _, _ = evaluation.read(options, Request(cases, is_collecting=True))
    settings = Settings(labels, wanted_by(labels, options, "check", [Field("doc_id", id_field)] if id_field else []), 5)
    return next(Asker("check", Function(lambda query, depth: search()), settings).collect({"q": "q"}))


def read(search: Callable[[], Any], id_field: str | None = None) -> Any:
    saved = record(search, id_field)
    if "error" not in saved:
        return saved["doc_ids"]
    require(not re.match(r"\w+(Error|Exception)\b", saved["error"]), f"an exception, not a refusal: {saved}")
    return None


def check_texts(name: str, case: Case) -> None:
    saved = record(case.search, texts=True)
    if not case.texts:
        require("error" in saved and ("--text-field" if case.ids else "") in saved["error"], f"{name}: {saved}")
        return
    docs = RANKED if case.ids else []
    expected = [doc.text for doc in docs], [doc.source for doc in docs], case.ids
    require((saved["texts"], saved.get("sources", []), saved.get("doc_ids")) == expected, f"{name}: {saved}")
    if case.ids:
        keys = ("source", "file_name", "file_path", "path", "document_keyword", "document.name", "s3Location.uri")
        by_file = [read(case.search, key) for key in keys]
        require(["auth.md", "billing.md"] in by_file, f"{name}: by file, {by_file}")


def check(name: str, case: Case) -> None:
    saved = record(case.search)
    require(read(case.search) == case.ids and case.says in saved.get("error", ""), f"{name}: {saved}")
    if case.ids:
        scores = saved.get("scores", [])
        in_order = len(set(scores)) == 3 and sorted(scores) in (scores, scores[::-1])
        require(in_order if case.scored else not scores, f"{name}: the scores are {scores}")
        require(read(case.search, "absent") is None, f"{name}: --id-field was ignored")
    if case.texts is not None:
        check_texts(name, case)


def main() -> None:
    embedded = [langchain, llamaindex, haystack, qdrant, chroma, milvus, faiss, lancedb, usearch, bm25s, weaviate]
    libraries = {library.__name__: library for library in (*embedded, pandas, tables, *mock_engines.CLIENTS)}
    failures = []
    for name in sys.argv[1:] or libraries:
        refused = []
        for case in libraries[name]():
            try:
                check(f"{name}, {case.name}", case)
            except SystemExit as failure:  # one fault often shows in several libraries, so list them all
                failures.append(str(failure))
                print(failure)
            refused.append(case.ids is None)
        print(f"{name}: {refused.count(False)} replies read, {sum(refused)} refused")
    if not sys.argv[1:]:
        check_pages()
    require(not failures, f"{len(failures)} replies were not handled as expected")


if __name__ == "__main__":
    main()
