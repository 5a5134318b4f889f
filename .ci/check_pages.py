"""Use the report page as a reader does, from disk, in Chromium and Firefox. All data here is synthetic.

usage: check_pages.py [--chromium | --firefox] [NAME...]    a NAME picks the checks whose names hold it
"""

from __future__ import annotations

import datetime
import json
import random
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from browsers import PHONE, Browser, Chromium, Screen, Tab, each_browser, same, wait_for
from common import call, require, script

MARKUP = '</script><img src="x" onerror="document.title=1"><b>**$x {0} &amp;'
ROWS = "#rows .clamp"
FIRST, SECOND = ".lists > :first-child", ".lists > :last-child"


def write(folder: Path, **files: Iterable[dict[str, Any]]) -> None:
    for name, records in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def lists(**ranked: str) -> list[dict[str, Any]]:
    return [{"query_id": query_id, "doc_ids": docs.split()} for query_id, docs in ranked.items()]


def report(folder: Path, flags: str) -> Path:
    call(script("evaluate.py", [*flags.split(), "--output-html", "report.html"]), cwd=folder)
    return folder / "report.html"


def small_report(folder: Path, flags: str = "") -> Path:
    """One relevant document a query: at rank 2, nDCG is 1/log2(3) = 0.6309. `third` is the best candidate."""
    queries = {
        "fell": ("alpha 退款", "shop"),
        "lost": (MARKUP, "code"),
        "rose": ("gamma", "shop"),
        "same": ("delta", ""),
    }
    labels = [{"query_id": q, "query": t, "category": c, "relevance": {"a": 2}} for q, (t, c) in queries.items()]
    write(
        folder,
        labels=({**label, "size": len(label["query"]) > 5} for label in labels),
        old=lists(fell="a b", lost="a b", rose="b a", same="a"),
        new=lists(fell="b a", lost="b c", rose="a b", same="a"),
        third=lists(fell="a", lost="a", rose="a", same="c"),
        docs=({"doc_id": doc, "text": text} for doc, text in zip("abc", ["The answer", MARKUP, "Another"])),
    )
    runs = "--run old.jsonl --run new.jsonl --run third.jsonl"
    return report(folder, f"--qrels labels.jsonl {runs} --docs docs.jsonl --significance {flags}")


def numbered_report(folder: Path) -> Path:
    """Queries 1 to 100. All but 5 and 64 get worse, so that those two stand last."""
    numbers = range(1, 101)
    write(
        folder,
        labels=({"query_id": n, "query": f"topic {n} at 5 or 64", "relevance": {f"Guide/{n}x.md": 1}} for n in numbers),
        old=({"query_id": n, "doc_ids": [f"Guide/{n}x.md"]} for n in numbers),
        new=({"query_id": n, "doc_ids": [f"Guide/{n}x.md" if n in (5, 64) else "other"]} for n in numbers),
    )
    return report(folder, "--qrels labels.jsonl --run old.jsonl --run new.jsonl")


def shown(tab: Tab) -> list[str]:
    """The query in detail, and its runs."""
    return tab.texts("#detail h3, #detail h4 bdi")


def value(tab: Tab, selector: str) -> str:
    return str(tab.on(selector, "(each) => each.value"))


def standings(tab: Tab) -> list[list[str]]:
    """For each label: whether it was lost or gained, its name, and where each run has it."""
    parts = "row.querySelectorAll('.change, .label, td:nth-child(n + 3) span')"
    rows = "document.querySelectorAll('.labels tbody tr')"
    return list(tab.evaluate(f"Array.from({rows}, (row) => Array.from({parts}, (each) => each.textContent))"))


def require_legible(tab: Tab, screen: Screen) -> None:
    """Nothing is wider than the screen, and no text of a plot is tiny, outside its figure or on top of another."""
    require(tab.evaluate("document.documentElement.scrollWidth") <= screen.width, "the page is wider than the screen")
    faults = tab.evaluate("""Array.from(document.querySelectorAll("svg.plot")).flatMap((plot) => {
      const frame = plot.parentElement.getBoundingClientRect();
      const size = parseFloat(getComputedStyle(plot).fontSize) * plot.getScreenCTM().a;
      const texts = Array.from(plot.querySelectorAll("text"));
      const boxes = texts.map((text) => text.getBoundingClientRect());
      const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.abs(a.top + a.bottom - b.top - b.bottom) / 2 < size;
      const isOutside = (box) => box.left < frame.left || box.right > frame.right;
      const isBad = (box) => size < 10 || isOutside(box) || boxes.some((other) => other !== box && overlap(box, other));
      return texts.filter((_, place) => isBad(boxes[place])).map((text) => text.textContent);
    })""")
    same(faults, [], "texts of plots that cannot be read")


# ---- The first screen, and the plots -----------------------------------------------------------


def check_first_screen(browser: Browser, folder: Path) -> None:
    page = small_report(folder, "--output-md report.md")
    decision = (folder / "report.md").read_text(encoding="utf-8").split("\n\n")[1].replace("`", "").replace("**", "")
    with browser.open(page) as tab:
        same(tab.texts("#summary p")[0], decision, "the decision")
        same(tab.texts("#summary figure b"), ["nDCG@10 against old"], "the first plot")
        require(tab.on("#summary figure", "(each) => each.getBoundingClientRect().bottom < innerHeight"), "it is low")
        same(shown(tab)[1:], ["old", "third"], "the pair that the explorer opens on")
        same(tab.evaluate("scrollY"), 0, "the place at which the page opens")
    if isinstance(browser, Chromium):
        with browser.having(java_script_enabled=False).open(page) as tab:
            require(decision in tab.text("#summary"), "no decision without JavaScript")
            require(tab.on("svg.plot", "(each) => each.clientHeight"), "no plot without JavaScript")


def check_phone_with_long_names(browser: Browser, folder: Path) -> None:
    small_report(folder)
    names = [
        "全文检索加同义词扩展的旧方案",
        *(f"{'bge_large_zh_' * 3}overlap{n}_{'rerank_top50_' * 3}" for n in (64, 128)),
    ]
    runs = " ".join(f"--run {name}={file}.jsonl" for name, file in zip(names, ["old", "new", "third"]))
    page = report(folder, f"--qrels labels.jsonl {runs} --by size --significance --lang zh")
    for screen in (PHONE, Screen(360, 640), Screen(844, 390)):
        with browser.open(page, screen=screen) as tab:
            require_legible(tab, screen)
            same(tab.text("#count"), "4 / 4 条查询", "Chinese")
            same(sorted(tab.texts("#summary td bdi")), sorted(names), "the names in the table")
            drawn = "".join(tab.texts("#summary svg text.start"))
            require(names[1] in drawn and names[2] in drawn, f"the plot has cut the names: {drawn}")
            heights = tab.evaluate(
                f"Array.from(document.querySelectorAll('bdi')).filter((each) => each.textContent === '{names[0]}')"
                ".map((each) => each.getBoundingClientRect().height)"
            )
            require(max(heights) < 70, f"a Chinese name is {max(heights)} pixels high")


def check_tuning_and_history(browser: Browser, folder: Path) -> None:
    generator, docs = random.Random(0), [f"d{n}" for n in range(12)]

    def run() -> list[dict[str, Any]]:
        scores = [sorted((generator.random() for _ in range(10)), reverse=True) for _ in range(40)]
        return [{"query_id": n, "doc_ids": generator.sample(docs, 10), "scores": each} for n, each in enumerate(scores)]

    write(
        folder, labels=({"query_id": n, "relevance": {"d0": 1} if n < 32 else {}} for n in range(40)), a=run(), b=run()
    )
    nights = [datetime.date(2025, 1, 1) + datetime.timedelta(days) for days in range(364)]
    (folder / "history" / "b").mkdir(parents=True)
    write(folder / "history" / "b", **{f"{night}T020000Z": run() for night in nights})
    flags = "--qrels labels.jsonl --run a.jsonl --run b.jsonl --fuse a,b --choose-threshold 0.1 --history history"
    page = report(folder, flags)
    for screen in (PHONE, Screen()):
        with browser.open(page, screen=screen) as tab:
            require_legible(tab, screen)
            titles = tab.texts("figcaption b")
            for title in ("Quality by weight", "What each cut keeps of a", "nDCG@10 over time"):
                require(title in titles, f"{title!r} is not among {titles}")
            history = "svg[aria-label='nDCG@10 over time']"
            same(len(tab.texts(f"{history} .reading")), 365, "the points of the history")
            require({"2025-01-01", "2025-07-02"} < {*tab.texts(f"{history} text")}, "the nights are not named")


def check_many_runs(browser: Browser, folder: Path) -> None:
    generator, docs = random.Random(0), [f"d{n}" for n in range(30)]
    runs = {f"r{n}": [{"query_id": q, "doc_ids": generator.sample(docs, 10)} for q in range(50)] for n in range(60)}
    write(folder, **runs)
    with browser.open(report(folder, "--run r*.jsonl")) as tab:
        same(len(tab.texts("#summary tbody tr")), 59, "the rows of the table")
        same(len(tab.texts("#second option")), 60, "the runs in the explorer")
        height = tab.evaluate("document.documentElement.scrollHeight")
        require(height < 8000, f"60 runs take {height} pixels")


# ---- The explorer ------------------------------------------------------------------------------


def check_lists_and_filters(browser: Browser, folder: Path) -> None:
    with browser.open(small_report(folder, "--by size")) as tab:
        tab.select("#second", "new")
        same(tab.texts(ROWS), [MARKUP, "alpha 退款", "delta", "gamma"], "largest loss first")
        same(tab.texts("#rows .figure"), ["−1.0000", "−0.3691", "0", "+0.3691"], "deltas")
        tab.click("#rows .row", 1)
        same(tab.texts("#detail .move"), ["↓ to 2", "↑ to 1", "↑ from 2", "↓ from 1"], "moves")
        same(tab.texts("#detail .badge"), ["Grade 2", "Unjudged", "Unjudged", "Grade 2"], "grades")
        same(tab.texts(".result .excerpt"), ["The answer", MARKUP, MARKUP, "The answer"], "texts")
        tab.select("#sort", "Largest gain")
        tab.select("#category", "shop")
        same(tab.texts(ROWS), ["gamma", "alpha 退款"], "a category by gain")
        tab.select("#category", "size = true")
        same(tab.texts(ROWS), ["alpha 退款", MARKUP], "a slice")
        tab.select("#show", "a relevant document is no longer in the list (1)")
        same(tab.texts(ROWS), [MARKUP], "a cause")
        same(standings(tab), [["lost", "a", "rank 1", "not found"]], "the label")
        tab.fill("#show", "all")
        tab.fill("#search", "退款")
        same(tab.texts(ROWS), ["alpha 退款"], "search")
        tab.select("#first", "new")
        tab.select("#second", "third")
        same(tab.texts("#rows .figure"), ["+0.3691"], "two other runs")


def check_search(browser: Browser, folder: Path) -> None:
    with browser.open(numbered_report(folder)) as tab:
        for typed, number in (("5", 5), ("# 64", 64), ("#64", 64), ("６４", 64), ("guide/64x", 64), ("/5X", 5)):
            tab.fill("#search", typed)
            same(shown(tab)[0], f"topic {number} at 5 or 64", f"the first query for {typed!r}")
        tab.fill("#search", "nowhere")
        same(tab.text("#detail"), "No query matches.", "an empty list")


def check_keyboard(browser: Browser, folder: Path) -> None:
    with browser.open(numbered_report(folder), "#q=1") as tab:
        for key, number in (("j", 2), ("ArrowDown", 3), ("k", 2), ("PageDown", 13), ("End", 64), ("Home", 1), ("j", 2)):
            tab.press(key)
            same(shown(tab)[0], f"topic {number} at 5 or 64", f"the query after {key}")
        tab.back()
        same(shown(tab)[0], "topic 1 at 5 or 64", "Back, after a series of keys")
        tab.type("/jk")
        same(value(tab, "#search"), "jk", "what is typed into the search")


def check_back(browser: Browser, folder: Path) -> None:
    def place() -> list[Any]:
        scrolled = tab.evaluate("[scrollY, document.getElementById('queries').scrollTop].map(Math.round)")
        return [shown(tab), value(tab, "#search"), value(tab, "#show"), value(tab, "#sort"), scrolled]

    page = numbered_report(folder)
    with browser.open(page, "#q=43") as tab:
        linked = place()
        tab.click("#rows .row", 8)
        clicked = place()
        require(clicked[0] != linked[0], "the click chose no other query")
        tab.back()
        same(place(), linked, "Back")
        tab.back(-1)
        same(place(), clicked, "Forward")

        tab.fill("#search", "topic")
        tab.select("#show", "Got worse (98)")
        tab.select("#sort", "Query id")
        tab.on("#queries", "(each) => { each.scrollTop = 2000; }")
        tab.settle()
        tab.click("#rows .row", 8)
        filtered = place()
        tab.click("#rows .row", 9)
        tab.fill("#search", "other words")
        tab.back()
        same(place(), filtered, "Back, with a filter")
        tab.reload()
        tab.settle()
        same(place(), filtered, "a reload")
        same(tab.evaluate("localStorage.length + sessionStorage.length"), 0, "what the page stores")

    with browser.open(page) as tab:
        tab.on(".query a", "(each) => each.scrollIntoView({ block: 'center' })", 2)
        tab.settle()
        reading = place()
        tab.click(".query a", 2)
        same(shown(tab)[0], "topic 3 at 5 or 64", "the query of a link in the report")
        require(tab.on("#detail h3", "(each) => 0 < each.getBoundingClientRect().top"), "the explorer is out of view")
        tab.back()
        wait_for(lambda: place() == reading, "Back to return to the place in the report")


def check_links(browser: Browser, folder: Path) -> None:
    page = small_report(folder)
    with browser.open(page) as tab:
        tab.select("#second", "new")
        tab.fill("#search", "alpha")
        tab.click("#detail .copy")
        wait_for(lambda: tab.text(".copied") == "Link copied.", "the page to say that it copied")
        same(value(tab, "#search"), "alpha", "the filter, after copying")
        tab.fill("#search", "")
        tab.paste()
        link = value(tab, "#search")
        same(link, f"{page.as_uri()}#q=fell&a=old&b=new", "the clipboard")
        tab.evaluate("void (navigator.clipboard.writeText = () => Promise.reject(new Error()))")
        tab.fill("#search", "alpha")
        tab.click("#detail .copy")
        same(value(tab, ".copied input"), link, "the link that is offered when copying fails")
    with browser.open(page, link[link.index("#") :]) as tab:
        same(shown(tab), ["alpha 退款", "old", "new"], "a link")
        for fragment, lacking in (("#q=fell&b=gone", "run gone"), ("#q=fell&a=<b>", "run <b>"), ("#q=no", "query no")):
            tab.evaluate(f"void (location.hash = '{fragment}')")
            tab.settle()
            same(tab.text("#detail"), f"This page does not hold the {lacking}.", fragment)
        tab.back(3)
        same(shown(tab), ["alpha 退款", "old", "new"], "Back from the notices")


def check_depth(browser: Browser, folder: Path) -> None:
    """`old` has d1 to d150 in order. `new` starts with d12, d120 and d1, and has the relevant d8 at rank 25."""
    docs = [f"d{n}" for n in range(1, 151)]
    write(
        folder,
        labels=[{"query_id": "q", "relevance": {"d8": 1}}],
        old=[{"query_id": "q", "doc_ids": docs, "texts": [f"Text of {doc}" for doc in docs]}],
        new=[{"query_id": "q", "doc_ids": ["d12", "d120", "d1", *(f"x{n}" for n in range(21)), "d8"]}],
    )
    flags = "--qrels labels.jsonl --run old.jsonl --run new.jsonl"
    with browser.open(report(folder, flags)) as tab:
        same(tab.texts(f"{SECOND} .move")[:3], ["↑ from 12", "+ new to the top 100", "↓ from 1"], "moves from below")
        same(tab.texts(f"{FIRST} .move")[1], "× out", "a result that a whole list lacks")
    with browser.open(report(folder, f"{flags} --k 5,20 --lead recall@20")) as tab:
        same(tab.texts(f"{FIRST} .id"), docs[:20], "the list that Recall@20 counted")
        same(tab.texts(f"{FIRST} .excerpt"), [f"Text of {doc}" for doc in docs[:20]], "its texts")
        same(tab.texts(f"{FIRST} .result:last-child .end"), ["Recall@20 counts down to here."], "its end")
        same(standings(tab), [["lost", "d8", "rank 8", "rank 25", "not counted"]], "the label")
    with browser.open(report(folder, f"{flags} --k 10,5 --lead recall@5")) as tab:
        same(tab.texts(f"{FIRST} .uncounted .id"), docs[5:10], "the results that Recall@5 did not count")


def check_passages(browser: Browser, folder: Path) -> None:
    passage = "退款会在三天内到账 within 3 days, to the card that paid"
    filler = "Something else. " * 5  # 80 characters
    write(
        folder,
        labels=[{"query_id": "q", "passages": [passage]}],
        whole=[{"query_id": "q", "texts": [filler, f"😀 Before. {passage}. After.", f"Again: {passage}"]}],
        cut=[{"query_id": "q", "texts": [f"It starts: {passage[:14]}"]}],
    )
    flags = "--qrels labels.jsonl --run whole.jsonl --run cut.jsonl"
    with browser.open(report(folder, flags)) as tab:
        same(tab.texts("mark"), [passage, passage, passage[:14]], "the highlights")
        same(standings(tab), [["lost", passage, "rank 2", "cut", "rank 1"]], "a passage that is partly returned")
        require(tab.texts(f"{FIRST} .badge")[2] != "part", "a second chunk that holds it whole is called a part")
    with browser.open(report(folder, f"{flags} --context-chars 50")) as tab:
        same(standings(tab), [[passage, "rank 2", "not counted", "cut", "rank 1"]], "a passage beyond the context")
        same(
            tab.texts(".result .end"),
            ["Context-Recall@50 ends 50 characters into this result."],
            "the end of the context",
        )
        same(tab.texts(".rest"), [filler[50:]], "the text beyond it")
    with browser.open(report(folder, f"{flags} --context-chars 85 --k 1")) as tab:
        same(len(tab.texts(f"{FIRST} .result")), 2, "the results that the context reaches")
        same(tab.texts(".rest"), [f"ore. {passage}. After."], "the text beyond it")


def check_targets(browser: Browser, folder: Path) -> None:
    """`new` has another page, other lines and the group's other member. Only `pay` has nothing to be found."""
    wanted = [
        {"source": "retry.py", "lines": [40, 55], "grade": 2},
        {"source": "kettle.pdf", "pages": [4]},
        {"any_of": ["x.md", "y.md"]},
    ]
    sources = ["kettle.pdf", "retry.py"]
    write(
        folder,
        labels=[{"query_id": "q", "targets": wanted}, {"query_id": "pay", "targets": [], "forbidden": ["internal/"]}],
        old=[
            {"query_id": "q", "sources": [*sources, "x.md"], "pages": [4, None, None], "lines": [None, [8, 44], None]},
            {"query_id": "pay", "sources": ["x.md"]},
        ],
        new=[
            {"query_id": "q", "sources": [*sources, "y.md"], "pages": [9, None, None], "lines": [None, [1, 39], None]},
            {"query_id": "pay", "sources": ["x.md", "internal/pay.xlsx"]},
        ],
    )
    page = report(folder, "--qrels labels.jsonl --run old.jsonl --run new.jsonl")
    with browser.open(page, screen=PHONE) as tab:
        require_legible(tab, PHONE)
        expected = [
            ["lost", "retry.py:40-55", "rank 2", "other lines", "rank 2", "retry.py:1-39"],
            ["lost", "kettle.pdf p.4", "rank 1", "other page", "rank 1", "kettle.pdf p.9"],
            ["x.md or y.md", "rank 3", "rank 3"],
        ]
        same(standings(tab), expected, "the targets")
        same(tab.texts(f"{FIRST} .id"), ["kettle.pdf p.4", "retry.py:8-44", "x.md"], "the results")
        same(tab.texts(f"{SECOND} .badge"), ["other page", "other lines", "Grade 1"], "what they meet")
        tab.select("#show", "Has a forbidden result (1)")
        same(shown(tab)[0], "pay", "the query with a forbidden result")
        same(tab.texts(".result:has(.forbidden) .id"), ["internal/pay.xlsx"], "that result")
        same(tab.texts(".reason"), ["The labels forbid internal/."], "its rule")


def check_chunkings_without_labels(browser: Browser, folder: Path) -> None:
    write(
        folder,
        old=[{"query_id": "q", "doc_ids": ["c1", "c2"], "texts": ["One", "Two"]}],
        new=[{"query_id": "q", "doc_ids": ["c1", "c2"], "texts": ["Two", "Three"]}],
    )
    with browser.open(report(folder, "--run old.jsonl --run new.jsonl")) as tab:
        same(tab.texts(".move"), ["× out", "↑ to 1", "↑ from 2", "+ new"], "moves, by text")
        same(tab.texts("#rows .figure"), ["0.33"], "Jaccard")


def check_size(browser: Browser, folder: Path) -> None:
    generator, ids = random.Random(0), [f"passage_{n:08}" for n in range(60_000)]
    words = [f"w{n}" for n in range(5000)]
    pools = {f"q{n}": generator.sample(ids, 15) for n in range(7000)}

    def prose(length: int) -> str:
        return " ".join(generator.choices(words, k=length))

    write(
        folder,
        labels=({"query_id": q, "query": prose(8), "relevance": {pool[0]: 1}} for q, pool in pools.items()),
        corpus=({"doc_id": doc, "text": prose(80)} for doc in ids),
        **{name: [{"query_id": q, "doc_ids": generator.sample(pools[q], 10)} for q in pools] for name in "ab"},
    )
    page = report(folder, "--qrels labels.jsonl --run a.jsonl --run b.jsonl --docs corpus.jsonl")
    size = page.stat().st_size
    require(size < 10_000_000, f"the page of 7,000 queries has {size:,} bytes")
    with browser.open(page) as tab:
        same(tab.text("#count"), "7,000 of 7,000 queries", "the queries")
        require("Texts are given for" in tab.text("#left-out"), "the page does not say what it left out")
        require(len(tab.texts("#rows .row")) < 40, "the list is drawn whole")
        timed = "(row) => { const t = performance.now(); row.click(); row.offsetHeight; return performance.now() - t; }"
        took = tab.on("#rows .row", timed, 3)
    print(f"{browser.name}: 7,000 queries with texts take {size / 1e6:.1f} MB, and {took:.0f} ms for a click")


def main() -> None:
    wanted = [argument for argument in sys.argv[1:] if not argument.startswith("--")] or [""]
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    checks = [check for check in checks if any(part in check.__name__ for part in wanted)]
    for browser in each_browser():
        for check in checks:
            with tempfile.TemporaryDirectory() as scratch:
                check(browser, Path(scratch))
        print(f"{browser.name}: the report page passed {len(checks)} checks, with no console message and no request")


if __name__ == "__main__":
    main()
