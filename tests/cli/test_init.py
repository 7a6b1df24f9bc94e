"""`prefix-snapshot init`, in projects whose tests fake the model."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._cli.config_editing import add_watch_lines
from prefix_snapshot._cli.configuration import read_config
from prefix_snapshot._core.errors import InputError
from tests.reviewing import POLICY

PYTEST = ["-p", "prefix_snapshot", "-p", "no:cacheprovider", "-q"]
APP = """
import dataclasses, datetime, pathlib

@dataclasses.dataclass
class Message:
    content: str
    role: str = "system"

class Prompts:
    def get_system_message(self):
        return Message(pathlib.Path(__file__).with_name("rules.md").read_text() + f"Today is {datetime.date.today()}.")
"""
TESTS = "import app\n\ndef test_builds():\n    app.Prompts().get_system_message()\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    files = {"app.py": APP, "rules.md": POLICY, "test_app.py": TESTS, "README.md": f"It says:\n{POLICY}"}
    for name, content in (files | {"pyproject.toml": "# Ours.\n[project]\nname = 'shop'\n"}).items():
        Path(name).write_text(content)
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def check(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)


def test_one_command_guards_the_prompt_and_a_second_run_changes_nothing(project, capsys):
    assert main(["init", "--", *PYTEST]) == 0
    printed = capsys.readouterr().out
    assert read_config(Path.cwd(), []).watch == ("app:Prompts.get_system_message -> return",)
    assert Path("pyproject.toml").read_text().startswith("# Ours.\n[project]\nname = 'shop'\n")
    assert "warning volatile-prefix: the static prefix holds today's date" in printed
    [recipe] = (shlex.split(line) for line in printed.splitlines() if line.startswith("  pytest "))
    assert check(*recipe).returncode == 0

    files = project()
    assert (main(["init", "--", *PYTEST]), project()) == (0, files)
    Path("rules.md").write_text(POLICY.replace("Rule 44: verify", "Rule 44: double-check"))
    assert "+ Rule 44: double-check" in check(*recipe).stdout


def test_coverage_lists_the_prompts_file_and_no_doc_and_does_not_advise_itself(project):
    printed = check("pytest", *PYTEST, "--prefix-coverage").stdout
    assert "0% rules.md" in printed
    assert not any(text in printed for text in ("README.md", "--prefix-coverage", "prefix-snapshot init"))


@pytest.mark.parametrize(
    ("tests", "status", "says"),
    [
        ("", 2, "found no tests"),
        ("import absent", 2, "could not collect"),
        ("def test_x():\n    pass", 1, "nothing"),
        ("import subprocess\ndef test_x():\n    subprocess.run('true')", 1, "prefix_children = true"),
    ],
)
def test_without_anything_to_guard_no_file_changes(project, capsys, tests, status, says):
    Path("test_app.py").write_text(tests)
    files = project()
    assert (main(["init", "--", *PYTEST]), project()) == (status, files)
    assert says in "".join(capsys.readouterr())


def test_a_configuration_that_cannot_be_edited_safely_gets_the_lines_to_paste(project, capsys):
    Path("pyproject.toml").write_text("[tool]\npytest = { ini_options = { addopts = '-q' } }\n")
    files = project()
    assert (main(["init", "--", *PYTEST]), project()) == (2, files)
    assert "'app:Prompts.get_system_message -> return'," in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pytest.ini", "\ufeff; Ours.\r\n[pytest]\r\n# Slow.\r\nmarkers =\r\n    slow\r\n"),
        ("pytest.ini", "[pytest]"),
        ("pytest.ini", ""),
        ("setup.cfg", "[metadata]\nname = shop\n\n[tool:pytest]\naddopts = -q\n\n[flake8]\n"),
        ("tox.ini", "[tox]\n[pytest]  # Ours.\naddopts = -q"),
        ("pyproject.toml", "[tool.pytest.ini_options] # Ours.\naddopts = '-q'\n[tool.ruff]\n"),
        ("pyproject.toml", "[tool.pytest]\naddopts = ['-q']\n"),
        ("pytest.toml", "[pytest]\naddopts = ['-q']\n"),
    ],
)
def test_the_configuration_keeps_every_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    add_watch_lines(tmp_path / name, ["a:b", "c:d.e -> return"])
    edited = (tmp_path / name).read_bytes().decode()
    assert read_config(tmp_path, []).watch == ("a:b", "c:d.e -> return")
    assert [line for line in edited.splitlines() if line in content.splitlines()] == content.splitlines()
    assert ("\r" in content) == (edited.count("\r") == edited.count("\n"))


def test_a_header_inside_a_string_is_not_edited(tmp_path):
    (tmp_path / "pyproject.toml").write_text("notes = '''\n[tool.pytest.ini_options]\n'''\n")
    with pytest.raises(InputError, match="cannot edit"):
        add_watch_lines(tmp_path / "pyproject.toml", ["a:b"])


def test_a_prompt_in_the_order_of_a_set_is_not_called_guarded(project, capsys, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    Path("app.py").write_text(APP.replace("Today is {datetime.date.today()}", "Sizes: {set('abcdefghijklm')}"))

    assert main(["init", "--", *PYTEST]) == 1
    assert "--prefix-probe" in capsys.readouterr().out
