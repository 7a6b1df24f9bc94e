"""The library, as a program uses it."""

import copy
import dataclasses
import json
import subprocess
import sys

import pytest

from prefix_snapshot import Analyzer, Config, Finding, Report
from tests.reviewing import POLICY, chat, claude, rolling

HEALTHY = [{"url": "https://api.anthropic.com/v1/messages", "request": claude(rolling(chat(turn)))} for turn in (1, 2)]
BROKEN = [claude(rolling(chat(turn)), f"Turn {turn}. {POLICY}") for turn in (1, 2, 3)]


def fed(lines, **config):
    analyzer = Analyzer(Config(**config))
    return [analyzer.feed(line) for line in lines], analyzer.finish()


def test_feed_returns_each_finding_once_and_the_report_counts_it():
    (first, [found], third), report = fed(BROKEN)

    assert (first, found.rule, found.request, third) == ([], "system-changed", 2, [])
    assert isinstance(found, Finding)
    assert isinstance(report, Report)
    assert [(each.rule, each.occurrences) for each in report.findings] == [("system-changed", 2)]
    assert found.occurrences == 1
    document = json.loads(json.dumps(report.to_dict()))
    assert (document["summary"]["errors"], len(document["requests"])) == (1, 3)


def test_a_finding_is_frozen():
    [found] = fed(BROKEN)[1].findings
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.severity = "warning"


def test_the_lines_are_not_changed():
    lines = copy.deepcopy(HEALTHY)
    fed(lines)
    assert lines == HEALTHY


def test_two_analyzers_share_nothing():
    one, other = Analyzer(), Analyzer()
    one.feed(HEALTHY[0])
    other.feed(HEALTHY[1])
    assert other.finish().to_dict()["requests"][0]["predicted"]["read"] == 0


def test_feeding_may_go_on_after_a_report():
    analyzer = Analyzer()
    analyzer.feed(claude(rolling(chat(1)), "Be brief."))
    assert [analyzer.finish().findings[0].occurrences for _ in range(2)] == [1, 1]
    analyzer.feed(HEALTHY[0])
    assert len(analyzer.finish().to_dict()["requests"]) == 2


def test_the_configuration_grades_findings_and_hides_text():
    assert fed(BROKEN, rules={"System-Changed": "OFF"})[1].findings == []
    new, report = fed(BROKEN, rules=["system-changed=warning"], store_text=False, min_hit_rate=0.5)
    assert [(each.rule, each.severity) for each in report.findings] == [
        ("system-changed", "warning"),
        ("hit-rate-below", "error"),
    ]
    assert "Turn" not in repr(new) + json.dumps(report.to_dict())


@pytest.mark.parametrize(
    "line",
    [
        None,
        "{}",
        [],
        {},
        {"level": "info"},
        {"url": 5, "request": {}},
        {"url": "https://api.anthropic.com/v1/messages", "request": "text"},
        {"url": "https://example.test/health", "request": {}},
        {**HEALTHY[0], "time": "noon"},
        {"model": "claude-sonnet-4-6", "messages": [{"role": "user", "content": [{"type": "odd", "value": object()}]}]},
    ],
    ids=range(10),
)
def test_a_line_that_is_no_request_raises_and_changes_nothing(line):
    analyzer = Analyzer()
    analyzer.feed(HEALTHY[0])
    with pytest.raises(ValueError, match=r"line|url|request|time|route"):
        analyzer.feed(line)
    analyzer.feed(HEALTHY[1])
    report = analyzer.finish().to_dict()
    assert sum(report["skipped"].values()) == isinstance(line, dict)
    assert report | {"skipped": {}} == fed(HEALTHY)[1].to_dict()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scope", "most"),
        ("snapshot_dir", " "),
        ("mask", ["("]),
        ("mask", 5),
        ("boundary", ["x*"]),
        ("rules", {"below-minimun": "off"}),
        ("rules", {"below-minimum": "loud"}),
        ("store_text", "no"),
        ("dynamic_budget", -1),
        ("dynamic_budget", "many"),
        ("min_hit_rate", 80),
        ("watch", [5]),
    ],
)
def test_a_wrong_value_names_its_key(key, value):
    with pytest.raises(ValueError, match=key):
        Config(**{key: value})


def test_the_library_imports_without_pytest():
    script = """
import sys
from prefix_snapshot import Analyzer, Config, Finding, PrefixCache, Report, StandIn, record
Analyzer().finish()
print(sorted({"pytest", "_pytest", "syrupy"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_tuple_is_read_as_the_list_that_an_sdk_sends():
    body = HEALTHY[0]["request"]
    with_tuples = {name: tuple(value) if isinstance(value, list) else value for name, value in body.items()}

    assert fed([with_tuples])[1].to_dict() == fed([body])[1].to_dict()
