"""Lifetimes that cost more to write."""

LONG_TTLS = ("1h", "12h")
