"""What the runner saves of each query, so that a later comparison can tell whether the labels have changed since."""

from __future__ import annotations

import hashlib
import re

from ..core import Answer, Json, Labels
from ..read.target_names import places_of
from ..read.text import squeeze


def _digest(text: str) -> str:
    return hashlib.sha256(squeeze(text).encode(errors="replace")).hexdigest()[:8]


def _quotes(labels: Labels, name: str) -> set[str]:
    return {_digest(place.text) for place in places_of(labels, name) if place.text}


def asked_for(labels: Labels, query_id: str, depth: int) -> Json:
    """The value of a record's key `asked`."""
    query = labels.queries[query_id]
    quotes = sorted({quote for name in query.grades for quote in _quotes(labels, name)}) if labels.targets else []
    asked = {"question": query.query, "depth": depth}
    return {**asked, "quotes": quotes} if quotes else asked


def question_digest(question: object) -> str:
    """Case, spacing and punctuation do not make another question."""
    return _digest(re.sub(r"[\W_]+", "", str(question)))


def is_newer(labels: Labels, name: str, answer: Answer) -> bool:
    """Whether a label has a quote that its query lacked when this answer was collected."""
    if not answer.asked:
        return False
    saved = answer.asked.get("quotes")
    return any(quote not in saved if isinstance(saved, list) else True for quote in _quotes(labels, name))
