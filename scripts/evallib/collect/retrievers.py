"""What a retriever is, and the kind that is a Python function."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import importlib
import importlib.util
import inspect
import operator
import os
import sys
import time
import traceback
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import HERE, InputError, Json, masked
from .errors import Failure
from .flags import Spec
from .replies import deferred

if TYPE_CHECKING:
    import asyncio

_NOT_THE_USERS = (Path(HERE), Path(os.__file__).resolve().parent)
_SHORTEST_SECRET = 8  # characters; a shorter value would also match ordinary words


class Unusable(InputError):
    """A retriever cannot answer at all. The message gives the cause and the fix."""


class Misread(Exception):
    """What was taken for the answers to some queries has turned out to be something else. `args` are their ids."""


def describe(error: BaseException) -> str:
    """An error as it is saved and shown: without credentials, even bare ones that came from the environment."""
    text = str(error) if isinstance(error, Failure) else f"{type(error).__name__}: {error}"
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD")):
            text = text.replace(value, "***")
    return masked(text)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def file_digest(path: Path) -> str | None:
    return digest(path.read_bytes()) if os.path.isfile(path) and os.access(path, os.R_OK) else None


class Retriever:
    """`ask` returns a reply and the seconds it took."""

    timed = ""  # what those seconds cover
    fix = ""  # for one that never answers
    cold = True  # a warm-up is due

    def code(self, saved: Json) -> Json:
        """The digests of its source files as they are now, for the meta file. `saved` is the earlier meta file."""
        return {}

    def load(self) -> None:
        """Called only if there are queries to ask, since loading may be slow."""

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        raise NotImplementedError

    def needs_trial(self) -> bool:
        """Whether to try it before another retriever's queries are paid for. Only a start shows a typing error."""
        return True

    def lost_step(self) -> None:
        """Called after a query got no answer, or one that made no sense."""

    def close(self) -> None:
        """Called when all the queries are answered, and on any other way out."""


# ---- Functions ---------------------------------------------------------------------------------


class Function(Retriever):
    timed = "the call, and reading a lazy reply up to the depth"
    fix = "mend the retriever, which is called as search(query, depth)"

    def __init__(self, search: Callable[[str, int], Any]) -> None:
        self.search = search

    def ask(self, query_id: str, query: str, depth: int) -> tuple[Any, float]:
        self.cold = False
        start = time.perf_counter()
        reply = self.search(query, depth)
        seconds = time.perf_counter() - start
        if isinstance(reply, Awaitable) or _is_stream(reply):
            reply, more = _loop().run_until_complete(_awaited(reply, depth))
            seconds += more
        if reading := deferred(reply):
            start = time.perf_counter()
            reply = reading(reply, depth)
            seconds += time.perf_counter() - start
        return reply, seconds

    def needs_trial(self) -> bool:
        """Only if it seems not to take our arguments, for then the trial costs nothing."""
        try:
            inspect.signature(self.search, follow_wrapped=False).bind("query", 1)
        except TypeError:
            return True
        except ValueError:  # it is written in C
            pass
        return False


def _is_stream(reply: object) -> bool:
    return isinstance(reply, AsyncIterable) and not isinstance(reply, Iterable)


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all queries and retrievers, since a client stays tied to the loop that it first ran in."""
    import asyncio

    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


async def _awaited(reply: Any, depth: int) -> tuple[Any, float]:
    start = time.perf_counter()
    if isinstance(reply, Awaitable):
        reply = await reply
    if _is_stream(reply):
        stream, reply = reply, []
        async for result in stream:
            reply.append(result)
            if len(reply) == depth:
                break
    return reply, time.perf_counter() - start


class Imported(Function):
    """The function behind FILE.py:name or module:name."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.place, _, self.name = spec.text.rpartition(":")  # the last colon, since C:\ has one too
        if not self.place or not all(map(str.isidentifier, self.name.split("."))):
            fix = "write NAME=FILE.py:function or NAME=module:function"
            raise Unusable(f"{spec.text}: not a retriever. Fix: {fix}.")
        self.is_file = self.place.endswith(".py")
        self.path = (spec.folder / (self.place if self.is_file else self.place.replace(".", "/") + ".py")).resolve()
        self.imports: list[str] = []  # the user's own files that it imports, as paths from the folder of its file

    def code(self, saved: Json) -> Json:
        imports = [*self.imports, *(key for key in saved if key.endswith(".py"))]
        return {"code": file_digest(self.path), **{name: file_digest(self.path.parent / name) for name in imports}}

    def load(self) -> None:
        before = set(sys.modules)
        try:
            module = _load_file(self.path) if self.is_file else _load_module(self.place, self.spec.folder)
            self.search = operator.attrgetter(self.name)(module)
            if not callable(self.search):
                raise Failure(f"{self.name} is not a function")
        except (Exception, SystemExit) as error:
            why = f"{' '.join(describe(error).split()):.1500}{_where(error)}"
            raise Unusable(f"{self.spec.text}: cannot be loaded: {why}. Fix: make it import and run alone.") from None
        for name in sorted(sys.modules.keys() - before):
            file = Path(str(inspect.getattr_static(sys.modules[name], "__file__", ""))).resolve()
            is_near = file.is_relative_to(self.path.parent) or file.is_relative_to(self.spec.folder.resolve())
            is_library = "site-packages" in file.parts or any(map(file.is_relative_to, _NOT_THE_USERS))
            if file.suffix == ".py" and file != self.path and is_near and not is_library:
                with contextlib.suppress(ValueError):  # on another drive
                    self.imports.append(os.path.relpath(file, self.path.parent))


def _load_module(name: str, folder: Path) -> Any:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return importlib.import_module(name)


def _load_file(path: Path) -> Any:
    """Import a file once, however many retrievers it holds, with its neighbours importable."""
    name = path.stem
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # there is a loader for every .py name
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _where(error: BaseException) -> str:
    """The last line of the user's own code that an exception passed."""
    ours = (__file__, "<", os.path.dirname(importlib.__file__))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    return f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
