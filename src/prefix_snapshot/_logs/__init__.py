"""Recorded requests in files: our own traces, cassettes, and production logs."""

from prefix_snapshot._logs.files import LogFile, find_log_files
from prefix_snapshot._logs.lines import parse_line
from prefix_snapshot._logs.reading import LogEntry, count_without_prompt, is_plain_lines, read_exchanges, read_file
from prefix_snapshot._logs.skipped import Skipped, SkippedInput

__all__ = [
    "LogEntry",
    "LogFile",
    "Skipped",
    "SkippedInput",
    "count_without_prompt",
    "find_log_files",
    "is_plain_lines",
    "parse_line",
    "read_exchanges",
    "read_file",
]
