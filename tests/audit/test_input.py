"""Logs as they come, and options as people type them."""

import io
import json
import sys
from pathlib import Path

import fsspec
import pytest

from tests.audit.logs import EXPIRED, HEALTHY, STATIC, TURN, URL, line, saved

LINES = [*HEALTHY, line(1000, 4), line(1060, 5, STATIC + 4 * TURN)]


def figures(result):
    return result.status, result.causes, *map(result.report.get, ("requests", "tokens", "dollars", "hit_rate"))


@pytest.mark.parametrize(
    ("lines", "skipped"),
    [
        ([LINES[1], LINES[0], *LINES[2:]], {}),
        (LINES[::-1], {}),
        ([*LINES[:2], LINES[1], *LINES[2:]], {"logged twice": 1}),
        ([*LINES, line(1100, 6, status=529)], {"failed call": 1}),
        ([*LINES, line(1100, 6, response={"error": {"type": "overloaded_error"}})], {"failed call": 1}),
        ([*LINES, line(1100, request="[REDACTED]", response=None)], {"request body not logged": 1}),
        ([*LINES, line(1100, url=URL.replace("messages", "files"))], {"not an LLM route": 1}),
        ([{"level": "INFO", "event": "started"}, *LINES], {"not an LLM request": 1}),
    ],
    ids=["swapped", "reversed", "twice", "status", "error", "redacted", "other route", "other line"],
)
def test_an_untidy_log_gives_the_clean_result(audit, lines, skipped):
    result = audit(lines)
    assert (figures(result), result.report["skipped"]) == (figures(audit(LINES)), skipped)


def test_files_that_overlap_share_one_cache(audit):
    saved(LINES[2:], "logs/a.jsonl"), saved(LINES[:4], "logs/b.jsonl")
    result = audit("logs")
    assert (figures(result), result.report["skipped"]) == (figures(audit(LINES)), {"logged twice": 2})


def test_a_long_log_in_reverse_is_sorted(audit, production):
    path, _ = production
    Path("reversed.jsonl").write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[::-1]))
    assert figures(audit("reversed.jsonl")) == figures(audit(path))


def test_standard_input_and_a_url(audit, monkeypatch):
    clean, content = figures(audit(LINES)), Path("log.jsonl").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    piped = audit("-", "--jobs", 2)
    assert (figures(piped), "runs as one job" in piped.error) == (clean, True)

    fsspec.filesystem("memory").pipe("/audited/day/log.jsonl", content)
    for url in "memory://audited/day/log.jsonl", "memory://audited", "memory://audited/*/*.jsonl":
        assert figures(audit(url)) == clean


def test_an_unreadable_part_exits_2_and_is_not_shown_as_whole(audit):
    Path(saved(EXPIRED)).write_text(Path("log.jsonl").read_text() + json.dumps(line(1000, 3))[:-20])
    result = audit("log.jsonl", "absent.jsonl", format="text")
    assert result.status == 2
    assert result.output.split("\n")[0].endswith("in the part that could be read")
    assert "1. expired" in result.output
    assert "absent.jsonl: No such file" in result.error
    assert "log.jsonl:3: not valid JSON" in result.error


def test_a_log_without_a_request_exits_2(audit):
    result = audit([{"level": "INFO"}])
    assert (result.status, "nothing to check" in result.error) == (2, True)


def test_the_minimum_hit_rate_sets_the_exit_status(audit):
    assert [audit(HEALTHY, "--min-hit-rate", rate).status for rate in (0.6, 0.7)] == [0, 1]
    assert "the hit rate is 65.8%, and the minimum is 90.0%" in audit(HEALTHY, "-o", "prefix_min_hit_rate=0.9").error


@pytest.mark.parametrize(
    "option", ["--ttl=soon", "--ttl=0", "--horizon=-1h", "--min-hit-rate=80", "--min-hit-rate=nan", "--jobs=0"]
)
def test_a_wrong_option_names_itself(audit, capsys, option):
    with pytest.raises(SystemExit, match="2"):
        audit(HEALTHY, option)
    name, value = option.split("=")
    assert f"argument {name}: {value!r} is not" in capsys.readouterr().err
