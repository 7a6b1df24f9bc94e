"""Sends the LLM calls of the processes that tests start through the proxy, if `prefix_children` is set."""

import subprocess
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any

import pytest

from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._plugin.recording import RequestRecorder
from prefix_snapshot._plugin.settings import read_ini
from prefix_snapshot._proxy import require_proxy_extra

if TYPE_CHECKING:
    from prefix_snapshot._plugin.child_proxy import ChildProxy

_NAME = "prefix-snapshot-children"
_ENV_POSITION = 11
"""Among the parameters of `Popen.__init__`, with `self`."""

_plugins: list["ChildProcesses"] = []
"""For each pytest run in this process, the innermost last."""


class ChildProcesses:
    """asyncio, anyio and trio start their processes through `subprocess.Popen` too."""

    def __init__(self, config: pytest.Config, *, every_test: bool) -> None:
        self.recording: RequestRecorder | None = None
        self.has_unseen_child = False
        self._every_test = every_test
        self._is_in_test = False
        self._proxy = _prepare_proxy(config) if read_ini(config, "children") else None
        _plugins.append(self)
        config.add_cleanup(lambda: _plugins.remove(self))
        config.add_cleanup(wrap_methods(subprocess, {"Popen.__init__": _wrap_popen}))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        self._is_in_test = True
        try:
            return (yield)
        finally:
            self._is_in_test = False

    def choose_environment(self, given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
        """Return the `env` for a process that is being started."""
        if not (self._is_in_test and (self._every_test or (self.recording and self.recording.test))):
            return given
        if self._proxy is None:
            self.has_unseen_child = True
            return given
        return self._proxy.redirect(given, self.recording)


def follow_children(config: pytest.Config, *, every_test: bool) -> ChildProcesses:
    """Without `every_test`, only the tests that use one of the plugin's fixtures are followed."""
    plugin: ChildProcesses | None = config.pluginmanager.get_plugin(_NAME)
    if plugin is None:
        plugin = ChildProcesses(config, every_test=every_test)
        config.pluginmanager.register(plugin, _NAME)
    return plugin


def _prepare_proxy(config: pytest.Config) -> "ChildProxy":
    require_proxy_extra("prefix_children")
    from prefix_snapshot._plugin.child_proxy import ChildProxy

    proxy = ChildProxy()
    config.add_cleanup(proxy.close)
    return proxy


def _wrap_popen(original: Method) -> Method:
    def start(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        for plugin in _plugins[-1:]:
            if len(args) > _ENV_POSITION:
                environment = plugin.choose_environment(args[_ENV_POSITION])
                args = (*args[:_ENV_POSITION], environment, *args[_ENV_POSITION + 1 :])
            else:
                kwargs["env"] = plugin.choose_environment(kwargs.get("env"))
        original(*args, **kwargs)

    return start
