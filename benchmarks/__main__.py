"""Runs the speed benchmarks. Start it with `make bench`."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import audit, baseline, crowd, proxy, suite, traces

PARTS = {
    "suite": suite.overhead,
    "coverage": suite.coverage,
    "other-mocks": suite.other_mocks,
    "start-up": suite.start_up,
    "analyze": traces.analysis,
    "crowd": crowd.analysis,
    "audit": audit.cost,
    "sampled": audit.sampled,
    "sessions": audit.sessions,
    "proxy": proxy.overhead,
    "baseline": baseline.against_commit,
    "suite-growth": suite.growth,
    "trace-growth": traces.growth,
    "crowd-growth": crowd.growth,
}

parser = argparse.ArgumentParser(prog="benchmarks/run")
parser.add_argument("--only", action="append", choices=PARTS, help="repeatable")
parser.add_argument("--rounds", type=int, default=5)
options = parser.parse_args()

print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
print("Columns: CPU time, its ratio to the first row, peak memory")
for name in options.only or PARTS:
    with TemporaryDirectory(prefix="prefix-bench-") as folder:
        PARTS[name](Path(folder), options.rounds)
