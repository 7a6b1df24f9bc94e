"""`analyze` and `audit` read one stream and keep one account, so they count the same requests and the same losses."""

import json
from collections import Counter
from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._replay import scenarios
from tests.audit.logs import EXPIRED, STATIC, TURN, line, saved, without
from tests.reviewing import POLICY, assistant, claude, rolling, user

CAUSES = {"entry-expired": "expired", "concurrent-writes": "concurrent", "system-changed": "deploy"}


@pytest.fixture
def analyze(capsys):
    def run(path):
        main(["analyze", "--format", "json", str(path)])
        return json.loads(capsys.readouterr().out)

    return run


def test_both_find_the_same_causes_in_a_production_log(audit, analyze, production):
    path, _ = production
    counts = Counter()
    for finding in analyze(path)["findings"]:
        counts[CAUSES.get(finding["rule"], finding["rule"])] += finding["occurrences"]
    causes = {cause: requests for cause, (requests, _) in audit(path).causes.items() if cause != "unexplained"}
    assert len(causes) >= 5
    assert {cause: counts[cause] for cause in causes} == causes


def test_both_count_a_doubled_line_once(audit, analyze, production):
    path, _ = production
    Path("doubled.jsonl").write_bytes(b"".join(line * 2 for line in path.read_bytes().splitlines(keepends=True)))
    analyzed, audited = analyze("doubled.jsonl"), audit("doubled.jsonl").report
    assert (len(analyzed["requests"]), analyzed["skipped"]) == (audited["requests"], audited["skipped"])
    assert analyzed["skipped"] == {"logged twice": 1500}


def test_a_reused_id_with_another_body_is_no_repeat(audit, analyze):
    lines = [each | {"response": each["response"] | {"id": "msg_1"}} for each in (line(0), line(0, ticket=2))]
    assert len(analyze(saved(lines))["requests"]) == audit(lines).report["requests"] == 2


@pytest.mark.parametrize("has_usage", [True, False])
def test_a_compaction_loses_no_more_than_it_wrote(audit, analyze, has_usage):
    long_history = [user("Read this."), assistant("Go on."), user(POLICY * 8), assistant("Done."), user("And now?")]
    compacted = [user("In short: rules."), *long_history[3:], assistant("Wait."), user("Why?")]
    compacted = [long_history[0], long_history[1], *compacted]
    lines = [line(0, body=claude(rolling(long_history))), line(30, body=claude(rolling(compacted)))]
    lines[0]["response"]["usage"] = {
        "input_tokens": 0,
        "cache_read_input_tokens": 0,
        "cache_creation_input_tokens": 18_000,
    }
    lines[1]["response"]["usage"] = {
        "input_tokens": 0,
        "cache_read_input_tokens": STATIC,
        "cache_creation_input_tokens": 39,
    }
    lines = lines if has_usage else without(lines, "response")

    [finding] = analyze(saved(lines))["findings"]
    [cause] = audit(lines).report["causes"]

    assert (finding["estimated_tokens_lost"], finding["estimated_dollars_lost"]) == (cause["tokens"], cause["dollars"])
    assert cause["tokens"] == 39 if has_usage else cause["tokens"] < 100


def test_a_what_if_is_one_scenario(audit, monkeypatch):
    first_only = scenarios.Scenario(
        "first-marker-only", lambda policy: True, lambda prompt, points: (prompt, points[:1])
    )
    monkeypatch.setattr(scenarios, "SCENARIOS", [*scenarios.SCENARIOS, first_only])
    result = audit([line(0), line(60, 2, STATIC + TURN)])
    assert [what_if["change"] for what_if in result.report["what_if"]] == ["ttl-1h", "ttl-5m", "first-marker-only"]


def test_conversations_that_are_handed_to_a_rewritten_prompt_are_no_deploy(audit):
    rewritten = POLICY[: len(POLICY) * 52 // 100] + "Stay calm and polite. " * (len(POLICY) // 46)
    lines = [line(0), line(5, ticket=2, read=STATIC)]
    lines += [line(60, 2, system=rewritten), line(70, 2, STATIC, ticket=2, system=rewritten)]
    assert set(audit(lines).causes) == {"system-changed"}


def test_usage_far_beyond_the_body_does_not_inflate_a_loss(audit):
    """A document's pages or a server tool's results are billed, and were never part of the entry that expired."""
    first, second = without(EXPIRED[:1], "response") + EXPIRED[1:]
    usage = {"input_tokens": 200_000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": STATIC}
    _, lost = audit([first, second | {"response": {"usage": usage}}]).causes["expired"]
    assert STATIC < lost < 5 * STATIC


def test_a_pipe_that_is_out_of_order_is_sorted(audit, production, monkeypatch):
    path, _ = production
    Path("reversed.jsonl").write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[::-1]))
    with Path("reversed.jsonl").open() as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        assert audit("-").causes == audit(path).causes
