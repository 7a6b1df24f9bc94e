"""The cost of `prefix-snapshot analyze` on an agent's long conversation."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.measure import BIN, Command, Cost, compare, show, typical
from prefix_snapshot.layout import mark_recent_messages, split_system

TURNS = 400
PARSE = Command([BIN / "python", "-c", "import json\nfor line in open('trace.jsonl', 'rb'): json.loads(line)"])
# Its command takes one pair of files. This gives it every pair without starting a process for each.
_CACHECANARY = """
import json
from itertools import pairwise
from cachecanary import diff, lint, request

requests = (request.normalize(json.loads(line)["request"], "claude-sonnet-4-6") for line in open("trace.jsonl", "rb"))
for earlier, later in pairwise(requests):
    lint.lint(later), diff.explain(earlier, later)
"""


def _conversation(turns: int, broken: bool) -> Iterator[dict[str, Any]]:
    """40 tools, 20 KB of static text, and 2 KB more with each turn. A broken one has the time in its static text."""
    random = Random(1)
    vocabulary = ["".join(random.sample("ghiklmnoprstuvwy", random.randint(2, 8))) for _ in range(2000)]

    def prose(size: int) -> str:
        return " ".join(random.choices(vocabulary, k=size // 6))

    def tool(number: int) -> dict[str, Any]:
        properties = {name: {"type": "string", "description": prose(42)} for name in "abcd"}
        return {"name": f"tool_{number}", "description": prose(200), "input_schema": {"properties": properties}}

    tools, static = [*map(tool, range(40))], prose(20_000)
    history: list[dict[str, Any]] = [{"role": "user", "content": [{"type": "text", "text": prose(200)}]}]
    for turn in range(turns):
        system = split_system(f"It is 09:{turn // 60:02}:{turn % 60:02}.\n" * broken + static)
        messages = mark_recent_messages(history)
        yield {"model": "claude-sonnet-4-6", "max_tokens": 1024, "tools": tools, "system": system, "messages": messages}
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": "tool_1", "input": {"a": prose(42)}}
        outcome = {"type": "tool_result", "tool_use_id": call["id"], "content": prose(1450)}
        history.append({"role": "assistant", "content": [{"type": "text", "text": prose(300)}, call]})
        history.append({"role": "user", "content": [outcome]})


def write_conversation(path: Path, turns: int, broken: bool, key: str = "request") -> str:
    with path.open("w") as file:
        for body in _conversation(turns, broken):
            line = {"url": "https://api.anthropic.com/v1/messages", "provider": "anthropic", key: body}
            file.write(json.dumps(line) + "\n")
    return f"{turns:,} turns, {path.stat().st_size / 1e6:,.0f} MB"


def _analyze(broken: bool) -> Command:
    return Command([BIN / "prefix-snapshot", "analyze", "trace.jsonl"], status=int(broken))


def analysis(folder: Path, rounds: int) -> None:
    for broken in False, True:
        size = write_conversation(folder / "trace.jsonl", TURNS, broken)
        write_conversation(folder / "records.jsonl", TURNS, broken, key="body")
        ours = {"json.loads": PARSE, "prefix-snapshot analyze": _analyze(broken)}
        peers = {
            "cachecanary lint and diff": Command([BIN / "python", "-c", _CACHECANARY]),
            "promptcachelint report": Command([BIN / "promptcachelint", "report", "records.jsonl"]),
        }
        show(f"{size}, {'broken' if broken else 'healthy'}", compare(ours, folder, rounds) | compare(peers, folder, 1))


def growth(folder: Path, rounds: int) -> None:
    for broken in False, True:
        costs: dict[str, Cost] = {}
        parsing: dict[str, Cost] = {}
        for turns in TURNS, 1320:
            size = write_conversation(folder / "trace.jsonl", turns, broken)
            costs[size] = typical(_analyze(broken), folder, rounds)
            parsing[size] = typical(PARSE, folder, rounds)
        show(f"Ten times the trace, {'broken' if broken else 'healthy'}", costs)
        show("json.loads on the same", parsing)
