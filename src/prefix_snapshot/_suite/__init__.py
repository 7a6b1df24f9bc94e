"""A test run without pytest: checking a test, checking the whole run, and updating the store."""

from collections.abc import Callable
from typing import Any

active_projects: list[Callable[[], Any]] = []
"""For each pytest run in this process, the innermost last: a function that returns its `Project`.

syrupy gives an extension no way to pytest's configuration, so `PrefixExtension` looks here.
"""
