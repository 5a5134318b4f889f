"""Add finished runs to --history, as FOLDER/NAME/<UTC time>.jsonl. No file there is ever changed or replaced.

A run is written under a hidden name and then renamed, so a kill or a full disk leaves no part of one. That hidden name
follows from the final one, and only one runner can create it. So it also settles who gets the final name, with no lock.
"""

from __future__ import annotations

import contextlib
import filecmp
import os
import shutil
import time
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from ..write.files import writing

_ABANDONED = 86_400  # seconds after which a draft can only be that of a runner that was killed


def holds(folder: Path, run: Path) -> bool:
    """Whether a copy of this run is there."""
    return any(filecmp.cmp(run, other, shallow=False) for other in folder.glob("*.jsonl") if other.is_file())


def _claim(folder: Path, now: int, mode: int) -> tuple[Path, Path]:
    """A new, empty draft and its final name: that of the first second which is free, so that names stay in order."""
    seconds = count(now)
    while True:
        final = folder / time.strftime("%Y-%m-%dT%H-%M-%SZ.jsonl", time.gmtime(next(seconds)))
        draft = folder / f".{final.name}.tmp"
        with contextlib.suppress(FileExistsError):
            draft.touch(mode, exist_ok=False)
            if not os.path.lexists(final):
                return draft, final
            draft.unlink()


def _copy(run: Path, draft: Path) -> None:
    with run.open("rb") as source, draft.open("wb") as target:
        shutil.copyfileobj(source, target)
        target.flush()
        os.fsync(target.fileno())


def _tidy(folder: Path, now: int) -> None:
    for draft in folder.glob(".*Z.jsonl.tmp"):
        with contextlib.suppress(OSError):
            if draft.stat().st_mtime < now - _ABANDONED:
                draft.unlink()


def add(runs: Mapping[Path, Path]) -> None:
    """Copy into each folder its run. If one cannot be written, none is added."""
    now = int(time.time())
    drafts: dict[Path, Path] = {}
    fix = "free some space, then run again with --resume, which asks nothing; the reports are written"
    try:
        for folder, run in runs.items():
            with writing(folder, fix):
                folder.mkdir(parents=True, exist_ok=True)
                _tidy(folder, now)
                draft, final = _claim(folder, now, run.stat().st_mode & 0o666 | 0o600)
                drafts[draft] = final
                _copy(run, draft)
        for draft in list(drafts):
            with writing(draft.parent, fix):
                draft.rename(drafts[draft])
            del drafts[draft]  # its name is free for another runner now
    finally:
        for draft in drafts:
            with contextlib.suppress(OSError):
                draft.unlink()
