"""What every reader of other formats needs first: a file's opening lines, and the keys that --field names."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from _contract import Reader, Source

_HEAD_LINES = 30
_HEAD_WIDTH = 32 * 2**10


def head_of(source: Source) -> list[tuple[int, str]]:
    """The first lines that are not blank, numbered. Only JSON may be one overlong line."""
    if "head" not in source.state:
        is_json = next(source.lines(cut=True))[1].lstrip()[:1] in "{["
        lines = enumerate(islice(source.lines(cut=is_json), _HEAD_LINES))
        source.state["head"] = [(number, line[:_HEAD_WIDTH] if later else line) for later, (number, line) in lines]
    return list(source.state["head"])


def named_fields(source: Source) -> Mapping[str, str]:
    """For a native key, the file's own key that holds it."""
    own = source.path in source.reader.state.get("as_they_are", ())
    return {} if own else dict(source.options.extra.get("field", {}))


def use_field(source: Source, native: str, theirs: str) -> None:
    """Tell the user that one of their keys was read as a native one."""
    source.reader.state.setdefault("fields_used", set()).add(native)
    pairs = source.tally("keys read as native ones: {example}", [])["example"]
    if f"{native}={theirs}" not in pairs:
        pairs.append(f"{native}={theirs}")


def unused_fields(reader: Reader) -> list[str]:
    used = reader.state.get("fields_used", ())
    return ["=".join(pair) for pair in reader.options.extra.get("field", {}).items() if pair[0] not in used]
