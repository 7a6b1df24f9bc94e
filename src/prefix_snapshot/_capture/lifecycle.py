"""Starts and stops capture. However many captures run, each seam is patched once."""

from collections.abc import Callable
from pathlib import Path

from prefix_snapshot._capture import boto, http, mocks
from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._capture.recorder import Recorder, recorders
from prefix_snapshot._core.exchange import Exchange

_SEAMS = {
    "httpx": http.patch_clients,
    "httpx2": http.patch_clients,
    "anthropic._base_client": http.patch_sdk,
    "openai._base_client": http.patch_sdk,
    "botocore.client": boto.patch_client,
    "unittest.mock": mocks.patch_mocks,
    "mock.mock": mocks.patch_mocks,
}
_undos: list[Undo] = []


class Capture:
    """Hands each LLM request to `record`, on the thread that sends it.

    `is_llm_route` judges the URL path of a POST. An exchange's `response` is filled in after `record` has
    returned, so keep the exchange itself. When captures nest, only the one started last records.
    """

    def __init__(self, is_llm_route: Callable[[str], bool], record: Callable[[Exchange], None], root: Path) -> None:
        self._recorder = Recorder(is_llm_route, record, root)

    def start(self) -> None:
        if not recorders:
            _undos.extend(when_imported(module_name, patch) for module_name, patch in _SEAMS.items())
        if self._recorder not in recorders:
            recorders.append(self._recorder)

    def stop(self) -> None:
        if self._recorder in recorders:
            recorders.remove(self._recorder)
        while _undos and not recorders:
            _undos.pop()()
