"""Other tools' files give the native file's result, or a message that names the cause."""

import gzip
import json
import random

import eval_runner
from test_support import Case, jsonl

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
    "array": json.dumps([{"qid": q, "relevance": grades} for q, grades in LABELS.items()], indent=1),
}
RUN_FILES = {
    "TREC": table("", [(q, "Q0", d, r, -r, "tag") for q, d, r in RANKS], " "),
    "TREC, mixed up": table("", [(q, "Q0", d, r, -r, "a b") for q, d, r in sorted(RANKS, key=lambda x: x[1])], "\t"),
    "MS MARCO": table("", RANKS, "\t"),
    "rank wins": table("qid docid rank score", [(q, d, r, r) for q, d, r in RANKS]),
    "score": table("query_id doc_id score", SCORES, "\t"),
    "distance": table("query_id doc_id distance", RANKS),
    "decimal commas": table("query_id doc_id score", SCORES, ";").replace(".", ","),
    "SQL client": "+--+\n" + table("query_id doc_id rank", [("--", "--", "--"), *RANKS], " | ") + "(5 rows)\n",
    "nested scores": json.dumps({q: {d: s for each, d, s in SCORES if each == q} for q in RUN}),
    "nested lists": json.dumps(RUN, indent=1),
    "other keys": jsonl({"queryId": q, "results": docs} for q, docs in RUN.items()),
    "pairs": jsonl({"qid": q, "docid": d, "rank": r} for q, d, r in RANKS),
}


def saved_forms(text):
    yield text
    yield gzip.compress(text.encode())
    yield "\ufeff" + text.replace("\n", "\r\n")
    yield "\n" + text.replace("\n", "\n\n").rstrip("\n")
    if text[0] not in "[{":
        yield "Search quality, week 12\n\n" + text


class SameResultTest(Case):
    def essence(self, labels, run):
        report = self.report(labels, run)
        return report["qrels"]["fingerprint"], report["runs"]["a"]["per_query"]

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

    def test_golden_questions(self):
        cases = [
            {"id": 1, "category": "c", "question": "为什么", "expected_sources": ["a", 7], "keywords": ["k"]},
            {"id": "2", "query": "why", "expected_paths": []},
        ]
        for text in (json.dumps(cases, indent=2), jsonl(cases), json.dumps({"version": 1, "cases": cases}, indent=1)):
            report = self.report(text, {"1": ["7"]})
            self.assertEqual(report["runs"]["a"]["categories"]["c"]["mean"]["recall@10"], 0.5)
            self.assertEqual(report["qrels"]["no_positive_queries"], ["2"])
        self.assertEqual(self.mean(json.dumps(cases[0]), {"1": ["a"]})["recall@10"], 0.5)

    def test_query_text_serves_as_the_id(self):
        self.assertEqual(self.mean("query,doc_id,grade\nwhy,a,1\n", {"why": ["a"]})["hit@10"], 1)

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

    def test_optional_columns(self):
        run = 'query_id,query,category,doc_id,rank,latency_ms\nq,"a, b",c,a,1,"2,5"\nq,,,b,2,NULL\nr,,,,,4\n'
        entry = self.report({"q": {"a": 1}, "r": {"a": 1}}, run)["runs"]["a"]
        self.assertEqual(entry["latency_ms"], {"samples": 2, "p50": 2.5, "p95": 4})
        self.assertEqual((entry["coverage"]["missing_queries"], entry["categories"]["c"]["scored_queries"]), ([], 1))

    def test_an_error_on_a_late_row_counts(self):
        rows = "".join(f"{query},d,1,\n" for query in "qrst")
        entry = self.report({q: {"d": 1} for q in "qrst"}, f"query_id,doc_id,rank,error\n{rows}q,,,boom\n")["runs"]["a"]
        self.assertEqual(entry["coverage"]["failed_queries"], ["q"])

    def test_empty_grade_stays_unjudged(self):
        report = self.report("query_id,doc_id,grade\nq,a,1\nq,b,\nr,a,\n", {"q": ["a", "b"]})
        self.assertEqual((report["runs"]["a"]["coverage"]["unjudged"], report["qrels"]["queries"]), (1, 2))
        self.assertIn("empty_grades", self.codes(report))

    def test_ids_with_spaces(self):
        self.assertEqual(self.mean("q\tmy doc\t1\n", "q\tmy doc\t1\n")["hit@10"], 1)
        self.assertEqual(self.mean({"q": {"年\u3000报": 1}}, "q  Q0 年\u3000报 1 2 t\n")["hit@10"], 1)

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
        report = self.report(ONE, {"q": []}, flags=["--queries", self.write("topics", "x\tother\n")])
        self.assertIn("queries_unmatched", self.codes(report))
        self.assertRefused(ONE, {"q": []}, "--field query=", flags=["--queries", self.write("topics", "qid,x\nq,a\n")])
        self.assertRefused(
            ONE, {"q": []}, "topics:2: ", "no tab", flags=["--queries", self.write("topics", "q\ta\nr b\n")]
        )

    def test_field(self):
        labels = [{"query_id": "q", "topic": "c", "relevance": {"a": 1}}]
        flags = "--field category=topic --field query_id=编号 --field doc_id=file --field score=bm25"
        report = self.report(labels, "编号,File,BM25\nq,b,1\nq,a,2\n", flags=flags)
        self.assertEqual(report["runs"]["a"]["categories"]["c"]["mean"]["mrr@10"], 1)
        self.assertNotIn("unused_field", self.codes(report))
        self.assertIn("unused_field", self.codes(self.report(ONE, {"q": []}, flags="--field category=topic")))

    def test_field_can_turn_a_score_into_a_distance(self):
        self.assertEqual(self.mean(ONE, "query_id,doc_id,score\nq,b,2\nq,a,1\n", "--field distance=score")["mrr@10"], 1)


class OrderTest(Case):
    def test_ties_go_by_id_descending(self):
        for run in ("q Q0 a 1 1 t\nq Q0 b 2 1.0 t\n", '{"q": {"a": 1, "b": 1}}'):
            report = self.report(ONE, run)
            self.assertEqual([report["runs"]["a"]["mean"][key] for key in ("mrr@10", "map@10")], [0.5, 0.5])
            self.assertIn("score_ties", self.codes(report))

    def test_only_ties_that_reach_the_top_k_warn(self):
        lines = ["q Q0 a 1 3 t\n", "q Q0 b 2 2 t\n", "q Q0 c 3 2 t\n"]
        for run in ("".join(lines), "".join(lines[::-1])):
            self.assertEqual(self.codes(self.report(ONE, run, flags="--k 1")), [])
            self.assertEqual(self.codes(self.report(ONE, run, flags="--k 2")), ["score_ties"])

    def test_scores_are_doubles(self):
        self.assertEqual(self.mean(ONE, "q Q0 b 2 1.00000001 t\nq Q0 a 1 1.00000002 t\n")["mrr@10"], 1)

    def test_distances_as_scores(self):
        run = "q Q0 a 1 0.1 t\nq Q0 b 2 0.5 t\nq Q0 c 3 0.9 t\n"
        report = self.report(ONE, run, flags="--k 3")
        self.assertEqual(
            (report["runs"]["a"]["mean"]["mrr@3"], self.codes(report)), (1 / 3, ["rank_contradicts_score"])
        )
        self.assertIn("--order file", report["warnings"][0]["message"])
        self.assertEqual(self.mean(ONE, run, "--order file")["mrr@10"], 1)

    def test_doubtful_ranks_warn(self):
        self.assertIn("ranks_start_late", self.codes(self.report(ONE, "q a 90\nq b 80\n")))
        self.assertIn("rank_overridden", self.codes(self.report(ONE, "q a 2\nq b 1\n", flags="--order file")))

    def test_long_lists_match_a_plain_sort(self):
        generator = random.Random(1)
        for _ in range(120):
            spelling = generator.choice(["{:.1f}", "{:.3f}", "{:.0f}", "{:04.1f}", "{!r}", "{:.16f}"])
            low, high = generator.choice([(0, 120), (0, 1), (-5, 5), (9, 11)])
            scores = [
                spelling.format(s) for s in sorted((generator.uniform(low, high) for _ in range(70)), reverse=True)
            ]
            if generator.random() < 0.5:
                scores[generator.choice([-1, generator.randrange(70)])] = generator.choice([*scores, "0.9", "1e1"])
            rows = list(zip(scores, map(str, generator.sample(range(1000), 70))))
            run = "".join(f"q Q0 {doc} {rank} {score} t\n" for rank, (score, doc) in enumerate(rows, 1))
            top = self.report(ONE, run, flags="--k 70")["runs"]["a"]["per_query"]["q"]["top"]
            self.assertEqual(top, [doc for _, doc in sorted(((float(s), d) for s, d in rows), reverse=True)])

    def test_a_short_score_after_padded_ones(self):
        run = "".join(f"q Q0 d{n} {n} {n / 10:04.1f} t\n" for n in range(60, 0, -1)) + "q Q0 a 0 0.9 t\n"
        top = self.report(ONE, run, flags="--k 70")["runs"]["a"]["per_query"]["q"]["top"]
        self.assertEqual(top[51:54], ["d9", "a", "d8"])


class RefusedTest(Case):
    def test_runs(self):
        good = "q Q0 a 1 2.0 t\n"
        for run, *phrases in [
            (good + "q Q0 b 2 nan t\n", ":2: ", "not a finite number"),
            (good + "q Q0 b 2 1_0 t\n", ":2: ", "not a finite number"),
            (good + "q Q0 b 2 1.\n", ":2: ", "5 columns, not 6"),
            (good + "q Q0 my doc 2 1.0 t\n", ":2: ", 'the rank is "doc"'),
            ("q Q0 b\n" + good, ":1: ", "3 columns"),
            ("q Q0 b 1 high t\n" + good, ":1: ", '"high"'),
            (good + "r Q0 a 1 1 t\n" + good, ":3: ", "first on line 1", "--dedupe"),
            ("q 0 a 1\n", ":1: ", "swapped"),
            ("q\ta\t0.5\n", ":1: ", "not a whole number"),
            ("just some words\n", ":1: ", "not a known format"),
            ("query_id,doc_id\nq,a\n", ":1: ", "--order file"),
            ("query_id,doc_id,score,distance\nq,a,1,1\n", "both a score and a distance", "--field score="),
            ("query_id,id,score\nq,a,1\n", '"id"', "--field doc_id="),
            ("id,query,doc_id,rank\n1,q,a,1\n", "--field query_id="),
            ("query_id,doc_id,score\nq,a,0,5\n", ":2: ", "4 cells"),
            ("query_id,doc_id,score\nq,a,\n", ":2: ", "score is empty"),
            ("query_id,doc_id,score\n,a,1\n", ":2: ", "query_id is missing"),
            ('query_id,doc_id,score\nq,"a,1\nq,b,2\n', ":2: ", "cannot be split"),
            ("query_id\tdoc_id\tscore\nq\ta\t1,234\nq\tb\t999\n", ":2: ", "thousands"),
            ("query_id;doc_id;rank\nq;a;999\nq;b;1.000\n", ":3: ", "thousands"),
            ("query_id;doc_id;score\nq;a;1.234\nq;b;9,5\n", ":3: ", "decimal mark"),
            ("query_id,doc_id,rank,latency_ms\nq,a,1,5\nq,b,2,6\n", ":3: ", "one value for each query"),
            ('{"q": {"a": 1},\n"r": {"a": NaN}}', ":2: ", "not a finite number"),
            ('{"q": {"a": 1, "a": 2}}', "is repeated"),
            ('{"q": ["a"],\n"q": ["b"]}', ":2: ", "is repeated"),
            ('{"q": ["a"],\n"r": ["b"]', ":2: ", "the end of the file"),
            ('{"q": ["a"]} x', "not valid JSON"),
            ('{"q": ["a"], "r": 1}', "not documents"),
            ('[{"qid": "q", "results": []},\n3]', ":2: ", "not an object"),
        ]:
            with self.subTest(run):
                self.assertRefused({"q": {"a": 1}, "r": {}}, run, *phrases)

    def test_labels(self):
        for labels, *phrases in [
            ("q 0 a 1\nq 0 b 1\nq 0 a 0\n", ":3: ", "first on line 1"),
            ("q 0 a 1\nq 0 b 0.9\n", ":2: ", "0 to 4"),
            ("q 0 a 1\nq 0 b -0.5\n", ":2: ", "0 to 4"),
            ("q Q0 a 1 0.5 tag\n", "swapped"),
            ("query_id,doc_id,grade\nq,a,1\nExported on Monday\n", ":3: ", "only the cell"),
            ("query_id,doc_id,mark\nq,a,1\n", '"mark"', "--field grade="),
            ("query_id,doc_id,grade,label\nq,a,1,0\n", "could be any of", "--field grade="),
            ('[{"id": "q", "relevant": ["a"], "expected_paths": ["b"]}]', "--field relevance="),
            ('[{"id": "q", "answers": ["a"]}]', '"answers"', "--field passages=answers"),
            ('[{"id": "q", "relevant": ["a", "a"]}]', "is repeated"),
            ('{"id": "q", "id": "r", "relevant": []}', "is repeated"),
            ('{"dev": [{"id": "q", "relevant": []}], "test": [{"id": "q", "relevant": []}]}', '"dev", "test"'),
            ('{"q": {"a": true}}', "--grades true=1"),
        ]:
            with self.subTest(labels):
                self.assertRefused(labels, {"q": ["a"]}, *phrases)

    def test_a_label_sheet_is_not_taken_for_labels_in_silence(self):
        self.assertIn("guarded_ids", self.codes(self.report("query_id,doc_id,grade\nq,'007,1\n", {"q": ["007"]})))


class MisreadTest(Case):
    def test_a_first_query_with_a_number_is_no_title(self):
        for first in ("iphone 15 case", "iphone 15", "size 0 dress"):
            rows = f"{first}\t13\t1\nreset password\t14\t1\n"
            report = self.report(rows, rows)
            self.assertEqual((report["qrels"]["queries"], report["runs"]["a"]["mean"]["hit@10"]), (2, 1))

    def test_data_above_the_first_good_row_is_refused(self):
        self.assertRefused("red shoes\t13\tx\nreset password\t14\t1\n", {"q": []}, ":1: ")
        self.assertRefused("p,a,1\nquery_id,doc_id,grade\nq,a,1\n", {"q": []}, ":1: ", "above the header")
        self.assertRefused(ONE, {"q": []}, ":1: ", flags=["--queries", self.write("topics", "q1 why\nq2\thow\n")])

    def test_an_id_with_a_space_in_trec_columns(self):
        for labels, run in [("q0 0 a 1\nq1 0 Chapter 3 1\n", {"q0": []}), (ONE, "q Q0 a 1 9 t\nq Q0 Part 3 2 8 t\n")]:
            warnings = {each["code"]: each["message"] for each in self.report(labels, run)["warnings"]}
            self.assertIn("line 2", warnings["extra_columns"])

    def test_a_header_with_spaces_names_the_columns(self):
        for run in (
            "query_id doc_id score\nq a 9\nq x 1\n",
            "qid pid rank score\nq x 2 0.1\nq a 1 0.9\n",
            "docid qid rank\na q 1\nx q 2\n",
            "qid Q0 docid score rank tag\nq Q0 a 9 1 t\nq Q0 x 1 2 t\n",
        ):
            self.assertEqual(self.mean(ONE, run)["mrr@10"], 1, run)
        self.assertIn("ranks_fall", self.codes(self.report(ONE, "q a 9\nq x 1\n")))

    def test_a_score_that_contradicts_the_rank(self):
        for column, warned in (("score", True), ("distance", False)):
            report = self.report(ONE, f"query_id,doc_id,rank,{column}\nq,a,2,0.9\nq,x,1,0.1\n")
            self.assertEqual("rank_contradicts_score" in self.codes(report), warned)
            self.assertEqual(report["runs"]["a"]["mean"]["mrr@10"], 0.5)

    def test_how_pandas_writes_no_error(self):
        runs = [f"query_id,doc_id,rank,error\nq,a,1,{cell}\nq,b,2,nan\n" for cell in "NaN NA None False <NA>".split()]
        for run in (*runs, '{"query_id": "q", "doc_ids": ["a"], "error": NaN}'):
            self.assertEqual(self.mean(ONE, run)["mrr@10"], 1, run)

    def test_ids_that_pandas_made_floats(self):
        self.assertIn("dtype=str", self.evaluate({"q": {"12": 1}}, "query_id,doc_id,rank\nq,12.0,1\n").err)
        self.assertRefused({"q": {"12": 1}}, {"q": [12.0]}, "dtype=str")
        self.assertRefused({"12": {"a": 1}}, "query_id,doc_id,rank\n12.0,a,1\n", "dtype=str")

    def test_line_order_changes_nothing(self):
        records = [{"query_id": "q", "relevance": {"a": 2, "b": -1}}, {"query_id": "r", "relevance": ["a"]}]
        self.assertEqual(self.report(records, {"q": ["a"]}), self.report(records[::-1], {"q": ["a"]}))


class CommentTest(Case):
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

    def test_lines_keep_their_numbers(self):
        self.assertRefused('// a\n{"q": ["a"],\n# b\n"q": ["b"]}', {"q": []}, ":4: ", "first on line 2")
        self.assertRefused('/* a\nb */\n{"q": ["a"]}', {"q": []}, ":1: ", "//")


class MarkdownTest(Case):
    TABLE = "| id | question | expected_docs |\n| --- | :-- | --: |\n"

    def fingerprint(self, labels):
        return self.report(labels, {"q1": []})["qrels"]["fingerprint"]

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
        self.assertNotIn("skipped_table", self.codes(report))

    def test_a_table_of_other_questions_is_not_dropped_in_silence(self):
        text = f"{self.TABLE}| q1 | why | a.md |\n\n| id | question |\n|-|-|\n| q2 | how |\n"
        warnings = {each["code"]: each["message"] for each in self.report(text, {"q1": ["a.md"]})["warnings"]}
        self.assertIn("line 5", warnings["skipped_table"])

    def test_a_bar_in_a_cell(self):
        self.assertRefused(f"{self.TABLE}| q1 | a | b | a.md |\n", {"q1": []}, ":3: ", "\\|")

    def test_a_table_inside_a_cell_of_a_csv_file(self):
        text = f'id,expected_docs,answer\nq1,a.md,"See:\n{self.TABLE}| q2 | why | b.md |"\n'
        self.assertEqual(self.fingerprint(text), self.fingerprint({"q1": {"a.md": 1}}))


class DirectionTest(Case):
    def test_ranks_in_the_place_of_scores(self):
        run = '{"q": {"a": 1, "x": 2, "y": 3}}'
        self.assertRefused(ONE, run, "like ranks", "--order file")
        self.assertEqual(self.mean(ONE, run, "--order file")["mrr@10"], 1)

    def test_lists_that_may_be_upside_down_warn(self):
        rising = [("q", doc, place / 9) for place, doc in enumerate("abcde")]
        for run, codes in [
            ('{"q": {"a": 1.0, "x": 2.0}}', ["worst_first"]),
            (table("query_id doc_id score", rising), ["worst_first"]),
            (table("query_id doc_id distance", rising[::-1]), ["worst_first"]),
            ('{"q": {"a": 2, "x": 1, "y": 3}}', ["scores_like_ranks"]),
            ('{"q": {"a": 3, "x": 2, "y": 1}}', []),
            ('{"q": {"a": 0.2, "x": 0.7}}', []),
            (table("query_id doc_id distance", rising), []),
        ]:
            found = self.codes(self.report(ONE, run, flags="--k 2"))
            self.assertEqual([code for code in found if code in ("worst_first", "scores_like_ranks")], codes, run)


class QuestionTest(Case):
    LABELS = [{"query_id": f"q{n}", "query": text, "relevance": {text: 1}} for n, text in enumerate(["why", "如何"])]

    def run_of(self, *texts, key="query"):
        return [{"query_id": f"q{n}", key: text, "doc_ids": [text]} for n, text in enumerate(texts)]

    def test_ids_that_were_numbered_anew(self):
        self.assertRefused(self.LABELS, self.run_of("如何", "why"), '"q0" is "如何" here and "why"', "a:query_id=query")
        self.assertEqual(self.mean(self.LABELS, self.run_of("如何", "why"), "--field a:query_id=query")["hit@10"], 1)
        self.assertRefused(
            self.LABELS, jsonl(self.run_of("如何", key="question")).replace("doc_ids", "results"), "=question"
        )

    def test_a_rewritten_question_only_warns(self):
        for texts, warned in ((["Why?", "如何？"], False), (["why so", "如何"], True), (["如何", "如何"], True)):
            self.assertEqual("other_question" in self.codes(self.report(self.LABELS, self.run_of(*texts))), warned)

    def test_other_questions_in_the_queries_file(self):
        self.report(self.LABELS, {"q0": []}, flags=["--queries", self.write("topics", "q0\twhen\n")])
        self.assertIn("`q0` is `when` here, and `why`", self.read("report.md"))


class ColumnTest(Case):
    def test_a_field_with_a_path_in_native_labels(self):
        labels = [{"query_id": "q", "relevance": {"a": 1}, "meta": {"kind": "how"}, "Team": "t"}]
        for field, name in (("meta.kind", "how"), ("team", "t")):
            report = self.report(labels, {"q": ["a"]}, flags=f"--k 1 --field category={field}")
            self.assertEqual((list(report["runs"]["a"]["categories"]), self.codes(report)), ([name], []))

    def weighed(self, header, separator, *weights):
        rows = [(query, "a", *[1] * header.endswith("grade"), weight) for query, weight in zip("qr", weights)]
        return table(header + " traffic", rows, separator), {"q": ["a"], "r": []}

    def test_weights_with_marks(self):
        for header in ("query_id doc_id grade", "query_id expected_doc"):
            for separator, weight in ((";", "1,200"), (";", "1.234"), (",", '"1,234"'), ("\t", "1.200")):
                self.assertRefused(*self.weighed(header, separator, weight, 300), "thousands", flags="--weight traffic")
            for separator, *weights in ((";", "1,500", "0,5"), (",", "1.125", "0.375"), (";", 1200, 400)):
                self.assertEqual(
                    self.mean(*self.weighed(header, separator, *weights), "--weight traffic")["hit@10"], 0.75
                )

    def test_the_counts_of_a_repeated_question(self):
        log = self.write("log.csv", "query,count\nq,30\nr,10\nq,60\n")
        code = self.write("search.py", "old = lambda query, k: ['q']\nnew = lambda query, k: [query]")
        retrievers = [f"--retriever={name}={code}:{name}" for name in ("old", "new")]
        result = self.call(eval_runner, "--cases", log, *retrievers, "--weight=count", "--output-dir", self.folder)
        self.assertRegex(result.out, r"new +1/2 +0\.9000")

        data = {"q": {"a": 1}, "r": {"a": 1}}, {"q": ["a"], "r": ["b"]}
        self.assertEqual(self.mean(*data, ["--queries", log, "--weight=count"])["hit@10"], 0.9)
        self.write("log.csv", "query,count\nq,30\nr,10\nq,30\n")
        report = self.report(*data, flags=["--queries", log, "--weight=count", "--k=1"])
        self.assertEqual((report["runs"]["a"]["mean"]["hit@1"], self.codes(report)), (0.75, ["repeated_weight"]))

        rows = "query,expected_doc,count\nq,a.md,30\nq,b.md,60\n"
        self.assertRefused(rows, {"q": []}, ':3: query "q" has another weight', flags="--weight count")

    def test_a_table_in_a_fence(self):
        self.assertEqual(self.mean("```csv\nquery_id,doc_id,grade\nq,a,1\n```\n", {"q": ["a"]})["hit@10"], 1)

    def test_a_number_with_both_marks(self):
        self.assertRefused(ONE, 'query_id,doc_id,score\nq,a,"1,200.5"\n', '"1,200.5" has a thousands separator')

    def test_two_columns_of_one_name(self):
        header = "id,expected_doc,note,note,expected_doc\n"
        self.assertEqual(self.mean(header + "q,a.md,x,y,a.md\n", {"q": ["a.md"]})["recall@10"], 1)
        self.assertRefused(header + "q,a.md,x,y,b.md\n", {"q": []}, ":2: ", '2 columns are named "expected_doc"')
