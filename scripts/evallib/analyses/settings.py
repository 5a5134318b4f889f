"""The opt-in flags that can change a figure, for report.json; and those that had nothing to work on."""

from __future__ import annotations

from ..core import Evaluation, Finding, Message, option

_NEED_LABELS = ("significance", "headroom", "lead", "metrics", "by")


def analyse(evaluation: Evaluation) -> Finding:
    options = evaluation.options
    flags = {
        "grades": dict(options.grades),
        "ignore_identical_ids": options.ignore_identical_ids,
        "lead": options.lead,
        "metrics": list(options.metrics),
        "weight": options.weight,
        "max_grade": options.scale.max_grade,
        "field": sorted(map(str, options.field)),
        "match": options.match,
        "any_of": options.any_of,
        "page_offset": options.page_offset,
        "source_root": options.source_root,
        "by": list(options.by),
    }
    warnings = []
    idle = [option(name) for name in _NEED_LABELS if name in options.given]
    if idle and not evaluation.labels.labelled:
        warnings.append(Message("needs_labels", "Without labels, these flags do nothing: {flags}", {"flags": idle}))
    return Finding({"settings": {name: value for name, value in flags.items() if value}}, warnings)
