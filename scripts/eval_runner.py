#!/usr/bin/env python3
"""Call live retrievers, record their runs, and evaluate them with evaluate.py's code.

It knows no search engine and opens no connection. In order: a retriever (_retrievers.py) is asked one
query at a time; its replies (_replies.py) become records; those are saved as they arrive; the saved runs
are evaluated. `EvalRunner`, `EvalCase`, `EvalSummary`, `InputError` and `main` are public.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))

import evaluate
from evallib.collect.replies import Declined, read_reply
from evallib.collect.retrievers import Command, Function, Misread, Retriever, Unusable, describe, digest, load
from evallib.match.reader import FullReader
from evallib.read.progress import Progress
from evallib.write import lock
from evaluate import InputError

__all__ = ["EvalCase", "EvalRunner", "EvalSummary", "InputError", "main"]

_Json = dict[str, Any]
_NOT_HERE = {"output_json", "output_md", "ignore_unknown_queries", "dedupe", "order"}  # of evaluate.py's flags
_TIMEOUT = 30.0
_SMALL_CHUNK, _MOST_CHUNKS = 50, 200  # the default depth fills --context-chars with chunks of that many characters
_MEND = "mend the retriever, which is called as search(query, depth)"
# Where in the list of queries a retriever is tried until it first answers. Neighbours often fail for one reason.
_TRIALS = (0, 1, 1 / 2, 1 / 4, 3 / 4, 1 / 8, 3 / 8, 5 / 8, 7 / 8, 1 / 16)
_RESTARTS = 3  # trials that may end in a hang or a crash, since those are slow

# ---- Collecting --------------------------------------------------------------------------------


class _Settings(NamedTuple):
    depth: int
    warmup: int
    id_field: str | None
    texts: bool = False  # keep each result's text and source, for labels that name passages
    text_field: str | None = None
    bare_ids: bool = False  # allowed despite an id field, which may be meant for another retriever


def _ask(retriever: Retriever, query_id: str, query: str, settings: _Settings) -> _Json:
    """One query's native record. Whatever the retriever does, short of Ctrl-C, is only this query's failure."""
    started_cold = retriever.cold
    try:
        reply, seconds = retriever.ask(query_id, query, settings.depth)
        limit = settings.depth if settings.texts else evaluate.MAX_RESULTS
        fields = settings.id_field, settings.text_field
        ids, texts, sources = read_reply(reply, *fields, settings.texts, limit, settings.bare_ids)
    except (KeyboardInterrupt, Unusable, Misread):
        raise
    except BaseException as error:
        if not isinstance(error, Declined):
            retriever.lost_step()
        empty = "texts" if settings.texts else "doc_ids"
        return {"query_id": query_id, empty: [], "error": evaluate.shorten(describe(error), 2000)}
    record: _Json = {"query_id": query_id}
    docs = ids if settings.texts else list(dict.fromkeys(ids))
    if settings.texts:
        record["texts"] = texts
    if sources:
        record["sources"] = sources
    if docs or not texts:
        record["doc_ids"] = docs[: settings.depth]
    if not (started_cold and settings.warmup):  # a failed warm-up leaves the start-up inside this time
        record["latency_ms"] = round(seconds * 1000, 4)
    if len(docs) < len(ids):
        record["repeats_removed"] = len(ids) - len(docs)
    return record


def _collect(
    retriever: Retriever, queries: Mapping[str, str], settings: _Settings, trials: Sequence[str] = ()
) -> Generator[_Json, None, None]:
    """Ask in order, with a warm-up before the first query and after every restart.

    The `trials` go first for as long as nothing is answered. A query whose answer was misread comes a second time.
    """
    proven, untried, waiting = None, deque(trials), deque(queries)
    done: set[str] = set()
    try:
        while waiting:
            query_id = (untried if untried and proven is None else waiting).popleft()
            if query_id in done:
                continue
            try:
                warm = query_id if proven is None else proven
                for _ in range(settings.warmup if retriever.cold else 0):
                    _ask(retriever, warm, queries[warm], settings)
                record = _ask(retriever, query_id, queries[query_id], settings)
            except Misread as misread:
                retriever.lost_step()
                again = [asked for asked in (*misread.query_ids, query_id) if asked in queries]
                done.difference_update(again)
                waiting.extendleft(reversed(again))
                continue
            done.add(query_id)
            proven = proven if "error" in record else query_id
            yield record
    finally:
        retriever.close()


@contextlib.contextmanager
def _working(
    name: str, retriever: Retriever, queries: Mapping[str, str], settings: _Settings, control: tuple[str, str] | None
) -> Iterator[Iterator[_Json]]:
    """The records, once the retriever has shown that it can answer. If it fails a few trials, it is refused.

    `control` is a query that it answered before --resume. The queries that are left may be just those that it cannot.
    """
    order = list(queries)
    trials = list(dict.fromkeys(order[round(place * (len(order) - 1))] for place in _TRIALS))
    with contextlib.closing(_collect(retriever, queries, settings, trials)) as records:
        first, restarts = [], 0
        for record in records:
            first.append(record)
            restarts += retriever.cold
            if "error" not in record or len(first) == len(trials) or restarts == _RESTARTS:
                break
        works = "error" not in first[-1]
        if control and not works:
            works = "error" not in list(_collect(retriever, dict([control]), settings))[-1]
        if not works:
            which = "queries" if len(first) == len(order) else "queries that were tried"
            why = f"failed on all {len(first)} {which}: {' '.join(first[0]['error'].split())}"
            fix = "mend the command" if isinstance(retriever, Command) else _MEND
            raise Unusable(f"retriever {evaluate.show(name)} {why}. Fix: {fix}, and run again.")
        yield chain(first, records)


def _line(record: object) -> bytes:
    return json.dumps(record, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n"


def _query_texts(labels: evaluate.Labels, path: str, order: Iterable[str]) -> dict[str, str]:
    if silent := [query_id for query_id, query in labels.queries.items() if not query.query]:
        cause = f"no query text for {len(silent)} of the cases, such as {evaluate.show(silent[0])}"
        raise InputError(
            f"{path}: {cause}. Fix: add a query to each case, or pass --queries FILE or --field query=KEY."
        )
    return {query_id: labels.queries[query_id].query for query_id in order}


def _require_an_answer(run: evaluate.Run) -> None:
    errors = [answer.error for answer in run.answers.values()]
    if all(errors):
        cause = (
            f"retriever {evaluate.show(run.name)} failed on all {len(errors)} queries: {' '.join(errors[0].split())}"
        )
        raise InputError(f"{cause}. Fix: {_MEND}, and run again.")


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

    def __init__(self, _evaluation: evaluate.Evaluation) -> None:
        self._evaluation = _evaluation
        self.report: _Json = _evaluation.as_json()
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
    """Evaluate one search function, in memory. `cases` is a labels file, or a list of dicts or of EvalCase.

    With match="passages", the cases' keywords or passages are scored, and not their expected documents.
    """

    def __init__(
        self,
        cases: str | os.PathLike[str] | Iterable[EvalCase | _Json],
        search_fn: Callable[[str, int], Any],
        *,
        match: str | None = None,
    ) -> None:
        self._search = search_fn
        reader, records = (
            FullReader(evaluate.settings({"match": match}, []), questions_will_do=True),
            dict[str, _Json](),
        )
        path = os.fspath(cases) if isinstance(cases, (str, os.PathLike)) else ""
        self._labels = reader.labels(cases if isinstance(cases, (str, os.PathLike)) else list(cases), records, "cases")
        reader.finish()
        self._queries = _query_texts(self._labels, path or "cases", records)

    def run(
        self,
        k: int = 5,
        *,
        depth: int | None = None,
        warmup: int = 0,
        id_field: str | None = None,
        text_field: str | None = None,
    ) -> EvalSummary:
        """Call `search_fn(query, depth)` once for each case. There is no warm-up by default, as mocks count calls."""
        depth = k if depth is None else depth
        if not (type(k) is type(depth) is int and 0 < k <= evaluate.MAX_K and 0 < depth <= evaluate.MAX_RESULTS):
            raise InputError(f"k is {k!r} and depth {depth!r}. Fix: use whole numbers from 1 to {evaluate.MAX_K:,}.")
        settings = _Settings(depth, warmup, id_field, bool(self._labels.targets), text_field)
        records = list(_collect(Function(self._search), self._queries, settings))
        reader = FullReader(evaluate.Options(k=(k,)))
        labels, (run,) = reader.runs(self._labels, {"search": records})
        _require_an_answer(run)
        if failed := [record for record in records if "error" in record]:
            first = f"The first is {failed[0]['query_id']}: {failed[0]['error']}"
            evaluate.warn(f"{len(failed)} of {len(records)} queries failed, and a failed query scores 0. {first}")
        return EvalSummary(evaluate.Evaluation(reader, labels, [run]))

    @staticmethod
    def print_report(summary: EvalSummary, k: int | None = None) -> None:
        """Print the scorecard, and any warnings to stderr. The figures are at the k that `run` was given."""
        if k not in (None, summary.k):
            evaluate.warn(f"these figures are at k = {summary.k}; for k = {k}, call run(k={k}).")
        evaluate.announce(evaluate.Report(summary._evaluation))


# ---- Saved runs --------------------------------------------------------------------------------


class _Recording:
    """One retriever's NAME.jsonl and NAME.meta.json."""

    def __init__(self, folder: Path, name: str, kind: str, spec: str) -> None:
        self.name, self.kind, self.spec = name, kind, spec
        self.path, self.meta_path = folder / f"{name}.jsonl", folder / f"{name}.meta.json"
        self.outdated = folder / f".{name}.outdated"  # exists while the saved run awaits a new collection's answers
        self.meta: _Json = {}
        self.done: set[str] = set()
        self.failed: set[str] = set()
        self._whole_bytes = 0

    def reopen(self, wanted: _Json) -> None:
        """Take up the saved answers, if they were collected in the same way."""
        if not self.path.exists() or self.outdated.exists():
            return
        advice = "Fix: give the same arguments as before, or leave out --resume to start again"
        try:
            self.meta = dict(evaluate.parse_json(self.meta_path.read_text(encoding="utf-8")))
            with self.path.open("rb") as file:
                for line in file:
                    if line.endswith(b"\n"):  # a kill may have cut the last one short
                        record = evaluate.parse_json(line.decode())
                        self.done.add(record["query_id"])
                        self._whole_bytes += len(line)
                        if "error" in record:
                            self.failed.add(record["query_id"])
        except (OSError, TypeError, ValueError, KeyError, RecursionError) as error:
            raise InputError(
                f"{self.path}: cannot resume: it or its meta file is damaged ({error!r:.200}). {advice}."
            ) from None
        if self.done == self.failed:  # it never worked; there is nothing to keep
            self.done, self.failed, self._whole_bytes = set(), set(), 0
        elif changed := [key for key, value in wanted.items() if self.meta.get(key) != value]:
            raise InputError(f"{self.path}: cannot resume: it was collected with other {', '.join(changed)}. {advice}.")

    def _set_aside(self) -> None:
        """Move an earlier collection to previous/. One that was never finished displaces nothing there."""
        folder = self.path.parent / "previous"
        with contextlib.suppress(FileNotFoundError, TypeError, ValueError):
            if "unfinished" in json.loads(self.meta_path.read_bytes()) and (folder / self.path.name).exists():
                folder /= "unfinished"
        for path in (self.path, self.meta_path):
            if path.exists():
                folder.mkdir(exist_ok=True)
                path.replace(folder / path.name)
        self.outdated.unlink()

    def _forget(self, query_ids: Set[str]) -> None:
        """Take these queries' records out of the file, to make way for new ones."""

        def others() -> Iterator[str]:
            with self.path.open(encoding="utf-8", newline="\n") as file:
                yield from (line for line in file if json.loads(line)["query_id"] not in query_ids)

        evaluate.write_files({str(self.path): others()})
        self.done -= query_ids

    def save_meta(self) -> None:
        evaluate.write_files({str(self.meta_path): [json.dumps(self.meta, ensure_ascii=False, indent=2), "\n"]})

    def record(self, records: Iterable[_Json], pending: Set[str]) -> None:
        """Save each record as it arrives. Nothing on disk changes before this is called."""
        if self.outdated.exists():
            self._set_aside()
        self.save_meta()
        with self.path.open("ab") as file:
            file.truncate(self._whole_bytes)
        if self.done & pending:
            self._forget(pending)
        start, failed, total = time.monotonic(), 0, len(pending)
        with contextlib.ExitStack() as opened, Progress() as progress:
            file = opened.enter_context(self.path.open("ab"))
            for count, record in enumerate(records, 1):
                if record["query_id"] in self.done:  # its first answer was misread
                    file.close()
                    self._forget({record["query_id"]})
                    file, total = opened.enter_context(self.path.open("ab")), total + 1
                file.write(_line(record))
                file.flush()
                self.done.add(record["query_id"])
                failed += "error" in record
                if failed == 1 and "error" in record:  # at once, so that a doomed collection can be stopped early
                    evaluate.warn(f"{self.name}: query {record['query_id']} failed, going on: {record['error']}")
                if progress.due():
                    minutes, seconds = divmod(round((time.monotonic() - start) / count * (total - count)), 60)
                    progress.show(f"{self.name}: {count}/{total}, {failed} failed, about {minutes}:{seconds:02} left")


@contextlib.contextmanager
def _guests() -> Iterator[None]:
    """While users' code runs, its output goes to stderr, and our modules do not hide its own or a library's."""
    folder, search_path = os.getcwd(), sys.path.copy()
    sys.path[:] = [folder, *(entry for entry in search_path if os.path.realpath(entry) != evaluate.HERE)]
    names = [name for name in sys.modules if name.partition(".")[0] in ("evaluate", "evallib")]
    ours = {name: sys.modules.pop(name, None) for name in names}
    evaluate.emit("", sys.stdout, end="")
    stdout = os.dup(1)
    os.dup2(2, 1)  # for C code and child processes too
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        evaluate.emit("", sys.stdout, end="")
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
        cause = f"cannot resume: {' and '.join(map(evaluate.show, saved.values()))} are from different collections"
        raise InputError(f"{cause}. Fix: leave out --resume to start again, or compare the files with evaluate.py.")
    return next(iter(saved), f"{time.strftime('%Y-%m-%dT%H:%M:%S%z')} {os.urandom(4).hex()}")


def _collect_all(
    recordings: list[_Recording], queries: dict[str, str], args: argparse.Namespace, texts: bool = False
) -> None:
    """Bring each recording up to date. With `texts`, a record holds its results' texts and sources."""
    settings = _Settings(args.depth, args.warmup, args.id_field, texts, args.text_field, len(recordings) > 1)
    shared = {
        "queries": digest(_line(sorted(queries.items()))),
        "depth": settings.depth,
        "id_field": args.id_field,
        "texts": texts or None,  # as in a meta file that lacks the key
        "text_field": args.text_field if texts else None,
    }
    if args.text_field and not texts:
        evaluate.warn("--text-field does nothing here: these labels name documents by id.")
    for recording in recordings if args.resume else []:
        recording.reopen({recording.kind: recording.spec, **shared})
    collection, folder = _collection(recordings), Path.cwd()
    work = []
    for recording in recordings:  # load them all first: a typing error must not cost a collection
        kept = recording.done - recording.failed if args.retry_failed else recording.done
        if not (pending := {query_id: text for query_id, text in queries.items() if query_id not in kept}):
            continue
        is_command = recording.kind == "command"
        retriever = (
            Command(recording.spec, args.timeout or _TIMEOUT, folder) if is_command else load(recording.spec, folder)
        )
        edited = recording.meta.get("code") not in (None, retriever.code)
        recording.meta = {
            recording.kind: recording.spec,
            **shared,
            "collection": collection,
            "warmup": args.warmup,
            "timed": retriever.timed,
            "code": retriever.code,
            "code_changed": bool(recording.done and (edited or recording.meta.get("code_changed"))),
            "unfinished": True,
        }
        answered = recording.done - recording.failed
        control = next((asked for asked in queries.items() if asked[0] in answered), None)
        work.append((recording, retriever, pending, control))
    if not work:
        evaluate.warn("--resume found every answer saved, so no retriever was asked.")
    marks = [] if args.resume else [recording.outdated for recording in recordings if not recording.outdated.exists()]
    for mark in marks:  # so that a later --resume cannot take an earlier collection for this one
        mark.touch()
    try:
        for recording, retriever, pending, control in work[1:]:
            if isinstance(retriever, Command):  # only a start shows a typing error in it
                with _working(recording.name, retriever, pending, settings._replace(warmup=0), control):
                    pass
        for recording, retriever, pending, control in work:
            with _working(recording.name, retriever, pending, settings, control) as records:
                marks = []
                recording.record(records, pending.keys())
    except Unusable:
        for mark in marks:  # nothing was collected, so all is as it was
            mark.unlink()
        raise
    for recording in recordings:
        if recording.meta.pop("unfinished", False):
            recording.save_meta()


# ---- Command line ------------------------------------------------------------------------------


@contextlib.contextmanager
def _output_folder(path: str) -> Iterator[None]:
    """Keep other runners out of the folder, and put into words each way that the work in it can stop."""
    try:
        with contextlib.ExitStack() as stack:
            Path(path).mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(lock.alone(os.path.abspath(os.path.join(path, ".runner.lock"))))
            except BlockingIOError:
                fix = "wait for it, or choose another --output-dir"
                raise InputError(f"{path}: another runner is at work in this folder. Fix: {fix}.") from None
            yield
    except Unusable as error:
        raise InputError(str(error)) from None
    except OSError as error:
        fix = "free some space or choose another --output-dir; --resume keeps the saved answers"
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}. Fix: {fix}.") from None
    except KeyboardInterrupt:
        evaluate.warn("interrupted. The answers so far are saved; add --resume to go on.")
        raise


def _run(args: argparse.Namespace) -> int:
    if not args.retrievers:
        raise InputError("no retriever. Fix: pass --retriever NAME=FILE.py:function or --command NAME='PROGRAM ...'.")
    if args.retry_failed and not args.resume:
        raise InputError("--retry-failed works on saved answers. Fix: add --resume.")
    if args.timeout and (functions := [name for name, kind, _ in args.retrievers if kind == "retriever"]):
        advice = "set one in its own client, or run it as a --command"
        evaluate.warn(f"--timeout does not apply to a Python retriever ({', '.join(functions)}): {advice}.")
    evaluate.check_names(name.casefold() for name, _, _ in args.retrievers)  # some file systems ignore case
    recordings = [_Recording(Path(args.output_dir).absolute(), *retriever) for retriever in args.retrievers]
    reports = {f"output_{kind}": os.path.join(args.output_dir, f"report.{kind}") for kind in ("json", "md")}
    saved = [str(path) for recording in recordings for path in (recording.path, recording.meta_path)]
    options = evaluate.settings(
        {**evaluate.flags_of(args), **reports}, [args.cases], saved, [r.name for r in recordings]
    )
    reader, records = FullReader(options, questions_will_do=True), dict[str, _Json]()
    labels = reader.labels(args.cases, records)
    reader.finish()
    queries = _query_texts(labels, args.cases, records)
    texts = bool(labels.targets) and not options.docs
    filling = min(max(options.context_chars, default=0) // _SMALL_CHUNK, _MOST_CHUNKS)
    args.depth = args.depth or max(*options.k, filling, 10 * options.k[0] * options.headroom)
    with _output_folder(args.output_dir):
        with _guests():
            _collect_all(recordings, queries, args, texts)
        reader.facts.as_they_are = saved  # --field is for the user's files
        labels, runs = reader.runs(labels, {recording.name: recording.path for recording in recordings})
        warnings = []
        for recording, run in zip(recordings, runs):
            _require_an_answer(run)
            if recording.meta.get("code_changed"):
                template = (
                    "{name}: its file changed before --resume, so the run mixes answers of the old and the new code"
                )
                warnings.append(evaluate.Message("mixed_collection", template, {"name": run.name}))
        evaluate.announce(evaluate.save(evaluate.Evaluation(reader, labels, runs, warnings)))
    return 0


def _named(kind: str) -> Callable[[str], tuple[str, str, str]]:
    def parse(text: str) -> tuple[str, str, str]:
        name, _, spec = text.partition("=")
        if not spec.strip() or not re.fullmatch(r'[^\x00-\x1f<>:"/\\|?*]{1,80}', name):
            raise argparse.ArgumentTypeError(f"{evaluate.show(text)} is not NAME=..., with a NAME that can name a file")
        return name, kind, spec

    return parse


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 86_400:
            return float(text)
    raise argparse.ArgumentTypeError(f"{evaluate.show(text)} is not a number of seconds above 0 and up to 86,400")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    parser = evaluate.new_parser(
        "Ask live retrievers every query, save their runs, and evaluate them. The first is the baseline.",
        "eval_runner.py --cases eval_cases.json --retriever old=search.py:old --retriever new=search.py:new",
        "0 done, even if some queries failed; 2 bad input or a retriever that never works; 130 interrupted",
    )
    parser.usage = "%(prog)s --cases FILE --retriever NAME=FILE.py:FUNCTION [--retriever ...] [flags]"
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
    shared = [flag for flag in evaluate.all_flags() if flag.name not in _NOT_HERE]
    evaluate.add_flags(parser, [flag._replace(default=5) if flag.name == "k" else flag for flag in shared])
    add = parser.add_argument_group("collecting").add_argument
    add(
        "--depth",
        type=evaluate.whole_number(1, evaluate.MAX_RESULTS),
        metavar="N",
        help="results to ask for (default: the largest k, or enough for --context-chars and --headroom)",
    )
    add("--id-field", metavar="NAME", help="the key, attribute or column number that holds a result's id")
    add("--text-field", metavar="NAME", help="the same for a result's text, when the labels name passages")
    add("--warmup", type=evaluate.whole_number(0, 1000), default=1, metavar="N", help="untimed calls first (default 1)")
    add("--timeout", type=_seconds, metavar="SECONDS", help="for each query to a --command (default 30)")
    add("--resume", action="store_true", help="keep the saved answers, and ask only for the rest")
    add("--retry-failed", action="store_true", help="with --resume, ask the queries that failed again")
    add(
        "--dedupe",
        dest="unused",
        action="store_true",
        help="always on here: chunks of one document collapse to its first place",
    )
    return evaluate.run_command(parser, argv, _run)


if __name__ == "__main__":
    _exit_code = main()
    os.dup2(2, 1)  # a retriever may still print as the process ends
    sys.exit(_exit_code)
