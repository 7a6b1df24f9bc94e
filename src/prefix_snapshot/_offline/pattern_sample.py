"""A short text that matches a regular expression."""

import re
import string
import sys
from typing import Any

# The standard library has no public parser for patterns.
if sys.version_info >= (3, 11):
    from re import _compiler, _parser  # type: ignore[attr-defined]
else:
    import sre_compile as _compiler
    import sre_parse as _parser

_ALPHABET = string.ascii_lowercase + string.ascii_uppercase + "1234567890" + string.punctuation + " \t\n"


def matching_text(pattern: str, shortest: int, longest: int | None) -> str | None:
    """None where that takes more than building the pattern from left to right, as with lookarounds."""
    try:
        tree = _parser.parse(pattern)
    except re.error:
        return None
    for extra in range(shortest + 1):
        text = _Builder(extra).text(tree)
        if shortest <= len(text) and (longest is None or len(text) <= longest) and re.search(pattern, text):
            return text
    return None


class _Builder:
    def __init__(self, extra: int) -> None:
        self._extra = extra
        """Repetitions to make beyond the fewest, to reach a minimum length."""

    def text(self, tree: Any) -> str:
        return "".join(self._node(tree, operation, argument) for operation, argument in tree)

    def _node(self, tree: Any, operation: Any, argument: Any) -> str:
        match operation.name:
            case "LITERAL":
                return chr(argument)
            case "IN" if argument[0][0].name == "RANGE":
                return chr(argument[0][1][0])
            case "IN" if argument[0][0].name == "LITERAL":
                return chr(argument[0][1])
            case "IN" | "ANY" | "NOT_LITERAL":
                one = _compiler.compile(_parser.SubPattern(tree.state, [(operation, argument)]))
                return next(filter(one.fullmatch, _ALPHABET), "")
            case "BRANCH":
                return self.text(argument[1][0])
            case "SUBPATTERN":
                return self.text(argument[-1])
            case "MAX_REPEAT" | "MIN_REPEAT":
                fewest, most, repeated = argument
                more = min(self._extra, most - fewest)
                self._extra -= more
                return "".join(self.text(repeated) for _ in range(fewest + more))
        return ""
