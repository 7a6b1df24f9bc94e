"""A test run without pytest: checking a test, the whole run, and updates."""
