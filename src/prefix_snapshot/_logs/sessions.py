"""What the readers of coding agents' session files have in common. Such a file is read row by row, with a memory."""

from typing import Protocol

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange


class SessionReader(Protocol):
    def read_row(self, text: bytes) -> Exchange | None:
        """Return the call that a row completes, if it does. It reads none of the words in a row.

        Raises `InputError`, or `msgspec.DecodeError` for a row that is broken.
        """


class SessionBegins(InputError):
    """A row shows that its file is a session's. The `reader` takes over, from that row on."""

    def __init__(self, reader: SessionReader) -> None:
        super().__init__("it is a row of a session file, which is read only as a whole file of JSON Lines")
        self.reader = reader
