import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.providers.support import answered, errors, gateway, reads
from tests.reviewing import POLICY, chat, predicted

INTERACTIONS = "https://gemini.test/v1beta/interactions"


def interaction(steps, system=POLICY * 2, **fields):
    return {"model": "gemini-2.5-flash", "system_instruction": system, "input": steps, **fields}


def test_an_interaction_caches_its_system_instruction():
    requests = interaction(chat(1)), interaction(chat(2)), interaction(chat(3), f"Be kind. {POLICY * 2}")
    assert (errors(*requests), reads(*requests)) == (["system-changed"], [False, True, False])


def test_a_stored_interaction_is_read_through_its_id():
    first = answered(interaction(POLICY * 2, system="Be kind."), "i1", INTERACTIONS)
    second = Exchange(INTERACTIONS, interaction("Why?", system="Be kind.", previous_interaction_id="i1"))
    written, has_child = predicted(first, second)
    assert has_child.read == written.total


@pytest.mark.parametrize(("host", "read"), [("generativelanguage", True), ("us-central1-aiplatform", False)])
def test_the_minimum_is_higher_on_vertex(host, read):
    url = f"https://{host}.googleapis.com/v1/models/gemini-3.1-pro-preview:generateContent"
    request = Exchange(url, {"contents": [{"parts": [{"text": POLICY * 3}]}]})
    assert reads(request, request) == [False, read]


def test_a_marker_through_openrouter_lives_five_minutes():
    requests = [gateway(turns, "google/gemini-2.5-flash", "https://openrouter.ai/api/v1") for turns in (1, 2, 3)]
    for request, time in zip(requests, (1000, 1200, 1600), strict=True):
        request.body["messages"][0]["content"][0]["text"] *= 2
        request.time = time
    assert reads(*requests) == [False, True, False]
