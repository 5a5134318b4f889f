"""evaluate() and Report: the command's results, from Python data."""

import collections
import copy
import pathlib
import types
from unittest import mock

import evaluate as module
from evallib.match import measures
from evaluate import InputError, evaluate
from test_support import EXAMPLE, Case

LABELS = {"q1": {"a": 2, "b": 1, "c": 0}, "2": {"7": 1}}
RUN = {"q1": ["c", "a", "b"], "2": ["x", "7"]}
GRADES = [(q, doc, grade) for q, grades in LABELS.items() for doc, grade in grades.items()]
SCORES = [(q, doc, 1 / rank) for q, docs in RUN.items() for rank, doc in enumerate(docs, 1)][::-1]


class Frame:
    """What we use of a DataFrame."""

    def __init__(self, columns, rows):
        self.columns, self.rows = columns.split(), rows
        self.index = types.SimpleNamespace(names=[None])

    def __getitem__(self, name):
        return [row[self.columns.index(name)] for row in self.rows]


class Series:
    """What we use of a Series."""

    def __init__(self, items):
        self.index = [key for key, _ in items]
        self.items = lambda: iter(items)


class Scalar:
    """What we use of a NumPy number."""

    def __init__(self, value):
        self.tolist = lambda: value


class ApiTest(Case):
    def essence(self, labels, run):
        report = evaluate(labels, {"a": run}).to_dict()
        return report["qrels"]["fingerprint"], report["runs"]["a"]["per_query"]

    def test_paths_give_the_commands_reports(self):
        paths = [EXAMPLE / f"{name}.jsonl" for name in ("qrels", "fulltext", "hybrid")]
        flags = "--k 3,5 --significance --lang zh --note x"
        stored, printed = self.report(*paths, flags=flags), self.evaluate(*paths, flags=flags).out
        report = evaluate(paths[0], dict(zip("ab", paths[1:])), k=[3, 5], significance=True, lang="zh", note="x")
        self.assertEqual(report.to_dict(), stored)
        self.assertEqual((report.to_markdown(), report._repr_markdown_()), (self.read("report.md"),) * 2)
        self.assertTrue(printed.startswith(f"{report}\n"))

    def test_every_shape_gives_the_files_result(self):
        stored = self.report(LABELS, RUN)
        expected = stored["qrels"]["fingerprint"], stored["runs"]["a"]["per_query"]
        qrel = collections.namedtuple("Qrel", "query_id doc_id relevance iteration")
        for labels in (
            LABELS,
            {"q1": LABELS["q1"], 2: {7}},
            GRADES,
            Series([((q, doc), grade) for q, doc, grade in GRADES]),
            (qrel(*row, "0") for row in GRADES),
            [{"qid": q, "relevance": grades} for q, grades in LABELS.items()],
            Frame("qid docno label", [(q, doc, Scalar(float(grade))) for q, doc, grade in GRADES]),
        ):
            self.assertEqual(self.essence(labels, RUN), expected, labels)
        for run in (
            {"q1": ("c", pathlib.PurePath("a"), "b"), 2: iter(["x", Scalar(7)])},
            {q: {doc: score for each, doc, score in SCORES if each == q} for q in RUN},
            SCORES,
            Series(list(RUN.items())),
            Series([(q, doc) for q, docs in RUN.items() for doc in docs]),
            [{"query_id": q, "doc_ids": docs} for q, docs in RUN.items()],
            Frame("qid docno score latency_ms error", [(*row, float("nan"), float("nan")) for row in SCORES]),
        ):
            self.assertEqual(self.essence(LABELS, run), expected, run)

    def test_rows_need_not_be_grouped_by_query(self):
        report = evaluate({"q": ["a"], "r": ["b"]}, {"run": [("q", "x", 9), ("r", "b", 5), ("q", "a", 1)]})
        self.assertEqual(report.to_dict()["runs"]["run"]["mean"]["mrr@10"], (1 / 2 + 1) / 2)

    def test_bad_data(self):
        for runs, phrase in [
            ({"r": {"q1": {"a", "b"}}}, "r:1: "),
            ({"r": [("q1", "a", 1), ("q1", "b", 2)]}, "like ranks"),
            ({"r": [{"query_id": "q1", "doc_ids": []}, {"query_id": "2", "doc_ids": ["a", "a"]}]}, "r:2: "),
            ({"r": {"q1": {1: 0.5, "1": 0.2}}}, "repeated"),
            ({"r": Series([("q1", ["a"]), ("q1", ["b"])])}, "repeated"),
            ({"r": 5}, "not records"),
            ({"r": None}, "not records"),
            ({"r": {}}, "no queries"),
            ({}, "no run"),
            ([RUN], "no names"),
        ]:
            with self.subTest(runs), self.assertRaisesRegex(InputError, phrase):
                evaluate(LABELS, runs)

    def test_keywords(self):
        with self.assertRaisesRegex(TypeError, "signifcance"):
            evaluate(LABELS, {"r": RUN}, signifcance=True)
        for flags in ({"k": 0}, {"k": 2.5}, {"k": []}, {"gain": "log"}, {"significance": "z"}, {"field": {"x": "y"}}):
            with self.subTest(flags), self.assertRaises(InputError):
                evaluate(LABELS, {"r": RUN}, **flags)
        run = [{"qid": "q1", "mine": ["a"]}]
        evaluate(LABELS, {"r": run}, k=1, field={"doc_ids": "mine"}, output_md=self.folder / "r.md")
        self.assertIn("nDCG@1 0.5000", self.read("r.md"))

    def test_inputs_and_report_stay_as_they_are(self):
        labels, run = copy.deepcopy((LABELS, RUN))
        report = evaluate(labels, {"r": run})
        self.assertEqual((labels, run), (LABELS, RUN))
        run["q1"].clear()
        report.to_dict()["runs"].clear()
        self.assertEqual(report.to_dict()["runs"]["r"]["per_query"]["q1"]["top"], RUN["q1"])

    def test_a_new_metric_is_a_function_and_a_row(self):
        row = module.Metric("misses", "Misses", lambda ranking, k: sum(not grade for _, grade in ranking.judged) / k)
        with mock.patch.object(measures, "METRICS", [*measures.METRICS, row]):
            report = self.report(LABELS, RUN, RUN, flags="--k 2 --significance --lead misses")
        self.assertEqual(report["runs"]["a"]["per_query"]["q1"]["misses@2"], 0.5)
        self.assertIn("misses@2", report["comparisons"]["b"]["evidence"]["tests"])
        self.assertIn("| Misses@2 | 0.2500 |", self.read("report.md"))
