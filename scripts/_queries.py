"""What other inputs say of the labelled queries: --queries, and the columns of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from _contract import Labels, Query, Reader, Run


def filled(query: Query, other: Query) -> Query:
    """The query, with whatever details it lacks taken from the other."""
    lacking = [key for key in query._fields[2:] if getattr(query, key) in ("", None)]
    return query._replace(**{key: getattr(other, key) for key in lacking})


def _with(labels: Labels, details: Mapping[str, Query]) -> Labels:
    queries = labels.queries
    changed = {query_id: filled(queries[query_id], other) for query_id, other in details.items() if query_id in queries}
    return labels._replace(queries={**queries, **changed}) if changed else labels


def listed(reader: Reader, labels: Labels) -> Labels:
    """The labels with what --queries says, which the runs may need to find their queries."""
    if "queries" not in reader.options.extra:
        return labels
    reader.state["listed"] = reader.queries(reader.options.extra["queries"])
    return _with(labels, reader.state["listed"].queries)


def described(reader: Reader, labels: Labels, runs: Sequence[Run] = ()) -> Labels:
    """The same once all queries are known, and then with what the runs say."""
    if found := reader.state.get("listed"):
        matched = len(labels.queries.keys() & found.queries.keys())
        template = "{example} describes {n} of the queries"
        note = reader.message(
            "" if matched else "queries_unmatched", template, {"n": matched, "example": found.origin.file}
        )
        origin = labels.origin._replace(messages=[*labels.origin.messages, *found.origin.messages, note])
        labels = _with(labels, found.queries)._replace(origin=origin)
    for run in runs:
        labels = _with(labels, run.details)
    return labels
