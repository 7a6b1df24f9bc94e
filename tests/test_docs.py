"""The manual's commands and samples run, and its tables agree with the code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from prefix_snapshot._plugin import options
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._store.folder import StoreFolder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# These install or test the project itself, which is what .ci/run does.
SETTING_UP = ("pip install ", "make ", "tests/integrations/run ")
MOCKED_TEST = """
from unittest.mock import Mock

def test_agent():
    for question in "Boots?", "Tents?", "Stoves?":
        messages = [{"role": "system", "content": "Quote the policy. " * 400}, {"role": "user", "content": question}]
        Mock().chat.completions.create(model="gpt-5.4", messages=messages)
"""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.MULTILINE | re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if not line.startswith(SETTING_UP)]


def pages_with(find):
    return pytest.mark.parametrize("page", [*filter(find, PAGES)], ids=lambda page: page.name)


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a project with one test."""
    (tmp_path / "test_agent.py").write_text(MOCKED_TEST)
    variables = {"SHARD": "test_agent.py", "INDEX": "0", "GIT_CONFIG_GLOBAL": os.devnull}
    variables |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "syrupy,prefix_snapshot._plugin"}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(command):
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=os.environ | variables, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, f"$ {command}\n{done.stdout}{done.stderr}"
        return done.stdout

    return run


@pages_with(commands)
def test_commands_succeed(page, shell):
    if "--prefix-snapshot-update" not in commands(page)[0]:
        shell("pytest --prefix-snapshot-update")
    shell("git init --initial-branch=main && git remote add origin . && git add --all")
    shell("git -c user.name=test -c user.email=test@example.com commit --message Start")

    for command in commands(page):
        shell(command)


def test_samples_pass(shell, tmp_path):
    samples = [(page.stem, sample) for page in PAGES for sample in blocks(page, "python")]
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for number, (name, sample) in enumerate(samples):
        (tmp_path / f"sample_{name}_{number}.py").write_text(sample, encoding="utf-8")

    output = shell("pytest sample_*.py --prefix-offline --prefix-snapshot-update --snapshot-update")

    assert f" {len(samples)} passed" in output
    assert "unused-invalidation" not in output


def test_the_annotated_request_is_stored_as_its_comments_say(shell, tmp_path):
    [sample] = blocks(ROOT / "docs/concepts.md", "python")
    (tmp_path / "test_sample.py").write_text(sample, encoding="utf-8")

    shell("pytest test_sample.py --prefix-offline --prefix-snapshot-update")

    prefixes = sorted(StoreFolder(tmp_path / "snapshots").read().prefixes.values(), key=lambda prefix: prefix.kind)
    lead_in, static = ("\n".join([prefix.model, *(entry.text for entry in prefix.entries)]) for prefix in prefixes)
    assert all(text in static for text in ("claude-sonnet-4-6", "find_order", "Quote the refund policy."))
    assert all(text in lead_in for text in ("Can I return a tent?", "Yes, within 30 days."))
    assert not any(text in static + lead_in for text in ("Customer: C-17", "And boots?"))


@pages_with(lambda page: blocks(page, "toml"))
def test_configurations_are_accepted(page, shell, tmp_path):
    for configuration in blocks(page, "toml"):
        (tmp_path / "pyproject.toml").write_text(configuration, encoding="utf-8")
        assert "verified 1 of 1" in shell("pytest --strict-config --prefix-snapshot-update")


@pages_with(bool)
def test_links_and_make_targets_exist(page):
    for path, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    for name in re.findall(r"(?:^|`)make ([a-z-]+)", read(page), re.MULTILINE):
        assert f"\n{name}:" in read(ROOT / "Makefile")


def test_the_table_of_rules_is_the_catalog():
    rows = re.findall(r"^\| `([a-z-]+)` \| (error|warning) \| (.*) \|$", read(ROOT / "docs/rules.md"), re.MULTILINE)
    assert sorted(rows) == sorted((name, rule.severity, rule.when) for name, rule in RULES.items())


def test_every_flag_and_ini_key_has_a_row():
    defined = re.findall(r'"(--[a-z-]+)"|addini\("(\w+)"', read(Path(options.__file__)))
    pytest_sections = read(ROOT / "docs/options.md").partition("\n## Commands\n")[0]
    rows = re.findall(r"^\| `(--[a-z-]+|prefix_[a-z_]+)[` ]", pytest_sections, re.MULTILINE)
    assert {flag or key for flag, key in defined} == {*rows} - options.FIXTURES
