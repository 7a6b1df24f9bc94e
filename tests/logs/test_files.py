"""Folders, gzip, standard input and times."""

import gzip
import io
import json
import lzma
import sys
from pathlib import Path

import pytest

from tests.cli.test_traces import BROKEN, FIRST, SECOND, sent, trace

HEALTHY = trace(FIRST, SECOND)


def sources(result):
    return [*dict.fromkeys(each["source"] for each in result.report["requests"])]


def test_a_folder_stands_for_its_files_at_any_depth(analyze):
    files = {"a.jsonl": HEALTHY, "deep/b.log": HEALTHY, ".hidden/c.jsonl": BROKEN, "README.md": "Hi", "ci.yml": "a: 1"}
    for name, content in files.items():
        Path("logs", name).parent.mkdir(exist_ok=True)
        Path("logs", name).write_text(content, encoding="utf-8")
    Path("logs/deep/again").symlink_to(Path("logs").resolve())
    result = analyze(HEALTHY, "logs", "logs/a.jsonl")
    assert (result.status, sources(result)) == (0, ["trace.jsonl", "logs/a.jsonl", "logs/deep/b.log"])
    assert result.report["skipped"] == {"file of another kind": 2}


def test_gzip_and_standard_input_read_like_the_file(analyze, monkeypatch):
    packed = gzip.compress(BROKEN.encode())
    assert analyze(packed).report == analyze(BROKEN).report
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert [each["source"] for each in analyze(HEALTHY, "-").report["findings"]] == ["-"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (HEALTHY + json.dumps(FIRST)[:500], "trace.jsonl:3: not valid JSON"),
        (gzip.compress(HEALTHY.encode())[:-6], "trace.jsonl: the gzip file is cut off"),
    ],
    ids=["plain", "gzip"],
)
def test_an_unfinished_end_loses_only_itself(analyze, content, says):
    result = analyze(content)
    assert (result.status, len(result.report["requests"]), says in result.error) == (2, 2, True)
    assert result.report["skipped"] == {"unfinished last line": 1}


def test_an_unreadable_file_does_not_stop_the_rest(analyze):
    Path("other.jsonl").write_text(BROKEN, encoding="utf-8")
    Path("empty").mkdir()
    result = analyze(lzma.compress(HEALTHY.encode()), "other.jsonl", "empty")
    assert (result.status, result.rules) == (2, ["system-changed"])
    assert "trace.jsonl:1: only gzip is unpacked" in result.error
    assert "empty: nothing to check" in result.error


def test_many_bad_lines_are_counted_and_a_few_named(analyze):
    result = analyze(HEALTHY + "{oops}\n" * 100)
    assert (result.report["skipped"], result.error.count("\n")) == ({"unreadable line": 100}, 6)


def test_lines_of_another_shape_are_counted(analyze):
    result = analyze(trace({"event": "start"}, FIRST, {"event": "end"}))
    assert (result.status, result.report["skipped"]) == (0, {"not an LLM request": 2})


def test_a_gzip_bomb_is_refused(analyze):
    assert "over the limit of 500 times its size" in analyze(gzip.compress((b" " * 999_999 + b"\n") * 20)).error


@pytest.mark.parametrize(
    "later",
    [
        *(
            "2026-03-02T08:05:0{}Z",
            "2026-03-02T10:35:0{}+02:30",
            "2026-03-02 03:05:0{}.0-0500",
            "2026-03-02t08:05:0{}z",
        ),
        *("2026-03-02T08:05:0{}.000000000", "20260302T08050{}Z", "177243870{}"),
    ],
)
def test_times_agree_in_any_spelling_and_offset(analyze, later):
    def rules(second):
        return analyze(trace(sent(FIRST, time=1772438400), sent(SECOND, time=later.format(second)))).rules

    assert (rules(0), rules(1)) == ([], ["entry-expired"])


@pytest.mark.parametrize(
    "fields",
    [
        {"time": "noon"},
        {"time": "2026-13-01T00:00"},
        {"time": "0001-01-01T00:00:00Z"},
        {"time": True},
        {"duration": -1},
    ],
)
def test_a_time_that_cannot_be_read_names_its_place(analyze, fields):
    result = analyze(trace(sent(FIRST), sent(SECOND, **fields)))
    assert (result.status, f'trace.jsonl:2: "{next(iter(fields))}" is' in result.error) == (2, True)


def test_calls_that_were_logged_as_they_ended_are_checked_as_they_started(analyze):
    report = analyze(trace(sent(SECOND, time=130, duration=1), sent(FIRST, time=100, duration=2))).report
    assert [each["conversation"] for each in report["requests"]] == [1, 1]
