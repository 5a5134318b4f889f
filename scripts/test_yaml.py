"""YAML gives the result of the same data in JSON, or a refusal by name and line."""

import gzip
import json
import unittest
from unittest import mock

import eval_runner
import label
from evallib.read import yaml
from test_support import Case

SET = """\
# Synthetic.
version: 1
questions:
- id: 007   # not 7
  question: How do I descale
    the kettle?
  expected_docs: [kettle.md, "kettle #2.md", 1.10]
  answerable: true
  note: >
    Either page: both
    say the same.
- id: 1.1
  question: '台灯的电池''s 能用多久？'
  expected_docs:
    - no
    - true
    - 12
  answer: |
    | id | question |
    |----|----------|
    | 9  | what?    |
"""
AS_JSON = [
    {"id": "007", "question": "How do I descale the kettle?", "expected_docs": ["kettle.md", "kettle #2.md", "1.10"]},
    {"id": "1.1", "question": "台灯的电池's 能用多久？", "expected_docs": ["no", "true", "12"]},
]
RUN = {"007": ["1.1", "1.10"], "1.1": ["no"]}


class ParserTest(unittest.TestCase):
    def test_scalars(self):
        for text, expected in [
            ("a: |\n  x\n   y\n\n", "x\n y\n"),
            ("a: |-\n  x\n\n", "x"),
            ("a: |+\n  x\n\n", "x\n\n"),
            ("a: >\n  x\n  y\n\n  z\n", "x y\nz\n"),
            ("a: >2-\n    x\n  y\n", "  x\ny"),
            ('a: "x\\n\\u00e9\n  y"', "x\né y"),
            ("---\na: x#y # z\n...\n", "x#y"),
            ("a: ~", None),
            ("a: {b: [1, c d], e}", {"b": ["1", "c d"], "e": None}),
        ]:
            self.assertEqual(yaml.parse(text).data(), {"a": expected}, text)


class InputTest(Case):
    def essence(self, labels, run=RUN):
        report = self.report(labels, run)
        return report["qrels"]["fingerprint"], report["runs"]["a"]["per_query"]

    def test_a_golden_set_however_it_is_saved(self):
        expected = self.essence(json.dumps(AS_JSON))
        items = SET.partition("questions:\n")[2]
        indented = "".join(f"  {line}\n" for line in items.splitlines())
        for text in (SET, items, indented, "# rule\n" * 80 + SET, "---\n" + SET, "\ufeff" + SET.replace("\n", "\r\n")):
            self.assertEqual(self.essence(text), expected, text)
        self.assertEqual(self.essence(f"```yaml\n{SET}```\n"), expected)
        self.assertEqual(self.essence(gzip.compress(SET.encode())), expected)
        self.assertEqual(self.report(SET, RUN)["qrels"]["input"]["format"], "YAML")

    def test_other_layouts(self):
        expected = self.essence({"q": {"a": 1}, "r": {"b": 1}}, {"q": ["a"]})
        for text in (
            "q: [a]\nr: [b]\n",
            "q:\n- a\nr:\n- b\n",
            "q:\n  a: 1.0\nr: {b: 1}\n",
            "- {id: q, relevant: [a]}\n- {id: r, relevant: [b]}\n",
            "- query_id: q\n  doc_id: a\n  grade: 1\n- query_id: r\n  doc_id: b\n  grade: 1\n",
            self.write("flow.yml", "[{id: q, relevant: [a]},\n {id: r, relevant: [b]}]"),
            self.write("json.yaml", '{"q": ["a"], "r": ["b"]}'),
        ):
            self.assertEqual(self.essence(text, {"q": ["a"]}), expected, text)

    def test_a_part_and_a_run(self):
        both = self.write("sets", "dev:\n- {id: q, relevant: [a]}\ntest:\n- {id: q, relevant: [b]}\n")
        self.assertRefused(both, {"q": []}, "sets#dev")
        run = "- id: q\n  latency_ms: 2.5\n  results: [a, b]\n"
        entry = self.report(both.with_name("sets#test"), run)["runs"]["a"]
        self.assertEqual((entry["mean"]["mrr@10"], entry["latency_ms"]["p50"]), (0.5, 2.5))

    def test_queries(self):
        for name, text in (("topics", "- id: q\n  question: why so\n"), ("topics.yaml", "q: why so\n")):
            self.report({"q": {"a": 1}}, {"q": []}, flags=["--queries", self.write(name, text)])
            self.assertIn("`q`: `why so`", self.read("report.md"))

    def test_every_command_takes_it_with_a_folder_of_documents(self):
        (self.folder / "docs").mkdir()
        self.write("docs/a.md", "The first text.")
        self.write("docs/b.md", "The second text.")
        search = self.write("search.py", "def search(query, k): return ['b.md', 'a.md'] if query == 'why so' else []")
        labels = self.write("set.yaml", "- id: 007\n  expected_docs: [a.md]\n")
        flags = ["--queries", self.write("topics.yml", "- {id: 007, question: why so}"), "--docs", self.folder / "docs"]
        live = ["--retriever", f"r={search}:search", "--output-dir", self.folder]
        self.assertEqual(self.call(eval_runner, "--cases", labels, *flags, *live).code, 0)
        self.assertEqual(json.loads(self.read("report.json"))["runs"]["r"]["mean"]["mrr@5"], 0.5)

        flags += ["--qrels", labels]
        sheet = self.folder / "sheet.csv"
        self.call(label, "queue", *flags, "--run", self.folder / "r.jsonl", "--output", sheet)
        self.write("sheet.csv", self.read("sheet.csv").replace("b.md,,why so,The second", "b.md,2,why so,The second"))
        self.call(label, "merge", *flags, "--sheet", sheet, "--output", self.folder / "merged")
        self.assertEqual(json.loads(self.read("merged"))["relevance"], {"a.md": 1, "b.md": 2})
        self.assertIn(
            "1 document; if users ask about such, add questions:\n  b.md", self.call(label, "check", *flags).out
        )

    def test_a_full_width_comma_between_names(self):
        for items, warns in (
            ("手册.md，台灯.md", True),
            ("d1，d2", True),
            ("安装，使用.md", False),
            ("'a.md，b.md'", False),
        ):
            report = self.report(f"- id: q\n  relevant: [{items}]\n", {"q": ["a"]})
            self.assertEqual("full_width_comma" in self.codes(report), warns, items)

    def test_colons_and_dashes_alone_are_no_yaml(self):
        table = "Exported: Monday\nOwner: search\nquery_id,doc_id,grade\nq,a,1\n"
        self.assertEqual(self.report(table, {"q": []})["qrels"]["input"]["format"], "CSV")
        log = self.write("log", "error: no route\nwarning: disk full\n")
        report = self.report({"error: no route": {"a": 1}}, {"error: no route": []}, flags=["--queries", log])
        self.assertNotIn("queries_unmatched", self.codes(report))

    def test_refusals_name_the_line(self):
        start = "# set\n- id: q\n  relevant: [a]\n"
        for more, *phrases in [
            ("- id: r\n  relevant: &both [a]\n", ":5: ", "anchor"),
            ("- id: r\n  relevant: *both\n", ":5: ", "alias"),
            ("- id: !!str r\n", ":4: ", "tag"),
            ("- <<: {id: r}\n", ":4: ", "merge key"),
            ("---\n- id: r\n", ":4: ", "several YAML documents"),
            ("  relevant: [b]\n", ":4: ", "first on line 3"),
            ("- id: r\n\trelevant: [a]\n", ":5: ", "tab"),
            ('- id: "r\n- id: "s"\n', ":4: ", "not closed"),
            ("\n- id: q\n  relevant: [b]\n", ":5: ", "first on line 2"),
            ("- id:\xa0r\n  relevant: [a]\n", ":5: ", "line 4 has U+00A0"),
            ("- id: r\n  问题：为什么\n", ":5: ", "line 5 has U+FF1A"),
            ("- " + "[" * 101 + "]" * 101, ":4: ", "limit of 100"),
        ]:
            with self.subTest(more):
                self.assertRefused(start + more, {"q": []}, *phrases)

    def test_a_line_that_ends_before_the_first_one_starts(self):
        self.assertRefused("   q:\n   r:\n   s:\n    - a\nx\n", {"q": []}, ":5: ")

    def test_the_size_limit(self):
        with mock.patch.object(yaml, "MAX_LENGTH", 100):
            self.assertRefused(SET, RUN, "limit of 100 characters")
