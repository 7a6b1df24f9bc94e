"""Where the pieces of a log are surveyed and its windows audited: in local processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from time import monotonic
from typing import Any, TypeVar

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import public_url

T = TypeVar("T")
R = TypeVar("R")

PATIENCE = 30.0
"""Seconds to wait for a scheduler, and for it to have a worker."""
_NO_RESULT = "so there is no result"


@dataclass(frozen=True, slots=True)
class Workers:
    executor: Executor
    count: int
    check: Callable[[], None] = lambda: None
    """Raises if waiting is in vain."""

    def map(self, work: Callable[[T], R], tasks: Sequence[T], on_done: Callable[[T], None]) -> list[R]:
        futures = {self.executor.submit(work, task): task for task in tasks}
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2)
            for future in done:
                future.result()
                on_done(futures[future])
            if not done:
                self.check()
        return [future.result() for future in futures]


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    pool = ProcessPoolExecutor(count, get_context("spawn"))
    try:
        yield Workers(pool, count)
    except BrokenExecutor:
        raise InputError(f"a worker process died, {_NO_RESULT}. If it ran out of memory, use fewer --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def cluster(address: str, count: int | None) -> Iterator[Workers]:
    """Without a `count`, there is a window for each worker."""
    require_extra("distributed", "dask", "--scheduler")
    import distributed

    where = f"the Dask scheduler at {public_url(address if '//' in address else f'//{address}').removeprefix('//')}"
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"cannot connect to {where}") from None
    last_seen = monotonic()

    def check() -> None:
        nonlocal last_seen
        if client.nthreads():
            last_seen = monotonic()
        elif monotonic() - last_seen > PATIENCE:
            raise InputError(f"{where} has no worker, {_NO_RESULT}")

    try:
        yield Workers(client.get_executor(pure=False), count or max(len(client.nthreads()), 1), check)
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
