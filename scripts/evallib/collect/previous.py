"""Make room for a new collection, and lose nothing that may be wanted again.

A run and its meta file move to previous/, and take the place of those before them. But an unfinished run replaces
nothing finished, and what is not ours, or is much better than what would replace it, is kept in a folder of its own.
"""

from __future__ import annotations

import json
import os
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core import Json, Labels, warn

FOLDER = "previous"


class _Quality(NamedTuple):
    """Shares of a run's queries."""

    answered: float  # with any result
    found: float  # with a relevant one

    def dwarfs(self, other: _Quality) -> bool:
        """An outage shows in the first share, and a wrong or stale index in the second."""
        return other.answered < 0.9 * self.answered or other.found < 0.5 * self.found


class _Saved:
    """The two files of a run, in some folder. Either may be missing, or be someone else's."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.run = folder / f"{name}.jsonl"
        self.meta = folder / f"{name}.meta.json"

    def files(self) -> list[Path]:
        return [path for path in (self.run, self.meta) if path.exists()]

    def terms(self) -> Json:
        """What the meta file says; nothing if the runner did not write it."""
        try:
            meta = json.loads(self.meta.read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        return meta if isinstance(meta, dict) and meta.keys() >= {"queries", "depth", "collection"} else {}

    def quality(self, labels: Labels) -> _Quality:
        total = answered = found = 0
        for line in self.run.read_bytes().splitlines() if self.run.exists() else ():
            total += 1
            try:
                record = json.loads(line)
                docs = [*record.get("doc_ids", ()), *record.get("sources", ())]
                answered += any(isinstance(value, list) and value for value in record.values())
                query = labels.queries.get(record["query_id"])
                found += bool(query and any(map(query.grades.get, docs)))
            except (AttributeError, KeyError, TypeError, ValueError, RecursionError):  # cut short, or edited
                continue
        return _Quality(answered / (total or 1), found / (total or 1))

    def move_to(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for path in self.files():
            path.replace(folder / path.name)

    def keep(self, previous: Path, why: str) -> None:
        folders = (previous / f"kept-{number}" for number in count(1))
        folder = next(each for each in folders if not _Saved(each, self.run.stem).files())
        path = self.files()[0]
        previous.mkdir(exist_ok=True)
        self.move_to(folder)
        warn(f"{path} {why}, so it is kept in {os.path.join(folder, path.name)}.")


def set_aside(folder: Path, name: str, labels: Labels) -> None:
    previous = folder / FOLDER
    last = _Saved(folder, name)
    if not last.files():
        return
    if not last.terms():
        last.keep(previous, "was not collected by the runner")
        return
    older = _Saved(previous, name)
    if "unfinished" in last.terms() and older.files():
        older = _Saved(previous / "unfinished", name)
    elif older.files() and not older.terms():
        older.keep(previous, "was not collected by the runner")
    elif older.files() and older.quality(labels).dwarfs(last.quality(labels)):
        older.keep(previous, "found far more than the run that came after it")
    last.move_to(older.folder)
