"""Checks where we say that a prefix diverges against a real prefix cache. It imports nothing from the product."""
