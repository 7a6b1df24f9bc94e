"""Reads a row in a user's own shape: finds a trace's fields by their usual names, or where `--field` says."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import trace
from prefix_snapshot._logs.skipped import NO_REQUEST, Skipped
from prefix_snapshot._logs.token_counts import classify_count, is_input_count, simplify_name
from prefix_snapshot._logs.trace import ABSENT, BODY_FIELDS, TraceLine
from prefix_snapshot._providers.json_values import as_list, as_object

FieldPaths = tuple[tuple[str, str], ...]
"""For a trace's field or a token count, the dotted path at which a row has it."""

# Each field's own name comes first, and then its other names in their order here.
_OTHER_NAMES = {
    "time": "starttime startedat timestamp ts createdat created datetime date",
    "model": "modelname modelid",
    "usage": "usagemetadata tokenusage usagedetails tokens",
    "conversation": "conversationid threadid chatid sessionid session",
    "status": "statuscode",
    "id": "responseid generationid messageid requestid",
}
_SEARCH_DEPTH = 3


def parse_field_paths(options: Iterable[str]) -> FieldPaths:
    paths = []
    for option in options:
        name, _, path = (part.strip() for part in option.partition("="))
        if not path or not (name.lower() in TraceLine.__struct_fields__ or classify_count(name)):
            names = ", ".join([*TraceLine.__struct_fields__, "prompt_tokens", "cached_tokens", "cache_write_tokens"])
            raise InputError(f"--field {option}: write it as NAME=PATH, such as time=meta.ts. The names are {names}")
        paths.append((name.lower(), path))
    return tuple(paths)


def read_call(row: Json, paths: FieldPaths = (), bare_body: bytes | None = None) -> Exchange:
    """`bare_body` is the row as it was stored, if its larger fields were left unparsed."""
    fields = {name: row[key] for name, key in _find_usual_fields(tuple(row)) if row[key] not in (None, "")}
    counts = {key: value for key, value in row.items() if classify_count(key)}
    for name, path in paths:
        if (value := _follow_path(row, path)) is not None:
            (fields if name in TraceLine.__struct_fields__ else counts)[name] = value
    for name in ("request", "usage") if bare_body is None else ():
        fields |= {name: _parse_if_json(fields[name])} if name in fields else {}
    if not isinstance(fields.get("usage"), dict) or any(classify_count(name) for name, _ in paths):
        fields["usage"] = (as_object(fields.get("usage")) | counts) or None
    line = TraceLine(**fields)
    if line.request is ABSENT and "request" in row:
        line.request = None  # type: ignore[assignment]
    if line.request is ABSENT and _is_request_body(row):
        line.request, line.url = bare_body or row, ABSENT  # type: ignore[assignment]
    elif line.request is ABSENT and not (line.usage or line.response or line.url):
        raise _explain_unread(row)
    return trace.read_line_fields(line)


def _is_request_body(row: Json) -> bool:
    """A row of usage may have a `prompt` or an `input` too, but only as a plain text beside its counts."""
    if row.keys().isdisjoint(BODY_FIELDS):
        return False
    if isinstance(messages := row.get("messages"), list):
        for message in map(as_object, messages):
            if _find_usage_path(message, 1):
                raise InputError(
                    "it is a saved chat with a usage in each message, and no request. Give each call a line"
                )
    has_counts = any(map(is_input_count, row)) or any(name == "usage" for name, _ in _find_usual_fields(tuple(row)))
    return (
        not has_counts or isinstance(messages, list) or any(key in row for key in ("contents", "tools", "instructions"))
    )


def _explain_unread(row: Json) -> InputError:
    if path := _find_usage_path(row, _SEARCH_DEPTH):
        return InputError(f"its usage is in a place that is not read by itself. Name it with --field usage={path}")
    return Skipped(NO_REQUEST)


def _find_usage_path(value: Any, depth: int) -> str | None:
    for key, member in _list_members(value):
        is_usage = simplify_name(key) in ("usage", *_OTHER_NAMES["usage"].split())
        if any(type(count) is int and is_input_count(name, is_usage) for name, count in as_object(member).items()):
            return key
        if depth and (rest := _find_usage_path(member, depth - 1)):
            return f"{key}.{rest}"
    return None


def _list_members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield from ((str(index), item) for index, item in enumerate(as_list(value)[:20]))
    elif isinstance(value, dict):
        yield from value.items()


@lru_cache(maxsize=256)
def _find_usual_fields(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return a trace's fields with the key that holds each. A field's better key comes later."""
    by_name = {simplify_name(key): key for key in keys}
    return [
        (field, by_name[name])
        for field in TraceLine.__struct_fields__
        for name in reversed([field, *_OTHER_NAMES.get(field, "").split()])
        if name in by_name
    ]


def _follow_path(value: Any, path: str) -> Any:
    """A key may hold dots itself, as a CSV's header does, and be in any letter case."""
    for key, member in _list_members(_parse_if_json(value)):
        if key.lower() in (path.lower(), path.lower().replace(" ", "_")):
            return member
        if (
            path.lower().startswith(f"{key.lower()}.")
            and (found := _follow_path(member, path[len(key) + 1 :])) is not None
        ):
            return found
    return None


def _parse_if_json(value: Any) -> Any:
    """A table's cell holds an object as text."""
    with suppress(ValueError):
        return json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    return value
