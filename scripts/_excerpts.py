"""Keep enough of a run's own texts for the reports to show them, in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence

from _contract import Source

_ROOM = 6_000_000  # characters that one run may keep of long texts
LONG, _SHORT = 2000, 120


def keep(source: Source, texts: Sequence[str]) -> list[str]:
    """The first texts of a list: nearly whole while there is room, and then their opening words."""
    spent = source.state.get("kept", 0)
    limit = LONG if spent < _ROOM else _SHORT
    kept = [text if len(text) <= limit else text[: limit - 1] + "…" for text in texts[: source.options.k[0]]]
    source.state["kept"] = spent + sum(map(len, kept))
    return kept
