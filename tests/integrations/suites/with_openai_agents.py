import uuid

import pytest
from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, function_tool
from application import GPT, KEY, PROVIDER, QUESTION, STATIC, weather
from openai import AsyncOpenAI


@pytest.mark.parametrize("kind", [OpenAIResponsesModel, OpenAIChatCompletionsModel])
def test_agent(kind):
    model = kind(GPT, AsyncOpenAI(api_key=KEY, base_url=PROVIDER))
    # The framework makes up such a key for each run, but only when it talks to OpenAI's own host.
    settings = ModelSettings(extra_args={"prompt_cache_key": f"agents-sdk:run:{uuid.uuid4().hex}"})
    agent = Agent("Weather", instructions=STATIC, model=model, model_settings=settings, tools=[function_tool(weather)])
    assert "sunny" in Runner.run_sync(agent, QUESTION).final_output
