"""Grade as a person would, in the page that label.py writes: from disk, in Chromium and in Firefox.

What each scenario downloads is read with the csv module or merged. All data here is synthetic.
"""

from __future__ import annotations

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from browsers import PHONE, Browser, Chromium, ChromiumTab, Screen, Tab, each_browser, same, wait_for
from common import ROOT, call, require, script

RELEASE = "0632859"  # the first with a page
PAUSE = 0.55  # seconds; two taps that are closer are one double tap
SCREENS = [PHONE, Screen(320, 568), Screen(760, 340), Screen(568, 320)]
MARKUP = '</script><img src="x"> {n} $name'
QUESTIONS = {"007": "How do I reset my password?", "=q": f"怎么退款; {MARKUP}"}
DOCUMENTS = {
    "1E5": "Open Settings. " * 300,
    "a,b": MARKUP,
    " 文档": "开头" + "中" * 30_000 + "结尾",
}

Grades = dict[tuple[str, str], float]


class Project:
    """A folder with two runs and their documents."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        docs = list(DOCUMENTS)
        for name, order in (("old", docs), ("new", docs[1:] + docs[:1])):
            self.write(name, [{"query_id": key, "query": text, "doc_ids": order} for key, text in QUESTIONS.items()])
        self.write("docs", [{"doc_id": doc, "text": text} for doc, text in DOCUMENTS.items()])
        self.write("model", [{"query_id": key, "relevance": {"a,b": 2}} for key in QUESTIONS])

    def write(self, name: str, records: Iterable[object]) -> None:
        lines = [json.dumps(record) + "\n" for record in records]
        (self.folder / f"{name}.jsonl").write_text("".join(lines))

    def page(self, *flags: object, command: str = "queue", skill: Path = ROOT) -> Path:
        inputs = ["--run", "old.jsonl", "--run", "new.jsonl", "--docs", "docs.jsonl"]
        label = [sys.executable, skill / "scripts" / "label.py", command]
        call([*label, *inputs, *flags, "--output", "page.html"], cwd=self.folder)
        return self.folder / "page.html"

    def merged(self, sheet: Path, *flags: object) -> Grades:
        labels = self.folder / "labels.jsonl"
        labels.unlink(missing_ok=True)
        call(script("label.py", ["merge", "--sheet", sheet, "--output", labels, *flags]))
        records = map(json.loads, labels.read_text(encoding="utf-8").splitlines())
        return {(each["query_id"], doc): grade for each in records for doc, grade in each["relevance"].items()}

    def column(self, tab: Tab, name: str = "grade") -> list[str]:
        """That column of a download."""
        time.sleep(PAUSE)
        tab.download("#download", self.folder / "saved.csv")
        with open(self.folder / "saved.csv", encoding="utf-8-sig", newline="") as file:
            return [row[name] for row in csv.DictReader(file)]


def sign_in(tab: Tab, name: str = "Ann") -> None:
    tab.fill("#name", name)
    tab.press("Enter")
    tab.settle()


def screen_of(tab: Tab) -> str:
    return str(tab.on("main:not([hidden])", "(each) => each.id"))


def pair_of(tab: Tab) -> tuple[str, str]:
    return tab.texts("#query-id")[0], tab.texts("#doc-id")[0]


def tap(tab: Tab, selector: str, nth: int = 0, times: int = 1) -> None:
    """Touch an element where it is, without scrolling to it."""
    time.sleep(PAUSE)
    box = tab.on(selector, "(each) => each.getBoundingClientRect().toJSON()", nth)
    for _ in range(times):
        tab.tap_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tab.settle()


def with_touch(browser: Browser) -> Browser:
    return browser.having(has_touch=True, is_mobile=True) if isinstance(browser, Chromium) else browser


# ---- The scenarios ----


def explains_itself(browser: Browser, project: Project) -> None:
    for lang, ending in (("en", "send that file back"), ("zh", "发回")):
        with browser.open(project.page("--lang", lang, "--note", MARKUP)) as tab:
            opening = tab.text("#welcome")
            require(ending in opening and MARKUP in opening, f"the first screen says {opening!r}")
            same(tab.texts("dt"), list("01234"), "the explained grades")
            same(len(set(tab.texts("dd b"))), 5, "different meanings")
            words = tab.on("#data", "(each) => JSON.parse(each.textContent).words")
            everything = " ".join([*tab.texts("main"), *words.values()])
            require(".py" not in everything and "--" not in everything, "the page names a command")
            tab.click("#start")
            same(screen_of(tab), "welcome", "the screen without a name")
    with browser.open(project.page("--grades", "Exact=2,Partial=1,Irrelevant=0")) as tab:
        same(tab.texts("#grades span"), ["Irrelevant", "Partial", "Exact"], "the buttons under --grades")
        sign_in(tab)
        tab.type("342")
        same(project.column(tab), ["2", *[""] * 5], "keys off the scale")


def by_keyboard_alone(browser: Browser, project: Project) -> None:
    with browser.open(project.page()) as tab:
        tab.press("Tab")
        if tab.evaluate("document.activeElement.id") != "name":
            tab.press("Tab")
        tab.type("Ann\n")
        given: Grades = {}
        for grade in (4, 0, 1, 2, 3, 0):
            given[pair_of(tab)] = grade
            if pair_of(tab)[1] == " 文档":
                shown = tab.text("#document")
                require("开头" in shown and "10,004 characters" in shown and "结尾" in shown, "a long text's gap")
                for key in ("Space", "ArrowDown", "PageDown"):
                    before = tab.on("#document", "(each) => each.scrollTop")
                    tab.press(key)
                    require(tab.on("#document", "(each) => each.scrollTop") > before, f"{key} does not scroll")
            tab.press(str(grade))
        require("Send this file back" in tab.text("#finish"), "the last screen does not say what to do")
        tab.press("Tab")
        same(tab.evaluate("document.activeElement.id"), "save", "the first stop of Tab at the end")
        name = tab.download("#save", project.folder / "ann.csv")
        require("Ann" in name, f"the download is named {name}")
        same(project.merged(project.folder / "ann.csv"), given, "the merged grades")


def one_grade_for_one_act(browser: Browser, project: Project) -> None:
    with browser.open(project.page()) as tab:
        sign_in(tab)
        tab.click("#grades button", 3, times=2)
        tab.press("Space")
        tab.press("Enter")
        tab.press("ArrowRight")  # skips the second pair
        tab.type("1")
        tab.press("ArrowLeft")
        tab.press("ArrowLeft")
        tab.type("24")  # the second pair, and then the first one that is still open
        tab.type("0u")
        same(project.column(tab), ["3", "2", "1", "4", "", ""], "the grades")


def typed_numbers(browser: Browser, project: Project) -> None:
    with browser.open(project.page("--max-grade", 5)) as tab:
        sign_in(tab)
        tab.type("2.5\n0,5\n7\n")
        same(tab.text("#place"), "Pair 3 of 6", "the place after a number off the scale")
        tab.press("Backspace")
        tab.type("4")
        same(project.column(tab), ["2.5", "0.5", "4", "", "", ""], "the grades, the last without Enter")


def by_touch(browser: Browser, project: Project) -> None:
    faults = """(main) => [...main.querySelectorAll('button, input'), ...document.querySelectorAll('header button')]
        .filter((each) => each.getClientRects().length)
        .filter((each) => {
            const box = each.getBoundingClientRect();
            const hit = document.elementFromPoint(box.x + box.width / 2, box.bottom - 2);
            return Math.min(box.width, box.height) < 44 || !each.contains(hit);
        })
        .map((each) => each.innerText)"""
    for lang in ("en", "zh"):
        page = project.page("--lang", lang)
        for screen in SCREENS:
            with with_touch(browser).open(page, screen=screen) as tab:
                tab.fill("#name", "李明")
                tap(tab, "#start")
                tap(tab, "#grades button", 2, times=2)
                same(tab.on("#progress", "(each) => each.value"), 1, f"grades after a double tap at {screen}")
                same(tab.on("#work", faults), [], f"buttons that are small or out of sight at {screen}")
                colours = [tab.on("#grades button", "(each) => getComputedStyle(each).background", n) for n in (1, 2)]
                if isinstance(browser, Chromium):  # Firefox has no way to pose as a phone
                    same(colours[1], colours[0], "the look of the button that was just touched")
                require(tab.evaluate("document.documentElement.scrollWidth") <= screen.width, "it scrolls sideways")
                require(tab.on("#document", "(each) => each.clientHeight") >= 100, f"no room for text at {screen}")


def back_and_reload(browser: Browser, project: Project) -> None:
    with browser.open(project.page()) as tab:
        sign_in(tab)
        tab.type("12")
        tab.click("#help")
        for steps, screen in ((1, "work"), (1, "welcome"), (-1, "work")):
            tab.back(steps)
            same(screen_of(tab), screen, "the screen after Back or Forward")
        tab.reload()
        same((tab.text("#tally"), tab.text("#place")), ("Ann: 2 of 6 graded", "Pair 3 of 6"), "after a reload")


def grades_follow_their_pairs(browser: Browser, project: Project) -> None:
    with browser.open(project.page("--budget", 2)) as tab:
        sign_in(tab)
        given = {}
        for grade in (3, 1):
            given[pair_of(tab)] = float(grade)
            tab.press(str(grade))
        project.page("--lang", "zh")
        tab.reload()
        tab.click("#known button")
        project.column(tab)
        same(project.merged(project.folder / "saved.csv"), given, "the grades in a longer page")

        project.write("docs", [{"doc_id": doc, "text": "another project's text"} for doc in DOCUMENTS])
        project.page()
        tab.reload()
        same(tab.texts("#known button"), [], "grades for the same ids with other texts")


def two_graders(browser: Browser, project: Project) -> None:
    with browser.open(project.page()) as tab:
        sheets, names = [], set()
        for name, keys in (("Ann", "012340"), ("李明", "012341")):
            sign_in(tab, name)
            same(tab.text("#tally"), f"{name}: 0 of 6 graded", "the start of a new grader")
            tab.type(keys)
            time.sleep(PAUSE)
            names.add(tab.download("#save", project.folder / f"{name}.csv"))
            sheets += ["--sheet", f"{name}.csv"]
            time.sleep(PAUSE)
            tab.click("#other")
        same(len(names), 2, "names of downloads")
        other = tab.beside()
        same(screen_of(other), "welcome", "a new tab's screen")
        other.click("#known button")
        same(project.column(other), list("012340"), "the first grader's grades")

    merge = ["merge", *sheets, "--output", "both.jsonl", "--conflicts", "again.html"]
    told = call(script("label.py", merge), cwd=project.folder)
    require("Ann and 李明 gave the same grade to 5 of 6" in told, f"merge says {told!r}")
    with browser.open(project.folder / "again.html") as tab:
        sign_in(tab, "Cy")
        require(tab.texts("#doc-text")[0][:2] in {text[:2] for text in DOCUMENTS.values()}, "the open pair's text")
        tab.type("1")
        same(project.column(tab), ["1"], "the open pairs")


def two_tabs(browser: Browser, project: Project) -> None:
    with browser.open(project.page()) as first:
        sign_in(first)
        second = first.beside()
        sign_in(second, "ann")
        second.press("ArrowRight")
        second.type("2")
        first.to_front()
        wait_for(lambda: "1 of 6" in first.text("#tally"), "the other tab's grade")
        first.type("13")
        same(project.column(first), ["1", "2", "3", "", "", ""], "the grades of both tabs")


def without_storage(browser: Browser, project: Project) -> None:
    """Storage that is full, and then storage that is forbidden. The saved file carries the work on."""
    fill = """(() => {
        for (let size = 2 ** 22, n = 0; size >= 1; n++) {
            try { localStorage.setItem(n, "x".repeat(size)); } catch { size /= 2; }
        }
    })()"""
    forbid = """for (const name of ["localStorage", "sessionStorage"]) {
        Object.defineProperty(window, name, { get() { throw new DOMException("denied", "SecurityError"); } });
    }"""
    page, saved = project.page(), project.folder / "first.csv"
    with browser.open(page) as tab:
        tab.evaluate(fill)
        sign_in(tab, "007 李")
        tab.type("12")
        require("not keeping" in tab.text("#unsaved:not([hidden])"), "no word of the full storage")
        tab.download("#download", saved)
    with browser.open(page) as tab:
        if isinstance(tab, ChromiumTab):
            tab.page.add_init_script(forbid)
            tab.reload()
        else:
            tab.evaluate(f"(() => {{ {forbid} }})()")
        tab.choose_file("#file", project.folder / "docs.jsonl")
        wait_for(lambda: "no grade for any pair" in tab.text("#status"), "the refusal of another file")
        tab.choose_file("#file", saved)
        wait_for(lambda: tab.text("#tally") == "007 李: 2 of 6 graded", "the loaded grades")
        require("not keeping" in tab.text("#unsaved:not([hidden])"), "no word of the blocked storage")
        tab.type("3")
        same(project.column(tab), ["1", "2", "3", "", "", ""], "the grades after loading")


def part_done_audit(browser: Browser, project: Project) -> None:
    page = project.page("--qrels", "model.jsonl", "--budget", 50, command="audit")
    inputs = ["--qrels", "model.jsonl", "--run", "old.jsonl", "--run", "new.jsonl", "--audit", "saved.csv"]
    with browser.open(page) as tab:
        same(tab.texts("dt"), list("012"), "the model's scale")
        sign_in(tab)
        tab.type("21")
        project.column(tab)
        require("Every pair needs a grade" in tab.text("#gaps"), "no word of the gaps")
        refused = subprocess.run(script("evaluate.py", inputs), cwd=project.folder, capture_output=True, text=True)
        require(refused.returncode == 2 and "blank" in refused.stderr, "--audit took a sheet with gaps")
    with browser.open(page) as tab:
        tab.choose_file("#file", project.folder / "saved.csv")
        wait_for(lambda: screen_of(tab) == "work", "the loaded audit")
        tab.type("0120")
        same(project.column(tab), list("210120"), "the whole audit")
    require(
        "From 6 sampled grades" in " ".join(call(script("evaluate.py", inputs), cwd=project.folder).split()), "--audit"
    )


def after_an_earlier_release(browser: Browser, project: Project) -> None:
    skill = project.folder / "release"
    skill.mkdir()
    call(["git", "archive", "--output", skill / "all.tar", RELEASE], cwd=ROOT)
    call(["tar", "xf", "all.tar"], cwd=skill)
    for flags in ([], ["--budget", 5]):  # the same page again, and then another in its place
        with browser.open(project.page(skill=skill)) as tab:
            tab.type("314")
            tab.download("#download", project.folder / "earlier.csv")
            given = project.merged(project.folder / "earlier.csv")
            same(sorted(given.values()), [1, 3, 4], "the merged download of the earlier page")
            if not flags:
                (project.folder / "page.html").unlink()
            project.page(*flags)
            project.page(*flags)
            tab.reload()
            sign_in(tab)
            project.column(tab)
            same(project.merged(project.folder / "saved.csv"), given, "the grades that the earlier page stored")
            time.sleep(PAUSE)
            tab.click("#other")
            sign_in(tab, "Bo")
            require(tab.text("#tally").startswith("Bo: 0 of"), "a second grader got those grades too")
    with browser.open(project.page()) as tab:
        tab.fill("#name", "Ann")
        tab.choose_file("#file", project.folder / "earlier.csv")
        wait_for(lambda: tab.text("#tally") == "Ann: 3 of 6 graded", "the download of the earlier page")


SCENARIOS: list[Callable[[Browser, Project], None]] = [
    explains_itself,
    by_keyboard_alone,
    one_grade_for_one_act,
    typed_numbers,
    by_touch,
    back_and_reload,
    grades_follow_their_pairs,
    two_graders,
    two_tabs,
    without_storage,
    part_done_audit,
    after_an_earlier_release,
]


def main() -> None:
    """Run the scenarios that the command line names, or all."""
    chosen = [scenario for scenario in SCENARIOS if scenario.__name__ in sys.argv] or SCENARIOS
    for browser in each_browser():
        for scenario in chosen:
            with tempfile.TemporaryDirectory() as scratch:
                scenario(browser, Project(Path(scratch)))
            print(f"{browser.name}: {scenario.__name__.replace('_', ' ')}", flush=True)


if __name__ == "__main__":
    main()
