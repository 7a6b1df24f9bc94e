"""Diverts the calls of a function by exchanging its code.

The function stays the same object, with its signature and its kind. So every name, alias, registry and bound method
that already holds it is diverted too, which no wrapper could do.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

Around = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]
"""Gets the original function and a call's arguments, defaults included, and makes the call."""

_TARGET = "the diversion's target"
_MARK = "_prefix_result"
_TEMPLATE = """
def enclosing({free}):
    {kind} diverted({parameters}):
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
_KINDS = {
    0: ("def", "return _prefix_result"),
    inspect.CO_GENERATOR: ("def", "return (yield from _prefix_result)"),
    inspect.CO_COROUTINE: ("async def", "return await _prefix_result"),
    inspect.CO_ASYNC_GENERATOR: ("async def", _ASYNC_GENERATOR_ENDING),
}


class Diversions:
    def __init__(self) -> None:
        self._originals: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()
        self._undos: list[Callable[[], None]] = []

    def divert(self, function: FunctionType, around: Around, inner: Sequence[str] = ()) -> None:
        """`inner` leads, by names, to a function or method that this one defines when it runs."""
        if (code := _diverted(function.__code__, around, inner)) is not function.__code__:
            self._originals.setdefault(function, function.__code__)
            function.__code__ = code

    def also(self, undo: Callable[[], None]) -> None:
        self._undos.append(undo)

    def undo(self) -> None:
        while self._undos:
            self._undos.pop()()
        for function, code in list(self._originals.items()):
            function.__code__ = code
        self._originals.clear()


def is_diversion(code: CodeType) -> bool:
    return _MARK in code.co_varnames


def arounds_of(code: CodeType) -> list[Around]:
    targets = (each for each in code.co_consts if isinstance(each, _Target))
    return [around for target in targets for around in (target.around, *arounds_of(target.code))]


def inner_code(code: CodeType, name: str) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name]


def positional_names(function: Any) -> tuple[str, ...]:
    """The names that a call's positional arguments get, as far as they can be told."""
    is_bound = inspect.ismethod(function)
    function = function.__func__ if is_bound else function
    if type(function) is not FunctionType:
        return ()
    code = getattr(inspect.unwrap(function), "__code__", function.__code__)
    return code.co_varnames[is_bound : code.co_argcount]


@dataclass(frozen=True)
class _Target:
    code: CodeType
    around: Around

    def __call__(self, scope: FunctionType, /, *args: Any, **kwargs: Any) -> Any:
        """`scope` is a lambda from within the diverted function, with its globals and its cells."""
        __tracebackhide__ = True
        cells = dict(zip(scope.__code__.co_freevars, scope.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in self.code.co_freevars)
        return self.around(FunctionType(self.code, scope.__globals__, closure=closure), args, kwargs)


def _diverted(code: CodeType, around: Around, inner: Sequence[str]) -> CodeType:
    if inner:
        wanted = inner_code(code, inner[0])
        constants = (_diverted(each, around, inner[1:]) if each in wanted else each for each in code.co_consts)
        return code.replace(co_consts=tuple(constants))
    if around in arounds_of(code):
        return code
    tree = ast.parse(_source(code))
    # Tracebacks and coverage tools then see nothing but the function's first line.
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            vars(node).update(lineno=code.co_firstlineno, end_lineno=code.co_firstlineno, col_offset=0)
    [enclosing] = inner_code(compile(tree, code.co_filename, "exec"), "enclosing")
    [diverted] = inner_code(enclosing, "diverted")
    constants = (_Target(code, around) if each == _TARGET else each for each in diverted.co_consts)
    diverted = diverted.replace(co_consts=tuple(constants), co_name=code.co_name)
    if sys.version_info >= (3, 11):
        diverted = diverted.replace(co_qualname=code.co_qualname)
    return diverted


def _source(code: CodeType) -> str:
    names, rest, keywords = inspect.getargs(code)
    positional, named = names[: code.co_argcount], names[code.co_argcount :]
    starred, double_starred = [f"*{rest}"] if rest else [], [f"**{keywords}"] if keywords else []
    parameters = [*positional, *(starred or ["*"] * bool(named)), *named, *double_starred]
    if code.co_posonlyargcount:
        parameters.insert(code.co_posonlyargcount, "/")
    kind, ending = _KINDS[code.co_flags & sum(_KINDS)]
    return _TEMPLATE.format(
        free=", ".join(code.co_freevars),
        kind=kind,
        parameters=", ".join(parameters),
        doc=next((first for first in code.co_consts[:1] if isinstance(first, str)), None),
        target=_TARGET,
        arguments=", ".join([*positional, *starred, *(f"{name}={name}" for name in named), *double_starred]),
        ending=ending,
    )
