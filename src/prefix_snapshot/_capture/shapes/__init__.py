"""Reads a request out of Python values that follow no SDK's format, by their structure and their names."""
