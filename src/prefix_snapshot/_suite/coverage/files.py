"""The project's files, as coverage needs them."""

import ast
import re
import warnings
from pathlib import Path

from prefix_snapshot._suite.project import Project

_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*$|conftest\.py$|[^/]*_test\.py$)")


def project_files(project: Project) -> dict[str, bytes]:
    return dict(project.sources.files)


def python_files(project: Project) -> list[Path]:
    return [project.settings.root / name for name in project_files(project) if name.endswith(".py")]


def is_test_file(name: str) -> bool:
    return bool(_TEST_FILE.search(name))


def syntax_tree(source: bytes) -> ast.AST:
    """Empty for a file that this Python cannot run, and no test can have used."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])
