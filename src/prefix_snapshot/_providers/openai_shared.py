"""What OpenAI's two formats have in common: content parts, markers and settings."""

import re
from typing import Any

from xxhash import xxh3_64_digest

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.anthropic import marker_ttl
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.models import DAY, IN_MEMORY_SECONDS, UNKNOWN_AUTOMATIC, UNKNOWN_WITH_MARKERS
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.prompt import TOOLS, Prompt
from prefix_snapshot._providers.settings import Setting, setting

DEFAULT_TTL = "30m"
_MARKER_KEYS = ("cache_control", "prompt_cache_breakpoint")
_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = ("image_url", "input_image", "file", "input_file", "input_audio")


def content_blocks(role: str, content: Any, field: str = "content") -> list[Block]:
    return blocks.set_paths([_read_part(role, part) for part in as_list(content)], field, content)


def _read_part(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    if part.get("type") in _TEXT_TYPES:
        block = blocks.text_block(role, part.get("text"))
    elif part.get("type") in _MEDIA_TYPES:
        members = envelope(part, _MARKER_KEYS)
        if members.get("detail") == "auto":
            del members["detail"]
        block = blocks.media_block(role, part["type"], members)
    else:
        block = blocks.other_block(role, envelope(part, _MARKER_KEYS))
        block.trait = "tool reference" if part.get("type") == "tool_reference" else ""
    if isinstance(marker := part.get("prompt_cache_breakpoint"), dict):
        block.mark(str(marker.get("ttl") or DEFAULT_TTL))
    elif ttl := marker_ttl(part):
        block.mark(ttl)
    return block


def message_group(message: Json, parts: list[Block]) -> Group:
    """Return the parts as one message.

    These formats render where a message starts, so two parts are not two messages.
    """
    for part in parts[1:]:
        part.label += ", continued"
        part.digest = xxh3_64_digest(part.digest)
    if parts:
        parts[-1].ends_message = True
        if ttl := marker_ttl(message):  # LiteLLM's spelling
            parts[-1].mark(ttl)
    return tuple(parts)


def tool_group(tool: Any) -> Group:
    members = as_object(tool)
    if members.get("defer_loading"):
        return ()
    function = as_object(members.get("function"))
    definition = blocks.make_tool_block({**members, "function": envelope(function, _MARKER_KEYS)} if function else tool)
    kind = str(members.get("type"))
    definition.trait = (
        "web tool" if kind.startswith(("web_search", "web_fetch")) else kind if kind == "namespace" else ""
    )
    ttl = marker_ttl(members) or marker_ttl(function)
    return (definition.marked(ttl) if ttl else definition,)


def read_openai_settings(body: Json, policy: Policy, rendered: dict[str, Any]) -> dict[str, Setting]:
    """`rendered` holds the effort, the verbosity and the output format, under the format's own names."""
    settings: dict[str, Setting] = {}
    severity = "error" if policy.provider == "openai" else "warning"
    for name, value in rendered.items():
        default = {"type": "text"} if "format" in name else "medium" if "verbosity" in name else None
        usual = value in ("medium", "none")
        setting(settings, name, value, TOOLS, default, severity=severity, may_be_default=usual)
    if policy.provider == "openai":
        setting(settings, "parallel_tool_calls", body.get("parallel_tool_calls"), TOOLS, default=True)
        setting(settings, "prompt_cache_key", body.get("prompt_cache_key"), TOOLS, in_snapshot=False, in_key=False)
        if policy.has_breakpoints:
            kind = _classify_cache_key(str(body.get("prompt_cache_key")))
            setting(settings, "kind of prompt_cache_key", kind, TOOLS, severity="warning", in_key=False)
        if body.get("service_tier") not in ("auto", "default"):
            setting(settings, "service_tier", body.get("service_tier"), TOOLS)
    return settings


def _classify_cache_key(key: str) -> str | None:
    """From GPT-5.6 on, each key has a cache of its own. So a snapshot holds whether the key is an id, but not which."""
    if re.search(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", key, re.IGNORECASE):
        return "a UUID"
    return "an id" if re.search(r"[0-9a-f]{8}|(?=[\w-]*[a-z])(?=[\w-]*[A-Z])[\w-]{20}", key) else None


def with_caching(prompt: Prompt, body: Json) -> Prompt:
    """Settle how the prompt is cached, which for an unknown model or a gateway shows only in its markers."""
    if prompt.policy is UNKNOWN_AUTOMATIC and (
        marker_ttl(body) or any(ttl in ("5m", "1h") for _, ttl in prompt.markers())
    ):
        prompt.policy = UNKNOWN_WITH_MARKERS
    if prompt.policy.needs_markers:
        prompt.automatic = marker_ttl(body)
    elif prompt.policy.has_breakpoints:
        options = as_object(body.get("prompt_cache_options"))
        prompt.cache_key = str(body.get("prompt_cache_key") or "")
        prompt.automatic = None if options.get("mode") == "explicit" else str(options.get("ttl") or DEFAULT_TTL)
    elif retention := body.get("prompt_cache_retention"):
        prompt.lifetime = IN_MEMORY_SECONDS if retention in ("in_memory", "in-memory") else DAY
    return prompt
