"""The project's files, as coverage needs them."""

import ast
import warnings
from pathlib import Path

from prefix_snapshot._suite.project import Project


def project_files(project: Project) -> dict[str, bytes]:
    return {file.path: file.content for file in project.sources.files}


def python_files(project: Project) -> list[Path]:
    return [project.settings.root / name for name in project_files(project) if name.endswith(".py")]


def syntax_tree(source: bytes) -> ast.AST:
    """Return an empty tree for a file that this Python cannot run, and so no test can have used."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
