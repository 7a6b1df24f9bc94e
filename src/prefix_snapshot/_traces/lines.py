"""Reads one line of a trace or a log, as a dict or as it was stored."""

import json
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._traces import trace
from prefix_snapshot._traces.formats import FOREIGN_KEYS, NOT_UTF8, TOO_DEEP, Outcome, attempt, outcomes_of
from prefix_snapshot._traces.tally import NO_REQUEST, Skipped

_UNPARSED = sorted({"request", *trace.BODY_FIELDS, *FOREIGN_KEYS})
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
        if "request" in line or FOREIGN_KEYS.isdisjoint(line):
            return [attempt(trace.exchange, line, text)]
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
