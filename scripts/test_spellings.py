"""Rarer ways to write the same labels or run give the figures of the native one. All data here is synthetic."""

import json

from test_support import Case, jsonl

RINSE, DESCALE = "Rinse the kettle twice after use.", "Descale it monthly with vinegar."
PLACED = {
    "query_id": "q",
    "sources": ["a.pdf", "b.pdf", "a.pdf", "b.pdf"],
    "pages": [1, 2, 4, 7],
    "lines": [[1, 9], [1, 9], [40, 60], [70, 90]],
    "texts": ["Other words.", "More words.", RINSE, DESCALE],
}


class SpellingCase(Case):
    def found(self, labels, run, flags=""):
        """The rank and grade of each label that is met, and the recall."""
        (row,) = self.report(labels, run, flags=flags)["runs"]["a"]["per_query"].values()
        return row["found"], row["recall@10"]


class LabelsTest(SpellingCase):
    def assertEach(self, expected, spellings, run=PLACED):
        for keys, *flags in spellings:
            with self.subTest(keys):
                self.assertEqual(self.found([{"id": "q", **keys}], [run], flags), expected)

    def test_pages_of_two_files(self):
        files = ["a.pdf", "b.pdf"]
        self.assertEach(
            ([[3, 1], [4, 1]], 1),
            [
                ({"expected_files": files, "pages": {"b.pdf": 7, "a.pdf": [4, 5]}},),
                ({"expected_files": files, "pages": {"a.pdf": 4, "b.pdf": 7}},),
                ({"expected_files": files, "page_start": [3, 6], "page_end": [4, 8]},),
                ({"expected_files": files, "where": [4, 7]}, "--field=pages=where"),
                ({"expected_pages": [["a.pdf", 4], ["b.pdf", 7]]},),
                ({"expected": [{"file": "a.pdf", "lines": {"end": 55, "start": 50}}, {"file": "b.pdf", "page": 7}]},),
            ],
        )

    def test_a_file_without_a_page_is_whole(self):
        spellings = [{"pages": pages} for pages in ([4, None], [4, ""], [[4], []], {"a.pdf": 4})]
        spellings.append({"page_start": [3, None], "page_end": [4, None]})
        files = {"expected_files": ["a.pdf", "b.pdf"]}
        self.assertEach(([[2, 1], [3, 1]], 1), [({**files, **keys},) for keys in spellings])

    def test_pages_that_cannot_be_read_are_named(self):
        for pages in ("4;", "around 4", "第四页", "iv", {"A.PDF": 4}, {"x.pdf": 4, "y.pdf": 7}, {"low": 4, "high": 7}):
            with self.subTest(pages):
                labels = [{"id": "q", "expected_files": ["a.pdf"], "pages": pages}]
                self.assertIn("--field ignore=pages", self.evaluate(labels, {"q": ["a.pdf"]}).err)

    def test_an_end_without_a_start_is_named(self):
        labels = [{"id": "q", "expected_files": ["a.pdf", "b.pdf"], "page_start": [None, 2], "page_end": [4, 3]}]
        self.assertIn("--field ignore=page_start", self.evaluate(labels, [PLACED]).err)

    def test_graded_passages(self):
        items = [{"text": RINSE, "grade": 2}, {"text": DESCALE, "grade": 1}]
        self.assertEach(
            ([[3, 2], [4, 1]], 1),
            [
                ({"passages": {RINSE: 2, DESCALE: 1}},),
                ({"passages": [*items, {"text": "Not yet graded.", "grade": None}]},),
                ({"passages": [{"any_of": [RINSE, "Never said."], "grade": 2}, items[1]]},),
            ],
        )

    def test_passages_in_a_group_or_from_a_file(self):
        quotes = [{"text": RINSE, "from": "b.pdf"}, {"text": DESCALE, "from": "b.pdf"}]
        self.assertEach(([[3, 1]], 1), [({"passages": [[DESCALE, RINSE]]},)])
        self.assertEach(([[4, 1]], 1 / 2), [({"passages": quotes}, "--field=labels:source=from")])

    def test_a_group_under_another_name(self):
        keys = {"expected_docs": ["c.md"], "gold_any": ["a.md", "b.md"]}
        self.assertEach(([[1, 1]], 1 / 2), [(keys,)], {"query_id": "q", "doc_ids": ["b.md", "a.md"]})

    def test_objects_under_the_query(self):
        labels = json.dumps({"q": [{"id": "a.md", "grade": 0}, {"id": "b.md", "grade": 2}]})
        self.assertEqual(self.found(labels, {"q": ["a.md", "b.md"]}), ([[2, 2]], 1))

    def test_a_copied_question_and_a_repeated_header_count_once(self):
        copied = jsonl([{"question": "Why?", "expected_docs": ["a.md", "b.md"]}] * 2)
        joined = "query_id,doc_id,grade\nWhy?,a.md,1\nquery_id,doc_id,grade\nWhy?,b.md,1\n"
        for labels in (copied, joined):
            self.assertEqual(self.found(labels, {"Why?": ["x.md", "b.md"]}), ([[2, 1]], 1 / 2))


class RunTest(SpellingCase):
    def test_ids(self):
        for run in [
            [{"id": "q", "results": [["x.md", 0.9], ["a.md", 0.4]]}],
            [{"id": "q", "results": [{"id": "x.md", "rank": 1}, {"id": "a.md", "rank": 2}]}],
            [{"id": "q", "results": [{"id": "a.md", "rank": 2.0}, {"id": "x.md", "rank": "1"}]}],
            [{"id": "q", "results": [{"id": d, "position": n, "score": n} for d, n in (("x.md", 2), ("a.md", 1))]}],
            'query_id;results;latency_ms\nq;"[""x.md"", ""a.md""]";1,5\n',
        ]:
            with self.subTest(run):
                self.assertEqual(self.found({"q": {"a.md": 1}}, run), ([[2, 1]], 1))
        self.assertEqual(json.loads(self.read("report.json"))["runs"]["a"]["latency_ms"]["p50"], 1.5)

    def test_chunks(self):
        rows = [{"query_id": "q", "doc_id": f"c{n}", "rank": n, "text": t} for n, t in ((2, RINSE), (1, DESCALE))]
        for run in (rows, [{"query_id": "q", "texts": [{"text": DESCALE}, {"text": RINSE}]}]):
            self.assertEqual(self.found([{"query_id": "q", "passages": [RINSE]}], run), ([[2, 1]], 1))

    def test_a_row_for_each_page(self):
        labels = [{"query_id": "q", "targets": [{"source": "a.pdf", "pages": 4}]}]
        for key in ("doc_id", "docid", "file"):
            self.assertEqual(self.found(labels, f"qid,{key},rank,page\nq,a.pdf,2,4\nq,b.pdf,1,4\n"), ([[2, 1]], 1))
            self.assertNotIn("unused_keys", self.read("report.json"))

    def test_lines_from_docs(self):
        chunks = [{"id": f"c{n}", "text": "x", "source": "a.py", "start_line": n, "end_line": n + 9} for n in (1, 11)]
        labels = [{"query_id": "q", "targets": [{"source": "a.py", "lines": [20, 30]}]}]
        flags = ["--docs", self.write("docs.jsonl", jsonl(chunks))]
        self.assertEqual(self.found(labels, {"q": ["c1", "c11"]}, flags), ([[2, 1]], 1))
