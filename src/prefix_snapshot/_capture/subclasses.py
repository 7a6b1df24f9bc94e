"""Reaches every subclass of a class, also those that a test defines later."""

from collections.abc import Callable
from typing import Any

from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.recorder import reporting_failure


def for_each_subclass(base: Any, visit: Callable[[type], None]) -> Undo:
    """Visits the class itself too."""
    own = vars(base).get("__init_subclass__")

    def init_subclass(subclass: Any, /, **options: Any) -> None:
        (own.__get__(None, subclass) if own else super(base, subclass).__init_subclass__)(**options)
        with reporting_failure(f"a call of {subclass.__name__}"):
            visit(subclass)

    pending = [base]
    while pending:
        visit(known := pending.pop())
        pending += type.__subclasses__(known)
    base.__init_subclass__ = classmethod(init_subclass)
    return lambda: setattr(base, "__init_subclass__", own) if own else delattr(base, "__init_subclass__")
