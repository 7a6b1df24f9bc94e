"""The plugin's cost in a suite whose tests each send three requests through a real SDK."""

import re
import shutil
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.measure import BIN, Command, Cost, compare, run, show

OPTIONS = ["-q", "-p", "no:cacheprovider", "--tb=line"]
PYTEST = [BIN / "pytest", *OPTIONS]
PLAIN = [*PYTEST, "-p", "no:prefix_snapshot"]
_TESTS_IN_A_MODULE = 50
_TESTS = {
    "tests": "def test_{0}(client):\n    assert converse(client, {0})\n",
    "with_mocks": "def test_{0}(client):\n    notify({0}, calls=100)\n    assert converse(client, {0})\n",
    "with_syrupy": "def test_{0}(client, snapshot):\n    assert bodies(client, {0}) == snapshot\n",
}
_CONFTEST = """
import pytest
from application import CLIENTS

@pytest.fixture
def client():
    return CLIENTS["{sdk}"]()
"""
_BUSY_FIXTURE = """
from arithmetic import double

@pytest.fixture(autouse=True)
def busy():
    sum(map(double, range(2000)))
"""


def write_project(
    folder: Path, tests: int, prompt_size: int = 9_400, sdk: str = "anthropic", pytest: Path = BIN / "pytest"
) -> None:
    shutil.rmtree(folder)
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("application.py"), folder)
    (folder / "pytest.ini").write_text("[pytest]\npythonpath = .\ntestpaths = tests\n")
    (folder / "conftest.py").write_text(_CONFTEST.format(sdk=sdk))
    (folder / "prompt.md").write_text("Verify the order, and quote the policy. " * (prompt_size // 40))
    for name, template in _TESTS.items():
        (folder / name).mkdir()
        for start in range(0, tests, _TESTS_IN_A_MODULE):
            cases = map(template.format, range(start, min(start + _TESTS_IN_A_MODULE, tests)))
            (folder / name / f"test_{start}.py").write_text("from application import *\n" + "".join(cases))
    run(Command([pytest, *OPTIONS, "--prefix-snapshot-update"]), folder)


def overhead(folder: Path, rounds: int) -> None:
    commands = {
        "pytest without the plugin": Command(PLAIN),
        "installed, and off": Command(PYTEST),
        "syrupy on the whole bodies": Command([*PLAIN, "with_syrupy"]),
        "--prefix-snapshot": Command([*PYTEST, "--prefix-snapshot"]),
    }
    for sdk in "anthropic", "openai":
        write_project(folder, 1000, sdk=sdk)
        run(Command([*PLAIN, "with_syrupy", "--snapshot-update"]), folder)
        show(f"1,000 tests of three 10 KB requests, through {sdk}", compare(commands, folder, rounds))
        for name, store in ("ours", "snapshots"), ("syrupy's", "with_syrupy/__snapshots__"):
            size = sum(file.stat().st_size for file in (folder / store).rglob("*.*"))
            print(f"  {name} on disk: {size / 1e6:.2f} MB")


def coverage(folder: Path, rounds: int) -> None:
    """Coverage looks at calls of the project's functions, so each test makes 2,000 of them."""
    write_project(folder, 1000)
    (folder / "arithmetic.py").write_text("def double(number):\n    return 2 * number\n")
    with (folder / "conftest.py").open("a") as conftest:
        conftest.write(_BUSY_FIXTURE)
    commands = {flag: Command([*PYTEST, flag]) for flag in ("--prefix-snapshot", "--prefix-coverage")}
    show("The same 1,000 tests, with two million calls of a function", compare(commands, folder, rounds))


def other_mocks(folder: Path, rounds: int) -> None:
    """Every call to a mock is looked at, since a model may be mocked under any name."""
    write_project(folder, 1000)
    checked = [*PYTEST, "with_mocks", "-o", "prefix_snapshot_dir=mock_snapshots"]
    run(Command([*checked, "--prefix-snapshot-update"]), folder)
    commands = {
        "pytest without the plugin": Command([*PLAIN, "with_mocks"]),
        "--prefix-snapshot": Command([*checked, "--prefix-snapshot"]),
    }
    show("The same 1,000 tests, with 100,000 calls to mocks that are no requests", compare(commands, folder, rounds))


def start_up(folder: Path, rounds: int) -> None:
    """The difference is too small to show between two whole runs, so Python's import timer measures it."""
    write_project(folder, 1)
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
            write_project(folder, *size)
            costs["passing"][name] = run(Command([*PYTEST, "--prefix-snapshot"]), folder)
            with (folder / "prompt.md").open("a") as prompt:
                prompt.write("Be kind.")
            costs["failing"][name] = run(Command([*PYTEST, "--prefix-snapshot"], status=1), folder)
        for outcome, each in costs.items():
            show(f"Ten times the {title}, {outcome}", each)
