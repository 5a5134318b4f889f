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
}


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


def with_marks(text: str) -> str:
    """Squeezed, with plain quotes and hyphens, and without invisible characters."""
    text = squeeze(text)
    if not text.isascii():
        for typeset, plain in _TYPOGRAPHY.items():  # str.translate is many times slower
            text = text.replace(typeset, plain)
    return text


def normalise(text: str) -> str:
    """The form in which a quote is looked for: that of `with_marks`, less Markdown's emphasis."""
    if text.isascii():
        return text.encode().translate(_LOWER, _SPACES_AND_MARKS).decode()
    text = with_marks(text)
    for mark in MARKS:
        text = text.replace(mark, "")
    return text
