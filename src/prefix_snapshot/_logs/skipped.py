"""What reading left out, and why."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.decoding import NESTING_LIMIT

NO_REQUEST = "not an LLM request"
OTHER_ROUTE = "not an LLM route"
FAILED = "failed call"
NO_TOKENS = "usage without input tokens"
USAGE_ONLY = "usage without a prompt, which only `audit` reads"
WRAPPED = "request in a wrapper (try --field request=request.body)"
NO_BODY = "request body not logged"
REDACTED = "request body redacted or cut"
LOGGED_TWICE = "logged twice"
SECOND_SPAN = "second span of a call"
TOO_DEEP = f"nested deeper than the limit of {NESTING_LIMIT} levels"
NOT_UTF8 = "the file is not UTF-8 text"
_NAMED_PER_FILE = 5
ExchangeOrError = Exchange | InputError


class Skipped(InputError):
    """Valid input that holds no request to check. The message is the reason under which it is counted."""


def read_or_error(read: Callable[..., Exchange], *arguments: Any) -> ExchangeOrError:
    """Return the exchange that `read` gives, or the error that it raises."""
    try:
        return read(*arguments)
    except InputError as problem:
        # The traceback would keep the whole line in memory until the next garbage collection.
        return problem.with_traceback(None)
    except RecursionError:
        return InputError(TOO_DEEP)


@dataclass
class SkippedInput:
    skipped: Counter[str] = field(default_factory=Counter)
    """How many lines, entries or files were left out for each reason."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each thing that could not be read. If there is any, a command exits 2."""
    _problems: Counter[str] = field(default_factory=Counter)

    def refuse(self, path: str, message: str, reason: str = "unreadable file") -> None:
        self.skipped[reason] += 1
        self._problems[path] += 1
        if self._problems[path] <= _NAMED_PER_FILE:
            self.unreadable.append(message)
        elif self._problems[path] == _NAMED_PER_FILE + 1:
            self.unreadable.append(f"{path}: more of it is unreadable, and is counted as skipped")
