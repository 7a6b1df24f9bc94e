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
NO_BODY = "request body not logged"
REDACTED = "request body redacted or cut"
SECOND_SPAN = "second span of a call"
TOO_DEEP = f"nested deeper than the limit of {NESTING_LIMIT} levels"
NOT_UTF8 = "the file is not UTF-8 text"
_NAMED_PER_FILE = 5
ExchangeOrError = Exchange | InputError


class Skipped(InputError):
    """Sound input that holds nothing to check. The message is the reason under which it is counted."""


def attempt(read: Callable[..., Exchange], *arguments: Any) -> ExchangeOrError:
    try:
        return read(*arguments)
    except InputError as problem:
        # Its traceback would keep the whole line alive until the next collection.
        return problem.with_traceback(None)
    except RecursionError:
        return InputError(TOO_DEEP)


@dataclass
class SkippedInput:
    skipped: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)
    """Messages that name a place. With any of them, a command exits 2."""
    _problems: Counter[str] = field(default_factory=Counter)

    def refuse(self, path: str, message: str, reason: str = "unreadable file") -> None:
        self.skipped[reason] += 1
        self._problems[path] += 1
        if self._problems[path] <= _NAMED_PER_FILE:
            self.unreadable.append(message)
        elif self._problems[path] == _NAMED_PER_FILE + 1:
            self.unreadable.append(f"{path}: more of it is unreadable, and is counted as skipped")
