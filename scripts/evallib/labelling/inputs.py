"""Reading, as every label command does it."""

from __future__ import annotations

from collections.abc import Iterable

from ..core import InputError, Json, Labels, Origin, about, in_english, show, warn
from ..match.reader import FullReader


def refuse_passages(reader: FullReader, labels: Labels, path: str | None) -> None:
    if reader.facts.passages or (labels.targets and labels.targets.quoted):
        raise InputError(f"{path}: these labels are passages, so no result is unjudged. Fix: quote more of them there.")


def read_labels(reader: FullReader, path: str | None, keep: dict[str, Json] | None = None) -> Labels:
    reader.facts.questions_will_do = True
    labels = reader.labels(path, keep)
    refuse_passages(reader, labels, path)
    return labels


def pass_on(reader: FullReader, origins: Iterable[Origin]) -> None:
    """There is no report here, so the warnings from reading go to stderr."""
    if unused := reader.unused_fields():
        warn(f"no file has the key in --field {', '.join(unused)}")
    for origin in origins:
        for native, key in origin.guesses.items():
            warn(f"{origin.file}: the key {show(key)} was taken for {native}; --field overrides that")
        for message in about(origin.file, origin.messages):
            warn(in_english(message))
