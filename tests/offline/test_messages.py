import asyncio

import anthropic
import httpx2
import pytest

from prefix_snapshot._offline import refusals
from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.conftest import NO_CERTIFICATES
from tests.offline.samples import ASK_CLAUDE, CLAUDE, LONG_PROMPT, QUESTION, SCHEMAS, Ticket, marked

TOOLS = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]


def streamed(resource, **request):
    with resource.stream(**request) as stream:
        return stream.get_final_message()


@pytest.fixture(params=["plain", "stream", "beta", "beta stream"])
def create(request, claude):
    messages = claude.beta.messages if "beta" in request.param else claude.messages
    if "stream" in request.param:
        return lambda **changes: streamed(messages, **ASK_CLAUDE | changes)
    return lambda **changes: messages.create(**ASK_CLAUDE | changes)


def test_queued_answers_come_in_order_and_then_the_fixed_reply(create, stand_in):
    stand_in.call_tool("find_order", {"order": "A 1 é"})
    stand_in.reply("  It left\ntoday. ")

    call, text, fixed = (create(tools=TOOLS) for _ in range(3))

    assert call.stop_reason == "tool_use"
    assert (call.content[0].name, call.content[0].input) == ("find_order", {"order": "A 1 é"})
    assert (text.stop_reason, text.content[0].text) == ("end_turn", "  It left\ntoday. ")
    assert (fixed.model, fixed.content[0].text) == (CLAUDE, FIXED_REPLY)


def test_usage_shows_a_write_then_a_read_then_a_miss(create):
    cold, warm = (create(system=[marked(LONG_PROMPT)]).usage for _ in range(2))
    edited = create(system=[marked(LONG_PROMPT + " ")]).usage

    assert cold.cache_read_input_tokens == warm.cache_creation_input_tokens == edited.cache_read_input_tokens == 0
    assert warm.cache_read_input_tokens == cold.cache_creation_input_tokens > 1024
    assert 0 < warm.input_tokens == cold.input_tokens < 20
    assert warm.output_tokens > 0


def test_writes_are_split_by_lifetime(claude):
    usage = claude.messages.create(**ASK_CLAUDE, system=[marked(LONG_PROMPT, ttl="1h"), marked("Be brief.")]).usage

    long, short = usage.cache_creation.ephemeral_1h_input_tokens, usage.cache_creation.ephemeral_5m_input_tokens
    assert long > 1024 > short > 0
    assert long + short == usage.cache_creation_input_tokens


def test_a_warm_up_writes_the_cache_and_takes_no_queued_answer(claude, stand_in):
    stand_in.reply("Queued.")

    warm_up = claude.messages.create(**ASK_CLAUDE | {"max_tokens": 0}, system=[marked(LONG_PROMPT)])
    real = claude.messages.create(**ASK_CLAUDE, system=[marked(LONG_PROMPT)])

    assert warm_up.content == []
    assert real.content[0].text == "Queued."
    assert real.usage.cache_read_input_tokens > 0


@pytest.mark.parametrize(
    ("choice", "name", "arguments"),
    [
        ({"type": "tool", "name": "find_order"}, "find_order", {"order": "example"}),
        ({"type": "any"}, "finish", {"solved": True}),
    ],
)
def test_a_forced_tool_is_called(claude, choice, name, arguments):
    [block] = claude.messages.create(**ASK_CLAUDE, tools=TOOLS, tool_choice=choice).content

    assert (block.name, block.input) == (name, arguments)


def test_parse_gets_a_value_that_meets_constraints_which_the_sdk_moved_into_descriptions(claude):
    ticket = claude.messages.parse(**ASK_CLAUDE, output_format=Ticket).parsed_output

    assert [line.quantity for line in ticket.lines] == [2, 3]


def test_the_tool_runner_runs_a_queued_call(claude, stand_in):
    looked_up = []

    @anthropic.beta_tool
    def find_order(order: str) -> str:
        """Find an order."""
        looked_up.append(order)
        return "shipped"

    stand_in.call_tool("find_order", {"order": "A1"})

    final = claude.beta.messages.tool_runner(**ASK_CLAUDE, tools=[find_order]).until_done()

    assert looked_up == ["A1"]
    assert final.content[0].text == FIXED_REPLY


def test_an_async_client_streams(stand_in):
    async def ask():
        async with (
            anthropic.AsyncAnthropic(http_client=httpx2.AsyncClient(verify=NO_CERTIFICATES)) as client,
            client.messages.stream(**ASK_CLAUDE) as stream,
        ):
            return [text async for text in stream.text_stream]

    stand_in.reply("In two pieces")

    assert asyncio.run(ask()) == ["In ", "two ", "pieces"]


@pytest.mark.prefix_snapshot(enabled=False)
@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"system": [marked(f"Part {number}") for number in range(5)]}, "too-many-breakpoints"),
        ({"system": [marked("Short"), marked("Long", ttl="1h")]}, "ttl-order"),
        ({"system": [marked("")]}, "invalid-breakpoint"),
        ({"messages": []}, "messages: a value is required"),
    ],
)
def test_what_the_provider_rejects_gets_a_400_and_has_no_effect(claude, stand_in, changes, complaint):
    stand_in.reply("Queued.")

    with pytest.raises(anthropic.BadRequestError, match=complaint):
        claude.messages.create(**ASK_CLAUDE | changes)

    assert claude.messages.create(**ASK_CLAUDE).content[0].text == "Queued."
    assert refusals(stand_in) == []


def test_counting_tokens_agrees_with_usage_and_writes_nothing(claude):
    count = claude.messages.count_tokens(model=CLAUDE, messages=QUESTION, system=[marked(LONG_PROMPT)])
    usage = claude.messages.create(**ASK_CLAUDE, system=[marked(LONG_PROMPT)]).usage

    assert count.input_tokens == usage.cache_creation_input_tokens + usage.input_tokens


def test_claude_on_vertex(http):
    client = anthropic.AnthropicVertex(region="us-east5", project_id="shop", access_token="none", http_client=http)

    assert client.messages.create(**ASK_CLAUDE).model == CLAUDE
    assert streamed(client.messages, **ASK_CLAUDE).content[0].text == FIXED_REPLY
    assert client.messages.count_tokens(model=CLAUDE, messages=QUESTION).input_tokens > 0
