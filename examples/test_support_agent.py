"""Ordinary tests. `--prefix-snapshot` also compares what they send with `snapshots/`.

`prefix_provider` stands in for the API, so they need no key and no network.
"""

import pytest
from anthropic import Anthropic

from examples.support_agent import SupportAgent

pytestmark = pytest.mark.prefix_snapshot(name="support-agent")


def test_looks_up_an_order(prefix_provider):
    prefix_provider.call_tool("find_order", {"order": "A1042"})
    prefix_provider.reply("Your tent is on its way.")

    answer = SupportAgent(Anthropic(), customer="C-17").ask("Where is order A1042?")

    assert answer == "Your tent is on its way."


def test_a_longer_conversation_reads_most_of_its_input_from_the_cache(prefix_provider, prefix_cache):
    prefix_provider.call_tool("find_order", {"order": "A1042"})
    prefix_provider.reply("It is late, so I can refund the shipping fee of 5 euros. Shall I?")
    prefix_provider.call_tool("refund", {"order": "A1042", "euros": 5})
    prefix_provider.reply("Done. It takes up to five working days to appear.")
    agent = SupportAgent(Anthropic(), customer="C-17")

    agent.ask("Order A1042 should have come last week.")
    agent.ask("Yes, please.")

    assert agent.refunds == [{"order": "A1042", "euros": 5}]
    assert prefix_cache.hit_rate > 0.7


def test_customers_share_the_static_block(prefix_provider, prefix_cache):
    for customer in "C-17", "C-18":
        SupportAgent(Anthropic(), customer).ask("Can I return boots?")

    # The first request writes the cache, and the second reads it although its dynamic block differs.
    assert prefix_cache.hit_rate > 0.45
