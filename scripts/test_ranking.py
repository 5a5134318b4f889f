"""The best of many runs, against worked cases and seeded simulation."""

import math
import random
from statistics import fmean

from evallib.stats.ranking import held_out_delta, tied_with_best
from test_support import Case


def behind(t, size=10):
    """A run that trails a run of zeros with this t statistic."""
    return [0.1 * sign - t * 0.1 / math.sqrt(size - 1) for sign in (1, -1) * (size // 2)]


def equal_runs(generator, runs, queries):
    return [[generator.random() for _ in range(queries)] for _ in range(runs)]


class TiedTest(Case):
    def test_rivals_share_a_one_sided_five_percent(self):
        # From the table, for 9 degrees of freedom: 1.833 leaves 5% in one tail, 2.262 leaves 2.5%.
        self.assertEqual(tied_with_best([behind(1.82), [0] * 10], range(10)), [True, True])
        self.assertEqual(tied_with_best([behind(1.84), [0] * 10], range(10)), [False, True])
        self.assertEqual(tied_with_best([behind(2.25), [0] * 10, behind(2.27)], range(10)), [True, True, False])

    def test_copies_are_one_rival(self):
        self.assertEqual(tied_with_best([behind(1.84)] + [[0] * 10] * 3, range(10)), [False, True, True, True])

    def test_all_tie_without_evidence(self):
        for runs in ([[], []], [[0] * 5, [1] * 5], [[0.5] * 9] * 2, [[0] * 99, [0.1] * 4 + [0] * 95]):
            self.assertEqual(tied_with_best(runs, range(len(runs[0]))), [True, True])

    def test_a_group_counts_once(self):
        runs = [behind(1.5) * 4, [0] * 40]
        self.assertEqual(tied_with_best(runs, range(40)), [False, True])
        self.assertEqual(tied_with_best(runs, list(range(10)) * 4), [True, True])

    def test_weights_choose_the_winner(self):
        runs = [[1] * 20 + [0] * 80, [0] * 20 + [1] * 80]
        self.assertEqual(tied_with_best(runs, range(100)), [False, True])
        self.assertEqual(tied_with_best(runs, range(100), [50] * 20 + [1] * 80), [True, False])

    def test_holds_the_best_of_equal_runs(self):
        generator = random.Random(1)
        held = sum(tied_with_best(equal_runs(generator, 6, 25), range(25))[0] for _ in range(600))
        self.assertGreaterEqual(held, 0.93 * 600)


class HeldOutTest(Case):
    def test_a_run_that_always_wins_keeps_its_gain(self):
        runs = [[0.2] * 7, [0.1] * 7, [0.3] * 6 + [0.9]]
        self.assertAlmostEqual(held_out_delta(runs, range(7)), 1.3 / 7)
        self.assertAlmostEqual(held_out_delta(runs, range(7), [0] + [1] * 5 + [5]), (0.5 + 3.5) / 10)

    def test_a_gain_within_one_group_is_not_kept(self):
        runs = [[0] * 60, [1] * 10 + [0] * 50]
        self.assertEqual(held_out_delta(runs, [n // 10 for n in range(60)]), 0)
        self.assertAlmostEqual(held_out_delta(runs, range(60)), 1 / 6, delta=0.01)

    def test_too_few_units(self):
        self.assertIsNone(held_out_delta([[0] * 10, [1] * 10], "aabbccddee"))

    def test_near_zero_for_equal_runs_where_the_plain_gain_is_not(self):
        generator = random.Random(2)
        trials = [equal_runs(generator, 8, 30) for _ in range(300)]
        plain = [max(map(fmean, runs)) - fmean(runs[0]) for runs in trials]
        held_out = [held_out_delta(runs, range(30)) for runs in trials]
        self.assertGreater(fmean(plain), 0.06)  # the best of 8 is 1.42 errors of 0.053 ahead
        self.assertAlmostEqual(fmean(held_out), 0, delta=0.012)
        self.assertTrue(all(kept <= gain + 1e-9 for kept, gain in zip(held_out, plain)))
        self.assertEqual(held_out_delta(trials[0], range(30)), held_out[0])
