"""Grade as a person would, in the page that label.py writes: from disk, in Chromium and in Firefox.

What each scenario downloads is read with the csv module or merged. All data here is synthetic.
"""

from __future__ import annotations

import csv
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from browsers import PHONE, Browser, Chromium, ChromiumTab, Screen, Tab, each_browser, same, wait_for
from common import ROOT, call, read_jsonl, release, require, script, write_jsonl

VERSION_1, WITHOUT_ROUNDS = "0632859", "258267e"  # the releases whose pages left grades in browsers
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
        write_jsonl(self.folder / f"{name}.jsonl", records)

    def page(self, *flags: object, command: str = "queue", skill: Path = ROOT) -> Path:
        inputs = ["--run", "old.jsonl", "--run", "new.jsonl", "--docs", "docs.jsonl"]
        call(script("label.py", [command, *inputs, *flags, "--output", "page.html"], skill), cwd=self.folder)
        return self.folder / "page.html"

    def merged(self, sheet: Path, *flags: object) -> Grades:
        labels = self.folder / "labels.jsonl"
        labels.unlink(missing_ok=True)
        call(script("label.py", ["merge", "--sheet", sheet, "--output", labels, *flags]))
        records = read_jsonl(labels)
        return {(each["query_id"], doc): grade for each in records for doc, grade in each["relevance"].items()}

    def column(self, tab: Tab, name: str = "grade") -> list[str]:
        """That column of a download."""
        with open(save(tab, self.folder / "saved.csv"), encoding="utf-8-sig", newline="") as file:
            return [row[name] for row in csv.DictReader(file)]


def sign_in(tab: Tab, name: str = "Ann") -> None:
    tab.fill("#name", name)
    tab.press("Enter")
    tab.settle()


def save(tab: Tab, path: Path) -> Path:
    """Download the grades, and wait until the next click cannot be taken for this one's second half."""
    tab.download("#download", path)
    time.sleep(PAUSE)
    return path


def reopen(tab: Tab, page: Path, name: str = "Ann") -> str:
    """Open a page in the same browser, as a grader who comes back to it, and return how much they have graded."""
    tab.evaluate("sessionStorage.clear()")
    tab.goto(page.as_uri())
    sign_in(tab, name)
    return tab.text("#tally").removeprefix(f"{name}: ").removesuffix(" graded")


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


def require_scrolls(tab: Tab, key: str) -> None:
    tab.press(key)
    wait_for(lambda: tab.on("#document", "(each) => each.scrollTop"), f"{key} to scroll the text")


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
                require_scrolls(tab, "Space")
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
        time.sleep(PAUSE)
        same(project.column(tab), ["3", "2", "1", "4", "", ""], "the grades")


def typed_numbers(browser: Browser, project: Project) -> None:
    """A grade that no other starts with needs no Enter, and an Enter after it does no harm."""
    for flags, keys, grades in (
        (["--max-grade", 5], "2.5\n0,5\n7\n4", ["2.5", "0.5", ""]),  # 7 is refused, and so is 74
        (["--max-grade", 10, "--grades", "No=0,Bit=1,Half=5,All=10"], "105\n101\n15", ["10", "5", "10", "1", ""]),
        (["--max-grade", 1, "--grades", "No=0,Half=0.5,All=1"], "0.510\n01", ["0.5", "1", "0", ""]),
    ):
        with browser.open(project.page(*flags)) as tab:
            sign_in(tab)
            tab.type(keys)
            require(tab.text("#status").startswith("Type "), f"no word of the faulty grade that ends {keys!r}")
            same(project.column(tab)[: len(grades)], grades, f"the grades after {keys!r}")
    with browser.open(project.page("--max-grade", 5), screen=PHONE) as tab:
        sign_in(tab)
        while pair_of(tab)[1] != " 文档":
            tab.press("ArrowRight")
        tab.type("4")
        require_scrolls(tab, "PageDown")
        same([grade for grade in project.column(tab) if grade], ["4"], "a grade without Enter")


def a_skipped_pair_stays_skipped(browser: Browser, project: Project) -> None:
    """On a phone, with an id that is all that the grader has to go by."""
    long_id = "https://example.com/" + "handbook_" * 12 + "refunds.md"
    for run in ("old", "new"):
        project.write(run, [{"query_id": "q", "query": "Refunds?", "doc_ids": [long_id + end for end in "123"]}])
    with with_touch(browser).open(project.page(), screen=PHONE) as tab:
        sign_in(tab)
        is_whole = "(id) => id.scrollWidth <= id.clientWidth && id.getBoundingClientRect().right <= innerWidth"
        require(tab.on("#doc-id", is_whole), "a long id is cut off")
        for selector, nth in (("#next", 0), ("#grades button", 1), ("#grades button", 2)):
            tap(tab, selector, nth)
        same((screen_of(tab), tab.text("#outcome")), ("finish", "2 of 3 graded"), "the screen after the last pair")
        tap(tab, "#resume")
        same(tab.text("#place"), "Pair 1 of 3", "the pair to go on with")


def by_touch(browser: Browser, project: Project) -> None:
    faults = """(main) => [...main.querySelectorAll('button, input'), ...document.querySelectorAll('header button')]
        .filter((each) => each.getClientRects().length)
        .filter((each) => {
            const box = each.getBoundingClientRect();
            const hit = document.elementFromPoint(box.x + box.width / 2, box.bottom - 2);
            return Math.min(box.width, box.height) < 44 || !each.contains(hit);
        })
        .map((each) => each.innerText)"""
    for lang, screens in (("en", SCREENS), ("zh", SCREENS[1::2])):
        page = project.page("--lang", lang)
        for screen in screens:
            with with_touch(browser).open(page, screen=screen) as tab:
                sign_in(tab, "李明")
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


def grades_belong_to_pair_and_round(browser: Browser, project: Project) -> None:
    with browser.open(project.page("--budget", 2)) as tab:
        sign_in(tab)
        given = {}
        for grade in (3, 1):
            given[pair_of(tab)] = float(grade)
            tab.press(str(grade))
        project.page("--lang", "zh")
        tab.reload()
        tab.click("#known button")
        time.sleep(PAUSE)
        first = save(tab, project.folder / "first.csv")
        same(project.merged(first), given, "the grades in a longer page")

        for flags in (["--grades", "A=4,B=3,C=2,D=1"], ["--note", "Be strict."]):
            same(reopen(tab, project.page(*flags)), "0 of 6", f"a new round, by {flags}")
            tab.type("0")
        tab.choose_file("#file", first)
        wait_for(lambda: "another round" in tab.text("#status"), "the refusal of the first round's file")
        same(reopen(tab, project.page()), "2 of 6", "the first round, after others")
        tab.type("2222")
        project.write(
            "docs", [{"doc_id": doc, "text": text.replace("结尾", "改了")} for doc, text in DOCUMENTS.items()]
        )
        same(reopen(tab, project.page()), "4 of 6", "the grades after a change at the end of a long text")


def from_dispute_to_labels(browser: Browser, project: Project) -> None:
    """Two graders share a browser, and differ on one pair twice. Each merge is the same command."""
    returned, again = project.folder / "returned", project.folder / "again.html"
    returned.mkdir()
    merge = script("label.py", ["merge", "--sheet", returned / "*.csv", "--output", "both.jsonl", "--conflicts", again])
    page = project.page("--grades", "Yes=1,No=0")
    with browser.open(page) as tab:
        pairs = []
        for name, long_text_grade in (("Ann", "0"), ("李明", "1")):
            same(reopen(tab, page, name), "0 of 6", "the start of a new grader")
            for _ in range(6):
                pairs.append(pair_of(tab))
                tab.press(long_text_grade if pairs[-1] == ("007", " 文档") else "1")
            save(tab, returned / f"{name}.csv")
        told = call(merge, cwd=project.folder)
        require("Ann and 李明 gave the same grade to 5 of 6" in told, f"merge says {told!r}")

        for number, grades in enumerate(({"Ann": "0", "李明": "1"}, {"Ann": "1"})):
            for name, grade in grades.items():
                same(reopen(tab, again, name), "0 of 1", "a new dispute")
                same(tab.texts("#grades span"), ["No", "Yes"], "the scale of the open pairs")
                require("26,004 characters" in tab.text("#doc-gap"), "the gap in an open pair's text")
                tab.type(grade)
                save(tab, returned / f"{name}-{number}.csv")
            told = call(merge, cwd=project.folder)
    require("still open" not in told, f"merge says {told!r}")
    same(project.merged(returned / "*.csv"), dict.fromkeys(pairs, 1), "the settled labels")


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
    with browser.open(page) as tab:
        tab.choose_file("#file", project.folder / "saved.csv")
        wait_for(lambda: screen_of(tab) == "work", "the loaded audit")
        tab.type("0120")
        same(project.column(tab), list("210120"), "the whole audit")
    require(
        "From 6 sampled grades" in " ".join(call(script("evaluate.py", inputs), cwd=project.folder).split()), "--audit"
    )


def after_a_page_without_rounds(browser: Browser, project: Project) -> None:
    skill = release(WITHOUT_ROUNDS, project.folder)
    for flags in (["--grades", "Exact=2,Partial=1", "--note", "Be strict."], ["--max-grade", 2.5]):
        with browser.open(project.page(*flags, skill=skill)) as tab:
            sign_in(tab)
            tab.type("2\n1\n0\n2\n1\n" if 2.5 in flags else "21021")
            given = project.merged(save(tab, project.folder / "earlier.csv"), *flags)
            same(len(given), 5, "the merged download of the earlier page")
            same(reopen(tab, project.page(*flags), "Bo"), "0 of 6", "another grader")
            reopen(tab, project.folder / "page.html")
            same(project.merged(save(tab, project.folder / "saved.csv")), given, "the grades that it stored")
            same(reopen(tab, project.page(*flags, "--note", "Again.")), "0 of 6", "a new round")


def after_open_pairs_without_rounds(browser: Browser, project: Project) -> None:
    """The page of open pairs is written again before its grader has downloaded anything."""
    (project.folder / "two.csv").write_text("query_id,doc_id,grade,grader\nq,a,1,Ann\nq,a,2,Bo\nq,b,1,Ann\nq,b,2,Bo\n")
    merge = ["merge", "--sheet", "two.csv", "--output", "both.jsonl", "--conflicts", "again.html"]
    call(script("label.py", merge, release(WITHOUT_ROUNDS, project.folder)), cwd=project.folder)
    with browser.open(project.folder / "again.html") as tab:
        sign_in(tab, "Cy")
        tab.type("33")
        call(script("label.py", merge), cwd=project.folder)
        same(reopen(tab, project.folder / "again.html", "Cy"), "2 of 2", "the grades of the open pairs")
        settled = project.merged(save(tab, project.folder / "cy.csv"), "--sheet", project.folder / "two.csv")
        same(settled, {("q", "a"): 3, ("q", "b"): 3}, "the settled labels")


def after_a_page_of_version_1(browser: Browser, project: Project) -> None:
    page = project.page(skill=release(VERSION_1, project.folder))
    with browser.open(page) as tab:
        tab.type("314")
        queue = script("label.py", ["queue", "--run", "old.jsonl", "--output", page])
        require("version 1" in call(queue, 2, cwd=project.folder), "a page of version 1 was overwritten")
        tab.reload()
        earlier = save(tab, project.folder / "earlier.csv")
        same(sorted(project.merged(earlier).values()), [1, 3, 4], "its merged download")
    page.unlink()
    with browser.open(project.page()) as tab:
        tab.fill("#name", "Ann")
        tab.choose_file("#file", earlier)
        wait_for(lambda: tab.text("#tally") == "Ann: 3 of 6 graded", "its download, loaded into a new page")


SCENARIOS: list[Callable[[Browser, Project], None]] = [
    explains_itself,
    by_keyboard_alone,
    one_grade_for_one_act,
    typed_numbers,
    a_skipped_pair_stays_skipped,
    by_touch,
    back_and_reload,
    grades_belong_to_pair_and_round,
    from_dispute_to_labels,
    two_tabs,
    without_storage,
    part_done_audit,
    after_a_page_without_rounds,
    after_open_pairs_without_rounds,
    after_a_page_of_version_1,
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
