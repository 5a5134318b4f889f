"""--fuse and --choose-threshold, from the commands and from Python; false answers against hits; overlap."""

import json
import random
import re
import shlex

import evaluate
from evallib.stats import fusion
from test_support import ROOT, Case, jsonl, random_case


def scored(lists):
    """{query: {doc: score}} as native records, in the order given."""
    return [{"query_id": q, "doc_ids": list(found), "scores": list(found.values())} for q, found in lists.items()]


def without_gaps(labels, *runs):
    return labels, *({q: run.get(q, []) for q in labels} for run in runs)


def agreeing(queries):
    """Each run has a miss of its own first and the answer second, so only a fusion puts the answer first."""
    ids = [f"q{n}" for n in range(queries)]
    runs = ({q: {miss: 3, "answer": 2, "z" + miss: 0} for q in ids} for miss in ("x", "y"))
    return {q: {"answer": 1} for q in ids}, *map(scored, runs)


class TuningCase(Case):
    def first_screen(self):
        return self.read("report.md").split("\n## ")[0]

    def assertAllChinese(self):
        words = set(re.findall("[A-Za-z]{2,}", re.sub(r"`[^`\n]+`", "", self.first_screen())))
        self.assertLessEqual(words, {"nDCG", "Recall", "RRF", "min", "max"})


class FusionTest(TuningCase):
    def fusion(self, *data, flags=""):
        return self.report(*data, flags=f"--fuse a,b {flags}")["fusion"]

    def test_plain_rrf_is_advised_when_tuning_adds_nothing(self):
        result = self.evaluate(*agreeing(8), flags="--fuse a,b --lead mrr")
        found = json.loads(self.read("report.json"))["fusion"]
        self.assertEqual((found["advice"], found["best_single"]["mean"], found["held_out"]["mean"]), ("plain", 0.5, 1))
        self.assertEqual(found["best"], {"method": "rrf", "weights": [0.5, 0.5], "constant": 60, "mean": 1})
        self.assertEqual(found["held_out"]["over_best_single"]["delta"], 0.5)
        self.assertEqual(len(found["settings"]), 55)
        self.assertIn("**Fuse `a`, `b` by plain RRF**", self.first_screen())
        self.assertIn("changes MRR@10 by +0.5000", result.out)

    def test_the_comparison_opens_the_report_if_a_run_that_is_not_fused_is_the_best(self):
        labels, *runs = agreeing(8)
        for lang, advice, heading in (("en", "by plain RRF", "## Fusion"), ("zh", "RRF", "## 融合")):
            self.report(labels, *runs, dict.fromkeys(labels, ["x"]), flags=f"--fuse a,b --lang {lang}")
            self.assertIn(advice, self.first_screen().split("\n\n")[1])
            self.report(labels, *runs, dict.fromkeys(labels, ["answer"]), flags=f"--fuse a,b --lang {lang}")
            self.assertTrue(self.first_screen().split("\n\n")[1].startswith("**`c`"))
            self.assertNotIn(advice, self.first_screen())
            self.assertIn(advice, self.read("report.md").split(heading)[1].split("\n\n")[1])

    def test_minmax_fuses_a_similarity_with_a_distance(self):
        # By ranks the miss ties at best, and a tie goes to the greater id. At equal weights, scores give 0.95 to 0.55.
        labels = {f"q{n}": {"hit": 1} for n in range(8)}
        similarity = scored({q: {"miss": 10, "hit": 9, "z": 0} for q in labels})
        distance = scored({q: {"y": 0, "hit": 0.1, "miss": 0.9, "z": 1} for q in labels})
        found = self.fusion(labels, similarity, distance, flags="--k 1")
        by_weight = {row["weights"][0]: row["mean"] for row in found["settings"] if row["method"] == "minmax"}
        # The hit has 0.9, the miss 0.1 + 0.9 w, and y has 1 - w and wins their tie.
        self.assertEqual([weight for weight, mean in by_weight.items() if mean], [n / 10 for n in range(2, 9)])

    def test_every_setting_against_a_direct_calculation(self):
        generator = random.Random(1)
        for lead in ("ndcg@3", "map@5", "bpref", "judged_ndcg@3"):
            labels, *runs = without_gaps(*random_case(generator))
            found = self.fusion(labels, *runs, flags=f"--lead {lead}")
            for row in found["settings"][1::4]:
                fused = {}
                for query in labels:
                    points = {}
                    for weight, run in zip(row["weights"], runs):
                        for rank, doc in enumerate(run.get(query, []) if weight else [], 1):
                            points[doc] = points.get(doc, 0) + weight / (row["constant"] + rank)
                    fused[query] = sorted(points, key=lambda doc: (round(points[doc], 12), doc), reverse=True)
                direct = evaluate.evaluate(labels, {"r": fused}, lead=lead).to_dict()["runs"]["r"]["mean"][lead]
                self.assertAlmostEqual(row["mean"], direct, msg=(lead, row))

    def test_the_written_run_scores_as_the_best_setting(self):
        path = self.folder / "fused.jsonl"
        for seed in range(4):  # each replaces the last
            labels, *runs = without_gaps(*random_case(random.Random(seed), queries=12))
            best = self.report(labels, *runs, flags=["--fuse=a,b", "--output-fused", path])["fusion"]["best"]
            again = self.report(labels, path)
            self.assertAlmostEqual(again["runs"]["a"]["mean"]["ndcg@10"], best["mean"])

    def test_weights_decide_the_best_run(self):
        labels = [{"query_id": n, "relevance": {"hit": 1}, "asked": 1 if n else 90} for n in range(11)]
        first, second = ({n: ["hit" if (n > 0) == usual else "x"] for n in range(11)} for usual in (True, False))
        self.assertEqual(self.fusion(labels, first, second)["best_single"]["run"], "a")
        single = self.fusion(labels, first, second, flags="--weight asked")["best_single"]
        self.assertEqual(single["run"], "b")
        self.assertAlmostEqual(single["mean"], 0.9)

    def test_five_groups_are_too_few(self):
        labels, *runs = agreeing(20)
        grouped = [{"query_id": q, "relevance": labels[q], "group": n % 5} for n, q in enumerate(labels)]
        found = self.fusion(grouped, *runs)
        self.assertEqual((found["advice"], found["held_out"]), ("single", None))
        self.assertIn("Too few queries to choose a fusion", self.first_screen())

    def test_three_runs_from_python(self):
        labels, first, second = agreeing(8)
        report = evaluate.evaluate(labels, {"a": first, "b": second, "c": first}, fuse=["a", "b", "c"])
        found = report.to_dict()["fusion"]
        self.assertEqual((found["plain"]["weights"], len(found["settings"])), ([1 / 3] * 3, 5 * 66 + 1))
        self.assertIn("Weight of the run", report.to_html())

    def test_unusable_scores_leave_rrf(self):
        labels, first, second = agreeing(8)
        for scores, cause in (([3, None, 0], "without a score"), ([3, 1, 2], "at rank 3"), ([1, 2, 3], "other way")):
            second[4]["scores"] = scores
            report = self.report(labels, first, second, flags="--fuse a,b")
            self.assertEqual({row["method"] for row in report["fusion"]["settings"]}, {"rrf"})
            self.assertRegex("\n".join(each["message"] for each in report["warnings"]), f"(?m)^b: .*{cause}.*only RRF")

    def test_warnings(self):
        labels, first, second = agreeing(8)
        self.assertNotIn("no_shared_ids", self.codes(self.report(labels, first, second, flags="--fuse a,b")))
        self.assertEqual(self.fusion(labels, first, second[1:])["left_out"], ["q0"])
        self.assertError(self.evaluate(labels, first, second[5:], flags="--fuse a,b"), "not all of its runs answered 5")
        strangers = {q: ["zz1", "zz2", "zz3"] for q in labels}
        judged = {q: {"answer": 1, "x": 0, "zx": 0} for q in labels}
        codes = self.codes(self.report(judged, first, strangers, flags="--fuse a,b --k 3"))
        self.assertLessEqual({"no_shared_ids", "fused_less_judged", "rrf_only"}, set(codes))

    def test_one_shallow_run_is_named(self):
        labels, first, _ = agreeing(8)
        self.fusion(labels, first, dict.fromkeys(labels, list(range(120))))
        self.assertIn("The lists of `a` have at most 3 results", self.read("report.md"))

    def test_chunks_that_became_documents(self):
        labels, first, second = agreeing(8)
        flags = "--fuse a,b --dedupe"
        self.assertNotIn("fused_documents", self.codes(self.report(labels, first, second, flags=flags)))
        second[0]["doc_ids"][2] = "answer"
        self.assertIn("fused_documents", self.codes(self.report(labels, first, second, flags=flags)))

    def test_the_table_serves_an_engine_without_weights(self):
        # In half of the queries, only a weight over 0.5 for `a` puts the hit first. In the others, with equal weights,
        # the hit has 1 / (c + 1) against the miss's 2 / (c + 4), and so wins at constant 1 alone.
        labels = {n: {"hit": 1} for n in range(8)}
        first = {n: ["hit"] if n % 2 else ["hit", "p", "q", "miss"] for n in labels}
        second = {n: ["miss"] if n % 2 else ["a", "b", "c", "miss"] for n in labels}
        self.fusion(labels, first, second, flags="--k 1")
        self.assertIn(
            "| Best unweighted RRF | RRF with constant 1: `a` 0.5, `b` 0.5 | 0.5000 |", self.read("report.md")
        )

    def test_it_needs_relevant_labels(self):
        labels, first, second = agreeing(2)
        self.assertError(self.evaluate(dict.fromkeys(labels, {}), first, second, flags="--fuse a,b"), "--qrels")
        with self.assertRaisesRegex(evaluate.InputError, "--fuse .* --qrels"):
            evaluate.evaluate(None, {"a": first, "b": second}, fuse="a,b")

    def test_in_chinese(self):
        self.fusion(*agreeing(8), flags="--lang zh")
        self.assertIn("默认 RRF", self.first_screen())
        self.assertAllChinese()


def ladder(hits, false_answers=(), sign=1, above=0.25):
    """Hits that score 1, 2, 3... just below a miss, and questions without an answer whose result scores as given."""
    labels = {f"q{n}": {"hit": 1} for n in range(1, hits + 1)}
    run = {f"q{n}": {f"miss{n}": sign * (n + above), "hit": sign * n, "tail": 0} for n in range(1, hits + 1)}
    for n, score in enumerate(false_answers):
        labels[f"u{n}"], run[f"u{n}"] = {}, {"x": sign * score}
    return labels, scored(run)


class ThresholdTest(TuningCase):
    def threshold(self, *data, flags=""):
        return self.report(*data, flags=f"--choose-threshold 0.1 {flags}")["runs"]["a"]["threshold"]

    def test_the_cut_and_its_counts_in_both_directions(self):
        for sign, keep in ((1, "at_least"), (-1, "at_most")):
            found = self.threshold(*ladder(39, [1, 2, 3.5, 6.5], sign))  # m = 0.1 * 40
            keys = ("value", "keep", "hits", "hits_lost", "unanswerable", "false_answers", "results_kept")
            self.assertEqual([found[key] for key in keys], [4 * sign, keep, 39, 3, 4, 1, 36 + 36 + 1])
            self.assertIn(f"keep results with a score of {keep.replace('_', ' ')} {4 * sign}**", self.first_screen())
            self.assertIn("stops them all would lose 6 of the hits", self.first_screen())
            self.assertEqual([row["false_answers"] for row in found["curve"][:9]], [4, 3, 2, 2, 1, 1, 1, 1, 0])

    def test_it_lists_the_lost_hits_and_the_false_answers_that_remain(self):
        found = self.threshold(*ladder(39, [1, 2, 3.5, 6.5]))
        self.assertEqual((found["lost_hits"], found["remaining_false_answers"]), (["q1", "q2", "q3"], ["u3"]))
        self.assertRegex(self.first_screen(), r"lost hits: `q1`, `q2`, `q3`\..*remain: `u3`\.")

    def test_the_first_score_is_advised_if_it_stops_more(self):
        for sign, bound in ((1, "at least 54"), (-1, "at most -54")):
            found = self.threshold(*ladder(39, [10, 20, 60], sign, above=50))  # first scores of 51, 52, 53...
            self.assertEqual((found["value"], found["false_answers"]), (4 * sign, 3))
            keys = ("value", "hits_lost", "remaining_false_answers", "results_kept", "relevant_kept", "separates")
            self.assertEqual([found["first_score"][key] for key in keys], [54 * sign, 3, ["u2"], 36 * 3 + 1, 36, True])
            self.assertIn(f"return only the lists with a first score of {bound}**", self.first_screen())

    def test_the_printed_cut_keeps_the_same_results(self):
        labels, run = ladder(9)
        run[0]["scores"] = [100, 0.71234567, 0.71232]
        self.assertEqual(self.threshold(labels, run)["value"], 0.71234567)
        self.assertIn("at least 0.71234**", self.first_screen())

    def test_too_few_hits(self):
        for hits in (ladder(8), ({"q": {"a": 1}}, scored({"q": {"x": 2, "y": 1}}))):
            self.assertIsNone(self.threshold(*hits, flags=f"--output-html {self.folder / 'page.html'}")["value"])
            self.assertIn("takes 9 queries with a hit", self.first_screen())

    def test_a_group_counts_once(self):
        labels, run = ladder(16)
        grouped = [{"query_id": q, "relevance": labels[q], "group": n // 2} for n, q in enumerate(labels)]
        self.assertIsNone(self.threshold(grouped, run)["value"])
        self.assertIn("9 groups", self.first_screen())

    def test_it_says_when_nothing_separates_and_when_questions_are_lacking(self):
        self.threshold(*ladder(39, [10, 20, 30]))
        self.assertIn("No score cut for `a` separates", self.first_screen())
        self.assertNotIn("are needed", self.first_screen())
        self.threshold(*ladder(39))
        self.assertIn('`"relevance": {}`', self.first_screen())

    def test_a_cut_must_stop_most_false_answers(self):
        for false_answers, separates in (([1, 20, 30], False), ([1, 2, 30], True), ([], None)):
            self.assertIs(self.threshold(*ladder(39, false_answers))["separates"], separates)

    def test_a_run_that_separates_is_named_when_the_best_does_not(self):
        (labels, blind), (_, telling) = ladder(39, [10, 20, 30]), ladder(39, [1, 2, 3])
        self.threshold(labels, blind, telling)
        self.assertRegex(self.first_screen(), "(?s)No score cut for `a` separates.*For `b`, keep results")

    def test_a_failed_query_is_no_abstention(self):
        labels, run = ladder(9, [5, 5])
        run[-1] = {"query_id": "u1", "doc_ids": [], "error": "timeout"}
        self.assertEqual(self.threshold(labels, run)["unanswerable"], 1)

    def test_the_direction_shows_below_k(self):
        labels = {n: {"hit": 1} for n in range(9)}
        found = self.threshold(labels, scored({n: {"hit": n, "x": 50} for n in labels}), flags="--k 1")
        self.assertEqual((found["keep"], found["value"]), ("at_most", 8))

    def test_passages(self):
        texts = ["Nothing of the kind.", "Rinse the kettle twice."]
        labels = [{"query_id": n, "passages": texts[1:]} for n in range(19)]
        run = [{"query_id": n, "texts": texts, "scores": [50, n]} for n in range(19)]
        self.assertEqual(self.threshold(labels, run, flags="--order file")["value"], 1)
        halves = [{"query_id": n, "passages": ["Rinse the kettle", "the kettle twice."]} for n in range(19)]
        self.assertEqual(self.threshold(halves, run, flags="--order file")["relevant"], 19)

    def test_refusals(self):
        labels, run = ladder(9)
        flags = "--choose-threshold 5%"
        for scores, cause in (([3, None, 0], "q5 has a result without"), ([3, 1, 2], "rank 3"), (None, "q5")):
            faulty = [*run[:4], {**run[4], "scores": scores}]
            self.assertRefused(labels, jsonl(faulty), "a.run", cause, flags=flags)
        self.assertRefused(labels, {"q1": ["hit"]}, "needs scores", flags=flags)
        self.assertRefused(labels, scored({"q1": {"hit": 1}}), "high or low", flags=flags)
        self.assertRefused({"q1": {}}, run[:1], "--qrels", flags=flags)

    def test_a_run_without_scores_beside_one_with_them(self):
        labels, run = ladder(9)
        run[0]["scores"] = [0, 0, 0]
        report = self.report(labels, {q: ["hit"] for q in labels}, run, flags="--choose-threshold 0.1")
        self.assertEqual((report["runs"]["a"]["threshold"], report["runs"]["b"]["threshold"]["value"]), (None, 0))
        self.assertLessEqual({"no_scores", "flat_scores"}, set(self.codes(report)))

    def test_in_chinese_and_on_the_page(self):
        labels, run = ladder(39, [1, 2, 6.5])
        self.threshold(labels, run, flags="--lang zh")
        self.assertAllChinese()
        self.assertIn("Share kept", evaluate.evaluate(labels, {"a": run}, choose_threshold=0.1).to_html())


class TradeOffTest(TuningCase):
    def setUp(self):
        super().setUp()
        self.labels = {**{f"q{n}": {"hit": 1} for n in range(20)}, **{f"u{n}": {} for n in range(30)}}
        self.eager = {q: ["hit", q] for q in self.labels}
        self.strict = {q: ["hit", q] if q[0] == "q" and int(q[1:]) >= 7 else [] for q in self.labels}

    def test_worse_is_not_the_last_word(self):
        comparison = self.report(self.labels, self.eager, self.strict, flags="--significance")["comparisons"]["b"]
        expected = {"hits": [20, 13], "false_answers": [30, 0], "unanswerable": 30, "outnumbers_hits": True}
        self.assertEqual(comparison["trade_off"], expected)
        last = self.first_screen().strip().splitlines()[-1]
        self.assertRegex(last, "fewer false answers.* from 30 to 0, while hits went from 20 to 13")

    def test_nor_for_a_run_that_is_not_the_best_candidate(self):
        self.report(self.labels, self.eager, self.eager, self.strict, flags="--significance")
        self.assertIn("`c` scores lower, but gives fewer false answers", self.first_screen())

    def test_nor_is_better(self):
        self.assertIn("but gives more false answers", self.evaluate(self.labels, self.strict, self.eager).out)

    def test_missing_queries_are_no_abstention(self):
        lacking = {q: docs for q, docs in self.strict.items() if q[0] == "q"}
        self.assertNotIn("trade_off", self.report(self.labels, self.eager, lacking)["comparisons"]["b"])


class OverlapTest(Case):
    def compare(self, old, new, **flags):
        report = evaluate.evaluate(None, {"old": old, "new": new}, **flags).to_dict()
        return report["comparisons"]["new"]["overlap"], "other_texts" in self.codes(report)

    def test_recall_is_the_share_of_the_baseline(self):
        exact = {"q": ["a", "b", "c", "d"], "r": ["a"], "nothing to find": [], "lost": ["a"]}
        overlap, _ = self.compare(exact, {"q": ["b", "x", "a", "c"], "r": ["x", "a"], "nothing to find": ["a"]}, k=3)
        self.assertAlmostEqual(overlap["recall"], (2 / 3 + 1 + 0) / 3)

    def test_two_chunkings_go_by_text(self):
        chunks = {"old": {"1": "one", "2": "two", "3": "three"}, "new": {"1": "one two", "2": "three"}}
        lists = [{"q": list(texts)} for texts in chunks.values()]
        docs = {name: [{"doc_id": doc, "text": text} for doc, text in own.items()] for name, own in chunks.items()}
        inline = [[{"query_id": "q", "doc_ids": list(own), "texts": list(own.values())}] for own in chunks.values()]
        for overlap, warned in (self.compare(*lists, docs=docs), self.compare(*inline)):
            self.assertEqual(
                (overlap["by"], overlap["jaccard"], overlap["recall"], warned), ("text", 1 / 4, 1 / 3, True)
            )

    def test_an_edited_document_and_snippets_go_by_id(self):
        def run(*lists):
            return [{"query_id": n, "doc_ids": ["a", "b", "c"], "texts": list(texts)} for n, texts in enumerate(lists)]

        overlap, warned = self.compare(run("xyz"), run("xyw"))
        self.assertEqual((overlap["jaccard"], warned), (1, True))
        overlap, warned = self.compare(run("xyz", "uvw"), run("def", "def"))
        self.assertEqual((overlap["jaccard"], warned), (1, False))


SEARCH = """
def fulltext(query, depth):
    return [("x", 9.0), (query, 8.0), ("zx", 1.0)][:depth]

def vector(query, depth):
    near = 0.9 if query.startswith("off") else int(query) / 100
    return [{"id": doc, "distance": near + rank / 1000} for rank, doc in enumerate(["y", query, "zy"])][:depth]

def exact(query, depth):
    return [f"{query}-{rank}" for rank in range(depth)]

def ef16(query, depth):
    return exact(query, depth + 3)[3:]

ef64 = exact
"""


class ManualTest(Case):
    def blocks(self, language):
        page = (ROOT / "references" / "tuning.md").read_text(encoding="utf-8")
        return re.findall(f"```{language}\n(.*?)```", page, re.DOTALL)

    def test_the_recipes(self):
        cases = [{"query_id": n, "query": str(n), "relevance": {str(n): 1}} for n in range(19)]
        self.write("cases.jsonl", jsonl([*cases, {"query_id": "u", "query": "off topic", "relevance": {}}]))
        self.write("questions.txt", "how to rinse\nwhere to descale\n")
        self.write("search.py", SEARCH)
        for block in self.blocks("sh"):
            _, script, *words = shlex.split(block.replace("\\\n", ""))
            result = self.spawn(script.rpartition("/")[2], *words)
            self.assertEqual(result.code, 0, result.err)
        fused, cut, index = (json.loads(self.read(f"{name}/report.json")) for name in ("out", "cut", "index"))
        self.assertEqual((fused["fusion"]["advice"], len(fused["fusion"]["settings"])), ("plain", 55))
        self.assertEqual(json.loads(self.read("out/fused.jsonl").splitlines()[0])["doc_ids"][0], "0")
        found = cut["runs"]["vector"]["threshold"]
        self.assertEqual((found["value"], found["keep"], found["false_answers"]), (0.18 + 0.001, "at_most", 0))
        self.assertAlmostEqual(index["comparisons"]["ef16"]["overlap"]["recall"], 0.7)

    def test_the_printed_function_fuses_as_the_flag_does(self):
        printed = {}
        exec(*self.blocks("python"), printed)
        generator = random.Random(0)
        lists = [
            list(
                zip(generator.sample("abcdefghijkl", 8), sorted((generator.random() for _ in range(8)), reverse=falls))
            )
            for falls in (True, False)
        ]
        for setting in fusion.grid(2, with_scores=True):
            expected = dict(zip(*fusion.fuse([fusion.Ranked(*zip(*each)) for each in lists], setting)))
            order = printed["fuse"](lists, setting.weights, setting.constant)
            self.assertEqual([expected[doc] for doc in order], list(expected.values()))
