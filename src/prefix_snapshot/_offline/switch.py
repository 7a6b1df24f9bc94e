"""Turns the stand-in on and off."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from prefix_snapshot._offline import routes
from prefix_snapshot._offline.stand_in import StandIn, provider_of
from prefix_snapshot._offline.transports import patch_transports
from prefix_snapshot._offline.wire import HttpCall, HttpReply

# No other provider's: applications pick a provider, and tests skip themselves, by which keys are set.
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")


class Offline:
    """While started, calls to LLM providers go to `current()`. Of several that are started, the last one answers."""

    def __init__(self, current: Callable[[], StandIn]) -> None:
        self._current = current
        self._starts: list[ExitStack] = []

    def start(self) -> None:
        undo = ExitStack()
        _SWITCHBOARD.connect(self._current)
        undo.callback(_SWITCHBOARD.disconnect, self._current)
        for name in _KEY_VARIABLES:
            # CI sets a secret that it withholds to the empty string.
            if not (previous := os.environ.get(name)):
                os.environ[name] = routes.DUMMY_KEY
                undo.callback(_withdraw_key, name, previous)
        self._starts.append(undo)

    def stop(self) -> None:
        self._starts.pop().close()


def _withdraw_key(name: str, previous: str | None) -> None:
    if os.environ.get(name) == routes.DUMMY_KEY:
        del os.environ[name]
        if previous is not None:
            os.environ[name] = previous


class _Switchboard:
    """One set of patches serves every `Offline`, so that an inner one cannot get ahead of a mock made in between."""

    def __init__(self) -> None:
        self._lines: list[Callable[[], StandIn]] = []
        self._patches = ExitStack()

    def connect(self, current: Callable[[], StandIn]) -> None:
        if not self._lines:
            for undo in patch_transports(self):
                self._patches.callback(undo)
        self._lines.insert(0, current)

    def disconnect(self, current: Callable[[], StandIn]) -> None:
        self._lines.remove(current)
        if not self._lines:
            self._patches.close()

    def concerns(self, call: HttpCall) -> bool:
        # A mocking library that saved our patch can put it back after the last stop.
        return bool(self._lines) and routes.concerns(call)

    def answer(self, call: HttpCall, body: bytes) -> HttpReply | None:
        return provider_of(self._lines[0]()).answer(call, body)


_SWITCHBOARD = _Switchboard()
