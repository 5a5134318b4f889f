"""A run's scores reach the analyses that want them, from every format, in the engine's own units."""

from evallib.match.reader import FullReader
from evaluate import Options
from test_support import Case, jsonl

LABELS = {"q": {"a": 1}}


class ScoresTest(Case):
    def kept(self, run, **options):
        reader = FullReader(Options(kept_depth=10, wants_scores=True, **options))
        given = self.write("run", run) if isinstance(run, str) else run
        _, (found,) = reader.runs(reader.labels(LABELS), {"a": given})
        return list(zip(found.answers["q"].kept, found.answers["q"].scores))

    def test_scores(self):
        for run in (
            "q Q0 b 2 -0.5 t\nq Q0 a 1 7 t\n",
            "query_id,doc_id,score\nq,b,-0.5\nq,a,7\n",
            "query_id;doc_id;score\nq;b;-0,5\nq;a;7\n",
            "query_id,doc_id,rank,score\nq,b,2,-0.5\nq,a,1,7\n",
            jsonl([{"qid": "q", "docid": "b", "score": "-0.5"}, {"qid": "q", "docid": "a", "score": 7}]),
            [("q", "b", -0.5), ("q", "a", 7.0)],
        ):
            with self.subTest(run):
                self.assertEqual(self.kept(run), [("a", 7), ("b", -0.5)])

    def test_distances(self):
        self.assertEqual(self.kept("query_id,doc_id,distance\nq,b,0.9\nq,a,0.2\n"), [("a", 0.2), ("b", 0.9)])

    def test_scores_stay_with_their_documents(self):
        run = "q Q0 b 1 1 t\nq Q0 q 2 9 t\nq Q0 a 3 5 t\nq Q0 a 4 2 t\n"
        self.assertEqual(self.kept(run, dedupe=True), [("q", 9), ("a", 5), ("b", 1)])
        self.assertEqual(self.kept(run, dedupe=True, order="file"), [("b", 1), ("q", 9), ("a", 5)])
        self.assertEqual(self.kept(run, dedupe=True, ignore_identical_ids=True), [("a", 5), ("b", 1)])

    def test_ranks_are_no_scores(self):
        self.assertEqual(self.kept("q\ta\t1\nq\tb\t2\n"), [])
