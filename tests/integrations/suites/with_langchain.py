import asyncio

import pytest
from application import CLAUDE, GPT, KEY, MARKED_STATIC, PROVIDER, QUESTION, STATIC, weather
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI

AGENTS = {
    "messages": (ChatAnthropic(model=CLAUDE, api_key=KEY, base_url=PROVIDER), SystemMessage(MARKED_STATIC)),
    "chat": (ChatOpenAI(model=GPT, api_key=KEY, base_url=PROVIDER, use_responses_api=False), STATIC),
    "responses": (ChatOpenAI(model=GPT, api_key=KEY, base_url=PROVIDER, use_responses_api=True), STATIC),
}


@pytest.fixture(params=AGENTS)
def agent(request):
    model, system = AGENTS[request.param]
    return create_agent(model, [weather], system_prompt=system)


def test_sync(agent):
    assert "sunny" in agent.invoke({"messages": [QUESTION]})["messages"][-1].text


def test_async(agent):
    assert "sunny" in asyncio.run(agent.ainvoke({"messages": [QUESTION]}))["messages"][-1].text
