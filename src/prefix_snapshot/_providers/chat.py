"""OpenAI Chat Completions, and the hosts and gateways that speak it."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.anthropic import marker_ttl
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.json_values import as_list, as_object, as_text
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_for
from prefix_snapshot._providers.openai_shared import (
    content_blocks,
    message_group,
    read_openai_settings,
    tool_group,
    with_caching,
)
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.prompt import Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_total
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import Setting

_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
# Most bodies have no others, and so no setting to look for.
_PLAIN_FIELDS = frozenset(
    {"model", "max_tokens", "max_completion_tokens", "stream", "temperature", "tools", "messages"}
)
_READ_FIELDS = ("prompt_cache_hit_tokens", "cached_tokens", "cache_read_input_tokens")
_THINKING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
# Besides the fields read here, what an SDK's reply object brings along when it is sent back as it is.
_KNOWN_FIELDS = (
    *("role", "content", "tool_calls", "tool_call_id", "cache_control"),
    *("annotations", "parsed", "provider_specific_fields"),
    *_THINKING_FIELDS,
)


def recognises(body: Json) -> bool:
    return "messages" in body and "model" in body


def read_model(body: Json, route: Route) -> str:
    return str(body.get("model") or (deployment[1] if (deployment := _DEPLOYMENT.search(route.url)) else route.model))


def read_prompt(body: Json, route: Route, betas: str) -> Prompt | None:
    if "messages" not in body:
        return None
    model = read_model(body, route)
    policy = policy_for(model, UNKNOWN_AUTOMATIC, route.platform)
    tools_field = "functions" if body.get("functions") else "tools"
    sections = [
        Section(tools_field, derive_each(body.get(tools_field), tool_group)),
        Section("messages", derive_each(body["messages"], _read_message)),
    ]
    settings = {} if body.keys() <= _PLAIN_FIELDS else _read_settings(body, policy)
    return with_caching(Prompt(model, policy, sections, settings), body)


def _read_settings(body: Json, policy: Policy) -> dict[str, Setting]:
    output = envelope(as_object(body.get("response_format")))
    if isinstance(output.get("json_schema"), dict):
        output["json_schema"] = envelope(output["json_schema"])
    rendered = {
        "reasoning_effort": body.get("reasoning_effort") or as_object(body.get("reasoning")).get("effort"),
        "verbosity": body.get("verbosity"),
        "response_format": output,
    }
    return read_openai_settings(body, policy, rendered)


def _read_message(message: Any) -> Group:
    if not isinstance(message, dict):
        return (blocks.other_block("user", message),)
    role = str(message.get("role"))
    parts = content_blocks(role, message.get("content"))
    if len(message) == 2 and parts and role in ("user", "assistant"):
        return message_group(message, parts)
    extras = envelope(message, _KNOWN_FIELDS)
    if role in ("tool", "function"):
        result = blocks.result_block(role, parts, message.get("tool_call_id"), extras)
        result.suffix = ".content"
        return message_group(message, [result])
    calls = [
        _read_tool_call(role, index, as_object(call)) for index, call in enumerate(as_list(message.get("tool_calls")))
    ]
    if calls:
        parts = [part for part in parts if part.text]
    heading = [blocks.other_block(role, extras)] if extras else []
    thinking = [message[field] for field in _THINKING_FIELDS if message.get(field)]
    thoughts = [blocks.make_block(role, "thinking", as_text(thought)) for thought in thinking[:1]]
    return (*thoughts, *message_group(message, heading + parts + calls))


def _read_tool_call(role: str, index: int, call: Json) -> Block:
    function = as_object(call.get("function") or call.get("custom"))
    arguments = function.get("arguments", function.get("input"))
    block = blocks.call_block(role, function.get("name"), arguments, call.get("id"))
    block.suffix = f".tool_calls[{index}]"
    if ttl := marker_ttl(call):
        block.mark(ttl)
    return block


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for document in documents:
        if usage := as_object(document.get("usage")):
            details = as_object(usage.get("prompt_tokens_details"))
            # Hosts and gateways have names of their own for the two figures.
            reads = [details.get("cached_tokens"), *map(usage.get, _READ_FIELDS)]
            write = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
            reply.usage = usage_from_total(usage.get("prompt_tokens"), next(filter(None, reads), 0), write)
            reply.reports_cache_reads = reads.count(None) < len(reads)
        for choice in map(as_object, as_list(document.get("choices"))):
            message = as_object(choice.get("message") or choice.get("delta"))
            reply.add(str(choice.get("index")), message.get("content"))
            for index, call in enumerate(map(as_object, as_list(message.get("tool_calls")))):
                function = as_object(call.get("function"))
                part = f"{choice.get('index')} {call.get('index', index)}"
                reply.add(part, function.get("arguments"), function.get("name"))
    return reply
