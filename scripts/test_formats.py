"""Every syntax and shape gives the result of the native file. All data here is synthetic."""

import gzip
import json
import os
import unittest

from evallib.read import documents
from evaluate import Options
from test_support import jsonl
from test_support_reading import SECOND, ReadingCase

LABELS = {"q1": {"007": 2, "文档": 1, "7": 0}, "q2": {"b": 1}}
RUN = {"q1": ["7", "007", "文档"], "q2": ["x", "b"]}
ONE = {"q": {"a": 1}}


def table(header, rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*filter(None, [header.split()]), *rows])


GRADES = [(query, doc, grade) for query, grades in LABELS.items() for doc, grade in grades.items()]
RANKS = [(query, doc, rank) for query, docs in RUN.items() for rank, doc in enumerate(docs, 1)][::-1]
SCORES = [(query, doc, 1 / rank) for query, doc, rank in RANKS]
LABEL_FILES = {
    "TREC": table("", [(q, 0, d, g) for q, d, g in GRADES], " "),
    "TREC, untidy": "# made for a test\n" + table("", [(q, "Q0", d, g, "extra") for q, d, g in GRADES], " \t"),
    "three columns": table("", GRADES, "\t"),
    "BEIR": table("query-id corpus-id score", GRADES, "\t"),
    "CSV": table("query_id doc_id grade", GRADES),
    "CSV, typed": " Query ID ; DocNo ; Relevance\n;;\n" + table("", [(q, d, f"{g},0") for q, d, g in GRADES], " ; "),
    "nested": json.dumps(LABELS),
    "nested, indented": json.dumps(LABELS, indent=2),
    "MTEB": jsonl({"query-id": q, "corpus-id": d, "score": float(g)} for q, d, g in GRADES),
    "pairs under native names": jsonl({"query_id": q, "doc_id": d, "relevance": g} for q, d, g in GRADES),
    "objects under the query": json.dumps({q: [{"id": d, "grade": g} for d, g in LABELS[q].items()] for q in LABELS}),
    "pandas' index": ",query_id,doc_id,grade\n" + table("", [(n, *row) for n, row in enumerate(GRADES)]),
    "a separator at each line's end": table("query_id doc_id grade", GRADES).replace("\n", ",\n"),
    "two files joined": table("query_id doc_id grade", GRADES[:2]) + table("query_id doc_id grade", GRADES[2:]),
    "array": json.dumps([{"qid": q, "relevance": grades} for q, grades in LABELS.items()], indent=1),
}
RUN_FILES = {
    "TREC": table("", [(q, "Q0", d, r, -r, "tag") for q, d, r in RANKS], " "),
    "TREC, mixed up": table("", [(q, "Q0", d, r, -r, "a b") for q, d, r in sorted(RANKS, key=lambda x: x[1])], "\t"),
    "MS MARCO": table("", RANKS, "\t"),
    "rank": table("qid docid rank score", [(q, d, r, -r) for q, d, r in RANKS]),
    "score": table("query_id doc_id score", SCORES, "\t"),
    "distance": table("query_id doc_id distance", RANKS),
    "decimal commas": table("query_id doc_id score", SCORES, ";").replace(".", ","),
    "SQL client": "+--+\n" + table("query_id doc_id rank", [("--", "--", "--"), *RANKS], " | ") + "(5 rows)\n",
    "nested scores": json.dumps({q: {d: s for each, d, s in SCORES if each == q} for q in RUN}),
    "nested scores as text": json.dumps({q: {d: str(s) for each, d, s in SCORES if each == q} for q in RUN}),
    "nested lists": json.dumps(RUN, indent=1),
    "other keys": jsonl({"queryId": q, "results": docs} for q, docs in RUN.items()),
    "ids with scores": jsonl({"id": q, "results": [[doc, 0.5] for doc in docs]} for q, docs in RUN.items()),
    "objects": jsonl({"id": q, "hits": [{"_id": doc, "_score": 1.0} for doc in docs]} for q, docs in RUN.items()),
    "pairs": jsonl({"qid": q, "docid": d, "rank": r} for q, d, r in RANKS),
}


def saved_forms(text):
    yield text
    yield gzip.compress(("\ufeff" + text.replace("\n", "\r\n")).encode())
    yield "\n" + text.replace("\n", "\n\n").rstrip("\n")
    if text[0] not in "[{":
        yield "Search quality, week 12\n\n" + text


class SyntaxTest(ReadingCase):
    def test_labels(self):
        expected = self.essence(LABELS, RUN)
        for name, text in LABEL_FILES.items():
            for form in saved_forms(text):
                with self.subTest(name, form=form):
                    self.assertEqual(self.essence(form, RUN), expected)

    def test_runs(self):
        expected = self.essence(LABELS, RUN)
        for name, text in RUN_FILES.items():
            for form in saved_forms(text):
                with self.subTest(name, form=form):
                    self.assertEqual(self.essence(LABELS, form), expected)

    def test_report_names_the_format_and_every_change(self):
        report = self.report("Title\nq 0 a -2\n# note\nq 0 b 1\n", "qid,doc_id,rank\nq,a,1\nq,b,2\n")
        self.assertEqual((report["runs"]["a"]["mean"]["mrr@10"], report["runs"]["a"]["coverage"]["unjudged"]), (0.5, 0))
        self.assertEqual(
            (report["qrels"]["input"]["format"], report["runs"]["a"]["input"]["format"]), ("TREC qrels", "CSV")
        )
        for phrase in ("TREC qrels", "1 negative grade", "1 title line", "1 comment line", "query_id=qid"):
            self.assertIn(phrase, self.read("report.md"))

    def test_a_long_comment_above_the_data(self):
        report = self.report("# about\n" * 40 + "q 0 a 1\n", {"q": ["a"]})
        self.assertEqual(report["qrels"]["input"]["notes"], ["skipped 40 comment lines"])

    def test_ids_with_spaces(self):
        self.assertEqual(self.mean("q\tmy doc\t1\n", "q\tmy doc\t1\nq\tx\t2\n")["hit@10"], 1)
        self.assertEqual(self.mean({"q": {"年\u3000报": 1}}, "q  Q0 年\u3000报 1 2 t\n")["hit@10"], 1)

    def test_rows_without_a_header_are_no_titles(self):
        labels = "How do I descale it, and how often should I?\ta.md\nWhy?\tb.md\nWhen?\tc.md\n"
        self.assertError(self.evaluate(labels, {"When?": ["c.md"]}), "a table with a header")

    def test_a_first_query_with_a_number_is_no_title(self):
        for first in ("iphone 15 case", "iphone 15", "size 0 dress"):
            rows = f"{first}\t13\t1\nreset password\t14\t1\n"
            report = self.report(rows, f"{rows}reset password\t9\t2\n{first}\t9\t2\n")
            self.assertEqual((report["qrels"]["queries"], report["runs"]["a"]["mean"]["hit@10"]), (2, 1))

    def test_a_table_in_a_fence(self):
        self.assertEqual(self.mean("```csv\nquery_id,doc_id,grade\nq,a,1\n```\n", {"q": ["a"]})["hit@10"], 1)

    def test_line_order_changes_nothing(self):
        records = [{"query_id": "q", "relevance": {"a": 2, "b": -1}}, {"query_id": "r", "relevance": ["a"]}]
        self.assertEqual(self.report(records, {"q": ["a"]}), self.report(records[::-1], {"q": ["a"]}))

    def test_the_files_of_these_tests_score_as_worked_out(self):
        self.assertScores(LABELS, RUN, ((3 * SECOND + 1 / 2) / (3 + SECOND) + SECOND) / 2)

    def test_comments_and_fences_are_skipped_and_counted(self):
        native = [{"query_id": query, "relevance": grades} for query, grades in LABELS.items()]
        expected = self.report(LABELS, RUN)["qrels"]["fingerprint"]
        for text in (jsonl(native), jsonl(native).replace("query_id", "id"), json.dumps(LABELS, indent=1) + "\n"):
            for form, count in [
                (f"```json\n{text}```\n", 2),
                ("# rule\n" * 40 + text, 40),
                (text.replace("\n", '\n  // {"id": "q3"}\n', 1), 1),
            ]:
                labels = self.report(form, RUN)["qrels"]
                self.assertEqual(labels["fingerprint"], expected, form)
                self.assertIn(f"skipped {count} comment line", " ".join(labels["input"]["notes"]))


class TableTest(ReadingCase):
    def test_optional_columns(self):
        run = 'query_id,query,category,doc_id,rank,latency_ms\nq,"a, b",c,a,1,"2,5"\nq,,,b,2,NULL\nr,,,,,4\n'
        entry = self.report({"q": {"a": 1}, "r": {"a": 1}}, run)["runs"]["a"]
        self.assertEqual(entry["latency_ms"], {"samples": 2, "p50": 2.5, "p95": 4})
        self.assertEqual((entry["coverage"]["missing_queries"], entry["categories"]["c"]["scored_queries"]), ([], 1))

    def test_an_error_on_a_late_row_counts(self):
        rows = "".join(f"{query},d,1,\n" for query in "qrst")
        entry = self.report({q: {"d": 1} for q in "qrst"}, f"query_id,doc_id,rank,error\n{rows}q,,,boom\n")["runs"]["a"]
        self.assertEqual(entry["coverage"]["failed_queries"], ["q"])

    def test_a_column_that_is_empty_in_the_first_hundreds_of_rows(self):
        rows = "".join(f"q,d{n},{n},,\n" for n in range(1, 500))
        run = f"query_id,doc_id,rank,error,latency_ms\n{rows}r,b,1,boom,5\n"
        entry = self.report({"q": {"d1": 1}, "r": {"b": 1}}, run)["runs"]["a"]
        self.assertEqual((entry["coverage"]["failed_queries"], entry["mean"]["hit@10"]), (["r"], 1 / 2))

    def test_a_sheet_that_is_not_graded_yet_has_no_relevant_document(self):
        self.assertIsNone(self.mean("query_id,doc_id,grade\nq,a,\nq,b,\n", {"q": ["a"]})["hit@10"])

    def test_an_id_may_look_like_a_gap_or_a_list(self):
        for doc in ("None", "NaN", "[id]"):
            with self.subTest(doc):
                self.assertScores(f"query_id,doc_id,grade\nq,{doc},1\nq,a,0\n", {"q": ["a", doc]}, SECOND)

    def test_how_pandas_writes_no_error(self):
        runs = [f"query_id,doc_id,rank,error\nq,a,1,{cell}\nq,b,2,nan\n" for cell in "NaN NA None False <NA>".split()]
        for run in (*runs, '{"query_id": "q", "doc_ids": ["a"], "error": NaN}'):
            self.assertEqual(self.mean(ONE, run)["mrr@10"], 1, run)

    def test_empty_grade_stays_unjudged(self):
        report = self.report("query_id,doc_id,grade\nq,a,1\nq,b,\nr,a,\n", {"q": ["a", "b"]})
        self.assertEqual((report["runs"]["a"]["coverage"]["unjudged"], report["qrels"]["queries"]), (1, 2))
        self.assertIn("2 labels have no grade", self.read("report.md"))

    def test_two_columns_of_one_name(self):
        header = "id,expected_doc,note,note,expected_doc\n"
        self.assertEqual(self.mean(header + "q,a.md,x,y,a.md\n", {"q": ["a.md"]})["recall@10"], 1)
        self.assertRefused(header + "q,a.md,x,y,b.md\n", {"q": []}, ":2: ", 'columns are named "expected_doc"')

    def test_a_header_with_spaces_names_the_columns(self):
        for run in ("docid qid rank\na q 1\nx q 2\n", "qid Q0 docid score rank tag\nq Q0 a 9 1 t\nq Q0 x 1 2 t\n"):
            self.assertScores(ONE, run, 1)

    def test_rows_without_a_grade_add_up(self):
        self.assertEqual(self.mean("query_id,doc_id\nq,a\nr,a\nq,b\n", {"q": ["b"], "r": []})["recall@10"], 0.25)

    def test_a_list_in_a_cell(self):
        lists = ['["a 1.md", "b.md"]', "['a 1.md', 'b.md']", "['a 1.md' 'b.md']", "[a 1.md, b.md]"]
        for cell in (*lists, "a 1.md;b.md", "a 1.md\nb.md", "a 1.md | b.md", "a 1.md, b.md", "a 1.md、b.md"):
            cell = '"' + cell.replace('"', '""') + '"'
            labels = f"id,question,expected_doc\nq,why,{cell}\nr,how,N/A\n"
            self.assertEqual(self.mean(labels, {"q": ["a 1.md", "x"]})["recall@10"], 0.5, cell)
            self.assertEqual(self.mean({"q": {"b.md": 1}}, f"qid,results\nq,{cell}\n")["mrr@10"], 0.5, cell)

    def test_a_comma_or_a_space_does_not_split_an_id_that_the_run_has(self):
        for doc in ("Terms, Conditions.pdf", "2023 10-K.pdf"):
            labels = f'id,expected_doc\nq,"{doc}"\nr,a.md\n'
            for found, recall in (([doc], 1), (["other.pdf"], 1 / 2)):
                report = self.report(labels, {"q": found, "r": ["a.md"]})
                self.assertEqual(report["runs"]["a"]["mean"]["recall@10"], recall)
                self.assertEqual(
                    report["qrels"]["fingerprint"], self.essence({"q": [doc], "r": ["a.md"]}, {"q": []})[0]
                )


class MarkdownTest(ReadingCase):
    TABLE = "| id | question | expected_docs |\n| --- | :-- | --: |\n"

    def fingerprint(self, labels):
        return self.report(labels, {"q1": ["b.md"]})["qrels"]["fingerprint"]

    def test_cells(self):
        expected = self.fingerprint({"q1": {"a_1.md": 1, "b.md": 1}})
        for cell in (
            "`a_1.md`, `b.md`",
            "a\\_1.md<br>b.md",
            "a_1.md \\| b.md",
            "[a_1.md](docs/a_1.md); [the lamp](./b.md)",
        ):
            self.assertEqual(self.fingerprint(f'{self.TABLE}| **q1** | "Why" `so`? | {cell} |\n'), expected, cell)
        self.assertEqual(
            self.fingerprint(f"{self.TABLE}| q1 | why | `a, b`, `c` |"), self.fingerprint('{"q1": ["a, b", "c"]}')
        )

    def test_tables_among_prose(self):
        text = (
            "---\ntitle: Set\n---\n# Set\n\n| Version | Date |\n|-|-|\n| 1 | May |\n\n"
            + "Each row has an id, question, and so on.\n" * 40
            + f"\n{self.TABLE}| q1 | why | a.md |\n<!--\n| q9 | old | z.md |\n-->\n\n| q2 | how | b.md |\n\n## More\n\n"
            "Question | ID | Expected docs\n--- | --- | ---\nwhen | q3 | c.md\n\nAdd more | later.\n"
        )
        report = self.report(text, {"q1": ["a.md"]})
        self.assertEqual(
            report["qrels"]["fingerprint"], self.fingerprint('{"q1": ["a.md"], "q2": ["b.md"], "q3": ["c.md"]}')
        )

    def test_a_table_of_other_questions_is_not_dropped_in_silence(self):
        text = f"{self.TABLE}| q1 | why | a.md |\n\n| id | question |\n|-|-|\n| q2 | how |\n"
        self.assertRefused(text, {"q1": ["a.md"]}, "labels:5: ", '"expected_docs"')

    def test_a_bar_in_a_cell(self):
        self.assertRefused(f"{self.TABLE}| q1 | a | b | a.md |\n", {"q1": []}, ":3: ", "\\|")

    def test_a_table_inside_a_cell_of_a_csv_file(self):
        text = f'id,expected_docs,answer\nq1,a.md,"See:\n{self.TABLE}| q2 | why | c.md |"\n'
        self.assertEqual(self.fingerprint(text), self.fingerprint({"q1": {"a.md": 1}}))


class ShapeTest(ReadingCase):
    LISTS = {"k1": ["a.md", "b.md"], "k2": ["a.md", "b.md"]}
    NDCG = (1 + SECOND) / 2  # k1 wants a.md, and k2 wants b.md
    CASES = [
        {"id": "k1", "question": "Why?", "expected": ["a.md"]},
        {"id": "k2", "question": "如何", "expected": ["b.md"]},
    ]

    def test_records_in_a_list_under_a_key_or_keyed_by_query(self):
        for data in (
            self.CASES,
            {"version": 1, "cases": self.CASES},
            {"meta": {"a": 1}, "data": {"set": self.CASES}},
            {case["id"]: {"question": case["question"], "expected": case["expected"]} for case in self.CASES},
            {case["id"]: case["expected"] for case in self.CASES},
        ):
            self.assertScores(json.dumps(data, indent=1), self.LISTS, self.NDCG)
        self.assertScores(json.dumps(self.CASES[1]), {"k2": self.LISTS["k2"]}, SECOND)

    def test_records_by_column_as_pandas_writes_them(self):
        columns, data = ["query_id", "doc_id", "grade"], [[1, 7, 1], [2, 8, 1]]
        by_row = [dict(zip(columns, row)) for row in data]
        for value in (
            {name: dict(enumerate(column)) for name, column in zip(columns, zip(*data))},
            dict(zip(columns, zip(*data))),
            dict(enumerate(by_row)),
            data,
            {"columns": columns, "index": [0, 1], "data": data},
            {"schema": {"fields": [{"name": "query_id", "type": "integer"}]}, "data": by_row},
        ):
            self.assertScores(json.dumps(value), {1: [7, 8], 2: [7, 8]}, self.NDCG)

    def test_elasticsearch_llamaindex_and_mteb(self):
        wanted = {case["id"]: case["expected"] for case in self.CASES}
        requests = [
            {"id": query, "request": {}, "ratings": [{"_index": "x", "_id": docs[0], "rating": 1}]}
            for query, docs in wanted.items()
        ]
        llama = {"queries": {"k1": "Why?", "k2": "如何"}, "corpus": {"a.md": "text"}, "relevant_docs": wanted}
        scores = dict.fromkeys(wanted, {"a.md": 2.5, "b.md": 1})
        mteb = {"mteb_model_meta": {"model_name": "m"}, "default": {"test": scores}}
        for labels in ({"requests": requests, "metric": {"dcg": {"k": 3}}}, {**llama, "mode": "text"}):
            self.assertScores(json.dumps(labels), json.dumps(mteb), self.NDCG)

    def test_another_shape_is_refused_with_an_example(self):
        for labels in ('"soon"', "[[1, 2], [3, 4]]", '[{"id": "k1", "expected": []}, 3]'):
            self.assertRefused(self.write("labels.yaml", labels), self.LISTS, '{"query_id": "q1", ')

    def test_several_runs_in_one_file(self):
        runs = {"old": self.LISTS, "v1.2": {"k1": ["a.md"], "k2": ["b.md"]}}
        rows = [(name, q, doc, n) for name in runs for q in runs[name] for n, doc in enumerate(runs[name][q], 1)]
        for text, above in [
            (json.dumps({"version": 1, "rankings": runs}), "rankings."),
            (table("run query_id doc_id rank", rows), ""),
            (jsonl({"query_id": q, "by": {name: runs[name][q] for name in runs}} for q in self.LISTS), "by."),
        ]:
            with self.subTest(text):
                path = self.write("runs", text)
                self.assertRefused(self.CASES, path, f"{above}old", f"{above}v1.2")
                self.assertRefused(self.CASES, path.with_name("runs#none"), "runs#none: ")
                self.assertScores(self.CASES, path.with_name(f"runs#{above}old"), self.NDCG)
                self.assertScores(self.CASES, path.with_name(f"runs#{above}v1.2"), 1)

    def test_a_file_with_the_whole_name_wins_over_a_part(self):
        path = self.write("runs", json.dumps({"old": self.LISTS}))
        part = path.with_name("runs#old")
        self.assertError(self.evaluate(self.CASES, part, flags=["--output-md", path]), "an input")
        self.write("runs#old", '{"k1": ["a.md"], "k2": ["b.md"]}')
        self.assertScores(self.CASES, part, 1)

    def test_a_question_without_an_answer_is_in_no_mean(self):
        for more in ({"expected": None}, {"expected": ""}, {"expected": "N/A"}, {"expected": []}, {"refuse": True}):
            for labels in ([*self.CASES, {"id": "k3", **more}], [{"id": "k3", **more}, *self.CASES]):
                report = self.assertScores(labels, self.LISTS, self.NDCG)
                self.assertEqual(report["qrels"]["no_positive_queries"], ["k3"])

    def test_a_failed_query_needs_no_list(self):
        run = [{"id": "k1", "error": "down"}, {"id": "k2", "results": ["b.md"]}]
        for records in (run, run[::-1]):
            self.assertEqual(self.report(self.CASES, records)["runs"]["a"]["coverage"]["failed_queries"], ["k1"])

    def test_a_copied_record_counts_once(self):
        self.assertScores(self.CASES * 2, self.LISTS, self.NDCG)

    def test_queries_file(self):
        for text in (
            "q\twhy so\nx\tother\n",
            jsonl([{"_id": "q", "text": "why so", "metadata": {}}, {"_id": "x", "text": "other"}]),
            "id,question,category\nq,why so,c\n",
            '{"q": "why so"}',
            '"q"\t"why so"\n',
        ):
            self.report(ONE, {"q": ["a"]}, {"q": []}, flags=["--queries", self.write("topics", text)])
            self.assertIn("`q`: `why so`", self.read("report.md"))


class FolderTest(ReadingCase):
    def setUp(self):
        super().setUp()
        self.docs = self.folder / "docs"
        for name in ("docs/手册", "docs/.git"):
            (self.folder / name).mkdir(parents=True)
        self.write("docs/kettle.md", "\ufeffDescale it,\r\nand rinse twice.")
        self.write("docs/手册/台灯.md", "电池可用六小时。")

    def listed(self):
        found = {doc: each.text for doc, each in documents.each(Options(), self.docs)}
        return found, [name for name in documents.files_in(str(self.docs)) if name not in found]

    def test_text_files_are_documents_and_the_others_are_named(self):
        self.write("docs/.draft.md", "hidden")
        self.write("docs/.git/HEAD", "hidden")
        self.write("docs/fan.pdf", "%PDF-1.4 in plain letters")
        self.write("docs/logo.png", b"\x89PNG\0")
        self.write("docs/old.txt", "旧文件".encode("gbk"))
        texts = {"kettle.md": "Descale it,\nand rinse twice.", "手册/台灯.md": "电池可用六小时。"}
        self.assertEqual(self.listed(), (texts, ["fan.pdf", "logo.png", "old.txt"]))

    @unittest.skipIf(os.name == "nt", "links need a privilege there")
    def test_links_stay_inside(self):
        (self.docs / "out.md").symlink_to(self.write("docs-private.md", "secret"))
        (self.docs / "up").symlink_to(self.folder)
        (self.docs / "手册" / "loop").symlink_to(self.docs / "手册")
        (self.docs / "in.md").symlink_to("kettle.md")
        os.mkfifo(self.docs / "pipe")
        found, others = self.listed()
        self.assertEqual((list(found), others), (["in.md", "kettle.md", "手册/台灯.md"], ["pipe", "手册/loop"]))

    def test_a_run_of_file_names_is_scored_by_their_text(self):
        labels = [{"query_id": "q", "passages": [{"text": "电池可用六小时", "source": "手册/台灯.md"}]}]
        mean = self.mean(labels, {"q": ["kettle.md", "手册/台灯.md"]}, ["--docs", self.docs])
        self.assertEqual(mean["mrr@10"], 0.5)

    def test_an_empty_folder_is_refused(self):
        self.assertRefused({"q": {"a": 1}}, {"q": ["b"]}, "holds no documents", flags=["--docs", self.docs / ".git"])
