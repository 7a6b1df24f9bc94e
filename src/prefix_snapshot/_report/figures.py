"""How every report writes a number."""

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._text import pluralize


def about_tokens(count: int) -> str:
    """Two significant digits, which is as far as an estimate from characters holds."""
    return "~" + pluralize(round(count, min(0, 2 - len(str(count)))), "token")


def about_dollars(amount: float) -> str:
    if amount < 0.0001:
        return "under $0.0001"
    return f"~${amount:.4f}" if amount < 0.1 else f"~${amount:,.2f}"


def hit_rate(usage: Usage) -> str:
    """Rounded down, so that 100% means that every token was read."""
    return f"{usage.read * 100 // usage.total}%" if usage.total else "n/a"
