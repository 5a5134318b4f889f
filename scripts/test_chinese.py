"""--lang zh: the catalogue is complete, and no English reaches the report."""

import ast
import json
import re
import string

import gate
import label
from test_support import ROOT, SCRIPTS, Case

PARTS = [json.loads(path.read_bytes()) for path in (ROOT / "assets" / "zh").glob("*.json")]
CATALOGUE = {english: chinese for part in PARTS for english, chinese in part.items()}
TERMS = set(
    "Precision Recall MRR nDCG Hit MAP JSON JSONL CSV TSV TREC MS MARCO Holm CR ms id text "
    "DCG queue Jaccard RBO bpref ERR RBP Judged Text IoU Context chars context "
    "report json eval runner label py merge depth order file field significance group since".split()
)
# The functions that take a sentence or a format's name, and as which argument.
PLACES = {"say": 0, "self": 0, "tally": 0, "Message": 1, "Layout": 0, "Parsed": 0, "origin": 0, "_from_data": 1}


def templates():
    """Every sentence in the source that can reach a report."""
    for path in set(SCRIPTS.rglob("*.py")) - set(SCRIPTS.glob("test_*")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            found = None
            if isinstance(node, ast.Call) and node.args:
                called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
                place = PLACES.get(called)
                found = None if place is None or place >= len(node.args) else node.args[place]
            elif isinstance(node, ast.Assign) and re.search(r"(template|_NOTE)$", ast.unparse(node.targets[0])):
                found = node.value
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith("TEMPLATES"):
                yield from ast.literal_eval(node.value).values()
            for option in (found.body, found.orelse) if isinstance(found, ast.IfExp) else (found,):
                if isinstance(option, ast.Constant) and option.value:
                    yield option.value


def fields(template):
    return {(name, spec) for _, name, spec, _ in string.Formatter().parse(template) if name and "|" not in spec}


class ChineseTest(Case):
    def test_catalogue_has_every_sentence_and_no_other(self):
        self.assertEqual(set(templates()) ^ set(CATALOGUE), set())

    def test_a_sentence_has_one_translation(self):
        for part in PARTS:
            self.assertEqual(part, {english: CATALOGUE[english] for english in part})

    def test_translations_keep_their_figures(self):
        for english, chinese in CATALOGUE.items():
            self.assertEqual(fields(english), fields(chinese), english)

    def test_translations_are_safe_markdown(self):
        for chinese in CATALOGUE.values():
            self.assertNotIn("~", chinese)
            for bold, after in re.findall(r"\*\*(.+?)\*\*(.?)", chinese):
                self.assertNotIn(bold[-1], "。，：；！？、）")
                self.assertIn(after, ("", "：", "，", "（", "。"))

    def test_the_gate_and_the_label_commands(self):
        self.report({"1": {"2": 1}}, {"1": ["2"]}, {"1": ["3", "2"]})
        rules = ["--max-query-drop=mrr@10=0.1", "--max-empty=0", "--lang=zh"]
        lines = self.call(gate, self.folder / "report.json", *rules).out.splitlines()
        self.assertIn("- FAIL `b` max-query-drop mrr@10=0.1: 对比 `a`，1 条查询中有 1 条超限", lines[0])
        sheet, run = self.folder / "sheet.csv", self.folder / "b.run"
        self.assertIn("已列出 2 个", self.call(label, "queue", "--run", run, "--output", sheet, "--lang=zh").out)
        merged = self.call(label, "merge", "--sheet", sheet, "--output", self.folder / "out", "--lang=zh")
        self.assertIn("2 行未评", merged.out)

    def test_no_english_in_a_full_report(self):
        labels = [
            {"query_id": n, "category": "甲乙"[n % 2] if n else None, "group": n % 7, "relevance": {"1": n % 3, "2": 0}}
            for n in range(30)
        ]
        old = [{"query_id": n, "doc_ids": ["1", "2"], "latency_ms": 2, "filter": "甲"} for n in range(30)]
        new = [{"query_id": n, "doc_ids": ["3", "1"][: n % 4], "filter": "乙"} for n in range(28)]
        new.append({"query_id": 28, "doc_ids": [], "error": "超时"})
        trec = "标题\n" + "".join(f"{n} Q0 {d} {d} 1.0 x\n" for n in range(31) for d in (1, 2))
        labels = self.file("标注", labels, "relevance")
        result = self.evaluate(
            labels, old, new, trec, flags="--lang zh --significance --ignore-unknown-queries --order score"
        )
        self.assertEqual(result.code, 0, result.err)
        markdown = re.sub(r"`[^`\n]+`", "", self.read("report.md"))
        terminal = (result.out + result.err).replace(str(self.folder), "").replace("warning:", "")
        for text in (markdown, re.sub(r"\b[0-9a-f]{16}\b|\.md\b", "", terminal)):
            self.assertEqual(set(re.findall("[A-Za-z]{2,}", text)) - TERMS, set())
        self.assertIn("最严重的退步", markdown)

    def test_report_json_is_the_same_in_every_language(self):
        data = {"q": {"a": 1}, "r": {"a": 1}}, {"q": ["a"]}
        self.assertEqual(self.report(*data), self.report(*data, flags="--lang zh"))
