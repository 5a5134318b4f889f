"""Pages opened from disk, in Chromium and in Debian's firefox-esr, behind one small interface.

    for browser in each_browser():
        with browser.open(path) as tab:
            tab.click("#download")

A console message, a script error, a request or an element made from users' text fails the check.
Playwright drives Chromium. It cannot drive a stock Firefox, so firefox.py speaks WebDriver BiDi to that.
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import firefox
from common import require
from playwright import sync_api

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 20  # seconds


class Screen(NamedTuple):
    width: int = 1280
    height: int = 800


DESKTOP = Screen()
PHONE = Screen(390, 760)


def same(found: object, expected: object, what: str) -> None:
    require(found == expected, f"{what}: found {found!r}, expected {expected!r}")


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(0.05)


class Tab(ABC):
    """Clicks and keys are real input events, as a person's are."""

    trouble: list[str]

    @abstractmethod
    def goto(self, url: str) -> None: ...

    @abstractmethod
    def reload(self) -> None: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any:
        """The value of a JavaScript expression, or of its promise, as JSON can hold it."""

    @abstractmethod
    def click_at(self, x: float, y: float, times: int) -> None: ...

    @abstractmethod
    def tap_at(self, x: float, y: float) -> None:
        """A touch. Chromium needs `having(has_touch=True)`."""

    @abstractmethod
    def press(self, key: str) -> None:
        """A character, or a name such as Enter or ArrowDown."""

    @abstractmethod
    def paste(self) -> None:
        """Press Control and V."""

    @abstractmethod
    def download(self, selector: str, path: Path) -> str:
        """Click, keep the download at `path`, and return the name that the page gave it."""

    @abstractmethod
    def choose_file(self, selector: str, path: Path) -> None: ...

    @abstractmethod
    def beside(self) -> Tab:
        """The same address in a second tab, which shares the storage and is then in front."""

    @abstractmethod
    def to_front(self) -> None: ...

    def on(self, selector: str, function: str, nth: int = 0) -> Any:
        """Call a JavaScript function on one element."""
        element = f"document.querySelectorAll({json.dumps(selector)})[{nth}]"
        require(self.evaluate(f"Boolean({element})"), f"the page has no {selector} number {nth}")
        return self.evaluate(f"({function})({element})")

    def texts(self, selector: str) -> list[str]:
        elements = f"document.querySelectorAll({json.dumps(selector)})"
        return list(self.evaluate(f"Array.from({elements}, (each) => each.textContent)"))

    def text(self, selector: str) -> str:
        return str(self.on(selector, "(each) => each.innerText"))

    def settle(self) -> None:
        """Let the events that an act has queued run."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def click(self, selector: str, nth: int = 0, times: int = 1) -> None:
        self.on(selector, "(each) => each.scrollIntoView({ block: 'nearest', inline: 'nearest' })", nth)
        self.settle()
        box = self.on(selector, "(each) => each.getClientRects()[0]?.toJSON()", nth)
        require(box, f"{selector} is not shown")
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, times)
        self.settle()

    def type(self, text: str) -> None:
        for character in text:
            self.press("Enter" if character == "\n" else character)

    def fill(self, selector: str, value: str) -> None:
        events = "['input', 'change'].forEach((name) => each.dispatchEvent(new Event(name, { bubbles: true })))"
        self.on(selector, f"(each) => {{ each.focus(); each.value = {json.dumps(value)}; {events}; }}")

    def select(self, selector: str, label: str) -> None:
        values = dict(self.on(selector, "(each) => Array.from(each.options, (option) => [option.text, option.value])"))
        require(label in values, f"{selector} offers {list(values)}, and not {label!r}")
        self.fill(selector, values[label])

    def back(self, steps: int = 1) -> None:
        """Go back, or with -1 forward, within the page."""
        self.evaluate(
            "new Promise((done) => {"
            " addEventListener('popstate', () => done(), { once: true });"
            f" setTimeout(done, 3000); history.go({-steps}); }})"
        )
        self.settle()


class Browser(ABC):
    name: str

    @abstractmethod
    def _new_tab(self, screen: Screen) -> AbstractContextManager[Tab]: ...

    @contextmanager
    def open(self, path: Path, fragment: str = "", screen: Screen = DESKTOP) -> Iterator[Tab]:
        """A tab with empty storage. `tab.goto` keeps the storage."""
        with self._new_tab(screen) as tab:
            tab.goto(path.as_uri() + fragment)
            yield tab
            same(tab.texts("img, iframe, object"), [], "elements made from users' text")
            same(tab.trouble, [], f"console messages and requests of {path.name} in {self.name}")


def _is_page(url: str) -> bool:
    """Whether a request is only for a page from disk, a download that it offers, or Firefox's font of list bullets."""
    address = url.partition("#")[0]
    return address.startswith(("blob:", "data:font/")) or (address.startswith("file:") and address.endswith(".html"))


class ChromiumTab(Tab):
    def __init__(self, page: sync_api.Page, trouble: list[str]) -> None:
        self.page = page
        self.trouble = trouble
        page.on("console", lambda message: self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(str(error)))
        page.on("request", lambda request: None if _is_page(request.url) else self.trouble.append(request.url))

    def goto(self, url: str) -> None:
        self.page.goto(url)

    def reload(self) -> None:
        self.page.reload()

    def evaluate(self, expression: str) -> Any:
        return self.page.evaluate(expression)

    def click_at(self, x: float, y: float, times: int) -> None:
        self.page.mouse.click(x, y, click_count=times)

    def tap_at(self, x: float, y: float) -> None:
        self.page.touchscreen.tap(x, y)

    def press(self, key: str) -> None:
        self.page.keyboard.press(key)

    def paste(self) -> None:
        self.press("Control+v")

    def download(self, selector: str, path: Path) -> str:
        with self.page.expect_download() as saved:
            self.click(selector)
        saved.value.save_as(path)
        return saved.value.suggested_filename

    def choose_file(self, selector: str, path: Path) -> None:
        self.page.set_input_files(selector, path)

    def beside(self) -> Tab:
        tab = ChromiumTab(self.page.context.new_page(), self.trouble)
        tab.goto(self.page.url)
        return tab

    def to_front(self) -> None:
        self.page.bring_to_front()


class Chromium(Browser):
    name = "Chromium"

    def __init__(self, browser: sync_api.Browser, **options: Any) -> None:
        self._browser = browser
        self._options = options

    def having(self, **options: Any) -> Chromium:
        """The same browser with options of a Playwright context, such as has_touch or java_script_enabled."""
        return Chromium(self._browser, **options)

    @contextmanager
    def _new_tab(self, screen: Screen) -> Iterator[Tab]:
        viewport = sync_api.ViewportSize(width=screen.width, height=screen.height)
        with closing(self._browser.new_context(viewport=viewport, **self._options)) as context:
            yield ChromiumTab(context.new_page(), [])


class FirefoxTab(Tab):
    def __init__(self, session: firefox.Session, user: str, screen: Screen, trouble: list[str]) -> None:
        self._session = session
        self._user = user  # tabs of one user context share their storage
        self._screen = screen
        self.trouble = trouble
        self._context = session.send("browsingContext.create", type="tab", userContext=user)["context"]
        self._send("browsingContext.setViewport", context=self._context, viewport=screen._asdict())
        self._send(
            "session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"], contexts=[self._context]
        )

    def _send(self, method: str, **params: object) -> Any:
        result = self._session.send(method, **params)
        for event, details in self._session.take_events():
            if event == "log.entryAdded":
                self.trouble.append(details["text"])
            elif not _is_page(details["request"]["url"]):
                self.trouble.append(details["request"]["url"])
        return result

    def goto(self, url: str) -> None:
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self) -> None:
        self._send("browsingContext.reload", context=self._context, wait="complete")

    def evaluate(self, expression: str) -> Any:
        as_json = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        reply = self._send("script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=True)
        require(reply["type"] == "success", f"{expression} failed: {reply.get('exceptionDetails')}")
        return json.loads(reply["result"]["value"])

    def _act(self, device: str, actions: list[dict[str, object]], **details: object) -> None:
        source = {"type": device, "id": device, "actions": actions, **details}
        self._send("input.performActions", context=self._context, actions=[source])

    def click_at(self, x: float, y: float, times: int) -> None:
        click: list[dict[str, object]] = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *click * times])
        self._send("input.releaseActions", context=self._context)  # or the next click would count on from this one

    def tap_at(self, x: float, y: float) -> None:
        touch: list[dict[str, object]] = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        move = {"type": "pointerMove", "x": round(x), "y": round(y)}
        self._act("pointer", [move, *touch], id="finger", parameters={"pointerType": "touch"})

    def press(self, key: str) -> None:
        value = firefox.KEYS.get(key, key)
        self._act("key", [{"type": "keyDown", "value": value}, {"type": "keyUp", "value": value}])

    def paste(self) -> None:
        self._act("key", [{"type": "keyDown", "value": value} for value in (firefox.KEYS["Control"], "v")])
        self._send("input.releaseActions", context=self._context)

    def download(self, selector: str, path: Path) -> str:
        folder = self._session.downloads

        def is_whole() -> bool:
            files = list(folder.iterdir())
            return len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size > 0

        self.click(selector)
        wait_for(is_whole, "the download")
        (saved,) = folder.iterdir()
        shutil.move(saved, path)
        return saved.name

    def choose_file(self, selector: str, path: Path) -> None:
        found = self._send(
            "browsingContext.locateNodes", context=self._context, locator={"type": "css", "value": selector}
        )
        element = {"sharedId": found["nodes"][0]["sharedId"]}
        self._send("input.setFiles", context=self._context, element=element, files=[str(path)])

    def beside(self) -> Tab:
        address = self.evaluate("location.href")
        tab = FirefoxTab(self._session, self._user, self._screen, self.trouble)
        tab.goto(address)
        return tab

    def to_front(self) -> None:
        self._send("browsingContext.activate", context=self._context)


class Firefox(Browser):
    name = "Firefox"

    def __init__(self, session: firefox.Session) -> None:
        self._session = session

    @contextmanager
    def _new_tab(self, screen: Screen) -> Iterator[Tab]:
        send = self._session.send
        user = send("browser.createUserContext")["userContext"]
        try:
            yield FirefoxTab(self._session, user, screen, [])
        finally:
            send("browser.removeUserContext", userContext=user)


def each_browser() -> Iterator[Browser]:
    """Both in turn, or the one that the command line names with --chromium or --firefox."""
    if "--firefox" not in sys.argv:
        with sync_api.sync_playwright() as playwright:
            yield Chromium(playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET))
    if "--chromium" not in sys.argv:
        with tempfile.TemporaryDirectory() as profile, firefox.started(Path(profile)) as session:
            yield Firefox(session)
