"""Intercepts the calls of a function by replacing the function's `__code__`.

The new code is a "trampoline": a generated body that hands the original function and the arguments to an interceptor.
The function stays the same object, with the same signature and kind (plain, generator or async). So the patch also
reaches every name, alias, registry and bound method that already holds the function, which an ordinary wrapper could
not do.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

Interceptor = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]
"""Takes the original function and a call's arguments, defaults included. Makes the call and returns the result."""

# An object cannot be written in source, so this string is swapped for the real target after compiling.
_TARGET_PLACEHOLDER = "the trampoline's target"
# A local variable of every trampoline, by which a trampoline is recognised.
_TRAMPOLINE_VARIABLE = "_prefix_result"
_TRAMPOLINE_TEMPLATE = """
def enclosing({free}):
    {kind} trampoline({parameters}):
        {doc!r}
        __tracebackhide__ = True
        _prefix_result = {target!r}.__call__(lambda: [{free}], {arguments})
        {ending}
"""
_ASYNC_GENERATOR_ENDING = """_prefix_step = _prefix_result.asend(None)
        while True:
            try:
                _prefix_item = await _prefix_step
            except StopAsyncIteration:
                return
            try:
                _prefix_step = _prefix_result.asend((yield _prefix_item))
            except BaseException as _prefix_error:
                _prefix_step = _prefix_result.athrow(_prefix_error)"""
_KEYWORD_AND_ENDING_BY_FLAG = {
    0: ("def", "return _prefix_result"),
    inspect.CO_GENERATOR: ("def", "return (yield from _prefix_result)"),
    inspect.CO_COROUTINE: ("async def", "return await _prefix_result"),
    inspect.CO_ASYNC_GENERATOR: ("async def", _ASYNC_GENERATOR_ENDING),
}


class CodePatches:
    """A set of patched functions that are restored together."""

    def __init__(self) -> None:
        self._originals: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()
        self._undos: list[Callable[[], None]] = []

    def patch(self, function: FunctionType, interceptor: Interceptor, inner_names: Sequence[str] = ()) -> None:
        """Send every call of the function through the interceptor.

        With `inner_names`, patch a function or method that `function` defines when it runs. For example, the names
        `("Fake", "complete")` mean the method `complete` of a local class `Fake`.
        """
        if (code := _build_patched_code(function.__code__, interceptor, inner_names)) is not function.__code__:
            self._originals.setdefault(function, function.__code__)
            function.__code__ = code

    def add_undo(self, undo: Callable[[], None]) -> None:
        """Register another clean-up for `undo` to run."""
        self._undos.append(undo)

    def undo(self) -> None:
        while self._undos:
            self._undos.pop()()
        for function, code in list(self._originals.items()):
            function.__code__ = code
        self._originals.clear()


def is_trampoline(code: CodeType) -> bool:
    return _TRAMPOLINE_VARIABLE in code.co_varnames


def list_interceptors(code: CodeType) -> list[Interceptor]:
    """Return the interceptors that are installed on the code, outermost first."""
    targets = (constant for constant in code.co_consts if isinstance(constant, _TrampolineTarget))
    return [interceptor for target in targets for interceptor in (target.interceptor, *list_interceptors(target.code))]


def find_inner_code(code: CodeType, name: str) -> list[CodeType]:
    """Return the code of each function or class of this name that is defined directly inside `code`."""
    return [constant for constant in code.co_consts if isinstance(constant, CodeType) and constant.co_name == name]


def get_positional_names(function: Any) -> tuple[str, ...]:
    """Return the names of a function's positional parameters, or an empty tuple if they are unknown."""
    is_bound = inspect.ismethod(function)
    function = function.__func__ if is_bound else function
    if type(function) is not FunctionType:
        return ()
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    first_index = 1 if is_bound else 0
    return code.co_varnames[first_index : code.co_argcount]


@dataclass(frozen=True)
class _TrampolineTarget:
    """The object that a trampoline calls. It is stored among the trampoline's constants."""

    code: CodeType
    interceptor: Interceptor

    def __call__(self, scope: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        """Rebuild the original function, and return what the interceptor returns for this call.

        `scope` is a lambda made inside the trampoline, which supplies the function's globals and closure cells.
        """
        __tracebackhide__ = True
        cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in self.code.co_freevars)
        return self.interceptor(FunctionType(self.code, scope.__globals__, closure=closure), args, kwargs)


def _build_patched_code(code: CodeType, interceptor: Interceptor, inner_names: Sequence[str]) -> CodeType:
    """Return a trampoline for the code, or with `inner_names` a copy of the code that holds the trampoline."""
    if inner_names:
        wanted = find_inner_code(code, inner_names[0])
        constants = (
            _build_patched_code(constant, interceptor, inner_names[1:]) if constant in wanted else constant
            for constant in code.co_consts
        )
        return code.replace(co_consts=tuple(constants))
    if interceptor in list_interceptors(code):
        return code
    tree = ast.parse(_build_trampoline_source(code))
    # Put the whole trampoline on the function's first line, so that tracebacks and coverage tools see no other line.
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=code.co_firstlineno, end_lineno=code.co_firstlineno, col_offset=0)
    [enclosing] = find_inner_code(compile(tree, code.co_filename, "exec"), "enclosing")
    [trampoline] = find_inner_code(enclosing, "trampoline")
    constants = (
        _TrampolineTarget(code, interceptor) if constant == _TARGET_PLACEHOLDER else constant
        for constant in trampoline.co_consts
    )
    trampoline = trampoline.replace(co_consts=tuple(constants), co_name=code.co_name)
    if sys.version_info >= (3, 11):
        trampoline = trampoline.replace(co_qualname=code.co_qualname)
    return trampoline


def _build_trampoline_source(code: CodeType) -> str:
    """Return the source of a trampoline with the same parameters, free variables and kind as the code."""
    names, varargs, varkw = inspect.getargs(code)
    positional, keyword_only = names[: code.co_argcount], names[code.co_argcount :]
    starred, double_starred = [f"*{varargs}"] if varargs else [], [f"**{varkw}"] if varkw else []
    separator = ["*"] if keyword_only and not starred else []
    parameters = [*positional, *starred, *separator, *keyword_only, *double_starred]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    # The keys are single bits, so their sum is a mask.
    kind, ending = _KEYWORD_AND_ENDING_BY_FLAG[code.co_flags & sum(_KEYWORD_AND_ENDING_BY_FLAG)]
    return _TRAMPOLINE_TEMPLATE.format(
        free=", ".join(code.co_freevars),
        kind=kind,
        parameters=", ".join(parameters),
        doc=next((first for first in code.co_consts[:1] if isinstance(first, str)), None),
        target=_TARGET_PLACEHOLDER,
        arguments=", ".join([*positional, *starred, *(f"{name}={name}" for name in keyword_only), *double_starred]),
        ending=ending,
    )
