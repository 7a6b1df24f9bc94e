"""Parts of a request that a framework's real models send, beside instructions and function tools."""

from contextlib import suppress

import agents
import pydantic_ai
from pydantic_ai.capabilities import NativeTool
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

EDITED = False


class Stop(Exception):
    pass


class FakeModel(agents.Model):
    async def get_response(self, *args, **kwargs):
        raise Stop

    def stream_response(self, *args, **kwargs):
        raise Stop


def run(**settings):
    with suppress(Stop):
        agents.Runner.run_sync(agents.Agent("shop", instructions="Be brief.", model=FakeModel(), **settings), "Hi")


@agents.function_tool
def find_order(order: str) -> str:
    """Look up an order."""
    return order


def test_a_native_tool():
    model = FunctionModel(lambda messages, info: ModelResponse([TextPart("Hello")]))
    capabilities = [NativeTool(pydantic_ai.WebSearchTool())] if EDITED else []
    pydantic_ai.Agent(model, instructions="Search first.", capabilities=capabilities).run_sync("Hi")


def test_a_stored_prompt():
    run(prompt={"id": "pmpt_b" if EDITED else "pmpt_a"})


def test_a_namespace():
    run(tools=agents.tool_namespace(name="shop", description="Parcels" if EDITED else "Orders", tools=[find_order]))
