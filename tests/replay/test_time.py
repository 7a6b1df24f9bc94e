"""Lifetimes, renewal, when an entry becomes readable, and partitions."""

import pytest

from prefix_snapshot._analysis.engine import Engine
from tests.reviewing import POLICY, chat, claude, gpt, predicted, prose, rolling, sent, text, user

NOON = 1_790_000_000.1
QUESTION = [user("Can I return boots?")]
HOURLY = [text(POLICY) | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}]
LONG = prose(1, 2000)


def reads(*exchanges):
    return [usage.read > 0 for usage in predicted(*exchanges)]


def at(body, *seconds, **fields):
    return [sent(body, NOON + second, **fields) for second in seconds]


@pytest.mark.parametrize(
    ("body", "lifetime"),
    [
        (claude(QUESTION), 300),
        (claude(QUESTION, HOURLY), 3600),
        (gpt(QUESTION, "gpt-5.6-sol", LONG), 1800),
        (gpt(QUESTION, "gpt-5.6-sol", LONG, prompt_cache_options={"ttl": "12h"}), 12 * 3600),
        (gpt(QUESTION, system=LONG, prompt_cache_retention="in_memory"), 600),
        (gpt(QUESTION, system=LONG), 24 * 3600),
    ],
)
def test_an_entry_is_live_at_exactly_its_lifetime_and_not_after(body, lifetime):
    assert reads(*at(body, 0, lifetime)) == [False, True]
    assert reads(*at(body, 0, lifetime + 1)) == [False, False]


def test_a_read_renews_an_entry():
    assert reads(*at(claude(QUESTION), 0, 250, 500, 750, 1100)) == [False, True, True, True, False]


def test_a_read_renews_all_of_a_shared_start():
    one, other = (gpt([user(each)], system=LONG, prompt_cache_retention="in_memory") for each in ("Boots?", "Tents?"))
    assert reads(*at(one, 0, 500, 1000), *at(other, 1500)) == [False, True, True, True]


def test_a_five_minute_entry_stays_one_when_an_hour_is_asked_of_it():
    assert reads(*at(claude(QUESTION), 0), *at(claude(QUESTION, HOURLY), 100, 500)) == [False, True, False]


def test_the_lifetime_counts_from_the_start_of_the_request():
    assert reads(*at(claude(QUESTION), 0, 310, duration=60)) == [False, False]


def test_an_entry_is_readable_once_the_response_has_begun():
    assert reads(*at(claude(QUESTION), 0, 4.9, 5, duration=5)) == [False, False, True]


def test_without_a_duration_requests_at_one_time_read_each_other():
    assert reads(*at(claude(QUESTION), 0, 0)) == [False, True]


def test_without_times_no_time_passes():
    assert reads(sent(claude(QUESTION), duration=5), sent(claude(QUESTION), duration=5)) == [False, True]


@pytest.mark.parametrize("body", [claude(QUESTION), gpt(QUESTION, system=LONG)], ids=["claude", "gpt"])
def test_each_partition_keeps_entries_of_its_own(body):
    assert reads(*(sent(body, partition=each) for each in "abab")) == [False, False, True, True]


def test_a_cache_key_is_a_boundary_from_gpt_5_6_on():
    for model, expected in ("gpt-5.4", True), ("gpt-5.6-sol", False):
        assert reads(*(gpt(QUESTION, model, LONG, prompt_cache_key=key) for key in "ab")) == [False, expected]


def test_a_given_lifetime_serves_only_where_the_request_names_none():
    for body, expected in (gpt(QUESTION, "glm-4.6"), False), (claude(QUESTION, HOURLY), True):
        engine = Engine(lifetime=60)
        steps = [step for exchange in at(body, 0, 61) for step in engine.simulate_all([exchange])[0]]
        assert (steps[1].predicted.read > 0) is expected


def test_what_lies_beyond_the_horizon_is_neither_a_parent_nor_a_miss():
    def second_turn(pause):
        engine = Engine(horizon=3600)
        engine.simulate_all([sent(claude(rolling(chat(1))), NOON)])
        [[step]] = engine.simulate_all([sent(claude(rolling(chat(2))), NOON + pause)])
        return step.parent is not None, step.miss and step.miss.cause

    assert second_turn(3600) == (True, "expired")
    assert second_turn(3601) == (False, None)
