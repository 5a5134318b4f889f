"""Use the report page as a reader does, from disk, in Chromium and Firefox. All data here is synthetic.

What the page's data says is checked by scripts/test_pages.py and test_seeded_pages.py. This checks what needs a
browser: the layout, the script's filters and badges, the keys, the links and Back.

usage: check_pages.py [--chromium | --firefox] [NAME...]    a NAME picks the checks whose names hold it
"""

from __future__ import annotations

import datetime
import json
import random
import sys
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from browsers import DESKTOP, PHONE, Browser, Chromium, Screen, Tab, each_browser, same, wait_for
from common import call, require, script, write_jsonl

MARKUP = '</script><img src="x" onerror="document.title=1"><b>**$x {0} &amp;'
ROWS = "#rows .clamp"
SCRATCH = tempfile.TemporaryDirectory()
Records = Iterable[dict[str, Any]]


# ---- The pages ---------------------------------------------------------------------------------


def report(flags: str, **files: Records) -> Path:
    """The page, in a folder of its own with report.json. Each keyword is a JSONL file."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    for name, records in files.items():
        write_jsonl(folder / f"{name}.jsonl", records)
    outputs = ["--output-html", "report.html", "--output-json", "report.json"]
    call(script("evaluate.py", [*flags.split(), *outputs]), cwd=folder)
    return folder / "report.html"


def lists(**ranked: str) -> Records:
    return [{"query_id": query_id, "doc_ids": docs.split()} for query_id, docs in ranked.items()]


@cache
def small_report(runs: str = "--run old.jsonl --run new.jsonl --run third.jsonl") -> Path:
    """One relevant document a query: at rank 2, nDCG is 1/log2(3) = 0.6309. `third` is the best candidate."""
    queries = {
        "fell": ("alpha 退款", "shop"),
        "lost": (MARKUP, "code"),
        "rose": ("gamma", "shop"),
        "same": ("delta", ""),
    }
    labels = [{"query_id": q, "query": t, "category": c, "relevance": {"a": 2}} for q, (t, c) in queries.items()]
    return report(
        f"--qrels labels.jsonl {runs} --docs docs.jsonl --significance",
        labels=[*labels[:3], {**labels[3], "forbidden": ["pay"]}],
        old=lists(fell="a b", lost="a b", rose="b a", same="a"),
        new=lists(fell="b a", lost="b c", rose="a b", same="a pay"),
        third=[*lists(fell="a", lost="a", rose="a"), {"query_id": "same", "doc_ids": [], "error": "timeout"}],
        docs=({"doc_id": doc, "text": text} for doc, text in {"a": "The answer", "b": MARKUP, "pay": "9"}.items()),
    )


@cache
def numbered_report() -> Path:
    """Queries 1 to 100. All but 5 and 64 get worse, so that those two stand last."""
    numbers = range(1, 101)
    return report(
        "--qrels labels.jsonl --run old.jsonl --run new.jsonl",
        labels=({"query_id": n, "query": f"topic {n} at 5 or 64", "relevance": {f"Guide/{n}x.md": 1}} for n in numbers),
        old=({"query_id": n, "doc_ids": [f"Guide/{n}x.md"]} for n in numbers),
        new=({"query_id": n, "doc_ids": [f"Guide/{n}x.md" if n in (5, 64) else "other"]} for n in numbers),
    )


@cache
def crowded_report() -> Path:
    """60 timed runs, with every kind of plot. The last has a history."""
    generator, docs = random.Random(0), [f"d{n}" for n in range(12)]

    def answer(query_id: int) -> dict[str, Any]:
        scores = sorted((generator.random() for _ in range(10)), reverse=True)
        return {"query_id": query_id, "doc_ids": generator.sample(docs, 10), "scores": scores, "latency_ms": scores[0]}

    runs = [f"run_bge_large_{n:02}" for n in range(60)]
    nights = [f"history/{runs[-1]}/{datetime.date(2025, 1, day)}T020000Z" for day in range(1, 31)]
    return report(
        f"--qrels labels.jsonl --run run_*.jsonl --significance --fuse {runs[0]},{runs[1]} --history history "
        "--choose-threshold 0.1",
        labels=({"query_id": n, "category": "ab"[n % 2], "relevance": {"d0": 1} if n < 32 else {}} for n in range(40)),
        **{name: list(map(answer, range(40))) for name in [*runs, *nights]},
    )


@cache
def chunked_report() -> tuple[Path, dict[str, dict[str, str]]]:
    """Three chunkings of one text within 500 characters, and the chunks of each by id."""
    generator, words = random.Random(0), [f"w{n:03}😀" for n in range(400)]
    starts = {f"q{n}": generator.sample(range(0, 380, 20), 2) for n in range(40)}
    passages = {q: [" ".join(words[start : start + 15]) for start in each] for q, each in starts.items()}
    files: dict[str, Records] = {"labels": [{"query_id": q, "passages": each} for q, each in passages.items()]}
    chunks, flags = {}, "--qrels labels.jsonl --context-chars 500 --k 3"
    for size in (12, 30, 70):
        name, edges = f"by{size}", range(0, len(words), size)
        chunks[name] = {f"c{edge}": " ".join(words[edge : edge + size]) for edge in edges}
        files[f"{name}-docs"] = [{"doc_id": doc, "text": text} for doc, text in chunks[name].items()]
        ranked = {
            q: sorted(edges, key=lambda edge: min(abs(edge - start) for start in each) * generator.random() ** 3)
            for q, each in starts.items()
        }
        files[name] = [{"query_id": q, "doc_ids": [f"c{edge}" for edge in each]} for q, each in ranked.items()]
        flags += f" --run {name}.jsonl --docs {name}={name}-docs.jsonl"
    return report(flags, **files), chunks


@cache
def large_report() -> Path:
    generator, words = random.Random(0), [f"w{n}" for n in range(5000)]
    pools = {f"q{n}": [f"passage_{n:06}_{place}" for place in range(12)] for n in range(7000)}
    prose = [" ".join(generator.choices(words, k=80)) for _ in range(100)]
    return report(
        "--qrels labels.jsonl --run a.jsonl --run b.jsonl --docs corpus.jsonl",
        labels=({"query_id": q, "query": f"What about {q}?", "relevance": {pool[0]: 1}} for q, pool in pools.items()),
        corpus=({"doc_id": doc, "text": doc + generator.choice(prose)} for pool in pools.values() for doc in pool),
        **{name: [{"query_id": q, "doc_ids": generator.sample(pools[q], 10)} for q in pools] for name in "ab"},
    )


# ---- Reading a page ----------------------------------------------------------------------------


def shown(tab: Tab) -> list[str]:
    """The query in detail, and its runs."""
    return tab.texts("#detail h3, #detail h4 bdi")


def value(tab: Tab, selector: str) -> str:
    return str(tab.on(selector, "(each) => each.value"))


def follow(tab: Tab, within: str, words: str) -> None:
    tab.click(f"{within} a", tab.texts(f"{within} a").index(words))
    in_view = "(each) => 0 < each.getBoundingClientRect().top && each.getBoundingClientRect().top < innerHeight"
    require(tab.on("#queries", in_view), f"the explorer is out of view after a click on {words!r} in {within}")


def require_legible(tab: Tab, screen: Screen) -> None:
    """Nothing is wider than the screen, the decision's table has every column in sight, and plots can be read."""
    require(tab.evaluate("document.documentElement.scrollWidth") <= screen.width, "the page is wider than the screen")
    tables = "main > * > .table, .decision .table" if screen.width < 560 else ".decision .table"
    hidden = f"[...document.querySelectorAll('{tables}')].filter((each) => each.scrollWidth > each.clientWidth + 1)"
    same(tab.evaluate(f"{hidden}.map((each) => each.querySelector('tr').textContent)"), [], "tables out of sight")
    faults = tab.evaluate("""Array.from(document.querySelectorAll(".plot svg")).flatMap((plot) => {
      const frame = plot.closest("figure").getBoundingClientRect();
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


# ---- The layout --------------------------------------------------------------------------------


def check_first_screen(browser: Browser) -> None:
    with browser.open(small_report()) as tab:
        require(tab.on("#summary figure", "(each) => each.getBoundingClientRect().bottom < innerHeight"), "it is low")
        same(shown(tab)[1:], ["old", "third"], "the pair that the explorer opens on")
        same(tab.evaluate("scrollY"), 0, "the place at which the page opens")
    if isinstance(browser, Chromium):
        with browser.having(java_script_enabled=False).open(small_report()) as tab:
            require("third" in tab.text(".decision"), "no decision without JavaScript")
            require(tab.on(".plot svg", "(each) => each.clientHeight"), "no plot without JavaScript")


def check_long_names_on_a_phone(browser: Browser) -> None:
    names = ["全文检索加同义词扩展的旧方案", *(f"{'bge_large_zh_' * 3}overlap{n}_{'rerank_' * 5}" for n in (64, 128))]
    runs = " ".join(f"--run {name}={file}.jsonl" for name, file in zip(names, ["old", "new", "third"]))
    for screen in (Screen(360, 640), Screen(844, 390)):
        with browser.open(small_report(f"{runs} --lang zh"), screen=screen) as tab:
            require_legible(tab, screen)
            same(tab.text("#count"), "4 / 4 条查询", "Chinese")
            same(sorted(tab.texts("#summary td bdi")), sorted(names), "the names in the table")
            heights = tab.evaluate(
                f"Array.from(document.querySelectorAll('bdi')).filter((each) => each.textContent === '{names[0]}')"
                ".map((each) => each.getBoundingClientRect().height)"
            )
            require(max(heights) < 70, f"a Chinese name is {max(heights)} pixels high")


def check_sixty_runs_and_a_history(browser: Browser) -> None:
    for screen in (PHONE, DESKTOP):
        with browser.open(crowded_report(), screen=screen) as tab:
            require_legible(tab, screen)
            plots = {"Quality by weight", "Quality against latency", "Recall by depth", "nDCG@10 over time"}
            same(plots - {*tab.texts("figcaption b")}, set(), "plots that are lacking")
            broken = "section:has([aria-label='nDCG@10 over time']) li"
            query = tab.texts(f"{broken} a")[0]
            follow(tab, broken, query)
            night = "run_bge_large_59 @ 2025-01-01T020000Z.jsonl"
            same(shown(tab), [query, night, "run_bge_large_59"], "a broken query")
            require(tab.texts(".facts .figure")[0].startswith("−"), "a broken query is not worse than on its night")


# ---- The explorer ------------------------------------------------------------------------------


def check_lists_and_filters(browser: Browser) -> None:
    with browser.open(small_report(), "#b=new") as tab:
        same(tab.texts(ROWS), [MARKUP, "alpha 退款", "delta", "gamma"], "largest loss first")
        same(tab.texts("#rows .figure"), ["−1.0000", "−0.3691", "0", "+0.3691"], "deltas")
        tab.click("#rows .row", 1)
        same(tab.texts("#detail .move"), ["↓ to 2", "↑ to 1", "↑ from 2", "↓ from 1"], "moves")
        same(tab.texts("#detail .badge"), ["Grade 2", "Unjudged", "Unjudged", "Grade 2"], "grades")
        same(tab.texts(".result .excerpt"), ["The answer", MARKUP, MARKUP, "The answer"], "texts")
        tab.select("#sort", "Largest gain")
        tab.select("#slice", "Category = shop")
        same(tab.texts(ROWS), ["gamma", "alpha 退款"], "a category by gain")
        tab.select("#slice", "All")
        tab.select("#show", "a relevant document is no longer in the list (1)")
        same(tab.texts(ROWS), [MARKUP], "a cause")
        same(tab.texts(".labels td :is(.change, .label, bdi)"), ["lost", "a", "2", "rank 1", "not found"], "the label")
        tab.select("#a", "third")
        same([each for each in tab.texts("#show option") if "relevant doc" in each], [], "causes off the baseline")
        same(value(tab, "#show"), "all", "the filter, once its cause is gone")


def check_depth_and_no_labels(browser: Browser) -> None:
    """`old` has d1 to d150 in order, and `new` starts with d12, d120 and d1. Their tops share 2 of 18."""
    docs = [f"d{n}" for n in range(1, 151)]
    page = report(
        "--run old.jsonl --run new.jsonl",
        old=[{"query_id": "q", "doc_ids": docs}],
        new=[{"query_id": "q", "doc_ids": ["d12", "d120", "d1", "d4", *(f"x{n}" for n in range(21))]}],
    )
    with browser.open(page) as tab:
        moves = [tab.texts(f".lists > :{side}-child .move")[:3] for side in ("first", "last")]
        same(moves, [["↓ to 3", "× out", "× out"], ["↑ from 12", "+ new to the top 100", "↓ from 1"]], "moves")
        same(tab.texts("#rows .figure"), ["0.11"], "Jaccard")


def check_every_query_of_three_chunkings(browser: Browser) -> None:
    """Each count equals report.json's, each text its source, and each badge agrees with the score."""
    page, chunks = chunked_report()
    figures = json.loads(page.with_suffix(".json").read_text(encoding="utf-8"))
    walk = """Array.from({ length: 40 }, () => {
      const texts = (css, root = document) => Array.from(root.querySelectorAll(css), (each) => each.textContent);
      const lists = Array.from(document.querySelectorAll(".lists ol"), (list) => ({
        ids: texts(".id", list),
        texts: texts(".excerpt > div", list),
        beyond: texts(".result:not(.uncounted) .rest", list).join(""),
        counted: texts(".result:not(.uncounted) .excerpt > div", list).join(""),
      }));
      const seen = [texts("#detail h3")[0], texts(".change"), lists];
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "j", bubbles: true }));
      return seen;
    })"""
    with browser.open(page, screen=PHONE) as tab:
        require_legible(tab, PHONE)
        for pair in (("by12", "by30"), ("by12", "by70"), ("by70", "by30")):
            tab.evaluate("void (location.hash = 'a={}&b={}')".format(*pair))
            tab.settle()
            if pair[0] == "by12":
                template = "Got worse ({losses})|Got better ({wins})|Unchanged ({ties})"
                expected = template.format(**figures["comparisons"][pair[1]]).split("|")
                same(tab.texts("#show option")[1:4], expected, "the outcomes")
            seen = tab.evaluate(walk)
            same(len({query_id for query_id, _, _ in seen}), 40, "the queries that were seen")
            for query_id, badges, sides in seen:
                old, new = (figures["runs"][run]["per_query"][query_id]["context_recall@500"] for run in pair)
                words = {"lost"} if new < old else {"gained"} if new > old else set()
                same({badge.split()[-1] for badge in badges}, words, f"the badges of {query_id} in {pair}")
                for run, side in zip(pair, sides):
                    same(side["texts"], [chunks[run][doc] for doc in side["ids"]], f"the texts of {query_id} in {run}")
                    same(len(side["counted"]) - len(side["beyond"]), 500, f"the context of {query_id} in {run}")


def check_search_and_keys(browser: Browser) -> None:
    with browser.open(numbered_report(), "#q=1") as tab:
        for key, number in (("j", 2), ("ArrowDown", 3), ("k", 2), ("PageDown", 13), ("End", 64), ("Home", 1), ("j", 2)):
            tab.press(key)
            same(shown(tab)[0], f"topic {number} at 5 or 64", f"the query after {key}")
        tab.back()
        same(shown(tab)[0], "topic 1 at 5 or 64", "Back, after a series of keys")
        tab.type("/jk")
        same([value(tab, "#search"), tab.text("#detail")], ["jk", "No query matches."], "what is typed into the search")
        for typed, number in (("5", 5), ("# 64", 64), ("６４", 64), ("guide/64x", 64), ("/5X", 5)):
            tab.fill("#search", typed)
            same(shown(tab)[0], f"topic {number} at 5 or 64", f"the first query for {typed!r}")
        tab.back()
        same([value(tab, "#search"), shown(tab)[0]], ["", "topic 1 at 5 or 64"], "Back to a shared link, from a search")


def check_back(browser: Browser) -> None:
    def place() -> list[Any]:
        controls = [value(tab, each) for each in ("#search", "#show", "#sort")]
        return [shown(tab), *controls, tab.evaluate("Math.round(scrollY)")]

    with browser.open(numbered_report()) as tab:
        tab.on("section > h3 a", "(each) => each.scrollIntoView({ block: 'center' })", 2)
        tab.settle()
        reading = place()
        tab.click("section > h3 a", 2)
        same(shown(tab)[0], "topic 3 at 5 or 64", "the query of a link in the report")
        tab.back()
        wait_for(lambda: place() == reading, "Back to return to the place in the report")
        tab.back(-1)
        tab.fill("#search", "topic")
        tab.select("#show", "Got worse (98)")
        tab.select("#sort", "Query id")
        tab.click("#rows .row", 4)
        filtered = place()
        tab.click("#rows .row", 5)
        tab.back()
        same(place(), filtered, "Back, with a filter")
        tab.reload()
        tab.settle()
        same(place(), filtered, "a reload")
        same(tab.evaluate("localStorage.length + sessionStorage.length"), 0, "what the page stores")


def check_links_into_the_explorer(browser: Browser) -> None:
    with browser.open(small_report(), screen=PHONE) as tab:
        for within, words, runs, queries in (
            (".warnings", "same", ["old", "third"], ["delta"]),  # it failed
            (".decision p", "same", ["old", "new"], ["delta"]),  # it has a forbidden result
            (".decision p", "same", ["old", "new"], ["delta"]),  # the address is there already
            ("section td", "shop", ["old", "third"], ["alpha 退款", "gamma"]),
            (".decision td", "new", ["old", "new"], [MARKUP, "alpha 退款", "delta", "gamma"]),
            (".decision td", "old", ["old"], ["gamma", "alpha 退款", MARKUP, "delta"]),
        ):
            follow(tab, within, words)
            same([shown(tab)[1:], tab.texts(ROWS)], [runs, queries], f"the link {words!r} in {within}")
        follow(tab, ".decision p", "same")
        same(tab.texts(".result:has(.forbidden) :is(.id, .reason, .excerpt)"), ["pay", "The labels forbid pay."], "it")


def check_shared_links(browser: Browser) -> None:
    with browser.open(small_report(), "#q=fell&b=new") as tab:
        tab.click("#detail .copy")
        wait_for(lambda: tab.text(".copied") == "Link copied.", "the page to say that it copied")
        tab.fill("#search", "")
        tab.paste()
        link = f"{small_report().as_uri()}#q=fell&a=old&b=new"
        same(value(tab, "#search"), link, "the clipboard")
        tab.evaluate("void (navigator.clipboard.writeText = () => Promise.reject(new Error()))")
        tab.fill("#search", "alpha")
        tab.click("#detail .copy")
        same(value(tab, ".copied input"), link, "the link that is offered when copying fails")
        for fragment, lacking in (("#q=fell&b=gone", "run gone"), ("#q=fell&a=<b>", "run <b>"), ("#q=no", "query no")):
            tab.evaluate(f"void (location.hash = '{fragment}')")
            tab.settle()
            same(tab.text("#detail"), f"This page does not hold the {lacking}.", fragment)
        tab.back(3)
        same(shown(tab), ["alpha 退款", "old", "new"], "Back from the notices")


def check_size(browser: Browser) -> None:
    size = large_report().stat().st_size
    require(size < 10_000_000, f"the page of 7,000 queries has {size:,} bytes")
    with browser.open(large_report()) as tab:
        same(tab.text("#count"), "7,000 of 7,000 queries", "the queries")
        require("Texts are given for" in tab.text("#left-out"), "the page does not say what it left out")
        require(len(tab.texts("#rows .row")) < 40, "the list is drawn whole")


def main() -> None:
    wanted = [argument for argument in sys.argv[1:] if not argument.startswith("--")] or [""]
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    checks = [check for check in checks if any(part in check.__name__ for part in wanted)]
    with SCRATCH:
        for browser in each_browser():
            for check in checks:
                check(browser)
            print(f"{browser.name}: the report page passed {len(checks)} checks, with no console message or request")


if __name__ == "__main__":
    main()
