"""Feeds requests to the cache model and the rules."""
