"""What both pages share: text and data made safe for HTML, and templates put together into one file."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Mapping
from html import escape
from string import Template

from ..core import HERE, InputError, Own, Voice, as_plain

_FOLDER = os.path.join(os.path.dirname(HERE), "assets", "pages")
_THEIRS = re.compile("\x02(.*?)\x03")
# A link in a Voice's text: its address stands between \x04 and \x05, and its words run from there to \x06.
_LINK_MARKS = re.compile("\x04.*?\x05|\x06")
_TAGS = str.maketrans({"\x02": "<bdi>", "\x03": "</bdi>", "\x04": '<a href="#', "\x05": '">', "\x06": "</a>"})
_UNSAFE = re.compile("[<\ud800-\udfff]")  # what could end a script element, and what UTF-8 cannot hold
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")).encode


def unlinked(sentence: str) -> str:
    return _LINK_MARKS.sub("", sentence)


def linked(sentence: str, address: str) -> str:
    """A Voice's sentence as one link to a place in the page."""
    return Own(f"\x04{address}\x05{unlinked(sentence)}\x06")


def spell(sentence: str) -> str:
    """A Voice's sentence as HTML. Users' text is isolated, so that its direction cannot reorder ours."""
    text = _THEIRS.sub(lambda theirs: theirs[0].replace("*", "&#42;"), escape(sentence))
    return re.sub(r"\*\*(.*?)\*\*", r"<strong>\1</strong>", text).translate(_TAGS)


def unmarked(sentence: str) -> str:
    """The same as plain text, not yet escaped."""
    return as_plain(unlinked(sentence))


def for_script(say: Voice, templates: Mapping[str, str]) -> dict[str, str]:
    """Templates in the page's language, with their fields left for its script to fill."""
    return {key: say.catalogue.get(template, template) for key, template in templates.items()}


def as_json(data: object) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(data))


def size_of(data: object) -> int:
    """The bytes that an item adds to a list in the page's data."""
    return len(as_json(data).encode()) + 1


def _asset(name: str) -> str:
    path = os.path.join(_FOLDER, name)
    try:
        with open(path, encoding="utf-8") as file:
            return file.read()
    except OSError:
        raise InputError(f"the page needs {path}. Fix: install the whole skill folder.") from None


def fill(name: str, words: Mapping[str, str], **markup: str) -> str:
    """A template with its $fields filled: `words` are a Voice's and get escaped, and `markup` goes in as it is."""
    escaped = {key: escape(unmarked(text)) for key, text in words.items()}
    return Template(_asset(name)).substitute(escaped, **markup)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page(lang: str, kind: str, title: str, body: str, data: object) -> str:
    """One file, whose policy lets its own style and script run and allows nothing else."""
    style, script = ("\n" + _asset(f"base.{end}") + _asset(f"{kind}.{end}") for end in ("css", "js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    lang = {"zh": "zh-Hans"}.get(lang, lang)
    parts = {"lang": lang, "policy": policy, "style": style, "script": script, "body": body, "data": as_json(data)}
    return fill("base.html", {"title": title}, **parts)
