"""Patches a module whenever the application imports it. Importing an SDK up front would take a second."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Undo = Callable[[], None]


def when_imported(module_name: str, patch: Callable[[ModuleType], Undo]) -> Undo:
    """Run `patch` on the module now if it is loaded, and after each later import. Return a function to undo this."""
    hook = _ImportHook(module_name, patch)
    module = sys.modules.get(module_name)
    if isinstance(module, ModuleType):
        hook.patch_module(module)
    # The hook stays in place after the first import, since pytester and `patch.dict` make Python forget modules.
    sys.meta_path.insert(0, hook)
    return hook.undo


class _ImportHook:
    """A `sys.meta_path` finder that lets the other finders locate one module, and patches the loaded module."""

    def __init__(self, module_name: str, patch: Callable[[ModuleType], Undo]) -> None:
        self._module_name = module_name
        self._patch = patch
        self._undos: list[Undo] = []
        self._is_active = True

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._module_name or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _NotifyingLoader(spec, self.patch_module)  # type: ignore[assignment]
                return spec
        return None

    def patch_module(self, module: ModuleType) -> None:
        if self._is_active:
            self._undos.append(self._patch(module))

    def undo(self) -> None:
        self._is_active = False
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._undos:
            self._undos.pop()()


class _NotifyingLoader:
    """Wraps a module's real loader, and calls `on_loaded` after the module has run."""

    def __init__(self, spec: ModuleSpec, on_loaded: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._on_loaded = on_loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # The module keeps its real loader, so that the hook leaves no trace on the module.
        self._spec.loader = self._loader
        if module.__loader__ is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._on_loaded(module)
