"""Keeps the stand-in's answers out of vcrpy's cassettes, where they would replace real ones and be replayed."""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._offline.wire import STAND_IN_HEADER


def protect_cassettes(cassette_module: ModuleType) -> Undo:
    def wrap_append(original: Method) -> Method:
        def append(cassette: Any, request: Any, response: Any) -> Any:
            if STAND_IN_HEADER in map(str.lower, response.get("headers", ())):
                # Set on the cassette itself, because the cassette may be closed after the stand-in has stopped.
                cassette._save = lambda force=False: None
            return original(cassette, request, response)

        return append

    return wrap_methods(cassette_module, {"Cassette.append": wrap_append})
