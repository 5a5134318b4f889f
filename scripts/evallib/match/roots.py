"""--source-root: loaders give a file its whole path, where labels name it within the documents' folder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..core import Batch, Record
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


def within(root: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A run's batches, with its ids and sources relative to the root."""

    def records(given: Iterable[Record]) -> Iterator[Record]:
        for line, record, rows in given:
            for key in ("doc_ids", "sources") if type(record) is dict else ():
                if type(names := record.get(key)) is list:
                    record = {**record, key: [relative(name, root) if type(name) is str else name for name in names]}
            yield line, record, rows and ([relative(doc, root) for doc in rows[0]], rows[1])

    return (Batch((), (), False, records(batch.records)) for batch in batches)
