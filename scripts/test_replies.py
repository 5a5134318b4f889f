"""_replies.py, with small stand-ins for what libraries return. `.ci/run retrievers` has the real objects."""

import collections
import unittest
from pathlib import Path
from types import SimpleNamespace as Thing

from evallib.collect.replies import Failure, is_lazy, read_reply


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
                self.assertFalse(is_lazy(reply))
                self.assertEqual(read_reply(reply), (["b", "7"], [], []))

    def test_a_single_row_gives_its_id(self):
        for row in [("a", "b", "c"), ("a", 0.5), ["a", 0.5], ["a", None], ["a", 3], ["a"], [Thing(id="a"), 0.5]]:
            self.assertEqual(read_reply([row]).ids, ["a"], row)
        self.assertEqual(read_reply([["a", "b", "c"]], "0").ids, ["a"])

    def test_padding_goes(self):
        scores, found = [0.1, 0.2, 3e38], [4, 0, -1]
        for reply in [(Array(scores), Array(found)), Array(found), [found], found, (scores, found), zip(found, scores)]:
            self.assertEqual(read_reply(reply).ids, ["4", "0"], reply)
        self.assertEqual(read_reply(["a", "-1"]).ids, ["a", "-1"])

    def test_no_results(self):
        for reply in [[], [[]], ([], []), [-1, -1], Model(points=[]), {"hits": {"hits": []}}, {"ids": [[]]}, Frame()]:
            for field in (None, "0"):
                if reply != [-1, -1] or not field:
                    self.assertEqual(read_reply(reply, field).ids, [], reply)

    def test_id_field_is_found_in_nested_parts(self):
        self.assertEqual(read_reply(HITS, "id").ids, ["1", "2"])
        self.assertEqual(read_reply([(Thing(metadata={"source": "a"}), 0.5)], "source").ids, ["a"])
        self.assertEqual(read_reply({"ids": [["x"]], "metadatas": [[{"id": "a"}]]}, "id").ids, ["a"])
        for field in ("id", "_id"):
            self.assertEqual(read_reply({"ids": [["a"]], "metadatas": [[{"n": 1}]]}, field).ids, ["a"])

    def test_refusals(self):
        for reply, field, phrase in [
            ([["a", "b"], ["c", "d"]], None, "rows or a batch"),
            ([["a", "A title"]], None, "rows or a batch"),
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
                read_reply(reply, field)
            self.assertIn(phrase, str(caught.exception))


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
            self.assertEqual(read_reply(reply, want_texts=True), (["a"], ["t"], ["f"]), reply)

    def test_ids_and_sources_are_optional(self):
        for reply in [["t", "u"], [["t", "u"]], [("t", 0.9), ("u", 0.1)], {"texts": ["t", "u"]}]:
            self.assertEqual(read_reply(reply, want_texts=True), ([], ["t", "u"], []), reply)
        partly = [{"text": "t", "id": 1}, {"text": "", "source": "f"}]
        self.assertEqual(read_reply(partly, want_texts=True), ([], ["t", ""], ["", "f"]))

    def test_text_field(self):
        self.assertEqual(read_reply([(7, "t")], None, "1", True), (["7"], ["t"], []))
        self.assertEqual(read_reply([{"text": "x", "meta": {"window": "t"}}], None, "window", True).texts, ["t"])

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
                read_reply(reply, None, field, True)
