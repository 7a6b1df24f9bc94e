"""Recognises a call that both capture and the proxy see, as when a test calls a gateway that it has started."""

from collections import deque

from prefix_snapshot._core.exchange import Exchange

_MAX_OPEN_CALLS = 256


class RelayedCalls:
    def __init__(self) -> None:
        self._recent: deque[tuple[Exchange, bool]] = deque(maxlen=_MAX_OPEN_CALLS)

    def is_second_view(self, exchange: Exchange, *, is_proxied: bool) -> bool:
        """Whether the other side has seen the same bytes, and still waits for their answer."""
        for view in self._recent.copy():
            first, is_first_proxied = view
            if is_first_proxied != is_proxied and first.response is tuple and first.body == exchange.body:
                self._recent.remove(view)
                # The later view is nearer to the provider, and so has the URL that tells whose rules apply.
                first.url = exchange.url
                return True
        self._recent.append((exchange, is_proxied))
        return False
