"""Use the report page and the grading page in Chromium, from disk. Any console message or request fails the check."""

from __future__ import annotations

import json
import random
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from common import call, require, script
from playwright.sync_api import Browser, Page, sync_playwright

MARKUP = '</script><img src="x" onerror="document.title=1"><b>**$x {0} &amp;'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def same(found: object, expected: object, what: str) -> None:
    require(found == expected, f"{what}: found {found!r}, expected {expected!r}")


def write(folder: Path, **files: Iterable[dict[str, Any]]) -> None:
    for name, records in files.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def lists(**ranked: str) -> list[dict[str, Any]]:
    return [{"query_id": query_id, "doc_ids": docs.split()} for query_id, docs in ranked.items()]


def run(folder: Path, name: str, flags: str) -> str:
    return call(script(name, flags.split()), cwd=folder)


@contextmanager
def opened(browser: Browser, path: Path, fragment: str = "", **options: Any) -> Iterator[Page]:
    context, trouble = browser.new_context(**options), list[str]()
    page = context.new_page()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda request: None if request.url.startswith(path.as_uri()) else trouble.append(request.url))
    page.goto(path.as_uri() + fragment)
    yield page
    same(page.locator("img, iframe, object").count(), 0, "elements made from users' text")
    context.close()
    same(trouble, [], f"console messages and requests of {path.name}")


def texts(page: Page, selector: str) -> list[str]:
    return page.locator(selector).all_text_contents()


def check_explorer(browser: Browser, folder: Path) -> None:
    """One relevant document a query: at rank 2 nDCG is 1/log2(3) = 0.6309."""
    queries = {
        "fell": ("alpha 退款", "shop"),
        "lost": (MARKUP, "code"),
        "rose": ("gamma", "shop"),
        "same": ("delta", ""),
    }
    write(
        folder,
        labels=({"query_id": q, "query": t, "category": c, "relevance": {"a": 2}} for q, (t, c) in queries.items()),
        old=lists(fell="a b", lost="a b", rose="b a", same="a"),
        new=lists(fell="b a", lost="b c", rose="a b", same="a"),
        third=lists(fell="a", lost="a", rose="a", same="c"),
        docs=({"doc_id": doc, "text": text} for doc, text in zip("abc", ["The answer", MARKUP, "Another"])),
    )
    flags = "--qrels labels.jsonl --run old.jsonl --run new.jsonl --run third.jsonl --docs docs.jsonl --significance"
    run(folder, "evaluate.py", f"{flags} --output-html report.html")
    run(folder, "evaluate.py", f"{flags} --output-html zh.html --lang zh")
    report, rows = folder / "report.html", "#rows .clamp"
    with opened(browser, report) as page:
        page.select_option("#second", label="new")
        same(texts(page, rows), [MARKUP, "alpha 退款", "delta", "gamma"], "largest loss first")
        same(texts(page, "#rows .figure"), ["−1.0000", "−0.3691", "0", "+0.3691"], "deltas")
        page.locator("#rows .row").nth(1).click()
        same(texts(page, "#detail .move"), ["↓ to 2", "↑ to 1", "↑ from 2", "↓ from 1"], "moves")
        same(texts(page, "#detail .badge"), ["Grade 2", "Unjudged", "Unjudged", "Grade 2"], "grades")
        same(texts(page, ".result .excerpt"), ["The answer", MARKUP, MARKUP, "The answer"], "texts")
        link = "#" + page.url.partition("#")[2]
        page.keyboard.press("j")
        same(texts(page, "#detail h3"), ["delta"], "the next query, by key")
        page.select_option("#sort", label="Largest gain")
        page.select_option("#category", label="shop")
        same(texts(page, rows), ["gamma", "alpha 退款"], "a category by gain")
        page.select_option("#category", label="All")
        page.select_option("#show", label="a relevant document is no longer returned (1)")
        same(texts(page, rows), [MARKUP], "a cause")
        page.select_option("#show", value="all")
        page.fill("#search", "退款")
        same(texts(page, rows), ["alpha 退款"], "search")
        page.select_option("#first", label="new")
        page.select_option("#second", label="third")
        same(texts(page, "#rows .figure"), ["+0.3691"], "two other runs")
    with opened(browser, report, link) as page:
        same([*texts(page, "#detail h3"), *texts(page, "#detail h4 bdi")], ["alpha 退款", "old", "new"], "a link")
    with opened(browser, report, java_script_enabled=False) as page:
        require("is the best of 3 runs" in page.inner_text("#summary"), "no summary without JavaScript")
        require(page.locator("svg.plot").first.is_visible(), "no plot without JavaScript")
    with opened(browser, folder / "zh.html", viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        same(page.locator("html").evaluate("root => root.scrollWidth"), 360, "the width on a narrow screen")
        same(page.inner_text("#count"), "4 / 4 条查询", "Chinese")


def check_passages(browser: Browser, folder: Path) -> None:
    passage = "退款会在三天内到账 within 3 days"
    write(
        folder,
        quotes=[{"query_id": "q", "passages": [passage]}],
        chunks=[{"query_id": "q", "texts": ["Something else", f"😀 Before. {passage}. After."]}],
    )
    run(folder, "evaluate.py", "--qrels quotes.jsonl --run chunks.jsonl --output-html passages.html")
    with opened(browser, folder / "passages.html") as page:
        same(texts(page, "mark"), [passage], "the highlight")


def check_size(browser: Browser, folder: Path) -> None:
    generator, ids = random.Random(0), [f"passage_{n:08}" for n in range(60_000)]
    words = [f"w{n}" for n in range(5000)]
    pools = {f"q{n}": generator.sample(ids, 15) for n in range(7000)}

    def prose(length: int) -> str:
        return " ".join(generator.choices(words, k=length))

    write(
        folder,
        many=({"query_id": q, "query": prose(8), "relevance": {pool[0]: 1}} for q, pool in pools.items()),
        corpus=({"doc_id": doc, "text": prose(80)} for doc in ids),
        **{name: [{"query_id": q, "doc_ids": generator.sample(pools[q], 10)} for q in pools] for name in "ab"},
    )
    run(
        folder,
        "evaluate.py",
        "--qrels many.jsonl --run a.jsonl --run b.jsonl --docs corpus.jsonl --output-html big.html",
    )
    size = (folder / "big.html").stat().st_size
    require(size < 10_000_000, f"the page of 7,000 queries has {size:,} bytes")
    with opened(browser, folder / "big.html") as page:
        same(page.inner_text("#count"), "7,000 of 7,000 queries", "the queries")
        require("Texts are given for" in page.inner_text("#left-out"), "the page does not say what it left out")
        require(page.locator("#rows .row").count() < 40, "the list is drawn whole")
        took = (
            page.locator("#rows .row")
            .nth(3)
            .evaluate(
                "row => { const start = performance.now(); row.click(); document.body.offsetHeight;"
                " return performance.now() - start; }"
            )
        )
    print(f"7,000 queries with texts: {size / 1e6:.1f} MB, and {took:.0f} ms for a click")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for check in (check_explorer, check_passages, check_size):
            check(chromium, Path(scratch))
    print("both pages work, with no console message and no request")
