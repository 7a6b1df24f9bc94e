"""Bedrock Converse."""

from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.anthropic import model_settings
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.marker_policy import MarkerPolicy
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import adapt_policy
from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_parts
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import setting

_CACHE_POINT = "cache point"


def recognises(body: Json) -> bool:
    return "messages" in body and "model" not in body and "anthropic_version" not in body


def read_model(body: Json, route: Route) -> str:
    return route.model or str(body.get("modelId", ""))


def read_prompt(body: Json, route: Route, betas: str) -> Prompt:
    model = read_model(body, route)
    policy = policy_for(model, UNKNOWN_WITH_MARKERS, route.platform)
    # Bedrock runs the open models itself, without the cache of their maker's API.
    if not policy.needs_markers and policy.provider != "openai":
        policy = adapt_policy(policy, MarkerPolicy)
    tool_config = as_object(body.get("toolConfig"))
    sections = [
        Section("toolConfig.tools", derive_each(tool_config.get("tools"), _read_tool)),
        Section("system", derive_each(body.get("system"), _read_system_block)),
        Section("messages", derive_each(body.get("messages"), _read_message)),
    ]
    _fold_cache_points(sections)
    settings = model_settings(as_object(body.get("additionalModelRequestFields")), policy)
    severity = "error" if policy.provider == "anthropic" else "warning"
    setting(settings, "toolConfig.toolChoice", tool_config.get("toolChoice"), MESSAGES, {"auto": {}}, severity=severity)
    output_format = as_object(body.get("outputConfig")).get("textFormat")
    setting(settings, "outputConfig.textFormat", output_format, SYSTEM, severity=severity)
    return Prompt(model, policy, sections, settings, platform="bedrock")


def _fold_cache_points(sections: list[Section]) -> None:
    """A cache point is a list item of its own here. Make it a marker on the block before it."""
    earlier: tuple[list[Group], int] | None = None
    for groups in (section.groups for section in sections):
        for index, group in enumerate(groups):
            while group and group[0].trait == _CACHE_POINT:
                if earlier:
                    *rest, last = earlier[0][earlier[1]]
                    earlier[0][earlier[1]] = (*rest, last.marked(group[0].text))
                groups[index] = group = group[1:]
            if group:
                earlier = groups, index


def _read_tool(tool: Any) -> Group:
    members = as_object(tool)
    if "cachePoint" in members:
        return (_read_block("", tool),)
    return (blocks.make_tool_block(members.get("toolSpec", tool)),)


def _read_system_block(part: Any) -> Group:
    return (_read_block("system", part),)


def _read_message(message: Any) -> Group:
    members = as_object(message)
    group: list[Block] = []
    for index, part in enumerate(as_list(members.get("content", message))):
        block = _read_block(str(members.get("role", "user")), part)
        block.suffix = f".content[{index}]"
        if block.trait == _CACHE_POINT and group and group[-1].trait != _CACHE_POINT:
            group[-1].mark(block.text)
        else:
            group.append(block)
    return tuple(group)


def _read_block(role: str, part: Any) -> Block:
    if not isinstance(part, dict) or len(part) != 1:
        return blocks.other_block(role, part)
    ((kind, value),) = part.items()
    members = as_object(value)
    if kind == "text":
        return blocks.text_block(role, value)
    if kind == "cachePoint":
        point = blocks.make_block(role, "other", str(members.get("ttl") or "5m"))
        point.trait = _CACHE_POINT
        return point
    if kind == "toolUse":
        return blocks.call_block(role, members.get("name"), members.get("input"), members.get("toolUseId"))
    if kind == "toolResult":
        inner = [_read_block(role, piece) for piece in as_list(members.get("content"))]
        failed = {"status": "error"} if members.get("status") == "error" else None
        return blocks.result_block(role, inner, members.get("toolUseId"), failed)
    if kind == "reasoningContent":
        thought = as_object(members.get("reasoningText"))
        return blocks.make_block(role, "thinking", str(thought.get("text", "")), thought.get("signature"))
    if kind in ("image", "document", "video", "audio"):
        block = blocks.media_block(role, kind, envelope(members))
    else:
        block = blocks.other_block(role, part)
    if as_object(members.get("citations")).get("enabled"):
        block.trait = "citations"
    return block


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for event in documents:
        if usage := as_object(event.get("usage")):
            # Nova's own body has the longer names.
            read = usage.get("cacheReadInputTokens", usage.get("cacheReadInputTokenCount"))
            write = usage.get("cacheWriteInputTokens", usage.get("cacheWriteInputTokenCount"))
            reply.usage, reply.reports_cache_reads = (
                usage_from_parts(usage.get("inputTokens"), read, write),
                read is not None,
            )
        parts = enumerate(as_list(as_object(as_object(event.get("output")).get("message")).get("content")))
        streamed = str(event.get("contentBlockIndex")), event.get("start") or event.get("delta")
        for index, part in (*parts, streamed):
            call = as_object(as_object(part).get("toolUse"))
            reply.add(index, as_object(part).get("text") or call.get("input"), call.get("name"))
    return reply
