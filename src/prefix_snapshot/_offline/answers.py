"""What the stand-in says, apart from any wire format."""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._offline.schema_sample import sample

FIXED_REPLY = "This is a fixed reply from the offline stand-in."
CREATED = 1_767_225_600
"""A constant, so that equal requests get equal replies."""

_CHARACTERS_PER_TOKEN = 4
_FINISHING = re.compile(
    r"final|finish|submit|terminate|(?:^|_)(?:done|end|stop|exit|answer|respond|complet(?:e|ed|ion))(?:$|_)",
    re.IGNORECASE,
)
_FORCED_ROUNDS = 5


class ToolCall(NamedTuple):
    name: str
    arguments: str
    """As JSON."""


class Demands(NamedTuple):
    """What a request requires of its answer."""

    tools: Mapping[str, Any]
    """Argument schemas by name, of the tools that may be called."""
    forced_tools: Mapping[str, Any]
    """Those of which one must be called."""
    schema: Any
    """The schema that the text must satisfy, or None for free text."""
    warm_up: bool = False
    """The request only writes the cache, and gets no answer."""


class Turn(NamedTuple):
    id: str
    model: str
    answer: str | ToolCall | None
    usage: Usage
    long_write: int
    """How many of the written tokens get the provider's longer lifetime."""

    @property
    def output_tokens(self) -> int:
        text = "".join(self.answer or "")
        return -(-len(text) // _CHARACTERS_PER_TOKEN)


def fixed_answer(demands: Demands, rounds: int) -> str | ToolCall:
    """`rounds` counts the fixed answers that have failed to end the agent's loop."""
    forced = list(demands.forced_tools)
    finishing = [name for name in forced or demands.tools if _FINISHING.search(name)]
    # Most frameworks that force a call on every turn list the tool that ends the loop last.
    candidates = (finishing or forced) if rounds else forced[-1:]
    if candidates and rounds < _FORCED_ROUNDS:
        name = candidates[(rounds - 1) % len(candidates)]
        return ToolCall(name, json.dumps(sample(demands.tools.get(name) or {"type": "object"})))
    return FIXED_REPLY if demands.schema is None else json.dumps(sample(demands.schema))


def pieces(text: str) -> list[str]:
    """A word to each stream event, so that code which joins deltas has something to join."""
    return re.findall(r"\S+\s*|\s+", text)
