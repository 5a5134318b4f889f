"""--source-root: loaders give a file its whole path, where labels name it within the documents' folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core import Batch, Json, Record
from .places import as_path


def relative(name: str, root: str) -> str:
    """The name within that folder, with / as its separator. A name from elsewhere stays as it is."""
    folder = as_path(root.rstrip("/\\") + "/")
    path = as_path(name)
    return path.removeprefix(folder) if root and path.startswith(folder) else name


def root_between(name: str, wanted: str) -> str:
    """The root within which the name is the wanted one, or "" if there is none."""
    root = as_path(name).removesuffix(wanted) or "."
    return root if relative(name, root) == wanted else ""


def _renamed(record: Json, root: str) -> Json:
    """A run's record or a document, with its ids and sources relative to the root."""

    def each(name: object) -> object:
        return relative(name, root) if type(name) is str else name

    found: Json = {key: each(record[key]) for key in ("doc_id", "source") if key in record}
    found.update({key: list(map(each, record[key])) for key in ("doc_ids", "sources") if type(record.get(key)) is list})
    if type(metadata := record.get("metadata")) is dict and "source" in metadata:
        found["metadata"] = {**metadata, "source": each(metadata["source"])}
    return {**record, **found}


def within(root: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The batches of a run or of --docs, before anything is kept under their names."""

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            record = _renamed(record, root) if type(record) is dict else record
            yield line, record, rows and ([relative(doc, root) for doc in rows[0]], rows[1])

    return (Batch((), (), False, records(batch.records)) for batch in batches)
