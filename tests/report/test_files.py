import errno
import sys
from pathlib import Path

import pytest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report.files import check_destination, write_report
from tests.report.samples import AWKWARD, full_report, report_full_of


@pytest.mark.parametrize(
    ("name", "start"), [("r.json", "{"), ("r.MD", "## "), ("r.Html", "<!doctype html>"), ("r.prom", "# HELP")]
)
def test_the_suffix_picks_the_format(tmp_path, name, start):
    path = tmp_path / "new" / "folder" / name
    check_destination(path)
    assert not list(tmp_path.iterdir())
    write_report(report_full_of("".join(AWKWARD)), path)
    content = path.read_bytes().decode("utf-8")
    assert content.startswith(start)
    assert content.endswith("\n")
    assert content.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["r.md", "r.html"])
def test_a_report_that_quotes_prompts_says_what_it_is(tmp_path, name):
    write_report(full_report(), tmp_path / name)
    assert "prefix-snapshot report" in (tmp_path / name).read_text(encoding="utf-8")[:200]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("r.txt", r"r\.txt: its name must end in one of \.json, \.md, \.html, \.prom"),
        ("report", "must end in"),
        ("folder.json", r"folder\.json: it is a folder"),
        ("file/deeper/r.json", "file is not a folder"),
    ],
)
def test_unusable_destinations_are_refused(tmp_path, name, message):
    (tmp_path / "folder.json").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_destination(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("r.html", "jinja2", "html"), ("r.prom", "prometheus_client", "prometheus")]
)
def test_a_missing_extra_gives_its_install_command(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "pytest-prefix-snapshot\[{extra}\]"'):
        check_destination(tmp_path / name)


def test_a_name_that_the_file_system_refuses(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        write_report(full_report(), tmp_path / f"{'x' * 300}.json")


def test_a_full_disk(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", refuse)
    with pytest.raises(InputError, match=r"r\.json: No space left on device"):
        write_report(full_report(), tmp_path / "r.json")
