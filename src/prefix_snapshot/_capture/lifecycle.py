"""Starts and stops capture. However many captures run, each seam is patched once."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

from prefix_snapshot._capture import boto, http, mocks
from prefix_snapshot._capture.frameworks import langchain, litellm, openai_agents, pydantic_ai
from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.recorder import Recorder, recorders, reporting_failure
from prefix_snapshot._capture.watch_line import Watch
from prefix_snapshot._capture.watching import start_watching
from prefix_snapshot._core.exchange import Exchange

_SEAMS = {
    "httpx": http.patch_clients,
    "httpx2": http.patch_clients,
    "anthropic._base_client": http.patch_sdk,
    "openai._base_client": http.patch_sdk,
    "botocore.client": boto.patch_client,
    "unittest.mock": mocks.patch_mocks,
    "mock.mock": mocks.patch_mocks,
    "langchain_core.language_models.chat_models": langchain.patch,
    "pydantic_ai.models": pydantic_ai.patch,
    "agents.models.interface": openai_agents.patch,
    "litellm.main": litellm.patch,
    "litellm.responses.main": litellm.patch,
}
_undos: list[Undo] = []


class Capture:
    """Hands each LLM request to `record`, on the thread that sends it, and to `failed` why one could not be.

    `is_llm_route` judges the URL path of a POST. An exchange's `response` is filled in after `record` has
    returned, so keep the exchange itself. When captures nest, only the one started last records.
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
        self._watching: list[Undo] = []
        self.application = self._recorder.application

    def start(self) -> None:
        if self._recorder in recorders:
            return
        recorders.append(self._recorder)
        if not _undos:
            _undos.extend(when_imported(name, partial(_patch, seam)) for name, seam in _SEAMS.items())
        self._watching += map(start_watching, self._watches)

    def start_episode(self) -> None:
        """Says that another test begins."""
        self._recorder.episode = object()

    def stop(self) -> None:
        if self._recorder in recorders:
            recorders.remove(self._recorder)
        while self._watching:
            self._watching.pop()()
        while _undos and not recorders:
            _undos.pop()()


def _patch(seam: Callable[[ModuleType], Undo], module: ModuleType) -> Undo:
    """A release that has moved what a seam needs must still import."""
    with reporting_failure(f"what goes through {module.__name__}"):
        return seam(module)
    return lambda: None
