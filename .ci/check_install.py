"""Install the committed skill both ways, outside the checkout, and run it there with site-packages off."""

from __future__ import annotations

import ast
import os
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import yaml
from common import ROOT, call, require

NAME = "retrieval-eval"
TOP_LEVEL = {"SKILL.md", "README.md", "LICENSE", "scripts", "references", "assets"}


def check_front_matter(skill: Path) -> None:
    text = (skill / "SKILL.md").read_text(encoding="utf-8")
    matter = yaml.safe_load(text.split("---\n")[1])
    allowed = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    require(text.startswith("---\n") and matter.keys() <= allowed and matter["name"] == skill.name, "front matter")
    require(re.fullmatch("[^<>]{1,1024}", matter["description"]) and len(matter["compatibility"]) <= 500, "description")
    require(all(isinstance(value, str) for value in matter["metadata"].values()), "metadata must be strings")
    require(len(text.encode()) < 10_000, "SKILL.md must stay under 3,000 tokens")


def check_links(skill: Path) -> None:
    for page in skill.rglob("*.md"):
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / (target or page.name)
            require(linked.exists(), f"{page.name} links to {target}")
            headings = re.findall("^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
            slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            require(anchor in slugs, f"{page.name} links to {target}#{anchor}")
    for index in ("SKILL.md", "README.md"):
        text = (skill / index).read_text(encoding="utf-8")
        for page in (skill / "references").iterdir():
            require(f"(references/{page.name}" in text, f"{index} does not link to {page.name}")


def check_imports(skill: Path) -> None:
    """The standard library alone, in the tests too. test_shape.py holds the direction of our own imports."""
    ours = {path.stem for path in (skill / "scripts").iterdir()}
    require(ours.isdisjoint(sys.stdlib_module_names), "a script hides a standard module")
    for file in (skill / "scripts").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        foreign = {name.split(".")[0] for name in names} - sys.stdlib_module_names - ours
        require(not foreign, f"{file.name} imports {foreign}")


def check_commands(skill: Path, work: Path) -> None:
    """Run all four commands from another folder, while the skill's own is read-only."""
    files = sorted(skill.rglob("*"))
    call(["chmod", "-R", "a-w", skill])
    work.mkdir()
    # Root ignores permissions, unless it gives up that power.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 and shutil.which("setpriv") else []
    example = skill / "assets" / "example"
    runs = [f"--run={example / name}.jsonl" for name in ("fulltext", "hybrid")]
    for name, *flags in [
        ["evaluate", f"--qrels={example}/qrels.jsonl", *runs, "--significance", "--lang=zh", "--output-json=r.json"],
        ["evaluate", *runs, "--output-html=r.html"],
        ["gate", "r.json", "--max-drop=ndcg@10=0.5"],
        ["label", "queue", *runs, "--output=sheet.csv"],
        ["eval_runner", f"--cases={example}/eval_cases.json", f"--retriever=r={example}/search.py:ngram"],
    ]:
        call([*plain_user, sys.executable, "-I", "-S", skill / "scripts" / f"{name}.py", *flags], cwd=work)
    require((work / "out" / "report.md").exists(), "no report")
    require(not plain_user or sorted(skill.rglob("*")) == files, "the read-only folder changed")
    call(["chmod", "-R", "u+w", skill])


def main(home: Path) -> None:
    zipped, cloned = home / ".claude" / "skills" / NAME, home / ".agents" / "skills" / NAME
    call(["git", "archive", "--format=zip", f"--prefix={NAME}/", "-o", home / "skill.zip", "HEAD"], cwd=ROOT)
    with zipfile.ZipFile(home / "skill.zip") as archive:
        archive.extractall(zipped.parent)
    call(["git", "clone", "-q", ROOT.as_uri(), cloned])
    for way, skill in (("zip", zipped), ("clone", cloned)):
        require({path.name for path in skill.iterdir() if path.name[0] != "."} == TOP_LEVEL, "the top level")
        check_front_matter(skill)
        check_links(skill)
        check_imports(skill)
        check_commands(skill, home / way)
        print(f"installed from a {way}: front matter, links, imports and commands are sound")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(suffix=" 技能") as scratch:
        main(Path(scratch))
