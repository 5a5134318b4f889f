"""Several graders: their agreement, what stays open, and what their page and sheet say."""

import json
import re

import label
from evallib.stats.agreement import agreement
from test_label import HEADER, LabelCase

WORDS = ["--grades", "Exact=2,Partial=1,Irrelevant=0"]


def sheet(grades):
    """One query's documents d0, d1..., with a space for no grade."""
    return HEADER + "".join(f"q,d{n},{grade.strip()}\n" for n, grade in enumerate(grades))


class AgreementTest(LabelCase):
    def test_worked_cases(self):
        # 20 both say yes, 15 both no, 5 and 10 differ: 0.7 agree, and chance is 0.5 * 0.6 + 0.5 * 0.4.
        found = agreement([1] * 25 + [0] * 25, [1] * 20 + [0] * 5 + [1] * 10 + [0] * 15)
        self.assertEqual((found.items, found.equal), (50, 35))
        self.assertAlmostEqual(found.kappa, (0.7 - 0.5) / (1 - 0.5))
        self.assertEqual(agreement([0, 1], [1, 0]).kappa, -1)
        self.assertEqual(agreement([0, 1], [2, 2]).kappa, 0)
        self.assertIsNone(agreement([2, 2], [2, 2]).kappa)


class SeveralSheetsTest(LabelCase):
    def merge_all(self, *flags, **sheets):
        named = [f"--sheet={self.write(f'{name}.csv', text)}" for name, text in sheets.items()]
        return self.call(label, "merge", *named, "--output", self.folder / "merged.jsonl", *flags)

    def test_what_agrees_is_merged_and_the_rest_is_asked_again(self):
        result = self.merge_all("--conflicts", self.folder / "sheet.csv", a=sheet("1100 3"), b=sheet("10002 "))
        self.assertIn("3 of 4 pairs (75%); Cohen's kappa is 0.50. They agree moderately", result.out)
        self.assertEqual(self.merged()[0]["relevance"], {"d0": 1, "d2": 0, "d3": 0, "d4": 2, "d5": 3})
        self.assertEqual(self.rows()[1:], [["q", "d1", ""]])
        self.assertIn("1 new", self.merge(HEADER + "q,d1,1\n").out)

    def test_open_pairs_get_their_texts_from_any_runs_documents(self):
        docs = self.write("docs.jsonl", '{"doc_id": "d0", "text": "Rinse twice."}\n')
        self.merge_all("--conflicts", self.folder / "sheet.csv", f"--docs=new={docs}", a=sheet("1"), b=sheet("0"))
        self.assertEqual(self.rows()[1:], [["q", "d0", "", "Rinse twice."]])

    def test_no_flag_chooses_between_two_graders(self):
        for choice in ("stop", "keep", "replace"):
            result = self.merge_all("--on-conflict", choice, a=sheet("11"), b=sheet("10"))
            self.assertEqual(result.code, 2)
            self.assertRegex(result.err, r"a\.csv:3: conflict.* 0 at .*b\.csv:3.*--conflicts")
            self.assertFalse((self.folder / "merged.jsonl").exists())

    def test_graders_go_by_their_names(self):
        both = "query_id,doc_id,grade,grader\nq,a,1,Ann\nq,a,1,李明\nq,b,0,ann\nq,b,0,李明\n"
        self.assertIn("Ann and 李明 gave the same grade to 2 of 2", self.merge_all(both=both).out)

    def test_a_file_named_twice_is_one_grader(self):
        result = self.merge_all("--sheet", self.folder / "*.csv", a=sheet("10"))
        self.assertEqual((result.code, "kappa" in result.out), (0, False))

    def test_graded_conflicts_are_not_overwritten(self):
        again = self.write("again.csv", sheet("3"))
        self.assertError(self.merge_all("--conflicts", again, a=sheet("1"), b=sheet("0")), "not overwritten")
        self.assertEqual(self.read("again.csv"), sheet("3"))

    def test_grades_in_another_column_are_named_and_never_overwritten(self):
        raters = "query_id,doc_id,grade,second\nq,a,,3\n"
        self.assertIn('"second" is not merged', self.merge(raters).err)
        for content in (raters, "query_id,doc_id,grade\nq,a,,ask Bo\n", HEADER + "half done,,\n"):
            self.write("sheet.csv", content)
            self.assertError(self.queue({"q": ["a"]}), "not overwritten")

    def test_a_later_round_never_undoes_a_correction(self):
        model, flags = {"q": {"a": 1, "b": 1}}, ["--on-conflict", "replace"]
        self.merge(HEADER + "q,a,3\n", model, flags)
        self.assertIn("keeps 1 grades", self.merge(HEADER + "q,b,0\n", model, flags).err)
        self.assertEqual(self.merged()[0]["relevance"], {"a": 3, "b": 0})

    def test_an_output_with_another_question(self):
        self.merge(HEADER + "q,b,1\n", [{"query_id": "q", "query": "refunds", "relevance": {"a": 1}}])
        other = [{"query_id": "q", "query": "passwords", "relevance": {"z": 1}}]
        self.assertError(self.merge(HEADER + "q,c,1\n", other), "refunds", "passwords")
        reworded = [{"query_id": "q", "query": "money back", "relevance": {"a": 1}}]
        self.assertIn("taken for one question", self.merge(HEADER + "q,c,1\n", reworded).err)


class OwnScaleTest(LabelCase):
    def test_merged_labels_are_read_with_the_same_words(self):
        self.merge(HEADER + "q,a,Exact\nq,b,0\n", {"q": {"c": "Partial"}}, WORDS)
        self.assertEqual(self.merged()[0]["relevance"], {"c": 1, "a": 2, "b": 0})
        self.assertEqual(self.mean(self.folder / "merged.jsonl", {"q": ["b", "a"]}, WORDS)["recall@10"], 0.5)

    def test_a_grade_off_the_scale(self):
        self.assertError(self.merge(HEADER + "q,a,3\n", flags=WORDS), "one of 0, 1, 2")


class PageTest(LabelCase):
    RUN = [{"query_id": "q", "query": "how long?", "doc_ids": ["a"], "texts": ["A day. " * 500 + "No longer."]}]

    def page(self, run, *flags):
        result = self.queue(run, flags=["--output", self.folder / "page.html", *flags])
        return self.read("page.html"), result.err

    def test_each_grade_of_the_scale_has_a_button_and_a_meaning(self):
        for flags, top in (([], 4), (WORDS, 2), (["--max-grade", 3], 3)):
            page, warnings = self.page(self.RUN, *flags)
            buttons = dict(re.findall(r'data-grade="(\d)".*?<span>(.+?)</span>', page))
            self.assertEqual((list(buttons), warnings), (list("01234"[: top + 1]), ""))
            self.assertEqual(len(set(buttons.values())), top + 1)

    def test_a_note_stays_text(self):
        self.assertIn("&lt;b&gt;$name 先读", self.page(self.RUN, "--note", "<b>$name 先读")[0])

    def test_a_page_without_texts_says_so(self):
        warnings = self.page({"q": ["a"]})[1]
        self.assertIn("--docs", warnings)
        self.assertIn("--queries", warnings)

    def test_the_runs_own_texts_are_shown_whole(self):
        page, _ = self.page(self.RUN)
        self.assertIn(json.dumps(self.RUN[0]["texts"][0]), page)
        self.queue(self.RUN)
        self.assertEqual(self.rows()[1][-1], self.RUN[0]["texts"][0])
