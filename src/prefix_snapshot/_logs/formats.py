"""Tells formats apart by content. Each module splits a JSON object into calls, and reads a call as an exchange."""

from collections.abc import Iterator
from typing import Any, Protocol

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import bedrock, cassette, har, litellm, otlp, trace
from prefix_snapshot._logs.skipped import ExchangeOrError, attempt


class LogFormat(Protocol):
    KEYS: tuple[str, ...]
    """Its objects have one of these."""

    def calls(self, record: Json) -> list[Any] | None:
        """None if the object is not of this format after all."""

    def exchange(self, call: Any) -> Exchange:
        """Raises `Skipped`, or another `InputError` for a call that cannot be read."""


_FORMATS: tuple[LogFormat, ...] = (litellm, bedrock, otlp, har, cassette)
FOREIGN_KEYS = frozenset(key for each in _FORMATS for key in each.KEYS)


def outcomes_of(record: Any) -> Iterator[ExchangeOrError]:
    if not isinstance(record, dict):
        yield InputError("the line is not a JSON object")
        return
    for each in _FORMATS:
        if not record.keys().isdisjoint(each.KEYS) and (calls := each.calls(record)) is not None:
            yield from (attempt(each.exchange, call) for call in calls)
            return
    yield attempt(trace.exchange, record)
