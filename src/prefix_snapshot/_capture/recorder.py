"""What every seam reports to."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

# Bound now: clock libraries still reach it, but we never use up the values of a test's `patch("time.time")`.
from time import time
from urllib.parse import urlsplit

from prefix_snapshot._capture.caller import Application
from prefix_snapshot._core.exchange import Exchange, public_url

recorders: list["Recorder"] = []
"""Those of the running captures, innermost last."""

forwarded: ContextVar[list[Exchange] | None] = ContextVar("prefix_snapshot_forwarded", default=None)
"""While a mock runs, collects the requests that it passes on."""


class Recorder:
    def __init__(self, is_llm_route: Callable[[str], bool], record: Callable[[Exchange], None], root: Path) -> None:
        self._is_llm_route = is_llm_route
        self._record = record
        self._application = Application(root)
        self.llm_url = lru_cache(maxsize=256)(self._llm_url)

    def _llm_url(self, url: str) -> str | None:
        """The URL without its secrets, if it is that of an LLM route."""
        return public_url(url) if self._is_llm_route(urlsplit(url).path) else None

    def stamp(self, exchange: Exchange) -> Exchange:
        exchange.sent_at = time()
        exchange.caller = self._application.innermost_frame()
        return exchange

    def record(self, exchange: Exchange) -> None:
        if (passed_on := forwarded.get()) is not None:
            passed_on.append(exchange)
        self._record(exchange)
