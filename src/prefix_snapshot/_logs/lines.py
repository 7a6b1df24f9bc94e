"""Reads one line of a trace or a log, as a dict or as it was stored."""

import json
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs import rows, trace
from prefix_snapshot._logs.formats import FOREIGN_KEYS, read_record
from prefix_snapshot._logs.rows import FieldPaths
from prefix_snapshot._logs.sessions import SessionReader
from prefix_snapshot._logs.skipped import NO_REQUEST, NOT_UTF8, TOO_DEEP, ExchangeOrError, Skipped

_decode_trace_line = msgspec.json.Decoder(trace.TraceLine).decode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_OTHER_FORMATS = FOREIGN_KEYS - {"request"}
_ONLY_IN_REQUESTS = frozenset({"max_tokens", "max_completion_tokens", "max_output_tokens", "stream"})
_UNPARSED = frozenset({"request", "system", "tools", *trace.BODY_FIELDS})


def parse_line(line: Any) -> Exchange:
    """Return a line's request. Raises `Skipped` for a valid line without one, and `InputError` for any other."""
    outcome, *others = [*read_record(line)] or [Skipped(NO_REQUEST)]
    if others:
        raise InputError("the line holds several calls, and not one request")
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def read_line(text: bytes, paths: FieldPaths = ()) -> list[ExchangeOrError]:
    try:
        if not text.isascii():
            text.decode()
        try:
            if not paths and (exchange := _read_without_parsing_body(text)):
                return [exchange]
            record = msgspec.json.decode(text)
        except msgspec.DecodeError:
            # msgspec refuses NaN and lone surrogates, which Python's json module writes.
            record = json.loads(text.decode())
        return [*read_record(record, paths)]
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


def read_session_line(text: bytes, reader: SessionReader) -> list[ExchangeOrError]:
    try:
        try:
            exchange = reader.read_row(text)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # An agent that cuts a text short may leave half of a surrogate pair, which msgspec refuses.
            exchange = reader.read_row(json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace"))
        return [exchange] if exchange else []
    except InputError as problem:
        return [problem]
    except (ValueError, RecursionError, msgspec.DecodeError):
        return [InputError("the row is not valid JSON in UTF-8, or not in the shape of the others")]


def _read_without_parsing_body(text: bytes) -> Exchange | None:
    """The engine parses no more of a body than is new. Return None for a line that has to be parsed whole."""
    try:
        return trace.read_line_fields(_decode_trace_line(text))
    except msgspec.ValidationError:
        members = _decode_members(text)
    if "request" in members or _is_bare_body(members, text):
        row = {key: raw if key in _UNPARSED else msgspec.json.decode(raw) for key, raw in members.items()}
        return rows.read_call(row, bare_body=text)
    return None


def _is_bare_body(members: dict[str, msgspec.Raw], text: bytes) -> bool:
    if "type" in members or _UNPARSED.isdisjoint(members) or not _OTHER_FORMATS.isdisjoint(members):
        return False
    # A saved chat looks like a body, but has a usage in its messages. Searching a long line for that is slow.
    return not _ONLY_IN_REQUESTS.isdisjoint(members) or not (b'"usage"' in text or b'"tokens"' in text)
