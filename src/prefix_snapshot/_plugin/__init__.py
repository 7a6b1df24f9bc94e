"""The pytest entry point. It is loaded by every run, so all that does work is imported only when asked for."""

import os
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import pytest

from prefix_snapshot._plugin import options
from prefix_snapshot._plugin.syrupy_flags import yield_syrupy_flags
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._suite import active_projects

if TYPE_CHECKING:
    from prefix_snapshot._offline import StandIn
    from prefix_snapshot._suite.prefix_cache import PrefixCache
    from prefix_snapshot._suite.project import Project


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser) -> None:
    """A conftest may read the clock or make a client as it is imported."""
    early_config.add_cleanup(yield_syrupy_flags(parser))
    orders = os.environ.pop(options.PROBE_VARIABLE, None)
    if orders:
        from prefix_snapshot._plugin.probed_run import ProbedRun

        early_config.pluginmanager.register(ProbedRun(orders), options.PROBED_RUN)
    if orders or early_config.known_args_namespace.prefix_offline:
        from prefix_snapshot._plugin.offline import get_offline_plugin

        get_offline_plugin(early_config).start_for_all_tests()


def pytest_configure(config: pytest.Config) -> None:
    for marker in options.MARKERS:
        config.addinivalue_line("markers", marker)
    # Without this, syrupy would delete our files as unused if its own snapshots share the folder.
    config.option.ignore_file_extensions = [*(config.getoption("ignore_file_extensions", None) or ()), SUFFIX]
    active_projects.append(cache(lambda: _load_project(config)))
    config.add_cleanup(active_projects.pop)  # type: ignore[arg-type]
    if config.option.prefix_offline:
        # For a plugin that a conftest loads, this is the first chance.
        from prefix_snapshot._plugin.offline import get_offline_plugin

        get_offline_plugin(config).start_for_all_tests()
    if options.is_on(config):
        from prefix_snapshot._plugin.bytecode import as_installed

        with as_installed():
            from prefix_snapshot._plugin.registration import turn_on

        turn_on(config)
    elif config.option.prefix_offline:
        from prefix_snapshot._plugin.registration import keep_children_offline

        keep_children_offline(config)


def _load_project(config: pytest.Config) -> "Project":
    from prefix_snapshot._plugin.settings import read_settings
    from prefix_snapshot._suite.project import Project

    return Project(read_settings(config))


def pytest_collection_finish(session: pytest.Session) -> None:
    if any(not options.FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) for item in session.items):
        from prefix_snapshot._plugin.registration import prepare_fixtures

        prepare_fixtures(session.config)


@pytest.fixture
def prefix_cache(request: pytest.FixtureRequest) -> "PrefixCache":
    """This test's LLM requests, and what the provider's prompt cache would do with them."""
    from prefix_snapshot._plugin.registration import prepare_fixtures
    from prefix_snapshot._suite.prefix_cache import PrefixCache

    return PrefixCache(prepare_fixtures(request.config).watch(request.node))


@pytest.fixture
def prefix_provider(request: pytest.FixtureRequest) -> "Iterator[StandIn]":
    """A stand-in that answers this test's LLM calls, with no key and no network."""
    from prefix_snapshot._plugin.offline import get_offline_plugin
    from prefix_snapshot._plugin.registration import prepare_fixtures

    prepare_fixtures(request.config).watch(request.node)
    with get_offline_plugin(request.config).for_this_test() as stand_in:
        yield stand_in
