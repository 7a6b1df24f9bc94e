from urllib.parse import unquote

import pytest

from prefix_snapshot._report import github, markdown
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from tests.report.samples import AWKWARD, full_report, report_full_of, shared_drift, warning


def parse(command):
    """Split a workflow command where the runner does."""
    start, head, message = command.split("::", 2)
    assert start == ""
    name, _, listed = head.partition(" ")
    properties = dict(pair.split("=", 1) for pair in listed.split(","))
    return name, {key: unquote(value) for key, value in properties.items()}, unquote(message)


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    return tmp_path / "summary"


def publish(root):
    lines = []
    github.publish(full_report(), lines.append, root)
    return lines


def test_one_annotation_for_each_cause():
    error, other = map(parse, github.format_annotations(Report([warning(), *shared_drift(50)])))
    assert error[:2] == ("error", {"title": "prefix-snapshot: snapshot-drift", "file": "prompts/shop.md", "line": "12"})
    assert error[2].startswith("shop (claude-sonnet-4-6), shared by 50 tests\nsystem[0], line 12")
    assert other[:2] == ("warning", {"title": "prefix-snapshot: below-minimum"})


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_foreign_text_stays_inside_its_field(content):
    (command,) = github.format_annotations(report_full_of(content))
    _, properties, message = parse(command)
    assert command.isprintable()
    assert set(properties) == {"title", "file", "line"}
    assert properties["file"] == escape_for_log(content).replace("//", "/")
    assert message.split("\n")[0] == escape_for_log(content)


@pytest.mark.parametrize(
    ("root", "file"),
    [("workspace", "prompts/shop.md"), ("workspace/services/shop", "services/shop/prompts/shop.md"), ("other", None)],
)
def test_files_are_relative_to_the_workspace(summary, tmp_path, root, file):
    assert parse(publish(tmp_path / root)[0])[1].get("file") == file


def test_the_summary_is_appended(summary, tmp_path):
    summary.write_text("earlier")
    assert len(publish(tmp_path)) == 2
    assert summary.read_text(encoding="utf-8") == f"earlier\n\n{markdown.render(full_report())}\n"


def test_a_summary_at_its_limit_is_not_spoiled(summary, tmp_path):
    summary.write_bytes(b"x" * (2**20 - 100))
    assert "limit of 1 MiB" in publish(tmp_path)[-1]
    assert summary.stat().st_size == 2**20 - 100


def test_a_summary_that_cannot_be_written_does_not_stop_the_run(summary, tmp_path):
    summary.mkdir()
    assert "could not add to the job summary" in publish(tmp_path)[-1]


def test_annotations_need_no_summary(summary, tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY")
    assert len(publish(tmp_path)) == 2


def test_nothing_is_published_elsewhere(summary, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "false")
    assert publish(tmp_path) == []
    assert not summary.exists()
