"""`prefix-snapshot analyze` on JSON Lines."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from prefix_snapshot._cli import main, progress
from prefix_snapshot._logs import reading
from tests.reviewing import POLICY, chat, claude, rolling

URL = "https://api.anthropic.com/v1/messages"
FIRST, SECOND = claude(rolling(chat(1))), claude(rolling(chat(2)))
EDITED = claude(rolling(chat(2)), POLICY + "é")


def trace(*entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def sent(body, **fields):
    return {"url": URL, "request": body, **fields}


BROKEN = trace(sent(FIRST), sent(EDITED))


def test_the_exit_status_tells_clean_from_broken(analyze):
    assert analyze(trace(FIRST, SECOND)).status == 0
    broken = analyze(BROKEN)
    assert (broken.status, broken.rules) == (1, ["system-changed"])
    assert broken.report["findings"][0].items() >= {"source": "trace.jsonl", "request": 2, "path": "system[0]"}.items()


@pytest.mark.parametrize(
    "saved",
    [f"\ufeff{BROKEN}", BROKEN.replace("\n", "\r\n"), "\n" + BROKEN.replace("\n", " \n\t\n"), BROKEN.rstrip()],
    ids=["BOM", "CRLF", "blank lines", "no final newline"],
)
def test_a_trace_as_people_save_it_reads_like_a_clean_one(analyze, saved):
    assert analyze(saved).report == analyze(BROKEN).report


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "trace.jsonl:1: nothing to check"),
        (trace({"url": "https://api.openai.com/v1/embeddings", "request": "Hi"}), "holds no LLM request"),
        (BROKEN[:-10], "trace.jsonl:2: not valid JSON"),
        (BROKEN + "[1]", "trace.jsonl:3: the line is not a JSON object"),
        (BROKEN.replace("\n", " "), "one object on each line"),
        (BROKEN.encode("utf-16"), "trace.jsonl:1: the file is not UTF-8"),
        (trace({"url": 1, "request": FIRST}), '"url" is not a string'),
        (trace({"url": URL}), '"request" is not a JSON object'),
        ('{"messages": [{"a": ' + "[" * 300 + "]" * 300 + "}]}", "trace.jsonl:1: nested deeper than the limit of 200"),
        ("[" * 100_000, "nested deeper than the limit of 200"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_what_cannot_be_checked_exits_2_with_file_and_line(analyze, content, says):
    result = analyze(content)
    assert result.status == 2
    assert says in result.error


def test_a_line_over_the_limit_is_refused(analyze, monkeypatch):
    monkeypatch.setattr(reading, "LINE_LIMIT", 1 << 20)
    assert "trace.jsonl:3: the line is over the limit of 1 MiB" in analyze(BROKEN + " " * (2 << 20)).error


def test_a_missing_file_and_a_report_that_would_overwrite_the_input(analyze):
    assert "absent.jsonl: No such file" in analyze(BROKEN, "absent.jsonl").error
    assert "one of the files to read" in analyze(BROKEN, "--report", "trace.json", name="trace.json").error
    assert Path("trace.json").read_text(encoding="utf-8") == BROKEN


def test_each_file_and_each_test_has_its_own_conversations(analyze):
    Path("other.jsonl").write_text(trace(SECOND))
    assert [each["predicted"]["read"] for each in analyze(trace(FIRST), "other.jsonl").report["requests"]] == [0, 0]
    assert "system-changed" not in analyze(trace(sent(FIRST, test="a"), sent(EDITED, test="b"))).rules


def test_usage_is_read_from_a_response_in_any_of_its_forms(analyze):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 3, "cache_read_input_tokens": 9}}}
    forms = start["message"], [start], f"event: message_start\ndata: {json.dumps(start)}\n\ndata: [DONE]\n"
    report = analyze(trace(*(sent(FIRST, response=form) for form in forms))).report
    assert [each["observed"] for each in report["requests"]] == [{"read": 9, "write": 0, "uncached": 3}] * 3
    assert report["requests"][0]["predicted"]["read"] == 0


def test_a_header_counts_in_any_letter_case(analyze):
    result = analyze(trace(sent(FIRST), sent(SECOND, headers={"Accept": "*/*", "Anthropic-Beta": "new"})))
    assert (result.status, result.rules) == (0, ["settings-changed"])


def test_reports_are_written_beside_the_text(analyze, capsys):
    Path("trace.jsonl").write_text(BROKEN, encoding="utf-8")
    assert main(["analyze", "trace.jsonl", "--report", "out/report.md"]) == 1
    assert "error system-changed" in capsys.readouterr().out
    assert "system-changed" in Path("out/report.md").read_text(encoding="utf-8")


def test_progress_shows_on_a_terminal_only(analyze, monkeypatch):
    monkeypatch.setattr(progress, "_INTERVAL", 0)
    assert analyze(BROKEN).error == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = analyze(BROKEN).error
    assert "analyzing: 0 of 0 MB" in shown
    assert shown.endswith("\r\x1b[K")


def test_the_command_ends_quietly_when_its_reader_does(tmp_path):
    (tmp_path / "trace.jsonl").write_text(trace(*[FIRST] * 500))
    command = [Path(sys.executable).with_name("prefix-snapshot"), "analyze", "--format=json", tmp_path / "trace.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 2)


@pytest.mark.parametrize("count", [12, 12.0, "12"])
def test_a_token_count_in_any_spelling(analyze, count):
    line = json.dumps(
        {"url": URL, "request": FIRST, "response": {"usage": {"input_tokens": count, "cache_read_input_tokens": 0}}}
    )
    assert analyze(line).report["requests"][0]["observed"] == {"read": 0, "write": 0, "uncached": 12}
