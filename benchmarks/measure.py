"""CPU time and peak memory of child processes."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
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
    log = folder / "output.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command.arguments, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != command.status:
        sys.exit(f"{command.arguments} exited with {process.returncode}:\n{log.read_text()[-3000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def least(commands: Mapping[str, Command], folder: Path, rounds: int) -> dict[str, Cost]:
    """The commands take turns, so that a busy moment hits all alike. Noise only ever adds time."""
    results = [{name: run(command, folder) for name, command in commands.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in results) for name in commands}


def show(title: str, costs: Mapping[str, Cost]) -> None:
    """The first row is what the others are compared with."""
    base = next(iter(costs.values()))
    print(f"\n{title}")
    for name, (seconds, megabytes) in costs.items():
        print(f"  {name:<40}{seconds:8.3f} s {seconds / base.seconds:7.2f}x {megabytes:8.0f} MB", flush=True)
