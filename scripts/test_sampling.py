"""Tests and intervals, against closed forms, brute force and seeded simulation."""

import itertools
import math
import random

from evallib.stats import sampling
from test_support import Case


def one_test(deltas, groups=None, permutation=False, weights=None):
    return sampling.Sample(groups or range(len(deltas)), weights).test(deltas, permutation)


def queries_needed(deltas, groups, family, weights=None):
    return sampling.Sample(groups, weights).queries_needed(deltas, family)


class StatisticsTest(Case):
    def test_t_distribution(self):
        for t in (0.01, 0.7, 3, 200):
            self.assertAlmostEqual(sampling.t_tails(t, 1), 1 - 2 * math.atan(t) / math.pi, places=12)
            self.assertAlmostEqual(sampling.t_tails(-t, 2), 1 - t / math.sqrt(2 + t * t), places=12)
        self.assertAlmostEqual(sampling.t_critical(0.05, 10**6), 1.96, places=3)

    def test_paired_t(self):
        # Mean 0.3 and variance 0.07. With two degrees of freedom, t = c * sqrt(2 / (1 - c * c)) holds the share c.
        error = math.sqrt(0.07 / 3)
        t, critical, power = 0.3 / error, 0.95 * math.sqrt(2 / (1 - 0.95**2)), 0.6 * math.sqrt(2 / (1 - 0.6**2))
        test = one_test([0.1, 0.2, 0.6])
        self.assertAlmostEqual(test.p, 1 - t / math.sqrt(2 + t * t))
        self.assertAlmostEqual(test.ci95[0], 0.3 - critical * error)
        self.assertAlmostEqual(test.detectable, (critical + power) * error)

    def test_cluster_robust_t(self):
        # Mean 0.25; the groups' residuals are -0.2 and 0.2, so the error is sqrt(2 * 0.08) / 4 = 0.1.
        self.assertAlmostEqual(one_test([0.1, 0.2, 0.3, 0.4], "aabb").p, 1 - 2 * math.atan(2.5) / math.pi)

    def test_exact_sign_flip_matches_brute_force(self):
        generator = random.Random(3)
        for size in range(2, 11):
            values = [generator.randint(-3, 5) for _ in range(size)]
            sums = [abs(sum(signed)) for signed in itertools.product(*[(v, -v) for v in values])]
            expected = sum(total >= abs(sum(values)) for total in sums) / len(sums)
            self.assertAlmostEqual(one_test([v / 10 for v in values], permutation=True).p, expected)

    def test_sampled_sign_flip_matches_the_binomial_and_is_never_zero(self):
        expected = 2 * sum(math.comb(43, wins) for wins in range(26, 44)) / 2**43
        self.assertAlmostEqual(one_test([1] * 26 + [-1] * 17, permutation=True).p, expected, delta=0.012)
        self.assertEqual(one_test([0.5] * 60, permutation=True).p, 1 / 20_001)

    def test_under_six_differing_units_give_no_verdict(self):
        # t is about the root of the number that differ, so p would be 0.045. Of 16 sign patterns, 2 are as extreme.
        test = one_test([-0.01] * 4 + [0] * 996)
        self.assertEqual((test.p, test.differing), (2 / 16, 4))
        test = one_test([-0.01] * 10 + [0.1, -0.1] + [0] * 988, [n // 2 for n in range(1000)])
        self.assertEqual((test.p, test.differing), (2 / 32, 5))

    def test_t_stands_when_six_differ_or_it_finds_nothing(self):
        # With m equal deltas among n, t * t = m * (n - 1) / (n - m).
        for m, n in ((6, 1000), (3, 1000), (4, 5)):
            t = math.sqrt(m * (n - 1) / (n - m))
            self.assertAlmostEqual(one_test([0.1] * m + [0] * (n - m)).p, sampling.t_tails(t, n - 1))

    def test_holm(self):
        # Constant deltas take the sign-flip p. The raw values are 1, 2/64 and 2/64.
        tests = sampling.holm([one_test([delta] * 6) for delta in (0, 0.1, -1)])
        self.assertEqual([test.p_adjusted for test in tests], [1, 6 / 64, 6 / 64])

    def test_false_verdicts_stay_near_five_percent(self):
        generator = random.Random(4)
        for sizes in ([1] * 40, [4] * 12, [30, 5, 3, 2, 1, 1], [20, 9, 5, 3, 2, 2, 1, 1, 1, 1]):
            groups, false = [group for group, size in enumerate(sizes) for _ in range(size)], 0
            for _ in range(1000):
                effects = [generator.gauss(0, 0.1) for _ in sizes]
                false += (
                    one_test([effects[g] + generator.gauss(0, 0.1) for g in groups], groups, max(sizes) > 1).p < 0.05
                )
            self.assertLess(false, 70, sizes)  # 5% and three standard errors


class WeightsTest(Case):
    DELTAS = (0.1, 0.0, 0.4, -0.2, 0.3, 0.0, 0.25, 0.05, 0.15)

    def test_the_error_of_each_unit_counts_when_it_is_wider(self):
        # Shares 1/2, 1/4, 1/4 and mean 0.3. The variance is 0.1^2 / (1/2) + 2 * 0.05^2 / (3/4), with two degrees
        # of freedom. Pooled, it would be 0.4^2 / 3 * 3/8 = 0.02.
        error = math.sqrt(0.02 + 0.005 / 0.75)
        t, critical, power = 0.3 / error, 0.95 * math.sqrt(2 / (1 - 0.95**2)), 0.6 * math.sqrt(2 / (1 - 0.6**2))
        alone = one_test([0.5, 0.1, 0.1], weights=[2, 1, 1])
        grouped = one_test([0.6, 0.2, 0.1, 0.1], "aabc", weights=[3, 1, 2, 2])
        for test in (alone, grouped):
            self.assertAlmostEqual(test.p, 1 - t / math.sqrt(2 + t * t))
            self.assertAlmostEqual(test.ci95[1], 0.3 + critical * error)
            self.assertAlmostEqual(test.detectable, (critical + power) * error)

    def test_the_pooled_error_counts_when_it_is_wider(self):
        # The heavy query lies on the mean, so its own residual is 0. The deltas' variance is 0.04.
        t = 0.3 / math.sqrt(0.04 * 3 / 8)
        self.assertAlmostEqual(one_test([0.3, 0.1, 0.5], weights=[2, 1, 1]).p, 1 - t / math.sqrt(2 + t * t))

    def test_equal_weights_change_nothing_and_zeros_drop_out(self):
        for groups, permutation in itertools.product(("abcdefghi", "aaabbcdef"), (False, True)):
            plain = one_test(self.DELTAS, groups, permutation)
            self.assertEqual(one_test(self.DELTAS, groups, permutation, [0.3] * 9), plain)
            self.assertEqual(one_test([1, 1, *self.DELTAS], "az" + groups, permutation, [0, 0] + [7] * 9), plain)

    def test_nearly_equal_weights_change_little(self):
        self.assertAlmostEqual(one_test(self.DELTAS, weights=[1 + 1e-9] + [1] * 8).p, one_test(self.DELTAS).p)

    def test_the_scale_of_the_weights_does_not_count(self):
        for permutation, scale in itertools.product((False, True), (1e-200, 1e200)):
            plain, scaled = (one_test(self.DELTAS, None, permutation, [n * s for n in range(9)]) for s in (1, scale))
            self.assertAlmostEqual(scaled.p, plain.p)

    def test_weight_on_one_query_or_none(self):
        self.assertIsNone(one_test(self.DELTAS, weights=[0] * 9).p)
        test = one_test(self.DELTAS, weights=[1] + [0] * 8)
        self.assertEqual((test.p, test.ci95, test.units), (1, None, 1))
        self.assertGreater(one_test(self.DELTAS, weights=[1e30] + [1] * 8).p, 0.05)

    def test_false_verdicts_with_zipf_weights_and_skewed_deltas(self):
        generator, weights = random.Random(5), [1 / rank for rank in range(1, 41)]
        false = 0
        for _ in range(1000):
            deltas = [d * generator.uniform(0.25, 1.75) for d in generator.choices((-0.4, 0.1, 0), (1, 4, 5), k=40)]
            test = one_test(deltas, weights=weights)
            false += test.p < 0.05 or not test.ci95[0] <= 0 <= test.ci95[1]
        self.assertLessEqual(false, 60)

    def test_sign_flips_cannot_overrule_the_weighted_t(self):
        deltas, weights = [0.5] + [0.01] * 9, [10] + [1] * 9  # flipping alone gives 2 / 1024
        self.assertGreater(one_test(deltas, permutation=True, weights=weights).p, 0.05)

    def test_heavy_queries(self):
        # The harmonic sums to 7, 8 and 100 are 2.5929, 2.7179 and 5.1874.
        self.assertEqual(sampling.heavy_queries([1 / rank for rank in range(100, 0, -1)]), 8)
        self.assertEqual(sampling.heavy_queries([1, 1, 4, 1, 1]), 1)
        for weights in ([], [0] * 9, [1] * 50, [1, 2, 3] * 20, [9] * 1000 + [1] * 9000):
            self.assertIsNone(sampling.heavy_queries(weights))


class QueriesNeededTest(Case):
    DELTAS = [0.15, -0.15] * 50

    def test_matches_statsmodels(self):
        # TTestPower().solve_power(delta / sd, alpha=0.05 / family, power=0.8), rounded up.
        for family, expected in ((1, (1786, 448, 74)), (4, (2538, 637, 105))):
            needed = queries_needed(self.DELTAS, range(100), family)
            self.assertEqual(needed, dict(zip(("0.01", "0.02", "0.05"), expected)))

    def test_counts_queries_and_not_groups(self):
        # Three copies of a query say no more than one.
        needed = queries_needed(self.DELTAS * 3, list(range(100)) * 3, 1)
        self.assertEqual(needed, {"0.01": 3 * 1786, "0.02": 3 * 448, "0.05": 3 * 74})

    def test_weights_cost_their_design_effect(self):
        # Weights 1 and 3 have a mean square of 5 and a squared mean of 4.
        needed = queries_needed(self.DELTAS, range(100), 1, [1, 1, 3, 3] * 25)
        self.assertAlmostEqual(needed["0.01"] / 1786, 5 / 4, delta=0.02)

    def test_enough_for_six_to_differ(self):
        self.assertEqual(queries_needed([0.01, -0.01] * 5 + [0] * 990, range(1000), 1)["0.05"], 600)

    def test_none_when_it_cannot_be_said(self):
        for deltas in ([], [0] * 50, [0.1] * 50, [0.1, 0.3, -0.2], [0.1] * 5 + [0] * 95):
            self.assertIsNone(queries_needed(deltas, range(len(deltas)), 1))
        self.assertIsNone(queries_needed(self.DELTAS, range(100), 1, [1 / n for n in range(1, 101)]))
