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

from ..core import HERE, InputError, Own, Voice

_FOLDER = os.path.join(os.path.dirname(HERE), "assets", "pages")
_MARK = b'<meta name="generator" content="retrieval-eval">'
_MARKED = re.compile(r"\x02(.*?)\x03|(\*\*)|([^\x02*]+|.)", re.DOTALL)
_UNSAFE = re.compile("[<\ud800-\udfff]")  # what could end a script element, and what UTF-8 cannot hold


def spell(sentence: str) -> str:
    """A Voice's sentence as HTML. Users' text is isolated, so that its direction cannot reorder ours."""
    pieces, bold = [], False
    for theirs, stars, ours in _MARKED.findall(sentence):
        if stars:
            bold = not bold
            pieces.append("<strong>" if bold else "</strong>")
        else:
            pieces.append(escape(ours) if ours else f"<bdi>{escape(theirs)}</bdi>")
    return "".join(pieces) + "</strong>" * bold


def unmarked(sentence: str) -> str:
    """The same as plain text, not yet escaped."""
    return "".join(theirs or ours for theirs, _, ours in _MARKED.findall(sentence))


def slots(say: Voice, *names: str) -> dict[str, str]:
    """Values that leave a template's fields open, for the page's script to fill."""
    return {name: Own(f"{{{name}}}") for name in names}


def as_json(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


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


def is_ours(path: str) -> bool:
    """Whether a file is a page that `page` made."""
    try:
        with open(path, "rb") as file:
            start = file.read(300)
    except OSError:
        return False
    return start.startswith(b"<!doctype html>") and _MARK in start
