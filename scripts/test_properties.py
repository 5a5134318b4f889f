"""Seeded properties, and a quick fuzz of every reader: a result or exit 2, never a traceback."""

import contextlib
import io
import json
import random

import gate
import label
from eval_runner import EvalCase, EvalRunner
from test_formats import LABEL_FILES, LABELS, RUN, RUN_FILES
from test_support import Case, as_records, jsonl, random_case

SPLICES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \",-.:;[]{}|#'09e\xff"),
    b"",
    b"null",
    b"NaN",
    b"1e999",
    b"\\ud800",
    b"true",
    b"[]",
    b"{}",
]


def damaged(generator, text):
    data = text.encode()
    for _ in range(generator.randint(1, 3)):
        at, other = generator.randrange(len(data) + 1), generator.randrange(len(data) + 1)
        data = data[:at] + generator.choice([*SPLICES, data[other : other + 12]]) + data[at + generator.randrange(4) :]
    return data


def junk(generator, depth=3):
    kind = generator.randrange(3 if depth else 1)
    if kind == 0:
        return generator.choice([None, True, 0, -1, 1.5, 10**400, float("nan"), "", "a", "\ud800"])
    items = [junk(generator, depth - 1) for _ in range(generator.randrange(3))]
    return items if kind == 1 else {generator.choice(["id", "ids", "doc_ids", "error", "x"]): item for item in items}


class PropertyTest(Case):
    def test_bounds_order_format_and_swap(self):
        generator = random.Random(6)
        for _ in range(40):
            labels, old, new = random_case(generator)
            flags = f"--k {generator.randint(1, 6)},8 --significance permutation"
            report = self.report(labels, old, new, flags=flags)
            for row in report["runs"]["b"]["per_query"].values():
                self.assertTrue(all(value is None or 0 <= value <= 1 for key, value in row.items() if "@" in key))
            shuffled = [dict(generator.sample(list(data.items()), len(data))) for data in (labels, old, new)]
            self.assertEqual(self.report(*shuffled, flags=flags), report)
            lines = [f"{q} Q0 {doc} {n} {-n} t\n" for q, docs in new.items() for n, doc in enumerate(docs)]
            other = self.report(
                json.dumps(labels), json.dumps(old), "".join(generator.sample(lines, len(lines))), flags=flags
            )
            self.assertEqual(other["comparisons"], report["comparisons"])
            forth, back = report["comparisons"]["b"], self.report(labels, new, old, flags=flags)["comparisons"]["b"]
            self.assertEqual(
                ({key: -delta for key, delta in back["delta"].items()}, back["wins"]), (forth["delta"], forth["losses"])
            )
            self.assertAlmostEqual(back["evidence"]["label_range"][0], -forth["evidence"]["label_range"][1])


class FuzzTest(Case):
    def assertOutcomes(self, attempt, times, expected):
        generator = random.Random(7)
        self.assertEqual({attempt(generator) for _ in range(times)}, expected)

    def test_labels(self):
        texts = [jsonl(as_records(LABELS, "relevance")), *LABEL_FILES.values()]
        self.assertOutcomes(lambda g: self.evaluate(damaged(g, g.choice(texts)), RUN).code, 400, {0, 2})

    def test_runs(self):
        texts = [jsonl(as_records(RUN, "doc_ids")), *RUN_FILES.values()]
        self.assertOutcomes(lambda g: self.evaluate(LABELS, RUN, damaged(g, g.choice(texts))).code, 400, {0, 2})

    def test_sheets(self):
        def attempt(generator):
            sheet = self.write(
                "s.csv", damaged(generator, 'query_id,doc_id,grade,query\nq,\'007,1,"a,b"\nr,"\'""a""",,问\n')
            )
            return self.call(label, "merge", "--sheet", sheet, "--output", self.folder / "merged.jsonl").code

        self.assertOutcomes(attempt, 300, {0, 2})

    def test_replies(self):
        def attempt(generator):
            cases = [EvalCase(name, "", name, ["a"]) for name in "qr"]
            summary = EvalRunner(cases, lambda query, _: junk(generator) if query == "q" else []).run()
            return len(summary.report["runs"]["search"]["coverage"]["failed_queries"])

        with contextlib.redirect_stderr(io.StringIO()):
            self.assertOutcomes(attempt, 300, {0, 1})

    def test_gate_input(self):
        labels = [{**record, "category": "c"} for record in as_records(LABELS, "relevance")]
        text = json.dumps(self.report(labels, RUN, [{"query_id": "q1", "doc_ids": ["007"], "latency_ms": 1}]))
        rules = (
            "--max-drop ndcg@10=0 --max-category-drop hit@10=0 --min hit@10=1 --max-p95 5 --max-unanswered 0".split()
        )

        def attempt(generator):
            report = node = json.loads(text)
            key = generator.choice(["runs", "runs", "comparisons"])
            while isinstance(node[key], dict) and node[key] and generator.random() < 0.8:
                node, key = node[key], generator.choice(list(node[key]))
            node[key] = junk(generator)
            data = json.dumps(report) if generator.random() < 0.8 else damaged(generator, text)
            return self.call(gate, self.write("r.json", data), *rules).code

        self.assertOutcomes(attempt, 400, {1, 2})
