"""Reports the calls and returns of Python functions, by the cheapest means that this Python has."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Literal

Event = Literal["call", "return"]
Listener = Callable[[FrameType, Event, Any], bool]
"""Takes the function's frame, the event and the result. Returns False if it wants no more such events of that code."""

_MONITORING: Any = getattr(sys, "monitoring", None)
_FREE_TOOL_IDS = (4, 3)
"""The other ids are meant for debuggers, coverage tools, profilers and optimisers."""


class CallEvents:
    """From Python 3.12 on, code that the listener has dismissed runs at full speed."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._is_on = False
        self._dismissed: set[tuple[int, str]] = set()
        self._dismissed_code: list[CodeType] = []
        """Keeps the dismissed code alive, so that its id is not used again."""
        self._tool_id: int | None = None

    def start(self) -> None:
        """Report the calls on this thread and on new threads, until `stop`."""
        self._tool_id = self._claim_tool_id()
        if self._tool_id is not None:
            _MONITORING.set_events(self._tool_id, _MONITORING.events.PY_START | _MONITORING.events.PY_RETURN)
        else:
            self._previous_profilers = sys.getprofile(), threading.getprofile()
            threading.setprofile(self._profile)
            sys.setprofile(self._profile)
        self._is_on = True

    def stop(self) -> None:
        self._is_on = False
        if self._tool_id is None:
            sys.setprofile(self._previous_profilers[0])
            threading.setprofile(self._previous_profilers[1])
        else:
            _MONITORING.set_events(self._tool_id, 0)
            _MONITORING.free_tool_id(self._tool_id)
            # Or the next user of the id would not hear of the code that was dismissed.
            _MONITORING.restart_events()

    def _claim_tool_id(self) -> int | None:
        for tool_id in _FREE_TOOL_IDS if _MONITORING else ():
            with suppress(ValueError):
                _MONITORING.use_tool_id(tool_id, "prefix-snapshot")
                events = _MONITORING.events
                _MONITORING.register_callback(tool_id, events.PY_START, self._on_start)
                _MONITORING.register_callback(tool_id, events.PY_RETURN, self._on_return)
                return tool_id
        return None

    def _on_start(self, code: CodeType, offset: int) -> Any:
        return None if self._listener(sys._getframe(1), "call", None) else _MONITORING.DISABLE

    def _on_return(self, code: CodeType, offset: int, result: Any) -> Any:
        return None if self._listener(sys._getframe(1), "return", result) else _MONITORING.DISABLE

    def _profile(self, frame: FrameType, event: str, result: Any) -> None:
        if event not in ("call", "return") or not self._is_on or (id(frame.f_code), event) in self._dismissed:
            return
        if not self._listener(frame, "call" if event == "call" else "return", result):
            self._dismissed.add((id(frame.f_code), event))
            self._dismissed_code.append(frame.f_code)
