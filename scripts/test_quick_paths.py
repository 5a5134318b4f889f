"""The quick ways through files of columns give the results and the errors of the line-by-line way."""

import contextlib
import random
from collections import Counter
from unittest import mock

import evaluate
from evallib import read
from evallib.read import columns, outline
from test_support import Case

DAMAGE = ["", " ", "\t", "\n", "  ", "#", "\n#", "nan", "\0", "\u3000", "\x1c", "\f", " x", "\nq0 ", "_", " t\nq1 Q0 "]
DAMAGE += ["0", "1", "9", "-", ".", "e", "+", "\uff15"]
IDS = ["{}", "d{}", "文{}", "{}.5", "Q0{}"]
SCORES = ["{:.0f}", "{:.1f}", "{:.4f}", "{:06.2f}", "{:.12f}", "{:.20f}", "{!r}", "{:g}"]


def damaged(generator, text):
    """The text with up to two small faults, in its characters or in its lines."""
    for _ in range(generator.randrange(3)):
        if generator.random() < 0.7:
            at = generator.randrange(len(text))
            text = text[:at] + generator.choice(DAMAGE) + text[at + generator.randrange(3) :]
        else:
            lines = text.split("\n")
            line = lines[generator.randrange(len(lines))]
            lines.insert(generator.randrange(len(lines)), generator.choice([line, "", "# note"]))
            text = "\n".join(lines)
    return text


def random_files(generator, queries, depths):
    """Labels and a run, as rows of cells. Some lists have ties, a repeat, two scores swapped or one long id."""
    spell_id, spell_score = generator.choice(IDS).format, generator.choice(SCORES).format
    low, high = generator.choice([(0, 1), (5, 25), (0, 1200), (0, 20000), (-12, 12), (-25, -5)])
    first, tag = generator.randrange(2), generator.choice([["t"], ["t"], ["t", "u"]])
    labels, run = [], []
    for query in (f"q{n}" for n in range(queries)):
        docs = list(map(spell_id, generator.sample(range(1500), generator.choice(depths))))
        values = [generator.uniform(low, high) for _ in range(generator.choice([3, len(docs), 10 * len(docs)]))]
        scores = sorted(generator.choices(values, k=len(docs)), reverse=True)
        one, other, oddity = generator.randrange(len(docs)), generator.randrange(len(docs)), generator.random()
        if oddity < 0.05:
            docs[one] = docs[other]
        elif oddity < 0.2:
            scores[one - 1], scores[one] = scores[one], scores[one - 1]
        elif oddity < 0.4:
            docs[one] += "x" * generator.choice([1, 2, 3, 5, 8, 500])
        run += [[query, "Q0", docs[n], n + first, spell_score(score), *tag] for n, score in enumerate(scores)]
        judged = dict.fromkeys([docs[one], "absent", *generator.choices(docs, k=generator.choice([0, 2, 20]))])
        labels += [[query, 0, doc, generator.randrange(4)] for doc in judged]
    return labels, run


def text_of(rows, space=" "):
    return "".join(space.join(map(str, row)) + "\n" for row in rows)


class QuickPathTest(Case):
    def setUp(self):
        super().setUp()
        self.used = Counter()

    @contextlib.contextmanager
    def counting(self, module, *names):
        """Count how often each of these functions gives a result."""

        def counted(name, function):
            def call(*arguments):
                result = function(*arguments)
                self.used[name] += bool(result)
                return result

            return call

        with mock.patch.multiple(module, **{name: counted(name, getattr(module, name)) for name in names}):
            yield

    def assertPathsAgree(self, labels, run, flags):
        def outcome():
            result = self.evaluate(labels, run, flags=flags)
            return result, result.code or self.read("report.json")

        with self.counting(outline, "_outline"), self.counting(read.rows, "_batch_lists"):
            quick = outcome()
        with mock.patch.multiple(columns, _regular_block=lambda *_: None, _outlined=lambda *_: None):
            self.assertEqual(quick, outcome(), (flags, labels, run))
        self.used[quick[0].code] += 1

    def random_flags(self, generator):
        k = generator.choice(["1", "10", "3,200", "200"])
        return f"--k {k} " + generator.choice(["", "", "--order file", "--dedupe", "--ignore-unknown-queries"])

    def test_deep_lists(self, seed=1, cases=300):
        generator = random.Random(seed)
        with mock.patch.object(outline, "DEEP", range(100, 250_000)), mock.patch.object(evaluate, "_BLOCK", 2000):
            for _ in range(cases):
                labels, run = random_files(generator, 3, [9, 10, 11, 40, 100, 120])
                run = damaged(generator, text_of(run, generator.choice(" \t")))
                self.assertPathsAgree(text_of(labels), run, self.random_flags(generator))
        for way in ("_outline", 0, 2):
            self.assertGreater(self.used[way], 40, way)

    def test_one_odd_line_in_a_deep_list(self):
        odd_lines = [
            "q Q0  {rank} {score} t",
            "q Q0 my doc {rank} {score} t",
            "q Q0 a\nb {rank} {score} t",
            "q Q0 a {rank} {score} u",
            "q Q0 a {rank} {score}9t",
            "q Q0 a {rank} {score} 9 t",
            "q Q0 a {rank} {whole},50 t",
            "q Q0 a {rank} {whole}.5x t",
            "q Q0 a {rank} {score}",
            "q Q0 a t",
            "q Q0 a{rank} t",
        ]
        for odd in odd_lines:
            for place in (0, 301, 599):
                lines = [f"q Q0 d{n} {n + 1} {600 - n}.50 t" for n in range(600)]
                lines[place] = odd.format(rank=place + 1, score=f"{600 - place}.50", whole=600 - place)
                self.assertPathsAgree({"q": {"a": 1}}, "\n".join(lines) + "\n", "--k 600")

    def test_a_deep_list_that_is_odd_throughout(self):
        for shape in ["#r Q0 d{0} {0} {1} t", "r  d{0} {0} {1} t", "r Q0 d{0} {0} {1} ", "r Q0 {0} {1} t"]:
            rows = [each.format(n, 900 - n) + "\n" for each in ("q Q0 d{0} {0} {1} t", shape) for n in range(800)]
            self.assertPathsAgree({"q": {"d1": 1}, "r": {"d1": 1}}, "".join(rows), "")

    def test_the_longest_id_beside_the_shortest_score_is_whole(self):
        for length in range(1, 16):
            rows = [["q", "Q0", f"d{n}", n, 1000 if n == 0 else 0, "t"] for n in range(500)]
            rows[5][2] = "z" * length
            self.assertEqual(self.mean({"q": {"z" * length: 1}}, text_of(rows))["mrr@10"], 1 / 2)

    def test_an_unknown_query_among_short_lists(self):
        run = text_of([f"q{n}", "Q0", f"d{n}", 1, 1, "t"] for n in range(8))
        labels = {f"q{n}": {f"d{n}": 1} for n in range(8) if n != 3}
        self.assertRefused(labels, run, ":4: ", "not in the labels")
        self.assertEqual(self.mean(labels, run, "--ignore-unknown-queries")["mrr@10"], 1)

    def test_short_lists(self, seed=2, cases=200):
        generator = random.Random(seed)
        for _ in range(cases):
            labels, run = random_files(generator, 8, [1, 2, 5])
            if generator.random() < 0.3:
                run = [[row[0], row[2], row[3]] for row in run]
            texts, which = [text_of(rows, generator.choice(" \t")) for rows in (labels, run)], generator.randrange(2)
            texts[which] = damaged(generator, texts[which])
            self.assertPathsAgree(*texts, self.random_flags(generator))
        for way in ("_batch_lists", 0, 2):
            self.assertGreater(self.used[way], 40, way)

    def test_deep_lists_match_a_plain_sort(self):
        generator = random.Random(3)
        for spelling in ("{:.2f}", "{!r}"):
            scores = sorted((generator.randrange(800) / 64 for _ in range(1001)), reverse=True)
            rows = list(zip(map(spelling.format, scores), map(str, generator.sample(range(10**7), 1001))))
            order = [doc for _, doc in sorted(((float(score), doc) for score, doc in rows), reverse=True)]
            ranks = {f"q{rank}": rank for rank in (1, 10, 11, 100, 555, 1000, 1001)}
            run = [[query, "Q0", doc, n, score, "t"] for query in ranks for n, (score, doc) in enumerate(rows, 1)]
            labels = {query: {order[rank - 1]: 1} for query, rank in ranks.items()}
            self.used.clear()
            with self.counting(outline, "_outline"):
                per_query = self.report(labels, text_of(run), flags="--k 10,2000")["runs"]["a"]["per_query"]
            self.assertEqual(self.used["_outline"], len(ranks))
            for query, rank in ranks.items():
                self.assertEqual((per_query[query]["mrr@2000"], per_query[query]["top"]), (1 / rank, order[:10]))

    def test_different_numerals_for_one_double_tie(self):
        for pair in (["0.30000000000000000", "0.29999999999999999"], ["0.30", "0.3"], ["0.0", "-0.0"]):
            for place in (0, 500):
                scores = [f"{n}.5" for n in range(place, 0, -1)] + pair + [f"-{n}.5" for n in range(500)]
                run = text_of(["q", "Q0", f"d{n:04}", n, score, "t"] for n, score in enumerate(scores))
                self.assertEqual(self.mean({"q": {f"d{place:04}": 1}}, run, "--k 1,2000")["mrr@2000"], 1 / (place + 2))
                labels, baseline = {"q": {f"d{place + 1:04}": 1}}, {"q": ["x", f"d{place + 1:04}"]}
                if place:  # below every cutoff, where only the account of a regression shows the rank
                    report = self.report(labels, baseline, run, flags="--k 2")
                    self.assertEqual(report["comparisons"]["b"]["regressions"][0]["lost"]["candidate_rank"], place + 1)
        scores = [f"0.{9000 - n}{'0' * 14}" for n in range(500)] + ["0.300000000000000000", "0.299999999999999999"]
        run = text_of(["q", "Q0", f"d{n:04}", n, score, "t"] for n, score in enumerate(scores))
        self.assertEqual(self.mean({"q": {"d0501": 1}}, run, "--k 600")["mrr@600"], 1 / 501)

    def test_a_label_is_not_taken_for_a_padded_id(self):
        run = text_of(["q", "Q0", f"d{n}", n, 9000 - n, "t"] for n in range(1000))
        self.assertEqual(self.mean({"q": {"\0d500": 1}}, run, flags="--k 1,1000")["hit@1000"], 0)

    def test_lines_are_counted_across_blocks(self):
        rows = [f"{query} Q0 d{n} {n + 1} {9000 - n} t\n" for query in "pqr" for n in range(3000)]
        rows.insert(3100, "\n")
        labels = {"p": {}, "q": {}, "r": {}}
        self.assertRefused(labels, "".join(rows) + "\nr Q0 d5 1 1 t\n", ":9003: ", "first on line 6007")
