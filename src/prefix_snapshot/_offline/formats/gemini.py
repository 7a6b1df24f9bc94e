"""Gemini generateContent."""

import json
from collections.abc import Iterator
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.answers import Demands, ToolCall, Turn, pieces
from prefix_snapshot._providers.gemini import to_camel_case
from prefix_snapshot._providers.json_values import as_list

REQUIRED: tuple[str, ...] = ("contents",)

_COUNTS = ("minItems", "maxItems", "minLength", "maxLength")


def demands(request: Json) -> Demands:
    request = to_camel_case(request)
    declarations = (
        to_camel_case(declaration)
        for tool in as_list(request.get("tools"))
        for declaration in as_list(to_camel_case(tool).get("functionDeclarations"))
    )
    tools = {
        declaration["name"]: declaration.get("parametersJsonSchema") or _to_json_schema(declaration.get("parameters"))
        for declaration in declarations
    }
    calling = to_camel_case(to_camel_case(request.get("toolConfig")).get("functionCallingConfig"))
    mode = str(calling.get("mode")).upper()
    forced = {name: tools.get(name) for name in calling.get("allowedFunctionNames") or tools} if mode == "ANY" else {}
    output = to_camel_case(request.get("generationConfig"))
    any_object = {"type": "object"} if output.get("responseMimeType") == "application/json" else None
    schema = output.get("responseJsonSchema") or _to_json_schema(output.get("responseSchema")) or any_object
    return Demands({} if mode == "NONE" else tools, forced, schema)


def _to_json_schema(schema: Any) -> Json | None:
    """Gemini's own dialect has its types in capitals, and may have its counts as strings."""
    if not isinstance(schema, dict):
        return None
    converted = to_camel_case(schema)
    converted |= {name: int(converted[name]) for name in _COUNTS if name in converted}
    if isinstance(converted.get("type"), str):
        converted["type"] = converted["type"].lower()
    if "items" in converted:
        converted["items"] = _to_json_schema(converted["items"])
    if "anyOf" in converted:
        converted["anyOf"] = [*map(_to_json_schema, converted["anyOf"])]
    if "properties" in converted:
        converted["properties"] = {name: _to_json_schema(member) for name, member in converted["properties"].items()}
    return converted


def document(request: Json, turn: Turn) -> Json:
    part: Json = {"text": turn.answer}
    if isinstance(turn.answer, ToolCall):
        part = {"functionCall": {"name": turn.answer.name, "args": json.loads(turn.answer.arguments)}}
    usage = {
        "promptTokenCount": turn.usage.total,
        "cachedContentTokenCount": turn.usage.read,
        "candidatesTokenCount": turn.output_tokens,
        "totalTokenCount": turn.usage.total + turn.output_tokens,
    }
    return {
        "candidates": [_make_candidate(part) | {"finishReason": "STOP"}],
        # Protobuf's JSON leaves out a count of zero.
        "usageMetadata": {name: count for name, count in usage.items() if count},
        "modelVersion": turn.model,
        "responseId": turn.id,
    }


def events(request: Json, document: Json) -> Iterator[Json]:
    [candidate] = document["candidates"]
    [part] = candidate["content"]["parts"]
    *early_parts, last_part = [{"text": piece} for piece in pieces(part.get("text", ""))] or [part]
    for early_part in early_parts:
        yield {"candidates": [_make_candidate(early_part)], "modelVersion": document["modelVersion"]}
    yield document | {"candidates": [candidate | _make_candidate(last_part)]}


def _make_candidate(part: Json) -> Json:
    return {"content": {"role": "model", "parts": [part]}, "index": 0}
