"""Draws a `Report` for a terminal, a file or a CI job."""
