"""What a test sees of the stand-in."""

import json
from collections.abc import Mapping
from typing import Any

from prefix_snapshot._offline.answers import ToolCall
from prefix_snapshot._offline.provider import Provider


class StandIn:
    """One test's provider. Each queued answer serves one request, in order; after them a fixed reply serves."""

    def __init__(self) -> None:
        self._provider = Provider()

    def reply(self, text: str) -> None:
        """Queue an answer that consists of `text`."""
        if not isinstance(text, str):
            raise TypeError(
                f"reply() takes a string, not {type(text).__name__}; use json.dumps() for structured output"
            )
        self._provider.queue.append(text)

    def call_tool(self, name: str, arguments: Mapping[str, Any]) -> None:
        """Queue an answer that calls the tool `name`."""
        if not isinstance(arguments, Mapping):
            raise TypeError(f"call_tool() takes the arguments as a mapping, not {type(arguments).__name__}")
        self._provider.queue.append(ToolCall(name, json.dumps(dict(arguments))))


def provider_of(stand_in: StandIn) -> Provider:
    return stand_in._provider


def refusals(stand_in: StandIn) -> list[str]:
    """A message for each route that was kept off the network but not answered."""
    return list(provider_of(stand_in).refusals)


def rejections(stand_in: StandIn) -> dict[str, str | None]:
    """Why requests got the 400 that a provider would give, each with the rule that reports it, if one does."""
    return provider_of(stand_in).rejections
