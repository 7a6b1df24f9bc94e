"""`prefix_children`: a process that a test starts sends that test's requests."""

import sys

import pytest

from tests.plugin.suite import EDITED, UPDATE
from tests.proxy.conftest import Project
from tests.reviewing import POLICY

OFFLINE = "--prefix-offline"
HEAD = """
import asyncio, os, subprocess, sys
CLIENT = [sys.executable, "-S", "client.py"]
"""
WAYS_TO_START = f"""{HEAD}
def test_subprocess():
    assert b"fixed reply" in subprocess.check_output(CLIENT)
    assert "ANTHROPIC_BASE_URL" not in os.environ

def test_own_environment():
    environment = {{b"EXTRA": b""}}
    subprocess.run(CLIENT, env=environment, check=True)
    assert environment == {{b"EXTRA": b""}}

def test_asyncio():
    async def run():
        return await (await asyncio.create_subprocess_exec(*CLIENT)).wait()
    assert asyncio.run(run()) == 0

def test_another_prompt():
    subprocess.run([*CLIENT, "other.md"], check=True)

def test_no_request():
    subprocess.run("true", check=True)
"""


@pytest.fixture
def children(suite):
    Project(suite.path)
    (suite.path / "other.md").write_text("Sort each ticket into a queue. " * 300)
    suite.configure("prefix_children = True")
    return suite


def count_requests(result):
    sources = [request["source"].removeprefix("test_app.py::") for request in result.report["requests"]]
    return {source: sources.count(source) for source in sources}


@pytest.mark.parametrize("workers", [(), ("-n2",)], ids=["alone", "xdist"])
def test_only_the_tests_whose_child_sends_the_edit_fail(children, workers):
    how = {"process": True, "plugins": ["xdist"]} if workers else {}
    recorded = children.record(WAYS_TO_START, OFFLINE)
    edited = ["test_asyncio", "test_own_environment", "test_subprocess"]
    assert count_requests(recorded) == dict.fromkeys([*edited, "test_another_prompt"], 2)
    children.passes(OFFLINE, *workers, **how)

    children.prompt(EDITED)
    result = children.fails("snapshot-drift", OFFLINE, *workers, **how)
    result.assert_outcomes(passed=2, failed=3)
    assert sorted(finding["source"].rpartition("::")[2] for finding in result.report["findings"]) == edited


def test_a_base_url_that_the_test_sets_is_the_upstream_even_offline(children, server):
    server.failures.append(529)
    result = children.record(
        f"""{HEAD}
def test_own_server():
    environment = os.environ | {{"ANTHROPIC_BASE_URL": {server.url!r}}}
    assert subprocess.run(CLIENT, env=environment).returncode == 1
    assert b"sunny" in subprocess.check_output(CLIENT, env=environment)

def test_a_key_that_the_test_takes_out_stays_out():
    environment = {{name: value for name, value in os.environ.items() if name != "ANTHROPIC_API_KEY"}}
    assert b"KeyError" in subprocess.run(CLIENT, env=environment, capture_output=True).stderr
""",
        OFFLINE,
    )
    assert (len(server.bodies), count_requests(result)) == (3, {"test_own_server": 3})


def test_a_call_that_capture_sees_too_counts_once(children, server):
    result = children.record(
        f"""{HEAD}
import urllib.request
def test_through_the_childs_url(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", {server.url!r})
    url = subprocess.check_output("echo $ANTHROPIC_BASE_URL", shell=True, text=True).strip()
    body = json.dumps({{"model": "claude-sonnet-4-6", "system": [text(PROMPT, True)], "messages": []}})
    for _ in range(2):
        urllib.request.urlopen(url + "/v1/messages", body.encode()).close()
""",
        "--prefix-trace=trace.jsonl",
    )
    assert (len(server.bodies), count_requests(result)) == (2, {"test_through_the_childs_url": 2})
    assert (children.path / "trace.jsonl").read_text().count(f'"{server.url}/v1/messages"') == 2


def test_a_shared_child_works_for_the_running_test_and_a_stray_one_is_reported(children):
    result = children.record(
        f"""{HEAD}
def start():
    return subprocess.Popen(["sh", "-c", 'read line; "$@"', "sh", *CLIENT], stdin=subprocess.PIPE)

@pytest.fixture(scope="module")
def shared():
    return start()

STRAYS = []
def test_first(shared):
    STRAYS.append(start())

def test_second(shared):
    shared.communicate(b"go")
    STRAYS[0].communicate(b"go")
""",
        OFFLINE,
    )
    assert count_requests(result) == {"test_second": 2}
    assert "its process had outlived test_app.py::test_first" in result.output


def test_the_stand_in_answers_a_child_while_the_plugin_is_off(children):
    children.write(
        f"""{HEAD}
def test_queue(prefix_provider, prefix_cache):
    prefix_provider.reply("Queued")
    assert subprocess.check_output(CLIENT).startswith(b"Queued")
    assert len(prefix_cache.requests) == 2

def test_other():
    url = subprocess.check_output("echo $ANTHROPIC_BASE_URL", shell=True).strip()
    assert bool(url) == ("ANTHROPIC_API_KEY" in os.environ)
"""
    )
    for options in (), (OFFLINE,):
        children.run("--no-prefix-snapshot", *options).assert_outcomes(passed=2)


def test_the_setting_is_suggested_only_after_a_process_was_started(suite):
    suite.write(f"{HEAD}\ndef test_child():\n    subprocess.run('true')\ndef test_nothing():\n    pass")
    assert "prefix_children = true" in suite.fails("nothing-recorded", "-n2", process=True, plugins=["xdist"]).output
    assert "prefix_children" not in suite.fails("nothing-recorded", "-k", "nothing").output


def test_a_missing_extra_or_a_wrong_value_is_a_usage_error(children, monkeypatch):
    monkeypatch.setitem(sys.modules, "cramjam", None)
    result = children.run(UPDATE)
    assert (result.ret, 'prefix_children needs the "proxy" extra' in result.output) == (4, True)
    children.configure("prefix_children = maybe")
    assert "prefix_children must be true or false" in children.run().output


def test_a_path_with_dashes_for_slashes_is_a_local_value(children):
    folder = "".join(sign if sign.isalnum() else "-" for sign in str(children.path.resolve()))
    source = f"{HEAD}\ndef test_child():\n    subprocess.run(CLIENT, check=True)"
    children.prompt(POLICY)
    children.write(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EXTRA", f"Your memory is in `.claude/projects/{folder}/memory/`.")
        children.record(None, OFFLINE)
    assert "projects/<local:checkout>/memory" in "".join(path.read_text() for path in children.store.glob("texts/*"))
