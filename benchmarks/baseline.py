"""Compares this version's CPU time with that of another commit, in the same run. `AGAINST` names the commit."""

import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks import crowd, suite, traces
from benchmarks.measure import BIN, Command, compare, show


def against_commit(folder: Path, rounds: int) -> None:
    if not (baseline := os.environ.get("PREFIX_BENCH_BASELINE")):
        return

    def measure(title: str, program: str, *arguments: str, status: int = 0, own_options: Sequence[str] = ()) -> None:
        folders = {"the other commit": Path(baseline), "this version": BIN}
        commands = {name: Command([programs / program, *arguments], status) for name, programs in folders.items()}
        commands["this version"].arguments.extend(own_options)
        show(title, compare(commands, folder, rounds))

    trace = crowd.production_log(folder)
    measure(
        "audit on a production log, without the plan", "prefix-snapshot", "audit", trace.name, own_options=["--no-plan"]
    )
    measure("analyze on the same log", "prefix-snapshot", "analyze", trace.name, status=1)
    trace.unlink()
    for broken in False, True:
        size = traces.write_conversation(trace, traces.TURNS, broken)
        title = f"analyze on {size}, {'broken' if broken else 'healthy'}"
        measure(title, "prefix-snapshot", "analyze", trace.name, status=int(broken))

    # The other commit records the store, because every later version can read it.
    suite.write_project(folder, 1000, pytest=Path(baseline, "pytest"))
    measure("1,000 tests, with the plugin off", "pytest", *suite.OPTIONS)
    measure("1,000 tests, with --prefix-snapshot", "pytest", *suite.OPTIONS, "--prefix-snapshot")
