"""Tells formats apart by content. Each module splits a JSON object into calls, and reads a call as an exchange."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers.decoding import NESTING_LIMIT
from prefix_snapshot._traces import bedrock, cassette, har, litellm, otlp, trace
from prefix_snapshot._traces.tally import NO_REQUEST, Skipped

TOO_DEEP = f"nested deeper than the limit of {NESTING_LIMIT} levels"
NOT_UTF8 = "the file is not UTF-8 text"
Outcome = Exchange | InputError


class Format(Protocol):
    KEYS: tuple[str, ...]
    """Its objects have one of these."""

    def calls(self, record: Json) -> list[Any] | None:
        """None if the object is not of this format after all."""

    def exchange(self, call: Any) -> Exchange:
        """Raises `Skipped`, or another `InputError` for a call that cannot be read."""


_FORMATS: tuple[Format, ...] = (litellm, bedrock, otlp, har, cassette)
_FOREIGN_KEYS = frozenset(key for each in _FORMATS for key in each.KEYS)
_UNPARSED = sorted({"request", *trace.BODY_FIELDS, *_FOREIGN_KEYS})
_Outline = msgspec.defstruct(
    "_Outline",
    [(key, msgspec.Raw, msgspec.UNSET) for key in _UNPARSED] + [(key, Any, msgspec.UNSET) for key in trace.FIELDS],
)
_outline = msgspec.json.Decoder(_Outline).decode


def exchange_of(line: Any) -> Exchange:
    """Raises `InputError` for a line that is no request, or `Skipped` where it is sound but holds none to check."""
    outcome, *others = [*outcomes_of(line)] or [Skipped(NO_REQUEST)]
    if others:
        raise InputError("the line holds several calls, and not one request")
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def outcomes_of(record: Any) -> Iterator[Outcome]:
    if not isinstance(record, dict):
        yield InputError("the line is not a JSON object")
        return
    for each in _FORMATS:
        if not record.keys().isdisjoint(each.KEYS) and (calls := each.calls(record)) is not None:
            yield from (_attempt(each.exchange, call) for call in calls)
            return
    yield _attempt(trace.exchange, record)


def outcomes_of_line(text: bytes) -> list[Outcome]:
    """Our own lines are only sliced, since the engine parses no more of a body than is new."""
    try:
        if not text.isascii():
            text.decode()
        try:
            outline = _outline(text)
        except msgspec.DecodeError:
            # It refuses NaN and lone surrogates, which Python writes.
            return [*outcomes_of(json.loads(text.decode()))]
        line = {key: value for key, value in msgspec.structs.asdict(outline).items() if value is not msgspec.UNSET}
        if "request" in line or _FOREIGN_KEYS.isdisjoint(line):
            return [_attempt(trace.exchange, line, text)]
        return [*outcomes_of(json.loads(text))]
    except UnicodeDecodeError:
        return [InputError(NOT_UTF8)]
    except json.JSONDecodeError as error:
        hint = "A trace has one object on each line, and its lines end in LF or CRLF"
        return [InputError(f"not valid JSON at column {error.pos + 1} ({error.msg}). {hint}")]
    except ValueError as error:
        return [InputError(str(error))]
    except RecursionError:
        return [InputError(TOO_DEEP)]


def _attempt(read: Any, *arguments: Any) -> Outcome:
    try:
        found: Exchange = read(*arguments)
    except InputError as problem:
        return problem
    except RecursionError:
        return InputError(TOO_DEEP)
    return found
