"""--config: a file stands for flags, in every command and in Python."""

import json
import shutil

import eval_runner
import evaluate
import gate
import label
from evallib import flags as shared
from evallib.collect import flags as collecting
from evallib.gate import table
from test_support import EXAMPLE, Case, as_records, jsonl

LABELS = [{"query_id": q, "query": f"text {q}", "relevance": {"a": 1}} for q in "qr"]
SAVED = "qrels: labels.jsonl\nrun:\n  - old=old.jsonl\n  - new=new.jsonl\n"
SEARCH = """import pathlib
def good(query, depth):
    (pathlib.Path(__file__).parent / "asked").touch()
    return ["a", "b"]
def bad(query, depth):
    return ["b", "c"]
"""


class ConfigTest(Case):
    def setUp(self):
        super().setUp()
        self.write("labels.jsonl", jsonl(LABELS))
        self.write("old.jsonl", jsonl(as_records({"q": ["a"], "r": ["a"]}, "doc_ids")))
        self.write("new.jsonl", jsonl(as_records({"q": ["a"], "r": ["b", "a"]}, "doc_ids")))  # MRR (1 + 1/2) / 2
        self.write("search.py", SEARCH)

    def configured(self, text, *flags, command=evaluate, name="eval.yaml"):
        """The process is in another folder, so each path must start at the file's."""
        return self.call(command, "--config", self.write(name, text), *flags)

    def test_gives_what_the_flags_give(self):
        result = self.configured(SAVED + "k: [2, 1]\ngain: linear\ndedupe: true\noutput_json: a.json\n")
        runs = [f"--run={name}={self.folder / name}.jsonl" for name in ("old", "new")]
        flags = ["--k=2,1", "--gain=linear", "--dedupe", "--output-json", self.folder / "b.json"]
        self.call(evaluate, "--qrels", self.folder / "labels.jsonl", *runs, *flags)
        self.assertEqual((result.code, self.read("a.json")), (0, self.read("b.json")))
        self.assertEqual(json.loads(self.read("a.json"))["runs"]["new"]["mean"]["mrr@2"], 0.75)

    def test_json_and_other_spellings(self):
        texts = [
            json.dumps({"qrels": "labels.jsonl", "run": ["old.jsonl", "new.jsonl"], "output_json": "r.json", "k": 3}),
            "cases: labels.jsonl\nrun: [old=old.jsonl, {new: new.jsonl}]\noutput_json: r.json\nk: 3\nlead:\n",
        ]
        for text in texts:
            self.assertEqual(self.configured(text).code, 0)
            self.assertEqual(json.loads(self.read("r.json"))["comparisons"]["new"]["delta"]["mrr@3"], -0.25)

    def test_a_flag_overrides_its_key(self):
        flags = ["--k", "1", "--run", self.folder / "new.jsonl"]
        self.configured(SAVED + "k: 5\noutput_json: r.json\n", *flags)
        report = json.loads(self.read("r.json"))
        self.assertEqual((report["settings"]["k"], list(report["runs"])), ([1], ["new"]))

    def test_a_pattern_starts_at_the_files_folder(self):
        self.configured("qrels: labels.jsonl\nrun: '[no]*.jsonl'\noutput_json: r.json\n")
        self.assertEqual(list(json.loads(self.read("r.json"))["runs"]), ["new", "old"])

    def test_every_flag_is_a_key(self):
        for flag in [*evaluate.INPUT_FLAGS, *shared.FLAGS, *collecting.FLAGS, *table.FLAGS]:
            if flag.name != "config":
                self.assertNotIn("no command has", self.configured(f"{flag.name}: [[]]\n").err, flag.name)

    def test_an_error_names_its_line(self):
        for line, phrase in [
            ("signifcance: true", "the nearest is significance"),
            ("k: ten", "whole number"),
            ("dedupe: perhaps", "neither true nor false"),
            ("qrels: other.jsonl", "5: "),
            ("cases: other.jsonl", "given twice"),
            ("queries: absent.csv", "cannot be read"),
            ("timeout: -1", "seconds"),  # the runner's key, in the same file
            ("gate: {max_drp: 1}", "the nearest is max_drop"),
            ("gate: {max_drop: ndcg@10}", "METRIC@K=NUMBER"),
            ("gate: {max_drop: ndcg@3=0}", 'no "ndcg@3"'),
            ("gate: {max_drift: ndcg@10=0}", "needs --history"),
            ("gate: {max_drop: }", "no value"),
            ("gate:", "no rules"),
            ("max_unanswered: 0", "belongs to the gate"),
            ("start_history: true", "on the command line"),
            ("baseline: other", '"other"'),
            ("fuse: old,other", '"other"'),
            ("note: *nowhere", "anchor"),
        ]:
            self.assertError(self.configured(SAVED + line + "\n"), "eval.yaml:5: ", phrase)

    def test_a_budget_that_only_an_audit_finds_too_small(self):
        flags = ["--config", self.write("eval.yaml", SAVED + "budget: 1\noutput: sheet.csv\n")]
        self.assertIn("Queued 1 of 1", self.call(label, "queue", *flags).out)
        self.assertError(self.call(label, "audit", *flags), "eval.yaml:5: --budget")

    def test_the_gate_is_judged_after_the_reports_are_written(self):
        for limit, code, word in (("0.25", 0, "PASS"), ("0.24", 1, "FAIL")):
            text = SAVED + f"output_dir: out{code}\ngate:\n  max_drop: {{mrr@10: {limit}}}\n"
            for command in (evaluate, gate):
                result = self.configured(text, command=command)
                self.assertEqual(result.code, code, result.err)
                self.assertIn(f"- {word} `new` max-drop", result.out)
            self.assertIn("# Retrieval evaluation", self.read(f"out{code}/report.md"))

    def test_a_mapping_cannot_name_the_baseline(self):
        text = "qrels: labels.jsonl\nrun: {new: new.jsonl, old: old.jsonl}\ngate: {max_drop: mrr@10=0.1}\n"
        self.assertError(self.configured(text), "eval.yaml:2: ", "baseline: NAME")
        self.assertIn("FAIL `new`", self.configured(text + "baseline: old").out)
        self.assertIn("FAIL `new`", self.configured(text, "--baseline=old").out)

    def test_the_order_of_a_mapping_spares_no_live_run(self):
        text = "qrels: labels.jsonl\noutput_dir: out\nretriever: {a: 'search.py:bad', b: 'search.py:good'}\n"
        text += "gate: {min: hit@5=0.9, max_unanswered: 0}\n"
        self.assertIn("FAIL `a` min", self.configured(text, command=eval_runner).out)
        result = self.configured(text + "baseline: a", command=eval_runner)
        self.assertEqual((result.code, "PASS `a` max-unanswered" in result.out), (0, True))

    def test_evaluate_does_not_skip_the_gate_of_a_retriever(self):
        text = "qrels: labels.jsonl\nrun: {old: old.jsonl}\nretriever: {new: search.py:bad}\ngate: {min: mrr@10=0.9}\n"
        self.assertError(self.configured(text), '"new", which is not here')
        self.assertEqual(self.configured(text, "--run", self.folder / "new.jsonl").code, 1)

    def test_python(self):
        path = self.write("eval.yaml", SAVED + "k: 1\ndedupe: true\ngate:\n  min: hit@1=0.6\n")
        report = evaluate.evaluate(config=path, dedupe=False)
        self.assertEqual(report.to_dict()["runs"]["new"]["mean"]["hit@1"], 0.5)
        self.assertFalse(report.to_dict()["settings"]["dedupe"])
        self.assertFalse(report.judge().passed)
        self.assertTrue(evaluate.evaluate(runs={"mine": {"q": ["a"], "r": ["a"]}}, config=path).judge().passed)

    def test_the_runner_collects_compares_and_judges(self):
        text = "qrels: labels.jsonl\nrun: {old: old.jsonl}\noutput_dir: out\ngate: {max_drop: hit@5=0}\n"
        for function, code in (("good", 0), ("bad", 1)):
            live = text + f"retriever:\n  live: search.py:{function}\n"
            result = self.configured(live, command=eval_runner)
            self.assertEqual(result.code, code, result.err)
            self.assertEqual(list(json.loads(self.read("out/report.json"))["runs"]), ["old", "live"])
            self.assertEqual(self.configured(live, command=gate).code, code)

    def test_the_runner_checks_the_file_before_the_first_query(self):
        text = "qrels: labels.jsonl\noutput_dir: out\nretriever: {live: search.py:good}\n"
        for line in ("gate: {min: hit@7=1}", "gate: {max_drop: hit@5=0}", "run: absent.jsonl", "budget: many"):
            self.assertError(self.configured(text + line, command=eval_runner), "eval.yaml:4: ")
            self.assertFalse((self.folder / "asked").exists())

    def test_the_starter_runs_as_it_is(self):
        shutil.copytree(EXAMPLE, self.folder / "example")
        for earlier in (0, 1):
            result = self.spawn("eval_runner.py", "--config", "example/eval.yaml")
            self.assertEqual(result.code, 0, result.err)
            history = json.loads(self.read("example/out/report.json"))["history"]
            self.assertEqual({len(each["points"]) for each in history.values()}, {earlier + 1})
