"""The proxy of one pytest process. Each child gets URLs of its own, which tell whose requests they are."""

import os
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._offline.switch import answer_if_offline, choose_dummy_keys
from prefix_snapshot._plugin.recording import RequestRecorder
from prefix_snapshot._proxy.calls import ProxiedCall
from prefix_snapshot._proxy.server import Proxy
from prefix_snapshot._proxy.variables import point_at_proxy


class _ChildListener(NamedTuple):
    record: Callable[[Exchange], None]
    on_unrecorded: Callable[[str], None]

    def begin(self, call: ProxiedCall) -> None:
        if not call.is_retry:
            self.record(call.exchange)

    def end(self, call: ProxiedCall) -> None:
        """The exchange has got its response as that came in."""

    def report_unrecorded(self, message: str) -> None:
        self.on_unrecorded(message)

    def report_upstream_failure(self, message: str) -> None:
        """The child sees the failure, and the test may be about it."""


_NOBODY = _ChildListener(lambda exchange: None, lambda message: None)


class ChildProxy:
    """It starts with the first child, so that a suite without children gets no thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._proxies: dict[int, Proxy] = {}
        """By process id, since a fork does not take the proxy's thread along."""

    def redirect(self, given: Mapping[Any, Any] | None, recording: RequestRecorder | None) -> dict[str, str]:
        """Return the environment for a child, in the place of the `env` that the test has given."""
        source = os.environ if given is None else given
        environment = {os.fsdecode(name): os.fsdecode(value) for name, value in source.items()}
        # A copy of the test's environment has the dummy keys already, unless the test has taken them out.
        if given is not None and "PYTEST_CURRENT_TEST" not in environment:
            dummy_keys = {name: key for name, key in choose_dummy_keys({}).items() if os.getenv(name) == key}
            environment = dummy_keys | environment
        listener = _ChildListener(recording.follow_child(), recording.report_failure) if recording else _NOBODY
        with self._lock:
            proxy = self._proxies[os.getpid()] = self._proxies.get(os.getpid()) or Proxy(answer_if_offline)
        return environment | point_at_proxy(environment, partial(proxy.add_route, listener=listener))

    def close(self) -> None:
        if proxy := self._proxies.pop(os.getpid(), None):
            proxy.close()
