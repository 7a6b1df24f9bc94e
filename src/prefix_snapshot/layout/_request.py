"""One form for a request of any wire format, in which a repair can edit it.

In this form a marker is always a block's `cache_control`. `build` turns it back into the request's own spelling.
"""

from collections.abc import Mapping
from typing import Any, Literal

from prefix_snapshot.layout._blocks import (
    Json,
    from_converse,
    has_breakpoints,
    is_converse,
    list_blocks,
    to_converse,
    to_dict,
)

RequestFormat = Literal["anthropic", "chat", "responses", "converse", "gemini"]
_HISTORY_KEYS: dict[RequestFormat, str] = {"responses": "input", "gemini": "contents"}
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_TEXT_TYPES: dict[RequestFormat, str] = {"anthropic": "text", "chat": "text", "responses": "input_text"}
_OPENAI_MARKER = "prompt_cache_breakpoint"


def detect_format(request: Mapping[str, Any]) -> RequestFormat:
    if "contents" in request:
        return "gemini"
    if "messages" not in request:
        if "input" not in request:
            raise ValueError(
                'request must hold the keyword arguments of a call, with "messages" or "input" or "contents"'
            )
        return "responses"
    if "modelId" in request or (isinstance(request["messages"], list) and is_converse(request["messages"])):
        return "converse"
    return "anthropic" if "system" in request or "anthropic_version" in request else "chat"


def list_contents(contents: Any) -> list[Any]:
    """Gemini's SDK also takes a plain text, or a list of texts, for one question."""
    items = contents if isinstance(contents, list | tuple) else [contents]
    if all(isinstance(item, str) for item in items):
        return [{"role": "user", "parts": [{"text": text} for text in items]}]
    return list(items)


class EditableMessage:
    """A message, or a system prompt that the request keeps apart from its messages."""

    def __init__(self, item: Any, wire_format: RequestFormat, marker_key: str) -> None:
        self.item: Json = {"role": "user", "parts": [{"text": item}]} if isinstance(item, str) else to_dict(item)
        self._format, self._marker_key = wire_format, marker_key
        is_output = wire_format == "responses" and str(self.item.get("type")).endswith("_call_output")
        self._field = "parts" if wire_format == "gemini" else "output" if is_output else "content"
        content = self.item.get(self._field)
        self.is_plain_text = isinstance(content, str)
        self.role = "user" if is_output else {"model": "assistant"}.get(role := self.item.get("role", ""), role)
        if wire_format == "converse":
            self.blocks = from_converse(content or ())
        else:
            self.blocks = (
                list_blocks(content, _TEXT_TYPES.get(wire_format, ""))
                if isinstance(content, str | list | tuple)
                else []
            )
        self._had_blocks = bool(self.blocks)
        if marker_key == _OPENAI_MARKER:
            self.blocks = [_rename(block, _OPENAI_MARKER, "cache_control") for block in self.blocks]
        if self.blocks and "cache_control" in self.item:  # LiteLLM's spelling
            self.blocks[-1]["cache_control"] = self.item.pop("cache_control")

    @property
    def holds_result(self) -> bool:
        """Whether the message answers a tool call, and so cannot open a history."""
        is_result = (
            block.get("type") == "tool_result" or block.keys() & {"toolResult", "functionResponse", "function_response"}
            for block in self.blocks
        )
        return self.role in ("tool", "function") or self._field == "output" or any(is_result)

    def add_text(self, text: str) -> None:
        text_type = _TEXT_TYPES.get(self._format)
        self.blocks.append({"type": text_type, "text": text} if text_type else {"text": text})

    def build(self) -> Json:
        return self.item | {self._field: self.build_content()} if self.blocks or self._had_blocks else self.item

    def build_content(self, *, as_text: bool = False) -> Any:
        """A plain text stays one unless it got a marker. Some hosts take no list of parts."""
        if as_text or (self.is_plain_text and not any("cache_control" in block for block in self.blocks)):
            return "\n".join(block["text"] for block in self.blocks)
        if self._format == "converse":
            return to_converse(self.blocks)
        if self._marker_key == _OPENAI_MARKER:
            return [_rename(block, "cache_control", _OPENAI_MARKER) for block in self.blocks]
        return self.blocks


class EditableRequest:
    """Every list and block in it is a copy, and may be changed. What lies within a block may not."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        self.fields, self.format = dict(request), detect_format(request)
        self.model = str(request.get("model") or request.get("modelId") or "").lower()
        self.uses_openai_markers = has_breakpoints(self.model) and self.format in ("chat", "responses")
        self._marker_key = _OPENAI_MARKER if self.uses_openai_markers else "cache_control"
        # Gemini's SDK keeps the system text and the tools in a `config`.
        self._holder = to_dict(request["config"]) if self.format == "gemini" and request.get("config") else self.fields
        self._history_key = _HISTORY_KEYS.get(self.format, "messages")

        given = request[self._history_key]
        items = (
            list_contents(given)
            if self.format == "gemini"
            else [{"role": "user", "content": given}]
            if isinstance(given, str)
            else given
        )
        messages = [self._wrap(item) for item in items]
        leading = next(
            (index for index, message in enumerate(messages) if message.role not in ("system", "developer")),
            len(messages),
        )
        self._system_key = next((key for key in _SYSTEM_KEYS if self._holder.get(key)), None)
        self.system = [
            *([self._wrap_system(self._holder[self._system_key])] if self._system_key else []),
            *messages[:leading],
        ]
        self.history = messages[leading:]

        tools = (
            to_dict(request.get("toolConfig") or {}).get("tools")
            if self.format == "converse"
            else self._holder.get("tools")
        )
        self.tools: list[Any] = (
            from_converse(tools or ())
            if self.format == "converse"
            else [tool if callable(tool) else to_dict(tool) for tool in tools or ()]
        )

    @property
    def has_instructions(self) -> bool:
        """Whether `system[0]` is the `instructions` of a Responses call, which is a plain text and takes no marker."""
        return self._system_key == "instructions"

    def list_marked_places(self) -> list[Json]:
        """Return all that can carry a marker, in the order of the prompt."""
        blocks = (block for message in (*self.system, *self.history) for block in message.blocks)
        return [*(tool for tool in self.tools if isinstance(tool, dict)), *blocks]

    def add_system_message(self) -> None:
        """Give a request without a system prompt an empty one."""
        if self.format in ("chat", "responses") and not any("input_schema" in tool for tool in self.tools):
            self.system.append(self._wrap({"role": "system", "content": ""}))
        else:
            self._system_key = "systemInstruction" if self.format == "gemini" else "system"
            self.system.append(self._wrap_system([]))

    def build(self) -> Json:
        fields, holder, system = self.fields, self._holder, self.system
        if self._system_key:
            own, *system = system
            if not own.blocks:
                holder.pop(self._system_key, None)
            else:
                is_object = self.format == "gemini"
                holder[self._system_key] = (
                    own.build() if is_object else own.build_content(as_text=self.has_instructions)
                )
        if self.tools and self.format == "converse":
            fields["toolConfig"] = {**fields["toolConfig"], "tools": to_converse(self.tools)}
        elif self.tools:
            holder["tools"] = self.tools
        if holder is not fields:
            fields["config"] = holder
        messages = [*(message for message in system if message.blocks), *self.history]
        return fields | {self._history_key: [message.build() for message in messages]}

    def _wrap(self, item: Any) -> EditableMessage:
        return EditableMessage(item, self.format, self._marker_key)

    def _wrap_system(self, value: Any) -> EditableMessage:
        if self.format != "gemini":
            return self._wrap({"content": value})
        if isinstance(value, str | list):
            parts = [value] if isinstance(value, str) else value
            value = {"parts": [{"text": part} if isinstance(part, str) else part for part in parts]}
        return self._wrap(value)


def _rename(block: Json, old: str, new: str) -> Json:
    return {new if key == old else key: value for key, value in block.items()} if old in block else block
