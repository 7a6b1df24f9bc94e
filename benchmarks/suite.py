"""The plugin's cost in a suite whose tests each send three requests through the anthropic SDK."""

import re
import shutil
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.measure import BIN, Command, Cost, compare, run, show

PYTEST = [BIN / "pytest", "-q", "-p", "no:cacheprovider", "--tb=line"]
PLAIN = [*PYTEST, "-p", "no:prefix_snapshot"]
_TESTS_IN_A_MODULE = 50
_APPLICATION = """
import json, pathlib, anthropic, httpx2

PROMPT = pathlib.Path("prompt.md").read_text()
MARK = {"cache_control": {"type": "ephemeral"}}
TOOLS = [{"name": f"tool_{n}", "description": "Finds an order.", "input_schema": {"type": "object"}} for n in range(5)]
REPLY = {"content": [{"type": "text", "text": "It is on its way to you."}], "usage": {"input_tokens": 2500}}
sent = []

def answer(request):
    sent.append(request.content)
    return httpx2.Response(200, json=REPLY)

client = anthropic.Anthropic(api_key="dummy", http_client=httpx2.Client(transport=httpx2.MockTransport(answer)))

def converse(case):
    sent.clear()
    history = []
    for turn in range(3):
        question = {"type": "text", "text": f"Where is parcel {turn} of order {case}?"}
        reply = client.messages.create(
            model="claude-sonnet-4-6", max_tokens=64, tools=TOOLS, system=[{"type": "text", "text": PROMPT, **MARK}],
            messages=[*history, {"role": "user", "content": [question | MARK]}],
        )
        history += [{"role": "user", "content": [question]}, {"role": "assistant", "content": reply.content[0].text}]
    return reply

def bodies(case):
    converse(case)
    return [json.loads(body) for body in sent]
"""
_TESTS = {
    "tests": "def test_{0}():\n    assert converse({0}).content\n",
    "with_syrupy": "def test_{0}(snapshot):\n    assert bodies({0}) == snapshot\n",
}


def _write(folder: Path, tests: int, prompt_size: int = 9_400) -> None:
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\npythonpath = .\ntestpaths = tests\n")
    (folder / "application.py").write_text(_APPLICATION)
    (folder / "prompt.md").write_text(("Verify the order, and quote the policy. " * prompt_size)[:prompt_size])
    for name, template in _TESTS.items():
        (folder / name).mkdir()
        for start in range(0, tests, _TESTS_IN_A_MODULE):
            cases = map(template.format, range(start, min(start + _TESTS_IN_A_MODULE, tests)))
            (folder / name / f"test_{start}.py").write_text("from application import *\n" + "".join(cases))
    run(Command([*PYTEST, "--prefix-snapshot-update"]), folder)


def overhead(folder: Path, rounds: int) -> None:
    _write(folder, 1000)
    run(Command([*PLAIN, "with_syrupy", "--snapshot-update"]), folder)
    commands = {
        "pytest without the plugin": Command(PLAIN),
        "installed, and off": Command(PYTEST),
        "syrupy on the whole bodies": Command([*PLAIN, "with_syrupy"]),
        "--prefix-snapshot": Command([*PYTEST, "--prefix-snapshot"]),
    }
    show("1,000 tests of three 10 KB requests", compare(commands, folder, rounds))
    for name, store in ("ours", "snapshots"), ("syrupy's", "with_syrupy/__snapshots__"):
        size = sum(file.stat().st_size for file in (folder / store).rglob("*.*"))
        print(f"  {name} on disk: {size / 1e6:.2f} MB")


def start_up(folder: Path, rounds: int) -> None:
    """The difference is too small to show between two whole runs, so Python's import timer measures it."""
    _write(folder, 1)
    command = [BIN / "python", "-X", "importtime", "-c", "import pytest, prefix_snapshot._plugin"]
    logs = [subprocess.run(command, capture_output=True, text=True, check=True).stderr for _ in range(5 * rounds)]
    imports = [sum(map(int, re.findall(r"(\d+) \| prefix_snapshot", log))) for log in logs]
    (folder / "test_empty.py").write_text("def test_empty():\n    pass\n")
    commands = {"without the plugin": Command([*PLAIN, "test_empty.py"]), "off": Command([*PYTEST, "test_empty.py"])}
    show("One empty test", compare(commands, folder, 5 * rounds))
    print(f"  importing the plugin: {median(imports) / 1000:.1f} ms")


def growth(folder: Path, rounds: int) -> None:
    for title, sizes in (
        ("tests", {"1,000": (1000, 9_400), "10,000": (10_000, 9_400)}),
        ("prompt on one line, 20 tests", {"200 KB": (20, 200_000), "2 MB": (20, 2_000_000)}),
    ):
        costs: dict[str, dict[str, Cost]] = {"passing": {}, "failing": {}}
        for name, size in sizes.items():
            _write(folder, *size)
            costs["passing"][name] = run(Command([*PYTEST, "--prefix-snapshot"]), folder)
            with (folder / "prompt.md").open("a") as prompt:
                prompt.write("Be kind.")
            costs["failing"][name] = run(Command([*PYTEST, "--prefix-snapshot"], status=1), folder)
        for outcome, each in costs.items():
            show(f"Ten times the {title}, {outcome}", each)
