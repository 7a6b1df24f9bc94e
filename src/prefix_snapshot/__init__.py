"""Fail CI when a change breaks an LLM provider's prompt cache.

Only the names in `__all__` and the `layout` module are public. Everything with a leading underscore may change.

PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefix_snapshot._analysis.analyzer import Analyzer
    from prefix_snapshot._analysis.config import Config
    from prefix_snapshot._core.finding import Finding
    from prefix_snapshot._extension import PrefixExtension
    from prefix_snapshot._offline.stand_in import StandIn
    from prefix_snapshot._record import record
    from prefix_snapshot._report.model import Report
    from prefix_snapshot._suite.prefix_cache import PrefixCache

__all__ = ["Analyzer", "Config", "Finding", "PrefixCache", "PrefixExtension", "Report", "StandIn", "record"]

_HOMES = {
    "Analyzer": "_analysis.analyzer",
    "Config": "_analysis.config",
    "Finding": "_core.finding",
    "PrefixCache": "_suite.prefix_cache",
    "PrefixExtension": "_extension",
    "Report": "_report.model",
    "StandIn": "_offline.stand_in",
    "record": "_record",
}


def __getattr__(name: str) -> object:
    # Lazy, since every pytest run imports this package, and production code may want `layout` alone.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
