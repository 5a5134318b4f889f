"""The forms in which texts are compared.

Each character is folded by itself, whatever stands around it, so the form of a part of a text is a part of the
text's form. That is what lets a chunk be cut anywhere, even inside a pair of Markdown's marks.
"""

from __future__ import annotations

import unicodedata
from typing import NamedTuple

MARKS = "*_~`\\"  # Markdown's emphasis, code spans and escapes

_LOWER = bytes(range(256)).lower()
_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_SPACES_AND_MARKS = _SPACES + MARKS.encode()
_TYPOGRAPHY = {
    **dict.fromkeys("‘’‚‛ʼ′‹›『』", "'"),
    **dict.fromkeys("“”„‟«»「」", '"'),
    **dict.fromkeys("‐‒–—―−", "-"),
    # The soft hyphen, and characters without width.
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
    **dict.fromkeys("\x85\u1680\u2028\u2029", ""),  # the white space that NFKC leaves outside ASCII
}
# NFKC passes quickly over a text that it need not change, as most Chinese is once these are replaced.
_COMMON_WIDE = {mark: unicodedata.normalize("NFKC", mark) for mark in "，：；？！（）…\xa0\u3000"}


class Passage(NamedTuple):
    text: str
    source: str = ""


def squeeze(text: str) -> str:
    """NFKC, case folding, no white space.

    This says whether two labels are the same passage. The labels' fingerprint rests on it, so it must never change.
    """
    if text.isascii():  # NFKC leaves ASCII alone, and bytes do the rest in one pass
        return text.encode().translate(_LOWER, _SPACES).decode()
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def normalise(text: str, dropped: bytes = _SPACES_AND_MARKS) -> str:
    """The form in which a quote is looked for: squeezed, with plain quotes and hyphens, and without Markdown's marks.

    Bytes drop the spaces in one pass, which is quicker than splitting a text into words.
    """
    if text.isascii():
        return text.encode().translate(_LOWER, dropped).decode()
    data = unicodedata.normalize("NFKC", _replaced(text, _COMMON_WIDE)).casefold().encode(errors="surrogatepass")
    return _replaced(data.translate(None, dropped).decode(errors="surrogatepass"), _TYPOGRAPHY)


def _replaced(text: str, table: dict[str, str]) -> str:
    """str.translate is many times slower, and a search is three times as quick as a replacement that finds nothing."""
    for old in table:
        if old in text:
            text = text.replace(old, table[old])
    return text


def with_marks(text: str) -> str:
    """The form in which a keyword such as A* is looked for."""
    return normalise(text, _SPACES)
