#!/usr/bin/env python3
"""Call live retrievers, record their runs, and evaluate them with evaluate.py's code.

It knows no search engine and opens no connection. In order: replies become ids; a Python function
or a command is asked one query at a time; the answers are saved as they arrive; the saved runs are
evaluated. `EvalRunner`, `EvalCase`, `EvalSummary`, `InputError` and `main` are public.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import importlib
import importlib.util
import json
import operator
import os
import queue
import re
import shlex
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set, Sized
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple
from uuid import UUID

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evaluate import InputError

__all__ = ["EvalCase", "EvalRunner", "EvalSummary", "InputError", "main"]

_Json = dict[str, Any]
_ID_FIELDS = ("doc_id", "id", "_id", "path")

# ---- Replies to ids ----------------------------------------------------------------------------


class _Failure(Exception):
    """A query got no usable answer. The message is the whole story, with no traceback to add."""


def _is_id(value: object) -> bool:
    return isinstance(value, (str, bytes, bytearray, memoryview, PurePath, UUID)) or hasattr(value, "__index__")


def _id_text(value: Any) -> str:
    if isinstance(value, (bytes, bytearray, memoryview)):
        value = bytes(value).decode()
    if isinstance(value, bool) or not _is_id(value) or value == "":
        raise _Failure(f"a result's id is {value!r:.80}; return text or an integer, or name the id with --id-field")
    if isinstance(value, PurePath):
        return value.as_posix()
    return (
        str.__str__(value)
        if isinstance(value, str)
        else str(value if isinstance(value, UUID) else operator.index(value))
    )


def _part(item: Any, name: str) -> Any:
    """A result's key, column or attribute, or None. A dotted name goes down: metadata.source."""
    if hasattr(item, "keys") and name in list(item.keys()):  # `in` searches the values of an sqlite3.Row
        return item[name]
    if name.isdecimal() and isinstance(item, Sequence):
        return item[int(name)] if int(name) < len(item) else None
    head, dot, rest = name.partition(".")
    return _part(_part(item, head), rest) if dot else getattr(item, name, None)


def _result_id(item: Any, field: str | None) -> str:
    if _is_id(item):
        return _id_text(item)
    for name in (field,) if field else _ID_FIELDS:
        if (value := _part(item, name)) is not None:
            return _id_text(value)
    named = hasattr(item, "keys") or hasattr(item, "_fields")
    if isinstance(item, Sequence) and item and not (field and named):  # an SQL row, or (document, score)
        return _result_id(item[0], field)
    keys = list(item.keys()) if hasattr(item, "keys") else getattr(item, "_fields", None)
    found = f"has the keys {keys!r:.200}" if keys else f"is {item!r:.80}"
    raise _Failure(f"a result has no {field or ' or '.join(_ID_FIELDS)}: it {found}; name the id with --id-field")


def _unbatched(column: Any) -> Any:
    """seekdb and Chroma answer with a list for each query of a batch, and the metadata beside the ids."""
    if not (isinstance(column, Sequence) and column and isinstance(column[0], list)):
        return column
    if len(column) > 1:
        raise _Failure(f"the reply holds {len(column)} lists of results; return the one for this query")
    return column[0]


def _results(reply: Any, field: str | None) -> Iterable[Any]:
    """The ranked results inside a reply."""
    if isinstance(reply, Mapping):
        if reply.get("error"):
            raise _Failure(str(reply["error"]))
        if "doc_ids" in reply:
            reply = reply["doc_ids"]
        elif "ids" in reply:
            metadata = _unbatched(reply.get("metadatas")) if field else None
            named = field and metadata and (field not in _ID_FIELDS or _part(metadata[0], field) is not None)
            reply = metadata if named else _unbatched(reply["ids"])
        else:
            raise _Failure(f"the reply has the keys {list(reply)!r:.200}; return a list of results, best first")
    # A set has no order, and a data frame would yield the names of its columns.
    if not isinstance(reply, Iterable) or isinstance(reply, (str, bytes, Set, Mapping)) or hasattr(reply, "columns"):
        raise _Failure(f"the reply is of type {type(reply).__name__}; return a list of results, best first, or []")
    return reply


def _cause(error: BaseException) -> str:
    return evaluate._shorten(str(error) if isinstance(error, _Failure) else f"{type(error).__name__}: {error}", 2000)


def _where(error: BaseException) -> str:
    """The last line of the user's own code that an exception passed."""
    ours = (__file__, "<", os.path.dirname(importlib.__file__))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""


# ---- Retrievers --------------------------------------------------------------------------------


class _Settings(NamedTuple):
    depth: int
    warmup: int
    id_field: str | None


class _Retriever:
    """`ask` returns a reply and the seconds it took. `cold` says that a warm-up is due."""

    timed = ""
    cold = True

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        raise NotImplementedError

    def lost_step(self) -> None:
        """Called after a query got no answer, or one that made no sense."""

    def close(self) -> None:
        """Called when all the queries are answered, and on any other way out."""


class _Function(_Retriever):
    timed = "the call, and reading a lazy reply up to the depth"

    def __init__(self, search: Callable[[str, int], Any]) -> None:
        self.search = search

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        self.cold = False
        start = time.perf_counter()
        reply = self.search(query, depth)
        end = time.perf_counter()
        if isinstance(reply, Iterable) and not isinstance(reply, Sized):  # a generator works only when read
            start += time.perf_counter() - end
            reply = list(islice(reply, depth))
            end = time.perf_counter()
        return reply, end - start


def _load(spec: str, folder: Path) -> tuple[Callable[[str, int], Any], str | None]:
    """The function behind FILE.py:name or module:name, and a hash of the file that it came from."""
    place, _, name = spec.rpartition(":")  # the last colon, since C:\ has one too
    if not place or not all(map(str.isidentifier, name.split("."))):
        raise InputError(f"{spec}: not a retriever. Fix: write NAME=FILE.py:function or NAME=module:function.")
    try:
        module = _load_file((folder / place).resolve()) if place.endswith(".py") else importlib.import_module(place)
        search = operator.attrgetter(name)(module)
        if not callable(search):
            raise _Failure(f"{name} is not a function")
    except (Exception, SystemExit) as error:
        cause = " ".join(_cause(error).split())
        raise InputError(
            f"{spec}: cannot be loaded: {cause}{_where(error)}. Fix: make it import and run alone."
        ) from None
    file = getattr(module, "__file__", None)
    return search, _digest(Path(file).read_bytes()) if file and os.path.isfile(file) else None


def _load_file(path: Path) -> Any:
    """Import a file once, however many retrievers it holds, with its neighbours importable."""
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # there is a loader for every .py name
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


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

    def __init__(self, command: str) -> None:
        words = command if os.name == "nt" else shlex.split(command)
        self.child = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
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
            threading.Thread(target=work, args=(pipe,), daemon=True)
            for work, pipe in ((self._write, self.child.stdin), (self._read, self.child.stdout))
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
            while line := pipe.readline(evaluate._MAX_LINE + 1):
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


class _Command(_Retriever):
    timed = "from writing the request to reading the answer"

    def __init__(self, command: str, timeout: float) -> None:
        self.command, self.timeout = command, timeout
        self.process: _Process | None = None

    def _start(self) -> _Process:
        try:
            return _Process(self.command)
        except (OSError, ValueError) as error:
            fix = "check the program's path and the quotes; the command runs without a shell"
            raise InputError(f"{self.command}: cannot be started: {error}. Fix: {fix}.") from None

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        process = self.process = self.process or self._start()
        asked = time.perf_counter()
        process.requests.put(json.dumps({"query_id": query_id, "query": query, "k": depth}).encode() + b"\n")
        reply, arrived = self._answer(process, query_id, asked)
        self.cold = False
        return reply, max(0.0, arrived - process.sent)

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
                raise _Failure(f"the command ended (exit code {process.child.returncode}) without answering{chatter}")
            if len(line) > evaluate._MAX_LINE:
                raise _Failure(f"the answer is over the limit of {evaluate._MAX_LINE:,} bytes")
            try:
                reply = evaluate._parse_json(line.decode("utf-8-sig"))
            except evaluate._JSON_ERRORS as error:
                if re.match(rb'\s*(\{|\[\s*["{\[])', line):
                    cause = "not UTF-8" if isinstance(error, UnicodeError) else evaluate._json_trouble(error)[0]
                    raise _Failure(f"the answer is {line!r:.80}: {cause}") from None
                chatter = f"; its last line was not JSON: {line!r:.200}"  # a banner or a log line
                continue
            echoed = reply.get("query_id", query_id) if isinstance(reply, dict) else query_id
            if str(echoed) != query_id:
                chatter = f"; it answered query {echoed!r:.80} instead"
            elif arrived >= asked:  # else it is a second answer to an earlier query
                return reply, arrived
        raise _Failure(f"timeout: no answer within {self.timeout:g} s (see --timeout, and flush each line){chatter}")

    def lost_step(self) -> None:
        """New pipes are the one sure way to keep a late answer from the next query."""
        self.close(patience=0)

    def close(self, patience: float = 2) -> None:
        process, self.process, self.cold = self.process, None, True
        if process:
            process.stop(patience)


# ---- Collecting --------------------------------------------------------------------------------


def _ask(retriever: _Retriever, query_id: str, query: str, settings: _Settings) -> _Json:
    """One query's native record. Whatever the retriever does, short of Ctrl-C, is only this query's failure."""
    started_cold, reply = retriever.cold, None
    try:
        reply, seconds = retriever.ask(query_id, query, settings.depth)
        results = islice(_results(reply, settings.id_field), evaluate._MAX_RESULTS)
        ids = [item if type(item) is str and item else _result_id(item, settings.id_field) for item in results]
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, InputError) and isinstance(retriever, _Command):
            raise
        if not (isinstance(reply, Mapping) and reply.get("error")):
            retriever.lost_step()
        return {"query_id": query_id, "doc_ids": [], "error": _cause(error)}
    docs = list(dict.fromkeys(ids))
    record: _Json = {"query_id": query_id, "doc_ids": docs[: settings.depth]}
    if not (started_cold and settings.warmup):  # a failed warm-up leaves the start-up inside this time
        record["latency_ms"] = round(seconds * 1000, 4)
    if len(docs) < len(ids):
        record["repeats_removed"] = len(ids) - len(docs)
    return record


def _collect(retriever: _Retriever, queries: Mapping[str, str], settings: _Settings) -> Generator[_Json, None, None]:
    """Ask in order, with a warm-up before the first query and after every restart."""
    proven = None
    try:
        for asked in queries.items():
            if retriever.cold:
                for _ in range(settings.warmup):
                    _ask(retriever, *(proven or asked), settings)
            record = _ask(retriever, *asked, settings)
            proven = proven if "error" in record else asked
            yield record
    finally:
        retriever.close()


def _line(record: object) -> bytes:
    return json.dumps(record, ensure_ascii=False, default=_jsonable).encode("utf-8", "backslashreplace") + b"\n"


def _jsonable(value: object) -> object:
    """In cases given from Python, a set may stand for a list and a path for its text."""
    return (
        sorted(value, key=str)
        if isinstance(value, Set)
        else value.as_posix()
        if isinstance(value, PurePath)
        else str(value)
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _query_texts(labels: evaluate._Labels, path: str, order: Iterable[str]) -> dict[str, str]:
    if silent := [query_id for query_id, query in labels.queries.items() if not query.query]:
        cause = f"no query text for {len(silent)} of the cases, such as {evaluate._show(silent[0])}"
        raise InputError(
            f"{path}: {cause}. Fix: add a query to each case, or pass --queries FILE or --field query=KEY."
        )
    return {query_id: labels.queries[query_id].query for query_id in order}


def _require_an_answer(run: evaluate._Run) -> None:
    errors = [answer.error for answer in run.answers.values()]
    if all(errors):
        cause = (
            f"retriever {evaluate._show(run.name)} failed on all {len(errors)} queries: {' '.join(errors[0].split())}"
        )
        raise InputError(f"{cause}. Fix: mend the retriever, which is called as search(query, depth), and run again.")


# ---- From Python -------------------------------------------------------------------------------


class EvalCase(NamedTuple):
    """A question and the ids of the documents that answer it. Keywords are not scored."""

    id: str
    category: str
    query: str
    expected_paths: Sequence[str]
    keywords: Sequence[str] = ()


class EvalSummary:
    """The means at the first k, which are None if no case has an expected document, and the full report."""

    def __init__(self, _evaluation: evaluate._Evaluation) -> None:
        self._evaluation = _evaluation
        self.report: _Json = _evaluation.report
        self.k: int = _evaluation.options.k[0]
        (run,) = self.report["runs"].values()
        self.total_cases: int = self.report["qrels"]["queries"]
        self.avg_hit: float | None = run["mean"][f"hit@{self.k}"]
        self.avg_mrr: float | None = run["mean"][f"mrr@{self.k}"]
        self.avg_precision: float | None = run["mean"][f"precision@{self.k}"]
        self.avg_recall: float | None = run["mean"][f"recall@{self.k}"]
        self.avg_ndcg: float | None = run["mean"][f"ndcg@{self.k}"]
        self.category_scores: dict[str, _Json] = {name: entry["mean"] for name, entry in run["categories"].items()}


class EvalRunner:
    """Evaluate one search function, in memory. `cases` is a labels file, or a list of dicts or of EvalCase."""

    def __init__(
        self, cases: str | os.PathLike[str] | Iterable[EvalCase | _Json], search_fn: Callable[[str, int], Any]
    ) -> None:
        self._search = search_fn
        reader, records = evaluate._Reader(evaluate._Options()), dict[str, _Json]()
        if isinstance(cases, (str, os.PathLike)):
            path, data = os.fspath(cases), None
        else:  # as a file with a case on each line, so that the same checks apply
            path, data = (
                "cases",
                b"".join(_line(case._asdict() if isinstance(case, EvalCase) else case) for case in cases),
            )
        self._labels = reader.labels(path, data, keep=records)
        reader.finish()
        self._queries = _query_texts(self._labels, path, records)

    def run(self, k: int = 5, *, depth: int | None = None, warmup: int = 0, id_field: str | None = None) -> EvalSummary:
        """Call `search_fn(query, depth)` once for each case. There is no warm-up by default, as mocks count calls."""
        depth = k if depth is None else depth
        if not (type(k) is type(depth) is int and 0 < k <= evaluate._MAX_K and 0 < depth <= evaluate._MAX_RESULTS):
            raise InputError(f"k is {k!r} and depth {depth!r}. Fix: use whole numbers from 1 to {evaluate._MAX_K:,}.")
        records = _collect(_Function(self._search), self._queries, _Settings(depth, warmup, id_field))
        reader = evaluate._Reader(evaluate._Options(k=(k,)))
        run = reader.run("search", "search", self._labels, b"".join(map(_line, records)))
        reader.finish()
        _require_an_answer(run)
        return EvalSummary(evaluate._assess(self._labels, [run], reader.options))

    @staticmethod
    def print_report(summary: EvalSummary) -> None:
        """Print the scorecard, and any warnings to stderr."""
        evaluate._publish(summary._evaluation, None, None)


# ---- Saved runs --------------------------------------------------------------------------------


class _Recording:
    """One retriever's NAME.jsonl and NAME.meta.json."""

    def __init__(self, folder: Path, name: str, kind: str, spec: str) -> None:
        self.name, self.kind, self.spec = name, kind, spec
        self.path, self.meta_path = folder / f"{name}.jsonl", folder / f"{name}.meta.json"
        self.meta: _Json = {}
        self.done: set[str] = set()
        self._whole_bytes = 0

    def reopen(self, wanted: _Json) -> None:
        """Take up the saved answers, if they were collected in the same way."""
        if not self.path.exists():
            return
        advice = "Fix: give the same arguments as before, or leave out --resume to start again"
        try:
            self.meta = dict(evaluate._parse_json(self.meta_path.read_text(encoding="utf-8")))
            answered = False
            with self.path.open("rb") as file:
                for line in file:
                    if line.endswith(b"\n"):  # a kill may have cut the last one short
                        record = evaluate._parse_json(line.decode())
                        self.done.add(record["query_id"])
                        self._whole_bytes += len(line)
                        answered = answered or "error" not in record
        except (OSError, TypeError, ValueError, KeyError, RecursionError) as error:
            raise InputError(
                f"{self.path}: cannot resume: it or its meta file is damaged ({error!r:.200}). {advice}."
            ) from None
        if not answered:  # it never worked; there is nothing to keep
            self.done, self._whole_bytes = set(), 0
        elif changed := [key for key, value in wanted.items() if self.meta.get(key) != value]:
            raise InputError(f"{self.path}: cannot resume: it was collected with other {', '.join(changed)}. {advice}.")

    def set_aside(self) -> None:
        """Move an earlier collection out of the way, so that a later --resume cannot take it for this one."""
        for path in (self.path, self.meta_path):
            if path.exists():
                (path.parent / "previous").mkdir(exist_ok=True)
                path.replace(path.parent / "previous" / path.name)

    def record(self, records: Iterable[_Json], total: int) -> None:
        evaluate._write_files({str(self.meta_path): [json.dumps(self.meta, ensure_ascii=False, indent=2), "\n"]})
        start, failed = time.monotonic(), 0
        with self.path.open("ab") as file, evaluate._Progress() as progress:
            file.truncate(self._whole_bytes)
            for count, record in enumerate(records, 1):
                file.write(_line(record))
                file.flush()
                failed += "error" in record
                if failed == 1 and "error" in record:  # at once, so that a doomed collection can be stopped early
                    evaluate._warn(f"{self.name}: query {record['query_id']} failed, going on: {record['error']}")
                if progress.due():
                    minutes, seconds = divmod(round((time.monotonic() - start) / count * (total - count)), 60)
                    progress.show(f"{self.name}: {count}/{total}, {failed} failed, about {minutes}:{seconds:02} left")


@contextlib.contextmanager
def _guests() -> Iterator[None]:
    """While users' code runs, its output goes to stderr, and our modules do not hide its own or a library's."""
    folder, search_path = os.getcwd(), sys.path.copy()
    sys.path[:] = [folder, *(entry for entry in search_path if os.path.realpath(entry) != evaluate._HERE)]
    ours = {name: sys.modules.pop(name, None) for name in ("evaluate", "formats")}
    evaluate._emit("", sys.stdout, end="")
    stdout = os.dup(1)
    os.dup2(2, 1)  # for C code and child processes too
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        evaluate._emit("", sys.stdout, end="")
        os.dup2(stdout, 1)
        os.close(stdout)
        os.chdir(folder)
        sys.path[:] = search_path
        for name, module in ours.items():
            sys.modules.pop(name, None)
            if module:
                sys.modules[name] = module


def _collection(recordings: Iterable[_Recording]) -> str:
    """The mark that the runs of one collection share: the one being resumed, or a new one."""
    saved = {str(recording.meta.get("collection")): recording.name for recording in recordings if recording.done}
    if len(saved) > 1:
        cause = f"cannot resume: {' and '.join(map(evaluate._show, saved.values()))} are from different collections"
        raise InputError(f"{cause}. Fix: leave out --resume to start again, or compare the files with evaluate.py.")
    return next(iter(saved), f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {os.urandom(4).hex()}")


def _collect_all(recordings: list[_Recording], queries: dict[str, str], args: argparse.Namespace) -> None:
    settings = _Settings(args.depth or max(args.k), args.warmup, args.id_field)
    shared = {"queries": _digest(_line(sorted(queries.items()))), "depth": settings.depth, "id_field": args.id_field}
    for recording in recordings if args.resume else []:
        recording.reopen({recording.kind: recording.spec, **shared})
    collection, folder = _collection(recordings), Path.cwd()
    work: list[tuple[_Recording, _Retriever]] = []
    for recording in recordings:  # load them all first: a typing error must not cost a collection
        if recording.done >= queries.keys():
            continue
        search, code = _load(recording.spec, folder) if recording.kind == "retriever" else (None, None)
        retriever: _Retriever = _Command(recording.spec, args.timeout) if search is None else _Function(search)
        changed = bool(recording.done and (recording.meta.get("code_changed") or recording.meta.get("code") != code))
        recording.meta = {
            recording.kind: recording.spec,
            **shared,
            "collection": collection,
            "warmup": args.warmup,
            "timed": retriever.timed,
            "code": code,
            "code_changed": changed,
        }
        work.append((recording, retriever))
    for recording in [] if args.resume else recordings:
        recording.set_aside()
    for recording, retriever in work:
        pending = {query_id: text for query_id, text in queries.items() if query_id not in recording.done}
        with contextlib.closing(_collect(retriever, pending, settings)) as records:
            recording.record(records, len(pending))


# ---- Command line ------------------------------------------------------------------------------


def _run(args: argparse.Namespace) -> int:
    if not args.retrievers:
        raise InputError("no retriever. Fix: pass --retriever NAME=FILE.py:function or --command NAME='PROGRAM ...'.")
    evaluate._check_names(name.casefold() for name, _, _ in args.retrievers)  # some file systems ignore case
    recordings = [_Recording(Path(args.output_dir).absolute(), *retriever) for retriever in args.retrievers]
    reports = [os.path.join(args.output_dir, name) for name in ("report.json", "report.md")]
    inputs = [args.cases, *filter(None, [args.queries])]
    evaluate._check_outputs([*reports, *(str(path) for r in recordings for path in (r.path, r.meta_path))], inputs)
    reader, records = evaluate._Reader(evaluate._options(args, inputs)), dict[str, _Json]()
    labels = reader.labels(args.cases, keep=records)
    if args.queries:
        reader.describe(args.queries, labels)
    reader.finish()
    queries = _query_texts(labels, args.cases, records)
    try:
        with _guests():
            _collect_all(recordings, queries, args)
    except OSError as error:
        fix = "free some space or choose another --output-dir; --resume keeps the saved answers"
        raise InputError(
            f"{error.filename or args.output_dir}: cannot be written: {error.strerror}. Fix: {fix}."
        ) from None
    except KeyboardInterrupt:
        evaluate._warn("interrupted. The answers so far are saved; add --resume to go on.")
        raise
    warnings = reader.unused_fields()
    reader.options.fields = {}  # --field is for the cases, not for our own files
    runs = [reader.run(recording.name, str(recording.path), labels) for recording in recordings]
    reader.finish()
    for recording, run in zip(recordings, runs):
        _require_an_answer(run)
        if recording.meta.get("code_changed"):
            template = "{name}: its file changed before --resume, so the run mixes answers of the old and the new code"
            warnings.append(evaluate._Message("mixed_collection", template, {"name": run.name}))
    evaluate._publish(evaluate._assess(labels, runs, reader.options, warnings), *reports)
    return 0


def _named(kind: str) -> Callable[[str], tuple[str, str, str]]:
    def parse(text: str) -> tuple[str, str, str]:
        name, _, spec = text.partition("=")
        if not spec.strip() or not re.fullmatch(r'[^\x00-\x1f<>:"/\\|?*]{1,80}', name):
            raise argparse.ArgumentTypeError(
                f"{evaluate._show(text)} is not NAME=..., with a NAME that can name a file"
            )
        return name, kind, spec

    return parse


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 86_400:
            return float(text)
    raise argparse.ArgumentTypeError(f"{evaluate._show(text)} is not a number of seconds above 0 and up to 86,400")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = evaluate._parser(
        "Ask live retrievers every query, save their runs, and evaluate them. The first is the baseline.",
        "eval_runner.py --cases eval_cases.json --retriever old=search.py:old --retriever new=search.py:new",
        "0 done, even if some queries failed; 2 bad input or a retriever that never works; 130 interrupted",
    )
    add = parser.add_argument
    add("--cases", default="data/eval_cases.json", metavar="FILE", help="labels with query text (default %(default)s)")
    add(
        "--retriever",
        dest="retrievers",
        type=_named("retriever"),
        action="append",
        metavar="NAME=FILE.py:FUNCTION",
        help="called as function(query, depth); also MODULE:FUNCTION; repeats",
    )
    add(
        "--command",
        dest="retrievers",
        type=_named("command"),
        action="append",
        metavar="NAME=COMMAND",
        help="a process that answers each JSON line with a JSON line; repeats",
    )
    add("--output-dir", default="out", metavar="FOLDER", help="for the runs and both reports (default %(default)s)")
    add(
        "--depth",
        type=evaluate._whole_number(1, evaluate._MAX_RESULTS),
        metavar="N",
        help="results to ask for (default: the largest k)",
    )
    add("--id-field", metavar="NAME", help="the key, attribute or column number that holds a result's id")
    add(
        "--warmup", type=evaluate._whole_number(0, 1000), default=1, metavar="N", help="untimed calls first (default 1)"
    )
    add("--timeout", type=_seconds, default=30.0, metavar="SECONDS", help="for each query to a --command (default 30)")
    add("--resume", action="store_true", help="keep the saved answers, and ask only for the rest")
    add("--dedupe", action="store_true", help="always on here: chunks of one document collapse to its first place")
    evaluate._add_scoring_flags(parser, k=5)
    evaluate._add_reading_flags(parser, runs=False)
    return evaluate._command(parser, argv, _run)


if __name__ == "__main__":
    _exit_code = main()
    os.dup2(2, 1)  # a retriever may still print as the process ends
    sys.exit(_exit_code)
