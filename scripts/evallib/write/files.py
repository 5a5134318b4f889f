"""What a command needs before it writes: to be the only writer, and words for a place that cannot be written."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..core import InputError


def is_device(path: str) -> bool:
    """A device or a pipe is only written to, so it needs no room in its folder."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextlib.contextmanager
def writing(path: object, fix: str) -> Iterator[None]:
    """Turn the system's error into a refusal."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Fix: {fix}.") from None


def _try_lock(file: BinaryIO) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextlib.contextmanager
def locked(lock: Path, refusal: str) -> Iterator[None]:
    """Hold the lock that this file stands for. The system holds it, so a writer that is killed blocks nobody."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    with lock.open("ab") as file:
        # Its last holder may have just removed the file, and another may hold a new one.
        if not (_try_lock(file) and lock.exists() and os.path.samestat(lock.stat(), os.fstat(file.fileno()))):
            raise InputError(refusal)
        try:
            yield
        finally:
            if sys.platform == "win32":  # it removes no file that is open, here or in the next writer
                file.close()
            with contextlib.suppress(OSError):
                lock.unlink()
