"""The recorder, to which every patch reports the requests that it sees and the requests that it fails to read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

# Imported by name, so that capture never uses up the values of a test's `patch("time.time")`.
# Libraries that freeze the clock still reach this name.
from time import time
from urllib.parse import urlsplit

from prefix_snapshot._capture.project_frames import Application
from prefix_snapshot._core.exchange import Exchange, public_url
from prefix_snapshot._text.secrets import note_secrets

recorders: list["Recorder"] = []
"""The recorders of the running captures, innermost last."""


class UnreadableRequestError(Exception):
    """A request cannot be copied. The message is shown to the user, so it must not quote the request."""


class Recorder:
    """The callbacks and the state of one `Capture`."""

    def __init__(
        self,
        is_llm_route: Callable[[str], bool],
        record: Callable[[Exchange], None],
        root: Path,
        failed: Callable[[str], None],
    ) -> None:
        self.record = record
        self.application = Application(root)
        self.parse_llm_url = lru_cache(maxsize=256)(self._find_llm_url)
        self.episode = object()
        """Identifies the current test, so that a patch can recognise state left by an earlier test."""
        self._is_llm_route = is_llm_route
        self._on_failure = failed

    def _find_llm_url(self, url: str) -> str | None:
        """Return the URL without its secrets, or None if the URL is not an LLM route."""
        return public_url(url) if self._is_llm_route(urlsplit(url).path) else None

    def stamp(self, exchange: Exchange) -> Exchange:
        """Set the exchange's time and calling line, and return the exchange."""
        note_secrets()
        exchange.sent_at = time()
        exchange.caller = self.application.innermost_frame()
        return exchange

    def report_failure(self, description: str, error: Exception) -> None:
        # The message of any other exception may quote a prompt or an API key.
        reason = (
            str(error) if isinstance(error, UnreadableRequestError) else f"reading it raised {type(error).__name__}"
        )
        with suppress(Exception):
            self._on_failure(f"{description} was not recorded: {reason}")


@contextmanager
def report_failures(description: str) -> Iterator[None]:
    """Catch any exception in the block and report that the described thing was not recorded.

    An error in a patch must not reach the application, and must not pass in silence.
    """
    try:
        yield
    except Exception as error:
        for recorder in recorders[-1:]:  # a slice, since another thread may stop the last capture
            recorder.report_failure(description, error)
