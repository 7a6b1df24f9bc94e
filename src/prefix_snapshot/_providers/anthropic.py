"""Anthropic Messages: direct, in batches, and on Bedrock, Vertex and Foundry."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, as_list, as_object, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_of
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, TOOLS, Prompt, Section, Setting, setting
from prefix_snapshot._providers.reply import Reply, usage_beside

ROUTE = re.compile(r"/messages(?:/batches)?$|/model/.+/invoke(?:-with-response-stream)?$|:(?:streamR|r)awPredict$")
_MODEL_IN_URL = re.compile(r"/model/(.+)/invoke|/models/([^/]+):")
_OWN_BLOCK_TYPES = frozenset({"tool_use", "tool_result", "thinking", "image", "document"})
# Most bodies have no others, and so no setting to look for.
_PLAIN_FIELDS = frozenset({"model", "max_tokens", "stream", "temperature", "tools", "system", "messages"})
# Claude Code's first system block, which api.anthropic.com strips.
_ATTRIBUTION = "x-anthropic-billing-header:"


def recognises(body: Json) -> bool:
    """Whether a body without a URL is of this format. One that fits Chat Completions too goes by its model."""
    if "requests" in body:
        return any("params" in as_object(entry) for entry in as_list(body["requests"]))
    if "messages" not in body:
        return False
    if "system" in body or "anthropic_version" in body:
        return True
    tools, messages = as_list(body.get("tools")), list(map(as_object, as_list(body["messages"])))
    if any("function" in as_object(tool) for tool in tools):
        return False
    if any(message.get("role") == "tool" or "tool_calls" in message for message in messages):
        return False
    if messages and messages[0].get("role") in ("system", "developer"):
        return False
    types = {str(as_object(part).get("type")) for message in messages for part in as_list(message.get("content"))}
    return bool(tools or types & _OWN_BLOCK_TYPES) or "claude" in str(body.get("model"))


def read(body: Json, url: str, betas: str) -> list[Prompt]:
    if "requests" in body:
        entries = [as_object(as_object(entry).get("params")) for entry in as_list(body["requests"])]
        return [_prompt(entry, url, betas) for entry in entries]
    in_url = _MODEL_IN_URL.search(url)
    if "messages" not in body or not (in_url or "model" in body):
        return []
    return [_prompt(body, url, betas, unquote(in_url[1] or in_url[2]) if in_url else "")]


def _prompt(body: Json, url: str, betas: str, model_in_url: str = "") -> Prompt:
    model = model_in_url or str(body.get("model", ""))
    policy = policy_of(model, UNKNOWN_WITH_MARKERS)
    tools, messages = as_list(body.get("tools")), as_list(body.get("messages"))
    system = derive_each(as_list(body.get("system") or None), _system)
    if system and not model_in_url and system[0][0].text.startswith(_ATTRIBUTION):
        system[0] = ()
    sections = [
        Section("tools", derive_each(tools, _tool)),
        Section("system", system),
        Section("messages", derive_each(messages, _message)),
    ]
    thread = as_object(body.get("thread"))
    prompt = Prompt(
        model,
        policy,
        sections,
        _settings(body, policy, betas) if betas or not body.keys() <= _PLAIN_FIELDS else {},
        automatic=marker_ttl(body),
        platform="bedrock" if "/invoke" in url else "vertex" if model_in_url else "direct",
        continues=str(thread.get("previous_message_id")) if thread.get("type") == "continue" else None,
    )
    for section, elements, what in ((sections[0], tools, "a deferred tool"), (sections[2], messages, _TURN_SCOPED)):
        if () in section.groups:
            prompt.rejected_markers += tuple(
                (f"{section.name}[{index}]", f"{what} takes no marker")
                for index, element in enumerate(elements)
                if not section.groups[index] and any(map(marker_ttl, [element, *as_list(element.get("content"))]))
            )
    if prompt.automatic and prompt.platform == "bedrock":
        prompt.rejected_markers += (("cache_control", "bedrock-runtime takes no top-level cache_control"),)
    return prompt


_TURN_SCOPED = "a turn-scoped system message"


def marker_ttl(members: Any) -> str | None:
    marker = as_object(members).get("cache_control")
    return str(marker.get("ttl") or "5m") if isinstance(marker, dict) else None


def model_settings(fields: Json, policy: Policy) -> dict[str, Setting]:
    """The settings that Claude takes in Bedrock Converse too."""
    settings: dict[str, Setting] = {}
    thinking, output = as_object(fields.get("thinking")), as_object(fields.get("output_config"))
    mode = {key: thinking[key] for key in ("type", "budget_tokens") if thinking.get(key) is not None}
    setting(settings, "thinking", mode, MESSAGES, default={"type": policy.default_thinking})
    effort, guessed = output.get("effort"), policy.default_effort is None
    usual = guessed and effort in ("medium", "high")
    setting(settings, "output_config.effort", effort, MESSAGES, policy.default_effort, may_be_default=usual)
    output_format = as_object(output.get("format") or fields.get("output_format"))
    setting(settings, "output_config.format", envelope(output_format), SYSTEM)
    setting(settings, "output_config.task_budget", envelope(as_object(output.get("task_budget"))), MESSAGES)
    return settings


def _settings(body: Json, policy: Policy, betas: str) -> dict[str, Setting]:
    settings = model_settings(body, policy)
    choice = {key: value for key, value in envelope(as_object(body.get("tool_choice"))).items() if value is not False}
    setting(settings, "tool_choice", choice, MESSAGES, default={"type": "auto"})
    setting(settings, "speed", body.get("speed"), SYSTEM, default="standard")
    skills = as_list(as_object(body.get("container")).get("skills"))
    setting(settings, "container.skills", [envelope(as_object(skill)) for skill in skills], SYSTEM)
    # Both are listed as affecting the prompt, but not how.
    undocumented: dict[str, Any] = {"severity": "warning", "in_snapshot": False, "in_key": False}
    setting(settings, "context_management", body.get("context_management"), MESSAGES, **undocumented)
    names = {str(name).strip() for name in (*betas.split(","), *as_list(body.get("anthropic_beta")))}
    setting(settings, "anthropic-beta", ",".join(sorted(names - {""})), TOOLS, **undocumented)
    return settings


def _tool(tool: Any) -> Group:
    members = as_object(tool)
    if members.get("defer_loading"):
        return ()
    defaults = [key for key, default in (("type", "custom"), ("defer_loading", False)) if members.get(key) == default]
    definition = blocks.tool_block(envelope(members, defaults) if members else tool)
    ttl = marker_ttl(tool)
    return (definition.marked(ttl) if ttl else definition,)


def _system(part: Any) -> Group:
    return (_block("system", part),)


def _message(message: Any) -> Group:
    if not isinstance(message, dict):
        return (blocks.other_block("user", message),)
    role = str(message.get("role"))
    if message.get("clear_at") == "next_user_message":
        return ()  # leaves the key as soon as the conversation goes on
    content = message.get("content")
    group = [_block(role, part) for part in as_list(content)]
    for index, block in enumerate(group):
        block.suffix = f".content[{index}]" if isinstance(content, list) else ".content"
    if extras := envelope(message, ("role", "content", "cache_control")):
        group.append(blocks.other_block(role, extras))
    return tuple(group)


def _block(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    block = _content(role, part)
    if ttl := marker_ttl(part):
        block.markers += (ttl,)
    return block


def _content(role: str, part: Json) -> Block:
    kind = str(part.get("type"))
    if kind == "text":
        return blocks.text_block(role, part.get("text"), envelope(part, ("type", "text", "cache_control")))
    members = envelope(part, ("cache_control",))
    if members.get("caller") == {"type": "direct"}:
        del members["caller"]
    if kind == "tool_use":
        extras = envelope(members, ("type", "id", "name", "input", "caller"))
        return blocks.call_block(role, part.get("name"), part.get("input"), part.get("id"), extras)
    if kind == "tool_result":
        extras = {key: value for key, value in envelope(members, ("type", "tool_use_id", "content")).items() if value}
        inner = [_block(role, piece) for piece in as_list(part.get("content"))]
        return blocks.result_block(role, inner, part.get("tool_use_id"), extras)
    if kind in ("thinking", "redacted_thinking"):
        return blocks.block(role, "thinking", str(part.get("thinking", "")), part.get("signature") or part.get("data"))
    if kind in ("image", "document"):
        source = as_object(part.get("source"))
        size = len(blocks.compact(source)) if source.get("type") in ("text", "content") else blocks.MEDIA_WEIGHT
        block = blocks.media_block(role, kind, members, size)
    else:
        block = blocks.other_block(role, members)
        block.trait = "server tools" if kind.endswith("_tool_result") else ""
    if as_object(part.get("citations")).get("enabled"):
        block.trait = "citations"
    return block


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for event in documents:
        message = as_object(event.get("message", event))
        reply.identify(message.get("id"))
        usage = as_object(message.get("usage"))
        counts = (usage.get(key) for key in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"))
        reply.usage = reply.usage or usage_beside(*counts)
        reply.counts_reads |= usage.get("cache_read_input_tokens") is not None
        parts = enumerate(as_list(message.get("content")))
        streamed = str(event.get("index")), event.get("content_block") or event.get("delta")
        for index, part in (*parts, streamed):
            part = as_object(part)
            reply.add(index, part.get("text") or part.get("input") or part.get("partial_json"), part.get("name"))
    return reply
