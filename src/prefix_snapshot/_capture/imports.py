"""Patch a module whenever it is imported, without importing it: an SDK takes a second to load."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Undo = Callable[[], None]


def when_imported(module_name: str, patch: Callable[[ModuleType], Undo]) -> Undo:
    """Run `patch` on the module now if it is loaded, and after each later import of it, until undone."""
    watcher = _Watcher(module_name, patch)
    module = sys.modules.get(module_name)
    if isinstance(module, ModuleType):
        watcher.loaded(module)
    # Stays in place after the first import, since pytester and `patch.dict` make Python forget modules.
    sys.meta_path.insert(0, watcher)
    return watcher.undo


class _Watcher:
    def __init__(self, module_name: str, patch: Callable[[ModuleType], Undo]) -> None:
        self._module_name = module_name
        self._patch = patch
        self._undos: list[Undo] = []
        self._watching = True

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._module_name or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _NotifyingLoader(spec, self.loaded)  # type: ignore[assignment]
                return spec
        return None

    def loaded(self, module: ModuleType) -> None:
        if self._watching:
            self._undos.append(self._patch(module))

    def undo(self) -> None:
        self._watching = False
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self._undos:
            self._undos.pop()()


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, loaded: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._loaded = loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # The module keeps its real loader, so that no trace of us is left on it.
        self._spec.loader = self._loader
        if module.__loader__ is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        self._loaded(module)
