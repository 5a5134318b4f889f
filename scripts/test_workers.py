"""A run read in parts, by two processes, gives the bytes of one read whole."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

import evaluate
from evallib.read import workers
from test_quick_paths import damaged, random_files, text_of
from test_support import SCRIPTS, Case, jsonl


@unittest.skipUnless(hasattr(os, "fork"), "this system reads in one piece")
class WorkerTest(Case):
    @contextlib.contextmanager
    def as_command(self, part=300):
        """Any file counts as large. Yields the inputs that were read in one piece after all."""
        whole, check = [], evaluate.check_answers

        def counted(source):
            whole.extend([source] * (not isinstance(source.stream.buffer.raw, workers._Window)))
            return check(source)

        command = mock.patch.multiple(workers, IS_COMMAND=True, check_answers=counted)
        cores = mock.patch("os.sched_getaffinity", lambda _: {0, 1}, create=True)
        with command, cores, mock.patch.multiple(workers, _SMALLEST=0, _PART=part):
            yield whole

    def outcome(self, labels, run, flags):
        result = self.evaluate(labels, run, flags=flags)
        return result, result.code or (self.read("report.json"), self.read("report.md"))

    def in_parts(self, labels, run, flags=""):
        """Check that parts change nothing, and tell whether they were used."""
        expected = self.outcome(labels, run, flags)
        with self.as_command() as whole:
            self.assertEqual(self.outcome(labels, run, flags), expected, run)
        return not whole

    def test_sound_and_damaged_files(self):
        generator, used = random.Random(0), 0
        for _ in range(120):
            labels, rows = random_files(generator, 8, generator.choice([[3, 10], [3, 10], [10, 300]]))
            lists = {}
            for query, _, doc, *_ in rows:
                lists.setdefault(query, []).append(doc)
            native = jsonl({"query_id": q, "doc_ids": docs, "latency_ms": len(docs)} for q, docs in lists.items())
            run = generator.choice([text_of(rows), text_of(row[:1] + row[2:4] for row in rows), native])
            flags = generator.choice(["", "--dedupe", "--order file", "--dedupe --ignore-unknown-queries"])
            labels = [row for row in labels if row[0] not in ("q2", "q6") or "unknown" not in flags]
            used += self.in_parts(text_of(labels), damaged(generator, run), flags)
        self.assertGreater(used, 30)

    def test_what_only_the_whole_file_shows(self):
        labels = {f"q{n}": {"d1": 1} for n in range(40)}
        run = "".join(f"{q} Q0 d{n} {n + 1} {9 - n // 2} t\n" for q in labels for n in range(4))
        native = jsonl({"query_id": q, "doc_ids": ["d1"]} for q in labels)
        for text in (run, "\ufeff" + run, run.replace("\n", "\r\n"), run.rstrip(), native):
            self.assertTrue(self.in_parts(labels, text))
        late = [run + "q0 Q0 d9 5 99 t\n", run + "# end\n", native + native[:38]]
        for text in (*late, "My run\n" + run, "\n" + run, "query_id doc_id rank\n" + run.replace(" Q0", "")):
            self.assertFalse(self.in_parts(labels, text))
        self.assertFalse(self.in_parts(labels, (run + "q39 Q0 " + "x" * 70_000 + " 5 1 t\n").encode() + b"\xff"))

    def test_a_warning_that_does_not_add_up_over_parts(self):
        labels = [{"query_id": f"q{n}", "query": f"Question {n}", "relevance": {"d": 1}} for n in range(40)]
        for odd in ({"query": "Another one"}, {"doc_ids": [], "exception": "down"}):
            run = [{"query_id": f"q{n}", "doc_ids": ["d"], **(odd if n % 9 == 8 else {})} for n in range(40)]
            self.assertFalse(self.in_parts(labels, jsonl(run)))

    def test_a_worker_that_dies_or_cannot_start_costs_nothing_but_time(self):
        labels = {f"q{n}": {"d": 1} for n in range(50)}
        for name, fault in (("evallib.read.workers._work", SystemExit), ("os.fork", BlockingIOError)):
            with mock.patch(name, side_effect=fault):
                self.assertFalse(self.in_parts(labels, dict.fromkeys(labels, ["d"])))

    def test_python_and_small_files_start_no_worker(self):
        labels = {f"q{n}": {"d": 1} for n in range(50)}
        with mock.patch("os.fork", side_effect=AssertionError):
            with mock.patch.multiple(workers, _SMALLEST=0, _PART=100):
                self.assertEqual(self.mean(labels, dict.fromkeys(labels, ["d"]))["mrr@10"], 1)
            with mock.patch.multiple(workers, IS_COMMAND=True):
                self.assertEqual(self.mean(labels, dict.fromkeys(labels, ["d"]))["mrr@10"], 1)

    @unittest.skipUnless(sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1, "needs /proc and two cores")
    def test_a_kill_leaves_no_worker(self):
        rows = "".join(f"Q Q0 d{n} {n + 1} {99 - n} t\n" for n in range(20))
        run = self.write("run", "".join(rows.replace("Q ", f"q{n} ") for n in range(40_000)))
        flags = ["--qrels", self.write("labels", "q1 0 d1 1\n"), "--run", run, "--ignore-unknown-queries"]
        command = [sys.executable, "-B", SCRIPTS / "evaluate.py", *flags]

        def processes():
            for path in Path("/proc").glob("[0-9]*/cmdline"):
                with contextlib.suppress(OSError):
                    yield from [path] * (bytes(run) in path.read_bytes())

        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            while len(list(processes())) < 2 and process.poll() is None:
                time.sleep(0.002)
            process.kill()
            process.communicate(timeout=60)  # ends only when no process holds the pipe
        self.assertEqual((process.returncode, list(processes())), (-signal.SIGKILL, []))
