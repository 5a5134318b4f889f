"""label.py: the sheet, its way through a spreadsheet, and the merge."""

import csv
import io
import json
import os
import re
import unittest

import label
from evallib.write import files
from test_support import Case, jsonl

HEADER = "query_id,doc_id,grade\n"
AWKWARD = ["007", "1E5", "1234567890123456789", "=1+1", "+1", "-1", "@a", "1-2", "1.10", "TRUE", "MARCH1"]
AWKWARD += ["'a", '"a"', " a", "a\nb", "NULL", "１２", "文档", "a,b", "42", "a;=1+1", "??", "a?b=1"]


def spreadsheet(cell):
    """What a spreadsheet saves for a cell that it does not take for text."""
    if re.match(r"[-+=@]|(TRUE|MARCH1|\d+-\d+)$", cell):
        return "changed"
    try:
        return f"{float(cell):.11G}"
    except ValueError:
        return cell.strip()


class LabelCase(Case):
    def queue(self, *runs, labels=None, flags=()):
        named = [f"--run={self.file(name, run, 'doc_ids')}" for name, run in zip(("old", "new"), runs)]
        qrels = ["--qrels", self.file("labels", labels, "relevance")] if labels else []
        return self.call(label, "queue", *named, *qrels, "--output", self.folder / "sheet.csv", *flags)

    def rows(self):
        return list(csv.reader(io.StringIO(self.read("sheet.csv").removeprefix("\ufeff"))))

    def merge(self, sheet, labels=None, flags=()):
        qrels = ["--qrels", self.file("labels", labels, "relevance")] if labels else []
        return self.call(
            label,
            "merge",
            *qrels,
            "--sheet",
            self.file("graded.csv", sheet, ""),
            "--output",
            self.folder / "merged.jsonl",
            *flags,
        )

    def merged(self):
        return [json.loads(line) for line in self.read("merged.jsonl").splitlines()]


class QueueTest(LabelCase):
    def test_starts_with_no_labels(self):
        docs = self.write(
            "docs", jsonl([{"_id": "a", "title": "T", "text": "=cmd()\n正文"}, {"_id": "z", "text": "far"}])
        )
        flags = ["--k", 2, "--docs", docs, "--queries", self.write("topics", "q\t@问题\n")]
        result = self.queue({"q": ["a", "b", "z"]}, {"q": ["c", "a"]}, flags=flags)
        self.assertTrue(self.read("sheet.csv").startswith("\ufeffquery_id,doc_id,grade,query,doc_text\n"))
        expected = [["q", doc, "", "'@问题", text] for doc, text in (("a", "T: =cmd() 正文"), ("b", ""), ("c", ""))]
        self.assertEqual(sorted(self.rows()[1:]), expected)
        self.assertIn("no text for 2", result.err)

    def test_row_order_hides_the_ranks(self):
        docs = [f"d{n}" for n in range(10)]
        self.queue({"q": docs})
        first = self.rows()
        self.queue({"q": docs[::-1]})
        self.assertEqual(self.rows(), first)

    def test_budget_takes_the_top_of_every_query(self):
        self.queue({"q": ["b", "a"], "r": ["d", "c"]}, flags=["--budget", 2])
        self.assertEqual(self.rows()[1:], [["q", "b", ""], ["r", "d", ""]])

    def test_unscored_queries_lead_then_what_moves_the_comparison(self):
        labels = {"q": {"a": 1}, "r": {"a": 0}}
        self.queue({"q": ["same", "a", "low"], "r": ["a", "x"]}, {"q": ["same", "high", "a"], "r": []}, labels=labels)
        self.assertEqual([row[1] for row in self.rows()[1:]], ["x", "high", "low", "same"])

    def test_a_budget_is_spent_by_weight(self):
        weights = {"scored": 60, "unscored": 30, "light": 10, "left out": 0}
        labels = [{"query_id": q, "n": n, "relevance": {"a": int(q == "scored")}} for q, n in weights.items()]
        run = dict.fromkeys(weights, [f"d{n}" for n in range(10)])
        for budget, expected in ((10, [6, 3, 1, 0]), (22, [10, 9, 3, 0]), (99, [10, 10, 10, 0])):
            self.queue(run, labels=labels, flags=["--weight", "n", "--budget", budget])
            self.assertEqual([[row[0] for row in self.rows()].count(q) for q in weights], expected)

    def test_queries_that_the_labels_lack(self):
        for flags, expected in (([], ["r", "q"]), (["--ignore-unknown-queries"], ["q"])):
            self.assertIn("lack", self.queue({"q": ["x"], "r": ["x"]}, labels={"q": {"a": 1}}, flags=flags).err)
            self.assertEqual([row[0] for row in self.rows()[1:]], expected)

    def test_does_not_overwrite_grades(self):
        for content in (
            HEADER + "q,a,0\n",
            "Query ID;Doc ID;Grade\nq;a;yes\n",
            (HEADER + "问,a,1").encode("gbk"),
            "notes",
        ):
            before = self.write("sheet.csv", content).read_bytes()
            self.assertError(self.queue({"q": ["a"]}), "not overwritten")
            self.assertEqual((self.folder / "sheet.csv").read_bytes(), before)


class MergeTest(LabelCase):
    def test_ids_survive_a_spreadsheet(self):
        self.queue({"010": AWKWARD}, flags=["--k", 30])
        header, *rows = self.rows()
        for separator, encoding in ((",", "utf-8-sig"), (";", "gbk"), ("\t", "utf-16")):
            saved = io.StringIO()
            csv.writer(saved, delimiter=separator).writerows(
                [header, *([*map(spreadsheet, row[:2]), "2"] for row in rows)]
            )
            (self.folder / "merged.jsonl").unlink(missing_ok=True)
            result = self.merge(saved.getvalue().encode(encoding), flags=["--encoding", encoding])
            self.assertEqual(self.merged(), [{"query_id": "010", "relevance": dict.fromkeys(AWKWARD, 2)}], result.err)

    def test_a_title_other_spellings_and_a_decimal_comma(self):
        sheet = "Round 2;;\r\n\r\nGrade;Doc ID;Query ID\r\n2,5;a;q\r\n;;\r\nGrade;Doc ID;Query ID\r\n1;b;q\r\n"
        self.merge(sheet, flags=["--max-grade", 5])
        self.assertEqual(self.merged(), [{"query_id": "q", "relevance": {"a": 2.5, "b": 1}}])

    def test_joined_files_and_a_rule(self):
        self.merge(f"\ufeff{HEADER}-,-,-\nq,a,1\n\ufeff{HEADER}q,b,2\n", flags=["--encoding", "gbk"])
        self.assertEqual(self.merged(), [{"query_id": "q", "relevance": {"a": 1, "b": 2}}])

    def test_keeps_what_the_labels_had_and_invents_nothing(self):
        labels = [{"query_id": "q", "query": "old", "owner": {"team": 1}, "relevance": {"a": 1}}]
        self.merge("query_id,doc_id,grade,query\nq,b,0,Old?\nq,c,,old\nq,a,1.0,\nr,a,,'=why\n", labels)
        expected = [{**labels[0], "relevance": {"a": 1, "b": 0}}, {"query_id": "r", "query": "=why", "relevance": {}}]
        self.assertEqual((self.merged(), self.read("labels")), (expected, jsonl(labels)))

    def test_another_question_under_the_same_id(self):
        labels = [
            {"query_id": "q", "query": "Reset a password?", "relevance": {"a": 1, "z": 0}},
            {"query_id": "r", "query": "退款", "relevance": {}},
        ]
        header = "query_id,doc_id,grade,query\n"
        for rows in ("q,b,3,invoices", "q,a,1,退款", "q,a,1,Lost it\nq,c,2,Lost it"):
            result = self.merge(header + rows, labels, ["--on-conflict", "replace"])
            self.assertError(result, 'graded.csv:2: query "q"', "Reset a password?")
        self.assertEqual(self.merge(header + "q,b,3,reset a  password", labels).err, "")
        self.merge(header + "Reset a  password?,c,2,", labels)  # a run that has no ids but its questions
        self.assertEqual(self.merged()[0], {**labels[0], "relevance": {"a": 1, "z": 0, "b": 3, "c": 2}})

    def test_keeps_the_other_keys_of_golden_questions(self):
        self.merge(
            HEADER + "c,b,2\n", json.dumps([{"id": "c", "question": "why", "relevant": ["a"], "keywords": ["k"]}])
        )
        self.assertEqual(
            self.merged(), [{"query_id": "c", "query": "why", "relevance": {"a": 1, "b": 2}, "keywords": ["k"]}]
        )

    def test_keeps_the_order_of_trec_labels(self):
        self.merge(HEADER + "5,b,2\n", "".join(f"{query} 0 a 1\n" for query in "519372"))
        self.assertEqual([record["query_id"] for record in self.merged()], list("519372"))

    def test_conflicts(self):
        data = HEADER + "q,a,3\n", {"q": {"a": 1}}
        self.assertError(self.merge(*data), "graded.csv:2: conflict", "--on-conflict")
        for choice, grade in (("keep", 1), ("replace", 3)):
            told = "1 set aside for a label" if choice == "keep" else "1 in place of a label"
            (self.folder / "merged.jsonl").unlink(missing_ok=True)
            self.assertIn(told, self.merge(*data, flags=["--on-conflict", choice]).out)
            self.assertEqual(self.merged()[0]["relevance"], {"a": grade})

    def test_refusals(self):
        for sheet, phrase in [
            (HEADER + "q,a,5\n", "0 to 4"),
            (HEADER + "q,a,0.5\n", "0 to 4"),
            (HEADER + "q,a,yes\n", '"yes"'),
            (HEADER + "q,a,1\nq,a,2\n", "on line 2"),
            (HEADER + "q,1.23457E+18,1\n", "rounded"),
            (HEADER + "q,,1\n", "doc_id is missing"),
            (HEADER, "no rows"),
            ("q,a,1\n", "no header"),
            ("q,b,2\n" + HEADER + "q,a,1\n", ":1: a row of data stands above"),
            ("query_id,doc_id,grade,Grade\nq,a,1,2\n", "several columns"),
            (HEADER + "q,a,b,1\n", "4 cells"),
            (HEADER + 'q,"a,1\n', "cannot be split"),
            ((HEADER + "q,文档,1\n").encode("gbk"), ":2: the file is not UTF-8"),
            ('query_id,doc_id,grade,grading_round\nq,a,1,"{""max_grade"": -1}"\n', "has been changed"),
        ]:
            self.assertError(self.merge(sheet), phrase)
            self.assertFalse((self.folder / "merged.jsonl").exists())
        self.assertError(
            self.merge(HEADER + "q,a,1\n", flags=["--output", self.folder / "graded.csv"]), "also an input"
        )

    def test_ids_that_a_code_page_destroyed(self):
        for doc in ("密码.md", "图1.md", "faq/图.md"):
            self.assertError(self.merge((HEADER + f"q,{doc},1\n").encode("cp1252", "replace")), ":2: ", "CSV UTF-8")
        self.assertEqual(self.merge(HEADER + "why?,https://e.example/a?id=1,1\n").code, 0)
        self.assertIn("lost letters", self.merge("\ufeff" + HEADER + "what??,a,1\n").err)

    def test_no_formula_where_semicolons_separate(self):
        self.queue({"q": ["a;=1+1", "b;c"]}, flags=["--queries", self.write("topics", "q\tx; =2+2\n")])
        self.assertNotRegex(self.read("sheet.csv"), r';[ "]*=')
        self.assertIn('"b;c"', self.read("sheet.csv"))
        self.merge(self.folder / "sheet.csv")
        self.assertEqual(self.merged()[0]["query"], "x; =2+2")


class RoundsTest(LabelCase):
    def test_each_sheet_is_added(self):
        for labels in (None, self.folder / "merged.jsonl", {"r": {"z": 1}}):
            (self.folder / "merged.jsonl").unlink(missing_ok=True)
            self.merge(HEADER + "q,a,1\n")
            for _ in range(2):
                self.assertEqual(self.merge(HEADER + "q,b,2\n", labels).code, 0)
            self.assertIn({"query_id": "q", "relevance": {"a": 1, "b": 2}}, self.merged())

    def test_a_stored_grade_changes_only_on_request(self):
        self.merge(HEADER + "q,a,1\n")
        self.assertError(self.merge(HEADER + "q,a,2\n"), "conflict")
        self.assertError(self.merge(HEADER + "q,b,2\n", {"q": {"a": 3}}), "conflict")
        self.assertEqual(self.merged()[0]["relevance"], {"a": 1})

    def test_replace_drops_no_correction(self):
        """From the two files alone, nobody can tell whether the output or --qrels holds the correction."""
        first, flags = HEADER + "q,a,3\n", ["--on-conflict", "replace"]
        for _ in range(2):
            self.assertEqual(self.merge(first, {"q": {"a": 1, "b": 1}}, flags).code, 0)
        self.assertError(self.merge(HEADER + "q,c,0\n", {"q": {"a": 1, "b": 1}}, flags), "grade 3 here and 1 in")
        self.assertError(self.merge(first, {"q": {"a": 1, "b": 2}}, flags), "grade 1 here and 2 in")
        self.merge(HEADER + "q,b,2\n", self.folder / "merged.jsonl", flags)
        self.assertIn("keeps its grade", self.merge(first, {"q": {"a": 1}}, ["--on-conflict", "keep"]).err)
        self.assertEqual(self.merged()[0]["relevance"], {"a": 3, "b": 2})

    def test_an_output_that_is_something_else_stays(self):
        for content in ("q 0 a 1\n", '{"query_id": "q", "doc_ids": []}\n', "notes"):
            self.write("merged.jsonl", content)
            self.assertError(self.merge(HEADER + "q,a,1\n"), "not overwritten")
            self.assertEqual(self.read("merged.jsonl"), content)

    def test_two_at_once(self):
        with files.locked(self.folder / ".merged.jsonl.lock", "it is taken"):
            self.assertError(self.merge(HEADER + "q,a,1\n"), "another merge")
        self.write(".merged.jsonl.lock", "")  # as a killed merge leaves it
        self.assertEqual(self.merge(HEADER + "q,a,1\n").code, 0)


class PrivacyTest(LabelCase):
    @unittest.skipIf(os.name == "nt", "Windows has no such modes")
    def test_a_copy_is_never_more_readable(self):
        self.addCleanup(os.umask, os.umask(0o022))
        (self.folder / "docs").mkdir()
        doc, labels = self.write("docs/b.md", "Salaries."), self.file("own.jsonl", {"q": {"a": 1}}, "relevance")
        sheet, merged = self.folder / "sheet.csv", self.folder / "merged.jsonl"
        for mode in (0o644, 0o640, 0o600):
            doc.chmod(mode)
            self.queue({"q": ["b.md"]}, labels=labels, flags=["--docs", doc.parent])
            self.assertEqual(sheet.stat().st_mode & 0o777, mode)
        for private in (labels, sheet):
            for path in (labels, sheet):
                path.chmod(0o600 if path == private else 0o644)
            merged.unlink(missing_ok=True)
            self.merge(sheet, labels)
            self.assertEqual(merged.stat().st_mode & 0o777, 0o600)

    def test_no_text_of_a_forbidden_or_unnamed_file(self):
        (self.folder / "docs").mkdir()
        for name, text in (("b.md", "Descale."), ("pay.md", "SECRET"), ("prod.env", "SECRET")):
            self.write(f"docs/{name}", text)
        labels = [{"query_id": "q", "relevance": {"z": 1}, "forbidden": ["pay.md"]}]
        docs = ["--docs", self.folder / "docs"]
        run = [{"query_id": "q", "doc_ids": ["pay.md", "b.md"], "texts": ["SECRET", "Descale."]}]
        for flags in ([], docs):
            self.queue(run, labels=labels, flags=flags)
            self.assertEqual(sorted(self.rows()[1:]), [["q", "b.md", "", "Descale."], ["q", "pay.md", "", ""]])
        both = "query_id,doc_id,grade,grader\nq,pay.md,0,Ann\nq,pay.md,1,Bo\nq,b.md,0,Ann\nq,b.md,1,Bo\n"
        self.merge(both, labels, [*docs, "--conflicts", self.folder / "again.html"])
        self.assertEqual([word in self.read("again.html") for word in ("Descale.", "SECRET")], [True, False])
