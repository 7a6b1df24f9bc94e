"""CPU time and peak memory of child processes. Needs Linux."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import NamedTuple

BIN = Path(sys.executable).parent


class Command(NamedTuple):
    arguments: list[str | Path]
    status: int = 0
    """The exit status that shows that it did its work."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(command: Command, folder: Path) -> Cost:
    return _together({"only": command}, folder)["only"]


def compare(commands: Mapping[str, Command], folder: Path, rounds: int) -> dict[str, Cost]:
    """The round with the median ratio of the last command to the first."""
    first, *_, last = commands
    results = [_together(commands, folder) for _ in range(rounds)]
    return sorted(results, key=lambda costs: costs[last].seconds / costs[first].seconds)[rounds // 2]


def typical(command: Command, folder: Path, rounds: int) -> Cost:
    return Cost(*map(median, zip(*(run(command, folder) for _ in range(rounds)), strict=True)))


def _together(commands: Mapping[str, Command], folder: Path) -> dict[str, Cost]:
    """They share one core, so that a shared machine's slow moments hit all alike."""
    core = {max(os.sched_getaffinity(0))}
    # A child's peak memory starts from this process's peak, which making a log may have raised. This resets it.
    Path("/proc/self/clear_refs").write_text("5")
    started = {}
    for number, (name, command) in enumerate(commands.items()):
        log = folder / f"output-{number}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(command.arguments, cwd=folder, stdout=output, stderr=output)
        os.sched_setaffinity(process.pid, core)
        started[name] = process, command, log
    return {name: _finish(*each) for name, each in started.items()}


def _finish(process: subprocess.Popen[bytes], command: Command, log: Path) -> Cost:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != command.status:
        sys.exit(f"{command.arguments} exited with {process.returncode}:\n{log.read_text()[-3000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def show(title: str, costs: Mapping[str, Cost]) -> None:
    """The first row is what the others are compared with."""
    base = next(iter(costs.values()))
    print(f"\n{title}")
    for name, (seconds, megabytes) in costs.items():
        print(f"  {name:<40}{seconds:8.3f} s {seconds / base.seconds:7.2f}x {megabytes:8.0f} MB", flush=True)
