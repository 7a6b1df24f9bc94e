"""Changes a prompt where the provider renders it otherwise than the request lists it."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import anthropic, blocks
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.prompt import SYSTEM, WEB_TOOLS, Prompt
from prefix_snapshot._providers.settings import setting

_SHOWN_WHILE_DEFERRED = ("type", "name", "description", "server_label", "server_description")
_REFERENCE = re.compile(
    r'"(?:tool_)?name":"([^"]+)","type":"tool_reference"|"tool_reference","(?:tool_)?name":"([^"]+)"'
)


def render_as_provider(prompt: Prompt, body: Json) -> Prompt:
    policy, traits = prompt.policy, prompt.traits
    if "namespace" in traits or () in prompt.sections[0].groups:
        tools = as_list(body.get("tools"))
        prompt = (_with_deferred_names if policy.provider == "openai" else _with_loaded_tools)(prompt, tools)
    if policy.provider == "anthropic":
        if "web tool" in traits:
            prompt = _with_web_tools_as_setting(prompt)
        if policy.binds_thinking and () in prompt.sections[-1].groups:
            prompt = _with_bound_reminders(prompt, as_list(body.get("messages")))
        if "compaction" in traits:
            prompt = _from_last_compaction(prompt)
    for end in prompt.marker_positions:
        if not policy.foreign_ttls.isdisjoint(prompt.blocks[end - 1].markers):
            return _with_own_ttls(prompt, str(as_object(body.get("prompt_cache_options")).get("ttl") or ""))
    return prompt


def with_message_ends(prompt: Prompt) -> Prompt:
    groups = prompt.sections[-1].groups
    return prompt.with_groups(-1, [group and (*group[:-1], replace(group[-1], ends_message=True)) for group in groups])


def _with_each_block(prompt: Prompt, change: Callable[[Block], Block]) -> Prompt:
    return prompt.with_sections(
        [section.with_groups([tuple(map(change, group)) for group in section.groups]) for section in prompt.sections]
    )


def _with_own_ttls(prompt: Prompt, requested: str) -> Prompt:
    """A gateway converts another provider's marker, and its TTL gets lost on the way."""
    policy = prompt.policy
    own = requested if requested == policy.long_ttl and requested else policy.short_ttl

    def converted(block: Block) -> Block:
        markers = tuple(own if ttl in policy.foreign_ttls else ttl for ttl in block.markers)
        return replace(block, markers=markers) if markers else block

    return _with_each_block(prompt, converted)


def _with_deferred_names(prompt: Prompt, tools: list[Any]) -> Prompt:
    """OpenAI shows what a deferred tool is for, but not its schema. In a namespace it shows nothing of it."""
    groups = list(prompt.sections[0].groups)
    for index, tool in enumerate(map(as_object, tools[: len(groups)])):
        if tool.get("defer_loading"):
            members = tool | as_object(tool.get("function"))
            groups[index] = (blocks.make_tool_block({key: members.get(key) for key in _SHOWN_WHILE_DEFERRED}),)
        elif tool.get("type") == "namespace":
            loaded = [inner for inner in as_list(tool.get("tools")) if not as_object(inner).get("defer_loading")]
            groups[index] = (blocks.make_tool_block({**tool, "tools": loaded}),)
    return prompt.with_groups(0, groups)


def _with_loaded_tools(prompt: Prompt, tools: list[Any]) -> Prompt:
    """Claude expands a deferred tool wherever the history refers to it."""
    deferred = {
        str(as_object(tool.get("function", tool)).get("name")): tool
        for tool in map(as_object, tools)
        if tool.get("defer_loading")
    }

    def expanded(block: Block) -> Block:
        for names in _REFERENCE.findall(block.text) if block.trait else ():
            if tool := deferred.get("".join(names)):
                block = block.extended(blocks.make_tool_block(envelope(tool, ("defer_loading",))))
        return block

    return prompt if prompt.traits <= {"thinking"} else _with_each_block(prompt, expanded)


def _with_web_tools_as_setting(prompt: Prompt) -> Prompt:
    """Claude's web search and fetch are listed with the tools, but change the system text."""
    groups: list[Group] = []
    web_tools = []
    for group in prompt.sections[0].groups:
        if group and group[0].trait == "web tool":
            web_tools.append(group[0].text)
            before = next((index for index in reversed(range(len(groups))) if groups[index]), None)
            if before is not None:
                groups[before] = (replace(groups[before][0], markers=groups[before][0].markers + group[0].markers),)
            if before is not None or not group[0].markers:
                group = ()
        groups.append(group)
    setting(prompt.settings, WEB_TOOLS, "\n".join(web_tools), SYSTEM)
    return prompt.with_groups(0, groups)


def _with_bound_reminders(prompt: Prompt, messages: list[Any]) -> Prompt:
    """A turn-scoped message leaves the cache key, but the thinking that answers it stays bound to it."""
    groups = list(prompt.sections[-1].groups)
    answer: Group = ()
    for index in reversed(range(len(messages))):
        if groups[index]:
            answer = groups[index]
        elif as_object(messages[index]).get("clear_at") and (not answer or answer[0].kind == "thinking"):
            parts = anthropic.message_blocks(envelope(messages[index], ("clear_at",)))
            groups[index] = tuple(replace(part, markers=(), trait="turn-scoped") for part in parts)
    return prompt.with_groups(-1, groups)


def _from_last_compaction(prompt: Prompt) -> Prompt:
    """Claude ignores the messages before a compaction block."""
    groups = prompt.sections[-1].groups
    for index in reversed(range(len(groups))):
        for start in reversed(range(len(groups[index]))):
            if groups[index][start].trait == "compaction":
                return prompt.with_groups(-1, [*[()] * index, groups[index][start:], *groups[index + 1 :]])
    return prompt
