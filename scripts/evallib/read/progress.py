"""One line on stderr that rewrites itself; only on a terminal, and only once work is slow."""

from __future__ import annotations

import contextlib
import math
import sys
import time


class Progress(contextlib.AbstractContextManager["Progress"]):
    def __init__(self) -> None:
        self._next = time.monotonic() + 0.5 if sys.stderr and sys.stderr.isatty() else math.inf
        self._shown = 0

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def show(self, text: str) -> None:
        text = "".join(filter(str.isprintable, text))[-70:]
        with contextlib.suppress(OSError, UnicodeError):
            print(f"\r{' ' * self._shown}\r{text}", end="", file=sys.stderr, flush=True)
        self._next, self._shown = time.monotonic() + 0.2, sum(1 if char.isascii() else 2 for char in text)

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self.show("")
