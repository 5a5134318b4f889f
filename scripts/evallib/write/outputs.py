"""A mistyped path must not put a report in the place of labels, a run or a sheet."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping

from ..core import InputError

# How gzip, a record or header that names queries, and rows of columns begin. No report begins so.
_DATA = (
    rb'(?si)(?![#<\\]|\xef\xbb\xbfrun,precision@|.*"(schema_version|comparisons)")'
    rb"(\x1f\x8b|.*?(\b|_)(qid|query|question)|(\S+[ \t]+){2,4}-?\d"
    rb'|\s*\{\s*"[^"]+":\s*[\[{]\s*")'
)


def spare(outputs: Mapping[str, str]) -> None:
    """A mistyped path must not put a report in the place of labels, a run or a sheet."""
    for path in filter(os.path.isfile, outputs.values()):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if re.match(_DATA, file.read(2000)):
                raise InputError(f"{path} is not overwritten: it holds labels or a run. Fix: choose another path.")
