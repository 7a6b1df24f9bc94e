"""Turns the calls that a test makes to an LLM, real or faked, into exchanges."""

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.lifecycle import Capture

__all__ = ["Capture", "exchange_from_arguments"]
