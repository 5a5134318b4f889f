"""Start Debian's firefox-esr with its background connections off, and speak WebDriver BiDi to it on 127.0.0.1."""

from __future__ import annotations

import base64
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from operator import xor
from pathlib import Path
from typing import Any

from common import require

PATIENCE = 90  # seconds

# WebDriver's codes for the keys that have no character.
KEYS = {
    "Tab": "\ue004",
    "Enter": "\ue006",
    "Control": "\ue009",
    "Space": " ",
    "PageDown": "\ue00f",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}

_SWITCHED_OFF = """
    app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto
    browser.aboutwelcome.enabled browser.download.alwaysOpenPanel browser.newtab.preload browser.newtabpage.enabled
    browser.region.update.enabled browser.safebrowsing.blockedURIs.enabled browser.safebrowsing.downloads.enabled
    browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled browser.safebrowsing.update.enabled
    browser.search.update browser.shell.checkDefaultBrowser browser.topsites.contile.enabled
    datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
    datareporting.usage.uploadEnabled dom.push.connection.enabled
    extensions.blocklist.enabled extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled
    extensions.update.enabled media.gmp-manager.updateEnabled
    network.captive-portal-service.enabled network.connectivity-service.enabled network.prefetch-next
    toolkit.telemetry.enabled toolkit.telemetry.unified
""".split()

_PREFERENCES: dict[str, object] = {
    **dict.fromkeys(_SWITCHED_OFF, False),
    "app.update.disabledForTesting": True,
    "browser.download.folderList": 2,  # the folder that browser.download.dir names
    "browser.region.network.url": "",
    "browser.startup.page": 0,
    "network.dns.disabled": True,  # whatever this list has missed finds no host
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class WebSocket:
    """As much of RFC 6455 as Firefox needs: each message is one frame of text."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        host, port = connection.getpeername()
        key = base64.b64encode(os.urandom(16)).decode()
        connection.sendall(
            f"GET /session HTTP/1.1\r\nHost: {host}:{port}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n".encode()
        )
        status = self._incoming.readline()
        require(b" 101 " in status, f"Firefox refused the connection: {status!r}")
        while self._incoming.readline().strip():
            pass

    def send(self, text: str) -> None:
        payload = text.encode()
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2, "big")
        mask = os.urandom(4)
        masked = bytes(map(xor, payload, cycle(mask)))
        self._connection.sendall(b"\x81" + length + mask + masked)

    def receive(self) -> bytes:
        head = self._incoming.read(2)
        require(head.startswith(b"\x81"), f"Firefox sent no text, but {head!r}")
        length = head[1]
        if length >= 126:
            length = int.from_bytes(self._incoming.read(2 if length == 126 else 8), "big")
        return self._incoming.read(length)


class Session:
    def __init__(self, connection: socket.socket, downloads: Path) -> None:
        self.downloads = downloads
        self._socket = WebSocket(connection)
        self._sent = 0
        self._events: list[tuple[str, Any]] = []

    def send(self, method: str, **params: object) -> Any:
        self._sent += 1
        self._socket.send(json.dumps({"id": self._sent, "method": method, "params": params}))
        while True:
            message = json.loads(self._socket.receive())
            if message["type"] == "event":
                self._events.append((message["method"], message["params"]))
                continue
            require(message["type"] == "success", f"Firefox refused {method}: {message.get('message')}")
            return message["result"]

    def take_events(self) -> list[tuple[str, Any]]:
        events, self._events = self._events, []
        return events


def _port(profile: Path, process: subprocess.Popen[bytes]) -> int:
    """Firefox takes a free port, and writes it into the profile."""
    note = profile / "WebDriverBiDiServer.json"
    deadline = time.monotonic() + PATIENCE
    while not (note.exists() and note.stat().st_size):
        require(process.poll() is None and time.monotonic() < deadline, "firefox-esr did not start")
        time.sleep(0.1)
    return int(json.loads(note.read_text())["ws_port"])


@contextmanager
def started(profile: Path) -> Iterator[Session]:
    downloads = profile / "downloads"
    downloads.mkdir()
    preferences = {**_PREFERENCES, "browser.download.dir": str(downloads)}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (profile / "user.js").write_text("".join(lines))
    environment = {
        **os.environ,
        "HOME": str(profile),
        "MOZ_CRASHREPORTER_DISABLE": "1",
        "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",  # without it, services.settings.server is ignored
    }
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", str(profile), "--remote-debugging-port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with socket.create_connection(("127.0.0.1", _port(profile, process)), PATIENCE) as connection:
                session = Session(connection, downloads)
                session.send("session.new", capabilities={})
                yield session
                session.send("browser.close")
            process.wait(PATIENCE)
        finally:
            process.terminate()
