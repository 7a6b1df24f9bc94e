"""Anthropic Messages: direct, in batches, and on Bedrock, Vertex and Foundry."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, as_list, as_object, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_of
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, TOOLS, Prompt, Section, Setting, setting
from prefix_snapshot._providers.reply import Reply, usage_beside
from prefix_snapshot._providers.route import Route

ROUTE = re.compile(r"/messages(?:/batches)?$|/model/.+/invoke(?:-with-response-stream)?$|:(?:streamR|r)awPredict$")
_OWN_BLOCK_TYPES = frozenset({"tool_use", "tool_result", "thinking", "image", "document"})
# Most bodies have no others, and so no setting to look for.
_PLAIN_FIELDS = frozenset({"model", "max_tokens", "stream", "temperature", "tools", "system", "messages"})
_PLAIN_MESSAGE = frozenset({"role", "content"})
_PLAIN_TEXT = frozenset({"type", "text", "cache_control"})
_TURN_SCOPED = "a turn-scoped system message"
_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TRAITS = {"tool_reference": "tool reference", "tool_addition": "tool reference"}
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


def batch_entries(body: Json) -> list[Json]:
    return [
        {"model": "", "messages": []} | as_object(as_object(each).get("params")) for each in as_list(body["requests"])
    ]


def read(body: Json, route: Route, betas: str) -> Prompt | None:
    if "messages" not in body or not (route.model or "model" in body):
        return None
    model = route.model or str(body["model"])
    policy = policy_of(model, UNKNOWN_WITH_MARKERS, route)
    tools, messages = as_list(body.get("tools")), as_list(body.get("messages"))
    system = derive_each(as_list(body.get("system") or None), _system)
    if system and not route.model and system[0][0].text.startswith(_ATTRIBUTION):
        system[0] = ()
    sections = [
        Section("tools", derive_each(tools, _tool)),
        Section("system", system),
        Section("messages", derive_each(messages, message_blocks)),
    ]
    thread = as_object(body.get("thread"))
    prompt = Prompt(
        model,
        policy,
        sections,
        _settings(body, policy, betas) if betas or not body.keys() <= _PLAIN_FIELDS else {},
        automatic=marker_ttl(body),
        continues=str(thread.get("previous_message_id")) if thread.get("type") == "continue" else None,
    )
    for section, elements, what in ((sections[0], tools, "a deferred tool"), (sections[2], messages, _TURN_SCOPED)):
        if () in section.groups:
            prompt.rejected_markers += tuple(
                (f"{section.name}[{index}]", f"{what} takes no marker")
                for index, element in enumerate(elements)
                if not section.groups[index] and any(map(marker_ttl, [element, *as_list(element.get("content"))]))
            )
    if prompt.automatic and route.platform == "bedrock":
        prompt.rejected_markers += (("cache_control", "bedrock-runtime takes no top-level cache_control"),)
    return prompt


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
    definition.trait = "web tool" if str(members.get("type")).startswith(("web_search_", "web_fetch_")) else ""
    ttl = marker_ttl(tool)
    return (definition.marked(ttl) if ttl else definition,)


def _system(part: Any) -> Group:
    return (_block("system", part),)


def message_blocks(message: Any) -> Group:
    if not isinstance(message, dict):
        return (blocks.other_block("user", message),)
    role = str(message.get("role"))
    if message.get("clear_at") == "next_user_message":
        return ()  # leaves the key as soon as the conversation goes on
    content = message.get("content")
    group = blocks.placed([_block(role, part) for part in as_list(content)], "content", content)
    if message.keys() != _PLAIN_MESSAGE and (extras := envelope(message, ("role", "content", "cache_control"))):
        group.append(blocks.other_block(role, extras))
    return tuple(group)


def _block(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    block = _content(role, part)
    if "cache_control" in part and (ttl := marker_ttl(part)):
        block.mark(ttl)
    return block


def _content(role: str, part: Json) -> Block:
    kind = str(part.get("type"))
    if kind == "text":
        return blocks.text_block(
            role, part.get("text"), None if part.keys() <= _PLAIN_TEXT else envelope(part, _PLAIN_TEXT)
        )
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
        block.trait = "server tools" if kind.endswith("_tool_result") else _TRAITS.get(kind, "")
        if kind == "compaction" and part.get("content"):  # one without content is a compaction that failed
            block.trait = kind
    if as_object(part.get("citations")).get("enabled"):
        block.trait = "citations"
    return block


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    counts: list[Any] = [None, None, None]
    for event in documents:
        message = as_object(event.get("message", event))
        reply.identify(message.get("id"))
        if usage := as_object(message.get("usage")):
            # A stream's counts are running totals, and an event leaves out those that have not changed.
            counts = [
                count if usage.get(key) is None else usage[key] for key, count in zip(_COUNTS, counts, strict=True)
            ]
        parts: list[tuple[Any, Any]] = [*enumerate(as_list(message.get("content")))]
        if streamed := event.get("content_block") or event.get("delta"):
            parts.append((str(event.get("index")), streamed))
        for index, part in parts:
            part = as_object(part)
            reply.add(index, part.get("text") or part.get("input") or part.get("partial_json"), part.get("name"))
    reply.usage, reply.counts_reads = usage_beside(*counts), counts[1] is not None
    return reply
