"""`--prefix-probe`. Each repeat is a new process, so these suites mock their client and load no SDK."""

from tests.plugin.suite import UPDATE

SUITE = """
import datetime, getpass, os, pathlib, random, socket, time
from unittest.mock import MagicMock
import pytest

WEEKDAY = datetime.datetime.now(datetime.timezone.utc).strftime("%A")

def send(prompt, *examples):
    messages = [{"role": "system", "content": prompt}, *examples, {"role": "user", "content": "Hi"}]
    MagicMock().chat.completions.create(model="gpt-5.4", messages=messages)

def test_fixed_date():
    send("Prices as of Monday, 2024-03-04.")
"""
VOLATILE = {
    "year": ("f'Year {time.gmtime().tm_year % 100}.'", "changes with the date"),
    "today": ("f'Today is {WEEKDAY}.'", "holds the current date or time"),
    "set": ("' '.join({'alpha', 'beta', 'gamma', 'delta', 'epsilon', 'zeta', 'eta'})", "changes with the hash seed"),
    "host": ("f'You run on {socket.gethostname()}.'", "holds the host's name"),
    "user": ("f'Greet {getpass.getuser()} warmly!'", "holds the user's name"),
    "zone": ("f'Offsets: {time.timezone // 3600}'", "changes with the time zone"),
    "chance": ("''.join(random.choices('abcdefgh', k=30))", "changes from one run to the next"),
    "folder": ("f'Work in {pathlib.Path(__file__).parent}'", "holds the path of the project's folder"),
}


def test_the_probe_names_each_factor_and_nothing_volatile_is_written(suite):
    tests = "".join(f"\ndef test_{name}():\n    send({prompt})\n" for name, (prompt, _) in VOLATILE.items())
    (suite.path / "test_app.py").write_text(SUITE + tests)

    result = suite.fails("volatile-prefix", "--prefix-probe", UPDATE, "--junit-xml=junit.xml", process=True)

    messages = {each["source"].partition("::test_")[2]: each["message"] for each in result.report["findings"]}
    assert messages == {name: f"the static prefix {says}" for name, (_, says) in VOLATILE.items()}
    assert suite.names() == ["app-fixed-date"]
    assert 'tests="10"' in (suite.path / "junit.xml").read_text()


def test_a_steady_suite_passes_and_what_could_not_be_probed_is_listed(suite):
    needs_key = (
        "\ndef test_live():\n    if os.environ.get('PYTHONHASHSEED') in ('1', '2'):\n"
        "        pytest.skip()\n    send('Live')"
    )
    (suite.path / "test_app.py").write_text(SUITE + needs_key)

    result = suite.passes("--prefix-probe", UPDATE, process=True)

    assert result.report["notes"] == [
        "probed 1 test",
        "could not probe test_app.py::test_live: offline, it does not send the same prefixes",
    ]
