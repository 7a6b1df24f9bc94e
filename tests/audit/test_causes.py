"""Which cause a miss gets, and what it costs."""

import pytest

from benchmarks.production import write_log
from tests.audit.logs import EXPIRED, HEALTHY, STATIC, TURN, history, line, without
from tests.report.samples import needs_prices
from tests.reviewing import POLICY, claude, gpt, rolling, user

FIRST = STATIC + TURN
DEPLOYED = POLICY.replace("Rule 44: verify", "Rule 44: double-check")


def test_generated_traffic_gives_its_known_losses(audit, production):
    path, truth = production
    causes = audit(path).causes
    assert truth.requests.keys() >= {"expired", "concurrent", "deploy", "messages-changed", "tools-changed"}
    assert causes == {
        cause: (requests, pytest.approx(truth.tokens[cause], rel=0.05)) for cause, requests in truth.requests.items()
    }


@needs_prices
def test_the_bill_and_both_what_ifs_are_those_of_the_traffic(audit, production, tmp_path):
    path, truth = production
    report, saving = audit(path).report, truth.dollars["1h"] - truth.dollars["5m"]
    assert report["dollars"] == pytest.approx(truth.dollars["5m"])
    assert report["what_if"][0] == {"change": "ttl-1h", "dollars": pytest.approx(saving, rel=0.05)}
    dollars = [cause["dollars"] for cause in report["causes"]]
    assert dollars == sorted(dollars, reverse=True)

    write_log(tmp_path / "long.jsonl", 1500, seed=3, per_hour=500, ttl="1h")
    report = audit("long.jsonl").report
    assert report["dollars"] == pytest.approx(truth.dollars["1h"])
    assert report["what_if"][1] == {"change": "ttl-5m", "dollars": pytest.approx(-saving, rel=0.05)}


def test_healthy_traffic_has_no_cause(audit, tmp_path):
    write_log(tmp_path / "healthy.jsonl", 600, healthy=True)
    result = audit("healthy.jsonl")
    assert (result.status, result.causes) == (0, {})
    assert result.report["hit_rate"]["observed"] == result.report["hit_rate"]["without_losses"] > 0.8


@pytest.mark.parametrize(
    ("lines", "causes"),
    [
        (HEALTHY, {}),
        (EXPIRED, {"expired": (1, FIRST)}),
        ([line(0), line(300, 2, FIRST)], {}),
        ([line(0), line(4000, 2)], {}),
        ([line(0), line(60, 2)], {"unexplained": (1, FIRST)}),
        ([line(0), line(60, 2, partition="eu")], {"partitioned": (1, FIRST)}),
        ([line(0), line(60, 2, system=DEPLOYED)], {"system-changed": (1, FIRST)}),
        ([line(0), line(900, 2, FIRST)], {}),
    ],
    ids=["healthy", "expired", "at its lifetime", "past the horizon", "live", "elsewhere", "edited", "read after all"],
)
def test_the_cause_of_one_miss(audit, lines, causes):
    assert audit(lines).causes == causes


def test_all_but_the_first_of_a_fan_out_lose_the_static_prefix(audit):
    causes = audit([line(ticket / 10, ticket=ticket) for ticket in range(4)]).causes
    assert causes == {"concurrent": (3, pytest.approx(3 * STATIC, rel=0.05))}


@needs_prices
def test_lost_dollars_are_a_write_less_a_read(audit):
    assert audit(EXPIRED).report["causes"][0]["dollars"] == pytest.approx(FIRST * (3.75 - 0.3) / 1e6)


def test_a_longer_horizon_sees_an_older_entry(audit):
    assert audit([line(0), line(4000, 2)], "--horizon", "2H").causes == {"expired": (1, FIRST)}


def two_conversations(*systems):
    later = [line(60, 2, system=systems[0]), line(70, 2, ticket=2, system=systems[1])]
    return [line(0), line(10, 1, STATIC, ticket=2), *later]


def test_a_deploy_is_one_edit_in_two_conversations(audit):
    result = audit(two_conversations(DEPLOYED, DEPLOYED))
    assert [*result.causes] == ["deploy"]
    assert result.report["deploys"][0]["time"] == "2026-03-02T08:01:00.000+00:00"
    assert "double-check" in result.report["causes"][0]["examples"][0]["diff"][-1]
    assert [*audit(two_conversations(DEPLOYED, f"{DEPLOYED}!")).causes] == ["system-changed"]


def test_a_date_that_turns_is_no_deploy(audit):
    def on(day):
        return f"Today is 2026-03-0{day}.\n{POLICY}"

    lines = [line(0, system=on(1)), line(10, 1, STATIC, ticket=2, system=on(1))]
    lines += [line(60, 2, system=on(2)), line(70, 2, STATIC, ticket=2, system=on(2))]
    assert [*audit(lines).causes] == ["system-changed"]


def test_a_rewritten_message_loses_the_history_alone(audit):
    edited = claude(rolling([user("Ticket 1, question 0: where is my parcel? (step 3)"), *history(1, 3)[1:]]))
    result = audit([*HEALTHY[:2], line(120, 3, STATIC, body=edited)])
    assert result.causes == {"messages-changed": (1, 2 * TURN)}
    assert result.report["causes"][0]["examples"][0].items() >= {"source": "log.jsonl", "request": 3}.items()


def test_ttl_is_the_lifetime_where_a_request_names_none(audit):
    lines = [{"time": 1000 * turn, "request": gpt(history(1, turn), "glm-4.6")} for turn in (1, 2)]
    lasting, short = audit(lines), audit(lines, "--ttl", "5m")
    assert (lasting.causes, [*short.causes]) == ({}, ["expired"])
    assert lasting.report["hit_rate"]["predicted"] > 0.45 > short.report["hit_rate"]["predicted"] == 0


def test_a_log_without_times_says_what_cannot_be_told(audit):
    result = audit(without([*HEALTHY[:2], line(120, 3, system=DEPLOYED)], "time", "duration"))
    assert [*result.causes] == ["system-changed"]
    assert "The log has no time, so expired and concurrent cannot be told" in result.report["notes"][0]
    assert (result.report["timeline"], result.report["prefixes"][0]["first"]) == ([], None)


def test_a_log_without_usage_guesses_no_miss(audit):
    result = audit(without([line(0), line(60, 2)], "response"))
    assert (result.causes, result.report["hit_rate"]["observed"]) == ({}, None)
    assert "no usage" in result.report["notes"][0]


@needs_prices
def test_an_unknown_model_has_tokens_and_no_dollars(audit):
    result = audit([each | {"request": each["request"] | {"model": "house-model"}} for each in EXPIRED])
    assert (result.causes, result.report["dollars"]) == ({"expired": (1, FIRST)}, None)
    assert any("No price is known for house-model" in note for note in result.report["notes"])
