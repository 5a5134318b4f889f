"""report.md shows what was lost, and what took its place. All data here is synthetic."""

import tracemalloc
from unittest import mock

from evallib.analyses import excerpts
from evallib.read.texts import Packed
from evaluate import evaluate
from test_support import Case, jsonl

LABELS, OLD, NEW = {"q": {"a": 1}}, {"q": ["a", "b"]}, {"q": ["b", "c"]}
CORPUS = [{"_id": "a", "title": "Tandems", "text": "long " * 99}, {"_id": "b", "text": "`x` | **船**\n<b>"}]
SENTENCE = "| 1 | `a` `Tandems: long long long long long long long long long long…` | **1** | `b` `` `x` \\|"


class ExcerptTest(Case):
    def test_from_docs(self):
        report = self.report(LABELS, OLD, NEW, flags=["--docs", self.write("corpus", jsonl(CORPUS))])
        for phrase in (SENTENCE, "| 2 | `b` `` `x` \\| **船** <b> `` | ? | `c` | ? |"):
            self.assertIn(phrase, self.read("report.md"))
        self.assertIn("docs_unmatched", self.codes(report))
        self.assertRefused(LABELS, OLD, "cannot be read", flags="--docs absent")

    def test_from_the_runs_own_texts(self):
        texts = {"a": "Tandems: " + CORPUS[0]["text"], "b": CORPUS[1]["text"], "c": None}
        old, new = (
            [{"query_id": "q", "doc_ids": run["q"], "texts": [*map(texts.get, run["q"])]}] for run in (OLD, NEW)
        )
        self.report(LABELS, old, new)
        self.assertIn(SENTENCE, self.read("report.md"))

    def test_one_run_and_no_labels(self):
        for labels, runs in ((LABELS, {"new": NEW}), (None, {"old": OLD, "new": NEW})):
            self.assertIn("`b` `Boats`", evaluate(labels, runs, docs={"b": "Boats"}).to_markdown())

    def test_a_result_with_lines_shows_those_lines(self):
        docs = {"a.py": "# licence\ndef retry():\n    wait()\n# end"}
        report = evaluate({"q": {"b.py": 1}}, {"r": {"q": ["a.py:2-3"]}}, docs=docs)
        self.assertIn("`a.py:2-3` `def retry(): wait()` |", report.to_markdown())

    def test_a_forbidden_result_is_shown_by_its_id_alone_under_any_query(self):
        labels = [
            {"query_id": "q", "relevance": {"a": 1}, "forbidden": ["pay.md"]},
            {"query_id": "r", "relevance": {"a": 1}},
        ]
        docs = {"a": "Tandems", "b": "Boats", "pay.md": "SALARY"}
        old, new = dict.fromkeys("qr", ["a"]), dict.fromkeys("qr", ["pay.md", "b"])
        with_texts = [{"query_id": q, "doc_ids": ids, "texts": [*map(docs.get, ids)]} for q, ids in new.items()]
        for run, flags in ((new, {"docs": docs}), (with_texts, {})):
            for runs in ({"new": run}, {"old": old, "new": run}):
                report = evaluate(labels, runs, match="ids", **flags)
                for text in (report.to_markdown(), report.to_html()):
                    self.assertIn("Boats", text)
                    self.assertNotIn("SALARY", text)

    def test_the_corpus_streams(self):
        corpus = self.write("corpus", jsonl({"id": n, "text": "x" * 500} for n in range(10_000)))
        self.report(LABELS, OLD, NEW, flags=["--docs", self.write("small", jsonl(CORPUS))])  # loads the modules
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.report(LABELS, OLD, {"q": ["b", "a"]}, flags=["--docs", corpus])
        self.assertLess(tracemalloc.get_traced_memory()[1], 1_500_000)

    def test_texts_come_from_the_pass_for_stale_labels_unless_they_are_too_many(self):
        labels = {"q": {"a": 1, "gone": 1}}
        for limits, passes in (({"_SHELVED": 9}, 0), ({"_SHELVED": 1}, 1), ({"ROOM": 100}, 1)):
            with (
                mock.patch.multiple(excerpts, **limits),
                mock.patch.object(excerpts, "each", wraps=excerpts.each) as each,
            ):
                self.assertIn(SENTENCE, evaluate(labels, {"old": OLD, "new": NEW}, docs=CORPUS).to_markdown())
            self.assertEqual(each.call_count, passes, limits)

    def test_packed_texts_are_the_texts(self):
        texts = ["", "ÿ船…", "half a pair \ud83d", "\0\n", ""]
        packed = Packed(texts)
        self.assertEqual((list(packed), len(packed), packed[1], packed[:2]), (texts, 5, "ÿ船…", texts[:2]))
