"""Each request is priced for its own seller, size, tier and time, and a bill that says little gives no all-clear."""

import json
import lzma
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

from prefix_snapshot._cli import main
from prefix_snapshot._logs import files
from tests.audit.logs import HEALTHY, START, STATIC, TURN, line, saved
from tests.logs.test_logs import CALL, litellm
from tests.report.samples import needs_prices
from tests.reviewing import POLICY, chat, claude, gpt

DECEMBER = 1_797_336_000
OPENAI = "https://api.openai.com/v1/chat/completions"


def price_by_list(model, seller, tokens, time=DECEMBER, **context):
    from genai_prices import Usage, calc_price

    when = datetime.fromtimestamp(time, timezone.utc)
    options = {"provider_id": seller, "genai_request_timestamp": when, "price_context": context or None}
    return float(calc_price(Usage(input_tokens=tokens), model, **options).input_price)


def call(model, tokens=3000, url=OPENAI, time=DECEMBER, **response):
    usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": 0}}
    return {"time": time, "url": url, "request": gpt(chat(1), model), "response": {"usage": usage, **response}}


@needs_prices
@pytest.mark.parametrize(
    ("record", "listed"),
    [
        (call("gpt-5.4", 300_000), ("gpt-5.4", "openai", 300_000)),
        (call("deepseek-v4-pro", url="", time=1_797_300_000), ("deepseek-v4-pro", "deepseek", 3000, 1_797_300_000)),
        (call("deepseek-v4-pro", url="", time=DECEMBER), ("deepseek-v4-pro", "deepseek", 3000)),
        (
            call("deepseek/deepseek-v4-pro", url="https://openrouter.ai/api/v1/chat/completions"),
            ("deepseek/deepseek-v4-pro", "openrouter", 3000),
        ),
        (call("deepseek/deepseek-v4-pro", url=""), ("deepseek-v4-pro", "deepseek", 3000)),
        (call("us.openai.gpt-6-sol", url=""), ("us.openai.gpt-6-sol", "aws", 3000)),
    ],
)
def test_a_request_has_its_own_price(audit, record, listed):
    assert audit([record]).report["dollars"] == pytest.approx(price_by_list(*listed))


@needs_prices
def test_the_tier_that_served_a_request_sets_its_price(audit):
    asked = call("gpt-5.4", service_tier="default")
    asked["request"]["service_tier"] = "priority"
    usual, priority = (price_by_list("gpt-5.4", "openai", 3000, service_tier=tier) for tier in ("default", "priority"))

    assert audit([asked]).report["dollars"] == pytest.approx(usual)
    assert audit([call("gpt-5.4", service_tier="priority")]).report["dollars"] == pytest.approx(priority) != usual


@needs_prices
def test_a_deployment_gets_the_price_and_the_rules_of_the_model_that_answered(audit):
    record = call("prod-east", url="https://a.openai.azure.com/openai/deployments/prod-east/chat/completions")
    record["response"]["model"] = "gpt-5.4-2026-03-05"

    report = audit([record]).report

    assert report["dollars"] == pytest.approx(price_by_list("gpt-5.4", "azure", 3000))
    assert not any("rules of" in note for note in report["notes"])


def test_litellms_name_for_the_seller_is_no_part_of_the_model(audit):
    routed = litellm(CALL) | {"model": "anthropic/claude-sonnet-4-6", "custom_llm_provider": "anthropic"}

    assert audit([routed]).report == audit([litellm(CALL)]).report


def test_a_usage_without_cache_counts_is_not_the_whole_prompt_and_no_measurement(audit, capsys):
    lines = [each | {"response": {"usage": {"input_tokens": 3}}} for each in HEALTHY]

    assert sum(audit(lines).report["tokens"].values()) > 3 * 1024
    assert "No cache loss found" not in audit(lines, format="text").output
    main(["analyze", "log.jsonl"])
    assert "observed" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("lines", "part"),
    [
        ([line(7200 * hour, ticket=hour) for hour in range(5)], "idle past the horizon"),
        ([line(0), line(7200, 2), line(14_400, 3)], "idle past the horizon"),
        ([line(second, ticket=second, system=f"{second}\n{POLICY}") for second in range(5)], "written and never read"),
        (
            [
                {"time": START + turns, "request": claude(chat(turns), [{"type": "text", "text": POLICY}])}
                for turns in (1, 2, 3)
            ],
            "sent again and never cached",
        ),
    ],
)
def test_a_low_hit_rate_without_a_loss_says_where_the_bill_went(audit, lines, part):
    report = audit(lines).report

    assert (report["causes"], report["rest"][0]["part"]) == ([], part)
    assert sum(each["tokens"] for each in report["rest"]) == pytest.approx(sum(report["tokens"].values()), abs=2)
    assert "No cache loss" not in audit(lines, format="text").output


def test_the_advice_on_an_unexplained_miss_fits_what_the_usage_shows(audit):
    never_written = {"usage": {"input_tokens": STATIC + 2 * TURN, "cache_read_input_tokens": 0}}

    fixes = [
        audit([line(0), second]).report["causes"][0]["fix"]
        for second in (line(60, 2), line(60, 2, response=never_written))
    ]

    assert ["wrote their prompt again" in fixes[0], "did not reach the provider" in fixes[1]] == [True, True]


def test_a_refused_call_in_a_cassette_costs_nothing(audit):
    def interaction(status):
        request = {"method": "POST", "uri": HEALTHY[0]["url"], "body": json.dumps(HEALTHY[0]["request"])}
        return {"request": request, "response": {"status": {"code": status}, "body": {"string": "{}"}}}

    report = audit([{"interactions": [interaction(429), interaction(200)]}]).report

    assert (report["requests"], report["skipped"]) == (1, {"failed call": 1})


def test_no_rotated_file_is_passed_over_in_silence(audit):
    text = Path(saved(HEALTHY, "logs/llm.jsonl.1")).read_text()
    Path("logs/llm.jsonl.1").write_text(text[500:])
    Path("logs/llm.log.2.xz").write_bytes(lzma.compress(text.encode()))

    result = audit("logs")

    assert (result.status, result.report["requests"], "llm.log.2.xz" in result.error) == (2, 2, True)


def test_more_files_than_may_be_open_are_all_read(audit, monkeypatch):
    monkeypatch.setattr(files, "_open_slots", files.Semaphore(1))
    for pod in range(3):
        saved([line(second, ticket=f"{pod}-{second}") for second in range(pod, 900, 30)], f"logs/{pod}.jsonl")

    assert audit("logs").report["requests"] == 90


def test_prefixes_of_one_conversation_are_only_counted_once_they_are_many(audit):
    lines = [line(10 * second, ticket=second, system=f"Call {second}.") for second in range(1100)]

    report = audit(lines).report

    assert (report["prefixes"], "1,100 static prefixes" in " ".join(report["notes"])) == ([], True)


def test_the_gauges_of_a_run_and_of_an_audit_can_lie_in_one_folder(audit):
    audit(HEALTHY, "--report", "audit.prom")
    main(["analyze", "log.jsonl", "--report", "run.prom"])
    texts = [Path(name).read_text() for name in ("audit.prom", "run.prom")]

    helps = [dict(re.findall(r"^# HELP (\S+) (.*)", text, re.MULTILINE)) for text in texts]
    series = [set(re.findall(r"^(\w+(?:\{.*\})?) ", text, re.MULTILINE)) for text in texts]

    assert {helps[0][name] == helps[1][name] for name in helps[0].keys() & helps[1].keys()} == {True}
    assert series[0].isdisjoint(series[1])
