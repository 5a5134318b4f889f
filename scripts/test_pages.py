"""The report page, as a file. .ci/check_pages.py uses it in a browser."""

import base64
import hashlib
import json
import re
from html.parser import HTMLParser
from unittest import mock

import eval_runner
import evaluate
from evallib.write import explorer, plots, standing
from test_support import EXAMPLE, Case

MARKUP = '</script><img src="x"><!--$y {0} &amp; **'
LABELS = {"q1": {"a": 1, "b": 1}, "q2": {"c": 2}}
RUNS = {"old": {"q1": ["a", "x", "b"], "q2": ["c"]}, "new": {"q1": ["x", "a"], "q2": ["c"]}}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.html = [], "", html
        self.feed(html)
        self.data = json.loads(re.search('id="data">(.*?)</script>', html, re.DOTALL)[1])
        self.plots = re.findall(r'class="plot".*?aria-label="(.*?)"', html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes)))

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data


def page(labels=LABELS, runs=RUNS, **flags):
    return Page(evaluate.evaluate(labels, runs, **flags).to_html())


class ReportPageTest(Case):
    def test_it_says_every_sentence_of_the_markdown(self):
        for lang in ("en", "zh"):
            report = evaluate.evaluate(LABELS, RUNS, lang=lang, significance=True, headroom=True)
            lines = re.sub("(?s)```.*?```", "", report.to_markdown()).splitlines()
            sentences = [re.sub(r"^#+ |^- |`|\*\*", "", line) for line in lines if line and line[0] != "|"]
            self.assertGreater(len(sentences), 20)
            text = Page(report.to_html()).text
            self.assertEqual([sentence for sentence in sentences if sentence not in text], [])

    def test_users_text_makes_no_markup(self):
        def with_text(text):
            labels = [{"query_id": text, "query": text + "?", "category": text, "relevance": {text: 1}}]
            runs = {text: {text: [text]}, text + "2": {text: ["x", text]}}
            return page(labels, runs, note=text, docs={text: text, "x": text})

        self.assertEqual(with_text(MARKUP).tags, with_text("w" * len(MARKUP)).tags)
        self.assertIn(MARKUP, with_text(MARKUP).data["texts"])

    def test_the_policy_allows_only_its_own_style_and_script(self):
        html = page().html.replace("&#x27;", "'")
        self.assertIn("default-src 'none'", html)
        for tag in ("style", "script"):
            digest = hashlib.sha256(re.search(f"<{tag}>(.*?)</{tag}>", html, re.DOTALL)[1].encode()).digest()
            self.assertIn(f"{tag}-src 'sha256-{base64.b64encode(digest).decode()}';", html)

    def test_only_plots_with_data_are_drawn(self):
        self.assertEqual(page().plots, ["new against old", "Change by query: new", "Recall by depth"])
        self.assertEqual(page(None).plots, ["Change by query: new"])
        self.assertEqual(page({"q1": {}, "q2": {}}).plots, [])
        timed = {name: [{"query_id": "q2", "doc_ids": ["c"], "latency_ms": 3}] for name in "ab"}
        self.assertEqual(page(runs=timed).plots, ["b against a", "Change by query: b", "Quality against latency"])

    def test_recall_by_depth(self):
        """q1 finds one of two at rank 1 and the other at rank 3; q2 its only one at rank 1."""
        self.assertEqual(plots.recall_by_depth(evaluate.evaluate(LABELS, RUNS)._evaluation, "old"), [0.75, 0.75, 1])

    def test_a_full_page_keeps_the_largest_loss_and_says_what_it_left_out(self):
        labels = {f"q{n}": {"a": 1} for n in range(200)}
        same = dict.fromkeys(labels, ["a", "b"])
        with mock.patch.object(explorer, "ROOM", 5000):
            found = page(labels, {"old": same, "new": {**same, "q150": ["b"]}})
        kept = [row[0] for row in found.data["queries"]]
        self.assertIn("q150", kept)
        self.assertIn(f"It leaves out {200 - len(kept)} of the 200 queries", found.text)

    def test_a_full_page_keeps_a_query_with_a_forbidden_result(self):
        labels = [{"query_id": f"q{n}", "relevance": {"a": 1}} for n in range(200)]
        labels.append({"query_id": "secret", "relevance": {}, "forbidden": ["b"]})
        same = {label["query_id"]: ["a", "b"] for label in labels}
        with mock.patch.object(explorer, "ROOM", 5000):
            kept = [row[0] for row in page(labels, {"old": same, "new": same}).data["queries"]]
        self.assertIn("secret", kept)
        self.assertLess(len(kept), 100)

    def test_the_explorer_doubts_the_same_drops_as_the_report(self):
        """Both new lists have an unjudged result, but no grade of it could make up for three of grade 4."""
        labels = {"small": {"a": 1}, "large": {"b": 4, "c": 4, "d": 4}}
        runs = {"old": {"small": ["a"], "large": ["b", "c", "d"]}, "new": {"small": ["x", "a"], "large": ["x"]}}
        found = page(labels, runs)
        doubt = found.data["causes"].index("the drop may not be real")
        rows = [standing.Row(*row) for row in found.data["queries"]]
        doubted = [row.query_id for row in rows if doubt in standing.Ranked(*row.lists[1]).more["causes"]]
        self.assertEqual(doubted, ["small"])

    def test_the_page_changes_no_other_report_and_is_the_same_from_python(self):
        docs = self.write("docs.jsonl", '{"doc_id": "a", "text": "%s"}\n' % ("long text " * 50))
        self.report(LABELS, *RUNS.values(), flags=["--docs", docs])
        plain = self.read("report.md"), self.read("report.json")
        self.report(LABELS, *RUNS.values(), flags=["--docs", docs, "--output-html", self.folder / "r.html"])
        self.assertEqual((self.read("report.md"), self.read("report.json")), plain)
        runs = {name: self.folder / f"{name}.run" for name in "ab"}
        self.assertEqual(evaluate.evaluate(self.folder / "labels", runs, docs=docs).to_html(), self.read("r.html"))

    def test_from_the_runner(self):
        flags = ["--cases", EXAMPLE / "eval_cases.json", "--retriever", f"mine={EXAMPLE / 'search.py'}:lexical"]
        result = self.call(eval_runner, *flags, "--output-dir", self.folder, "--output-html", self.folder / "r.html")
        self.assertEqual((result.code, Page(self.read("r.html")).data["runs"]), (0, ["mine"]))
