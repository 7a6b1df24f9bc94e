import pytest
from application import CLAUDE, DESCRIPTION, GPT, KEY, PROVIDER, QUESTION, STATIC, weather
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.test import TestModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider


def scripted(messages, info):
    return ModelResponse([TextPart("It is sunny.") if messages[1:] else ToolCallPart("weather", {"city": "Oslo"})])


CACHING = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
MODELS = {
    "TestModel": TestModel(custom_output_text="It is sunny."),
    "FunctionModel": FunctionModel(scripted),
    "messages": AnthropicModel(CLAUDE, provider=AnthropicProvider(api_key=KEY, base_url=PROVIDER), settings=CACHING),
    "chat": OpenAIChatModel(GPT, provider=OpenAIProvider(api_key=KEY, base_url=PROVIDER)),
    "responses": OpenAIResponsesModel(GPT, provider=OpenAIProvider(api_key=KEY, base_url=PROVIDER)),
}


@pytest.mark.parametrize("model", MODELS)
def test_agent(model):
    agent = Agent(MODELS[model], instructions=STATIC, tools=[weather], model_settings={"max_tokens": 64})
    assert "sunny" in agent.run_sync(QUESTION).output


def test_an_output_tool_in_a_stream():
    class Weather(BaseModel):
        __doc__ = DESCRIPTION
        city: str

    def locate() -> str:
        return "Oslo"

    agent = Agent(TestModel(), system_prompt=STATIC, tools=[locate], output_type=Weather)
    assert agent.run_stream_sync(QUESTION).get_output().city
