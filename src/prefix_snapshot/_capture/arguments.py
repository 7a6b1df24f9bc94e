"""Converts the keyword arguments of an SDK method into the request that the SDK would have sent."""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from prefix_snapshot._capture.json_data import MOCK_PLACEHOLDER, is_mock, is_omitted, to_json_data
from prefix_snapshot._core.exchange import Exchange, Json, public_url

# Options of the client or its tool runner, arguments that travel as headers, and whatever may be a credential.
_NOT_IN_BODY = re.compile(
    r"extra_body|extra_query|timeout|max_retries|max_iterations|run_tools_eagerly|betas|user_profile_id|workspace_id"
    r"|base_url|api_base|.*(headers|api_key|secret|access_key|credentials|(auth|access|session|ad)_token).*"
)


def exchange_from_arguments(arguments: Mapping[str, Any], url: str = "") -> Exchange:
    """Return the exchange for an SDK call. The body is a copy, so the caller may go on changing its history."""
    given = {name: value for name, value in arguments.items() if not is_omitted(value)}
    given = {**_replace_types_with_schemas(given), **_as_mapping(given.get("extra_body"))}
    body = to_json_data({name: value for name, value in given.items() if not _NOT_IN_BODY.fullmatch(name)})
    for history_key in ("messages", "input"):
        if isinstance(body.get(history_key), list):
            body[history_key] = [_convert_mocked_reply(item) for item in body[history_key]]
    if "input" in body and isinstance(body.get("tools"), list):
        body["tools"] = [_flatten_responses_tool(tool) for tool in body["tools"]]
    return Exchange(public_url(url), body, _read_beta_header(arguments))


def _as_mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) and not is_mock(value) else {}


def _read_beta_header(arguments: Mapping[str, Any]) -> str:
    """Return the value that the `anthropic-beta` header would have."""
    for name, value in _as_mapping(arguments.get("extra_headers")).items():
        if name.lower() == "anthropic-beta" and type(value) is str:
            return value
    betas = to_json_data(arguments.get("betas"))
    return ",".join(map(str, betas)) if isinstance(betas, list) else ""


def _convert_mocked_reply(item: Any) -> Any:
    """Return the history item, with a mock turned into an assistant message: a mock there is an earlier reply."""
    return {"role": "assistant", "content": item} if item == MOCK_PLACEHOLDER else item


def _flatten_responses_tool(tool: Any) -> Any:
    """Return a tool in the flat form that `responses.parse` makes of an `openai.pydantic_function_tool`."""
    function = _as_mapping(_as_mapping(tool).get("function"))
    if not function:
        return tool
    return {"type": "function", "name": None, "description": None, "parameters": None, "strict": False, **function}


def _replace_types_with_schemas(arguments: Json) -> Json:
    """Return a copy of the arguments with each Python output type replaced by its JSON schema.

    `parse` and `stream` take a type and send its schema, which is part of the cached prefix. Only the SDK knows that
    schema. The SDK is imported here if need be, because otherwise a snapshot would depend on test order.
    """
    arguments = arguments.copy()
    if _is_output_type(arguments.get("response_format")):
        parsing = import_module("openai.lib._parsing")
        arguments["response_format"] = parsing.type_to_response_format_param(arguments["response_format"])
    if _is_output_type(arguments.get("text_format")):
        parsing = import_module("openai.lib._parsing._responses")
        text_format = parsing.type_to_text_format_param(arguments.pop("text_format"))
        arguments["text"] = {**_as_mapping(arguments.get("text")), "format": text_format}
    if _is_output_type(arguments.get("output_format")):
        schema = import_module("pydantic").TypeAdapter(arguments.pop("output_format")).json_schema()
        output_format = {"schema": import_module("anthropic").transform_schema(schema), "type": "json_schema"}
        arguments["output_config"] = {**_as_mapping(arguments.get("output_config")), "format": output_format}
    return arguments


def _is_output_type(value: Any) -> bool:
    return not (value is None or is_mock(value) or isinstance(value, str | Mapping))
