import sys
from contextlib import suppress

# Loaded here, so that the suites share them: pytester forgets what a run imports.
import anthropic.resources.messages  # noqa: F401
import filelock  # noqa: F401
import openai.resources.chat  # noqa: F401
import pytest

from tests.plugin.suite import Suite

with suppress(ImportError):  # it needs Python 3.11
    import genai_prices.data  # noqa: F401


@pytest.fixture
def suite(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # A file that is rewritten within a second, at the same size, would come from its stale bytecode.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return Suite(pytester)
