"""Real clients of engines that cannot be embedded, each against a mock on this machine that answers as its docs say.

The query "none" matches nothing, and the query "broken" gets the engine's way of failing under HTTP status 200.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from common import ROOT, call, read_jsonl, require, script
from reply_cases import IDS, QUERY, RANKED, Case, Doc

Found = Sequence[tuple[Doc, float]]
Engine = Callable[[Found, bool], Any]  # the body of an answer, given what was found and whether it is broken


@contextlib.contextmanager
def serving(engine: Engine) -> Iterator[str]:
    """The address of a mock."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.path + self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
            found = [] if "none" in request else [(doc, 3.0 - place) for place, doc in enumerate(RANKED)]
            data = json.dumps(engine(found, "broken" in request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("X-Elastic-Product", "Elasticsearch")
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def usual_cases(name: str, search: Callable[[str], Any], says: str = "") -> Iterator[Case]:
    yield Case(name, lambda: search("q"), IDS)
    yield Case(f"{name}, no match", lambda: search("none"), [])
    if says:
        yield Case(f"{name}, broken", lambda: search("broken"), None, False, says=says)


def posted(url: str, query: str) -> Any:
    import requests

    return requests.post(url, json={"query": query}, timeout=30)


def stored(doc: Doc) -> dict[str, str]:
    return {"text": doc.text, "path": doc.source}


def elasticsearch() -> Iterator[Case]:
    from elasticsearch import AsyncElasticsearch, Elasticsearch
    from opensearchpy import OpenSearch

    def engine(found: Found, broken: bool) -> Any:
        hits = [{"_index": "docs", "_id": doc.id, "_score": score, "_source": stored(doc)} for doc, score in found]
        shards = {"total": 2, "successful": 2, "skipped": 0, "failed": 0}
        total = {"value": len(hits), "relation": "eq"}
        return {"took": 1, "timed_out": broken, "_shards": shards, "hits": {"total": total, "hits": hits[broken:]}}

    def request(query: str) -> dict[str, Any]:
        return {"index": "docs", "body": {"query": {"match": {"text": query}}}}

    async def search() -> Any:
        async with AsyncElasticsearch(url) as client:
            return await client.search(**request("q"))

    with serving(engine) as url:
        yield from usual_cases("search", lambda query: Elasticsearch(url).search(**request(query)), "timed_out")
        yield from usual_cases("OpenSearch", lambda query: OpenSearch(url).search(**request(query)), "timed_out")
        yield Case("its hits", lambda: Elasticsearch(url).search(**request("q"))["hits"]["hits"], IDS)
        yield Case("async", search, IDS)
        check_recipe(url)


def check_recipe(url: str) -> None:
    page = (ROOT / "references" / "runner.md").read_text(encoding="utf-8")
    recipe = next(block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "Elasticsearch" in block)
    cases = [{"id": query, "query": query, "expected_paths": ["c"]} for query in ("password", "broken")]
    for source in (recipe, re.sub("from elasticsearch .* # or: ", "", recipe)):
        for flags, expected in (([], ["b", "c"]), (["--id-field", "_source.path"], ["auth.md", "billing.md"])):
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "search.py").write_text(source, encoding="utf-8")
                Path(scratch, "cases.json").write_text(json.dumps(cases))
                arguments = ["--qrels=cases.json", "--retriever=bm25=search.py:search", "--k=2", *flags]
                call(script("eval_runner.py", arguments), cwd=scratch, env={**os.environ, "SEARCH_URL": url})
                good, broken = read_jsonl(Path(scratch, "out", "bm25.jsonl"))
            require(good["doc_ids"] == expected and "error" in broken, f"the recipe gave {good} and {broken}")
    print("the manual's recipe runs with both clients")


def pinecone() -> Iterator[Case]:
    from pinecone import Pinecone

    def engine(found: Found, broken: bool) -> Any:
        matches = [{"id": doc.id, "score": score, "values": [], "metadata": stored(doc)} for doc, score in found]
        return {"matches": matches, "namespace": "", "usage": {"readUnits": 1}}

    with serving(engine) as url:
        index = Pinecone(api_key="mock", host=url).Index(host=url)

        def search(query: str) -> Any:
            return index.query(vector=QUERY, top_k=3, namespace=query, include_metadata=True)

        yield from usual_cases("query", search)
        yield from usual_cases("its matches", lambda query: search(query).matches)


def vespa() -> Iterator[Case]:
    from vespa.application import Vespa

    def engine(found: Found, broken: bool) -> Any:
        found = [] if broken else found
        root: dict[str, Any] = {"id": "toplevel", "relevance": 1.0, "fields": {"totalCount": len(found)}}
        if found:
            hits = ({"id": doc.id, "relevance": score, "fields": stored(doc)} for doc, score in found)
            root["children"] = [{**hit, "source": "cluster"} for hit in hits]
        if broken:
            root["errors"] = [{"code": 12, "summary": "Timed out", "message": "No time left"}]
        return {"root": root}

    with serving(engine) as url:
        app = Vespa(url)
        yield from usual_cases("query", lambda query: app.query(query=query), "No time left")
        yield from usual_cases("its JSON", lambda query: app.query(query=query).json, "No time left")
        yield from usual_cases("its hits", lambda query: app.query(query=query).hits)


def solr() -> Iterator[Case]:
    import pysolr

    def engine(found: Found, broken: bool) -> Any:
        docs = [{"id": doc.id, "text": [doc.text], "path": doc.source, "score": score} for doc, score in found]
        header = {"status": 0, "QTime": 1, **({"partialResults": True} if broken else {})}
        return {"responseHeader": header, "response": {"numFound": len(docs), "start": 0, "docs": docs}}

    with serving(engine) as url:
        yield from usual_cases("search", pysolr.Solr(url).search, "partialResults")
        yield from usual_cases("its JSON", lambda query: posted(url, query).json(), "partialResults")


def azure() -> Iterator[Case]:
    from azure.core.credentials import AzureKeyCredential
    from azure.search.documents import SearchClient

    def engine(found: Found, broken: bool) -> Any:
        return {"value": [{"@search.score": score, "id": doc.id, **stored(doc)} for doc, score in found]}

    with serving(engine) as url:
        yield from usual_cases("search", SearchClient(url, "docs", AzureKeyCredential("mock")).search)
        yield from usual_cases("its JSON", lambda query: posted(url, query).json())


def bedrock() -> Iterator[Case]:
    import boto3

    def result(doc: Doc, score: float) -> Any:
        metadata = {"x-amz-bedrock-kb-source-uri": doc.source, "x-amz-bedrock-kb-chunk-id": doc.id}
        location = {"type": "S3", "s3Location": {"uri": doc.source}}
        return {"content": {"text": doc.text}, "location": location, "metadata": metadata, "score": score}

    with serving(lambda found, broken: {"retrievalResults": [result(*each) for each in found]}) as url:
        keys = {"aws_access_key_id": "mock", "aws_secret_access_key": "mock"}
        client = boto3.client("bedrock-agent-runtime", "us-east-1", endpoint_url=url, **keys)

        def search(query: str) -> Any:
            return client.retrieve(knowledgeBaseId="0123456789", retrievalQuery={"text": query})

        yield Case("retrieve", lambda: search("q"), IDS)
        yield Case("no match", lambda: search("none"), [])


def dify() -> Iterator[Case]:
    def record(doc: Doc, score: float) -> Any:
        document = {"id": "0f3a", "data_source_type": "upload_file", "name": doc.source}
        segment = {"id": doc.id, "document_id": "0f3a", "content": doc.text, "error": None, "document": document}
        return {"segment": segment, "child_chunks": None, "score": score, "tsne_position": None}

    with serving(
        lambda found, broken: {"query": {"content": "q"}, "records": [record(*each) for each in found]}
    ) as url:
        yield from usual_cases("response", lambda query: posted(url, query))


def ragflow() -> Iterator[Case]:
    def engine(found: Found, broken: bool) -> Any:
        if broken:
            return {"code": 102, "message": "`dataset_ids` is required."}
        same = {"document_id": "0f3a", "term_similarity": 1.0, "vector_similarity": 0.5}
        chunks = [
            {"id": doc.id, "content": doc.text, "document_keyword": doc.source, "similarity": score, **same}
            for doc, score in found
        ]
        totals = [{"count": 1, "doc_id": "0f3a", "doc_name": doc.source} for doc, _ in found]
        return {"code": 0, "data": {"chunks": chunks, "doc_aggs": totals, "total": len(chunks)}}

    with serving(engine) as url:
        yield from usual_cases("response", lambda query: posted(url, query), "`dataset_ids` is required")


CLIENTS = [elasticsearch, pinecone, vespa, solr, azure, bedrock, dify, ragflow]
