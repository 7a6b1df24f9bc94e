"""Reads a line of `prefix_watch`, and finds the code that it names. Imports it only if its source cannot tell."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from prefix_snapshot._core.errors import InputError

_LINE = re.compile(r"(\w+(?:\.\w+)*)\s*:\s*(\w+(?:\.(?:\w+|<locals>|<lambda>))*)\s*(->\s*(?i:return))?")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Watch:
    line: str
    module: str
    names: tuple[str, ...]
    takes_result: bool
    aliases: frozenset[tuple[str, str]] = frozenset()
    """Each name under which the module may be imported, and the file that it must then come from."""

    def error(self, problem: str) -> InputError:
        return InputError(f"prefix_watch: {self.line!r} {problem}")


def parsed(line: str) -> Watch:
    if not (found := _LINE.fullmatch(line.strip())):
        raise InputError(f"prefix_watch: {line!r} must be module:function, module:Class.method, or either -> return")
    return Watch(line, found[1], tuple(name for name in found[2].split(".") if name != "<locals>"), bool(found[3]))


def defining_files(watch: Watch, root: Path, project_files: Callable[[], Iterable[Path]]) -> list[Path]:
    """pytest adds to `sys.path` as it collects, so a module may lie in any folder of the project."""
    stem = watch.module.replace(".", "/")
    endings = (f"{stem}.py", f"{stem}/__init__.py")
    folders = map(str, (root, *sys.path))
    files = [path for folder in folders for ending in endings if (path := Path(folder, ending)).is_file()]
    if not any(defines(file, watch.names) for file in files):
        files += [path for path in project_files() if any(map(path.match, endings))]
    return list(dict.fromkeys(file.absolute() for file in files))


def defines(file: Path, names: tuple[str, ...]) -> bool:
    """Whether the names lead to a `def` in the file's own source."""
    with suppress(OSError, SyntaxError, ValueError):
        found: list[ast.AST] = [ast.parse(file.read_bytes())]
        for name in names:
            found = [each for node in found for each in _members(node) if getattr(each, "name", "<lambda>") == name]
        return any(not isinstance(node, ast.ClassDef) for node in found)
    return False


def _members(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, (*_DEFINITIONS, ast.Lambda)) else _members(child)


def import_names(file: Path, root: Path) -> list[str]:
    """Whichever folder between the root and the file is on `sys.path`."""
    if not file.is_relative_to(root):
        return []
    parts = file.relative_to(root.parent).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    return [".".join(parts[start:]) for start in range(len(parts))]


def imported(watch: Watch, files: list[Path]) -> ModuleType:
    depth = watch.module.count(".")
    added = [str(file.parents[depth + (file.name == "__init__.py")]) for file in files[:1]]
    sys.path += added
    try:
        return import_module(watch.module)
    except Exception as error:
        raise watch.error(f"names a module that cannot be imported: {type(error).__name__}: {error}") from None
    finally:
        for folder in added:
            del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
