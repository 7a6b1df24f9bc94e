"""Reads one line of a trace or a log, as a dict or as it was stored."""

import json
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs import trace
from prefix_snapshot._logs.formats import FOREIGN_KEYS, outcomes_of
from prefix_snapshot._logs.skipped import NO_REQUEST, NOT_UTF8, TOO_DEEP, ExchangeOrError, Skipped
from prefix_snapshot._logs.trace import ABSENT

_TELLING = [(key, msgspec.Raw, ABSENT) for key in sorted({*trace.BODY_FIELDS, *FOREIGN_KEYS} - {"request"})]
_outline = msgspec.json.Decoder(msgspec.defstruct("_Outline", _TELLING, bases=(trace.TraceLine,))).decode


def parse_line(line: Any) -> Exchange:
    """Raises `InputError` for a line that is no request, or `Skipped` where it is sound but holds none to check."""
    outcome, *others = [*outcomes_of(line)] or [Skipped(NO_REQUEST)]
    if others:
        raise InputError("the line holds several calls, and not one request")
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def outcomes_of_line(text: bytes) -> list[ExchangeOrError]:
    try:
        if not text.isascii():
            text.decode()
        try:
            line: Any = _outline(text)
            if line.request is not ABSENT:
                return [trace.wrapped(line)]
            keys = {key for key, *_ in _TELLING if getattr(line, key) is not ABSENT}
            if keys and keys.isdisjoint(FOREIGN_KEYS) and line.url is ABSENT:
                return [trace.bare(line, text)]
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:
            # It refuses NaN and lone surrogates, which Python writes.
            record = json.loads(text.decode())
        return [*outcomes_of(record)]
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
