"""--previous: two reports compare only if nothing but the runs can have changed a figure."""

from __future__ import annotations

from collections.abc import Iterator

from ...core import option, show, warn
from ...read.reports import Part
from ...read.source import parse_fields

_AGAIN = "evaluate the accepted runs again with today's labels and settings"
_WORDS = {"gain": "gain", "min_grade": "threshold", "max_grade": "scale"}
# Any other setting must be equal, so one that is added later is held without being named here. These add columns or
# words, turn an error into a result, or show in the labels' version.
_HARMLESS = {"k", "lead", "metrics", "by", "note", "dedupe", "ignore_unknown_queries", "grades", "weight"}
_NOT_ALWAYS_RECORDED = {"field", "match"}  # before version 1.2, whose coverage is the first to have a depth
_NO_PART_OF_A_RUN = {"category", "group", "query", "title", "relevance", "grade", "passages", "targets", "forbidden"}


def _fields(report: Part) -> str | None:
    """Those that bear on a run. One that is given for a file goes without it, since a file's name may hold its date."""
    runs = report.at("runs").names()
    kept = {
        str(field if field.scope in runs else field._replace(scope=""))
        for text in report.at("settings").get("field", []).texts()
        for field in parse_fields(text)
        if field.native not in _NO_PART_OF_A_RUN and field.scope not in ("labels", "qrels")
    }
    return ", ".join(sorted(kept)) or None


def _setting(report: Part, key: str) -> Part:
    setting = report.at("settings").get(key)
    if key != "field":
        return setting
    try:
        return setting._replace(value=_fields(report))
    except ValueError:
        setting.refuse("is not a list of NATIVE=THEIRS", _AGAIN)


def _records_all_settings(report: Part) -> bool:
    runs = report.at("runs")
    return all("depth" in runs.at(name, "coverage").names() for name in runs.names())


def _pairs(report: Part, previous: Part) -> Iterator[tuple[str, Part, Part]]:
    """What must be equal: its name, and its values now and before."""
    yield "labels", report.at("qrels").get("fingerprint"), previous.at("qrels").get("fingerprint")
    for key in dict.fromkeys([*report.at("settings").names(), *previous.at("settings").names()]):
        new, old = _setting(report, key), _setting(previous, key)
        if key in _NOT_ALWAYS_RECORDED and not (_records_all_settings(report) and _records_all_settings(previous)):
            if new.value != old.value:
                warn(f"a report from before version 1.2 does not record {option(key)}; check that both had the same")
        elif key not in _HARMLESS:
            yield _WORDS.get(key, option(key)), new, old
    yield "weights", report.at("qrels").get("weights"), previous.at("qrels").get("weights")


def require_comparable(report: Part, previous: Part) -> None:
    for what, new, old in _pairs(report, previous):
        if new.value != old.value:
            old.refuse(
                f"is {show(old.value)} against {show(new.value)} in {report.file}: the reports differ in {what}", _AGAIN
            )
