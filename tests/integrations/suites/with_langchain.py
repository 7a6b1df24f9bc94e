import asyncio

import pytest
from application import CLAUDE, GPT, KEY, MARKED_STATIC, PROVIDER, QUESTION, STATIC, weather
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI

AGENTS = {
    "messages": (ChatAnthropic(model=CLAUDE, api_key=KEY, base_url=PROVIDER), SystemMessage(MARKED_STATIC)),
    "chat": (ChatOpenAI(model=GPT, api_key=KEY, base_url=PROVIDER, use_responses_api=False), STATIC),
    "responses": (ChatOpenAI(model=GPT, api_key=KEY, base_url=PROVIDER, use_responses_api=True), STATIC),
}


class DropsItsTools(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class PassesItsToolsOn(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self.bind(tools=tools)

    def _generate(self, messages, *arguments, **options):
        return ChatResult(generations=[ChatGeneration(message=next(self.messages))])


# They live until Python exits, as a module's own fake does.
FAKES = []


@pytest.fixture(params=[*AGENTS, DropsItsTools, PassesItsToolsOn])
def agent(request):
    if request.param in AGENTS:
        model, system = AGENTS[request.param]
    else:
        call = AIMessage("", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "call_1"}])
        model, system = request.param(messages=iter([call, AIMessage("It is sunny.")])), STATIC
        FAKES.append(model)
    return create_agent(model, [weather], system_prompt=system)


def test_sync(agent):
    assert "sunny" in agent.invoke({"messages": [QUESTION]})["messages"][-1].text


def test_async(agent):
    assert "sunny" in asyncio.run(agent.ainvoke({"messages": [QUESTION]}))["messages"][-1].text
