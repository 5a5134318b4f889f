"""Rival readings are offered and never taken, and each offer has been tried. All data here is synthetic."""

import math

from test_support_reading import (
    BINARY,
    CHUNKS,
    QUOTES,
    RELEVANT,
    RESULTS,
    SECOND,
    ReadingCase,
    as_lists,
    as_objects,
    offers_in,
    per_query,
)


def renamed(form):
    return {query: [form.format(doc) for doc in docs] for query, docs in RESULTS.items()}


class RivalTest(ReadingCase):
    def test_a_root_to_drop(self):
        for root, offered in (("/data/kb/", "/data/kb/"), ("C:\\kb\\", "C:/kb/"), ("./", ".")):
            self.assertOffers(RELEVANT, renamed(root + "{}"), {f"--source-root {offered}": BINARY, "--match ids": 0})
        labels = {query: [f"kb/{doc}" for doc in docs] for query, docs in RELEVANT.items()}
        self.assertOffers(labels, RESULTS, {"--source-root kb/": BINARY})

    def test_another_spelling(self):
        for labelled, returned in [("17", "17.0"), ("Doc.md", "doc.md"), ("'007", "007"), ("a.md", "docs/A.md")]:
            with self.subTest(returned):
                error = self.assertOffers({"q": {labelled: 1}}, {"q": [returned]}, {"--match ids": 0})
                self.assertIn(f'"{returned}" where the labels have "{labelled}"', error)

    def test_another_spelling_of_some_ids(self):
        self.assertOffers({"q": {"a": 1, "x/b": 1}}, {"q": ["a", "x\\b"]}, {"--source-root .": 1})

    def test_another_key(self):
        run = as_objects("hits", RESULTS, lambda q, doc: {"id": f"{q}-{ord(doc[0])}", "parent": doc})
        self.assertOffers(RELEVANT, run, {"--field a:doc_id=parent": BINARY})
        labels = per_query(lambda q: {"expected": [f"{q}-old"], "now": list(RELEVANT[q])})
        self.assertOffers(labels, RESULTS, {"--field relevance=now": BINARY})

    def test_the_values_as_text(self):
        self.assertOffers(per_query(lambda q: {"expected": [QUOTES[q]]}), CHUNKS, {"--field passages=expected": SECOND})

    def test_ids_that_contain_the_labels(self):
        self.assertOffers(RELEVANT, renamed("chunk of {} no. 1"), {"--match contains": BINARY})

    def test_a_remark_in_place_of_a_label(self):
        for remark in ("TBD", "no answer", "待定", "/", "d.md or e.md", "《d.md》"):
            labels = as_lists("expected", {**RELEVANT, "q3": [remark]})
            error = self.assertOffers(labels, RESULTS, {"--match ids": BINARY - 1 / 3})
            self.assertIn(f'"{remark}"', error)

    def test_a_bare_name_is_a_label_where_results_have_such_names(self):
        labels = as_lists("expected", {**RELEVANT, "q3": ["Makefile"]})
        self.assertScores(labels, {**RESULTS, "q3": ["LICENSE"]}, BINARY - 1 / 3)

    def test_labels_without_the_type_of_their_files(self):
        labels = {"q1": ["b"], "q2": ["nowhere"], "q3": ["nothing"]}
        self.assertOffers(labels, RESULTS, {"--match contains": SECOND / 3, "--match ids": 0})

    def test_a_number_within_another_is_no_rival(self):
        self.assertScores({"q": ["17"]}, {"q": ["170"]}, 0)

    def test_another_key_of_the_documents(self):
        docs = self.write(
            "docs.jsonl", '{"doc_id": "a.md", "chunk_id": "c1", "text": "Rinse it twice with vinegar."}\n'
        )
        result = self.evaluate([{"id": "q", "passages": [QUOTES["q1"]]}], {"q": ["c1"]}, flags=["--docs", docs])
        self.assertError(result, "--field docs:doc_id=chunk_id (1 of 1 queries meet a label)")

    def test_otherwise_0_is_the_true_score(self):
        self.assertScores(RELEVANT, dict.fromkeys(RESULTS, ["z.md"]), 0)
        self.assertScores(RELEVANT, {"q1": ["part of a.md"], "q2": ["z.md"], "q3": ["z.md"]}, 0)

    def test_chunks_with_exact_sources_meet_plain_files(self):
        run = [{"query_id": q, "doc_ids": ["c1", "c2", "c3"], "sources": docs} for q, docs in RESULTS.items()]
        self.assertScores(RELEVANT, run, BINARY)

    def test_pages_that_are_off_by_one(self):
        labels = per_query(lambda _: {"source_file": "a.pdf", "page": 4})
        run = per_query(lambda _: {"results": [{"file": "a.pdf", "page": page} for page in (3, 9)]})
        self.assertOffers(labels, run, {"--page-offset -1": 1, "--page-offset 0": 0})

    def test_lists_that_are_stored_worst_first(self):
        labels, docs = dict.fromkeys(range(20), {"d0": 1}), [f"d{n}" for n in range(7)]
        self.assertOffers(labels, dict.fromkeys(labels, docs[::-1]), {"--order score": 1 / math.log2(8)})
        self.assertScores(labels, {n: docs[:: 1 if n % 2 else -1] for n in labels}, (1 + 1 / 3) / 2)


class OfferTest(ReadingCase):
    def test_an_offer_counts_the_queries_that_it_leaves_without_labels(self):
        labels = as_lists("wanted", RELEVANT)
        labels[0]["also"] = ["x.md"]
        self.assertRefused(labels, RESULTS, "relevance=also (1 of 3 queries meet a label)")

    def test_ignoring_a_key_is_offered_however_many_other_offers_work(self):
        labels = per_query(lambda q: {"expected": list(RELEVANT[q]), "tags": ["z.md", "vinegar"]})
        run = per_query(lambda q: {"doc_ids": RESULTS[q], "texts": ["Use vinegar."] * 3})
        self.assertOffers(labels, run, {"--field ignore=tags": BINARY})

    def test_several_ids_in_one_label(self):
        labels = per_query(lambda q: {"expected": [{"chunk_ids": list(RELEVANT[q]), "quote": "So it is."}]})
        self.assertOffers(labels, RESULTS, {"--field labels:any_of=chunk_ids": (SECOND + 1 / 2 + 1) / 3})

    def test_an_offer_says_what_it_gives(self):
        labels = as_lists("wanted", RELEVANT, seen=["x.md"])
        phrases = "relevance=wanted (3 of 3 queries meet a label)", "relevance=seen (1 of 3 queries meet a label)"
        self.assertRefused(labels, RESULTS, '"wanted" (["a.md", "b.md"])', '"seen" (["x.md"])', *phrases)

    def test_a_key_is_quoted_for_the_shell(self):
        labels = as_lists("Bob's picks", RELEVANT, seen=["x.md"])
        self.assertOffers(labels, RESULTS, {"--field relevance=Bob's picks": BINARY})

    def test_short_strings_are_also_offered_with_any_of(self):
        labels = per_query(lambda q: {"expected": [QUOTES[q], "never said"]})
        offers = {"--field passages=expected": SECOND / (1 + SECOND), "--field passages=expected --any-of": SECOND}
        self.assertOffers(labels, CHUNKS, offers)

    def test_a_scale_without_a_0_is_also_offered_with_min_grade(self):
        labels, run = {"q": {"a": 5, "b": 1}}, {"q": ["b", "a"]}
        offers = offers_in(self.evaluate(labels, run).err)
        self.assertEqual(
            {" ".join(offer): self.mean(labels, run, offer)["mrr@10"] for offer in offers},
            {"--max-grade 5": 1, "--max-grade 5 --min-grade 2": 1 / 2},
        )

    def test_a_flag_that_would_fail_is_not_offered(self):
        result = self.evaluate([{"query_id": "q", "targets": ["a.md", {"text": "rinse twice"}]}], {"q": ["a.md"]})
        self.assertError(result, "a.run:1: ", "--docs")
        self.assertNotIn("--match ids", result.err)


class ContainsTest(ReadingCase):
    def found(self, labels, run):
        return self.essence({"q": labels}, run, "--match contains")[1]["q"]["found"]

    def test_a_label_is_met_by_an_id_or_a_source_that_contains_it(self):
        self.assertEqual(self.found({"auth": 2}, {"q": ["faq.md", "docs/auth.md#3"]}), [[2, 2]])
        run = [{"query_id": "q", "doc_ids": ["c1", "c2"], "sources": ["faq.md", "docs/auth.md"]}]
        self.assertEqual(self.found(["auth"], run), [[2, 1]])
        self.assertEqual(self.found(["docs/auth.md"], {"q": ["auth.md"]}), [])

    def test_a_star_stands_for_any_text_and_no_other_sign_is_special(self):
        run = {"q": ["srcXapy", "src/b.py", "src/deep/a.py", "c++ (old)"]}
        for name, rank in (("src/*a.py", 3), ("*.py", 2), ("c++ (", 4), ("a.py", 3)):
            self.assertEqual(self.found([name], run), [[rank, 1]], name)

    def test_a_label_counts_once_and_a_result_may_meet_two(self):
        labels = {"q": ["auth", "faq"]}
        mean = self.mean(labels, {"q": ["auth.md#1", "auth.md#2"]}, "--match contains")
        self.assertEqual((mean["recall@10"], mean["ndcg@10"]), (1 / 2, 1 / (1 + SECOND)))
        self.assertScores(labels, {"q": ["auth/faq.md"]}, 1, "--match contains")

    def test_the_label_version_differs(self):
        versions = {self.essence(RELEVANT, RESULTS, flags)[0] for flags in ("", "--match contains")}
        self.assertEqual(len(versions), 2)
