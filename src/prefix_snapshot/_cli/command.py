"""Runs the user's command, and passes signals on to it."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from prefix_snapshot._core.errors import InputError

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_GRACE_SECONDS = 5
"""Docker and most CI systems kill this process after ten."""
_POLL_SECONDS = 0.02


@contextmanager
def collecting_signals() -> Iterator[list[int]]:
    """Within the block, a signal that would end this process is only added to the list."""
    received: list[int] = []
    # A signal that is ignored, as under `nohup`, stays ignored for the command too.
    numbers = [number for number in _SIGNALS if number != getattr(signal, "SIGHUP", 0) or not signal.getsignal(number)]
    previous = {number: signal.signal(number, lambda number, frame: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def wait_for_signal(received: list[int]) -> None:
    while not received:
        time.sleep(_POLL_SECONDS)


def run_command(command: Sequence[str], environment: Mapping[str, str], received: list[int]) -> int:
    """Return the command's exit status, as a shell gives it."""
    # A command that may read the terminal has to stay in this process group, to which the terminal sends Ctrl-C.
    # Any other gets a group of its own, so that a signal reaches each of its processes once.
    has_own_group = os.name == "posix" and not os.isatty(0)
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False, start_new_session=has_own_group)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None

    passed_on, deadline = 0, float("inf")
    while process.poll() is None:
        for number in received[passed_on:]:
            passed_on += 1
            if has_own_group:
                _signal_group(process.pid, number)
            elif number != signal.SIGINT:
                _signal_on_terminal(process, number)
            # An interactive command may take Ctrl-C as a key, and go on.
            if number != signal.SIGINT:
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        if time.monotonic() > deadline:
            process.kill()
        time.sleep(_POLL_SECONDS)
    if received and has_own_group:
        _end_group(process.pid, min(deadline, time.monotonic() + _GRACE_SECONDS))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _signal_on_terminal(process: "subprocess.Popen[bytes]", number: int) -> None:
    """Signal the whole group if it is this process's own job, and not that of a script which started this process."""
    if os.name == "posix" and os.getpgrp() == os.getpid():
        handler = signal.signal(number, signal.SIG_IGN)
        _signal_group(os.getpid(), number)
        signal.signal(number, handler)
    else:
        process.send_signal(number)


def _end_group(group: int, deadline: float) -> None:
    """End what an interrupted command has left behind. A shell's background jobs ignore Ctrl-C."""
    _signal_group(group, signal.SIGTERM)
    while _signal_group(group, 0) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    _signal_group(group, signal.SIGKILL)


def _signal_group(group: int, number: int) -> bool:
    """Return whether the group still has a process."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False
