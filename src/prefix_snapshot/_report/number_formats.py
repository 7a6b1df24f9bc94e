"""The number formats that the reports of a run and of an audit share."""

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._text import pluralize

_SMALLEST_DOLLARS = 0.0001
# Keeps a share that floating point holds as 0.28999... from being rounded down a whole step.
_FLOAT_TOLERANCE = 1e-9


def format_count(count: int) -> str:
    return f"{count:,}"


def format_estimated_tokens(count: int) -> str:
    """Return text such as "~2,300 tokens". An estimate from characters holds only to two significant digits."""
    return "~" + pluralize(round(count, min(0, 2 - len(str(count)))), "token")


def format_dollars(amount: float | None) -> str:
    """Return text such as "$1,250.00", with four decimals below ten cents. None stands for an unknown price."""
    if amount is None:
        return "no price"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def format_estimated_dollars(amount: float) -> str:
    return f"under ${_SMALLEST_DOLLARS}" if amount < _SMALLEST_DOLLARS else f"~{format_dollars(amount)}"


def format_hit_rate(usage: Usage) -> str:
    """Return a whole percentage, rounded down so that 100% means that every token was read."""
    return f"{usage.read * 100 // usage.total}%" if usage.total else "n/a"


def format_percent(share: float | None) -> str:
    """Return a share from 0 to 1 as a percentage with one decimal, rounded down so that 100% means all."""
    return "n/a" if share is None else f"{int(share * 1000 + _FLOAT_TOLERANCE) / 10:.1f}%"
