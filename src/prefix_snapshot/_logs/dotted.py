"""Lists that a span spreads over attributes, such as `gen_ai.prompt.0.role`."""

from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._logs.skipped import REDACTED, Skipped

_WRAPPERS = frozenset({"message", "message_content", "tool_call", "tool"})
"""OpenInference puts an item's type into the path, as in `llm.input_messages.0.message.role`."""


def read_dotted_list(attributes: Json, name: str) -> list[Json]:
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(name) and key[len(name) + 1 :][:1].isdecimal():
            *path, last = (step for step in key[len(name) + 1 :].split(".") if step not in _WRAPPERS)
            node: Any = tree
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node, dict) else None
            if isinstance(node, dict):
                node[last] = value
    return [item for item in _convert_to_lists(tree) if isinstance(item, dict)]


def _convert_to_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if not all(map(str.isdecimal, node)):
        return {key: _convert_to_lists(value) for key, value in node.items()}
    # Past its limit of attributes, the SDK drops the first ones.
    if "0" not in node and node:
        raise Skipped(REDACTED)
    return [_convert_to_lists(node[key]) for key in sorted(node, key=lambda digits: digits.zfill(9))]
