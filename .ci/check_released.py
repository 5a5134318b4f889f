"""Run each release's own tests against today's code, as far as they use what is public.

A test is left out when it reaches for an internal module or name, or is listed in OUTDATED with the reason. There
it goes by the end of its name: the method, with its class, its module and its release where need be.
"""

from __future__ import annotations

import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import ROOT, require

RELEASES = ["8a3e39a", "0632859"]
COMMANDS = ["evaluate", "eval_runner", "gate", "label"]
# Modules that test the catalogue, the manual, stored prose or the quick readers of their own release.
INTERNAL = ["test_chinese", "test_manual", "test_stored_outputs", "test_quick_paths", "test_workers"]
OUTDATED: dict[str, list[str]] = {
    "it asserts a sentence or the layout of a report, which is for people": [
        "test_verdict_sentence_says_when_the_loser_is_less_judged",
        "test_verdicts",
        "test_category_that_fell_while_the_mean_rose",
        "test_copied_alone",
        "test_fits_a_pull_request_comment",
        "test_names_the_gains_and_every_lost_document",
        "test_one_run_lists_its_weakest_queries",
        "test_scorecard_aligns_chinese",
        "test_sections_come_in_reading_order",
        "test_ranking_or_finding",
        "test_ties_and_the_held_out_gain",
        "test_the_lead_decides",
        "test_the_runner_takes_a_query_log",
        "test_a_gain_can_be_a_loss_by_traffic",
        "test_from_docs",
        "test_from_the_runs_own_texts",
        "test_a_full_page_keeps_the_largest_loss_and_says_what_it_left_out",
        "test_it_says_every_sentence_of_the_markdown",
        "test_users_text_makes_no_markup",  # a long name now wraps in a plot; today's test uses texts of one length
    ],
    "it asserts the words of an error": ["8a3e39a.test_formats.RefusedTest.test_labels"],
    "it expects an internal exception": ["test_replies.IdTest.test_refusals", "test_replies.TextTest.test_refusals"],
    "it asserts that an object has no further key": ["test_from_three_runs"],
    "it asserts a result that was wrong, or a refusal of what is now read": [
        "test_what_became_of_the_passage",
        "8a3e39a.test_label.MergeTest.test_refusals",
        "8a3e39a.test_input.RefusedTest.test_bad_labels",
        "test_causes_with_a_way_on",
        "test_json_as_pasted_from_a_chat",
    ],
}
STAND_IN = """
import unittest
class _Internal:
    def __getattr__(self, name):
        raise AttributeError(name) if name.startswith("__") else unittest.SkipTest("internal")
    def __call__(self, *arguments, **keywords):
        raise unittest.SkipTest("internal")
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return _Internal()
"""
REACHED_INSIDE = re.compile(r"AttributeError: .*\b(evaluate|eval_runner|gate|label|_Internal|module)\b.*attribute")


def lay_out(release: str, folder: Path) -> None:
    """Today's skill, with the release's tests, and stand-ins for its internal modules."""
    for name in ("scripts", "assets", "references"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("test_*", "__pycache__"))
    archive = subprocess.run(["git", "archive", release, "scripts"], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            name, file = Path(member.name).stem, files.extractfile(member)
            if file and name.startswith("test_"):
                (folder / member.name).write_bytes(file.read())
            elif file and name not in COMMANDS:
                (folder / member.name).write_text(STAND_IN)


def run_here(release: str) -> None:
    sys.path.insert(0, ".")
    names = [path.stem for path in sorted(Path().glob("test_*.py")) if path.stem not in INTERNAL]
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromNames(names).run(result)
    outdated = tuple(f".{name}" for tests in OUTDATED.values() for name in tests)
    faults = {test.id().split()[0]: trace for test, trace in [*result.failures, *result.errors]}
    left_out = {
        name
        for name, trace in faults.items()
        if REACHED_INSIDE.search(trace) or "._FailedTest." in name and "SkipTest" in trace
    }
    left_out |= {name for name in faults if f".{release}.{name}".endswith(outdated)}
    left_out |= {test.id().split()[0] for test, _ in result.skipped}
    broken = {name: trace for name, trace in faults.items() if name not in left_out}
    for name, trace in broken.items():
        print(f"{name}\n{trace:.1500}\n")
    print(f"{result.testsRun - len(left_out) - len(broken)} pass, {len(broken)} fail, {len(left_out)} left out")
    sys.exit(bool(broken))


def check(release: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(release, Path(scratch))
        command = [sys.executable, str(Path(__file__).resolve()), "--here", release]
        done = subprocess.run(command, cwd=Path(scratch, "scripts"), capture_output=True, text=True)
    print(f"tests of {release}: {done.stdout}{done.stderr[-2000:] if done.returncode else ''}", end="")
    return done.returncode == 0


if __name__ == "__main__":
    if "--here" in sys.argv:
        run_here(sys.argv[-1])
    with ThreadPoolExecutor() as pool:
        require(all(list(pool.map(check, RELEASES))), "a released promise is broken")
