"""Tests, intervals and the label range, against closed forms and brute force."""

import itertools
import math
import random

import evidence
from test_support import Case, random_case

GAINS = {"exponential": lambda grade: 2**grade - 1, "linear": lambda grade: grade}


def one_test(deltas, groups=None, permutation=False):
    return evidence._test_family([deltas], groups or range(len(deltas)), permutation)[0]


def ndcg(grades, ranking, k, gain):
    def dcg(values):
        return sum(gain(grade) / math.log2(rank + 2) for rank, grade in enumerate(values[:k]))

    return dcg([grades.get(doc, 0) for doc in ranking]) / dcg(sorted(grades.values(), reverse=True))


def outcomes(wins, losses, ties=0, **extra):
    """Labels and two runs in which each query is won, lost or tied outright."""
    results = [(["z"], ["a"])] * wins + [(["a"], ["z"])] * losses + [(["a"], ["a"])] * ties
    labels = [
        {"query_id": n, "relevance": {"a": 1, "z": 0}, **{key: f(n) for key, f in extra.items()}}
        for n in range(len(results))
    ]
    return labels, *({n: pair[side] for n, pair in enumerate(results)} for side in (0, 1))


class StatisticsTest(Case):
    def test_t_distribution(self):
        for t in (0.01, 0.7, 3, 200):
            self.assertAlmostEqual(evidence._t_tails(t, 1), 1 - 2 * math.atan(t) / math.pi, places=12)
            self.assertAlmostEqual(evidence._t_tails(-t, 2), 1 - t / math.sqrt(2 + t * t), places=12)
        self.assertAlmostEqual(evidence._t_critical(0.05, 10**6), 1.96, places=3)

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

    def test_holm(self):
        # Constant deltas take the sign-flip p. The raw values are 1, 2/64 and 2/64.
        tests = evidence._test_family([[0] * 6, [0.1] * 6, [-1] * 6], range(6), permutation=False)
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


class VerdictTest(Case):
    def evidence(self, *data, flags="--significance"):
        self.last = self.report(*data, flags=flags)
        return self.last["comparisons"]["b"]["evidence"]

    def test_verdicts(self):
        for counts, verdict in [
            ((6, 0), "better"),
            ((0, 6), "worse"),
            ((4, 3), "inconclusive"),
            ((5, 0), "too_few_queries"),
            ((1, 0), "too_few_queries"),
        ]:
            self.assertEqual(self.evidence(*outcomes(*counts))["verdict"], verdict)
            self.assertEqual("could detect" in self.read("report.md"), verdict == "inconclusive")

    def test_verdict_uses_the_adjusted_p(self):
        labels, old, new = outcomes(6, 0)
        self.assertEqual(self.evidence(labels, old, new, old)["verdict"], "inconclusive")

    def test_identical_runs(self):
        found = self.evidence(*outcomes(0, 0, 8))
        self.assertEqual((found["verdict"], found["reversal"]), ("inconclusive", None))
        self.assertEqual({test["p"] for test in found["tests"].values()}, {1})

    def test_groups_are_flipped_whole_by_default(self):
        found = self.evidence(*outcomes(12, 0, group=lambda n: n // 2))
        self.assertEqual((found["method"], found["tests"]["ndcg@10"]["p"]), ("permutation", 2 / 64))
        self.assertNotIn("uneven_groups", self.codes(self.last))
        self.assertEqual(self.evidence(*outcomes(12, 0, group=lambda n: n // 3))["verdict"], "too_few_queries")

    def test_uneven_groups_warn(self):
        found = self.evidence(*outcomes(30, 6, group=lambda n: max(n, 29)), flags="--significance t")
        self.assertEqual(found["method"], "t")
        self.assertIn("uneven_groups", self.codes(self.last))

    def test_verdict_sentence_says_when_the_loser_is_less_judged(self):
        labels, old, _ = outcomes(0, 8)
        result = self.evaluate(labels, old, {n: ["x", "a"] for n in range(8)}, flags="--significance")
        self.assertRegex(result.out, "Verdict: worse .* b is far less judged than a")

    def test_one_run(self):
        self.assertIn("nothing_to_compare", self.codes(self.report(*outcomes(1, 0)[:2], flags="--significance")))


class LabelRangeTest(Case):
    def test_range_matches_brute_force_and_reversal_flips_the_sign(self):
        generator, reversed_cases = random.Random(5), 0
        for _ in range(150):
            labels, old, new = random_case(generator, generator.randint(1, 3), 7, generator.randint(1, 4))
            k, name, threshold = generator.randint(1, 3), generator.choice(list(GAINS)), generator.choice([1, 1, 2])
            scored = [query for query, grades in labels.items() if max(grades.values()) >= threshold]
            if not scored:
                continue
            top = max(max(grades.values()) for grades in labels.values())
            bounds = []
            for query in scored:
                lists = old.get(query, [])[:k], new.get(query, [])[:k]
                free = sorted({*lists[0], *lists[1]} - labels[query].keys())
                gradings = [
                    {**labels[query], **dict(zip(free, g))} for g in itertools.product(range(top + 1), repeat=len(free))
                ]
                deltas = [ndcg(g, lists[1], k, GAINS[name]) - ndcg(g, lists[0], k, GAINS[name]) for g in gradings]
                bounds.append((min(deltas), max(deltas)))
            low, high = (sum(side) / len(scored) for side in zip(*bounds))
            flags = f"--k {k} --gain {name} --min-grade {threshold} --significance"
            comparison = self.report(labels, old, new, flags=flags)["comparisons"]["b"]
            delta, found = comparison["delta"][f"ndcg@{k}"], comparison["evidence"]
            self.assertAlmostEqual(found["label_range"][0], low, places=10)
            self.assertAlmostEqual(found["label_range"][1], high, places=10)
            self.assertEqual(bool(found["reversal"]), abs(delta) > 1e-9 and low < -1e-9 and high > 1e-9)
            if found["reversal"]:
                for label in found["reversal"]:
                    self.assertNotIn(label["doc_id"], labels[label["query_id"]])
                    labels[label["query_id"]][label["doc_id"]] = label["grade"]
                after = self.report(labels, old, new, flags=flags)["comparisons"]["b"]["delta"][f"ndcg@{k}"]
                self.assertLess(after * delta, 0)
                reversed_cases += 1
        self.assertGreater(reversed_cases, 20)
