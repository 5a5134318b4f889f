"""The manual's commands and examples run as written, so that they cannot drift."""

import contextlib
import io
import os
import re
import shlex

from evallib.read import keys
from test_support import ROOT, Case


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(f"```{language}\n(.*?)```", page(name), re.DOTALL)


class ManualTest(Case):
    def run_commands(self, name):
        """Run a page's commands in order, from the scratch folder, and return the scripts that they name."""
        scripts = []
        for line in "".join(blocks(name, "sh")).replace("\\\n", "").splitlines():
            program, script, *words = shlex.split(line)
            if program == "python3" and script != "-m":
                words = [re.sub(r"(\$SKILL/)?assets/", lambda _: f"{ROOT}/assets/", word) for word in words]
                scripts.append(script.rpartition("/")[2])
                result = self.spawn(scripts[-1], *words)
                self.assertEqual(result.code, 0, f"{line}\n{result.err}")
        return set(scripts)

    def test_skill(self):
        self.assertEqual(self.run_commands("SKILL.md"), {"evaluate.py", "eval_runner.py", "label.py", "gate.py"})

    def test_readme_and_its_excerpt(self):
        self.assertIn("evaluate.py", self.run_commands("README.md"))
        excerpt = re.findall("^> (.+)", page("README.md"), re.MULTILINE)
        self.assertGreater(len(excerpt), 3)
        for line in excerpt:
            self.assertIn(line, self.read("out/report.md"))
        self.assertIn("python3 -m unittest discover -s scripts -p 'test_*.py' -v", page("README.md"))

    def test_runner_page(self):
        self.assertEqual(self.run_commands("references/runner.md"), {"eval_runner.py"})
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
            exec(blocks("references/runner.md", "python")[0], {})
        self.assertIn("Hit@5", out.getvalue())

    def test_python_page(self):
        first, gate, beside = blocks("references/python.md", "python")
        with contextlib.redirect_stdout(io.StringIO()) as out:
            exec(first + gate, {})
        self.assertIn("new scores higher than old", out.getvalue())
        (self.folder / "site" / "evaluate").mkdir(parents=True)
        self.write("site/evaluate/__init__.py", "OWNER = 'theirs'")
        script = self.write("notebook.py", f"SKILL = {str(ROOT)!r}\n{beside}print(evaluate.OWNER, report)")
        result = self.spawn(script, env={**os.environ, "PYTHONPATH": str(self.folder / "site")})
        self.assertRegex(result.out, r"(?s)^theirs .*mine has nDCG@10 1.0000", result.err)

    def test_native_records(self):
        self.assertEqual(self.mean(*blocks("references/data-format.md", "json"))["mrr@10"], 0.5)

    def test_alias_table_is_the_codes(self):
        rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", page("references/other-formats.md"), re.MULTILINE)
        listed = {native: re.findall(r"`(\w+)`", names) for native, names in rows}
        self.assertEqual(listed, {native: re.findall(r"\w+", names) for native, names in keys.ALIASES.items()})
