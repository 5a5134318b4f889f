"""A misspelt field of a core type must fail mypy in every part of evallib."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, require

TYPES = ["Options", "Query", "Labels", "Run", "Ranking", "Answer", "Evaluation"]
PARTS = ["read", "match", "analyses", "write", "collect", "labelling"]
PROBE = f"from ..core import {', '.join(TYPES)}\n" + "".join(
    f"def probe_{name}(value: {name}) -> object:\n    return value.misspelt\n" for name in TYPES
)

with tempfile.TemporaryDirectory() as scratch:
    scripts = Path(shutil.copytree(ROOT / "scripts", Path(scratch, "scripts")))
    probes = [scripts / "evallib" / part / "probe.py" for part in PARTS]
    for probe in probes:
        probe.write_text(PROBE)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", *probes], cwd=scripts, capture_output=True, text=True
    )
caught = done.stdout.count('has no attribute "misspelt"')
require(caught == len(TYPES) * len(PARTS), f"mypy caught {caught} misspelt fields:\n{done.stdout}")
print(f"mypy caught all {caught} misspelt fields")
