"""Facts of the machine and the day in a prompt: a store from one machine passes on any other, and hides no edit."""

import json
import platform
import shutil
import subprocess
import sys
from datetime import date

import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._suite import source_files
from tests.plugin.suite import EDITED, REASON, UPDATE
from tests.reviewing import POLICY

WATCH = "prefix_watch = builder:build -> return"
BUILDS = "import builder\ndef test_builds():\n    builder.build()"
WARNING = {("volatile-prefix", "warning")}


@pytest.fixture
def move(monkeypatch, tmp_path):
    """Makes this process look like another machine."""

    def to(user, system="Linux", machine="x86_64", shell="/bin/bash"):
        (tmp_path / user).mkdir(exist_ok=True)
        monkeypatch.setenv("HOME", str(tmp_path / user))
        monkeypatch.setenv("LOGNAME", user)
        monkeypatch.setenv("SHELL", shell)
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: machine)

    return to


def build(suite, line, *settings):
    imports = "import datetime, getpass, os, pathlib, platform, tempfile\nfrom application import KNOBS, PROMPT\n"
    (suite.path / "builder.py").write_text(f"{imports}def build():\n    return PROMPT + f{line!r}\n", encoding="utf-8")
    suite.configure(WATCH, *settings)
    suite.write(BUILDS)


def stored_text(suite):
    return suite.file("texts").read_text(encoding="utf-8").removesuffix("\n# end\n").rpartition("\n")[2]


@pytest.mark.parametrize("store_text", ["true", "false"])
def test_a_store_passes_on_another_machine_and_an_update_there_changes_no_file(suite, move, store_text):
    runtime = 'Runtime: {platform.system()} {platform.machine()}, {os.getenv("SHELL")}.'
    build(suite, runtime + " User: {getpass.getuser()} in {pathlib.Path.home()}", f"prefix_store_text = {store_text}")
    move("aquill")
    assert suite.record().findings == WARNING
    stored = suite.files()

    move("bmarlowe", "Darwin", "arm64", "/bin/zsh")
    assert suite.run().ret == 0
    suite.record()
    assert suite.files() == stored
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ("Today is {datetime.date.today()}.", "Today is <local:date>."),
        ("It is {datetime.date.today():%A, %B %d, %Y}", "It is <local:weekday>, <local:date>"),
        ("오늘은 {datetime.date.today():%Y년 %m월 %d일}입니다", "오늘은 <local:date>입니다"),
        ("今日は{datetime.date.today():%Y年%m月%d日}です", "今日は<local:date>です"),
        ("Python {platform.python_version()}", "Python <local:python>"),
        ("Read {pathlib.Path(__file__).parent}/notes.md", "Read <local:checkout>/notes.md"),
        ("Write to {tempfile.mkdtemp()}/out.", "Write to <local:temporary>/out."),
        ("Kernel: {platform.system()} {platform.release()}", "Kernel: <local:system>"),
    ],
)
def test_a_local_value_is_stored_as_a_placeholder_with_one_warning(suite, line, stored):
    build(suite, line)
    assert len(suite.record().report["findings"]) == 1
    assert stored_text(suite) == f"| {stored}"
    assert suite.run().findings == WARNING


def test_an_ordinary_word_is_no_users_name(suite, move):
    suite.prompt(f"{POLICY}Stay in the root directory.\n")
    build(suite, "You work for {getpass.getuser()}")
    move("root")
    suite.record()
    assert "the root directory" in suite.file("texts").read_text()
    move("bmarlowe")
    assert suite.run().ret == 0


def test_a_value_that_a_test_pins_matches_where_it_is_not_the_machines_own(suite, move):
    build(suite, 'Target system: {KNOBS["system"]}')
    suite.knobs(system="Linux")
    move("aquill", "Linux")
    suite.record()
    move("aquill", "Darwin")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert suite.run().ret == 0


def test_a_version_that_the_prompts_file_spells_out_is_guarded(suite):
    version = "Python {}.{}".format(*sys.version_info)
    suite.prompt(f"Write code for {version}.\n{POLICY}")
    build(suite, "")
    suite.passes(UPDATE)
    suite.prompt(f"Write code for Python 3.99.\n{POLICY}")
    suite.fails("snapshot-drift")


def test_a_mention_in_the_readme_or_a_test_does_not_make_a_value_spelled_out(suite):
    build(suite, "The date of today is {datetime.date.today()}")
    (suite.path / "README.md").write_text(f"It prints: The date of today is {date.today()}\n")
    suite.write(f"{BUILDS}\n# The date of today is {date.today()}")
    suite.record()
    assert stored_text(suite) == "| The date of today is <local:date>"


def test_a_word_that_an_imported_package_spells_out_is_no_local_value(suite, move, tmp_path, monkeypatch):
    package = tmp_path / "site" / "framework"
    (package / "prompts").mkdir(parents=True)
    (package / "prompts" / "base.md").write_text("Preferred account: root")
    monkeypatch.syspath_prepend(package.parent)
    build(suite, '{__import__("framework").TEXT()}')
    (package / "__init__.py").write_text(
        f"import pathlib\nTEXT = pathlib.Path({str(package / 'prompts/base.md')!r}).read_text"
    )
    move("root")
    suite.passes(UPDATE)
    assert stored_text(suite) == "| Preferred account: root"


def test_an_exact_prefix_refuses_a_date_warns_of_a_path_and_notes_pytests_folder(suite):
    source = "import datetime, os\ndef test_one(tmp_path):\n    ask(prompt=f'{{PROMPT}}Here: {{{}}}')"
    suite.write(source.format("datetime.date.today():%A"))
    suite.fails("volatile-prefix", UPDATE)
    suite.write(source.format("tmp_path"))
    assert "pytest's temporary folder" in suite.passes(UPDATE, "--prefix-strict").output
    suite.passes("--prefix-strict")
    suite.write(source.format("os.getcwd()"))
    assert suite.record(None, REASON).findings == WARNING


def test_the_current_time_is_never_recorded_and_the_advice_is_a_boundary_that_works(suite):
    build(suite, "Current time: {datetime.datetime.now()}")
    [finding] = suite.fails("volatile-prefix", UPDATE).report["findings"]
    assert suite.files() == {}
    build(suite, "Current time: {datetime.datetime.now()}", f"prefix_boundary = {finding['fix'].split()[-2]} time:")
    suite.passes(UPDATE)
    suite.passes()


@pytest.mark.parametrize("setting", ["", r"prefix_mask = \d{4}-\d\d-\d\d"])
def test_a_placeholder_or_a_masked_value_at_a_new_place_is_a_recurring_loss(suite, setting):
    build(suite, "Be kind.", setting)
    suite.record()
    build(suite, "Be kind. Day: {datetime.date.today()}", setting)
    [drift] = (
        finding for finding in suite.fails("snapshot-drift").report["findings"] if finding["severity"] == "error"
    )
    assert drift["recurring"]


def test_a_time_that_only_a_test_spells_out_is_a_warning(suite):
    build(suite, "The time now is {NOW}")
    suite.write("import builder\ndef test_builds():\n    builder.NOW = '1970-01-01T00:00:00Z'\n    builder.build()")
    assert suite.record().findings == WARNING


def test_the_time_of_day_ahead_of_cached_messages_is_a_warning_although_it_has_not_ticked(suite):
    suite.write(
        "import datetime\ndef test_one(prefix_cache):\n"
        "    system = [text(PROMPT, **MARK), text(f'Time: {datetime.datetime.now():%H:%M}')]\n"
        "    history = [{'role': 'user', 'content': [text('Hi', **MARK)]}]\n"
        "    later = [{'role': 'assistant', 'content': 'Yes?'}, {'role': 'user', 'content': [text('Bye', **MARK)]}]\n"
        "    for messages in history, history + later:\n"
        "        prefix_cache.record({'model': 'claude-sonnet-4-6', 'system': system, 'messages': messages})\n"
        "MARK = {'cache_control': {'type': 'ephemeral'}}\n"
        "def text(text, **more):\n    return {'type': 'text', 'text': text, **more}\n"
    )
    assert suite.record().findings == {("dynamic-before-history", "warning")}


def test_a_path_in_a_test_id_is_a_placeholder(suite):
    suite.record(
        "import os\n@pytest.mark.parametrize('case', [os.getcwd() + '/a.txt'])\ndef test_one(case):\n    ask()"
    )
    assert "test_one[<local:checkout>/a.txt]" in suite.file("tests").read_text()
    suite.passes()


def test_a_prompt_in_a_linked_folder_is_searched(suite, tmp_path):
    (tmp_path / "support.md").write_text(f"Policy revised on {date.today()}.\n{POLICY}")
    (suite.path / "prompts").symlink_to(tmp_path, target_is_directory=True)
    (suite.path / "loop").symlink_to(suite.path.parent, target_is_directory=True)
    suite.write("import pathlib\ndef test_one():\n    ask(prompt=pathlib.Path('prompts/support.md').read_text())")
    suite.passes(UPDATE, "test_app.py")


def test_a_search_that_gives_up_has_read_the_prompts_first_and_says_so(suite, monkeypatch):
    monkeypatch.setattr(source_files, "MAX_TOTAL_BYTES", 100_000)
    (suite.path / "data").mkdir()
    for number in range(4):
        (suite.path / "data" / f"{number}.json").write_text(json.dumps([1] * 20_000))
    suite.prompt(f"Policy revised on {date.today()}.\n{POLICY}")
    suite.write("def test_one():\n    ask()")
    assert "the search for prompt text gave up" in suite.passes(UPDATE).output


def test_an_audit_takes_any_value_within_its_line_for_a_placeholder(suite, capsys):

    build(suite, "Today is {datetime.date.today()}. Be kind.")
    suite.record()
    shares = []
    for ending in "the 3rd of May. Be kind.", "the 3rd.\nOf May. Be kind.", "the 3rd of May. Be rude.":
        messages = [{"role": "system", "content": f"{POLICY}Today is {ending}"}, {"role": "user", "content": "Hi"}]
        (suite.path / "log.jsonl").write_text(json.dumps({"model": "gpt-5.4", "messages": messages}))
        capsys.readouterr()
        main(["audit", "log.jsonl", "--snapshots", "snapshots", "--format", "json"])
        shares.append(json.loads(capsys.readouterr().out)["guarded"])
    assert shares == [1, 0, 0]


def test_a_word_that_code_only_compares_with_is_not_spelled_out(suite, move):
    build(suite, "")
    source = "import platform\nfrom application import PROMPT\nIS_LINUX = platform.system() == 'Linux'\ndef build():\n"
    source += "    return f'{PROMPT}\\n{platform.system()} {platform.machine()}'\n"
    (suite.path / "builder.py").write_text(source, encoding="utf-8")
    move("aquill")
    suite.record()

    move("aquill", "Darwin", "arm64")

    assert stored_text(suite) == "| <local:system> <local:architecture>"
    assert suite.run().ret == 0


@pytest.mark.parametrize("filled_in", ["pathlib.Path(__file__).parent.name", "NAME"])
def test_the_name_of_the_folder_does_not_tie_a_store_to_it(suite, monkeypatch, filled_in):
    name = suite.path.name
    build(suite, f"You are {{NAME}}. Current Project: {{{filled_in}}}")
    with (suite.path / "builder.py").open("a") as builder:
        builder.write(f"NAME = {name!r}\n")
    suite.record()
    assert stored_text(suite).endswith(f"You are {name}. Current Project: <local:folder_name>")

    monkeypatch.chdir(shutil.copytree(suite.path, suite.path.with_name(f"{name}-2")))

    command = [sys.executable, "-m", "pytest", "-p", "prefix_snapshot._plugin", "--prefix-snapshot"]
    assert subprocess.run(command).returncode == 0
