"""Fail CI when a change breaks an LLM provider's prompt cache.

Only `PrefixExtension` and the `layout` module are public. Everything with a leading underscore may change.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prefix_snapshot._extension import PrefixExtension

__all__ = ["PrefixExtension"]


def __getattr__(name: str) -> object:
    # Lazy, so that production code can import `layout` without pulling in pytest.
    if name == "PrefixExtension":
        from prefix_snapshot._extension import PrefixExtension

        return PrefixExtension
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
