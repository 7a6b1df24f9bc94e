"""The stand-in behind a proxy that may run for hours."""

import json
import tracemalloc

import pytest

from prefix_snapshot._offline import memory
from prefix_snapshot._offline.provider import Provider
from prefix_snapshot._offline.wire import describe_call
from tests.reviewing import MARK, POLICY, assistant, text, user

CALL = describe_call("POST", "https://api.anthropic.com/v1/messages", [])


@pytest.fixture
def ask():
    provider = Provider(is_long_lived=True)

    def ask(*messages):
        request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "system": [text(POLICY, True)], "messages": messages}
        return json.loads(provider.answer(CALL, json.dumps(request | MARK).encode()).body)

    return ask


def test_entries_expire_by_the_clock(ask, monkeypatch):
    reads = []
    for second in 0, 290, 600:
        monkeypatch.setattr(memory.time, "time", lambda second=second: 1e9 + second)
        reads.append(ask(user("Hi"))["usage"]["cache_read_input_tokens"] > 0)
    assert reads == [False, True, False]


def test_a_conversation_goes_on_past_200_turns_and_keeps_its_cache(ask, monkeypatch):
    monkeypatch.setattr(memory, "_KEPT_BYTES", 50_000)
    history, writes = [], []
    for _ in range(220):
        answer = ask(*history, user("Go on."))
        history += [user("Go on."), assistant(answer["content"][0]["text"])]
        writes.append(answer["usage"]["cache_creation_input_tokens"])
    assert max(writes[1:]) < 50


def test_memory_stays_flat_and_ids_stay_unique(ask, monkeypatch):
    monkeypatch.setattr(memory, "_KEPT_BYTES", 100_000)
    ids, sizes = set(), []
    tracemalloc.start()
    try:
        for number in range(600):
            ask(user(f"{number} {POLICY * 4}"))
            ids.add(ask(user("Hi"))["id"])
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert len(ids) == 600
    assert max(sizes[300:]) < 1.2 * max(sizes[:300])
