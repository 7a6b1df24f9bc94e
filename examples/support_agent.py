"""A Claude agent with tools: a marked STATIC block, an unmarked dynamic block, and rolling markers on the history."""

import json
from datetime import date
from typing import Any

from anthropic import Anthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock

from examples import prompts
from prefix_snapshot.layout import mark_recent_messages, split_system

MODEL = "claude-sonnet-4-6"
TOOLS: list[ToolParam] = [
    {
        "name": "find_order",
        "description": "Look up an order's status, items and total.",
        "input_schema": {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]},
    },
    {
        "name": "refund",
        "description": "Refund part or all of an order to the original means of payment.",
        "input_schema": {
            "type": "object",
            "properties": {"order": {"type": "string"}, "euros": {"type": "number"}},
            "required": ["order", "euros"],
        },
    },
]
ORDERS = {"A1042": {"status": "shipped", "items": ["Two-person tent"], "euros": 189}}


class SupportAgent:
    def __init__(self, client: Anthropic, customer: str) -> None:
        self.client = client
        self.history: list[MessageParam] = []
        self.refunds: list[dict[str, Any]] = []
        # Made once for the conversation: the history is cached behind this block, and is lost whenever it changes.
        context = f"<dynamic_context>\nCustomer: {customer}\nToday: {date.today()}\n</dynamic_context>"
        self.system = split_system(f"{prompts.load('support')}\n{context}")

    def ask(self, question: str) -> str:
        self.history.append({"role": "user", "content": question})
        while True:
            reply = self.client.messages.create(
                model=MODEL,
                max_tokens=1024,
                tools=TOOLS,
                system=self.system,
                messages=mark_recent_messages(self.history, system=self.system, tools=TOOLS),
            )
            self.history.append({"role": "assistant", "content": reply.content})
            results = [self._run(block) for block in reply.content if block.type == "tool_use"]
            if not results:
                return "".join(block.text for block in reply.content if block.type == "text")
            self.history.append({"role": "user", "content": results})

    def compact(self, summary: str) -> None:
        """Put a summary in place of all but the last question and its answer. The cached history is lost, once."""
        self.history = [{"role": "user", "content": f"The conversation so far: {summary}"}, *self.history[-2:]]

    def _run(self, call: ToolUseBlock) -> ToolResultBlockParam:
        order = ORDERS.get(str(call.input["order"]))
        if order and call.name == "refund":
            self.refunds.append(call.input)
        outcome = "No such order" if order is None else "Refunded" if call.name == "refund" else json.dumps(order)
        return {"type": "tool_result", "tool_use_id": call.id, "content": outcome}
