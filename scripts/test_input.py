"""Native files: what is accepted, what is refused, and the limits."""

import gzip
import json
import os
import threading
import tracemalloc
import unittest
from unittest import mock

import evaluate
from evallib.read import rows
from test_support import Case, jsonl

LABELS, RUN = {"q": {"a": 1}}, {"q": ["a"]}


class AcceptedTest(Case):
    def test_integer_ids_are_their_digits(self):
        self.assertEqual(self.mean({"7": {"1": 1}}, {7: [1]})["mrr@10"], 1)
        self.assertEqual(self.mean({7: {"1": 1}}, {"7": ["01", 1]})["mrr@10"], 0.5)

    def test_whole_float_grade(self):
        self.assertEqual(self.mean({"q": {"a": 2.0}}, RUN, "--min-grade 2")["hit@10"], 1)

    def test_byte_order_mark_line_ends_blank_lines_and_gzip(self):
        labels = jsonl([{"query_id": q, "query": "a\u2028b", "relevance": {"a": 1}, "extra": [1]} for q in "qr"])
        for text in ("\ufeff" + labels, labels.replace("\n", "\r\n"), labels.replace("\n", "\r"), f"\n \n{labels}\n\n"):
            for data in (text.encode(), gzip.compress(text.encode())):
                self.assertEqual(self.mean(data, RUN)["hit@10"], 0.5)

    def test_dedupe_closes_up_the_ranks(self):
        report = self.report(LABELS, {"q": ["x", "x", "a"]}, flags="--dedupe")
        self.assertEqual(
            (report["runs"]["a"]["mean"]["mrr@10"], report["runs"]["a"]["coverage"]["repeats_removed"]), (0.5, 1)
        )

    def test_ignored_queries_are_counted(self):
        report = self.report(LABELS, {"q": ["a"], "x": [], "y": []}, flags="--ignore-unknown-queries")
        self.assertEqual(report["runs"]["a"]["coverage"]["ignored_queries"], 2)
        self.assertIn("unknown_queries", self.codes(report))

    @unittest.skipUnless(hasattr(os, "mkfifo"), "needs named pipes")
    def test_a_pipe_can_be_read_twice(self):
        pipe = self.folder / "pipe"
        os.mkfifo(pipe)
        threading.Thread(
            target=pipe.write_text, args=("q Q0 x 2 1 t\nr Q0 a 1 1 t\nq Q0 a 1 2 t\n",), daemon=True
        ).start()
        self.assertEqual(self.mean({"q": {"a": 1}, "r": {"a": 1}}, pipe)["mrr@10"], 1)

    def test_memory_does_not_follow_depth(self):
        def peak(depth, line):
            run = self.write("deep", "".join(line(query, depth) for query in range(80)))
            tracemalloc.start()
            self.report({query: {"0": 1} for query in range(80)}, run)
            self.addCleanup(tracemalloc.stop)
            size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            return size

        def native(query, depth):
            return jsonl([{"query_id": query, "doc_ids": list(map(str, range(depth)))}])

        def trec(query, depth):
            return "".join(f"{query} Q0 {n} {n} {-n} t\n" for n in range(depth))

        for line in (native, trec):  # holding every id would take 4 MB more
            self.assertLess(peak(1000, line) - peak(100, line), 1_500_000)


class RefusedTest(Case):
    def test_bad_labels(self):
        good = '{"query_id": "q", "relevance": {"a": 1}}\n'
        for line, phrase in [
            (good, "is repeated (first on line 1)"),
            ('{"query_id": "r", "relevance": {"a": 1, "a": 0}}', 'the key "a" is repeated'),
            ('{"query_id": "r", "relevance": {"a": 1},}', "not valid JSON"),
            ('{"query_id": "r", "relevance": {}} x', "more text after"),
            ('{"query_id": "r"}', "relevance is missing"),
            ('{"query_id": "r", "relevance": {"": 1}}', "a document id is missing or empty"),
            ('{"query_id": "r", "relevance": {}, "category": ["x"]}', "category is a list"),
            ('{"query_id": 1.5, "relevance": {}}', "query_id is 1.5"),
            ('{"query_id": true, "relevance": {}}', "query_id is true"),
            ('{"relevance": {}}', "query_id is missing"),
            ("[1]", "not an object"),
            *[
                (f'{{"query_id": "r", "relevance": {{"a": {grade}}}}}', "whole number from 0 to 4")
                for grade in ("0.9", "5", "-1", "true", '"1"', "null", "NaN", "[]")
            ],
        ]:
            with self.subTest(line):
                self.assertRefused(good + line, RUN, "labels:2: ", phrase)

    def test_bad_runs(self):
        for record, phrase in [
            ({"doc_ids": ["x", "x", "a"]}, "--dedupe"),
            ({"doc_ids": [*range(50), "49"]}, 'document "49" is repeated'),
            ({"doc_ids": "a"}, "not a list"),
            ({}, "doc_ids is missing"),
            ({"query_id": "q", "doc_ids": []}, "is repeated"),
            ({"query_id": "s", "doc_ids": []}, "--ignore-unknown-queries"),
            *[({"doc_ids": ["a", doc]}, "a document id is") for doc in ("", None, 1.0, True, {"id": "a"})],
            *[
                ({"doc_ids": [], "latency_ms": ms}, "latency_ms is")
                for ms in (-1, True, "3", float("nan"), 1e999, 10**400)
            ],
        ]:
            with self.subTest(record):
                run = [{"query_id": "q", "doc_ids": []}, {"query_id": "r", **record}]
                self.assertRefused({"q": {}, "r": {}}, run, "a.run:2: ", phrase)

    def test_no_query_in_common_shows_both_sides(self):
        for flags in ("", "--ignore-unknown-queries"):
            self.assertRefused({"q.1": {"a": 1}}, {"1": ["a"]}, '"q.1"', '"1"', flags=flags)

    def test_problems_of_all_files_come_together(self):
        result = self.evaluate({"q": {"a": 9}}, {"q": ["a", "a"]}, self.folder / "absent")
        self.assertError(result, "labels:1: ", "a.run:1: ", "absent: cannot be read")
        self.assertFalse((self.folder / "report.md").exists())

    def test_problems_stop_at_twenty(self):
        result = self.evaluate({n: {"a": 9} for n in range(50)}, RUN)
        self.assertError(result, "there are more")
        self.assertEqual(result.err.count("Fix: "), 20)

    def test_empty_and_damaged_files(self):
        self.assertRefused(LABELS, " \n", "the file is empty")
        self.assertRefused("[]", RUN, "holds no queries")
        self.assertRefused(LABELS, gzip.compress(b"q Q0 a 1 1 t\n")[:-6], "gzip data is damaged")
        self.assertRefused(LABELS, self.folder, "cannot be read")

    def test_encoding_is_named_never_detected(self):
        labels = self.write("l.csv", "query_id,doc_id,grade\nq,文档,1\n".encode("gbk"))
        run = self.write("r.jsonl", jsonl([{"query_id": "q", "doc_ids": ["文档"]}]))
        self.assertRefused(labels, run, "l.csv:2: ", "not UTF-8", "--encoding")
        for flags in (["--encoding", "gbk"], ["--encoding", f"{labels}=gbk"]):
            self.assertEqual(self.mean(labels, run, flags)["hit@10"], 1)
        for codec in ("utf-16", "utf-16-le"):
            self.assertRefused("q 0 a 1\n".encode(codec), RUN, "not UTF-8")
        self.assertRefused(labels, run, "not an input", flags="--encoding other.csv=gbk")

    def test_undecodable_byte_far_into_the_file(self):
        lines = "".join(f"q 0 d{n} 1\n" for n in range(9000))
        self.assertRefused(lines.encode() + b"q 0 \xff 1\n", RUN, "labels:9001: ")

    def test_bad_usage(self):
        for flags, phrase in [
            ("--k 0", "whole number"),
            ("--k 5,x", "whole number"),
            ("--k 10001", "limit of 10,000"),
            ("--k " + ",".join(map(str, range(1, 22))), "limit of 20"),
            ("--min-grade 0", "whole number"),
            ("--encoding rot13", "not a known encoding"),
            ("--field nothing=x", "NATIVE=THEIRS"),
            ("--field query=a --field query=b", "two sources"),
            ("--run a=other", "two runs are named"),
            ("--run =other", "NAME=FILE"),
        ]:
            with self.subTest(flags):
                self.assertError(self.evaluate(LABELS, RUN, flags=flags), phrase)


class LimitTest(Case):
    def test_line_length(self):
        text = jsonl([{"query_id": "q", "doc_ids": []}]).encode() + b"x" * (2**24 + 1)
        self.assertRefused(LABELS, gzip.compress(text, 1), "a.run:2: ", "over the limit")

    def test_nesting(self):
        def labels(depth):
            return '{"query_id": "q", "relevance": {"a": 1}, "x": ' + "[" * depth + "]" * depth + "}"

        self.assertEqual(self.mean(labels(99), RUN)["hit@10"], 1)
        for depth in (101, 100_000):
            self.assertRefused(labels(depth), RUN, "nested deeper")

    def test_whole_files_count_after_decompression(self):
        rows = [f"{query} Q0 d{n} {n} {-n} t\n" for query in "qr" for n in range(300)]
        labels = {"q": {"d0": 1}, "r": {"d0": 1}}
        with mock.patch.object(evaluate, "MAX_WHOLE", 8000):
            self.assertEqual(self.mean(labels, "".join(rows))["mrr@10"], 1)
            for text in ("".join(rows[1:] + rows[:1]), json.dumps({"q": ["d0"]}) + " " * 8000):
                self.assertRefused(labels, gzip.compress(text.encode()), "must be read whole")

    def test_results_for_one_query(self):
        self.assertRefused(LABELS, {"q": [0] * 1_000_001}, "over the limit", flags="--dedupe")
        with mock.patch.object(rows, "MAX_RESULTS", 30_000):
            self.assertRefused(LABELS, "q Q0 a 1 1 t\n" * 60_000, "over the limit", flags="--dedupe")

    def test_running_out_of_memory(self):
        with mock.patch.object(evaluate, "Evaluation", side_effect=MemoryError):
            self.assertRefused(LABELS, RUN, "out of memory")
