"""What the checks in this folder share. Importing it also lets them import the product."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "scripts"))


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def script(name: str, arguments: Sequence[object], skill: Path = ROOT) -> list[str]:
    return [sys.executable, str(skill / "scripts" / name), *map(str, arguments)]


def call(command: Sequence[object], code: int = 0, **options: Any) -> str:
    """Run a command that must give that exit code. Return its stdout, or the stderr of a refusal."""
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    require(done.returncode == code, f"{command} exited with {done.returncode}:\n{done.stderr}")
    return str(done.stderr if code == 2 else done.stdout)


def evaluate(arguments: Sequence[object]) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        call(script("evaluate.py", [*arguments, "--output-json", report]))
        return json.loads(report.read_text(encoding="utf-8"))


def release(commit: str, folder: Path) -> Path:
    """Unpack the skill as it was released."""
    call(["git", "archive", f"--prefix={commit}/", "--output", folder / "release.tar", commit], cwd=ROOT)
    call(["tar", "xf", "release.tar"], cwd=folder)
    return folder / commit


def read_jsonl(path: Path) -> list[Any]:
    return list(map(json.loads, path.read_bytes().splitlines()))


def by_query(path: Path, key: str) -> dict[str, Any]:
    return {record["query_id"]: record[key] for record in read_jsonl(path)}


def write_jsonl(path: Path, records: Iterable[object]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path
