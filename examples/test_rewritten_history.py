"""Two ways to lose the cached history in the middle of a conversation: by accident, and on purpose."""

import pytest
from anthropic import Anthropic

from examples.support_agent import SupportAgent


class ThriftyAgent(SupportAgent):
    """Shortens old questions to save tokens. Everything after the first cut is paid for again."""

    def ask(self, question):
        for message in self.history[:-2]:
            if isinstance(message["content"], str):
                message["content"] = message["content"][:40]
        return super().ask(question)


# With `enabled=False` the test stays out of the store, and its findings do not fail it.
@pytest.mark.prefix_snapshot(enabled=False)
def test_an_edit_to_the_history_is_caught(prefix_provider, prefix_cache):
    agent = ThriftyAgent(Anthropic(), customer="C-17")

    agent.ask("I ordered a tent for a trip next month, and I wonder whether it will come in time.")
    agent.ask("The order is A1042.")
    agent.ask("Can it be sent by express?")

    [finding] = prefix_cache.findings
    assert (finding.rule, finding.request, finding.cause) == ("messages-changed", 3, "truncation")
    assert finding.path.startswith("messages[0]")


@pytest.mark.prefix_snapshot(name="support-agent")
def test_a_compaction_is_declared(prefix_provider, prefix_cache):
    prefix_provider.reply("Unused boots can be returned within 30 days.")
    prefix_provider.reply("Trying them on indoors is fine.")
    agent = SupportAgent(Anthropic(), customer="C-17")
    agent.ask("Can I return boots?")
    agent.ask("I wore them at home for an hour.")

    with prefix_cache.invalidation("A summary replaces the history of a long chat"):
        agent.compact("The customer wants to return boots that were tried on indoors.")
        agent.ask("How do I get a label?")
    agent.ask("Thank you.")

    assert prefix_cache.findings == []
