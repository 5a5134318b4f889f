"""Rarer kinds of bad input and usage: each gives exit 2, with its cause and a fix. All data here is synthetic."""

import json

import eval_runner
import evaluate
import gate
import label
from test_support import Case, jsonl

LABELS = {"q": {"a.md": 1}}
RUN = {"q": ["a.md"]}
QUESTIONS = [{"query_id": "q", "query": "Why?", "relevance": {"a.md": 1}}]


def expecting(*items):
    return [{"id": "q", "expected": list(items)}]


class RefusalCase(Case):
    def assertEachRefused(self, cases):
        for labels, run, flags, *phrases in cases:
            with self.subTest(phrases):
                self.assertRefused(labels, run, *phrases, flags=flags)


class FileTest(RefusalCase):
    def test_labels(self):
        twice = expecting({"id": "a.md", "grade": 1}, {"id": "a.md", "grade": 2})
        uneven = expecting([{"id": "a.md", "grade": 1}, {"id": "b.md", "grade": 2}])
        two_grades = expecting({"id": "a.md", "grade": 1, "label": 0})
        nested = [{**QUESTIONS[0], "asker": {"team": "x"}, "owner": {"team": "y"}}]
        self.assertEachRefused(
            [
                (twice, RUN, "", ":1: ", '"a.md" is repeated'),
                (uneven, RUN, "", ":1: ", "different grades"),
                (expecting(["a.md"], []), RUN, "", ":1: ", "group of labels is empty"),
                (two_grades, RUN, "", "--field grade=grade or --field grade=label"),
                (expecting("a.md"), RUN, "--match passages --field ignore=expected", "quote no text"),
                (nested, RUN, "--by team", '"asker.team", "owner.team"'),
            ]
        )

    def test_runs(self):
        def scored(scores):
            return [{"query_id": "q", "doc_ids": ["a.md", "b.md"], "scores": scores}]

        self.assertEachRefused(
            [
                (LABELS, [{"query_id": "q", "texts": ["Rinse it twice."]}], "", ":1: ", "only texts"),
                (LABELS, [{"id": "q", "expected_docs": ["b.md"]}], "", "looks like labels", '"expected_docs"'),
                (LABELS, scored([0.5]), "--choose-threshold 0.1", ":1: ", "2 results and 1 scores"),
                (LABELS, scored([0.5, "high"]), "--choose-threshold 0.1", ":1: ", 'a score is "high"'),
            ]
        )

    def test_a_part_that_is_not_there(self):
        labels = self.file("labels", LABELS, "relevance")
        for text, phrase in [
            ("q Q0 a.md 1 2 t\n", "only JSON, YAML and tables have parts"),
            ("query_id,doc_id,rank\nq,a.md,1\n", 'no part "new"'),
            (jsonl([{"id": "q", "results": ["a.md"]}] * 2), 'no key "new"'),
            (json.dumps({"old": RUN, "new": 3}, indent=1), "holds no records"),
        ]:
            with self.subTest(phrase):
                result = self.call(evaluate, "--qrels", labels, f"--run=a={self.write('runs', text)}#new")
                self.assertError(result, phrase, "Fix: ")

    def test_queries(self):
        for records, *phrases in [
            ([{"query_id": "q", "query": "Why?"}, {"query_id": "q", "query": "How?"}], ":2: ", "first on line 1"),
            ([{"query_id": "q", "query": "Why?", "category": ["x"]}], ":1: ", "category is a list"),
            ([{"query_id": "q", "query": "Why?"}, 3], ":2: ", "not an object"),
            ([[]], "holds no queries"),
        ]:
            with self.subTest(phrases):
                self.assertRefused(LABELS, RUN, *phrases, flags=["--queries", self.write("queries", jsonl(records))])

    def test_yaml(self):
        start = "- id: q\n  relevant: [a.md]\n"
        self.assertEachRefused(
            (self.write(f"{place}.yaml", text), RUN, "", *phrases)
            for place, (text, *phrases) in enumerate(
                [
                    (start + '- id: r\n  relevant: ["a" "b"]\n', ":4: ", "needs a comma"),
                    (start + "- id: r\n  relevant: [[a]: b]\n", ":4: ", "needs a comma"),
                    (start + "    query: why\n", ":3: ", "line up"),
                    (start + '- id: r\n  relevant: ["C:\\docs"]\n', ":4: ", "no YAML escape"),
                    (start + "  query: | why\n", ":3: ", "opens a block"),
                    ("%TAG ! tag:x\n---\n" + start, ":1: ", "directive"),
                    ("---\nsoon\n", "holds no records"),
                ]
            )
        )


class FlagTest(RefusalCase):
    def test_a_flag_that_needs_another(self):
        self.assertEachRefused(
            [
                (LABELS, RUN, ["--output-fused", self.folder / "fused.jsonl"], "--fuse"),
                (LABELS, RUN, "--since 2027", "--history"),
                ([{"query_id": "q", "passages": ["Rinse it twice."]}], RUN, "--lead context_recall", "needs a size"),
            ]
        )
        self.assertError(self.call(evaluate, "--qrels", self.file("labels", LABELS, "relevance")), "no run to score")

    def test_config(self):
        for text, *phrases in [
            ("- k\n- 10\n", ":1: ", "a mapping"),
            ("gate:\n  max_empty: 0\n  k: 10\n", ":3: ", "top level"),
            ("gate:\n  max_empty: 0\n  run: z\n", 'names the run "z"'),
        ]:
            with self.subTest(phrases):
                self.assertRefused(LABELS, RUN, *phrases, flags=["--config", self.write("eval.yaml", text)])

    def test_label(self):
        labels = ["--qrels", self.file("labels", LABELS, "relevance")]
        docs = [f"--docs={name}={self.write(name, jsonl([{'id': 'a.md', 'text': 'Rinse.'}]))}" for name in "xy"]
        self.assertError(self.call(label, "check", *labels, *docs), "one --docs")
        page = self.write("sheet.html", "<!doctype html>\n<title>Grades</title>\n")
        result = self.call(label, "merge", "--sheet", page, "--output", self.folder / "new")
        self.assertError(result, "download the CSV")


class RunnerTest(RefusalCase):
    def collect(self, *flags):
        labels = self.file("labels", QUESTIONS, "relevance")
        return self.call(eval_runner, "--qrels", labels, "--output-dir", self.folder / "out", *flags)

    def test_no_query_is_asked(self):
        asked = self.folder / "asked"
        code = f"LIMIT = 3\ndef search(query, depth):\n    open({str(asked)!r}, 'w').close()\n"
        search = self.write("search.py", code)
        (self.folder / "out" / "previous").mkdir(parents=True)
        saved = self.file("out/previous/a.jsonl", RUN, "doc_ids")
        retriever = f"--retriever=a={search}:search"
        for flags, phrase in [
            ([], "no retriever"),
            ([retriever, "--cases", self.file("other", QUESTIONS, "relevance")], "two files"),
            ([retriever, "--retry-failed"], "--resume"),
            ([retriever, f"--run=old={saved}"], "replaces this input"),
            ([f"--retriever=a={search}:LIMIT"], "not a function"),
            (["--retriever=a=search"], "not a retriever"),
            ([retriever, "--output-html", search / "report.html"], "cannot be written"),
        ]:
            with self.subTest(phrase):
                self.assertError(self.collect(*flags), phrase, "Fix: ")
                self.assertFalse(asked.exists())


class GateTest(RefusalCase):
    def test_a_rule_with_nothing_to_judge(self):
        failed = [{"query_id": "q", "doc_ids": [], "error": "down"}]
        for run, rule, phrase in [
            (RUN, "--max-drift=ndcg@10=0.1", "has no history"),
            (RUN, "--max-forbidden=0", "forbid nothing"),
            (failed, "--max-empty=0", "answered no query"),
        ]:
            with self.subTest(rule):
                self.report(LABELS, run)
                self.assertError(self.call(gate, self.folder / "report.json", rule), phrase, "Fix: ")

    def test_a_baseline_too_sparse_for_an_interval(self):
        labels, run = ({f"q{n}": each["q"] for n in range(8)} for each in (LABELS, RUN))
        self.report(labels, {"q0": ["a.md"]}, run, flags="--significance")
        result = self.call(gate, self.folder / "report.json", "--non-inferior=ndcg@10=0.1")
        self.assertError(result, "no results for 7 queries", "Fix: ")
