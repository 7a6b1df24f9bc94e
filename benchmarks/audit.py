"""The cost of `prefix-snapshot audit`: its CPU, its memory as the log grows, and what a second job gains."""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from random import Random
from statistics import median
from time import perf_counter

from benchmarks.crowd import production_log
from benchmarks.measure import BIN, Command, compare, show, typical
from benchmarks.sessions import write_sessions
from benchmarks.traces import PARSE

_AUDIT = [BIN / "prefix-snapshot", "audit"]


def cost(folder: Path, rounds: int) -> None:
    trace = production_log(folder)
    commands = {
        "json.loads": PARSE,
        "prefix-snapshot audit --no-plan": Command([*_AUDIT, trace, "--no-plan"]),
        "prefix-snapshot audit": Command([*_AUDIT, trace]),
    }
    costs = compare(commands, folder, rounds)
    show(f"An audit of {trace.stat().st_size / 1e6:,.0f} MB", costs)

    with trace.open("rb") as lines, (folder / "tenth.jsonl").open("wb") as tenth:
        tenth.writelines(islice(lines, 5000))
    short = typical(Command([*_AUDIT, "tenth.jsonl"]), folder, rounds)
    growth = costs["prefix-snapshot audit"].megabytes / short.megabytes
    print(f"  memory against its first 5,000 requests: {growth:.2f}x")

    one, two = map(median, zip(*((_elapsed(trace, 1), _elapsed(trace, 2)) for _ in range(rounds)), strict=True))
    print(f"  on the clock: {one:.1f} s in one job, {two:.1f} s in two, {one / two:.2f} times as fast")


def sampled(folder: Path, rounds: int) -> None:
    """In a sample, most requests lack their parent, so linking tries every other candidate."""
    random = Random(1)
    with production_log(folder).open("rb") as lines, (folder / "sample.jsonl").open("wb") as sample:
        sample.writelines(line for line in lines if random.random() < 0.1)
    commands = {"the whole log": Command([*_AUDIT, "trace.jsonl"]), "a tenth of it": Command([*_AUDIT, "sample.jsonl"])}
    show("An audit of a sampled log", compare(commands, folder, rounds))


def sessions(folder: Path, rounds: int) -> None:
    write_sessions(folder / "projects", 10**9)
    parse = "import json, pathlib\nfor file in pathlib.Path('projects').iterdir():\n"
    parse += "  for line in file.open('rb'): json.loads(line)"
    commands = {
        "json.loads": Command([sys.executable, "-c", parse]),
        "prefix-snapshot audit": Command([*_AUDIT, "projects"]),
    }
    show("An audit of 1 GB of session files", compare(commands, folder, rounds))


def _elapsed(trace: Path, jobs: int) -> float:
    start = perf_counter()
    subprocess.run([*_AUDIT, trace, f"--jobs={jobs}"], cwd=trace.parent, check=True, capture_output=True)
    return perf_counter() - start
