"""gate.py: 0 passes, 1 fails, and 2 is for what cannot be judged."""

import json
import random

import evaluate
import gate
from evallib.analyses.paired import Paired
from evallib.gate.stored import Stored
from evallib.read.reports import Part
from test_support import Case, random_case

LABELS = [{"query_id": q, "category": c, "relevance": {"a": 1, "z": 0}} for q, c in zip("qrst", "xxyy")]
LABELS.append({"query_id": "u", "category": "unanswerable", "relevance": {}})
OLD = {"q": ["a"], "r": ["a"], "s": ["a"], "t": ["z"], "u": []}  # hit 0.75
NEW = [  # hit 0.5: category x falls by 1, y rises by 0.5
    {"query_id": "r", "doc_ids": [], "error": "boom"},
    *({"query_id": q, "doc_ids": ["a"] * (q != "u"), "latency_ms": 20} for q in "stu"),
]


class GateTest(Case):
    def gate(self, flags, *more):
        return self.call(gate, self.folder / "report.json", *flags.split(), *more)

    def previous(self, *data, flags=""):
        return "--previous", self.write("old.json", json.dumps(self.report(*data, flags=flags)))

    def test_gaps_in_the_baseline_cannot_lift_the_interval(self):
        labels = {f"q{n}": {"a": 1} for n in range(40)}
        old = {f"q{n}": ["a"] for n in range(10)}
        new = {f"q{n}": ["x" if n < 5 else "a"] for n in range(40)}  # +0.625 in all, and -0.5 where both answered
        self.report(labels, old, new, flags="--significance")
        result = self.gate("--non-inferior ndcg@10=0.01")
        self.assertEqual(result.code, 1)
        self.assertIn("on the other 10, the delta is -0.5000", result.out)

    def test_a_pass_says_if_the_chunks_are_larger(self):
        labels = [{"query_id": "q", "passages": ["Rinse it"]}]
        self.report(labels, *([{"query_id": "q", "texts": [text]}] for text in ("Rinse it.", "Rinse it, and dry it.")))
        self.assertIn("by size, 21 characters against 9", self.gate("--max-drop ndcg@10=0.01").out)

    def test_previous_must_have_read_the_same_list(self):
        labels = {"q": {"a": 1}}
        before = [{"query_id": "q", "doc_ids": ["x", "a"], "final": ["a", "x"]}]
        today = [{"query_id": "q", "doc_ids": ["x", "a"], "final": ["x", "a"]}]  # `final` has lost half of its MRR
        previous = self.previous(labels, before, flags="--field doc_ids=doc_ids")
        self.report(labels, today, flags="--field doc_ids=final")
        self.assertError(self.gate("--max-drop mrr@10=0.01", *previous), '"final" unread')
        self.report(labels, today, flags="--field ignore=final")
        self.assertEqual(self.gate("--max-drop mrr@10=0.01", *previous).code, 0)

    def test_previous_must_have_lost_the_same_repeats(self):
        def run(*files):
            return [{"query_id": "q", "doc_ids": list("12345")[: len(files)], "sources": files}]

        labels, rule = {"q": {"a.md": 1}}, "--max-drop mrr@10=0.01"
        previous = self.previous(labels, run("x.md", "x.md", "a.md"))
        self.report(labels, run("x.md", "x.md", "x.md", "y.md", "a.md"), flags="--dedupe")  # rank 5 reads as 3
        self.assertError(self.gate(rule, *previous), "without --dedupe")
        self.report(labels, run("x.md", "y.md", "a.md"), flags="--dedupe")  # the flag changed nothing
        self.assertEqual(self.gate(rule, *previous).code, 0)
        previous = self.previous(labels, run("x.md", "x.md", "a.md"), flags="--dedupe")
        self.report(labels, run("x.md", "x.md", "a.md"))
        self.assertError(self.gate(rule, *previous), "without --dedupe")

    def test_previous_must_not_have_kept_a_root_that_is_dropped_today(self):
        labels, rule = {"q": {"a.md": 1}, "r": {"b.md": 1}}, "--max-drop mrr@10=0.01"
        for path, flags, code in [
            ("/new/a.md", "", 2),  # it missed q by the root alone, which would hide the fall of r
            ("/new/a.md", "--source-root /old", 2),
            ("/old/a.md", "--source-root /old", 1),
            ("a.md", "", 1),
        ]:
            previous = self.previous(labels, {"q": [path], "r": ["b.md"]}, flags=flags)
            self.report(labels, {"q": ["/new/a.md"], "r": ["x.md", "b.md"]}, flags="--source-root /new")
            result = self.gate(rule, *previous)
            self.assertEqual((result.code, "without --source-root" in result.err), (code, code == 2))

    def test_the_ids_of_chunks_do_not_show_a_root(self):
        labels = [{"query_id": q, "targets": [{"source": "a.pdf", "pages": [1]}]} for q in "qr"]
        files = {"q": "/new/a.pdf", "r": "a.pdf"}
        run = [{"query_id": q, "doc_ids": ["chunk"], "sources": [file], "pages": [1]} for q, file in files.items()]
        previous = self.previous(labels, run)
        self.report(labels, run, flags="--source-root /new")
        self.assertError(self.gate("--max-drop mrr@10=0.01", *previous), "without --source-root")

    def test_each_rule_at_its_edge(self):
        self.report(LABELS, OLD, NEW)
        for rule, passes, fails in [
            ("--max-drop hit@10=", "0.25", "0.24"),
            ("--min hit@10=", "0.5", "0.51"),
            ("--max-p95 ", "20", "19.9"),
            ("--max-unanswered ", "2", "1"),
        ]:
            for limit, code, word in ((passes, 0, "PASS"), (fails, 1, "FAIL")):
                result = self.gate(rule + limit)
                self.assertEqual(result.code, code, result)
                self.assertRegex(result.out, f"^- {word} `b` [^\n]*\n$")

    def test_mean_category_and_query_are_one_rule_over_three_partitions(self):
        self.report(LABELS, dict.fromkeys("qrst", ["a", "z"]), {"q": ["z", "a"], **dict.fromkeys("rst", ["a", "z"])})
        for rule, drop in (("--max-drop", 0.125), ("--max-category-drop", 0.25), ("--max-query-drop", 0.5)):
            self.assertEqual([self.gate(f"{rule} MRR@10={limit}").code for limit in (drop, drop - 0.01)], [0, 1])

    def test_a_rule_that_could_not_have_failed(self):
        labels = [{**LABELS[0], "forbidden": ["old.md"]}, *LABELS[1:]]
        self.report(labels, OLD, NEW)  # the baseline's hit is 0.75, and q, which alone forbids anything, is missing
        for rule in (
            *("--max-drop hit@10=0.75", "--max-query-drop hit@10=1", "--min hit@10=0"),
            *("--max-unanswered 5", "--max-empty 2", "--max-false-answers 1", "--max-forbidden 0"),
        ):
            self.assertError(self.gate(rule), "could not have failed")

    def test_one_file_on_both_sides(self):
        run = self.file("run", OLD, "doc_ids")
        self.report(LABELS, run, run)
        self.assertError(self.gate("--max-drop hit@10=0"), "the same file")
        self.report(LABELS, OLD, OLD)
        self.assertEqual(self.gate("--max-drop hit@10=0").code, 0)
        self.assertError(self.gate("--max-drop hit@10=0 --previous", self.folder / "report.json"), "no drop can show")

    def test_a_failed_evaluation_leaves_no_report_to_pass(self):
        before = self.report(LABELS, OLD)
        self.assertEqual(self.evaluate(LABELS, "{").code, 2)
        self.assertError(self.gate("--min hit@10=0.5"), "did not finish")
        self.assertEqual(json.loads(self.read("report.json.earlier")), before)

    def test_one_failure_fails_all_and_names_the_queries(self):
        self.report(LABELS, OLD, NEW)
        result = self.gate("--min hit@10=0.1 --max-drop hit@10=0")
        self.assertEqual((result.code, result.out.count("\n")), (1, 2))
        self.assertIn("fell most: `q` -1.0000, `r` -1.0000", result.out)

    def test_the_only_run(self):
        self.report(LABELS, OLD)
        self.assertEqual([self.gate(f"--min hit@10={limit}").code for limit in (0.75, 0.8)], [0, 1])
        self.assertError(self.gate("--min hit@10=0 --max-drop hit@10=0"), "nothing to compare")

    def test_previous_holds_each_run_against_its_namesake(self):
        previous = self.previous(LABELS, OLD, NEW)
        self.report(LABELS, NEW, NEW, OLD)
        self.assertError(self.gate("--max-drop hit@10=0", *previous), 'has no "c"')
        result = self.gate("--max-drop hit@10=0 --run a --run b", *previous)
        self.assertEqual([line[:10] for line in result.out.splitlines()], ["- FAIL `a`", "- PASS `b`"])

    def test_reports_that_differ(self):
        for labels, flags, phrase in [
            (LABELS + [{"query_id": "v", "relevance": {}}], "", "differ in labels"),
            (LABELS, "--gain linear", "differ in gain"),
            (LABELS, "--min-grade 2", "differ in threshold"),
            (LABELS, "--k 5", 'no "hit@10"'),
        ]:
            previous = self.previous(labels, OLD, flags=flags)
            self.report(LABELS, OLD)
            self.assertError(self.gate("--max-category-drop hit@10=1", *previous), phrase)

    def test_cannot_be_judged(self):
        self.report({"q": {}}, {"q": []}, {"q": []})
        for flags, phrase in [
            ("", "no rule"),
            ("--min hit@10=0", "nothing was measured"),
            ("--max-drop hit@10=1", "nothing was measured"),
            ("--max-p95 5", "nothing was measured"),
            ("--min hit@5=0", 'no "hit@5"'),
            ("--max-category-drop hit@10=1", "no scored category"),
            ("--max-drop hit@10=nan", "from 0 to 1"),
            ("--max-drop hit@10=5", "from 0 to 1"),
            ("--min hit@10", "METRIC@K=NUMBER"),
        ]:
            self.assertError(self.gate(flags), phrase)

    def test_damaged_reports(self):
        report = self.report(LABELS, OLD)
        for text, phrase in [
            ("{", "not valid JSON"),
            ("[]", "not what a report has"),
            (json.dumps({**report, "schema_version": 2}), "another release"),
            (json.dumps({**report, "runs": {}}), "is empty"),
            (json.dumps(report).replace('"hit@10": 0.75', '"hit@10": NaN'), "not a number"),
        ]:
            self.write("report.json", text)
            self.assertError(self.gate("--min hit@10=0"), phrase)

    def test_a_report_that_contradicts_itself(self):
        report = self.report({"q": {"a": 1, "b": 1}}, {"q": ["a"]}, {"q": ["a", "b"]})
        for found in ([[1, 0]], [[0, 1]], [[-1, 1]], [[1, 1e9]]):
            report["runs"]["b"]["per_query"]["q"]["found"] = found
            self.write("report.json", json.dumps(report))
            self.assertError(self.gate("--max-drop ndcg@10=0"), "per_query.q.found is not a list of ranks")

    def test_says_when_the_loser_is_far_less_judged(self):
        self.report({"q": {"a": 1}}, {"q": ["a"]}, {"q": ["x", "a"]})
        self.assertIn("`b` is far less judged than `a`", self.gate("--max-drop ndcg@10=0.01").out)

    def test_never_passes_on_nothing(self):
        failed = [{"query_id": query, "doc_ids": [], "error": "down"} for query in "qrstu"]
        for old in (failed, dict.fromkeys("qrst", []), {"u": ["a"]}, dict.fromkeys("qrst", ["y"])):
            self.report(LABELS, old, dict.fromkeys("qrst", ["x"]))
            for rule in ("--max-drop", "--max-category-drop"):
                self.assertError(self.gate(f"{rule} hit@10=0.01"), "cannot be judged")

    def test_the_baselines_failures_show(self):
        self.report(LABELS, NEW, OLD)
        self.assertIn("the baseline lacks them: `q`; the baseline failed: `r`", self.gate("--max-drop hit@10=0").out)

    def test_a_baseline_whose_ids_match_nothing_is_no_baseline(self):
        labels = {f"q{n}": {"1": 1} for n in range(20)}
        self.report(labels, dict.fromkeys(labels, ["dx"]), dict.fromkeys(labels, ["1", "2"]))
        self.assertError(self.call(gate, self.folder / "report.json", "--max-drop=ndcg@10=0.01"), "ids match")


def ranked(*ranks, depth=5):
    """Query n has "a" at the n-th of these ranks, or nowhere for 0."""
    places = range(1, depth + 1)
    return {f"q{n}": ["a" if place == rank else f"x{place}" for place in places] for n, rank in enumerate(ranks)}


class GapTest(Case):
    """A gap in the baseline must never hide a drop."""

    labels = [{"query_id": f"q{n}", "category": "c", "relevance": {"a": 1, "x1": 0}} for n in range(12)]
    rules = ["--max-drop", "--max-category-drop", "--max-query-drop", "--non-inferior"]

    def codes_of(self, old, new, rule="mrr@5=0.01"):
        self.report(self.labels, old, new, flags="--k 5 --significance")
        return [self.call(gate, self.folder / "report.json", name, rule).code for name in self.rules]

    def test_a_worse_candidate_fails_though_its_mean_is_higher(self):
        whole, worse = ranked(*[1] * 12), ranked(*[2] * 5, *[1] * 7)
        first = dict(list(whole.items())[:5])
        failed = [{"query_id": q, "doc_ids": first.get(q, []), "error": q not in first} for q in whole]
        for old in (first, failed, {q: first.get(q, []) for q in whole}, ranked(*[1] * 5, *[0] * 7, depth=1)):
            new = worse if len(old) < 12 or isinstance(old, list) or not old["q9"] else ranked(*[2] * 12)
            self.assertNotIn(0, self.codes_of(old, new))
            comparison = json.loads(self.read("report.json"))["comparisons"]["b"]
            self.assertGreater(comparison["delta"]["mrr@5"], 0)
            self.assertNotEqual(comparison["evidence"]["verdict"], "better")

    def test_a_candidate_that_is_no_worse_passes(self):
        whole = ranked(*[1] * 12)
        for old in (dict(list(whole.items())[:8]), ranked(*[1] * 8, *[0] * 4, depth=1)):
            self.assertEqual(self.codes_of(old, whole), [0, 0, 0, 0])

    def test_the_depth_is_what_was_asked_for_or_else_that_of_most_lists(self):
        old = [{"query_id": q, "doc_ids": docs} for q, docs in ranked(*[1] * 12, depth=1).items()]
        old[0]["doc_ids"] = ["a", "x2", "x3", "x4", "x5"]
        new = ranked(1, 2, *[1] * 10)  # the same recall, and 0.5 / 12 less if cut to rank 1
        labels = {record["query_id"]: {"a": 1, "b": 1} for record in old}
        for asked, code in ((None, 2), ({"depth": 5}, 0)):
            self.report(labels, [{**record, "asked": asked} for record in old], new, flags="--k 5")
            self.assertEqual(self.call(gate, self.folder / "report.json", "--max-drop=recall@5=0.04").code, code)

    def test_depth_hides_nothing_where_the_baseline_found_all(self):
        self.report(self.labels, ranked(*[1] * 12, depth=1), ranked(2, *[1] * 11), flags="--k 5")
        self.assertEqual(self.call(gate, self.folder / "report.json", "--max-drop=mrr@5=0.042").code, 0)  # 0.5 / 12

    def test_a_report_gives_the_scores_of_shorter_lists(self):
        generator = random.Random(2)
        for _ in range(30):
            labels, run, _ = random_case(generator)
            depth, flags = generator.randint(1, 6), {"k": 8, "min_grade": generator.randint(1, 2)}
            whole = Stored(Part("", (), evaluate.evaluate(labels, {"a": run}, **flags).to_dict()), "a")
            short = evaluate.evaluate(labels, {"a": {q: docs[:depth] for q, docs in run.items()}}, **flags).to_dict()
            for key in short["runs"]["a"]["mean"] if short["qrels"]["scored_queries"] else ():
                new = whole.side(key)
                nothing = dict.fromkeys(new.values(key), 0)
                old = new._replace(values=lambda _, nothing=nothing: nothing, depth=depth)
                scale = evaluate.Scale(min_grade=flags["min_grade"])
                pair = Paired(old, new._replace(depth=99), {}, dict.fromkeys(nothing, 1), scale)
                for query, value in pair.fair_deltas(key).items():
                    self.assertAlmostEqual(value, short["runs"]["a"]["per_query"][query][key])

    def test_previous_compares_what_was_read_and_not_the_flags(self):
        labels = self.file("labels.jsonl", self.labels, "relevance")
        for night, key in (("monday", "first"), ("tuesday", "second")):
            rows = [{"query_id": row["query_id"], key: ["a"]} for row in self.labels]
            flags = {"field": f"live:doc_ids={key}", "output_json": self.folder / f"{night}.json"}
            evaluate.evaluate(labels, {"live": self.file(f"{night}.jsonl", rows, "doc_ids")}, **flags)
        rules = ["--previous", self.folder / "monday.json", "--max-drop=mrr@10=0"]
        self.assertEqual(self.call(gate, self.folder / "tuesday.json", *rules).code, 0)

    def test_previous_judges_the_first_run_and_every_setting(self):
        good, bad = ranked(*[1] * 12), ranked(*[2] * 12)
        old = self.write("old.json", json.dumps(self.report(self.labels, good, good)))
        judge = ["--previous", old, "--min=mrr@10=0.9"]
        self.report(self.labels, bad, good)
        self.assertIn("FAIL `a`", self.call(gate, self.folder / "report.json", *judge).out)
        for flag in ("--ignore-identical-ids", "--order=file"):
            self.report(self.labels, good, good, flags=[flag])
            self.assertError(self.call(gate, self.folder / "report.json", *judge), "the reports differ")

    def test_a_query_without_a_latency_counts_as_slow(self):
        for timed, code in ((12, 0), (11, 1), (1, 1)):
            run = [{"query_id": f"q{n}", "doc_ids": ["a"], "latency_ms": 5 if n < timed else None} for n in range(12)]
            self.report(self.labels, run)
            self.assertEqual(self.call(gate, self.folder / "report.json", "--max-p95=10").code, code)

    def test_a_forbidden_result_cannot_hide(self):
        labels = [{"query_id": "q", "passages": ["rinse"], "forbidden": ["old.md"]}]
        self.assertRefused(labels, [{"query_id": "q", "texts": ["Rinse."]}], "does not say where it is from")
