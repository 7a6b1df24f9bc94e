"""OpenAI Chat Completions, and the hosts and gateways that speak it."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, as_list, as_object, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_of
from prefix_snapshot._providers.openai_shared import (
    content_blocks,
    message_group,
    settings_of,
    tool_group,
    with_caching,
)
from prefix_snapshot._providers.prompt import Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_within

ROUTE = re.compile(r"/chat/completions$")
_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
# Besides the fields read here, what an SDK's reply object brings along when it is sent back as it is.
_KNOWN_FIELDS = (
    *("role", "content", "tool_calls", "tool_call_id", "cache_control"),
    *("annotations", "parsed", "provider_specific_fields"),
    *_THINKING_FIELDS,
)


def recognises(body: Json) -> bool:
    return "messages" in body and "model" in body


def read(body: Json, url: str, betas: str) -> list[Prompt]:
    if "messages" not in body:
        return []
    deployment = _DEPLOYMENT.search(url)
    model = str(body.get("model") or (deployment[1] if deployment else ""))
    policy = policy_of(model, UNKNOWN_AUTOMATIC)
    tools_field = "functions" if body.get("functions") else "tools"
    sections = [
        Section(tools_field, derive_each(as_list(body.get(tools_field)), tool_group)),
        Section("messages", derive_each(as_list(body["messages"]), _message)),
    ]
    output = envelope(as_object(body.get("response_format")))
    if isinstance(output.get("json_schema"), dict):
        output["json_schema"] = envelope(output["json_schema"])
    rendered = {
        "reasoning_effort": body.get("reasoning_effort") or as_object(body.get("reasoning")).get("effort"),
        "verbosity": body.get("verbosity"),
        "response_format": output,
    }
    return [with_caching(Prompt(model, policy, sections, settings_of(body, policy, rendered)), body)]


def _message(message: Any) -> Group:
    if not isinstance(message, dict):
        return (blocks.other_block("user", message),)
    role = str(message.get("role"))
    extras = envelope(message, _KNOWN_FIELDS)
    parts = content_blocks(role, message.get("content"))
    if role in ("tool", "function"):
        result = blocks.result_block(role, parts, message.get("tool_call_id"), extras)
        result.suffix = ".content"
        return message_group(message, [result])
    calls = [_call(role, index, as_object(call)) for index, call in enumerate(as_list(message.get("tool_calls")))]
    if calls:
        parts = [part for part in parts if part.text]
    heading = [blocks.other_block(role, extras)] if extras else []
    thinking = [message[field] for field in _THINKING_FIELDS if message.get(field)]
    thoughts = [blocks.block(role, "thinking", blocks.as_text(thought)) for thought in thinking[:1]]
    return (*thoughts, *message_group(message, heading + parts + calls))


def _call(role: str, index: int, call: Json) -> Block:
    function = as_object(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input"))
    block = blocks.call_block(role, function.get("name"), arguments, call.get("id"))
    block.suffix = f".tool_calls[{index}]"
    return block


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for document in documents:
        if usage := as_object(document.get("usage")):
            details = as_object(usage.get("prompt_tokens_details"))
            read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
            reply.usage = usage_within(usage.get("prompt_tokens"), read, details.get("cache_write_tokens"))
            reply.counts_reads = read is not None or details.get("cached_tokens") is not None
        for choice in map(as_object, as_list(document.get("choices"))):
            message = as_object(choice.get("message") or choice.get("delta"))
            reply.add(str(choice.get("index")), message.get("content"))
            for index, call in enumerate(map(as_object, as_list(message.get("tool_calls")))):
                function = as_object(call.get("function"))
                part = f"{choice.get('index')} {call.get('index', index)}"
                reply.add(part, function.get("arguments"), function.get("name"))
    return reply
