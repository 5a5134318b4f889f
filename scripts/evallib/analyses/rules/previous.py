"""--previous: two reports compare only if nothing but the runs can have changed a figure."""

from __future__ import annotations

from collections.abc import Iterator

from ...core import option, show, warn
from ...read.reports import Part

_AGAIN = "evaluate the accepted runs again with today's labels and settings"
_WORDS = {"gain": "gain", "min_grade": "threshold", "max_grade": "scale"}
# Any other setting must be equal, so one that is added later is held without being named here. These add columns or
# words, turn an error into a result, or show in the labels' version.
_HARMLESS = {"k", "lead", "metrics", "by", "note", "dedupe", "ignore_unknown_queries", "grades", "weight"}
_NOT_ALWAYS_RECORDED = {"field", "match"}  # by 1.0, whose coverage has no depth
_NO_PART_OF_A_RUN = {"category", "group", "query", "title", "relevance", "grade", "passages", "targets", "forbidden"}


def _setting(report: Part, key: str) -> Part:
    setting = report.at("settings").get(key)
    if key == "field":
        fields = report.at("settings").get(key, []).texts()
        kept = [field for field in fields if field.partition("=")[0] not in _NO_PART_OF_A_RUN]
        return setting._replace(value=", ".join(kept) or None)
    return setting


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
                warn(f"a report of version 1.0 does not record {option(key)}; check that both reports had the same")
        elif key not in _HARMLESS:
            yield _WORDS.get(key, option(key)), new, old
    yield "weights", report.at("qrels").get("weights"), previous.at("qrels").get("weights")


def require_comparable(report: Part, previous: Part) -> None:
    for what, new, old in _pairs(report, previous):
        if new.value != old.value:
            old.refuse(
                f"is {show(old.value)} against {show(new.value)} in {report.file}: the reports differ in {what}", _AGAIN
            )
