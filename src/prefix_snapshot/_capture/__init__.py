"""Captures the LLM calls that a test makes, real or faked, and turns each call into an `Exchange`.

Calls are seen by patching HTTP clients (`http`, `boto`, `clients`), `unittest.mock` (`mocks`), the model classes of
agent frameworks (`frameworks`), and the functions that the `prefix_watch` setting names (`watching`).
"""

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.lifecycle import Capture

__all__ = ["Capture", "exchange_from_arguments"]
