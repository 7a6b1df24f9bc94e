"""The plugin beside syrupy, and when it is off."""

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, REASON, UPDATE

EXPLICIT = """
from prefix_snapshot import PrefixExtension

def test_explicit(snapshot):
    messages = [{"role": "user", "content": KNOBS.get("question", "Hi")}]
    request = {"model": "claude-sonnet-4-6", "system": [text(PROMPT, True)], "messages": messages}
    assert request == snapshot(extension_class=PrefixExtension)
    sent = httpx2.Request("POST", "https://api.anthropic.com/v1/messages", json=request | {"system": "Unmarked"})
    assert sent == snapshot(extension_class=PrefixExtension)
    with pytest.raises(ValueError, match="takes an LLM request"):
        PrefixExtension().serialize("Hello")
"""


def test_when_off_nothing_is_imported_or_patched(suite):
    (suite.path / "test_app.py").write_text(
        "import sys\n"
        "def test_off():\n"
        "    assert not {'anthropic', 'openai', 'httpx', 'httpx2', 'xxhash'} & sys.modules.keys()\n"
        "    assert len([name for name in sys.modules if name.startswith('prefix_snapshot')]) == 6\n"
    )
    suite.configure("addopts = --prefix-snapshot --prefix-strict")
    result = suite.run("--no-prefix-snapshot", process=True)
    result.assert_outcomes(passed=1)
    assert "verified" not in result.output


def test_when_on_no_sdk_is_imported(suite):
    (suite.path / "test_app.py").write_text(
        "import sys\ndef test_on():\n    assert not {'anthropic', 'openai', 'httpx', 'httpx2'} & sys.modules.keys()"
    )
    suite.configure("prefix_rules = nothing-recorded=off")
    suite.passes(process=True)


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan", "--help"])
def test_a_run_without_tests_gives_no_verdict(suite, option):
    suite.write(ONE_TEST)
    suite.passes(UPDATE, option)
    assert suite.files() == {}


def test_neither_update_flag_touches_the_others_files(suite):
    suite.configure("prefix_snapshot_dir = __snapshots__")
    suite.store = suite.path / "__snapshots__"
    suite.write(f"{ONE_TEST}\ndef test_value(snapshot):\n    assert KNOBS == snapshot")
    suite.record(None, "--snapshot-update")
    stored, amber = suite.files(), (suite.store / "test_app.ambr").read_bytes()

    suite.knobs(dynamic="Other")
    suite.prompt(EDITED)
    suite.run("--no-prefix-snapshot", "--snapshot-update", "-k", "one")
    suite.fails("snapshot-drift", "--snapshot-update", "-k", "one")
    assert suite.files() == stored
    suite.run(UPDATE, REASON).assert_outcomes(passed=1, failed=1)
    assert (suite.store / "test_app.ambr").read_bytes() == amber


def test_the_extension_is_an_ordinary_syrupy_snapshot(suite):
    suite.write(EXPLICIT)
    suite.passes("--no-prefix-snapshot", "--snapshot-update")
    suite.knobs(question="Another?")
    suite.passes("--no-prefix-snapshot")
    suite.prompt(EDITED)
    suite.run("--no-prefix-snapshot").assert_outcomes(failed=1)
    assert suite.files() == {}
