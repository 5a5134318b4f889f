"""One writer at a time. The system holds the lock, so a writer that is killed blocks nobody."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO


def _take(file: BinaryIO) -> None:
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            raise BlockingIOError from None
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def alone(path: str) -> Iterator[None]:
    """Hold the lock that a file of this name stands for, or raise BlockingIOError. The file goes afterwards."""
    with open(path, "ab") as file:
        _take(file)
        if not (os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(file.fileno()))):
            raise BlockingIOError  # its last holder has just removed it, and another may hold a new one
        try:
            yield
        finally:
            if sys.platform == "win32":  # it removes no file that is open, here or in the next writer
                file.close()
            with contextlib.suppress(OSError):
                os.remove(path)
