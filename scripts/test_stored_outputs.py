"""Whole outputs, byte for byte, so that moving code cannot change them unseen.

They show that nothing changed, not that it is right; the other tests do that. After a change that
is meant, run this file as a script to store them again, and read the difference.
"""

import random
import unittest

from test_support import EXAMPLE, ROOT, Case, random_case

STORED = ROOT / "assets" / "fixtures" / "outputs"


def awkward():
    """Synthetic labels with groups and markup, and runs that fail, filter, repeat and lack queries."""
    labels, old, new = random_case(random.Random(11), queries=12)
    records = [
        {"query_id": q, "query": f"合成 `{q}` | **x**", "category": ["a|b", "中文", None][n % 3], "group": n // 2}
        | {"relevance": grades}
        for n, (q, grades) in enumerate(labels.items())
    ]
    old = [{"query_id": q, "doc_ids": docs, "latency_ms": len(docs) / 3, "filter": {"x": 1}} for q, docs in old.items()]
    new = [{"query_id": q, "doc_ids": docs + docs[:1], "filter": {"x": len(docs) % 2}} for q, docs in new.items()]
    new[1]["error"] = "timeout <b>"
    return records, old, new


def foreign():
    """Synthetic TREC labels, a TREC run with ties, and a table with a title."""
    labels, old, new = random_case(random.Random(12), queries=7)
    return (
        "".join(f"{q} 0 {doc} {grade or -1}\n" for q, grades in labels.items() for doc, grade in grades.items()),
        "".join(f"{q} Q0 {doc} {n} {-(n // 2)} t\n" for q, docs in old.items() for n, doc in enumerate(docs)),
        "Week 12\nqid;docno;rank\n" + "".join(f"{q};{d};{n}\n" for q in new for n, d in enumerate(new[q], 1)),
    )


FILES = [EXAMPLE / f"{name}.jsonl" for name in ("qrels", "fulltext", "hybrid")]
CASES = {
    "example": (FILES, "--k 3"),
    "example-zh": (FILES, "--k 3 --significance --lang zh --note 合成数据"),
    "awkward": (awkward(), "--k 3,5 --dedupe --significance"),
    "foreign": (foreign(), "--k 4 --gain linear --min-grade 2"),
    "one-run": (awkward()[:2], "--k 2"),
}


class StoredOutputTest(Case):
    store = False

    def test_unchanged(self):
        for name, (inputs, flags) in CASES.items():
            result = self.evaluate(*inputs, flags=flags)
            console = (result.err + result.out).replace(str(self.folder / "x")[:-1], "")
            for ending, text in {
                "json": self.read("report.json"),
                "md": self.read("report.md"),
                "txt": console,
            }.items():
                path = STORED / f"synthetic-{name}.{ending}"
                if self.store:
                    path.write_bytes(text.encode())
                with self.subTest(path.name):
                    self.assertEqual(text, path.read_bytes().decode())


if __name__ == "__main__":
    StoredOutputTest.store = True
    unittest.main()
