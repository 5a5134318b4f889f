"""The sentences in other languages. Each language is a folder of assets/, with a file for each part of the product."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

from ..core import HERE


@cache
def templates(lang: str) -> dict[str, str]:
    """Each English template in that language."""
    folder = os.path.join(os.path.dirname(HERE), "assets", lang)
    found: dict[str, str] = {}
    try:
        for name in sorted(os.listdir(folder)):
            if name.endswith(".json"):
                with open(os.path.join(folder, name), encoding="utf-8") as file:
                    found.update(json.load(file))
    except (OSError, ValueError):
        raise ValueError(f"cannot read {folder}; install the whole skill folder") from None
    return found


def language(value: Any) -> Any:
    """The value of --lang. A catalogue that is missing stops the work before it starts."""
    if value == "zh":
        templates(value)
    return value
