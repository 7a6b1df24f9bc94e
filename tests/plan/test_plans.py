"""The plan of an audit: the right steps, a saving that a second audit confirms, and nothing for a healthy agent."""

import io
import json
import re
import stat
import sys
from pathlib import Path

import pytest

from prefix_snapshot import layout
from tests.audit.logs import saved
from tests.plan.agents import MODELS, RULES, clock, traffic
from tests.report.samples import needs_prices
from tests.reviewing import chat, claude, gpt, prose, review, rolling, text, user

MOVE, MARK = "move-variable-text", "place-markers"
FAULTS = {
    **{f"clock, {name}": ({"wire_format": name, "vary": clock, "at": 0}, [MOVE]) for name in MODELS},
    **{
        f"tools, {name}": ({"wire_format": name, "shuffles": True, "turns": 2}, ["sort-tools"])
        for name in ("anthropic", "chat", "converse", "gemini")
    },
    **{
        f"window, {name}": ({"wire_format": name, "window": 9, "turns": 20, "conversations": 3}, ["trim-in-batches"])
        for name in ("anthropic", "chat", "converse")
    },
    "bare clock": ({"vary": lambda call: [str(call["time"])]}, [MOVE]),
    "clock in a tool": ({"vary": clock, "in_tool": True}, [MOVE]),
    "customer": ({"vary": lambda call: [f"Customer: {call['customer']}"], "turns": 2}, [MOVE]),
    "memories": (
        {"vary": lambda call: [prose(call["time"] + line, 9) for line in range(1 + call["turn"] % 3)]},
        [MOVE],
    ),
    "unmarked": ({"marks": False}, [MARK]),
    "unmarked, converse": ({"wire_format": "converse", "marks": False}, [MARK]),
    "unmarked, with a clock": ({"marks": False, "vary": clock}, [MOVE, MARK]),
    "single calls": ({"turns": 1, "question": 3000}, [MARK]),
    "slow": ({"gap": 900, "turns": 8}, ["ttl-1h"]),
    "needless hour": ({"ttl": "1h"}, ["ttl-5m"]),
    "needless hour, converse": ({"wire_format": "converse", "ttl": "1h"}, ["ttl-5m"]),
}


def changes(agent):
    return [step["change"] for step in agent["plan"]]


@pytest.mark.parametrize("name", FAULTS)
def test_the_plan_names_the_fault_and_the_rewritten_log_saves_what_it_claims(audit, name):
    options, expected = FAULTS[name]

    before = audit(traffic(**options), "--rewrite", "better.jsonl").report
    after = audit("better.jsonl").report

    [agent] = before["agents"]
    assert [change for change in changes(agent) if change in expected or not name.endswith("responses")] == expected
    assert (after["requests"], after["agents"][0]["share"] < 0.05) == (before["requests"], True)
    if before["dollars"]:
        assert before["dollars"] - after["dollars"] == pytest.approx(before["avoidable"], rel=0.01)
        assert sum(step["dollars"] for step in agent["plan"]) == pytest.approx(agent["avoidable"])


@pytest.mark.parametrize("wire_format", ["anthropic", "chat", "converse", "gemini"])
def test_a_healthy_agent_has_no_plan_even_across_a_deploy(audit, wire_format):
    lines = traffic(wire_format, vary=lambda call: [f"Quote policy {'AB'[call['time'] > 1_797_336_300]}."])

    assert [agent["plan"] for agent in audit(lines).report["agents"]] == [[]]


def test_the_printed_calls_give_the_rewritten_log_and_drop_no_text(audit):
    lines = traffic(marks=False, vary=lambda call: [*clock(call), f"Customer: {call['customer']}"])
    [agent] = audit(lines, "--rewrite", "better.jsonl").report["agents"]

    for line, rewritten in zip(lines, Path("better.jsonl").read_text().splitlines(), strict=True):
        scope = {"layout": layout, "request": line["request"]}
        exec("\n".join(step["call"] for step in agent["plan"]), scope)
        assert scope["request"] == json.loads(rewritten)["request"]
        assert all(each in rewritten for each in line["request"]["system"][0]["text"].split("\n"))
    assert stat.S_IMODE(Path("better.jsonl").stat().st_mode) == 0o600


def test_agents_are_told_apart_and_a_step_shows_no_value(audit):
    other = [
        line | {"request": line["request"] | {"system": [text(prose("other", 900), marked=True)]}}
        for line in traffic(name="other")
    ]
    lines = [*traffic(vary=lambda call: [f"Customer: {call['customer']}"], turns=2), *other]

    result = audit(sorted(lines, key=lambda line: line["time"]), "--report", "audit.html", "--report", "audit.md")

    shop, healthy = result.report["agents"]
    assert (shop["name"], shop["requests"], healthy["requests"], healthy["plan"]) == ("shop-agent", 16, 40, [])
    assert '"Customer: …"' in shop["plan"][0]["fix"]
    assert "changes what the model reads" in shop["plan"][0]["fix"]
    assert not any(prose(customer, 3) in json.dumps(shop) for customer in range(8))
    assert all("move_variable_text" in Path(name).read_text(encoding="utf-8") for name in ("audit.html", "audit.md"))
    assert "Customer" not in json.dumps(audit("log.jsonl", "-o", "prefix_store_text=false").report["agents"])


@needs_prices
def test_the_headline_leads_with_the_saving_and_what_needs_no_edit_is_given_too(audit):
    lines = traffic(marks=False, vary=lambda call: [f"Customer: {call['customer']}"], turns=3)

    report = audit(lines).report

    assert 0 < report["avoidable_without_edits"] < report["avoidable"]
    assert re.match(
        r"\$\S+ of a \$\S+ input bill is avoidable. The best step is \S+ for shop-agent",
        audit(lines, format="text").output,
    )
    assert (audit(lines, "--no-plan").report["avoidable"], audit(lines, "--no-plan").report["agents"]) == (None, [])


def test_a_miss_that_the_replay_cannot_explain_is_no_saving(audit):
    lines = traffic(vary=lambda call: [f"Customer: {call['customer']}"], turns=6)
    for line, request in zip(lines, review(line["request"] for line in lines).requests, strict=True):
        line["usage"] = {
            "input_tokens": 0,
            "cache_read_input_tokens": 0,
            "cache_creation_input_tokens": request.predicted.total,
        }

    report = audit(lines).report

    assert report["agents"][0]["reproduced"] < 0.2
    assert report["agents"][0]["share"] < 0.3
    assert any("may be a sample" in note for note in report["notes"])


def test_bound_thinking_is_never_put_behind_changed_text(audit):
    lines = traffic(vary=clock)
    for line in lines:
        line["request"]["model"] = "claude-fable-5-2"
        for message in line["request"]["messages"][1::2]:
            message["content"] = [{"type": "thinking", "thinking": "Hm.", "signature": "a"}, text(message["content"])]

    assert MOVE not in changes(audit(lines).report["agents"][0])


def test_a_pipe_and_several_jobs_get_the_same_plan(audit, monkeypatch):
    agents = audit(traffic(vary=clock, conversations=30)).report["agents"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("log.jsonl").read_bytes())))

    assert audit("-").report["agents"] == audit("log.jsonl", "--jobs", "2").report["agents"] == agents


def test_a_rewrite_holds_no_credential_and_never_replaces_its_input(audit):
    key = "sk-ant-api03-" + "walrus" * 6
    original = Path(saved(traffic(vary=lambda call: [*clock(call), f"Use {key}."]), "logs/log.jsonl")).read_text()
    Path("link.jsonl").symlink_to("logs/log.jsonl")

    assert [audit("logs", "--rewrite", name).status for name in ("logs/log.jsonl", "link.jsonl", "new.jsonl")] == [
        2,
        2,
        0,
    ]
    assert Path("logs/log.jsonl").read_text() == original
    assert key not in Path("new.jsonl").read_text()


def fixes(bodies, rule):
    return next(finding.fix for finding in review(bodies).findings if finding.rule == rule)


@needs_prices
@pytest.mark.parametrize(
    ("write", "advice"),
    [
        (lambda history: gpt(history, "gpt-4o"), "does not pay"),
        (lambda history: claude(rolling(history)), "trim_in_batches"),
    ],
)
def test_the_advice_on_a_sliding_window_goes_by_the_prices(write, advice):
    assert advice in fixes([write(chat(turns)[-7:]) for turns in range(1, 8)], "messages-changed")


def test_single_calls_are_not_told_to_mark_their_newest_message():
    notes = [claude([user("\n".join(RULES), f"Question {number}?")], "Be brief.") for number in range(4)]
    unmarked = [claude([user(f"Question {number}?")], [text("\n".join(RULES))]) for number in range(4)]
    stamped = [claude([user("Why?")], [text("\n".join([prose(number, 2), *RULES]))]) for number in range(4)]

    assert "shared_blocks" in fixes(notes, "breakpoint-stalled")
    assert "history=False" in fixes(unmarked, "no-breakpoint")
    assert "markers alone would cost more" in fixes(stamped, "no-breakpoint")
