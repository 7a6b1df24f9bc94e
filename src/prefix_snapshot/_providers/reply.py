"""What a response tells us: its id, its usage, and what the model said."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import as_text, call_block, text_block


@dataclass(slots=True)
class Reply:
    id: str | None = None
    usage: Usage | None = None
    counts_reads: bool = False
    """Whether the usage has a field for cached tokens. No figure is not a figure of zero."""
    _pieces: dict[Hashable, list[str]] = field(default_factory=dict)
    _tool_names: dict[Hashable, str] = field(default_factory=dict)
    _fingerprints: list[int] | None = None

    def add(self, part: Hashable, piece: Any, tool_name: Any = None) -> None:
        """Add text or tool arguments to a part of the reply. A stream delivers each part in pieces."""
        if tool_name:
            self._tool_names[part] = str(tool_name)
        if piece or tool_name:
            self._pieces.setdefault(part, []).append(as_text(piece) if piece else "")

    def identify(self, reply_id: Any) -> None:
        if isinstance(reply_id, str):
            self.id = reply_id

    def texts(self) -> list[str]:
        return ["".join(pieces) for pieces in self._pieces.values()]

    def fingerprints(self) -> list[int]:
        """Those of the blocks that would hold this reply in a later request."""
        if self._fingerprints is None:
            self._fingerprints = [
                call_block("assistant", self._tool_names[part], text).fingerprint
                if part in self._tool_names
                else text_block("assistant", text).fingerprint
                for part, text in zip(self._pieces, self.texts(), strict=True)
            ]
        return self._fingerprints


def token_count(value: Any) -> int:
    """Logs that went through a data frame or protobuf spell a count as 12.0 or "12"."""
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal() and len(value) < 16):
        value = int(value)
    return value if type(value) is int and 0 < value < 2**53 else 0


def usage_within(total: Any, read: Any, write: Any = 0) -> Usage | None:
    """For providers whose input total includes the cached tokens."""
    read, write = token_count(read), token_count(write)
    return Usage(read, write, max(token_count(total) - read - write, 0)) if token_count(total) else None


def usage_beside(uncached: Any, read: Any, write: Any) -> Usage | None:
    """For providers that count cached tokens apart from the input."""
    usage = Usage(token_count(read), token_count(write), token_count(uncached))
    return usage if usage.total else None
