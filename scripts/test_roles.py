"""A key gets its role as stated, by a listed name, or as the data proves. All data here is synthetic."""

import json

import label
from test_support import jsonl
from test_support_reading import (
    BINARY,
    CHUNKS,
    GRADED,
    GRADES,
    QUESTIONS,
    QUOTES,
    RELEVANT,
    RESULTS,
    SECOND,
    ReadingCase,
    as_csv,
    as_lists,
    as_objects,
    as_rows,
    per_query,
    rank_of,
)


class StatedTest(ReadingCase):
    def test_what_is_stated_is_not_questioned(self):
        labels = per_query(lambda q: {"relevant": ["z.md"], "mine": list(RELEVANT[q])})
        self.assertScores(labels, RESULTS, BINARY, "--field relevance=mine")

    def test_a_path_a_sum_and_a_template(self):
        def halves(query):
            first, *others = RELEVANT[query]
            return {"one": first, "two": others}

        for labels, field in [
            (per_query(lambda q: {"out": {"docs": list(RELEVANT[q])}, "docs": ["z.md"]}), "relevance=out.docs"),
            (per_query(halves), "relevance=one+two"),
            (as_rows(RELEVANT, lambda _, doc: {"stem": doc[0], "type": "md"}), "labels:doc_id={stem}.{type}"),
        ]:
            self.assertScores(labels, RESULTS, BINARY, ["--field", field])

    def test_a_field_for_one_input(self):
        labels = as_rows(RELEVANT, lambda _, doc: {"doc_id": "old", "entry": doc})
        run = as_rows(RESULTS, lambda q, doc: {"doc_id": doc, "entry": "new", "rank": rank_of(q, doc)})
        for scope in ("labels", self.folder / "labels"):
            self.assertScores(labels, run, BINARY, f"--field {scope}:doc_id=entry")

    def test_every_role_of_a_table(self):
        labels = [{"query_id": "q", "relevance": {"a": 1}, "meta": {"kind": "how"}}]
        flags = "--field category=meta.kind --field query_id=编号 --field doc_id=entry --field score=bm25"
        report = self.report(labels, "编号,Entry,BM25\nq,b,1.5\nq,a,2.5\n", flags=flags)
        self.assertEqual(report["runs"]["a"]["categories"]["how"]["mean"]["mrr@10"], 1)

    def test_a_field_that_names_no_key_is_refused(self):
        for field in ("relevance=wnated", "category=topic", "ignore=stars", "a:doc_ids=hits"):
            self.assertRefused(as_lists("wanted", RELEVANT), RESULTS, field, '"wanted"', flags=["--field", field])

    def test_the_reports_say_what_was_read_and_those_flags_pin_it(self):
        labels, run = as_lists("wanted", RELEVANT, author="me"), as_lists("hits", RESULTS, latency=3)
        result = self.evaluate(labels, run)
        for text in (result.out, self.read("report.md"), self.read("report.json")):
            for phrase in ("relevance=wanted", "author", "doc_ids=hits"):
                self.assertIn(phrase, text)
        report = json.loads(self.read("report.json"))
        inputs = report["qrels"]["input"], report["runs"]["a"]["input"]
        self.assertEqual([each["unread"] for each in inputs], [["author"], ["latency"]])
        self.assertScores(labels, run, BINARY, [f"--field={field}" for each in inputs for field in each["fields"]])


class NamedTest(ReadingCase):
    def test_listed_names_need_no_result_to_bear_them_out(self):
        expected = self.essence(RELEVANT, {"q1": ["z.md"]})[0]
        for key in ("relevant", "Relevant IDs", "expectedPaths", "expected_chunk_ids", "fully_relevant", "期望文档"):
            self.assertEqual(self.essence(as_lists(key, RELEVANT), {"q1": ["z.md"]})[0], expected, key)

    def test_two_names_of_one_rank_are_refused(self):
        labels = as_lists("relevant", RELEVANT, expected_paths=["z.md"])
        error = self.assertOffers(labels, RESULTS, {"--field relevance=relevant": BINARY})
        self.assertIn('"expected_paths" (["z.md"])', error)
        labels = as_rows(GRADES, lambda q, doc: {"doc_id": doc, "grade": GRADES[q][doc], "label": 1})
        self.assertOffers(labels, RESULTS, {"--field grade=grade": GRADED})

    def test_a_better_name_wins(self):
        self.assertScores(as_lists("expected_sources", RELEVANT, keywords=["vinegar"]), RESULTS, BINARY)

    def test_a_document_may_have_the_name_of_a_key(self):
        for doc in ("page", "score", "label", "quote", "query", "expected", "forbidden", "text", "id"):
            labels = [{"query_id": "q", "relevance": {doc: 2, "a": 1}, "author": "me"}]
            with self.subTest(doc):
                self.assertScores(labels, {"q": ["a", doc]}, (1 + 3 * SECOND) / (3 + SECOND))

    def test_grades(self):
        for labels in (
            as_csv(as_rows(GRADES, lambda q, doc: {"relevant_doc": doc, "grade": GRADES[q][doc]})),
            as_objects("expected", GRADES, lambda q, doc: {"id": doc, "rating": GRADES[q][doc]}),
            as_objects("expected", GRADES, lambda q, doc: {"id": doc, "meta": {"grade": GRADES[q][doc]}}),
            per_query(lambda q: {"expected": list(GRADES[q]), "grades": list(GRADES[q].values())}),
            per_query(lambda q: {"expected": ";".join(GRADES[q]), "ratings": ";".join(map(str, GRADES[q].values()))}),
        ):
            self.assertScores(labels, RESULTS, GRADED)
        truths = as_rows(GRADES, lambda q, doc: {"doc_id": doc, "relevant": GRADES[q][doc] > 0})
        for labels in (truths, as_csv(truths)):
            self.assertScores(labels, RESULTS, BINARY)

    def test_pages(self):
        for results in (
            [{"file": "a.pdf", "page": page} for page in (9, 5)],
            [{"text": "x", "metadata": {"source": "a.pdf", "page": page}} for page in (9, 5)],
            [{"file": "a.pdf", "page": page - 1, "page_label": str(page)} for page in (9, 5)],
        ):
            for keys in (
                {"source_file": "a.pdf", "expected_pages": [5]},
                {"expected_doc": "a.pdf", "page_start": 4, "page_end": 6},
                {"relevant": [{"file_name": "a.pdf", "页码": "第5页"}]},
                {"expected_pages": [5]},
                {"expected_pages": {"a.pdf": [5]}},
            ):
                self.assertScores(per_query(lambda _, keys=keys: keys), dict.fromkeys(QUESTIONS, results), SECOND)
        labels = "query_id,doc_id,page,grade\nq,a.pdf,5,1\nq,a.pdf,9,0\n"
        for key in ("doc_id", "file"):
            self.assertScores(labels, f"query_id,{key},page,rank\nq,a.pdf,5,2\nq,a.pdf,9,1\n", SECOND)

    def test_a_page_for_each_file(self):
        run = [{"query_id": "q", "sources": ["a.pdf", "b.pdf"] * 2, "pages": [1, 1, 4, 7]}]
        for keys, ranks in [
            ({"pages": [4, 7]}, [3, 4]),
            ({"pages": {"b.pdf": 7, "a.pdf": [4, 5]}}, [3, 4]),
            ({"page_start": [3, 6], "page_end": [4, 8]}, [3, 4]),
            ({"pages": [4, None]}, [2, 3]),
            ({"pages": {"a.pdf": 4}}, [2, 3]),
        ]:
            rows = self.essence([{"id": "q", "expected": ["a.pdf", "b.pdf"], **keys}], run)[1]
            self.assertEqual(rows["q"]["found"], [[rank, 1] for rank in ranks], keys)

    def test_a_chunk_is_narrower_than_its_page(self):
        run = [{"id": "q", "results": [{"id": "c0", "page": 3}, {"id": "c1", "page": 3}]}]
        for keys in ({"relevant": [{"chunk_id": "c1", "page": 3}]}, {"expected_chunk_ids": ["c1"], "page": 3}):
            self.assertScores([{"id": "q", **keys}], run, SECOND)

    def test_lines(self):
        results = [{"path": "a.py", "start_line": first, "end_line": first + 38} for first in (1, 40)]
        docs = self.write("docs", jsonl({"id": f"c{n}", "text": "x", **each} for n, each in enumerate(results)))
        for keys in (
            {"relevant": [{"path": "a.py", "start_line": 50, "end_line": 55}]},
            {"file": "a.py", "lines": [50, 55]},
            {"file": "a.py", "line_range": "90-95, 50-55"},
        ):
            self.assertScores([{"id": "q", **keys}], [{"id": "q", "results": results}], SECOND)
            self.assertScores([{"id": "q", **keys}], {"q": ["c0", "c1"]}, SECOND, ["--docs", docs])

    def test_groups_and_stand_ins(self):
        for keys, labels in (
            ({"expected_any": ["a.md", "b.md"]}, 1),
            ({"expected": "a.md", "also_accept": ["b.md"]}, 1),
            ({"relevant": [{"id": "a.md", "also_accept": ["b.md"]}, {"id": "c.md"}]}, 2),
            ({"expected": ["c.md"], "expected_any": ["a.md", "b.md"]}, 2),
            ({"expected": [["a.md", "b.md"], ["c.md"]]}, 2),
            ({"supporting_facts": [["b.md", 0], ["b.md", 1], ["c.md", 0]], "context": [["x.md", ["Text."]]]}, 2),
        ):
            mean = self.mean([{"id": "q", **keys}], {"q": ["x.md", "b.md"]})
            self.assertEqual((mean["mrr@10"], mean["recall@10"]), (1 / 2, 1 / labels), keys)

    def test_a_group_has_its_best_grade_and_no_member_that_is_not_relevant(self):
        best, poor, miss = ({"id": doc, "grade": grade} for doc, grade in zip("abb", (2, 1, 0)))
        for keys, found in [
            ({"expected": [{"any_of": ["a", "b"], "grade": 2}]}, [[1, 2]]),
            ({"expected": [best], "also_accept": ["b"]}, [[1, 2]]),
            ({"expected_any": [best, poor]}, [[1, 2]]),
            ({"expected_any": [best, miss]}, [[2, 2]]),
            ({"expected": [best], "also_accept": [miss]}, [[2, 2]]),
        ]:
            row = self.essence([{"id": "q", **keys}], {"q": ["b", "a"]})[1]["q"]
            self.assertEqual((row["found"], row["recall@10"]), (found, 1), keys)

    def test_passages(self):
        for shape in (
            lambda quote: {"excerpts": [quote]},
            lambda quote: {"passages": {quote: 2}},
            lambda quote: {"passages": [[quote, "Never said."]]},
            lambda quote: {"passages": [{"text": quote, "grade": 2}, {"text": "Not yet graded.", "grade": None}]},
            lambda quote: {"reference_contexts": [f"<1-hop>\n\n{quote}"]},
            lambda quote: {"references": [{"content": quote, "start_index": 4}], "corpus_id": "shop"},
        ):
            self.assertScores([{"id": query, **shape(quote)} for query, quote in QUOTES.items()], CHUNKS, SECOND)

    def test_forbidden(self):
        for key, expected in (("forbidden_paths", ["q1"]), ("must_not_return", ["q1"]), ("hard_negatives", [])):
            report = self.assertScores(as_lists("expected", RELEVANT, **{key: ["x.md"]}), RESULTS, BINARY)
            self.assertEqual(report["runs"]["a"]["coverage"].get("forbidden_queries", []), expected, key)


class DataTest(ReadingCase):
    def test_the_labels_are_the_one_key_whose_values_the_run_has(self):
        for labels in (
            as_lists("wanted_in_top_5", RELEVANT, tags=["faq"], answer="Yes.", difficulty=2),
            as_lists("来源", RELEVANT, source="manual"),
            per_query(lambda q: {"outputs": {"answer": "Yes.", "links": list(RELEVANT[q])}}),
            as_objects("expected", RELEVANT, lambda _, doc: {"entry": doc, "why": "It says so."}),
            as_csv(as_rows(RELEVANT, lambda _, doc: {"product_uid": doc})),
        ):
            self.assertScores(labels, RESULTS, BINARY)

    def test_the_numbers_of_the_rows_never_win_by_chance(self):
        run = [{"query": "why", "results": [7, 8, 1]}, {"query": "how", "results": [8, 7, 9]}]
        self.assertOffers("row,question,gold\n1,why,7\n2,how,8\n", run, {"--field relevance=gold": 1})

    def test_numbers_that_every_list_has_are_a_rival_to_words(self):
        labels = per_query(lambda q: {"gold": 7, "topic": QUOTES[q]})
        run = [{"query_id": each["query_id"], "doc_ids": [7, 8], "texts": each["texts"]} for each in CHUNKS]
        self.assertOffers(labels, run, {"--field relevance=gold": 1, "--field passages=topic": SECOND})

    def test_the_query_id_is_the_key_that_has_most_of_the_runs(self):
        labels = "序号,问题,期望文档,难度\n1,甲,a.md,1\n2,乙,b.md,2\n3,丙,c.md,2\n"
        self.assertScores(labels, {1: ["a.md"], 2: ["b.md"], 3: ["x.md", "c.md"]}, (2 + SECOND) / 3)

    def test_a_column_of_ids_is_split_only_if_the_run_has_the_parts(self):
        self.assertScores("qid,doc_id\nq,a.md;b.md\n", {"q": ["a.md", "b.md"]}, 1)
        titles = 'qid,doc_id\nq,"Paris, Texas"\nr,"Rome, Ohio"\ns,"Troy, Iowa"\n'
        self.assertScores(titles, {"q": ["Paris"], "r": ["Rome, Ohio"], "s": ["Troy, Iowa"]}, 2 / 3)

    def test_a_grade_or_pages_beside_a_cell_of_several(self):
        self.assertScores(
            "qid,source,grade\nq,a.md;b.md,2\nr,c.md,1\nr,x.md,0\n", {"q": ["a.md", "b.md"], "r": ["c.md"]}, 1
        )
        run = [{"id": "q", "sources": ["a.pdf", "a.pdf", "b.pdf"], "pages": [7, 3, 7]}]
        self.assertScores("id,期望文档,页码\nq,a.pdf、b.pdf,3、7\n", run, (SECOND + 1 / 2) / (1 + SECOND))

    def test_pages_beside_a_document_and_its_url(self):
        labels = [{"id": "q", "expected": [{"doc_id": "a.pdf", "url": "/files/1", "page": 4}]}]
        self.assertScores(labels, [{"id": "q", "sources": ["a.pdf"] * 2, "pages": [9, 4]}], SECOND)

    def test_a_list_as_numpy_or_sql_writes_it_into_a_cell(self):
        for cell in ("[np.int64(11), np.int64(12)]", "[np.str_('11'), np.str_('12')]", "{11,12}", "{x,12}"):
            self.assertScores({"q": ["12"]}, f'query_id,results\nq,"{cell}"\n', SECOND)

    def test_the_query_id_of_a_run_beside_the_ids_and_texts_of_its_results(self):
        self.assertScores({"q": ["a"]}, "case,id,text,rank\nq,x,Hello,1\nq,a,Bye,2\n", SECOND)
        self.assertScores({"why": ["a"]}, "question,_id,_score\nwhy,x,9\nwhy,a,2\n", SECOND)

    def test_cells_beside_a_runs_cell_are_split_alike(self):
        self.assertScores({"q": ["b.md"]}, "query_id,doc_ids,sources\nq,c1;c2,a.md;b.md\n", SECOND)

    def test_even_under_a_name_for_grades(self):
        self.assertScores(as_lists("labels", RELEVANT), RESULTS, BINARY)

    def test_or_the_documents(self):
        docs = self.write("docs", "".join(f"{letter}.md\tRinse it.\n" for letter in "abcdez"))
        labels, run = as_lists("wanted", RELEVANT), {"q1": ["z.md"]}
        self.assertRefused(labels, run, "no key is sure")
        self.assertEqual(self.essence(labels, run, ["--docs", docs])[0], self.essence(RELEVANT, run)[0])

    def test_passages_are_the_one_key_that_a_querys_own_results_contain(self):
        labels = per_query(lambda q: {"proof": QUOTES[q], "topic": "shop", "answer": "Yes, of course."})
        self.assertScores(labels, CHUNKS, SECOND)

    def test_in_half_of_the_queries_and_twice_as_often_as_in_another_querys_results(self):
        labels = [{"id": n, "proof": f"Rinse {letter} twice"} for n, letter in enumerate("abcdefghij")]

        def run(found, text="{}"):
            texts = [text.format(each["proof"]) if each["id"] < found else "Welcome." for each in labels]
            return [{"query_id": n, "texts": [each]} for n, each in enumerate(texts)]

        self.assertScores(labels, run(5), 5 / 10)
        self.assertRefused(labels, run(4), "no key is sure")
        self.assertRefused(labels, run(10, ". ".join(each["proof"] for each in labels)), "no key is sure")

    def test_quotes_beside_a_file_are_a_doubt_even_if_every_query_gets_every_text(self):
        labels = per_query(lambda q: {"source": f"{q}.md", "proof": QUOTES[q]})
        run = per_query(lambda _: {"results": [{"source": f"{q}.md", "text": QUOTES[q]} for q in QUOTES]})
        self.assertRefused(labels, run, '"proof"', "--field passages=proof")

    def test_none_or_several_are_refused(self):
        self.assertRefused(per_query(lambda _: {"ground_truth": "Paris"}), RESULTS, '"ground_truth" (Paris)')
        labels = as_lists("wanted", RELEVANT, seen=["z.md"])
        self.assertOffers(
            labels, RESULTS, {"--field relevance=wanted": BINARY, "--field relevance=seen": (1 + SECOND) / 3}
        )
        labels = per_query(lambda q: {"proof": QUOTES[q], "hint": QUOTES[q][:8]})
        self.assertOffers(labels, CHUNKS, {"--field passages=proof": SECOND, "--field passages=hint": SECOND})

    def test_a_key_that_says_not_is_neither_the_labels_nor_their_rival(self):
        for key in ("should_avoid", "predicted_relevant_ids", "notExpected", "distractors", "retrieved", "不相关文档"):
            self.assertScores(as_lists("wanted", RELEVANT, **{key: ["z.md"]}), RESULTS, BINARY)
            result = self.evaluate(as_lists(key, RELEVANT), RESULTS)
            self.assertError(result, "Fix: ")
            self.assertNotIn(f"={key}", result.err)

    def test_the_query_id_is_the_key_that_holds_the_runs(self):
        labels = [{"id": n, "ticket_id": q, "relevant": list(RELEVANT[q])} for n, q in enumerate(QUESTIONS)]
        self.assertScores(labels, RESULTS, BINARY)
        self.assertScores(RELEVANT, [{"ticket_id": q, "results": docs} for q, docs in RESULTS.items()], BINARY)

    def test_a_runs_list_is_its_one_list_with_labelled_ids(self):
        self.assertScores(RELEVANT, as_lists("bm25", RESULTS, terms=["kettle"]), BINARY)
        self.assertScores(RELEVANT, as_objects("hits", RESULTS, lambda _, doc: {"entry": doc, "lang": "en"}), BINARY)

    def test_records_may_have_their_lists_under_two_names(self):
        run = [{"id": q, "hits" if q == "q1" else "results": docs} for q, docs in RESULTS.items()]
        self.assertScores(RELEVANT, run, BINARY)

    def test_one_file_may_hold_the_labels_and_the_run(self):
        both = self.write("both", jsonl(per_query(lambda q: {"expected": list(RELEVANT[q]), "bm25": RESULTS[q]})))
        self.assertScores(both, both, BINARY)
        self.write("both", self.read("both").replace("expected", "docs"))
        self.assertError(self.evaluate(both, both), "bm25", "Fix: ")

    def test_merge_asks_without_a_run_and_reads_with_one(self):
        sheet = self.write("sheet.csv", "query_id,doc_id,grade\nq2,z.md,0\n")
        labels, run = self.file("labels", as_lists("wanted", RELEVANT), ""), self.file("run", RESULTS, "doc_ids")
        flags = ["merge", "--qrels", labels, "--sheet", sheet, "--output", self.folder / "merged"]
        self.assertError(self.call(label, *flags), "--field relevance=wanted")
        self.assertEqual(self.call(label, *flags, "--run", run).code, 0)
        self.assertEqual(json.loads(self.read("merged").splitlines()[1])["relevance"], {"c.md": 1, "z.md": 0})


class QuestionTest(ReadingCase):
    LABELS = as_lists("relevant", RELEVANT)

    def run_of(self, ids):
        return [{"query_id": own, "query": f" {QUESTIONS[q]}", "doc_ids": RESULTS[q]} for own, q in zip(ids, RESULTS)]

    def test_only_the_text_is_shared(self):
        by_text = {QUESTIONS[query]: docs for query, docs in RESULTS.items()}
        for run in (by_text, self.run_of("123")):
            for labels in (self.LABELS, [{"question": QUESTIONS[q], "relevant": list(RELEVANT[q])} for q in QUESTIONS]):
                self.assertScores(labels, run, BINARY)
        self.assertRefused([*self.LABELS, {**self.LABELS[0], "id": "q4"}], by_text, "twice", '"q1" and "q4"')

    def test_another_question_under_an_id_is_refused(self):
        error = self.assertOffers(self.LABELS, self.run_of(["q2", "q1", "q3"]), {"--field a:query_id=query": BINARY})
        self.assertIn("a.run:1: ", error)

    def test_a_query_log_serves_for_labelling(self):
        run = self.write("run.json", json.dumps({"why so": ["a", "b"], "如何": ["a", "b"]}))
        for log in ("why so\n如何\nwhy so\n", "query\nwhy so\n如何", "count,query\n3,why so\n3,如何\n"):
            for flag in ("--queries", "--qrels"):
                flags = [flag, self.write("log", log), "--run", run, "--output", self.folder / "sheet.csv"]
                result = self.call(label, "queue", *flags)
                self.assertEqual((result.out[:13], result.err), ("Queued 4 of 4", ""), log)

    def test_the_counts_of_a_repeated_question_add_up(self):
        data = {"q": {"a": 1}, "r": {"a": 1}}, {"q": ["a"], "r": ["b"]}
        flags = ["--queries", self.write("log.csv", "query,count\nq,30\nr,10\nq,60\n"), "--weight=count"]
        self.assertScores(*data, 90 / 100, flags)
        self.write("log.csv", "query,count\nq,30\nr,10\nq,30\n")
        self.assertRefused(*data, "repeated with the same weight", flags=flags)


class ScaleTest(ReadingCase):
    RUN = {"q": ["c", "a", "b"]}

    def test_words(self):
        labels = "query_id,doc_id,label\nq,a,EXACT\nq,b,partial\nq,c,Irrelevant\n"
        expected = (3 * SECOND + 1 / 2) / (3 + SECOND)
        self.assertScores(labels, self.RUN, expected, "--grades Exact=2,Partial=1,Irrelevant=0")
        self.assertScores({"q": {"a": 100, "b": 10.0, "c": 1}}, self.RUN, expected, "--grades 100=2,10=1,1=0")
        self.assertRefused(labels, self.RUN, "labels:2: ", "--grades EXACT=N,partial=N,Irrelevant=N")
        self.assertRefused(labels, self.RUN, "labels:3: ", '"partial"', flags="--grades Exact=2,Irrelevant=0")
        self.assertRefused("q 0 a 2\nr 0 b 1\n", self.RUN, "labels:2: ", "--grades", flags="--grades 2=1")

    def test_any_number(self):
        labels = {"q": {"a": 100, "b": 0.5, "c": 0}}
        self.assertOffers(labels, self.RUN, {"--max-grade 100": (100 * SECOND + 0.5 / 2) / (100 + 0.5 * SECOND)})
        for flags, precision in (("", 2 / 3), ("--min-grade 0.6", 1 / 3)):
            self.assertEqual(self.mean(labels, self.RUN, f"--k 3 --max-grade 100 {flags}")["precision@3"], precision)
        gain = 2**0.5 - 1
        expected = (SECOND + gain / 2) / (1 + gain * SECOND)
        self.assertScores({"q": {"a": 1, "b": 0.5}}, self.RUN, expected, "--max-grade 1 --gain exponential")

    def test_such_a_scale_has_no_label_range(self):
        report = self.report({"q": {"a": 7}}, self.RUN, {"q": ["a"]}, flags="--max-grade 10 --significance")
        self.assertIsNone(report["comparisons"]["b"]["evidence"]["label_range"])

    def test_labelling_keeps_such_grades(self):
        labels = self.file("labels.jsonl", {"q": {"a": 100, "b": 0.5}}, "relevance")
        sheet = self.write("sheet.csv", "query_id,doc_id,grade\nq,c,12.5\n")
        self.call(label, "merge", "--qrels", labels, "--sheet", sheet, "--output", labels, "--max-grade=100")
        self.assertEqual(json.loads(self.read("labels.jsonl"))["relevance"], {"a": 100, "b": 0.5, "c": 12.5})
