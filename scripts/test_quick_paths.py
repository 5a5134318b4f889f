"""The quick ways through files of columns give the results and the errors of the line-by-line way."""

import contextlib
import random
from collections import Counter
from unittest import mock

import evaluate
import formats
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
    def counting(self, *names):
        """Count how often each of these functions of formats gives a result."""

        def counted(name, function):
            def call(*arguments):
                result = function(*arguments)
                self.used[name] += bool(result)
                return result

            return call

        with mock.patch.multiple(formats, **{name: counted(name, getattr(formats, name)) for name in names}):
            yield

    def assertPathsAgree(self, labels, run, flags):
        def outcome():
            result = self.evaluate(labels, run, flags=flags)
            return result, result.code or self.read("report.json")

        with self.counting("_keyed_by_table", "_keyed_by_cells", "_batch_lists"):
            quick = outcome()
        with mock.patch.multiple(formats, _regular_block=lambda *_: None, _outlined=lambda *_: None):
            self.assertEqual(quick, outcome(), (flags, labels, run))
        self.used[quick[0].code] += 1

    def random_flags(self, generator):
        k = generator.choice(["1", "10", "3,200", "200"])
        return f"--k {k} " + generator.choice(["", "", "--order file", "--dedupe", "--ignore-unknown-queries"])

    def test_deep_lists(self, seed=1, cases=300):
        generator = random.Random(seed)
        with mock.patch.object(formats, "_DEEP", range(100, 250_000)), mock.patch.object(evaluate, "_BLOCK", 2000):
            for _ in range(cases):
                labels, run = random_files(generator, 3, [9, 10, 11, 40, 100, 120])
                run = damaged(generator, text_of(run, generator.choice(" \t")))
                self.assertPathsAgree(text_of(labels), run, self.random_flags(generator))
        for way in ("_keyed_by_table", "_keyed_by_cells", 0, 2):
            self.assertGreater(self.used[way], 40, way)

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
            with self.counting("_outline"):
                per_query = self.report(labels, text_of(run), flags="--k 10,2000")["runs"]["a"]["per_query"]
            self.assertEqual(self.used["_outline"], len(ranks))
            for query, rank in ranks.items():
                self.assertEqual((per_query[query]["mrr@2000"], per_query[query]["top"]), (1 / rank, order[:10]))

    def test_different_numerals_for_one_double_tie(self):
        for pair in (["0.30000000000000000", "0.29999999999999999"], ["0.30", "0.3"], ["0.0", "-0.0"]):
            for place in (0, 500):
                scores = [f"{n}.5" for n in range(place, 0, -1)] + pair + [f"-{n}.5" for n in range(500)]
                run = text_of(["q", "Q0", f"d{n:04}", n, score, "t"] for n, score in enumerate(scores))
                mean = self.mean({"q": {f"d{place:04}": 1}}, run, flags="--k 1,2000")
                self.assertEqual(mean["mrr@2000"], 1 / (place + 2))

    def test_a_label_is_not_taken_for_a_padded_id(self):
        run = text_of(["q", "Q0", f"d{n}", n, 9000 - n, "t"] for n in range(1000))
        self.assertEqual(self.mean({"q": {"\0d500": 1}}, run, flags="--k 1,1000")["hit@1000"], 0)

    def test_lines_are_counted_across_blocks(self):
        rows = [f"{query} Q0 d{n} {n + 1} {9000 - n} t\n" for query in "pqr" for n in range(3000)]
        rows.insert(3100, "\n")
        labels = {"p": {}, "q": {}, "r": {}}
        self.assertRefused(labels, "".join(rows) + "\nr Q0 d5 1 1 t\n", ":9003: ", "first on line 6007")
