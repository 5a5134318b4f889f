"""--config: a YAML or JSON file that stands for flags. It follows their tables, so a new flag needs no code here."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from . import core
from .collect import flags as collecting
from .core import Flag, InputError, Json, Source, option, show
from .flags import FLAGS as SHARED_FLAGS
from .gate import table as rules
from .labelling import flags as labelling
from .read import yaml

_LIVE = ("retriever", "command")
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Where two commands share a name, the first has the say.
_TOP = {flag.name: flag for flag in reversed([*core.INPUT_FLAGS, *SHARED_FLAGS, *collecting.FLAGS, *labelling.FLAGS])}
del _TOP["config"], _TOP["start_history"]
_RULES = {flag.name: flag for flag in rules.FLAGS}


class _Entry(NamedTuple):
    line: int
    value: object  # as the command line would give it
    is_mapping: bool  # then a formatter may have sorted its items


_Section = dict[str, _Entry]


# ---- The whole file is checked, whichever command asks ----


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node.value, str):
        raise ValueError("an item is empty" if node.value is None else "it is nested too deep")
    return node.value


def _texts(node: yaml.Node) -> list[tuple[int, str]]:
    """The texts of an item, with their lines. `name: value` is the command line's NAME=VALUE."""
    if isinstance(node.value, dict):
        return [(inner.line, f"{key}={_scalar(inner)}") for key, inner in node.value.items()]
    return [(node.line, _scalar(node))]


def _is_sound(source: Source, flag: Flag, line: int, value: object) -> bool:
    try:
        core.checked([flag], {flag.name: value})
    except InputError as error:
        cause, _, fix = str(error).removesuffix(".").rpartition(". Fix: ")
        source.problem(line, cause.replace(option(flag.name), flag.name, 1), fix)
        return False
    return True


def _rebased(flag: Flag, text: str, folder: str) -> str:
    """A path in the file starts from the file's own folder. The flag's form tells which part of a value is one."""
    path = os.path.join(folder, os.path.expanduser(text))
    name, equals, rest = text.partition("=")
    if flag.name in _LIVE:
        text = collecting.FromFolder(text)
        text.folder = folder
    elif flag.form in ("NAME=FILE", "[NAME=]PATH"):
        is_named = equals and not os.path.exists(path)
        return f"{name}={os.path.join(folder, os.path.expanduser(rest))}" if is_named else path
    return path if flag.form in ("FILE", "FOLDER") or (flag.form == "[FILE=]NAME" and equals) else text


def _value(source: Source, flag: Flag, node: yaml.Node) -> object:
    """What the command line would give the flag. A value of the wrong shape is a ValueError."""
    if not node.value:
        raise ValueError("it has no value")
    is_switch = re.fullmatch(r"(\[[^\]]*\])?", flag.form)
    if is_switch and str(node.value).lower() in _TRUTHS:
        return _TRUTHS[str(node.value).lower()]
    if not flag.form:
        raise ValueError(f"{show(node.data())} is neither true nor false")
    items = [pair for item in (node.value if isinstance(node.value, list) else [node]) for pair in _texts(item)]
    if not flag.repeats:
        if len(items) > 1 and "," not in flag.form:
            raise ValueError(f"it takes one value, but has {len(items)}")
        items = [(node.line, ",".join(text for _, text in items))]
    texts = [_rebased(flag, text, os.path.dirname(source.path)) for _, text in items]
    sound = [_is_sound(source, flag, line, [text] if flag.repeats else text) for (line, _), text in zip(items, texts)]
    if len(texts) > 1 and all(sound):  # together they may still clash, as two runs of one name do
        _is_sound(source, flag, node.line, texts)
    return texts if flag.repeats else texts[0]


def _name(key: str) -> str:
    return "qrels" if key == "cases" else key


def _stranger(name: str, flags: Mapping[str, Flag]) -> tuple[str, str]:
    """The cause and the fix for a key that a section does not take."""
    if name == "start_history":
        cause = "start_history would let a lost history pass every night"
        return cause, "remove it, and pass --start-history once on the command line"
    if name in _RULES:
        return f"{name} belongs to the gate", "indent it below a line gate:"
    if name in _TOP:
        return f"{name} is no rule of the gate", "move it to the top level"
    return f"no command has a key {show(name)}", f"the nearest is {difflib.get_close_matches(name, flags, 1, 0)[0]}"


def _section(source: Source, nodes: Mapping[str, yaml.Node], flags: Mapping[str, Flag]) -> _Section:
    """An empty key is left out, unless it is a rule."""
    entries: _Section = {}
    for key, node in nodes.items():
        name = _name(key)
        if name not in flags:
            source.problem(node.line, *_stranger(name, flags))
        elif name in entries:
            source.problem(node.line, f"{name} is given twice (first on line {entries[name].line})", "keep one")
        elif name != "gate" and (node.value is not None or flags is _RULES):
            try:
                entries[name] = _Entry(node.line, _value(source, flags[name], node), isinstance(node.value, dict))
            except ValueError as error:
                source.problem(node.line, f"{name}: {error}", f"write it as {flags[name].form or 'true or false'}")
    return entries


def _read(source: Source) -> tuple[_Section, _Section]:
    """The keys of the top level, and those of the gate."""
    try:
        line, nodes, _ = yaml.parse(source.text())
    except yaml.YamlError as error:
        source.refuse(error.line, error.cause, error.fix)
    if not (isinstance(nodes, dict) and nodes):
        source.refuse(line, "a config is a mapping of flags to values", "write lines such as qrels: golden.yaml")
    top, gate = _section(source, nodes, _TOP), {}
    if "gate" in nodes:
        line, nodes, _ = nodes["gate"]
        if not (isinstance(nodes, dict) and nodes):
            source.refuse(line, "gate holds no rules", "indent lines such as max_unanswered: 0 below it")
        gate = _section(source, nodes, _RULES)
    source.finish()
    return top, gate


# ---- What it gives one command ----


def _values(section: _Section) -> Json:
    return {name: entry.value for name, entry in section.items()}


def _gate_rules(path: str, top: _Section, gate: Json, stated: Container[str], is_evaluate: bool) -> Json:
    """The gate's section, such that neither a command nor the order of a mapping makes it skip a run."""
    values = _values(top)
    saved = list(core.named_runs(values.get("run", ())))
    kinds = [kind for kind in values if kind in _LIVE]
    live = [text.partition("=")[0] for kind in kinds for text in values[kind]]
    deciding = ["run"] if saved else kinds
    is_unordered = len(deciding) > 1 or any(top[key].is_mapping for key in deciding)
    is_named = "baseline" in values or any(key in stated for key in ("baseline", "run", *deciding))
    if is_unordered and len(saved or live) > 1 and not is_named:
        if "previous" not in gate and (gate.keys() & rules.AGAINST_BASELINE or (saved and "run" not in gate)):
            cause = "the gate skips the baseline, and the order of a mapping cannot name it, since formatters sort keys"
            fix = f"add the line baseline: NAME, with one of {', '.join(saved or live)}"
            raise InputError(f"{path}:{top[deciding[0]].line}: {cause}. Fix: {fix}.")
        if not saved:
            return {"run": live, **gate}
    if live and is_evaluate:  # it asks no retriever, so it must be given those runs
        names = [*saved, *live]
        baseline = None if "previous" in gate else values.get("baseline", names[0])
        return {"run": [name for name in names if name != baseline] or names, **gate}
    return gate


def _placed(path: str, entries: _Section, problem: str) -> str:
    """A later error, led by the line of the key that it is about."""
    cause = problem.partition(". Fix: ")[0]
    for name in sorted(entries, key=lambda name: cause.find(option(name))):
        files = [text.partition("=")[2] or text for text in core.texts_of(entries[name].value)]
        is_unread = any(cause.startswith(f"{file}: cannot be read") for file in files)
        if is_unread or re.search(rf"{option(name)}(?![\w-])", cause):
            return f"{path}:{entries[name].line}: {problem}"
    return problem


@contextmanager
def applied(flags: Sequence[Flag], given: Json, is_python: bool) -> Iterator[None]:
    """Fill in the flags that were left out, from the file that `config` names. They go last, in the file's order."""
    path = os.fspath(given["config"])
    top, gate = _read(Source(path))
    names = {flag.name for flag in flags if flag not in labelling.NAMESAKES}
    left_out = (None,) if is_python else (None, False)  # a switch that argparse did not see is False
    stated = {_name(name) for name in names if not any(given.get(name) is each for each in left_out)}
    is_gate, is_evaluate = "report" in names, "gate" in names and "retriever" not in names
    has_retrievers = not top.keys().isdisjoint(_LIVE)

    values = _values(top)
    if gate and (is_gate or "gate" in names):
        values["gate"] = _gate_rules(path, top, _values(gate), stated, is_evaluate)
    folder = values.get("output_dir", collecting.OUTPUT_DIR)
    reports = {f"output_{kind}": os.path.join(folder, f"report.{kind}") for kind in ("json", "md")}
    if "output_dir" in values and not has_retrievers:  # else that folder is the runner's, and evaluate.py leaves it
        values = {**reports, **values}
    if is_gate:
        report = (reports if has_retrievers else values).get("output_json")
        values = {**values, "report": report, "run": None, **values.get("gate", {})}
    taken = [name for name in values if name in names - stated]
    for name in taken:
        given.pop(name, None)
        given[name] = values[name]
    if is_evaluate and has_retrievers and not is_python:
        core.warn(f"{path} has retrievers, which only eval_runner.py asks. Here, only saved runs count")
    try:
        yield
    except InputError as error:
        entries = {name: top[name] for name in top if name in taken}
        entries.update(gate if "gate" in taken or gate.keys() & taken else {})
        raise InputError("\n".join(_placed(path, entries, problem) for problem in str(error).split("\n"))) from None
