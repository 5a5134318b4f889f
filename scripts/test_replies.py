"""Replies, with small stand-ins for what libraries return. `.ci/run retrievers` has the real objects."""

import collections
import contextlib
import io
import json
import random
import sqlite3
import uuid
from pathlib import Path
from types import SimpleNamespace as Thing

from eval_runner import EvalRunner
from evallib.collect.errors import Failure
from evallib.collect.replies import PLACES, Replies, Wanted, deferred
from evallib.read.mapping import Field
from evaluate import evaluate
from test_support import Case, jsonl


def read(reply, must_have_texts=False, **keys):
    """The lists that the runner would save. `keys` are those that the user names, by role."""
    fields = [Field(role, key) for role, key in keys.items()]
    reading = deferred(reply)
    wanted = Wanted(PLACES | {"texts"}, must_have_texts, not must_have_texts, fields=fields)
    return Replies(wanted).read(reading(reply, 10) if reading else reply)


class Model:
    """As in pydantic, to iterate it gives (name, value) pairs."""

    model_fields = {}

    def __init__(self, **fields):
        vars(self).update(fields)

    def __iter__(self):
        return iter(vars(self).items())


class Response:
    """As Elasticsearch's: it acts as its body, but is no Mapping."""

    def __init__(self, body):
        self._body = body

    def __getattr__(self, name):
        return getattr(self._body, name)

    def __getitem__(self, key):
        return self._body[key]

    def __iter__(self):
        return iter(self._body)


class Struct:
    """As pinecone's: to iterate it gives its field names, and it has no keys()."""

    def __init__(self, **fields):
        vars(self).update(fields)

    def __iter__(self):
        return iter(vars(self))


class Http(Thing):
    def json(self):
        return json.loads(self.text)

    def __iter__(self):
        yield self.text.encode()


class Array:
    """As NumPy's, with a line for each query."""

    ndim = 2
    dtype = Thing(kind="f")

    def __init__(self, *rows):
        self.tolist = lambda: list(rows)


class Hits(list):
    """As Milvus's: a list that has attributes too."""

    def __init__(self, hits):
        super().__init__(hits)
        self.ids = [hit["id"] for hit in hits]


class Frame:
    def __init__(self, **columns):
        self.columns = columns

    def __getitem__(self, name):
        return self.columns[name]


HIT = {"id": 7, "score": 0.5}
SCORED = {"doc_ids": ["7"], "scores": [0.5]}
CHUNK = {**SCORED, "texts": ["t"], "sources": ["f"]}
STORED = {"text": "t", "source": "f"}
ELASTIC = {"took": 1, "hits": {"total": 1, "hits": [{"_id": "7", "_score": 0.5, "_source": {**STORED, "id": 1}}]}}
LIBRARIES = {
    "ids": ([7, b"b", Path("a/b"), uuid.UUID(int=0)], {"doc_ids": ["7", "b", "a/b", str(uuid.UUID(int=0))]}),
    "pairs": (iter([(7, 0.5)]), SCORED),
    "rows": ([(7, "A title", 0.5)], SCORED),
    "a native record": ({"query_id": "q", **CHUNK}, CHUNK),
    "a data frame": (Frame(score=[0.5], id=[7], text=["t"], source=["f"]), CHUNK),
    "FAISS": ((Array([0.5, 3e38]), Array([7, -1])), SCORED),
    "bm25s": (collections.namedtuple("Results", "documents scores")(Array([7]), Array([0.5])), SCORED),
    "Chroma": ({"ids": [["7"]], "documents": [["t"]], "metadatas": [[{"source": "f"}]], "distances": [[0.5]]}, CHUNK),
    "Milvus": ([Hits([{"id": 7, "distance": 0.5, "entity": STORED}])], CHUNK),
    "Qdrant": (Model(points=[Model(**HIT, payload={"page_content": "t", "metadata": {"source": "f"}})]), CHUNK),
    "Pinecone": (Struct(matches=[Struct(**HIT, metadata=STORED)], namespace=""), CHUNK),
    "Haystack": ({"retriever": {"documents": [Thing(**HIT, content="t", meta={"file_path": "f"})]}}, CHUNK),
    "LangChain": (
        [(Model(id="7", page_content="t", metadata={"source": "f", "page": 3, "page_label": "4"}), 0.5)],
        {**CHUNK, "pages": ["4"]},
    ),
    "LlamaIndex": (
        Thing(
            response="?", source_nodes=[Model(node=Model(id_="7", text="t", metadata={"file_name": "f"}), score=0.5)]
        ),
        CHUNK,
    ),
    "Elasticsearch": (Response(ELASTIC), CHUNK),
    "Solr": ({"responseHeader": {"status": 0}, "response": {"numFound": 1, "docs": [HIT]}}, SCORED),
    "Vespa": (
        {"root": {"id": "top", "children": [{"id": 7, "relevance": 0.5, "source": "node", "fields": {"text": "t"}}]}},
        {**SCORED, "texts": ["t"]},
    ),
    "Azure": ({"@odata.context": "x", "value": [{"id": 7, "@search.score": 0.5}]}, SCORED),
    "Weaviate": (Thing(objects=[Thing(uuid=7, properties=STORED, metadata=Thing(score=0.0, distance=0.5))]), CHUNK),
    "RAGFlow": ({"code": 0, "data": {"chunks": [HIT], "doc_aggs": [{"doc_id": "x", "count": 2}]}}, SCORED),
    "Dify": ({"query": {"content": "q"}, "records": [{"segment": {"id": 7}, "score": 0.5}]}, SCORED),
    "a response": (Http(status_code=200, text=json.dumps({"scored_chunks": [HIT]})), SCORED),
}


class ShapeTest(Case):
    def test_libraries(self):
        for name, (reply, lists) in LIBRARIES.items():
            with self.subTest(name):
                self.assertEqual(read(reply), lists)

    def test_a_cursor(self):
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.row_factory = sqlite3.Row
            self.assertEqual(read(database.execute("select 0.5 as score, 7 as id")), SCORED)

    def test_no_results(self):
        vespa = {"root": {"fields": {"totalCount": 0}}}
        for reply in [[], [[]], ([], []), [-1], Model(points=[]), {"hits": {"hits": []}}, {"ids": [[]]}, vespa]:
            self.assertEqual(read(reply), {}, reply)

    def test_a_key_that_the_user_names(self):
        for reply, keys, lists in [
            (ELASTIC, {"doc_id": "_source.id"}, {**CHUNK, "doc_ids": ["1"]}),
            ([(0.5, 7)], {"doc_id": "1"}, SCORED),
            ([{"id": 7, "score": 1, "meta": {"mine": 0.5}}], {"score": "mine"}, SCORED),
            ([{"id": 7, "page": 3, "page_label": "4"}], {"pages": "page"}, {"doc_ids": ["7"], "pages": [3]}),
        ]:
            self.assertEqual(read(reply, **keys), lists)

    def test_where_the_labels_quote_text_a_bare_string_is_a_text(self):
        self.assertEqual(read(["t"], True), {"texts": ["t"]})
        self.assertEqual(read([("t", 0.5)], True), {"texts": ["t"], "scores": [0.5]})
        self.assertEqual(read(CHUNK, True), CHUNK)
        for reply in ([7], {"doc_ids": ["a"]}, [{"id": "a", "snippet": "t"}]):
            self.assertRaisesRegex(Failure, "--text-field", read, reply, True)

    def test_what_could_be_misread_fails(self):
        for reply, phrase in [
            (None, "NoneType"),
            ("a", "type str"),
            ({"a"}, "type tuple|type set"),
            ({"a": 0.5}, "the keys"),
            ({"dense": [HIT], "sparse": [HIT]}, "the keys"),
            ({"hits": ["a"], "results": ["b"]}, "any of the keys .*hits.*; return a list"),
            ([["a", "b"], ["c"]], "rows or a batch"),
            (Array([1, 2], [3, 4]), "rows or a batch"),
            ([{"title": "a"}], "--id-field"),
            ([(0.5, "a")], "--id-field"),
            ([True], "True"),
            ([""], "--id-field"),
        ]:
            with self.subTest(reply):
                self.assertRaisesRegex(Failure, phrase, read, reply)

    def test_an_error_inside_a_reply_fails_the_query_with_its_message(self):
        for reply, phrase in [
            ({"doc_ids": [], "error": "busy"}, "busy"),
            ({"root": {"fields": {"totalCount": 0}, "errors": [{"code": 12, "message": "no time"}]}}, "no time"),
            ({"data": {"docs": []}, "errors": ["no index"]}, "no index"),
            ({**ELASTIC, "timed_out": True}, "timed_out"),
            ({**ELASTIC, "_shards": {"successful": 1, "failed": 1}}, "_shards.failed is 1"),
            ({"responseHeader": {"partialResults": True}, "response": {"docs": []}}, "partialResults"),
            ({"code": 102, "message": "no such dataset"}, "no such dataset"),
            ({"code": 500, "msg": "索引不存在", "data": []}, "索引不存在"),
            ({"success": False, "results": []}, "did not succeed"),
            (Http(status_code=503, text="busy"), "503: busy"),
        ]:
            with self.subTest(reply):
                self.assertRaisesRegex(Failure, phrase, read, reply)

    def test_what_only_looks_like_an_error_is_read(self):
        for extra in [
            {"errors": [], "timed_out": False, "_shards": {"successful": 2, "failed": 0}},
            {"facets": {"error": 3, "errors": 2, "failed": 1}},
            {"code": 1, "message": "2 found"},
        ]:
            self.assertEqual(read({**extra, "hits": [HIT]}), SCORED)
        self.assertEqual(read({"status": "empty", "message": "nothing matched", "hits": []}), {})


# Chunk n is page n % 4 + 1, and lines 10n + 1 to 10n + 9, of the file n // 4.
Chunk = collections.namedtuple("Chunk", "id source page first last text")
CHUNKS = [Chunk(f"c{n}", f"f{n // 4}.pdf", n % 4 + 1, 10 * n + 1, 10 * n + 9, f"rinse part{n}x") for n in range(24)]
# For each kind of label: how it names a chunk, and what a result must share with that chunk to meet it.
LABELS = [
    (lambda chunk: {"relevant": [chunk.id]}, "id"),
    (lambda chunk: {"relevant": [chunk.source]}, "source"),
    (lambda chunk: {"targets": [{"source": chunk.source, "pages": chunk.page}]}, "id"),
    (lambda chunk: {"targets": [{"source": chunk.source, "lines": [chunk.first, chunk.last]}]}, "id"),
    (lambda chunk: {"passages": [chunk.text]}, "id"),
]


def spelled(generator, ranking):
    """The chunks as objects, under one of the names that each of their parts may have."""
    key, source, text, page, nest, has_ranks = map(
        generator.choice,
        [
            ["id", "_id", "doc_id", "chunk_id"],
            ["source", "file_name", "file_path"],
            ["text", "page_content", "content"],
            ["page", "page_number", "page_label"],
            ["", "metadata", "payload"],
            [False, True],
        ],
    )
    results = []
    for rank, chunk in enumerate(ranking, 1):
        place = {source: chunk.source, page: chunk.page, "start_line": chunk.first, "end_line": chunk.last}
        result = {key: chunk.id, text: chunk.text, "score": 1 / rank, **({nest: place} if nest else place)}
        results.append({**result, "rank": rank} if has_ranks else result)
    return generator.sample(results, len(results)) if has_ranks else results


class SameScoreTest(Case):
    def test_live_saved_and_as_python_data(self):
        for seed in range(60):
            generator = random.Random(seed)
            label_for, shared = LABELS[seed % len(LABELS)]
            rankings = {f"q{n}": generator.sample(CHUNKS, 6) for n in range(4)}
            wanted = {q: generator.choice(CHUNKS if q == "q3" else each) for q, each in rankings.items()}
            labels = [{"query_id": q, "query": q, **label_for(chunk)} for q, chunk in wanted.items()]
            replies = {q: spelled(random.Random(seed), each) for q, each in rankings.items()}
            records = [{"query_id": q, "results": results} for q, results in replies.items()]
            expected = {}
            for q, ranking in rankings.items():
                places = [getattr(chunk, shared) for chunk in ranking]
                place = getattr(wanted[q], shared)
                expected[q] = 1 / (places.index(place) + 1) if place in places else 0

            flags = {"k": 6, "order": "score", "page_offset": 0}
            runs = {"saved": self.write("run.jsonl", jsonl(records)), "data": replies}
            with self.subTest(seed=seed, label=labels[0], result=replies["q0"][0]):
                with contextlib.redirect_stderr(io.StringIO()):
                    live = EvalRunner(labels, lambda q, _, replies=replies: replies[q], page_offset=0).run(6).report
                for name, run in {**live["runs"], **evaluate(labels, runs, **flags).to_dict()["runs"]}.items():
                    self.assertEqual({q: row["mrr@6"] for q, row in run["per_query"].items()}, expected, name)
