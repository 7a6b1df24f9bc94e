import os
from concurrent.futures import ThreadPoolExecutor

import httpcore2
import httpx2
import pytest

from prefix_snapshot._offline import Offline, StandIn
from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.conftest import NO_CERTIFICATES, LeftTheMachine
from tests.offline.samples import ASK_CLAUDE


def ask(client):
    return client.post("https://gateway.example/v1/messages", json=ASK_CLAUDE).json()


def test_stopping_restores_the_transport_and_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "")
    before = dict(os.environ), httpcore2.ConnectionPool.handle_request
    offline = Offline(StandIn)

    offline.start()
    supplied = os.environ["ANTHROPIC_API_KEY"], os.environ["OPENAI_API_KEY"]
    offline.stop()

    assert all(supplied)
    assert (dict(os.environ), httpcore2.ConnectionPool.handle_request) == before


def test_real_keys_are_out_of_a_childs_reach_and_come_back(monkeypatch):
    names = "ANTHROPIC_API_KEY", "GEMINI_API_KEY"
    for name in names:
        monkeypatch.setenv(name, "set before")
    monkeypatch.delenv("XAI_API_KEY", raising=False)
    offline = Offline(StandIn)

    offline.start()
    during = {os.environ.get(name) for name in (*names, "XAI_API_KEY")}
    os.environ["OPENAI_API_KEY"] = "set meanwhile"
    offline.stop()

    assert during == {"prefix-snapshot-offline", None}
    assert [*map(os.environ.get, names), os.environ.pop("OPENAI_API_KEY")] == ["set before"] * 2 + ["set meanwhile"]


def test_the_innermost_answers(http, stand_in):
    stand_in.reply("outer")
    inner = StandIn()
    inner.reply("inner")
    offline = Offline(lambda: inner)

    offline.start()
    first = ask(http)
    offline.stop()

    assert [reply["content"][0]["text"] for reply in (first, ask(http))] == ["inner", "outer"]


def test_a_patch_that_a_mocking_library_puts_back_after_the_stop_does_nothing(monkeypatch):
    offline = Offline(StandIn)
    offline.start()
    saved = httpcore2.ConnectionPool.handle_request
    offline.stop()
    monkeypatch.setattr(httpcore2.ConnectionPool, "handle_request", saved)

    with httpx2.Client(verify=NO_CERTIFICATES) as client, pytest.raises(LeftTheMachine):
        ask(client)


def test_ids_differ_within_a_test_and_repeat_in_the_next(http):
    first_test = [ask(http)["id"] for _ in range(2)]
    fresh = StandIn()
    offline = Offline(lambda: fresh)

    offline.start()
    next_test = [ask(http)["id"] for _ in range(2)]
    offline.stop()

    assert first_test == next_test
    assert len(set(first_test)) == 2


def test_threads_share_the_queue(http, stand_in):
    for number in range(20):
        stand_in.reply(f"{number:02}")

    with ThreadPoolExecutor(4) as pool:
        texts = [reply["content"][0]["text"] for reply in pool.map(ask, [http] * 21)]

    assert sorted(texts) == [*(f"{number:02}" for number in range(20)), FIXED_REPLY]


def test_the_stand_in_shows_two_names():
    assert [name for name in dir(StandIn()) if not name.startswith("_")] == ["call_tool", "reply"]


def test_a_wrong_answer_fails_where_it_is_queued():
    with pytest.raises(TypeError, match=r"use json\.dumps"):
        StandIn().reply({"solved": True})
    with pytest.raises(TypeError, match="as a mapping"):
        StandIn().call_tool("find_order", '{"order": "A1"}')
    with pytest.raises(TypeError, match="not JSON serializable"):
        StandIn().call_tool("find_order", {"order": object()})
