"""Starts and stops capture. However many captures are running, each library is patched only once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from prefix_snapshot._capture import boto, http, mocks
from prefix_snapshot._capture.clients import aiohttp, requests, urllib
from prefix_snapshot._capture.frameworks import langchain, litellm, openai_agents, pydantic_ai
from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.recorder import Recorder, recorders, report_failures
from prefix_snapshot._capture.watch_line import Watch
from prefix_snapshot._capture.watching import start_watching
from prefix_snapshot._core.exchange import Exchange

_PATCHES_BY_MODULE = {
    "httpx": http.patch_clients,
    "httpx2": http.patch_clients,
    "anthropic._base_client": http.patch_sdk,
    "openai._base_client": http.patch_sdk,
    "requests.sessions": requests.patch,
    "urllib.request": urllib.patch,
    "aiohttp": aiohttp.patch,
    "botocore.client": boto.patch_client,
    "unittest.mock": mocks.patch_mocks,
    "mock.mock": mocks.patch_mocks,
    "langchain_core.language_models.chat_models": langchain.patch,
    "pydantic_ai.models": pydantic_ai.patch,
    "agents.models.interface": openai_agents.patch,
    "litellm.main": litellm.patch,
    "litellm.responses.main": litellm.patch,
}
_library_undos: list[Undo] = []


class Capture:
    """Passes each LLM request to `record`, on the thread that sends the request.

    `is_llm_route` decides from the URL path whether a POST is an LLM request. `failed` gets a message for each request
    that could not be recorded. An exchange's `response` is filled in after `record` has returned, so keep the exchange
    itself rather than a copy. When captures nest, only the capture that started last records.
    """

    def __init__(
        self,
        is_llm_route: Callable[[str], bool],
        record: Callable[[Exchange], None],
        root: Path,
        failed: Callable[[str], None] = lambda message: None,
        watches: Sequence[Watch] = (),
    ) -> None:
        self._recorder = Recorder(is_llm_route, record, root, failed)
        self._watches = watches
        self._watch_undos: list[Undo] = []
        self.application = self._recorder.application

    def start(self) -> None:
        if self._recorder in recorders:
            return
        recorders.append(self._recorder)
        if not _library_undos:
            _library_undos.extend(
                when_imported(name, partial(_apply_patch, patch)) for name, patch in _PATCHES_BY_MODULE.items()
            )
        self._watch_undos += map(start_watching, self._watches)

    def start_episode(self) -> None:
        """Mark the start of a new test, so that patches can recognise state left by an earlier test."""
        self._recorder.episode = object()

    def stop(self) -> None:
        if self._recorder in recorders:
            recorders.remove(self._recorder)
        while self._watch_undos:
            self._watch_undos.pop()()
        while _library_undos and not recorders:
            _library_undos.pop()()


def _apply_patch(patch: Callable[[ModuleType], Undo], module: ModuleType) -> Undo:
    """Patch the module and return the undo function.

    A failure is reported, not raised: a library release that has moved the patched code must still be importable.
    """
    with report_failures(f"what goes through {module.__name__}"):
        return patch(module)
    return lambda: None
