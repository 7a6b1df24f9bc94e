"""One module for each API that the stand-in answers."""

from collections.abc import Iterator
from typing import Protocol

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.answers import Demands, Turn


class Format(Protocol):
    REQUIRED: tuple[str, ...]
    """Fields without which the provider answers 400."""

    def demands(self, request: Json) -> Demands: ...

    def document(self, request: Json, turn: Turn) -> Json: ...

    def events(self, request: Json, document: Json) -> Iterator[Json]:
        """The document as a stream."""
