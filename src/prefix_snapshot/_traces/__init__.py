"""Recorded requests in files: our own traces, cassettes, and production logs."""

from prefix_snapshot._traces.files import File, files_at
from prefix_snapshot._traces.lines import exchange_of
from prefix_snapshot._traces.reading import Entry, count_unused, is_plain_lines, read_exchanges, read_file
from prefix_snapshot._traces.tally import Skipped, Tally

__all__ = [
    "Entry",
    "File",
    "Skipped",
    "Tally",
    "count_unused",
    "exchange_of",
    "files_at",
    "is_plain_lines",
    "read_exchanges",
    "read_file",
]
