"""Knows which test a thread works for."""

import sys
import threading
from collections.abc import Iterator
from types import FrameType
from weakref import WeakKeyDictionary, WeakSet

_WAITS_FOR_WORK = {"queue", "selectors", "asyncio.base_events", "socketserver"}


class ThreadOwners:
    """A thread that outlives its test goes on working for that test, unless it is one that serves others."""

    def __init__(self) -> None:
        self._starters: WeakKeyDictionary[threading.Thread, str | None] = WeakKeyDictionary()
        self._workers: WeakSet[threading.Thread] = WeakSet()

    def starter(self) -> str | None:
        """Return the test that started the current thread and has ended since, if there is one."""
        return self._starters.get(threading.current_thread())

    def is_worker(self) -> bool:
        """Whether the current thread was seen waiting for work between two tests."""
        return threading.current_thread() in self._workers

    def note(self, test: str | None) -> None:
        """Attribute the threads that are new since the last call to a test that has just ended."""
        for thread in threading.enumerate():
            if thread not in self._starters:
                self._starters[thread] = test if test and not _is_pooled(thread) else None
            if self._starters[thread] and not _WAITS_FOR_WORK.isdisjoint(_running_modules(thread)):
                self._workers.add(thread)


def _is_pooled(thread: threading.Thread) -> bool:
    target = getattr(thread, "_target", None)
    return thread.daemon or getattr(target or thread, "__module__", "").startswith(("concurrent.futures", "anyio"))


def _running_modules(thread: threading.Thread) -> Iterator[str]:
    frame: FrameType | None = sys._current_frames().get(thread.ident or 0)
    while frame:
        yield frame.f_globals.get("__name__", "")
        frame = frame.f_back
