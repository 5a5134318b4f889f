"""One retriever's NAME.jsonl and NAME.meta.json: written as the answers arrive, and taken up again by --resume."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import NoReturn, TextIO

from ..core import InputError, Json, parse_json, warn, write_files
from ..read.progress import Progress
from .flags import Spec

line_of = json.JSONEncoder(ensure_ascii=False).encode
_SAME_ARGUMENTS = "give the same arguments as before, or leave out --resume to start again"


class Recording:
    def __init__(self, folder: Path, spec: Spec) -> None:
        self.spec = spec
        self.name = spec.name
        self.path = folder / f"{spec.name}.jsonl"
        self.meta_path = folder / f"{spec.name}.meta.json"
        self.outdated = folder / f".{spec.name}.outdated"  # exists while the saved run awaits a new one's answers
        self.meta: Json = {}
        self.done: set[str] = set()
        self.answered: set[str] = set()  # without an error, when it was reopened
        self._thinned: set[str] = set()  # the keys of the saved records that have lost repeats
        self.is_new = False  # whether this call has added answers
        self._modes = {path: path.stat().st_mode for path in (self.path, self.meta_path) if os.path.isfile(path)}

    def _refuse(self, cause: str, fix: str = _SAME_ARGUMENTS) -> NoReturn:
        raise InputError(f"{self.path}: cannot resume: {cause}. Fix: {fix}.")

    def records(self) -> Iterator[Json]:
        with self.path.open("rb") as file:
            yield from (json.loads(line.decode()) for line in file if line.endswith(b"\n"))  # a kill may cut the last

    def reopen(self) -> None:
        """Take up the saved answers."""
        if not self.path.exists() or self.outdated.exists():
            return
        try:
            self.meta = dict(parse_json(self.meta_path.read_text(encoding="utf-8")))
            for record in self.records():
                self.done.add(record["query_id"])
                if "error" not in record:
                    self.answered.add(record["query_id"])
                if "repeats_removed" in record:
                    self._thinned.update(record)
        except (OSError, TypeError, ValueError, KeyError, RecursionError) as error:
            self._refuse(f"it or its meta file is damaged ({error!r:.200})")
        if not self.answered:  # it never worked; there is nothing to keep
            self.done.clear()

    def require(self, terms: Json, code: Json, are_chunks: Set[str], is_adding: bool) -> None:
        """Refuse saved answers that were collected in another way, or by other code."""
        if not self.done:
            return
        saved = dict(self.meta)
        # Before version 1.2 no pages or lines were kept. Such a run can be scored, but gets no answers that have them.
        saved.setdefault("places", (["sources"] if saved.get("texts") else []) if is_adding else terms["places"])
        if saved.get("command") == self.spec.text:  # before version 2.0 it was saved whole
            saved["command"] = terms.get("command")
        if changed := [key for key, value in terms.items() if saved.get(key) != value]:
            self._refuse(f"it was collected with other {', '.join(changed)}")
        if self._thinned & are_chunks:
            self._refuse("only the first chunk of each document was kept, and these labels tell chunks apart")
        if saved.get("code_changed") or any(now and saved.get(key) not in (None, now) for key, now in code.items()):
            fix = "leave out --resume to collect again, or score the saved file with evaluate.py"
            self._refuse("the retriever's code has changed since", fix)

    def save_meta(self) -> None:
        write_files({str(self.meta_path): [json.dumps(self.meta, ensure_ascii=False, indent=2), "\n"]})

    def _make_way(self, query_ids: Set[str]) -> TextIO:
        """Take these queries' records out of the file, and open it for new ones."""
        self.done -= query_ids
        kept = (record for record in self.records() if record["query_id"] in self.done) if self.done else ()
        write_files({str(self.path): (line_of(record) + "\n" for record in kept)})
        return self.path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace", newline="")

    def record(self, records: Iterable[Json], pending: Set[str]) -> None:
        """Save each record as it arrives."""
        self.is_new = True
        self.save_meta()
        start, failed, total = time.monotonic(), 0, len(pending)
        with contextlib.ExitStack() as opened, Progress() as progress:
            file = opened.enter_context(self._make_way(pending))
            for path, mode in self._modes.items():  # as private as the files that these take the place of
                path.chmod(mode & 0o777 | 0o600)
            for count, record in enumerate(records, 1):
                if record["query_id"] in self.done:  # its first answer was misread
                    file.close()
                    file = opened.enter_context(self._make_way({record["query_id"]}))
                    total += 1
                file.write(line_of(record) + "\n")
                self.done.add(record["query_id"])
                failed += "error" in record
                if failed == 1 and "error" in record:  # at once, so that a doomed collection can be stopped early
                    warn(f"{self.name}: query {record['query_id']} failed, going on: {record['error']}")
                if progress.due():
                    minutes, seconds = divmod(round((time.monotonic() - start) / count * (total - count)), 60)
                    progress.show(f"{self.name}: {count}/{total}, {failed} failed, about {minutes}:{seconds:02} left")
