"""Anthropic Messages: direct, in batches, and on Bedrock, Vertex and Foundry."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.json_values import as_list, as_object, compact_json
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.prompt import MESSAGES, SYSTEM, TOOLS, Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_parts
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import Setting, setting

_OWN_BLOCK_TYPES = frozenset({"tool_use", "tool_result", "thinking", "image", "document"})
# Most bodies have no others, and so no setting to look for.
_PLAIN_FIELDS = frozenset({"model", "max_tokens", "stream", "temperature", "tools", "system", "messages"})
_PLAIN_MESSAGE = frozenset({"role", "content"})
_PLAIN_TEXT = frozenset({"type", "text", "cache_control"})
_PLAIN_CALL = frozenset({"type", "id", "name", "input", "cache_control"})
_PLAIN_RESULT = frozenset({"type", "tool_use_id", "content", "cache_control"})
_PLAIN_KINDS = ("text", "result")
_DEFERRED, _TURN_SCOPED = "a deferred tool", "a turn-scoped system message"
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
    tools = as_list(body.get("tools"))
    if any("function" in as_object(tool) for tool in tools):
        return False
    messages = [*map(as_object, as_list(body["messages"]))]
    if any(message.get("role") == "tool" or "tool_calls" in message for message in messages):
        return False
    if messages and messages[0].get("role") in ("system", "developer"):
        return False
    types = {str(as_object(part).get("type")) for message in messages for part in as_list(message.get("content"))}
    return bool(tools or types & _OWN_BLOCK_TYPES) or "claude" in str(body.get("model"))


def split_batch(body: Json) -> list[Json]:
    return [
        {"model": "", "messages": []} | as_object(as_object(entry).get("params")) for entry in as_list(body["requests"])
    ]


def read_model(body: Json, route: Route) -> str:
    return route.model or str(body.get("model", ""))


def read_prompt(body: Json, route: Route, betas: str) -> Prompt | None:
    if "messages" not in body or not (route.model or "model" in body):
        return None
    model = read_model(body, route)
    policy = policy_for(model, UNKNOWN_WITH_MARKERS, route.platform)
    system = derive_each(body.get("system") or None, _read_system_block)
    if system and not route.model and system[0][0].text.startswith(_ATTRIBUTION):
        system[0] = ()
    tools, messages = (
        derive_each(body.get("tools"), _read_tool),
        derive_each(body["messages"], message_blocks, _remove_marker),
    )
    sections = [Section("tools", tools), Section("system", system), Section("messages", messages)]
    is_plain = _PLAIN_FIELDS.issuperset(body)
    prompt = Prompt(model, policy, sections, _read_settings(body, policy, betas) if betas or not is_plain else {})
    if () in tools or () in messages:
        prompt.rejected_markers = (
            *_find_markers_on_dropped(sections[0], body, _DEFERRED),
            *_find_markers_on_dropped(sections[2], body, _TURN_SCOPED),
        )
    if is_plain:
        return prompt
    if (thread := as_object(body.get("thread"))).get("type") == "continue":
        prompt.previous_response_id = str(thread.get("previous_message_id"))
    prompt.automatic = marker_ttl(body)
    if prompt.automatic and route.platform == "bedrock":
        prompt.rejected_markers += (("cache_control", "bedrock-runtime takes no top-level cache_control"),)
    return prompt


def _find_markers_on_dropped(section: Section, body: Json, what: str) -> Iterator[tuple[str, str]]:
    """Yield the path and the reason for each marker on an element that is no part of the prompt."""
    elements = as_list(body[section.name]) if () in section.groups else []
    for index, element in enumerate(elements):
        if not section.groups[index] and any(map(marker_ttl, [element, *as_list(element.get("content"))])):
            yield f"{section.name}[{index}]", f"{what} takes no marker"


def marker_ttl(members: Any) -> str | None:
    marker = members.get("cache_control") if isinstance(members, dict) else None
    return str(marker.get("ttl") or "5m") if isinstance(marker, dict) else None


def model_settings(fields: Json, policy: Policy) -> dict[str, Setting]:
    """Return the settings that Claude takes both here and in Bedrock Converse."""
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


def _read_settings(body: Json, policy: Policy, betas: str) -> dict[str, Setting]:
    settings = model_settings(body, policy)
    choice = {key: value for key, value in envelope(as_object(body.get("tool_choice"))).items() if value is not False}
    setting(settings, "tool_choice", choice, MESSAGES, default={"type": "auto"})
    setting(settings, "speed", body.get("speed"), SYSTEM, default="standard")
    skills = as_list(as_object(body.get("container")).get("skills"))
    setting(settings, "container.skills", [envelope(as_object(skill)) for skill in skills], SYSTEM)
    # Anthropic lists both settings as affecting the prompt, but does not say how.
    undocumented: dict[str, Any] = {"severity": "warning", "in_snapshot": False, "in_key": False}
    setting(settings, "context_management", body.get("context_management"), MESSAGES, **undocumented)
    names = {str(name).strip() for name in (*betas.split(","), *as_list(body.get("anthropic_beta")))}
    setting(settings, "anthropic-beta", ",".join(sorted(names - {""})), TOOLS, **undocumented)
    return settings


def _read_tool(tool: Any) -> Group:
    members = as_object(tool)
    if members.get("defer_loading"):
        return ()
    defaults = [key for key, default in (("type", "custom"), ("defer_loading", False)) if members.get(key) == default]
    definition = blocks.make_tool_block(envelope(members, defaults) if members else tool)
    definition.trait = "web tool" if str(members.get("type")).startswith(("web_search_", "web_fetch_")) else ""
    ttl = marker_ttl(tool)
    return (definition.marked(ttl) if ttl else definition,)


def _read_system_block(part: Any) -> Group:
    return (_read_block("system", part),)


def message_blocks(message: Any) -> Group:
    if not isinstance(message, dict):
        return (blocks.other_block("user", message),)
    role, content = str(message.get("role")), message.get("content")
    group = blocks.set_paths([_read_block(role, part) for part in as_list(content)], "content", content)
    if not _PLAIN_MESSAGE.issuperset(message):
        if message.get("clear_at") == "next_user_message":
            return ()  # leaves the key as soon as the conversation goes on
        if extras := envelope(message, ("role", "content", "cache_control")):
            group.append(blocks.other_block(role, extras))
    return tuple(group)


def _remove_marker(group: Group) -> Group | None:
    if not (group and len((last := group[-1]).markers) == 1 and last.kind in _PLAIN_KINDS):
        return None
    return (*group[:-1], replace(last, markers=()))


def _read_block(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    kind = part.get("type")
    if kind == "text":
        block = blocks.text_block(
            role, part.get("text"), None if _PLAIN_TEXT.issuperset(part) else envelope(part, _PLAIN_TEXT)
        )
    elif kind == "tool_use":
        extras = _collect_extras(part, _PLAIN_CALL)
        extras.pop("caller", None)
        block = blocks.call_block(role, part.get("name"), part.get("input"), part.get("id"), extras)
    elif kind == "tool_result":
        extras = _collect_extras(part, _PLAIN_RESULT)
        extras = extras and {key: value for key, value in _without_usual_caller(extras).items() if value}
        inner = [_read_block(role, piece) for piece in as_list(part.get("content"))]
        block = blocks.result_block(role, inner, part.get("tool_use_id"), extras)
    else:
        block = _read_rare_block(role, str(kind), part)
    if "cache_control" in part and (ttl := marker_ttl(part)):
        block.mark(ttl)
    return block


def _collect_extras(part: Json, plain: frozenset[str]) -> Json:
    return {} if plain.issuperset(part) else envelope(part, plain)


def _without_usual_caller(members: Json) -> Json:
    return envelope(members, ("caller",)) if members.get("caller") == {"type": "direct"} else members


def _read_rare_block(role: str, kind: str, part: Json) -> Block:
    members = _without_usual_caller(envelope(part, ("cache_control",)))
    if kind in ("thinking", "redacted_thinking"):
        return blocks.make_block(
            role, "thinking", str(part.get("thinking", "")), part.get("signature") or part.get("data")
        )
    if kind in ("image", "document"):
        source = as_object(part.get("source"))
        size = len(compact_json(source)) if source.get("type") in ("text", "content") else blocks.MEDIA_WEIGHT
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
    counts: Json = {}
    for event in documents:
        message = as_object(event.get("message", event))
        reply.identify(message.get("id"))
        if usage := as_object(message.get("usage")):
            # A stream's counts are running totals, and an event leaves out those that have not changed.
            counts = counts | envelope(usage) if counts else usage
        for index, part in enumerate(as_list(message.get("content"))) if "content" in message else ():
            _add_part(reply, index, as_object(part))
        if streamed := event.get("content_block") or event.get("delta"):
            _add_part(reply, str(event.get("index")), as_object(streamed))
    read = counts.get("cache_read_input_tokens")
    reply.usage = usage_from_parts(counts.get("input_tokens"), read, counts.get("cache_creation_input_tokens"))
    reply.reports_cache_reads = read is not None
    return reply


def _add_part(reply: Reply, index: int | str, part: Json) -> None:
    reply.add(index, part.get("text") or part.get("input") or part.get("partial_json"), part.get("name"))
