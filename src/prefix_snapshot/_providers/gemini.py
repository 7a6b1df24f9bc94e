"""Gemini generateContent, on the Gemini API and on Vertex."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import blocks
from prefix_snapshot._providers.blocks import Block, Group, envelope
from prefix_snapshot._providers.decoding import derive_each
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_for
from prefix_snapshot._providers.prompt import TOOLS, Prompt, Section
from prefix_snapshot._providers.reply import Reply, usage_from_total
from prefix_snapshot._providers.routes import Route
from prefix_snapshot._providers.settings import Setting, setting

_MODEL_IN_URL = re.compile(r"/([^/]+):(?:streamG|g)enerateContent$")
_SNAKE_CASE = re.compile(r"_([a-z])")


def recognises(body: Json) -> bool:
    return "contents" in body


def read_model(body: Json, route: Route) -> str:
    in_url = _MODEL_IN_URL.search(route.url)
    return in_url[1] if in_url else str(body.get("model", "")).removeprefix("models/")


def read_prompt(body: Json, route: Route, betas: str) -> Prompt:
    body = to_camel_case(body)
    model = read_model(body, route)
    instruction = body.get("systemInstruction")
    system = as_list(as_object(instruction).get("parts", instruction))
    sections = [
        Section("tools", derive_each(body.get("tools"), _read_tool)),
        Section("systemInstruction.parts", [(_read_block("system", part),) for part in system]),
        Section("contents", derive_each(body.get("contents"), _read_content)),
    ]
    settings: dict[str, Setting] = {}
    # The name of a stored cache is new in every run.
    setting(settings, "cachedContent", body.get("cachedContent"), TOOLS, severity="warning", in_snapshot=False)
    return Prompt(model, policy_for(model, UNKNOWN_AUTOMATIC, route.platform), sections, settings)


def to_camel_case(members: Any) -> Json:
    """The API takes each field name in two spellings."""
    return {_SNAKE_CASE.sub(lambda match: match[1].upper(), key): value for key, value in as_object(members).items()}


def _read_tool(tool: Any) -> Group:
    members = to_camel_case(tool)
    group = []
    for index, declaration in enumerate(as_list(members.pop("functionDeclarations", None))):
        group.append(blocks.make_tool_block(to_camel_case(declaration)))
        group[-1].suffix = f".functionDeclarations[{index}]"
    return (*group, blocks.make_tool_block(members)) if envelope(members) else tuple(group)


def _read_content(content: Any) -> Group:
    members = as_object(content)
    group = [_read_block(str(members.get("role") or "user"), part) for part in as_list(members.get("parts", content))]
    for index, block in enumerate(group):
        block.suffix = f".parts[{index}]"
    return tuple(group)


def _read_block(role: str, part: Any) -> Block:
    if not isinstance(part, dict):
        return blocks.text_block(role, part)
    members = envelope(to_camel_case(part), ("thoughtSignature",))
    if members.get("thought"):
        return blocks.make_block(role, "thinking", str(members.get("text", "")))
    if "text" in members:
        return blocks.text_block(role, members["text"])
    if call := as_object(members.get("functionCall")):
        return blocks.call_block(role, call.get("name"), call.get("args") or {}, call.get("id"))
    if result := as_object(members.get("functionResponse")):
        inner = [blocks.text_block(role, result.get("response"))]
        inner += [_read_block(role, piece) for piece in as_list(result.get("parts"))]
        return blocks.result_block(role, inner, result.get("id"), {"name": result.get("name")})
    if "inlineData" in members or "fileData" in members:
        return blocks.media_block(role, "file", to_camel_case(members.get("inlineData") or members.get("fileData")))
    return blocks.other_block(role, members)


def read_reply(documents: Sequence[Json]) -> Reply:
    reply = Reply()
    for number, chunk in enumerate(documents):
        if usage := as_object(chunk.get("usageMetadata")):
            reply.usage = usage_from_total(usage.get("promptTokenCount"), usage.get("cachedContentTokenCount"))
            # Protobuf's JSON leaves out a count of zero.
            reply.reports_cache_reads = True
        for candidate in map(as_object, as_list(chunk.get("candidates"))):
            for index, part in enumerate(map(as_object, as_list(as_object(candidate.get("content")).get("parts")))):
                if call := as_object(part.get("functionCall")):
                    reply.add((number, index), call.get("args"), call.get("name"))
                elif not part.get("thought"):
                    reply.add(str(candidate.get("index")), part.get("text"))
    return reply
