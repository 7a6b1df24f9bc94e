"""The most common cache bug, and its fix: the hit rate of five requests, before and after moving a timestamp."""

from datetime import datetime, timedelta

import pytest
from anthropic import Anthropic

from examples import prompts
from prefix_snapshot.layout import split_system, with_dynamic_context

pytestmark = pytest.mark.prefix_snapshot(enabled=False)

REQUEST = {
    "model": "claude-sonnet-4-6",
    "max_tokens": 1024,
    "messages": [{"role": "user", "content": "Can I still return my boots?"}],
}


def five_timestamps():
    return [f"Time: {datetime.now() + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S}" for seconds in range(5)]


def test_before_the_timestamp_is_in_the_static_block(prefix_provider, prefix_cache):
    client = Anthropic()

    for timestamp in five_timestamps():
        client.messages.create(**REQUEST, system=split_system(f"{timestamp}\n\n{prompts.load('support')}"))

    assert prefix_cache.hit_rate == 0
    assert {(finding.rule, finding.cause) for finding in prefix_cache.findings} == {("volatile-prefix", "clock")}


def test_after_it_follows_the_last_marker(prefix_provider, prefix_cache):
    client = Anthropic()
    request = REQUEST | {"system": split_system(prompts.load("support"))}

    for timestamp in five_timestamps():
        client.messages.create(**with_dynamic_context(request, timestamp))

    # The first request of five has to write the cache, so 0.8 is the most there is.
    assert prefix_cache.hit_rate > 0.75
    assert prefix_cache.findings == []
