"""A live value in an approximate prefix is reported with a mask that works."""

import re

import pytest

from tests.plugin.suite import EDITED, UPDATE

BUILDER = """
import os, tempfile, uuid
from datetime import datetime, timezone
from unittest.mock import Mock

def test_one(tmp_path):
    messages = [{{"role": "system", "content": f{prompt!r} + PROMPT}}, {{"role": "user", "content": os.getcwd()}}]
    Mock(name="llm")(messages=messages)
"""


def adopt_masks(suite, result):
    fix = next(found["fix"] for found in result.report["findings"] if "prefix_mask" in found["fix"])
    suite.configure("prefix_mask =", *re.findall(r"^ {6}.+", fix, re.MULTILINE))


@pytest.mark.parametrize(
    ("prompt", "severity"),
    [
        ("It is {datetime.now(timezone.utc).isoformat()}.\n", "error"),
        ("Today is {datetime.now():%A, %B %d, %Y}. Files (all): {tmp_path}\n", "error"),
        ("{tmp_path}\n", "error"),
        ("Working directory: {os.getcwd()}\n", "error"),
        ("Scratch: {tempfile.gettempdir()}/tmp{uuid.uuid4().hex[:8]}/out\n", "warning"),
        ("Notes are in {KNOBS.get('home', '/home/first')}/notes.\n", "warning"),
    ],
)
def test_the_mask_in_the_message_is_enough(suite, monkeypatch, prompt, severity):
    suite.write(BUILDER.format(prompt=prompt))
    monkeypatch.setenv("HOME", "/home/second")
    suite.knobs(home="/home/second")
    result = suite.run(UPDATE)
    assert result.findings == {("volatile-prefix", severity)}
    adopt_masks(suite, result)

    suite.record(None, "--prefix-reason=Masked")
    monkeypatch.setenv("HOME", "/home/third")
    suite.knobs(home="/home/third")
    assert [prefix["approximate"] for prefix in suite.passes().report["prefixes"]] == [True]
    assert b'"approximate": true' in suite.file("prefixes").read_bytes()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


def test_drift_in_an_id_gives_the_mask_too(suite):
    suite.record(BUILDER.format(prompt="Session {uuid.uuid4()}\n"))
    adopt_masks(suite, suite.fails("snapshot-drift"))
    suite.record(None, "--prefix-reason=Masked")
    suite.passes()


def test_one_mask_serves_all_of_pytests_folders_and_hides_no_other_path(suite):
    paths = "Skills: `{Path('/var/tmp/pytest-of-ci/pytest-%d/a' % KNOBS.get('run', 0))}`\n"
    suite.write(BUILDER.format(prompt=paths + "/tmp/pytest-of-me/pytest-{KNOBS.get('run', 0)}/b\nSee /docs/index\n"))
    adopt_masks(suite, suite.fails("volatile-prefix", UPDATE))
    assert (suite.path / "pytest.ini").read_text().count("pytest-of-") == 1
    suite.record()
    suite.knobs(run=1)
    suite.passes()
    assert b"| Skills: `<masked>`\n| <masked>\n| See /docs/index\n" in suite.file("prefixes").read_bytes()


def test_the_address_of_a_mock_in_a_prompt_is_no_drift(suite):
    suite.record(BUILDER.format(prompt="Helper: {Mock(spec=str, name=KNOBS.get('helper', 'a'))}, {Mock()}\n"))
    suite.passes()
    suite.knobs(helper="b")
    suite.fails("snapshot-drift")


def test_the_mask_is_given_for_the_configuration_file_that_the_project_has(suite):
    (suite.path / "pytest.ini").unlink()
    project = suite.pytester.makepyprojecttoml('[tool.pytest.ini_options]\npythonpath = ["."]\n')
    suite.write(BUILDER.format(prompt="Today is {datetime.now():%Y-%m-%d}. It's in {os.getcwd()}\n"))
    [fix] = {found["fix"] for found in suite.run(UPDATE).report["findings"]}
    advice, _, masks = fix.partition("add to pyproject.toml:")
    assert "Move the value" in advice

    project.write_text(project.read_text() + "\n" + masks)
    suite.record()
    suite.passes()
