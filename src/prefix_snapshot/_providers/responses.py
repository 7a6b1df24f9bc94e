"""OpenAI Responses."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each, is_list
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_for
from prefix_snapshot._providers.openai_shared import (
    content_blocks,
    message_group,
    read_openai_settings,
    tool_group,
    with_caching,
)
from prefix_snapshot._providers.prompt import TOOLS, Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_total
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import setting
from prefix_snapshot._text.credentials import drop_secret_fields


def recognises(body: Json) -> bool:
    """Embedding and moderation requests have a model and an input too."""
    return "model" in body and "input" in body and not re.search("embed|moderation|tts", str(body["model"]))


def read_model(body: Json, route: Route) -> str:
    return str(body.get("model", ""))


def read_prompt(body: Json, route: Route, betas: str) -> Prompt | None:
    if not ("model" in body or "prompt" in body):
        return None
    model = read_model(body, route)
    policy = policy_for(model, UNKNOWN_AUTOMATIC, route.platform)
    instructions = blocks.text_block("developer", body["instructions"]) if body.get("instructions") else None
    leading: list[Group] = []
    if instructions and policy.instructions_cached:
        leading, instructions = [message_group({}, [instructions])], None
    items = body.get("input")
    sections = [
        Section("tools", derive_each(body.get("tools"), tool_group)),
        Section("instructions", leading, indexed=False),
        Section("input", derive_each(items, _read_item), indexed=is_list(items)),
    ]
    text = as_object(body.get("text"))
    rendered = {
        "reasoning.effort": as_object(body.get("reasoning")).get("effort"),
        "text.verbosity": text.get("verbosity"),
        "text.format": envelope(as_object(text.get("format"))),
    }
    settings = read_openai_settings(body, policy, rendered)
    setting(settings, "prompt", envelope(as_object(body.get("prompt")), ("variables",)), TOOLS)
    previous, thread = body.get("previous_response_id"), body.get("conversation")
    prompt = Prompt(
        model,
        policy,
        sections,
        settings,
        previous_response_id=str(previous) if previous else None,
        thread_id=str(as_object(thread).get("id", thread)) if thread else None,
        instructions=instructions,
    )
    return with_caching(prompt, body)


def _read_item(item: Any) -> Group:
    if not isinstance(item, dict):
        return message_group({}, [blocks.text_block("user", item)])
    if item.get("type") in (None, "message") and "role" in item:
        return message_group(item, content_blocks(str(item["role"]), item.get("content")))
    return message_group(item, [_read_block(str(item.get("type")), item)])


def _read_block(kind: str, item: Json) -> Block:
    if kind in ("function_call", "custom_tool_call"):
        arguments = item.get("arguments", item.get("input"))
        return blocks.call_block("assistant", item.get("name"), arguments, item.get("call_id"))
    if kind in ("function_call_output", "custom_tool_call_output"):
        return blocks.result_block("tool", content_blocks("tool", item.get("output")), item.get("call_id"))
    if kind == "reasoning":
        summary = "\n".join(str(as_object(part).get("text")) for part in as_list(item.get("summary")))
        return blocks.make_block("assistant", "thinking", summary, item.get("id") or item.get("encrypted_content"))
    members = envelope(item, ("status",))
    if isinstance(members.get("tools"), list):
        members["tools"] = [drop_secret_fields(as_object(tool)) for tool in members["tools"]]
    if kind.endswith(("_output", "_response")):
        return blocks.other_block("tool", members, "result")
    own = kind in ("additional_tools", "configuration_update")
    return blocks.other_block("developer" if own else "assistant", members)


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    items: list[Any] = []
    for event in documents:
        response = as_object(event.get("response", event))
        reply.identify(response.get("id"))
        if usage := as_object(response.get("usage")):
            details = as_object(usage.get("input_tokens_details"))
            read, write = details.get("cached_tokens"), details.get("cache_write_tokens")
            reply.usage = usage_from_total(usage.get("input_tokens"), read, write)
            reply.reports_cache_reads = read is not None
        if event.get("type") == "response.output_item.done":
            items.append(event.get("item"))
        items = list(as_list(response.get("output"))) or items
    for index, item in enumerate(map(as_object, items)):
        if item.get("type") == "message":
            for number, part in enumerate(as_list(item.get("content"))):
                reply.add((index, number), as_object(part).get("text"))
        elif item.get("name"):
            reply.add(index, item.get("arguments", item.get("input")), item["name"])
    return reply
