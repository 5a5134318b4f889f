"""What users stored with a released version must still open.

assets/fixtures holds synthetic files as each format version wrote them. Add a folder for a new
version; never rewrite an old one.
"""

import json

import evaluate
import gate
import label
from test_support import EXAMPLE, ROOT, Case

V1 = ROOT / "assets" / "fixtures" / "v1"


def key_paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from key_paths(inner, (*path, key))


class VersionOneTest(Case):
    def test_report_gates_a_new_one_which_keeps_its_keys(self):
        runs = [f"--run={EXAMPLE / name}.jsonl" for name in ("fulltext", "hybrid")]
        new = self.folder / "new.json"
        self.call(evaluate, "--qrels", EXAMPLE / "qrels.jsonl", *runs, "--k", 3, "--significance", "--output-json", new)
        rules = ["--max-drop", "ndcg@3=0", "--max-category-drop", "map@3=0", "--max-p95", 20, "--max-unanswered", 1]
        self.assertEqual(self.call(gate, new, "--previous", V1 / "report.json", *rules).code, 0)
        self.assertEqual(self.call(gate, V1 / "report.json", *rules).code, 1)
        old_keys, new_keys = (set(key_paths(json.loads(path.read_bytes()))) for path in (V1 / "report.json", new))
        self.assertEqual(old_keys - new_keys, set())

    def test_sheet_merges(self):
        self.call(label, "merge", "--sheet", V1 / "sheet.csv", "--output", self.folder / "labels.jsonl")
        grades = {"007": 3, "1E5": 2, "1234567890123456789": 1, "=1+1": 0, " 文档": 4}
        self.assertEqual(
            [json.loads(line) for line in self.read("labels.jsonl").splitlines()],
            [
                {"query_id": "010", "query": "合成示例 (synthetic)", "relevance": grades},
                {"query_id": "q2", "query": "=synthetic", "relevance": {}},
            ],
        )
