"""Tells formats apart by content. Each module splits a JSON object into calls, and reads a call as an exchange."""

from collections.abc import Iterator
from typing import Any, Protocol

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import bedrock, cassette, claude_code, codex, har, litellm, openrouter, otlp, rows
from prefix_snapshot._logs.sessions import SessionBegins
from prefix_snapshot._logs.skipped import ExchangeOrError, read_or_error


class LogFormat(Protocol):
    KEYS: tuple[str, ...]
    """A record of this format has at least one of these keys."""

    def split_calls(self, record: Json) -> list[Any] | None:
        """Return the calls in a record, or None if the record is not of this format after all."""

    def read_call(self, call: Any) -> Exchange:
        """Raises `Skipped`, or another `InputError` for a call that cannot be read."""


_FORMATS: tuple[LogFormat, ...] = (litellm, bedrock, otlp, openrouter, har, cassette)
FOREIGN_KEYS = frozenset(key for log_format in _FORMATS for key in log_format.KEYS)


def read_record(record: Any, paths: rows.FieldPaths = ()) -> Iterator[ExchangeOrError]:
    if not isinstance(record, dict):
        yield InputError("the line is not a JSON object")
        return
    if claude_code.recognises(record) or codex.recognises(record):
        yield SessionBegins(codex.CodexSession() if codex.recognises(record) else claude_code.ClaudeCodeSession())
        return
    # A user who says where a row has its request or its usage knows better than a format that looks alike.
    for log_format in () if any(name in ("request", "usage") for name, _ in paths) else _FORMATS:
        if not record.keys().isdisjoint(log_format.KEYS) and (calls := log_format.split_calls(record)) is not None:
            yield from (read_or_error(log_format.read_call, call) for call in calls)
            return
    yield read_or_error(rows.read_call, record, paths)
