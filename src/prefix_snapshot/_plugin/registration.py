"""Registers the parts of the plugin that a run needs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pytest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._plugin import options
from prefix_snapshot._plugin.checking import TestChecker
from prefix_snapshot._plugin.children import follow_children
from prefix_snapshot._plugin.collection import Collection
from prefix_snapshot._plugin.controller import Controller
from prefix_snapshot._plugin.recording import RequestRecorder
from prefix_snapshot._plugin.settings import read_settings
from prefix_snapshot._plugin.watching import follow_monkeypatch
from prefix_snapshot._plugin.worker import Worker
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.across_tests import UNSEEN_CHILDREN
from prefix_snapshot._suite.checker import Checker
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.run_checks import FinishedRun, RunCheck

_RECORDING = "prefix-snapshot-recording"
_FAILURES = "capture failures"


def turn_on(config: pytest.Config) -> None:
    plugins = config.pluginmanager
    probed_run = plugins.get_plugin(options.PROBED_RUN)
    with _as_usage_error():
        project = Project(read_settings(config))
        store = Store() if probed_run else project.open_store()
        recording = _start_recording(config, project, every_test=True)
    recording.capture.start()
    is_controller = not (probed_run or hasattr(config, "workerinput"))
    plugins.register(TestChecker(project, recording, Checker(project, store), os.getpid() if is_controller else None))
    if probed_run:
        probed_run.project = project
        return
    collection = Collection(config, project, Run().list_own_records(store))
    worker = Worker(collection, recording)
    plugins.register(collection)
    plugins.register(worker)
    worker.gatherers[_FAILURES] = lambda: list(recording.failures)
    worker.gatherers[UNSEEN_CHILDREN] = lambda: follow_children(config, every_test=True).has_unseen_child
    if project.settings.coverage:
        from prefix_snapshot._plugin.coverage import CoverageGathering

        plugins.register(CoverageGathering(recording, worker))
    if is_controller:
        probe = None
        if project.settings.probe:
            from prefix_snapshot._plugin.probe import probe_for

            probe = probe_for(config, project)
        controller = Controller(project, store, worker, probe)
        controller.checks += _run_checks(project)
        plugins.register(controller)


def keep_children_offline(config: pytest.Config) -> None:
    """The stand-in answers a child's calls even if the plugin is off."""
    with _as_usage_error():
        follow_children(config, every_test=True)


def prepare_fixtures(config: pytest.Config) -> RequestRecorder:
    """With the plugin off, only the tests that use one of its fixtures are recorded, and none is checked."""
    recording: RequestRecorder | None = config.pluginmanager.get_plugin(_RECORDING)
    with _as_usage_error():
        return recording or _start_recording(config, Project(read_settings(config)), every_test=False)


def _run_checks(project: Project) -> Iterator[RunCheck]:
    yield _failures_outside_tests
    if project.settings.config.require:
        from prefix_snapshot._suite.coverage.required import unguarded_prompts

        yield partial(unguarded_prompts, project)
    if project.settings.coverage:
        from prefix_snapshot._suite.coverage.summary import add_coverage

        yield partial(add_coverage, project)


def _failures_outside_tests(finished: FinishedRun) -> Iterator[Finding]:
    for message in sorted(set().union(*finished.run.gathered[_FAILURES])):
        yield make_finding("capture-failed", message, group=message)


def _start_recording(config: pytest.Config, project: Project, *, every_test: bool) -> RequestRecorder:
    recording = RequestRecorder(project, every_test)
    config.pluginmanager.register(recording, _RECORDING)
    config.add_cleanup(recording.capture.stop)
    follow_monkeypatch(config)
    follow_children(config, every_test=every_test).recording = recording
    return recording


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(escape_for_log(str(error))) from None
