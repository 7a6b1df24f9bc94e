import asyncio
from functools import partial

import litellm
import pytest
from application import BEDROCK_CLAUDE, CLAUDE, GPT, KEY, MARKED_STATIC, PROVIDER, STATIC, chat_loop, responses_loop

litellm.telemetry = False

AWS = {"aws_access_key_id": "dummy", "aws_secret_access_key": KEY, "aws_region_name": "us-east-1"}
ROUTES = {
    "anthropic": (f"anthropic/{CLAUDE}", MARKED_STATIC, {"api_key": KEY}),
    "openai": (f"openai/{GPT}", STATIC, {"api_key": KEY}),
    "bedrock": (f"bedrock/converse/{BEDROCK_CLAUDE}", MARKED_STATIC, AWS),
}


def acompletion(**arguments):
    return asyncio.run(litellm.acompletion(**arguments))


@pytest.mark.parametrize("complete", [litellm.completion, acompletion])
@pytest.mark.parametrize("route", ROUTES)
def test_completion(route, complete):
    model, system, credentials = ROUTES[route]
    assert "sunny" in chat_loop(partial(complete, api_base=PROVIDER, **credentials), model, system)


def test_responses():
    assert "sunny" in responses_loop(partial(litellm.responses, api_base=PROVIDER, api_key=KEY), f"openai/{GPT}")


@pytest.mark.parametrize("complete", [litellm.completion, acompletion])
def test_mock_response(complete):
    call = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    mocks = iter([{"mock_tool_calls": [call]}, {"mock_response": "It is sunny."}])
    assert "sunny" in chat_loop(lambda **arguments: complete(**arguments, **next(mocks)))
