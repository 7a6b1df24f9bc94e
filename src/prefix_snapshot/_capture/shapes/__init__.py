"""Reads a request out of Python values that follow no SDK: by their shape, and by the names that they go by."""
