"""Reads one line of a trace or a log, as a dict or as it was stored."""

import json
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs import trace
from prefix_snapshot._logs.formats import FOREIGN_KEYS, read_record
from prefix_snapshot._logs.skipped import NO_REQUEST, NOT_UTF8, TOO_DEEP, ExchangeOrError, Skipped
from prefix_snapshot._logs.trace import ABSENT

_IDENTIFYING_FIELDS = [(key, msgspec.Raw, ABSENT) for key in sorted({*trace.BODY_FIELDS, *FOREIGN_KEYS} - {"request"})]
_decode_outline = msgspec.json.Decoder(
    msgspec.defstruct("_Outline", _IDENTIFYING_FIELDS, bases=(trace.TraceLine,))
).decode


def parse_line(line: Any) -> Exchange:
    """Return a line's request. Raises `Skipped` for a valid line without one, and `InputError` for any other."""
    outcome, *others = [*read_record(line)] or [Skipped(NO_REQUEST)]
    if others:
        raise InputError("the line holds several calls, and not one request")
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def read_line(text: bytes) -> list[ExchangeOrError]:
    try:
        if not text.isascii():
            text.decode()
        try:
            line: Any = _decode_outline(text)
            if line.request is not ABSENT:
                return [trace.read_wrapped_body(line)]
            keys = {key for key, *_ in _IDENTIFYING_FIELDS if getattr(line, key) is not ABSENT}
            if keys and keys.isdisjoint(FOREIGN_KEYS) and line.url is ABSENT:
                return [trace.read_bare_body(line, text)]
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:
            # msgspec refuses NaN and lone surrogates, which Python's json module writes.
            record = json.loads(text.decode())
        return [*read_record(record)]
    except InputError as problem:
        return [problem]
    except UnicodeDecodeError:
        return [InputError(NOT_UTF8)]
    except json.JSONDecodeError as error:
        hint = "A trace has one object on each line, and its lines end in LF or CRLF"
        return [InputError(f"not valid JSON at column {error.pos + 1} ({error.msg}). {hint}")]
    except ValueError as error:
        return [InputError(str(error))]
    except RecursionError:
        return [InputError(TOO_DEEP)]
