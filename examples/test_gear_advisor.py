"""The clock is in every request, yet the snapshot is stable and the cache is read: the context comes last."""

import pytest
from openai import OpenAI

from examples.gear_advisor import GearAdvisor

pytestmark = pytest.mark.prefix_snapshot(name="gear-advisor")


def test_each_turn_reads_the_one_before(prefix_provider, prefix_cache):
    prefix_provider.reply("Where are you going, and in which season?")
    prefix_provider.reply("Will you carry it yourself?")
    prefix_provider.reply("Take a synthetic bag with a comfort temperature of zero degrees.")
    advisor = GearAdvisor(OpenAI(), country="Ireland")

    advisor.ask("Which sleeping bag do I need?")
    advisor.ask("Scotland, in May.")
    answer = advisor.ask("No, it goes in the canoe.")

    assert "synthetic" in answer
    assert prefix_cache.hit_rate > 0.6


def test_visitors_share_the_prompt(prefix_provider, prefix_cache):
    GearAdvisor(OpenAI(), country="Ireland").ask("How big a pack do I need for a weekend?")
    GearAdvisor(OpenAI(), country="Chile").ask("Boots or trail shoes?")

    assert prefix_cache.hit_rate > 0.45
