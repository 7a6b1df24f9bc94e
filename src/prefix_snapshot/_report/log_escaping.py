"""Keeps text that came from a prompt, a test or a user from acting on a terminal or a CI runner."""

import re
from functools import lru_cache

from prefix_snapshot._text import escape_invisible

# GitHub, Azure and TeamCity runners obey `##[`, `##vso[` and `##teamcity[` anywhere in a line of the log.
INLINE_COMMAND = re.compile(r"#(?=#\w*\[)")
# GitHub also obeys `::` at the start of a line.
_LEADING_COMMAND = re.compile(r"\A( *):(?=:)")
_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]+")


@lru_cache(maxsize=256)
def escape_for_log(line: str) -> str:
    """Return the text as one line, with invisible characters and CI runner commands escaped.

    Escapes that the text already has stay as they are, so a second call changes nothing.
    """
    line = _NOT_PRINTABLE_ASCII.sub(lambda match: escape_invisible(match[0]), line)
    line = INLINE_COMMAND.sub(r"\\u{23}", line)
    return _LEADING_COMMAND.sub(r"\1\\u{3a}", line)
