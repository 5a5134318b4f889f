"""--previous: two reports compare only if nothing but the runs can have changed a figure."""

from __future__ import annotations

from ..core import option, same_file, show
from ..read.mapping import parse_fields
from ..read.places import relative
from ..read.reports import Part
from ..read.results import LEADS, LISTS

_AGAIN = "evaluate the accepted runs again with today's labels and settings"
_WORDS = {"fingerprint": "labels", "weights": "weights", "gain": "gain", "min_grade": "threshold", "max_grade": "scale"}
_OF_RESULTS = {*LEADS, *LISTS, "rank", "distance"}  # roles
# Any other setting must be equal, so one that is added later is held without being named here.
_HARMLESS = {
    *("k", "lead", "metrics", "context_chars", "by", "note", "baseline"),  # add columns or words
    *("dedupe", "ignore_unknown_queries", "field", "source_root"),  # see _require_same_reading
    *("grades", "weight", "any_of", "page_offset"),  # show in the labels' version, or in the weights'
}


def _matcher(report: Part) -> int:
    """How it matched passages. That changed in version 1.2, which added a run's depth, and in 2.0, with as_baseline."""
    runs = report.at("runs").parts()
    if all("as_baseline" in run.names() for run in runs):
        return 2
    return int(all("depth" in run.at("coverage").names() for run in runs))


def _has_passages(run: Part) -> bool:
    return any(key.startswith("text_recall") for key in run.at("mean").names())


def _may_keep_root(report: Part, run: Part, root: str) -> bool:
    """Whether a run has paths that still start with this root. With pages or passages, its ids need not show that."""
    if not report.at("settings").get("source_root").value and ("by_files" in run.names() or _has_passages(run)):
        return True
    return any(relative(doc, root) != doc for row in run.at("per_query").parts() for doc in row.at("top").texts())


def _require_same_reading(report: Part, other: Part, name: str) -> None:
    """What was read counts, not the flags: what was done to this report's run must not be left undone in the other."""
    ours, theirs = report.at("runs", name), other.at("runs", name)
    unread = theirs.get("input", {}).get("unread", []).texts()
    for field in parse_fields(ours.get("input", {}).get("fields", []).texts()):
        if field.role in _OF_RESULTS and field.key in unread:
            theirs.refuse(f"left {show(field.key)} unread, which {report.file} reads as {field.role}", _AGAIN)
    settings, other_settings = report.at("settings").of_type(dict), other.at("settings").of_type(dict)
    if settings.get("dedupe") and not other_settings.get("dedupe") and ours.at("coverage").get("repeats_removed").value:
        theirs.refuse(f"was read without --dedupe, which removed repeats in {report.file}", _AGAIN)
    root = settings.get("source_root")
    if root and root != other_settings.get("source_root") and _may_keep_root(other, theirs, str(root)):
        theirs.refuse(f"was read without --source-root {show(root)}, which {report.file} drops from paths", _AGAIN)


def require_comparable(report: Part, previous: Part) -> None:
    if same_file(report.file, previous.file):
        previous.refuse("is both the report and --previous, so no drop can show", "name the accepted report")
    for name in filter(previous.at("runs").names().__contains__, report.at("runs").names()):
        _require_same_reading(report, previous, name)
        _require_same_reading(previous, report, name)
    keys = {*report.at("settings").names(), *previous.at("settings").names()} - _HARMLESS
    if _matcher(report) != _matcher(previous):
        early = min(previous, report, key=_matcher)
        if any(map(_has_passages, early.at("runs").parts())):
            early.refuse("is from a version that matched passages in another way", _AGAIN)
        if not _matcher(early):
            keys.discard("match")  # it was not always recorded, and the labels' version shows it
    for section, key in [("qrels", "fingerprint"), *(("settings", key) for key in sorted(keys)), ("qrels", "weights")]:
        new, old = report.at(section).get(key), previous.at(section).get(key)
        if new.value != old.value:
            what = _WORDS.get(key, option(key))
            cause = f"is {show(old.value)} against {show(new.value)} in {report.file}: the reports differ in {what}"
            old.refuse(cause, _AGAIN)
