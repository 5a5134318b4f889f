"""The texts of results that are kept for showing, in bounded memory."""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from ..core import Options

ROOM = 6_000_000  # characters that one run may keep of long texts
LONG = 2000
SHORT = 80


class Packed(Sequence[str]):
    """Some short texts as one object, which takes a third of the room: a text that ends in … has two bytes a letter."""

    __slots__ = ("_data",)

    def __init__(self, texts: Iterable[str]) -> None:
        self._data = b"\xff".join([text.encode(errors="surrogatepass") for text in texts])

    def __iter__(self) -> Iterator[str]:
        return (data.decode(errors="surrogatepass") for data in self._data.split(b"\xff"))

    def __len__(self) -> int:
        return self._data.count(b"\xff") + 1

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def name_of(text: str) -> str:
    """What stands for the id of a result that has only its text."""
    return "text:" + zlib.crc32(text.encode("utf-8", "replace")).to_bytes(4, "big").hex()


def shown_depth(options: Options, texts: Sequence[str]) -> int:
    """The top k, and any results below it that the lead metric may count, as far as their ids are kept."""
    counted = max(options.k) if options.lead else 0
    if options.context_chars:
        ends = list(accumulate(map(len, texts)))
        counted = max(counted, 1 + bisect_left(ends, max(options.context_chars)))
    return max(options.k[0], min(counted, options.kept_depth))
