"""A stored report.json, of this release or an earlier one."""

from __future__ import annotations

from typing import Any, NamedTuple, NoReturn

from ..core import JSON_ERRORS, SCHEMA_VERSION, InputError, Source, is_number, json_trouble, parse_json, show


class Part(NamedTuple):
    """A value in a report. It knows its place, so that an absent or odd figure is refused by name."""

    file: str
    keys: tuple[str, ...]
    value: Any

    @property
    def name(self) -> str:
        return self.keys[-1]

    def refuse(self, cause: str, fix: str = "write the report again with evaluate.py") -> NoReturn:
        raise InputError(f"{self.file}: {'.'.join(self.keys) or 'the report'} {cause}. Fix: {fix}.")

    def of_type(self, shape: type) -> Any:
        if not isinstance(self.value, shape):
            self.refuse(f"is {show(self.value)}, not what a report has there")
        return self.value

    def names(self) -> list[str]:
        return list(self.of_type(dict))

    def parts(self) -> list[Part]:
        return list(map(self.get, self.names()))

    def at(self, key: str, *deeper: str) -> Part:
        if key not in self.of_type(dict):
            found = ", ".join(map(show, self.names()[:12])) or "nothing"
            self.refuse(f"has no {show(key)}, only {found}", "name one of those, or write the report again with it")
        inner = self.get(key)
        return inner.at(*deeper) if deeper else inner

    def get(self, key: str, default: object = None) -> Part:
        """A key that only some flags, or later releases, write."""
        value = self.of_type(dict).get(key)
        return Part(self.file, (*self.keys, key), default if value is None else value)

    def items(self) -> list[Part]:
        return [self._replace(value=item) for item in self.of_type(list)]

    def texts(self) -> list[str]:
        return list(map(str, self.of_type(list)))

    def number(self) -> float:
        if self.value is None:
            self.refuse("is null: nothing was measured", "add relevant labels or latencies, or drop the rule")
        if not is_number(self.value):
            self.refuse(f"is {show(self.value)}, not a number")
        return float(self.value)


def read_report(path: str) -> Part:
    source = Source(path)
    text = source.text()
    try:
        found = parse_json(text)
    except JSON_ERRORS as error:
        source.refuse(getattr(error, "lineno", 0), *json_trouble(error))
    report = Part(path, (), found)
    if not 1 <= report.at("schema_version").number() <= SCHEMA_VERSION:
        report.at("schema_version").refuse("is of another release", "update retrieval-eval")
    return report
