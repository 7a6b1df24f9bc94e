"""What the gate makes of the shards' reports and of the settings, and which changes count as lost caching."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from prefix_snapshot._cli import main
from tests.plugin.suite import EDITED, ONE_TEST, REASON, TWO_TESTS
from tests.reviewing import POLICY
from tests.store.repository import commit, git, start_repository

FILLED_IN = "def test_one():\n    ask(prompt=PROMPT.format(customer='C-1742'))"
CI_PAGE = Path(__file__).parents[2] / "docs/ci.md"


@pytest.fixture
def gate(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main(["gate", "--base", "main", *arguments])
        run.output = "".join(capsys.readouterr())
        return status

    return run


def run_shards(suite, *names):
    for name in names:
        (suite.path / f"{name}.json").write_text(json.dumps(suite.run("-k", name).report))
    return [f"{name}.json" for name in names]


def test_a_forgotten_update_is_shown_once_with_its_diff_and_no_advice_to_prune(suite, monkeypatch, gate):
    suite.record(TWO_TESTS)
    start_repository(suite, monkeypatch)
    suite.prompt(EDITED)

    assert gate(*run_shards(suite, "test_one", "test_two")) == 1
    assert gate.output.count("+ Rule 44: double-check") == 1
    assert ["shared by 2 tests" in gate.output, "--prefix-reason" in gate.output] == [True, True]
    assert "prune" not in gate.output


@pytest.mark.parametrize(
    ("setting", "rule"),
    [
        ("prefix_require = prompt.md", None),
        ("prefix_require = *.md", "prompt-unguarded"),
        ("prefix_min_hit_rate = 0.3", None),
        ("prefix_min_hit_rate = 0.9", "hit-rate-below"),
    ],
)
def test_the_gate_judges_all_shards_together(suite, monkeypatch, gate, setting, rule):
    suite.record(f"{ONE_TEST}\n\ndef test_short():\n    send([{{'role': 'user', 'content': 'Hi'}}], 'Be brief.')")
    (suite.path / "claims.md").write_text("A parcel that is lost on its way is replaced at no charge.")
    suite.configure(setting)
    start_repository(suite, monkeypatch)

    assert gate(*run_shards(suite, "test_one", "test_short")) == bool(rule)
    assert re.findall("prompt-unguarded|hit-rate-below", gate.output) == ([rule] if rule else [])


@pytest.mark.parametrize("damage", [{"findings": [{"rule": 1}]}, {"cost": {"recorded": False}}, {"required": [1]}])
def test_a_damaged_report_is_refused(suite, monkeypatch, gate, damage):
    report = suite.record(ONE_TEST).report
    start_repository(suite, monkeypatch)
    (suite.path / "shard.json").write_text(json.dumps(report | damage))

    assert gate("shard.json") == 2
    assert "shard.json: not a report" in gate.output


def test_the_comment_has_the_changes_that_need_no_declaration(suite, monkeypatch, gate):
    suite.configure("prefix_mask = tenant-1")
    suite.record(ONE_TEST)
    start_repository(suite, monkeypatch)
    suite.configure("prefix_rules = snapshot-drift=off", "prefix_mask =", " tenant-1", " tenant-2")
    suite.record(f"{ONE_TEST}\n\ndef test_sorts():\n    classify('Late')")

    assert gate("--report", "gate.md") == 0
    comment = (suite.path / "gate.md").read_text()
    assert "prefix_rules gains snapshot-drift=off" in comment
    assert "prefix_mask gains tenant-2`" in comment
    assert "newly guarded: " in comment


@pytest.mark.parametrize(
    ("source", "path"), [(ONE_TEST, "system[0]"), ("def test_one():\n    classify('')", "messages[0]")]
)
def test_the_gate_names_the_place_as_pytest_does(suite, monkeypatch, gate, source, path):
    suite.record(source)
    start_repository(suite, monkeypatch)
    suite.prompt(EDITED)
    [heading] = re.findall(r"\S+, line 45, column \d+", suite.record(None, REASON).output)

    assert gate() == 0
    assert heading.startswith(path)
    assert heading in gate.output


def test_a_store_outside_a_sparse_checkout_has_not_left(suite, monkeypatch, gate):
    suite.record(ONE_TEST)
    shutil.copytree(suite.store, suite.path / "claims/snapshots")
    suite.prompt(EDITED)
    suite.record(None, REASON)
    start_repository(suite, monkeypatch)
    git("sparse-checkout", "set", "snapshots")

    assert not (suite.path / "claims").exists()
    assert gate() == 0


@pytest.mark.parametrize(
    ("line", "recurs"),
    [
        ("You serve {customer}.", True),
        ("{customer}", True),
        ("You serve everyone.", False),
        ("You serve C-1742.", False),
    ],
)
def test_a_value_that_only_a_test_spells_out_is_a_recurring_loss(suite, line, recurs):
    suite.record(FILLED_IN)
    suite.prompt(f"{line}\n{POLICY}")

    report = suite.fails("snapshot-drift").report

    assert report["findings"][0]["recurring"] == report["cost"]["loses_caching"] == recurs


@pytest.mark.parametrize(("schema", "is_library"), [({"additionalProperties": False}, True), ({"required": []}, False)])
def test_a_schema_change_that_no_file_explains_is_put_down_to_a_library(suite, monkeypatch, schema, is_library):
    tools = "[{'name': 'find', 'input_schema': json.loads(os.environ['SCHEMA'])}]"
    monkeypatch.setenv("SCHEMA", '{"type": "object"}')
    suite.record(f"import os\n\ndef test_one():\n    send([{{'role': 'user', 'content': 'Hi'}}], tools={tools})")
    monkeypatch.setenv("SCHEMA", json.dumps({"type": "object"} | schema))

    assert ("another version of a library" in suite.fails("snapshot-drift").output) == is_library


def test_the_recipes_declare_a_bots_edit_and_then_pass(suite, monkeypatch, tmp_path):
    check, declare = map(yaml.safe_load, re.findall(r"^```yaml\n(.*?)^```", CI_PAGE.read_text(), re.M | re.S))
    title = '-$(touch hacked) `touch hacked` "; touch hacked #'
    variables = {"SHARD": "test_app.py", "INDEX": "0", "BASE": "main", "TITLE": title, "BRANCH": "work"}
    variables |= {"PYTEST_PLUGINS": "prefix_snapshot._plugin", "RUNNER_TEMP": str(tmp_path)}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_job(job):
        commands = [step["run"] for step in job["steps"] if not step.get("run", "pip ").startswith("pip ")]
        assert not any("${{" in command for command in commands)
        return [subprocess.run(["bash", "-ec", command], env=os.environ | variables).returncode for command in commands]

    (suite.path / "test_app.py").write_text(
        "from unittest.mock import Mock\n\ndef test_one():\n"
        "    system = {'role': 'system', 'content': open('prompt.md').read()}\n"
        "    Mock().chat.completions.create(model='gpt-5.4', messages=[system, {'role': 'user', 'content': 'Hi'}])\n"
    )
    suite.record(None, "-Wignore")
    start_repository(suite, monkeypatch)
    git("init", "--bare", tmp_path / "remote")
    git("remote", "add", "origin", tmp_path / "remote")
    suite.prompt(EDITED)
    commit()

    assert not any(run_job(declare["jobs"]["update"]))
    git("reset", "--hard")
    assert not any(run_job(declare["jobs"]["push"]))
    assert not any(run_job(check["jobs"]["test"]) + run_job(check["jobs"]["gate"]))

    assert git("rev-parse", "origin/work").stdout == git("rev-parse", "HEAD").stdout
    assert json.dumps(title) in suite.file("invalidations").read_text()
    assert not (suite.path / "hacked").exists()
    # YAML reads the key `on` as a boolean.
    assert check[True].keys() == {"pull_request", "merge_group", "push"}
    assert "secrets." not in json.dumps(declare["jobs"]["update"])
    assert check["permissions"] == declare["permissions"] == {"contents": "read"}
