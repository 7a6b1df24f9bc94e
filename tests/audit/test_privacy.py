"""Reports are passed on to people who may not read the logs, so they quote no customer."""

from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from tests.audit.logs import HEALTHY, STATIC, history, line, saved
from tests.reviewing import POLICY, claude, rolling, user

TRIMMED = line(120, 3, STATIC, body=claude(rolling([user("[removed]"), *history(1, 3)[1:]])))
LOG = [*HEALTHY[:2], TRIMMED]
WRITTEN = "where is my parcel"


@pytest.mark.parametrize("options", [(), ("--show-turns",)])
def test_a_turn_is_quoted_only_on_request(audit, options):
    result = audit(LOG, "--report", "audit.html", "--report", "audit.md", *options)

    assert result.report["causes"][0]["examples"][0]["path"] == "messages[0].content[0]"
    for report in result.output, Path("audit.html").read_text(), Path("audit.md").read_text():
        assert (WRITTEN in report, "tokens from there on" in report) == (bool(options), not options)


def test_a_change_of_the_system_text_is_still_quoted(audit):
    assert "Be kind." in audit([line(0), line(60, 2, system=f"Be kind. {POLICY}")]).output


def test_analyze_leaves_turns_out_of_the_job_summary(audit, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")

    main(["analyze", saved(LOG)])

    printed, summary = capsys.readouterr(), Path("summary.md").read_text()
    assert WRITTEN in printed.out
    assert "messages-changed" in summary
    assert WRITTEN not in summary + printed.err
