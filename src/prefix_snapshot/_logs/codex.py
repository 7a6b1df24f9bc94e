"""Reads Codex's session files, in `~/.codex/sessions`. They have running totals of the usage, and no request."""

from typing import Any

import msgspec

from prefix_snapshot._core.call_terms import CallTerms
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.token_counts import read_usage
from prefix_snapshot._providers.json_values import as_object

_ROW_TYPES = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_COPYING_SECONDS = 1
"""A fork starts with a copy of its parent's rows, all written at once. No call of its own is done so soon."""


class _Payload(msgspec.Struct):
    type: Any = None
    id: Any = None
    model: Any = None
    model_provider: Any = None
    forked_from_id: Any = None
    service_tier: Any = None
    info: Any = None


class _CodexRow(msgspec.Struct):
    type: Any = None
    timestamp: Any = None
    payload: _Payload | str | list[Any] | None = None


_decode_row = msgspec.json.Decoder(_CodexRow).decode


def recognises(row: Json) -> bool:
    return row.get("type") in _ROW_TYPES and "payload" in row


class CodexSession:
    def __init__(self) -> None:
        self._id: str | None = None
        self._model, self._terms = "", CallTerms()
        self._total: Json = {}
        self._began: float | None = None
        self._is_fork = self._is_compacted = False

    def read_row(self, text: bytes) -> Exchange | None:
        row = _decode_row(text)
        if not isinstance(payload := row.payload, _Payload):
            return None
        if row.type == "session_meta":
            self._is_fork |= bool(payload.forked_from_id or self._id)
            self._id, self._began = self._id or str(payload.id), self._began or parse_time(row.timestamp, "timestamp")
            self._terms = self._terms._replace(seller=str(payload.model_provider or ""))
        elif row.type == "turn_context":
            self._model = str(payload.model or self._model)
            self._terms = self._terms._replace(service_tier=str(payload.service_tier or ""))
        elif row.type == "compacted" or payload.type in ("context_compacted", "thread_rolled_back"):
            self._is_compacted = True
        elif payload.type == "token_count":
            return self._read_count(as_object(payload.info), row.timestamp)
        return None

    def _read_count(self, info: Json, timestamp: Any) -> Exchange | None:
        """Each count is written several times. It is a new call only if the running total has changed."""
        before, total = self._total, as_object(info.get("total_token_usage"))
        if not total or total == before:
            return None
        self._total, time = total, parse_time(timestamp, "timestamp")
        last = as_object(info.get("last_token_usage")) or _subtract(total, before)
        is_copied = self._is_fork and time and self._began and time - self._began < _COPYING_SECONDS
        # The total of a call may count more than its parts, so it must not decide whether the input includes the reads.
        if is_copied or not (usage := read_usage(last | {"total_tokens": None}, omits_zeros=True)):
            return None
        self._id = self._id or f"session since {timestamp}"
        exchange = Exchange("", b"", time=time, usage=usage, model=self._model, terms=self._terms)
        exchange.conversation, exchange.reply_id = self._id, f"{timestamp} {total.get('input_tokens')}"
        exchange.follows_compaction, self._is_compacted = self._is_compacted, False
        return exchange


def _subtract(total: Json, before: Json) -> Json:
    counts = {name: (count, before.get(name, 0)) for name, count in total.items()}
    return {name: max(new - old, 0) for name, (new, old) in counts.items() if type(new) is type(old) is int}
