"""Gemini's Interactions API."""

from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each, is_list
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_for
from prefix_snapshot._providers.prompt import Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_total
from prefix_snapshot._providers.routes import Route

_OWN_FIELDS = frozenset({"system_instruction", "previous_interaction_id", "generation_config"})
_ROLES = {"user_input": "user", "model_output": "model", "system_input": "system"}


def recognises(body: Json) -> bool:
    if "input" not in body or "model" not in body:
        return False
    return not _OWN_FIELDS.isdisjoint(body) or any(
        as_object(step).get("type") == "user_input" for step in as_list(body["input"])[:1]
    )


def read_model(body: Json, route: Route) -> str:
    return str(body.get("model") or body.get("agent") or "").removeprefix("models/")


def read_prompt(body: Json, route: Route, betas: str) -> Prompt | None:
    model = read_model(body, route)
    if not model or "input" not in body:
        return None
    system, previous = body.get("system_instruction"), body.get("previous_interaction_id")
    sections = [
        Section("tools", derive_each(body.get("tools"), _read_tool)),
        Section("system_instruction", [(blocks.text_block("system", system),)] if system else [], indexed=False),
        Section("input", derive_each(body["input"], _read_step), indexed=is_list(body["input"])),
    ]
    policy = policy_for(model, UNKNOWN_AUTOMATIC, route.platform)
    return Prompt(model, policy, sections, {}, previous_response_id=str(previous) if previous else None)


def _read_tool(tool: Any) -> Group:
    return (blocks.make_tool_block(tool),)


def _read_step(step: Any) -> Group:
    """The input holds steps, or turns with a role, or the parts of one question."""
    members = as_object(step)
    role = members.get("role") or _ROLES.get(str(members.get("type")))
    if not role:
        return (_read_block("user", step),)
    content = members.get("content")
    group = blocks.set_paths([_read_block(str(role), part) for part in as_list(content)], "content", content)
    if extras := envelope(members, ("type", "role", "content", "id", "status")):
        group.append(blocks.other_block(str(role), extras))
    return tuple(group)


def _read_block(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    kind = str(part.get("type"))
    if kind == "text":
        return blocks.text_block(role, part.get("text"))
    if kind == "thought":
        summary = "\n".join(str(as_object(piece).get("text")) for piece in as_list(part.get("summary")))
        return blocks.make_block("model", "thinking", summary, part.get("signature"))
    if kind == "function_call":
        return blocks.call_block("model", part.get("name"), part.get("arguments") or {}, part.get("id"))
    if kind == "function_result":
        result = part.get("result")
        inner = (
            [_read_block("user", piece) for piece in result]
            if isinstance(result, list)
            else [blocks.text_block("user", result)]
        )
        return blocks.result_block(
            "user", inner, part.get("call_id"), {"is_error": True} if part.get("is_error") else None
        )
    if kind in ("image", "audio", "video", "document"):
        return blocks.media_block(role, kind, envelope(part))
    # The calls and results of Google's own tools are part of the model's turn.
    return blocks.other_block("model" if kind.endswith(("_call", "_result")) else role, part)


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for event in documents:
        interaction = as_object(event.get("interaction", event))
        reply.identify(interaction.get("id") or None)
        if usage := as_object(interaction.get("usage")):
            reply.usage = usage_from_total(usage.get("total_input_tokens"), usage.get("total_cached_tokens"))
            reply.reports_cache_reads = usage.get("total_cached_tokens") is not None
        if "index" in event:
            _add_step(
                reply, str(event["index"]), as_object(event.get("step") or event.get("content") or event.get("delta"))
            )
        elif not reply.texts():
            for index, step in enumerate(as_list(interaction.get("steps") or interaction.get("outputs"))):
                _add_step(reply, index, as_object(step))
    return reply


def _add_step(reply: Reply, index: int | str, step: Json) -> None:
    kind = step.get("type")
    if kind in ("function_call", "arguments_delta"):
        reply.add(index, step.get("arguments"), step.get("name"))
    elif kind in ("text", "model_output"):
        for part in as_list(step.get("content", step)):
            reply.add(index, as_object(part).get("text"))
