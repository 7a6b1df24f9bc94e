"""Runs the tasks of an audit in parallel: in local processes, or on a Dask cluster."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import get_context, parent_process
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import public_url
from prefix_snapshot._logs.chunks import OnProgress

T = TypeVar("T")
R = TypeVar("R")

TIMEOUT = 30.0
"""Seconds to wait for a scheduler, and for it to have a worker."""
_PROGRESS_BYTES = 4 << 20
_NO_RESULT = "so there is no result"


@dataclass(frozen=True, slots=True)
class Workers:
    executor: Executor
    count: int
    send: OnProgress
    """A worker calls it with the number of bytes that it has read."""
    receive: Callable[[], int]
    """Returns the bytes that workers have read since the last call. Raises if no worker is left."""

    def map(self, work: Callable[[T, OnProgress], R], tasks: Sequence[T], on_progress: OnProgress) -> list[R]:
        futures = [self.executor.submit(_run_task, work, task, self.send) for task in tasks]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
            on_progress(self.receive())
        return [future.result() for future in futures]


def _run_task(work: Callable[[T, OnProgress], R], task: T, send: OnProgress) -> R:
    unsent = 0

    def on_progress(size: int) -> None:
        nonlocal unsent
        unsent += size
        if unsent >= _PROGRESS_BYTES:
            send(unsent)
            unsent = 0

    result = work(task, on_progress)
    send(unsent)
    return result


def _end_with_parent() -> None:
    """Make a worker end at once, and without a traceback, on Ctrl-C and when the audit is killed."""

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    Thread(target=watch, daemon=True).start()


@contextmanager
def start_processes(count: int) -> Iterator[Workers]:
    context = get_context("spawn")
    pool = ProcessPoolExecutor(count, context, _end_with_parent)
    reader, writer = context.Pipe(duplex=False)
    try:
        yield Workers(pool, count, writer.send, lambda: sum(reader.recv() for _ in iter(reader.poll, False)))
    except BrokenExecutor:
        raise InputError(f"a worker process died, {_NO_RESULT}. If it ran out of memory, use fewer --jobs") from None
    finally:
        # A worker that is still busy then fails at its next progress report.
        reader.close()
        pool.shutdown(cancel_futures=True)
        writer.close()


@contextmanager
def connect_to_cluster(address: str, count: int | None) -> Iterator[Workers]:
    """`count` is the number of windows. By default there is one for each of the cluster's workers."""
    require_extra("distributed", "dask", "--scheduler")
    distributed: Any = import_module("distributed")

    where = f"the Dask scheduler at {public_url(address if '//' in address else f'//{address}').removeprefix('//')}"
    try:
        client = distributed.Client(address, timeout=TIMEOUT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"cannot connect to {where}") from None
    last_seen = monotonic()

    def receive() -> int:
        nonlocal last_seen
        if client.nthreads():
            last_seen = monotonic()
        elif monotonic() - last_seen > TIMEOUT:
            raise InputError(f"{where} has no worker, {_NO_RESULT}")
        return sum(queue.get(batch=True))

    try:
        queue = distributed.Queue(client=client)
        yield Workers(client.get_executor(pure=False), count or max(len(client.nthreads()), 1), queue.put, receive)
    except InputError:
        raise
    except distributed.KilledWorker:
        raise InputError(f"workers of {where} died, {_NO_RESULT}. See whether they ran out of memory") from None
    except (OSError, CancelledError):
        raise InputError(f"lost the connection to {where}, {_NO_RESULT}") from None
    except Exception as error:
        hint = "The scheduler and its workers need this version of pytest-prefix-snapshot"
        raise InputError(f"a task on {where} failed, {_NO_RESULT}: {error!r:.200}. {hint}") from None
    finally:
        client.close()
