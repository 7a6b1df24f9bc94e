"""Reads Claude Code's session files, in `~/.claude/projects`. They have each call's usage, and no request."""

from collections import OrderedDict
from typing import Any

import msgspec

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.token_counts import read_usage

_REMEMBERED_IDS = 2000
_LONGEST_WAIT = 600
"""A response that comes later after its question was retried, so the question's time is not the request's."""
_HEADER_TYPES = ("file-history-snapshot", "queue-operation")


class _Message(msgspec.Struct):
    id: Any = None
    model: Any = None
    usage: Json | None = None
    diagnostics: Any = None


class _ClaudeCodeRow(msgspec.Struct, rename="camel"):
    type: Any = None
    subtype: Any = None
    timestamp: Any = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: Any = None
    is_sidechain: Any = False
    agent_id: Any = None
    is_compact_summary: Any = False
    message: _Message | str | None = None


_decode_row = msgspec.json.Decoder(_ClaudeCodeRow).decode


def recognises(row: Json) -> bool:
    return "type" in row and ("parentUuid" in row or "leafUuid" in row or row["type"] in _HEADER_TYPES)


class ClaudeCodeSession:
    def __init__(self) -> None:
        self._reply_ids: OrderedDict[str, None] = OrderedDict()
        self._side_chains: OrderedDict[str | None, str | None] = OrderedDict()
        """For each row of a side chain without an `agentId`, as older versions wrote them: the chain's first row."""
        self._asked_at: dict[str, Any] = {}
        self._compacted: set[str] = set()

    def read_row(self, text: bytes) -> Exchange | None:
        row = _decode_row(text)
        conversation = f"{row.session_id} {row.agent_id or (self._find_side_chain(row) if row.is_sidechain else '')}"
        if row.subtype in ("compact_boundary", "microcompact_boundary") or row.is_compact_summary:
            self._compacted.add(conversation)
        if row.type == "user":
            self._asked_at[conversation] = row.timestamp
        # A response has a row for each of its blocks. `progress` rows repeat what side chains have themselves.
        if row.type != "assistant" or not isinstance(message := row.message, _Message) or not message.usage:
            return None
        if str(message.id) in self._reply_ids or not (usage := read_usage(message.usage)):
            return None
        if message.id:
            _remember(self._reply_ids, str(message.id), None)
        response = {"usage": message.usage, "diagnostics": message.diagnostics}
        exchange = Exchange("", b"", response=[response].copy, usage=usage, model=str(message.model or ""))
        exchange.conversation, exchange.reply_id = conversation, message.id and str(message.id)
        exchange.time = self._estimate_start(conversation, row)
        exchange.follows_compaction = conversation in self._compacted
        self._compacted.discard(conversation)
        return exchange

    def _estimate_start(self, conversation: str, row: _ClaudeCodeRow) -> float | None:
        """A row has the time at which its block was done. The request began with the question or result before it."""
        answered = parse_time(row.timestamp, "timestamp")
        asked = parse_time(self._asked_at.pop(conversation, None), "timestamp")
        return asked if asked and answered and 0 <= answered - asked <= _LONGEST_WAIT else answered

    def _find_side_chain(self, row: _ClaudeCodeRow) -> str | None:
        first = self._side_chains.get(row.parent_uuid, row.uuid)
        _remember(self._side_chains, row.uuid, first)
        return first


def _remember(memory: OrderedDict[Any, Any], key: object, value: object) -> None:
    memory[key] = value
    if len(memory) > _REMEMBERED_IDS:
        memory.popitem(last=False)
