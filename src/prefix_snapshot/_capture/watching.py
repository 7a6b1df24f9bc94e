"""The seam that `prefix_watch` asks for: the arguments of a function, or its result."""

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
from prefix_snapshot._capture.call import InterceptedCall, in_place_of
from prefix_snapshot._capture.diverting import Diversions, arounds_of, inner_code, positional_names
from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.plain import is_mock
from prefix_snapshot._capture.recorder import Unreadable, recorders, reporting_failure
from prefix_snapshot._capture.shapes.fields import SCALARS, held, is_list, is_text, require_rereadable
from prefix_snapshot._capture.shapes.messages import is_history
from prefix_snapshot._capture.shapes.request import Arguments, Request, is_body, named
from prefix_snapshot._capture.shapes.tools import is_tool_list
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._capture.watch_line import Watch
from prefix_snapshot._core.exchange import Exchange

_HOLDERS: dict[type, str] = {
    **dict.fromkeys((staticmethod, classmethod, MethodType), "__func__"),
    property: "fget",
    functools.cached_property: "func",
}


def parse_watch(line: str, root: Path, project_files: Callable[[], Iterable[Path]]) -> Watch:
    """Raises an `InputError` for a line that is malformed or names nothing."""
    watch = watch_line.parsed(line)
    files = watch_line.defining_files(watch, root, project_files)
    defining = [file for file in files if watch_line.defines(file, watch.names)]
    if not defining:
        module = watch_line.imported(watch, files)
        _resolve(watch, module)
        defining = [Path(file)] if (file := vars(module).get("__file__")) else []
    aliases = {
        (name, os.path.realpath(file))
        for file in defining
        for name in (watch.module, *watch_line.import_names(file, root))
    }
    return replace(watch, aliases=frozenset(aliases or {(watch.module, "")}))


def start_watching(watch: Watch) -> Undo:
    files = {file for _, file in watch.aliases}

    def patch(module: ModuleType) -> Undo:
        file = vars(module).get("__file__")
        diversions = Diversions()
        if (os.path.realpath(file) if file else "") in files:
            with reporting_failure(f"what {watch.line!r} watches"):
                _divert(watch, module, diversions)
        return diversions.undo

    undos = [when_imported(name, patch) for name in {name for name, _ in watch.aliases}]

    def undo() -> None:
        while undos:
            undos.pop()()

    return undo


def watch_replacement(original: Any, fake: Any) -> bool:
    """Whether the original's arguments are watched. Then so are those of a fake that a test puts in its place."""
    function = _function_in(original)
    watchers = [each for each in arounds_of(function.__code__) if isinstance(each, _Arguments)] if function else []
    if watchers and (replacement := _function_in(fake) or _call_method(fake)):
        watchers[0].diversions.divert(replacement, replace(watchers[0], names=positional_names(original)))
    return bool(watchers)


def watched_request(arguments: Arguments) -> Exchange | None:
    arguments = list(arguments)
    request = Request(arguments)
    request.take_text_as_system()
    if any(request.parts[part] for part in ("system", "messages", "tools")):
        return request.exchange()
    for name, value in arguments:
        if name not in ("self", "cls") and type(value) not in (*SCALARS, bool) and not is_mock(value) and value != []:
            require_rereadable(value, name or "an argument")
            raise Unreadable("it holds no system text, messages or tools")
    return None


def watched_result(result: Any) -> Exchange | None:
    require_rereadable(result, "return")
    return watched_request(_as_arguments(result))


@dataclass(frozen=True)
class _Arguments:
    """Watchers of one kind are equal, so a function that two lines name is diverted once."""

    line: str = field(compare=False)
    diversions: Diversions = field(compare=False)
    names: Sequence[str] = field(default=(), compare=False)
    """For a function that takes only `*args`."""

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        if not recorders:
            return function(*args, **kwargs)
        names = self._names(positional_names(function))
        call = InterceptedCall(
            f"a call of {self.line!r}", lambda: watched_request(named(names, args, kwargs)), watched=True
        )
        return call.run(function, args, kwargs)

    def _names(self, own: Sequence[str]) -> Sequence[str]:
        if own[:1] in (("self",), ("cls",)) and self.names[:1] not in (("self",), ("cls",)):
            return (*own, *self.names[len(own) - 1 :])
        return (*own, *self.names[len(own) :])


@dataclass(frozen=True)
class _WatchedResult:
    line: str = field(compare=False)

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        result = function(*args, **kwargs)
        return in_place_of(result, self._awaited(result)) if type(result) is CoroutineType else self._seen(result)

    async def _awaited(self, pending: Any) -> Any:
        __tracebackhide__ = True
        return self._seen(await pending)

    def _seen(self, result: Any) -> Any:
        with reporting_failure(f"the result of {self.line!r}"):
            if recorders and (exchange := watched_result(result)):
                exchange.is_sent = False
                recorders[-1].record(recorders[-1].stamp(exchange))
        return result


def _as_arguments(result: Any) -> Arguments:
    if is_tool_list(result) or is_history(result):
        return [("", result)]
    if is_text(result) or (is_list(result) and all(is_text(each) or "text" in held(each) for each in result)):
        return [("system", result)]
    if type(result) is tuple or is_body(result):
        return [("", each) for each in (result if type(result) is tuple else [result])]
    return [("options", result)] if held(result) else [("", result)]


def _resolve(watch: Watch, module: ModuleType) -> tuple[Any, str, Sequence[str]]:
    """The owner of the watched name, that name, and those that lead on to code inside it."""
    owner: Any = module
    for index, name in enumerate(watch.names):
        inner = watch.names[index + 1 :]
        found = inspect.getattr_static(owner, name, None) or getattr(owner, name, None)
        if found is None:
            close = get_close_matches(name, dir(owner), 1)
            raise watch.error(f"names nothing: there is no {name}" + "".join(f". Did you mean {it}?" for it in close))
        if inner and (enclosing := _enclosing_function(found)) and inner_code(enclosing.__code__, inner[0]):
            codes = [enclosing.__code__]
            for part in inner:
                codes = [each for code in codes for each in inner_code(code, part)]
            if not any(code.co_flags & inspect.CO_NEWLOCALS for code in codes):
                raise watch.error("names no function")
            return owner, name, inner
        if not inner and inspect.isclass(found):
            raise watch.error(f"names a class. Name one of its methods, as in {watch.module}:{name}.METHOD")
        if not inner and not (callable(found) or _function_in(found)):
            raise watch.error(f"names a {type(found).__name__}, not a function")
        owner = found if inner else owner
    return owner, watch.names[-1], ()


def _divert(watch: Watch, module: ModuleType, diversions: Diversions) -> None:
    owner, name, inner = _resolve(watch, module)

    def divert(holder: Any) -> None:
        found = inspect.getattr_static(holder, name, None) or getattr(holder, name)
        function = _enclosing_function(found) if inner else _function_in(found) or _call_method(found)
        names = () if inner else positional_names(function or getattr(found, "__wrapped__", None))
        around = _WatchedResult(watch.line) if watch.takes_result else _Arguments(watch.line, diversions, names)
        if function:
            diversions.divert(function, around, inner)
        elif not isinstance(found, _Proxy):
            _replace_everywhere(holder, name, around, diversions)

    if inspect.isclass(owner) and not inner:
        diversions.also(for_each_subclass(owner, divert))
    else:
        divert(owner)


def _function_in(found: Any) -> FunctionType | None:
    function = getattr(found, _HOLDERS[type(found)]) if type(found) in _HOLDERS else found
    return function if type(function) is FunctionType else None


def _call_method(found: Any) -> FunctionType | None:
    """Of an object that a test wrote to be called. A mock and a proxy are seen by other means."""
    is_other = found is None or is_mock(found) or type(found) is _Proxy
    return None if is_other else _function_in(inspect.getattr_static(type(found), "__call__", None))


def _enclosing_function(found: Any) -> FunctionType | None:
    """Beneath decorators, such as a fixture's."""
    return _function_in(inspect.unwrap(_function_in(found) or found)) if not is_mock(found) else None


def _replace_everywhere(holder: Any, name: str, around: Any, diversions: Diversions) -> None:
    """For a callable with no code of its own. The function beneath `functools.cache` runs for the first test only."""
    found = inspect.getattr_static(holder, name)
    kind = type(found) if isinstance(found, staticmethod | classmethod) else None
    proxy = _Proxy(found.__func__ if kind else found, around)
    places = {(id(holder), name): holder}
    for module in filter(inspect.ismodule, list(sys.modules.values())):
        places |= {(id(module), alias): module for alias, value in list(held(module).items()) if value is found}
    for (_, alias), place in places.items():
        setattr(place, alias, kind(proxy) if kind else proxy)
        diversions.also(functools.partial(setattr, place, alias, found))


class _Proxy:
    def __init__(self, target: Any, around: Any) -> None:
        self.__wrapped__ = target
        self.__doc__ = target.__doc__
        self._around = around

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return self._around(self.__wrapped__, args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None or not hasattr(self.__wrapped__, "__get__") else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)
