"""Every key of a golden set or a run is used, named in a message, or harmless. All data here is synthetic."""

import csv
import io
import json
import math
import random
import re
import shlex

from test_support import Case, jsonl

QUESTIONS = {"q1": "How do I descale it?", "q2": "几点关门？", "q3": "Is there a warranty?"}
GRADES = {"q1": {"a.md": 2, "b.md": 1, "x.md": 0}, "q2": {"c.md": 1, "y.md": 0}, "q3": {"d.md": 2, "e.md": 1}}
RELEVANT = {query: {doc: 1 for doc, grade in grades.items() if grade} for query, grades in GRADES.items()}
RESULTS = {"q1": ["x.md", "b.md", "z.md"], "q2": ["y.md", "z.md", "c.md"], "q3": ["e.md", "d.md", "z.md"]}

WORDS = (
    "expected gold relevant highly partial also any not avoid predicted reranked top doc source file chunk id page "
    "line start label grade score rank human is useful stars tier type answer text query model zorp wibble"
).split()
CHINESE = (
    "期望 相关 高度 备选 不 禁止 预测 结果 文档 来源 编号 页码 等级 评分 人工 是否 有用 类型 答案 模型 甲乙".split()
)


def ndcg(grades):
    """The mean nDCG of RESULTS, by the definition."""

    def gain(values):
        return sum((2**grade - 1) / math.log2(rank + 2) for rank, grade in enumerate(values))

    ideals = {query: gain(sorted(docs.values(), reverse=True)) for query, docs in grades.items()}
    return sum(gain([grades[q].get(doc, 0) for doc in RESULTS[q]]) / ideals[q] for q in grades) / len(grades)


def table(records):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({k: json.dumps(v) if isinstance(v, list) else v for k, v in each.items()} for each in records)
    return out.getvalue()


def as_lists(key, lists):
    return [{"id": query, "question": QUESTIONS[query], key: list(docs)} for query, docs in lists.items()]


def as_objects(key, lists, shape):
    return [{"id": query, key: [shape(query, doc) for doc in docs]} for query, docs in lists.items()]


def as_rows(lists, shape):
    return [{"query_id": query, **shape(query, doc)} for query, docs in lists.items() for doc in docs]


def ranked(query, doc):
    return RESULTS[query].index(doc) + 1


class KeyCase(Case):
    def score(self):
        return json.loads(self.read("report.json"))["runs"]["a"]["mean"]["ndcg@10"]

    def warning(self, labels, run, flags=""):
        report = self.report(labels, run, flags=flags)
        return " ".join(each["message"] for each in report["warnings"] if each["code"] == "unused_keys")


class AnyKeyTest(KeyCase):
    def clean_case(self, rng):
        """Labels, a run and their score."""
        key = rng.choice(["relevant", "expected_docs", "gold_files", "source_docs", "期望文档"])
        labels, grades = rng.choice(
            [
                (as_lists(key, RELEVANT), RELEVANT),
                (as_objects(key, RELEVANT, lambda _, doc: {"file": doc}), RELEVANT),
                (as_objects(key, GRADES, lambda q, doc: {"id": doc, "grade": GRADES[q][doc]}), GRADES),
                (as_rows(RELEVANT, lambda _, doc: {"expected_doc": doc}), RELEVANT),
                (as_rows(GRADES, lambda q, doc: {"doc_id": doc, "rating": GRADES[q][doc]}), GRADES),
            ]
        )
        run = rng.choice(
            [
                as_lists(rng.choice(["results", "top_docs", "检索结果", "docs"]), RESULTS),
                as_objects("hits", RESULTS, lambda _, doc: {"file": doc}),
                as_rows(RESULTS, lambda q, doc: {"doc_id": doc, "rank": ranked(q, doc)}),
            ]
        )
        return labels, run, ndcg(grades)

    def misleading(self, rng):
        docs = [doc for docs in RESULTS.values() for doc in docs]
        return rng.choice(
            [
                lambda: rng.randrange(4),
                lambda: rng.randrange(1, 90),
                lambda: round(rng.random(), 2),
                lambda: rng.random() < 0.5,
                lambda: rng.choice(["yes", "no"]),
                lambda: rng.choice(["是", "否"]),
                lambda: rng.choice(docs),
                lambda: rng.sample(sorted(set(docs)), 2),
                lambda: [rng.randrange(3), rng.randrange(3)],
                lambda: rng.choice(["Rinse it twice, then dry it.", "我们每天晚上九点关门。"]),
            ]
        )

    def test_a_further_key_changes_nothing_or_is_named(self):
        for seed in range(250):
            rng = random.Random(seed)
            labels, run, expected = self.clean_case(rng)
            size = rng.randint(1, 3)
            name = "_".join(rng.sample(WORDS, size)) if rng.random() < 0.6 else "".join(rng.sample(CHINESE, size))
            records = rng.choice([labels, labels, run])
            inner = [item for each in records for value in each.values() if type(value) is list for item in value]
            places = inner if inner and type(inner[0]) is dict and rng.random() < 0.7 else records
            if name in places[0]:
                continue
            value = self.misleading(rng)
            for place in places:
                place[name] = value()
            files = [rng.choice([jsonl, table])(each) for each in (labels, run)]
            result = self.evaluate(*files)
            with self.subTest(seed=seed, name=name):
                if result.code or abs(self.score() - expected) > 1e-9:
                    is_used = re.search(
                        f"(alternates|any_of|grade)={name}", result.out
                    )  # its name says what it is, and the scorecard too
                    self.assertTrue(is_used or name in result.err, "\n".join([name, result.err, *files]))


class OfferedFixTest(KeyCase):
    def choices(self, error):
        """The first message's ways on, each a list of arguments."""
        fix = error.splitlines()[0].partition("Fix: ")[2]
        flag = r"--(?:field|grades|max-grade|order) (?:'[^']*'|\S*[^\s.,;])"
        return [shlex.split(found) for found in re.findall(rf"{flag}(?: {flag})*", fix)]

    def endings(self, labels, run, flags):
        """The score at the end of every path through the offers; None where a message offers no flag."""
        self.assertLess(len(flags), 14, flags)
        result = self.evaluate(labels, run, flags=flags)
        if not result.code:
            return [(flags, self.score())]
        self.assertNotIn("see --help", result.err, flags)
        choices = self.choices(result.err)
        for choice in choices:
            self.assertNotIn(choice[1], flags, result.err)
        return [end for choice in choices for end in self.endings(labels, run, flags + choice)] or [(flags, None)]

    def test_following_the_offers_ends_in_the_right_score(self):
        scales = [
            ("grade", [0, 1, 2]),
            ("zorp", [0, 1, 2]),
            ("打分", [0, 1, 2]),
            ("verdict", ["irrelevant", "partial", "highly relevant"]),
            ("判断", ["不相关", "部分相关", "非常相关"]),
            ("is_useful", [False, True, True]),
            ("is_negative", [True, False, False]),
            ("not_relevant", [1, 0, 0]),
            ("是否排除", ["是", "否", "否"]),
        ]
        for seed in range(60):
            rng = random.Random(seed)
            key, scale = rng.choice(scales)
            doc = rng.choice(["doc_id", "expected_doc", "entry", "条目"])
            pairs = {q: {d: {doc: d, key: scale[grade]} for d, grade in docs.items()} for q, docs in GRADES.items()}
            beside = [
                {"id": q, "gold_ids": list(docs), key: [scale[g] for g in docs.values()]} for q, docs in GRADES.items()
            ]
            labels = rng.choice(
                [
                    as_rows(GRADES, lambda q, d, p=pairs: p[q][d]),
                    as_objects("expected", GRADES, lambda q, d, p=pairs: p[q][d]),
                    beside,
                ]
            )
            found = rng.choice(["doc_id", "match", "命中项"])
            rows = as_rows(RESULTS, lambda q, d, key=found: {key: d, "rank": ranked(q, d)})
            run = rng.choice([rows, as_lists(rng.choice(["results", "bm25"]), RESULTS)])
            files = [rng.choice([jsonl, table])(each) for each in (labels, run)]
            right = ndcg(GRADES if scale[1] != scale[2] else RELEVANT)
            with self.subTest(seed=seed):
                endings = self.endings(*files, [])
                # These flags say that every listed document is relevant, and the user knows better.
                kept = [end for end in endings if not re.search("ignore=|relevance=", " ".join(end[0]))]
                self.assertTrue([score for _, score in kept if score is not None], endings)
                for flags, score in kept:
                    self.assertAlmostEqual(right if score is None else score, right, msg=flags)


class GradeTest(KeyCase):
    def test_a_grade_beside_expected_documents_is_used(self):
        for labels in (
            table(as_rows(GRADES, lambda q, doc: {"relevant_doc": doc, "grade": GRADES[q][doc]})),
            table(as_rows(GRADES, lambda q, doc: {"期望文档": doc, "人工评分": GRADES[q][doc]})),
            jsonl({"id": q, "doc_ids": list(docs), "grades": list(docs.values())} for q, docs in GRADES.items()),
            table(
                [{"id": q, "docs": ";".join(d), "ratings": ";".join(map(str, d.values()))} for q, d in GRADES.items()]
            ),
        ):
            self.assertAlmostEqual(self.mean(labels, RESULTS)["ndcg@10"], ndcg(GRADES), msg=labels)

    def test_grades_under_the_name_of_the_labels_or_one_level_down(self):
        for shape in (
            lambda docs: {"doc_ids": list(docs), "relevance": list(docs.values())},
            lambda docs: {"candidates": list(docs), "labels": list(docs.values())},
            lambda docs: {"expected": [{"id": doc, "meta": {"grade": grade}} for doc, grade in docs.items()]},
            lambda docs: {"relevance": {doc: {"grade": grade} for doc, grade in docs.items()}},
        ):
            labels = jsonl({"id": query, **shape(docs)} for query, docs in GRADES.items())
            self.assertAlmostEqual(self.mean(labels, RESULTS)["ndcg@10"], ndcg(GRADES), msg=labels)

    def test_a_list_in_a_cell_beside_a_number_is_no_pair(self):
        labels = table([{**each, "score": 3} for each in as_lists("source_docs", RELEVANT)])
        self.assertAlmostEqual(self.mean(labels, RESULTS)["ndcg@10"], ndcg(RELEVANT))

    def test_a_grade_under_a_name_for_something_else(self):
        for key, good, bad in (("type", "gold", "distractor"), ("status", "approved", "rejected"), ("weight", 2, 0)):
            self.assertRefused(f"query_id,expected_doc,{key}\nq,a.md,{good}\nq,x.md,{bad}\n", {"q": []}, f"grade={key}")

    def test_a_grade_that_first_varies_late_in_the_file(self):
        labels = [{"query_id": n // 2, "expected_doc": f"{n}.md", "mark": int(n < 1500)} for n in range(1501)]
        self.assertRefused(table([*labels, {**labels[-1], "expected_doc": "a.md", "mark": 1}]), {0: []}, '"mark"')

    def test_a_score_beside_a_grade(self):
        labels = table(as_rows(GRADES, lambda q, doc: {"doc_id": doc, "score": 3, "human_grade": GRADES[q][doc]}))
        self.assertRefused(labels, RESULTS, '"human_grade" or "score"')
        self.assertAlmostEqual(self.mean(labels, RESULTS, "--field grade=human_grade")["ndcg@10"], ndcg(GRADES))

    def test_rows_of_one_query_agree(self):
        self.assertRefused("query_id,expected_doc,category\nq,a.md,x\nq,b.md,y\n", {"q": []}, ":3: ", "category")


class LeftoverTest(KeyCase):
    def test_a_guess_that_no_result_bears_out_is_named(self):
        labels = [{**record, "gold_chunk": 3} for record in as_lists("source_docs", RELEVANT)]
        for lang, words in (("en", "no result matches the key"), ("zh", "没有任何结果与它匹配")):
            result = self.evaluate(jsonl(labels), RESULTS, flags=f"--lang {lang}")
            self.assertRegex(result.err, "gold_chunk.*--field relevance=")
            self.assertIn(words, result.err)
        self.assertNotIn("guessed_labels", self.codes(self.report(jsonl(as_lists("source_docs", RELEVANT)), RESULTS)))
        self.report(jsonl(labels), RESULTS, flags="--field relevance=source_docs")
        self.assertAlmostEqual(self.score(), ndcg(RELEVANT))

    def test_a_key_is_named_at_any_depth_and_in_any_shape(self):
        both = ["x.md", "a.md"]
        for key, keys in [
            ("grade", {"expected": [{"file": "x.md", "grade": [0]}, {"file": "a.md", "grade": [2]}]}),
            ("grade", {"targets": [{"source": doc} for doc in both], "grade": [0, 2]}),
            ("grade", {"expected": [both], "grade": [[0, 2]]}),
            ("forbidden", {"expected": ["a.md"], "forbidden": {"x.md": "outdated"}}),
            ("禁止文档", {"expected": ["a.md"], "禁止文档": {"files": ["x.md"]}}),
            ("forbidden", {"expected": [{"file": "a.md"}, {"file": "x.md", "forbidden": True}]}),
            ("required", {"expected": [{"file": "a.md"}, {"file": "x.md", "required": False}]}),
            ("require_all", {"expected": both, "require_all": False}),
        ]:
            with self.subTest(keys):
                self.assertIn(f"--field ignore={key}", self.warning([{"id": "q", **keys}], {"q": both}))
                self.assertEqual(self.warning([{"id": "q", **keys}], {"q": both}, f"--field ignore={key}"), "")
        for keys in ({"expected": [["x.md", "irrelevant"]]}, {"passages": [["Rinse it twice.", 0]]}):
            self.assertRefused([{"id": "q", **keys}], {"q": both}, "could be a grade")
        for key, value in (("grade", [0]), ("required", False)):
            labels = [{"id": "q", "passages": [{"text": "Rinse it twice.", key: value}]}]
            self.assertIn(f"the key {key} is not used", self.warning(labels, [{"id": "q", "texts": ["Rinse it."]}]))

    def test_the_flag_for_such_a_key_gives_the_right_score(self):
        rows = as_rows(GRADES, lambda q, doc: {"expected_doc": doc, "metadata": {"grade": GRADES[q][doc]}})
        lists = [{"id": q, "expected": [*docs], "metadata": {"grade": [*docs.values()]}} for q, docs in GRADES.items()]
        for labels in (rows, lists):
            self.assertIn("--field grade=metadata.grade", self.warning(labels, RESULTS))
            self.assertEqual(self.warning(labels, RESULTS, "--field grade=metadata.grade"), "")
            self.assertAlmostEqual(self.score(), ndcg(GRADES))
        labels = [{**record, "match": "any"} for record in as_lists("expected", RELEVANT)]
        self.assertIn("Pass --any-of", self.warning(labels, RESULTS))
        self.assertEqual(self.warning(labels, RESULTS, "--any-of"), "")
        self.assertAlmostEqual(self.score(), (1 / math.log2(3) + 1 / 2 + 1) / 3)
        labels = [{**record, "metadata": {"forbidden": ["x.md"]}} for record in as_lists("expected", RELEVANT)]
        self.assertIn("--field forbidden=metadata.forbidden", self.warning(labels, RESULTS))
        report = self.report(labels, RESULTS, flags="--field forbidden=metadata.forbidden")
        self.assertEqual(report["runs"]["a"]["coverage"]["forbidden_queries"], ["q1"])

    def test_keys_that_only_look_like_those_pass_in_silence(self):
        more = {"scores": [0.9, 0.4, 0.1], "lang": "any", "require_all": True, "must_not_say": ["refund"]}
        self.assertEqual(self.warning([{**each, **more} for each in as_lists("expected", RELEVANT)], RESULTS), "")

    def test_an_id_that_names_another_file(self):
        other = as_objects("expected", RELEVANT, lambda _, doc: {"id": "z.md", "file": doc})
        self.assertIn("--field doc_id=file", self.warning(jsonl(other), RESULTS))
        self.assertEqual(self.warning(jsonl(other), RESULTS, "--field labels:doc_id=file"), "")
        self.assertAlmostEqual(self.score(), ndcg(RELEVANT))
        same = as_objects("expected", RELEVANT, lambda _, doc: {"id": doc, "file": f"kb/{doc}"})
        self.assertEqual(self.warning(jsonl(same), RESULTS), "")

    def test_a_refusal_names_the_guess_that_led_to_it(self):
        labels = as_rows(GRADES, lambda q, doc: {"doc_id": doc, "rating": GRADES[q][doc]})
        labels = [{**record, "gold_text": f"Rinse {record['doc_id']} twice."} for record in labels]
        self.assertRefused(jsonl(labels), RESULTS, '"gold_text"', "--match ids")
        self.report(jsonl(labels), RESULTS, flags="--match ids")
        self.assertAlmostEqual(self.score(), ndcg(GRADES))
        backwards = as_objects("expected", RELEVANT, lambda _, doc: {"file": doc, "code_lines": [9, 2]})
        self.assertRefused(jsonl(backwards), RESULTS, "lines=code_lines")

    def test_more_documents_are_pointed_out(self):
        for key in ("highly_relevant", "partial_docs", "次要文档", "zorp"):
            for main in (["b.md"], {"b.md": 1}):
                labels = jsonl([{"query_id": "q", "relevance": main, key: ["a.md"]}])
                self.assertIn(key, self.warning(labels, {"q": ["a.md"]}))
                self.assertEqual(self.warning(labels, {"q": ["a.md"]}, f"--field ignore={key}"), "")

    def test_what_describes_a_question_passes_in_silence(self):
        more = {"answer": "Yes.", "tags": ["faq"], "difficulty": 2, "notes": "see a.md", "metadata": {"author": "me"}}
        self.assertEqual(self.warning(jsonl({**each, **more} for each in as_lists("gold", RELEVANT)), RESULTS), "")

    def test_words_beside_a_file_may_narrow_it(self):
        labels = jsonl([{"id": "q", "gold": [{"doc": "a.md", "title": "Kettle", "anchor": "Rinse it, then dry it."}]}])
        run = jsonl(
            [{"id": "q", "results": [{"doc": "a.md", "text": t} for t in ("Fill it.", "Rinse it, then dry it.")]}]
        )
        flags = "--field passages=gold --field text=anchor"
        self.assertIn(flags, self.warning(labels, {"q": ["a.md"]}))
        self.assertNotIn("title", self.warning(labels, {"q": ["a.md"]}))
        self.assertEqual(self.mean(labels, run, flags)["mrr@10"], 0.5)

    def test_a_sentence_that_says_no_is_no_grade(self):
        gold = [
            {"doc": "a.md", "anchor": text} for text in ("本品不得与强酸一起存放，须避光。", "Do not mix it with acid.")
        ]
        self.assertIn("text=anchor", self.warning(jsonl([{"id": "q", "gold": gold}]), {"q": ["a.md"]}))

    def test_a_part_of_a_file_is_pointed_out(self):
        for key in ("section", "chunk_index", "start_sec", "章节"):
            for label in ({"expected_doc": "a.md", key: 3}, {"expected": [{"file": "a.md", key: 3}]}):
                self.assertIn(key, self.warning(jsonl([{"id": "q", **label}]), {"q": ["a.md"]}), label)

    def test_a_remark_for_a_label(self):
        report = self.report("id,expected_doc\nq,a.md\nr,TBD\ns,待定\n", {"q": []})
        self.assertIn("TBD, 待定", next(each["message"] for each in report["warnings"] if each["code"] == "odd_labels"))

    def test_what_says_not_or_predicted_is_never_the_labels(self):
        for key in ("should_avoid", "predicted_relevant_docs", "not_expected_docs", "预测相关文档", "不相关文档"):
            labels = jsonl([{"id": "q", "source_docs": ["a.md"], key: ["x.md"]}])
            self.assertEqual(self.mean(labels, {"q": ["x.md", "a.md"]})["mrr@10"], 0.5, key)
            self.assertNotIn(f"={key}", self.evaluate(jsonl([{"id": "q", key: ["x.md"]}]), {"q": []}).err)

    def test_a_chunks_number_may_count_within_its_file(self):
        labels = jsonl([{"id": "q", "expected": [{"file": "a.md", "chunk_id": 0}]}])
        run = jsonl([{"id": "q", "results": [{"file": file, "chunk_id": 0} for file in ("b.md", "a.md")]}])
        self.assertRefused(labels, run, "--field 'doc_id={file}#{chunk_id}'")
        self.assertEqual(self.mean(labels, run, "--field doc_id={file}#{chunk_id}")["mrr@10"], 0.5)


class RunTest(KeyCase):
    def test_labels_are_no_run(self):
        golden = jsonl(as_lists("source_docs", RELEVANT))
        self.assertRefused(golden, golden.replace("e.md", "f.md"), '"source_docs" is the key of the labels')
        beir = table(as_rows(GRADES, lambda q, doc: {"corpus-id": doc, "score": GRADES[q][doc]}))
        self.assertRefused(beir, beir, "against themselves")
        self.assertIn("same_as_labels", self.codes(self.report(json.dumps(GRADES), json.dumps(GRADES))))
        nested = self.write("nested.json", json.dumps(GRADES))
        self.assertRefused(nested, nested, "against themselves")

    def test_one_file_holds_both(self):
        both = self.write("both", jsonl({**each, "bm25": RESULTS[each["id"]]} for each in as_lists("docs", RELEVANT)))
        self.assertRefused(both, both, "--field doc_ids=bm25")
        self.assertRefused(both, both, "against themselves", flags="--field doc_ids=docs")
        self.assertAlmostEqual(self.mean(both, both, "--field doc_ids=bm25")["ndcg@10"], ndcg(RELEVANT))

    def test_a_run_is_no_labels(self):
        for run in (
            jsonl({"query_id": query, "doc_ids": docs} for query, docs in RESULTS.items()),
            table(as_rows(RESULTS, lambda q, doc: {"doc_id": doc, "rank": ranked(q, doc)})),
            table(as_rows(RESULTS, lambda q, doc: {"doc_id": doc, "rank": ranked(q, doc), "score": 1})),
            jsonl(as_objects("docs", RESULTS, lambda q, doc: {"id": doc, "rank": ranked(q, doc)})),
        ):
            self.assertRefused(run, RESULTS, "looks like a run")

    def test_a_second_list(self):
        run = [{"id": "q", "results": ["x.md", "a.md"], "after_rerank": ["a.md", "x.md"]}]
        self.assertIn("--field doc_ids=after_rerank", self.warning({"q": {"a.md": 1}}, jsonl(run)))

    def test_ranks_that_are_not_followed(self):
        some = [{"id": "a.md", "rank": 2}, {"id": "x.md", "rank": 1}, {"id": "b.md", "rank": None}]
        for key, keys in (("ranks", {"results": ["a.md", "x.md"], "ranks": [2, 1]}), ("rank", {"results": some})):
            self.assertIn(f"the key {key} is not used", self.warning(RELEVANT, [{"id": "q1", **keys}]))
        self.assertEqual(self.warning(RELEVANT, [{"id": "q1", "results": ["a.md", "x.md"], "ranks": [1, 2]}]), "")

    def test_a_failure_under_another_key(self):
        for results in ("doc_ids", "results"):
            for key, value in (("exception", "Timeout"), ("错误", "超时"), ("status", 503), ("success", False)):
                run = [{"query_id": "q1", results: ["a.md"]}, {"query_id": "q2", results: [], key: value}]
                self.assertIn(f"the key {key} is not used", self.warning(RELEVANT, run))
            for keys in ({"exception": None}, {"status": 200}, {"success": True}, {"failed": False}):
                self.assertEqual(self.warning(RELEVANT, [run[0], {"query_id": "q2", results: [], **keys}]), "")
            run[1] = {"query_id": "q2", results: [], "exception": "Timeout"}
            self.assertIn("Pass --field error=exception", self.warning(RELEVANT, run))
            report = self.report(RELEVANT, run, flags="--field error=exception")
            self.assertEqual(report["runs"]["a"]["coverage"]["failed_queries"], ["q2"])

    def test_a_later_order(self):
        for key, run in {
            "reranked_ids": jsonl([{"query_id": "q", "doc_ids": ["x", "a"], "reranked_ids": ["a", "x"]}]),
            "rerank_score": "query_id,doc_id,score,rerank_score\nq,x,0.9,0.1\nq,a,0.2,0.8\n",
            "final_rank": jsonl([{"id": "q", "results": [{"id": "x", "final_rank": 2}, {"id": "a", "final_rank": 1}]}]),
        }.items():
            flag = re.search(rf"--field \w+={key}", self.warning({"q": {"a": 1}}, run))[0]
            self.assertEqual(self.mean({"q": {"a": 1}}, run, flag)["mrr@10"], 1)

    def test_positions_order_a_list_unless_they_are_places_in_a_document(self):
        for positions, expected in (((2, 1), 1), ((40, 7), 0.5)):
            run = [{"id": "q", "results": [{"id": doc, "position": at} for doc, at in zip("xa", positions)]}]
            self.assertEqual(self.mean({"q": {"a": 1}}, jsonl(run))["mrr@10"], expected)

    def test_a_column_that_splits_the_rows(self):
        labels, rows = {"q": {"a": 1}}, "\nq,a,0.9,dense\nq,x,0.2,dense\nq,y,12.0,bm25\n"
        self.assertRefused(labels, "query_id,doc_id,score,model" + rows, '"model" names several runs')
        self.assertIn("zorp", self.warning(labels, "query_id,doc_id,score,zorp" + rows))
        self.assertEqual(self.mean(labels, self.folder / "a.run#dense")["mrr@10"], 1)
        self.assertEqual(self.mean(labels, "query_id,doc_id,rank,system\nq,a,2,wiki\nq,x,1,mail\n")["mrr@10"], 0.5)


class TargetShapeTest(KeyCase):
    def figures(self, label, results):
        """MRR and recall of one query."""
        mean = self.mean(jsonl([{"id": "q", **label}]), jsonl([{"id": "q", "results": results}]))
        return mean["mrr@10"], mean["recall@10"]

    def test_pages(self):
        for results in (
            [{"file": "a.pdf", "page": page} for page in (9, 5)],
            [{"text": "x", "metadata": {"source": "a.pdf", "page": page}} for page in (9, 5)],
            [{"id": page, "meta": {"file_path": "a.pdf", "page_number": page}} for page in (9, 5)],
        ):
            for label in (
                {"source_file": "a.pdf", "expected_pages": [4, 5]},
                {"来源文件": "a.pdf", "页码": "第4-5页"},
                {"expected_doc": "a.pdf", "page_start": 4, "page_end": 6},
                {"relevant": [{"file_name": "a.pdf", "page_label": "5"}]},
                {"expected": {"files": ["a.pdf"], "pages": [5], "answer": "Yes."}},
                {"gold": [{"doc_id": "a.pdf", "locator": {"page": 5}}]},
                {"expected_pages": [5]},
            ):
                self.assertEqual(self.figures(label, results), (0.5, 1), (label, results))

    def test_pages_in_tables(self):
        labels = "query_id,doc_id,page,grade\nq,a.pdf,5,1\nq,a.pdf,9,0\n"
        for run in (
            "query_id,file,page,rank\nq,a.pdf,5,2\nq,a.pdf,9,1\n",
            'query_id,retrieved_docs,retrieved_pages\nq,a.pdf;a.pdf,"[9, 5]"\n',
        ):
            self.assertEqual(self.mean(labels, run)["mrr@10"], 0.5, run)

    def test_a_page_for_each_file(self):
        results = [{"file": "a.pdf", "page": 2}, {"file": "b.pdf", "page": 2}]
        self.assertEqual(self.figures({"expected_docs": ["a.pdf", "b.pdf"], "pages": [1, 2]}, results), (0.5, 0.5))
        by_file = jsonl({"id": query, "expected_pages": {"a.pdf": [1], "b.pdf": [2]}} for query in "qr")
        self.assertEqual(self.mean(by_file, jsonl({"id": query, "results": results} for query in "qr"))["mrr@10"], 0.5)
        labels = jsonl([{"id": "q", "expected_docs": ["a.pdf", "b.pdf"], "pages": [1, 2, 3]}])
        self.assertIn("pages", self.warning(labels, {"q": []}))

    def test_a_chunk_is_narrower_than_its_page(self):
        self.assertEqual(self.figures({"relevant": [{"chunk_id": "c1", "page": 3}]}, [{"id": "c1", "page": 4}]), (1, 1))

    def test_lines(self):
        results = [{"path": "a.py", "start_line": first, "end_line": first + 38} for first in (1, 40)]
        for label in (
            {"relevant": [{"path": "a.py", "start_line": 50, "end_line": 55}]},
            {"file": "a.py", "lines": [50, 55]},
            {"file": "a.py", "line_range": "90-95, 50-55"},
            {"relevant": ["a.py:50-55"]},
        ):
            self.assertEqual(self.figures(label, results), (0.5, 1), label)

    def test_any_one_will_do(self):
        for label, recall in (
            ({"expected_any": ["a.md", "b.md"]}, 1),
            ({"expected": "a.md", "also_accept": ["b.md"]}, 1),
            ({"期望文档": "a.md", "备选文档": "b.md"}, 1),
            ({"relevant": [{"id": "a.md", "alternates": ["b.md"]}, {"id": "c.md"}]}, 0.5),
            ({"expected_all": ["c.md"], "expected_any": ["a.md", "b.md"]}, 0.5),
            ({"gold_groups": [["a.md", "b.md"], ["c.md"]]}, 0.5),
            ({"supporting_facts": [["b.md", 0], ["b.md", 1], ["c.md", 0]]}, 0.5),
        ):
            self.assertEqual(self.figures(label, ["x.md", "b.md"]), (0.5, recall), label)
        self.assertRefused(jsonl([{"id": "q", "relevant": [["a.md", 0]]}]), {"q": []}, "a grade, a page")

    def test_a_grade_inside_a_group_is_never_lost(self):
        best, alike, poor, miss = ({"id": doc, "grade": n} for doc, n in zip("abbb", (2, 2, 1, 0)))
        for keys, found in [  # the rank and grade of each label that is met, of one
            ({"expected": [[best, alike]]}, [[1, 2]]),
            ({"expected": [{"any_of": [best, alike]}]}, [[1, 2]]),
            ({"expected": [{"any_of": ["a", "b"], "grade": 2}]}, [[1, 2]]),
            ({"expected": [best], "also_accept": ["b"]}, [[1, 2]]),
            ({"expected_any": [best, poor]}, [[1, 2]]),
            ({"expected_any": [best, miss]}, [[2, 2]]),
        ]:
            with self.subTest(keys):
                row = self.report([{"id": "q", **keys}], {"q": ["b", "a"]})["runs"]["a"]["per_query"]["q"]
                self.assertEqual((row["found"], row["recall@10"]), (found, 1))
        quotes = [{"text": "Rinse it twice.", "grade": 2}, {"text": "Descale it.", "grade": 0}]
        for keys in [
            {"expected": [[best, miss]]},
            {"expected": [[miss, "a"]]},
            {"expected": [{"any_of": [best, miss]}]},
            {"expected": [{"any_of": [best, alike], "grade": 1}]},
            {"expected": ["a"], "also_accept": [miss]},
            {"expected": [best], "also_accept": {"b": 0}},
            {"expected": [{"id": "a", "alternates": [miss]}]},
            {"passages": [quotes]},
            {"passages": [{"any_of": quotes}]},
        ]:
            with self.subTest(keys):
                self.assertRefused([{"id": "q", **keys}], {"q": []}, ":1: ", "different grades")

    def test_a_better_member_hides_no_faulty_grade(self):
        for best, odd, flags in ((2, "useless", ""), (3, 1.5, ""), ("good", "useless", "--grades good=2")):
            labels = [{"id": "q", "expected_any": [{"id": "a.md", "grade": best}, {"id": "b.md", "grade": odd}]}]
            self.assertRefused(labels, {"q": ["b.md"]}, f'"b.md" is {json.dumps(odd)}', flags=flags)

    def test_forbidden(self):
        for key, value, count in (
            ("forbidden_paths", ["old/"], 1),
            ("must_not_return", "old/a.md", 1),
            ("禁止文档", ["old/a.md"], 1),
            ("hard_negatives", ["old/a.md"], 0),
            ("must_not_contain", ["refund"], 0),
        ):
            report = self.report(jsonl([{"id": "q", "expected": ["a.md"], key: value}]), {"q": ["old/a.md"]})
            self.assertEqual(len(report["runs"]["a"]["coverage"].get("forbidden_queries", [])), count, key)
