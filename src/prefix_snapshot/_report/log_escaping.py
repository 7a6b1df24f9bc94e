"""Keeps text that came from a prompt, a test or a user from acting on a terminal or a CI runner."""

import re
from functools import lru_cache

from prefix_snapshot._text import escape_invisible

# GitHub, Azure and TeamCity runners obey `##[`, `##vso[` and `##teamcity[` anywhere in a line of the log.
INLINE_COMMAND = re.compile(r"#(?=#\w*\[)")
_LEADING_COMMAND = re.compile(r"\A( *):(?=:)")
_NOT_PLAIN = re.compile(r"[^ -~]+")


@lru_cache(maxsize=256)
def escape_for_log(line: str) -> str:
    """One line with nothing invisible and no runner command in it. What is already spelled out stays as it is."""
    line = _NOT_PLAIN.sub(lambda match: escape_invisible(match[0]), line)
    line = INLINE_COMMAND.sub(r"\\u{23}", line)
    return _LEADING_COMMAND.sub(r"\1\\u{3a}", line)
