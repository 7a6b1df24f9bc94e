"""The cost of `prefix-snapshot analyze` on many interleaved conversations, and on many prompts."""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from benchmarks.measure import BIN, Command, compare, show, typical
from benchmarks.production import write_log
from benchmarks.traces import PARSE
from prefix_snapshot.layout import split_system

_ANALYZE = [BIN / "prefix-snapshot", "analyze", "trace.jsonl"]


def production_log(folder: Path) -> Path:
    """`PREFIX_BENCH_LOG` names a log to use in place of the generated one. It must hold a break."""
    trace = folder / "trace.jsonl"
    if given := os.environ.get("PREFIX_BENCH_LOG"):
        trace.symlink_to(Path(given).resolve())
    else:
        _write_log_apart(trace, 50_000)
    return trace


def _write_log_apart(path: Path, requests: int, **options: object) -> None:
    """The generator needs much memory, and a measured child's peak would start from this process's size."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_log, path, requests, **options).result()


def analysis(folder: Path, rounds: int) -> None:
    trace = production_log(folder)
    commands = {"json.loads": PARSE, "prefix-snapshot analyze": Command(_ANALYZE, status=1)}
    show(f"A production log of {trace.stat().st_size / 1e6:,.0f} MB", compare(commands, folder, rounds))


def growth(folder: Path, rounds: int) -> None:
    conversations, prompts = {}, {}
    for factor in 1, 10:
        _write_log_apart(folder / "trace.jsonl", 5000 * factor, healthy=True, per_hour=4500 * factor)
        conversations[f"{5000 * factor:,} requests in the same time"] = typical(Command(_ANALYZE), folder, rounds)
        _write_prompts(folder / "trace.jsonl", 500 * factor)
        prompts[f"{500 * factor:,} prompts"] = typical(Command(_ANALYZE), folder, rounds)
    show("Ten times the conversations at once", conversations)
    show("Ten times the distinct prompts", prompts)


def _write_prompts(path: Path, count: int) -> None:
    """Each has 6 KB, a third of it common to all, and two turns that open with one greeting."""
    random = Random(1)
    vocabulary = ["".join(random.sample("ghiklmnoprstuvwy", random.randint(2, 8))) for _ in range(2000)]

    def prose(size: int) -> str:
        return " ".join(random.choices(vocabulary, k=size // 6))

    common = prose(2000)
    systems = [split_system(f"{common}\n{prose(4000)}") for _ in range(count)]
    greeting = {"role": "user", "content": "Hello"}
    with path.open("w") as file:
        for later in [], [{"role": "assistant", "content": "Hello. What do you need?"}, greeting]:
            for system in systems:
                body = {"model": "claude-sonnet-4-6", "system": system, "messages": [greeting, *later]}
                file.write(json.dumps(body) + "\n")
