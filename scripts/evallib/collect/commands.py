"""The kind of retriever that is a process, in any language: a JSON line in, a JSON line out."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..core import JSON_ERRORS, MAX_LINE, Json, json_trouble, parse_json
from .errors import Failure
from .flags import Spec
from .retrievers import Misread, Retriever, Unusable, digest, file_digest

_CODE = re.compile(r"\.(py|[mc]?js|m?ts|rb|php|pl|lua|r|jl|go|java|jar|exs|sh|ps1|bat|exe)", re.IGNORECASE)
_FIRST_WORD = re.compile(r'\s*(?:"([^"]*)"|(\S+))')  # as Windows splits a command

# Waits for the end of its input, which comes however we exit, and then ends the command with its children.
_WATCHDOG = """
import os, signal, subprocess, sys
sys.stdin.read()
if os.name == "nt":
    subprocess.run(["taskkill", "/T", "/F", "/PID", sys.argv[1]])
else:
    os.killpg(int(sys.argv[1]), signal.SIGKILL)
"""


class _Process:
    """One life of a command. Threads work its pipes, since only that gives a timeout on every system."""

    def __init__(self, command: str, folder: Path) -> None:
        self.child = subprocess.Popen(
            _for_windows(command, folder) if os.name == "nt" else shlex.split(command),
            cwd=folder,
            env={"PYTHONIOENCODING": "utf-8", **os.environ} if os.name == "nt" else None,  # not the code page
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self.child.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.sent = 0.0
        self.requests: queue.Queue[bytes] = queue.Queue()
        self.lines: queue.Queue[tuple[float, bytes]] = queue.Queue(maxsize=4)
        self.threads = [
            threading.Thread(target=self._write, args=(self.child.stdin,), daemon=True),
            threading.Thread(target=self._read, args=(self.child.stdout,), daemon=True),
        ]
        for thread in self.threads:
            thread.start()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            while request := self.requests.get():
                self.sent = time.perf_counter()
                pipe.write(request)
                pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(MAX_LINE + 1):
                self.lines.put((time.perf_counter(), line))
        self.lines.put((0.0, b""))

    def stop(self, patience: float) -> None:
        self.requests.put(b"")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(patience)
        self.watchdog.communicate()
        self.child.kill()
        self.child.wait()
        deadline = time.monotonic() + 1
        while any(thread.is_alive() for thread in self.threads) and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                self.lines.get(timeout=0.005)


class Command(Retriever):
    timed = "from writing the request to reading the answer"
    fix = "mend the command"

    def __init__(self, spec: Spec, timeout: float) -> None:
        self.name, self.command, self.folder, self.timeout = spec.name, spec.text, spec.folder, timeout
        self.process: _Process | None = None
        self.echoes = False  # it names the query in its answers, so a bare list is not one
        self.unnamed: dict[str, None] = {}  # the queries for which a bare list was taken as the answer

    def code(self, saved: Json) -> Json:
        with self._starting():
            words = [word.strip('"') for word in shlex.split(self.command, posix=os.name != "nt")]
            return {"code": _scripts_digest(words, self.folder), "launcher": _launcher_digest(words[0], self.folder)}

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            fix = "check the program's path and the quotes; the command runs without a shell"
            program = re.split(r"[\s=]", self.command.strip())[0]  # the rest may hold a password
            why = getattr(error, "strerror", None) or error
            raise Unusable(f"{self.name}: {program} cannot be started: {why}. Fix: {fix}.") from None

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        if not self.process:
            with self._starting():
                self.process = _Process(self.command, self.folder)
        asked = time.perf_counter()
        self.process.requests.put(json.dumps({"query_id": query_id, "query": query, "k": depth}).encode() + b"\n")
        reply, arrived = self._answer(self.process, query_id, asked)
        self.cold = False
        return reply, max(0.0, arrived - self.process.sent)

    def _answer(self, process: _Process, query_id: str, asked: float) -> tuple[Any, float]:
        chatter = ""
        while (left := asked + self.timeout - time.perf_counter()) > 0:
            try:
                arrived, line = process.lines.get(timeout=left)
            except queue.Empty:
                break
            if not line:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.child.wait(1)
                raise Failure(f"the command ended (exit code {process.child.returncode}) without answering{chatter}")
            if len(line) > MAX_LINE:
                raise Failure(f"the answer is over the limit of {MAX_LINE:,} bytes")
            try:
                reply = parse_json(line.decode("utf-8-sig"))
            except JSON_ERRORS as error:
                if re.match(rb'\s*(\{|\[\s*["{\[])', line):
                    why = "not UTF-8" if isinstance(error, UnicodeError) else json_trouble(error)[0]
                    raise Failure(f"the answer is {line!r:.80}: {why}") from None
                chatter = f"; its last line was not JSON: {line!r:.200}"  # a banner or a log line
                continue
            echoed = str(reply["query_id"]) if isinstance(reply, dict) and "query_id" in reply else None
            if echoed in self.unnamed:
                self.echoes, misread, self.unnamed = True, self.unnamed, {}
                raise Misread(*misread)
            if echoed not in (None, query_id):
                chatter = f"; it answered query {echoed!r:.80} instead"
            elif self.echoes and not isinstance(reply, dict):
                chatter = f"; its last line lacks the query_id that its other answers have: {line!r:.200}"
            elif arrived >= asked:  # else it is a second answer to an earlier query
                self.echoes = self.echoes or echoed is not None
                if not isinstance(reply, dict):
                    self.unnamed[query_id] = None
                return reply, arrived
        raise Failure(f"timeout: no answer within {self.timeout:g} s (see --timeout, and flush each line){chatter}")

    def lost_step(self) -> None:
        """New pipes are the one sure way to keep a late answer from the next query."""
        self.close(patience=0)

    def close(self, patience: float = 2) -> None:
        process, self.process, self.cold = self.process, None, True
        if process:
            process.stop(patience)


def _program(name: str, folder: Path) -> str | None:
    """The file that a shell in this folder would start."""
    if os.name != "nt":
        return shutil.which(str(folder / name) if os.path.dirname(name) else name)
    extensions = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    names = [name] if Path(name).suffix.lower() in extensions else [name + extension for extension in extensions]
    places = [folder] if os.path.dirname(name) else [folder, *map(Path, os.get_exec_path())]
    return next((str(place / each) for place in places for each in names if os.path.isfile(place / each)), None)


def _for_windows(command: str, folder: Path) -> str:
    """Windows itself tries only .exe, and starts a relative path at our folder. npm installs its programs as .cmd."""
    first = _FIRST_WORD.match(command)
    if not first or not (program := _program(name := first[1] or first[2] or "", folder)):
        return command
    if program.lower().endswith(".exe") and not os.path.dirname(name):
        return command  # Windows looks beside our own Python first
    return f'"{program}"{command[first.end() :]}'


def _launcher_digest(name: str, folder: Path) -> str | None:
    """A hash of the program that the command starts, wherever it is, if that is a script."""
    program = _program(name, folder)
    if not (program and os.access(program, os.R_OK)):
        return None
    with open(program, "rb") as file:
        is_script = file.read(2) == b"#!" or program.lower().endswith((".cmd", ".bat"))
    return file_digest(Path(program)) if is_script else None


def _scripts_digest(words: list[str], folder: Path) -> str | None:
    """A hash of the programs and scripts that a command names. An index or a log that it names may well change."""
    modules = [f"{word.replace('.', '/')}.py" for flag, word in zip(words, words[1:]) if flag == "-m"]
    files = [folder / word for word in (*words, *modules) if os.path.isfile(folder / word)]
    runnable = [file for file in files if (_CODE.fullmatch(file.suffix) if file.suffix else os.access(file, os.X_OK))]
    hashes = "".join(filter(None, map(file_digest, runnable)))
    return digest(hashes.encode()) if hashes else None
