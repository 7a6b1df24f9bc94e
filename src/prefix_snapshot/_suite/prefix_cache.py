"""The `prefix_cache` fixture. Every name here without a leading underscore is public."""

import json
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from time import time
from typing import Any

from prefix_snapshot._capture import exchange_from_arguments
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import total_usage
from prefix_snapshot._providers.parsing import UnreadableRequest, parse_prompts
from prefix_snapshot._suite.marker_options import parse_invalidation
from prefix_snapshot._suite.request_log import RequestLog


class PrefixCache:
    """Each property covers the requests that the test has sent so far."""

    def __init__(self, log: RequestLog) -> None:
        self._log = log

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The bodies, in the order in which they were sent."""
        bodies = []
        for exchange, *_ in self._log.entries:
            with suppress(UnreadableRequest):
                if parse_prompts(exchange):
                    body = exchange.body
                    bodies.append(json.loads(body if isinstance(body, bytes) else json.dumps(body)))
        return bodies

    @property
    def findings(self) -> list[Finding]:
        """The findings of the rules. The comparison with the store follows after the test."""
        engine = self._log.run_engine()
        return self._log.finalize_findings(engine.findings, engine)

    @property
    def hit_rate(self) -> float | None:
        """The share of input tokens that the cache model reads, from a cold start. None without a request."""
        self._log.is_asserted_on = True
        return total_usage(request.predicted for request in self._log.run_engine().requests).hit_rate

    @property
    def observed_hit_rate(self) -> float | None:
        """The hit rate by the usage in the responses. None if they report no usage."""
        self._log.is_asserted_on = True
        return total_usage(request.observed for request in self._log.run_engine().requests).hit_rate

    def record(self, body: Mapping[str, Any]) -> None:
        """Add a request that capture cannot see: a body, or an SDK method's keyword arguments."""
        __tracebackhide__ = True
        if not isinstance(body, Mapping):
            raise TypeError(f"record() takes a request body as a mapping, not {type(body).__name__}")
        exchange = exchange_from_arguments(body)
        if not parse_prompts(exchange):
            raise ValueError("record() takes an LLM request: a `model` with `messages`, `input` or `contents`")
        exchange.sent_at = time()
        self._log.add(exchange)

    def invalidation(
        self, reason: str, *, rules: Iterable[str] | None = None, times: int | None = None
    ) -> AbstractContextManager[None]:
        """Requests sent within the block may break their conversation's cache."""
        __tracebackhide__ = True
        try:
            return self._log.declaring(parse_invalidation(reason, rules, times))
        except InputError as error:
            raise ValueError(error) from None

    def conversation(self, name: str) -> AbstractContextManager[None]:
        """Requests sent within blocks of one name are one conversation, whatever their histories."""
        return self._log.conversation(str(name))
