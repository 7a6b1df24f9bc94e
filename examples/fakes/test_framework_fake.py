"""No set-up: a framework's fake model is recorded, with its tools. This one needs `pip install langchain`."""

import pytest

agents = pytest.importorskip("langchain.agents")
models = pytest.importorskip("langchain_core.language_models")


def stock(product: str) -> int:
    """Count the items of a product in the warehouse."""
    return 3


def stock_agent(model):
    return agents.create_agent(model, [stock], system_prompt="You say what is in stock, and never guess.")


class FakeModel(models.GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_answers():
    agent = stock_agent(FakeModel(messages=iter(["Three are left."])))

    assert agent.invoke({"messages": ["Any stoves?"]})["messages"][-1].text == "Three are left."
