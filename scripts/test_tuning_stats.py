"""The arithmetic of fusion and of the threshold, against worked examples and brute force."""

import random
import unittest
from fractions import Fraction

import evaluate  # noqa: F401  (it makes evallib importable)
from evallib.stats import fusion, threshold
from evallib.stats.fusion import Ranked, Setting
from evallib.stats.threshold import AT_LEAST, AT_MOST


def random_lists(generator, runs):
    """Few documents and whole scores, so that ties are common. Some lists are empty, and some hold distances."""
    lists = []
    for _ in range(runs):
        docs = generator.sample([f"d{n}" for n in range(14)], generator.randint(0, 10))
        scores = sorted(generator.choices([0, 1, 2, 4], k=len(docs)), reverse=True)
        if len(set(scores)) > 1:  # a span of 4 keeps the scaled scores exact in floats
            scores[0], scores[-1] = 4, 0
        sign = generator.choice([1, -1])
        lists.append(Ranked(docs, [sign * score for score in scores]))
    return lists


def by_definition(lists, setting):
    """Each document's score as a fraction, and the order that trec_eval would give them."""
    totals = {}
    for share, (docs, scores) in zip(setting.shares, lists):
        for rank, (doc, score) in enumerate(zip(docs, scores), 1):
            if setting.method == "rrf":
                points = Fraction(1, setting.constant + rank)
            else:
                points = Fraction(abs(score), 4) if len(set(scores)) > 1 else 1
            if share:
                totals[doc] = totals.get(doc, 0) + points * Fraction(share, sum(setting.shares))
    if setting.is_single:
        return totals
    return dict(sorted(totals.items(), key=lambda pair: pair[::-1], reverse=True))


class FuseTest(unittest.TestCase):
    def test_grid(self):
        self.assertEqual([len(fusion.grid(2, False)), len(fusion.grid(2, True))], [44, 55])
        self.assertEqual(len(set(fusion.grid(3, True))), 5 * 66 + 1)
        for runs in (2, 3):
            (plain,) = [setting for setting in fusion.grid(runs, True) if setting.is_plain]
            self.assertEqual((plain.method, plain.constant, plain.weights), ("rrf", 60, [1 / runs] * runs))

    def test_worked_examples(self):
        lists = [Ranked(["a", "b"], [9, 1]), Ranked(["b", "c", "a"], [2, 3, 6])]
        self.assertEqual(fusion.fuse(lists, Setting("rrf", (5, 5), 1)), (["b", "a", "c"], [5 / 12, 3 / 8, 1 / 6]))
        self.assertEqual(fusion.fuse(lists, Setting("minmax", (6, 4))), (["a", "b", "c"], [0.6, 0.4, 0.3]))

    def test_a_tie_that_floats_would_break(self):
        """0.3 / 3 and 0.7 / 7 are both a tenth, so the later id comes first."""
        for one, other in ("xy", "yx"):
            lists = [Ranked(["a", one]), Ranked([*"bcdef", other])]
            order = fusion.fuse(lists, Setting("rrf", (3, 7), 1)).docs
            self.assertEqual(order.index("y") + 1, order.index("x"))

    def test_extreme_scores(self):
        for scores in ([1e308, 0, -1e308], [2**60 + 2, 2**60 + 1, 2**60], [10**308, 0, -1e308]):
            fused = fusion.fuse([Ranked("abc", scores), Ranked([])], Setting("minmax", (5, 5)))
            self.assertEqual(fused, (["a", "b", "c"], [0.5, 0.25, 0]))

    def test_against_brute_force(self):
        generator = random.Random(0)
        for runs in [2] * 60 + [3] * 10:
            lists, settings = random_lists(generator, runs), fusion.grid(runs, True)
            wanted = {f"d{n}" for n in generator.sample(range(14), generator.choice([1, 1, 2, 8]))}
            for setting, ranks in zip(settings, fusion.ranks(lists, settings, wanted)):
                expected = by_definition(lists, setting)
                self.assertEqual(fusion.fuse(lists, setting), (list(expected), list(map(float, expected.values()))))
                places = [(doc, rank) for rank, doc in enumerate(expected, 1) if doc in wanted]
                self.assertEqual(list(ranks.items()), places)


SETTINGS = [Setting("rrf", shares, 60) for shares in ((10, 0), (0, 10), (5, 5), (7, 3))]


class TuneTest(unittest.TestCase):
    def tune(self, *means, queries=40):
        generator = random.Random(0)
        values = [[mean + generator.uniform(-0.01, 0.01) for _ in range(queries)] for mean in means]
        return fusion.tune(SETTINGS, values, range(queries))

    def test_advice(self):
        for means, advice, advised in [
            ((0.4, 0.5, 0.4, 0.5), "single", 1),
            ((0.5, 0.4, 0.6, 0.6), "plain", 2),
            ((0.5, 0.4, 0.6, 0.7), "tuned", 3),
            ((0.5, 0.4, 0.3, 0.7), "tuned", 3),
        ]:
            tuning = self.tune(*means)
            self.assertEqual((tuning.advice, tuning.advised), (advice, advised))

    def test_a_plain_setting_that_trails_is_never_advised(self):
        plain = [0.5] * 19 + [0.0]
        tuning = fusion.tune(SETTINGS, [[0.5] * 20, [0.1] * 20, plain, [0.52] * 20], range(20))
        self.assertFalse(tuning.held_out.over_plain.clear)
        self.assertEqual(tuning.advice, "tuned")

    def test_of_equal_settings_the_simplest_wins(self):
        self.assertTrue(SETTINGS[fusion.tune(SETTINGS, [[1.0] * 8] * 4, range(8)).best].is_single)
        self.assertEqual(fusion.tune(SETTINGS[::-1], [[1.0] * 8] * 2 + [[0.0] * 8] * 2, range(8)).best, 1)

    def test_five_queries_are_too_few(self):
        tuning = self.tune(0.5, 0.4, 0.6, 0.7, queries=5)
        self.assertEqual((tuning.held_out, tuning.advice, tuning.best), (None, "single", 3))

    def test_a_query_never_chooses_its_own_setting(self):
        """Each further setting is perfect for one group and useless for the rest: nothing carries over."""
        groups = [query // 10 for query in range(60)]
        settings = SETTINGS[:3] + [Setting("minmax", (share, 10 - share)) for share in range(1, 7)]
        values = [[0.1] * 60] * 3 + [[float(group == own) for group in groups] for own in range(6)]
        grouped = fusion.tune(settings, values, groups)
        self.assertAlmostEqual(grouped.means[grouped.best], 1 / 6)
        self.assertEqual(grouped.held_out.mean, 0)
        self.assertAlmostEqual(grouped.held_out.over_best_single.delta, -0.1)
        self.assertGreater(fusion.tune(settings, values, range(60)).held_out.mean, 0)

    def test_the_single_run_is_held_out_too(self):
        """Each run wins one query of six, so whoever leaves that query out picks the other run."""
        tuning = fusion.tune(SETTINGS, [[1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0.5] * 6, [0] * 6], range(6))
        self.assertAlmostEqual(tuning.held_out.over_best_single.delta, 0.5 - 1 / 6)
        self.assertGreater(tuning.held_out.over_chosen_single.delta, 0.48)  # but for splits with both in one fold

    def test_held_out_against_brute_force(self):
        generator = random.Random(1)
        values = [[generator.random() for _ in range(30)] for _ in SETTINGS]
        groups = [query % 13 for query in range(30)]
        weights = [generator.randint(1, 5) for _ in groups]
        splitter, total = random.Random(0), 0
        for _ in range(25):
            shuffled = sorted(range(13), key=lambda _: splitter.random())
            for query, group in enumerate(groups):
                others = [n for n in range(30) if shuffled.index(groups[n]) % 5 != shuffled.index(group) % 5]
                chosen = max(values, key=lambda row: sum(row[n] * weights[n] for n in others))
                total += chosen[query] * weights[query]
        # A query of weight 0 changes nothing.
        tuning = fusion.tune(SETTINGS, [[9, *row] for row in values], ["idle", *groups], [0, *weights])
        self.assertAlmostEqual(tuning.held_out.mean, total / 25 / sum(weights))
        for mean, row in zip(tuning.means, values):
            self.assertAlmostEqual(mean, sum(v * w for v, w in zip(row, weights)) / sum(weights))


class ThresholdTest(unittest.TestCase):
    def test_directions(self):
        for scores, found in [([3, 3], []), ([3, 3, 1], [AT_LEAST]), ([-2, 0], [AT_MOST]), ([], [])]:
            self.assertEqual(threshold.directions(scores), set(found))
        self.assertEqual(threshold.directions([1, 3, 2]), {AT_LEAST, AT_MOST})

    def test_the_cut_is_the_mth_worst(self):
        for percent in (1, 5, 29, 57, 99):
            for n in (0, 1, 18, 19, 39, 99, 120):
                hits = random.Random(n).sample(range(1, n + 1), n)
                m = percent * (n + 1) // 100
                self.assertEqual(threshold.choose(hits, percent / 100, AT_LEAST), m or None)
                self.assertEqual(threshold.choose(hits, percent / 100, AT_MOST), n + 1 - m if m else None)
                self.assertEqual(n >= threshold.hits_needed(percent / 100), m > 0)

    def test_each_group_left_out_loses_at_most_the_share(self):
        """The promise itself: over every choice of the group that is new, the weight lost is within the share."""
        generator, lost_any = random.Random(0), 0
        for _ in range(40):
            rows = [(generator.randint(0, 30), group, weight) for group in range(15) for weight in (1, 3)]
            lost = 0
            for new in range(15):
                scores, groups, weights = zip(*(row for row in rows if row[1] != new))
                cut = threshold.choose(scores, 0.2, AT_LEAST, groups, weights)
                lost += sum(weight for score, group, weight in rows if group == new and score < cut)
            self.assertLessEqual(lost, 0.2 * 60)
            lost_any += lost
        self.assertGreater(lost_any, 0.15 * 60 * 40)

    def test_weights(self):
        """The unseen hit weighs 2, as the heaviest does, so 40% of 8 + 2 leaves 2 to lose."""
        hits = [1, 2, 3, 4, 5, 6]
        self.assertEqual(threshold.choose(hits, 0.4, AT_LEAST, weights=[1, 1, 1, 1, 2, 2]), 3)
        self.assertEqual(threshold.choose(hits, 0.4, AT_LEAST, weights=[2, 2, 1, 1, 1, 1]), 2)
        self.assertEqual(threshold.choose(hits, 0.2, AT_LEAST, weights=[0, 1, 1, 1, 1, 1]), 2)
        self.assertIsNone(threshold.choose(hits, 0.4, AT_LEAST, weights=[1, 1, 1, 1, 1, 50]))

    def test_counts_against_brute_force(self):
        generator = random.Random(0)
        for keep, sign in [(AT_LEAST, 1), (AT_MOST, -1)] * 30:
            good, bad = (generator.choices(range(8), k=generator.randint(1, 9)) for _ in range(2))
            hits, false = ([sign * score for score in scores] for scores in (good, bad))
            for cut in range(9):
                self.assertEqual(threshold.Scores(hits, keep).lost(sign * cut), sum(score < cut for score in good))
            self.assertEqual(threshold.cost_of_silence(hits, false, keep), sum(s < max(bad) + 1 for s in good))

    def test_spread(self):
        self.assertEqual(threshold.Scores(range(101), AT_LEAST).spread(5), [0, 25, 50, 75, 100])
