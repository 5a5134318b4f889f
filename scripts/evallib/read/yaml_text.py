"""YAML as an input. It is spelled as JSON, line for line, and then read as a JSON file would be."""

from __future__ import annotations

import json
import re
from itertools import islice

from ..core import JSON_ERRORS, Batch, parse_json, plain_batch
from . import json_text, yaml
from .keys import fold, names_of
from .objects import records_in
from .source import Input, head_of, hold, split_part

_GLANCE = 30  # lines
_ENTRY = re.compile(r"""- |-$|(?:"[^"]*"|'[^']*'|[^\s"'{\[][^\t]*?) *:(?: |$)""")
_MARKER = re.compile(r"---(?: |$)|%(?:YAML|TAG) ")
_FENCE = re.compile(r"^```", re.MULTILINE)
_JOINED_NAMES = re.compile(
    r"\.[A-Za-z]\w{0,4} ?[，、] ?[^，、]{1,200}\.[A-Za-z]\w{0,4}$|^[\w./-]+(?:， ?[\w./-]+)+$", re.ASCII
)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_TRUTHS = ("true", "True", "TRUE", "false", "False", "FALSE")


def is_yaml(source: Input) -> bool:
    """By its shape. Only a file that could as well be a list of questions, or broken JSON, goes by its name."""
    is_named = bool(re.search(r"(?i)\.ya?ml(\.gz)?$", split_part(source.path)[0]))
    if json_text.is_json(source):
        return is_named and not json_text.is_json_lines(source) and not _is_one_line_of_json(source)
    uncommented = (line[:1000] for _, line in source.lines() if not line.lstrip().startswith(("#", "```")))
    lines = list(islice(uncommented, _GLANCE))
    if not lines or not (_MARKER.match(lines[0]) or _ENTRY.match(lines[0].strip())):
        return False
    if is_named:
        return True
    margin = len(lines[0]) - len(lines[0].lstrip())
    outer = [line[margin:] for line in lines if not line[margin:][:1].isspace() and not re.match(r"---|[\]}%]", line)]
    if not outer or 3 * sum(bool(_ENTRY.match(line)) for line in outer) < 2 * len(outer):
        return False
    has_keys = any(_ENTRY.match(line.strip().lstrip("- {")) for line in lines)
    is_nested = any(re.search(r"^ +\S|^- \{|: +[\[{]", line[margin:]) for line in lines)
    is_mixed = len({line.startswith("-") for line in outer}) > 1
    return has_keys and (is_nested or is_mixed)


def _is_one_line_of_json(source: Input) -> bool:
    try:
        parse_json(head_of(source)[0][1])
    except JSON_ERRORS:
        return False
    return True


def _holds_id(key: str) -> bool:
    return fold(key).endswith("id") or any(fold(key) in names for names in names_of("query", False))


def _holds_measure(key: str) -> bool:
    natives = ("score", "scores", "distance", "latency_ms")
    return any(fold(key) in names for native in natives for names in names_of(native, False))


def _scalar(node: yaml.Node, key: str, in_list: bool) -> str:
    """A value becomes a number or a truth value only where that cannot change an id, such as 007 or 1.10."""
    text = node.value
    if node.plain and isinstance(text, str):
        if _WHOLE.fullmatch(text) or (_FRACTION.fullmatch(text) and _holds_measure(key)):
            return text
        if text in _TRUTHS and not in_list and not _holds_id(key):
            return text.lower()
    return json.dumps(text, ensure_ascii=False)


def as_json(root: yaml.Node) -> str:
    """Each key and item stands on the line that it had, so that later messages name the right one."""
    pieces: list[str] = []
    line = 1

    def move_to(node: yaml.Node) -> None:
        nonlocal line
        if node.line > line:
            pieces.append("\n" * (node.line - line))
            line = node.line

    def spell(node: yaml.Node, key: str, in_list: bool) -> None:
        if isinstance(node.value, dict):
            pieces.append("{")
            for place, (name, member) in enumerate(node.value.items()):
                move_to(member)
                pieces.append(f"{',' if place else ''}{json.dumps(name, ensure_ascii=False)}:")
                spell(member, name, False)
            pieces.append("}")
        elif isinstance(node.value, list):
            pieces.append("[")
            for place, item in enumerate(node.value):
                move_to(item)
                pieces.append("," if place else "")
                spell(item, key, True)
            pieces.append("]")
        else:
            pieces.append(_scalar(node, key, in_list))

    move_to(root)
    spell(root, "", False)
    return "".join(pieces)


def _note_joined_names(source: Input, node: yaml.Node) -> None:
    """To YAML, only the plain comma separates the items of a list."""
    members = node.value.values() if isinstance(node.value, dict) else node.value
    for member in () if isinstance(members, (str, type(None))) else members:
        if isinstance(node.value, list) and member.plain and _JOINED_NAMES.search(str(member.value)):
            template = (
                "{n} {n:item of a list holds|items of lists hold} a full-width comma, which separates nothing in YAML, "
                "such as {example}"
            )
            source.tally(template, member.value, "full_width_comma")
        _note_joined_names(source, member)


def _unfenced(text: str) -> str:
    """The text with the Markdown fence that a chat puts around it, if any, turned into comments."""
    return _FENCE.sub("#  ", text, 2) if text.lstrip().startswith("```") else text


def batches(source: Input) -> list[Batch]:
    hold(source)
    source.stream.seek(0)
    try:
        root = yaml.parse(_unfenced(source.decoded(source.stream.read(yaml.MAX_LENGTH + 1), 0)))
    except yaml.YamlError as error:
        source.refuse(error.line, error.cause, error.fix)
    if not isinstance(root.value, (dict, list)):
        source.refuse(root.line, "the YAML holds no records", "write a list, with a dash before each record")
    _note_joined_names(source, root)
    return plain_batch(records_in(source, as_json(root)))
