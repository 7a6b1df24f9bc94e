"""The output schema is part of the prefix: a new queue in `Triage` fails these tests, as an edit to the prompt does."""

import pytest
from anthropic import Anthropic

from examples.triage import Triage, triage

pytestmark = pytest.mark.prefix_snapshot(name="triage")


def test_sorts_a_message(prefix_provider):
    prefix_provider.reply('{"queue": "warranty", "urgent": true}')

    assert triage(Anthropic(), "My stove smells of gas.") == Triage(queue="warranty", urgent=True)


def test_every_message_after_the_first_reads_the_prompt_from_the_cache(prefix_provider, prefix_cache):
    client = Anthropic()

    # With nothing queued, the stand-in makes up a reply that fits the schema.
    for message in "Where is my parcel?", "I was charged twice.", "Do these boots run small?", "The zip broke.":
        assert triage(client, message) is not None

    assert prefix_cache.hit_rate > 0.7
