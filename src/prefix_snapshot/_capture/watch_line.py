"""Parses a line of the `prefix_watch` setting, such as `app.llm:Client.ask`, and finds the code that the line names.

Source files are read first. The module is imported only if its source does not show the definition.
"""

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
    """A parsed line of `prefix_watch`.

    For `app.llm:Client.ask -> return`, `module` is "app.llm", `names` is ("Client", "ask"), and `takes_result` is true.
    """

    line: str
    module: str
    names: tuple[str, ...]
    takes_result: bool
    aliases: frozenset[tuple[str, str]] = frozenset()
    """Pairs of a name under which the module may be imported, and the file that the module must come from."""

    def error(self, problem: str) -> InputError:
        return InputError(f"prefix_watch: {self.line!r} {problem}")


def parse_line(line: str) -> Watch:
    if not (match := _LINE.fullmatch(line.strip())):
        raise InputError(f"prefix_watch: {line!r} must be module:function, module:Class.method, or either -> return")
    return Watch(line, match[1], tuple(name for name in match[2].split(".") if name != "<locals>"), bool(match[3]))


def find_module_files(watch: Watch, root: Path, project_files: Callable[[], Iterable[Path]]) -> list[Path]:
    """Return the files that may hold the watched module.

    pytest adds to `sys.path` as it collects, so the module may be in any folder of the project.
    """
    stem = watch.module.replace(".", "/")
    endings = (f"{stem}.py", f"{stem}/__init__.py")
    folders = map(str, (root, *sys.path))
    files = [path for folder in folders for ending in endings if (path := Path(folder, ending)).is_file()]
    if not any(defines_function(file, watch.names) for file in files):
        files += [path for path in project_files() if any(map(path.match, endings))]
    return list(dict.fromkeys(file.absolute() for file in files))


def defines_function(file: Path, names: tuple[str, ...]) -> bool:
    """Return whether the nested names lead to a function in the file's own source."""
    with suppress(OSError, SyntaxError, ValueError):
        nodes: list[ast.AST] = [ast.parse(file.read_bytes())]
        for name in names:
            nodes = [
                member
                for node in nodes
                for member in _iter_definitions(node)
                if getattr(member, "name", "<lambda>") == name
            ]
        return any(not isinstance(node, ast.ClassDef) for node in nodes)
    return False


def _iter_definitions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the functions, classes and lambdas that are defined directly in the node's scope."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, (*_DEFINITIONS, ast.Lambda)) else _iter_definitions(child)


def list_import_names(file: Path, root: Path) -> list[str]:
    """Return the module name that the file would have for each folder of the project that could be on `sys.path`."""
    if not file.is_relative_to(root):
        return []
    parts = file.relative_to(root.parent).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    return [".".join(parts[start:]) for start in range(len(parts))]


def import_watched_module(watch: Watch, files: list[Path]) -> ModuleType:
    """Import and return the watched module, with the import root of the first file temporarily on `sys.path`."""
    depth = watch.module.count(".")
    added = [str(file.parents[depth + 1 if file.name == "__init__.py" else depth]) for file in files[:1]]
    sys.path += added
    try:
        return import_module(watch.module)
    except Exception as error:
        raise watch.error(f"names a module that cannot be imported: {type(error).__name__}: {error}") from None
    finally:
        # Remove the last occurrence, since the folder may have been on the path before.
        for folder in added:
            del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
