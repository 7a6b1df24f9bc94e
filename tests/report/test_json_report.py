import json
import re
from pathlib import Path

import pytest

from prefix_snapshot._report import json_report, prometheus
from prefix_snapshot._report.model import Report
from tests.report.samples import AWKWARD, TEST, drift, full_report, report_full_of

MANUAL = Path(__file__).parents[2] / "docs" / "reports.md"


def test_format_1():
    document = json.loads(json_report.render(full_report()))
    document["findings"].pop(0)
    document["requests"].pop(0)
    assert document == {
        "format": 1,
        "summary": {"errors": 1, "warnings": 1, "predicted_hit_rate": 0.45, "observed_hit_rate": 0.8},
        "findings": [
            {
                "rule": "snapshot-drift",
                "severity": "error",
                "message": "shop (claude-sonnet-4-6)",
                "source": TEST,
                "request": 2,
                "occurrences": 1,
                "path": "system[0]",
                "line": 12,
                "column": 9,
                "excerpt": {"before": "Refunds need a receipt.", "after": "Refunds want a receipt."},
                "location": {"file": "prompts/shop.md", "line": 12, "holds_text": True},
                "cause": None,
                "fix": 'If this is intended:\n  pytest --prefix-snapshot-update --prefix-reason "why"',
                "provider": "anthropic",
                "model": "claude-sonnet-4-6",
                "kept": ["tools"],
                "lost": ["system", "messages"],
                "estimated_tokens_kept": 912,
                "estimated_tokens_lost": 2345,
                "estimated_dollars_lost": None,
                "recurring": False,
                "period": None,
                "prefix": None,
                "edits": [],
            }
        ],
        "requests": [
            {
                "source": TEST,
                "request": 2,
                "conversation": 1,
                "provider": "anthropic",
                "model": "claude-sonnet-4-6",
                "predicted": {"read": 900, "write": 50, "uncached": 50},
                "observed": {"read": 800, "write": 100, "uncached": 100},
                "breakpoints": [{"path": "system[0]", "estimated_tokens": 900, "ttl": "5m"}],
            }
        ],
        "invalidations": [{"reason": "new refund policy", "subjects": ["shop"], "date": "2026-03-01", "changes": []}],
        "notes": ["the limits of house-model are not known"],
        "skipped": {},
        "cost": None,
        "prefixes": [
            {"name": "shop", "hash": "0a1b", "verified": True, "tokens": 0, "approximate": False},
            {"name": "triage", "hash": "2c3d", "verified": False, "tokens": 0, "approximate": False},
        ],
    }


def test_what_is_not_known_is_null():
    document = json.loads(json_report.render(full_report()))
    assert document["requests"][0]["observed"] is None
    assert [document["findings"][0][name] for name in ("path", "excerpt", "location")] == [None] * 3


def test_an_empty_store_differs_from_none():
    assert "prefixes" not in json.loads(json_report.render(Report()))
    assert json.loads(json_report.render(Report(prefixes=[])))["prefixes"] == []


def test_working_fields_stay_private():
    assert "private" not in json_report.render(Report([drift(needles=("private",), group="private")]))


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_strings_keep_their_value_and_are_safe_to_print(content):
    output = json_report.render(report_full_of(content))
    assert json.loads(output)["findings"][0]["source"] == content
    assert re.fullmatch(r"[ -~\n]*", output)
    assert not re.search(r"##\w*\[|^ *::", output, re.M)


def test_the_manual_names_every_field_and_metric():
    fields = re.findall(r'^ *"(\w+)":', json_report.render(full_report()), re.M)
    metrics = re.findall(r"^# TYPE (\w+)", prometheus.render(full_report()), re.M)
    assert {*fields, *metrics} <= set(re.findall(r"`(\w+)`", MANUAL.read_text(encoding="utf-8")))
