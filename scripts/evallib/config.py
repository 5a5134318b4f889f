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


class _Entry(NamedTuple):
    line: int
    value: object  # as the command line would give it
    is_mapping: bool  # then a formatter may have sorted its items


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

    def __init__(self, source: Source, flags: Mapping[str, Flag]) -> None:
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
                self.entries[name] = _Entry(
                    node.line, self._value(self.flags[name], node), isinstance(node.value, dict)
                )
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
    return "qrels" if key == "cases" else key


class Config:
    """The whole file, checked, whichever command asks."""

    def __init__(self, path: str) -> None:
        self.path = path
        source = Source(path)
        self._read(source)
        source.finish()

    def _read(self, source: Source) -> None:
        try:
            root = yaml.parse(source.text())
        except yaml.YamlError as error:
            source.refuse(error.line, error.cause, error.fix)
        if not (isinstance(root.value, dict) and root.value):
            source.refuse(
                root.line, "a config is a mapping of flags to values", "write lines such as qrels: golden.yaml"
            )
        flags = _by_name(core.INPUT_FLAGS, SHARED_FLAGS, collecting.FLAGS, labelling.FLAGS)
        del flags["config"]
        del flags["start_history"]
        self._top = _Section(source, flags)
        self._gate = _Section(source, _by_name(rules.FLAGS))
        for key, node in root.value.items():
            name = _name(key)
            if name == "gate":
                self._read_gate(source, node)
            elif name == "start_history":
                cause = "start_history would let a lost history pass every night"
                source.problem(node.line, cause, "remove it, and pass --start-history once on the command line")
            elif name in self._gate.flags and name not in flags:
                source.problem(node.line, f"{name} belongs to the gate", "indent it below a line gate:")
            else:
                self._top.add(name, node)

    def _read_gate(self, source: Source, section: yaml.Node) -> None:
        if not (isinstance(section.value, dict) and section.value):
            source.problem(section.line, "gate holds no rules", "indent lines such as max_unanswered: 0 below it")
            return
        for key, node in section.value.items():
            name = _name(key)
            if name in self._top.flags and name not in self._gate.flags:
                source.problem(node.line, f"{name} is no rule of the gate", "move it to the top level")
            else:
                self._gate.add(name, node)

    def _gate_values(self, values: Json, stated: Container[str], is_runner: bool, is_gate: bool) -> Json:
        """The gate's section, such that neither a command nor the order of a mapping makes it skip a run."""
        gate = self._gate.values()
        saved = list(core.named_runs(values.get("run", ())))
        kinds = [kind for kind in values if kind in _LIVE]
        live = [text.partition("=")[0] for kind in kinds for text in values[kind]]
        is_paired = "previous" not in gate and any(name in gate for name in rules.AGAINST_BASELINE)
        deciding = ["run"] if saved else kinds
        is_unordered = len(deciding) > 1 or any(self._top.entries[key].is_mapping for key in deciding)
        is_named = "baseline" in values or any(key in stated for key in ("baseline", "run", *deciding))
        is_open = is_unordered and len(saved or live) > 1 and not is_named
        if is_open and (is_paired or (saved and not gate.keys() & {"run", "previous"})):
            cause = "the gate skips the baseline, and the order of a mapping cannot name it, since formatters sort keys"
            fix = f"add the line baseline: NAME, with one of {', '.join(saved or live)}"
            raise InputError(f"{self.path}:{self._top.entries[deciding[0]].line}: {cause}. Fix: {fix}.")
        if is_open and not saved:
            return {"run": live, **gate}
        if live and not (is_runner or is_gate):  # evaluate.py asks no retriever, so it must be given those runs
            names = [*saved, *live]
            baseline = None if "previous" in gate else values.get("baseline", names[0])
            return {"run": [name for name in names if name != baseline] or names, **gate}
        return gate

    def values(self, flags: Sequence[Flag], stated: Container[str] = ()) -> Json:
        """What the file gives for these flags, in its own order."""
        names = [flag.name for flag in flags]
        is_runner, is_gate = "retriever" in names, "report" in names
        values = self._top.values()
        if self._gate.entries and (is_gate or "gate" in names):
            values["gate"] = self._gate_values(values, stated, is_runner, is_gate)
        folder = values.get("output_dir", collecting.OUTPUT_DIR)
        reports = {f"output_{kind}": os.path.join(folder, f"report.{kind}") for kind in ("json", "md")}
        if self._has_retrievers():  # then that folder is the runner's, and evaluate.py leaves it alone
            values = {**values, **reports} if is_gate else values
        elif "output_dir" in values:
            values = {**reports, **values}
        if is_gate:
            values = {**values, "report": values.get("output_json"), "run": None, **values.get("gate", {})}
        # The note for graders, or the check's JSON, is not the report's.
        own_meaning = [flag.name for flag in flags if flag in labelling.FLAGS and flag not in SHARED_FLAGS]
        foreign = set(own_meaning).intersection(flag.name for flag in SHARED_FLAGS)
        return {name: value for name, value in values.items() if name in names and name not in foreign}

    def _has_retrievers(self) -> bool:
        return not self._top.values().keys().isdisjoint(_LIVE)

    def left_undone(self, flags: Sequence[Flag]) -> str:
        """What a user of evaluate.py might take for done."""
        names = [flag.name for flag in flags]
        if "gate" in names and "retriever" not in names and self._has_retrievers():
            return f"{self.path} has retrievers, which only eval_runner.py asks. Here, only saved runs count"
        return ""

    def placed(self, problem: str, taken: Json) -> str:
        """A later error, led by the line of the key that it is about."""
        cause = problem.partition(". Fix: ")[0]
        entries = {name: entry for name, entry in self._top.entries.items() if name in taken}
        if "gate" in taken or taken.keys() & self._gate.entries.keys():
            entries = {**entries, **self._gate.entries}
        for name, (line, value, _) in sorted(entries.items(), key=lambda item: cause.find(option(item[0]))):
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
    taken = {name: value for name, value in config.values(flags, stated).items() if name not in stated}
    for name, value in taken.items():
        given.pop(name, None)
        given[name] = value
    if not is_python and (undone := config.left_undone(flags)):
        core.warn(undone)
    try:
        yield
    except InputError as error:
        raise InputError("\n".join(config.placed(problem, taken) for problem in str(error).split("\n"))) from None
