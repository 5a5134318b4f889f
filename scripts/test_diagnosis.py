"""What to fix first: each cause, for each kind of label, and what the reports say of it. All data here is synthetic."""

import random
import re

from evaluate import evaluate
from test_support import Case, random_case

FILLERS = [f"src/f{n}.py" for n in range(60)]
COPIES = [f"old/f{n}.py" for n in range(60)]


def causes(labels, *runs, **flags):
    """Those of the last run: the lost recall and the queries, by cause and place."""
    report = evaluate(labels, dict(zip("abc", runs)), **{"k": 2, **flags}).to_dict()
    rows = list(report["runs"].values())[-1]["diagnosis"]
    return {(row["cause"], row["where"]): (round(row["lost_recall"], 9), row["queries"]) for row in rows}


def sound_search():
    """Thirty queries that each find their file first."""
    labels = {f"q{n}": [FILLERS[2 * n]] for n in range(30)}
    return labels, {f"q{n}": FILLERS[2 * n : 2 * n + 2] for n in range(30)}


def with_lost_files(*files):
    """Ten more queries, which look for these files. None of them is ever returned."""
    labels, run = sound_search()
    for n in range(10):
        labels[f"m{n}"], run[f"m{n}"] = [files[n % len(files)]], FILLERS[n : n + 2]
    return labels, run


LOST = (0.25, [f"m{n}" for n in range(10)])


class CauseTest(Case):
    def test_each_label_gets_the_first_cause_that_applies(self):
        labels = {q: ["a"] for q in ("missing", "failed", "empty")} | {"q": ["a", "b", "c", "gone"], "r": ["a"]}
        other = {"missing": ["a"], "q": ["b"]}
        run = [
            {"query_id": "failed", "doc_ids": [], "error": "timeout"},
            {"query_id": "empty", "doc_ids": []},
            {"query_id": "q", "doc_ids": ["x", "y", "b", "c"]},
            {"query_id": "r", "doc_ids": ["a"]},
        ]
        expected = {
            ("unanswered", None): (0.6, ["empty", "failed", "missing"]),
            ("stale_label", None): (0.05, ["q"]),
            ("found_by_other", "a"): (0.05, ["q"]),
            ("ranked_low", None): (0.05, ["q"]),
            ("not_found", None): (0.05, ["q"]),
        }
        self.assertEqual(causes(labels, other, run, docs=dict.fromkeys("abcxy", "text")), expected)

    def test_the_causes_add_up_to_the_lost_recall(self):
        generator = random.Random(0)
        for _ in range(40):
            labels, *runs = random_case(generator)
            records = [{"query_id": q, "relevance": each, "w": generator.randint(1, 9)} for q, each in labels.items()]
            flags = generator.choice([{}, {"weight": "w"}, {"min_grade": 2}, {"any_of": True}, {"k": 12}])
            report = evaluate(records, dict(zip("ab", runs[generator.randint(0, 1) :])), **{"k": 3, **flags}).to_dict()
            for run in report["runs"].values():
                lost = [row["lost_recall"] for row in run["diagnosis"]]
                self.assertAlmostEqual(sum(lost), 1 - run["mean"][f"recall@{flags.get('k', 3)}"])
                self.assertEqual(lost, sorted(lost, key=lambda value: -round(value, 12)))

    def test_a_folder_or_a_file_type_that_is_never_returned(self):
        for where, files in (
            ("src/billing/", [f"src/billing/{n}.py" for n in range(5)]),
            ("lib/billing/", [f"lib\\billing\\{n}.py" for n in range(5)]),
            ("*.pdf", [f"src/{n}.pdf" for n in range(5)]),
        ):
            self.assertEqual(causes(*with_lost_files(*files)), {("never_returned", where): LOST})

    def test_a_place_is_not_named_if_chance_could_explain_it(self):
        """One file of 61 is never returned, and there are three places: 3/61 is above 0.025."""
        self.assertEqual(causes(*with_lost_files("lib/a.py")), {("not_found", None): LOST})

    def test_nor_if_one_of_its_files_came_back_at_any_depth(self):
        labels, run = with_lost_files(*(f"lib/{n}.py" for n in range(5)))
        run["m0"] = [*FILLERS[:50], "lib/0.py"]
        self.assertEqual(set(causes(labels, run)), {("ranked_low", None), ("not_found", None)})

    def test_a_folder_crowds_out_a_label_by_all_its_results_above_it(self):
        labels, run = sound_search()
        for n in range(15):
            run[f"q{n}"] = [*COPIES[4 * n : 4 * n + 4], *run[f"q{n}"]]
        run["q0"] = [*COPIES[:2], *FILLERS[1:3], FILLERS[0]]  # third even without the copies
        found = causes(labels, run)
        self.assertEqual(found["crowded_out", "old/"], (round(14 / 30, 9), [f"q{n}" for n in range(1, 15)]))
        self.assertEqual(found["ranked_low", None][1], ["q0"])

    def test_a_document_in_most_lists(self):
        labels = {n: [f"a{n}"] for n in range(40)}
        run = {n: ["faq", f"x{n}", f"a{n}"] if n < 30 else [f"a{n}"] for n in labels}
        self.assertEqual(list(causes(labels, run, order="file")), [("crowded_out", "faq")])
        self.assertEqual(list(causes({**labels, 39: ["a39", "faq"]}, run, order="file"))[0], ("ranked_low", None))

    def test_in_a_few_lists_any_document_may_be_in_most(self):
        self.assertEqual(list(causes({"q": ["a"]}, {"q": ["faq", "x", "a"]})), [("ranked_low", None)])


class TargetTest(Case):
    """Results are chunks with ids that say nothing, so the places come from their sources."""

    def records(self, label_of):
        labels, run = with_lost_files(*(f"lib/{n}.py" for n in range(5)))
        for n in range(15):
            run[f"q{n}"] = [*COPIES[4 * n : 4 * n + 4], *run[f"q{n}"]]
        results = [
            {
                "query_id": query,
                "doc_ids": [f"chunk{n}" for n in range(len(files))],
                "sources": files,
                "pages": [3] * len(files),
                "lines": [[1, 9]] * len(files),
                "texts": [self.text(file) for file in files],
            }
            for query, files in run.items()
        ]
        return [{"query_id": query, "targets": [label_of(file)]} for query, (file,) in labels.items()], results

    def text(self, file):
        return "".join(random.Random(file).choices("abcdefghijklmnopqrstuvwxyz", k=40))

    def test_pages_lines_passages_and_groups(self):
        for label_of in (
            lambda file: {"source": file, "pages": 3},
            lambda file: {"source": file, "lines": [4, 5]},
            lambda file: {"source": file, "text": self.text(file)},
            lambda file: {"any_of": [file, file.replace(".py", "b.py")]},
        ):
            lost = {key: value for key, (value, _) in causes(*self.records(label_of)).items()}
            self.assertEqual(lost, {("crowded_out", "old/"): 0.375, ("never_returned", "lib/"): 0.25})

    def test_a_bare_quote_has_no_folder_until_it_is_met(self):
        found = causes(*self.records(lambda file: {"text": self.text(file)}))
        self.assertEqual(list(found), [("crowded_out", "old/"), ("not_found", None)])

    def test_a_group_with_a_member_elsewhere_does_not_lie_in_the_folder(self):
        found = causes(*self.records(lambda file: {"any_of": [file, "src/unseen.py"]}))
        self.assertEqual(found["not_found", None], LOST)

    def test_a_run_without_sources_says_nothing_of_folders(self):
        labels, run = self.records(lambda file: {"source": file, "text": self.text(file)})
        found = causes(labels, [{key: record[key] for key in ("query_id", "doc_ids", "texts")} for record in run])
        self.assertEqual(list(found), [("ranked_low", None), ("not_found", None)])


class ReportTest(Case):
    def test_one_run_leads_with_the_places_and_shows_examples(self):
        labels, run = with_lost_files(*(f"lib/{n}.py" for n in range(5)))
        for n in range(20):
            run[f"q{n}"] = [*FILLERS[-2:], FILLERS[2 * n]]
        labels["q29"] = FILLERS[-2:]
        docs = dict.fromkeys([*FILLERS, *(files[0] for files in labels.values())], "Boats")
        first_screen, rest = evaluate(labels, {"a": run}, k=2, docs=docs).to_markdown().split("\n## ", 1)
        self.assertEqual(
            re.findall(r"(?m)^- \*\*(.*)\*\*: (.*?)\. ", first_screen),
            [
                ("Nothing from `lib/` comes back", "0.2500 of recall, in 10 queries"),
                ("Relevant results rank below 2", "0.5000 of recall, in 20 queries"),
            ],
        )
        self.assertIn("| `m1` | `lib/1.py` | `src/f1.py` `Boats`; `src/f2.py` `Boats` |", rest)
        self.assertIn("| `q0` | `src/f0.py` at rank 3 |", rest)

    def test_what_no_ranking_could_recover_and_lists_that_end_at_k(self):
        text = str(evaluate({"q": list("abcd"), "r": ["a"]}, {"a": {"q": ["a", "b"], "r": ["x", "y"]}}, k=2))
        self.assertIn("lacks 0.7500 of a full Recall@2", text)
        self.assertIn("No ranking could recover 0.2500 of that", text)
        self.assertIn("first collect deeper ones (eval_runner.py --depth 20)", text)

    def test_a_last_stage_that_loses_is_told_though_it_does_not_win(self):
        labels = {"q": ["a"], "r": ["a"]}
        runs = {"search": {"q": ["x", "a"], "r": ["a"]}, "reranked": {"q": ["x"], "r": ["a"]}}
        self.assertIn(
            "search has relevant results in its top 2 that reranked misses: 0.5000", str(evaluate(labels, runs, k=2))
        )

    def test_fusion_is_suggested_only_if_it_was_not_tried(self):
        data = {"q": ["a", "b"]}, {"q": ["a"]}, {"q": ["b"]}
        for lang, advice in (("en", "go by the advice on fusion"), ("zh", "以融合的建议为准")):
            self.assertIn("--fuse", self.evaluate(*data, flags=f"--lang {lang}").out)
            fused = self.evaluate(*data, flags=f"--lang {lang} --fuse a,b").out
            self.assertNotIn("--fuse", fused)
            self.assertIn(advice, fused)

    def test_a_perfect_run_has_nothing_to_fix(self):
        report = evaluate({"q": ["a"]}, {"a": {"q": ["a"]}})
        self.assertEqual(report.to_dict()["runs"]["a"]["diagnosis"], [])
        self.assertNotIn("fix", report.to_markdown())

    def test_without_a_relevant_label_there_is_no_diagnosis(self):
        self.assertNotIn("diagnosis", self.report({"q": {"a": 0}}, {"q": ["a"]})["runs"]["a"])
