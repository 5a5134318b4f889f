"""A key without a role is refused where it could change the score, and is otherwise not read. All data is synthetic."""

import json
import math

from test_support_reading import (
    BINARY,
    CHUNKS,
    GRADED,
    GRADES,
    QUOTES,
    RELEVANT,
    RESULTS,
    SECOND,
    ReadingCase,
    as_csv,
    as_lists,
    as_objects,
    as_rows,
    offers_in,
    per_query,
    rank_of,
)

ONE = {"q": {"a": 1}}


class LabelsTest(ReadingCase):
    def test_other_ids_of_the_querys_results(self):
        offers = {
            "--field relevance=second_best": 1,
            "--field relevance=relevant+second_best": 1,
            "--field ignore=second_best": SECOND,
        }
        self.assertOffers([{"id": "q", "relevant": ["b.md"], "second_best": ["a.md"]}], {"q": ["a.md", "b.md"]}, offers)

    def test_other_ids_inside_an_object(self):
        labels = [{"id": "q", "relevant": [{"id": "a.md", "or": ["b.md"]}]}]
        offers = {"--field labels:alternates=or": 1, "--field ignore=or": SECOND}
        self.assertOffers(labels, {"q": ["b.md", "a.md"]}, offers)

    def test_a_record_with_its_labels_under_another_key(self):
        labels = [{"id": "q", "relevant": ["a.md"]}, {"id": "r", "relevant_files": ["b.md"]}]
        for found in ("b.md", "x.md"):
            self.assertRefused(labels, {"q": ["a.md"], "r": [found]}, "relevant_files")

    def test_pages_of_the_querys_results(self):
        pages = {"q1": 4, "q2": 14, "q3": 24}
        run = [{"query_id": q, "sources": ["a.pdf"] * 2, "pages": [page + 5, page]} for q, page in pages.items()]
        offers = {"--field labels:pages=sheet": SECOND, "--field ignore=sheet": 1}
        self.assertOffers(per_query(lambda q: {"expected": "a.pdf", "sheet": pages[q]}), run, offers)
        self.assertOffers(per_query(lambda q: {"expected": [{"file": "a.pdf", "sheet": pages[q]}]}), run, offers)

    def test_words_of_the_results_beside_a_mere_file(self):
        labels = per_query(lambda q: {"source": f"{q}.md", "proof": QUOTES[q]})
        self.assertOffers(labels, CHUNKS, {"--field passages=proof": SECOND, "--field ignore=proof": 1})
        labels = per_query(lambda q: {"expected": [{"file": f"{q}.md", "proof": QUOTES[q]}]})
        self.assertOffers(labels, CHUNKS, {"--field passages=expected --field labels:text=proof": SECOND})

    def test_lines_that_lie_within_the_results(self):
        spans = {"q1": [15, 20], "q2": [115, 120], "q3": [215, 220]}
        run = [{"id": q, "sources": ["a.py"] * 2, "lines": [[900, 950], [a - 5, b + 5]]} for q, (a, b) in spans.items()]
        labels = per_query(lambda q: {"expected": "a.py", "span": spans[q]})
        self.assertOffers(labels, run, {"--field labels:lines=span": SECOND, "--field ignore=span": 1})
        self.assertScores(per_query(lambda q: {"expected": "a.py", "year": 920}), run, 1)

    def test_a_key_named_for_pages_even_if_the_run_has_none_of_them(self):
        run = per_query(lambda _: {"sources": ["a.pdf"], "pages": [90]})
        labels = per_query(lambda q: {"expected": "a.pdf", "source_page": int(q[1])})
        self.assertOffers(labels, run, {"--field labels:pages=source_page": 0, "--field ignore=source_page": 1})

    def test_a_small_number_that_is_a_page_or_a_chunk_by_chance(self):
        labels = per_query(lambda q: {"expected": f"{q}.pdf", "difficulty": int(q[1])})
        self.assertScores(
            labels, per_query(lambda q: {"doc_ids": [f"{q}.pdf#1"], "sources": [f"{q}.pdf"], "pages": [1]}), 1
        )

    def test_the_end_of_a_chunks_id_beside_its_file(self):
        for ends in (["setup", "usage", "limits"], [4, 5, 6]):
            parts = dict(zip(QUOTES, ends))
            run = [{"id": q, "doc_ids": ["a.md::0", f"a.md::{parts[q]}"], "sources": ["a.md"] * 2} for q in parts]
            labels = per_query(lambda q, parts=parts: {"file": "a.md", "part": parts[q]})
            self.assertOffers(labels, run, {"--field relevance={file}::{part}": SECOND, "--field ignore=part": 1})
            labels = per_query(lambda q, parts=parts: {"gold": [{"file": "a.md", "part": parts[q]}]})
            self.assertOffers(labels, run, {"--field labels:doc_id={file}::{part}": SECOND})

    def test_words_within_a_label_even_if_the_run_finds_few_of_them(self):
        labels = per_query(lambda q: {"expected": [{"file": f"{q}.md", "proof": QUOTES[q]}]})
        poor = [CHUNKS[0], *({**record, "texts": ["Welcome.", "Goodbye."]} for record in CHUNKS[1:])]
        self.assertOffers(labels, poor, {"--field passages=expected --field labels:text=proof": SECOND / 3})

    def test_even_if_only_another_query_finds_them_and_the_key_of_the_labels_is_stated(self):
        labels = per_query(lambda q: {"gold": [{"file": "a.md", "proof": f"{QUOTES[q]}, says the book."}]})
        run = per_query(
            lambda q: {"sources": ["a.md"], "texts": [f"{QUOTES['q1']}, says the book." * (q == "q2") + "!"]}
        )
        for flags in ("", "--field relevance=gold"):
            self.assertError(self.evaluate(labels, run, flags=flags), '"proof"', "as passages")

    def test_pages_alone_under_another_name(self):
        labels, run = per_query(lambda _: {"gold_pages": [4]}), per_query(lambda _: {"pages": [9, 4]})
        self.assertOffers(labels, run, {"--field labels:pages=gold_pages": SECOND})

    def test_such_words_beside_expected_files_are_not_read(self):
        self.assertScores(per_query(lambda q: {"expected_sources": [f"{q}.md"], "proof": QUOTES[q]}), CHUNKS, 1)

    def test_a_grade_in_a_row_an_object_a_parallel_list_or_a_map(self):
        rows = as_rows(GRADES, lambda q, doc: {"doc_id": doc, "stars": GRADES[q][doc]})
        for labels, role in [
            (rows, "grade"),
            (as_csv(rows), "grade"),
            (as_objects("expected", GRADES, lambda q, doc: {"id": doc, "stars": GRADES[q][doc]}), "grade"),
            (per_query(lambda q: {"expected": list(GRADES[q]), "stars": list(GRADES[q].values())}), "grade"),
            (per_query(lambda q: {"expected": list(GRADES[q]), "stars": GRADES[q]}), "relevance"),
        ]:
            self.assertOffers(labels, RESULTS, {f"--field {role}=stars": GRADED})

    def test_two_words_are_offered_as_grades_before_they_are_ignored(self):
        labels = as_csv(as_rows(GRADES, lambda q, doc: {"doc_id": doc, "kind": "answer" if GRADES[q][doc] else "trap"}))
        error = self.assertOffers(labels, RESULTS, {"--field grade=kind --grades answer=1,trap=0": BINARY})
        self.assertEqual(offers_in(error)[0][:2], ["--field", "grade=kind"])

    def test_only_0_and_1_though_they_never_differ_within_a_query(self):
        labels = "query_id,doc_id,ok\nq,a,1\nr,b,0\n"
        self.assertOffers(labels, {"q": ["x", "a"], "r": ["b"]}, {"--field grade=ok": SECOND})

    def test_a_flag_that_marks_the_wrong_documents(self):
        labels = as_rows(GRADES, lambda q, doc: {"doc_id": doc, "is_negative": not GRADES[q][doc]})
        self.assertOffers(labels, RESULTS, {"--field grade=is_negative --grades false=1,true=0": BINARY})

    def test_a_grade_that_first_varies_late_in_the_file(self):
        rows = [{"query_id": n // 2, "expected_doc": f"{n}.md", "mark": 1 + (n == 1499)} for n in range(1500)]
        self.assertRefused(as_csv(rows), {0: ["0.md"]}, "--field grade=mark")

    def test_part_of_an_id(self):
        run = [{"id": "q", "results": [{"file": file, "chunk_id": 0} for file in ("b.md", "a.md")]}]
        for labels in ([{"id": "q", "expected": [{"file": "a.md", "chunk_id": 0}]}], "qid,file,chunk_id\nq,a.md,0\n"):
            with self.subTest(labels):
                self.assertOffers(labels, run, {"--field doc_id={file}#{chunk_id}": SECOND})

    def test_any_other_key_is_not_read_and_needs_no_warning(self):
        more = {"answer": "Yes.", "tags": ["faq"], "difficulty": 2, "notes": "see a.md", "meta": {"author": "me"}}
        aspects = [{"name": "when", "keywords": ["5 minutes", "reply"]}]
        plain = self.codes(self.report(RELEVANT, RESULTS))
        for labels in (
            as_lists("expected", RELEVANT, **more, aspects=aspects),
            as_lists("expected", RELEVANT, keywords=["5 minutes", "reply"]),
            as_rows(
                RELEVANT, lambda q, doc: {"doc_id": doc, "team": q.upper(), "why": f"{doc} has the whole answer to it."}
            ),
        ):
            self.assertEqual(self.codes(self.assertScores(labels, RESULTS, BINARY)), plain)

    def test_one_value_beside_a_list_describes_the_query_even_if_the_list_has_one_label(self):
        for key, values in (("score", (0, 3)), ("multi_hop", (False, True))):
            labels = [{"id": query, "expected": ["a"], key: value} for query, value in zip("qr", values)]
            with self.subTest(key):
                self.assertScores(labels, {"q": ["x", "a"], "r": ["a"]}, (SECOND + 1) / 2)

    def test_a_run_is_no_labels(self):
        for labels in (
            [{"query_id": query, "doc_ids": docs} for query, docs in RESULTS.items()],
            as_csv(as_rows(RESULTS, lambda q, doc: {"doc_id": doc, "rank": rank_of(q, doc)})),
            as_objects("docs", RESULTS, lambda q, doc: {"id": doc, "rank": rank_of(q, doc)}),
        ):
            self.assertRefused(labels, RESULTS, "a run")


class RunTest(ReadingCase):
    def test_a_second_list_of_results(self):
        for key in ("results", "doc_ids"):
            run = [{"query_id": "q", key: ["x", "a"], "reranked": ["a", "x"]}]
            self.assertOffers(ONE, run, {"--field doc_ids=reranked": 1, f"--field doc_ids={key}": SECOND})

    def test_a_column_that_names_several_runs(self):
        for run in (
            "query_id,doc_id,score,stage\nq,a,0.9,dense\nq,x,0.2,dense\nq,y,12.0,bm25\nq,z,3.0,bm25\n",
            "query_id,doc_id,rank,stage\nq,y,1,bm25\nq,a,1,dense\nq,z,2,bm25\nq,x,2,dense\n",
        ):
            self.assertRefused(ONE, run, '"stage" names several runs', "a.run#dense", "a.run#bm25")
            self.assertScores(ONE, self.folder / "a.run#dense", 1)
        self.assertScores(ONE, "query_id,doc_id,rank,system\nq,a,2,wiki\nq,x,1,mail\n", SECOND)

    def test_runs_that_are_named_by_numbers_or_by_a_source(self):
        for key, names in (("size", (256, 512)), ("source", ("bm25", "dense"))):
            run = f"query_id,doc_id,rank,{key}\nq,a,1,{{0}}\nq,x,2,{{0}}\nq,y,1,{{1}}\nq,a,2,{{1}}\n".format(*names)
            self.assertRefused(ONE, run, f'"{key}" names several runs')
            self.assertScores(ONE, self.folder / f"a.run#{names[1]}", SECOND)

    def test_a_part_is_a_value_of_one_key_in_rows_or_records(self):
        self.write("r.csv", ",query_id,doc_id,rank,run\n2,q,y,1,1\n3,q,x,1,2\n4,q,a,2,2\n")
        self.assertScores(ONE, self.folder / "r.csv#2", SECOND)
        self.write("r.csv", "query_id,doc_id,rank,run,chunk_no\nq,y,1,1,2\nq,x,1,2,0\nq,a,2,2,0\n")
        self.assertOffers(ONE, self.folder / "r.csv#2", {"--field a:ignore=chunk_no": SECOND})
        records = [
            {"query_id": "q", "system": name, "doc_ids": docs} for name, docs in (("old", ["a"]), ("new", ["x", "a"]))
        ]
        self.write("r.json", json.dumps(records))
        self.assertScores(ONE, self.folder / "r.json#new", SECOND)

    def test_two_trec_runs_in_one_file(self):
        run = "q Q0 x 1 12 bm25\nq Q0 y 2 9 bm25\nq Q0 a 1 0.9 dense\nq Q0 z 2 0.8 dense\n"
        self.assertRefused(ONE, run, "start again")
        self.assertScores(ONE, "q Q0 x 1 9 t\nq Q0 y 1 9 t\nq Q0 z 1 9 t\nq Q0 a 4 2 t\n", 1 / math.log2(5))

    def test_ranks_that_a_reranker_left_behind_and_positions_that_number_no_list(self):
        for rank, score, places in (("rank", "rerank_score", (2, 1, 3)), ("position", "score", (7, 0, 9))):
            rows = [
                {"query_id": "q", "doc_id": doc, rank: at, score: by}
                for doc, at, by in zip("axy", places, (0.9, 0.2, 0.1))
            ]
            self.assertOffers(ONE, rows, {f"--field a:ignore={rank}": 1, f"--field a:rank={rank}": SECOND})

    def test_a_column_of_grades_orders_no_run(self):
        self.assertOffers(ONE, "query_id,doc_id,relevance\nq,x,0\nq,a,1\n", {"--order file": SECOND})

    def test_a_second_column_of_numbers_with_another_order(self):
        run = "query_id,doc_id,score,ce\nq,x,0.9,0.1\nq,a,0.2,0.8\n"
        self.assertOffers(ONE, run, {"--field score=ce": 1, "--field score=score": SECOND})
        self.assertScores(ONE, "query_id,doc_id,score,ce\nq,x,0.9,0.8\nq,a,0.2,0.1\n", SECOND)
        self.assertScores(ONE, "query_id,doc_id,rank,ce\nq,x,1,0.1\nq,a,2,0.8\n", SECOND)

    def test_a_duration_needs_a_unit(self):
        for key, samples in (("took_ms", 3), ("latency", 0)):
            report = self.assertScores(RELEVANT, as_lists("results", RESULTS, **{key: 2}), BINARY)
            self.assertEqual(report["runs"]["a"]["latency_ms"]["samples"], samples)

    def test_the_labels_are_no_run_but_a_perfect_run_is_one(self):
        beir = as_csv(as_rows(GRADES, lambda q, doc: {"corpus-id": doc, "score": GRADES[q][doc]}))
        for labels in (beir, json.dumps(GRADES), as_lists("expected", RELEVANT), as_lists("wanted", RELEVANT)):
            with self.subTest(labels):
                self.assertRefused(labels, labels, "a.run")
                self.assertRefused(self.folder / "labels", self.folder / "labels")
        self.assertScores(RELEVANT, {query: list(docs) for query, docs in RELEVANT.items()}, 1)
        self.assertScores(as_lists("expected", RELEVANT), as_lists("results", RELEVANT), 1)
