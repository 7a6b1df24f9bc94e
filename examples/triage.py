"""A one-shot call. The system prompt has no dynamic part, so all of it is marked."""

from typing import Literal

from anthropic import Anthropic
from pydantic import BaseModel

from examples import prompts
from prefix_snapshot.layout import split_system


class Triage(BaseModel):
    queue: Literal["delivery", "returns", "billing", "warranty", "advice", "other"]
    urgent: bool


def triage(client: Anthropic, message: str) -> Triage | None:
    reply = client.messages.parse(
        model="claude-haiku-5-5",
        max_tokens=100,
        system=split_system(prompts.load("triage")),
        messages=[{"role": "user", "content": message}],
        output_format=Triage,
    )
    return reply.parsed_output
