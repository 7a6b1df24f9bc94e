"""Records a running process's LLM calls as a trace."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._record.calls import Recording, recordings
from prefix_snapshot._record.seams import SEAMS

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_lock = threading.Lock()
_undos: list[Undo] = []


class record:
    """Append each LLM call that any thread of this process sends to the trace at `path`, as soon as it ends.

    Use it in a `with` statement, or as the decorator of a plain or async function.
    If the file cannot be written, the calls go on, and the logger `prefix_snapshot` warns once.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._blocks: list[AbstractContextManager[None]] = []

    def __enter__(self) -> None:
        block = _record_to(self._path)
        block.__enter__()
        self._blocks.append(block)

    def __exit__(self, *error: object) -> None:
        self._blocks.pop().__exit__(None, None, None)

    def __call__(self, function: FunctionT) -> FunctionT:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("record cannot decorate a generator: put `with record(...)` around the code that reads it")

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            with _record_to(self._path):
                return await function(*args, **kwargs)

        if inspect.iscoroutinefunction(function):
            return cast(FunctionT, wraps(function)(run_async))
        return _record_to(self._path)(function)


@contextmanager
def _record_to(path: str | os.PathLike[str]) -> Iterator[None]:
    # A link to a pipe, such as /dev/stdout, resolves to a name that cannot be opened.
    file = (
        Path(path).absolute() if Path(path).parts[:2] in (("/", "dev"), ("/", "proc")) else Path(os.path.realpath(path))
    )
    with _lock:
        if not recordings:
            _undos.extend(when_imported(module_name, patch) for module_name, patch in SEAMS.items())
        # Blocks that name one file share it, or each would write every call.
        recording = recordings[file] = recordings.get(file) or Recording(file)
        recording.users += 1
    try:
        yield
    finally:
        with _lock:
            recording.users -= 1
            if not recording.users:
                del recordings[file]
                recording.close()
            while _undos and not recordings:
                _undos.pop()()
