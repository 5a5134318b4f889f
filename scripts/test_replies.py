"""Replies, with small stand-ins for what libraries return. `.ci/run retrievers` has the real objects."""

import collections
import json
import re
import unittest
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace as Thing

from evallib.collect import results
from evallib.collect.parts import Failure
from evallib.collect.replies import deferred

TEXTS = {"keys": frozenset({"texts", "sources"}), "must_have_texts": True}
PLACES = {"keys": frozenset({"sources", "pages", "lines"})}


def read(reply, id_field=None, labelled=(), **settings):
    wanted = results.Wanted(id_field=id_field, files=labelled, **settings)
    if reading := deferred(reply):
        reply = reading(reply, 10)
    return results.read(results.listing_of(reply, wanted, None, labelled), wanted)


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


class Array:
    ndim = 2

    def __init__(self, *rows):
        self.tolist = lambda: list(rows)

    def __index__(self):
        raise TypeError("only scalar arrays can be converted")


class Frame(dict):
    columns = property(list)


class Series(dict):
    iloc = None


Row = collections.namedtuple("Row", "Index name")
HITS = {
    "took": 1,
    "hits": {"total": 2, "hits": [{"_id": "b", "_source": {"id": 1}}, {"_id": "7", "_source": {"id": 2}}]},
}


class IdTest(unittest.TestCase):
    def test_shapes(self):
        things = [Thing(id="b"), Thing(id=7)]
        for reply in [
            [["b", "7"]],
            [[{"id": "b", "distance": 0.1, "entity": {}}, {"id": 7, "distance": 0.2, "entity": {}}]],
            [["b", 0.9], [7, 0.1]],
            [["b", "A title"], ["7", "Title"]],
            [["b"], ["7"]],
            [("b", "x"), ("7", "y")],
            [("b", {"title": "x"}), (7, {"title": "y"})],
            (["b", "7"], [0.9, 0.1]),
            Model(points=[Model(id="b"), Model(id=7)]),
            HITS,
            Response(HITS),
            {"documents": things},
            {"retriever": {"documents": things}},
            {"result": {"points": things}, "status": "ok"},
            {"doc_ids": [["b", 0.9], [7, 0.1]]},
            Thing(response="text", source_nodes=[Model(node=Model(id_="b"), score=1.0), Model(node=Model(id_="7"))]),
            [Model(id=None, metadata={"id": "b"}), Model(id="7", metadata={"id": "x"})],
            Frame(score=[0.9, 0.1], id=["b", 7]),
        ]:
            with self.subTest(reply):
                self.assertEqual(read(reply).doc_ids, ["b", "7"])

    def test_a_single_row_gives_its_id(self):
        for row in [("a", "b", "c"), ("a", 0.5), ["a", 0.5], ["a", None], ["a", 3], ["a"], [Thing(id="a"), 0.5]]:
            self.assertEqual(read([row]).doc_ids, ["a"], row)
        self.assertEqual(read([["a", "b", "c"]], "0").doc_ids, ["a"])

    def test_padding_goes(self):
        scores, found = [0.1, 0.2, 3e38], [4, 0, -1]
        for reply in [(Array(scores), Array(found)), Array(found), [found], found, (scores, found), zip(found, scores)]:
            self.assertEqual(read(reply).doc_ids, ["4", "0"], reply)
        self.assertEqual(read(["a", "-1"]).doc_ids, ["a", "-1"])

    def test_no_results(self):
        for reply in [[], [[]], ([], []), [-1, -1], Model(points=[]), {"hits": {"hits": []}}, {"ids": [[]]}, Frame()]:
            for field in (None, "0"):
                if reply != [-1, -1] or not field:
                    self.assertEqual(read(reply, field).doc_ids, [], reply)

    def test_id_field_is_found_in_nested_parts(self):
        self.assertEqual(read(HITS, "id").doc_ids, ["1", "2"])
        self.assertEqual(read([(Thing(metadata={"source": "a"}), 0.5)], "source").doc_ids, ["a"])
        self.assertEqual(read({"ids": [["x"]], "metadatas": [[{"id": "a"}]]}, "id").doc_ids, ["a"])
        for field in ("id", "_id"):
            self.assertEqual(read({"ids": [["a"]], "metadatas": [[{"n": 1}]]}, field).doc_ids, ["a"])

    def test_refusals(self):
        for reply, field, phrase in [
            ([["a", "b"], ["c"]], None, "rows or a batch"),
            (Array([1, 2], [3, 4]), None, "rows or a batch"),
            ([[Thing(id="a")], [Thing(id="b")]], None, "rows or a batch"),
            ((Array([0.1, 0.2], [0.1, 0.2]), Array([1, 2], [3, 4])), None, "rows or a batch"),
            (([Thing(id="a")], None), None, "a list and something else"),
            (Model(groups=[]), None, "type Model"),
            (Response({"count": 1}), None, "the keys ['count']"),
            ({"hits": ["a"], "results": ["b"]}, None, "both hits and results"),
            ({"columns": ["n", "id"], "data": [[1, "a"]]}, None, "the keys"),
            ({"ids": "ab"}, None, "type str"),
            (Frame(name=["a"]), None, "the keys ['name']"),
            ([(0, Series(name="a"))], None, "row index"),
            ([Row(0, "a")], None, "row index"),
            (enumerate([{"id": "a"}]), None, "row index"),
            ([Model(id=None, metadata={"source": "a"})], None, "'metadata.source'"),
            (["a"], "path", "has no path"),
            (["ab"], "0", "has no 0"),
            ([("a", 0.5)], "path", "has no path"),
            ([("a", 0.5)], "2", "has no 2"),
            ({"doc_ids": ["a"]}, "path", "has no path"),
            ({"ids": [["a"]], "metadatas": [[{"file": "f"}]]}, "path", "'metadata.file'"),
        ]:
            with self.subTest(reply), self.assertRaises(Failure) as caught:
                read(reply, field)
            self.assertIn(phrase, str(caught.exception))


class Struct:
    """As pinecone's: to iterate it gives its field names, and it has no keys()."""

    def __init__(self, **fields):
        vars(self).update(fields)

    def __iter__(self):
        return iter(vars(self))


class SizedStruct(Struct):
    def __len__(self):
        return len(vars(self))


class Obliging(Thing):
    """It has every attribute."""

    def __getattr__(self, name):
        return None


class Relation:
    description = [("title",), ("id",), ("score",)]

    def fetchall(self):
        return [("x", "b", 0.9), ("y", 7, 0.5)]


class Http(Thing):
    def json(self):
        return json.loads(self.text)

    def __iter__(self):
        yield self.text.encode()


class EnvelopeTest(unittest.TestCase):
    HITS = [{"id": "b", "score": 0.9}, {"id": 7, "score": 0.5}]

    def test_an_objects_field_names_are_never_ids(self):
        for kind in (Struct, SizedStruct, Obliging):
            self.assertEqual(read(kind(matches=self.HITS, namespace="")).doc_ids, ["b", "7"])
            self.assertEqual(read(kind(matches=[], namespace="")).doc_ids, [])
            self.assertEqual(read([kind(id="b", score=1.0)]).doc_ids, ["b"], kind)
            with self.assertRaises(Failure):
                read(kind(answer="yes", usage=3))

    def test_results_are_found_under_other_names(self):
        for envelope in [
            lambda hits: {"code": 0, "data": {"chunks": hits, "doc_aggs": hits and [{"doc_id": "x", "count": 2}]}},
            lambda hits: {"responseHeader": {"status": 0}, "response": {"numFound": len(hits), "docs": hits}},
            lambda hits: {
                "root": {"id": "top", "fields": {"totalCount": len(hits)}, **({"children": hits} if hits else {})}
            },
            lambda hits: {
                "query": {"content": "q"},
                "records": [{"segment": hit, "score": hit["score"]} for hit in hits],
            },
            lambda hits: {"@odata.context": "x", "value": hits},
            lambda hits: {"QueryId": "x", "ResultItems": hits, "FacetResults": []},
            lambda hits: {"code": 1, "msg": "success", "data": {"list": hits}},
            lambda hits: Thing(objects=[Thing(uuid="x", properties=hit) for hit in hits]),
            lambda hits: Thing(result=Thing(hits=hits)),
            lambda hits: Http(status_code=200, text=json.dumps({"scored_chunks": hits})),
        ]:
            with self.subTest(envelope(self.HITS)):
                self.assertEqual(read(envelope(self.HITS)).doc_ids, ["b", "7"])
                self.assertEqual(read(envelope([])).doc_ids, [])
        self.assertEqual(read({"找到": self.HITS, "facets": [{"id": "x"}]}).doc_ids, ["b", "7"])
        self.assertEqual(read(Relation()), (["b", "7"], [], [], [], [], [0.9, 0.5]))

    def test_other_lists_are_not_taken_for_the_results(self):
        for reply in [{"dense": self.HITS, "sparse": self.HITS}, {"facets": [{"id": "x"}]}, {"level": 1, "tags": []}]:
            with self.subTest(reply), self.assertRaises(Failure):
                read(reply)

    def test_an_error_inside_a_reply_fails_the_query_with_its_message(self):
        errors = [{"code": 12, "summary": "Timed out", "message": "no time left"}]
        root = {"fields": {"totalCount": 0}, "errors": errors}
        for reply, phrase in [
            ({"root": root}, "no time left"),
            (Thing(hits=[], json={"root": root}), "no time left"),
            ({"data": {"docs": []}, "errors": ["no index"]}, "no index"),
            ({"timed_out": True, "hits": {"hits": self.HITS}}, "timed_out"),
            ({"_shards": {"successful": 1, "failed": 1}, "hits": {"hits": self.HITS}}, "_shards.failed is 1"),
            ({"responseHeader": {"partialResults": True}, "response": {"docs": []}}, "partialResults"),
            ({"code": 102, "message": "no such dataset"}, "no such dataset (code 102)"),
            ({"code": 500, "msg": "索引不存在", "data": []}, "索引不存在"),
            ({"status": "TimedOut", "results": []}, "TimedOut"),
            ({"success": False, "results": []}, "did not succeed"),
            ({"detail": "Not Found"}, "Not Found"),
            (Http(status_code=503, text="busy"), "503: busy"),
        ]:
            with self.subTest(reply), self.assertRaises(Failure) as caught:
                read(reply)
            self.assertIn(phrase, str(caught.exception))

    def test_what_only_looks_like_an_error_is_read(self):
        for extra in [
            {"errors": [], "timed_out": False, "_shards": {"successful": 2, "failed": 0}},
            {"facets": {"error": 3, "errors": 2, "failed": 1}},
            {"code": 1, "message": "2 found"},
            {"sources": ["wiki"], "pages": 3},
        ]:
            self.assertEqual(read({**extra, "hits": self.HITS}).doc_ids, ["b", "7"])
        self.assertEqual(read({"status": "empty", "message": "nothing matched", "hits": []}).doc_ids, [])

    def test_a_refusal_names_an_id_field_that_works(self):
        reply = {"retrievalResults": [{"content": {"text": "t"}, "location": {"s3": {"uri": "s3://a"}}, "title": "A"}]}
        for labelled, expected in (((), "s3://a"), (["A"], "A")):
            with self.assertRaises(Failure) as caught:
                read(reply, labelled=labelled)
            field = re.search(r"--id-field (\S+)", str(caught.exception))[1]
            self.assertEqual(read(reply, field).doc_ids, [expected])


class RowsTest(unittest.TestCase):
    def test_rows_as_lists(self):
        for rows in [
            [["a.md", "Passwords"], ["b.md", "Invoices"]],
            [["a.md", "密码"]],
            [["a", "A title"]],
            [["a", "x"], ["b", "x"], ["c", "y"]],
            [[5, 2024], [7, 2023]],
            [[5, 1], [7, 0.5]],
            [[5, 12], [7, 3.5]],
            [["a", 1], ["b", 0.5]],
        ]:
            self.assertEqual(read(rows).doc_ids, [str(row[0]) for row in rows])

    def test_a_labelled_result_is_never_taken_for_a_title(self):
        self.assertEqual(read([["Paris", "New York"]], labelled=["New York"]).doc_ids, ["Paris", "New York"])
        self.assertEqual(read([["a.pdf", "my file.pdf"]]).doc_ids, ["a.pdf", "my file.pdf"])
        with self.assertRaisesRegex(Failure, "rows or a batch"):
            read([["a", "b"], ["c", "d"]], labelled=["b"])

    def test_whole_scores_beside_their_results(self):
        for ids in (["b", "c"], ["b"], ["b", "c", "d"], [5, 7], [5, 7, 9]):
            scores = [1, 0.5, 0][: len(ids)]
            for reply in ([ids, scores], [scores, ids]):
                found = read(reply)
                self.assertEqual((found.doc_ids, found.scores), (list(map(str, ids)), scores), reply)
        self.assertEqual(read((("b", "c"), (2, 1))).doc_ids, ["b", "c"])


class ScoreTest(unittest.TestCase):
    def test_keys(self):
        keys = "score _score distance _distance _relevance_score similarity relevance @search.score _rankingScore"
        for key in (*keys.split(), "vector_distance"):
            for scores in ([0.5, -1.5], [2**53 + 1, 2**53], [None, 0.5]):
                reply = [{"id": doc, key: score, "year": 2024} for doc, score in zip("ab", scores)]
                self.assertEqual(read(reply).scores, scores, key)

    def test_shapes(self):
        for reply in [
            [("a", 2.0), ("b", 1.0)],
            [("a", "title", 2.0), ("b", "title", Decimal(1))],
            [(Model(id="a", metadata={"score": 7}), 2), (Model(id="b", metadata={"score": 9}), 1)],
            (Array([2.0, 1.0, 3e38]), Array([4, 0, -1])),
            {"ids": [["a", "b"]], "distances": [[2.0, 1.0]]},
            {"doc_ids": ["a", "b"], "scores": [2, 1]},
            collections.namedtuple("Results", "documents scores")(Array([4, 0]), Array([2.0, 1.0])),
            [{"id": "a", "score": 7, "_distance": 2.0}, {"id": "b", "score": 9, "_distance": 1.0}],
            [{"id": "a", "score": 7, "rerank_score": "2"}, {"id": "b", "score": 9, "rerank_score": "1.0"}],
            [Thing(id=doc, metadata=Thing(score=0.0, distance=far)) for doc, far in (("a", 2.0), ("b", 1.0))],
        ]:
            self.assertEqual(read(reply).scores, [2, 1], reply)

    def test_what_is_no_score(self):
        for reply in [
            ["a"],
            [{"_id": "a", "_score": None, "_source": {"score": 4.5}}],
            [{"id": "a", "score": float("nan")}],
            [{"id": "a", "score": True}],
            [{"id": "a", "text_score": 1.0, "vector_score": 2.0}],
            [("a", 0.5, 0.7)],
        ]:
            self.assertEqual(read(reply).scores, [], reply)

    def test_score_field(self):
        reply = [{"id": "a", "score": 1, "meta": {"mine": 0.5}}]
        self.assertEqual(read(reply, score_field="mine").scores, [0.5])
        self.assertEqual(read([("a", 0.5, 0.7)], score_field="2").scores, [0.7])
        self.assertEqual(read({"ids": ["a"], "scores": [1], "distances": [3]}, score_field="distances").scores, [3])
        self.assertEqual(read(reply, score_field="theirs", shared=True).scores, [1])
        with self.assertRaisesRegex(Failure, "meta.mine.*--score-field"):
            read(reply, score_field="theirs")


class PlaceTest(unittest.TestCase):
    def test_pages(self):
        for metadata, pages in [
            ({"source": "f", "page": 0}, (0, 0)),
            ({"source": "f", "total_pages": 9, "page": 3, "page_label": "4"}, (4, 4)),
            ({"file_name": "f", "page_label": "4"}, (4, 4)),
            ({"file_path": "f", "page_number": 4, "pages": 9}, (4, 4)),
            ({"file_path": "f", "total_pages": 9, "source": "4"}, (4, 4)),
            ({"source": "f", "loc": {"pageNumber": 4}}, (4, 4)),
            ({"x-amz-bedrock-kb-source-uri": "f", "x-amz-bedrock-kb-document-page-number": 4.0}, (4, 4)),
            ({"document_name": "f", "page_numbers": [4, 5, 6]}, (4, 6)),
            ({"source": "f", "start_page": 4, "end_page": 5}, (4, 5)),
            ({"source": "f", "page": 3, "page_label": "iv"}, None),
            ({"source": "f", "total_pages": 9}, None),
        ]:
            found = read([Model(id=None, page_content="t", metadata=metadata)], **PLACES)
            self.assertEqual((found.sources, found.pages), (["f"], [pages] if pages else []), metadata)
        reply = [{"source": "f", "page": 3, "page_label": "4"}]
        self.assertEqual(read(reply, page_field="page", **PLACES).pages, [(3, 3)])

    def test_lines(self):
        for keys in [
            {"start_line": 40, "end_line": 55},
            {"lineStart": "40", "lineEnd": "55"},
            {"lines": [40, 55]},
            {"line_range": "40-55"},
            {"metadata": {"loc": {"lines": {"from": 40, "to": 55}}}},
        ]:
            self.assertEqual(read([{"path": "a.py", **keys}], **PLACES).lines, [(40, 55)], keys)

    def test_lists_side_by_side(self):
        found = read({"sources": ["f", "g"], "pages": [4, None], "lines": [None, [8, 44]]}, **PLACES)
        self.assertEqual(found, ([], [], ["f", "g"], [(4, 4), None], [None, (8, 44)], []))

    def test_an_envelopes_source_is_not_the_documents(self):
        hit = {"id": "a", "relevance": 0.5, "source": "cluster", "fields": {"text": "t"}}
        self.assertEqual(read([hit], **TEXTS)[:3], (["a"], ["t"], []))
        hit["fields"]["path"] = "f"
        self.assertEqual(read([hit], **TEXTS).sources, ["f"])
        self.assertEqual(read([{"text": "t", "source": "f", "fields": {"year": 1}}], **TEXTS).sources, ["f"])


class TextTest(unittest.TestCase):
    def test_shapes(self):
        for reply in [
            [Model(id="a", page_content="t", metadata={"source": "f"})],
            [(Model(id="a", page_content="t", metadata={"source": Path("f")}), 0.5)],
            [Model(node=Model(id_="a", text="t", metadata={"file_name": "f", "file_path": "/f"}))],
            {"documents": [Thing(id="a", content="t", meta={"file_path": "f"})]},
            Model(points=[Model(id="a", payload={"page_content": "t", "metadata": {"source": "f"}})]),
            [[{"id": "a", "entity": {"text": "t", "source": "f"}}]],
            {"hits": {"hits": [{"_id": "a", "_source": {"text": "", "body": "t", "path": "f"}}]}},
            {"ids": [["a"]], "documents": [["t"]], "metadatas": [[{"source": "f"}]], "data": None},
            {"doc_ids": ["a"], "texts": ["t"], "sources": ["f"]},
            Frame(id=["a"], text=["t"], source=["f"]),
        ]:
            self.assertEqual(read(reply, **TEXTS)[:3], (["a"], ["t"], ["f"]), reply)

    def test_ids_and_sources_are_optional(self):
        for reply in [["t", "u"], [["t", "u"]], [("t", 0.9), ("u", 0.1)], {"texts": ["t", "u"]}]:
            self.assertEqual(read(reply, **TEXTS)[:3], ([], ["t", "u"], []), reply)
        partly = [{"text": "t", "id": 1}, {"text": "", "source": "f"}]
        self.assertEqual(read(partly, **TEXTS)[:3], ([], ["t", ""], ["", "f"]))

    def test_one_result_without_text_does_not_fail_the_query(self):
        self.assertEqual(read([{"content": None, "id": 1}, {"content": {"text": "t"}}], **TEXTS).texts, ["", "t"])

    def test_where_texts_may_be_missing_a_bare_string_is_an_id(self):
        for reply in (["a"], [("a", 0.5)], [{"id": "a"}]):
            self.assertEqual(read(reply, keys=TEXTS["keys"])[:2], (["a"], []))

    def test_text_field(self):
        self.assertEqual(read([(7, "t")], text_field="1", **TEXTS)[:3], (["7"], ["t"], []))
        self.assertEqual(read([{"text": "x", "meta": {"window": "t"}}], text_field="window", **TEXTS).texts, ["t"])

    def test_refusals(self):
        for reply, field, phrase in [
            ([7], None, "--text-field"),
            ([{"id": "a", "snippet": "t"}], None, "'snippet'.*--text-field"),
            ([("a", "t")], None, "--text-field"),
            ({"doc_ids": ["a"]}, None, "--text-field"),
            ({"ids": [["a"]], "documents": [[None]]}, None, "--text-field"),
            ([{"text": "t"}], "window", "no text in window"),
            (["t"], "window", "no text in window"),
            ({"doc_ids": ["a", "b"], "texts": ["t"]}, None, "2 doc_ids and 1 texts"),
        ]:
            with self.subTest(reply), self.assertRaisesRegex(Failure, phrase):
                read(reply, text_field=field, **TEXTS)
