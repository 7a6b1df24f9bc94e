"""Visits every subclass of a class, including subclasses that a test defines later."""

from collections.abc import Callable
from typing import Any

from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.recorder import report_failures


def for_each_subclass(base: Any, visit: Callable[[type], None]) -> Undo:
    """Call `visit` on the base class and on each present or future subclass. Return a function that stops this."""
    original_hook = vars(base).get("__init_subclass__")

    def init_subclass(subclass: Any, /, **options: Any) -> None:
        if original_hook:
            original_hook.__get__(None, subclass)(**options)
        else:
            super(base, subclass).__init_subclass__(**options)
        with report_failures(f"a call of {subclass.__name__}"):
            visit(subclass)

    def undo() -> None:
        if original_hook:
            base.__init_subclass__ = original_hook
        else:
            del base.__init_subclass__

    pending = [base]
    while pending:
        existing_class = pending.pop()
        visit(existing_class)
        pending += type.__subclasses__(existing_class)
    base.__init_subclass__ = classmethod(init_subclass)
    return undo
