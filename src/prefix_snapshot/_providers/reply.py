"""What a response tells us: its id, its usage, and what the model said."""

from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from prefix_snapshot._core.call_terms import NO_TERMS, CallTerms
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import call_block, text_block
from prefix_snapshot._providers.json_values import as_text


class Reply(Struct, gc=False):
    id: str | None = None
    usage: Usage | None = None
    reports_cache_reads: bool = False
    """Whether the usage has a field for cached tokens. No figure is not a figure of zero."""
    long_write: int | None = None
    """The tokens that were written for the longer lifetime, if the usage splits the write."""
    terms: CallTerms = NO_TERMS
    miss_reason: str = ""
    """The provider's own reason for a miss, such as `tools_changed`."""
    _parts: dict[Hashable, list[str]] | None = None
    """For each part of the reply: a tool's name, which is empty for text, and then the part's pieces."""
    _fingerprints: tuple[int, ...] = ()

    def add(self, part: Hashable, piece: Any, tool_name: Any = None) -> None:
        """Add text or tool arguments to a part of the reply. A stream delivers each part in pieces."""
        if piece or tool_name:
            self._parts = self._parts or {}
            pieces = self._parts.setdefault(part, [""])
            pieces[0] = str(tool_name or pieces[0])
            pieces.append(as_text(piece) if piece else "")

    def identify(self, reply_id: Any) -> None:
        if isinstance(reply_id, str):
            self.id = reply_id

    def texts(self) -> list[str]:
        return ["".join(pieces) for _, *pieces in (self._parts or {}).values()]

    def fingerprints(self) -> tuple[int, ...]:
        """Return the fingerprints of the blocks that would hold this reply in a later request."""
        if self._parts and not self._fingerprints:
            self._fingerprints = tuple(
                (call_block("assistant", name, text) if name else text_block("assistant", text)).fingerprint
                for (name, *_), text in zip(self._parts.values(), self.texts(), strict=True)
            )
        return self._fingerprints


def token_count(value: Any) -> int:
    """Logs that went through a data frame or protobuf spell a count as 12.0 or "12"."""
    if type(value) is int:
        return value if 0 < value < 2**53 else 0
    if (type(value) is float and value.is_integer()) or (type(value) is str and value.isdecimal() and len(value) < 16):
        return token_count(int(value))
    return 0


def usage_from_total(total: Any, read: Any, write: Any = 0) -> Usage | None:
    """For providers whose input total includes the cached tokens."""
    read, write = token_count(read), token_count(write)
    return Usage(read, write, max(token_count(total) - read - write, 0)) if token_count(total) else None


def usage_from_parts(uncached: Any, read: Any, write: Any) -> Usage | None:
    """For providers that count cached tokens apart from the input."""
    usage = Usage(token_count(read), token_count(write), token_count(uncached))
    return usage if any(usage) else None
