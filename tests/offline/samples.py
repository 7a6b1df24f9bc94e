from typing import Literal

from pydantic import BaseModel, Field

CLAUDE = "claude-sonnet-4-6"
GPT = "gpt-6.1-sol"
LONG_PROMPT = "Answer questions about orders, and quote the policy. " * 200
QUESTION = [{"role": "user", "content": "Where is my order?"}]
ASK_CLAUDE = {"model": CLAUDE, "max_tokens": 100, "messages": QUESTION}
ASK_CHAT = {"model": GPT, "messages": QUESTION}
ASK_RESPONSES = {"model": GPT, "input": QUESTION}

ORDER_SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
DONE_SCHEMA = {"type": "object", "properties": {"solved": {"type": "boolean"}}, "required": ["solved"]}
SCHEMAS = {"find_order": ORDER_SCHEMA, "finish": DONE_SCHEMA}


class Line(BaseModel):
    sku: str = Field(pattern=r"^[A-Z]{3}-\d{4}$")
    quantity: int = Field(ge=2, le=9)


class Ticket(BaseModel):
    urgency: Literal["low", "high"]
    confidence: float = Field(gt=0, lt=1, description="How sure the model is")
    lines: list[Line] = Field(min_length=2)
    duplicate_of: "Ticket | None"


def marked(text, **marker):
    return {"type": "text", "text": text, "cache_control": {"type": "ephemeral", **marker}}
