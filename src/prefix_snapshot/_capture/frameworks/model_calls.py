"""Intercepts the methods through which a framework calls a model. All the framework patches use this module."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from prefix_snapshot._capture.code_patching import CodePatches, Interceptor, get_positional_names
from prefix_snapshot._capture.intercepted_call import InterceptedCall
from prefix_snapshot._capture.recorder import recorders
from prefix_snapshot._core.exchange import Exchange


@dataclass(frozen=True)
class ModelCallInterceptor:
    """Records each call of a model method as a request.

    `read_request` gets the arguments under the framework's own `parameter_names`, even where a subclass has renamed or
    reordered the parameters. `description` names the call in a failure message.
    """

    description: str
    parameter_names: tuple[str, ...]
    read_request: Callable[[dict[str, Any]], Exchange | None]

    def __call__(self, function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        if not recorders:
            return function(*args, **kwargs)
        own_names = get_positional_names(function)
        # An override may have put the framework's names in another order, or have others.
        uses_framework_names = set(self.parameter_names[1:2]) <= set(own_names) and len(own_names) >= len(args)
        names = own_names if uses_framework_names else self.parameter_names
        arguments = {
            **dict(zip(self.parameter_names, args, strict=False)),
            **dict(zip(names, args, strict=False)),
            **kwargs,
        }
        return InterceptedCall(self.description, lambda: self.read_request(arguments)).run(function, args, kwargs)


def patch_functions(patches: CodePatches, owner: Any, names: Iterable[str], interceptor: Interceptor) -> None:
    """Patch the named functions of a class or module.

    The patch goes beneath any decorator, because a streaming method's decorator returns before the stream is entered.
    """
    for name in names:
        function = inspect.getattr_static(owner, name, None)
        if type(function) is FunctionType:
            function = inspect.unwrap(function)
        if type(function) is FunctionType:
            patches.patch(function, interceptor)
