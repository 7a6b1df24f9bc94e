import uuid

import pytest
from agents import (
    Agent,
    Model,
    ModelResponse,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    Runner,
    Usage,
    function_tool,
)
from application import GPT, KEY, PROVIDER, QUESTION, STATIC, weather
from openai import AsyncOpenAI
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText


@pytest.mark.parametrize("kind", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
def test_agent(kind):
    model = kind(GPT, AsyncOpenAI(api_key=KEY, base_url=PROVIDER))
    # The framework makes up such a key for each run, but only when it talks to OpenAI's own host.
    settings = ModelSettings(extra_args={"prompt_cache_key": f"agents-sdk:run:{uuid.uuid4().hex}"})
    agent = Agent("Weather", instructions=STATIC, model=model, model_settings=settings, tools=[function_tool(weather)])
    assert "sunny" in Runner.run_sync(agent, QUESTION).final_output


def test_a_fake_model():
    call = ResponseFunctionToolCall(type="function_call", call_id="1", name="weather", arguments='{"city": "Oslo"}')
    text = ResponseOutputText(type="output_text", text="It is sunny.", annotations=[])
    replies = [
        call,
        ResponseOutputMessage(id="2", type="message", role="assistant", status="completed", content=[text]),
    ]

    class Scripted(Model):
        stream_response = None

        async def get_response(self, *arguments, **options):
            return ModelResponse([replies.pop(0)], Usage(), None)

    agent = Agent("Weather", instructions=STATIC, model=Scripted(), tools=[function_tool(weather)])
    assert "sunny" in Runner.run_sync(agent, QUESTION).final_output
