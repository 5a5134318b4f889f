"""Which result comes first, and which score it keeps. All data here is synthetic."""

import random

from evallib.match.inputs import Request, read_inputs
from evaluate import Options
from test_support import jsonl
from test_support_reading import SECOND, ReadingCase

ONE = {"q": {"a": 1}}


class OrderTest(ReadingCase):
    def test_ties_go_by_id_descending(self):
        for run in ("q Q0 a 1 1 t\nq Q0 b 2 1.0 t\n", '{"q": {"a": 1, "b": 1}}', "qid,docid,score\nq,a,1\nq,b,1\n"):
            self.assertIn("score_ties", self.codes(self.assertScores(ONE, run, SECOND)))
            self.assertScores(ONE, run, 1, "--order file")

    def test_only_ties_that_reach_the_top_k_warn(self):
        lines = ["q Q0 a 1 3 t\n", "q Q0 b 2 2 t\n", "q Q0 c 3 2 t\n"]
        for run in ("".join(lines), "".join(lines[::-1])):
            self.assertEqual(self.codes(self.report(ONE, run, flags="--k 1")), [])
            self.assertEqual(self.codes(self.report(ONE, run, flags="--k 2")), ["score_ties"])

    def test_scores_are_doubles(self):
        self.assertScores(ONE, "q Q0 b 2 1.00000001 t\nq Q0 a 1 1.00000002 t\n", 1)

    def test_long_lists_match_a_plain_sort(self):
        generator = random.Random(1)
        labels, lines, expected = {}, [], {}
        for query in map(str, range(60)):
            spelling = generator.choice(["{:.1f}", "{:.3f}", "{:.0f}", "{:04.1f}", "{!r}", "{:.3g}", "{:.1e}"])
            low, high = generator.choice([(0, 120), (0, 1), (-5, 5), (9, 11)])
            scores = sorted((spelling.format(generator.uniform(low, high)) for _ in range(70)), key=float, reverse=True)
            scores[generator.choice([-1, generator.randrange(70)])] = generator.choice([*scores, "0.9", "1e1"])
            rows = list(zip(scores, map(str, generator.sample(range(1000), 70))))
            lines += [f"{query} Q0 {doc} {rank} {score} t\n" for rank, (score, doc) in enumerate(rows, 1)]
            expected[query] = [doc for _, doc in sorted(((float(score), doc) for score, doc in rows), reverse=True)]
            labels[query] = {expected[query][0]: 1}
        rows = self.essence(labels, "".join(lines), "--k 70")[1]
        self.assertEqual({query: row["top"] for query, row in rows.items()}, expected)

    def test_two_spellings_of_one_score_tie_in_a_long_list(self):
        scores = ["0.950", "0.95", *(f"0.{n}1" for n in range(899, 839, -1))]
        docs = ["a", "x", *map(str, range(60))]
        lines = [f"q Q0 {doc} {rank} {score} t\n" for rank, (doc, score) in enumerate(zip(docs, scores), 1)]
        self.assertScores(ONE, "".join(lines), SECOND)

    def test_a_list_keeps_its_order_unless_it_has_ranks(self):
        for key, values, expected in [
            ("score", (0.1, 0.9), SECOND),
            ("position", (40, 7), SECOND),
            ("rank", (2, 1), 1),
            ("rank", (2.0, "1"), 1),
        ]:
            results = [{"id": doc, key: value} for doc, value in zip("xa", values)]
            self.assertScores(ONE, [{"id": "q", "results": results}], expected)

    def test_positions_that_number_every_list_are_asked_about(self):
        run = [{"id": "q", "results": [{"id": "x", "position": 2}, {"id": "a", "position": 1}]}]
        self.assertOffers(ONE, run, {"--field a:rank=position": 1, "--field a:ignore=position": SECOND})

    def test_a_table_needs_an_order(self):
        self.assertOffers(ONE, "query_id,doc_id\nq,x\nq,a\n", {"--order file": SECOND})
        self.assertOffers(ONE, "query_id,doc_id,bm25\nq,x,1.5\nq,a,2.5\n", {"--field score=bm25": 1})
        self.assertScores(ONE, "query_id,doc_id,score\nq,b,2\nq,a,1\n", 1, "--field distance=score")

    def test_numbers_that_seem_to_mean_something_else(self):
        rising = "".join(f"q,{doc},{place / 9}\n" for place, doc in enumerate("axyzw"))
        for run, phrase, by_score in [
            ("q Q0 a 1 0.1 t\nq Q0 x 2 0.5 t\nq Q0 y 3 0.9 t\n", "the reverse of the scores", 1 / 2),
            ("query_id,doc_id,rank,score\nq,a,1,0.1\nq,x,2,0.9\n", "the reverse of the scores", 1),
            ("q a 90\nq x 80\n", "no list has the rank 0 or 1", SECOND),
            ("q a 9\nq x 1\n", "as scores would", SECOND),
            ('{"q": {"a": 1, "x": 2, "y": 3}}', "like ranks", 1 / 2),
            ("query_id,doc_id,score\n" + rising, "worst first", 0.3868528072),  # 1 / log2(6)
        ]:
            with self.subTest(run):
                self.assertIn(phrase, self.assertOffers(ONE, run, {"--order file": 1, "--order score": by_score}))

    def test_numbers_that_do_not(self):
        for run, expected in [
            ('{"q": {"a": 3, "x": 2, "y": 1}}', 1),
            ('{"q": {"a": 0.2, "x": 0.7}}', SECOND),
            ("query_id,doc_id,rank,distance\nq,a,2,0.9\nq,x,1,0.1\n", SECOND),
            ("q a 1\nq x 0\n", SECOND),
        ]:
            self.assertScores(ONE, run, expected)

    def test_a_query_that_finds_itself(self):
        labels = {f"a{n}": {"b": 1} for n in range(9)}
        for run in ("".join(f"{q} Q0 {q} 1 2 t\n{q} Q0 b 2 1 t\n" for q in labels), {q: [q, "b"] for q in labels}):
            self.assertIn("query_is_result", self.codes(self.assertScores(labels, run, SECOND)))
            self.assertNotIn("query_is_result", self.codes(self.assertScores(labels, run, 1, "--ignore-identical-ids")))


class LongListTest(ReadingCase):
    def test_numerals_order_as_their_numbers_do(self):
        generator = random.Random(0)
        odd = ["9.5", "10.50", "10.5", "010.50", "1e1", "-1.00", "100.00", "9.99"]
        for _ in range(150):
            scores = [f"{n / 4:.2f}" for n in sorted((generator.randint(20, 60) for _ in range(60)), reverse=True)]
            if generator.random() < 0.6:
                scores[generator.randrange(60)] = generator.choice(odd)
            docs = [f"d{n}" for n in generator.sample(range(100), 60)]
            run = "".join(f"q Q0 {doc} {n} {score} t\n" for n, (doc, score) in enumerate(zip(docs, scores), 1))
            options = Options(k=(60,), given=frozenset({"order"}))
            answer = read_inputs(options, Request({"q": docs}, {"a": self.write("run", run)})).runs[0].answers["q"]
            self.assertEqual(answer.top, [doc for _, doc in sorted(zip(map(float, scores), docs), reverse=True)])


class ScoresTest(ReadingCase):
    def kept(self, run, **options):
        given = self.write("run", run) if isinstance(run, str) else run
        options = Options(kept_depth=10, wants_scores=True, **options)
        answer = read_inputs(options, Request(ONE, {"a": given})).runs[0].answers["q"]
        return list(zip(answer.kept, answer.scores))

    def test_every_format_gives_the_engines_own_numbers(self):
        for run in (
            "q Q0 b 2 -0.5 t\nq Q0 a 1 7 t\n",
            "query_id,doc_id,score\nq,b,-0.5\nq,a,7\n",
            "query_id;doc_id;score\nq;b;-0,5\nq;a;7\n",
            "query_id,doc_id,rank,score\nq,b,2,-0.5\nq,a,1,7\n",
            jsonl([{"qid": "q", "docid": "b", "score": "-0.5"}, {"qid": "q", "docid": "a", "score": 7}]),
            [("q", "b", -0.5), ("q", "a", 7.0)],
        ):
            self.assertEqual(self.kept(run), [("a", 7), ("b", -0.5)], run)
        self.assertEqual(self.kept("query_id,doc_id,distance\nq,b,0.9\nq,a,0.2\n"), [("a", 0.2), ("b", 0.9)])
        self.assertEqual(self.kept("q\ta\t1\nq\tb\t2\n"), [])

    def test_scores_stay_with_their_documents(self):
        run = "q Q0 b 1 1 t\nq Q0 q 2 9 t\nq Q0 a 3 5 t\nq Q0 a 4 2 t\n"
        self.assertEqual(self.kept(run, dedupe=True), [("q", 9), ("a", 5), ("b", 1)])
        self.assertEqual(self.kept(run, dedupe=True, order="file"), [("b", 1), ("q", 9), ("a", 5)])
        self.assertEqual(self.kept(run, dedupe=True, ignore_identical_ids=True), [("a", 5), ("b", 1)])
