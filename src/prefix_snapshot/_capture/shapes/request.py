"""Sorts a call's arguments into the parts of a request."""

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.plain import is_mock, is_omitted, plain
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import SCALARS, field, has, held, is_list, is_text, require_rereadable
from prefix_snapshot._core.exchange import Exchange, Json

Arguments = Iterable[tuple[str, Any]]
"""Names and values. The name is empty for a positional argument of an unknown signature."""

_MEANINGS = {
    "system": r"(\w+_)?(system|sys|developer)_(prompt|message|msg|text|instruction|content|block|part)s?"
    r"|system|(\w+_)?instructions|preamble|persona",
    "messages": r"(\w+_)?(messages|msgs|history)|conversation|contents|input|input_items|turns",
    "tools": r"(available_|function_|output_)?(tools|functions)"
    r"|(tools?|function)_(specs?|schemas?|defs|definitions|list|config|declarations)",
    "question": r"prompt|user|(user|human)_(prompt|message|msg|text|input|content|query)|question|query|message|task",
    "model": r"model(_name|_id)?",
    "output": r"(response|output|text)_(format|schema|model|type)",
    "options": r"config|options|kwargs|params",
    "payload": r"body|data|content",
    "receiver": r"self|cls",
}
_MEANING = re.compile("|".join(f"(?P<{meaning}>{names})" for meaning, names in _MEANINGS.items()))
_BODY_FIELDS = ("messages", "contents", "system_prompt", "system", "instructions")
_SLOTS = (*_BODY_FIELDS, "system_message", "system_instruction", "history", "input", "prompt", "tools", "model")
_SHORTEST_UNNAMED_SYSTEM = 200


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> str | None:
    found = _MEANING.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower())
    return found.lastgroup if found else None


def named(names: Sequence[str], args: Sequence[Any], kwargs: dict[str, Any]) -> list[tuple[str, Any]]:
    return [*((names[index] if index < len(names) else "", value) for index, value in enumerate(args)), *kwargs.items()]


def is_body(value: Any) -> bool:
    """Whether a dict or an object is a request as a whole."""
    return any(has(value, name) for name in _BODY_FIELDS) and not is_mock(value) and not messages.role_of(value)


def approximate_exchange(history: list[Json], definitions: list[Json], **fields: Any) -> Exchange:
    body = {"messages": history, **{name: value for name, value in {"tools": definitions, **fields}.items() if value}}
    return Exchange("/v1/chat/completions", body, approximate=True, is_inferred=True)


class Request:
    """Sorting only looks at the arguments. They are read, and may prove unreadable, in `exchange`."""

    def __init__(self, arguments: Arguments) -> None:
        self.parts: dict[str, list[tuple[str, Any]]] = {meaning: [] for meaning in (*_MEANINGS, "text")}
        self._given = list(_unpacked(arguments))
        for name, value in self._given:
            if meaning := self._meaning(name, value):
                self.parts[meaning].append((name, value))
        if self.has_history and not self.has_system:
            self._find_unnamed_system()

    @property
    def has_history(self) -> bool:
        return any(messages.is_history(value) or messages.role_of(value) for _, value in self.parts["messages"])

    @property
    def has_system(self) -> bool:
        firsts = (next(iter(value), None) if is_list(value) else value for _, value in self.parts["messages"])
        return bool(self.parts["system"]) or any(messages.role_of(each) in ("system", "developer") for each in firsts)

    def take_text_as_system(self) -> None:
        """For a watched function whose prompt is a string under a name that says little."""
        texts = [part for part in self.parts["question"] + self.parts["text"] if is_text(part[1])]
        if texts and not self.has_system and not (self.has_history and self.parts["question"] == texts):
            self._promote(
                max(texts, key=lambda part: len(part[1])), shortest=_SHORTEST_UNNAMED_SYSTEM * self.has_history
            )

    def exchange(self) -> Exchange:
        for name, value in self.parts["system"] + self.parts["messages"] + self.parts["tools"]:
            require_rereadable(value, name)
        history = [_system_message(value) for _, value in self.parts["system"]]
        for _, value in self.parts["messages"] + self.parts["question"]:
            is_several = is_list(value) and not messages.role_of(value)
            history += map(messages.message, value if is_several else [value])
        definitions = [each for _, value in self.parts["tools"] for each in tools.tools(value)]
        model = next((plain(value) for _, value in self.parts["model"]), None)
        output = next((_output(value) for _, value in self.parts["output"]), None)
        return (model and self._as_on_the_wire()) or approximate_exchange(
            history, definitions, model=model, response_format=output
        )

    def _as_on_the_wire(self) -> Exchange | None:
        """With a model and markers of its own, a request in an SDK's terms leaves nothing to guess."""
        names = {name for meaning in ("system", "messages", "tools", "model") for name, _ in self.parts[meaning]}
        given = {name: value for name, value in self._given if type(value) in (*SCALARS, bool, list, tuple, dict)}
        if not {"model", "messages"} <= names <= {"model", "messages", "system", "tools"} & given.keys():
            return None
        if not all(type(each) is dict for each in given["messages"]):
            return None
        marked = [given, *given["messages"], *(given[name] for name in names & {"system", "tools"})]
        if not any(map(_is_marked, marked)):
            return None
        exchange = exchange_from_arguments(given)
        exchange.is_inferred = True
        return exchange

    def _meaning(self, name: str, value: Any) -> str | None:
        meaning = meaning_of(name)
        if meaning == "system":
            return meaning
        if messages.is_history(value) or messages.role_of(value):
            return "messages"
        if is_text(value):
            by_name = {"messages": "question", "question": "question", "model": "model", None: "text"}
            return by_name.get(None if meaning == "payload" else meaning)
        if meaning is None and not name and tools.is_tool_list(value):
            return "tools"
        return meaning if meaning in ("messages", "tools", "output") and type(value) not in (*SCALARS, bool) else None

    def _find_unnamed_system(self) -> None:
        """Text that comes just before the messages is the system text. Elsewhere it may be a question."""
        first_history = next(index for index, part in enumerate(self._given) if part[1] is self.parts["messages"][0][1])
        for index, part in enumerate(self._given):
            if not part[0] and is_text(part[1]) and " " in part[1] and not self.parts["system"]:
                self._promote(part, shortest=0 if index == first_history - 1 else _SHORTEST_UNNAMED_SYSTEM)

    def _promote(self, part: tuple[str, Any], shortest: int) -> None:
        if len(part[1]) >= shortest:
            self.parts["question"] = [other for other in self.parts["question"] if other is not part]
            self.parts["system"].append(part)


def _unpacked(arguments: Arguments, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """A request may come whole: as a dict, an object or JSON text."""
    for name, value in arguments:
        meaning = meaning_of(name)
        if value is None or meaning == "receiver" or is_omitted(value) or is_mock(value):
            continue
        if type(value) in (str, list, tuple, dict) and not value:
            continue
        if meaning == "payload" and is_json_body(value):
            value = json.loads(value)
        is_part = meaning in ("system", "tools", "model", "output") or type(value) in SCALARS
        if depth and not is_part and (meaning == "options" or is_body(value)):
            names = [key for key in dict.fromkeys((*held(value), *_SLOTS)) if type(key) is str and has(value, key)]
            inner = ((key, field(value, key)) for key in names)
            yield from _unpacked((part for part in inner if not inspect.ismethod(part[1])), depth - 1)
        else:
            yield name, value


def is_json_body(value: Any) -> bool:
    if type(value) is bytes:
        return value[:1] + value[-1:] == b"{}" and b'"messages"' in value
    return type(value) is str and value[:1] + value[-1:] == "{}" and '"messages"' in value


def _system_message(value: Any) -> Json:
    if messages.role_of(value) or has(value, "parts"):
        return {**messages.message(value), "role": "system"}
    if messages.is_history(value):
        contents = (messages.message(each)["content"] for each in value)
        value = [part for each in contents for part in (each if isinstance(each, list) else [each])]
    return {"role": "system", "content": messages.content(value)}


def _output(value: Any) -> Any:
    if inspect.isclass(value):
        return tools.output_format(value.__name__, value)
    if type(value) is not dict:
        return None
    return tools.output_format("output", value) if "properties" in value else plain(value)


def _is_marked(value: Any) -> bool:
    if type(value) is dict:
        return any(map(value.get, messages.MARKERS)) or _is_marked(value.get("content"))
    return type(value) in (list, tuple) and any(map(_is_marked, value))
