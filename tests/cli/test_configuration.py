"""Commands share the plugin's configuration."""

from importlib.metadata import version
from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from tests.cli.test_traces import BROKEN

OFF = "system-changed=OFF"
FILES = {
    "pytest.ini": f"[pytest]\nprefix_rules =\n    {OFF}\nprefix_store_text = No\n",
    "tox.ini": f"[pytest]\nprefix_rules = {OFF}\n",
    "setup.cfg": f"[tool:pytest]\nprefix_rules = {OFF}\n",
    "pytest.toml": f'[pytest]\nprefix_rules = ["{OFF}"]\nprefix_dynamic_budget = 9\n',
    "pyproject.toml": f'[tool.pytest.ini_options]\nprefix_rules = ["{OFF}"]\nprefix_min_hit_rate = "0"\n',
}


@pytest.mark.parametrize("name", FILES)
def test_the_keys_are_read_from_each_file_as_people_save_it(analyze, name):
    Path(name).write_bytes(("\ufeff" + FILES[name].replace("\n", "\r\n")).encode())
    assert analyze(BROKEN).rules == []
    assert analyze(BROKEN, "-o", "PREFIX_RULES=").rules == ["system-changed"]


def test_the_file_of_a_parent_folder_counts(analyze, monkeypatch):
    Path("pytest.ini").write_text(FILES["pytest.ini"])
    Path("trace.jsonl").write_text(BROKEN, encoding="utf-8")
    Path("inner").mkdir()
    Path("inner/pyproject.toml").write_text('[project]\ndependencies = ["pytest"]\n')
    monkeypatch.chdir("inner")
    assert main(["analyze", "../trace.jsonl"]) == 0


def test_an_unknown_key_in_a_file_stops_nothing(analyze):
    Path("pytest.ini").write_text("[pytest]\nprefix_maks = x\n")
    result = analyze(BROKEN)
    assert (result.status, "ignored unknown key 'prefix_maks'. Did you mean prefix_mask?" in result.error) == (1, True)


@pytest.mark.parametrize(
    ("override", "says"),
    [
        ("colour=red", "unknown key 'colour'"),
        ("prefix_scope", "write it as KEY=VALUE"),
        ("prefix_dynamic_budget=lots", "-o prefix_dynamic_budget must be a whole number"),
    ],
)
def test_a_wrong_override_names_itself(analyze, override, says):
    result = analyze(BROKEN, "-o", override)
    assert (result.status, says in result.error) == (2, True)


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("pytest.ini", b"[pytest]\nprefix_scope = some\n", "pytest.ini: prefix_scope must be all or static"),
        ("pytest.ini", b"[pytest]\nnonsense\n", "pytest.ini: cannot read the configuration: line 2"),
        ("pytest.ini", "[pytest]\n".encode("utf-16"), "pytest.ini: the file is not UTF-8"),
        ("pyproject.toml", b"tool.pytest = 1\n", "pytest is not a table"),
    ],
)
def test_a_wrong_file_names_itself(analyze, name, content, says):
    Path(name).write_bytes(content)
    result = analyze(BROKEN)
    assert (result.status, says in result.error) == (2, True)


def test_strict_makes_warnings_fail(analyze):
    lowered = "-o", "prefix_rules=system-changed=warning"
    assert (analyze(BROKEN, *lowered).status, analyze(BROKEN, *lowered, "--strict").status) == (0, 1)


@pytest.mark.parametrize("command", [[], ["analyze"], ["audit"], ["gate"]])
def test_version(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--version"])
    assert capsys.readouterr().out == f"prefix-snapshot {version('pytest-prefix-snapshot')}\n"
