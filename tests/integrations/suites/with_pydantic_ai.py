import pytest
from application import CLAUDE, GPT, KEY, PROVIDER, QUESTION, STATIC, weather
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

CACHING = {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
MODELS = {
    "messages": AnthropicModel(CLAUDE, provider=AnthropicProvider(api_key=KEY, base_url=PROVIDER), settings=CACHING),
    "chat": OpenAIChatModel(GPT, provider=OpenAIProvider(api_key=KEY, base_url=PROVIDER)),
    "responses": OpenAIResponsesModel(GPT, provider=OpenAIProvider(api_key=KEY, base_url=PROVIDER)),
}


@pytest.mark.parametrize("model", MODELS)
def test_agent(model):
    agent = Agent(MODELS[model], instructions=STATIC, tools=[weather], model_settings={"max_tokens": 64})
    assert "sunny" in agent.run_sync(QUESTION).output
