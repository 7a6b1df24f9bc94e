"""What the frameworks' seams have in common."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from prefix_snapshot._capture.call import InterceptedCall
from prefix_snapshot._capture.diverting import Around, Diversions, positional_names
from prefix_snapshot._capture.recorder import recorders
from prefix_snapshot._core.exchange import Exchange


@dataclass(frozen=True)
class Reading:
    """Hands a call's arguments to `read` under the names that the framework gives them, whatever an override does."""

    what: str
    names: tuple[str, ...]
    read: Callable[[dict[str, Any]], Exchange | None]

    def __call__(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        if not recorders:
            return function(*args, **kwargs)
        own = positional_names(function)
        # An override may have put the framework's names in another order, or have others.
        names = own if set(self.names[1:2]) <= set(own) and len(own) >= len(args) else self.names
        arguments = {**dict(zip(self.names, args, strict=False)), **dict(zip(names, args, strict=False)), **kwargs}
        return InterceptedCall(self.what, lambda: self.read(arguments)).run(function, args, kwargs)


def divert_each(diversions: Diversions, owner: Any, names: Iterable[str], around: Around) -> None:
    """Beneath any decorator, since that of a stream returns before the stream is entered."""
    for name in names:
        function = inspect.getattr_static(owner, name, None)
        if type(function) is FunctionType and type(function := inspect.unwrap(function)) is FunctionType:
            diversions.divert(function, around)
