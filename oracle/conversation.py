"""Requests in no wire format, and a seeded source of them."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, Literal

Json = dict[str, Any]
Kind = Literal["tool", "system", "user", "assistant", "call", "result"]
PROSE: tuple[Kind, ...] = ("system", "user", "assistant", "result")

_WORDS = (
    "order parcel refund invoice depot courier ledger voucher pallet customs weight address label return stock "
    "check send hold quote confirm before after every unless with the a of "
    'café naïve Größe 返金 注文 😀 "quoted" C:\\dir'
)


@dataclass(frozen=True)
class Part:
    """What the product calls a block."""

    kind: Kind
    tail: str
    """The string that the server renders last: a tool's description, a call's id, or else the text."""
    name: str = ""
    """The name of a tool or of the tool called, or the id of the call that a result answers."""
    data: Json = field(default_factory=dict)
    """A tool's schema or a call's arguments."""
    deferred: bool = False


@dataclass(frozen=True)
class Request:
    parts: tuple[Part, ...]
    style: frozenset[str] = frozenset()
    """Ways to write the request other than the usual one; see wire.py."""

    def indexes(self, *kinds: Kind) -> list[int]:
        return [index for index, part in enumerate(self.parts) if part.kind in kinds]

    def spliced(self, start: int, end: int, *parts: Part) -> "Request":
        return replace(self, parts=(*self.parts[:start], *parts, *self.parts[end:]))

    def edited(self, index: int, **changes: Any) -> "Request":
        return self.spliced(index, index + 1, replace(self.parts[index], **changes))


def prose(random: Random, lines: int = 1) -> str:
    return "\n".join(" ".join(random.choices(_WORDS.split(), k=random.randint(3, 6))) + "." for _ in range(lines))


def new_id(random: Random, start: str) -> str:
    return f"{start}_{random.getrandbits(40):010x}"


def new_tool(random: Random) -> Part:
    properties = {name: {"type": "string"} for name in random.sample(["order", "depot", "label", "reason"], 2)}
    return Part("tool", prose(random), new_id(random, "tool"), {"type": "object", "properties": properties})


def first_request(random: Random) -> Request:
    """Tools, system text and some history. It ends with a question or a tool result."""
    tools = [new_tool(random) for _ in range(random.randint(2, 4))]
    parts = [*tools, *(Part("system", prose(random, random.randint(5, 8))) for _ in range(random.randint(1, 2)))]
    turns = [True, False, *random.choices([True, False], k=random.randint(0, 1))]
    for uses_tools in random.sample(turns, len(turns)):
        parts.append(Part("user", prose(random, random.randint(1, 3))))
        parts += _tool_round(random, tools) if uses_tools else []
        parts.append(Part("assistant", prose(random, random.randint(1, 3))))
    parts.append(Part("user", prose(random, 2)))
    return Request((*parts, *(_tool_round(random, tools) if random.random() < 0.3 else [])))


def next_turn(random: Random, request: Request) -> Request:
    return replace(request, parts=(*request.parts, Part("assistant", prose(random)), Part("user", prose(random))))


def _tool_round(random: Random, tools: list[Part]) -> list[Part]:
    calls = [
        Part("call", new_id(random, "call"), tool.name, {name: prose(random) for name in tool.data["properties"]})
        for tool in random.sample(tools, random.randint(1, 2))
    ]
    return [*calls, *(Part("result", prose(random, 2), call.tail) for call in calls)]
