"""Patches the functions that the `prefix_watch` setting names, and records their arguments or results as requests."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from types import CoroutineType, FunctionType, MethodType, ModuleType
from typing import Any

from prefix_snapshot._capture import watch_line
from prefix_snapshot._capture.code_patching import CodePatches, find_inner_code, get_positional_names, list_interceptors
from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.intercepted_call import InterceptedCall, disguise_coroutine
from prefix_snapshot._capture.json_data import is_mock
from prefix_snapshot._capture.recorder import UnreadableRequestError, recorders, report_failures
from prefix_snapshot._capture.shapes.fields import (
    SCALARS,
    get_field,
    get_stored_fields,
    is_list,
    is_text,
    require_rereadable,
)
from prefix_snapshot._capture.shapes.messages import is_history
from prefix_snapshot._capture.shapes.request import Arguments, InferredRequest, is_whole_request, name_arguments
from prefix_snapshot._capture.shapes.tools import is_tool_list
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._capture.watch_line import Watch
from prefix_snapshot._core.exchange import Exchange

_FUNCTION_ATTRIBUTE_BY_TYPE: dict[type, str] = {
    **dict.fromkeys((staticmethod, classmethod, MethodType), "__func__"),
    property: "fget",
    functools.cached_property: "func",
}


def parse_watch(line: str, root: Path, project_files: Callable[[], Iterable[Path]]) -> Watch:
    """Return the watch for a line of `prefix_watch`. Raise `InputError` if the line is malformed or names nothing."""
    watch = watch_line.parse_line(line)
    files = watch_line.find_module_files(watch, root, project_files)
    defining = [file for file in files if watch_line.defines_function(file, watch.names)]
    if not defining:
        module = watch_line.import_watched_module(watch, files)
        _resolve_watch(watch, module)
        defining = [Path(file)] if (file := vars(module).get("__file__")) else []
    aliases = {
        (name, os.path.realpath(file))
        for file in defining
        for name in (watch.module, *watch_line.list_import_names(file, root))
    }
    return replace(watch, aliases=frozenset(aliases or {(watch.module, "")}))


def start_watching(watch: Watch) -> Undo:
    """Patch the watched function whenever its module is imported. Return a function that undoes the patches."""
    files = {file for _, file in watch.aliases}

    def patch(module: ModuleType) -> Undo:
        file = vars(module).get("__file__")
        patches = CodePatches()
        if (os.path.realpath(file) if file else "") in files:
            with report_failures(f"what {watch.line!r} watches"):
                _patch_watched_function(watch, module, patches)
        return patches.undo

    undos = [when_imported(name, patch) for name in {name for name, _ in watch.aliases}]

    def undo() -> None:
        while undos:
            undos.pop()()

    return undo


def watch_replacement(original: Any, fake: Any) -> bool:
    """Return whether the original's arguments are watched. If so, also watch the fake that replaces the original."""
    function = _get_function(original)
    installed = list_interceptors(function.__code__) if function else []
    interceptors = [interceptor for interceptor in installed if isinstance(interceptor, _ArgumentInterceptor)]
    if interceptors and (replacement := _get_function(fake) or _get_call_method(fake)):
        interceptors[0].patches.patch(replacement, replace(interceptors[0], names=get_positional_names(original)))
    return bool(interceptors)


def read_watched_arguments(arguments: Arguments) -> Exchange | None:
    """Return the request in a watched function's arguments, or None if the arguments are only trivial values.

    Raise `UnreadableRequestError` if the arguments hold other data, but no prompt.
    """
    arguments = list(arguments)
    request = InferredRequest(arguments, get_field)
    request.take_text_as_system()
    if any(request.parts[part] for part in ("system", "messages", "tools")):
        return request.build_exchange()
    for name, value in arguments:
        if name not in ("self", "cls") and type(value) not in (*SCALARS, bool) and not is_mock(value) and value != []:
            require_rereadable(value, name or "an argument")
            raise UnreadableRequestError("it holds no system text, messages or tools")
    return None


def read_watched_result(result: Any) -> Exchange | None:
    require_rereadable(result, "return")
    return read_watched_arguments(_convert_result_to_arguments(result))


@dataclass(frozen=True)
class _ArgumentInterceptor:
    """Records the arguments of a watched function.

    All instances compare equal, so a function that two lines name is patched only once.
    """

    line: str = field(compare=False)
    patches: CodePatches = field(compare=False)
    names: Sequence[str] = field(default=(), compare=False)
    """Fallback parameter names, for a function that takes only `*args`."""

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        if not recorders:
            return function(*args, **kwargs)
        names = self._merge_names(get_positional_names(function))
        call = InterceptedCall(
            f"a call of {self.line!r}",
            lambda: read_watched_arguments(name_arguments(names, args, kwargs)),
            watched=True,
        )
        return call.run(function, args, kwargs)

    def _merge_names(self, own_names: Sequence[str]) -> Sequence[str]:
        """Return the function's own parameter names, followed by the fallback names for any further arguments."""
        if own_names[:1] in (("self",), ("cls",)) and self.names[:1] not in (("self",), ("cls",)):
            return (*own_names, *self.names[len(own_names) - 1 :])
        return (*own_names, *self.names[len(own_names) :])


@dataclass(frozen=True)
class _ResultInterceptor:
    """Records the result of a watched function. All instances compare equal, so a function is patched only once."""

    line: str = field(compare=False)

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        result = function(*args, **kwargs)
        if type(result) is CoroutineType:
            return disguise_coroutine(result, self._record_when_awaited(result))
        return self._record_result(result)

    async def _record_when_awaited(self, pending: Any) -> Any:
        __tracebackhide__ = True
        return self._record_result(await pending)

    def _record_result(self, result: Any) -> Any:
        with report_failures(f"the result of {self.line!r}"):
            if recorders and (exchange := read_watched_result(result)):
                exchange.is_sent = False
                recorders[-1].record(recorders[-1].stamp(exchange))
        return result


def _convert_result_to_arguments(result: Any) -> Arguments:
    """Return a watched function's result as (name, value) pairs that `InferredRequest` can sort."""
    if is_tool_list(result) or is_history(result):
        return [("", result)]
    if is_text(result):
        return [("system", result)]
    if type(result) is tuple and len(result) > 1 and all(map(is_text, result)):
        # It may be the system text and the user's, or a static part and a dynamic one.
        return [("", item) for item in result]
    if is_list(result) and all(is_text(item) or "text" in get_stored_fields(item) for item in result):
        return [("system", result)]
    if type(result) is tuple or is_whole_request(result):
        return [("", item) for item in (result if type(result) is tuple else [result])]
    return [("options", result)] if get_stored_fields(result) else [("", result)]


def _resolve_watch(watch: Watch, module: ModuleType) -> tuple[Any, str, Sequence[str]]:
    """Return the module or class that owns the watched function, the function's name, and any inner names.

    Inner names lead on to a function that is defined inside that function. Raise `InputError` if there is no function.
    """
    owner: Any = module
    for index, name in enumerate(watch.names):
        inner_names = watch.names[index + 1 :]
        target = inspect.getattr_static(owner, name, None) or getattr(owner, name, None)
        if target is None:
            close_names = get_close_matches(name, dir(owner), 1)
            suggestion = f". Did you mean {close_names[0]}?" if close_names else ""
            raise watch.error(f"names nothing: there is no {name}{suggestion}")
        enclosing = _unwrap_function(target) if inner_names else None
        if enclosing and find_inner_code(enclosing.__code__, inner_names[0]):
            codes = [enclosing.__code__]
            for part in inner_names:
                codes = [nested for code in codes for nested in find_inner_code(code, part)]
            if not any(code.co_flags & inspect.CO_NEWLOCALS for code in codes):  # a class body lacks this flag
                raise watch.error("names no function")
            return owner, name, inner_names
        if not inner_names and inspect.isclass(target):
            raise watch.error(f"names a class. Name one of its methods, as in {watch.module}:{name}.METHOD")
        if not inner_names and not (callable(target) or _get_function(target)):
            raise watch.error(f"names a {type(target).__name__}, not a function")
        owner = target if inner_names else owner
    return owner, watch.names[-1], ()


def _patch_watched_function(watch: Watch, module: ModuleType, patches: CodePatches) -> None:
    owner, name, inner_names = _resolve_watch(watch, module)

    def patch_owner(holder: Any) -> None:
        target = inspect.getattr_static(holder, name, None) or getattr(holder, name)
        function = _unwrap_function(target) if inner_names else _get_function(target) or _get_call_method(target)
        names = () if inner_names else get_positional_names(function or getattr(target, "__wrapped__", None))
        interceptor = (
            _ResultInterceptor(watch.line) if watch.takes_result else _ArgumentInterceptor(watch.line, patches, names)
        )
        if function:
            patches.patch(function, interceptor, inner_names)
        elif not isinstance(target, _CallableProxy):
            _replace_with_proxy(holder, name, interceptor, patches)

    if inspect.isclass(owner) and not inner_names:
        patches.add_undo(for_each_subclass(owner, patch_owner))
    else:
        patch_owner(owner)


def _get_function(value: Any) -> FunctionType | None:
    """Return the Python function that the value is or holds, as a method or property does, or else None."""
    attribute = _FUNCTION_ATTRIBUTE_BY_TYPE.get(type(value))
    function = getattr(value, attribute) if attribute else value
    return function if type(function) is FunctionType else None


def _get_call_method(value: Any) -> FunctionType | None:
    """Return the `__call__` function of a callable object. Return None for a mock or proxy, which is seen elsewhere."""
    if value is None or is_mock(value) or type(value) is _CallableProxy:
        return None
    return _get_function(inspect.getattr_static(type(value), "__call__", None))


def _unwrap_function(value: Any) -> FunctionType | None:
    """Return the function beneath any decorators, such as `pytest.fixture`, or None if there is none."""
    return _get_function(inspect.unwrap(_get_function(value) or value)) if not is_mock(value) else None


def _replace_with_proxy(holder: Any, name: str, interceptor: Any, patches: CodePatches) -> None:
    """Replace a callable that has no code of its own with a proxy, in its owner and in every module that imported it.

    Patching the function beneath `functools.cache` would not do, because that function runs for the first test only.
    """
    target = inspect.getattr_static(holder, name)
    descriptor_type = type(target) if isinstance(target, staticmethod | classmethod) else None
    proxy = _CallableProxy(target.__func__ if descriptor_type else target, interceptor)
    places = {(id(holder), name): holder}
    for module in filter(inspect.ismodule, list(sys.modules.values())):
        places |= {
            (id(module), alias): module for alias, value in list(get_stored_fields(module).items()) if value is target
        }
    for (_, alias), place in places.items():
        setattr(place, alias, descriptor_type(proxy) if descriptor_type else proxy)
        patches.add_undo(functools.partial(setattr, place, alias, target))


class _CallableProxy:
    """Sends the calls of a wrapped callable through an interceptor, and forwards all other attributes."""

    def __init__(self, target: Any, interceptor: Any) -> None:
        self.__wrapped__ = target
        self.__doc__ = target.__doc__
        self._interceptor = interceptor

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return self._interceptor(self.__wrapped__, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None or not hasattr(self.__wrapped__, "__get__") else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)
