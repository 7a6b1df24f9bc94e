"""Reads a mock's return value as a response, so that a snapshot can tell replies from prompt text."""

from contextlib import suppress
from typing import Any

from prefix_snapshot._capture.json_data import is_mock, to_json_data
from prefix_snapshot._core.exchange import Json


def read_mock_reply(result: Any) -> list[Json]:
    """Return a mocked reply as JSON documents, or an empty list if the reply cannot be read."""
    with suppress(Exception):
        reply = to_json_data(result, _read_configured_attributes)
        events = reply if isinstance(reply, list) else [reply]
        return [_fill_missing_fields(event) for event in events if event and isinstance(event, dict)]
    return []


def _read_configured_attributes(mock: Any) -> Any:
    """Return the attributes that the test set on a mock.

    The mock's internals are read, because ordinary access would create attributes and log calls.
    """
    children = {name: child for name, child in mock._mock_children.items() if is_mock(child)}
    if "__getitem__" in children:  # reply.choices[0].message.content = ...
        return [to_json_data(children["__getitem__"]._mock_return_value, _read_configured_attributes)]
    fields = {**children, **vars(mock)}
    public = {name: value for name, value in fields.items() if not name.startswith("_") and name != "method_calls"}
    return (
        {name: value for name, value in to_json_data(public, _read_configured_attributes).items() if value != {}}
        if public
        else {}
    )


def _fill_missing_fields(reply: Json) -> Json:
    """Add the fields that a real reply would have, and return the reply. Fakes set only what the application reads."""
    if isinstance(reply.get("content"), list):
        for block in reply["content"]:
            if isinstance(block, dict) and "text" in block:
                block.setdefault("type", "text")
    if "output_text" in reply and "output" not in reply:
        text = {"type": "output_text", "text": reply["output_text"]}
        reply["output"] = [{"type": "message", "role": "assistant", "content": [text]}]
    return reply
