"""Reads a mock's return value as a response, so that a snapshot can tell replies from prompt text."""

from contextlib import suppress
from typing import Any

from prefix_snapshot._capture.plain import is_mock, plain
from prefix_snapshot._core.exchange import Json


def reply_documents(result: Any) -> list[Json]:
    with suppress(Exception):
        reply = plain(result, _configured)
        events = reply if isinstance(reply, list) else [reply]
        return [_completed(event) for event in events if event and isinstance(event, dict)]
    return []


def _configured(mock: Any) -> Any:
    """What the test set on a mock. Asking the mock itself would make attributes up, and log calls."""
    children = {name: child for name, child in mock._mock_children.items() if is_mock(child)}
    if "__getitem__" in children:  # reply.choices[0].message.content = ...
        return [plain(children["__getitem__"]._mock_return_value, _configured)]
    fields = {**children, **vars(mock)}
    public = {name: value for name, value in fields.items() if not name.startswith("_") and name != "method_calls"}
    return {name: value for name, value in plain(public, _configured).items() if value != {}} if public else {}


def _completed(reply: Json) -> Json:
    """Fakes set only the fields that the application reads."""
    if isinstance(reply.get("content"), list):
        for block in reply["content"]:
            if isinstance(block, dict) and "text" in block:
                block.setdefault("type", "text")
    if "output_text" in reply and "output" not in reply:
        text = {"type": "output_text", "text": reply["output_text"]}
        reply["output"] = [{"type": "message", "role": "assistant", "content": [text]}]
    return reply
