"""Request fields outside the prompt's text that invalidate the cache when they change."""

from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Severity
from prefix_snapshot._providers.json_values import as_text


class Setting(NamedTuple):
    value: str
    tier: int
    """The first tier that a change loses."""
    severity: Severity = "error"
    """A warning where the provider does not document the loss, or it can hardly be avoided."""
    in_snapshot: bool = True
    in_key: bool = True
    """False if the cache model assumes that a change loses nothing."""
    may_be_default: bool = False


def setting(settings: dict[str, Setting], name: str, value: Any, tier: int, default: Any = None, **how: Any) -> None:
    """Add a setting, unless it is absent or only spells out the default."""
    if value not in (None, default, {}, [], ""):
        settings[name] = Setting(as_text(value), tier, **how)
