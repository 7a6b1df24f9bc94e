"""Content blocks and their markers, in Anthropic's spelling."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]

OPEN_TAG, CLOSE_TAG = "<dynamic_context>", "</dynamic_context>"
_TAKES_NO_MARKER = {"thinking", "redacted_thinking", "fallback", "mcp_tool_listing"}
# Azure spells GPT-3.5 as gpt-35.
_GPT_VERSION = re.compile(r"gpt-(?!35)(\d+)(?:\.(\d+))?")


def make_marker(ttl: str | None) -> Json:
    if ttl not in (None, "5m", "1h"):
        raise ValueError(f'ttl must be "5m" or "1h", got {ttl!r}')
    return {"type": "ephemeral", "ttl": ttl} if ttl else {"type": "ephemeral"}


def mark_message(message: Json, marker: Mapping[str, Any]) -> bool:
    """Put Anthropic's marker on the last block that takes one, and say whether there is such a block."""
    blocks = list_blocks(message.get("content"))
    for block in reversed(blocks):
        if takes_marker(block):
            block["cache_control"] = block.get("cache_control") or dict(marker)
            message["content"] = blocks
            return True
    return False


def takes_marker(block: Json) -> bool:
    if isinstance(text := block.get("text"), str):
        return bool(text.strip()) and not is_context(text)
    return block.get("type") not in _TAKES_NO_MARKER and "reasoningContent" not in block


def is_context(text: str) -> bool:
    return text.lstrip().startswith(OPEN_TAG) and text.rstrip().endswith(CLOSE_TAG)


def tag_context(context: str) -> str:
    return context.strip() if is_context(context) else f"{OPEN_TAG}\n{context}\n{CLOSE_TAG}"


def list_markers(nodes: Iterable[Any]) -> list[Json]:
    found = []
    for node in map(to_dict, nodes):
        if isinstance(node.get("content"), list | tuple):
            found += list_markers(node["content"])
        if node.get("cache_control"):
            found.append(node["cache_control"])
    return found


def without_markers(original: Any) -> Json:
    """Follows content only: a `cache_control` key inside tool arguments is data."""
    node = to_dict(original)
    node.pop("cache_control", None)
    if isinstance(node.get("content"), list | tuple):
        node["content"] = [without_markers(child) for child in node["content"]]
    if isinstance(node.get("source"), Mapping):
        node["source"] = without_markers(node["source"])
    return node


def list_blocks(content: Any, text_type: str = "text") -> list[Json]:
    if isinstance(content, str):
        return [{"type": text_type, "text": content}] if content else []
    return [to_dict(block) for block in content or ()]


def to_dict(value: Any) -> Json:
    """A shallow copy. An SDK object becomes what the SDK would send for it."""
    if type(value) is dict or isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        excluded = getattr(value, "__api_exclude__", None)
        return dict(value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded))
    # A tool runner's tool, or the block that a test's fake client replied with.
    return dict(value.to_dict() if hasattr(value, "to_dict") else vars(value))


def has_breakpoints(model: str) -> bool:
    """Whether a model is GPT-5.6 or later, which caches at breakpoints and charges for a write."""
    version = _GPT_VERSION.search(model.lower())
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def is_converse(messages: Iterable[Any]) -> bool:
    """Bedrock's Converse API is the only one whose content blocks have no `type`."""
    for message in messages:
        content = message.get("content") if isinstance(message, Mapping) else None
        if isinstance(content, list) and content and isinstance(content[0], Mapping):
            return "type" not in content[0]
    return False


def from_converse(blocks: Iterable[Any]) -> list[Json]:
    """Converse's marker is a block of its own. Return copies of the other blocks, each with its `cache_control`."""
    marked: list[Json] = []
    for block in map(to_dict, blocks):
        if "cachePoint" not in block:
            marked.append(block)
        elif marked:
            marked[-1]["cache_control"] = {**block["cachePoint"], "type": "ephemeral"}
    return marked


def to_converse(blocks: Iterable[Json]) -> list[Json]:
    converted = []
    for block in blocks:
        converted.append({key: value for key, value in block.items() if key != "cache_control"})
        if marker := block.get("cache_control"):
            converted.append({"cachePoint": {**marker, "type": "default"}})
    return converted
