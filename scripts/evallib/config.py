"""--config: a YAML or JSON file that stands for flags. It follows their tables, so a new flag needs no code here."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from . import core
from .analyses.rules import table as rules
from .collect import flags as collecting
from .core import Flag, InputError, Json, Options, option, show
from .labelling import flags as labelling
from .read import yaml
from .read.reader import FormatReader
from .read.source import Input, whole_text

_ALIASES = {"cases": "qrels", "runs": "run", "retrievers": "retriever", "commands": "command"}
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class _Entry(NamedTuple):
    line: int
    value: object  # as the command line would give it


def _by_name(*tables: Sequence[Flag]) -> dict[str, Flag]:
    """Where tables share a name, the first has the say."""
    return {flag.name: flag for table in reversed(tables) for flag in table}


def _scalar(node: yaml.Node) -> str:
    if not isinstance(node.value, str):
        raise ValueError("an item is empty" if node.value is None else "it is nested too deep")
    return node.value


def _texts(node: yaml.Node) -> list[tuple[int, str]]:
    """A value's items with their lines. `name: value` is the command line's NAME=VALUE."""
    if isinstance(node.value, dict):
        return [(inner.line, f"{key}={_scalar(inner)}") for key, inner in node.value.items()]
    if isinstance(node.value, list):
        items = [_texts(item) if isinstance(item.value, dict) else [(item.line, _scalar(item))] for item in node.value]
        return [pair for pairs in items for pair in pairs]
    return [(node.line, _scalar(node))]


class _Section:
    """The keys of one mapping, each checked by its flag."""

    def __init__(self, source: Input, flags: Mapping[str, Flag]) -> None:
        self.source = source
        self.flags = flags
        self.entries: dict[str, _Entry] = {}

    def add(self, name: str, node: yaml.Node) -> None:
        if name not in self.flags:
            (nearest,) = difflib.get_close_matches(name, self.flags, 1, 0)
            self.source.problem(node.line, f"no command has a key {show(name)}", f"the nearest is {nearest}")
        elif name in self.entries:
            self.source.problem(
                node.line, f"{name} is given twice (first on line {self.entries[name].line})", "keep one"
            )
        else:
            try:
                self.entries[name] = _Entry(node.line, self._value(self.flags[name], node))
            except ValueError as error:
                form = self.flags[name].form or "true or false"
                self.source.problem(node.line, f"{name}: {error}", f"write it as {form}")

    def _value(self, flag: Flag, node: yaml.Node) -> object:
        if node.value is None and flag not in rules.FLAGS:
            return None
        if not node.value:
            raise ValueError("it has no value")
        is_switch = not flag.form or re.fullmatch(r"\[[^\]]*\]", flag.form)
        if is_switch and isinstance(node.value, str) and node.value.lower() in _TRUTHS:
            return _TRUTHS[node.value.lower()]
        if not flag.form:
            raise ValueError(f"{show(node.data())} is neither true nor false")
        texts = _texts(node)
        if not flag.repeats and len(texts) > 1 and "," not in flag.form:
            raise ValueError(f"it takes one value, but has {len(texts)}")
        if not flag.repeats:
            texts = [(node.line, ",".join(text for _, text in texts))]
        if flag.rebase:
            texts = [(line, flag.rebase(text, os.path.dirname(self.source.path))) for line, text in texts]
        values = [text for _, text in texts]
        sound = [self._is_sound(flag, line, [text] if flag.repeats else text) for line, text in texts]
        if len(texts) > 1 and all(sound):  # together they may still clash, as two runs of one name do
            self._is_sound(flag, node.line, values)
        return values if flag.repeats else values[0]

    def _is_sound(self, flag: Flag, line: int, value: object) -> bool:
        try:
            core.checked([flag], {flag.name: value})
        except InputError as error:
            cause, _, fix = str(error).removesuffix(".").rpartition(". Fix: ")
            self.source.problem(line, cause.replace(option(flag.name), flag.name, 1), fix)
            return False
        return True

    def values(self) -> Json:
        return {name: entry.value for name, entry in self.entries.items() if entry.value is not None}


def _name(key: str) -> str:
    """A key as a keyword, though it may be spelled as the flag is."""
    name = key.strip().lower().lstrip("-").replace("-", "_")
    return _ALIASES.get(name, name)


class Config:
    """The whole file, checked, whichever command asks."""

    def __init__(self, path: str) -> None:
        self.path = path
        reader = FormatReader(Options())
        reader.read(path, "config", self._read)
        reader.finish()

    def _read(self, source: Input) -> None:
        try:
            root = yaml.parse(whole_text(source))
        except yaml.YamlError as error:
            source.refuse(error.line, error.cause, error.fix)
        if not (isinstance(root.value, dict) and root.value):
            source.refuse(
                root.line, "a config is a mapping of flags to values", "write lines such as qrels: golden.yaml"
            )
        flags = _by_name(core.INPUT_FLAGS, core.all_flags(), collecting.FLAGS, labelling.FLAGS)
        del flags["config"]
        self._top = _Section(source, flags)
        self._gate = _Section(source, _by_name(rules.FLAGS))
        for key, node in root.value.items():
            name = _name(key)
            if name == "gate":
                self._read_gate(source, node)
            elif name in self._gate.flags and name not in flags:  # a rule is judged wherever it stands
                self._gate.add(name, node)
            else:
                self._top.add(name, node)

    def _read_gate(self, source: Input, section: yaml.Node) -> None:
        if not (isinstance(section.value, dict) and section.value):
            source.problem(section.line, "gate holds no rules", "indent lines such as max_unanswered: 0 below it")
            return
        for key, node in section.value.items():
            name = _name(key)
            if name in self._top.flags and name not in self._gate.flags:
                source.problem(node.line, f"{name} is no rule of the gate", "move it to the top level")
            else:
                self._gate.add(name, node)

    def _for_saved_runs(self, values: Json, is_gate: bool) -> Json:
        """evaluate.py and gate.py have no output_dir. Where there are retrievers, that folder is the runner's."""
        is_live = "retriever" in values or "command" in values
        if is_live and is_gate:
            folder = values.get("output_dir", collecting.Request(()).output_dir)
            return {**values, "output_json": os.path.join(folder, "report.json")}
        if is_live:
            return {name: value for name, value in values.items() if name != "gate"}
        if "output_dir" not in values:
            return values
        reports = {f"output_{kind}": os.path.join(values["output_dir"], f"report.{kind}") for kind in ("json", "md")}
        return {**reports, **values}

    def values(self, flags: Sequence[Flag]) -> Json:
        """What the file gives for these flags, in its own order."""
        names = [flag.name for flag in flags]
        is_gate = rules.FLAGS[0] in flags
        values = self._top.values()
        if self._gate.entries:
            values["gate"] = self._gate.values()
        if "retriever" not in names:
            values = self._for_saved_runs(values, is_gate)
        if is_gate:
            values = {**values, "run": None, **self._gate.values()}
        # The note for graders, or the check's JSON, is not the report's.
        own_meaning = [flag.name for flag in flags if flag in labelling.FLAGS and flag not in core.all_flags()]
        foreign = set(own_meaning).intersection(flag.name for flag in core.all_flags())
        return {name: value for name, value in values.items() if name in names and name not in foreign}

    def left_undone(self, flags: Sequence[Flag]) -> str:
        """What a user of evaluate.py might take for done."""
        names = [flag.name for flag in flags]
        if "gate" in names and "retriever" not in names and self._top.values().keys() & {"retriever", "command"}:
            return (
                f"{self.path} has retrievers: eval_runner.py asks them and judges the gate. Here, only saved runs count"
            )
        return ""

    def placed(self, problem: str, taken: Json) -> str:
        """A later error, led by the line of the key that it is about."""
        cause = problem.partition(". Fix: ")[0]
        entries = {name: entry for name, entry in self._top.entries.items() if name in taken}
        if "gate" in taken or taken.keys() & self._gate.entries.keys():
            entries = {**entries, **self._gate.entries}
        for name, (line, value) in sorted(entries.items(), key=lambda item: cause.find(option(item[0]))):
            texts = value if isinstance(value, list) else [value]
            paths = [str(text).partition("=")[2] or str(text) for text in texts]
            is_unread = any(cause.startswith(f"{path}: cannot be read") for path in paths)
            if is_unread or re.search(rf"{option(name)}(?![\w-])", cause):
                return f"{self.path}:{line}: {problem}"
        return problem


@contextmanager
def applied(flags: Sequence[Flag], given: Json, is_python: bool) -> Iterator[None]:
    """Fill in the flags that were left out, from the file that `config` names. They go last, in the file's order."""
    config = Config(os.fspath(given["config"]))
    left_out = (None,) if is_python else (None, False)  # a switch that argparse did not see is False
    stated = {_name(flag.name) for flag in flags if not any(given.get(flag.name) is each for each in left_out)}
    taken = {name: value for name, value in config.values(flags).items() if name not in stated}
    for name, value in taken.items():
        given.pop(name, None)
        given[name] = value
    if not is_python and (undone := config.left_undone(flags)):
        core.warn(undone)
    try:
        yield
    except InputError as error:
        raise InputError("\n".join(config.placed(problem, taken) for problem in str(error).split("\n"))) from None
