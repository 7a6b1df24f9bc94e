"""What every seam reports to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

# Bound now: clock libraries still reach it, but we never use up the values of a test's `patch("time.time")`.
from time import time
from urllib.parse import urlsplit

from prefix_snapshot._capture.caller import Application
from prefix_snapshot._core.exchange import Exchange, public_url

recorders: list["Recorder"] = []
"""Those of the running captures, innermost last."""


class Unreadable(Exception):
    """Says why a request cannot be copied, without quoting it."""


class Recorder:
    def __init__(
        self,
        is_llm_route: Callable[[str], bool],
        record: Callable[[Exchange], None],
        root: Path,
        failed: Callable[[str], None],
    ) -> None:
        self.record = record
        self.application = Application(root)
        self.llm_url = lru_cache(maxsize=256)(self._llm_url)
        self.episode = object()
        """Replaced for each test, so that a seam can tell what an earlier one left behind."""
        self._is_llm_route = is_llm_route
        self._failed = failed

    def _llm_url(self, url: str) -> str | None:
        """The URL without its secrets, if it is that of an LLM route."""
        return public_url(url) if self._is_llm_route(urlsplit(url).path) else None

    def stamp(self, exchange: Exchange) -> Exchange:
        exchange.sent_at = time()
        exchange.caller = self.application.innermost_frame()
        return exchange

    def fail(self, what: str, error: Exception) -> None:
        # Another's message may quote a prompt or a key.
        why = str(error) if isinstance(error, Unreadable) else f"reading it raised {type(error).__name__}"
        with suppress(Exception):
            self._failed(f"{what} was not recorded: {why}")


@contextmanager
def reporting_failure(what: str) -> Iterator[None]:
    """A fault in a seam must neither reach the application nor vanish."""
    try:
        yield
    except Exception as error:
        for recorder in recorders[-1:]:
            recorder.fail(what, error)
